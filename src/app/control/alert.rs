//! Tells the user that a session needs them.

use std::fs::OpenOptions;
use std::io::{IsTerminal, Write};
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use serde_json::json;

use crate::app::context::Context;
use crate::model::health::State;
use crate::model::text::{escape, head, one_line, secrets};
use crate::store::{LockName, Request};

const WEBHOOK_PATIENCE: Duration = Duration::from_secs(3);

pub struct Alert {
    /// `approval_required`, `paused`, `warned`, or the code of a flag.
    event: &'static str,
    message: String,
    request_id: Option<String>,
}

impl Alert {
    pub fn new(event: &'static str, message: &str) -> Self {
        Self { event, message: one_line(&secrets::redact(message), 400), request_id: None }
    }

    pub fn asking(request: &Request) -> Self {
        let alert = Self::new("approval_required", &request.question.summary);
        let message = format!("{} Decide with `sb approvals`.", alert.message);
        Self { message, request_id: Some(request.request_id.clone()), ..alert }
    }

    pub fn is_about(&self, event: &str) -> bool {
        self.event == event
    }

    /// Each way is tried, and none can fail the caller or keep a decision waiting.
    pub fn send(&self, context: &Context, session: &State, terminal: Option<&Path>) {
        tracing::info!(session = session.id, "{}", escape(&self.message));
        let (alerts, about) = (&context.setup.config.alerts, &session.about);
        let title = format!("sb: {} {}", about.agent.as_deref().unwrap_or("session"), head(&session.id, 16));
        let event = json!({
            "type": self.event, "at": context.now(), "session_id": session.id, "agent": about.agent, "cwd": about.cwd,
            "request_id": self.request_id, "message": self.message, "text": format!("{title}: {}", self.message),
        })
        .to_string();
        if let Some(line) = &alerts.command {
            launch(Command::new("/bin/sh").args(["-c", line]), &event);
        }
        if let Some(url) = alerts.webhook.clone() {
            context.finish_later(move || post(&url, &event));
        }
        // An open cockpit rings and shows it.
        if context.store.is_locked(LockName::Cockpit).unwrap_or(false) {
            return;
        }
        let (title, body) = (escape(&title), escape(&self.message));
        if alerts.desktop {
            launch(&mut desktop_command(&title, &body), "");
        }
        if let Some(mut terminal) = terminal.filter(|_| alerts.bell).and_then(open_terminal) {
            // An interactive agent draws the whole screen, so it gets a bell and a terminal notification only.
            let _ = match session.is_interactive() {
                true => write!(terminal, "\x1b]9;{title}: {body}\x07\x07"),
                false => write!(terminal, "\x07{title}: {body}\r\n"),
            };
        }
    }
}

fn post(url: &str, event: &str) {
    let request = crate::os::http::client(url, WEBHOOK_PATIENCE).post(url).content_type("application/json");
    match request.send(event).map(|response| response.status()) {
        Ok(status) if status.is_success() => {}
        Ok(status) => tracing::warn!("the webhook answered {status}"),
        Err(error) => tracing::warn!("the webhook failed: {error}"),
    }
}

fn desktop_command(title: &str, body: &str) -> Command {
    if cfg!(target_os = "macos") {
        let mut command = Command::new("osascript");
        let script = "on run words\ndisplay notification (item 2 of words) with title (item 1 of words)\nend run";
        command.args(["-e", script, title, body]);
        command
    } else {
        // The body may be read as markup.
        let body = body.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('\\', "\\\\");
        let mut command = Command::new("notify-send");
        command.args(["--app-name=sb", "--", title, &body]);
        command
    }
}

/// `input` fits a pipe, so writing it never waits.
fn launch(command: &mut Command, input: &str) {
    if let Ok(mut child) = command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn() {
        let _ = child.stdin.take().map(|mut stdin| writeln!(stdin, "{input}"));
        let _ = std::thread::Builder::new().spawn(move || child.wait());
    }
}

fn open_terminal(path: &Path) -> Option<std::fs::File> {
    path.metadata().ok().filter(|metadata| metadata.file_type().is_char_device())?;
    let flags = rustix::fs::OFlags::NOCTTY | rustix::fs::OFlags::NONBLOCK;
    OpenOptions::new().write(true).custom_flags(flags.bits() as i32).open(path).ok().filter(IsTerminal::is_terminal)
}
