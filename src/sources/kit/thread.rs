//! Writes one conversation as events, in the ways that all the agents' readers share.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::tools::plan;
use crate::model::event::payload::{
    CallEnd, Diagnostic, Failure, Note, Rewind, SessionInfo, ToolAnswer, ToolCall, TurnEnd, Usage,
};
use crate::model::event::{Event, Identity, Kind, Origin, Timestamp};
use crate::model::text::{head, shell_word};
use crate::sources::{Entry, Fault, Record};

pub const FINISHED: &str = "the model finished";

/// A session and, for a subagent, the session that it belongs to.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Thread {
    pub id: String,
    pub parent: Option<String>,
}

impl Thread {
    pub fn new(id: &str, parent: Option<&str>) -> Result<Self, Fault> {
        let parent = parent.filter(|parent| *parent != id);
        [id].into_iter()
            .chain(parent)
            .try_for_each(Event::check_session_id)
            .map_err(Fault::Invalid)?;
        Ok(Self { id: id.to_owned(), parent: parent.map(str::to_owned) })
    }
}

/// How a call ended, as its agent's log tells it.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ending {
    Succeeded,
    Failed,
    TimedOut,
    DeniedByHook,
    DeniedByUser,
}

impl Ending {
    pub fn failed_if(has_failed: bool) -> Self {
        if has_failed { Self::Failed } else { Self::Succeeded }
    }

    /// For an agent that reports a denial like any other error, with the hook's words.
    pub fn of_error(text: &str) -> Self {
        let start = head(text, 200);
        if start.starts_with("sb: ") || start.contains(": sb: ") {
            Self::DeniedByHook
        } else {
            Self::Failed
        }
    }

    pub fn answer(self, call_id: &str, result: Option<String>) -> ToolAnswer {
        let (end, denied_by) = match self {
            Self::Succeeded => (CallEnd::Succeeded, None),
            Self::Failed => (CallEnd::Failed, None),
            Self::TimedOut => (CallEnd::TimedOut, None),
            Self::DeniedByHook => (CallEnd::Denied, Some("hook")),
            Self::DeniedByUser => (CallEnd::Denied, Some("user")),
        };
        ToolAnswer {
            tool_call_id: Some(call_id.to_owned()),
            status: Some(end.as_str().to_owned()),
            denied_by: denied_by.map(str::to_owned),
            result: result.map(Value::String),
            ..ToolAnswer::default()
        }
    }
}

/// Collects the events of one record of a log.
pub struct Writer<'a> {
    pub records: &'a mut Vec<Record>,
    pub thread: &'a Thread,
    pub ts: Timestamp,
    /// Names the record within its session, so that reading it again adds nothing.
    pub key: &'a str,
}

impl Writer<'_> {
    fn entry(&self, kind: Kind, parts: &[&str]) -> Entry {
        let identity = Some(Identity::in_session(&self.thread.id, parts));
        let event = Event { ts: Some(self.ts), ..Event::of(&self.thread.id, kind) };
        Entry { event, origin: Origin::Log, identity, claim: 0, parent: self.thread.parent.clone() }
    }

    /// `part` tells apart two events of one kind in the record.
    pub fn add(&mut self, kind: Kind, part: &str) {
        let name = kind.name().to_owned();
        self.records.push(Record::Entry(self.entry(kind, &[self.key, &name, part])));
    }

    /// Facts that are stored once, however many records repeat them.
    pub fn describe(&mut self, info: SessionInfo) {
        let facts = serde_json::to_string(&info).unwrap_or_default();
        self.records.push(Record::Entry(self.entry(Kind::Session(Box::new(info)), &[&facts])));
    }

    /// The same for what is known of a session at its start. A subagent is not resumed by itself.
    pub fn introduce(&mut self, info: SessionInfo) {
        let Some(parent) = self.thread.parent.clone() else { return self.describe(info) };
        // The parent's own log may be gone, or read later.
        let thread = &Thread { id: parent.clone(), parent: None };
        Writer { records: self.records, thread, ..*self }
            .describe(SessionInfo { agent: info.agent.clone(), ..SessionInfo::default() });
        self.describe(SessionInfo {
            parent_session_id: Some(parent),
            resume_command: None,
            branch_command: None,
            ..info
        });
    }

    pub fn start_turn(&mut self, request: Option<String>) {
        self.open_turn(Note { text: request, ..Note::default() });
    }

    pub fn open_turn(&mut self, request: Note) {
        let mut entry = self.entry(Kind::TurnStart(request), &[self.key, "turn"]);
        entry.event.turn_id = Some(self.key.to_owned());
        self.records.push(Record::Entry(entry));
    }

    /// Words that a person typed while the turn went on.
    pub fn interject(&mut self, words: String) {
        self.say(Kind::Interjection, words, "");
    }

    /// Takes back all that happened from that time on.
    pub fn rewind(&mut self, since: Option<Timestamp>) {
        if since.is_some() {
            self.add(Kind::Rewind(Rewind { since, ..Rewind::default() }), "");
        }
    }

    /// For an agent that deletes what it takes back: its log has nothing between `previous` and this prompt.
    pub fn follow(&mut self, previous: Timestamp) {
        let rewind = Rewind { since: Some(just_after(previous)), ..Rewind::default() };
        self.records.push(Record::Gap(self.entry(Kind::Rewind(rewind), &[self.key, "gap"])));
    }

    /// All that the session itself has spent so far, by the agent's own count. See [`Record::Total`].
    pub fn state_total(&mut self, total: Usage) {
        // It sums several requests, so its size says nothing of the context or of long-context rates.
        let total = Usage {
            aside: total.aside.or(Some(true)),
            context_tokens: total.context_tokens.or(Some(0)),
            ..total
        };
        let counts = format!("{:?}", super::responses::counts_of(&total));
        self.records.push(Record::Total(self.entry(Kind::Usage(total), &["total", &counts])));
    }

    /// What the session has cost so far by the agent's own count, which `sb doctor` compares with ours.
    pub fn state_cost(&mut self, usd: Option<f64>) {
        if let Some(usd) = usd.filter(|usd| *usd > 0.0) {
            self.describe(SessionInfo { own_cost_usd: Some(usd), ..SessionInfo::default() });
        }
    }

    pub fn end_turn(&mut self, reason: &str) {
        self.add(Kind::TurnEnd(TurnEnd::because(reason)), "");
    }

    /// Adds a response or a thought, unless it is blank.
    pub fn say(&mut self, kind: fn(Note) -> Kind, text: String, part: &str) {
        if !text.trim().is_empty() {
            self.add(kind(Note::of(text)), part);
        }
    }

    pub fn call(&mut self, id: &str, tool: &str, arguments: Value) {
        let plan = plan(tool, &arguments);
        let call = ToolCall {
            name: Some(tool.to_owned()),
            tool_call_id: Some(id.to_owned()),
            arguments: Some(arguments),
            ..ToolCall::default()
        };
        self.add(Kind::ToolCall(call), id);
        self.say(Kind::PlanArtifact, plan.unwrap_or_default(), id);
    }

    pub fn result(&mut self, id: &str, ending: Ending, text: String) {
        self.add(Kind::ToolResult(ending.answer(id, Some(text))), id);
    }

    /// A usage of the four counts that do not overlap. One with no tokens at all was never billed.
    pub fn spend(&mut self, usage: Usage) {
        if usage.billed_prompt_tokens() + usage.output_tokens.unwrap_or(0) > 0 {
            self.add(Kind::Usage(usage), "");
        }
    }

    pub fn provider_trouble(&mut self, reason: String) {
        let trouble = Diagnostic {
            status: Some("degraded".into()),
            reason: Some(reason),
            ..Diagnostic::default()
        };
        self.add(Kind::TransportDiagnostic(trouble), "");
    }

    pub fn switch_branch(&mut self, branch: Option<&str>) {
        if let Some(info) = on_branch(branch) {
            self.add(Kind::Session(Box::new(info)), "branch");
        }
    }

    /// The person gave the session a name.
    pub fn rename(&mut self, name: Option<String>) {
        if name.is_some() {
            self.add(
                Kind::Session(Box::new(SessionInfo {
                    title: name.clone(),
                    name,
                    ..SessionInfo::default()
                })),
                "name",
            );
        }
    }

    /// A request failed for good, which ends the turn.
    pub fn fail_turn(&mut self, message: String) {
        self.provider_trouble(message.clone());
        let end = failed_turn(&message);
        let failure = Failure {
            message: Some(message),
            error_code: Some("api_error".into()),
            ..Failure::default()
        };
        self.add(Kind::Error(failure), "");
        self.add(Kind::TurnEnd(end), "");
    }
}

pub fn just_after(ts: Timestamp) -> Timestamp {
    Timestamp::from_micros(ts.micros().saturating_add(1))
}

/// None for a checkout that is on no branch.
pub fn on_branch(branch: Option<&str>) -> Option<SessionInfo> {
    let branch = branch.filter(|branch| !matches!(*branch, "" | "HEAD"))?;
    Some(SessionInfo { git_branch: Some(branch.to_owned()), ..SessionInfo::default() })
}

/// How a turn ends after the provider answered with this error.
pub fn failed_turn(message: &str) -> TurnEnd {
    let words = head(message, 300).to_lowercase();
    let names_limit =
        words.contains("usage limit") || words.contains("limit") && words.contains("resets");
    let names_quota =
        words.contains("exhausted your daily quota") || words.contains("quota will reset");
    if names_limit || names_quota {
        return TurnEnd { text: Some(message.to_owned()), ..TurnEnd::because(TurnEnd::PLAN_LIMIT) };
    }
    TurnEnd::because("the provider returned an error")
}

/// A shell line that runs `program` on a session, in the session's folder.
pub fn command_in(cwd: Option<&str>, program: &str, session_id: &str) -> String {
    let change_folder = cwd.map(|cwd| format!("cd {} && ", shell_word(cwd))).unwrap_or_default();
    format!("{change_folder}{program} {}", shell_word(session_id))
}

/// A command from its parts.
pub fn words(parts: &[&[&str]]) -> Vec<String> {
    parts.concat().into_iter().map(str::to_owned).collect()
}

/// What an earlier reader saved, or a fresh start. New fields go at the end of `T`: where an older
/// release saved none, they are read from padding as zero, empty or None.
pub fn recall<T: serde::de::DeserializeOwned + Default>(saved: Option<&[u8]>) -> T {
    saved
        .and_then(|bytes| postcard::from_bytes(&[bytes, &[0; 64]].concat()).ok())
        .unwrap_or_default()
}
