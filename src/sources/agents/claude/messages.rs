//! Turns a transcript's prompts, responses and results into events.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::branches::Branches;
use super::counter::{self, Latest};
use super::output::{ClaudeThread, Output};
use super::own_total::OwnTotal;
use super::prompts::{self, UserText};
use super::wire::{Block, Content, Message, TranscriptLine};
use crate::model::event::payload::{
    Diagnostic, Failure, Note, Rewind, SessionInfo, ToolAnswer, ToolCall, TurnEnd,
};
use crate::model::event::{Identity, Kind, Timestamp, stable_hash};
use crate::sources::Record;
use crate::sources::hooks::WAKING_WORDS;
use crate::sources::kit::responses::Responses;
use crate::sources::kit::thread::failed_turn;
use crate::sources::kit::tools::plan;

const MOST_COPIED_CALLS: usize = 64;

/// What one line needs to know of those before it.
#[derive(Default, Serialize, Deserialize)]
pub struct Memory {
    /// The latest used is last.
    pub threads: Vec<ClaudeThread>,
    pub responses: Responses,
    /// The time of the first record that a fork would not have copied.
    pub opened_at: Option<Timestamp>,
    pub last_ts: Option<Timestamp>,
    pub has_own_response: bool,
    pub copied_calls: Vec<u64>,
    pub never_asks: bool,
    pub latest: Latest,
    pub own_total: OwnTotal,
    pub git_branch: Option<String>,
    pub has_name: bool,
    pub has_lead: bool,
    pub branches: Branches,
    pub is_fork: bool,
}

impl Memory {
    pub fn assistant(
        &mut self,
        line: &TranscriptLine<'_>,
        message: Message<'_>,
        transcript: &Path,
        out: &mut Output<'_>,
    ) {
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
                let end = failed_turn(failure.message.as_deref().unwrap_or_default());
                out.add(Kind::TransportDiagnostic(trouble), "");
                out.add(Kind::Error(failure), "");
                out.end_turn_with(end);
            }
            return;
        }
        self.has_own_response = true;
        self.branches.see_response(line);
        let response_id = self.latest.key(line, &message, &out.line_key, &self.responses);
        let response = stable_hash(&[&response_id]);
        if std::mem::replace(&mut out.thread.last_response, response) != response
            && !out.thread.is_in_turn
        {
            let command = out.thread.command.take();
            out.start_turn(command, line.uuid.as_deref());
        }
        if let Some(model) =
            message.model.as_deref().filter(|model| out.thread.model.as_deref() != Some(model))
        {
            out.thread.model = Some(model.to_owned());
            let assumed_context_window = Some(super::settings::assumed_window(transcript, model));
            out.describe(
                SessionInfo { assumed_context_window, ..SessionInfo::default() },
                &out.line_key.clone(),
            );
        }
        for (usage, [response, totals]) in
            counter::additions(&message, &response_id, &mut self.responses)
        {
            self.own_total.count(&usage);
            out.push(Kind::Usage(usage), Identity::global(out.ts, &[&response, &totals]));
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
        let copied = &mut self.copied_calls;
        copied.extend(
            message
                .content
                .0
                .iter()
                .filter_map(|block| Some(stable_hash(&[block.id.as_deref()?]))),
        );
        copied.drain(..copied.len().saturating_sub(MOST_COPIED_CALLS));
        if !self.has_own_response && out.thread.parent.is_none() {
            self.is_fork = true;
            self.own_total.origin = Some(origin.to_owned());
            out.records.push(Record::WasCopied { session_id: out.thread.session_id.clone() });
            out.describe(
                SessionInfo { forked_from: Some(origin.to_owned()), ..SessionInfo::default() },
                "",
            );
            out.thread.is_in_turn = false;
            out.thread.command = None;
        }
    }

    pub fn user(&mut self, line: &TranscriptLine<'_>, content: Content<'_>, out: &mut Output<'_>) {
        self.latest.is_answered = true;
        let (results, mut words): (Vec<_>, Vec<_>) =
            content.0.into_iter().partition(|block| &*block.kind == "tool_result");
        let has_results = !results.is_empty();
        for block in results {
            let id = block.tool_use_id.as_deref().unwrap_or_default().to_owned();
            if self.copied_calls.contains(&stable_hash(&[&id])) {
                continue;
            }
            let is_error = block.is_error == Some(true);
            let result = block.content.into_text();
            let denied_by = if is_error {
                prompts::denied_by(line.permission_decision.as_ref(), &result)
            } else {
                None
            };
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
        if !has_results && let Some(mode) = line.permission_mode.as_deref() {
            let never_asks = matches!(mode, "bypassPermissions" | "dontAsk");
            if std::mem::replace(&mut self.never_asks, never_asks) != never_asks {
                out.describe(
                    SessionInfo { asks_permission: Some(!never_asks), ..SessionInfo::default() },
                    line.uuid.as_deref().unwrap_or_default(),
                );
            }
        }
        words.retain(|block| !block.text.as_deref().is_some_and(prompts::is_added_context));
        if words.is_empty() || line.is_compact_summary == Some(true) {
            return;
        }
        let text = Content(words).into_text();
        let is_automatic = prompts::starts_automatic_turn(line.turn_origin.as_deref(), &text);
        // A schedule's prompt and another hook's feedback are marked like mere notes, yet each starts a turn.
        if line.is_meta == Some(true) && !is_automatic {
            return;
        }
        let text = prompts::classify(text);
        let is_prompt = matches!(text, UserText::Prompt(_) | UserText::Command(_)) && !has_results;
        if is_prompt
            && out.thread.parent.is_none()
            && let Some(since) = self.branches.see_prompt(line, out.ts)
        {
            out.add(Kind::Rewind(Rewind { since: Some(since), ..Rewind::default() }), "");
        }
        match text {
            UserText::Prompt(request) if !has_results && is_automatic => {
                // The wrapping around our own words says nothing to a reader.
                let is_ours = request.contains(WAKING_WORDS);
                let request = if is_ours { WAKING_WORDS.to_owned() } else { request };
                out.open_turn(Note::of(request).automatic(), line.uuid.as_deref())
            }
            UserText::Prompt(request) if !has_results => {
                out.start_turn(Some(request), line.uuid.as_deref())
            }
            UserText::Command(command) => {
                out.end_turn("a command was typed");
                out.thread.command = Some(command);
            }
            UserText::Interruption => {
                // A hook may have shown a turn that this file never did.
                out.thread.is_in_turn |= self.has_own_response || self.copied_calls.is_empty();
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
