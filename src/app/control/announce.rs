//! Making a session known before its agent has reported anything.

use super::{Actor, PolicyEdit, emit, set_policy};
use crate::app::context::Context;
use crate::error::{Error, Result};
use crate::model::event::payload::SessionInfo;
use crate::model::event::{Event, Kind};
use crate::model::policy::Layer;
use crate::store::{Scope, SessionKey};

/// Its limits are in force from its first event.
pub fn announce(
    context: &Context,
    id: Option<String>,
    info: SessionInfo,
    limits: Option<Layer>,
    actor: &Actor,
) -> Result<SessionKey> {
    let id = id.unwrap_or_else(|| format!("run-{:012x}", fastrand::u64(..) >> 16));
    if context.store.session(&id)?.is_some() {
        return Err(Error::Invalid(format!("{id} exists already; give another id, or none")));
    }
    if let Some(layer) = limits {
        set_policy(
            context,
            &Scope::Session(id.clone()),
            &PolicyEdit { layer, ..PolicyEdit::default() },
            actor,
        )?;
    }
    emit(context, vec![Event::of(&id, Kind::Session(Box::new(info)))])?;
    Ok(context.store.find_session(&id)?.key)
}
