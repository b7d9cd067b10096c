//! What `sb` has done to a session: holds, pauses, warnings and forgiveness.

use serde::{Deserialize, Serialize};

use super::{Rule, push_bounded};
use crate::model::event::payload::Decision;
use crate::model::event::{Control, Outcome, Timestamp};

/// One occurrence of a breach. `sb` acts on each once.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Episode {
    pub rule: Rule,
    pub threshold: f64,
    /// Tells this occurrence from earlier ones of the same rule.
    pub serial: u64,
    /// The session that caused it, which may be a subagent.
    pub session_id: String,
}

/// A pending request, or a pause.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stop {
    pub request_id: Option<String>,
    pub reason: String,
    pub since: Timestamp,
    pub seq: i64,
    /// The agent has come to the gate, so it really stands still.
    pub is_reached: bool,
    /// What brought it about.
    pub outcome: Outcome,
    /// Responses that were counted since, from an agent that went on all the same.
    pub responses: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct HoldState {
    pub control: Control,
    pub is_in_ci: bool,
    pub hold: Option<Stop>,
    pub pause: Option<Stop>,
    /// The pause is for good.
    pub is_cancelled: bool,
    /// Episodes that were already warned about.
    pub warned: Vec<Episode>,
    /// Episodes that were approved and whose measure cannot simply be reset.
    pub forgiven: Vec<Episode>,
}

const REMEMBERED_EPISODES: usize = 32;

impl HoldState {
    pub fn is_stopped(&self) -> bool {
        self.hold.is_some() || self.is_paused()
    }

    /// Nothing pauses a session that never comes to the gate, but it can be written off.
    pub fn is_paused(&self) -> bool {
        self.pause.is_some() && (self.control != Control::Observed || self.is_cancelled)
    }

    /// False while a hold or a pause has yet to stop the agent.
    pub fn is_reached(&self) -> bool {
        [&self.hold, &self.pause].into_iter().flatten().all(|stop| stop.is_reached)
    }

    /// The request that holds it, else its pause.
    pub fn stop(&self) -> Option<&Stop> {
        self.hold.as_ref().or(self.pause.as_ref())
    }

    pub fn count_response(&mut self) {
        if let Some(stop) = self.hold.as_mut().or(self.pause.as_mut()) {
            stop.responses += 1;
        }
    }

    pub fn reach_gate(&mut self) {
        for stop in [&mut self.hold, &mut self.pause].into_iter().flatten() {
            stop.is_reached = true;
        }
    }

    /// Applies one of `sb`'s own decisions, and returns the episodes that it forgives.
    pub fn apply(&mut self, decision: &Decision, since: Timestamp, seq: i64) -> Vec<Episode> {
        let episodes =
            decision.episodes.as_ref().and_then(|json| Vec::<Episode>::deserialize(json).ok());
        let episodes = episodes.unwrap_or_default();
        let stop = |outcome, is_reached| Stop {
            request_id: decision.request_id.clone(),
            reason: decision.reason.clone().unwrap_or_default(),
            since,
            seq,
            is_reached,
            outcome,
            responses: 0,
        };
        if decision.is_for_another() {
            return Vec::new();
        }
        match decision.known_outcome() {
            Some(Outcome::ApprovalRequired) => {
                self.hold = Some(stop(Outcome::ApprovalRequired, false))
            }
            Some(Outcome::Withdrawn) => self.hold = None,
            Some(
                outcome @ (Outcome::Denied
                | Outcome::Expired
                | Outcome::Paused
                | Outcome::Cancelled
                | Outcome::Stopped),
            ) => {
                let earlier = self.hold.take().or(self.pause.take());
                self.pause = Some(stop(outcome, earlier.is_some_and(|stop| stop.is_reached)));
                self.is_cancelled = matches!(outcome, Outcome::Cancelled | Outcome::Stopped);
            }
            Some(Outcome::Warned) => {
                for episode in episodes {
                    push_bounded(&mut self.warned, episode, REMEMBERED_EPISODES);
                }
            }
            Some(Outcome::Approved | Outcome::Resumed) => {
                self.hold = None;
                self.pause = None;
                self.is_cancelled = false;
                for episode in episodes.iter().filter(|episode| episode.rule.is_forgiven_by_name())
                {
                    push_bounded(&mut self.forgiven, episode.clone(), REMEMBERED_EPISODES);
                }
                return episodes;
            }
            Some(Outcome::Configured | Outcome::Refused | Outcome::Notified) | None => {}
        }
        Vec::new()
    }
}
