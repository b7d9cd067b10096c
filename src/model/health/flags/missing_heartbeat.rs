//! It should send heartbeats and has sent none.

use super::Severity::Warning;
use super::{Detector, Finding, Flag, FlagCode, found};
use crate::model::health::subject::Subject;

pub const FLAG: Flag = Flag {
    code: FlagCode("missing_heartbeat"),
    label: "Missing heartbeat",
    check: Detector::Now(check),
    limits: &[],
};

fn check(subject: &Subject) -> Option<Finding> {
    let state = subject.state;
    if !(subject.status.is_working()
        && state.about.promises_heartbeat
        && state.life.heartbeat.is_none())
    {
        return None;
    }
    found(Warning, "It should send heartbeats, and none has come.", [state.about.seq])
}
