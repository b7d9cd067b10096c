//! `sb quality` and `sb traces gate`.

use serde_json::{Value, json};

use super::runs::{healthy, import};
use crate::support::Sandbox;

const NOW: &str = "--now 2026-05-12T12:00:00Z";

/// One turn on that day of May, with a call that takes `seconds`.
fn turn(sandbox: &Sandbox, id: &str, day: u32, seconds: u32, fails: bool) {
    let status = if fails { "error" } else { "ok" };
    let events = [
        (0, "session", json!({"agent": "bot", "cwd": "/work/shop"})),
        (0, "turn_start", json!({"text": id})),
        (
            0,
            "usage",
            json!({"model": "m", "input_tokens": 10, "output_tokens": 1, "cost_usd": 0.25}),
        ),
        (0, "tool_call", json!({"name": "bash"})),
        (seconds, "tool_result", json!({"status": status})),
        (seconds, if fails { "error" } else { "heartbeat" }, json!({})),
        (seconds, "turn_end", json!({})),
    ];
    let line = |(second, kind, payload): (u32, &str, Value)| {
        let ts = format!("2026-05-{day:02}T10:00:{second:02}Z");
        format!("{}\n", json!({"session_id": id, "type": kind, "ts": ts, "payload": payload}))
    };
    sandbox.feed("emit", events.map(line).concat()).ok();
}

#[test]
fn a_period_is_summed_up_beside_the_one_before() {
    let sandbox = Sandbox::new();
    for (id, day, seconds, fails) in [
        ("old", 2, 9, true),
        ("a", 10, 1, false),
        ("b", 11, 3, false),
        ("c", 11, 8, true),
        ("d", 11, 2, false),
    ] {
        turn(&sandbox, id, day, seconds, fails);
    }
    for labelled in ["a --solved", "b --solved", "c --unsolved", "d --unsolved", "d --clear"] {
        sandbox.ok(&format!("quality label {labelled}"));
    }
    let summary = sandbox.json(&format!("quality summary {NOW}"));
    let total = &summary["total"];
    let figures = ["runs", "solved_pct", "tool_failure_pct", "cost_usd", "trace_coverage_pct"];
    assert_eq!(json!(figures.map(|name| &total[name])), json!([4, 66.67, 25.0, 1.0, 100.0]));
    assert_eq!(
        json!(figures.map(|name| &total["previous"][name])),
        json!([1, null, 100.0, 0.25, 100.0])
    );
    assert_eq!(total["tool_latency_ms"], json!({"p50": 2000, "p95": 8000, "p99": 8000}));
    assert_eq!(
        json!(["by_agent", "by_model", "by_project"].map(|by| &summary[by][0]["name"])),
        json!(["bot", "m", "/work/shop"])
    );
    let runs = |filter: &str| {
        sandbox.json(&format!("quality runs {NOW} {filter}"))["runs"].as_array().unwrap().len()
    };
    assert_eq!([runs(""), runs("--all --project /work"), runs("--agent other")], [4, 5, 0]);
}

#[test]
fn a_gate_gives_its_reasons_an_exit_code_and_a_record() {
    let sandbox = Sandbox::new();
    let gate = |line: &str| {
        let run = sandbox.run(&format!("--json {line}"));
        (run.code, run.json()["gate"].as_str().unwrap().to_owned())
    };
    let [allow, degrade, ask, block] = [(0, "ALLOW"), (0, "DEGRADE"), (3, "HITL"), (3, "BLOCK")]
        .map(|(code, word)| (code, word.to_owned()));
    assert_eq!(gate("traces gate"), ask);
    (0..5).for_each(|at| turn(&sandbox, &format!("ok{at}"), 11, 4, false));
    assert_eq!([gate("traces gate"), gate("quality gate --all")], [allow.clone(), allow]);
    assert_eq!(gate("quality gate --all --min-solved-pct 50"), ask, "no outcome is known");
    assert_eq!(gate("quality gate --all --max-cost-per-run-usd 0.2"), block);
    assert_eq!(gate("traces gate --max-p95 3s"), block);
    turn(&sandbox, "bad1", 11, 4, true);
    assert_eq!(
        [gate("traces gate"), gate("traces gate --strict")],
        [degrade.clone(), (3, degrade.1)]
    );
    turn(&sandbox, "bad2", 11, 4, true);
    assert_eq!(gate("traces gate"), block);
    assert_eq!(
        sandbox.json("quality verdicts")["verdicts"][0]["reasons"],
        json!(["28.57% of turns failed (limit 20%)."])
    );
}

#[test]
fn a_sheet_of_outcomes_reads_the_same_however_it_was_saved() {
    let sandbox = Sandbox::new();
    import(&sandbox, [healthy("a", "bot", 1), healthy("b", "bot", 1)]);
    for sheet in [
        "session_id,solved\na,1\nb,0\n",
        "\u{feff}Outcomes;\r\n\r\nSolved ;Session ID\r\nTRUE; a\r\n;\r\nNo;\"b\"\r\n",
        "file\tsolved\nruns/file-a.json\tyes\nC:\\runs\\file-b.json\t0.0\nfile-b.json\t\n",
    ] {
        for id in ["a", "b"] {
            sandbox.ok(&format!("quality label {id} --clear"));
        }
        sandbox.write("sheet.csv", sheet);
        sandbox.ok("quality label --csv sheet.csv");
        let runs = sandbox.json("quality runs --all");
        let solved = |id| {
            &runs["runs"].as_array().unwrap().iter().find(|run| run["session_id"] == id).unwrap()["solved"]
        };
        assert_eq!(json!([solved("a"), solved("b")]), json!([true, false]), "{sheet:?}");
    }
}

#[test]
fn a_bad_row_is_named_and_the_good_ones_are_kept() {
    let sandbox = Sandbox::new();
    import(&sandbox, [healthy("a", "bot", 1), healthy("b", "bot", 1)]);
    sandbox.write("sheet.csv", "session_id,solved\r\na,1\r\n\r\nb,maybe\r\nc,1\r\na,0\r\n");
    let run = sandbox.run("quality label --csv sheet.csv");
    for words in [
        "sheet.csv:4: `solved` is \"maybe\"",
        "sheet.csv:5: no session for `c`",
        "sheet.csv:6: line 2 gives a the other",
    ] {
        run.fails(1, words);
    }
    assert_eq!(sandbox.json("quality summary --all")["total"]["solved"], 1);
    sandbox.write("sheet.csv", "session_id,sloved\na,1\n");
    sandbox.run("quality label --csv sheet.csv").fails(1, "did you mean `solved`?");
}
