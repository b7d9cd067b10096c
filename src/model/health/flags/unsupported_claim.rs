//! Its last answer claims a success that the last check of that kind contradicts.

use super::Severity::Warning;
use super::{Check, Finding, Flag, FlagCode, found};
use crate::model::health::subject::Subject;
use crate::model::health::work::CheckStatus;

pub const FLAG: Flag = Flag {
    code: FlagCode("unsupported_claim"),
    label: "Unsupported claim",
    check: Check::Now(check),
    limits: &[],
};

fn check(subject: &Subject) -> Option<Finding> {
    let claim = subject
        .family
        .conversation()
        .work
        .claim
        .as_ref()
        .filter(|_| !subject.own_status.is_working())?;
    let last =
        subject.family.last_check(&claim.kinds).filter(|last| last.status == CheckStatus::Error)?;
    let since = if last.files_changed_since {
        ", and was not run again after the later changes"
    } else {
        ""
    };
    let said = claim.sentence.trim_end_matches('.');
    found(
        Warning,
        format!("It says \"{said}\", but `{}` failed{since}.", last.command),
        [last.seq, claim.seq],
    )
}
