//! Tells the user that a session needs them.

pub mod courier;
mod ntfy;
pub mod trial;
mod webhook;

use std::fs::OpenOptions;
use std::io::{IsTerminal, Write};
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::app::context::{Context, Setup};
use crate::model::event::{Timestamp, words};
use crate::model::health::State;
use crate::model::text::paths::file_name;
use crate::model::text::{escape, head, one_line, secrets};
use crate::os::platform::Platform;
use crate::store::{LockName, Request, RequestKind};

const PATIENCE: Duration = Duration::from_secs(3);
/// With the rest, this fits what a phone's push service carries.
const LONGEST_CALL: usize = 1500;

words! {
    /// Those that are reached over the network.
    Channel { Ntfy = "ntfy", Webhook = "webhook" }
}

pub struct Alert {
    /// `approval_required`, `paused`, `warned`, or the code of a flag.
    event: &'static str,
    message: String,
    request: Option<Box<Request>>,
}

/// An alert as it is sent, or kept through an outage.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Letter {
    event: String,
    at: Timestamp,
    session_id: String,
    agent: Option<String>,
    cwd: Option<String>,
    title: String,
    message: String,
    request_id: Option<String>,
    /// The redacted call that waits.
    call: Option<String>,
    /// Yes or no answers it.
    can_be_decided: bool,
}

enum DeliveryFailure {
    /// Trying again may mend it.
    Outage(String),
    Refusal(String),
}

impl Alert {
    pub fn new(event: &'static str, message: &str) -> Self {
        Self { event, message: one_line(&secrets::redact(message), 400), request: None }
    }

    pub fn asking(request: &Request) -> Self {
        let alert = Self::new("approval_required", &request.question.summary);
        let message = format!("{} Decide with `sb approvals`.", alert.message);
        Self { message, request: Some(Box::new(request.clone())), ..alert }
    }

    pub fn is_about(&self, event: &str) -> bool {
        self.event == event
    }

    fn letter(&self, session: &State, at: Timestamp) -> Letter {
        let about = &session.about;
        let request = self.request.as_deref();
        let project = about.site.as_ref().map(|site| &site.project).or(about.cwd.as_ref());
        let place = project
            .map(|folder| format!(" in {}", head(file_name(folder), 60)))
            .unwrap_or_default();
        let agent = head(about.agent.as_deref().unwrap_or("session"), 40);
        Letter {
            event: self.event.into(),
            at,
            session_id: session.id.clone(),
            agent: about.agent.clone(),
            cwd: about.cwd.clone(),
            title: format!("sb: {agent} {}{place}", head(&session.id, 16)),
            message: self.message.clone(),
            request_id: request.map(|request| request.request_id.clone()),
            call: request.and_then(call_in_full),
            can_be_decided: request
                .is_some_and(|request| request.question.kind != RequestKind::Question),
        }
    }

    /// Each way is tried, and none can fail the caller or keep a decision waiting.
    pub fn send(&self, context: &Context, session: &State, terminal: Option<&Path>) {
        tracing::info!(session = session.id, "{}", escape(&self.message));
        let alerts = &context.setup.config.alerts;
        let letter = self.letter(session, context.now());
        if let Some(line) = &alerts.command {
            let _ =
                launch(Command::new("/bin/sh").args(["-c", line]), &letter.to_json().to_string())
                    .map(reap);
        }
        for channel in
            Channel::ALL.iter().copied().filter(|channel| channel.address(&context.setup).is_some())
        {
            let setup = context.setup.clone();
            let letter = letter.clone();
            context.finish_later(move || courier::send(&setup, channel, &letter));
        }
        // An open cockpit rings and shows it.
        if context.store.is_locked(LockName::Cockpit).unwrap_or(false) {
            return;
        }
        let title = escape(&letter.title);
        let body = escape(&self.message);
        if alerts.desktop {
            match launch(&mut Platform::own().notification(&title, &body), "") {
                Ok(child) => reap(child),
                Err(error) => tracing::warn!("no desktop notification: {error}"),
            }
        }
        if alerts.bell
            && let Some(mut terminal) = terminal.and_then(open_terminal)
        {
            // An interactive agent draws the whole screen, so it gets a bell and a terminal notification only.
            let _ = match session.is_interactive() {
                true => write!(terminal, "\x1b]9;{title}: {body}\x07\x07"),
                false => write!(terminal, "\x07{title}: {body}\r\n"),
            };
        }
    }
}

/// Whoever decides must be told if there is more of it than they see.
fn call_in_full(request: &Request) -> Option<String> {
    if request.question.kind == RequestKind::Question {
        return None;
    }
    let call = request.question.tool_call.as_ref()?;
    let line = crate::sources::vocabulary().describe(&call.name, &call.arguments).line;
    let text = line.unwrap_or_else(|| format!("{} {}", call.name, call.arguments));
    let text = Vec::from_iter(text.split('\n').map(escape)).join("\n");
    let kept = head(&text, LONGEST_CALL);
    Some(if kept.len() < text.len() {
        format!("{kept}\n(Cut short: `sb approvals show` has the rest.)")
    } else {
        text
    })
}

impl Letter {
    fn to_json(&self) -> Value {
        json!({
            "type": self.event, "at": self.at, "session_id": self.session_id, "agent": self.agent, "cwd": self.cwd,
            "request_id": self.request_id, "message": self.message, "text": format!("{}: {}", self.title, self.message),
        })
    }
}

impl Channel {
    fn address(self, setup: &Setup) -> Option<&str> {
        let alerts = &setup.config.alerts;
        if self == Self::Ntfy { alerts.ntfy.as_deref() } else { alerts.webhook.as_deref() }
    }

    fn post(self, setup: &Setup, letter: &Letter) -> Result<(), DeliveryFailure> {
        match (self, self.address(setup)) {
            (_, None) => Err(DeliveryFailure::Refusal("it is no longer set".into())),
            (Self::Ntfy, Some(_)) => {
                ntfy::NtfyTopic::of(setup).map_err(DeliveryFailure::Refusal)?.publish(letter)
            }
            (Self::Webhook, Some(address)) => post(address, None, &webhook::body(letter)),
        }
    }
}

fn post(address: &str, authorization: Option<&str>, body: &Value) -> Result<(), DeliveryFailure> {
    let mut request =
        crate::os::http::client(address, PATIENCE).post(address).content_type("application/json");
    if let Some(authorization) = authorization {
        request = request.header("authorization", authorization);
    }
    match request.send(body.to_string()).map(|response| response.status()) {
        Ok(status) if status.is_success() => Ok(()),
        Ok(status) if status.is_server_error() || [408, 429].contains(&status.as_u16()) => {
            Err(DeliveryFailure::Outage(format!("it answered {status}")))
        }
        Ok(status) => Err(DeliveryFailure::Refusal(format!(
            "it answered {status}; check the address and the token"
        ))),
        // The address may hold a secret, so it is not repeated.
        Err(ureq::Error::BadUri(_) | ureq::Error::Http(_)) => {
            Err(DeliveryFailure::Refusal("its address is no URL".into()))
        }
        Err(error) => Err(DeliveryFailure::Outage(error.to_string())),
    }
}

/// `input` fits a pipe, so writing it never waits.
fn launch(command: &mut Command, input: &str) -> std::io::Result<Child> {
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
    let _ = child.stdin.take().map(|mut stdin| writeln!(stdin, "{input}"));
    Ok(child)
}

fn reap(mut child: Child) {
    let _ = std::thread::Builder::new().spawn(move || child.wait());
}

fn open_terminal(path: &Path) -> Option<std::fs::File> {
    path.metadata().ok().filter(|metadata| metadata.file_type().is_char_device())?;
    let flags = rustix::fs::OFlags::NOCTTY | rustix::fs::OFlags::NONBLOCK;
    OpenOptions::new()
        .write(true)
        .custom_flags(flags.bits() as i32)
        .open(path)
        .ok()
        .filter(IsTerminal::is_terminal)
}
