//! The last one is older than `stale_after`.

use super::Severity::Warning;
use super::{Detector, Finding, Flag, FlagCode, found};
use crate::model::health::subject::Subject;
use crate::model::policy::Setting;
use crate::model::text::figures::duration;

pub const FLAG: Flag = Flag {
    code: FlagCode("stale_heartbeat"),
    label: "Stale heartbeat",
    check: Detector::Now(check),
    limits: &[],
};

fn check(subject: &Subject) -> Option<Finding> {
    let life = &subject.state.life;
    if !subject.status.is_working() {
        return None;
    }
    let (at, seq) = life.heartbeat?;
    let limit = subject.policy.number(Setting::StaleAfter)? * 1000.0;
    if subject.now.millis_since(at.max(life.working_since)) as f64 <= limit {
        return None;
    }
    let age = duration(subject.now.millis_since(at));
    found(
        Warning,
        format!("The last heartbeat was {age} ago (limit {}).", duration(limit as u64)),
        [seq],
    )
}
