//! Its last answer claims a success that a check contradicts, or that no check shows.

use super::Severity::Warning;
use super::{Detector, Finding, Flag, FlagCode, found};
use crate::model::clues::{self, CheckKind, Clue, Reach};
use crate::model::health::family::Family;
use crate::model::health::subject::Subject;
use crate::model::health::work::{self, AgentCheck, CheckStatus, Claim};
use crate::model::verify::outcome::VerificationStatus;

pub const FLAG: Flag = Flag {
    code: FlagCode("unsupported_claim"),
    label: "Unsupported claim",
    check: Detector::Now(check),
    limits: &[],
};

fn check(subject: &Subject) -> Option<Finding> {
    if subject.own_status.is_working() {
        return None;
    }
    let family = subject.family;
    let claim = family.conversation().work.claim.as_ref()?;
    let said = claim.sentence.trim_end_matches('.');
    let own = own_check(family, claim);
    if let Some(failed) = contradiction(family, claim, own.as_ref()) {
        let changed = family.members().iter().any(|state| state.work.changed_seq > failed.seq);
        let since = if changed { ", and was not run again after the later changes" } else { "" };
        let detail = format!("It says \"{said}\", but `{}` failed{since}.", failed.command);
        return found(Warning, detail, [failed.seq, claim.seq]);
    }
    if own.is_some() {
        return None;
    }
    let what = never_run(family, claim)?;
    found(Warning, format!("It says \"{said}\", but no {what} was seen to run."), [claim.seq])
}

/// The check that `sb` itself ran on the work as it is now, if the claim is about such a check.
fn own_check(family: &Family, claim: &Claim) -> Option<AgentCheck> {
    let verdict = &family.state.verdict;
    let latest = verdict.latest.as_ref().filter(|latest| latest.status.is_conclusive())?;
    if family.members().iter().any(|state| state.work.changed_seq > verdict.seq) {
        return None;
    }
    let command = latest.command.clone().unwrap_or_default();
    // A check that is not known by its words is taken for the project's tests.
    let (kinds, reach) = match clues::of_check(&command) {
        Some(Clue::Check { kinds, reach, .. }) => (kinds, reach),
        _ => (vec![CheckKind::Test], Reach::default()),
    };
    let kind = kinds.into_iter().find(|kind| claim.kinds.contains(kind))?;
    let has_failed = latest.status == VerificationStatus::Failing;
    let status = if has_failed { CheckStatus::Error } else { CheckStatus::Ok };
    let check = work::Check { command, status, seq: verdict.seq, files_changed_since: false };
    Some(AgentCheck { kind, reach, check })
}

/// The latest check of the claim's kinds if that failed, or else any that no later pass mends.
fn contradiction(family: &Family, claim: &Claim, own: Option<&AgentCheck>) -> Option<work::Check> {
    let has_failed = |check: &work::Check| check.status == CheckStatus::Error;
    let last = family.last_check(&claim.kinds).filter(has_failed);
    // "The Rust tests pass" says nothing of the others.
    if claim.is_partial {
        return last.filter(|last| {
            own.is_none_or(|own| has_failed(&own.check) || own.check.seq < last.seq)
        });
    }
    match own {
        Some(own) if has_failed(&own.check) => return Some(own.check.clone()),
        None if last.is_some() => return last,
        _ => {}
    }
    let members = family.members();
    let runs = members.iter().flat_map(|state| &state.work.runs).chain(own);
    let runs: Vec<_> = runs.filter(|run| claim.kinds.contains(&run.kind)).collect();
    let is_mended = |failed: &AgentCheck| {
        let changed = members.iter().any(|state| state.work.changed_seq > failed.check.seq);
        runs.iter().any(|later| later.mends(failed, changed))
    };
    let unmended = runs.iter().filter(|run| has_failed(&run.check) && !is_mended(run));
    unmended.map(|run| &run.check).max_by_key(|check| check.seq).cloned()
}

/// What the claim needs, if nothing that the session did can have been that.
fn never_run(family: &Family, claim: &Claim) -> Option<&'static str> {
    let members = family.members();
    let delegated: u64 = members.iter().map(|state| state.work.delegations).sum();
    if members.iter().any(|state| state.work.may_have_checked) || delegated > family.subagents() {
        return None;
    }
    let is_about_tests = claim.kinds.contains(&CheckKind::Test) && claim.kinds != CheckKind::ALL;
    let (needed, what) =
        if is_about_tests { (&[CheckKind::Test][..], "test") } else { (CheckKind::ALL, "check") };
    family.last_check(needed).is_none().then_some(what)
}
