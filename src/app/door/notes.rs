//! What a person says about a session: its name, and that it wants nothing of them. Both are events. And when they last looked.

use serde::{Deserialize, Serialize};

use super::{Call, Command};
use crate::app::ingest::Recorder;
use crate::app::inspect;
use crate::error::{Error, Result};
use crate::model::event::payload::SessionInfo;
use crate::model::event::{Event, Kind, Origin, SUMMARY_BYTES, Timestamp};
use crate::model::health::{DISMISSED, Snapshot};
use crate::os::system::{read_text, replace_file};
use crate::sources::Entry;
use crate::store::{SessionRow, Write};

const ABSENCE_MS: u64 = 3_600_000;

pub(super) fn record_note(
    call: &Call<'_>,
    row: &SessionRow,
    info: SessionInfo,
) -> Result<Snapshot> {
    let context = call.context()?;
    if !context.may_enforce() {
        return Err(Error::Invalid(
            "nothing can be changed as of another time; leave out --now".into(),
        ));
    }
    let mut event = Event::of(&row.id, Kind::Session(Box::new(info)));
    event.redact();
    context.store.write(Write::Prompt, || {
        let mut recorder = Recorder::new(context);
        recorder.record(Entry::new(event, Origin::Control))?;
        recorder.finish()
    })?;
    inspect::health(context, row.key)
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rename {
    pub session: String,
    /// An empty one takes the name away.
    pub name: String,
}

impl Command for Rename {
    type Answer = Snapshot;
    const LOOSENS_CONTROL_AS: &'static [&'static str] = &[];

    fn carry_out(self, call: &Call<'_>) -> Result<Snapshot> {
        let store = &call.context()?.store;
        let row = call.root(&self.session)?;
        let name = self.name.trim();
        if name.len() > SUMMARY_BYTES || name.contains(char::is_control) || name == "last" {
            return Err(Error::Invalid(format!(
                "a name is one line of at most {SUMMARY_BYTES} bytes, and not `last`"
            )));
        }
        let mut namesakes = store.session(name)?.into_iter().chain(store.sessions_named(name)?);
        if let Some(other) = namesakes.find(|other| other.key != row.key) {
            return Err(Error::Invalid(format!(
                "`{name}` already names session {}; choose another",
                other.id
            )));
        }
        record_note(
            call,
            &row,
            SessionInfo { name: Some(name.to_owned()), ..SessionInfo::default() },
        )
    }
}

/// Takes a session off the list of those that need a person, until it next does.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Dismiss(pub String);

impl Command for Dismiss {
    type Answer = Snapshot;
    const LOOSENS_CONTROL_AS: &'static [&'static str] = &[];

    fn carry_out(self, call: &Call<'_>) -> Result<Snapshot> {
        let row = call.root(&self.0)?;
        let health = inspect::health(call.context()?, row.key)?;
        if let Some(request) = &health.approvals.pending_request_id {
            return Err(Error::Invalid(format!(
                "{} waits on {request}; approve or deny that instead",
                row.id
            )));
        }
        if health.waiting.is_none() {
            return Ok(health);
        }
        record_note(
            call,
            &row,
            SessionInfo { reason: Some(DISMISSED.into()), ..SessionInfo::default() },
        )
    }
}

/// A person is at the cockpit. It answers with when one last was, if that was long ago and a session has been active since.
#[derive(Serialize, Deserialize)]
pub struct NoteVisit;

impl Command for NoteVisit {
    type Answer = Option<Timestamp>;
    const LOOSENS_CONTROL_AS: &'static [&'static str] = &[];

    fn carry_out(self, call: &Call<'_>) -> Result<Option<Timestamp>> {
        let file = call.setup().paths.state_dir.join("last_visit");
        let now = call.setup().now();
        let last =
            read_text(&file)?.and_then(|text| text.trim().parse().ok()).map(Timestamp::from_micros);
        replace_file(&file, &now.micros().to_string())?;
        let Some(last) = last.filter(|last| now.millis_since(*last) >= ABSENCE_MS) else {
            return Ok(None);
        };
        let context = call.context()?;
        let was_active =
            context.store.recent_sessions(Some(1))?.iter().any(|row| row.active_at > last);
        Ok(was_active.then_some(last))
    }
}
