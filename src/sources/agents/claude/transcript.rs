//! Turns the lines of a transcript into events.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::notices::{ATTACHMENTS, READ, attachment, check_type, system};
use super::output::{Output, Thread, introduce};
use super::prompts::{self, UserText};
use super::wire::{Block, Content, Line, Message, TypeOnly};
use crate::model::event::payload::{Diagnostic, Failure, Note, Process, SessionInfo, ToolAnswer, ToolCall, TurnEnd};
use crate::model::event::{Event, Identity, Kind, Presence, Timestamp, stable_hash};
use crate::sources::kit::responses::Responses;
use crate::sources::kit::tools::plan;
use crate::sources::{Fault, LineReader, LogFile, Record};

/// A file is made within this long of its first record.
const CREATION_SLACK_MS: u64 = 60_000;
const MOST_THREADS: usize = 16;
const MOST_COPIED_CALLS: usize = 64;

/// What one line needs to know of those before it.
#[derive(Default, Serialize, Deserialize)]
struct Memory {
    /// The latest used is last.
    threads: Vec<Thread>,
    responses: Responses,
    /// The time of the first record that a fork would not have copied.
    opened_at: Option<Timestamp>,
    last_ts: Option<Timestamp>,
    has_own_response: bool,
    copied_calls: Vec<u64>,
}

pub struct Transcript {
    path: PathBuf,
    /// For a subagent's file, the folder that is named after its session.
    parent_folder: Option<PathBuf>,
    size: u64,
    created: Option<Timestamp>,
    modified: Timestamp,
    memory: Memory,
}

impl LineReader for Transcript {
    fn read(&mut self, text: &str, records: &mut Vec<Record>) -> Result<(), Fault> {
        let line: Line<'_> = match serde_json::from_str(text) {
            Ok(line) => line,
            // A type that we do not read may use our field names for other things.
            Err(error) => match serde_json::from_str::<TypeOnly<'_>>(text) {
                Ok(only) if !READ.contains(&&*only.kind) => return check_type(&only.kind),
                _ => return Err(error.into()),
            },
        };
        check_type(&line.kind)?;
        self.take(line, text, records)
    }

    fn save(&self) -> Vec<u8> {
        postcard::to_stdvec(&self.memory).unwrap_or_default()
    }
}

impl Transcript {
    pub fn open(log: &LogFile<'_>, saved: Option<&[u8]>) -> Self {
        let memory = saved.and_then(|bytes| postcard::from_bytes(bytes).ok()).unwrap_or_default();
        let subagents = log.path.ancestors().filter(|folder| folder.ends_with("subagents")).last();
        Self {
            path: log.path.to_owned(),
            parent_folder: subagents.and_then(Path::parent).map(Path::to_owned),
            size: log.size,
            created: log.created,
            modified: log.modified,
            memory,
        }
    }

    fn take(&mut self, mut line: Line<'_>, text: &str, records: &mut Vec<Record>) -> Result<(), Fault> {
        let stamp = line.timestamp.as_ref().or(line.snapshot.as_ref().and_then(|snapshot| snapshot.timestamp.as_ref()));
        let ts: Option<Timestamp> = stamp.and_then(|stamp| stamp.parse().ok());
        let is_attachment_of_use = line.attachment.as_ref().is_some_and(|it| ATTACHMENTS.contains(&&*it.kind));
        let has_title = line.custom_title.is_some() || line.ai_title.is_some();
        match &*line.kind {
            "queue-operation" | "file-history-snapshot" => {
                self.memory.opened_at = self.memory.opened_at.or(ts);
                return Ok(());
            }
            "user" | "assistant" | "system" => {}
            "cost-state" if !self.memory.threads.is_empty() => {}
            _ if is_attachment_of_use || has_title => {}
            _ => return Ok(()),
        }
        let (session_id, parent) = self.owner(&line);
        Event::check_session_id(&session_id).map_err(Fault::Invalid)?;
        parent.as_deref().map_or(Ok(()), Event::check_session_id).map_err(Fault::Invalid)?;

        let ts = ts.or(self.memory.last_ts).unwrap_or(self.modified);
        self.memory.last_ts = self.memory.last_ts.max(Some(ts));
        let known = self.memory.threads.iter().position(|thread| thread.session_id == session_id);
        let line_key = match &line.uuid {
            Some(uuid) => format!("{} {}", &**uuid, ts.micros()),
            None => format!("{session_id} {}", stable_hash(&[text])),
        };
        let thread = known.map(|at| self.memory.threads.remove(at));
        let mut out = Output {
            records,
            thread: thread.unwrap_or(Thread { session_id, parent, ..Thread::default() }),
            ts,
            claim: self.claim(ts),
            line_key,
        };
        // A title can come first, and says nothing of the folder.
        if known.is_none() && !has_title {
            introduce(&line, &mut out);
        }
        match (&*line.kind.0.clone(), line.message.take()) {
            ("assistant", Some(message)) => self.assistant(&line, message, &mut out),
            ("user", Some(message)) => self.user(&line, message.content, &mut out),
            ("system", _) => system(&line, &mut out),
            ("attachment", _) => attachment(&line, &mut out),
            // It is written as the process exits.
            ("cost-state", _) if !out.thread.is_in_turn => {
                out.add(Kind::Process(Process { presence: Some(Presence::Gone), ..Process::default() }), "");
            }
            _ if has_title => {
                let title = line.custom_title.or(line.ai_title);
                out.describe(SessionInfo { title, agent: Some(super::NAME.into()), ..SessionInfo::default() }, "");
            }
            _ => {}
        }
        if known.is_some() || !has_title {
            if self.memory.threads.len() >= MOST_THREADS {
                self.memory.threads.remove(0);
            }
            self.memory.threads.push(out.thread);
        }
        Ok(())
    }

    /// The session that a line belongs to and, for a subagent, its parent.
    fn owner(&self, line: &Line<'_>) -> (String, Option<String>) {
        let name = |path: &Path| path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let parent_folder = self.parent_folder.as_deref();
        let session_id =
            line.session_id.as_deref().map_or_else(|| name(parent_folder.unwrap_or(&self.path)), str::to_owned);
        let from_file_name = || parent_folder.map(|_| name(&self.path).trim_start_matches("agent-").to_owned());
        let unnamed = || (line.is_sidechain == Some(true)).then(|| format!("sidechain-{session_id}"));
        match line.agent_id.as_deref().map(str::to_owned).or_else(from_file_name).or_else(unnamed) {
            Some(agent_id) if agent_id != session_id => (agent_id, Some(session_id)),
            _ => (session_id, None),
        }
    }

    /// How sure it is that this file is where a record of time `ts` was first written. A fork's
    /// file is younger than what it copies; with no sign of age, the copy is the longer file.
    fn claim(&self, ts: Timestamp) -> i64 {
        let existed = self.created.is_some_and(|created| created <= ts.plus_millis(CREATION_SLACK_MS));
        let was_open = self.memory.opened_at.is_some_and(|opened| opened <= ts);
        let shortness = (1 << 40) - 1 - self.size.min((1 << 40) - 1) as i64;
        i64::from(existed) << 41 | i64::from(was_open) << 40 | shortness
    }

    fn assistant(&mut self, line: &Line<'_>, message: Message<'_>, out: &mut Output<'_>) {
        let root = out.thread.parent.as_ref().unwrap_or(&out.thread.session_id);
        if let Some(origin) = line.request_session_id.as_deref().filter(|origin| origin != root) {
            return self.skip_copy(origin, &message, out);
        }
        if message.model.as_deref() == Some("<synthetic>") {
            if line.is_api_error_message == Some(true) {
                let failure = Failure {
                    message: Some(message.content.into_text()),
                    error_code: Some("api_error".into()),
                    ..Failure::default()
                };
                let trouble = Diagnostic {
                    status: Some("degraded".into()),
                    reason: failure.message.clone(),
                    ..Diagnostic::default()
                };
                out.add(Kind::TransportDiagnostic(trouble), "");
                out.add(Kind::Error(failure), "");
                out.end_turn("the provider returned an error");
            }
            return;
        }
        self.memory.has_own_response = true;
        let response_id = message.id.as_deref().or(line.request_id.as_deref()).unwrap_or(&out.line_key).to_owned();
        let response = stable_hash(&[&response_id]);
        if std::mem::replace(&mut out.thread.last_response, response) != response && !out.thread.is_in_turn {
            let command = out.thread.command.take();
            out.start_turn(command, line.uuid.as_deref());
        }
        if let Some(model) = message.model.as_deref().filter(|model| out.thread.model.as_deref() != Some(model)) {
            out.thread.model = Some(model.to_owned());
            let assumed_context_window = Some(super::settings::assumed_window(&self.path, model));
            out.describe(SessionInfo { assumed_context_window, ..SessionInfo::default() }, &out.line_key.clone());
        }
        let added = message
            .usage
            .and_then(|usage| self.memory.responses.add(&response_id, message.model.as_deref(), usage.counts()));
        if let Some((usage, totals)) = added {
            out.push(Kind::Usage(usage), Identity::global(out.ts, &[&response_id, &totals]));
        }
        let mut has_spoken = false;
        for (at, block) in message.content.0.into_iter().enumerate() {
            has_spoken |= &*block.kind == "text";
            assistant_block(block, &response_id, at, out);
        }
        // Every line of a response has its stop reason, the thinking before the answer too.
        match message.stop_reason.as_deref() {
            Some("end_turn" | "stop_sequence") if has_spoken => out.end_turn("the model finished"),
            Some("refusal") => out.end_turn("the model refused"),
            _ => {}
        }
    }

    /// A fork opens with the history of its origin, and marks only the responses as copies.
    fn skip_copy(&mut self, origin: &str, message: &Message<'_>, out: &mut Output<'_>) {
        let copied = &mut self.memory.copied_calls;
        copied.extend(message.content.0.iter().filter_map(|block| Some(stable_hash(&[block.id.as_deref()?]))));
        copied.drain(..copied.len().saturating_sub(MOST_COPIED_CALLS));
        if !self.memory.has_own_response && out.thread.parent.is_none() {
            out.records.push(Record::WasCopied { session_id: out.thread.session_id.clone() });
            out.describe(SessionInfo { forked_from: Some(origin.to_owned()), ..SessionInfo::default() }, "");
            (out.thread.is_in_turn, out.thread.command) = (false, None);
        }
    }

    fn user(&mut self, line: &Line<'_>, content: Content<'_>, out: &mut Output<'_>) {
        let (results, mut words): (Vec<_>, Vec<_>) =
            content.0.into_iter().partition(|block| &*block.kind == "tool_result");
        let has_results = !results.is_empty();
        for block in results {
            let id = block.tool_use_id.as_deref().unwrap_or_default().to_owned();
            if self.memory.copied_calls.contains(&stable_hash(&[&id])) {
                continue;
            }
            let is_error = block.is_error == Some(true);
            let result = block.content.into_text();
            let denied_by = prompts::denied_by(line.permission_decision.as_ref(), &result).filter(|_| is_error);
            let answer = ToolAnswer {
                tool_call_id: Some(id.clone()),
                status: Some(
                    if denied_by.is_some() {
                        "denied"
                    } else if is_error {
                        "error"
                    } else {
                        "ok"
                    }
                    .into(),
                ),
                denied_by: denied_by.map(str::to_owned),
                result: Some(result.into()),
                ..ToolAnswer::default()
            };
            out.add(Kind::ToolResult(answer), &id);
        }
        words.retain(|block| !block.text.as_deref().is_some_and(prompts::is_added_context));
        if words.is_empty() || line.is_meta == Some(true) || line.is_compact_summary == Some(true) {
            return;
        }
        match prompts::classify(Content(words).into_text()) {
            UserText::Prompt(request) if !has_results => out.start_turn(Some(request), line.uuid.as_deref()),
            UserText::Command(command) => {
                out.end_turn("a command was typed");
                out.thread.command = Some(command);
            }
            UserText::Interruption => {
                // A hook may have shown a turn that this file never did.
                out.thread.is_in_turn |= self.memory.has_own_response || self.memory.copied_calls.is_empty();
                out.end_turn(TurnEnd::INTERRUPTED);
            }
            UserText::Prompt(_) | UserText::Local => {}
        }
    }
}

fn assistant_block(block: Block<'_>, response_id: &str, at: usize, out: &mut Output<'_>) {
    let note = |text: super::wire::Text<'_>| Note::of(text.0.into_owned());
    match (&*block.kind, block.text, block.thinking) {
        ("text", Some(text), _) if !text.trim().is_empty() => {
            out.add(Kind::Response(note(text)), &at.to_string());
        }
        ("thinking", _, Some(text)) if !text.is_empty() => {
            out.add(Kind::Thinking(note(text)), &at.to_string());
        }
        ("tool_use", ..) => {
            let id = block.id.as_deref().unwrap_or_default();
            let plan = block.input.as_ref().and_then(|input| plan(block.name.as_deref()?, input));
            let call = ToolCall {
                name: block.name.as_deref().map(str::to_owned),
                tool_call_id: Some(id.to_owned()),
                arguments: block.input,
                ..ToolCall::default()
            };
            out.push(Kind::ToolCall(call), Identity::global(out.ts, &[response_id, id]));
            if let Some(plan) = plan {
                out.add(Kind::PlanArtifact(Note::of(plan)), id);
            }
        }
        _ => {}
    }
}
