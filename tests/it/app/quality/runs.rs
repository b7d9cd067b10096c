//! Small ATIF runs, and the public labelled ones.

use serde_json::{Value, json};

use crate::support::{Sandbox, shared};

/// An agent step of 100 tokens that runs `command`.
pub fn step(command: &str, result: Result<&str, &str>) -> Value {
    let (Ok(content) | Err(content)) = result;
    json!({
        "source": "agent", "message": "",
        "tool_calls": [{"function_name": "bash", "arguments": {"command": command}}],
        "observation": {"results": [{"content": content, "extra": {"is_error": result.is_err()}}]},
        "metrics": {"prompt_tokens": 90, "completion_tokens": 10, "cost_usd": 0.01},
    })
}

pub fn trajectory(id: &str, agent: &str, steps: impl IntoIterator<Item = Value>) -> Value {
    let request = json!({"step_id": 1, "source": "user", "message": "Fix the build"});
    json!({
        "schema_version": "ATIF-v1.7", "session_id": id,
        "agent": {"name": agent, "version": "1", "model_name": "small"},
        "steps": std::iter::once(request).chain(steps).collect::<Vec<_>>(),
    })
}

/// Imports each as `runs/file-ID.json`.
pub fn import(sandbox: &Sandbox, trajectories: impl IntoIterator<Item = Value>) {
    for trajectory in trajectories {
        sandbox.write(
            &format!("runs/file-{}.json", trajectory["session_id"].as_str().unwrap()),
            trajectory.to_string(),
        );
    }
    sandbox.ok("import runs");
}

/// A home with the public runs imported from `dev/`.
pub fn public_runs() -> Sandbox {
    let sandbox = Sandbox::new();
    let unpacked = sandbox
        .program("tar")
        .args(["-I", "zstd --long=27", "-xf"])
        .arg(shared("data/runs/dev.tar.zst"))
        .status();
    assert!(unpacked.unwrap().success());
    sandbox.ok("import dev");
    sandbox
}

/// A run of this many steps, each new and successful.
pub fn healthy(id: &str, agent: &str, steps: usize) -> Value {
    trajectory(
        id,
        agent,
        (0..steps).map(|at| step(&format!("cat f{at}"), Ok(&format!("text {at}")))),
    )
}

/// Labels each run, and makes it a task of its own.
pub fn label<'a>(sandbox: &Sandbox, outcomes: impl IntoIterator<Item = (&'a str, bool)>) {
    let rows: String =
        outcomes.into_iter().map(|(id, solved)| format!("{id},{solved},{id}\n")).collect();
    sandbox.write("labels.csv", format!("session_id,solved,task\n{rows}"));
    sandbox.ok("quality label --csv labels.csv");
}

/// The file of that name under `examples/evals`.
pub fn example(name: &str) -> String {
    format!("{}/examples/evals/{name}", env!("CARGO_MANIFEST_DIR"))
}
