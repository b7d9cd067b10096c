//! Marks the events that a later rewind took back. The record itself only grows, so this is done as it is read.

use std::collections::HashMap;
use std::ops::Range;

use rusqlite::params;

use super::{SessionKey, Store};
use crate::error::Result;
use crate::model::event::{Envelope, Kind, Origin, Timestamp};

/// What was taken back in each session that has been looked at.
#[derive(Default)]
pub struct TakenBack(HashMap<String, Vec<Range<i64>>>);

impl TakenBack {
    pub fn mark(&mut self, store: &Store, events: &mut [Envelope]) -> Result<()> {
        for envelope in events {
            let event = &mut envelope.event;
            let is_conversation = envelope.origin != Origin::Control
                && !matches!(event.kind, Kind::Session(_) | Kind::Process(_) | Kind::Rewind(_));
            if is_conversation && self.has(store, &event.session_id, envelope.seq)? {
                event.kind.mark_rewound();
            }
        }
        Ok(())
    }

    pub fn has(&mut self, store: &Store, session_id: &str, seq: i64) -> Result<bool> {
        if !self.0.contains_key(session_id) {
            self.0.insert(session_id.to_owned(), ranges(store, session_id)?);
        }
        Ok(self.0[session_id].iter().any(|range| range.contains(&seq)))
    }
}

fn ranges(store: &Store, session_id: &str) -> Result<Vec<Range<i64>>> {
    match store.session(session_id)? {
        Some(row) if store.state(&row)?.trail.rewinds > 0 => store.rewound_seqs(row.key),
        _ => Ok(Vec::new()),
    }
}

impl Store {
    /// The `seq`s that each rewind took back. It reads the whole session, so ask only of one that has rewinds.
    fn rewound_seqs(&self, session: SessionKey) -> Result<Vec<Range<i64>>> {
        let sql = "SELECT seq, ts, type FROM session_events \
                   WHERE session = ? AND origin != 'control' AND type NOT IN ('session', 'process') ORDER BY seq";
        let mut events = Vec::<(i64, Timestamp)>::new();
        let mut prompts = Vec::<(i64, Timestamp)>::new();
        let mut rewinds = Vec::new();
        self.db.each(sql, params![session.0], |row| {
            let event = (row.get(0)?, row.get(1)?);
            match row.get_ref(2)?.as_str()? {
                "rewind" => rewinds.push(event.0),
                "turn_start" | "interjection" => prompts.push(event),
                _ => events.push(event),
            }
            Ok(())
        })?;
        // A hook's events bear the time of their receipt, so times are not quite in order. Each takes the latest so far.
        for list in [&mut events, &mut prompts] {
            let mut latest = Timestamp::default();
            for (_, ts) in list.iter_mut() {
                latest = latest.max(*ts);
                *ts = latest;
            }
        }
        let last_prompt = prompts.last().map_or(0, |(seq, _)| *seq);
        let mut ranges = Vec::new();
        for end in rewinds {
            let Some(Kind::Rewind(rewind)) = self.event(end)?.map(|it| it.event.kind) else {
                continue;
            };
            let Some(since) = rewind.since else { continue };
            if rewind.provisional == Some(true) && last_prompt > end {
                continue;
            }
            let first_since = |list: &[(i64, Timestamp)]| {
                let first = list.get(list.partition_point(|(_, ts)| *ts < since))?;
                (first.0 < end).then_some(first.0)
            };
            // It starts at a prompt, unless it stayed within one turn.
            ranges.extend(first_since(&prompts).or(first_since(&events)).map(|start| start..end));
        }
        Ok(ranges)
    }
}
