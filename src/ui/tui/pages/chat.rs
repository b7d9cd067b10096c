//! The chat page: a session's events reduced to a conversation.

use std::collections::{BTreeSet, HashMap};

use super::message::{
    LABEL_WIDTH, MOST_BYTES, MOST_LINES, mark, message, more, prompt, speech, untabbed,
};
use super::request::input_row;
use super::steps;
use crate::app::inspect::{ToolUse, put_in_log_order};
use crate::model::event::{Envelope, Kind, Origin, Timestamp};
use crate::model::health::Snapshot;
use crate::model::text::head;
use crate::ui::present::{Input, Mark, moment};
use crate::ui::tui::panel::{Row, Target};
use crate::ui::tui::theme::Ink;

const FOLDED_DIFF_LINES: usize = 12;

/// How an event takes part in the conversation.
#[derive(Clone, Copy)]
pub enum ChatRole {
    /// Words that are shown whole.
    Speech(&'static str, Ink),
    /// Words that are folded to their first lines.
    Aside(&'static str),
    Notice(&'static str, Ink),
    /// Shown only on request.
    Bookkeeping,
    Call,
    Answer,
    Drift,
}

/// It has no catch-all, so a new kind of event does not compile until it has a part.
#[deny(clippy::wildcard_enum_match_arm)]
pub fn part(kind: &Kind) -> ChatRole {
    use Kind::*;
    match kind {
        TurnStart(_) | Interjection(_) => ChatRole::Speech("› you", Ink::Key),
        Token(_) | Response(_) => ChatRole::Speech("● agent", Ink::Live),
        TurnEnd(end) if end.text.is_some() => ChatRole::Speech("● agent", Ink::Live),
        Completed(done) if done.text.is_some() => ChatRole::Speech("● agent", Ink::Live),
        TurnEnd(_) | Completed(_) => ChatRole::Notice("○ end", Ink::Dim),
        PlanArtifact(_) => ChatRole::Speech("≡ plan", Ink::Heading),
        Thinking(_) => ChatRole::Aside("· thinks"),
        Reflection(_) | Antahkarana(_) | SleepTimeReflection(_) => ChatRole::Aside("· notes"),
        ToolCall(_) => ChatRole::Call,
        ToolResult(_) | ToolOutcome(_) => ChatRole::Answer,
        PlanApplied(_) => ChatRole::Notice("≡ applied", Ink::Dim),
        StepProgress(_) => ChatRole::Notice("· step", Ink::Dim),
        Retrieval(_) => ChatRole::Notice("« context", Ink::Dim),
        ContextCompacted(_) => ChatRole::Notice("≡ compact", Ink::Warn),
        Rewind(_) => ChatRole::Notice("« rewind", Ink::Warn),
        BackgroundWork(_) => ChatRole::Notice("○ waits", Ink::Dim),
        ContextWarning(_) => ChatRole::Notice("▲ context", Ink::Warn),
        LoopWarning(_) => ChatRole::Notice("✗ loop", Ink::Bad),
        TransportDiagnostic(_) => ChatRole::Notice("▲ network", Ink::Warn),
        SandboxNotice(_) => ChatRole::Notice("▲ sandbox", Ink::Warn),
        ToolValidationError(_) => ChatRole::Notice("✗ invalid", Ink::Bad),
        Error(_) => ChatRole::Notice("✗ error", Ink::Bad),
        // The request and its answer say all of it.
        PolicyDecision(made) if made.is_for_another() => ChatRole::Bookkeeping,
        PolicyDecision(_) | HealthPolicy(_) => ChatRole::Notice("◆ policy", Ink::Waiting),
        ApprovalRequired(_) => ChatRole::Notice("◆ asks", Ink::Waiting),
        ApprovalApplied(_) => ChatRole::Notice("◆ answer", Ink::Waiting),
        Checkpoint(_) => ChatRole::Notice("⚑ saved", Ink::Dim),
        Verification(_) => ChatRole::Notice("✓ check", Ink::Dim),
        SubagentEvent(_) => ChatRole::Notice("└ helper", Ink::Dim),
        Artifact(_) => ChatRole::Notice("» made", Ink::Good),
        OperatorMessage(_) => ChatRole::Notice("» you", Ink::Good),
        OutboundMessage(_) => ChatRole::Notice("» sent", Ink::Good),
        MemoryProposal(_) | SleepTimeConsolidation(_) | SleepTimeReviewProposed(_) => {
            ChatRole::Notice("» memory", Ink::Good)
        }
        SessionState(info) if info.new_status().is_ok_and(|status| status.is_some()) => {
            ChatRole::Notice("○ state", Ink::Dim)
        }
        Session(_) | SessionState(_) | HookEvent(_) | TurnStartTools(_) | ToolBatch(_)
        | ToolSelected(_) | Usage(_) | Heartbeat(_) | Process(_) | Gate(_) => ChatRole::Bookkeeping,
        Unknown(..) => ChatRole::Drift,
    }
}

pub struct Chat<'a> {
    pub health: &'a Snapshot,
    pub unfolded: &'a BTreeSet<i64>,
    /// Words to mark wherever they stand.
    pub find: &'a str,
    pub shows_more: bool,
    pub now: Timestamp,
}

impl Chat<'_> {
    fn is_unfolded(&self, call: &ToolUse) -> bool {
        self.unfolded.contains(&call.seq)
            || call.answer_seqs.iter().any(|seq| self.unfolded.contains(seq))
    }

    pub fn rows(&self, events: &[Envelope], calls: &[ToolUse]) -> Vec<Row> {
        let by_seq: HashMap<_, _> = calls
            .iter()
            .flat_map(|call| {
                call.answer_seqs.iter().chain([&call.seq]).map(move |seq| (*seq, call))
            })
            .collect();
        let is_chunk = |envelope: &Envelope| matches!(envelope.event.kind, Kind::Token(_));
        let mut rows = Vec::<Row>::new();
        let mut last_said = String::new();
        let mut last_reason = None;
        let mut events = events.to_vec();
        put_in_log_order(&mut events);
        for run in events.chunk_by(|a, b| is_chunk(a) && is_chunk(b)) {
            let first = &run[0];
            let kind = &run[0].event.kind;
            let said: String = run.iter().map(|envelope| words(&envelope.event.kind)).collect();
            let is_unfolded = run.iter().any(|envelope| self.unfolded.contains(&envelope.seq));
            // A decision's reason comes again in its checkpoint and in its request.
            let is_echo = last_reason.is_some()
                && reason(kind) == last_reason
                && !matches!(kind, Kind::PolicyDecision(_));
            if matches!(kind, Kind::PolicyDecision(made) if !made.is_for_another()) {
                last_reason = reason(kind);
            }
            let mut row = match (part(kind), by_seq.get(&first.seq)) {
                // A prompt's hook says that it runs, which the prompt shows.
                (ChatRole::Notice("○ state", _), _)
                    if first.origin == Origin::Hook && !self.shows_more && !is_unfolded =>
                {
                    continue;
                }
                _ if is_echo && !self.shows_more && !is_unfolded => continue,
                (ChatRole::Call, Some(call)) => self.call(call),
                (ChatRole::Answer, Some(_)) => continue,
                (ChatRole::Notice("○ end", _), _)
                    if is_plain_end(kind) && !self.shows_more && !is_unfolded =>
                {
                    continue;
                }
                // An answer that was streamed comes again whole.
                (ChatRole::Speech("● agent", _), _)
                    if said.trim() == last_said.trim() && !self.shows_more =>
                {
                    continue;
                }
                (ChatRole::Speech(label, ink), _) => {
                    last_said = if matches!(kind, Kind::TurnStart(_)) {
                        String::new()
                    } else {
                        said.clone()
                    };
                    match kind {
                        Kind::TurnStart(_) | Kind::Interjection(_) => {
                            prompt(ink.cell(label, LABEL_WIDTH), &said, is_unfolded)
                        }
                        _ => speech(ink.cell(label, LABEL_WIDTH), &said, Ink::Text),
                    }
                }
                (ChatRole::Aside(label), _) => {
                    message(Ink::Dim.cell(label, LABEL_WIDTH), Ink::Dim.of(said), is_unfolded)
                        .opens(Target::Fold)
                }
                (ChatRole::Call | ChatRole::Answer, _) => {
                    message(Ink::Dim.cell("· result", LABEL_WIDTH), Ink::Dim.of(said), is_unfolded)
                        .opens(Target::Fold)
                }
                (ChatRole::Notice(label, ink), _) => Row::prose(
                    [ink.cell(label, LABEL_WIDTH)],
                    if ink == Ink::Dim { ink } else { Ink::Text }.of(notice(first)),
                ),
                (ChatRole::Bookkeeping, _) if !self.shows_more && !is_unfolded => continue,
                (ChatRole::Bookkeeping, _) => Row::new(
                    [Ink::Dim.cell("·", LABEL_WIDTH)],
                    Ink::Dim.of(format!("{} {}", kind.name(), kind.summary())),
                ),
                (ChatRole::Drift, _) => Row::prose(
                    [Ink::Warn.cell("▲ drift", LABEL_WIDTH)],
                    Ink::Warn.of(format!(
                        "Unknown event type `{}`, kept as it came. {}",
                        kind.name(),
                        kind.summary()
                    )),
                ),
            };
            row.id = first.seq;
            row.covers.extend(run[1..].iter().map(|envelope| envelope.seq));
            if matches!(kind, Kind::TurnStart(_)) {
                if let Some(last) = rows.last_mut() {
                    last.under.push(Row::default());
                }
                row.tail = vec![Ink::Dim.of(format!(" {}", moment(first.ts, self.now)))];
            }
            if kind.is_rewound() && matches!(part(kind), ChatRole::Speech(..) | ChatRole::Call) {
                row.tail.insert(0, Ink::Warn.of(" rewound"));
            }
            for word in self.find.split_whitespace() {
                mark(&mut row, word);
            }
            rows.push(row);
        }
        rows
    }

    fn call(&self, call: &ToolUse) -> Row {
        let mut row = steps::call(call, self.health).opens(Target::Fold);
        let is_unfolded = self.is_unfolded(call);
        let input = Input::of(call.arguments.as_ref().unwrap_or_default(), MOST_BYTES);
        let added = input.count(Mark::Added);
        let removed = input.count(Mark::Removed);
        if added + removed > 0 && !input.is_cut {
            row.tail.splice(
                ..0,
                [Ink::Added.of(format!(" +{added}")), Ink::Removed.of(format!(" -{removed}"))],
            );
        }
        let lines: Vec<_> =
            input.lines.iter().filter(|(mark, _)| is_unfolded || *mark != Mark::Field).collect();
        let most = if is_unfolded { MOST_LINES } else { FOLDED_DIFF_LINES };
        let shown = lines
            .iter()
            .take(most)
            .map(|(mark, line)| Row { wraps: is_unfolded, ..input_row(&(*mark, untabbed(line))) });
        row.under.extend(shown.chain(
            (lines.len() > most || input.is_cut && !lines.is_empty()).then(|| more(is_unfolded)),
        ));
        if let Some(result) = call.result.as_ref()
            && (is_unfolded || call.status != "ok")
        {
            let ink = if call.status == "ok" { Ink::Dim } else { Ink::Removed };
            let mut result = message(
                Ink::Border.cell("  └", 4),
                ink.of(head(result, MOST_BYTES + 4)),
                is_unfolded,
            );
            let rest = std::mem::take(&mut result.under);
            row.under.extend([result].into_iter().chain(rest));
        }
        for line in &mut row.under {
            line.lead.insert(0, Ink::Text.cell("", LABEL_WIDTH - 2));
        }
        row
    }
}

fn words(kind: &Kind) -> String {
    match kind {
        Kind::TurnEnd(end) => end.text.clone(),
        Kind::Completed(done) => done.text.clone(),
        Kind::ToolResult(answer) | Kind::ToolOutcome(answer) => Some(answer.words()),
        other => other.note().and_then(|note| note.words()).map(str::to_owned),
    }
    .unwrap_or_default()
}

fn reason(kind: &Kind) -> Option<&str> {
    match kind {
        Kind::PolicyDecision(made) => made.reason.as_deref(),
        Kind::ApprovalRequired(request) | Kind::ApprovalApplied(request) => {
            request.reason.as_deref()
        }
        Kind::Checkpoint(point) => point.summary_text.as_deref(),
        _ => None,
    }
}

fn notice(envelope: &Envelope) -> String {
    match &envelope.event.kind {
        Kind::PolicyDecision(made) => steps::decision(
            made.outcome.as_deref().unwrap_or_default(),
            made.reason.as_deref().unwrap_or_default(),
        ),
        Kind::ContextCompacted(_) => {
            format!("The context was compacted {}", envelope.event.summary())
        }
        kind => Some(kind.summary())
            .filter(|summary| !summary.is_empty())
            .unwrap_or_else(|| kind.name().replace('_', " ")),
    }
}

/// The next prompt says as much.
fn is_plain_end(kind: &Kind) -> bool {
    matches!(kind, Kind::TurnEnd(end) if end.reason.as_deref().is_none_or(|reason| ["end_turn", "the model finished"].contains(&reason)))
}
