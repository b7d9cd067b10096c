//! ATIF, the Agent Trajectory Interchange Format: one JSON document for each finished run.

mod step;
mod tools;
mod trajectory;

use std::path::Path;

use serde::de::{Deserializer, IgnoredAny, MapAccess, Visitor};

use crate::model::event::{Event, Timestamp, stable_hash};
use crate::sources::kit::json;
use crate::sources::{Fault, Layout, LineReader, Record, Source};

pub struct Atif;

impl Source for Atif {
    fn name(&self) -> &'static str {
        "atif"
    }

    fn title(&self) -> &'static str {
        "ATIF trajectories"
    }

    fn tools(&self) -> &'static [crate::model::call::Tool] {
        tools::TOOLS
    }

    fn recognises(&self, _: &Path, head: &str) -> bool {
        let mut keys = Vec::new();
        // The head usually stops in the middle of the document, and the keys so far are enough.
        let _ = serde_json::Deserializer::from_str(head).deserialize_map(TopKeys(&mut keys));
        let has = |name: &str| keys.iter().any(|key| key == name);
        has("schema_version") && (has("agent") || head.contains("\"ATIF-v"))
            || has("steps") && head.contains("\"step_id\"") && head.contains("\"source\"")
    }

    fn layout(&self, _: &Path) -> Layout {
        Layout::Document(|log, _| {
            Box::new(Reader { file: log.path.display().to_string(), written_at: log.modified })
        })
    }
}

struct TopKeys<'a>(&'a mut Vec<String>);

impl<'de> Visitor<'de> for TopKeys<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<(), M::Error> {
        while let Some(key) = map.next_key()? {
            self.0.push(key);
            map.next_value::<IgnoredAny>()?;
        }
        Ok(())
    }
}

struct Reader {
    file: String,
    written_at: Timestamp,
}

impl LineReader for Reader {
    fn read(&mut self, text: &str, records: &mut Vec<Record>) -> Result<(), Fault> {
        let document = json::object(text)?;
        if !document["steps"].is_array() {
            return Err(Fault::Invalid("an ATIF trajectory needs a list under `steps`".into()));
        }
        let id = step::word(&document, &["session_id", "trajectory_id"]).unwrap_or_else(|| {
            format!("atif-{:012x}", stable_hash(&[&document.to_string()]) >> 16)
        });
        Event::check_session_id(&id)
            .map_err(|cause| Fault::Invalid(format!("`session_id`: {cause}")))?;
        let parent = step::word(&document["agent"]["extra"], &["parent_session_id"])
            .filter(|parent| *parent != id && Event::check_session_id(parent).is_ok());
        let place = trajectory::Place { id, parent, file: Some(&self.file), at: self.written_at };
        trajectory::read(&document, place, records)
            .map_or(Ok(()), |source| Err(Fault::UnknownType(source)))
    }

    fn save(&self) -> Vec<u8> {
        Vec::new()
    }
}
