//! What reports have worked out from each session's events. It lies in `content.db`, and is emptied with the index.

use std::collections::HashMap;

use rusqlite::params;
use serde::Serialize;
use serde::de::DeserializeOwned;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::database::to_bytes;
use super::{Content, SessionKey, SessionRow, Store};
use crate::error::Result;
use crate::model::event::{stable_hash, words};

words! {
    MemoKind {
        CacheMisses = "cache_misses",
        RuleMatches = "rule_matches",
        Run = "run",
        Sightings = "sightings",
        ToolShares = "tool_shares",
    }
}

/// The stamp that each session's memo must have.
pub type MemoStamps = HashMap<SessionKey, i64>;

impl Store {
    /// A stamp changes with the session's events, the code, the prices and the policies.
    pub fn memo_stamps(&self, rows: &[SessionRow]) -> Result<MemoStamps> {
        let sql = "SELECT coalesce(max(revision), 0) FROM policies";
        let revision = self.db.one(sql, [], |row| row.get(0))?.unwrap_or(0);
        // In a record that has replaced this one, the same numbers may mean other events.
        let sql = "SELECT received_at FROM session_events ORDER BY seq LIMIT 1";
        let began = self.db.one(sql, [], |row| row.get(0))?.unwrap_or(0);
        let stamp = |row: &SessionRow| {
            let numbers = [self.fold_tag, revision, began, row.family_seq, row.active_at.micros()];
            let seed = stable_hash(&[env!("CARGO_PKG_VERSION"), &row.id]);
            (row.key, xxh3_64_with_seed(numbers.map(i64::to_le_bytes).as_flattened(), seed) as i64)
        };
        Ok(rows.iter().map(stamp).collect())
    }
}

impl Content {
    /// Those that are still good.
    pub fn memos<T: DeserializeOwned>(
        &self,
        kind: MemoKind,
        stamps: &MemoStamps,
    ) -> Result<HashMap<SessionKey, T>> {
        let mut memos = HashMap::new();
        let sql = "SELECT stamp, memo FROM memos WHERE kind = ? AND session = ?";
        let mut sessions = Vec::from_iter(stamps);
        sessions.sort_unstable();
        self.0.read(|| {
            for (session, stamp) in sessions {
                self.0.each(sql, params![kind.as_str(), session.0], |row| {
                    if row.get::<_, i64>(0)? == *stamp
                        && let Ok(memo) = postcard::from_bytes(row.get_ref(1)?.as_blob()?)
                    {
                        memos.insert(*session, memo);
                    }
                    Ok(())
                })?;
            }
            Ok(memos)
        })
    }

    pub fn save_memo(
        &self,
        kind: MemoKind,
        session: SessionKey,
        stamp: i64,
        memo: &impl Serialize,
    ) -> Result<()> {
        let row = params![kind.as_str(), session.0, stamp, to_bytes(memo)?];
        self.0.run("INSERT OR REPLACE INTO memos VALUES (?, ?, ?, ?)", row)?;
        Ok(())
    }
}
