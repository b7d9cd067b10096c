//! Tunes limits on labelled history, and checks the tuning on runs that it did not see.

mod apply;
mod course;
mod ordinary;
mod search;

use std::collections::{BTreeSet, HashMap};

use serde::{Deserialize, Serialize};

pub use self::apply::{Application, applied, apply, revert};
use self::course::Course;
use self::search::LimitSearch;
use super::score::{Estimate, Scorecard, Scored, gain};
use crate::app::context::Context;
use crate::error::{Error, Result};
use crate::model::event::words;
use crate::model::health::Rule;
use crate::model::policy::{Group, Layer, Setting};
use crate::store::quality::{Filed, Shelf};

const FOLDS: usize = 5;
const REPEATS: u64 = 5;
const FEWEST_RUNS: usize = 20;
const FEWEST_TASKS: usize = 2 * FOLDS;

/// The limits that can be tuned. Every one more is another chance to fit noise, so the first four are the usual ones.
pub const TUNABLE: &[Rule] = &[
    Rule::Steps,
    Rule::Fruitless,
    Rule::FailedEdits,
    Rule::Unparsable,
    Rule::FailedTools,
    Rule::UndoneEdits,
    Rule::Pages,
    Rule::Tokens,
    Rule::ProcessedTokens,
];
const USUALLY_TUNED: usize = 4;

words! {
    /// The narrowest groups that get limits of their own.
    Detail { Nothing = "none", Agent = "agent", Model = "model", Project = "project" }
}

words! {
    Conclusion {
        Tuned = "tuned",
        /// On runs that it did not see, the tuning went past the allowance.
        Unconfirmed = "unconfirmed",
        /// From ordinary sessions, as too few have an outcome.
        Proposed = "proposed",
        NoChange = "no_change",
        TooLittleHistory = "too_little_history",
    }
}

#[derive(Serialize, Deserialize)]
pub struct Request {
    pub max_false_alarms_pct: f64,
    pub detail: Detail,
    /// Empty for the usual ones.
    pub rules: Vec<Rule>,
    /// Start with the tuned limits off, not at their present values.
    pub from_scratch: bool,
}

/// One limit that the tuning sets, and what the whole policy does to that group's runs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TunedLimit {
    #[serde(flatten)]
    pub group: Group,
    pub setting: String,
    pub limit: String,
    pub score: Scorecard,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Scores {
    /// The policy that it started from, on all runs.
    pub before: Scorecard,
    /// The winner on the runs that it was tuned on, which flatters it.
    pub tuned_on: Scorecard,
    /// The same search, judged each time on tasks that it did not see.
    pub held_out: Scorecard,
    pub held_out_gain: Option<Estimate>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tuning {
    pub status: Conclusion,
    pub summary: String,
    pub max_false_alarms_pct: f64,
    pub changes: Vec<TunedLimit>,
    #[serde(flatten)]
    pub scores: Option<Scores>,
    /// A policy file: the default policy with the changes.
    pub policy: String,
    /// The changes alone, as a policy file.
    pub limits: String,
}

/// Takes a setting's name as people type it.
pub fn tunable(typed: &str) -> Result<Rule, String> {
    let setting = Setting::named(typed)?;
    TUNABLE.iter().copied().find(|rule| rule.setting() == setting).ok_or_else(|| {
        format!(
            "these can be tuned: {}",
            TUNABLE.iter().map(|rule| rule.setting().name()).collect::<Vec<_>>().join(", ")
        )
    })
}

/// Stores the result and changes no policy.
pub fn run(context: &Context, request: &Request) -> Result<Filed<Tuning>> {
    let rules = if request.rules.is_empty() { &TUNABLE[..USUALLY_TUNED] } else { &request.rules };
    let base = apply::untuned_default(context)?;
    let labels = super::labels::Labels::load(context)?;
    let false_alarms = ordinary::false_alarms(context)?;
    let courses = course::chart(context, &base, rules, |family| match labels.of(family) {
        Some(outcome) => Some((outcome.task, outcome.solved)),
        None => {
            false_alarms.contains_key(&family.state.id).then(|| (family.state.id.clone(), true))
        }
    })?;
    let tuning = match shortfall(&courses, request.max_false_alarms_pct) {
        Some(summary) => ordinary::propose(context, &base, request)?.unwrap_or_else(|| Tuning {
            status: Conclusion::TooLittleHistory,
            summary,
            max_false_alarms_pct: request.max_false_alarms_pct,
            changes: Vec::new(),
            scores: None,
            policy: base.to_toml(),
            limits: String::new(),
        }),
        None => tune(
            &LimitSearch::new(
                &courses,
                rules,
                &base,
                request.max_false_alarms_pct / 100.0,
                request.detail,
            ),
            request,
        ),
    };
    super::archive(context)?.file(Shelf::Tunings, "", context.now(), tuning)
}

/// One tuning, or the latest.
pub fn report(context: &Context, id: Option<i64>) -> Result<Filed<Tuning>> {
    let found = match id {
        Some(id) => super::archive(context)?.by_id(Shelf::Tunings, id)?,
        None => history(context, 1)?.pop(),
    };
    found.ok_or_else(|| {
        Error::NotFound(
            "no such tuning; `sb autotune run` makes one, and `sb autotune status` lists them"
                .into(),
        )
    })
}

/// The newest first.
pub fn history(context: &Context, most: u32) -> Result<Vec<Filed<Tuning>>> {
    super::archive(context)?.newest(Shelf::Tunings, None, most)
}

fn shortfall(courses: &[Course], allowance_pct: f64) -> Option<String> {
    let solved = courses.iter().filter(|course| course.solved).count();
    let unsolved = courses.len() - solved;
    let tasks = tasks(courses).len();
    // With fewer, a single false alarm is past the allowance.
    let needed = FEWEST_RUNS.max((100.0 / allowance_pct).ceil() as usize);
    (solved < needed || unsolved < FEWEST_RUNS || tasks < FEWEST_TASKS).then(|| {
        format!(
            "Too little history: {solved} solved and {unsolved} unsolved runs on {tasks} tasks. An allowance of \
             {allowance_pct}% needs {needed} solved and {FEWEST_RUNS} unsolved on {FEWEST_TASKS} tasks. \
             Record outcomes with `sb quality label`, or come back after 20 sessions of one agent."
        )
    })
}

fn tasks(courses: &[Course]) -> Vec<&str> {
    courses.iter().map(|course| course.task.as_str()).collect::<BTreeSet<_>>().into_iter().collect()
}

fn score<'a>(search: &LimitSearch<'a>, chosen: &Layer) -> Vec<Scored<'a>> {
    let layer = search.over_base(chosen);
    search.courses.iter().map(|course| course.scored(course.hold(&layer, search.rules))).collect()
}

/// Each run under limits that were chosen without its task, averaged over several splits.
fn cross_validate<'a>(search: &LimitSearch<'a>, from_scratch: bool) -> Vec<Scored<'a>> {
    let mut means: Vec<_> = search.courses.iter().map(|course| course.scored(None)).collect();
    let mut tasks = tasks(search.courses);
    for repeat in 0..REPEATS {
        fastrand::Rng::with_seed(repeat).shuffle(&mut tasks);
        let fold_of: HashMap<_, _> =
            tasks.iter().enumerate().map(|(at, task)| (*task, at % FOLDS)).collect();
        let folds: Vec<_> = means.iter().map(|run| fold_of[run.task]).collect();
        for fold in 0..FOLDS {
            let scored = score(search, &search.choose(|at| folds[at] != fold, from_scratch));
            for at in (0..means.len()).filter(|at| folds[*at] == fold) {
                means[at].held += scored[at].held / REPEATS as f64;
                means[at].steps_after += scored[at].steps_after / REPEATS as f64;
            }
        }
    }
    means
}

fn tune(search: &LimitSearch, request: &Request) -> Tuning {
    let chosen = search.choose(|_| true, request.from_scratch);
    let before = score(search, &Layer::default());
    let tuned_on = score(search, &chosen);
    let held_out = cross_validate(search, request.from_scratch);
    let changes: Vec<_> = apply::entries(&chosen)
        .map(|(group, setting, value)| {
            let members = search
                .courses
                .iter()
                .zip(&tuned_on)
                .filter(|(course, _)| group.includes(&course.group));
            let score = Scorecard::of(&members.map(|(_, run)| *run).collect::<Vec<_>>());
            TunedLimit {
                group,
                setting: setting.name().into(),
                limit: setting.unit().show(value),
                score,
            }
        })
        .collect();
    let scores = Scores {
        before: Scorecard::of(&before),
        tuned_on: Scorecard::of(&tuned_on),
        held_out: Scorecard::of(&held_out),
        held_out_gain: gain(&held_out, &before),
    };
    let pct = |estimate: Option<Estimate>| estimate.map_or(0.0, |estimate| estimate.pct);
    let alarms = pct(scores.held_out.false_alarms);
    let saved = pct(scores.held_out.steps_saved);
    let unseen = format!(
        "On tasks that it did not see, it held {alarms:.1}% of solved runs and saved {saved:.1}% of the unsolved runs' steps"
    );
    let (status, summary) = if alarms.max(pct(scores.tuned_on.false_alarms))
        > request.max_false_alarms_pct
    {
        (Conclusion::Unconfirmed, format!("No tuning stayed within the allowance. {unseen}."))
    } else if changes.is_empty() {
        (
            Conclusion::NoChange,
            "No lower limit saves steps within the allowance; the policy stays as it is.".into(),
        )
    } else {
        let promise = match search.kept_back(&|_| true).len() {
            0 => "There are too few solved runs to keep some back, so the allowance is an aim and no guarantee".into(),
            kept => format!(
                "By {kept} solved runs that were kept back, new runs like them are held within the allowance on average"
            ),
        };
        (Conclusion::Tuned, format!("{unseen}. {promise}."))
    };
    Tuning {
        status,
        summary,
        max_false_alarms_pct: request.max_false_alarms_pct,
        changes,
        scores: Some(scores),
        policy: search.over_base(&chosen).to_toml(),
        limits: chosen.to_toml(),
    }
}
