//! Tells what a line of JSON holds without parsing it.
//!
//! A quote within a string has a backslash before it. So a sign that ends in a letter and a quote is
//! never found in the text that an agent or a tool wrote.

use std::sync::LazyLock;

use memchr::memmem::Finder;

/// A record's own first fields lie within this many bytes.
const EARLY_BYTES: usize = 1024;

pub type Sign = LazyLock<Finder<'static>>;

pub fn has_early(line: &[u8], sign: &Sign) -> bool {
    sign.find(&line[..line.len().min(EARLY_BYTES)]).is_some()
}

/// What stands between the first `sign` and the next quote.
pub fn text_after<'a>(line: &'a [u8], sign: &Sign) -> Option<&'a str> {
    let rest = &line[sign.find(line)? + sign.needle().len()..];
    str::from_utf8(&rest[..memchr::memchr(b'"', rest)?]).ok()
}
