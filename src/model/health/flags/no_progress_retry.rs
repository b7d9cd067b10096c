//! It is on a further attempt, and none has made any of those.

use super::Severity::Warning;
use super::{Detector, Finding, Flag, FlagCode, found, is_unfinished};
use crate::model::health::subject::Subject;

pub const FLAG: Flag = Flag {
    code: FlagCode("no_progress_retry"),
    label: "Retry without progress",
    check: Detector::Now(check),
    limits: &[],
};

fn check(subject: &Subject) -> Option<Finding> {
    let about = &subject.state.about;
    if !is_unfinished(subject) || about.attempt_count <= 1 || subject.has_evidence() {
        return None;
    }
    let detail = format!(
        "This is attempt {}, and none has made a successful call, artifact or checkpoint.",
        about.attempt_count
    );
    found(Warning, detail, [about.seq])
}
