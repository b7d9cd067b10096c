//! Splits source text into words, strings and signs, and drops its comments. It takes any text, so
//! that a fragment of a file, or one that does not compile, is read as well as it can be.

use super::languages::Syntax;

/// A regular expression or a character is never longer, so a stray mark costs no more than this.
const LONGEST_LITERAL: usize = 400;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TokenKind {
    Word,
    /// Its text is without the quotes, since formatters change those.
    Text,
    Sign,
}

pub struct Lexeme<'a> {
    pub text: &'a str,
    pub kind: TokenKind,
    /// From 1.
    pub line: u32,
    /// Its column, if it is the first on its line.
    pub indent: Option<usize>,
}

pub fn lex(source: &str, syntax: Syntax) -> Vec<Lexeme<'_>> {
    let mut lexemes = Vec::<Lexeme<'_>>::new();
    let mut rest = source.trim_start_matches('\u{feff}');
    let mut line = 1;
    let mut indent = Some(0);
    let mut heredoc = None;
    while let Some(first) = rest.bytes().next() {
        let (length, kind) = match first {
            b'\n' => (1 + heredoc.take().map_or(0, |end| heredoc_length(&rest[1..], end)), None),
            b' ' | b'\t' | b'\r' => (1, None),
            // In JSX, an address may stand outside any string.
            b':' if rest.starts_with("://") => (3, Some(TokenKind::Sign)),
            _ => match comment_length(rest, syntax) {
                Some(length) => (length, None),
                None => {
                    let (length, kind) = lexeme_length(rest, syntax, lexemes.last());
                    (length, Some(kind))
                }
            },
        };
        let (own, after) = rest.split_at(rest.ceil_char_boundary(length));
        if let Some(kind) = kind {
            let text = if kind == TokenKind::Text { unquoted(own) } else { own.trim_end() };
            if syntax == Syntax::Ruby && own.starts_with("<<") {
                heredoc = Some(own.trim_matches(['<', '~', '-', '\'', '"']));
            }
            lexemes.push(Lexeme { text, kind, line, indent: indent.take() });
        } else if first == b'\n' {
            indent = Some(0);
        } else if let Some(column) = &mut indent {
            *column += 1;
        }
        line += own.bytes().filter(|byte| *byte == b'\n').count() as u32;
        rest = after;
    }
    lexemes
}

fn unquoted(literal: &str) -> &str {
    literal.trim_matches(['"', '\'', '`'])
}

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$') || !byte.is_ascii()
}

fn word_length(text: &str) -> usize {
    text.bytes().take_while(|byte| is_word_byte(*byte)).count()
}

fn line_length(text: &str) -> usize {
    text.find('\n').unwrap_or(text.len())
}

/// To the end of `close`, or of the text.
fn length_through(text: &str, from: usize, close: &str) -> usize {
    let rest = text.get(from..).unwrap_or_default();
    rest.find(close).map_or(text.len(), |at| from + at + close.len())
}

fn comment_length(text: &str, syntax: Syntax) -> Option<usize> {
    match (text.as_bytes(), syntax) {
        ([b'#', ..], Syntax::Python | Syntax::Ruby) => Some(line_length(text)),
        ([b'=', ..], Syntax::Ruby) if text.starts_with("=begin") => {
            Some(length_through(text, 0, "\n=end"))
        }
        (_, Syntax::Python | Syntax::Ruby) => None,
        ([b'#', ..], Syntax::CSharp) if text.starts_with("#if false") => {
            Some(length_through(text, 0, "#endif"))
        }
        ([b'#', ..], Syntax::CSharp) => Some(line_length(text)),
        // A build constraint is code, though it looks like a comment.
        ([b'/', b'/', ..], Syntax::Go) if text.starts_with("//go:build") => None,
        ([b'/', b'/', ..], _) => Some(line_length(text)),
        ([b'/', b'*', ..], _) => Some(length_through(text, 2, "*/")),
        _ => None,
    }
}

fn lexeme_length(text: &str, syntax: Syntax, previous: Option<&Lexeme<'_>>) -> (usize, TokenKind) {
    if let Some(length) = literal_length(text, syntax, previous) {
        return (length, TokenKind::Text);
    }
    match word_length(text) {
        0 if text.starts_with("//go:build") => ("//go:build".len(), TokenKind::Word),
        // An escaped quote opens no string.
        0 if text.starts_with("\\\"") || text.starts_with("\\'") => (2, TokenKind::Sign),
        0 => (1, TokenKind::Sign),
        length => (length, TokenKind::Word),
    }
}

fn literal_length(text: &str, syntax: Syntax, previous: Option<&Lexeme<'_>>) -> Option<usize> {
    let has_triple_quotes = matches!(syntax, Syntax::Python | Syntax::Jvm | Syntax::CSharp);
    match (text.as_bytes(), syntax) {
        ([b'"', b'"', b'"', ..] | [b'\'', b'\'', b'\'', ..], _) if has_triple_quotes => {
            Some(length_through(text, 3, &text[..3]))
        }
        ([b'r', b'"' | b'#', ..] | [b'b', b'r', b'"' | b'#', ..], Syntax::Rust) => {
            let open = text.trim_start_matches(['b', 'r']);
            let hashes = open.bytes().take_while(|byte| *byte == b'#').count();
            let inner = open[hashes..].strip_prefix('"')?;
            Some(length_through(text, text.len() - inner.len(), &format!("\"{}", &open[..hashes])))
        }
        ([b'"', ..], Syntax::Rust) => Some(quoted_length(text, true).unwrap_or(text.len())),
        // Any other apostrophe begins a lifetime.
        ([b'\'', b'\\', ..] | [b'\'', _, b'\'', ..], Syntax::Rust) => quoted_length(text, false),
        ([b'\'', ..], Syntax::Rust) => None,
        ([b'@', b'"', ..], Syntax::CSharp) => Some(verbatim_length(text)),
        ([b'`', ..], Syntax::JavaScript) => Some(template_length(text)),
        ([b'`', ..], Syntax::Go) => Some(length_through(text, 1, "`")),
        ([b'"' | b'\'' | b'`', ..], _) => quoted_length(text, false),
        ([b'<', b'<', b'~' | b'-', ..], Syntax::Ruby) => {
            let quotes = 2 * usize::from(text[3..].starts_with(['\'', '"']));
            let name = word_length(&text[3 + quotes / 2..]);
            (name > 0).then_some(3 + quotes + name)
        }
        ([b'/', ..], Syntax::JavaScript | Syntax::Ruby) => {
            let is_operand = |it: &Lexeme<'_>| match it.kind {
                TokenKind::Sign => matches!(it.text, ")" | "]" | "}" | "<"),
                TokenKind::Word => it.text != "return" && !it.text.contains("match"),
                TokenKind::Text => true,
            };
            if previous.is_some_and(is_operand) {
                return None;
            }
            quoted_length(&text[..text.floor_char_boundary(LONGEST_LITERAL)], false)
        }
        _ => None,
    }
}

/// To the next unescaped copy of its first byte.
fn quoted_length(text: &str, is_multiline: bool) -> Option<usize> {
    let mut bytes = text.bytes().enumerate();
    let (_, quote) = bytes.next()?;
    while let Some((at, byte)) = bytes.next() {
        match byte {
            b'\\' => {
                bytes.next();
            }
            b'\n' if !is_multiline => return None,
            _ if byte == quote => return Some(at + 1),
            _ => {}
        }
    }
    None
}

/// In `@"a ""b"""`, a quote is doubled.
fn verbatim_length(text: &str) -> usize {
    let mut length = length_through(text, 2, "\"");
    while text[length..].starts_with('"') {
        length = length_through(text, length + 1, "\"");
    }
    length
}

fn template_length(text: &str) -> usize {
    let mut depth = 0usize;
    let mut previous = 0;
    let mut bytes = text.bytes().enumerate().skip(1);
    while let Some((at, byte)) = bytes.next() {
        match byte {
            b'\\' => {
                bytes.next();
            }
            b'{' if previous == b'$' || depth > 0 => depth += 1,
            b'}' => depth = depth.saturating_sub(1),
            b'`' if depth == 0 => return at + 1,
            _ => {}
        }
        previous = byte;
    }
    text.len()
}

/// To the end of the line that holds only `end`.
fn heredoc_length(text: &str, end: &str) -> usize {
    let mut length = 0;
    for line in text.split_inclusive('\n') {
        length += line.len();
        if line.trim() == end {
            break;
        }
    }
    length
}
