//! Hashes that are equal when a call, or its result, is the same again.

use serde_json::Value;
use xxhash_rust::xxh3::{Xxh3Default, xxh3_64};

use crate::model::call::edits::REPLACEMENTS;
use crate::model::text::runs::{digits, runs};

/// Arguments in which a model comments on a command without changing it.
const COMMENTARY: &[&str] = &["description", "justification", "explanation"];

const PATH_KEYS: &[&str] = &["file_path", "filePath", "path"];
/// The low half of a call's fingerprint is its shape, and the lowest bit marks a replacement.
const SHAPE: u64 = u32::MAX as u64;
/// A longer text is a document, in which every number matters.
const LONGEST_COMMAND: usize = 1024;
/// Two calls that get the same result of this many bytes did not just share an acknowledgement.
const LONG_RESULT: usize = 200;

pub fn of_call(tool: &str, arguments: &Value) -> u64 {
    let hash = |keeps_numbers| {
        let mut hasher = Xxh3Default::new();
        hasher.update(tool.as_bytes());
        match arguments {
            Value::Object(fields)
                if fields.contains_key("command") || fields.contains_key("cmd") =>
            {
                let telling = fields.iter().filter(|(key, _)| !COMMENTARY.contains(&key.as_str()));
                feed_fields(&mut hasher, telling, keeps_numbers);
            }
            other => feed(&mut hasher, other, keeps_numbers),
        }
        hasher.digest()
    };
    let shape = replacement(arguments).map_or_else(|| hash(false) & !1, |shape| shape | 1);
    hash(true) & !SHAPE | shape & SHAPE
}

/// Whether two calls differ in nothing but numbers, or swap the same two texts in one file.
pub fn are_alike(call: u64, other: u64) -> bool {
    call & SHAPE == other & SHAPE
}

pub fn is_replacement(call: u64) -> bool {
    call & 1 == 1
}

pub fn is_long(result: u64) -> bool {
    result & 1 == 1
}

/// Equal for an edit and the edit that undoes it.
fn replacement(arguments: &Value) -> Option<u64> {
    let hash = |key: &str| arguments.get(key)?.as_str().map(|text| xxh3_64(text.as_bytes()));
    let texts =
        REPLACEMENTS.iter().find_map(|(old, new)| Some(hash(old)?.wrapping_add(hash(new)?)))?;
    Some(texts ^ PATH_KEYS.iter().find_map(|key| hash(key)).unwrap_or(0))
}

/// Summed, so that the order of the keys does not matter.
fn feed_fields<'a>(
    hasher: &mut Xxh3Default,
    fields: impl Iterator<Item = (&'a String, &'a Value)>,
    keeps_numbers: bool,
) {
    let sum = fields.filter(|(_, item)| keeps_numbers || !item.is_number()).fold(
        0u64,
        |sum, (key, item)| {
            let mut entry = Xxh3Default::new();
            entry.update(key.as_bytes());
            feed(&mut entry, item, keeps_numbers);
            sum.wrapping_add(entry.digest())
        },
    );
    hasher.update(&sum.to_le_bytes());
}

/// Leaves out offsets and line numbers, but not the digits in a file's name.
fn feed_without_numbers(hasher: &mut Xxh3Default, text: &str) {
    let is_in_name = |c: char| c.is_alphanumeric() || matches!(c, '_' | '.' | '/');
    for word in text.split(|c| !is_in_name(c)) {
        // `sed` takes its last line as `240p`.
        if !word.trim_end_matches('p').bytes().all(|byte| byte.is_ascii_digit()) {
            hasher.update(word.as_bytes());
        }
        hasher.update(b" ");
    }
}

fn feed(hasher: &mut Xxh3Default, value: &Value, keeps_numbers: bool) {
    hasher.update(&[0]);
    match value {
        Value::String(text) if !keeps_numbers && text.len() <= LONGEST_COMMAND => {
            feed_without_numbers(hasher, text)
        }
        Value::String(text) => hasher.update(text.as_bytes()),
        Value::Array(items) => items.iter().for_each(|item| feed(hasher, item, keeps_numbers)),
        Value::Object(fields) => feed_fields(hasher, fields.iter(), keeps_numbers),
        Value::Number(_) if !keeps_numbers => {}
        other => hasher.update(other.to_string().as_bytes()),
    }
}

/// Hashes `text` without its timings, times of day, process ids, addresses and temporary names.
/// Other numbers count: `3 of 10 done` and `4 of 10 done` are different results.
pub fn of_result(text: &str) -> u64 {
    let bytes = text.as_bytes();
    let mut kept = Vec::new();
    let mut copied = 0;
    let mut at = 0;
    for digit in runs(bytes, digits).map(|run| run.start) {
        if digit < at {
            continue;
        }
        let start = digit - bytes[at..digit].iter().rev().take_while(|byte| in_word(byte)).count();
        at = digit + bytes[digit..].iter().take_while(|byte| in_number(byte)).count();
        if is_noise(&bytes[..start], &bytes[start..at], &bytes[at..]) {
            kept.extend_from_slice(&bytes[copied..start]);
            copied = at;
        }
    }
    let mark = |text: &[u8]| xxh3_64(text) & !1 | u64::from(text.len() >= LONG_RESULT);
    if copied == 0 {
        return mark(bytes);
    }
    kept.extend_from_slice(&bytes[copied..]);
    mark(&kept)
}

fn in_word(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || *byte == b'_'
}

fn in_number(byte: &u8) -> bool {
    in_word(byte) || matches!(byte, b'.' | b':')
}

const TIME_UNITS: &[&str] =
    &["s", "ms", "us", "µs", "ns", "sec", "secs", "second", "seconds", "milliseconds"];

/// Words after which a number is a process id or a timing.
const NOISY_LABELS: &[&str] =
    &["pid", "pgid", "process", "thread", "duration", "elapsed", "_ms", "_seconds", "chunk id"];

fn is_noise(before: &[u8], word: &[u8], after: &[u8]) -> bool {
    let is_digit = |at: usize| word.get(at).is_some_and(u8::is_ascii_digit);
    let is_address = word.starts_with(b"0x") && word.len() >= 8;
    let is_temporary = word.starts_with(b"tmp") || before.ends_with(b"/tmp.");
    let is_time_of_day = (0..word.len()).any(|at| {
        word[at] == b':'
            && word.get(at + 3) == Some(&b':')
            && [1, 2, 4, 5].iter().all(|step| is_digit(at + step))
    }) && !before.ends_with(b".");
    is_address
        || is_temporary
        || is_time_of_day && word[0].is_ascii_digit()
        || is_digit(0) && is_timing(word, after)
        || follows_noisy_label(before)
}

/// `0.52s`, `1m30s`, `12 ms`.
fn is_timing(word: &[u8], after: &[u8]) -> bool {
    let word = word.strip_suffix(b".").unwrap_or(word);
    let letters = word.iter().rev().take_while(|byte| byte.is_ascii_alphabetic()).count();
    let (number, unit) = word.split_at(word.len() - letters);
    if !number.iter().all(|byte| byte.is_ascii_digit() || matches!(byte, b'.' | b'm' | b'h')) {
        return false;
    }
    let rest = after.strip_prefix(b" ").unwrap_or(after);
    TIME_UNITS.iter().map(|name| name.as_bytes()).any(|name| match unit {
        [] => rest.strip_prefix(name).is_some_and(|rest| !rest.first().is_some_and(in_word)),
        _ => unit == name,
    })
}

fn follows_noisy_label(before: &[u8]) -> bool {
    let padding = before.iter().rev().take(4).take_while(|byte| b" :=\"(".contains(byte)).count();
    let label = &before[..before.len() - padding];
    // Rust prints `thread 'name' (12345) panicked`.
    before.ends_with(b"' (")
        || padding > 0
            && NOISY_LABELS.iter().any(|name| {
                label
                    .len()
                    .checked_sub(name.len())
                    .is_some_and(|at| label[at..].eq_ignore_ascii_case(name.as_bytes()))
            })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn timings_pids_and_addresses_are_masked() {
        for (first, second) in [
            ("1 failed in 0.52s.", "1 failed in 11.07s."),
            ("Wall time: 1.5 seconds", "Wall time: 12 seconds"),
            ("real 0m1.203s", "real 1m0.001s"),
            ("<Foo at 0x7f3a2c001230>", "<Foo at 0x55d0aabbccdd>"),
            ("Process Group PGID: 41", "Process Group PGID: 977"),
            ("[pid=1234] died", "[pid=9] died"),
            ("2026-05-12T13:48:27.120Z boom", "2026-05-12T13:49:02.007Z boom"),
            ("in /tmp/tmpa1b2c3/x", "in /tmp/tmpzz99_k/x"),
            ("thread 'a' (311) panicked", "thread 'a' (4722) panicked"),
            (r#"{"duration_ms":12,"ok":false}"#, r#"{"duration_ms":340,"ok":false}"#),
        ] {
            assert_eq!(of_result(first), of_result(second), "{first}");
        }
    }

    #[test]
    fn other_numbers_are_news() {
        for (first, second) in [
            ("3 of 10 done", "4 of 10 done"),
            ("progress 41.5%", "progress 42.5%"),
            ("2 suites left", "1 suites left"),
            ("main.rs:10:12: error", "main.rs:11:12: error"),
            ("flags 0x01", "flags 0x02"),
        ] {
            assert_ne!(of_result(first), of_result(second), "{first}");
        }
    }

    #[test]
    fn pages_of_one_file_are_alike_and_numbered_files_are_not() {
        let shell = |command| of_call("Bash", &json!({"command": command}));
        assert!(are_alike(shell("sed -n '1,80p' a.rs"), shell("sed -n '81,160p' a.rs")));
        assert!(!are_alike(shell("cat part-1.txt"), shell("cat part-2.txt")));
        let read = |arguments| of_call("Read", &arguments);
        assert!(are_alike(read(json!({"path": "a"})), read(json!({"path": "a", "offset": 80}))));
        assert_ne!(read(json!({"path": "a"})), read(json!({"path": "a", "offset": 80})));
    }

    #[test]
    fn a_reworded_description_is_the_same_command() {
        let call = |command, description| {
            of_call("Bash", &json!({"command": command, "description": description}))
        };
        assert_eq!(call("make", "Build"), call("make", "Try again"));
        assert_ne!(call("make", "Build"), call("make test", "Build"));
        let task = |description| of_call("TaskCreate", &json!({"description": description}));
        assert_ne!(task("one"), task("two"));
    }
}
