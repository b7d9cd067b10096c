//! A session with its subagents, which share its budget and are held with it.

use super::spend::Spend;
use super::state::State;
use crate::model::event::{Control, Timestamp};

#[derive(Clone, Debug, PartialEq)]
pub struct Family {
    pub state: State,
    pub children: Vec<Family>,
}

impl Family {
    /// The session itself first, then every descendant.
    pub fn members(&self) -> Vec<&State> {
        let descendants = self.children.iter().flat_map(Self::members);
        std::iter::once(&self.state).chain(descendants).collect()
    }

    /// The agent's own conversation: under `sb run`, the latest that the command held.
    pub fn conversation(&self) -> &State {
        let adopted =
            self.children.iter().map(|child| &child.state).rfind(|child| child.about.resume_command.is_some());
        adopted.filter(|_| self.state.hold_state.control == Control::Supervised).unwrap_or(&self.state)
    }

    pub fn spend(&self) -> Spend {
        let mut spend = Spend::default();
        self.members().into_iter().for_each(|member| spend.merge(member.spend()));
        spend
    }

    pub fn last_active_at(&self) -> Timestamp {
        self.children.iter().map(Self::last_active_at).fold(self.state.last_active_at(), Timestamp::max)
    }
}
