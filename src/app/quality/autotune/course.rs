//! One replay of a labelled run, kept so that any value of a tuned limit can be tried without another.

use std::ops::ControlFlow;

use crate::app::context::Context;
use crate::app::inspect::each_session;
use crate::app::quality::candidate::{Candidate, PolicyFollower, Trial};
use crate::app::quality::replay::play;
use crate::app::quality::score::Scored;
use crate::error::Result;
use crate::model::health::{Family, Rule, figures};
use crate::model::policy::{Group, Layer, Policy, Source, Value};
use crate::store::SessionRow;

pub struct Course {
    pub group: Group,
    pub task: String,
    pub solved: bool,
    pub steps: u64,
    /// Where the limits that are not tuned hold it.
    pub held_anyway: Option<u64>,
    /// For each tuned rule, every new high of its figure with the step that reached it.
    pub highs: Vec<Vec<(f64, u64)>>,
}

impl Course {
    pub fn peak(&self, rule: usize) -> f64 {
        self.highs[rule].last().map_or(0.0, |(figure, _)| *figure)
    }

    pub fn reaches(&self, rule: usize, limit: f64) -> Option<u64> {
        let highs = &self.highs[rule];
        highs.get(highs.partition_point(|(figure, _)| *figure < limit)).map(|(_, step)| *step)
    }

    pub fn policy(&self, layer: &Layer) -> Policy {
        Policy::default().under_for(layer, Source::Default, std::slice::from_ref(&self.group))
    }

    /// The step at which `layer` holds it.
    pub fn hold(&self, layer: &Layer, rules: &[Rule]) -> Option<u64> {
        let policy = self.policy(layer);
        let holds = rules
            .iter()
            .enumerate()
            .filter_map(|(at, rule)| self.reaches(at, policy.limit(rule.setting())?));
        holds.chain(self.held_anyway).min()
    }

    pub fn scored(&self, hold: Option<u64>) -> Scored<'_> {
        let steps_after = hold.map_or(0, |step| self.steps.saturating_sub(step)) as f64;
        Scored {
            task: &self.task,
            solved: self.solved,
            steps: self.steps,
            held: hold.is_some().into(),
            steps_after,
        }
    }
}

/// The courses of the runs for which `outcome` gives a task and whether it was solved, in an order that does not
/// depend on the store's.
pub fn chart(
    context: &Context,
    base: &Layer,
    rules: &[Rule],
    outcome: impl Fn(&Family) -> Option<(String, bool)> + Sync,
) -> Result<Vec<Course>> {
    let limits = Layer {
        values: rules.iter().map(|rule| (rule.setting(), Value::Off)).collect(),
        ..Layer::default()
    };
    let candidate = Candidate { instead: Some((String::new(), base.clone())), limits };
    let trial = Trial::new(&context.store, &candidate)?;
    let mut rows = context.store.recent_sessions(None)?;
    rows.sort_by(|a, b| a.id.cmp(&b.id));
    let courses = each_session(context, &rows, |context, row| {
        outcome(&context.store.family(row)?)
            .map(|outcome| course(context, row, outcome, &trial, rules))
            .transpose()
    })?;
    Ok(courses.into_iter().flatten().collect())
}

fn course(
    context: &Context,
    row: &SessionRow,
    (task, solved): (String, bool),
    trial: &Trial,
    rules: &[Rule],
) -> Result<Course> {
    let watched = [rules, &[Rule::Steps]].concat();
    let mut follower = PolicyFollower::default();
    let mut now = vec![0.0; watched.len()];
    let mut highs = vec![Vec::<(f64, u64)>::new(); rules.len()];
    let mut held_anyway = None;
    let played = play(&context.store, row, |moment| {
        let judge = follower.at(moment, trial);
        figures(moment.family, &judge.policy, moment.now, &watched, &mut now);
        let step = now[rules.len()] as u64;
        for (highs, figure) in highs.iter_mut().zip(&now) {
            if *figure > highs.last().map_or(0.0, |(high, _)| *high) {
                highs.push((*figure, step));
            }
        }
        if held_anyway.is_none() && !judge.verdict(moment.family, moment.now).is_empty() {
            held_anyway = Some(step);
        }
        ControlFlow::Continue(())
    })?;
    let group = played.family.state.about.group();
    let steps = played.family.spend().total().responses;
    Ok(Course { group, task, solved, steps, held_anyway, highs })
}
