//! Gives each item to the mapping that knows it, and says whose word its events are.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::item::Item;
use super::{agents, claude, conventions};
use crate::model::event::payload::{Note, SessionInfo, Usage};
use crate::model::event::{Kind, Timestamp, stable_hash};
use crate::sources::json::Loose;
use crate::sources::thread::{Ending, Thread, Writer};
use crate::sources::{Entry, Record, codex, gemini, opencode};

const SESSION_KEYS: &[&str] =
    &["gen_ai.conversation.id", "session.id", "conversation.id", "ai.telemetry.metadata.sessionId"];

/// Who told of a run. Each tells all of it under its own ids, so a session keeps only the best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SourceRank {
    Spans = 1,
    LogRecords = 2,
    OwnLog = 3,
}

/// An event from telemetry, which may come late, out of order or twice.
#[derive(Debug)]
pub struct Telemetry {
    pub entry: Entry,
    /// None for what no other telemetry tells.
    pub witness: Option<SourceRank>,
    /// It comes from a span with nothing about an agent, and counts only if others in its trace do.
    pub is_frame: bool,
}

impl Telemetry {
    /// Its span names no session, so it stands under its trace's id until another span does.
    pub fn lacks_session(&self) -> bool {
        self.entry.event.trace_id.as_ref() == Some(&self.entry.event.session_id)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Sender {
    Claude,
    Codex,
    Gemini,
    OpenCode,
    Other,
}

fn sender(item: &Item) -> Sender {
    let is = |service: &str, prefix: &str| item.service.starts_with(service) || item.name.starts_with(prefix);
    match () {
        () if is("claude-code", "claude_code.") => Sender::Claude,
        () if is("codex", "codex.") => Sender::Codex,
        () if is("gemini-cli", "gemini_cli.") => Sender::Gemini,
        () if is("opencode", "opencode.") => Sender::OpenCode,
        () => Sender::Other,
    }
}

pub fn session_of(item: &Item) -> Option<&str> {
    item.get(SESSION_KEYS).text()
}

pub fn records(mut items: Vec<Item>) -> Vec<Record> {
    items.sort_by_key(|item| item.start);
    let of_agents = items.iter().filter(|item| conventions::is_about_agent(item));
    let agents_traces: HashSet<_> = of_agents.map(|item| item.trace_id.as_str()).collect();
    let named = items.iter().rev().filter_map(|item| Some((item.trace_id.as_str(), session_of(item)?)));
    let sessions: HashMap<_, _> = named.filter(|(trace, _)| !trace.is_empty()).collect();
    let each = |item: &Item| {
        let named = session_of(item).or(sessions.get(item.trace_id.as_str()).copied());
        let is_frame = sender(item) == Sender::Other && !agents_traces.contains(item.trace_id.as_str());
        map(item, named, is_frame).unwrap_or_default()
    };
    let mut events: Vec<_> = items.iter().flat_map(each).collect();
    events.sort_by_key(|telemetry| telemetry.entry.event.ts);
    events.into_iter().map(|telemetry| Record::Telemetry(Box::new(telemetry))).collect()
}

fn map(item: &Item, session: Option<&str>, is_frame: bool) -> Option<Vec<Telemetry>> {
    let sender = sender(item);
    let trace = Some(item.trace_id.as_str()).filter(|id| !id.is_empty() && sender == Sender::Other);
    let thread = &Thread::new(session.or(trace)?, None).ok()?;
    let key = &match item.is_span && !item.span_id.is_empty() {
        true => item.span_id.clone(),
        false => format!("{:x}", stable_hash(&[&item.start.to_string(), &item.name, &item.attributes.to_string()])),
    };
    let mut records = Vec::new();
    let out = &mut Writer { records: &mut records, thread, ts: item.start, key };
    let introduction = match sender {
        Sender::Claude => claude::write(item, out).then(|| crate::sources::claude::introduction(&thread.id, None)),
        Sender::Codex => agents::codex(item, out).then(|| codex::introduction(&thread.id, None)),
        Sender::Gemini => agents::gemini(item, out).then(|| gemini::introduction(&thread.id, None)),
        Sender::OpenCode => agents::opencode(item, out).then(|| opencode::introduction(&thread.id, None)),
        Sender::Other => conventions::write(item, out).then(|| {
            let service =
                Some(item.service.as_str()).filter(|name| !name.is_empty() && !name.starts_with("unknown_service"));
            SessionInfo {
                agent: Some(service.unwrap_or("otlp").into()),
                interactive: Some(false),
                ..SessionInfo::default()
            }
        }),
    }?;
    out.ts = item.start;
    out.describe(introduction);
    let witness = if item.is_span || sender == Sender::Other { SourceRank::Spans } else { SourceRank::LogRecords };
    let entries =
        records.into_iter().filter_map(|record| if let Record::Entry(entry) = record { Some(entry) } else { None });
    let wrap = |mut entry: Entry| {
        if let Some((trace, identity)) =
            trace.zip(entry.identity.as_mut()).filter(|_| !matches!(entry.event.kind, Kind::Session(_)))
        {
            // It stays the same event if its session turns out to be another.
            identity.scope = stable_hash(&[trace]) as i64;
        }
        entry.event.trace_id = trace.map(str::to_owned);
        let is_shared = matches!(entry.event.kind, Kind::TurnEnd(_) | Kind::Session(_));
        Telemetry { entry, witness: Some(witness).filter(|_| !is_shared), is_frame }
    };
    Some(entries.map(wrap).collect())
}

/// One response. Telemetry seldom has its words, but that there was one shows where a turn may end.
pub fn respond(id: Option<&str>, usage: Usage, text: Option<String>, out: &mut Writer<'_>) {
    let out = &mut Writer { records: out.records, key: id.unwrap_or(out.key), ..*out };
    out.add(Kind::Usage(usage), "");
    out.add(Kind::Response(Note { text, ..Note::default() }), "");
}

/// A call that has ended.
pub struct ToolRun<'a> {
    pub id: Option<&'a str>,
    pub tool: Option<&'a str>,
    pub arguments: &'a Value,
    pub ending: Ending,
    pub result: Option<String>,
}

impl ToolRun<'_> {
    /// A log record is written at the end, with the duration.
    pub fn write(self, item: &Item, out: &mut Writer<'_>) {
        let id = self.id.unwrap_or(out.key);
        let took = if item.is_span { 0 } else { item.count("duration_ms").saturating_mul(1000) };
        let ts = Timestamp::from_micros(item.start.micros().saturating_sub_unsigned(took));
        let out = &mut Writer { records: out.records, key: id, ts, ..*out };
        out.call(id, self.tool.unwrap_or("tool"), self.arguments.clone().decoded());
        out.ts = item.end;
        let mut answer = self.ending.answer(id, self.result);
        answer.reason = item.has_failed().then(|| item.cause());
        // Equal results of calls whose arguments are not known are no sign of a loop.
        if self.arguments.is_null() {
            answer.reason = answer.result.take().map(Loose::into_words).or(answer.reason);
        }
        out.add(Kind::ToolResult(answer), id);
    }
}
