//! Snapshots, and the diff, undo and restore that are made from them.

mod costs;
mod histories;
mod losses;
mod snapshots;
mod turns;
mod worktrees;

use std::cell::Cell;

use serde_json::{Value, json};

use crate::app::control::checkpoints::shell;
use crate::support::{Background, Sandbox};

/// Calls the hook as Claude Code would, and really runs its shell lines.
pub struct Agent<'a> {
    sandbox: &'a Sandbox,
    pub id: &'static str,
    pub folder: &'static str,
    calls: Cell<u32>,
}

impl<'a> Agent<'a> {
    pub fn new(sandbox: &'a Sandbox, id: &'static str) -> Self {
        Self { sandbox, id, folder: "p", calls: Cell::new(0) }
    }

    pub fn start_hook(&self, event: &str, mut input: Value) -> Background {
        input["hook_event_name"] = event.into();
        input["session_id"] = self.id.into();
        input["cwd"] = json!(self.sandbox.path(self.folder));
        self.sandbox.start("hook claude", input.to_string())
    }

    #[track_caller]
    pub fn hook(&self, event: &str, input: Value) {
        assert_eq!(self.start_hook(event, input).finish().ok().stdout, "");
    }

    pub fn prompt(&self) {
        self.hook("UserPromptSubmit", json!({"prompt": "Go"}));
    }

    pub fn stop(&self) {
        self.hook("Stop", json!({}));
    }

    pub fn next_call(&self, tool: &str, input: Value) -> Value {
        self.calls.set(self.calls.get() + 1);
        let id = format!("{}-{}", self.id, self.calls.get());
        json!({"tool_name": tool, "tool_use_id": id, "tool_input": input})
    }

    /// Announces a shell line, and does not run it.
    pub fn begin(&self, line: &str) -> Value {
        let call = self.next_call("Bash", json!({"command": line}));
        self.hook("PreToolUse", call.clone());
        call
    }

    pub fn end(&self, mut call: Value) {
        call["tool_response"] = call["tool_use_id"].clone();
        self.hook("PostToolBatch", json!({"tool_calls": [call]}));
    }

    pub fn run(&self, line: &str) {
        let call = self.begin(line);
        shell(self.sandbox, &format!("cd {}; {line}", self.folder));
        self.end(call);
    }

    pub fn write(&self, path: &str, content: &str) {
        let file = self.sandbox.path(self.folder).join(path);
        let call = self.next_call("Write", json!({"file_path": file, "content": content}));
        self.hook("PreToolUse", call.clone());
        std::fs::create_dir_all(file.parent().unwrap()).unwrap();
        std::fs::write(file, content).unwrap();
        self.end(call);
    }

    pub fn turn(&self, line: &str) {
        self.prompt();
        self.run(line);
        self.stop();
    }
}

/// A repository `p`, with all that `setup` makes committed unless git ignores it.
pub fn repository(setup: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(
        ".gitconfig",
        "[user]\nname = t\nemail = t@localhost\n[init]\ndefaultBranch = main\n",
    );
    shell(
        &sandbox,
        &format!("git init -q p; cd p; echo 1 > a; {setup}\ngit add .; git commit -qm first"),
    );
    sandbox
}

/// What `line` prints in that repository.
pub fn here(sandbox: &Sandbox, line: &str) -> String {
    shell(sandbox, &format!("cd p; {line}"))
}

/// Every name, mode and content outside `.git`.
pub fn tree(sandbox: &Sandbox) -> String {
    here(
        sandbox,
        "find . -path ./.git -prune -o -printf '%p %y %m %l\\n' -type f -exec cksum {} + | sort",
    )
}

/// `PATH OWNER` for each file of a session's diff, the agent's own first.
pub fn owners(sandbox: &Sandbox, session: &str) -> Vec<String> {
    let diff = sandbox.json(&format!("sessions diff {session}"));
    let files = ["files", "others"].into_iter().flat_map(|key| diff[key].as_array().unwrap());
    files
        .map(|it| format!("{} {}", it["path"].as_str().unwrap(), it["owner"].as_str().unwrap()))
        .collect()
}
