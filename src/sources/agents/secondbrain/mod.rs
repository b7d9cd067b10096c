//! SecondBrain: a supervisor with a store of its own, which `sb` attaches to.

mod out;
mod query;
mod reader;
mod rows;
mod sessions;
mod steering;
pub mod work;

use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::{Connection, OpenFlags};
use serde::Serialize;
use serde_json::Value;

use crate::model::event::Timestamp;
use crate::os::process::ProcessId;
use crate::os::system::{Environment, read_text};
use crate::sources::kit::json::Loose;
use crate::sources::{Layout, Order, Source};

const NAME: &str = "secondbrain";
const RUNTIME_DB: &str = "runtime.db";
/// The file of versions that kept everything in one.
const UNSPLIT_DB: &str = "events.db";
/// The last migration of `secondbrain-os` 0.5.1.
const KNOWN_SCHEMA: i64 = 13;

pub struct SecondBrain;

pub fn state_folder(environment: &Environment) -> Option<PathBuf> {
    environment.folder("SB_STATE_DIR", ".secondbrain/state")
}

fn connect(path: &Path, flags: OpenFlags) -> rusqlite::Result<Connection> {
    let connection = Connection::open_with_flags(path, flags)?;
    connection.busy_timeout(Duration::from_secs(5)).map(|()| connection)
}

fn read_only(path: &Path) -> rusqlite::Result<Connection> {
    // With no WAL beside it nobody has it open, and a reader would leave one behind.
    if path.with_extension("db-wal").exists() {
        return connect(path, OpenFlags::SQLITE_OPEN_READ_ONLY);
    }
    let escaped =
        path.to_string_lossy().replace('%', "%25").replace('?', "%3f").replace('#', "%23");
    connect(
        Path::new(&format!("file:{escaped}?immutable=1")),
        OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI,
    )
}

fn schema(connection: &Connection) -> rusqlite::Result<i64> {
    connection.query_row("SELECT coalesce(max(version), 0) FROM _migrations", [], |row| row.get(0))
}

fn unknown_schema(cause: impl std::fmt::Display) -> String {
    format!(
        "a SecondBrain schema that sb does not know ({cause}); sb reads that of secondbrain-os 0.5, so upgrade whichever is older"
    )
}

/// What SecondBrain's own daemon last said of itself.
#[derive(Debug, Serialize, serde::Deserialize)]
pub struct SupervisorStatus {
    /// `running`, `stale` or `stopped`.
    pub status: String,
    pub last_tick_at: Timestamp,
    /// Each worker's last error.
    pub errors: Vec<String>,
}

/// None if it has never run. Its pid is looked at only if `now` is the present.
pub fn daemon(
    environment: &Environment,
    now: Timestamp,
    is_present: bool,
) -> Option<SupervisorStatus> {
    let beat: Value = serde_json::from_str(
        &read_text(&state_folder(environment)?.join("daemon.heartbeat")).ok()??,
    )
    .ok()?;
    let last_tick_at = beat["last_tick_at"].time()?;
    let pid = u32::try_from(beat["pid"].count()?).ok()?;
    let status = match now.millis_since(last_tick_at) as f64
        > 3000.0 * beat["tick_seconds"].as_f64().unwrap_or(10.0)
    {
        _ if is_present && ProcessId::of(pid).is_none() => "stopped",
        true => "stale",
        false => "running",
    };
    let workers = beat["workers"].as_object().into_iter().flatten();
    let errors = workers
        .filter_map(|(name, worker)| Some(format!("{name}: {}", worker["last_error"].text()?)))
        .collect();
    Some(SupervisorStatus { status: status.into(), last_tick_at, errors })
}

impl Source for SecondBrain {
    fn name(&self) -> &'static str {
        NAME
    }

    fn title(&self) -> &'static str {
        "SecondBrain"
    }

    /// With several tenants, each workspace has a folder of its own.
    fn variables(&self) -> &'static [&'static str] {
        &["SB_STATE_DIR", "SB_HOME", "SB_CONFIG"]
    }

    fn log_folders(&self, environment: &Environment) -> Vec<PathBuf> {
        let Some(folder) = state_folder(environment) else { return Vec::new() };
        let workspaces = std::fs::read_dir(&folder)
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path().join(RUNTIME_DB));
        let others = workspaces
            .chain([folder.join(UNSPLIT_DB)])
            .filter(|path| self.is_log(path) && path.exists());
        std::iter::once(folder.join(RUNTIME_DB)).chain(others).collect()
    }

    fn is_log(&self, path: &Path) -> bool {
        path.ends_with(RUNTIME_DB)
            || path.ends_with(UNSPLIT_DB) && !path.with_file_name(RUNTIME_DB).exists()
    }

    fn recognises(&self, path: &Path, head: &str) -> bool {
        self.is_log(path) && head.starts_with("SQLite format 3\0")
    }

    fn layout(&self, _: &Path) -> Layout {
        Layout::Batches(|log, saved| Box::new(reader::Reader::open(log, saved)))
    }

    fn steer(
        &self,
        store: &Path,
        session_id: &str,
        order: &Order<'_>,
        now: Timestamp,
    ) -> Result<(), String> {
        steering::write(store, session_id, order, now)
    }
}
