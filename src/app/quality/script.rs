//! Plays a scripted conversation through the real gate, on a throw-away store.

use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::candidate::Candidate;
use super::scratch::Scratch;
use crate::app::context::Context;
use crate::app::control::{self, Actor, GateRequest, Passage, PolicyEdit};
use crate::error::Result;
use crate::model::event::payload::{SessionInfo, Usage};
use crate::model::event::{Event, Kind};
use crate::model::health::Breach;
use crate::store::{Scope, SessionRow};

const SESSION: &str = "script";
const MOST_STEPS: u64 = 10_000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Script {
    request: Option<String>,
    agent: Option<String>,
    model: Option<String>,
    step: Vec<ScriptStep>,
}

/// One response and the call that it makes.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ScriptStep {
    tool: String,
    /// A command, or a table of arguments.
    input: Option<serde_json::Value>,
    result: Option<String>,
    error: Option<String>,
    input_tokens: Option<u32>,
    output_tokens: Option<u32>,
    repeat: Option<u32>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Performance {
    pub session_id: String,
    pub steps: u64,
    pub held_after_step: Option<u64>,
    pub breaches: Vec<Breach>,
    /// The calls that came to the gate, and its reason for stopping the agent.
    pub calls: Vec<String>,
    pub reason: Option<String>,
}

pub fn perform(context: &Context, candidate: &Candidate, path: &Path) -> Result<Performance> {
    perform_on(&Scratch::beside(context)?.context, context, candidate, path)
        .map(|(_, performance)| performance)
}

pub(super) fn perform_on(
    stage: &Context,
    home: &Context,
    candidate: &Candidate,
    path: &Path,
) -> Result<(SessionRow, Performance)> {
    let script: Script = crate::config::read_toml(path, "script")?.0;
    let repeats = |step: &ScriptStep| step.repeat.unwrap_or(1);
    let steps: u64 = script.step.iter().map(|step| u64::from(repeats(step))).sum();
    if steps > MOST_STEPS {
        return Err(crate::Error::Invalid(format!(
            "{}: {steps} steps are over the limit of {MOST_STEPS}",
            path.display()
        )));
    }
    let base = candidate
        .instead
        .as_ref()
        .map_or_else(|| home.store.layer(&Scope::Default), |(_, it)| Ok(it.clone()))?;
    for (scope, layer) in
        [(Scope::Default, base), (Scope::Session(SESSION.into()), candidate.limits.clone())]
    {
        control::set_policy(
            stage,
            &scope,
            &PolicyEdit { resets: false, layer, ..PolicyEdit::default() },
            &Actor::operator(stage, "script"),
        )?;
    }
    let info = SessionInfo { agent: script.agent, model: script.model, ..SessionInfo::default() };
    let request = Event::turn_start(SESSION, script.request.as_deref().unwrap_or_default());
    control::emit(stage, vec![Event::of(SESSION, Kind::Session(Box::new(info))), request])?;
    let row = stage.store.find_session(SESSION)?;
    let mut performance = Performance {
        session_id: SESSION.into(),
        steps,
        held_after_step: None,
        breaches: Vec::new(),
        calls: Vec::new(),
        reason: None,
    };
    for step in
        script.step.iter().flat_map(|step| std::iter::repeat_n(step, repeats(step) as usize))
    {
        if let Some(reason) = take(stage, &row, step, &mut performance.calls)? {
            performance.held_after_step = Some(performance.calls.len() as u64);
            performance.breaches = crate::app::inspect::health(stage, row.key)?.breaches;
            return Ok((row, Performance { reason: Some(reason), ..performance }));
        }
    }
    control::emit(stage, vec![Event::turn_end(SESSION, "")])?;
    Ok((row, performance))
}

/// Asks the gate before the call and after it. Returns why the gate stopped the agent, if it did.
fn take(
    stage: &Context,
    row: &SessionRow,
    step: &ScriptStep,
    calls: &mut Vec<String>,
) -> Result<Option<String>> {
    let call_id = format!("call-{}", calls.len() + 1);
    let usage = Usage {
        input_tokens: step.input_tokens.map(u64::from),
        output_tokens: step.output_tokens.map(u64::from),
        ..Usage::default()
    };
    let input = step.input.clone().unwrap_or(json!({}));
    calls.push(format!(
        "{} {}",
        step.tool,
        input.as_str().map_or_else(|| input.to_string(), str::to_owned)
    ));
    let arguments = if input.is_object() { input } else { json!({"command": input}) };
    let result = step.error.as_deref().map_or(Ok(step.result.as_deref().unwrap_or_default()), Err);
    let announced = vec![
        Event::of(SESSION, Kind::Usage(usage)),
        Event::tool_call(SESSION, &call_id, &step.tool, arguments),
    ];
    for events in [announced, vec![Event::tool_result(SESSION, &call_id, result)]] {
        control::emit(stage, events)?;
        match control::drive_gate(
            stage,
            &GateRequest::cooperative(row.key, &|_| Some(Duration::ZERO)),
            None,
        )? {
            Passage::Open => {}
            Passage::Refused(reason) | Passage::Closed(reason) => return Ok(Some(reason)),
            Passage::TimedOut(request) => {
                return Ok(Some(stage.store.find_request(&request)?.question.summary));
            }
        }
    }
    Ok(None)
}
