//! The one list of event names, each with its typed payload.

use serde::{Serialize, Serializer};

use super::field::{Fields, Slot};
use super::payload::*;
use crate::model::text::{figures, one_line};

/// The key that marks a payload which a later rewind took back.
const REWOUND: &str = "rewound";

macro_rules! kinds {
    ($($variant:ident($payload:ty) = $name:literal),* $(,)?) => {
        #[derive(Clone, Debug, PartialEq)]
        pub enum Kind {
            $($variant($payload),)*
            /// A type that this version does not know. It is kept, and reported as drift.
            Unknown(String, Note),
        }

        impl Kind {
            pub const NAMES: &[&str] = &[$($name),*];

            /// The schema of each name's payload, in the order of `NAMES`.
            pub fn payload_schemas(generator: &mut schemars::SchemaGenerator) -> Vec<schemars::Schema> {
                vec![$(generator.subschema_for::<$payload>()),*]
            }

            pub fn name(&self) -> &str {
                match self {
                    $(Self::$variant(_) => $name,)*
                    Self::Unknown(name, _) => name,
                }
            }

            pub fn read(name: &str, fields: Fields) -> Result<Self, String> {
                Ok(match name {
                    $($name => Self::$variant(Payload::read(fields)?),)*
                    _ => Self::Unknown(name.to_owned(), Payload::read(fields)?),
                })
            }

            fn extra_mut(&mut self) -> &mut Fields {
                match self {
                    $(Self::$variant(payload) => &mut payload.extra,)*
                    Self::Unknown(_, payload) => &mut payload.extra,
                }
            }

            pub fn is_rewound(&self) -> bool {
                let extra = match self {
                    $(Self::$variant(payload) => &payload.extra,)*
                    Self::Unknown(_, payload) => &payload.extra,
                };
                extra.get(REWOUND).is_some_and(|mark| mark == true)
            }

            pub fn each_slot(&mut self, visit: &mut dyn FnMut(&str, Slot<'_>)) {
                match self {
                    $(Self::$variant(payload) => payload.each_slot(visit),)*
                    Self::Unknown(_, payload) => payload.each_slot(visit),
                }
            }
        }

        /// A kind serializes as its payload alone.
        impl Serialize for Kind {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                match self {
                    $(Self::$variant(payload) => payload.serialize(serializer),)*
                    Self::Unknown(_, payload) => payload.serialize(serializer),
                }
            }
        }
    };
}

kinds! {
    Session(Box<SessionInfo>) = "session",
    SessionState(Box<SessionInfo>) = "session_state",
    Checkpoint(Checkpoint) = "session_checkpoint",
    PolicyDecision(Box<Decision>) = "policy_decision",
    PlanArtifact(Note) = "plan_artifact",
    PlanApplied(Note) = "plan_applied",
    HookEvent(Note) = "hook_event",
    SandboxNotice(Note) = "sandbox_notice",
    TransportDiagnostic(Diagnostic) = "transport_diagnostic",
    LoopWarning(LoopReport) = "loop_warning",
    SubagentEvent(Note) = "subagent_event",
    TurnStart(Note) = "turn_start",
    TurnStartTools(Note) = "turn_start_tools",
    Token(Note) = "token",
    Response(Note) = "response",
    Thinking(Note) = "thinking",
    Reflection(Note) = "reflection",
    ToolCall(ToolCall) = "tool_call",
    ToolResult(ToolAnswer) = "tool_result",
    ToolOutcome(ToolAnswer) = "tool_outcome",
    ToolBatch(Note) = "tool_batch",
    ToolSelected(Note) = "tool_selected",
    ToolValidationError(Note) = "tool_validation_error",
    ContextWarning(ContextWarning) = "context_warning",
    ContextCompacted(Compaction) = "context_compacted",
    StepProgress(Note) = "step_progress",
    Usage(Usage) = "usage",
    Retrieval(Note) = "retrieval",
    Antahkarana(Note) = "antahkarana",
    ApprovalRequired(Approval) = "approval_required",
    ApprovalApplied(Approval) = "approval_applied",
    TurnEnd(TurnEnd) = "turn_end",
    Completed(Usage) = "completed",
    Error(Failure) = "error",
    HealthPolicy(Note) = "health_policy",
    SleepTimeReflection(Note) = "sleep_time_reflection",
    SleepTimeConsolidation(Note) = "sleep_time_consolidation",
    SleepTimeReviewProposed(Note) = "sleep_time_review_proposed",
    Heartbeat(Note) = "heartbeat",
    Artifact(Artifact) = "artifact",
    MemoryProposal(MemoryProposal) = "memory_proposal",
    OutboundMessage(Note) = "outbound_message",
    Process(Process) = "process",
    OperatorMessage(OperatorMessage) = "operator_message",
    Gate(GateVisit) = "gate",
    Verification(Box<VerificationReport>) = "verification",
    Interjection(Note) = "interjection",
    Rewind(Rewind) = "rewind",
    BackgroundWork(Note) = "background_work",
}

/// How many bytes of text a one-line summary keeps.
pub const SUMMARY_BYTES: usize = 160;

impl Kind {
    pub fn mark_rewound(&mut self) {
        self.extra_mut().insert(REWOUND.into(), true.into());
    }

    /// The text of an event that is one piece of a stream.
    pub fn piece_mut(&mut self) -> Option<&mut String> {
        let (Self::Token(note) | Self::Thinking(note)) = self else { return None };
        let is_piece = |key: &String| matches!(key.as_str(), "content" | "token" | "delta");
        let other = note.extra.iter_mut().find(|(key, _)| is_piece(key)).map(|(_, value)| value);
        match (note.text.as_mut(), other) {
            (Some(text), _) | (None, Some(serde_json::Value::String(text))) => Some(text),
            _ => None,
        }
    }

    pub fn call(&self) -> Option<&ToolCall> {
        if let Self::ToolCall(call) = self { Some(call) } else { None }
    }

    /// The payload of a kind that has no typed fields of its own.
    pub fn note(&self) -> Option<&Note> {
        use Kind::*;
        match self {
            PlanArtifact(note)
            | PlanApplied(note)
            | HookEvent(note)
            | SandboxNotice(note)
            | SubagentEvent(note)
            | TurnStart(note)
            | TurnStartTools(note)
            | Token(note)
            | Response(note)
            | Thinking(note)
            | Reflection(note)
            | ToolBatch(note)
            | ToolSelected(note)
            | ToolValidationError(note)
            | StepProgress(note)
            | Retrieval(note)
            | Antahkarana(note)
            | HealthPolicy(note)
            | SleepTimeReflection(note)
            | SleepTimeConsolidation(note)
            | SleepTimeReviewProposed(note)
            | Heartbeat(note)
            | OutboundMessage(note)
            | Interjection(note)
            | BackgroundWork(note)
            | Unknown(_, note) => Some(note),
            _ => None,
        }
    }

    /// One line about the payload; empty when it has nothing to say.
    pub fn summary(&self) -> String {
        let join = |parts: &[Option<&str>]| {
            let mut given = parts.iter().flatten().filter(|part| !part.is_empty());
            let first = one_line(given.next().unwrap_or(&""), SUMMARY_BYTES);
            given.fold(first, |line, part| line + ": " + &one_line(part, SUMMARY_BYTES))
        };
        match self {
            Self::Session(info) | Self::SessionState(info) => join(&[
                info.status.as_deref(),
                info.reason.as_deref().or(info.title.as_deref()).or(info.cwd.as_deref()),
            ]),
            Self::Checkpoint(point) => join(&[point.summary_text.as_deref()]),
            Self::PolicyDecision(made) => join(&[made.outcome.as_deref(), made.reason.as_deref()]),
            Self::TransportDiagnostic(sign) => {
                join(&[sign.status.as_deref(), sign.reason.as_deref()])
            }
            Self::LoopWarning(report) => {
                join(&[report.status.as_deref(), report.reason.as_deref()])
            }
            Self::ToolCall(call) => join(&[Some(call.tool())]),
            Self::ToolResult(answer) | Self::ToolOutcome(answer) => {
                join(&[answer.end().map(CallEnd::as_str), Some(&answer.words())])
            }
            Self::ContextWarning(warning) => join(&[warning.message.as_deref()]),
            Self::ContextCompacted(compaction) => compaction
                .tokens_before
                .map(|tokens| format!("from {} tokens", figures::grouped(tokens)))
                .unwrap_or_default(),
            Self::Usage(usage) => {
                let count = |tokens: Option<u64>| tokens.map_or("?".into(), figures::grouped);
                let counts =
                    count(usage.input_tokens) + " in, " + &count(usage.output_tokens) + " out";
                join(&[usage.model_name(), Some(&counts)])
            }
            Self::ApprovalRequired(approval) | Self::ApprovalApplied(approval) => {
                join(&[approval.request_id.as_deref(), approval.reason.as_deref()])
            }
            Self::TurnEnd(end) => join(&[end.reason.as_deref(), end.text.as_deref()]),
            Self::Completed(done) => join(&[done.text.as_deref()]),
            Self::Error(error) => join(&[error.error_code.as_deref(), error.message.as_deref()]),
            Self::Artifact(artifact) => join(&[artifact.title.as_deref(), artifact.uri.as_deref()]),
            Self::MemoryProposal(proposal) => {
                let first_item = || proposal.items.as_ref()?.get(0)?.get("statement")?.as_str();
                join(&[proposal.statement.as_deref().or_else(first_item)])
            }
            Self::Process(process) => {
                join(&[process.presence.map(|it| it.as_str()), process.waiting_for.as_deref()])
            }
            Self::OperatorMessage(message) => {
                join(&[message.state.as_deref(), message.text.as_deref()])
            }
            Self::Rewind(_) => "The conversation went back to an earlier point".into(),
            Self::Verification(report) => join(&[Some(&report.summary())]),
            Self::Gate(visit) => {
                let slept = visit
                    .slept_ms
                    .map(|millis| format!("the machine slept for {}", figures::duration(millis)));
                join(&[
                    visit.control.map(|control| control.as_str()),
                    visit.stopped.map(|_| "stopped at the gate"),
                    slept.as_deref(),
                ])
            }
            other => join(&[other.note().and_then(Note::words)]),
        }
    }
}
