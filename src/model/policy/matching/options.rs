//! The spellings of a command's options, so that `-fr`, `-r -f` and `--recursive --force` compare equal.

use crate::model::shell::is_among;

/// Programs, and the spellings of one of their options. The last is the one that is compared.
const SYNONYMS: &[(&str, &[&str])] = &[
    ("rm", &["-r", "-R", "--recursive"]),
    ("chmod chown", &["-R", "--recursive"]),
    ("rm git docker podman", &["-f", "--force"]),
    ("git", &["-d", "--delete"]),
    ("docker podman docker-compose", &["-v", "--volumes"]),
    ("kubectl oc helm", &["-n", "--namespace"]),
    ("npm pnpm yarn", &["-g", "--global"]),
];
/// Their long options have one dash, as in `find -delete`.
const ONE_DASH_PROGRAMS: &str = "find go terraform tofu java javac xcodebuild ffmpeg openssl gcc";
/// In a pattern, more letters than this after one dash are one option.
const LONGEST_BUNDLE: usize = 4;

fn usual_spelling(program: &str, option: &str) -> String {
    let known = SYNONYMS
        .iter()
        .find(|(programs, spellings)| spellings.contains(&option) && is_among(program, programs));
    known.and_then(|(_, spellings)| spellings.last().copied()).unwrap_or(option).to_owned()
}

/// Each letter of `-rf` as an option of its own. Nothing if `word` is no such bundle.
fn unbundled(program: &str, word: &str) -> Vec<String> {
    let letters = word.strip_prefix('-').unwrap_or_default();
    let is_long = letters.len() > 1 && is_among(program, ONE_DASH_PROGRAMS);
    if is_long || !letters.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
        return Vec::new();
    }
    letters.chars().map(|letter| usual_spelling(program, &format!("-{letter}"))).collect()
}

/// The patterns that a word of a rule stands for. A command must have an option for each.
pub fn wanted(program: &str, word: &str) -> Vec<String> {
    if let Some((name, value)) = word.split_once('=') {
        return vec![format!("{}={value}", usual_spelling(program, name))];
    }
    let bare = word.trim_end_matches('*');
    let letters = unbundled(program, bare);
    if (1..=LONGEST_BUNDLE).contains(&letters.len()) { letters } else { vec![word.to_owned()] }
}

/// All that an option of a command may amount to. `next` is the word that may be its value.
pub fn given(program: &str, word: &str, next: Option<&str>) -> Vec<String> {
    let (name, value) = match word.split_once('=') {
        Some((name, value)) => (name, Some(value)),
        None => (word, next),
    };
    let mut spellings = vec![name.to_owned()];
    spellings.extend(unbundled(program, name));
    if let (Some(last), Some(value)) = (spellings.last(), value) {
        spellings.push(format!("{last}={value}"));
    }
    spellings
}
