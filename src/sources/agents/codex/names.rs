//! The file in which Codex notes each name that a person gives a thread.

use std::collections::HashSet;

use crate::model::event::{Timestamp, stable_hash};
use crate::sources::kit::json::{self, Loose};
use crate::sources::kit::thread::{Thread, Writer};
use crate::sources::{Fault, LineReader, LogFile, Record};

pub const FILE: &str = "session_index.jsonl";

pub struct Names {
    /// The file also names threads whose rollouts are gone, which must not become empty sessions.
    threads: HashSet<String>,
    modified: Timestamp,
}

impl Names {
    pub fn open(log: &LogFile<'_>) -> Self {
        let rollouts = log.path.parent().into_iter().flat_map(super::rollouts);
        Self {
            threads: rollouts.map(|path| super::id_in_name(&path).to_owned()).collect(),
            modified: log.modified,
        }
    }
}

impl LineReader for Names {
    fn read(&mut self, text: &str, records: &mut Vec<Record>) -> Result<(), Fault> {
        let line = json::object(text)?;
        if let Some(id) = line["id"].text().filter(|id| self.threads.contains(*id)) {
            let thread = &Thread::new(id, None)?;
            let key = &stable_hash(&[text]).to_string();
            let ts = line["updated_at"].time().unwrap_or(self.modified);
            Writer { records, thread, ts, key }.rename(line["thread_name"].owned());
        }
        Ok(())
    }

    fn save(&self) -> Vec<u8> {
        Vec::new()
    }
}
