//! A call's input as lines, with its edits as a diff. Every field is there.

use std::time::Duration;

use serde_json::{Map, Value};
use similar::{ChangeTag, TextDiff};

use crate::model::text::head;

const REPLACEMENTS: [(&str, &str); 3] =
    [("old_string", "new_string"), ("oldString", "newString"), ("old_str", "new_str")];
const WHOLE_FILES: [&str; 2] = ["content", "file_text"];
const PATHS: [&str; 3] = ["file_path", "filePath", "path"];
/// After this a diff is finished coarsely. It is still a right one.
const DIFF_TIME: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mark {
    Field,
    Same,
    Added,
    Removed,
}

#[derive(Debug, Default)]
pub struct Input {
    pub lines: Vec<(Mark, String)>,
    pub is_cut: bool,
    room: usize,
}

impl Input {
    /// About `most_bytes` of it.
    pub fn of(arguments: &Value, most_bytes: usize) -> Self {
        let mut input = Self { room: most_bytes, ..Self::default() };
        match arguments {
            Value::Object(fields) => input.add_fields(fields),
            Value::Null => {}
            other => input.add_text("", other),
        }
        input
    }

    pub fn count(&self, mark: Mark) -> usize {
        self.lines.iter().filter(|(it, _)| *it == mark).count()
    }

    fn take<'a>(&mut self, text: &'a str) -> &'a str {
        let kept = head(text, self.room);
        self.is_cut |= kept.len() < text.len();
        self.room -= kept.len();
        kept
    }

    fn add_fields(&mut self, fields: &Map<String, Value>) {
        let text = |name: &str| fields.get(name)?.as_str();
        let replaced =
            REPLACEMENTS.iter().find_map(|(old, new)| Some(([*old, *new], text(old)?, text(new)?)));
        let has_path = PATHS.iter().any(|name| fields.contains_key(*name));
        let written = || {
            if !has_path {
                return None;
            }
            WHOLE_FILES.iter().find_map(|name| Some(([*name; 2], "", text(name)?)))
        };
        let edit = replaced.or_else(written).filter(|(_, old, new)| old != new);
        let edits = fields
            .get("edits")
            .and_then(Value::as_array)
            .filter(|edits| edits.iter().all(Value::is_object));
        for (name, value) in fields {
            if !(edit.is_some_and(|(names, ..)| names.contains(&name.as_str()))
                || name == "edits" && edits.is_some())
            {
                self.add_text(&format!("{name}: "), value);
            }
        }
        edits
            .into_iter()
            .flatten()
            .filter_map(Value::as_object)
            .for_each(|edit| self.add_fields(edit));
        let Some((_, old, new)) = edit else { return };
        // A last newline is a line of its own only where the edit adds or removes it.
        let ends_alike = [old, new].iter().all(|text| text.is_empty() || text.ends_with('\n'));
        let [old, new] = [old, new].map(|text| {
            let trimmed = if ends_alike { text.strip_suffix('\n').unwrap_or(text) } else { text };
            let lines = self.take(trimmed).split('\n');
            lines.take(if text.is_empty() { 0 } else { usize::MAX }).collect::<Vec<_>>()
        });
        for change in
            TextDiff::configure().timeout(DIFF_TIME).diff_slices(&old, &new).iter_all_changes()
        {
            let (mark, sign) = match change.tag() {
                ChangeTag::Equal => (Mark::Same, ' '),
                ChangeTag::Insert => (Mark::Added, '+'),
                ChangeTag::Delete => (Mark::Removed, '-'),
            };
            self.lines.push((mark, format!("{sign} {}", change.value())));
        }
    }

    fn add_text(&mut self, label: &str, value: &Value) {
        let whole =
            value.as_str().map_or_else(|| value.to_string().into(), std::borrow::Cow::Borrowed);
        let label = self.take(label);
        let text = self.take(&whole);
        let is_patch = text.contains("*** Begin Patch") || text.contains("\n@@ ");
        for (at, line) in text.split('\n').enumerate() {
            self.lines.push(match line.as_bytes().first() {
                _ if at == 0 => (Mark::Field, format!("{label}{line}")),
                Some(b'+') if is_patch => (Mark::Added, line.to_owned()),
                Some(b'-') if is_patch => (Mark::Removed, line.to_owned()),
                _ if is_patch => (Mark::Same, line.to_owned()),
                _ => (Mark::Field, format!("  {line}")),
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn lines(arguments: Value) -> Vec<String> {
        Input::of(&arguments, 1000).lines.into_iter().map(|(_, line)| line).collect()
    }

    #[test]
    fn an_edit_is_a_diff_beside_its_other_fields() {
        let edit = json!({"file_path": "a", "old_string": "x\ny", "new_string": "x\nz", "replace_all": true});
        assert_eq!(lines(edit), ["file_path: a", "replace_all: true", "  x", "- y", "+ z"]);
        assert_eq!(lines(json!({"path": "a", "content": "new\n"})), ["path: a", "+ new"]);
        assert_eq!(lines(json!({"old_str": "a\n", "new_str": "a"})), ["  a", "- "]);
        assert_eq!(lines(json!({"edits": [{"oldString": "a", "newString": ""}]})), ["- a"]);
        assert_eq!(Input::of(&json!("*** Begin Patch\n-a\n+b\n+c"), 99).count(Mark::Added), 2);
    }

    #[test]
    fn a_cut_is_never_silent() {
        assert_eq!(
            [12, 13].map(|room| Input::of(&json!({"command": "true"}), room).is_cut),
            [true, false]
        );
    }
}
