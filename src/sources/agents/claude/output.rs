//! Gives a transcript's events identities that hold across files, since a fork copies them.

use serde::{Deserialize, Serialize};

use super::wire::TranscriptLine;
use crate::model::event::payload::{Note, SessionInfo, TurnEnd};
use crate::model::event::{Event, Identity, Kind, Origin, Timestamp};
use crate::sources::{Entry, Record};

/// The main conversation or one subagent. Old versions wrote several into one file.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct ClaudeThread {
    pub session_id: String,
    pub parent: Option<String>,
    pub is_in_turn: bool,
    pub command: Option<String>,
    pub last_response: u64,
    pub model: Option<String>,
}

/// Collects the events of one line.
pub struct Output<'a> {
    pub records: &'a mut Vec<Record>,
    pub thread: ClaudeThread,
    pub ts: Timestamp,
    pub claim: i64,
    /// Names the line, in its own file and in any copy.
    pub line_key: String,
}

impl Output<'_> {
    pub fn push(&mut self, kind: Kind, identity: Identity) -> &mut Event {
        let event = Event { ts: Some(self.ts), ..Event::of(&self.thread.session_id, kind) };
        let entry = Entry {
            event,
            origin: Origin::Log,
            identity: Some(identity),
            claim: self.claim,
            parent: self.thread.parent.clone(),
        };
        self.records.push(Record::Entry(entry));
        match self.records.last_mut() {
            Some(Record::Entry(entry)) => &mut entry.event,
            _ => unreachable!("an entry was just pushed"),
        }
    }

    /// `part` tells apart two events of one kind on the line.
    pub fn add(&mut self, kind: Kind, part: &str) -> &mut Event {
        let identity = Identity::global(self.ts, &[&self.line_key, kind.name(), part]);
        self.push(kind, identity)
    }

    /// Facts about this session, which are never another session's copy.
    pub fn describe(&mut self, info: SessionInfo, occasion: &str) {
        let facts = serde_json::to_string(&info).unwrap_or_default();
        let identity = Identity::in_session(
            &self.thread.session_id,
            &[&facts, occasion, self.thread.parent.as_deref().unwrap_or_default()],
        );
        self.push(Kind::Session(Box::new(info)), identity);
    }

    /// With no request, nothing shows that a person started it.
    pub fn start_turn(&mut self, request: Option<String>, turn_id: Option<&str>) {
        self.open_turn(request.map_or(Note::default().automatic(), Note::of), turn_id);
    }

    pub fn open_turn(&mut self, note: Note, turn_id: Option<&str>) {
        self.add(Kind::TurnStart(note), "").turn_id = turn_id.map(str::to_owned);
        self.thread.is_in_turn = true;
        self.thread.command = None;
    }

    pub fn end_turn(&mut self, reason: &str) {
        self.end_turn_with(TurnEnd::because(reason));
    }

    pub fn end_turn_with(&mut self, end: TurnEnd) {
        if std::mem::take(&mut self.thread.is_in_turn) {
            self.add(Kind::TurnEnd(end), "");
        }
    }

    /// The parent's own log may be gone, or read later.
    fn introduce_parent(&mut self, parent: String) {
        let child = std::mem::replace(
            &mut self.thread,
            ClaudeThread { session_id: parent, ..ClaudeThread::default() },
        );
        self.describe(
            SessionInfo { agent: Some(super::NAME.into()), ..SessionInfo::default() },
            "",
        );
        self.thread = child;
    }

    pub fn join_team(&mut self, lead: String, own_name: Option<&str>) {
        self.introduce_parent(lead.clone());
        let title = own_name.map(str::to_owned);
        self.describe(
            SessionInfo { parent_session_id: Some(lead), title, ..SessionInfo::default() },
            "",
        );
    }
}

pub fn introduce(line: &TranscriptLine<'_>, out: &mut Output<'_>) {
    let cwd = line.cwd.as_deref();
    let Some(parent) = out.thread.parent.clone() else {
        let interactive = line.entrypoint.as_deref().map(|entrypoint| entrypoint != "sdk-cli");
        return out.describe(
            SessionInfo { interactive, ..super::introduction(&out.thread.session_id, cwd) },
            "",
        );
    };
    out.introduce_parent(parent.clone());
    let info = SessionInfo {
        parent_session_id: Some(parent),
        resume_command: None,
        branch_command: None,
        ..super::introduction("", cwd)
    };
    out.describe(info, "");
}
