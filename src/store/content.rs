//! `content.db`: long payload fields, once each and compressed.

use rusqlite::params;
use rusqlite_migration::M;
use serde_json::Value;
use zstd::bulk::Decompressor;

use super::Cursors;
use super::database::Database;
use crate::config::Paths;
use crate::error::{Error, Result};
use crate::model::event::{Body, BodyHash};

const MIGRATIONS: &[M<'static>] = &[M::up(include_str!("../../migrations/content/0001_initial.sql"))];
/// Above any input's limit, so a body that claims more is damaged.
const LARGEST_BODY: u64 = 1 << 30;
const COMPRESSION_LEVEL: i32 = 1;

/// A body that is redacted and compressed, which any thread can do ahead of the write.
pub struct PackedBody {
    pub(super) hash: BodyHash,
    is_json: bool,
    pub(super) data: Vec<u8>,
}

impl PackedBody {
    pub fn pack_all(bodies: Vec<Body>) -> Result<Vec<Self>> {
        if bodies.is_empty() {
            return Ok(Vec::new());
        }
        let failed = |error| Error::Store(format!("cannot compress a message body: {error}"));
        let mut compressor = zstd::bulk::Compressor::new(COMPRESSION_LEVEL).map_err(failed)?;
        let pack = |body: Body| {
            let hash = body.hash;
            let (is_json, text) = match body.into_redacted() {
                Value::String(text) => (false, text),
                other => (true, other.to_string()),
            };
            Ok(Self { hash, is_json, data: compressor.compress(text.as_bytes()).map_err(failed)? })
        };
        bodies.into_iter().map(pack).collect()
    }
}

/// Reads the columns `is_json` and `data`.
pub(super) fn unpack(row: &rusqlite::Row, decompressor: &mut Decompressor<'_>) -> rusqlite::Result<Option<Value>> {
    let data = row.get_ref(1)?.as_blob()?;
    let size = zstd::zstd_safe::get_frame_content_size(data).ok().flatten().filter(|size| *size <= LARGEST_BODY);
    let Some(bytes) = size.and_then(|size| decompressor.decompress(data, size as usize).ok()) else { return Ok(None) };
    Ok(if row.get(0)? { serde_json::from_slice(&bytes).ok() } else { String::from_utf8(bytes).ok().map(Value::String) })
}

pub struct Content(pub(super) Database);

impl Content {
    pub fn open(paths: &Paths) -> Result<Self> {
        Database::open(&paths.content_db(), MIGRATIONS).map(Self)
    }

    pub fn write<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.0.write(false, work)
    }

    pub fn remove(&self, hash: BodyHash) -> Result<()> {
        self.0.run("DELETE FROM bodies WHERE hash = ?", [hash.to_be_bytes()]).map(drop)
    }

    pub fn compact(&self) -> Result<()> {
        self.0.compact()
    }

    pub fn damage(&self) -> Result<Option<String>> {
        self.0.damage()
    }

    pub fn cursors(&self) -> Cursors<'_> {
        Cursors(&self.0)
    }

    pub fn add(&self, bodies: &[PackedBody]) -> Result<()> {
        let sql = "INSERT OR IGNORE INTO bodies (hash, is_json, data) VALUES (?, ?, ?)";
        bodies
            .iter()
            .try_for_each(|body| self.0.run(sql, params![body.hash.to_be_bytes(), body.is_json, body.data]).map(drop))
    }

    /// None if it has not been stored yet, or cannot be read back.
    pub fn body(&self, hash: BodyHash) -> Result<Option<Value>> {
        let read = |row: &rusqlite::Row| unpack(row, &mut Decompressor::default());
        Ok(self.0.one("SELECT is_json, data FROM bodies WHERE hash = ?", [hash.to_be_bytes()], read)?.flatten())
    }
}
