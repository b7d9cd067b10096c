//! A run as an ATIF trajectory. What ATIF has no field for goes under `extra`.

use std::collections::HashMap;

use serde_json::{Value, json};

use crate::app::context::Context;
use crate::app::inspect::{self, ToolUse};
use crate::error::Result;
use crate::model::event::payload::Usage;
use crate::model::event::{Envelope, Kind, Origin, Timestamp};
use crate::model::health::{Share, Snapshot};
use crate::store::SessionKey;

pub fn trajectory(context: &Context, session: SessionKey) -> Result<Value> {
    context.store.read(|| {
        let calls = inspect::tool_calls(context, session)?.into_iter().map(|call| (call.seq, call));
        document(context, &inspect::health(context, session)?, &mut calls.collect())
    })
}

fn document(
    context: &Context,
    health: &Snapshot,
    calls: &mut HashMap<i64, ToolUse>,
) -> Result<Value> {
    let mut steps = Steps::default();
    for envelope in
        inspect::events(context, inspect::exact_session(context, &health.session_id)?, 0, None)?
    {
        let known = steps.list.len();
        steps.take(context, &envelope, calls.remove(&envelope.seq));
        if envelope.event.kind.is_rewound() {
            for step in &mut steps.list[known..] {
                step.extra["rewound"] = true.into();
            }
        }
    }
    if steps.list.is_empty() {
        steps.tell(Source::System, health.last_active_at, "Nothing was recorded.", Value::Null);
    }
    let mut total = Share::default();
    for spent in steps.list.iter().filter_map(|step| step.spent.as_ref()) {
        total.add(spent);
    }
    let total_responses = total.responses;
    let total = metrics(if total.tokens.is_some() || total.known_cost.is_some() {
        &total
    } else {
        &steps.summed
    });
    let subagents: Vec<_> =
        health.subagents.iter().map(|it| document(context, it, calls)).collect::<Result<_>>()?;
    Ok(without_nulls(json!({
        "schema_version": "ATIF-v1.7",
        "session_id": health.session_id,
        "trajectory_id": health.session_id,
        "agent": without_nulls(json!({
            "name": health.agent,
            "version": "unknown",
            "model_name": health.model,
            "extra": without_nulls(json!({"cwd": health.cwd, "parent_session_id": health.parent_session_id})),
        })),
        "final_metrics": without_nulls(json!({
            "total_prompt_tokens": total["prompt_tokens"],
            "total_completion_tokens": total["completion_tokens"],
            "total_cached_tokens": total["cached_tokens"],
            "total_cost_usd": total["cost_usd"],
            "total_steps": steps.list.len(),
            "extra": total["extra"],
        })),
        "steps": Vec::from_iter((1..).zip(steps.list).map(|(number, step)| step.into_json(number, total_responses > 0))),
        "subagent_trajectories": Some(subagents).filter(|list| !list.is_empty()),
        "extra": {"status": health.status, "end_reason": health.end_reason, "score": health.score, "risk_flags": health.risk_flags},
    })))
}

#[derive(Clone, Copy, Default, serde::Serialize)]
#[serde(rename_all = "lowercase")]
enum Source {
    System,
    User,
    #[default]
    Agent,
}

#[derive(Default)]
struct TrajectoryStep {
    source: Source,
    at: Timestamp,
    message: String,
    reasoning: String,
    model: Option<String>,
    spent: Option<Share>,
    spent_at: Option<Timestamp>,
    calls: Vec<ToolUse>,
    extra: Value,
    /// Its source tells a response's usage before its words, so only more usage begins the next.
    is_led_by_usage: bool,
    has_results: bool,
    is_streamed: bool,
}

#[derive(Default)]
struct Steps {
    list: Vec<TrajectoryStep>,
    /// The response that is being put together.
    current: Option<usize>,
    model: Option<String>,
    /// What `completed` events report, which counts only where no response has usage.
    summed: Share,
}

impl Steps {
    fn take(&mut self, context: &Context, envelope: &Envelope, call: Option<ToolUse>) {
        let at = envelope.ts;
        let kind = &envelope.event.kind;
        let words = kind.note().and_then(|note| note.words()).unwrap_or_default();
        if let Some(call) = call {
            self.current_unless(at, |step| !step.is_led_by_usage && step.has_results)
                .calls
                .push(call);
        }
        match kind {
            _ if envelope.origin == Origin::Retold => {}
            // It gives its words to a turn that has begun without them.
            Kind::TurnStart(_) if envelope.origin == Origin::Derived => {
                let wordless = self
                    .list
                    .iter_mut()
                    .find(|it| matches!(it.source, Source::User) && it.message.is_empty());
                if let Some(step) = wordless {
                    step.message = words.to_owned();
                }
            }
            Kind::Session(info) | Kind::SessionState(info) => {
                self.model = info.model.clone().or(self.model.take());
                info.goal
                    .iter()
                    .take(self.list.is_empty().into())
                    .for_each(|goal| self.tell(Source::User, at, goal, Value::Null));
            }
            Kind::TurnStart(_) => {
                self.current = None;
                self.tell(Source::User, at, words, Value::Null);
            }
            Kind::Interjection(_) => {
                self.current = None;
                self.tell(Source::User, at, words, json!({"interjection": true}));
            }
            Kind::Usage(usage) => self.spend(context, usage, at),
            Kind::Thinking(_) => add_paragraph(&mut self.response(at).reasoning, words),
            Kind::Response(_) => self.say(at, words),
            Kind::Token(_) => {
                let step = self.response(at);
                step.is_streamed = true;
                step.message = std::mem::take(&mut step.message) + words;
            }
            Kind::ToolResult(_) | Kind::ToolOutcome(_) => {
                self.current.iter().for_each(|at| self.list[*at].has_results = true)
            }
            Kind::TurnEnd(end) => self.end_turn(at, end.text.as_deref()),
            Kind::Completed(done) => {
                self.summed.add(&Share::of(
                    done,
                    done.billed_model(self.model.as_deref()),
                    at,
                    &context.store.prices,
                ));
                self.end_turn(at, done.text.as_deref());
            }
            Kind::ContextCompacted(_) => {
                let extra =
                    json!({"context_management": {"type": "compaction", "boundary": "replace"}});
                self.tell(Source::System, at, "The context was compacted.", extra);
            }
            Kind::PolicyDecision(_)
            | Kind::Rewind(_)
            | Kind::Error(_)
            | Kind::LoopWarning(_)
            | Kind::Artifact(_) => {
                self.tell(Source::System, at, &kind.summary(), json!({kind.name(): kind}));
            }
            _ => {}
        }
    }

    fn tell(&mut self, source: Source, at: Timestamp, message: &str, extra: Value) {
        self.list.push(TrajectoryStep {
            source,
            at,
            message: message.to_owned(),
            extra,
            ..TrajectoryStep::default()
        });
    }

    fn current_unless(
        &mut self,
        at: Timestamp,
        is_over: impl Fn(&TrajectoryStep) -> bool,
    ) -> &mut TrajectoryStep {
        let index =
            self.current.filter(|index| !is_over(&self.list[*index])).unwrap_or_else(|| {
                self.list.push(TrajectoryStep { at, ..TrajectoryStep::default() });
                self.list.len() - 1
            });
        &mut self.list[*self.current.insert(index)]
    }

    /// The step that words belong to.
    fn response(&mut self, at: Timestamp) -> &mut TrajectoryStep {
        self.current_unless(at, |step| {
            let has_ended = step.has_results || step.spent.is_some() && step.calls.is_empty();
            // Telemetry tells a response's usage and its words at one moment, after its calls.
            has_ended && !step.is_led_by_usage && step.spent_at != Some(at)
        })
    }

    fn spend(&mut self, context: &Context, usage: &Usage, at: Timestamp) {
        self.model = usage.model_name().map(str::to_owned).or(self.model.take());
        let share =
            Share::of(usage, usage.billed_model(self.model.as_deref()), at, &context.store.prices);
        let model = self.model.clone();
        let step = self.current_unless(at, |step| step.spent.is_some() && share.responses > 0);
        step.is_led_by_usage |=
            step.calls.is_empty() && step.message.is_empty() && step.reasoning.is_empty();
        step.spent.get_or_insert_default().add(&share);
        step.model = model;
        step.spent_at = Some(at);
    }

    fn say(&mut self, at: Timestamp, words: &str) {
        let step = self.response(at);
        if !words.is_empty() && std::mem::take(&mut step.is_streamed) {
            step.message.clear();
        }
        add_paragraph(&mut step.message, words);
    }

    fn end_turn(&mut self, at: Timestamp, answer: Option<&str>) {
        let is_said = |answer: &&str| {
            self.current.is_some_and(|index| self.list[index].message.contains(*answer))
        };
        if let Some(answer) = answer.filter(|answer| !answer.is_empty() && !is_said(answer)) {
            self.say(at, answer);
        }
        self.current = None;
    }
}

fn add_paragraph(text: &mut String, words: &str) {
    text.extend([if text.is_empty() || words.is_empty() { "" } else { "\n\n" }, words]);
}

impl TrajectoryStep {
    fn into_json(self, number: u64, has_counted_responses: bool) -> Value {
        // A call can start, and end, before its response is counted.
        let is_only_calls = self.spent.is_none()
            && !self.calls.is_empty()
            && self.message.is_empty()
            && self.reasoning.is_empty();
        let id = |call: &ToolUse| call.id.clone().unwrap_or_else(|| format!("call_{}", call.seq));
        let call = |call: &ToolUse| {
            let arguments = match &call.arguments {
                None | Some(Value::Null) => json!({}),
                Some(fields @ Value::Object(_)) => fields.clone(),
                Some(other) => json!({"input": other}),
            };
            json!({"tool_call_id": id(call), "function_name": call.name, "arguments": arguments})
        };
        let result = |call: &ToolUse| {
            let is_error = (call.status != "denied").then_some(call.status != "ok");
            let extra = without_nulls(
                json!({"status": call.status, "is_error": is_error, "duration_ms": call.latency_ms}),
            );
            without_nulls(
                json!({"source_call_id": id(call), "content": call.result, "extra": extra}),
            )
        };
        let answered =
            self.calls.iter().filter(|call| !matches!(call.status, "requested" | "lost"));
        let results: Vec<_> = answered.map(result).collect();
        without_nulls(json!({
            "step_id": number,
            "timestamp": self.at,
            "source": self.source,
            "model_name": self.model,
            "message": self.message,
            "reasoning_content": Some(&self.reasoning).filter(|text| !text.is_empty()),
            "tool_calls": (!self.calls.is_empty()).then(|| Vec::from_iter(self.calls.iter().map(call))),
            "observation": (!results.is_empty()).then(|| json!({"results": results})),
            "metrics": self.spent.as_ref().map(metrics),
            "llm_call_count": (is_only_calls && has_counted_responses).then_some(0),
            "extra": self.extra,
        }))
    }
}

/// ATIF's prompt holds the cached tokens.
fn metrics(spent: &Share) -> Value {
    let extra = json!({
        "cache_creation_input_tokens": spent.tokens.map(|it| it.cache_creation),
        "cost_is_estimate": spent.cost_usd().map(|_| spent.is_estimated),
    });
    without_nulls(json!({
        "prompt_tokens": spent.tokens.map(|it| it.processed().saturating_sub(it.output)),
        "completion_tokens": spent.tokens.map(|it| it.output),
        "cached_tokens": spent.tokens.map(|it| it.cache_read),
        "cost_usd": spent.cost_usd(),
        "extra": without_nulls(extra),
    }))
}

fn without_nulls(mut object: Value) -> Value {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    object
}
