//! Which limits a session has breached, and what each breach is to do.

use super::breach::Breach;
use super::family::Family;
use super::measure::{Account, account, figure};
use super::rule::Rule;
use super::severity::Severity;
use super::subject::Subject;
use crate::model::event::Timestamp;
use crate::model::policy::{Action, Cap, Policy, Setting, Value};
use crate::model::text::figures::counted;

const HOUR_MICROS: u64 = 3_600_000_000;

/// Every breach of `policy` by a session or its working subagents.
pub fn verdict(family: &Family, policy: &Policy, now: Timestamp) -> Vec<Breach> {
    breaches(&Subject::new(family, policy, now))
}

/// Budgets belong to the whole family, and a subagent's context is short-lived.
pub fn is_judged_by(subject: &Subject, rule: Rule) -> bool {
    !subject.is_subagent || rule.is_about_behaviour()
}

pub fn breaches(subject: &Subject) -> Vec<Breach> {
    let is_interactive = subject.state.is_interactive();
    let mut breaches = Vec::new();
    collect(subject, subject, is_interactive, &mut breaches);
    breaches.extend(unmeasured(subject));
    let critical = breaches.iter().filter(|breach| breach.severity == Severity::Critical).count();
    let score = (100.0 - 35.0 * critical as f64).max(0.0);
    let floor = subject.policy.limit(Setting::MinScore).filter(|floor| score <= *floor);
    if let Some((floor, action)) = floor.zip(breaches.iter().map(|breach| breach.action).max()) {
        let what = format!(
            "With {}, the score is {score}",
            counted(critical as u64, "breach").replace("chs", "ches")
        );
        breaches.push(breach(
            subject,
            Rule::Score,
            score,
            Account { what, evidence: Vec::new() },
            floor,
            action,
        ));
    }
    breaches
}

/// The user is asked once whether to go on without a limit that cannot be measured.
fn unmeasured(subject: &Subject) -> Option<Breach> {
    let found = super::blindness::unmeasured(subject)?;
    let state = subject.state;
    let (chosen, what) = match found.limit {
        Some(limit) => (subject.policy.action(limit, state.is_interactive()), "that limit"),
        None => (subject.policy.action(Setting::Enabled, false), "the rules"),
    };
    let action = match chosen {
        Action::Pause => Action::Approval,
        action => action,
    };
    let breach = Breach {
        code: Rule::Unmeasured,
        label: Rule::Unmeasured.label().to_owned(),
        severity: Severity::Warning,
        detail: match action {
            Action::Approval => format!("{} Approve to go on without {what}.", found.sentence),
            _ => found.sentence,
        },
        value: 0.0,
        threshold: 0.0,
        action,
        evidence: vec![state.signs.last_event_seq],
        session_id: state.id.clone(),
        serial: found.cause as u64,
    };
    (!state.hold_state.forgiven.contains(&breach.episode())).then_some(breach)
}

fn collect(root: &Subject, subject: &Subject, is_interactive: bool, breaches: &mut Vec<Breach>) {
    for rule in Rule::ALL.iter().copied().filter(|rule| is_judged_by(subject, *rule)) {
        let Some(threshold) = threshold(subject.policy, rule) else { continue };
        let Some(value) = figure(subject, rule).filter(|value| rule.is_breached(*value, threshold))
        else {
            continue;
        };
        let Some(account) = account(subject, rule, value) else { continue };
        let compacts_itself = rule.is_about_context() && subject.speaker().state.about.compacts;
        let action = if compacts_itself {
            Action::Warn
        } else {
            subject.policy.action(rule.setting(), is_interactive)
        };
        let mut found = breach(subject, rule, value, account, threshold, action);
        if !std::ptr::eq(root, subject) {
            found.detail = format!("Subagent {}: {}", subject.state.id, found.detail);
        }
        let is_superseded = rule.is_early_warning()
            && breaches.iter().any(|it| it.code.setting() == rule.setting());
        let forgiven = &subject.state.hold_state.forgiven;
        let is_forgiven = forgiven.contains(&found.episode())
            || rule.is_about_context()
                && rule.is_early_warning()
                && forgiven.iter().any(|episode| {
                    episode.rule.is_about_context()
                        && episode.serial == found.serial
                        && episode.threshold >= threshold
                });
        if !is_superseded && !is_forgiven {
            breaches.push(found);
        }
    }
    for child in subject.working_children() {
        collect(root, child, is_interactive, breaches);
    }
}

pub fn threshold(policy: &Policy, rule: Rule) -> Option<f64> {
    let limit = policy.limit(rule.setting())?;
    match rule {
        Rule::Score | Rule::Unmeasured | Rule::ToolRule => None,
        _ if rule.is_early_warning() && !policy.is_on(Setting::EscalateOnWarning) => None,
        Rule::TokensNear | Rule::CostNear => Some(rule.setting().unit().round_up(limit * 0.8)),
        Rule::CompactionDue => Some(85.0),
        Rule::ContextNear => Some(75.0),
        _ => Some(limit),
    }
}

fn breach(
    subject: &Subject,
    rule: Rule,
    value: f64,
    account: Account,
    threshold: f64,
    action: Action,
) -> Breach {
    let limit = rule.setting().unit().show(Value::Number(threshold));
    let state = subject.state;
    Breach {
        code: rule,
        label: rule.label().to_owned(),
        severity: if rule.is_early_warning() { Severity::Warning } else { Severity::Critical },
        detail: match rule {
            Rule::Loop if threshold <= 1.0 => format!("{}.", account.what),
            _ if rule.is_early_warning() => format!("{} (warning at {limit}).", account.what),
            _ => format!("{} (limit {limit}).", account.what),
        },
        value,
        threshold,
        action,
        evidence: account.evidence,
        session_id: state.id.clone(),
        serial: match rule {
            _ if rule.is_about_context() => state.trail.compactions,
            Rule::DailyCost | Rule::WeeklyCost => Cap::of(rule.setting())
                .and_then(|cap| subject.policy.shared_spend(cap))
                .map_or(0, |spend| spend.since.day() as u64),
            Rule::Quota => subject
                .quota()
                .and_then(|it| it.resets_at)
                .map_or(0, |at| at.micros() as u64 / HOUR_MICROS),
            _ if !rule.is_about_behaviour() || subject.judges_whole_history() => 0,
            _ => state.signs.fresh_starts,
        },
    }
}
