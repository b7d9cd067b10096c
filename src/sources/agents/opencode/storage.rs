//! Reads a session of the older storage, which has a JSON file for each message and each part.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde_json::Value;

use super::message::{Message, Session};
use crate::model::event::{Kind, Timestamp};
use crate::sources::kit::json::{self, Loose};
use crate::sources::kit::thread::{Thread, recall};
use crate::sources::{Batch, BatchReader, Fault, LONGEST_RECORD, LogFile, Record};

const BATCH_RECORDS: usize = 400;
/// Messages change while their session's file does not, so a turn is polled until it is this quiet.
const QUIET: Duration = Duration::from_secs(3600);

pub struct Storage {
    path: PathBuf,
    /// The last message with nothing unfinished before it.
    done: String,
    /// What is left to read, the next last.
    waiting: Option<Vec<PathBuf>>,
    has_unfinished: bool,
    is_in_turn: bool,
    is_live: bool,
}

/// The `storage` folder of `storage/session/PROJECT/SESSION.json`.
pub fn root_of(session_file: &Path) -> Option<&Path> {
    session_file.ancestors().nth(2).filter(|folder| folder.ends_with("storage/session"))?.parent()
}

fn name(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

/// Ids rise with time, so this is their order of creation.
fn files_in(folder: &Path) -> Vec<PathBuf> {
    let files = fs::read_dir(folder).into_iter().flatten().flatten().map(|file| file.path());
    let mut files: Vec<_> = files.filter(|path| super::is_json(path)).collect();
    files.sort();
    files
}

fn read(path: &Path) -> Result<Value, Fault> {
    let fault =
        |cause: &dyn std::fmt::Display| Fault::Invalid(format!("{}: {cause}", path.display()));
    if path.metadata().is_ok_and(|file| file.len() > LONGEST_RECORD) {
        return Err(fault(&"over the limit of 32 MiB"));
    }
    json::mended_object(&fs::read(path).map_err(|error| fault(&error))?)
        .map_err(|_| fault(&"not valid JSON"))
}

impl Storage {
    pub fn open(log: &LogFile<'_>, saved: Option<&[u8]>) -> Self {
        let is_live = Timestamp::from(SystemTime::now() - QUIET) < log.modified;
        let (done, is_in_turn) = recall(saved);
        Self {
            path: log.path.to_owned(),
            done,
            is_in_turn,
            waiting: None,
            has_unfinished: false,
            is_live,
        }
    }
}

impl BatchReader for Storage {
    fn next_batch(&mut self) -> Result<Batch, Fault> {
        let info = read(&self.path)?;
        let id = name(&self.path);
        let root = root_of(&self.path).unwrap_or(&self.path);
        let session = Session {
            agent: super::NAME,
            thread: Thread::new(info["id"].text().unwrap_or(&id), info["parentID"].text())?,
            directory: info["directory"].owned(),
            title: info["title"].owned(),
            cost: None,
            created: info["time"]["created"].time().unwrap_or_default(),
        };
        let waiting = self.waiting.get_or_insert_with(|| {
            let files = files_in(&root.join("message").join(&session.thread.id));
            files.into_iter().rev().filter(|file| name(file) > self.done).collect()
        });
        let mut batch = Batch::default();
        session.introduce(&mut batch);
        while batch.records.len() < BATCH_RECORDS
            && let Some(file) = waiting.pop()
        {
            let faults_before = batch.faults.len();
            let mut load = |file: &Path| {
                Some((name(file), read(file).map_err(|fault| batch.faults.push(fault)).ok()?))
            };
            let message = load(&file).map(|(id, data)| {
                let parts = files_in(&root.join("part").join(&id))
                    .iter()
                    .filter_map(|part| load(part))
                    .collect();
                Message { id, data, parts }
            });
            self.has_unfinished |=
                !message.is_some_and(|message| session.write(message, &mut batch));
            // A file that cannot be read may be only half written.
            self.has_unfinished |= batch.faults.len() > faults_before;
            self.is_in_turn = !matches!(batch.records.last(), Some(Record::Entry(last)) if matches!(last.event.kind, Kind::TurnEnd(_)));
            if !self.has_unfinished {
                self.done = name(&file);
            }
        }
        Ok(Batch { has_more: !waiting.is_empty(), ..batch })
    }

    fn is_settled(&self) -> bool {
        !(self.is_live && (self.is_in_turn || self.has_unfinished))
    }

    fn save(&self) -> Vec<u8> {
        postcard::to_stdvec(&(&self.done, self.is_in_turn)).unwrap_or_default()
    }
}
