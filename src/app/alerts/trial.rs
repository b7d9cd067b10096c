//! Tries every channel, and says how each did.

use std::process::{Child, Command};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::ntfy::NtfyTopic;
use super::{Channel, DeliveryFailure, Letter, launch};
use crate::app::context::Setup;
use crate::error::Result;
use crate::model::event::words;
use crate::os::platform::Platform;
use crate::os::system::random_word;

const LONGEST_COMMAND: Duration = Duration::from_secs(10);
/// A shorter name can be found by trying.
const SHORTEST_TOPIC: usize = 20;

words! {
    ChannelOutcome {
        Sent = "sent",
        Failed = "failed",
        /// It is on unless it is switched off, and this machine cannot show it.
        Unavailable = "unavailable",
        Off = "off",
    }
}

#[derive(Serialize, Deserialize)]
pub struct ChannelTrial {
    pub channel: String,
    pub outcome: ChannelOutcome,
    pub detail: String,
}

fn trial(channel: &str, tried: Option<Result<String, String>>) -> ChannelTrial {
    let (outcome, detail) = match tried {
        Some(Ok(detail)) => (ChannelOutcome::Sent, detail),
        Some(Err(cause)) if channel == "desktop" => (ChannelOutcome::Unavailable, cause),
        Some(Err(cause)) => (ChannelOutcome::Failed, cause),
        None => (ChannelOutcome::Off, format!("`alerts.{channel}` sets it")),
    };
    ChannelTrial { channel: channel.into(), outcome, detail }
}

pub fn try_all(setup: &Setup) -> Vec<ChannelTrial> {
    let alerts = &setup.config.alerts;
    let message = "This is a test. Alerts will reach you here.".to_owned();
    let letter = Letter {
        event: "test".into(),
        at: setup.now(),
        title: "sb".into(),
        message,
        ..Letter::default()
    };
    let post = |channel: Channel| {
        channel.address(setup)?;
        let sent = channel
            .post(setup, &letter)
            .map_err(|(DeliveryFailure::Outage(cause) | DeliveryFailure::Refusal(cause))| cause);
        Some(sent.and_then(|()| {
            if channel == Channel::Ntfy { check_topic(setup) } else { Ok(String::new()) }
        }))
    };
    let command = |line: &String| {
        run(Command::new("/bin/sh").args(["-c", line]), &letter.to_json().to_string())
    };
    let desktop = || run(&mut Platform::own().notification(&letter.title, &letter.message), "");
    let bell = || {
        let mut terminal = super::open_terminal("/dev/tty".as_ref());
        let has_rung =
            terminal.as_mut().is_some_and(|it| std::io::Write::write_all(it, b"\x07").is_ok());
        let (outcome, detail) = if has_rung {
            (ChannelOutcome::Sent, "")
        } else {
            (ChannelOutcome::Unavailable, "this is no terminal")
        };
        ChannelTrial { channel: "bell".into(), outcome, detail: detail.into() }
    };
    vec![
        if alerts.bell { bell() } else { trial("bell", None) },
        trial("desktop", alerts.desktop.then(desktop)),
        trial("command", alerts.command.as_ref().map(command)),
        trial("webhook", post(Channel::Webhook)),
        trial("ntfy", post(Channel::Ntfy)),
    ]
}

fn check_topic(setup: &Setup) -> Result<String, String> {
    let topic = NtfyTopic::of(setup)?;
    topic.try_replying().map_err(|cause| format!("its buttons would not work: {cause}"))?;
    let is_exposed = topic.name.len() < SHORTEST_TOPIC && topic.is_readable_by_anyone()?;
    Ok(if is_exposed {
        "its name can be guessed, and whoever reads it can decide; see `sb alerts`"
    } else {
        ""
    }
    .into())
}

fn run(command: &mut Command, input: &str) -> Result<String, String> {
    let program = command.get_program().display().to_string();
    let mut child: Child =
        launch(command, input).map_err(|error| format!("cannot run {program}: {error}"))?;
    let deadline = Instant::now() + LONGEST_COMMAND;
    while Instant::now() < deadline {
        match child.try_wait().map_err(|error| error.to_string())? {
            Some(status) if status.success() => return Ok(String::new()),
            Some(status) => return Err(format!("it ended with {status}")),
            None => std::thread::sleep(Duration::from_millis(10)),
        }
    }
    let _ = child.kill().and_then(|()| child.wait());
    Err("it did not end within 10 seconds".into())
}

/// The address of a topic that nobody can guess.
pub fn suggest_topic() -> Result<String> {
    Ok(format!("https://ntfy.sh/sb-{}", &random_word()?[..32]))
}
