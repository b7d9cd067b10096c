//! What is left of a session's budgets: the notice that an agent gets near the end of one, and what a successor inherits.

use super::family::Family;
use super::measure::{account, figure};
use super::rule::Rule;
use super::subject::Subject;
use crate::model::event::Timestamp;
use crate::model::policy::{Policy, Setting, Source, Value};
use crate::model::text::figures::duration;

/// The share of a budget or of the time allowed at which the agent is told.
const NOTICE_AT: f64 = 0.8;
/// Those that one session uses up by itself.
const OWN_BUDGETS: [Rule; 6] =
    [Rule::Cost, Rule::Tokens, Rule::ProcessedTokens, Rule::Steps, Rule::Runtime, Rule::Subagents];

/// Facts for the model. It gives no advice.
#[derive(Debug, PartialEq)]
pub struct LimitNotice {
    /// Each names a limit with its value, so that one that is raised is told of again.
    pub keys: Vec<String>,
    pub text: String,
}

/// What an unattended agent has not been told yet of the limits that the user set.
pub fn notice_due(family: &Family, policy: &Policy, now: Timestamp) -> Option<LimitNotice> {
    let state = &family.state;
    let has_limit = policy.own_limits().next().is_some() || state.deadline().is_some();
    if !has_limit || state.is_interactive() || !policy.is_on(Setting::LimitNotice) {
        return None;
    }
    let subject = Subject::new(family, policy, now);
    let mut facts = Vec::new();
    for rule in OWN_BUDGETS.into_iter().chain([Rule::DailyCost, Rule::WeeklyCost]) {
        let setting = rule.setting();
        let Some((used, limit)) = figure(&subject, rule).zip(policy.limit(setting)) else {
            continue;
        };
        if policy.source(setting) != Source::BuiltIn
            && (NOTICE_AT * limit..limit).contains(&used)
            && let Some(account) = account(&subject, rule, used)
        {
            let shown = setting.unit().show(Value::Number(limit));
            let sentence =
                format!("{}, and the limit `{}` is {shown}.", account.what, setting.name());
            facts.push((format!("{} {limit}", setting.name()), sentence));
        }
    }
    let allowed = state.about.time_allowed_ms;
    if let Some(left) = state.deadline().map(|deadline| deadline.millis_since(now))
        && left > 0
        && left as f64 <= (1.0 - NOTICE_AT) * allowed as f64
    {
        let sentence = format!("{} is left of the {} allowed.", duration(left), duration(allowed));
        facts.push((format!("deadline {allowed}"), sentence));
    }
    facts.retain(|(key, _)| !state.trail.told.contains(key));
    let (keys, sentences): (Vec<_>, Vec<_>) = facts.into_iter().unzip();
    let text = format!(
        "Automatic notice from sb, not from a person: this session is near a limit. {} At the limit it may be stopped where it stands.",
        sentences.join(" ")
    );
    (!keys.is_empty()).then_some(LimitNotice { keys, text })
}

/// What is left of each budget that binds the session. None where its use is unknown.
pub fn budgets_left(
    family: &Family,
    policy: &Policy,
    now: Timestamp,
) -> Vec<(Setting, Option<f64>)> {
    let subject = Subject::new(family, policy, now);
    let mut left = Vec::new();
    for rule in OWN_BUDGETS {
        let setting = rule.setting();
        let Some(limit) = policy.limit(setting) else { continue };
        let has_done_nothing =
            subject.total.responses == 0 && family.members().iter().all(|it| it.calls.made == 0);
        let used = figure(&subject, rule).or(has_done_nothing.then_some(0.0));
        // A built-in limit is a backstop against a runaway, which a session that is far from it is not.
        let is_runaway =
            !family.state.is_interactive() && used.is_some_and(|used| used >= limit / 2.0);
        if policy.source(setting) != Source::BuiltIn || is_runaway {
            left.push((setting, used.map(|used| (limit - used).max(0.0))));
        }
    }
    left
}
