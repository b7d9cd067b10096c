//! However the events arrive, the answers are the same.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use sb_cockpit::{Cockpit, Event};
use serde_json::{Value, json};

use crate::support::{Claude, Sandbox};

const NOW: &str = "--now 2099-01-01T00:00:00Z";

fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        max_shrink_iters: 64,
        ..Config::default()
    }
}

/// Few values of each field, so that events often refer to each other and repeat.
fn event() -> impl Strategy<Value = Event> {
    let types = "turn_start turn_end tool_call tool_call tool_call tool_result tool_result tool_outcome usage completed \
                 heartbeat session_state context_warning context_compacted loop_warning plan_artifact artifact \
                 transport_diagnostic approval_required approval_applied memory_proposal session_checkpoint novel";
    (prop::sample::select(types.split(' ').collect::<Vec<_>>()), 0..3usize, 0..3usize, 0..900u64).prop_map(
        |(kind, a, b, number)| {
            let statuses = if kind == "session_state" { ["running", "paused", "failed"] } else { ["ok", "error", "x"] };
            let payload = json!({
                "tool_call_id": a, "name": (["bash", "edit", "read"][b]), "arguments": {"command": b}, "result": a,
                "status": statuses[b], "model": (["claude-haiku-4-5", "gpt-5", "m"][a]), "input_tokens": number,
                "usage_pct": number / 9, "plan": format!("the plan numbered {a}"),
            });
            let ts = 1_778_590_000 + number;
            Event::from_json(json!({"session_id": "s", "type": kind, "ts": ts, "payload": payload})).unwrap()
        },
    )
}

fn answers(sandbox: &Sandbox, session: &str) -> [Value; 2] {
    ["sessions show", "traces list --all --session"]
        .map(|command| sandbox.json(&format!("{NOW} {command} {session}")))
}

/// The steps of a session and its subagent: what happens, and a number to vary it by.
fn transcripts(steps: &[(u8, u64)]) -> Vec<(String, Vec<u8>)> {
    let sandbox = Sandbox::new();
    let mut claude = Claude::new(&sandbox, "s1");
    let mut helper = claude.subagent("a1");
    claude.prompt("Start");
    helper.prompt("Help");
    for (at, (step, number)) in steps.iter().enumerate() {
        let id = format!("c{at}");
        let who = if number % 4 == 0 { &mut helper } else { &mut claude };
        match step {
            0 => who.prompt("Go on, 日本語"),
            1 => who.answers("Done", *number),
            2 => who.calls(&id, "make", *number).gets(&id, Err("2 errors")),
            3 => who.calls(&id, "cat a", *number).gets(&id, Ok(&"long ".repeat(200))),
            // One response on two lines, the first with only part of its output.
            _ => {
                let line = who.response(json!({"type": "text", "text": "Hm"}), "tool_use", *number);
                who.write(&line).write(line.replace("\"output_tokens\":1", "\"output_tokens\":9"))
            }
        };
    }
    [claude.file(), helper.file()]
        .into_iter()
        .map(|file| (file.clone(), sandbox.read(&file).into()))
        .collect()
}

/// What does not depend on the order in which events were numbered.
fn totals(sandbox: &Sandbox) -> Value {
    let [story, mut traces] = answers(sandbox, "s1");
    // It depends on the order of storing.
    for trace in traces["traces"].as_array_mut().unwrap() {
        trace["first_seq"].take();
    }
    let flags = crate::support::codes(&story["risk_flags"]);
    json!([story["budget"], story["status"], story["tools"], story["output"], flags, traces])
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn folding_as_events_arrive_equals_a_rebuild(batches in prop::collection::vec(prop::collection::vec(event(), 1..9), 1..20)) {
        let sandbox = Sandbox::new();
        let cockpit = Cockpit::open(sandbox.state_dir()).unwrap();
        batches.into_iter().for_each(|batch| drop(cockpit.append_all(batch).unwrap()));
        let incremental = answers(&sandbox, "s");
        let store = rusqlite::Connection::open(sandbox.state_dir().join("sessions.db")).unwrap();
        store.execute_batch("DELETE FROM folds; UPDATE sessions SET fold_tag = NULL; UPDATE traces SET summary = NULL").unwrap();
        prop_assert_eq!(answers(&sandbox, "s"), incremental);
    }

    #[test]
    fn importing_in_pieces_or_twice_changes_nothing(
        steps in prop::collection::vec((0..5u8, 1..500u64), 1..25),
        cuts in prop::collection::vec((0..2usize, 0.0..1.0f64), 1..5),
    ) {
        let files = transcripts(&steps);
        let at_once = Sandbox::new();
        let in_pieces = Sandbox::new();
        for (file, share) in cuts {
            let (name, bytes) = &files[file];
            let written = in_pieces.path(name).metadata().map_or(0, |it| it.len() as usize);
            in_pieces.append(name, &bytes[written..written.max((bytes.len() as f64 * share) as usize)]);
            in_pieces.ok("import");
        }
        for (name, bytes) in &files {
            at_once.write(name, bytes);
            in_pieces.write(name, bytes);
        }
        let expected = totals(&at_once);
        prop_assert_eq!(totals(&in_pieces), expected.clone());
        at_once.copy(&at_once.path(".claude"), "backup");
        prop_assert_eq!(at_once.json("import backup")["events"].clone(), json!(0));
        prop_assert_eq!(totals(&at_once), expected);
    }
}
