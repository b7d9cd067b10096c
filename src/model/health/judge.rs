//! Verdicts and figures for a replay, which asks for them after every one of many events.

use super::blindness;
use super::bounds::ceiling;
use super::breach::Breach;
use super::family::Family;
use super::measure::figure;
use super::rule::Rule;
use super::subject::Subject;
use super::verdict::{breaches, is_judged_by, threshold};
use crate::model::event::Timestamp;
use crate::model::policy::Policy;

/// A policy with its limits worked out once.
#[derive(Default)]
pub struct Judge {
    pub policy: Policy,
    limits: Vec<(Rule, f64)>,
}

impl Judge {
    pub fn new(policy: Policy) -> Self {
        Self {
            limits: Rule::ALL
                .iter()
                .filter_map(|rule| Some((*rule, threshold(&policy, *rule)?)))
                .collect(),
            policy,
        }
    }

    /// The same as [`super::verdict`].
    pub fn verdict(&self, family: &Family, now: Timestamp) -> Vec<Breach> {
        let subject = Subject::new(family, &self.policy, now);
        if self.is_reached_by(&subject) || blindness::unmeasured(&subject).is_some() {
            breaches(&subject)
        } else {
            Vec::new()
        }
    }

    /// Whether the fold of all its events proves that it never breached this policy.
    pub fn clears(&self, family: &Family) -> bool {
        let subject = Subject::new(family, &self.policy, family.last_active_at());
        self.limits
            .iter()
            .all(|(rule, limit)| ceiling(&subject, *rule).is_some_and(|top| top < *limit))
            && !blindness::may_have_been_unmeasured(&subject)
    }

    fn is_reached_by(&self, subject: &Subject) -> bool {
        self.limits.iter().any(|(rule, limit)| {
            figure(subject, *rule).is_some_and(|figure| rule.is_breached(figure, *limit))
        }) || subject.working_children().any(|child| self.is_reached_by(child))
    }
}

/// What each of `rules` would compare with its limit: the highest figure in the family, else zero.
pub fn figures(
    family: &Family,
    policy: &Policy,
    now: Timestamp,
    rules: &[Rule],
    figures: &mut [f64],
) {
    fn highest(subject: &Subject, rule: Rule) -> f64 {
        let own = match figure(subject, rule) {
            Some(figure) if is_judged_by(subject, rule) => figure,
            _ => 0.0,
        };
        subject.working_children().map(|child| highest(child, rule)).fold(own, f64::max)
    }
    let subject = Subject::new(family, policy, now);
    for (figure, rule) in figures.iter_mut().zip(rules) {
        *figure = highest(&subject, *rule);
    }
}
