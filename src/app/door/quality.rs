//! Judging history: outcomes, gates, evals, recurring faults, simulations and tunings.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Call, Command, Filed, Notice, Query};
use crate::app::inspect::{Page, PageRequest};
use crate::app::quality::autotune::{self, Application, Tuning};
use crate::app::quality::eval::{self, SuiteResult};
use crate::app::quality::gate::{self, RunLimits, TurnLimits, Verdict};
use crate::app::quality::improve::{self, Decision, Fault, Stance};
use crate::app::quality::labels::{self, Labelled};
use crate::app::quality::runs::{self, RunFilter, RunRecord};
use crate::app::quality::script::{self, Performance};
use crate::app::quality::simulate::{self, Comparison, ReplaySelection, Simulation, Totals};
use crate::app::quality::summary::{self, Summary};
use crate::app::quality::{Candidate, Topic, WorkRecord};
use crate::error::Result;
use crate::sources::secondbrain::work::work_records;

/// None of these queries needs more than one call of its use case.
macro_rules! queries {
    ($($(#[$doc:meta])* $name:ident($($field:ident: $kind:ty),*) -> $answer:ty = $use_case:expr;)*) => {$(
        $(#[$doc])*
        #[derive(Serialize, Deserialize)]
        pub struct $name { $(pub $field: $kind),* }

        impl Query for $name {
            type Answer = $answer;

            fn answer(self, call: &Call<'_>) -> Result<$answer> {
                $use_case(call.context()?, $(self.$field),*)
            }
        }
    )*};
}

queries! {
    GetSummary(filter: RunFilter) -> Summary = |context, filter| summary::summary(context, &filter);
    /// The latest first.
    ListRuns(filter: RunFilter, most: Option<usize>) -> Vec<RunRecord> = |context, filter, most| runs::runs(context, &filter, most);
    PageRuns(page: PageRequest) -> Page<RunRecord> = |context, page| runs::page(context, &page);
    /// The costliest first.
    ListFaults(filter: RunFilter) -> Vec<Fault> = |context, filter| improve::faults(context, &filter);
    GetFault(fault: String) -> Fault = |context, fault: String| improve::find(context, &fault);
    /// One result, or the latest.
    GetEval(id: Option<i64>) -> Filed<SuiteResult> = eval::report;
    GetTuning(id: Option<i64>) -> Filed<Tuning> = autotune::report;
    GetAppliedTuning() -> Option<Filed<Application>> = autotune::applied;
    /// The newest first, like the three below.
    ListVerdicts(most: u32) -> Vec<Filed<Verdict>> = gate::history;
    ListEvals(most: u32) -> Vec<Filed<SuiteResult>> = eval::history;
    ListSimulations(most: u32) -> Vec<Filed<Totals>> = simulate::history;
    ListTunings(most: u32) -> Vec<Filed<Tuning>> = autotune::history;
    /// What a policy would have done to stored sessions.
    Simulate(candidate: Candidate, selection: ReplaySelection) -> Simulation =
        |context, candidate, selection| simulate::simulate(context, &candidate, &selection);
    Compare(candidate: Candidate, against: Candidate, selection: ReplaySelection) -> Comparison =
        |context, candidate, against, selection| simulate::compare(context, &candidate, &against, &selection);
    /// Plays a scripted conversation through the real gate, on a throw-away store.
    PlayScript(candidate: Candidate, script: PathBuf) -> Performance =
        |context, candidate, script: PathBuf| script::perform(context, &candidate, &script);
}

/// What SecondBrain has on record about a topic. A fault there is only a warning.
#[derive(Serialize, Deserialize)]
pub struct ListSecondBrainRecords(pub Topic);

impl Query for ListSecondBrainRecords {
    type Answer = Vec<WorkRecord>;

    fn answer(self, call: &Call<'_>) -> Result<Self::Answer> {
        Ok(work_records(&call.setup().environment, self.0).unwrap_or_else(|cause| {
            call.tell(Notice::Warning(cause));
            Vec::new()
        }))
    }
}

#[derive(Serialize, Deserialize)]
pub struct RecordSimulation(pub Totals);

impl Command for RecordSimulation {
    type Answer = ();
    const LOOSENS_CONTROL_AS: &'static [&'static str] = &[];

    fn carry_out(self, call: &Call<'_>) -> Result<()> {
        simulate::record(call.context()?, &self.0)
    }
}

/// Judges recent work, and records the verdict.
#[derive(Serialize, Deserialize)]
pub enum Judge {
    Turns { latest: usize, limits: TurnLimits },
    Runs { filter: RunFilter, turn_limits: TurnLimits, limits: RunLimits },
}

impl Command for Judge {
    type Answer = Filed<Verdict>;
    const LOOSENS_CONTROL_AS: &'static [&'static str] = &[];

    fn carry_out(self, call: &Call<'_>) -> Result<Self::Answer> {
        let context = call.context()?;
        match self {
            Self::Turns { latest, limits } => gate::traces_gate(context, latest, &limits),
            Self::Runs { filter, turn_limits, limits } => {
                gate::quality_gate(context, &filter, &turn_limits, &limits)
            }
        }
    }
}

/// Records outcomes.
#[derive(Serialize, Deserialize)]
pub enum Label {
    /// None takes its label away.
    Session {
        session: String,
        solved: Option<bool>,
    },
    Csv(PathBuf),
}

impl Command for Label {
    type Answer = Labelled;
    const LOOSENS_CONTROL_AS: &'static [&'static str] = &[];

    fn carry_out(self, call: &Call<'_>) -> Result<Labelled> {
        match self {
            Self::Session { session, solved } => labels::label(call.context()?, &session, solved),
            Self::Csv(path) => labels::label_from_csv(call.context()?, &path),
        }
    }
}

/// Runs the suites in these files, or with none the accepted faults.
#[derive(Serialize, Deserialize)]
pub struct RunEvals(pub Vec<PathBuf>);

impl Command for RunEvals {
    type Answer = Vec<Filed<SuiteResult>>;
    const LOOSENS_CONTROL_AS: &'static [&'static str] = &[];

    fn carry_out(self, call: &Call<'_>) -> Result<Self::Answer> {
        eval::run(call.context()?, &self.0)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DecideFault {
    pub fault: String,
    pub stance: Stance,
    pub reason: Option<String>,
    /// A suite to which it is added as a case.
    pub suite: Option<PathBuf>,
}

impl Command for DecideFault {
    type Answer = Filed<Decision>;
    const LOOSENS_CONTROL_AS: &'static [&'static str] = &[];

    fn carry_out(self, call: &Call<'_>) -> Result<Self::Answer> {
        let context = call.context()?;
        let fault = improve::find(context, &self.fault)?;
        let filed =
            improve::decide(context, &fault, self.stance, self.reason.as_deref(), &call.actor())?;
        if let Some(suite) = &self.suite {
            eval::add_fault(suite, &filed)?;
        }
        Ok(filed)
    }
}

/// Searches for better limits, and stores the result. It changes no policy.
#[derive(Serialize, Deserialize)]
pub struct Tune(pub autotune::Request);

impl Command for Tune {
    type Answer = Filed<Tuning>;
    const LOOSENS_CONTROL_AS: &'static [&'static str] = &[];

    fn carry_out(self, call: &Call<'_>) -> Result<Self::Answer> {
        autotune::run(call.context()?, &self.0)
    }
}

/// Puts one tuning, or the latest, into the default policy, or takes out the one in force.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum UseTuning {
    Apply { id: Option<i64>, is_forced: bool },
    Revert,
}

impl Command for UseTuning {
    type Answer = Filed<Application>;
    const LOOSENS_CONTROL_AS: &'static [&'static str] = &["autotune apply", "autotune revert"];

    fn carry_out(self, call: &Call<'_>) -> Result<Self::Answer> {
        match self {
            Self::Apply { id, is_forced } => {
                autotune::apply(call.context()?, id, is_forced, &call.actor())
            }
            Self::Revert => autotune::revert(call.context()?, &call.actor()),
        }
    }
}
