//! Its last answer claims a success that a check contradicts, or that no check shows.

use super::Severity::Warning;
use super::{Check, Finding, Flag, FlagCode, found};
use crate::model::clues::CheckKind;
use crate::model::health::family::Family;
use crate::model::health::subject::Subject;
use crate::model::health::work::{self, CheckStatus, Claim};

pub const FLAG: Flag = Flag {
    code: FlagCode("unsupported_claim"),
    label: "Unsupported claim",
    check: Check::Now(check),
    limits: &[],
};

fn check(subject: &Subject) -> Option<Finding> {
    if subject.own_status.is_working() {
        return None;
    }
    let family = subject.family;
    let claim = family.conversation().work.claim.as_ref()?;
    let said = claim.sentence.trim_end_matches('.');
    if let Some(failed) = contradiction(family, claim) {
        let changed = family.members().iter().any(|state| state.work.changed_seq > failed.seq);
        let since = if changed { ", and was not run again after the later changes" } else { "" };
        let detail = format!("It says \"{said}\", but `{}` failed{since}.", failed.command);
        return found(Warning, detail, [failed.seq, claim.seq]);
    }
    let what = never_run(family, claim)?;
    found(Warning, format!("It says \"{said}\", but no {what} was seen to run."), [claim.seq])
}

/// The latest check of the claim's kinds if that failed, or else any that no later pass mends.
fn contradiction(family: &Family, claim: &Claim) -> Option<work::Check> {
    let last = family.last_check(&claim.kinds)?;
    if last.status == CheckStatus::Error {
        return Some(last);
    }
    // "The Rust tests pass" says nothing of the others.
    if claim.is_partial {
        return None;
    }
    let members = family.members();
    let runs = members.iter().flat_map(|state| &state.work.runs);
    let runs: Vec<_> = runs.filter(|run| claim.kinds.contains(&run.kind)).collect();
    let unmended =
        runs.iter().filter(|run| run.check.status == CheckStatus::Error).filter(|failed| {
            let changed = members.iter().any(|state| state.work.changed_seq > failed.check.seq);
            !runs.iter().any(|later| later.mends(failed, changed))
        });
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
