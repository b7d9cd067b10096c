//! Keeps the memory that JSON takes within a small multiple of its text. Parsed, a tiny object takes
//! a hundred times its bytes, so a dense mass of them is kept as one string, with nothing lost.

use std::borrow::Cow;

/// A parsed object's first node, and any other value with its key.
const OBJECT_BYTES: usize = 640;
const VALUE_BYTES: usize = 64;
/// What may be parsed as it is: this much, and a multiple of the text beyond it.
const ALLOWANCE: usize = 16 << 20;
const MULTIPLE: usize = 12;
/// The parser refuses anything deeper.
const DEEPEST: usize = 128;

/// `json` with each innermost container that would take too much memory as a string of its own text.
pub fn thin(json: &str) -> Cow<'_, str> {
    if json.len() < ALLOWANCE / OBJECT_BYTES * 4 {
        return Cow::Borrowed(json);
    }
    let bytes = json.as_bytes();
    // Each open container's start and its cost so far, and the spans that become strings.
    let mut open = Vec::<(usize, usize)>::new();
    let mut dense = Vec::<(usize, usize)>::new();
    let mut at = 0;
    let mut is_outermost_dense = false;
    while at < bytes.len() && open.len() <= DEEPEST {
        match bytes[at] {
            b'"' => at = end_of_string(bytes, at),
            b'{' => open.push((at, OBJECT_BYTES)),
            b'[' => open.push((at, 2 * VALUE_BYTES)),
            b',' => open.iter_mut().rev().take(1).for_each(|(_, cost)| *cost += VALUE_BYTES),
            b'}' | b']' => {
                let Some((start, cost)) = open.pop() else { break };
                let is_dense = cost > ALLOWANCE + MULTIPLE * (at - start);
                match open.last_mut() {
                    Some(_) if is_dense => {
                        dense.truncate(dense.partition_point(|(inner, _)| *inner < start));
                        dense.push((start, at + 1));
                    }
                    Some((_, outer)) => *outer += cost,
                    None => is_outermost_dense = is_dense,
                }
            }
            _ => {}
        }
        at += 1;
    }
    // What never closes is no JSON, but the parser would build all of it before it found that out.
    let unclosed: usize = open.iter().map(|(_, cost)| cost).sum();
    if unclosed > ALLOWANCE + MULTIPLE * json.len() {
        return Cow::Borrowed(&json[..=open[0].0]);
    }
    if is_outermost_dense {
        dense = members(bytes);
    }
    if dense.is_empty() {
        return Cow::Borrowed(json);
    }
    let mut thinned = String::with_capacity(json.len());
    let mut done = 0;
    for (start, end) in dense {
        thinned += &json[done..start];
        thinned += &serde_json::to_string(&json[start..end]).unwrap_or_default();
        done = end;
    }
    Cow::Owned(thinned + &json[done..])
}

/// Where the string that opens at `start` closes.
fn end_of_string(bytes: &[u8], start: usize) -> usize {
    let inside = &bytes[start + 1..];
    let is_escaped =
        |at: &usize| inside[..*at].iter().rev().take_while(|byte| **byte == b'\\').count() % 2 == 1;
    memchr::memchr_iter(b'"', inside)
        .find(|at| !is_escaped(at))
        .map_or(bytes.len(), |at| start + 1 + at)
}

/// The containers that the outermost one holds.
fn members(bytes: &[u8]) -> Vec<(usize, usize)> {
    let mut spans = Vec::new();
    let mut depth = 0;
    let mut start = 0;
    let mut at = 0;
    while at < bytes.len() {
        match bytes[at] {
            b'"' => at = end_of_string(bytes, at),
            b'{' | b'[' => {
                depth += 1;
                start = if depth == 2 { at } else { start };
            }
            b'}' | b']' => {
                spans.extend((depth == 2).then_some((start, at + 1)));
                depth -= 1;
            }
            _ => {}
        }
        at += 1;
    }
    spans
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn only_a_dense_mass_becomes_a_string_and_it_keeps_all_of_it() {
        let mass = json!(vec![json!({"a": "\"]é"}); 60_000]);
        let thinned: Value =
            serde_json::from_str(&thin(&json!({"id": 1, "in": {"rows": mass}}).to_string()))
                .unwrap();
        assert_eq!(thinned, json!({"id": 1, "in": {"rows": mass.to_string()}}));
        let messages =
            json!({"messages": vec![json!({"text": "x".repeat(80)}); 60_000]}).to_string();
        assert!(matches!(thin(&messages), Cow::Borrowed(all) if all == messages));
        assert_eq!(thin(&format!("[{}", "{\"a\":1},".repeat(60_000))), "[");
    }
}
