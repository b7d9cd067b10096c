//! Whether `sb` sees enough of a session for the user's limits and rules to act. It is judged from
//! evidence: calls in the log but no hook, hooks but no usage, or usage but no price.

use super::sight::{CALLS_BEFORE_USAGE, Sight};
use super::subject::Subject;
use crate::model::event::Control;
use crate::model::policy::Setting;
use crate::model::text::figures::counted;

/// No response makes this many calls, so usage that once came has stopped coming.
const CALLS_BETWEEN_USAGE: u64 = 40;
/// A hook that runs leaves a trace after fewer steps than this.
const STEPS_BETWEEN_HOOKS: u64 = 5;
/// A session that has been silent for longer is past holding.
const RECENT_MS: u64 = 60 * 60_000;

/// A limit that the user set, and why it cannot be measured.
pub struct Unmeasured {
    pub limit: Setting,
    /// Tells the causes apart, since each is asked about once.
    pub cause: u64,
    pub sentence: String,
}

/// False only if [`unmeasured`] has found nothing at any event so far.
pub fn may_have_been_unmeasured(subject: &Subject) -> bool {
    subject.state.hold_state.control != Control::Observed
        && (subject.total.is_unmeasured
            || subject.family.conversation().sight.has_gone_without_usage)
        && subject.policy.own_limits().any(Setting::needs_usage)
}

pub fn unmeasured(subject: &Subject) -> Option<Unmeasured> {
    if subject.is_subagent || subject.state.hold_state.control == Control::Observed {
        return None;
    }
    let is_cost = |limit: &Setting| matches!(limit, Setting::MaxCostUsd | Setting::MaxDailyCostUsd);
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
        return Some(Unmeasured { limit, cause: 0, sentence });
    }
    let agent = subject.family.conversation();
    let calls = agent.sight.calls.max(agent.sight.visits);
    let has_had_usage = subject.total.tokens.is_some() || subject.total.known_cost.is_some();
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
    Some(Unmeasured { limit, cause: 1, sentence })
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
