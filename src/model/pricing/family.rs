//! Which listed models stand in for one that came out after the table.

use std::collections::BTreeSet;

/// The words with which the listed makers' models start.
const BRANDS: &[&str] = &[
    "claude",
    "gpt",
    "o",
    "gemini",
    "grok",
    "kimi",
    "glm",
    "minimax",
    "deepseek",
    "qwen",
    "mistral",
    "devstral",
    "codestral",
    "magistral",
];
const CLAUDE_LINES: &[&str] = &["opus", "sonnet", "haiku", "fable", "mythos"];
/// Older versions of a family are no guide to a new one's price.
const CURRENT_VERSIONS: usize = 5;

/// `claude-opus-4-6` has the words `claude` and `opus`, and the version 4.6.
struct Parts<'a> {
    words: Vec<&'a str>,
    version: Vec<u32>,
}

fn parts(name: &str) -> Option<Parts<'_>> {
    let mut parts = Parts { words: Vec::new(), version: Vec::new() };
    for piece in name.split(|letter: char| !letter.is_ascii_alphanumeric()) {
        let word = piece.trim_end_matches(|letter: char| letter.is_ascii_digit());
        if parts.words.is_empty() {
            // A deployment's own prefix is passed over.
            if CLAUDE_LINES.contains(&word) {
                parts.words.extend(["claude", word]);
            } else if BRANDS.contains(&word) && piece != "o" {
                parts.words.push(word);
            } else {
                continue;
            }
        } else if piece.bytes().all(|byte| byte.is_ascii_alphabetic()) {
            parts.words.push(piece);
        }
        // A longer number is a date or a size.
        let digits: String = piece.chars().filter(char::is_ascii_digit).collect();
        if digits.len() == 1 && parts.version.len() < 2 {
            parts.version.extend(digits.parse::<u32>());
        }
    }
    (!parts.words.is_empty()).then_some(parts)
}

/// The newest of the listed models that share the most leading words with `name`.
pub fn current_relatives<'a>(name: &str, listed: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let Some(own) = parts(name) else { return Vec::new() };
    let shared =
        |other: &Parts<'_>| own.words.iter().zip(&other.words).take_while(|(a, b)| a == b).count();
    let mut family: Vec<_> = listed.filter_map(|name| Some((name, parts(name)?))).collect();
    let closest = family.iter().map(|(_, parts)| shared(parts)).max().unwrap_or(0).max(1);
    family.retain(|(_, parts)| shared(parts) == closest);
    let versions: BTreeSet<_> = family.iter().map(|(_, parts)| &parts.version).collect();
    let current: Vec<_> = versions.into_iter().rev().take(CURRENT_VERSIONS).collect();
    let names =
        family.iter().filter(|(_, parts)| current.contains(&&parts.version)).map(|(name, _)| *name);
    Vec::from_iter(names.collect::<BTreeSet<_>>())
}
