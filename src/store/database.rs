//! Opening, migrating and querying one SQLite file, with errors that name it.

use std::cell::Cell;
use std::fs::OpenOptions;
use std::ops::ControlFlow;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::types::{FromSql, FromSqlError, FromSqlResult, ToSql, ToSqlOutput, ValueRef};
use rusqlite::{Connection, ErrorCode, OpenFlags, Params, Row};
use rusqlite_migration::{M, Migrations};

use super::locks::{LockName, create_private_dir, lock_file};
use crate::error::{Error, Result};
use crate::model::event::Timestamp;

/// The system caches the file too, and reading a page again costs less than fresh memory for it.
const READING_CACHE_KIB: i64 = 384;
/// Changed pages that do not fit are written early, and may be written again.
const WRITING_CACHE_KIB: i64 = 8192;
/// A commit that makes the WAL longer stops to checkpoint it.
const LONGEST_WAL_BYTES: i64 = 32 << 20;
const LONGEST_LEFT_WAL_BYTES: u64 = 1 << 20;

/// A file that is in a backup's folder for as long as that is not whole.
pub const UNFINISHED_BACKUP: &str = "UNFINISHED";

/// What one kind of file holds.
pub struct Schema {
    pub migrations: &'static [M<'static>],
    /// For a new file. A changed row costs a whole page, in the WAL and again in the file.
    pub page_bytes: i64,
}

pub struct Database {
    connection: Connection,
    path: PathBuf,
    /// Tells the file that was opened from one that has taken its name.
    inode: u64,
    cache_kib: Cell<i64>,
    page_bytes: i64,
}

pub fn explain(path: &Path, error: &rusqlite::Error) -> Error {
    let fix = match error.sqlite_error_code() {
        Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => {
            let fix = "another process holds it, so try again or stop that process";
            return Error::Busy(format!("{}: {error}; {fix}", path.display()));
        }
        Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure) => {
            "; check the disk, and free some space on it"
        }
        Some(ErrorCode::ReadOnly | ErrorCode::CannotOpen | ErrorCode::PermissionDenied) => {
            "; check its permissions, or pass --state-dir"
        }
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => {
            "; restore a backup, or move the file aside and `sb import` will read the agents' logs again"
        }
        _ => "",
    };
    Error::Store(format!("{}: {error}{fix}", path.display()))
}

/// Whether SQLite itself finds the file damaged. One that is locked or cannot be opened is not.
pub fn is_damaged(path: &Path) -> bool {
    let check = |connection: Connection| {
        connection.query_row("PRAGMA integrity_check(1)", [], |row| row.get::<_, String>(0))
    };
    match Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE).and_then(check) {
        Ok(verdict) => verdict != "ok",
        Err(error) => matches!(
            error.sqlite_error_code(),
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase)
        ),
    }
}

impl Database {
    pub fn open(path: &Path, schema: &Schema) -> Result<Self> {
        let folder = path.parent().unwrap_or(Path::new("."));
        if !path.exists() {
            if folder.join(UNFINISHED_BACKUP).exists() {
                return Err(Error::Store(format!(
                    "{}: this backup was not finished; run `sb backup` again",
                    folder.display()
                )));
            }
            create_private_dir(folder)?;
            // Closing any handle on a database drops this process's locks on it, so the file is
            // made private under the lock that every first opener takes.
            let lock = lock_file(folder, LockName::Migration)?;
            lock.lock().map_err(Error::file("lock", folder))?;
            if !path.exists() {
                let staged = path.with_extension("new");
                OpenOptions::new()
                    .append(true)
                    .create(true)
                    .mode(0o600)
                    .open(&staged)
                    .map_err(Error::file("create", path))?;
                std::fs::rename(&staged, path).map_err(Error::file("create", path))?;
            }
        }
        let mut connection = Connection::open(path).map_err(|error| explain(path, &error))?;
        connection.set_prepared_statement_cache_capacity(64);
        // Otherwise a statement is planned again whenever its parameters change.
        connection
            .set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)
            .map_err(|error| explain(path, &error))?;
        let retry = |tries: i32| {
            std::thread::sleep(Duration::from_millis(1));
            u128::from(tries.unsigned_abs()) < crate::os::platform::lock_wait().as_millis()
        };
        connection.busy_handler(Some(retry)).map_err(|error| explain(path, &error))?;
        let mut database = Self {
            connection,
            path: path.to_owned(),
            inode: path.metadata().map_err(Error::file("read", path))?.ino(),
            cache_kib: Cell::default(),
            page_bytes: schema.page_bytes,
        };
        if database.version(schema.migrations)? < schema.migrations.len() {
            database.migrate(folder, schema)?;
        }
        database.page_bytes =
            database.one("PRAGMA page_size", [], |row| row.get(0))?.unwrap_or(schema.page_bytes);
        // Without `fullfsync`, a sync on macOS stops at the drive's cache.
        database.batch(&format!(
            "PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = OFF; PRAGMA journal_size_limit = {LONGEST_WAL_BYTES}; \
             PRAGMA wal_autocheckpoint = {}; PRAGMA fullfsync = ON",
            LONGEST_WAL_BYTES / database.page_bytes
        ))?;
        database.cache(READING_CACHE_KIB)?;
        Ok(database)
    }

    fn version(&self, migrations: &[M<'_>]) -> Result<usize> {
        let version =
            self.one("PRAGMA user_version", [], |row| row.get::<_, u32>(0))?.unwrap_or(0) as usize;
        if version > migrations.len() {
            let path = self.path.display();
            return Err(Error::Store(format!(
                "{path}: a newer sb wrote it (format {version}); upgrade sb, or pass --state-dir"
            )));
        }
        Ok(version)
    }

    fn migrate(&mut self, folder: &Path, schema: &Schema) -> Result<()> {
        // The library reads the version before its transaction, so two starts must take turns.
        let lock = lock_file(folder, LockName::Migration)?;
        lock.lock().map_err(Error::file("lock", folder))?;
        // A WAL needs shared memory, which a network file system does not give.
        let journal = if crate::os::platform::is_on_network(folder) { "TRUNCATE" } else { "WAL" };
        self.batch(&format!("PRAGMA page_size = {}", schema.page_bytes))?;
        self.batch(&format!("PRAGMA journal_mode = {journal}; PRAGMA synchronous = NORMAL"))?;
        Migrations::from_slice(schema.migrations).to_latest(&mut self.connection).map_err(|error| {
            let message = format!("{}: cannot be brought up to date: {error}", self.path.display());
            match error {
                rusqlite_migration::Error::RusqliteError { err, .. }
                    if explain(&self.path, &err).may_pass() =>
                {
                    Error::Busy(message)
                }
                _ => Error::Store(message),
            }
        })
    }

    fn checked<T>(&self, result: rusqlite::Result<T>) -> Result<T> {
        result.map_err(|error| explain(&self.path, &error))
    }

    fn batch(&self, sql: &str) -> Result<()> {
        self.checked(self.connection.execute_batch(sql))
    }

    pub fn write<T>(&self, is_durable: bool, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let cache_before = self.begin_write(is_durable)?;
        let outcome = work();
        let ended = self.end(outcome.is_ok());
        self.settle_after_write(is_durable, cache_before)?;
        ended.and(outcome)
    }

    /// Returns the size that the cache had.
    fn begin_write(&self, is_durable: bool) -> Result<i64> {
        self.check_in_place()?;
        let cache_before = self.cache(self.cache_kib.get().max(WRITING_CACHE_KIB))?;
        if is_durable {
            self.batch("PRAGMA synchronous = FULL")?;
        }
        if let Err(error) = self.batch("BEGIN IMMEDIATE") {
            self.settle_after_write(is_durable, cache_before)?;
            return Err(error);
        }
        Ok(cache_before)
    }

    fn settle_after_write(&self, is_durable: bool, cache_before: i64) -> Result<()> {
        if is_durable {
            self.batch("PRAGMA synchronous = NORMAL")?;
        }
        self.cache(cache_before)?;
        Ok(())
    }

    /// What is written to a deleted file is lost, and nothing new is ever read from it.
    pub fn check_in_place(&self) -> Result<()> {
        if self.path.metadata().is_ok_and(|it| it.ino() == self.inode) {
            return Ok(());
        }
        Err(Error::Store(format!(
            "{} was deleted or replaced while in use; sb starts a new one when it next opens it",
            self.path.display()
        )))
    }

    /// The first fault that SQLite finds in the file or its indexes.
    pub fn damage(&self) -> Result<Option<String>> {
        self.damage_within("1")
    }

    /// `scope` is a table, or how many faults to look for in all of them.
    pub fn damage_within(&self, scope: &str) -> Result<Option<String>> {
        let sql = format!("PRAGMA integrity_check({scope})");
        Ok(self.one(&sql, [], |row| row.get::<_, String>(0))?.filter(|verdict| verdict != "ok"))
    }

    /// Sets the size of the page cache, and returns what it was.
    pub fn cache(&self, kib: i64) -> Result<i64> {
        self.batch(&format!("PRAGMA cache_size = -{kib}")).map(|()| self.cache_kib.replace(kib))
    }

    pub fn open_again(&self, schema: &Schema) -> Result<Self> {
        Self::open(&self.path, schema)
    }

    /// Copies into the file what no reader still needs, and returns the WAL's length in bytes.
    pub fn checkpoint(&self) -> Result<i64> {
        Ok(self.one("PRAGMA wal_checkpoint(PASSIVE)", [], |row| row.get(1))?.unwrap_or(0)
            * self.page_bytes)
    }

    /// Leaves a short WAL to a later process, which spares four syncs. Each opening reads all of it.
    /// Returns whether it is short, so that closing has nothing to do but free memory.
    pub fn close_quickly(&self) -> Result<bool> {
        let mut wal = self.path.clone().into_os_string();
        wal.push("-wal");
        let is_short = std::fs::metadata(wal).is_ok_and(|wal| wal.len() < LONGEST_LEFT_WAL_BYTES);
        self.checked(
            self.connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, is_short),
        )?;
        Ok(is_short)
    }

    /// Gives free space back, and leaves no copy of what was deleted.
    pub fn compact(&self) -> Result<()> {
        self.batch("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")
    }

    pub fn read<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let is_outermost = self.connection.is_autocommit();
        if is_outermost {
            self.batch("BEGIN")?;
        }
        let outcome = work();
        if is_outermost {
            self.end(outcome.is_ok())?;
        }
        outcome
    }

    /// Commits work that `is_whole`, and rolls back whatever is then still open.
    fn end(&self, is_whole: bool) -> Result<()> {
        let committed = if is_whole { self.batch("COMMIT") } else { Ok(()) };
        if !self.connection.is_autocommit() {
            self.batch("ROLLBACK")?;
        }
        committed
    }

    pub fn total_changes(&self) -> u64 {
        self.connection.total_changes()
    }

    /// Returns how many rows changed.
    pub fn run(&self, sql: &str, params: impl Params) -> Result<usize> {
        self.checked(
            self.connection.prepare_cached(sql).and_then(|mut statement| statement.execute(params)),
        )
    }

    /// Returns the new row's id.
    pub fn insert(&self, sql: &str, params: impl Params) -> Result<i64> {
        self.run(sql, params).map(|_| self.connection.last_insert_rowid())
    }

    pub fn one<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnOnce(&Row) -> rusqlite::Result<T>,
    ) -> Result<Option<T>> {
        let mut read = Some(read);
        let mut first = None;
        self.visit_rows(sql, params, &mut |row| {
            first = read.take().map(|read| read(row)).transpose()?;
            Ok(ControlFlow::Break(()))
        })?;
        Ok(first)
    }

    pub fn all<T>(
        &self,
        sql: &str,
        params: impl Params,
        mut read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        let mut all = Vec::new();
        self.each(sql, params, |row| read(row).map(|item| all.push(item)))?;
        Ok(all)
    }

    /// Visits rows one at a time, so that a long result is never in memory.
    pub fn each(
        &self,
        sql: &str,
        params: impl Params,
        mut visit: impl FnMut(&Row) -> rusqlite::Result<()>,
    ) -> Result<()> {
        self.visit_rows(sql, params, &mut |row| visit(row).map(ControlFlow::Continue))
    }

    /// Its visitor is `dyn`, so that it is not compiled again for each of hundreds of queries.
    fn visit_rows(
        &self,
        sql: &str,
        params: impl Params,
        visit: &mut dyn FnMut(&Row) -> rusqlite::Result<ControlFlow<()>>,
    ) -> Result<()> {
        let mut statement = self.checked(self.connection.prepare_cached(sql))?;
        let mut rows = self.checked(statement.query(params))?;
        while let Some(row) = self.checked(rows.next())?
            && self.checked(visit(row))?.is_continue()
        {}
        Ok(())
    }
}

/// Reports a stored value that cannot be read, in the way SQLite's own errors are.
pub fn unreadable(column: usize, cause: impl std::fmt::Display) -> rusqlite::Error {
    rusqlite::Error::FromSqlConversionFailure(
        column,
        rusqlite::types::Type::Text,
        cause.to_string().into(),
    )
}

pub fn json_column<T: serde::de::DeserializeOwned>(
    row: &Row,
    column: usize,
) -> rusqlite::Result<T> {
    serde_json::from_str(row.get_ref(column)?.as_str_or_null()?.unwrap_or("null"))
        .map_err(|error| unreadable(column, error))
}

pub fn bytes_column<T: serde::de::DeserializeOwned>(
    row: &Row,
    column: usize,
) -> rusqlite::Result<T> {
    postcard::from_bytes(row.get_ref(column)?.as_blob()?).map_err(|error| unreadable(column, error))
}

pub fn to_json(value: &impl serde::Serialize) -> Result<String> {
    serde_json::to_string(value)
        .map_err(|error| Error::Store(format!("cannot encode a record: {error}")))
}

pub fn to_bytes(value: &impl serde::Serialize) -> Result<Vec<u8>> {
    postcard::to_stdvec(value)
        .map_err(|error| Error::Store(format!("cannot encode a record: {error}")))
}

impl ToSql for Timestamp {
    fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
        Ok(self.micros().into())
    }
}

impl FromSql for Timestamp {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        value.as_i64().map(Self::from_micros).map_err(|_| FromSqlError::InvalidType)
    }
}

#[cfg(test)]
mod tests {
    /// Earlier versions can corrupt a WAL under concurrent writers and checkpoints.
    #[test]
    fn the_linked_sqlite_has_the_wal_reset_fix() {
        assert!(rusqlite::version_number() >= 3_051_003, "{}", rusqlite::version());
    }
}
