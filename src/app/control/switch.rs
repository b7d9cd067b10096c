//! `sb off` and `sb on`: the escape hatch from all enforcement.

use serde_json::json;

use super::case::act;
use super::{Actor, settle};
use crate::app::context::Setup;
use crate::error::{Error, Result};
use crate::store::markers;

pub const SWITCHED_OFF: &str = "Enforcement was switched off.";

/// The switch is thrown before the store is opened, so it works when nothing else does.
/// Returns whether that changed anything.
pub fn switch(setup: &Setup, is_off: bool, via: &'static str, reason: Option<&str>) -> Result<bool> {
    if setup.fixed_now.is_some() {
        return Err(Error::Invalid("nothing can be switched as of another time; leave out --now".into()));
    }
    if markers::is_switched_off(&setup.paths) == is_off {
        return Ok(false);
    }
    let actor = Actor { name: setup.environment.user(), via };
    let reason = reason.map(crate::model::text::secrets::redact);
    let audit = json!({"at": setup.now(), "enforcing": !is_off, "by": actor.name, "via": via, "reason": reason});
    markers::switch(&setup.paths, is_off, &audit.to_string())?;
    if is_off {
        // Whatever waits sees the switch for itself; this only tidies the queue.
        let _ = setup.open().and_then(|context| {
            for request in context.store.pending_requests()?.iter().filter(|it| it.question.kind.holds()) {
                act(&context, request.session, |_, ledger| ledger.withdraw(&actor, SWITCHED_OFF))?;
            }
            settle(&context)
        });
    }
    Ok(true)
}
