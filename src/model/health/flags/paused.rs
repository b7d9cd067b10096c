//! It is paused, or will be at its next gate.

use super::Severity::Info;
use super::{Detector, Finding, Flag, FlagCode, found, when};
use crate::model::event::Status;
use crate::model::health::subject::Subject;

pub const FLAG: Flag =
    Flag { code: FlagCode("paused"), label: "Paused", check: Detector::Now(check), limits: &[] };

fn check(subject: &Subject) -> Option<Finding> {
    match &subject.state.hold_state.pause {
        Some(pause) if subject.status == Status::Paused => found(Info, &pause.reason, [pause.seq]),
        Some(_) if subject.status.has_ended() => None,
        Some(pause) => found(Info, "A pause waits for its first call of the gate.", [pause.seq]),
        None => found(
            Info,
            subject.end_reason.unwrap_or("It paused itself."),
            [when(subject, Status::Paused)?],
        ),
    }
}
