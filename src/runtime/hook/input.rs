//! Reads a hook's input. Of input that cannot be read whole it keeps the start, which says whose
//! call it is and so whether that may go on.

use std::io::Read;

use serde_json::Value;

use crate::model::text::{head, too_deep};
use crate::os::system::decode;
use crate::sources::{parse_json, repair};

/// A call carries the tool's input or its output, and is never near this size.
const LARGEST_INPUT: u64 = 128 << 20;
/// What names the session and the event lies no deeper, and is no longer.
const DEEPEST_KEPT: usize = 3;
const LONGEST_KEPT: usize = 4096;
const MOST_KEPT: usize = 1 << 20;

pub struct Input {
    pub json: Value,
    /// Why that is not all of it.
    pub fault: Option<String>,
}

pub fn read(mut input: impl Read) -> Input {
    let mut bytes = Vec::new();
    let outcome = input.by_ref().take(LARGEST_INPUT).read_to_end(&mut bytes);
    let text = decode(&bytes);
    let cause = match outcome {
        Err(error) => error.to_string(),
        Ok(length) if length as u64 == LARGEST_INPUT => {
            // An agent that cannot finish writing does not read the reply.
            let _ = std::io::copy(&mut input.take(4 * LARGEST_INPUT), &mut std::io::sink());
            "it is over the limit of 128 MiB".into()
        }
        Ok(_) => match parse_json(&repair(&text)) {
            Ok(json) => return Input { json, fault: None },
            Err(error) => too_deep(&error).map_or(error.to_string(), str::to_owned),
        },
    };
    Input { json: outline(&text), fault: Some(cause) }
}

/// The shallow and short parts of a JSON object, as far as it is well formed.
fn outline(text: &str) -> Value {
    let mut kept = String::new();
    let mut open = Vec::new();
    let mut cuts = Vec::new();
    let mut depth = 0usize;
    let mut letters = text.char_indices();
    while let Some((at, letter)) = letters.next()
        && kept.len() < MOST_KEPT
    {
        let mut token = &text[at..at + letter.len_utf8()];
        match letter {
            '"' => {
                let mut is_escaped = false;
                let closing = letters.find(|(_, letter)| {
                    let ends = *letter == '"' && !is_escaped;
                    is_escaped = *letter == '\\' && !is_escaped;
                    ends
                });
                token = closing
                    .map(|(end, _)| &text[at..=end])
                    .filter(|all| all.len() < LONGEST_KEPT)
                    .unwrap_or("\"\"");
            }
            '{' | '[' => depth += 1,
            '}' | ']' => depth = depth.saturating_sub(1),
            _ => {}
        }
        match letter {
            '{' | '[' if depth == DEEPEST_KEPT + 1 => kept.push_str("null"),
            '}' | ']' if depth >= DEEPEST_KEPT => {}
            _ if depth > DEEPEST_KEPT => {}
            _ => {
                match letter {
                    '{' => open.push('}'),
                    '[' => open.push(']'),
                    '}' | ']' => drop(open.pop()),
                    ',' => cuts.push((kept.len(), String::from_iter(open.iter().rev()))),
                    _ => {}
                }
                kept.push_str(token);
            }
        }
    }
    let error = match serde_json::from_str(&kept.replace('\n', " ")) {
        Ok(json) => return json,
        Err(error) => error,
    };
    let last_cut = cuts.iter().rfind(|(at, _)| *at < error.column());
    last_cut
        .and_then(|(at, closers)| serde_json::from_str(&[head(&kept, *at), closers].concat()).ok())
        .unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_session_is_told_from_input_that_is_too_deep_or_cut_short() {
        let deep = format!("{}{}", "[".repeat(500), "]".repeat(500));
        for text in [
            format!(r#"{{"tool_input": {{"a": {deep}, "b": "\"]"}}, "session_id": "s"}}"#),
            r#"{"session_id": "s", "tool_input": {"command": "git pu"#.to_owned(),
            "{\n\"session_id\": \"s\",\n\"a\": oops, \"b\": 1}".to_owned(),
        ] {
            let input = read(text.as_bytes());
            assert!(input.fault.is_some() && input.json["session_id"] == "s", "{}", input.json);
        }
        assert_eq!(read(&b"{oops"[..]).json, Value::Null);
    }
}
