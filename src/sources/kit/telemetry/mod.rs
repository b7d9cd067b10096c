//! Turns spans and log records into events.

pub mod conventions;
pub mod item;
mod work;

pub use item::Item;
pub use work::{ToolRun, respond};

use super::thread::Writer;
use crate::model::event::payload::SessionInfo;

/// How one agent's own telemetry is recognised and read.
pub struct Mapping {
    /// What its `service.name` starts with, and what its items' names do.
    pub service: &'static str,
    pub prefix: &'static str,
    /// Writes an item's events, if it has any.
    pub write: fn(&Item, &mut Writer<'_>),
    /// The facts about a session of that id and folder.
    pub introduction: fn(&str, Option<&str>) -> SessionInfo,
}
