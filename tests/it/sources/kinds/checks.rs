//! The tests in the table's cells.

use serde_json::{Value, json};

use super::story::Step::{self, *};
use super::story::{Format, Story};
use crate::sources::logs::*;
use crate::sources::payloads;
use crate::support::Sandbox;

const ONE_TURN: &[Step] = &[Prompt("alpha"), Answer];

fn told(format: Format, steps: &[Step]) -> Sandbox {
    let sandbox = Sandbox::new();
    format(&sandbox, &Story(steps));
    sandbox
}

/// The story as a collector reads it, which has seen the first steps before the rest were written.
fn followed(format: Format, steps: &[Step], seen: usize) -> Sandbox {
    let sandbox = told(format, &steps[..seen]);
    sandbox.ok("import");
    format(&sandbox, &Story(steps));
    sandbox
}

fn output(sandbox: &Sandbox) -> Value {
    sandbox.json("usage")["total"]["output_tokens"].clone()
}

pub fn fork(format: Format) {
    let sandbox = told(format, &[Prompt("alpha"), Answer, Fork, Prompt("beta"), Answer]);
    assert_eq!(output(&sandbox), 100);
}

pub fn claudes_fork(format: Format) {
    let sandbox = told(format, &[Prompt("alpha"), Answer, Prompt("beta"), Answer]);
    let fork = sandbox.read(CLAUDE).replace(r#""sessionId":"s""#, r#""sessionId":"t""#);
    format(&sandbox, &Story(ONE_TURN));
    sandbox.write(&CLAUDE.replace("s.jsonl", "t.jsonl"), fork);
    assert_eq!(output(&sandbox), 200);
}

fn compaction(format: Format, expected: u64) {
    let steps = [Prompt("alpha"), Answer, Compaction, Prompt("beta"), Answer];
    for sandbox in [told(format, &steps), followed(format, &steps, 2)] {
        assert_eq!(output(&sandbox), expected);
        assert_eq!(payloads(&sandbox, "s", "context_compacted", "").len(), 1);
    }
}

pub fn billed_compaction(format: Format) {
    compaction(format, 300);
}

/// The agent logs no usage for the summary. What came before it still counts.
pub fn unbilled_compaction(format: Format) {
    compaction(format, 200);
}

pub fn own_total(format: Format) {
    let steps = [Prompt("alpha"), Answer, Prompt("beta"), Call, Answer, Total];
    for sandbox in [told(format, &steps), followed(format, &steps, 2)] {
        assert_eq!(output(&sandbox), 350);
    }
}

pub fn own_cost(format: Format) {
    assert!(!told(format, ONE_TURN).ok("doctor").contains("by its own count"));
    let report = told(format, &[Prompt("alpha"), Answer, Total]).ok("doctor");
    assert!(report.contains("by its own count, 1 session cost $1.00 more"), "{report}");
}

pub fn antigravitys_database_alone(format: Format) {
    let sandbox = told(format, ONE_TURN);
    std::fs::remove_file(sandbox.path(ANTIGRAVITY)).unwrap();
    assert_eq!(output(&sandbox), 100);
}

pub fn named_as_unread(file: &str) {
    let sandbox = Sandbox::new();
    assert!(!sandbox.ok("doctor").contains("does not read"));
    sandbox.write(file, "{}");
    assert!(sandbox.ok("doctor").contains("does not read"), "{file}");
}

pub fn goose_before_its_ledger(format: Format) {
    let sandbox = told(format, ONE_TURN);
    let older = "DROP TABLE usage_ledger; ALTER TABLE messages DROP metadata_json; ALTER TABLE messages DROP message_id";
    rusqlite::Connection::open(sandbox.path(GOOSE)).unwrap().execute_batch(older).unwrap();
    assert_eq!(output(&sandbox), 100);
}

pub fn grok_without_its_shared_log(format: Format) {
    let sandbox = told(format, &[Prompt("alpha"), Call, Answer]);
    std::fs::remove_dir_all(sandbox.path(".grok/logs")).unwrap();
    assert_eq!(output(&sandbox), 200);
}

pub fn pi_before_its_tree(format: Format) {
    let sandbox = told(format, &[Prompt("alpha"), Answer, Prompt("beta"), Answer]);
    let log = sandbox.read(PI);
    sandbox.write(
        PI,
        log.replace("\"parentId\"", "\"unused\"").replace("\"id\":\"e", "\"other\":\"e"),
    );
    assert_eq!(output(&sandbox), 200);
    assert_eq!(payloads(&sandbox, "s", "rewind", "").len(), 0);
}

fn moved(format: Format, from: &str, to: &str) -> Sandbox {
    let sandbox = told(format, ONE_TURN);
    std::fs::create_dir_all(sandbox.path(to).parent().unwrap()).unwrap();
    std::fs::rename(sandbox.path(from), sandbox.path(to)).unwrap();
    sandbox
}

pub fn moved_to(format: Format, from: &str, to: &str) {
    assert_eq!(output(&moved(format, from, to)), 100);
}

pub fn moved_by(format: Format, variable: &str, folder: &str) {
    found_by(&moved(format, folder, "moved"), variable);
}

/// For a variable that names the folder above.
pub fn moved_under(format: Format, variable: &str, folder: &str, name: &str) {
    found_by(&moved(format, folder, &format!("moved/{name}")), variable);
}

fn found_by(sandbox: &Sandbox, variable: &str) {
    let printed =
        sandbox.command("usage --json").env(variable, sandbox.path("moved")).output().unwrap();
    let report: Value = serde_json::from_slice(&printed.stdout).unwrap();
    assert_eq!(report["total"]["output_tokens"], 100, "{variable}");
}

pub fn moved_by_setting(format: Format, folder: &str, file: &str, settings: &str) {
    let sandbox = moved(format, folder, "moved");
    sandbox.write(file, settings);
    assert_eq!(output(&sandbox), 100);
}

fn ends_turn(format: Format, last: Step) {
    let sandbox = told(format, &[Prompt("alpha"), Call, last]);
    let health = sandbox.json(&format!("--now {} health s", at(70)));
    assert_ne!(health["status"], "running", "{last:?}");
    assert_eq!(payloads(&sandbox, "s", "turn_end", "").len(), 1, "{last:?}");
}

/// For an agent that logs nothing when a turn is interrupted or fails. Only the end of its process tells of those.
pub fn answer_ends(format: Format) {
    ends_turn(format, Answer);
}

pub fn every_end(format: Format) {
    for last in [Answer, Interruption, Failure] {
        ends_turn(format, last);
    }
}

pub fn cursors_stop(_: Format) {
    for status in ["completed", "aborted", "error"] {
        let sandbox = Sandbox::new();
        for event in ["beforeSubmitPrompt", "stop"] {
            let call = json!({"hook_event_name": event, "conversation_id": "s", "prompt": "alpha", "status": status});
            sandbox.feed("hook cursor", call.to_string()).ok();
        }
        assert_ne!(sandbox.json("health s")["status"], "running", "{status}");
    }
}

fn typed_in_mid_turn(format: Format, prompts: Value, interjections: Value) {
    let sandbox = told(format, &[Prompt("alpha"), Call, Typed("beta"), Answer]);
    let words = |kind| Value::from(payloads(&sandbox, "s", kind, "text"));
    assert_eq!((words("turn_start"), words("interjection")), (prompts, interjections));
    assert!(sandbox.ok("search beta --json").contains(r#""seq""#));
    assert_eq!(output(&sandbox), 200);
}

pub fn mid_turn(format: Format) {
    typed_in_mid_turn(format, json!(["alpha"]), json!(["beta"]));
}

/// For an agent that logs such words like any prompt.
pub fn mid_turn_as_prompt(format: Format) {
    typed_in_mid_turn(format, json!(["alpha", "beta"]), json!([]));
}

pub fn rewind(format: Format) {
    let steps = [Prompt("alpha"), Answer, Prompt("beta"), Answer, Rewind, Prompt("gamma"), Answer];
    let sandbox = followed(format, &steps, 4);
    assert_eq!(output(&sandbox), 300);
    assert_eq!(
        Value::from(payloads(&sandbox, "s", "turn_start", "rewound")),
        json!([null, true, null])
    );
    let is_marked = |line: &str| sandbox.json(line).to_string().contains(r#""rewound":true"#);
    assert_eq!(
        ["alpha", "beta", "gamma"].map(|word| is_marked(&format!("search {word}"))),
        [false, true, false]
    );
    assert!(sandbox.ok("export s --format markdown").contains("| beta | rewound |"));
    for format in ["jsonl", "atif"] {
        let exported = sandbox.ok(&format!("export s --format {format}")).replace(": ", ":");
        assert!(exported.contains(r#""rewound":true"#), "{exported}");
    }
}
