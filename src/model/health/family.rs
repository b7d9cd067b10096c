//! A session with its subagents, which share its budget and are held with it.

use super::about::About;
use super::finished::Finished;
use super::spend::Spend;
use super::state::State;
use super::work::{Changes, Check, RiskyAction, Work};
use crate::model::clues::CheckKind;
use crate::model::event::{Control, Timestamp};
use crate::model::policy::{Group, Site};
use crate::model::text::figures::counted;

#[derive(Clone, Debug, PartialEq)]
pub struct Family {
    pub state: State,
    pub children: Vec<Family>,
    /// The subagents that `children` leaves out. There are none, except as the gate reads a family.
    pub finished: Finished,
}

/// The calls of a session that was allowed to change nothing.
#[derive(Default)]
pub struct Refusals {
    made: u64,
    refused: u64,
    pub last_seq: i64,
}

impl Refusals {
    pub fn is_every_call(&self) -> bool {
        self.refused >= self.made
    }

    pub fn sentence(&self) -> String {
        let what = if self.is_every_call() { "Nothing" } else { "Nothing but reading" };
        let calls = counted(self.refused, "call");
        format!("{what} was allowed to run: the agent's permissions or a rule refused {calls}.")
    }
}

impl Family {
    pub fn new(state: State, children: Vec<Self>) -> Self {
        Self { state, children, finished: Finished::default() }
    }

    /// The session itself first, then every descendant.
    pub fn members(&self) -> Vec<&State> {
        let descendants = self.children.iter().flat_map(Self::members);
        std::iter::once(&self.state).chain(descendants).collect()
    }

    /// The conversations that agents have held under this `sb run`, the oldest first.
    pub fn agents(&self) -> impl DoubleEndedIterator<Item = &State> {
        let is_run = self.state.hold_state.control == Control::Supervised;
        let children = self.children.iter().map(|child| &child.state);
        children.filter(move |child| is_run && child.about.resume_command.is_some())
    }

    /// The agent's own conversation: under `sb run`, the latest that the command held.
    pub fn conversation(&self) -> &State {
        self.agents().next_back().unwrap_or(&self.state)
    }

    /// None unless calls were refused and none that does more than look has run.
    pub fn refusals(&self) -> Option<Refusals> {
        let mut refusals = Refusals::default();
        for State { calls, .. } in self.members() {
            if calls.has_acted {
                return None;
            }
            refusals.made += calls.made;
            refusals.refused += calls.refused;
            refusals.last_seq = refusals.last_seq.max(calls.last_refused_seq);
        }
        (refusals.refused > 0).then_some(refusals)
    }

    /// Each name by which a policy's sections may mean it: as `sb run` or as the agent under that,
    /// and in its own folder or in that folder of the main working tree.
    pub fn groups(&self) -> Vec<Group> {
        let about = &self.state.about;
        let mut groups = Vec::new();
        for project in [about.cwd.clone(), about.site.as_ref().map(Site::in_project)] {
            for About { agent, model, .. } in [about, &self.conversation().about] {
                groups.push(Group {
                    agent: agent.clone(),
                    model: model.clone(),
                    project: project.clone(),
                });
            }
        }
        groups.dedup();
        groups
    }

    /// At any depth. The agent under `sb run` is no subagent.
    pub fn subagents(&self) -> u64 {
        let is_run = self.state.hold_state.control == Control::Supervised;
        let count = |child: &Self| {
            child.subagents() + u64::from(!is_run || child.state.about.resume_command.is_none())
        };
        self.finished.count + self.children.iter().map(count).sum::<u64>()
    }

    /// The latest of these kinds, by the session or a subagent.
    pub fn last_check(&self, kinds: &[CheckKind]) -> Option<Check> {
        let members = self.members();
        let checks = members.iter().flat_map(|state| {
            kinds.iter().filter_map(|kind| state.work.checks[*kind as usize].as_ref())
        });
        let check = checks.max_by_key(|check| check.seq)?;
        let files_changed_since = members.iter().any(|state| state.work.changed_seq > check.seq);
        Some(Check { files_changed_since, ..check.clone() })
    }

    pub fn risky_actions(&self) -> Vec<RiskyAction> {
        let mut risks: Vec<_> =
            self.members().into_iter().flat_map(|state| state.work.risks.clone()).collect();
        risks.sort_by_key(|risk| risk.seq);
        risks
    }

    /// None where nothing is known to have changed.
    pub fn changes(&self) -> Option<Changes> {
        let mut files = Vec::<u64>::new();
        let mut changes = Changes { may_be_incomplete: true, ..Changes::default() };
        for Work { edited, lines: (added, removed), .. } in
            self.members().into_iter().map(|state| &*state.work)
        {
            files.extend(edited);
            changes.added += added;
            changes.removed += removed;
        }
        files.sort_unstable();
        files.dedup();
        self.state
            .work
            .measured
            .or((!files.is_empty()).then_some(Changes { files: files.len() as u64, ..changes }))
    }

    pub fn spend(&self) -> Spend {
        let mut spend = self.state.spend().clone();
        spend.merge(&self.finished.spend);
        for child in &self.children {
            spend.merge(&child.spend());
        }
        spend
    }

    pub fn is_cost_lower_bound(&self) -> bool {
        self.members()
            .iter()
            .any(|member| member.written.is_undercounted() && member.spend().total().is_estimated)
    }

    pub fn last_active_at(&self) -> Timestamp {
        self.children
            .iter()
            .map(Self::last_active_at)
            .fold(self.state.last_active_at().max(self.finished.last_active_at), Timestamp::max)
    }
}
