//! `sb off` and `sb on`: the escape hatch from all enforcement.

use serde_json::json;

use super::case::act;
use super::{Actor, settle};
use crate::app::context::Setup;
use crate::error::{Error, Result};
use crate::store::markers;

pub const SWITCHED_OFF: &str = "Enforcement was switched off.";

#[derive(Clone, Copy, PartialEq)]
pub enum Enforcement {
    On,
    Off,
}

/// The switch is thrown before the store is opened, so it works when nothing else does.
/// Returns whether that changed anything.
pub fn switch(
    setup: &Setup,
    to: Enforcement,
    actor: &Actor,
    reason: Option<&str>,
    warn: &dyn Fn(String),
) -> Result<bool> {
    let is_off = to == Enforcement::Off;
    if setup.fixed_now.is_some() {
        return Err(Error::Invalid(
            "nothing can be switched as of another time; leave out --now".into(),
        ));
    }
    if markers::is_switched_off(&setup.paths) == is_off {
        if is_off {
            super::freeze::thaw_all(setup);
        }
        return Ok(false);
    }
    let reason = reason.map(crate::model::text::secrets::redact);
    let audit = json!({"at": setup.now(), "enforcing": !is_off, "by": actor.name, "via": actor.via, "reason": reason});
    if is_off { markers::switch_off(&setup.paths) } else { markers::switch_on(&setup.paths) }?;
    // The switch has been thrown, and a full disk must not make that look like a failure.
    if let Err(error) = markers::audit_switch(&setup.paths, &audit.to_string()) {
        warn(format!("the switch has taken effect, but is not in the audit log: {error}"));
    }
    if is_off {
        super::freeze::thaw_all(setup);
        // Whatever waits sees the switch for itself; this only tidies the queue.
        let _ = setup.open().and_then(|context| {
            for request in
                context.store.pending_requests()?.iter().filter(|it| it.question.kind.holds())
            {
                act(&context, request.session, |_, ledger| ledger.withdraw(actor, SWITCHED_OFF))?;
            }
            settle(&context)
        });
    }
    Ok(true)
}
