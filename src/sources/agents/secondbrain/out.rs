//! Collects the events of one row.

use serde_json::Value;

use crate::model::event::{Event, Identity, Kind, Origin, Timestamp};
use crate::sources::{Batch, Entry, Fault, Record};

/// Collects the events of one row.
pub struct Out<'a> {
    pub batch: &'a mut Batch,
    pub session_id: &'a str,
    pub ts: Timestamp,
    pub origin: Origin,
    /// Names the row, so that reading it again adds nothing.
    pub key: &'a str,
    pub count: u32,
    pub turn_id: Option<String>,
    pub trace_id: Option<String>,
}

impl<'a> Out<'a> {
    pub fn new(
        batch: &'a mut Batch,
        session_id: &'a str,
        ts: Timestamp,
        origin: Origin,
        key: &'a str,
    ) -> Self {
        Self { batch, session_id, ts, origin, key, count: 0, turn_id: None, trace_id: None }
    }

    pub fn add(&mut self, kind: Kind) {
        self.count += 1;
        let identity = Some(Identity::in_session(
            self.session_id,
            &[self.key, kind.name(), &self.count.to_string()],
        ));
        let turn_id = self.turn_id.clone();
        let trace_id = self.trace_id.clone();
        let event =
            Event { ts: Some(self.ts), turn_id, trace_id, ..Event::of(self.session_id, kind) };
        self.batch
            .records
            .push(Record::Entry(Entry { identity, ..Entry::new(event, self.origin) }));
    }

    pub fn send(&mut self, name: &str, payload: Value) {
        let Value::Object(mut fields) = payload else {
            return self
                .batch
                .faults
                .push(Fault::Invalid(format!("the payload of {} is not a JSON object", self.key)));
        };
        fields.retain(|name, value| {
            *value != "" && (!value.is_null() || name == "last_heartbeat_at")
        });
        match Kind::read(name, fields) {
            Ok(kind) => {
                self.batch.faults.extend(
                    matches!(kind, Kind::Unknown(..)).then(|| Fault::UnknownType(name.into())),
                );
                self.add(kind);
            }
            Err(cause) => self.batch.faults.push(Fault::Invalid(format!("{}: {cause}", self.key))),
        }
    }
}
