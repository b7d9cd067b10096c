//! Spans in the GenAI conventions and in OpenInference. The same thing always gets the same ids.

use serde_json::{Value, json};

use crate::app::inspect::{ToolUse, TraceLine};
use crate::model::event::{Envelope, Kind, Timestamp, stable_hash};
use crate::model::health::{Share, Snapshot, TraceStatus};
use crate::model::text::head;
use crate::sources::otlp::wire::{AnyValue, Pair, STATUS_ERROR, Span, Status, Typed, Values};

const KIND_INTERNAL: i32 = 1;
const TURN: &str = "turn";
const LONGEST_TEXT: usize = 32 << 10;
const LONGEST_NAME: usize = 200;

/// Makes one session's spans.
pub struct Spans<'a> {
    pub health: &'a Snapshot,
    pub has_bodies: bool,
}

#[derive(Default)]
struct Draft<'a> {
    name: String,
    turn: Option<&'a str>,
    /// Tells it from the other spans of its turn.
    key: &'a str,
    times: [Timestamp; 2],
    /// One word for how it failed.
    failure: Option<&'a str>,
    /// Names, counts and codes.
    facts: Value,
    /// All that may quote a person, a model or a tool. It is sent only if bodies are asked for.
    words: Value,
    tells_health: bool,
}

impl Spans<'_> {
    pub fn turn(&self, line: &TraceLine, last_at: Timestamp) -> Span {
        self.finish(Draft {
            name: format!("invoke_agent {}", self.health.agent),
            turn: Some(&line.trace_id),
            key: TURN,
            times: [line.started_at, line.ended_at.unwrap_or(last_at)],
            failure: matches!(line.status, TraceStatus::Failed | TraceStatus::Blocked).then(|| line.status.as_str()),
            facts: json!({
                "gen_ai.operation.name": "invoke_agent",
                "gen_ai.agent.name": self.health.agent,
                "openinference.span.kind": "AGENT",
                "sb.trace_id": line.trace_id,
                "sb.parent_session_id": self.health.parent_session_id,
                "sb.turn.status": line.status,
                "sb.turn.tool_calls": line.tool_call_count,
                "sb.turn.failed_tool_calls": line.failed_tool_call_count,
                "sb.turn.total_tokens": line.total_tokens,
                "sb.turn.cost_usd": line.cost_usd,
            }),
            words: json!({"input.value": line.request, "sb.turn.end_reason": line.end_reason, "sb.cwd": self.health.cwd}),
            tells_health: true,
        })
    }

    pub fn health(&self, turn: &str, now: Timestamp) -> Span {
        let name = "health".into();
        let key = &format!("health {now}");
        self.finish(Draft {
            name,
            turn: Some(turn),
            key,
            times: [now; 2],
            tells_health: true,
            ..Draft::default()
        })
    }

    /// A source tells only when a response ended, so it starts at the prompt or result before it.
    pub fn response(
        &self,
        envelope: &Envelope,
        key: &str,
        asked_at: Option<Timestamp>,
        model: Option<&str>,
        share: &Share,
    ) -> Span {
        let tokens = share.tokens;
        let prompt = share.tokens.map(|it| it.processed().saturating_sub(it.output));
        self.finish(Draft {
            name: format!("chat {}", model.unwrap_or_default()),
            turn: envelope.event.trace_id.as_deref(),
            key,
            times: [asked_at.unwrap_or(envelope.ts).min(envelope.ts), envelope.ts],
            facts: json!({
                "gen_ai.operation.name": "chat",
                "gen_ai.provider.name": self.health.provider,
                "gen_ai.request.model": model,
                "gen_ai.usage.input_tokens": prompt,
                "gen_ai.usage.output_tokens": tokens.map(|it| it.output),
                "gen_ai.usage.cache_read.input_tokens": tokens.map(|it| it.cache_read),
                "gen_ai.usage.cache_write.input_tokens": tokens.map(|it| it.cache_creation),
                "openinference.span.kind": "LLM",
                "llm.model_name": model,
                "llm.token_count.prompt": prompt,
                "llm.token_count.completion": tokens.map(|it| it.output),
                "llm.token_count.prompt_details.cache_read": tokens.map(|it| it.cache_read),
                "llm.token_count.prompt_details.cache_write": tokens.map(|it| it.cache_creation),
                "llm.cost.total": share.cost_usd(),
            }),
            ..Draft::default()
        })
    }

    pub fn call(&self, call: &ToolUse) -> Span {
        self.finish(Draft {
            name: format!("execute_tool {}", call.name),
            turn: call.trace_id.as_deref(),
            key: &format!("call {} {}", call.id.clone().unwrap_or_else(|| call.seq.to_string()), call.created_at),
            times: [call.created_at, call.created_at.plus_millis(call.latency_ms.unwrap_or(0))],
            failure: Some(call.status).filter(|status| !matches!(*status, "ok" | "denied")),
            facts: json!({
                "gen_ai.operation.name": "execute_tool",
                "gen_ai.tool.name": call.name,
                "gen_ai.tool.call.id": call.id,
                "openinference.span.kind": "TOOL",
                "tool.name": call.name,
                "sb.tool.status": call.status,
                "sb.tool.effect": call.effect,
                "sb.tool.is_repeat": call.is_repeat,
            }),
            words: json!({"input.value": call.arguments.as_ref().map(Value::to_string), "output.value": call.result}),
            tells_health: false,
        })
    }

    /// A span of no length, for an event that is worth one.
    pub fn incident(&self, envelope: &Envelope, key: &str) -> Option<Span> {
        let kind = &envelope.event.kind;
        let turn = envelope.event.trace_id.as_deref();
        let text = match kind {
            Kind::TurnEnd(end) => end.text.as_deref(),
            Kind::Completed(done) => done.text.as_deref(),
            other => other.note().and_then(|note| note.words()),
        };
        let words = json!({"output.value": text.map_or_else(|| kind.summary(), str::to_owned)});
        let draft = Draft {
            name: kind.name().into(),
            turn,
            key,
            times: [envelope.ts; 2],
            words,
            ..Draft::default()
        };
        Some(self.finish(match kind {
            Kind::PolicyDecision(made) => Draft {
                name: format!("decision {}", made.outcome.as_deref().unwrap_or_default()),
                facts: json!({
                    "openinference.span.kind": "GUARDRAIL",
                    "sb.decision.outcome": made.outcome,
                    "sb.decision.by": made.decided_by,
                    "sb.decision.via": made.source,
                    "sb.decision.request_id": made.request_id,
                    "sb.decision.rules": made.policy.as_ref().and_then(Value::as_object).map(|it| Vec::from_iter(it.keys())),
                }),
                ..draft
            },
            Kind::Error(_) => Draft { failure: Some("error"), ..draft },
            Kind::Rewind(rewind) => Draft { facts: json!({"sb.rewind.since": rewind.since}), ..draft },
            Kind::TransportDiagnostic(_)
            | Kind::LoopWarning(_)
            | Kind::ContextCompacted(_)
            | Kind::Retrieval(_)
            | Kind::Artifact(_)
            | Kind::MemoryProposal(_)
            | Kind::OutboundMessage(_) => draft,
            Kind::TurnStart(_) | Kind::Interjection(_) | Kind::Response(_) | Kind::TurnEnd(_) | Kind::Completed(_) if self.has_bodies && text.is_some() => draft,
            _ => return None,
        }))
    }

    fn finish(&self, draft: Draft<'_>) -> Span {
        let health = self.health;
        let session = health.session_id.as_str();
        let turn = draft.turn.unwrap_or(draft.key);
        let id = |key: &str| stable_hash(&[session, turn, key]).max(1).to_be_bytes().to_vec();
        let mut groups = vec![
            json!({"session.id": session, "gen_ai.conversation.id": session, "error.type": draft.failure}),
            draft.facts,
        ];
        let mut words = vec![draft.words];
        if draft.tells_health {
            groups.push(json!({
                "sb.health.status": health.status,
                "sb.health.score": health.score,
                "sb.health.flags": Vec::from_iter(health.risk_flags.iter().map(|flag| flag.code)),
                "sb.health.breaches": Vec::from_iter(health.breaches.iter().map(|breach| breach.code)),
            }));
            words.push(json!({"sb.health.summary": health.summary}));
        }
        if self.has_bodies {
            groups.extend(words);
        }
        let fields = groups.into_iter().filter_map(|group| {
            if let Value::Object(fields) = group { Some(fields) } else { None }
        });
        let [start, end] = draft.times.map(|at| (at.micros().max(0) as u64).saturating_mul(1000));
        Span {
            trace_id: [id("high"), id("low")].concat(),
            span_id: id(draft.key),
            parent_span_id: if draft.turn.is_some() && draft.key != TURN {
                id(TURN)
            } else {
                Vec::new()
            },
            name: head(draft.name.trim_end(), LONGEST_NAME).into(),
            kind: KIND_INTERNAL,
            start,
            end: end.max(start),
            attributes: fields.flatten().filter_map(|(key, value)| pair(&key, value)).collect(),
            status: draft.failure.map(|word| Status { message: word.into(), code: STATUS_ERROR }),
        }
    }
}

/// None for what is unknown.
pub fn pair(key: &str, value: Value) -> Option<Pair> {
    Some(Pair { key: key.into(), value: Some(any_value(value)?) })
}

fn any_value(value: Value) -> Option<AnyValue> {
    let typed = match value {
        Value::Bool(flag) => Typed::Flag(flag),
        Value::Number(number) => {
            number.as_i64().map(Typed::Whole).or(number.as_f64().map(Typed::Real))?
        }
        Value::String(text) => Typed::Text(head(&text, LONGEST_TEXT).into()),
        Value::Array(items) if !items.is_empty() => {
            Typed::List(Values { values: items.into_iter().filter_map(any_value).collect() })
        }
        _ => return None,
    };
    Some(AnyValue { typed: Some(typed) })
}
