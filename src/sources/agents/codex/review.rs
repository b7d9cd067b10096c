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
    known_hooks(super::NAME, &[], home).iter().any(|hook| {
        hook["trustStatus"] == "modified"
            && hook["command"].text().is_some_and(|line| runs_our_hook(line, super::NAME))
    })
}

/// The hooks that `program` finds when it is given these options. None where it cannot be asked.
pub fn known_hooks(program: &str, options: &[String], home: &Path) -> Vec<Value> {
    let mut command = Command::new(program);
    command.args(options).arg("app-server");
    // It refuses a home that is named and does not exist yet.
    if home.is_dir() {
        command.env("CODEX_HOME", home);
    }
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let Ok(mut server) = command.spawn() else { return Vec::new() };
    let listed = list_hooks(&mut server).unwrap_or_default();
    // The program is a wrapper, whose child ends when its input does.
    let _ = server.kill();
    let _ = server.wait();
    listed["data"].items().iter().flat_map(|folder| folder["hooks"].items()).cloned().collect()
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
