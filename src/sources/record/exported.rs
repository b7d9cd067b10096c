//! A line that `sb export` wrote: a native event, with how it was filed where it came from.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::entry::Entry;
use crate::model::call::Vocabulary;
use crate::model::event::{Body, Event, Identity, Origin, Timestamp};

/// Hashes are in hexadecimal, because many JSON tools round a large number.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Stored {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub identity: Option<String>,
    pub claim: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fingerprint: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent: Option<String>,
    /// The request that an `approval_required` opened, and how it ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request: Option<Value>,
}

#[derive(Deserialize)]
pub struct Provenance {
    seq: i64,
    received_at: Timestamp,
    origin: Origin,
    stored: Stored,
}

#[derive(Debug)]
pub struct Exported {
    pub entry: Entry,
    /// These two tell the store that it came from.
    pub seq: i64,
    pub received_at: Timestamp,
    pub request: Option<Value>,
    fingerprint: Option<u64>,
}

fn from_hex(digits: &str) -> Option<u64> {
    u64::from_str_radix(digits, 16).ok()
}

impl Exported {
    pub fn new(event: Event, Provenance { seq, received_at, origin, stored }: Provenance) -> Self {
        let read = |(scope, hash)| {
            Some(Identity { scope: from_hex(scope)? as i64, hash: from_hex(hash)? as i64 })
        };
        let identity =
            stored.identity.as_deref().and_then(|text| text.split_once(':')).and_then(read);
        let by_place = || {
            Identity::in_session(&event.session_id, &[&seq.to_string(), &received_at.to_string()])
        };
        let entry = Entry {
            identity: Some(identity.unwrap_or_else(by_place)),
            origin: if origin == Origin::Emit { Origin::Import } else { origin },
            claim: stored.claim,
            parent: stored
                .parent
                .filter(|id| *id != event.session_id && Event::check_session_id(id).is_ok()),
            event,
        };
        Self {
            entry,
            seq,
            received_at,
            request: stored.request,
            fingerprint: stored.fingerprint.as_deref().and_then(from_hex),
        }
    }

    /// The fingerprint is the one that was taken before anything was redacted or withheld.
    pub fn seal(&mut self, vocabulary: &Vocabulary) -> Vec<Body> {
        let event = &mut self.entry.event;
        if self.entry.origin == Origin::Control {
            event.redact();
            return Vec::new();
        }
        let bodies = event.seal(vocabulary);
        event.digest.fingerprint = self.fingerprint;
        bodies
    }
}
