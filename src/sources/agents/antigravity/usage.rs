//! Reads usage from a conversation's database, whose rows are protobuf messages with no public schema.

use std::collections::{HashSet, VecDeque};
use std::path::{Path, PathBuf};

use prost::Message;
use rusqlite::Connection;

use super::Conversation;
use crate::model::event::payload::Usage;
use crate::model::event::{LARGEST_COUNT, Timestamp};
use crate::sources::kit::database::{bounded, connect, has_table, is_being_made, unreadable};
use crate::sources::kit::thread::{Thread, Writer};
use crate::sources::{Batch, BatchReader, Fault, LogFile};

/// The type of a step that is a response, which `gen_metadata` has too.
const RESPONSE_STEP: i64 = 15;

/// A row of `gen_metadata`.
#[derive(Message)]
struct Generation {
    #[prost(message, optional, tag = "1")]
    chat: Option<ChatRequest>,
}

#[derive(Message)]
struct ChatRequest {
    #[prost(message, optional, tag = "4")]
    tokens: Option<TokenCounts>,
    #[prost(message, optional, tag = "9")]
    start: Option<RequestStart>,
    /// It may be an alias, such as `gemini-pro-default`.
    #[prost(string, tag = "19")]
    model: String,
    /// As in `Gemini 3.1 Pro (High)`.
    #[prost(string, tag = "21")]
    label: String,
}

#[derive(Message)]
struct RequestStart {
    #[prost(message, optional, tag = "4")]
    at: Option<Instant>,
}

/// The `metadata` of a row of `steps`.
#[derive(Message)]
struct StepMetadata {
    #[prost(message, optional, tag = "1")]
    at: Option<Instant>,
    #[prost(message, optional, tag = "9")]
    tokens: Option<TokenCounts>,
}

/// The row of `trajectory_metadata_blob`.
#[derive(Message)]
struct ConversationMetadata {
    #[prost(message, optional, tag = "2")]
    created: Option<Instant>,
}

#[derive(Message)]
struct TokenCounts {
    #[prost(uint64, tag = "2")]
    input: u64,
    /// With the thinking.
    #[prost(uint64, tag = "3")]
    output: u64,
    #[prost(uint64, tag = "4")]
    cache_write: u64,
    #[prost(uint64, tag = "5")]
    cache_read: u64,
    #[prost(string, tag = "11")]
    response_id: String,
}

#[derive(Message)]
struct Instant {
    #[prost(int64, tag = "1")]
    seconds: i64,
    #[prost(int32, tag = "2")]
    nanos: i32,
}

fn time(instant: Option<Instant>) -> Option<Timestamp> {
    let Instant { seconds, nanos } = instant?;
    Some(
        Timestamp::from_epoch(seconds as f64)
            .plus_millis(u64::from(nanos.unsigned_abs()) / 1_000_000),
    )
}

/// One request to a model.
pub struct Billed {
    pub at: Timestamp,
    key: String,
    usage: Usage,
}

impl Billed {
    fn new(tokens: TokenCounts, at: Timestamp, row: String) -> Self {
        let [input, read, write, output] =
            [tokens.input, tokens.cache_read, tokens.cache_write, tokens.output]
                .map(|count| count.min(LARGEST_COUNT / 4));
        let key = if tokens.response_id.is_empty() { row } else { tokens.response_id };
        Self { at, key, usage: Usage::from_prompt(input + read + write, read, write, output) }
    }

    pub fn write(self, out: &mut Writer<'_>) {
        Writer { records: out.records, thread: out.thread, ts: self.at, key: &self.key }
            .spend(self.usage);
    }
}

/// What a database holds.
#[derive(Default)]
pub struct Bill {
    /// Oldest first, without those that a fork copied.
    pub requests: VecDeque<Billed>,
    pub created: Option<Timestamp>,
    pub faults: Vec<Fault>,
}

impl Bill {
    pub fn read(database: &Path) -> Result<Self, Fault> {
        if !database.exists() || is_being_made(database, "gen_metadata") {
            return Ok(Self::default());
        }
        connect(database)
            .and_then(|it| Self::of(&it))
            .map_err(|error| unreadable("Antigravity", &error))
    }

    fn of(database: &Connection) -> rusqlite::Result<Self> {
        let mut bill = Self::default();
        let metadata =
            bill.decode::<ConversationMetadata>(database, "trajectory_metadata_blob", "data", "1")?;
        bill.created = metadata.into_iter().find_map(|(_, it)| time(it.created));
        let mut requests = Vec::new();
        let mut latest = bill.created.unwrap_or_default();
        for (row, generation) in bill.decode::<Generation>(database, "gen_metadata", "data", "1")? {
            let Some(ChatRequest { tokens: Some(tokens), start, model, label }) = generation.chat
            else {
                continue;
            };
            latest = time(start.and_then(|start| start.at)).unwrap_or(latest);
            let mut request = Billed::new(tokens, latest, row);
            request.usage.model = model_name(&label, model);
            requests.push(request);
        }
        // Summaries and titles are only in the steps, which name their model by a number.
        let known: HashSet<_> = requests.iter().map(|request| request.key.clone()).collect();
        let is_aside = format!("step_type != {RESPONSE_STEP}");
        for (row, step) in bill
            .decode::<StepMetadata>(database, "steps", "metadata", &is_aside)
            .unwrap_or_default()
        {
            let Some(tokens) = step.tokens.filter(|tokens| !known.contains(&tokens.response_id))
            else {
                continue;
            };
            let mut request = Billed::new(tokens, time(step.at).unwrap_or(latest), row);
            request.usage.aside = Some(true);
            requests.push(request);
        }
        requests.retain(|request| !bill.is_copy(request.at));
        requests.sort_by_key(|request| request.at);
        bill.requests = requests.into();
        Ok(bill)
    }

    /// What is older than its conversation was copied from another. A transcript gives whole seconds.
    pub fn is_copy(&self, at: Timestamp) -> bool {
        self.created.is_some_and(|created| at < created.minus_millis(2000))
    }

    /// Each message in a column, with a name for its row. One that cannot be decoded is reported.
    fn decode<M: Message + Default>(
        &mut self,
        database: &Connection,
        table: &str,
        column: &str,
        condition: &str,
    ) -> rusqlite::Result<Vec<(String, M)>> {
        let mut messages = Vec::new();
        if !has_table(database, table) {
            return Ok(messages);
        }
        let mut statement = database.prepare(&format!(
            "SELECT rowid, {} FROM {table} WHERE {condition} ORDER BY rowid",
            bounded(column)
        ))?;
        let mut rows = statement.query([])?;
        while let Some(row) = rows.next()? {
            let name = format!("row {} of {table}", row.get::<_, i64>(0)?);
            match M::decode(row.get_ref(1)?.as_bytes_or_null().ok().flatten().unwrap_or_default()) {
                Ok(message) => messages.push((name, message)),
                Err(_) => self
                    .faults
                    .push(Fault::Invalid(format!("{name} is not a message that sb knows"))),
            }
        }
        Ok(messages)
    }
}

/// The label tells the model where the name is only an alias.
fn model_name(label: &str, model: String) -> Option<String> {
    let name = label.split('(').next().unwrap_or_default().trim().to_lowercase().replace(' ', "-");
    [name, model].into_iter().find(|name| !name.is_empty())
}

/// Reads a database by itself. Where there is a transcript, that puts each request in its turn, and this only reports faults.
pub struct LoneDatabase(PathBuf);

impl LoneDatabase {
    pub fn open(log: &LogFile<'_>) -> Self {
        Self(log.path.to_owned())
    }
}

impl BatchReader for LoneDatabase {
    fn next_batch(&mut self) -> Result<Batch, Fault> {
        let conversation = Conversation::of(&self.0);
        let bill = Bill::read(&self.0)?;
        let mut batch = Batch { faults: bill.faults, ..Batch::default() };
        if let Some(first) = bill.requests.front()
            && !conversation.transcript().exists()
        {
            let thread = &Thread::new(conversation.id, None)?;
            let out = &mut Writer { records: &mut batch.records, thread, ts: first.at, key: "" };
            out.introduce(super::introduction(
                conversation.id,
                conversation.workspace().as_deref(),
            ));
            for request in bill.requests {
                request.write(out);
            }
        }
        Ok(batch)
    }

    fn save(&self) -> Vec<u8> {
        Vec::new()
    }
}
