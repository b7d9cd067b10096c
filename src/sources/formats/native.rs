//! Files of native events, as `sb emit` takes them and `sb export` writes them.

use std::collections::HashMap;
use std::path::Path;

use crate::model::event::{Event, Identity, Kind, Origin, Timestamp, stable_hash};
use crate::sources::{Entry, Exported, Fault, Layout, LineReader, Record, Source};

pub struct Native;

impl Source for Native {
    fn name(&self) -> &'static str {
        "native"
    }

    fn title(&self) -> &'static str {
        "Native events"
    }

    fn recognises(&self, _: &Path, head: &str) -> bool {
        let is_event = |line: &str| {
            serde_json::from_str::<HashMap<String, serde::de::IgnoredAny>>(line).is_ok_and(|keys| {
                keys.contains_key("session_id")
                    && keys.contains_key("type")
                    && !keys.contains_key("uuid")
            })
        };
        head.lines().take(20).any(is_event)
    }

    fn layout(&self, _: &Path) -> Layout {
        Layout::Lines(|log, saved| {
            let history =
                saved.and_then(|bytes| postcard::from_bytes(bytes).ok()).unwrap_or_default();
            Box::new(Reader { history, written_at: log.modified })
        })
    }
}

/// One line as an event, and whether its type is unknown.
pub fn read_event(line: &str) -> Result<(Event, Option<Fault>), Fault> {
    let event =
        Event::from_json(crate::sources::kit::json::parse(line)?).map_err(Fault::Invalid)?;
    let drift = match &event.kind {
        Kind::Unknown(name, _) => Some(Fault::UnknownType(name.clone())),
        _ => None,
    };
    Ok((event, drift))
}

struct Reader {
    /// A hash of every line so far. It identifies an event that has no id, so a copy of the
    /// file adds nothing, while a line that is really there twice counts twice.
    history: u64,
    written_at: Timestamp,
}

impl LineReader for Reader {
    fn read(&mut self, line: &str, records: &mut Vec<Record>) -> Result<(), Fault> {
        let (mut event, drift) = read_event(line)?;
        self.history = stable_hash(&[&self.history.to_string(), line]);
        event.ts.get_or_insert(self.written_at);
        if let Some(provenance) =
            line.contains("\"stored\"").then(|| serde_json::from_str(line).ok()).flatten()
        {
            records.push(Record::Exported(Box::new(Exported::new(event, provenance))));
            return drift.map_or(Ok(()), Err);
        }
        let by_position =
            Identity::in_session(&event.session_id, &["line", &self.history.to_string()]);
        let mut entry = Entry::new(event, Origin::Import);
        entry.identity.get_or_insert(by_position);
        records.push(Record::Entry(entry));
        drift.map_or(Ok(()), Err)
    }

    fn save(&self) -> Vec<u8> {
        postcard::to_stdvec(&self.history).unwrap_or_default()
    }
}
