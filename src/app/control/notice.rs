//! Tells an unattended agent, once, that it is near a limit.

use serde_json::json;

use super::Actor;
use super::case::{Ruling, SessionView, act};
use crate::app::context::Context;
use crate::error::Result;
use crate::model::event::Outcome;
use crate::model::health::allowance::notice_due;
use crate::store::SessionKey;

pub fn is_due(case: &SessionView) -> bool {
    notice_due(&case.family, &case.policy, case.now).is_some()
}

/// Hands the notice to `give`, and records it if that returns true. The write lock is held
/// meanwhile, so that two calls at once never both get it.
pub fn deliver(
    context: &Context,
    session: SessionKey,
    give: impl FnOnce(&str) -> Result<bool>,
) -> Result<bool> {
    if !context.may_enforce()
        || context.is_switched_off()
        || !is_due(&SessionView::read(context, session)?)
    {
        return Ok(false);
    }
    act(context, session, |case, ledger| {
        let Some(notice) = notice_due(&case.family, &case.policy, case.now) else {
            return Ok(false);
        };
        if !give(&notice.text)? {
            return Ok(false);
        }
        let actor = Actor::policy();
        let ruling = Ruling::new(Outcome::Notified, &actor, notice.text);
        ledger.rule(&Ruling { changed: json!({"told": notice.keys}), ..ruling })?;
        Ok(true)
    })
}
