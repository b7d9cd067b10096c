//! The evidence for whose a change is: what the session had running between two snapshots.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{Owner, Pattern};
use crate::model::event::Timestamp;

/// A log rounds its times down, at worst to the millisecond.
const ROUNDING_MS: u64 = 2;
/// A call whose end was never seen is trusted for this long, and only for the files that it names.
const UNSEEN_CALL_MS: u64 = 1000;

/// What stands for a call where the agent's own are not known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Writer {
    #[default]
    Call,
    /// All that an agent does between two calls of `sb gate`.
    Step,
    /// The command of an `sb run`, while no hooked agent runs under it.
    Command,
}

/// A call that may write, which the gate has let through. Its paths are whole, with links resolved.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct OpenCall {
    pub id: Option<String>,
    pub started_at: Timestamp,
    /// The working trees that it may write to.
    pub tops: Vec<String>,
    pub named: Vec<String>,
    /// It may write files that it does not name.
    pub is_open_ended: bool,
    /// What it would delete or overwrite, whether or not git ignores that.
    pub at_risk: Vec<String>,
    /// The same for a call that spares ignored files, as `git clean -fd` does.
    pub untracked_at_risk: Vec<String>,
    /// The source and the target of each move.
    pub moves: Vec<(String, String)>,
    pub writer: Writer,
}

/// What a session has running, from one snapshot until its next.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Activity {
    pub calls: Vec<OpenCall>,
    /// The command of an `sb run` is alive.
    pub has_command: bool,
    /// A hooked agent runs under that, so that its calls tell when it writes.
    pub has_hooked_agent: bool,
    /// It waits at the gate, or is frozen.
    pub is_held: bool,
    /// The working trees that its turn has touched. Empty between turns.
    pub tops: Vec<String>,
}

/// When a call really ran, as far as the record tells.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CallSpan {
    /// From this time until the closing snapshot.
    From(Timestamp),
    Until(Timestamp),
    /// It was refused.
    Never,
    /// Its turn is over, and nothing says when it ended.
    Unseen,
}

impl Activity {
    pub fn calls_in<'a>(&'a self, top: &'a str) -> impl Iterator<Item = &'a OpenCall> {
        self.calls.iter().filter(move |call| call.tops.iter().any(|it| it == top))
    }

    pub fn may_write(&self, top: &str) -> bool {
        self.calls_in(top).next().is_some()
    }

    /// A function from a changed path, and the time of its change if that is known, to its owner
    /// and whether a call names it. `span_of` says when each call ran.
    pub fn judge<'a>(
        &'a self,
        top: &'a str,
        span_of: impl Fn(&OpenCall) -> CallSpan,
    ) -> impl Fn(&Path, bool, Option<Timestamp>) -> (Owner, bool) + 'a {
        let calls: Vec<_> = self
            .calls_in(top)
            .map(|call| {
                let named: Vec<_> = call.named.iter().map(|path| Pattern::new(path)).collect();
                (call, span_of(call), named)
            })
            .collect();
        move |path, is_folder, changed_at| {
            if self.is_held {
                // A call that began before the hold may still be running.
                return (if calls.is_empty() { Owner::User } else { Owner::Unsure }, false);
            }
            let mut is_agents = false;
            for (call, span, named) in &calls {
                let is_named =
                    named.iter().any(|it| it.covers(path) || is_folder && it.lies_in(path));
                let is_by = |end: Timestamp| changed_at.is_some_and(|at| at <= end);
                let was_running = match *span {
                    CallSpan::From(start) => start <= call.started_at || !is_by(start),
                    CallSpan::Until(end) => is_by(end.plus_millis(ROUNDING_MS)),
                    CallSpan::Never => false,
                    CallSpan::Unseen => {
                        is_named && is_by(call.started_at.plus_millis(UNSEEN_CALL_MS))
                    }
                };
                if was_running && is_named {
                    return (Owner::Agent, true);
                }
                is_agents |= was_running && call.is_open_ended;
            }
            (if is_agents { Owner::Agent } else { Owner::Unsure }, false)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_is_the_agents_only_with_evidence() {
        let at = Timestamp::from_millis;
        let call = |is_open_ended| OpenCall {
            started_at: at(1000),
            tops: vec!["/p".into()],
            named: vec!["/p/a".into()],
            is_open_ended,
            ..OpenCall::default()
        };
        let running = CallSpan::From(at(1000));
        for (is_open_ended, span, path, changed_at, owner) in [
            (false, running, "/p/a", 1500, Owner::Agent),
            (false, running, "/p/b", 1500, Owner::Unsure),
            (true, running, "/p/b", 1500, Owner::Agent),
            (true, CallSpan::From(at(2000)), "/p/b", 1500, Owner::Unsure),
            (true, CallSpan::Until(at(2000)), "/p/b", 1500, Owner::Agent),
            (true, CallSpan::Until(at(2000)), "/p/a", 2500, Owner::Unsure),
            (true, CallSpan::Never, "/p/a", 1500, Owner::Unsure),
            (true, CallSpan::Unseen, "/p/a", 1500, Owner::Agent),
            (true, CallSpan::Unseen, "/p/a", 2500, Owner::Unsure),
            (true, CallSpan::Unseen, "/p/b", 1500, Owner::Unsure),
        ] {
            let activity = Activity { calls: vec![call(is_open_ended)], ..Activity::default() };
            let judge = activity.judge("/p", |_| span);
            let judged = judge(Path::new(path), false, Some(at(changed_at))).0;
            assert_eq!(judged, owner, "{span:?} {path} {changed_at}");
        }
    }
}
