//! Its process is busy, no tool runs, and it has been silent for `stale_after`.

use super::Severity::Warning;
use super::{Detector, Finding, Flag, FlagCode, found};
use crate::model::event::Presence;
use crate::model::event::Status;
use crate::model::health::subject::Subject;
use crate::model::policy::Setting;
use crate::model::text::figures::duration;

pub const FLAG: Flag =
    Flag { code: FlagCode("stalled"), label: "Stalled", check: Detector::Now(check), limits: &[] };

/// Only a process known to be busy can be stalled, and never while a tool is running.
fn check(subject: &Subject) -> Option<Finding> {
    let state = subject.state;
    let is_busy =
        subject.status == Status::Running && state.life.presence() == Some(Presence::Busy);
    let silence =
        subject.now.millis_since(subject.family.last_active_at().max(state.life.working_since));
    subject.policy.reached(Setting::StaleAfter, silence as f64 / 1000.0)?;
    if !is_busy || state.about.promises_heartbeat || state.calls.open().next().is_some() {
        return None;
    }
    found(
        Warning,
        format!("It has waited {} for the model, with no tool running.", duration(silence)),
        [state.signs.last_event_seq],
    )
}
