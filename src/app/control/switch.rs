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
pub fn switch(setup: &Setup, to: Enforcement, actor: &Actor, reason: Option<&str>) -> Result<bool> {
    let is_off = to == Enforcement::Off;
    if setup.fixed_now.is_some() {
        return Err(Error::Invalid("nothing can be switched as of another time; leave out --now".into()));
    }
    if markers::is_switched_off(&setup.paths) == is_off {
        return Ok(false);
    }
    let reason = reason.map(crate::model::text::secrets::redact);
    let audit = json!({"at": setup.now(), "enforcing": !is_off, "by": actor.name, "via": actor.via, "reason": reason});
    markers::switch(&setup.paths, is_off, &audit.to_string())?;
    if is_off {
        // Whatever waits sees the switch for itself; this only tidies the queue.
        let _ = setup.open().and_then(|context| {
            for request in context.store.pending_requests()?.iter().filter(|it| it.question.kind.holds()) {
                act(&context, request.session, |_, ledger| ledger.withdraw(actor, SWITCHED_OFF))?;
            }
            settle(&context)
        });
    }
    Ok(true)
}
