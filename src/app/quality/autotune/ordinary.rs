//! Limits from sessions that have no outcome: a little above what ordinary ones use, and above each false alarm.

use std::collections::{BTreeMap, HashMap};

use super::course::{self, Course};
use super::{Conclusion, Request, TunedLimit, Tuning, apply};
use crate::app::context::Context;
use crate::app::quality::labels::Labels;
use crate::app::quality::score::Scorecard;
use crate::error::Result;
use crate::model::health::Rule;
use crate::model::policy::{Group, Layer, Value};
use crate::model::text::figures::counted;

const BUDGETS: [Rule; 3] = [Rule::Steps, Rule::Cost, Rule::Runtime];
const FEWEST_SESSIONS: usize = 20;
const HEADROOM: f64 = 1.25;

/// The sessions with an alarm that a person called false, each with the rules that it was about.
pub fn false_alarms(context: &Context) -> Result<HashMap<String, Vec<Rule>>> {
    let mut marked = HashMap::<_, Vec<_>>::new();
    for request in context.store.ended_requests(None, None)? {
        if request.resolution.false_alarm {
            marked
                .entry(request.session_id)
                .or_default()
                .extend(request.question.breaches.iter().map(|it| it.code));
        }
    }
    Ok(marked)
}

/// Two significant figures, upwards.
fn rounded(limit: f64) -> f64 {
    let unit = 10_f64.powf(limit.log10().floor() - 1.0);
    ((limit / unit).ceil() * unit * 100.0).round() / 100.0
}

/// None if there is too little to go by.
pub fn propose(context: &Context, base: &Layer, request: &Request) -> Result<Option<Tuning>> {
    let marked = false_alarms(context)?;
    let labels = Labels::load(context)?;
    let mut rules = BUDGETS.to_vec();
    for rule in marked.values().flatten().filter(|rule| rule.is_about_behaviour()) {
        if !rules.contains(rule) {
            rules.push(*rule);
        }
    }
    let is_ordinary = |family: &crate::model::health::Family| {
        labels.of(family).is_none_or(|it| it.solved) && family.state.hold_state.pause.is_none()
    };
    let mut courses = course::chart(context, base, &rules, |family| {
        is_ordinary(family).then(|| (family.state.id.clone(), true))
    })?;
    courses.retain(|course| {
        course.steps > 0 && (course.held_anyway.is_none() || marked.contains_key(&course.task))
    });

    let mut chosen = Layer::default();
    let mut by_agent = BTreeMap::<_, Vec<&Course>>::new();
    for course in &courses {
        by_agent
            .entry(Group { agent: course.group.agent.clone(), ..Group::default() })
            .or_default()
            .push(course);
    }
    for (group, members) in by_agent.iter().filter(|(_, members)| members.len() >= FEWEST_SESSIONS)
    {
        // Each limit may pass over this many of them.
        let share = request.max_false_alarms_pct / 100.0 / BUDGETS.len() as f64;
        let outliers = ((share * (members.len() + 1) as f64) as usize)
            .saturating_sub(1)
            .min(members.len() - 1);
        for (at, rule) in BUDGETS.iter().enumerate() {
            let mut peaks: Vec<_> = members.iter().map(|course| course.peak(at)).collect();
            peaks.sort_by(|a, b| b.total_cmp(a));
            let wrongly_held = members.iter().filter(|course| marked.contains_key(&course.task));
            let peak = wrongly_held.map(|course| course.peak(at)).fold(peaks[outliers], f64::max);
            if peak > 0.0 {
                let limit = rounded(peak * HEADROOM).max(1.0);
                chosen.values_for(group).insert(
                    rule.setting(),
                    Value::Number(if *rule == Rule::Cost { limit } else { limit.ceil() }),
                );
            }
        }
    }
    for (at, rule) in rules.iter().enumerate().skip(BUDGETS.len()) {
        for course in courses
            .iter()
            .filter(|course| marked.get(&course.task).is_some_and(|it| it.contains(rule)))
        {
            let mut so_far = base.clone();
            so_far.merge(&chosen);
            if course
                .policy(&so_far)
                .limit(rule.setting())
                .is_some_and(|limit| limit <= course.peak(at))
            {
                chosen.values.insert(rule.setting(), Value::Number(course.peak(at) + 1.0));
            }
        }
    }
    if chosen.is_empty() {
        return Ok(None);
    }
    let mut policy = base.clone();
    policy.merge(&chosen);
    let scored: Vec<_> =
        courses.iter().map(|course| course.scored(course.hold(&policy, &rules))).collect();
    let change = |(group, setting, value): (Group, crate::model::policy::Setting, _)| {
        let members =
            courses.iter().zip(&scored).filter(|(course, _)| group.includes(&course.group));
        let score = Scorecard::of(&Vec::from_iter(members.map(|(_, run)| *run)));
        TunedLimit {
            group,
            setting: setting.name().into(),
            limit: setting.unit().show(value),
            score,
        }
    };
    let interrupted = scored.iter().filter(|run| run.held > 0.0).count();
    Ok(Some(Tuning {
        status: Conclusion::Proposed,
        summary: format!(
            "With too few outcomes to tune on, these limits come from {} and {}. They would have interrupted {interrupted} of \
             those sessions.",
            counted(courses.len() as u64, "ordinary session"),
            counted(marked.len() as u64, "false alarm"),
        ),
        max_false_alarms_pct: request.max_false_alarms_pct,
        changes: apply::entries(&chosen).map(change).collect(),
        scores: None,
        policy: policy.to_toml(),
        limits: chosen.to_toml(),
    }))
}
