//! `sb emit` and `sb gate`: the two commands that an agent of your own calls.

use std::path::Path;
use std::time::Duration;

use color_eyre::Result;
use serde_json::json;

use super::{Exit, Globals, Output, warn};
use crate::app::context::Setup;
use crate::app::door::{Door, Emit, Listener, Notice, PassGate, Problem, ProblemKind};
use crate::app::ingest;
use crate::os::system::Environment;

/// Further bad lines are only counted.
const MOST_REPORTED: usize = 100;

pub fn emit(globals: &Globals, output: &mut Output) -> Result<Exit> {
    let door = globals.open()?;
    let mut stored = 0;
    let mut duplicates = 0;
    let mut bad_lines = 0;
    let mut reported: Vec<Problem> = Vec::new();
    ingest::read_stream(std::io::stdin().lock(), Path::new("stdin"), |events, problems| {
        for problem in problems {
            bad_lines += usize::from(problem.kind == ProblemKind::Skipped);
            let is_known_drift = problem.kind == ProblemKind::UnknownType
                && reported.iter().any(|known| known.cause == problem.cause);
            if !is_known_drift && reported.len() < MOST_REPORTED {
                let kept = if problem.kind == ProblemKind::UnknownType {
                    "; kept, and counted as drift"
                } else {
                    ""
                };
                warn(&format!("line {}: {}{kept}", problem.line, problem.cause));
                reported.push(problem);
            }
        }
        if !events.is_empty() {
            let seqs = door.run(Emit(events))?;
            stored += seqs.iter().flatten().count();
            duplicates += seqs.iter().filter(|seq| seq.is_none()).count();
        }
        Ok(())
    })?;
    if reported.len() == MOST_REPORTED {
        warn(&format!("{bad_lines} bad lines in all"));
    }
    output.either(
        &json!({"stored": stored, "duplicates": duplicates, "bad_lines": bad_lines, "problems": reported}),
        |_| Ok(()),
    )?;
    Ok(if bad_lines > 0 { Exit::Error } else { Exit::Success })
}

pub fn gate(
    globals: &Globals,
    session: &str,
    timeout: Option<Duration>,
    output: &mut Output,
) -> Result<Exit> {
    let hear = |notice| {
        if let Notice::Held(request) = notice {
            warn(&format!(
                "held. {} Decide {} with `sb approvals`.",
                request.question.summary, request.request_id
            ));
        }
    };
    let gate = PassGate { session: session.into(), timeout };
    let paths = globals.paths()?;
    let mut messages = Vec::new();
    let passed = match Setup::load(paths.clone(), Environment::of_process()) {
        Ok(setup) => {
            let door = Door::new(Setup { fixed_now: globals.now, ..setup }, super::globals::VIA);
            let passed = door.run_with(gate, Listener { hear: &hear, ..Listener::default() })?;
            messages = passed.collect_messages(&door);
            passed
        }
        Err(fault) => gate.without_settings(&fault, &paths),
    };
    if let (Some(fault), crate::Passage::Open) = (&passed.fault, &passed.passage) {
        warn(&format!("could not check this step, and let it go on: {fault}"));
    }
    let (outcome, reason) = passed.passage.explain();
    if let Some(reason) = &reason {
        warn(reason);
    }
    output.either(
        &json!({"session_id": passed.session_id, "outcome": outcome, "reason": reason, "messages": messages}),
        |output| output.lines(messages.iter().flat_map(|message| message.lines())),
    )?;
    Ok(if reason.is_some() { Exit::No } else { Exit::Success })
}
