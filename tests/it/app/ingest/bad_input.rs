//! A bad record costs at most itself, is reported, and hides nothing after it.

use serde_json::json;

use crate::support::{Claude, Sandbox};

/// Imports `bad` between two responses of 10 tokens. Returns the total, and what was reported.
fn around(bad: impl FnOnce(&mut Claude<'_>) -> Vec<u8>) -> (u64, String) {
    let sandbox = Sandbox::new();
    let mut claude = Claude::new(&sandbox, "s1");
    claude.prompt("Go").calls("c1", "ls", 10);
    let bad = bad(&mut claude);
    claude.write(bad).answers("Done", 10);
    let reported = sandbox.run("import").ok().stderr;
    assert!(reported.contains("s1.jsonl:3: "), "{reported}");
    (sandbox.json("health s1")["budget"]["total_tokens"].as_u64().unwrap(), reported)
}

/// A response of 5 tokens, with `text` put in as raw bytes.
fn saying(claude: &mut Claude<'_>, text: &[u8]) -> Vec<u8> {
    let line = claude.response(json!({"type": "text", "text": "@"}), "tool_use", 5);
    let (before, after) = line.split_once('@').unwrap();
    [before.as_bytes(), text, after.as_bytes()].concat()
}

#[test]
fn a_broken_line() {
    assert_eq!(around(|_| b"{\"type\": oops}\n".into()).0, 20);
    assert_eq!(around(|_| ["[".repeat(100_000), "\n".into()].concat().into()).0, 20);
}

#[test]
fn a_half_written_line_with_the_next_straight_after_it() {
    assert_eq!(around(|claude| saying(claude, b"cut")[..90].into()).0, 20);
}

#[test]
fn invalid_utf8_and_a_lone_surrogate_keep_their_record() {
    assert_eq!(around(|claude| saying(claude, b"\xff\xfe")).0, 25);
    assert_eq!(around(|claude| saying(claude, br"cut \ud83d")).0, 25);
}

#[test]
fn a_line_of_50_megabytes() {
    let (tokens, reported) = around(|claude| saying(claude, &vec![b'x'; 50_000_000]));
    assert!(tokens == 20 && reported.contains("over the limit"), "{reported}");
}

#[test]
fn an_unknown_type() {
    let (tokens, reported) = around(|_| b"{\"type\": \"hologram\", \"message\": 7}\n".into());
    assert!(tokens == 20 && reported.contains("unknown type `hologram`"), "{reported}");
}

#[test]
fn a_line_that_is_still_being_written_is_read_once_it_ends() {
    let sandbox = Sandbox::new();
    let mut claude = Claude::new(&sandbox, "s1");
    let line = saying(claude.prompt("Go"), "é".as_bytes());
    claude.write(&line[..99]);
    assert_eq!(sandbox.json("health s1")["budget"]["total_tokens"], json!(null));
    claude.write(&line[99..]);
    assert_eq!(sandbox.json("health s1")["budget"]["total_tokens"], 5);
}
