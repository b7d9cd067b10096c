//! It waits for a person.

use super::Severity::Warning;
use super::{Detector, Finding, Flag, FlagCode, found, when};
use crate::model::event::Presence;
use crate::model::event::Status;
use crate::model::health::subject::Subject;
use crate::model::text::figures::duration;

pub const FLAG: Flag = Flag {
    code: FlagCode("awaiting_approval"),
    label: "Waiting on approval",
    check: Detector::Now(check),
    limits: &[],
};

fn check(subject: &Subject) -> Option<Finding> {
    let seq = when(subject, Status::AwaitingApproval)?;
    let state = subject.state;
    let waited =
        |since| duration(subject.now.millis_since(since).max(1000) / 1000 * 1000).replace(".0", "");
    if let Some(hold) = &state.hold_state.hold {
        let stands = if hold.is_reached { "Held for" } else { "It stops at its next gate; asked" };
        let ago = if hold.is_reached { "" } else { " ago" };
        return found(
            Warning,
            format!("{stands} {}{ago}: {}", waited(hold.since), hold.reason),
            [hold.seq],
        );
    }
    match (&state.life.sighting, &state.trail.own_request) {
        (Some(seen), _) if seen.presence == Presence::Waiting => {
            let what = seen.waiting_for.as_deref().unwrap_or("prompt");
            found(
                Warning,
                format!("Waiting in its own terminal for {}: {what}.", waited(seen.at)),
                [seen.seq],
            )
        }
        (_, Some(request)) => found(
            Warning,
            format!("It asked for approval itself. {}", request.text).trim_end(),
            [request.seq],
        ),
        _ => found(Warning, "It says that it is waiting for approval.", [seq]),
    }
}
