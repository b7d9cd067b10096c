//! All that limits need of subagents that have finished, so that the gate need not read their states.

use serde::{Deserialize, Serialize};

use super::lifecycle::{LONGEST_SILENCE_MS, REPLY_SETTLES_MS};
use super::spend::Spend;
use super::state::State;
use crate::model::event::{Control, Timestamp};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Finished {
    pub count: u64,
    pub spend: Spend,
    pub longest_runtime_ms: u64,
    pub last_active_at: Timestamp,
}

impl Finished {
    /// What a subagent comes to if nothing more is heard of it, and from when it then counts as
    /// finished. None if that takes more than silence, or if it may be the agent of an `sb run`.
    pub fn of(state: &State) -> Option<(Timestamp, Self)> {
        let life = &state.life;
        let is_plain = life.is_logged
            && life.sighting.is_none()
            && state.about.resume_command.is_none()
            && state.hold_state.control == Control::Observed
            && !state.hold_state.is_stopped();
        if !is_plain {
            return None;
        }
        let last_active_at = state.last_active_at();
        let moments =
            [0, REPLY_SETTLES_MS, LONGEST_SILENCE_MS].map(|ms| last_active_at.plus_millis(ms));
        let is_over = |at: &Timestamp| !life.status(*at, None, last_active_at).0.is_active();
        let since = moments.into_iter().find(is_over)?;
        let finished = Self {
            count: 1,
            spend: state.spend().clone(),
            longest_runtime_ms: life.worked_ms(since, false),
            last_active_at,
        };
        Some((since, finished))
    }

    pub fn add(&mut self, other: &Self) {
        self.count += other.count;
        self.spend.merge(&other.spend);
        self.longest_runtime_ms = self.longest_runtime_ms.max(other.longest_runtime_ms);
        self.last_active_at = self.last_active_at.max(other.last_active_at);
    }
}
