//! Session rows and the fold cache.

use std::collections::HashMap;

use rusqlite::{Row, params};

use super::database::to_bytes;
use super::{EventFilter, SessionKey, Store, TraceKey, UsageBuffer};
use crate::error::{Error, Result};
use crate::model::event::{Envelope, Timestamp};
use crate::model::health::{Family, Finished, State, TraceSummary, fold_with_trace};
use crate::model::pricing::Prices;
use crate::model::text::head;

#[derive(Clone, Debug, PartialEq)]
pub struct SessionRow {
    pub key: SessionKey,
    pub id: String,
    pub parent: Option<SessionKey>,
    /// Rises with every event of the session or its subagents.
    pub family_seq: i64,
    pub active_at: Timestamp,
    pub trace: Option<TraceKey>,
}

/// What folding a session's events from the first gives.
pub struct Replay {
    pub state: State,
    pub traces: HashMap<TraceKey, TraceSummary>,
    pub last_trace: Option<TraceKey>,
    pub ledger: UsageBuffer,
}

impl Replay {
    pub(super) fn take(&mut self, envelope: &Envelope, trace: Option<TraceKey>, prices: &Prices) {
        let summary = trace.map(|key| self.traces.entry(key).or_default());
        fold_with_trace(&mut self.state, summary, envelope, prices);
        self.state.describe(envelope);
        self.ledger.enter(envelope, &self.state, prices);
        self.last_trace = trace.or(self.last_trace);
    }
}

macro_rules! select_sessions {
    ($rest:literal) => {
        concat!("SELECT id, session_id, parent, family_seq, trace, active_at FROM sessions ", $rest)
    };
}

fn read_row(row: &Row) -> rusqlite::Result<SessionRow> {
    Ok(SessionRow {
        key: SessionKey(row.get(0)?),
        id: row.get(1)?,
        parent: row.get::<_, Option<i64>>(2)?.map(SessionKey),
        family_seq: row.get(3)?,
        active_at: row.get(5)?,
        trace: row.get::<_, Option<i64>>(4)?.map(TraceKey),
    })
}

/// The one match for what the user typed, or an error that says what else to type.
pub(super) fn only<T>(
    mut found: Vec<T>,
    noun: &str,
    typed: &str,
    lister: &str,
    id: impl Fn(&T) -> &str,
) -> Result<T> {
    let typed = head(typed, 80);
    if found.len() > 1 {
        let ids: Vec<_> = found.iter().map(id).collect();
        return Err(Error::Invalid(format!(
            "`{typed}` fits more than one {noun} ({}); type more of it",
            ids.join(", ")
        )));
    }
    found
        .pop()
        .ok_or_else(|| Error::NotFound(format!("no {noun} `{typed}`; `{lister}` shows them")))
}

impl Store {
    pub fn session(&self, id: &str) -> Result<Option<SessionRow>> {
        self.db.one(select_sessions!("WHERE session_id = ?"), [id], read_row)
    }

    pub fn session_by_key(&self, key: SessionKey) -> Result<SessionRow> {
        let row = self.db.one(select_sessions!("WHERE id = ?"), [key.0], read_row)?;
        row.ok_or_else(|| Error::NotFound("the session is no longer stored".into()))
    }

    /// A session by its id, `last`, its name, or a unique prefix of its id.
    pub fn find_session(&self, typed: &str) -> Result<SessionRow> {
        if let Some(exact) = self.session(typed)? {
            return Ok(exact);
        }
        let named = self.sessions_named(typed)?;
        let found = match typed {
            "last" => match self.latest_in_this_project()? {
                Some(latest) => vec![self.session_by_key(latest)?],
                None => self.recent_sessions(Some(1))?,
            },
            "" => Vec::new(),
            _ if !named.is_empty() => named,
            _ => {
                let sql = select_sessions!(
                    "WHERE session_id > ?1 AND session_id < ?1 || char(1114111) LIMIT 4"
                );
                self.db.all(sql, [typed], read_row)?
            }
        };
        only(found, "session", typed, "sb sessions list --all", |row| &row.id)
    }

    pub fn sessions_named(&self, name: &str) -> Result<Vec<SessionRow>> {
        let sql = select_sessions!(
            "WHERE id IN (SELECT session FROM listings WHERE name = ?) AND +parent IS NULL LIMIT 4"
        );
        self.db.all(sql, [name], read_row)
    }

    /// Top-level sessions whose process was alive when last seen.
    pub fn open_sessions(&self) -> Result<Vec<SessionRow>> {
        self.db.all(
            select_sessions!("WHERE pid_file IS NOT NULL AND +parent IS NULL"),
            [],
            read_row,
        )
    }

    /// The top-level session that `row` is, or is a subagent of.
    pub fn root_of(&self, mut row: SessionRow) -> Result<SessionRow> {
        while let Some(parent) = row.parent {
            row = self.session_by_key(parent)?;
        }
        Ok(row)
    }

    /// The same for every subagent at once.
    pub fn roots_of_subagents(&self) -> Result<foldhash::HashMap<SessionKey, SessionKey>> {
        let sql = "WITH RECURSIVE family (member, root) AS (SELECT s.id, s.parent FROM sessions s \
                       JOIN sessions p ON p.id = s.parent WHERE s.parent IS NOT NULL AND +p.parent IS NULL \
                       UNION ALL SELECT id, root FROM family JOIN sessions ON parent = member) \
                   SELECT member, root FROM family";
        let read = |row: &Row| Ok((SessionKey(row.get(0)?), SessionKey(row.get(1)?)));
        Ok(self.db.all(sql, [], read)?.into_iter().collect())
    }

    /// Top-level sessions, the latest active first.
    pub fn recent_sessions(&self, limit: Option<usize>) -> Result<Vec<SessionRow>> {
        let sql = select_sessions!(
            "WHERE parent IS NULL ORDER BY active_at DESC, family_seq DESC LIMIT ?"
        );
        self.db.all(sql, [limit.map_or(-1, |limit| limit as i64)], read_row)
    }

    /// Top-level sessions that can be held or can expire, with those active since `since`.
    pub fn live_sessions(&self, since: Option<Timestamp>) -> Result<Vec<SessionRow>> {
        let sql = select_sessions!(
            "WHERE id IN (SELECT id FROM sessions WHERE is_watched UNION ALL SELECT id FROM sessions WHERE parent IS NULL AND active_at >= ?) AND +parent IS NULL"
        );
        self.db.all(sql, [since], read_row)
    }

    pub fn count_sessions(&self) -> Result<usize> {
        let count =
            self.db.one("SELECT count(*) FROM sessions WHERE parent IS NULL", [], |row| {
                row.get::<_, u32>(0)
            })?;
        Ok(count.unwrap_or(0) as usize)
    }

    pub fn subagents(&self, parent: SessionKey) -> Result<Vec<SessionRow>> {
        self.db.all(
            select_sessions!("WHERE parent = ? ORDER BY active_at, session_id"),
            [parent.0],
            read_row,
        )
    }

    /// `row` and all its descendants.
    pub fn family_rows(&self, row: SessionRow) -> Result<Vec<SessionRow>> {
        let mut rows = vec![row];
        let mut next = 0;
        while let Some(row) = rows.get(next) {
            rows.extend(self.subagents(row.key)?);
            next += 1;
        }
        Ok(rows)
    }

    pub fn create_session(&self, id: &str) -> Result<SessionRow> {
        let sql = "INSERT INTO sessions (session_id, fold_tag) VALUES (?, ?)";
        let key = SessionKey(self.db.insert(sql, params![id, self.fold_tag])?);
        self.save_fold(key, &State::new(id))?;
        Ok(SessionRow {
            key,
            id: id.to_owned(),
            parent: None,
            family_seq: 0,
            active_at: Timestamp::default(),
            trace: None,
        })
    }

    pub fn set_parent(&self, child: SessionKey, parent: SessionKey) -> Result<()> {
        self.db.run("UPDATE sessions SET parent = ? WHERE id = ?", [parent.0, child.0])?;
        Ok(())
    }

    /// None when the cache is missing, damaged or made by other code or prices.
    pub fn cached_state(&self, key: SessionKey) -> Result<Option<State>> {
        let sql =
            "SELECT fold FROM sessions JOIN folds ON session = id WHERE id = ? AND fold_tag = ?";
        let decode = |row: &Row| {
            Ok(row.get_ref(0)?.as_blob().ok().and_then(|bytes| postcard::from_bytes(bytes).ok()))
        };
        Ok(self.db.one(sql, [key.0, self.fold_tag], decode)?.flatten())
    }

    pub fn sessions_with_stale_folds(&self) -> Result<Vec<SessionRow>> {
        self.db.all(
            select_sessions!("WHERE fold_tag < ?1 OR fold_tag > ?1 OR fold_tag IS NULL"),
            [self.fold_tag],
            read_row,
        )
    }

    /// The sessions whose process was alive when last seen, each with the file that names it.
    pub fn sessions_with_process(&self) -> Result<Vec<(String, String)>> {
        self.db.all(
            "SELECT session_id, pid_file FROM sessions WHERE pid_file IS NOT NULL",
            [],
            |row| Ok((row.get(0)?, row.get(1)?)),
        )
    }

    pub fn save_state(&self, row: &SessionRow, state: &State) -> Result<()> {
        // Setting a column rewrites its indexes, even to the value that it has.
        let sql = "UPDATE sessions SET (fold_tag, pid_file, is_watched) = (?1, ?2, ?3) \
                   WHERE id = ?4 AND (fold_tag, pid_file, is_watched) IS NOT (?1, ?2, ?3)";
        self.db.run(
            sql,
            params![self.fold_tag, state.life.live_pid_file(), state.is_watched(), row.key.0],
        )?;
        let summary = Finished::of(state).as_ref().map(to_bytes).transpose()?;
        self.db.run(
            "UPDATE sessions SET trace = ?, summary = ? WHERE id = ?",
            params![row.trace.map(|it| it.0), summary, row.key.0],
        )?;
        self.save_fold(row.key, state)?;
        self.save_listing(row.key, state)?;
        self.touch(row.key, self.last_seq()?, state.last_active_at())
    }

    fn save_fold(&self, key: SessionKey, state: &State) -> Result<()> {
        self.save_slow_calls(key, state)?;
        self.db
            .run("INSERT OR REPLACE INTO folds VALUES (?, ?)", params![key.0, to_bytes(state)?])?;
        Ok(())
    }

    /// Marks a session and its ancestors as changed.
    fn touch(&self, key: SessionKey, seq: i64, active_at: Timestamp) -> Result<()> {
        // With `max()` or RETURNING, SQLite would copy each page that it changes into a journal.
        let sql = "UPDATE sessions SET family_seq = ?1, \
                   active_at = CASE WHEN active_at < ?2 THEN ?2 ELSE active_at END WHERE id = ?3";
        let mut next = Some(key.0);
        while let Some(key) = next {
            self.db.run(sql, params![seq, active_at, key])?;
            next = self
                .db
                .one("SELECT parent FROM sessions WHERE id = ?", [key], |row| row.get(0))?
                .flatten();
        }
        Ok(())
    }

    /// Folds a session's events from the first up to `through_seq`.
    pub fn replay(&self, row: &SessionRow, through_seq: i64) -> Result<Replay> {
        let mut replay = Replay {
            state: State::new(&row.id),
            traces: HashMap::new(),
            last_trace: None,
            ledger: UsageBuffer::default(),
        };
        self.each_event(
            row.key,
            &EventFilter { through_seq, ..EventFilter::default() },
            |envelope, trace| replay.take(&envelope, trace, &self.prices),
        )?;
        Ok(replay)
    }

    pub fn has_current_fold(&self, key: SessionKey) -> Result<bool> {
        Ok(self
            .db
            .one(
                "SELECT 1 FROM sessions WHERE id = ? AND fold_tag = ?",
                [key.0, self.fold_tag],
                |_| Ok(()),
            )?
            .is_some())
    }

    pub fn state(&self, row: &SessionRow) -> Result<State> {
        let mut state = match self.cached_state(row.key)? {
            Some(state) => state,
            None => self.replay(row, i64::MAX)?.state,
        };
        self.locate(&mut state)?;
        self.recall_slow_calls(row.key, &mut state)?;
        if state.hold_state.control != crate::model::event::Control::Observed {
            self.recall_changes(row.key, &mut state)?;
        }
        Ok(state)
    }

    pub fn family(&self, row: &SessionRow) -> Result<Family> {
        let children = self
            .subagents(row.key)?
            .iter()
            .map(|child| self.family(child))
            .collect::<Result<_>>()?;
        Ok(Family::new(self.state(row)?, children))
    }

    /// The same with the subagents that have finished by `now` only summed up, which is enough for a verdict.
    pub fn family_for_gate(&self, row: &SessionRow, now: Timestamp) -> Result<Family> {
        let sql = "SELECT id, iif(fold_tag = ?2 AND NOT EXISTS (SELECT 1 FROM sessions WHERE parent = s.id), summary, NULL) \
                   FROM sessions s WHERE parent = ?1 ORDER BY active_at, session_id";
        let mut family = Family::new(self.state(row)?, Vec::new());
        let mut others = Vec::new();
        self.db.each(sql, [row.key.0, self.fold_tag], |child| {
            let summary = child.get_ref(1)?.as_blob_or_null()?;
            match summary.and_then(|it| postcard::from_bytes::<(Timestamp, Finished)>(it).ok()) {
                Some((since, finished)) if since <= now => family.finished.add(&finished),
                _ => others.push(SessionKey(child.get(0)?)),
            }
            Ok(())
        })?;
        for key in others {
            family.children.push(self.family_for_gate(&self.session_by_key(key)?, now)?);
        }
        Ok(family)
    }

    /// The family as it was when event `seq` had just been stored.
    pub fn family_at(&self, row: &SessionRow, seq: i64) -> Result<Family> {
        let mut children = self
            .subagents(row.key)?
            .iter()
            .map(|child| self.family_at(child, seq))
            .collect::<Result<Vec<_>>>()?;
        children.retain(|child| child.state.last_seq() > 0);
        let mut state = self.replay(row, seq)?.state;
        self.locate(&mut state)?;
        self.recall_slow_calls(row.key, &mut state)?;
        Ok(Family::new(state, children))
    }
}
