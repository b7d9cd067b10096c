//! An event with how it is to be filed.

use crate::model::event::{Event, Identity, Origin};

/// An event on its way into the store.
#[derive(Debug)]
pub struct Entry {
    pub event: Event,
    pub origin: Origin,
    pub identity: Option<Identity>,
    /// Of two sessions that give an event with one identity, the higher claim made it.
    pub claim: i64,
    /// For a subagent, the session that it belongs to.
    pub parent: Option<String>,
}

impl Entry {
    pub fn new(event: Event, origin: Origin) -> Self {
        let identity = event.id.as_deref().map(|id| Identity::in_session(&event.session_id, &[id]));
        Self { event, origin, identity, claim: 0, parent: None }
    }
}
