//! `sb export`, the exporter, and the SQL views.

mod documents;
pub mod exporter;
mod views;

use serde_json::json;

use crate::support::{Claude, Sandbox};

/// `s1` is from Claude Code's log. `job` reports for itself, has a subagent, and was held and approved.
fn history() -> Sandbox {
    let sandbox = Sandbox::new();
    let mut claude = Claude::new(&sandbox, "s1");
    claude
        .prompt("Build zebra")
        .calls("c1", "make zebra", 5)
        .gets("c1", Err(&"zebra failed ".repeat(99)));
    claude.calls("c2", "make -k", 6).gets("c2", Ok("built")).answers("Done, zebra", 7);
    sandbox.ok("import");
    sandbox.ok("policy set job --max-total-tokens 100");
    let usage = json!({"model": "claude-haiku-4-5", "input_tokens": 90, "output_tokens": 20, "cache_read_tokens": 500, "cache_creation_tokens": 7});
    let call = json!({"name": "bash", "tool_call_id": "c", "arguments": "zebra"});
    sandbox.emit(
        "job",
        [
            ("turn_start", json!({"text": "<b>zebra</b> | [x](http://a.test)\u{1b}[2J"})),
            ("tool_call", call),
            ("usage", usage),
        ],
    );
    sandbox.run("gate job --timeout 0").fails(3, "held");
    sandbox.ok("approvals approve job --reason zebra --max-total-tokens 9000");
    sandbox.emit(
        "helper",
        [
            ("session", json!({"parent_session_id": "job"})),
            ("usage", json!({"input_tokens": 3, "cost_usd": 0.5})),
            ("turn_end", json!({})),
        ],
    );
    sandbox.emit(
        "job",
        [
            ("tool_result", json!({"tool_call_id": "c", "result": "zebra"})),
            ("turn_end", json!({"text": "zebra"})),
        ],
    );
    sandbox
}

const TOTALS: [&str; 6] = [
    "input_tokens",
    "output_tokens",
    "cache_read_tokens",
    "cache_creation_tokens",
    "tool_calls",
    "failed_tool_calls",
];

fn totals(sandbox: &Sandbox, session: &str) -> [serde_json::Value; 6] {
    let health = sandbox.json(&format!("health {session}"));
    TOTALS.map(|key| health["budget"][key].clone())
}
