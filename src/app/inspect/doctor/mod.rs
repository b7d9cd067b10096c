//! What may be wrong with this installation. To add a check, write a function and list it in `CHECKS`.

mod gaps;

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Calendar, Grouping, UsageQuery};
use crate::app::context::{Context, Setup};
use crate::app::ingest;
use crate::app::install;
use crate::error::Result;
use crate::model::event::words;
use crate::model::text::figures::counted;
use crate::model::text::shell_word;
use crate::sources::{SOURCES, secondbrain};
use crate::store::{LockName, Problem, ProblemKind};

/// Prices change every few months.
const STALE_PRICES_MS: u64 = 180 * 86_400_000;
/// Reading all of a larger one takes seconds.
const LARGE_STORE_BYTES: u64 = 200 << 20;

type Check = fn(&Checkup<'_>) -> Result<Vec<Finding>>;

const CHECKS: &[(Topic, Check)] = &[
    (Topic::Sources, sources),
    (Topic::Sources, gaps::unread_folders),
    (Topic::Records, records),
    (Topic::Records, gaps::unread_sessions),
    (Topic::Records, gaps::uncounted_usage),
    (Topic::Prices, prices),
    (Topic::Hooks, hooks),
    (Topic::Store, store),
    (Topic::Control, enforcement),
];

words! {
    #[derive(Default)]
    Topic {
        #[default]
        Sources = "sources",
        Records = "records",
        Prices = "prices",
        Hooks = "hooks",
        Store = "store",
        Control = "control",
    }
}

pub struct Checkup<'a> {
    pub context: &'a Context,
    /// What the reading just before met, some of which is never stored.
    pub fresh_problems: Vec<Problem>,
    /// Read all of the store, however large.
    pub is_thorough: bool,
}

words! {
    #[derive(Default)]
    Level {
        #[default]
        Ok = "ok",
        /// Something is not set up, and need not be.
        Note = "note",
        /// A figure may be incomplete.
        Warning = "warning",
        /// Something that was set up does not work.
        Error = "error",
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct Finding {
    pub check: Topic,
    pub level: Level,
    pub message: String,
    pub fix: Option<String>,
    #[serde(flatten)]
    pub problem: Option<Problem>,
}

impl Finding {
    fn ok(message: String) -> Self {
        Self { message, ..Self::default() }
    }

    fn new(level: Level, message: String, fix: impl Into<String>) -> Self {
        Self { level, message, fix: Some(fix.into()), ..Self::default() }
    }
}

/// A check that cannot run is a finding too, and does not stop the others.
pub fn doctor(checkup: &Checkup<'_>) -> Vec<Finding> {
    let run = |(check, run): &(Topic, Check)| {
        let failed =
            |error: crate::Error| Finding { level: Level::Error, ..Finding::ok(error.to_string()) };
        let check = *check;
        let findings = run(checkup).unwrap_or_else(|error| vec![failed(error)]);
        findings.into_iter().map(move |finding| Finding { check, ..finding })
    };
    CHECKS.iter().flat_map(run).collect()
}

fn sources(checkup: &Checkup<'_>) -> Result<Vec<Finding>> {
    let folders = ingest::watched_folders(&checkup.context.setup);
    let mut findings = Vec::new();
    for source in SOURCES {
        let own = || folders.iter().filter(|folder| folder.source.name() == source.name());
        let before = findings.len();
        for folder in own() {
            let title = source.title();
            let place = folder.path.display();
            match (
                folder.path.is_dir().then(|| folder.path.read_dir()),
                ingest::logs_in(std::slice::from_ref(folder)).len(),
            ) {
                (Some(Err(error)), _) => {
                    findings.push(Finding::new(
                        Level::Error,
                        format!("{title}: {place}: {error}"),
                        "make it readable",
                    ));
                }
                (_, 0) => {}
                (_, logs) => findings.push(Finding::ok(format!(
                    "{title}: {} at {place}",
                    counted(logs as u64, "log")
                ))),
            }
        }
        if let Some(usual) = own().next()
            && findings.len() == before
        {
            let message = format!("{}: no logs at {}", source.title(), usual.path.display());
            findings.push(Finding::new(
                Level::Note,
                message,
                "if they are elsewhere, run `sb import PATH`",
            ));
        }
    }
    Ok(findings)
}

fn records(checkup: &Checkup<'_>) -> Result<Vec<Finding>> {
    let fresh = checkup.fresh_problems.iter().filter(|problem| problem.is_lasting()).cloned();
    let keyed = |problem: Problem| ((problem.path.clone(), problem.cause.clone()), problem);
    let problems: BTreeMap<(PathBuf, String), _> =
        fresh.chain(checkup.context.store.problems()?).map(keyed).collect();
    let finding = |problem: Problem| {
        let (level, fix) = match problem.kind {
            ProblemKind::Repaired => (Level::Note, "none is needed: the record was counted"),
            ProblemKind::UnknownType => {
                (Level::Warning, "upgrade sb, or report the type if this is the latest")
            }
            ProblemKind::Skipped => {
                (Level::Warning, "repair it and run `sb import` on the file; the rest was counted")
            }
            ProblemKind::CutShort | ProblemKind::Unfinished => (
                Level::Warning,
                "none is needed if the agent was killed; the line is read if it ever ends",
            ),
        };
        Finding { problem: Some(problem.clone()), ..Finding::new(level, problem.to_string(), fix) }
    };
    Ok(match problems.is_empty() {
        true => vec![Finding::ok("no record was skipped".into())],
        false => problems.into_values().map(finding).collect(),
    })
}

fn prices(checkup: &Checkup<'_>) -> Result<Vec<Finding>> {
    let context = checkup.context;
    let listed = context.store.prices.listed_on();
    let message = format!("list prices are from {}", listed.utc().date_naive());
    let mut findings = vec![match context.now().millis_since(listed) > STALE_PRICES_MS {
        true => Finding::new(Level::Warning, message, "run `sb prices update`"),
        false => Finding::ok(message),
    }];
    let query = UsageQuery {
        by: Grouping::Model,
        since: None,
        until: None,
        calendar: Calendar::new(Some("UTC"))?,
    };
    let file = context.setup.paths.config_file.display();
    findings.extend(super::usage(context, &query)?.total.unpriced_models.iter().map(|model| {
        if model == super::usage::UNKNOWN {
            let message = "some usage names no model, so its cost is unknown".into();
            return Finding::new(Level::Warning, message, "have its sender give a `model` or a `cost_usd`");
        }
        let fix = format!("add [prices.{model:?}] to {file}, with `input` and `output` in dollars per million tokens, or run `sb prices update`");
        Finding::new(Level::Warning, format!("{model} has no price, so its cost is unknown"), fix)
    }));
    Ok(findings)
}

fn hooks(checkup: &Checkup<'_>) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    for (source, environment) in ingest::environments(&checkup.context.setup) {
        let Some(hooks) = source.hooks() else { continue };
        let is_there = |file: &PathBuf| file.parent().is_some_and(Path::exists);
        let is_used = source.log_folders(&environment).iter().any(|folder| folder.exists())
            || hooks.settings_files(&environment).iter().any(|(file, _)| is_there(file));
        let setup =
            &Setup { environment: environment.into_owned(), ..checkup.context.setup.clone() };
        let broken = |cause: String| Finding {
            level: Level::Error,
            ..Finding::ok(format!("{}: {cause}", source.title()))
        };
        match install::status(setup, source) {
            Err(error) => findings.push(broken(error.to_string())),
            Ok(status) if !status.problems.is_empty() => {
                findings.extend(status.problems.into_iter().map(broken))
            }
            Ok(_) if !is_used => {}
            Ok(status) if status.found.command.is_none() => findings.push(Finding::new(
                Level::Note,
                format!("{}: no hooks, so sb watches it but cannot hold it", source.title()),
                format!("run `sb hooks install {}`", source.name()),
            )),
            Ok(status) => {
                findings.push(Finding::ok(format!(
                    "{}: hooks in {}",
                    source.title(),
                    status.settings_file.display()
                )));
            }
        }
    }
    if findings.is_empty() {
        findings.push(Finding::new(
            Level::Note,
            "no agent was found to hold".into(),
            "run `sb hooks install AGENT` once there is one",
        ));
    }
    Ok(findings)
}

fn store(checkup: &Checkup<'_>) -> Result<Vec<Finding>> {
    let store = &checkup.context.store;
    let paths = &checkup.context.setup.paths;
    let file = paths.sessions_db();
    let folder = paths.state_dir.to_string_lossy();
    let metadata = file.metadata().map_err(crate::Error::file("read", &file))?;
    let sessions = counted(store.count_sessions()? as u64, "session");
    let content_bytes = paths.content_db().metadata().map_or(0, |it| it.len());
    let reads_all = checkup.is_thorough || metadata.len() + content_bytes < LARGE_STORE_BYTES;
    let damage = if reads_all { store.damage() } else { store.damage_to_control() }?;
    let mut findings = vec![match damage {
        None => Finding::ok(format!(
            "{} holds {sessions} in {:.1} MB, of which snapshots take {:.1} MB",
            paths.state_dir.display(),
            crate::os::system::bytes_in(&paths.state_dir) as f64 / 1e6,
            store.objects().bytes() as f64 / 1e6
        )),
        Some(damage) => Finding::new(
            Level::Error,
            format!("{} is damaged: {damage}", file.display()),
            format!(
                "run `sb doctor --rebuild`; if that fails, restore a backup, or move {folder} aside and run `sb import`"
            ),
        ),
    }];
    if !reads_all {
        let message =
            "the store is large, so its events and bodies were not checked for damage".into();
        findings.push(Finding::new(Level::Note, message, "run `sb doctor --thorough`"));
    } else if let Some(damage) = checkup.context.content()?.damage()? {
        let file = paths.content_db().display().to_string();
        findings.push(Finding::new(
            Level::Error,
            format!("{file} is damaged: {damage}"),
            "move it aside and run `sb import`",
        ));
    }
    if let Err(fault) = store.readable_outlines() {
        let fix = "mend that, or delete the file, which loses only the totals of logs that have gone since";
        findings.push(Finding::new(Level::Error, fault.to_string(), fix));
    }
    if let Some(fault) = store.objects().lack_of_room() {
        findings.push(Finding::new(
            Level::Warning,
            fault.to_string(),
            "make room, or run `sb prune`",
        ));
    }
    let lost = if reads_all { ingest::count_lost_bodies(checkup.context)? } else { 0 };
    if lost > 0 {
        let message = format!(
            "the whole text of {} is missing from {}",
            counted(lost as u64, "long field"),
            paths.content_db().display()
        );
        let fix = "restore it from a backup, or run `sb import PATH` on a copy of the logs; previews and totals are whole";
        findings.push(Finding::new(Level::Warning, message, fix));
    }
    if metadata.permissions().mode() & 0o077 != 0 {
        let fix = format!("run `chmod -R go= {}`", shell_word(&folder));
        findings.push(Finding::new(
            Level::Warning,
            format!("{} is open to other users", file.display()),
            fix,
        ));
    }
    Ok(findings)
}

fn enforcement(checkup: &Checkup<'_>) -> Result<Vec<Finding>> {
    let context = checkup.context;
    let mut findings = vec![match context.is_switched_off() {
        true => Finding::new(Level::Warning, "enforcement is off".into(), "run `sb on`"),
        false => Finding::ok("enforcement is on".into()),
    }];
    if !context.store.is_locked(LockName::Daemon)? {
        let message =
            "no daemon runs, so a silent agent is noticed only while a cockpit is open".into();
        findings.push(Finding::new(Level::Note, message, "run `sb daemon start`"));
    }
    findings.extend(
        secondbrain::daemon(&context.setup.environment, context.now(), context.may_enforce()).map(
            |theirs| {
                let message = format!(
                    "SecondBrain's daemon is {}, and last ticked at {}",
                    theirs.status, theirs.last_tick_at
                );
                let message =
                    [message].into_iter().chain(theirs.errors).collect::<Vec<_>>().join("; ");
                if theirs.status == "running" {
                    Finding::ok(message)
                } else {
                    Finding::new(Level::Note, message, "start it with SecondBrain's own command")
                }
            },
        ),
    );
    Ok(findings)
}

impl AsRef<str> for Topic {
    fn as_ref(&self) -> &str {
        self.as_str()
    }
}
