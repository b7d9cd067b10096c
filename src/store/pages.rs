//! Long lists a page at a time, and what has changed since a `seq`.

use rusqlite::params;
use serde::{Deserialize, Serialize};

use super::{RequestStatus, SessionKey, Store, TraceKey};
use crate::error::{Error, Result};
use crate::model::event::Envelope;

/// Where a row stands in a list that falls. A row that is added moves no other.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, schemars::JsonSchema,
)]
#[serde(into = "String", try_from = "String")]
#[schemars(with = "String", inline)]
pub struct Place(pub i64, pub i64);

impl Place {
    pub const TOP: Self = Self(i64::MAX, i64::MAX);
}

impl From<Place> for String {
    fn from(Place(rank, id): Place) -> Self {
        format!("{rank}_{id}")
    }
}

impl TryFrom<String> for Place {
    type Error = Error;

    fn try_from(cursor: String) -> Result<Self> {
        let place = cursor
            .split_once('_')
            .and_then(|(rank, id)| Some(Self(rank.parse().ok()?, id.parse().ok()?)));
        place.ok_or_else(|| {
            Error::Invalid("that is no cursor; give the `next_cursor` of the page before".into())
        })
    }
}

fn place(row: &rusqlite::Row) -> rusqlite::Result<Place> {
    Ok(Place(row.get(0)?, row.get(1)?))
}

impl Store {
    /// Top-level sessions, the latest active first.
    pub fn sessions_below(
        &self,
        Place(at, id): Place,
        most: u32,
    ) -> Result<Vec<(Place, SessionKey)>> {
        let sql = "SELECT active_at, id FROM sessions WHERE parent IS NULL AND (active_at, id) < (?, ?) \
                   ORDER BY active_at DESC, id DESC LIMIT ?";
        self.db.all(sql, params![at, id, most], |row| Ok((place(row)?, SessionKey(row.get(1)?))))
    }

    /// The latest started first: of one session, or of all.
    pub fn traces_below(
        &self,
        session: Option<SessionKey>,
        from: Place,
        most: u32,
    ) -> Result<Vec<(Place, TraceKey)>> {
        let filter = if session.is_some() { "session = ?1" } else { "?1 IS NULL" };
        let sql = format!(
            "SELECT started_at, id FROM traces WHERE {filter} AND (started_at, id) < (?2, ?3) \
             ORDER BY started_at DESC, id DESC LIMIT ?4"
        );
        let params = params![session.map(|key| key.0), from.0, from.1, most];
        self.db.all(&sql, params, |row| Ok((place(row)?, TraceKey(row.get(1)?))))
    }

    /// Their ids, the newest first.
    pub fn requests_below(
        &self,
        status: Option<RequestStatus>,
        from: Place,
        most: u32,
    ) -> Result<Vec<(Place, String)>> {
        let sql = "SELECT 0, id, request_id FROM approvals WHERE id < ?1 AND (?2 IS NULL OR status = ?2) \
                   ORDER BY id DESC LIMIT ?3";
        self.db.all(sql, params![from.1, status.map(RequestStatus::as_str), most], |row| {
            Ok((place(row)?, row.get(2)?))
        })
    }

    /// The newest of a session's events, of one type or of any, oldest first.
    pub fn latest_of_type(
        &self,
        session: SessionKey,
        kind: Option<&str>,
        most: usize,
    ) -> Result<Vec<Envelope>> {
        let sql = "SELECT seq FROM session_events WHERE session = ?1 AND (?2 IS NULL OR type = ?2) \
                   ORDER BY seq DESC LIMIT ?3";
        let seqs: Vec<i64> =
            self.db.all(sql, params![session.0, kind, most as i64], |row| row.get(0))?;
        seqs.into_iter().rev().filter_map(|seq| self.event(seq).transpose()).collect()
    }

    pub fn sessions_changed(&self, after_seq: i64, through_seq: i64) -> Result<Vec<SessionKey>> {
        let sql = "SELECT DISTINCT +session FROM session_events WHERE seq > ? AND seq <= ?";
        self.db.all(sql, [after_seq, through_seq], |row| row.get(0).map(SessionKey))
    }
}
