//! Finds credentials in text and blanks them.
//!
//! The hook starts afresh before every tool call and cannot afford to compile regular
//! expressions, so each shape of secret is a literal cue plus a check of what follows it.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};
use serde_json::Value;

pub const REDACTED: &str = "[redacted]";

#[derive(Clone, Copy)]
enum Shape {
    /// The cue starts a token of at least this many bytes.
    Token(usize),
    /// The cue is followed by the credential, as in an `Authorization` header.
    Scheme,
    /// The cue ends the name in `name=value` or `name: value`.
    Assignment,
    UrlPassword,
    PrivateKey,
}

const CUES: &[(Shape, &[&str])] = &[
    (Shape::Token(20), &["AKIA", "ASIA", "xoxb-", "xoxp-", "xoxa-", "xoxs-", "xapp-"]),
    (Shape::Token(23), &["sk-", "sk_live_", "sk_test_", "rk_live_", "glpat-", "ya29."]),
    (Shape::Token(24), &["ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"]),
    (Shape::Token(34), &["AIza", "hf_", "npm_", "pypi-", "eyJ"]),
    (Shape::Scheme, &["Bearer ", "bearer ", ": Basic "]),
    (Shape::Assignment, &["assword", "ASSWORD", "passwd", "ecret", "ECRET", "oken", "OKEN"]),
    (Shape::Assignment, &["_key", "_KEY", "-key", "-Key", "apikey", "piKey", "APIKEY"]),
    (Shape::UrlPassword, &["://"]),
    (Shape::PrivateKey, &["PRIVATE KEY-----", "PRIVATE KEY BLOCK-----"]),
];

/// Endings of the names that hold a secret, in lower case and without separators.
const SECRET_NAMES: &[&str] =
    &["password", "passwd", "secret", "token", "apikey", "accesskey", "secretkey", "privatekey", "authorization"];

static FINDER: LazyLock<Option<(AhoCorasick, Vec<Shape>)>> = LazyLock::new(|| {
    let (cues, shapes): (Vec<&str>, Vec<Shape>) =
        CUES.iter().flat_map(|(shape, cues)| cues.iter().map(move |cue| (*cue, *shape))).unzip();
    let finder = AhoCorasick::builder().match_kind(MatchKind::LeftmostFirst).build(cues);
    Some((finder.ok()?, shapes))
});

/// `text` with every credential replaced by [`REDACTED`].
pub fn redact(text: &str) -> Cow<'_, str> {
    let Some((finder, shapes)) = &*FINDER else {
        return Cow::Borrowed(REDACTED);
    };
    let mut clean = String::new();
    let mut copied = 0;
    for cue in finder.find_iter(text) {
        if cue.start() < copied {
            continue;
        }
        if let Some(secret) = secret_at(text, cue.range(), shapes[cue.pattern()]) {
            clean.push_str(&text[copied..secret.start]);
            clean.push_str(REDACTED);
            copied = secret.end;
        }
    }
    if copied == 0 {
        return Cow::Borrowed(text);
    }
    clean.push_str(&text[copied..]);
    Cow::Owned(clean)
}

pub fn redact_in_place(text: &mut String) {
    if let Cow::Owned(clean) = redact(text) {
        *text = clean;
    }
}

/// Redacts every string in `value`, and the whole of one stored under a secret's name.
pub fn redact_value(name: &str, value: &mut Value) {
    match value {
        Value::String(text) if is_secret_name(name) && text.len() >= 6 => *text = REDACTED.into(),
        Value::String(text) => redact_in_place(text),
        Value::Array(items) => items.iter_mut().for_each(|item| redact_value(name, item)),
        Value::Object(fields) => fields.iter_mut().for_each(|(key, item)| redact_value(key, item)),
        _ => {}
    }
}

pub fn is_secret_name(name: &str) -> bool {
    let backwards = || name.bytes().rev().filter(|byte| !matches!(byte, b'_' | b'-'));
    SECRET_NAMES.iter().any(|ending| {
        let tail = backwards().take(ending.len()).map(|byte| byte.to_ascii_lowercase());
        tail.eq(ending.bytes().rev())
    })
}

fn is_token_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'.')
}

fn is_value_byte(byte: u8) -> bool {
    byte.is_ascii_graphic() && !b"\"'`,;&\\()<>[]{}".contains(&byte)
}

fn run_end(bytes: &[u8], from: usize, belongs: impl Fn(u8) -> bool) -> usize {
    from + bytes[from..].iter().take_while(|byte| belongs(**byte)).count()
}

fn secret_at(text: &str, cue: Range<usize>, shape: Shape) -> Option<Range<usize>> {
    let bytes = text.as_bytes();
    match shape {
        Shape::Token(shortest) => {
            let before = &bytes[..cue.start];
            // A `\n` inside quoted JSON ends in a letter, yet the token starts a word.
            if before.last().is_some_and(|byte| is_token_byte(*byte)) && !before.ends_with(b"\\n") {
                return None;
            }
            let token = cue.start..run_end(bytes, cue.end, is_token_byte);
            let is_random = |byte: &u8| byte.is_ascii_digit() || byte.is_ascii_uppercase();
            let looks_random = bytes[cue.end..token.end].iter().any(is_random);
            (token.len() >= shortest && looks_random).then_some(token)
        }
        Shape::Scheme => {
            let value = cue.end..run_end(bytes, cue.end, is_value_byte);
            (value.len() >= 16).then_some(value)
        }
        Shape::Assignment => assigned_value(text, cue.end),
        Shape::UrlPassword => {
            let in_authority = |byte: u8| byte.is_ascii_graphic() && !b"/\"'".contains(&byte);
            let authority = &bytes[cue.end..run_end(bytes, cue.end, in_authority)];
            let at = memchr::memrchr(b'@', authority)?;
            let colon = memchr::memchr(b':', &authority[..at])?;
            Some(cue.end + colon + 1..cue.end + at)
        }
        Shape::PrivateKey => {
            let header = &text[text.floor_char_boundary(cue.start.saturating_sub(24))..cue.start];
            let rest = &text[cue.end..];
            let end = || cue.end + rest.find("-----END").unwrap_or(rest.len());
            header.contains("BEGIN").then(|| cue.end..end())
        }
    }
}

/// The value after a name that ends at `name_end`, when it is a literal and not code.
fn assigned_value(text: &str, name_end: usize) -> Option<Range<usize>> {
    let bytes = text.as_bytes();
    let is_padding = |byte: u8| matches!(byte, b' ' | b'"' | b'\'' | b'\\');
    let sign = run_end(bytes, name_end, is_padding);
    if !matches!(bytes.get(sign), Some(b'=' | b':')) {
        return None;
    }
    let name = &text[text.floor_char_boundary(name_end.saturating_sub(16))..name_end];
    if !is_secret_name(name) {
        return None;
    }
    let start = run_end(bytes, sign + 1, is_padding);
    let end = run_end(bytes, start, is_value_byte);
    let value = &bytes[start..end];
    let is_quoted = matches!(bytes[start - 1], b'"' | b'\'');
    let is_shell_variable = sign == name_end && start == sign + 1 && bytes[sign] == b'=';
    let is_code =
        matches!(value.first(), Some(b'$' | b'=' | b':')) || matches!(bytes.get(end), Some(b'(' | b'[' | b'<'));
    let is_literal = is_quoted || is_shell_variable || value.iter().any(u8::is_ascii_digit);
    (value.len() >= 6 && is_literal && !is_code).then_some(start..end)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blanks_each_shape_of_secret() {
        let tail = "Ab3".repeat(12);
        for (text, clean) in [
            (format!("key sk-ant-api03-{tail}, ok"), "key [redacted], ok"),
            (format!("ghp_{tail}"), "[redacted]"),
            (format!("AKIA{}", "Q7".repeat(8)), "[redacted]"),
            (format!("-H 'Authorization: Bearer {tail}'"), "-H 'Authorization: Bearer [redacted]'"),
            ("DB_PASSWORD=opensesame make".into(), "DB_PASSWORD=[redacted] make"),
            (r#"{"api_key": "plainwords"}"#.into(), r#"{"api_key": "[redacted]"}"#),
            ("postgres://app:p@ss@db/x".into(), "postgres://app:[redacted]@db/x"),
            (
                "-----BEGIN RSA PRIVATE KEY-----\nMIIE\n-----END RSA PRIVATE KEY-----\nnext".into(),
                "-----BEGIN RSA PRIVATE KEY-----[redacted]-----END RSA PRIVATE KEY-----\nnext",
            ),
        ] {
            assert_eq!(redact(&text), clean);
        }
    }

    #[test]
    fn leaves_code_and_prose_alone() {
        for text in [
            "let token = lexer.next_token2();",
            "max_tokens=32000000 and sort_key=created_at",
            "task-list-with-a-long-descriptive-name-2 at https://example.com:8080/a@b",
            "export API_KEY=$FROM_THE_VAULT",
            "password: string",
            "npm_config_registry_setting_for_this_project",
        ] {
            assert_eq!(redact(text), text);
        }
    }

    #[test]
    fn blanks_a_field_named_as_a_secret() {
        let mut value = serde_json::json!({"headers": {"X-Api-Key": "plain words"}, "tokens": "many many"});
        redact_value("arguments", &mut value);
        assert_eq!(value["headers"]["X-Api-Key"], REDACTED);
        assert_eq!(value["tokens"], "many many");
    }
}
