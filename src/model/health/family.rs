//! A session with its subagents, which share its budget and are held with it.

use super::about::About;
use super::spend::Spend;
use super::state::State;
use crate::model::event::{Control, Timestamp};
use crate::model::policy::{Group, Site};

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

    /// Each name by which a policy's sections may mean it: as `sb run` or as the agent under that,
    /// and in its own folder or in that folder of the main working tree.
    pub fn groups(&self) -> Vec<Group> {
        let about = &self.state.about;
        let mut groups = Vec::new();
        for project in [about.cwd.clone(), about.site.as_ref().map(Site::in_project)] {
            for About { agent, model, .. } in [about, &self.conversation().about] {
                groups.push(Group { agent: agent.clone(), model: model.clone(), project: project.clone() });
            }
        }
        groups.dedup();
        groups
    }

    /// At any depth. The agent under `sb run` is no subagent.
    pub fn subagents(&self) -> u64 {
        let is_run = self.state.hold_state.control == Control::Supervised;
        let count = |child: &Self| child.subagents() + u64::from(!is_run || child.state.about.resume_command.is_none());
        self.children.iter().map(count).sum()
    }

    pub fn spend(&self) -> Spend {
        let mut spend = Spend::default();
        self.members().into_iter().for_each(|member| spend.merge(member.spend()));
        spend
    }

    pub fn is_cost_lower_bound(&self) -> bool {
        self.members().iter().any(|member| member.written.is_undercounted() && member.spend().total().is_estimated)
    }

    pub fn last_active_at(&self) -> Timestamp {
        self.children.iter().map(Self::last_active_at).fold(self.state.last_active_at(), Timestamp::max)
    }
}
