//! Whether `sb` sees enough of a session for the user's limits and rules to act. It is judged from
//! evidence: calls in the log but no hook, hooks but no usage, or usage but no price.

use super::family::Family;
use super::sight::{CALLS_BEFORE_USAGE, Sight};
use super::state::State;
use super::subject::Subject;
use crate::model::event::Control;
use crate::model::policy::{Cap, Policy, Setting};
use crate::model::text::figures::counted;

/// No response makes this many calls, so usage that once came has stopped coming.
const CALLS_BETWEEN_USAGE: u64 = 40;
/// A hook that runs leaves a trace after fewer steps than this.
const STEPS_BETWEEN_HOOKS: u64 = 5;
/// A session that has been silent for longer is past holding.
const RECENT_MS: u64 = 60 * 60_000;

/// Each is asked about once. Stored approvals name them by number.
#[derive(Clone, Copy, PartialEq)]
pub enum Cause {
    Unpriced = 0,
    Uncounted = 1,
    Unhooked = 2,
}

/// A limit or the rules that the user set, and why they cannot act.
pub struct Unmeasured {
    /// None for the tool rules.
    pub limit: Option<Setting>,
    pub cause: Cause,
    pub sentence: String,
}

/// False only if [`unmeasured`] has found nothing at any event so far.
pub fn may_have_been_unmeasured(subject: &Subject) -> bool {
    let may_lack_usage =
        subject.total.is_unmeasured || subject.family.conversation().sight.has_gone_without_usage;
    let may_lack_hooks = subject.policy.has_rules() && subject.agent().is_some();
    subject.state.hold_state.control != Control::Observed
        && (may_lack_hooks
            || may_lack_usage && subject.policy.own_limits().any(Setting::needs_usage))
}

/// Says so if an agent has made a call in this attempt of an `sb run`, under a rule, with no hook to check it.
pub fn unchecked_agent(family: &Family, policy: &Policy) -> Option<String> {
    if !policy.has_rules() {
        return None;
    }
    let began = Some(family.state.life.turn_started_at?);
    let is_unchecked =
        |agent: &&State| agent.sight.logged_call_at >= began && agent.sight.hooked_at < began;
    let name = family.agents().find(is_unchecked)?.about.agent.as_deref().unwrap_or("AGENT");
    Some(format!(
        "{name} made a call that no hook saw, so no rule can act on it; `sb hooks install {name}` mends that."
    ))
}

pub fn unmeasured(subject: &Subject) -> Option<Unmeasured> {
    if subject.is_subagent || subject.state.hold_state.control == Control::Observed {
        return None;
    }
    if let Some(sentence) = unchecked_agent(subject.family, subject.policy) {
        return Some(Unmeasured { limit: None, cause: Cause::Unhooked, sentence });
    }
    let is_cost = |limit: &Setting| *limit == Setting::MaxCostUsd || Cap::of(*limit).is_some();
    if subject.total.is_unmeasured
        && let Some(limit) = subject.policy.own_limits().find(is_cost)
    {
        let spend = subject.family.spend();
        let (model, _) = spend.models.iter().find(|(_, share)| share.is_unmeasured)?;
        let fix = "`sb prices update`, or a price in the config file, mends that";
        let sentence = format!(
            "{model} has no price and no known family, so {} cannot count it; {fix}.",
            limit.name()
        );
        return Some(Unmeasured { limit: Some(limit), cause: Cause::Unpriced, sentence });
    }
    let agent = subject.family.conversation();
    let calls = agent.sight.uncounted();
    let has_had_usage = subject.total.is_counted();
    if calls <= if has_had_usage { CALLS_BETWEEN_USAGE } else { CALLS_BEFORE_USAGE }
        || agent.about.never_reports_usage
    {
        return None;
    }
    let limit = subject.policy.own_limits().find(|limit| limit.needs_usage())?;
    let sentence = format!(
        "No usage has come with its last {}, so {} cannot act.",
        counted(calls, "call"),
        limit.name()
    );
    Some(Unmeasured { limit: Some(limit), cause: Cause::Uncounted, sentence })
}

/// If its log shows calls that no hook saw, and that matters: how many rounds, and the first.
pub fn unhooked(subject: &Subject) -> Option<(u64, i64)> {
    let agent = subject.family.conversation();
    let policy = subject.policy;
    let (matters, least) = match subject.state.hold_state.control {
        Control::Observed => (policy.has_rules() || policy.has_own_stopping_limit(), 1),
        Control::Supervised => (policy.has_rules(), STEPS_BETWEEN_HOOKS),
        _ => (policy.has_rules() || policy.has_own_stopping_limit(), STEPS_BETWEEN_HOOKS),
    };
    let is_current =
        agent.life.is_live && subject.now.millis_since(agent.last_active_at()) < RECENT_MS;
    let is_ours = !subject.is_subagent && subject.state.is_ours();
    let Sight { unhooked_steps, first_unhooked_seq, .. } = agent.sight;
    (matters && is_current && is_ours && unhooked_steps >= least)
        .then_some((unhooked_steps, first_unhooked_seq))
}
