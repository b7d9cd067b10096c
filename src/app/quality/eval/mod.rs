//! Runs suites of expectations about sessions, and notices what got worse.

mod check;
mod junit;
mod suite;

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde::{Deserialize, Serialize};

pub use self::junit::junit;
pub use self::suite::add_fault;
use self::suite::{Case, Suite};
use super::candidate::Candidate;
use super::improve::{self, Sightings, Stance};
use super::runs::RunFilter;
use super::scratch::Scratch;
use crate::app::context::Context;
use crate::error::{Error, Result};
use crate::model::event::stable_hash;
use crate::model::text::figures::counted;
use crate::store::SessionRow;
use crate::store::quality::{Filed, Shelf};

/// The suite that the accepted faults make.
const ACCEPTED: &str = "accepted-faults";

#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
pub struct CaseResult {
    pub name: String,
    pub passed: bool,
    pub session_id: Option<String>,
    pub failures: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
pub struct SuiteResult {
    pub suite: String,
    pub passed: usize,
    pub failed: usize,
    /// The cases that passed the last time and fail now, and the reverse.
    pub regressions: Vec<String>,
    pub fixed: Vec<String>,
    pub cases: Vec<CaseResult>,
}

/// Runs the suites in `files`, or with none the accepted faults. Every file is read before any case runs.
pub fn run(context: &Context, files: &[PathBuf]) -> Result<Vec<Filed<SuiteResult>>> {
    let suites = match files {
        [] => vec![accepted_faults(context)?],
        files => files.iter().map(|file| Suite::read(file)).collect::<Result<_>>()?,
    };
    let candidates: Vec<_> = suites.iter().map(candidate).collect::<Result<_>>()?;
    suites
        .iter()
        .zip(&candidates)
        .map(|(suite, candidate)| run_suite(context, suite, candidate))
        .collect()
}

/// The newest first.
pub fn history(context: &Context, most: u32) -> Result<Vec<Filed<SuiteResult>>> {
    super::archive(context)?.newest(Shelf::Evals, None, most)
}

/// One result, or the latest.
pub fn report(context: &Context, id: Option<i64>) -> Result<Filed<SuiteResult>> {
    let found = match id {
        Some(id) => super::archive(context)?.by_id(Shelf::Evals, id)?,
        None => history(context, 1)?.pop(),
    };
    found.ok_or_else(|| Error::NotFound("no such result; `sb eval list` shows them".into()))
}

fn accepted_faults(context: &Context) -> Result<Suite> {
    let decisions = improve::decisions(context)?;
    let cases: Vec<_> = decisions
        .iter()
        .filter(|it| it.body.status == Stance::Accepted)
        .map(Case::of_fault)
        .collect();
    if cases.is_empty() {
        return Err(Error::Invalid(
            "there is nothing to run; name a suite file, or accept a fault with `sb improve`"
                .into(),
        ));
    }
    Ok(Suite { name: ACCEPTED.into(), folder: PathBuf::new(), policy: None, cases })
}

/// A suite is judged alike on every machine, so nothing that a user set applies to it.
fn candidate(suite: &Suite) -> Result<Candidate> {
    let built_in = || Ok(Candidate { instead: Some(Default::default()), ..Candidate::default() });
    suite
        .policy
        .as_ref()
        .map_or_else(built_in, |path| Candidate::from_file(&suite.folder.join(path)))
}

fn run_suite(
    context: &Context,
    suite: &Suite,
    candidate: &Candidate,
) -> Result<Filed<SuiteResult>> {
    let names_faults = suite.cases.iter().any(|case| case.fault.is_some());
    let sightings = if names_faults {
        improve::sight(context, &RunFilter::default())?
    } else {
        Sightings::new()
    };
    let result = |case: &Case| {
        let outcome = match &case.fault {
            Some(fault) => Ok((None, came_back(&sightings, fault, case))),
            None => run_case(context, suite, case, candidate),
        };
        // A case that cannot be run fails, and the others still run.
        let (session_id, failures) =
            outcome.unwrap_or_else(|error| (None, vec![error.to_string()]));
        CaseResult { name: case.name.clone(), passed: failures.is_empty(), session_id, failures }
    };
    let cases: Vec<_> = suite.cases.iter().map(result).collect();
    let archive = super::archive(context)?;
    let last = archive.newest::<SuiteResult>(Shelf::Evals, Some(&suite.name), 1)?;
    let turned = |passed: bool| {
        let was_other = |case: &CaseResult| {
            last.iter()
                .flat_map(|last| &last.body.cases)
                .any(|was| was.name == case.name && was.passed != passed)
        };
        cases
            .iter()
            .filter(|case| case.passed == passed && was_other(case))
            .map(|case| case.name.clone())
            .collect()
    };
    let passed = cases.iter().filter(|case| case.passed).count();
    let regressions = turned(false);
    let fixed = turned(true);
    let result = SuiteResult {
        suite: suite.name.clone(),
        passed,
        failed: cases.len() - passed,
        regressions,
        fixed,
        cases,
    };
    archive.file(Shelf::Evals, &suite.name, context.now(), result)
}

fn came_back(sightings: &Sightings, fault: &str, case: &Case) -> Vec<String> {
    let since = sightings
        .get(fault)
        .into_iter()
        .flatten()
        .map(|(_, it)| it)
        .filter(|it| Some(it.at) > case.after);
    let latest = since.clone().max_by_key(|sighting| sighting.at).map(|latest| {
        format!(
            "It came back {}, last in {} at event {}.",
            counted(since.count() as u64, "time"),
            latest.session_id,
            latest.seq
        )
    });
    latest.into_iter().collect()
}

/// The session that the case looked at, and the expectations that it did not meet.
fn run_case(
    context: &Context,
    suite: &Suite,
    case: &Case,
    candidate: &Candidate,
) -> Result<(Option<String>, Vec<String>)> {
    let scratch = (case.file.is_some() || case.script.is_some())
        .then(|| Scratch::beside(context))
        .transpose()?;
    let stage = scratch.as_ref().map_or(context, |scratch| &scratch.context);
    let row = match case {
        Case { file: Some(file), .. } => import_one(stage, &suite.folder.join(file))?,
        Case { script: Some(file), .. } => {
            super::script::perform_on(stage, context, candidate, &suite.folder.join(file))?.0
        }
        Case { command: Some(command), .. } => supervise(context, suite, &case.name, command)?,
        _ => stage
            .store
            .root_of(stage.store.find_session(case.session.as_deref().unwrap_or_default())?)?,
    };
    Ok((Some(row.id.clone()), check::failures(stage, &row, case, candidate)?))
}

fn import_one(stage: &Context, path: &Path) -> Result<SessionRow> {
    let report = crate::app::ingest::import(stage, &[path.to_owned()], &|_, _, _| true)?;
    let mut rows = stage.store.recent_sessions(Some(2))?;
    let last = rows.pop();
    let only = if rows.is_empty() { last } else { None };
    only.ok_or_else(|| {
        let cause = report
            .problems
            .first()
            .map_or("a case's file must hold exactly one session", |problem| &problem.cause);
        Error::Invalid(format!("{}: {cause}", path.display()))
    })
}

/// Runs a command under `sb run`, in the suite's folder. Its output goes to stderr, since stdout is the report's.
fn supervise(
    context: &Context,
    suite: &Suite,
    name: &str,
    command: &[String],
) -> Result<SessionRow> {
    let unique =
        [&suite.name, name, &context.now().to_string(), &context.store.last_seq()?.to_string()];
    let id = format!("eval-{:012x}", stable_hash(&unique) >> 16);
    let paths = &context.setup.paths;
    let program = std::env::current_exe().map_err(Error::file("find", Path::new("sb")))?;
    let mut sb = Command::new(&program);
    sb.env("SB_COCKPIT_DIR", &paths.state_dir)
        .envs(paths.config_file.exists().then_some(("SB_COCKPIT_CONFIG", &paths.config_file)));
    // Nobody is there to approve, and a pause would never end, so the case's own limits judge it afterwards.
    sb.args(["run", "--session", &id, "--action", "warn", "--"])
        .args(command)
        .current_dir(Path::new(".").join(&suite.folder));
    let status = sb
        .stdin(Stdio::null())
        .stdout(std::io::stderr())
        .status()
        .map_err(Error::file("run", &program))?;
    context.store.session(&id)?.ok_or_else(|| {
        Error::Invalid(format!("`{}` could not be started ({status})", command.join(" ")))
    })
}
