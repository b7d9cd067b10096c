//! Pure helpers for text that came from outside, and for figures shown to people.

pub mod figures;
mod folding;
pub mod fuzzy;
pub mod markdown;
pub mod paths;
pub mod request;
pub(super) mod runs;
pub mod secrets;
pub mod terms;

use std::borrow::Cow;
use std::fmt::Write;

use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

/// The longest prefix of at most `bytes` bytes.
pub fn head(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

/// The start of `text` on one line of about `bytes` bytes, with white space collapsed.
pub fn one_line(text: &str, bytes: usize) -> String {
    let text = text.trim_ascii();
    let mut line = vec![0; text.len().min(bytes.saturating_add(4))];
    let mut length = 0;
    let mut was_space = false;
    // Every event passes through here, so no branch depends on where the words end.
    for byte in text.bytes() {
        let Some(slot) = line.get_mut(length) else { break };
        let is_space = byte.is_ascii_whitespace();
        *slot = if is_space { b' ' } else { byte };
        length += usize::from(!(is_space & was_space));
        was_space = is_space;
    }
    line.truncate(length);
    let mut line = String::from_utf8(line)
        .unwrap_or_else(|cut| String::from_utf8_lossy(cut.as_bytes()).into_owned());
    if length > bytes {
        line.truncate(line.floor_char_boundary(bytes));
        line.push('…');
    }
    line
}

/// True for characters that move the cursor, restyle the terminal, reorder text or hide in it.
fn is_unsafe(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}')
        || matches!(c, '\u{2066}'..='\u{2069}' | '\u{feff}')
}

/// Spells out control characters, so that text is shown whole and never obeyed by a terminal.
pub fn escape(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unsafe) {
        return Cow::Borrowed(text);
    }
    let mut shown = String::with_capacity(text.len() + 8);
    for c in text.chars() {
        if is_unsafe(c) {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    Cow::Owned(shown)
}

/// Escapes what JSON allows raw but a terminal would obey. The value is unchanged.
pub fn escape_json(json: &str) -> Cow<'_, str> {
    let needs_escape = |c: char| c >= '\u{7f}' && is_unsafe(c);
    if !json.contains(needs_escape) {
        return Cow::Borrowed(json);
    }
    let mut safe = String::with_capacity(json.len() + 8);
    for c in json.chars() {
        if needs_escape(c) {
            let _ = write!(safe, "\\u{:04x}", u32::from(c));
        } else {
            safe.push(c);
        }
    }
    Cow::Owned(safe)
}

/// Cuts `text` to `columns` terminal cells, ending in an ellipsis when something was cut.
pub fn fit(text: &str, columns: usize) -> Cow<'_, str> {
    if text.width() <= columns {
        return Cow::Borrowed(text);
    }
    let mut used = 1;
    let kept = text.graphemes(true).take_while(|grapheme| {
        used += grapheme.width();
        used <= columns
    });
    Cow::Owned(kept.chain((columns > 0).then_some("…")).collect())
}

/// Breaks `text` into lines of at most `columns` cells, after a space where there is one.
/// Nothing is dropped: the lines joined together are `text`.
pub fn wrap(text: &str, columns: usize) -> Vec<&str> {
    let mut lines = Vec::new();
    let mut start = 0;
    let mut used = 0;
    let mut after_space = None;
    for (at, grapheme) in text.grapheme_indices(true) {
        let width = grapheme.width();
        while used + width > columns && at > start {
            let end = after_space.take().unwrap_or(at);
            lines.push(&text[start..end]);
            start = end;
            used = text[end..at].width();
        }
        used += width;
        if grapheme == " " {
            after_space = Some(at + 1);
        }
    }
    lines.push(&text[start..]);
    lines
}

/// One word for a POSIX shell.
pub fn shell_word(word: &str) -> Cow<'_, str> {
    shlex::try_quote(word).unwrap_or(Cow::Borrowed("''"))
}

/// A line that runs `words` in `folder`.
pub fn shell_line(folder: Option<&str>, words: &[String]) -> String {
    let change_folder =
        folder.map(|folder| format!("cd {} && ", shell_word(folder))).unwrap_or_default();
    change_folder + &words.iter().map(|word| shell_word(word)).collect::<Vec<_>>().join(" ")
}

/// `text` with a full stop, unless it has an ending of its own.
pub fn sentence(text: &str) -> String {
    if text.ends_with(['.', '?', '!']) { text.to_owned() } else { format!("{text}.") }
}

/// `; did you mean ...?` when one of `known` is close to `typed`, else nothing.
pub fn suggestion<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let typed = head(typed, 64).to_lowercase();
    known
        .into_iter()
        .map(|name| (strsim::jaro_winkler(&typed, &name.to_lowercase()), name))
        .filter(|(likeness, _)| *likeness > 0.85)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, name)| format!("; did you mean `{name}`?"))
        .unwrap_or_default()
}

/// What is wrong with some TOML. The parser's own words for deep nesting name no limit.
pub fn toml_fault(error: &toml::de::Error) -> &str {
    match error.message() {
        message
            if message.starts_with("recursion limit") || message.starts_with("cannot recurse") =>
        {
            "it is nested over the limit of 80 levels"
        }
        message => message,
    }
}

/// The same for JSON, if that is what is wrong with it.
pub fn too_deep(error: &serde_json::Error) -> Option<&'static str> {
    error
        .to_string()
        .starts_with("recursion limit")
        .then_some("it is nested over the limit of 128 levels")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_terminal_and_bidi_controls() {
        assert_eq!(
            escape("a\u{1b}]0;x\u{7}\u{202e}b\n\u{9b}"),
            "a\\u{1b}]0;x\\u{7}\\u{202e}b\\n\\u{9b}"
        );
        assert_eq!(escape("café 日本語"), "café 日本語");
    }

    #[test]
    fn escaped_json_has_the_same_value() {
        let text = "a\u{9b}2J\u{202e}\u{7f}";
        let json = serde_json::to_string(text).unwrap();
        let safe = escape_json(&json);
        assert!(safe.is_ascii() && !safe.contains('\u{7f}'));
        assert_eq!(serde_json::from_str::<String>(&safe).unwrap(), text);
    }

    #[test]
    fn fits_wide_characters_by_cells() {
        assert_eq!(fit("日本語です", 6), "日本…");
        assert_eq!(fit("short", 5), "short");
        assert_eq!(fit("short", 0), "");
    }

    #[test]
    fn wrapping_loses_nothing_and_stays_in_the_width() {
        let text = "rm -rf 日本語/a-very-long-path-without-spaces && echo done";
        for columns in 2..40 {
            let lines = wrap(text, columns);
            assert_eq!(lines.concat(), text);
            assert!(lines.iter().all(|line| line.width() <= columns));
        }
    }

    #[test]
    fn one_line_cuts_on_a_character() {
        assert_eq!(one_line(" a\n\n b  ", 20), "a b");
        assert_eq!(one_line("ab 日本語", 7), "ab 日…");
        let text = "\t🚀 \r\n é🚀🚀  x\n";
        let whole = "🚀 é🚀🚀 x";
        for bytes in 0..whole.len() {
            assert_eq!(one_line(text, bytes), format!("{}…", head(whole, bytes)));
        }
        assert_eq!(one_line(text, whole.len()), whole);
    }
}
