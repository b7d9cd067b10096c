//! Secrets that show what they are by what stands before them: a name, an option or a scheme.

use std::ops::Range;

use super::{REDACTED, Scan, is_value_byte, is_word_byte};

/// Endings of names, in lower case and without separators.
const PASSWORDS: &[&str] = &["password", "passwd", "passphrase", "secret"];
const TOKENS: &[&str] = &[
    "token",
    "apikey",
    "accesskey",
    "secretkey",
    "privatekey",
    "accountkey",
    "signingkey",
    "encryptionkey",
    "masterkey",
    "licensekey",
    "authkey",
    "secretkeybase",
    "clientkeydata",
    "authorization",
];
/// Last words that are too short or too common to go by as mere endings.
const PASSWORD_WORDS: &[&str] = &["pass", "pwd", "pw"];
const DOUBTFUL_WORDS: &[&str] =
    &["key", "auth", "pat", "sig", "signature", "credential", "credentials", "creds"];
/// Words that make a name mean something else, as in `cache_key` and `token_id`.
const HARMLESS_WORDS: &[&str] = &[
    "public",
    "pub",
    "cache",
    "primary",
    "foreign",
    "sort",
    "partition",
    "idempotency",
    "object",
    "query",
    "storage",
    "call",
    "id",
    "ids",
    "url",
    "uri",
    "name",
    "path",
    "file",
    "hash",
    "type",
    "address",
    "arn",
    "first",
    "second",
];
const TYPES: &[&str] =
    &["string", "boolean", "number", "object", "undefined", "required", "optional", "varchar"];
/// A longer quoted text is no password.
const LONGEST_QUOTED: usize = 4096;

#[derive(Clone, Copy, PartialEq)]
enum SecretName {
    /// Any words may be its value.
    Password,
    Token,
    /// Only a value that looks random is a secret.
    Doubtful,
}

fn has_ending(name: &str, endings: &[&str]) -> bool {
    let backwards = || {
        name.bytes()
            .rev()
            .filter(|byte| !matches!(byte, b'_' | b'-'))
            .map(|it| it.to_ascii_lowercase())
    };
    let mut letters = backwards();
    let (Some(last), Some(before)) = (letters.next(), letters.next()) else { return false };
    endings.iter().any(|ending| {
        ending.as_bytes().last_chunk() == Some(&[before, last])
            && backwards().take(ending.len()).eq(ending.bytes().rev())
    })
}

/// The words of `DB_PASS`, `db.pass` or `dbPass`, the last first.
fn words_of(name: &str) -> impl Iterator<Item = &str> {
    let mut rest = name;
    std::iter::from_fn(move || {
        rest = rest.trim_end_matches(['_', '-', '.']);
        let bytes = rest.as_bytes();
        let starts_word = |at: &usize| {
            matches!(bytes[at - 1], b'_' | b'-' | b'.')
                || bytes[*at].is_ascii_uppercase() && bytes[at - 1].is_ascii_lowercase()
        };
        let word;
        (rest, word) = rest.split_at((1..bytes.len()).rev().find(starts_word).unwrap_or(0));
        Some(word).filter(|word| !word.is_empty())
    })
}

/// A quick test that most names fail: each word that makes a name a secret's has one of these pairs of letters.
fn may_be_secret(name: &str) -> bool {
    let mut before = 0;
    name.bytes().filter(|byte| !matches!(byte, b'_' | b'-')).any(|byte| {
        let pair = [std::mem::replace(&mut before, byte | 0x20), byte | 0x20];
        matches!(&pair, b"pa" | b"pw" | b"cr" | b"ke" | b"au" | b"si")
    })
}

fn classify(name: &str) -> Option<SecretName> {
    let name = name.trim_end_matches(|letter: char| letter.is_ascii_digit());
    if !(2..=80).contains(&name.len()) || !may_be_secret(name) {
        return None;
    }
    if has_ending(name, PASSWORDS) {
        return Some(SecretName::Password);
    }
    if has_ending(name, TOKENS) {
        return Some(SecretName::Token);
    }
    let is_in =
        |word: &str, list: &[&str]| list.iter().any(|known| known.eq_ignore_ascii_case(word));
    let last = words_of(name).next()?;
    let is_bare_key = || last.eq_ignore_ascii_case("key") && words_of(name).nth(1).is_none();
    let kind = if is_in(last, PASSWORD_WORDS) {
        if name == "PWD" { None } else { Some(SecretName::Password) }
    } else {
        let is_doubtful =
            words_of(name).any(|word| is_in(word, &["secret", "token", "password", "apikey"]));
        (is_doubtful || is_in(last, DOUBTFUL_WORDS) && !is_bare_key())
            .then_some(SecretName::Doubtful)
    };
    let kind = kind?;
    if words_of(name).any(|word| is_in(word, HARMLESS_WORDS)) { None } else { Some(kind) }
}

pub fn is_secret_name(name: &str) -> bool {
    matches!(classify(name), Some(SecretName::Password | SecretName::Token))
}

pub fn is_secret_field(name: &str, value: &str) -> bool {
    match classify(name) {
        Some(SecretName::Doubtful) => looks_random(value),
        Some(_) => value.len() >= 4 && !is_placeholder(value),
        None => false,
    }
}

fn looks_random(value: &str) -> bool {
    let longest = value
        .split(['-', '_', '.', '/', ':', ' '])
        .max_by_key(|part| part.len())
        .unwrap_or_default();
    let changes = longest
        .as_bytes()
        .windows(2)
        .filter(|pair| pair[0].is_ascii_digit() != pair[1].is_ascii_digit());
    value.len() >= 16
        && !value.contains(' ')
        && !value.contains("://")
        && longest.len() >= 10
        && changes.count() >= 2
}

/// It stands for a secret that is kept elsewhere.
pub fn is_placeholder(value: &str) -> bool {
    let is_variable = value.strip_prefix('$').is_some_and(|name| {
        name.starts_with(['{', '('])
            || name.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'_')
    });
    let is_bracketed = [("{", "}"), ("<", ">"), ("%", "s"), ("%", "%")]
        .iter()
        .any(|(open, close)| value.starts_with(open) && value.ends_with(close));
    is_variable
        || is_bracketed
        || value == REDACTED
        || value.bytes().all(|byte| matches!(byte, b'*' | b'.'))
}

/// The secret that `word` introduces.
pub fn after(scan: &Scan<'_>, word: &Range<usize>) -> Option<Range<usize>> {
    let name = &scan.text[word.clone()];
    let sign =
        scan.run_end(word.end, |byte| matches!(byte, b' ' | b'\t' | b'"' | b'\'' | b'\\' | b']'));
    let is_quoted_name = scan.bytes[word.end..sign].iter().any(|byte| matches!(byte, b'"' | b'\''));
    match scan.bytes.get(sign) {
        Some(b'=' | b':') => assigned(scan, word, sign),
        Some(b',') if is_quoted_name && is_secret_name(name) => argument(scan, name, sign + 1),
        Some(b'>') if scan.text[..word.start].ends_with('<') && is_secret_name(name) => {
            let value = sign + 1..scan.run_end(sign + 1, |byte| !matches!(byte, b'<' | b'\n'));
            let is_closed = scan.text[value.end..].starts_with("</");
            let is_secret = is_closed && is_secret_field(name, &scan.text[value.clone()]);
            if is_secret { Some(value) } else { None }
        }
        _ if name.starts_with('-') => option(scan, word),
        Some(b'\n' | b'\r')
            if scan.text[..word.start].ends_with("name: ") && is_secret_name(name) =>
        {
            // Kubernetes gives a variable's name and its value on two lines.
            let next = scan.run_end(sign, |byte| byte.is_ascii_whitespace());
            let value =
                scan.text[next..].starts_with("value: ").then(|| value_at(scan, next + 7))??;
            if is_placeholder(&scan.text[value.range.clone()]) { None } else { Some(value.range) }
        }
        _ if scan.bytes.get(word.end) == Some(&b' ') => after_space(scan, word),
        _ => None,
    }
}

pub struct Given {
    pub range: Range<usize>,
    pub is_quoted: bool,
}

/// The quoted text or the bare word that comes first from `from` on.
pub fn value_at(scan: &Scan<'_>, from: usize) -> Option<Given> {
    let start = scan.run_end(from, |byte| matches!(byte, b' ' | b'\t'));
    let quote_at = scan.run_end(start, |byte| byte == b'\\');
    let Some(quote) =
        scan.bytes.get(quote_at).copied().filter(|byte| matches!(byte, b'"' | b'\'' | b'`'))
    else {
        return Some(Given { range: start..scan.run_end(start, is_value_byte), is_quoted: false });
    };
    let mark = &scan.text[start..=quote_at];
    let start = quote_at + 1;
    // In `echo "password="; ls "a"` the quote closes a text, and what follows is no secret.
    let is_closing = scan.line_before(quote_at).matches(char::from(quote)).count() % 2 == 1
        && scan.bytes.get(start).is_none_or(|byte| !byte.is_ascii_alphanumeric());
    if is_closing {
        return None;
    }
    let rest = crate::model::text::head(&scan.text[start..], LONGEST_QUOTED);
    let rest = rest.split('\n').next().unwrap_or_default();
    let closing = rest
        .match_indices(mark)
        .map(|(at, _)| at)
        .find(|at| quote == b'\'' || !rest[..*at].ends_with('\\'));
    let end = match closing {
        Some(length) => start + length,
        None if scan.is_cut_at(start + rest.len()) => start + rest.len(),
        None => scan.run_end(start, is_value_byte),
    };
    let runs_command =
        quote != b'\'' && ["$(", "`", "${"].iter().any(|mark| scan.text[start..end].contains(mark));
    if runs_command { None } else { Some(Given { range: start..end, is_quoted: true }) }
}

fn assigned(scan: &Scan<'_>, word: &Range<usize>, sign: usize) -> Option<Range<usize>> {
    let name = &scan.text[word.clone()];
    if name.eq_ignore_ascii_case("cookie") || name.eq_ignore_ascii_case("set-cookie") {
        return cookies(scan, sign + 1);
    }
    let kind = classify(name)?;
    let mut after_sign = scan.run_end(sign, |byte| matches!(byte, b'=' | b':' | b'>'));
    if !matches!(&scan.text[sign..after_sign], "=" | ":" | ":=" | "=>") {
        return None;
    }
    let mut given = value_at(scan, after_sign)?;
    let type_end = scan.run_end(given.range.end, |byte| byte == b' ');
    if !given.is_quoted && scan.bytes[sign] == b':' && scan.bytes[type_end..].starts_with(b"= ") {
        // `password: str = "…"`.
        after_sign = type_end + 1;
        given = value_at(scan, after_sign).filter(|given| given.is_quoted)?;
    }
    if has_ending(name, &["authorization"]) {
        let scheme_end =
            scan.run_end(given.range.start, |byte| byte.is_ascii_alphabetic() || byte == b'-');
        let start = if scan.bytes.get(scheme_end) == Some(&b' ') {
            scheme_end + 1
        } else {
            given.range.start
        };
        return credential(scan, start, 12);
    }
    let is_tight = sign == word.end && given.range.start == after_sign && scan.bytes[sign] == b'=';
    if is_tight && matches!(scan.line_before(word.start).trim_start(), "" | "export ") {
        // In a `.env` file, the value is the rest of the line.
        let end = scan.run_end(after_sign, |byte| byte > b' ' && byte != b'\\');
        let is_code = scan.text[after_sign..end].ends_with([',', ')', ';', '(', '}']);
        if !is_code && matches!(scan.bytes.get(end), None | Some(b'\n' | b'\r')) {
            given.range.end = end;
        }
    }
    let value = &scan.text[given.range.clone()];
    let next = scan.bytes.get(given.range.end);
    let is_long_enough = value.len() >= if kind == SecretName::Password { 4 } else { 6 }
        || scan.is_cut_at(given.range.end);
    let is_secret = match kind {
        _ if !is_long_enough || is_placeholder(value) => false,
        _ if !given.is_quoted && matches!(next, Some(b'(' | b'[' | b'<')) => false,
        SecretName::Doubtful => looks_random(value),
        // A sentence about the field is a label or an error.
        _ if given.is_quoted && value.contains(' ') => {
            let noun = words_of(name).next().unwrap_or(name).to_lowercase();
            is_upper(name)
                || kind == SecretName::Password
                    && !value.to_lowercase().split(' ').any(|word| word == noun)
        }
        _ if given.is_quoted => !value.eq_ignore_ascii_case(name),
        _ => is_literal(name, kind, value, next.copied(), is_tight),
    };
    is_secret.then_some(given.range)
}

fn is_upper(name: &str) -> bool {
    !name.bytes().any(|byte| byte.is_ascii_lowercase())
}

/// Whether a bare word is the value itself, and no piece of code.
fn is_literal(name: &str, kind: SecretName, value: &str, next: Option<u8>, is_tight: bool) -> bool {
    let is_identifier =
        value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.?!*:".contains(&byte));
    let has_digit = value.bytes().any(|byte| byte.is_ascii_digit());
    let is_member =
        is_identifier && value.trim_end_matches('.').contains(['.', ':']) && !looks_random(value);
    let is_in_code = is_identifier && matches!(next, Some(b',' | b')' | b'}'));
    let is_keyword = ["true", "false", "null", "none", "await"]
        .iter()
        .chain(TYPES)
        .any(|it| it.eq_ignore_ascii_case(value));
    if is_keyword
        || value.eq_ignore_ascii_case(name)
        || value.starts_with(['/', '~']) && !looks_random(value)
    {
        return false;
    }
    if is_tight {
        return is_upper(name) || name.starts_with('-') || !is_member && (has_digit || !is_in_code);
    }
    let ends_line = matches!(next, None | Some(b'\n' | b'\r' | b'\\'));
    let is_name = is_identifier
        && (value.contains('_') || value.bytes().any(|byte| byte.is_ascii_uppercase()));
    let is_number = value.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
    match has_digit {
        _ if is_member => false,
        true if is_number => ends_line && value.len() >= 6 && kind == SecretName::Password,
        true => value.len() >= 6 && (!is_in_code || looks_random(value)),
        false => {
            ends_line
                && value.len() >= 6
                && (kind == SecretName::Password || is_upper(name))
                && !is_name
        }
    }
}

fn credential(scan: &Scan<'_>, start: usize, shortest: usize) -> Option<Range<usize>> {
    let range = start..scan.run_end(start, is_value_byte);
    let value = &scan.text[range.clone()];
    let is_word =
        value.bytes().all(|byte| byte.is_ascii_lowercase() || matches!(byte, b'.' | b'-' | b'_'));
    let is_secret = if scan.is_cut_at(range.end) {
        !is_word
    } else {
        value.len() >= shortest && (!is_word || value.len() >= 24)
    };
    if is_secret && !value.starts_with('$') { Some(range) } else { None }
}

fn cookies(scan: &Scan<'_>, from: usize) -> Option<Range<usize>> {
    let start = scan.run_end(from, |byte| matches!(byte, b' ' | b'"' | b'\''));
    let mut end = start;
    loop {
        let name = scan.run_end(end, |byte| matches!(byte, b';' | b' '));
        let sign = scan.run_end(name, is_word_byte);
        if sign == name || scan.bytes.get(sign) != Some(&b'=') {
            return Some(start..end)
                .filter(|all| scan.text[all.clone()].split([';', '=']).any(looks_random));
        }
        end = scan.run_end(sign, is_value_byte);
    }
}

/// `setenv("API_KEY", "…")`, or `["--token", "…"]`.
fn argument(scan: &Scan<'_>, name: &str, from: usize) -> Option<Range<usize>> {
    let range = value_at(scan, from).filter(|given| given.is_quoted)?.range;
    let value = &scan.text[range.clone()];
    let is_secret =
        if name.starts_with("--") { !value.starts_with('-') } else { looks_random(value) };
    if is_secret && !is_placeholder(value) { Some(range) } else { None }
}

fn option(scan: &Scan<'_>, word: &Range<usize>) -> Option<Range<usize>> {
    let name = &scan.text[word.clone()];
    let follows = |programs: &[&str]| {
        let line = scan.line_before(word.start);
        let command = line.rsplit([';', '|', '&']).next().unwrap_or_default();
        programs.iter().any(|program| command.contains(program))
    };
    if name.starts_with("-p") && follows(&["mysql", "mariadb"]) {
        return value_at(scan, word.start + 2).map(|given| given.range).filter(|it| {
            it.start <= word.start + 3
                && scan.bytes[it.start - 1] != b' '
                && !is_placeholder(&scan.text[it.clone()])
        });
    }
    let is_login = matches!(name, "-u" | "--user" | "-U" | "--proxy-user" | "--auth");
    let is_password = name == "-p" && follows(&["sshpass", " login", "mongo"])
        || name == "-a" && follows(&["redis-cli"]);
    let kind = if is_login || is_password {
        SecretName::Password
    } else {
        classify(name.strip_prefix("--")?)?
    };
    let given = value_at(scan, word.end).filter(|given| given.range.start > word.end)?;
    let mut range = given.range;
    if is_login {
        let is_continued = scan.line_before(word.start).trim().is_empty();
        let (user, password) = scan.text[range.clone()].split_once(':')?;
        if !follows(&["curl", "http", "wget"]) && !is_continued
            || password.starts_with("//")
            || password.parse::<u32>().is_ok() && user.parse::<u32>().is_ok()
        {
            return None;
        }
        range.start = if password.is_empty() { range.start } else { range.end - password.len() };
    }
    let value = &scan.text[range.clone()];
    let is_prose = !given.is_quoted
        && !is_login
        && (is_upper(value) && value.len() < 16 && !value.contains(char::is_numeric)
            || value.len() < 6
            || ["option", "argument", "instead", "parameter"].contains(&value));
    let is_secret = match kind {
        SecretName::Doubtful => looks_random(value),
        _ => {
            !value.starts_with(['-', '$'])
                && !is_placeholder(value)
                && (!is_prose || scan.is_cut_at(range.end))
        }
    };
    is_secret.then_some(range)
}

/// `Bearer …`, `.netrc`'s and SQL's passwords, and `aws configure set NAME …`.
fn after_space(scan: &Scan<'_>, word: &Range<usize>) -> Option<Range<usize>> {
    let name = &scan.text[word.clone()];
    match name {
        "Bearer" | "bearer" | "BEARER" => credential(scan, word.end + 1, 16),
        "password" if scan.text[..word.start].split_whitespace().nth_back(1) == Some("login") => {
            let is_netrc = scan.text[..word.start]
                .split_whitespace()
                .rev()
                .take(6)
                .any(|word| word == "machine" || word == "default");
            if is_netrc { value_at(scan, word.end).map(|given| given.range) } else { None }
        }
        "PASSWORD" | "BY" if scan.bytes.get(word.end + 1) == Some(&b'\'') => {
            let is_sql = name == "PASSWORD" || scan.text[..word.start].ends_with("IDENTIFIED ");
            if is_sql { value_at(scan, word.end).map(|given| given.range) } else { None }
        }
        _ if name.len() >= 8 && name.contains('_') && is_secret_name(name) => {
            value_at(scan, word.end)
                .map(|given| given.range)
                .filter(|range| looks_random(&scan.text[range.clone()]))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_quick_test_lets_every_known_word_through() {
        for word in [PASSWORDS, TOKENS, PASSWORD_WORDS, DOUBTFUL_WORDS].concat() {
            assert!(may_be_secret(word) && may_be_secret(&word.to_uppercase()), "{word}");
        }
    }
}
