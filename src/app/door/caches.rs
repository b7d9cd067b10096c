//! What a door's queries remember, since a cockpit asks the same ones again and again.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use crate::app::caches::Cache;
use crate::app::inspect::{Roster, ToolUse, TraceLine};
use crate::model::event::Status;
use crate::model::health::Snapshot;
use crate::store::{SessionKey, SessionRow};

#[derive(Default)]
pub(super) struct QueryCaches {
    pub roster: Cache<Roster>,
    /// Of the snapshots that another machine was last sent, by session.
    pub snapshot_hashes: Cache<HashMap<String, (u64, Arc<Snapshot>)>>,
    /// By the `seq` that their session has waited since.
    pub last_words: Cache<HashMap<i64, String>>,
    pub latest_steps: Cache<KnownSteps>,
    /// At which session's files, or else at those of all recent ones, and when.
    pub last_look_at_files: Cache<Option<(Option<SessionKey>, Instant)>>,
}

#[derive(Default)]
pub(super) struct KnownSteps {
    pub version: Option<(SessionRow, Status)>,
    pub calls: Vec<ToolUse>,
    pub turns: Vec<TraceLine>,
}
