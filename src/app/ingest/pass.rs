//! What one reading of the logs is for, and what it can therefore leave out.

use crate::model::event::{Event, Kind, Origin};
use crate::model::health::Written;
use crate::sources::Record;

/// Usage, events and bodies are stored at their own pace, each with its own cursors.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pass {
    Events,
    /// The same, for an agent that waits on the result.
    UrgentEvents,
    Bodies,
    /// Events, and the bodies of each log whose two cursors stand at the same place. Both are indexed.
    Both,
    /// Only what a report of usage needs.
    Usage,
}

impl Pass {
    pub(super) fn needs_bodies(self) -> bool {
        matches!(self, Self::Bodies | Self::Both)
    }
}

/// Empties `records`, and returns those that change a figure of a report, sealed.
pub fn take_spending(records: &mut Vec<Record>) -> Vec<Record> {
    fn event(record: &Record) -> Option<&Event> {
        if let Record::Entry(entry) = record
            && entry.origin == Origin::Log
        {
            Some(&entry.event)
        } else {
            None
        }
    }
    // Words matter only where they may show that the count of their response is a placeholder.
    let mut has_needless_words = vec![false; records.len()];
    let mut end = None;
    for (start, first) in
        records.iter().enumerate().rev().filter_map(|(at, record)| Some((at, event(record)?)))
    {
        if Written::starts_count(first)
            && let Some((end, next)) = end.replace((start, first))
            && next.session_id == first.session_id
            && Written::covers(first, records[start + 1..end].iter().filter_map(event))
        {
            has_needless_words[start..end].fill(true);
        }
    }
    let is_kept = |(record, has_needless_words): (&Record, bool)| match event(record) {
        Some(event) => match event.kind {
            Kind::Response(_) | Kind::Thinking(_) | Kind::ToolCall(_) => !has_needless_words,
            Kind::ToolResult(_) | Kind::ToolOutcome(_) => false,
            _ => true,
        },
        None => true,
    };
    let are_kept = Vec::from_iter(records.iter().zip(has_needless_words).map(is_kept));
    let mut kept = Vec::with_capacity(are_kept.iter().filter(|is_kept| **is_kept).count());
    for (record, is_kept) in records.drain(..).zip(are_kept) {
        if is_kept {
            kept.push(record);
        }
    }
    for record in &mut kept {
        if let Record::Entry(entry) = record {
            entry.event.seal_for_counting(crate::sources::vocabulary());
        }
    }
    kept
}
