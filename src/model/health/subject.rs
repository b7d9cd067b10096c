//! One session at one moment under one policy: what every rule is given.

use super::family::Family;
use super::spend::Share;
use super::state::State;
use super::symptoms::Symptoms;
use crate::model::event::payload::TurnEnd;
use crate::model::event::{Control, Presence, Quota, Status, Timestamp};
use crate::model::policy::{Policy, Setting};
use crate::model::text::figures::dollars;

pub struct Subject<'a> {
    pub family: &'a Family,
    pub state: &'a State,
    pub policy: &'a Policy,
    pub now: Timestamp,
    pub status: Status,
    /// Its status if `sb` were not holding it.
    pub own_status: Status,
    pub end_reason: Option<&'a str>,
    /// The present, or the whole history, as the policy says.
    pub symptoms: &'a Symptoms,
    /// With its subagents'.
    pub total: Share,
    /// The latest event that added to that.
    pub spend_seq: i64,
    pub runtime_ms: u64,
    pub is_subagent: bool,
    pub children: Vec<Subject<'a>>,
}

impl<'a> Subject<'a> {
    pub fn new(family: &'a Family, policy: &'a Policy, now: Timestamp) -> Self {
        Self::hosted(family, policy, now, false, None)
    }

    fn hosted(
        family: &'a Family,
        policy: &'a Policy,
        now: Timestamp,
        is_subagent: bool,
        host: Option<Presence>,
    ) -> Self {
        let state = &family.state;
        let (own_status, own_reason) = match state.life.status(now, host, family.last_active_at()) {
            // Nobody prompts a subagent again: when its turn is over, so is it.
            (Status::Idle, reason) if is_subagent && state.life.is_logged => {
                (Status::Completed, reason)
            }
            own => own,
        };
        let hold_state = &state.hold_state;
        let (status, end_reason) = match (&hold_state.hold, &hold_state.pause) {
            (Some(_), _) => (Status::AwaitingApproval, None),
            (_, Some(pause)) if hold_state.is_cancelled => {
                (Status::Cancelled, Some(pause.reason.as_str()))
            }
            // A command that is over has nothing left to pause.
            _ if hold_state.control == Control::Supervised && own_status.has_ended() => {
                (own_status, own_reason)
            }
            (_, Some(pause)) if hold_state.is_paused() => {
                (Status::Paused, Some(pause.reason.as_str()))
            }
            _ => (own_status, own_reason),
        };
        // A busy process says nothing about any one subagent, but one that is gone ended them all.
        let has_run_out = (hold_state.control == Control::Supervised && own_status.has_ended())
            .then_some(Presence::Gone);
        let host = has_run_out
            .or(state.life.presence_at(now))
            .or(host)
            .filter(|presence| *presence == Presence::Gone);
        let children: Vec<_> = family
            .children
            .iter()
            .map(|child| Self::hosted(child, policy, now, true, host))
            .collect();
        let is_at_work = |child: &Self| child.status.is_working() && !child.state.life.has_replied;
        let may_wait_for_them =
            end_reason != Some(TurnEnd::INTERRUPTED) && !policy.is_on(Setting::WholeHistory);
        let is_delegating =
            status == Status::Idle && may_wait_for_them && children.iter().any(is_at_work);
        let status = if is_delegating { Status::Running } else { status };
        let own_runtime = state.life.worked_ms(now, state.is_working() && own_status.is_working());
        let finished = &family.finished;
        let own_runtime = own_runtime.max(finished.longest_runtime_ms);
        let mut total = state.spend().total();
        if !finished.spend.models.is_empty() {
            total.add(&finished.spend.total());
        }
        for child in children.iter() {
            total.add(&child.total);
        }
        Self {
            family,
            state,
            policy,
            now,
            status,
            own_status,
            end_reason,
            symptoms: if policy.is_on(Setting::WholeHistory) {
                &state.signs.history
            } else {
                &state.signs.present
            },
            total,
            spend_seq: children
                .iter()
                .map(|child| child.spend_seq)
                .fold(state.spend().seq.max(finished.spend.seq), i64::max),
            runtime_ms: children.iter().map(|child| child.runtime_ms).fold(own_runtime, u64::max),
            is_subagent,
            children,
        }
    }

    /// Under `sb run`, the agent that does the work.
    pub fn agent(&self) -> Option<&Self> {
        let agent = self.family.agents().next_back()?;
        self.children.iter().find(|child| child.state.id == agent.id)
    }

    /// Whichever holds the conversation: the agent under `sb run`, or else this session.
    pub fn speaker(&self) -> &Self {
        self.agent().unwrap_or(self)
    }

    pub fn working_children(&self) -> impl Iterator<Item = &Self> {
        self.children.iter().filter(|child| child.own_status.is_active())
    }

    /// Ours, or one that the agent or its own supervisor made and `sb` can answer.
    pub fn pending_request_id(&self) -> Option<String> {
        let relayed = if self.status == Status::AwaitingApproval {
            self.state.trail.own_request.as_ref()
        } else {
            None
        };
        let relayed = relayed
            .filter(|mark| mark.status == super::state::RELAYED)
            .and_then(|mark| mark.reference.clone());
        self.state.hold_state.hold.as_ref().and_then(|hold| hold.request_id.clone()).or(relayed)
    }

    /// The fullest allowance of its account that has not been reset since it was seen.
    pub fn quota(&self) -> Option<&'a Quota> {
        let about = &self.family.conversation().about;
        let agent = about.agent.as_ref()?;
        let applies = |quota: &&Quota| {
            quota.is_of(agent, about.account.as_deref())
                && quota.resets_at.is_some_and(|at| at > self.now)
        };
        self.policy
            .quotas
            .iter()
            .filter(applies)
            .max_by(|a, b| a.used_percent.total_cmp(&b.used_percent))
    }

    pub fn judges_whole_history(&self) -> bool {
        self.policy.is_on(Setting::WholeHistory)
    }

    /// A result with no verdict yet is evidence until something says otherwise.
    fn has_fresh_result(&self) -> bool {
        self.state.calls.recent.iter().any(|call| call.is_answered() && call.end.is_none())
    }

    pub fn has_evidence(&self) -> bool {
        self.state.signs.has_evidence || self.has_fresh_result()
    }

    pub fn events_without_evidence(&self) -> u64 {
        let signs = &self.state.signs;
        match self.judges_whole_history() {
            _ if self.has_fresh_result() => 0,
            true => signs.events_before_any_evidence,
            false => signs.events_since_evidence,
        }
    }

    /// What counts against a limit: the known cost, and what models with no price are taken to cost.
    pub fn counted_cost_usd(&self) -> Option<f64> {
        let usd = self.total.cost_for_limits().usd();
        (self.total.known_cost.is_some() || usd > 0.0).then_some(usd)
    }

    /// A cost in words, with how far it can be trusted.
    pub fn describe_cost(&self, usd: f64) -> String {
        let total = &self.total;
        let spend = self.family.spend();
        if let Some((model, _)) =
            spend.models.iter().find(|(_, share)| share.assumed_cost.usd() > 0.0)
        {
            return format!(
                "up to about {} ({model} has no price, so it counts as the dearest of its family)",
                dollars(usd)
            );
        }
        let qualifier = match total {
            _ if total.has_unpriced => "at least ",
            _ if total.is_estimated => "about ",
            _ => "",
        };
        format!("{qualifier}{}", dollars(usd))
    }

    /// The loop to report, and how many warnings it amounts to: one on reaching its threshold,
    /// and one more for each further round.
    pub fn detected_loop(
        &self,
        symptoms: &'a Symptoms,
    ) -> Option<(&'a super::loops::Repetition, u64)> {
        let is_compacting = symptoms.idling.of == super::loops::Repeated::Compaction;
        [
            (&symptoms.poll, Setting::LoopPollRepeats),
            (&symptoms.spread, Setting::LoopSpreadRepeats),
            (&symptoms.cycle, Setting::LoopRepeats),
            (
                &symptoms.idling,
                if is_compacting { Setting::LoopSpreadRepeats } else { Setting::LoopRepeats },
            ),
        ]
        .into_iter()
        .filter_map(|(repetition, setting)| {
            let threshold = self.policy.reached(setting, repetition.times as f64)?;
            Some((repetition, repetition.times - threshold as u64 + 1))
        })
        .max_by_key(|(_, warnings)| *warnings)
    }
}
