//! The changes to files that a call spells out.

use serde_json::Value;
use similar::{Algorithm, DiffOp, DiffTag};

use super::{CallKind, Meaning, decoded};

/// The names under which editors take the text to replace, and its replacement.
pub const REPLACEMENTS: &[(&str, &str)] = &[
    ("old_string", "new_string"),
    ("old_str", "new_str"),
    ("oldString", "newString"),
    ("oldText", "newText"),
];
const WHOLE_FILES: &[&str] = &["content", "file_text"];
/// The time that a diff takes grows with the square of the lines that differ.
const MOST_LINES_COMPARED: usize = 5000;

/// A part of a file, before and after.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Edit {
    pub path: String,
    pub old: String,
    pub new: String,
}

pub fn recorded(meaning: &Meaning, arguments: &Value) -> Vec<Edit> {
    let file = if meaning.kind == CallKind::Edit { meaning.files.first() } else { None };
    let Some(file) = file else {
        return meaning.line.as_deref().map(of_patch).unwrap_or_default();
    };
    let arguments = decoded(arguments);
    let mut edits = Vec::new();
    let whole_lines = |text: &str| {
        if text.is_empty() || text.ends_with('\n') { text.to_owned() } else { format!("{text}\n") }
    };
    for fields in arguments["edits"].as_array().into_iter().flatten().chain([&*arguments]) {
        let replaced = REPLACEMENTS
            .iter()
            .find_map(|(old, new)| fields[old].as_str().zip(fields[new].as_str()));
        if let Some((old, new)) = replaced
            .or_else(|| WHOLE_FILES.iter().find_map(|name| Some(("", fields[name].as_str()?))))
        {
            edits.push(Edit {
                path: file.path.clone(),
                old: whole_lines(old),
                new: whole_lines(new),
            });
        }
    }
    if edits.is_empty() {
        let texts = arguments
            .as_object()
            .into_iter()
            .flat_map(|fields| fields.values())
            .chain([&*arguments]);
        edits.extend(texts.filter_map(Value::as_str).flat_map(of_patch));
    }
    edits
}

/// A patch in the format that begins with `*** Begin Patch`.
fn of_patch(text: &str) -> Vec<Edit> {
    let mut edits = Vec::<Edit>::new();
    let patch = text.split_once("*** Begin Patch").map_or("", |(_, patch)| patch);
    for line in patch.lines().take_while(|line| !line.starts_with("*** End Patch")) {
        if let Some((_, path)) =
            line.strip_prefix("*** ").and_then(|header| header.split_once(" File: "))
        {
            edits.push(Edit { path: path.trim().to_owned(), ..Edit::default() });
        } else if let (Some(edit), Some((sign @ (" " | "+" | "-"), own))) =
            (edits.last_mut(), line.split_at_checked(1))
        {
            if sign != "+" {
                edit.old.extend([own, "\n"]);
            }
            if sign != "-" {
                edit.new.extend([own, "\n"]);
            }
        }
    }
    edits
}

pub fn lines(text: &[u8]) -> Vec<&[u8]> {
    text.split_inclusive(|byte| *byte == b'\n').collect()
}

/// What turns `old` into `new`. Where too much differs, that is one replacement, which is still right.
pub fn differences(old: &[&[u8]], new: &[&[u8]]) -> Vec<DiffOp> {
    let mut balance = std::collections::HashMap::<&[u8], isize>::new();
    if old.len() + new.len() > MOST_LINES_COMPARED {
        for (line, side) in
            old.iter().map(|line| (line, 1)).chain(new.iter().map(|line| (line, -1)))
        {
            *balance.entry(line).or_default() += side;
        }
    }
    if balance.values().map(|count| count.unsigned_abs()).sum::<usize>() > MOST_LINES_COMPARED {
        return vec![DiffOp::Replace {
            old_index: 0,
            old_len: old.len(),
            new_index: 0,
            new_len: new.len(),
        }];
    }
    similar::capture_diff_slices(Algorithm::Myers, old, new)
}

/// Lines added, and lines removed.
pub fn count_lines(old: &[u8], new: &[u8]) -> (u64, u64) {
    let mut added = 0;
    let mut removed = 0;
    for (tag, before, after) in
        differences(&lines(old), &lines(new)).iter().map(DiffOp::as_tag_tuple)
    {
        if tag != DiffTag::Equal {
            added += after.len() as u64;
            removed += before.len() as u64;
        }
    }
    (added, removed)
}
