//! Native events, and the commands that read them back.

use serde_json::json;

use crate::support::Sandbox;

#[test]
fn good_lines_are_kept_around_a_bad_one_and_an_id_is_stored_once() {
    let sandbox = Sandbox::new();
    let usage =
        r#"{"session_id": "s", "type": "usage", "id": "r1", "payload": {"input_tokens": 5}}"#;
    let input = format!(
        "\u{feff}{usage}\r\n\r\n{{oops\n{usage}\n{{\"session_id\": \"s\", \"type\": \"novel\"}}"
    );
    sandbox.feed("emit", input).fails(1, "line 3");
    let health = sandbox.json("health s");
    assert_eq!(
        (&health["budget"]["total_tokens"], &health["warnings"][0]["code"]),
        (&json!(5), &json!("event_drift"))
    );
    assert_eq!(sandbox.json("sessions events s")["events"][1]["type"], "novel");
}

fn worked() -> Sandbox {
    let sandbox = Sandbox::new();
    let call = |id, name, arguments| {
        ("tool_call", json!({"tool_call_id": id, "name": name, "arguments": arguments}))
    };
    let result = |id, status, text| {
        ("tool_result", json!({"tool_call_id": id, "status": status, "result": text}))
    };
    sandbox.emit(
        "nightly",
        [
            ("turn_start", json!({"text": "Fix the build"})),
            ("usage", json!({"model": "claude-haiku-4-5", "provider": "anthropic", "input_tokens": 1_000_000})),
            call("1", "read_file", json!({"path": "Makefile"})),
            result("1", "ok", "all: x".repeat(200)),
            call("2", "bash", json!({"command": "make"})),
            result("2", "error", "\u{1b}]0;pwned\u{7}2 errors".into()),
            call("3", "write_file", json!({"path": "x.c"})),
            result("3", "ok", String::new()),
            ("outbound_message", json!({"text": "Told the channel"})),
            ("turn_end", json!({"text": "It builds.", "reason": "done"})),
        ],
    );
    sandbox
}

#[test]
fn a_run_answers_the_eight_questions() {
    let shown = worked().ok("sessions show night");
    let answers = [
        "Fix the build",
        "Makefile",
        "~$1.00",
        "bash: 1 call, 1 failed",
        "None recorded",
        "x.c",
        "It finished its turn.",
        "score",
    ];
    let sections: Vec<_> =
        shown.split("\n\n").skip(1).filter(|it| !it.starts_with("At a glance")).collect();
    assert_eq!(sections.len(), 8);
    assert!(
        sections.iter().zip(answers).all(|(section, answer)| section.contains(answer)),
        "{shown}"
    );
}

#[test]
fn a_trace_is_one_turn_with_whole_bodies() {
    let sandbox = worked();
    sandbox.emit("nightly", [("turn_start", json!({"text": "Again"}))]);
    let traces = sandbox.json("traces list")["traces"].clone();
    assert_eq!([&traces[0]["status"], &traces[1]["status"]], ["running", "completed"]);
    let trace = sandbox.json(&format!("trace {}", traces[1]["trace_id"]));
    assert_eq!(
        [&trace["request"], &trace["output"], &trace["end_reason"]],
        ["Fix the build", "It builds.", "done"]
    );
    assert_eq!(trace["tool_calls"][0]["result"], "all: x".repeat(200));
}

#[test]
fn health_at_an_event_is_what_it_was_then() {
    let sandbox = worked();
    let then = sandbox.json("health last --at 5");
    assert_eq!([&then["status"], &then["last_tool"]["status"]], ["running", "requested"]);
    assert_eq!(then["budget"]["tool_calls"], 2);
}

#[test]
fn no_table_lets_an_escape_sequence_through() {
    let sandbox = worked();
    for command in [
        "sessions events last",
        "sessions tools last",
        "sessions show last",
        "trace last",
        "health last",
    ] {
        assert!(!sandbox.ok(command).contains(['\u{1b}', '\u{7}']), "{command}");
    }
    assert!(sandbox.ok("trace last").contains("\\u{1b}]0;pwned"));
}

#[test]
fn a_prefix_must_be_unique_and_wrong_usage_exits_2() {
    let sandbox = worked();
    sandbox.emit("nightcap", [("heartbeat", json!({}))]);
    sandbox.run("health night").fails(1, "nightcap, nightly");
    sandbox.run("policy set nightly --max-cost-usd lots").fails(2, "expected dollars");
}

#[test]
fn the_library_and_the_command_share_one_record() {
    let sandbox = worked();
    let cockpit = sb_cockpit::Cockpit::open(sandbox.state_dir()).unwrap();
    let seq = cockpit
        .append(sb_cockpit::Event::usage("nightly", "claude-haiku-4-5", 3, 4))
        .unwrap()
        .unwrap();
    assert_eq!(
        cockpit.tail(seq - 2, 9).unwrap().iter().map(|it| it.seq).collect::<Vec<_>>(),
        [seq - 1, seq]
    );
    assert_eq!(json!(cockpit.snapshot("nightly").unwrap()), sandbox.json("health nightly"));
}
