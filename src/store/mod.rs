//! `sb`'s SQLite files. No other module writes our SQL.

mod alerts;
mod approvals;
mod checks;
mod chores;
mod content;
mod cursors;
mod database;
mod events;
mod exports;
mod guards;
mod headers;
mod kept_policies;
mod listing;
mod locks;
mod long_write;
pub mod markers;
mod marks;
mod memos;
mod objections;
mod outlines;
mod pages;
mod policies;
mod projects;
pub mod quality;
mod quotas;
mod redaction;
mod rewinds;
mod salvage;
mod search;
mod sessions;
mod snapshots;
mod telemetry;
mod traces;
mod upkeep;
mod usage;
mod worktrees;

use std::path::PathBuf;

use rusqlite_migration::M;

pub use approvals::{Question, Request, RequestKind, RequestStatus, Resolution};
pub use checks::{CheckKey, StoredCheck};
pub use chores::Chore;
pub use content::{Content, PackedBody, Packer};
pub use cursors::{Cursor, Cursors, LogStamp, Problem, ProblemKind, Stamps};
pub use database::UNFINISHED_BACKUP;
use database::{Database, Schema};
pub use events::{EventFilter, NewEvent};
pub use exports::{ExportCursor, Filing};
pub use guards::{Guard, Guards};
pub use headers::Header;
pub use listing::ListedSession;
pub use locks::{Lock, LockName, create_private_dir};
pub use long_write::LongWrite;
pub use marks::Rewound;
pub use memos::{MemoKind, MemoStamps};
pub use objections::Objection;
pub use outlines::Outlines;
pub use pages::Place;
pub use policies::{Scope, Whose};
pub use rewinds::TakenBack;
pub use salvage::Salvage;
pub use search::Indexed;
pub use sessions::{Replay, SessionRow};
pub use snapshots::{
    AtRisk, EMPTY_TREE, Head, HeldVersion, Objects, Occasion, Sides, SnapshotRow, TreeSnapshot,
    read_raw_diff,
};
pub use telemetry::{SHARED_CLAIM, WITNESS_CLAIM};
pub use traces::TraceRow;
pub use upkeep::{copy_database, forget_inputs_in};
pub use usage::{Account, Outline, Spending, UsageBuffer};
pub use worktrees::{Comment, OwnWorktree, ReviewMarks};

use crate::config::Paths;
use crate::error::Result;
use crate::model::health::FOLD_VERSION;
use crate::model::pricing::Prices;

const MIGRATIONS: &[M<'static>] = &[
    M::up(include_str!("../../migrations/sessions/0001_initial.sql")),
    M::up(include_str!("../../migrations/sessions/0002_control.sql")),
    M::up(include_str!("../../migrations/sessions/0003_sources.sql")),
    M::up(include_str!("../../migrations/sessions/0004_front_ends.sql")),
    M::up(include_str!("../../migrations/sessions/0005_steering.sql")),
    M::up(include_str!("../../migrations/sessions/0006_evidence.sql")),
    M::up(include_str!("../../migrations/sessions/0007_accounts_and_kept_policies.sql")),
    M::up(include_str!("../../migrations/sessions/0008_summaries_and_false_alarms.sql")),
    M::up(include_str!("../../migrations/sessions/0009_thinned_sessions.sql")),
];
/// Its rows are short, and a hook call changes about ten pages.
const SCHEMA: Schema = Schema { migrations: MIGRATIONS, page_bytes: 4096 };

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SessionKey(i64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TraceKey(i64);

/// How a write takes its turn and how surely it lasts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Write {
    /// One batch of an import: it lets any other writer go first.
    Bulk,
    /// An agent or a person is waiting for it.
    Prompt,
    /// The same, and it is on the disk before it is acknowledged.
    Durable,
}

/// One connection to `sessions.db`.
pub struct Store {
    db: Database,
    state_dir: PathBuf,
    pub prices: Prices,
    /// Folds made by other code, or at other prices, carry another tag.
    fold_tag: i64,
    sites: projects::Sites,
    has_changed_policies: std::cell::Cell<bool>,
    /// Empty, except inside [`Store::with_outlines`].
    outlined: std::cell::RefCell<Vec<Outline>>,
}

impl Store {
    pub fn open(paths: &Paths, prices: Prices, home: Option<PathBuf>) -> Result<Self> {
        let store = Self {
            db: Database::open(&paths.sessions_db(), &SCHEMA)?,
            state_dir: paths.state_dir.clone(),
            fold_tag: prices.revision().wrapping_add(FOLD_VERSION) as i64,
            prices,
            sites: projects::Sites::new(home),
            has_changed_policies: false.into(),
            outlined: Default::default(),
        };
        store.copy_policies_once();
        Ok(store)
    }

    /// Runs `work` in one transaction, which is rolled back if it fails.
    pub fn write<T>(&self, kind: Write, work: impl FnOnce() -> Result<T>) -> Result<T> {
        // SQLite has no queue for its lock, so an import would starve everyone else.
        let _place_in_line = match kind {
            Write::Bulk => self.wait_for_other_writers().map(|()| None)?,
            Write::Prompt | Write::Durable => Some(self.share(LockName::Writers)?),
        };
        let outcome = self.db.write(kind == Write::Durable, work)?;
        if self.has_changed_policies.take() {
            self.copy_policies()?;
        }
        Ok(outcome)
    }

    /// Runs `work` against one consistent view of the file.
    pub fn read<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.db.read(work)
    }

    /// The same for work that reads much of it. The file is mapped meanwhile, which spares a copy of every page.
    pub fn scan<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.db.one("PRAGMA mmap_size = 2147418112", [], |_| Ok(()))?;
        let outcome = self.db.read(work);
        self.db.one("PRAGMA mmap_size = 0", [], |_| Ok(()))?;
        outcome
    }

    /// Changes whenever another connection commits.
    pub fn data_version(&self) -> Result<i64> {
        self.db.check_in_place()?;
        Ok(self.db.one("PRAGMA data_version", [], |row| row.get(0))?.unwrap_or(0))
    }

    /// Changes whenever any connection has written.
    pub fn version(&self) -> Result<(i64, u64)> {
        Ok((self.data_version()?, self.own_changes()))
    }

    /// For a short process that an agent waits on. A [`Write::Durable`] is synced all the same.
    /// Returns whether closing will have nothing to write.
    pub fn close_quickly(&self) -> Result<bool> {
        self.db.close_quickly()
    }

    /// The first fault that SQLite finds in the file.
    pub fn damage(&self) -> Result<Option<String>> {
        self.db.damage()
    }

    /// The same for the tables that holding an agent depends on, which are small.
    pub fn damage_to_control(&self) -> Result<Option<String>> {
        for table in ["sessions", "policies", "approvals", "cursors"] {
            if let Some(damage) = self.db.damage_within(table)? {
                return Ok(Some(damage));
            }
        }
        Ok(None)
    }

    /// Fails if the file has been deleted or replaced since it was opened.
    pub fn check_in_place(&self) -> Result<()> {
        self.db.check_in_place()
    }

    /// Changes whenever this connection writes.
    pub fn own_changes(&self) -> u64 {
        self.db.total_changes()
    }

    pub fn cursors(&self) -> Cursors<'_> {
        Cursors(&self.db)
    }
}

/// Tells a process that waits whether anyone has written since it last asked. The first answer is yes.
#[derive(Default)]
pub struct ChangeWatch {
    seen: Option<(i64, u64)>,
}

impl ChangeWatch {
    pub fn has_changed(&mut self, store: &Store) -> Result<bool> {
        let version = store.version()?;
        Ok(self.seen.replace(version) != Some(version))
    }

    /// Starts afresh. Returns whether it had seen the store since it last did so.
    pub fn forget(&mut self) -> bool {
        self.seen.take().is_some()
    }
}
