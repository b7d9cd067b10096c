//! Another live session has changed a file that this one has changed, in the same working tree.

use super::Severity::Warning;
use super::{Detector, Finding, Flag, FlagCode, found};
use crate::model::health::subject::Subject;
use crate::model::text::figures::counted;

pub const FLAG: Flag = Flag {
    code: FlagCode("shared_files"),
    label: "Shared files",
    check: Detector::Now(check),
    limits: &[],
};

fn check(subject: &Subject) -> Option<Finding> {
    let (first, others) = subject.state.work.shared.split_first()?;
    let (path, more) = first.paths.split_first()?;
    let mut detail = format!("The live session {} has also changed {path}", first.session_id);
    if !more.is_empty() {
        detail += &format!(" and {}", counted(more.len() as u64, "more file"));
    }
    if !others.is_empty() {
        detail +=
            &format!(", and it shares files with {}", counted(others.len() as u64, "more session"));
    }
    let changed_seq = subject.family.members().iter().map(|member| member.work.changed_seq).max();
    found(
        Warning,
        detail + ".",
        [changed_seq.filter(|seq| *seq > 0).unwrap_or(subject.state.last_seq())],
    )
}
