//! Input past a stated limit is refused, within a cap on memory and on CPU time.

use crate::support::{Background, Sandbox};

/// Runs a shell line in which `sb` has 600 MB of data and 20 seconds of CPU. Returns all that it printed.
fn capped(sandbox: &Sandbox, line: &str) -> String {
    let script =
        format!("sb() {{ (ulimit -d 600000; ulimit -t 20; exec env sb \"$@\"); }}; {line}");
    let run = Background::start(sandbox.program("sh").args(["-c", &script]), "").finish();
    assert!(run.code <= 1 && run.stdout.len() + run.stderr.len() < 5000, "{line}: {}", run.code);
    run.stdout + &run.stderr
}

#[track_caller]
fn assert_says(printed: &str, words: &str) {
    assert!(printed.contains(words), "expected {words:?} in {printed}");
}

const READERS_OF_TOML: [&str; 4] = [
    "--config bad.toml sessions list",
    "policy set --default --file bad.toml",
    "eval run bad.toml",
    "simulate --script bad.toml",
];

#[test]
fn a_huge_or_endless_settings_file() {
    let sandbox = Sandbox::new();
    std::os::unix::fs::symlink("/dev/zero", sandbox.path("bad.toml")).unwrap();
    for command in READERS_OF_TOML.into_iter().chain(["quality label --csv bad.toml"]) {
        assert_says(
            &capped(&sandbox, &format!("sb {command}")),
            "bad.toml: it is over the limit of 4 MiB",
        );
    }
}

#[test]
fn deep_toml() {
    let sandbox = Sandbox::new();
    for text in [
        format!("a = {}", "[".repeat(100_000)),
        format!("a = {}", "{a=".repeat(100_000)),
        "a.".repeat(100_000) + "a = 1",
    ] {
        sandbox.write("bad.toml", text);
        for command in READERS_OF_TOML {
            assert_says(
                &capped(&sandbox, &format!("sb {command}")),
                "bad.toml:1: it is nested over the limit of 80 levels",
            );
        }
    }
}

#[test]
fn a_line_of_a_gigabyte_costs_only_itself() {
    let sandbox = Sandbox::new();
    let good = r#"{"session_id": "s", "type": "heartbeat"}"#;
    let printed =
        capped(&sandbox, &format!("(head -c 1000000000 /dev/zero; echo; echo '{good}') | sb emit"));
    assert_says(&printed, "line 1: skipped a line over the limit of 32 MiB");
    assert_eq!(sandbox.json("health s")["budget"]["events"], 1);
}

#[test]
fn deep_json() {
    let sandbox = Sandbox::new();
    let nested = |depth| format!("{}{}", "[".repeat(depth), "]".repeat(depth));
    let event = |depth| {
        format!(
            r#"{{"session_id": "s", "type": "tool_call", "payload": {{"name": "t", "arguments": {}}}}}"#,
            nested(depth)
        )
    };
    sandbox.write("deep.jsonl", format!("{}\n{}\n", event(100), event(1_000_000)));
    assert_says(
        &capped(&sandbox, "sb emit < deep.jsonl"),
        "line 2: skipped: it is nested over the limit of 128 levels",
    );
    assert_says(
        &capped(&sandbox, "sb import deep.jsonl"),
        "deep.jsonl:2: skipped: it is nested over the limit of 128 levels",
    );
    assert!(sandbox.ok("--json sessions events s").contains(&nested(100)));
    sandbox.write(
        "call.json",
        format!(
            r#"{{"session_id": "s", "hook_event_name": "PreToolUse", "tool_input": {}}}"#,
            nested(1_000_000)
        ),
    );
    assert_says(
        &capped(&sandbox, "sb hook claude < call.json"),
        "it is nested over the limit of 128 levels",
    );
}

#[test]
fn a_huge_document() {
    let sandbox = Sandbox::new();
    let trajectory = br#"{"schema_version": "ATIF-v1.2", "session_id": "s", "steps": ["#;
    for (name, head, limit) in
        [("run.json", &trajectory[..], 256), ("spans.pb", b"\x0a\x02\x12\x00", 32)]
    {
        std::fs::File::options()
            .write(true)
            .open(sandbox.write(name, head))
            .unwrap()
            .set_len(5 << 30)
            .unwrap();
        assert_says(
            &capped(&sandbox, &format!("sb import {name}")),
            &format!("over the limit of {limit} MiB"),
        );
    }
}

#[test]
fn an_endless_hook_call() {
    assert_says(
        &capped(&Sandbox::new(), "sb hook claude < /dev/zero"),
        "over the limit of 128 MiB",
    );
}

#[test]
fn a_long_id_or_rule() {
    let sandbox = Sandbox::new();
    let long = "x".repeat(1001);
    let event = serde_json::json!({"session_id": long, "type": "heartbeat"});
    sandbox.feed("emit", event.to_string()).fails(1, "256 bytes");
    sandbox.run(&format!("policy set --default --ask {long}")).fails(2, "limit of 1,000 bytes");
}

#[test]
fn a_line_of_small_objects_just_under_the_limit_fits_in_memory() {
    let sandbox = Sandbox::new();
    let objects = r#"{"a":1},"#.repeat(4_000_000);
    let event =
        format!(r#"{{"session_id": "s", "type": "thinking", "payload": {{"a": [{objects}1]}}}}"#);
    sandbox.write("wide.jsonl", event + "\n");
    capped(&sandbox, "sb emit < wide.jsonl");
    assert_eq!(sandbox.json("health s")["budget"]["events"], 1);
}
