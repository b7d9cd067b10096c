//! `content.db`: long payload fields, once each and compressed.

use std::cell::RefCell;
use std::io;

use rusqlite::params;
use rusqlite_migration::M;
use serde_json::Value;
use zstd::bulk::{Compressor, Decompressor};

use super::Cursors;
use super::database::{Database, Schema};
use crate::config::Paths;
use crate::error::{Error, Result};
use crate::model::event::{Body, BodyHash, add_strings};
use crate::model::text::terms::words;

const MIGRATIONS: &[M<'static>] = &[
    M::up(include_str!("../../migrations/content/0001_initial.sql")),
    M::up(include_str!("../../migrations/content/0002_memos.sql")),
    M::up(include_str!("../../migrations/content/0003_event_headers.sql")),
];
/// Bodies fill large pages with less waste.
const SCHEMA: Schema = Schema { migrations: MIGRATIONS, page_bytes: 16384 };
/// Above any input's limit, so a body that claims more is damaged.
const LARGEST_BODY: u64 = 1 << 30;
const COMPRESSION_LEVEL: i32 = 1;

/// A body that is redacted and compressed, which any thread can do ahead of the write.
pub struct PackedBody {
    pub(super) hash: BodyHash,
    is_json: bool,
    pub(super) data: Vec<u8>,
    /// For the search index, which would otherwise unpack it again.
    words: Option<String>,
}

#[derive(Default)]
pub struct Packer {
    /// Made for the first body, since most readings have none.
    compressor: Option<Compressor<'static>>,
    finds_words: bool,
}

impl Packer {
    pub fn new(finds_words: bool) -> Self {
        Self { compressor: None, finds_words }
    }

    pub fn pack(&mut self, body: Body) -> io::Result<PackedBody> {
        let hash = body.hash;
        let value = body.into_redacted();
        let words = self.finds_words.then(|| words_of(&value));
        let (is_json, text) = match value {
            Value::String(text) => (false, text),
            other => (true, other.to_string()),
        };
        let compressor = match &mut self.compressor {
            Some(compressor) => compressor,
            none => none.insert(Compressor::new(COMPRESSION_LEVEL)?),
        };
        // The library's buffer has room for text that does not shrink at all.
        let data = compressor.compress(text.as_bytes())?.as_slice().to_vec();
        Ok(PackedBody { hash, is_json, data, words })
    }
}

impl PackedBody {
    pub fn pack_all(bodies: Vec<Body>) -> Result<Vec<Self>> {
        let mut packer = Packer::default();
        let packed: io::Result<_> = bodies.into_iter().map(|body| packer.pack(body)).collect();
        packed.map_err(|error| Error::Store(format!("cannot compress a message body: {error}")))
    }
}

/// What the search index keeps of a body.
fn words_of(body: &Value) -> String {
    if let Value::String(text) = body {
        return words(text);
    }
    let mut text = String::new();
    add_strings(body, &mut text);
    words(&text)
}

/// Reads the columns `is_json` and `data`.
pub(super) fn unpack(
    row: &rusqlite::Row,
    decompressor: &mut Decompressor<'_>,
) -> rusqlite::Result<Option<Value>> {
    let data = row.get_ref(1)?.as_blob()?;
    let size = zstd::zstd_safe::get_frame_content_size(data)
        .ok()
        .flatten()
        .filter(|size| *size <= LARGEST_BODY);
    let Some(bytes) = size.and_then(|size| decompressor.decompress(data, size as usize).ok())
    else {
        return Ok(None);
    };
    Ok(if row.get(0)? {
        serde_json::from_slice(&bytes).ok()
    } else {
        String::from_utf8(bytes).ok().map(Value::String)
    })
}

/// Setting up a decompressor takes longer than most bodies do, so one is kept.
pub struct Content(pub(super) Database, RefCell<Option<Decompressor<'static>>>);

impl Content {
    pub fn open(paths: &Paths) -> Result<Self> {
        Database::open(&paths.content_db(), &SCHEMA).map(|db| Self(db, RefCell::default()))
    }

    pub fn write<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.0.write(false, work)
    }

    pub fn remove(&self, hash: BodyHash) -> Result<()> {
        self.0.run("DELETE FROM bodies WHERE hash = ?", [hash.to_be_bytes()])?;
        Ok(())
    }

    pub fn compact(&self) -> Result<()> {
        self.0.compact()
    }

    pub fn empty_log(&self) -> Result<()> {
        self.0.one("PRAGMA wal_checkpoint(TRUNCATE)", [], |_| Ok(()))?;
        Ok(())
    }

    /// The stored size of each body.
    pub fn body_sizes(&self) -> Result<std::collections::HashMap<BodyHash, u64>> {
        let sizes = self.0.all("SELECT hash, length(data) FROM bodies", [], |row| {
            Ok((BodyHash::from_be_bytes(row.get(0)?), row.get::<_, i64>(1)?.unsigned_abs()))
        })?;
        Ok(sizes.into_iter().collect())
    }

    pub fn damage(&self) -> Result<Option<String>> {
        self.0.damage()
    }

    pub fn cursors(&self) -> Cursors<'_> {
        Cursors(&self.0)
    }

    /// For a long run of large writes.
    pub fn cache(&self, kib: i64) -> Result<()> {
        self.0.cache(kib)?;
        Ok(())
    }

    /// Those that bring their words are indexed too, if every earlier body is.
    pub fn add<'a>(&self, bodies: impl IntoIterator<Item = &'a PackedBody>) -> Result<()> {
        let sql = "INSERT OR IGNORE INTO bodies (id, hash, is_json, data) VALUES (?, ?, ?, ?)";
        let last = self.last_body()?;
        let mut new = Vec::new();
        for body in bodies {
            let id = last + 1 + new.len() as i64;
            if self.0.run(sql, params![id, body.hash.to_be_bytes(), body.is_json, body.data])? > 0 {
                new.push((id, body));
            }
        }
        let mut indexed = self.indexed()?;
        for (id, body) in new {
            let Some(words) = body.words.as_ref() else { break };
            if id != indexed.body + 1 {
                break;
            }
            self.index_body(id, words)?;
            indexed.body = id;
        }
        if indexed.body > last { self.save_indexed(indexed) } else { Ok(()) }
    }

    /// None if it has not been stored yet, or cannot be read back.
    pub fn body(&self, hash: BodyHash) -> Result<Option<Value>> {
        let read = |row: &rusqlite::Row| unpack(row, self.1.borrow_mut().get_or_insert_default());
        Ok(self
            .0
            .one("SELECT is_json, data FROM bodies WHERE hash = ?", [hash.to_be_bytes()], read)?
            .flatten())
    }
}
