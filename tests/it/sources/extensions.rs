//! The editor extensions of Cline and Roo Code.

use serde_json::{Value, json};

use super::budget;
use super::logs::*;
use crate::support::Sandbox;

fn task(request: &Value, start: u64) -> String {
    json!([
        {"ts": start, "type": "say", "say": "text", "text": "Go"},
        {"ts": start + 1, "type": "say", "say": "api_req_started", "text": request.to_string()},
    ])
    .to_string()
}

#[test]
fn an_early_task_has_its_model_and_its_folder_in_other_files() {
    let sandbox = Sandbox::new();
    sandbox.write(CLINE_TASK, task(&json!({"tokensIn": 5000, "tokensOut": 500}), START_MS));
    let models = json!({"model_usage": [{"ts": START_MS, "model_id": "claude-haiku-4-5"}]});
    sandbox.write(&CLINE_TASK.replace("ui_messages", "task_metadata"), models.to_string());
    let history = json!([{"id": "s", "cwdOnTaskInitialization": "/work"}]);
    sandbox.write(
        &CLINE_TASK.replace("tasks/s/ui_messages", "state/taskHistory"),
        history.to_string(),
    );
    let row = &sandbox.json("usage --by project")["rows"][0];
    assert_eq!(
        json!([row["key"], row["total_tokens"], row["cost_usd"]]),
        json!(["/work", 5500, 0.0075])
    );
}

#[test]
fn cached_tokens_count_once_however_each_version_states_them() {
    let year_ms = 365 * 24 * 3_600_000;
    let cases = [
        (CLINE_TASK, START_MS, "anthropic", 100),
        (ROO_TASK, START_MS, "anthropic", 60),
        (ROO_TASK, START_MS - year_ms, "anthropic", 100),
        (ROO_TASK, START_MS - year_ms, "openai", 60),
    ];
    for (file, start, protocol, input) in cases {
        let sandbox = Sandbox::new();
        sandbox.write(
            file,
            task(&json!({"apiProtocol": protocol, "tokensIn": 100, "cacheReads": 40}), start),
        );
        assert_eq!(budget(&sandbox, "s", ["input_tokens"]), [input], "{file} {start} {protocol}");
    }
}

#[test]
fn a_request_that_is_read_while_it_streams_counts_at_its_last_size() {
    let sandbox = Sandbox::new();
    for output in [1, 500] {
        sandbox.write(CLINE_TASK, task(&json!({"tokensIn": 10, "tokensOut": output}), START_MS));
        assert_eq!(budget(&sandbox, "s", ["input_tokens", "output_tokens"]), [10, output]);
    }
}
