//! Tells the user that a session needs them: on the desktop, by a command, a webhook or a phone.
//!
//! It only sends. What a phone's buttons decide is carried out by `control::courier`.

mod letter;
mod ntfy;
pub mod outbox;
pub mod trial;
mod webhook;

use std::collections::HashSet;
use std::fs::OpenOptions;
use std::io::{IsTerminal, Write};
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use serde_json::Value;

use self::letter::Letter;
pub use self::letter::{Button, buttons};
pub use self::ntfy::NtfyTopic;
use crate::app::context::{Context, Setup};
use crate::error::Result;
use crate::model::event::words;
use crate::model::health::{Breach, Family, Rule};
use crate::model::text::{escape, one_line, secrets};
use crate::os::platform::Platform;
use crate::store::{LockName, Request, SessionKey, Write as WriteKind};

const PATIENCE: Duration = Duration::from_secs(3);
const LONGEST_MESSAGE: usize = 700;

words! {
    /// Those that are reached over the network.
    Channel { Ntfy = "ntfy", Webhook = "webhook" }
}

pub struct Alert {
    /// Such as `approval_required`, `paused`, `finished` or `question`, or the code of a flag.
    event: &'static str,
    message: String,
    request: Option<Box<Request>>,
    /// Names its breach, if that is of caps alone, which every session meets in turn.
    shared_breach: Option<String>,
}

/// Starts the process that sends late alerts and listens for buttons.
pub type Summon = fn(&Context) -> Result<()>;

fn shared_breach(breaches: &[Breach]) -> Option<String> {
    let mut names = Vec::new();
    for breach in breaches.iter().filter(|breach| breach.code != Rule::Score) {
        if !breach.code.is_shared() {
            return None;
        }
        names.push(format!("{} {} {}", breach.code, breach.threshold, breach.episode().serial));
    }
    (!names.is_empty()).then(|| names.join(" "))
}

/// The pending requests, the oldest first. Of those about one breach of a cap, the oldest stands for all.
pub fn requests_to_show(context: &Context) -> Result<Vec<Request>> {
    let mut requests = context.store.pending_requests()?;
    let mut seen = HashSet::new();
    requests.retain(|it| shared_breach(&it.question.breaches).is_none_or(|name| seen.insert(name)));
    Ok(requests)
}

pub fn has_channel(setup: &Setup) -> bool {
    Channel::ALL.iter().any(|channel| channel.address(setup).is_some())
}

enum DeliveryFailure {
    /// Trying again may mend it.
    Outage(String),
    Refusal(String),
}

impl Alert {
    pub fn new(event: &'static str, message: &str) -> Self {
        let message = one_line(&secrets::redact(message), LONGEST_MESSAGE);
        Self { event, message, request: None, shared_breach: None }
    }

    pub fn of_breaches(event: &'static str, message: &str, breaches: &[Breach]) -> Self {
        Self { shared_breach: shared_breach(breaches), ..Self::new(event, message) }
    }

    pub fn asking(request: &Request) -> Self {
        let question = &request.question;
        let alert = Self::of_breaches("approval_required", &question.summary, &question.breaches);
        let reach = match alert.shared_breach {
            Some(_) => " Approving raises the cap for all sessions; denying stops only this one.",
            None => "",
        };
        let message = format!("{}{reach} Decide with `sb approvals`.", alert.message);
        Self { message, request: Some(Box::new(request.clone())), ..alert }
    }

    pub fn is_about(&self, event: &str) -> bool {
        self.event == event
    }

    /// Another session has told of the same breach. In doubt it has not.
    fn is_repeat(&self, context: &Context) -> bool {
        let Some(name) = &self.shared_breach else { return false };
        if let Some(request) = &self.request {
            let is_it = |shown: &Request| shown.request_id == request.request_id;
            return requests_to_show(context).is_ok_and(|shown| !shown.iter().any(is_it));
        }
        let store = &context.store;
        let note = || store.note_alert(SessionKey::default(), &format!("{} {name}", self.event), 0);
        store.write(WriteKind::Prompt, note).is_ok_and(|is_first| !is_first)
    }

    /// For a request that the phone has had before, or that has so far been left out.
    pub fn send_to_phone(&self, context: &Context, family: &Family) -> Result<()> {
        outbox::send(&context.setup, Channel::Ntfy, &Letter::new(self, family, context.now()))?;
        Ok(())
    }

    /// Each way is tried, and none can fail the caller or keep a decision waiting.
    pub fn send(
        &self,
        context: &Context,
        family: &Family,
        terminal: Option<&Path>,
        summon: Summon,
    ) {
        let session = &family.state;
        tracing::info!(session = session.id, "{}", escape(&self.message));
        let alerts = &context.setup.config.alerts;
        let letter = Letter::new(self, family, context.now());
        let is_news = !self.is_repeat(context);
        if is_news && let Some(line) = &alerts.command {
            let _ =
                launch(Command::new("/bin/sh").args(["-c", line]), &letter.to_json().to_string())
                    .map(reap);
        }
        for channel in Channel::ALL.iter().copied() {
            if !is_news || channel.address(&context.setup).is_none() {
                continue;
            }
            let setup = context.setup.clone();
            let letter = letter.clone();
            let send = move || {
                let is_sent = outbox::send(&setup, channel, &letter)?;
                if !is_sent || channel == Channel::Ntfy && !letter.buttons.is_empty() {
                    summon(&setup.open()?)?;
                }
                Ok(())
            };
            context.finish_later(move || {
                send().unwrap_or_else(|fault: crate::Error| tracing::error!("alerts: {fault}"));
            });
        }
        // An open cockpit rings and shows it.
        if context.store.is_locked(LockName::Cockpit).unwrap_or(false) {
            return;
        }
        let title = escape(&letter.title);
        let body = escape(&self.message);
        if is_news && alerts.desktop {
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
