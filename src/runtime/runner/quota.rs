//! A run that its vendor's plan has stopped: says until when, and waits for that if it was asked to.

use super::watch::{End, Watch, say, state};
use crate::app::control::run::PlanStop;
use crate::config::Calendar;
use crate::model::event::{Status, Timestamp};

/// Where the agent does not say when its plan resets, it is tried again after this long.
const BLIND_WAIT_MS: u64 = 3_600_000;
/// And where the time that it names has passed, after this long.
const SHORTEST_WAIT_MS: u64 = 60_000;
/// The vendor's clock may lag ours.
const MARGIN_MS: u64 = 2000;
const MOST_WAITS: u64 = 48;

pub enum Outcome {
    /// The plan did not stop it.
    Unaffected(End),
    Ended(End),
    /// The plan has reset, and this is the agent's command that goes on.
    GoesOn(Vec<String>),
}

fn shown(at: Timestamp) -> String {
    Calendar::Local.time_of(at).format("%F %R").to_string()
}

/// `since` is when the attempt began, and `waits` how often the run has waited before.
pub fn outlast(
    watch: &mut Watch,
    end: End,
    since: Timestamp,
    may_wait: bool,
    waits: u64,
) -> Outcome {
    if end.is_by_policy || end.status == Status::Cancelled {
        return Outcome::Unaffected(end);
    }
    let PlanStop { resets_at, resume } = match watch.run.plan_stop(since) {
        Ok(Some(stop)) => stop,
        outcome => {
            watch.tolerate(outcome.map(|_| ()));
            return Outcome::Unaffected(end);
        }
    };
    let now = watch.run.setup().now();
    let (until, when) = match resets_at {
        Some(at) if at > now => {
            (at.plus_millis(MARGIN_MS), format!("which resets at {}", shown(at)))
        }
        Some(at) => {
            let pause = if waits == 0 { MARGIN_MS } else { SHORTEST_WAIT_MS };
            (now.plus_millis(pause), format!("which was to reset at {}", shown(at)))
        }
        None => (now.plus_millis(BLIND_WAIT_MS), "which does not say when it resets".to_owned()),
    };
    let stopped = |more: &str| {
        let reason = format!("it was stopped by the plan's limit, {when}{more}");
        Outcome::Ended(End {
            is_announced: true,
            ..End::new(Status::Failed, reason, end.code.max(1))
        })
    };
    let words = match resume {
        _ if !may_wait => return stopped(""),
        _ if watch.run.deadline().is_some_and(|deadline| deadline <= until) => {
            return stopped("; its deadline comes first");
        }
        _ if waits >= MOST_WAITS => return stopped("; it has waited too often"),
        None => return stopped("; its agent cannot be started again"),
        Some(words) => words,
    };
    let retry = if resets_at.is_none() {
        format!("; trying again at {}", shown(until))
    } else {
        String::new()
    };
    let why = format!("waiting for the plan's limit, {when}{retry}");
    say(&why);
    watch.report([state(Status::Queued, &why)]);
    watch.rest_until(until).map_or(Outcome::GoesOn(words), Outcome::Ended)
}
