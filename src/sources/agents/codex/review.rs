//! Whether Codex still trusts our hooks. It keeps a hash of each as it was reviewed, which only it can work out.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use serde_json::{Value, json};

use crate::sources::hooks::runs_our_hook;
use crate::sources::kit::json::Loose;

const LONGEST_WAIT: Duration = Duration::from_secs(10);

/// False where there is no `codex` to ask.
pub fn has_changed_since(home: &Path) -> bool {
    let mut command = Command::new(super::NAME);
    command
        .arg("app-server")
        .env("CODEX_HOME", home)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null());
    let Ok(mut server) = command.spawn() else { return false };
    let listed = list_hooks(&mut server).unwrap_or_default();
    // The program is a wrapper, whose child ends when its input does.
    let _ = server.kill();
    let _ = server.wait();
    let mut hooks = listed["data"].items().iter().flat_map(|folder| folder["hooks"].items());
    hooks.any(|hook| {
        hook["trustStatus"] == "modified"
            && hook["command"].text().is_some_and(|line| runs_our_hook(line, super::NAME))
    })
}

fn list_hooks(server: &mut Child) -> Option<Value> {
    let mut input = server.stdin.take()?;
    let output = server.stdout.take()?;
    let client = json!({"clientInfo": {"name": "sb", "version": env!("CARGO_PKG_VERSION")}});
    writeln!(input, "{}", json!({"id": 1, "method": "initialize", "params": client})).ok()?;
    writeln!(input, "{}", json!({"id": 2, "method": "hooks/list", "params": {}})).ok()?;
    let (sender, answer) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        let mut answers = BufReader::new(output)
            .lines()
            .map_while(Result::ok)
            .filter_map(|line| serde_json::from_str::<Value>(&line).ok());
        sender.send(answers.find(|answer| answer["id"] == 2))
    });
    Some(answer.recv_timeout(LONGEST_WAIT).ok()??.remove("result"))
}
