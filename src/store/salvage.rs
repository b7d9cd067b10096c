//! Reads stops and policies straight from a database that cannot be opened for work, as when it is locked
//! or its disk is full. An earlier release or a restored backup may have left no guards to go by.
//!
//! It writes nothing, and uses only what every format has had.

use std::path::Path;

use rusqlite::{Connection, OpenFlags};

use super::guards::{Guard, Layers};
use crate::model::event::{Kind, Timestamp};
use crate::model::health::HoldState;
use crate::model::policy::Group;

pub struct Salvage(Connection);

impl Salvage {
    pub fn open(file: &Path) -> Option<Self> {
        let mut path = file.to_str()?.to_owned();
        for (letter, escape) in [("%", "%25"), ("?", "%3f"), ("#", "%23")] {
            path = path.replace(letter, escape);
        }
        let open = |options: &str| {
            let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
            let connection =
                Connection::open_with_flags(format!("file:{path}{options}"), flags).ok()?;
            connection.busy_timeout(std::time::Duration::ZERO).ok()?;
            connection.query_row("SELECT count(*) FROM policies", [], |_| Ok(())).ok()?;
            Some(Self(connection))
        };
        // The second way needs no lock and no room on the disk, and misses what is only in the WAL.
        open("").or_else(|| open("?immutable=1"))
    }

    pub fn layers(&self) -> Option<Layers> {
        let json: String = self.0.query_row(Layers::SQL, [], |row| row.get(0)).ok()?;
        serde_json::from_str(&json).ok()
    }

    /// What the guard of this session's top-level session would say of its stop.
    pub fn guard(&self, session_id: &str) -> Option<Guard> {
        let sql = "WITH RECURSIVE line AS (SELECT id, session_id, parent FROM sessions WHERE session_id = ? \
                   UNION SELECT s.id, s.session_id, s.parent FROM sessions s JOIN line ON s.id = line.parent) \
                   SELECT id, session_id FROM line WHERE parent IS NULL";
        let (root, root_id): (i64, String) =
            self.0.query_row(sql, [session_id], |row| Ok((row.get(0)?, row.get(1)?))).ok()?;
        let sql = "SELECT payload FROM session_events \
                   WHERE session = ? AND type = 'policy_decision' AND origin = 'control' ORDER BY seq";
        let mut decisions = self.0.prepare(sql).ok()?;
        let mut hold_state = HoldState::default();
        for payload in decisions.query_map([root], |row| row.get::<_, String>(0)).ok()?.flatten() {
            let fields = serde_json::from_str(&payload).ok()?;
            if let Ok(Kind::PolicyDecision(decision)) = Kind::read("policy_decision", fields) {
                hold_state.apply(&decision, Timestamp::default(), 0);
            }
        }
        Some(Guard {
            session_id: root_id.clone(),
            root_id,
            group: Group::default(),
            stop: hold_state.stop().map(|stop| stop.reason.clone()),
            kept: Vec::new(),
        })
    }
}
