//! What a session wants of a person, and the one word for how it stands.

use serde::{Deserialize, Serialize};

use super::subject::Subject;
use crate::model::call::CallKind;
use crate::model::event::payload::TurnEnd;
use crate::model::event::{Control, Status, Timestamp, words};

/// A finished turn stops waiting for a reply after this long.
pub const RECENT_MS: u64 = 24 * 3_600_000;

words! {
    /// From the most pressing.
    Need {
        /// `sb` holds it.
        Approval = "approval",
        /// It shows its own permission prompt.
        Permission = "permission",
        Question = "question",
        /// It asks whether to go ahead with a plan.
        Plan = "plan",
        /// Its turn is over, and nobody has answered or dismissed it.
        Reply = "reply",
    }
}

words! {
    /// The name of a session's state, wherever a person reads it. From the most pressing.
    Standing {
        Held = "held",
        /// It will be held at its next gate.
        Holding = "holding",
        Asks = "asks",
        Replied = "replied",
        Stuck = "stuck",
        Pausing = "pausing",
        Paused = "paused",
        Cancelling = "cancelling",
        Retrying = "retrying",
        Working = "working",
        Queued = "queued",
        Failed = "failed",
        Abandoned = "abandoned",
        Done = "done",
        Idle = "idle",
        Cancelled = "cancelled",
    }
}

/// The event since which a session has waited for a person.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Wait {
    pub event_id: i64,
    pub since: Timestamp,
}

impl Subject<'_> {
    pub fn need(&self) -> Option<(Need, Wait)> {
        if let Some(hold) = &self.state.hold_state.hold {
            return Some((Need::Approval, Wait { event_id: hold.seq, since: hold.since }));
        }
        let of_subagents = || {
            if self.status.is_active() { self.children.iter().find_map(Self::dialog) } else { None }
        };
        let need = self
            .dialog()
            .or_else(of_subagents)
            .or_else(|| Some((Need::Reply, self.unanswered_reply()?)));
        // A request that `sb` can answer stays until it is answered.
        need.filter(|(_, wait)| {
            wait.event_id > self.state.trail.dismissed_seq || self.pending_request_id().is_some()
        })
    }

    /// One of the agent's own.
    fn dialog(&self) -> Option<(Need, Wait)> {
        if !self.status.is_active() {
            return None;
        }
        for call in self.state.calls.open() {
            let wait = Wait { event_id: call.seq, since: call.at };
            match call.kind {
                Some(CallKind::Question) => return Some((Need::Question, wait)),
                Some(CallKind::Plan) => return Some((Need::Plan, wait)),
                _ => {}
            }
        }
        if self.own_status != Status::AwaitingApproval {
            return None;
        }
        let life = &self.state.life;
        let wait = match &life.sighting {
            Some(seen) if life.phase != Status::AwaitingApproval => {
                Wait { event_id: seen.seq, since: seen.at }
            }
            _ => Wait { event_id: life.phase_seq, since: life.last_work_at },
        };
        Some((Need::Permission, wait))
    }

    fn unanswered_reply(&self) -> Option<Wait> {
        let was_interrupted = self.end_reason == Some(TurnEnd::INTERRUPTED);
        let waits_for_work = self.state.trail.awaited_work().is_some();
        if self.status != Status::Idle || was_interrupted || waits_for_work {
            return None;
        }
        self.recent_end()
    }

    /// It ran by itself to an end that nobody has looked at.
    pub fn unseen_end(&self) -> Option<Wait> {
        let was_ended_by_a_person = match self.status {
            Status::Cancelled => true,
            Status::Completed | Status::Abandoned => self.state.is_interactive(),
            _ => false,
        };
        if !self.status.has_ended() || was_ended_by_a_person {
            return None;
        }
        self.recent_end().filter(|wait| wait.event_id > self.state.trail.dismissed_seq)
    }

    fn recent_end(&self) -> Option<Wait> {
        let state = self.state;
        let trail = &self.state.trail;
        let marks = [&trail.output, &trail.turn_end].into_iter().flatten();
        let last = marks.filter(|mark| mark.seq > trail.turn_start_seq).max_by_key(|mark| mark.seq);
        let wait = match last {
            Some(mark) => Wait { event_id: mark.seq, since: mark.ts },
            None if self.status.has_ended() => {
                Wait { event_id: state.life.phase_seq, since: state.last_active_at() }
            }
            None => return None,
        };
        (!self.is_subagent && self.now.millis_since(wait.since) < RECENT_MS).then_some(wait)
    }

    /// It has begun, and `sb run` waits with it for a plan to reset.
    pub fn is_resting(&self) -> bool {
        let is_supervised = self.state.hold_state.control == Control::Supervised;
        self.status == Status::Queued && is_supervised && self.state.life.live_pid_file().is_some()
    }

    pub fn standing(&self, need: Option<Need>, is_critical: bool) -> Standing {
        let hold_state = &self.state.hold_state;
        let is_on_its_way = !hold_state.is_reached() && self.own_status.is_working();
        match (need, self.status) {
            (Some(Need::Approval), _) if hold_state.is_reached() => Standing::Held,
            (Some(Need::Approval), _) => Standing::Holding,
            (Some(Need::Reply), _) => Standing::Replied,
            (Some(_), _) | (_, Status::AwaitingApproval) => Standing::Asks,
            (_, status) if status.is_working() && is_critical => Standing::Stuck,
            (_, Status::Running) => Standing::Working,
            (_, Status::Queued) => Standing::Queued,
            (_, Status::Recovering) => Standing::Retrying,
            (_, Status::Paused) if is_on_its_way => Standing::Pausing,
            (_, Status::Paused) => Standing::Paused,
            (_, Status::Cancelled) if is_on_its_way && hold_state.control != Control::Observed => {
                Standing::Cancelling
            }
            (_, Status::Cancelled) => Standing::Cancelled,
            (_, Status::Idle) => Standing::Idle,
            (_, Status::Completed) => Standing::Done,
            (_, Status::Failed) => Standing::Failed,
            (_, Status::Abandoned) => Standing::Abandoned,
        }
    }
}
