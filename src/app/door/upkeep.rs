//! Keeping the store up to date and in order.

use std::cell::LazyCell;
use std::ops::Deref;
use std::panic::resume_unwind;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Call, Command, Notice, Problem};
use crate::app::control;
use crate::app::ingest::{self, Pass, Survey};
use crate::app::inspect::{self, Checkup, Finding, GetUsage, UsageReport};
use crate::app::upkeep::{self, Selection};
pub use crate::app::upkeep::{PriceUpdate, Pruned};
use crate::error::Result;
use crate::model::text::figures::counted;
use crate::store::Outlines;

/// Further problems of a catching up are only counted.
const MOST_TOLD: usize = 5;

fn progress<'a>(call: &'a Call<'_>) -> impl Fn(Pass, u64, u64) -> bool + 'a {
    |pass, done, total| {
        call.tell(if pass == Pass::Bodies {
            Notice::StoringBodies(done, total)
        } else {
            Notice::ReadingEvents(done, total)
        });
        call.is_wanted()
    }
}

fn tell_problems(call: &Call<'_>, problems: &[Problem], most: usize) {
    for problem in problems.iter().take(most) {
        call.tell(Notice::Warning(problem.to_string()));
    }
    if problems.len() > most {
        let more = counted((problems.len() - most) as u64, "more problem");
        call.tell(Notice::Warning(format!("{more}; `sb doctor` lists them")));
    }
}

/// Brings the store up to date. Each takes in the ones before it.
#[derive(Clone, Copy, PartialEq, PartialOrd, Serialize, Deserialize)]
pub enum CatchUp {
    /// With the code and the prices.
    Folds,
    /// With the time: requests expire.
    Clock,
    /// With the agents' logs.
    Events,
    /// With their long fields too.
    Bodies,
}

impl Command for CatchUp {
    type Answer = ();
    const LOOSENS_CONTROL_AS: &'static [&'static str] = &[];

    fn carry_out(self, call: &Call<'_>) -> Result<()> {
        self.with_survey(call, &LazyCell::new(|| Survey::take(call.setup())))
    }
}

impl CatchUp {
    fn with_survey(self, call: &Call<'_>, survey: &impl Deref<Target = Survey>) -> Result<()> {
        let context = call.context()?;
        ingest::refresh_folds(context)?;
        if self >= Self::Events || context.store.is_behind() {
            match ingest::catch_up(context, survey, &progress(call)) {
                Ok(mut report) => {
                    report.problems.retain(Problem::is_lasting);
                    tell_problems(call, &report.problems, MOST_TOLD);
                }
                // A store that takes nothing new can still be read.
                Err(error) => {
                    call.tell(Notice::Warning(format!("what follows may be out of date: {error}")));
                    return Ok(());
                }
            }
        }
        if self >= Self::Clock
            && let Err(error) =
                control::settle(context).and_then(|()| control::courier::summon(context))
        {
            call.tell(Notice::Warning(error.to_string()));
        }
        if self >= Self::Bodies {
            ingest::catch_up_bodies(context, survey, &progress(call))?;
        }
        Ok(())
    }
}

/// Catches up and reports, as soon as that can be done. On a large new history it leaves the
/// events to the next catching up.
#[derive(Serialize, Deserialize)]
pub struct ReportFromLogs(pub GetUsage);

impl Command for ReportFromLogs {
    type Answer = UsageReport;
    const LOOSENS_CONTROL_AS: &'static [&'static str] = &[];

    fn carry_out(self, call: &Call<'_>) -> Result<UsageReport> {
        let setup = call.setup();
        let asked = &self.0;
        if asked.is_by_tool() {
            CatchUp::Bodies.carry_out(call)?;
            return inspect::report(call.context()?, asked);
        }
        std::thread::scope(|scope| {
            let surveyor = scope.spawn(|| Survey::take(setup));
            let context = call.context()?;
            let store = &context.store;
            let report_with = |outlines: Option<&Outlines>| {
                let outlines = outlines.map(Outlines::all).transpose()?.unwrap_or_default();
                store.with_outlines(outlines, || inspect::report(context, asked))
            };
            // Often the logs hold nothing new, and then the report that is made meanwhile stands.
            let earlier = ingest::earlier_outlines(context).unwrap_or_default();
            let had_outlines = earlier.is_some();
            let version = store.version()?;
            let meanwhile = report_with(earlier.as_ref());
            let survey = surveyor.join().unwrap_or_else(|panic| resume_unwind(panic));
            // If that fails, the usual way says what is wrong.
            let ahead = run_ahead(call, &survey, earlier).unwrap_or_default();
            let (outlines, is_stale) = match ahead {
                Some((outlines, has_grown)) => (Some(outlines), has_grown || !had_outlines),
                None => {
                    CatchUp::Events.with_survey(call, &&survey)?;
                    (None, had_outlines)
                }
            };
            match meanwhile {
                Ok(report) if !is_stale && store.version()? == version => Ok(report),
                _ => report_with(outlines.as_ref()),
            }
        })
    }
}

/// Brings usage alone up to date, where that pays. Returns the outlines, and whether they have grown.
fn run_ahead(
    call: &Call<'_>,
    survey: &Survey,
    earlier: Option<Outlines>,
) -> Result<Option<(Outlines, bool)>> {
    let context = call.context()?;
    if !ingest::may_run_ahead(context, survey)? {
        return Ok(None);
    }
    ingest::refresh_folds(context)?;
    let outlines = if earlier.is_some() { earlier } else { context.store.outlines()? };
    let Some(outlines) = outlines else { return Ok(None) };
    let met = ingest::read_usage(context, &outlines, survey, &progress(call))?;
    let has_grown = met.is_some();
    let mut problems = ingest::catch_up_unskimmed(context, survey, &progress(call))?.problems;
    problems.extend(met.into_iter().flatten());
    problems.retain(Problem::is_lasting);
    tell_problems(call, &problems, MOST_TOLD);
    Ok(Some((outlines, has_grown)))
}

/// Indexes history for search, for as long as the caller waits.
#[derive(Serialize, Deserialize)]
pub struct Index;

impl Command for Index {
    /// The percent that is indexed, unless that is all.
    type Answer = Option<u8>;
    const LOOSENS_CONTROL_AS: &'static [&'static str] = &[];

    fn carry_out(self, call: &Call<'_>) -> Result<Option<u8>> {
        ingest::complete_index(call.context()?, &|percent| {
            call.tell(Notice::Indexing(percent));
            call.is_wanted()
        })
    }
}

/// Reads history from these files and folders, or with none from wherever the agents keep it.
#[derive(Serialize, Deserialize)]
pub struct Import(pub Vec<PathBuf>);

#[derive(Serialize, Deserialize)]
pub struct Imported {
    /// Logs looked at, and how many of them had anything new.
    pub files: usize,
    pub files_read: usize,
    pub bytes_read: u64,
    pub events: u64,
    /// Top-level sessions that gained events.
    pub sessions: usize,
    pub problems: Vec<Problem>,
}

impl Command for Import {
    type Answer = Imported;
    const LOOSENS_CONTROL_AS: &'static [&'static str] = &[];

    fn carry_out(self, call: &Call<'_>) -> Result<Imported> {
        let ingest::Report { files, files_read, bytes_read, events, sessions, problems, .. } =
            ingest::import(call.context()?, &self.0, &progress(call))?;
        tell_problems(call, &problems, 10 * MOST_TOLD);
        Index.carry_out(call)?;
        Ok(Imported { files, files_read, bytes_read, events, sessions: sessions.len(), problems })
    }
}

/// Runs every check of the installation.
#[derive(Serialize, Deserialize)]
pub struct Examine {
    /// Check all of the store for damage, however large.
    pub is_thorough: bool,
    /// First work out again all that is derived from the events.
    pub rebuilds: bool,
    pub reads_logs: bool,
}

impl Command for Examine {
    type Answer = Vec<Finding>;
    const LOOSENS_CONTROL_AS: &'static [&'static str] = &[];

    fn carry_out(self, call: &Call<'_>) -> Result<Vec<Finding>> {
        let context = call.context()?;
        let mut fresh_problems = Vec::new();
        if self.rebuilds {
            upkeep::rebuild(context)?;
        }
        if self.reads_logs {
            // Whatever keeps it from catching up is for the checks to name.
            match ingest::catch_up(context, &Survey::take(&context.setup), &progress(call)) {
                Ok(report) => fresh_problems = report.problems,
                Err(error) => call.tell(Notice::Warning(error.to_string())),
            }
        }
        Ok(inspect::doctor(&Checkup {
            context,
            fresh_problems,
            is_thorough: self.is_thorough || self.rebuilds,
        }))
    }
}

/// Deletes for good each session that any of these picks.
#[derive(Serialize, Deserialize)]
pub struct Prune {
    pub older_than: Option<Duration>,
    /// The oldest go until the store is about this size.
    pub most_bytes: Option<u64>,
    pub sessions: Vec<String>,
    pub is_dry_run: bool,
}

impl Command for Prune {
    type Answer = Pruned;
    /// A session's pause and its spending go with it.
    const LOOSENS_CONTROL_AS: &'static [&'static str] = &["prune"];

    fn carry_out(self, call: &Call<'_>) -> Result<Pruned> {
        let context = call.context()?;
        let before = |age: Duration| {
            context.now().minus_millis(age.as_millis().try_into().unwrap_or(u64::MAX))
        };
        let selection = Selection {
            last_active_before: self.older_than.map(before),
            most_bytes: self.most_bytes,
            sessions: self.sessions,
        };
        upkeep::prune(context, &selection, self.is_dry_run)
    }
}

/// Copies the store into this new folder.
#[derive(Serialize, Deserialize)]
pub struct BackUp(pub PathBuf);

impl Command for BackUp {
    /// The copies.
    type Answer = Vec<PathBuf>;
    const LOOSENS_CONTROL_AS: &'static [&'static str] = &[];

    fn carry_out(self, call: &Call<'_>) -> Result<Self::Answer> {
        upkeep::back_up(call.context()?, &self.0)
    }
}

/// Takes a newer price table from this file or address, or else from where it is published.
#[derive(Serialize, Deserialize)]
pub struct UpdatePrices(pub Option<String>);

impl Command for UpdatePrices {
    type Answer = PriceUpdate;
    const LOOSENS_CONTROL_AS: &'static [&'static str] = &["prices update"];

    fn carry_out(self, call: &Call<'_>) -> Result<PriceUpdate> {
        upkeep::update_prices(call.context()?, self.0.as_deref())
    }
}

/// Has the exporter send everything again.
#[derive(Serialize, Deserialize)]
pub struct RewindExport;

impl Command for RewindExport {
    type Answer = ();
    const LOOSENS_CONTROL_AS: &'static [&'static str] = &[];

    fn carry_out(self, call: &Call<'_>) -> Result<()> {
        crate::app::export::otlp::rewind(call.context()?)
    }
}
