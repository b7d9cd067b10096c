//! One verification: finds a result for the files as they are, or runs the check for one.

use std::time::{Duration, SystemTime};

use super::place::Place;
use super::{baseline, junit, shell};
use crate::app::context::Context;
use crate::app::review::{self, Moment, verdicts};
use crate::error::Result;
use crate::model::event::payload::VerificationReport;
use crate::model::event::stable_hash;
use crate::model::policy::{Policy, Setting, Site};
use crate::model::text::figures::duration;
use crate::model::text::secrets::redact;
use crate::model::verify::outcome::{CheckRun, Verification, VerificationStatus};
use crate::model::verify::report;
use crate::os::job::{self, Ending};
use crate::store::{AtRisk, Lock, LockName, SessionRow, StoredCheck, TreeSnapshot, Write};

const KEPT_OUTPUT: usize = 3000;
/// The status that a shell gives for SIGPIPE.
const BROKEN_PIPE: i32 = 141;
const MOST_OUTPUTS: usize = 1000;
/// They would make an `sb` or an agent that the project's tests start a part of the session.
const OWN_VARIABLES: &[&str] = &["SB_SESSION_ID", "SB_COCKPIT_DIR"];
/// The clock that stamps files may lag behind ours by this much.
const CLOCK_TICK: Duration = Duration::from_millis(20);

pub struct Job<'a> {
    /// Run it even if these files have a result.
    pub runs_again: bool,
    /// The caller can wait no longer than this, whatever the check's own time-out is.
    pub patience: Option<Duration>,
    /// Asked all the time. When it gives a reason, the check is ended with that status.
    pub interruption: &'a mut dyn FnMut() -> Option<(VerificationStatus, &'static str)>,
}

/// Why there is no result.
struct NoResult(VerificationStatus, String);

struct Checker<'a> {
    context: &'a Context,
    root: &'a SessionRow,
    policy: &'a Policy,
    command: &'a str,
    place: Place,
    /// Nobody is thought to edit files beside the check.
    is_unattended: bool,
}

impl Checker<'_> {
    fn snapshot(&self) -> TreeSnapshot {
        let store = &self.context.store;
        if !review::is_covered(self.context, &self.place.site) {
            return TreeSnapshot::default();
        }
        let _in_use = store.share(LockName::Snapshots);
        store.take_snapshot(&self.place.site.top, &AtRisk::default()).unwrap_or_default()
    }

    /// Checks in one working tree run one at a time.
    fn wait_for_turn(&self, job: &mut Job<'_>) -> Result<Result<Lock, NoResult>> {
        loop {
            if let Some(lock) =
                self.context.store.try_own(LockName::Check(stable_hash(&[&self.place.site.top])))?
            {
                return Ok(Ok(lock));
            }
            if let Some((status, why)) = (job.interruption)() {
                return Ok(Err(NoResult(status, why.into())));
            }
            std::thread::sleep(Duration::from_millis(20));
        }
    }

    /// The result for these files, and the others that they have had.
    fn result(
        &self,
        job: &mut Job<'_>,
        is_baseline: bool,
    ) -> Result<Result<(StoredCheck, Vec<CheckRun>), NoResult>> {
        let store = &self.context.store;
        let key = self.place.key(self.command);
        let _alone = match self.wait_for_turn(job)? {
            Ok(lock) => lock,
            Err(why) => return Ok(Err(why)),
        };
        let before = self.snapshot();
        let mut earlier = store.checks_on(&key, &before.id)?;
        let environment = shell::environment();
        earlier.retain(|stored| stored.ran_with(&self.place.site.top, &before.notes, environment));
        // Another result is a sign of flakiness only if the session has done nothing in between.
        let others = |results: Vec<StoredCheck>, row: i64| {
            let alike = results.into_iter().filter(|it| !it.is_baseline && it.snapshot_row == row);
            alike.map(|it| it.run).collect()
        };
        if !job.runs_again && !earlier.is_empty() {
            let stored = earlier.remove(0);
            let others = others(earlier, stored.snapshot_row);
            return Ok(Ok((stored, others)));
        }
        let snapshot_row = store.latest_snapshot(self.root.key)?.map_or(0, |row| row.id);
        let run = match self.execute(job) {
            Ok(run) => run,
            Err(why) => return Ok(Err(why)),
        };
        let after = self.snapshot();
        let mut stored = StoredCheck {
            run,
            top: self.place.site.top.clone(),
            tree: before.id.clone(),
            tree_after: after.id.clone(),
            notes: [before.notes.clone(), after.notes.clone()],
            outputs: store.check_before(&key, i64::MAX)?.map(|it| it.outputs).unwrap_or_default(),
            is_baseline,
            environment,
            snapshot_row,
            last_seq: store.last_seq()?,
        };
        if before.id != after.id
            && !before.id.is_empty()
            && !self.note_outputs(&before, &after, &mut stored)?
        {
            let why = format!("Files changed while `{}` ran.", self.command);
            return Ok(Err(NoResult(VerificationStatus::Stale, why)));
        }
        store.write(Write::Prompt, || store.save_check(self.root.key, &key, &stored))?;
        Ok(Ok((stored, others(earlier, snapshot_row))))
    }

    /// Notes the files that the check has made. False if others changed too, which may be a person's edits.
    fn note_outputs(
        &self,
        before: &TreeSnapshot,
        after: &TreeSnapshot,
        stored: &mut StoredCheck,
    ) -> Result<bool> {
        if after.id.is_empty() {
            return Ok(false);
        }
        let mut is_all_its_own = true;
        for file in self.context.store.objects().compare(before, after, |_| false)?.files {
            let path = file.path.to_string();
            if stored.outputs.contains(&path) {
                continue;
            }
            if file.before.is_some() {
                is_all_its_own = false;
            } else if stored.outputs.len() < MOST_OUTPUTS {
                stored.outputs.push(path);
            }
        }
        Ok(is_all_its_own || self.is_unattended)
    }

    fn execute(&self, job: &mut Job<'_>) -> Result<CheckRun, NoResult> {
        let command = self.command;
        let unverified = |why| NoResult(VerificationStatus::Unverified, why);
        let folder = self.place.path();
        let own_timeout = self.policy.number(Setting::VerifyTimeout).map(Duration::from_secs_f64);
        let timeout = own_timeout.into_iter().chain(job.patience).min();
        let mut interruption = None;
        let mut is_wanted = || {
            interruption = (job.interruption)();
            interruption.is_none()
        };
        let started = SystemTime::now() - CLOCK_TICK;
        let shell = shell::for_line(command);
        let finished = job::run(
            shell.unwrap_or(shell::PLAIN),
            command,
            &folder,
            OWN_VARIABLES,
            timeout,
            &mut is_wanted,
        )
        .map_err(|error| {
            unverified(format!("`{command}` could not start in {}: {error}.", folder.display()))
        })?;
        let printed = String::from_utf8_lossy(&finished.output);
        let output = if self.context.stores_bodies() { end_of(&printed) } else { String::new() };
        let duration_ms = finished.duration.as_millis() as u64;
        let last_words = output.lines().last().map(|line| format!(": {line}")).unwrap_or_default();
        let exit_code = match finished.ending {
            // The shell's own words for a program that it cannot find or run.
            Ending::Exited(126 | 127) => {
                return Err(unverified(format!("`{command}` could not start{last_words}.")));
            }
            Ending::Exited(BROKEN_PIPE)
                if report::parse(&printed).is_none_or(|it| !it.has_failures()) =>
            {
                return Err(unverified(format!(
                    "`{command}` was cut short by a pipe that closed early; leave out `head` or `grep -q`."
                )));
            }
            Ending::Exited(code) => code,
            Ending::Signalled(signal) => {
                return Err(unverified(format!("`{command}` was ended by signal {signal}.")));
            }
            Ending::TimedOut => {
                let limit = duration(timeout.unwrap_or_default().as_millis() as u64);
                return Err(unverified(format!(
                    "`{command}` timed out after {limit}; `verify_timeout` sets that."
                )));
            }
            Ending::Abandoned => {
                let (status, why) =
                    interruption.unwrap_or((VerificationStatus::Unverified, "It was ended."));
                return Err(NoResult(status, why.into()));
            }
        };
        let mut run = CheckRun { exit_code, duration_ms, output, ..CheckRun::default() };
        run.read_reports(command, &printed, junit::read(&folder, command, started, exit_code == 0));
        let failing = run.report.iter_mut().flat_map(|report| &mut report.failing);
        for name in failing.chain(&mut run.passed_on_retry) {
            *name = redact(name).into_owned();
        }
        if shell.is_none() && run.has_passed() && run.report.is_none() {
            return Err(unverified(format!(
                "A pipe hides the status of `{command}`; leave it out, or install bash."
            )));
        }
        Ok(run)
    }
}

/// The last lines, with no colours and no secrets.
fn end_of(printed: &str) -> String {
    // A secret may begin well before the part that is kept.
    let near_end =
        &printed[printed.floor_char_boundary(printed.len().saturating_sub(20 * KEPT_OUTPUT))..];
    let plain = strip_ansi_escapes::strip_str(near_end.replace('\t', "    "));
    let clean = redact(&plain);
    let start = clean.floor_char_boundary(clean.len().saturating_sub(KEPT_OUTPUT));
    let whole_lines =
        clean[start..].split_once('\n').filter(|(_, rest)| start > 0 && !rest.trim().is_empty());
    whole_lines.map_or(&clean[start..], |(_, rest)| rest).trim().to_owned()
}

/// Runs the check before an agent begins in `site`, so that what fails later can be told from what failed already.
pub fn take_baseline(
    context: &Context,
    root: &SessionRow,
    site: &Site,
    policy: &Policy,
    mut job: Job<'_>,
) -> Result<()> {
    let Some(command) = &policy.check.command else { return Ok(()) };
    if context.store.state(root)?.verdict.latest.is_some() {
        // An earlier run of the same session has no say in this one's verdict, or its retries.
        let report = VerificationReport::of(&Verification::not_yet(policy));
        context.store.write(Write::Prompt, || verdicts::append(context, &root.id, report))?;
    }
    let place = Place::of(context, root.key, site, &policy.check)?;
    let checker = Checker { context, root, policy, command, place, is_unattended: true };
    // With no result there is no baseline, and the verdict says so.
    let _ = checker.result(&mut job, true)?;
    Ok(())
}

/// Records that the check runs, or has no result. What is said is kept with how often the work went back.
pub fn record(context: &Context, root: &SessionRow, verdict: Verification) -> Result<()> {
    let store = &context.store;
    store.write(Write::Prompt, || {
        let times_sent_back = store.state(root)?.verdict.latest.map_or(0, |it| it.times_sent_back);
        store.forget_verdict(root.key)?;
        verdicts::append(
            context,
            &root.id,
            VerificationReport::of(&Verification { times_sent_back, ..verdict }),
        )
    })
}

/// Returns the verdict as the session's health then has it. With no check set, nothing is run.
pub fn verify(context: &Context, root: &SessionRow, mut job: Job<'_>) -> Result<Verification> {
    let store = &context.store;
    let _running = store.share(LockName::Verifying(root.key))?;
    let family = store.family(root)?;
    let policy = context.policy(&family)?;
    let verdict_now = || Ok(store.family(root)?.verification(&policy));
    let Some(command) = &policy.check.command else {
        // An earlier verdict must not stand for a check that is now another, or none.
        if family.state.verdict.latest.is_some() {
            record(context, root, Verification::not_yet(&policy))?;
        }
        return verdict_now();
    };
    let no_result = |status, why: String| {
        record(context, root, Verification::without_result(status, Some(command), why))?;
        verdict_now()
    };
    let Some(home) = &family.state.about.site else {
        return no_result(
            VerificationStatus::Unverified,
            "The session has named no folder to run it in.".into(),
        );
    };
    if !review::is_at_work(context, &family)? {
        review::follow(context, root.key, None, Moment::Later);
    }
    let place = Place::of(context, root.key, home, &policy.check)?;
    let is_unattended = !family.state.is_interactive();
    let checker = Checker { context, root, policy: &policy, command, place, is_unattended };
    if family
        .state
        .verdict
        .latest
        .as_ref()
        .is_none_or(|it| it.status != VerificationStatus::Running)
    {
        record(context, root, Verification::running(command))?;
    }
    let (stored, others) = match checker.result(&mut job, false)? {
        Ok(result) => result,
        Err(NoResult(status, why)) => return no_result(status, why),
    };
    let baseline =
        baseline::find(context, root, &checker.place, &checker.place.key(command), &stored)?;
    let mut verdict = stored.run.judge(command, baseline.as_ref().map(|it| &it.run), &others);
    // Beside any other baseline, the tests that are gone may be somebody else's doing.
    let lost =
        baseline.filter(|it| it.is_exact).and_then(|it| stored.run.lost_tests(&it.run, command));
    if lost.is_some() && verdict.status == VerificationStatus::Unverified {
        verdict.status = VerificationStatus::Verified;
    }
    if stored.tree.is_empty() && verdict.status == VerificationStatus::Verified {
        let passes = verdict.reason.trim_end_matches('.');
        verdict.reason = format!("{passes}; with no snapshots, its test files were not compared.");
    }
    store.write(Write::Prompt, || {
        verdict.times_sent_back =
            store.state(root)?.verdict.latest.map_or(0, |it| it.times_sent_back);
        let mut report = VerificationReport::of(&verdict);
        report.lost_tests = lost.map(|lost| serde_json::json!(lost));
        if !stored.tree.is_empty() {
            store.watch_verdict(
                root.key,
                &stored.top,
                [&stored.tree, &stored.tree_after],
                context.now(),
            )?;
            report.tree = Some(stored.tree.clone());
        }
        verdicts::append(context, &root.id, report)
    })?;
    verdict_now()
}
