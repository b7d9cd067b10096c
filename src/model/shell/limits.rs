//! Refuses a line that would take the parser too long, before it starts.

use brush_parser::Token;

/// The parser's time doubles with each level of some brackets, and it recurses for each of others.
const DEEPEST_BRACKETS: usize = 12;
const MOST_EXPANSIONS: usize = 2000;
pub const TOO_DEEP: &str = "it is nested over the limit of 12 levels";

pub fn check_expansions(line: &str) -> Result<(), String> {
    let mut depth = 0usize;
    let mut count = 0;
    let mut previous = 0;
    for byte in line.bytes() {
        if matches!(byte, b'(' | b'{') && previous == b'$' {
            depth += 1;
            count += 1;
        } else if matches!(byte, b')' | b'}') {
            depth = depth.saturating_sub(1);
        }
        if depth > DEEPEST_BRACKETS {
            return Err(TOO_DEEP.into());
        }
        previous = byte;
    }
    if count > MOST_EXPANSIONS {
        Err("it has over the limit of 2,000 expansions".into())
    } else {
        Ok(())
    }
}

pub fn check_brackets(tokens: &[Token]) -> Result<(), String> {
    let mut depth = 0usize;
    let mut previous = ";";
    for token in tokens.iter().map(Token::to_str) {
        let starts_command =
            matches!(previous, ";" | "\n" | "&&" | "||" | "|" | "&" | "(" | ")" | "{" | "!")
                || matches!(previous, "do" | "then" | "else" | "if" | "while" | "until");
        match token {
            "(" | "{" => depth += 1,
            "if" | "while" | "until" | "for" | "case" if starts_command => depth += 1,
            ")" | "}" | "fi" | "done" | "esac" => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth > DEEPEST_BRACKETS {
            return Err(TOO_DEEP.into());
        }
        previous = token;
    }
    Ok(())
}
