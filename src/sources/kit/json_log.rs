//! A log of JSON objects. A reader says what each one means, and this does the rest.

use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::json;
use super::thread::{Thread, Writer, recall};
use crate::model::event::{Timestamp, stable_hash};
use crate::sources::{Fault, LineReader, LogFile, Record};

/// What would show that a turn goes on is written within this long.
const FOLLOWS_MS: u64 = 1000;

/// One agent's format. The value is what a record needs to know of those before it.
pub trait Dialect: Default + Serialize + DeserializeOwned + 'static {
    fn read(&mut self, record: Value, line: &mut Line<'_>) -> Result<(), Fault>;

    /// Gives what follows from there being no more records. False if it is too early to say.
    fn settle(&mut self, _now: Timestamp, _path: &Path, _records: &mut Vec<Record>) -> bool {
        true
    }
}

/// For a file that holds nothing for `sb`.
impl Dialect for () {
    fn read(&mut self, _: Value, _: &mut Line<'_>) -> Result<(), Fault> {
        Ok(())
    }
}

/// Where a record stands, and where its events go.
pub struct Line<'a> {
    pub path: &'a Path,
    /// Its own time, or else that of the record before it.
    pub ts: Timestamp,
    pub key: String,
    pub records: &'a mut Vec<Record>,
}

impl Line<'_> {
    pub fn writer<'a>(&'a mut self, thread: &'a Thread) -> Writer<'a> {
        Writer { records: self.records, thread, ts: self.ts, key: &self.key }
    }
}

struct JsonLog<D> {
    path: PathBuf,
    modified: Timestamp,
    last_ts: Option<Timestamp>,
    dialect: D,
}

pub fn open<D: Dialect>(log: &LogFile<'_>, saved: Option<&[u8]>) -> Box<dyn LineReader> {
    let (last_ts, dialect) = recall(saved);
    Box::new(JsonLog::<D> { path: log.path.to_owned(), modified: log.modified, last_ts, dialect })
}

impl<D: Dialect> LineReader for JsonLog<D> {
    fn read(&mut self, text: &str, records: &mut Vec<Record>) -> Result<(), Fault> {
        let record = json::object(text)?;
        let stamp = ["timestamp", "time", "created_at"]
            .iter()
            .find_map(|key| json::Loose::time(&record[key]));
        self.last_ts = stamp.or(self.last_ts);
        let ts = self.last_ts.unwrap_or(self.modified);
        let key = format!("{:x}", stable_hash(&[text]));
        self.dialect.read(record, &mut Line { path: &self.path, ts, key, records })
    }

    fn settle(&mut self, now: Timestamp, records: &mut Vec<Record>) -> bool {
        self.dialect.settle(now, &self.path, records)
    }

    fn save(&self) -> Vec<u8> {
        postcard::to_stdvec(&(self.last_ts, &self.dialect)).unwrap_or_default()
    }
}

/// The end of a turn, unless the next record shows that it goes on.
#[derive(Default, Serialize, Deserialize)]
pub struct LikelyEnd(Option<(Thread, String, Timestamp, Option<String>)>);

impl LikelyEnd {
    /// `failure` is the provider's error, if that is what would end it.
    pub fn at(out: &Writer<'_>, failure: Option<&str>) -> Self {
        let failure = failure.map(|text| {
            crate::model::text::one_line(&crate::model::text::secrets::redact(text), 500)
        });
        Self(Some((out.thread.clone(), out.key.to_owned(), out.ts, failure)))
    }

    pub fn confirm(&mut self, records: &mut Vec<Record>) {
        let Some((thread, key, ts, failure)) = self.0.take() else { return };
        let mut out = Writer { records, thread: &thread, ts, key: &key };
        match failure {
            Some(message) => out.fail_turn(message),
            None => out.end_turn(super::thread::FINISHED),
        }
    }

    /// False if it is too early to say.
    pub fn settle(&mut self, now: Timestamp, records: &mut Vec<Record>) -> bool {
        let is_young = self
            .0
            .as_ref()
            .is_some_and(|(_, _, ts, _)| *ts <= now && now.millis_since(*ts) < FOLLOWS_MS);
        if !is_young {
            self.confirm(records);
        }
        !is_young
    }
}
