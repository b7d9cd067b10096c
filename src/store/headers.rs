//! The session, the time and the type of events, which is all that a search ranks them by.
//!
//! A common word is in a quarter of all events, and their rows fill nearly every page of the record.
//! So the index keeps its own copy of these three, which never change.

use std::collections::HashSet;

use rusqlite::params;
use serde::{Deserialize, Serialize};

use super::database::{to_bytes, to_json, unreadable};
use super::{Content, SessionKey, Store};
use crate::error::Result;
use crate::model::event::Timestamp;

/// Unpacking a run takes as long as looking up two or three events.
const RUN_LENGTH: usize = 256;
const SEQS_AT_ONCE: usize = 4096;

/// They are ordered by time.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Header<K> {
    pub ts: Timestamp,
    pub seq: i64,
    pub session: SessionKey,
    /// Its type, or what the caller has made of that.
    pub kind: K,
}

impl<K> Header<K> {
    pub fn with_kind<L>(&self, kind: L) -> Header<L> {
        Header { seq: self.seq, session: self.session, ts: self.ts, kind }
    }
}

#[derive(Default, Serialize, Deserialize)]
struct Run<'a> {
    #[serde(borrow)]
    types: Vec<&'a str>,
    /// The `seq`, the session and the time, each less that of the event before; and a place in `types`.
    steps: Vec<([i64; 3], usize)>,
}

impl<'a> Run<'a> {
    fn of(headers: &'a [Header<impl AsRef<str>>]) -> Self {
        let mut run = Self::default();
        let mut before = [0; 3];
        for header in headers {
            let name = header.kind.as_ref();
            let known = run.types.iter().position(|known| *known == name);
            let place = known.unwrap_or(run.types.len());
            run.types.extend(known.is_none().then_some(name));
            let now = [header.seq, header.session.0, header.ts.micros()];
            run.steps.push((std::array::from_fn(|at| now[at].wrapping_sub(before[at])), place));
            before = now;
        }
        run
    }

    fn headers(&self) -> impl Iterator<Item = Header<&'a str>> {
        let mut now = [0i64; 3];
        self.steps.iter().map(move |(step, place)| {
            now = std::array::from_fn(|at| now[at].wrapping_add(step[at]));
            let [seq, session, micros] = now;
            let kind = self.types.get(*place).copied().unwrap_or_default();
            Header { seq, session: SessionKey(session), ts: Timestamp::from_micros(micros), kind }
        })
    }
}

impl Content {
    /// They are in order, and follow all that it has.
    pub fn add_headers(&self, headers: &[Header<impl AsRef<str>>]) -> Result<()> {
        for run in headers.chunks(RUN_LENGTH) {
            let row = params![run.last().map(|last| last.seq), to_bytes(&Run::of(run))?];
            self.0.run("INSERT INTO event_headers VALUES (?, ?)", row)?;
        }
        Ok(())
    }

    /// Visits those of `seqs`, which rise. Some of the events may have been deleted since.
    fn each_header(&self, mut seqs: &[i64], visit: &mut dyn FnMut(Header<&str>)) -> Result<()> {
        let sql = "SELECT last_seq, headers FROM event_headers WHERE last_seq >= ? ORDER BY last_seq LIMIT 1";
        while let Some(first) = seqs.first() {
            let read = |row: &rusqlite::Row| {
                let last_seq: i64 = row.get(0)?;
                let (own, later) = seqs.split_at(seqs.partition_point(|seq| *seq <= last_seq));
                let run: Run = postcard::from_bytes(row.get_ref(1)?.as_blob()?)
                    .map_err(|error| unreadable(1, error))?;
                let mut wanted = own.iter().peekable();
                for header in run.headers() {
                    while let Some(seq) = wanted.next_if(|seq| **seq <= header.seq) {
                        if *seq == header.seq {
                            visit(header);
                        }
                    }
                }
                Ok(later)
            };
            seqs = self.0.one(sql, [first], read)?.unwrap_or_default();
        }
        Ok(())
    }
}

fn read_header<'a>(row: &'a rusqlite::Row) -> rusqlite::Result<Header<&'a str>> {
    let session = SessionKey(row.get(1)?);
    Ok(Header { seq: row.get(0)?, session, ts: row.get(2)?, kind: row.get_ref(3)?.as_str()? })
}

impl Store {
    /// Visits those of every event.
    pub fn each_header(&self, visit: &mut dyn FnMut(Header<&str>)) -> Result<()> {
        let sql = "SELECT seq, session, ts, type FROM session_events";
        self.db.each(sql, [], |row| read_header(row).map(&mut *visit))
    }

    /// The same for the stored events that have, in their own text or in one body, a word that starts
    /// with each of `stems`.
    pub fn each_header_with(
        &self,
        content: &Content,
        stems: &[&str],
        visit: &mut dyn FnMut(Header<&str>),
    ) -> Result<()> {
        let sql = "SELECT session FROM thinned_sessions";
        let mut thinned = HashSet::with_hasher(foldhash::fast::RandomState::default());
        thinned.extend(self.db.all(sql, [], |row| row.get(0).map(SessionKey))?);
        let mut unsure = Vec::new();
        content.0.read(|| {
            let mut seqs = content.events_with(stems)?;
            seqs.sort_unstable();
            seqs.dedup();
            content.each_header(&seqs, &mut |header| match thinned.contains(&header.session) {
                true => unsure.push(header.seq),
                false => visit(header),
            })
        })?;
        let sql = "SELECT seq, session, ts, e.type FROM json_each(?) CROSS JOIN session_events e ON seq = value";
        for some in unsure.chunks(SEQS_AT_ONCE) {
            self.db.each(sql, [to_json(&some)?], |row| read_header(row).map(&mut *visit))?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_gives_back_what_was_packed() {
        let events = [(1, 7, i64::MAX, "token"), (5, 2, i64::MIN, "odd"), (6, 7, 0, "token")];
        let headers = events.map(|(seq, session, micros, kind)| Header {
            seq,
            session: SessionKey(session),
            ts: Timestamp::from_micros(micros),
            kind,
        });
        let packed = to_bytes(&Run::of(&headers)).unwrap();
        let run: Run = postcard::from_bytes(&packed).unwrap();
        let read = run.headers().map(|it| (it.seq, it.session.0, it.ts.micros(), it.kind));
        assert_eq!(Vec::from_iter(read), events);
    }
}
