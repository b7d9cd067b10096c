//! What is asked of Codex's daemon, which no reply to a hook can do.

use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

use serde_json::{Value, json};
use tungstenite::WebSocket;

use crate::model::call::questions::Answers;
use crate::sources::kit::json::Loose;

pub const PATIENCE: Duration = Duration::from_secs(2);

struct Daemon {
    socket: WebSocket<UnixStream>,
    /// What it sent while an answer was awaited.
    unread: Vec<Value>,
}

impl Daemon {
    fn connect(home: &Path) -> Option<Self> {
        let stream =
            UnixStream::connect(home.join("app-server-control/app-server-control.sock")).ok()?;
        stream.set_read_timeout(Some(PATIENCE)).ok()?;
        let mut daemon = Self {
            socket: tungstenite::client("ws://localhost/", stream).ok()?.0,
            unread: Vec::new(),
        };
        let client = json!({"name": "sb", "version": env!("CARGO_PKG_VERSION")});
        daemon.ask(
            "initialize",
            json!({"clientInfo": client, "capabilities": {"experimentalApi": true}}),
        )?;
        Some(daemon)
    }

    fn send(&mut self, message: &Value) -> Option<()> {
        self.socket.send(message.to_string().into()).ok()
    }

    fn wait_for(&mut self, is_it: impl Fn(&Value) -> bool) -> Option<Value> {
        loop {
            if let Some(at) = self.unread.iter().position(&is_it) {
                return Some(self.unread.remove(at));
            }
            self.unread
                .extend(serde_json::from_slice::<Value>(&self.socket.read().ok()?.into_data()));
        }
    }

    fn ask(&mut self, method: &str, params: Value) -> Option<()> {
        self.send(&json!({"id": method, "method": method, "params": params}))?;
        self.wait_for(|answer| answer["id"] == method)?.get("result")?;
        Some(())
    }
}

/// Whether the server with this command line takes connections on a socket.
pub fn listens(words: &[String]) -> bool {
    words.iter().any(|word| word.contains("unix://"))
}

fn thread(call: &Value) -> &Value {
    call.get("agent_id").unwrap_or(&call["session_id"])
}

pub fn interrupt(home: &Path, call: &Value) -> Option<()> {
    let mut daemon = Daemon::connect(home)?;
    // A goal would start the next turn by itself. This fails where there is none.
    daemon.ask("thread/goal/set", json!({"threadId": call["session_id"], "status": "paused"}));
    daemon.ask("turn/interrupt", json!({"threadId": thread(call), "turnId": call["turn_id"]}))
}

/// Resuming a thread has its open question sent again, to this connection too.
pub fn answer(home: &Path, call: &Value, answers: &Answers) -> Option<()> {
    let mut daemon = Daemon::connect(home)?;
    daemon.ask("thread/resume", json!({"threadId": thread(call), "excludeTurns": true}))?;
    let asked = daemon.wait_for(|it| it["method"] == "item/tool/requestUserInput")?;
    let ids =
        asked["params"]["questions"].items().iter().map(|it| it["id"].as_str().unwrap_or_default());
    let answers: Value =
        ids.zip(answers).map(|(id, answer)| (id, json!({"answers": answer}))).collect();
    daemon.send(&json!({"id": asked["id"], "result": {"answers": answers}}))?;
    // Leaving at once could drop it.
    daemon.wait_for(|it| it["method"] == "serverRequest/resolved");
    Some(())
}
