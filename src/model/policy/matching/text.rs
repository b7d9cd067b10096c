//! A pattern that begins with `*` is searched for in the whole line, as text.

use wildmatch::WildMatch;

/// A line as it was typed, and without what only breaks it up.
pub struct LineText {
    typed: String,
    unquoted: String,
    /// Each line and each command of it, so that `*prod` finds one that ends so.
    pieces: Vec<String>,
}

impl LineText {
    pub fn new(line: &str) -> Self {
        let joined = line.replace("\\\r\n", " ").replace("\\\n", " ");
        let unquoted = unquoted(&joined);
        let pieces = unquoted.split(['\n', ';', '|', '&', '(', ')', '`', '{', '}']);
        let pieces = pieces.map(single_spaced).filter(|piece| !piece.is_empty()).collect();
        Self { typed: single_spaced(&joined), unquoted: single_spaced(&unquoted), pieces }
    }

    pub fn fits(&self, pattern: &str) -> bool {
        let wildcards = WildMatch::new(pattern);
        wildcards.matches(&self.typed)
            || wildcards.matches(&self.unquoted)
            || !pattern.ends_with('*') && self.pieces.iter().any(|piece| wildcards.matches(piece))
    }
}

fn unquoted(text: &str) -> String {
    text.replace(['"', '\'', '\\'], "")
}

/// A rule's pattern is kept this way too.
fn single_spaced(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
