//! `sb run`: supervises any command as a session.

mod child;
mod leader;
mod output;
mod quota;
mod verdict;
mod watch;

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

pub use self::leader::lead_if_asked;
use self::watch::{End, Watch, state};
use crate::app::context::Setup;
use crate::app::control::launch;
use crate::app::control::run::{Run, SESSION_VARIABLE, STATE_VARIABLE, attempts_begun};
use crate::app::worktree;
use crate::error::{Error, Result};
use crate::model::event::payload::{Artifact, Process, SessionInfo, TurnEnd};
use crate::model::event::{Event, Kind, Presence, Status, Timestamp, stable_hash};
use crate::model::policy::Layer;
use crate::model::text::figures::counted;
use crate::model::text::shell_line;
use crate::os::process::ProcessId;

/// Names the session to the copy of `sb` that `--detach` starts.
const DETACHED_VARIABLE: &str = "SB_COCKPIT_DETACHED";
const HEARTBEAT: Duration = Duration::from_secs(15);
const LONGEST_BACK_OFF: Duration = Duration::from_secs(60);
/// More changed files than this are only counted.
const MOST_ARTIFACTS: usize = 200;

pub struct Job {
    pub session_id: Option<String>,
    pub words: Vec<String>,
    pub limits: Layer,
    pub max_retries: u64,
    pub expires_at: Option<Timestamp>,
    pub has_own_worktree: bool,
    pub waits_for_quota: bool,
}

impl Job {
    fn session_id(&self, setup: &Setup) -> Result<String> {
        let made_up = || {
            format!(
                "run-{:08x}",
                stable_hash(&[&setup.now().to_string(), &std::process::id().to_string()]) >> 32
            )
        };
        let handed_down = setup.environment.get(DETACHED_VARIABLE).map(str::to_owned);
        let id = self.session_id.clone().or(handed_down).unwrap_or_else(made_up);
        Event::check_session_id(&id).map_err(Error::Invalid).map(|()| id)
    }
}

/// Whether this is the copy that [`detach`] started.
pub fn is_detached(setup: &Setup) -> bool {
    setup.environment.get(DETACHED_VARIABLE).is_some()
}

/// Starts this same command line again in the background. Returns the session once it is under way.
pub fn detach(setup: &Setup, job: &Job) -> Result<String> {
    let id = job.session_id(setup)?;
    let attempts = || attempts_begun(setup, &id);
    let before = attempts()?;
    let errors = tempfile::NamedTempFile::new()
        .map_err(Error::file("create a file in", &std::env::temp_dir()))?;
    let start = || {
        let mut command = Command::new(crate::os::system::own_program().unwrap_or("sb".into()));
        command.args(std::env::args_os().skip(1)).env(DETACHED_VARIABLE, &id);
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(errors.reopen()?).spawn()
    };
    let mut runner = start().map_err(Error::file("start", Path::new("sb")))?;
    while attempts()? == before {
        if runner.try_wait().is_ok_and(|status| status.is_some()) && attempts()? == before {
            let said = std::fs::read_to_string(errors.path()).unwrap_or_default();
            return Err(Error::Invalid(said.trim().trim_start_matches("sb: ").to_owned()));
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    eprint!("{}", std::fs::read_to_string(errors.path()).unwrap_or_default());
    Ok(id)
}

/// Runs the job to its end, and returns the command's exit status.
pub fn run(setup: &Setup, job: &Job) -> Result<u8> {
    if is_detached(setup) {
        let _ = rustix::process::setsid();
    }
    let id = &job.session_id(setup)?;
    let mut folder = std::env::current_dir().map_err(Error::file("find", Path::new(".")))?;
    let mut prepared = launch::prepare(setup, id, &job.limits, &folder, &job.words)?;
    let mut branch = None;
    if job.has_own_worktree {
        let workspace = worktree::create(setup, id, &folder)?;
        for note in &workspace.notes {
            watch::say(note);
        }
        folder = workspace.folder;
        branch = Some(workspace.branch);
    }
    let mut watch = Watch::new(Run::begin(setup, id, &job.limits, job.expires_at)?)?;
    let line = shell_line(None, &job.words);
    let cwd = folder.display().to_string();
    let begin = |watch: &mut Watch, attempt| {
        watch.report([
            introduction(job, &folder, branch.clone(), attempt),
            own_process(),
            Event::turn_start(id, &line).kind,
        ]);
        let kept = watch.run.keep_policy();
        watch.tolerate(kept);
    };
    begin(&mut watch, 1);
    let check = verdict::begin(setup, id, &cwd, &mut watch)?;
    let mut attempt = 1;
    let mut waits = 0;
    let mut changed = Vec::new();
    let mut end = watch.take_ending();
    while end.is_none() {
        let began_at = setup.now();
        watch.run.take_first_snapshot(&cwd, &line);
        let ended = loop {
            let ended = watch.attempt(command(setup, id, &folder, &prepared));
            if !ended.may_retry || attempt > job.max_retries {
                break ended;
            }
            let pause = Duration::from_secs(1 << (attempt - 1).min(8)).min(LONGEST_BACK_OFF);
            let why = format!("{}; trying again in {}s", ended.reason, pause.as_secs());
            watch.report([state(Status::Failed, &ended.reason), state(Status::Recovering, &why)]);
            if let Some(ended) = watch.rest(pause) {
                break ended;
            }
            attempt += 1;
            begin(&mut watch, attempt);
        };
        let ended = watch.conclude(ended);
        changed = watch.run.changed_files(&cwd).unwrap_or_default();
        let ended = match quota::outlast(&mut watch, ended, began_at, job.waits_for_quota, waits) {
            quota::Outcome::Unaffected(ended) => ended,
            quota::Outcome::Ended(ended) => {
                end = Some(ended);
                break;
            }
            quota::Outcome::GoesOn(words) => {
                waits += 1;
                match launch::prepare_again(setup, id, &job.limits, &folder, &job.words, words) {
                    Ok(next) => prepared = next,
                    Err(fault) => {
                        end = Some(End {
                            is_announced: true,
                            ..End::new(Status::Failed, fault.to_string(), 1)
                        })
                    }
                }
                watch.report([state(Status::Running, "the plan's limit has reset")]);
                continue;
            }
        };
        let again = check.as_ref().and_then(|check| verdict::check(check, &ended, &mut watch));
        match again
            .map(|words| launch::prepare_again(setup, id, &job.limits, &folder, &job.words, words))
        {
            Some(Ok(next)) => prepared = next,
            Some(Err(fault)) => {
                watch.tolerate(Err(fault));
                end = Some(ended);
            }
            None => end = watch.take_ending().or(Some(ended)),
        }
    }
    let Some(mut end) = end else { return Ok(1) };
    let finished = watch.finish(artifacts(&changed).chain(ending(&end)).collect());
    let has_work = end.status != Status::Cancelled && !end.never_started;
    if has_work && check.is_some_and(|check| !verdict::announce(&check)) {
        end.code = watch::STOPPED;
    }
    if !end.is_by_policy && !end.is_announced {
        return finished.map(|()| end.code);
    }
    if let Err(fault) = finished {
        watch::say(&fault.to_string());
    }
    watch::say(&end.reason);
    Ok(end.code)
}

fn command(setup: &Setup, id: &str, folder: &Path, prepared: &launch::Prepared) -> Command {
    let mut command = Command::new(&prepared.words[0]);
    command
        .args(&prepared.words[1..])
        .envs(prepared.variables.iter().cloned())
        .current_dir(folder)
        .env_remove(DETACHED_VARIABLE)
        .env(SESSION_VARIABLE, id)
        .env(STATE_VARIABLE, &setup.paths.state_dir);
    if std::env::current_dir().is_ok_and(|here| here != folder) {
        // Some agents trust this over the folder that they are in.
        command.env("PWD", folder);
    }
    // With a terminal of its own to read from, it must stay in that terminal's foreground.
    if !child::shares_terminal() {
        command.process_group(0);
    }
    command
}

/// As a shell has it.
fn code_for_start(error: &std::io::Error) -> u8 {
    if error.kind() == std::io::ErrorKind::NotFound { 127 } else { 126 }
}

fn introduction(job: &Job, folder: &Path, git_branch: Option<String>, attempt: u64) -> Kind {
    let cwd = folder.display().to_string();
    let again = ["sb", "run", "--"].map(str::to_owned).into_iter().chain(job.words.clone());
    Kind::Session(Box::new(SessionInfo {
        status: Some(Status::Running.to_string()),
        agent: Some(SessionInfo::RUNNER.into()),
        interactive: Some(child::is_interactive()),
        heartbeat_seconds: Some(HEARTBEAT.as_secs_f64()),
        attempt_count: Some(attempt),
        max_retries: Some(job.max_retries),
        // A wait for a person moves the deadline, and a retry must not move it back.
        expires_at: if attempt == 1 { job.expires_at } else { None },
        resume_command: Some(shell_line(Some(&cwd), &again.collect::<Vec<_>>())),
        cwd: Some(cwd),
        git_branch,
        ..SessionInfo::default()
    }))
}

/// If this process dies, whoever looks next sees that the session is abandoned.
fn own_process() -> Kind {
    let pid = Some(std::process::id().into());
    let process = ProcessId::of(std::process::id()).map(|id| id.to_string());
    Kind::Process(Process { presence: Some(Presence::Busy), pid, process, ..Process::default() })
}

fn ending(end: &End) -> impl Iterator<Item = Kind> {
    let answer =
        (end.status == Status::Completed).then(|| Kind::TurnEnd(TurnEnd::because(&end.reason)));
    answer.into_iter().chain([state(end.status, &end.reason)])
}

fn artifacts(files: &[String]) -> impl Iterator<Item = Kind> {
    let more = files
        .len()
        .checked_sub(MOST_ARTIFACTS)
        .filter(|more| *more > 0)
        .map(|more| counted(more as u64, "more file"));
    let made = |uri| {
        Kind::Artifact(Artifact {
            artifact_type: Some("file".into()),
            uri: Some(uri),
            ..Artifact::default()
        })
    };
    files.iter().take(MOST_ARTIFACTS).cloned().chain(more).map(made)
}
