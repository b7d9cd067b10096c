//! A session or a request together with the machine that it is on.
//!
//! Queries, commands and their answers hold only the ids that one machine knows. Whatever lists
//! several machines' together keeps addresses, and sends each call to its address's host.

use serde::{Deserialize, Serialize};

use crate::model::health::Snapshot;

/// None is this machine.
pub type Host = Option<String>;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Address {
    pub host: Host,
    /// As its own machine knows it.
    pub id: String,
}

impl Address {
    pub fn new(host: Option<&str>, id: &str) -> Self {
        Self { host: host.map(str::to_owned), id: id.to_owned() }
    }

    pub fn host(&self) -> Option<&str> {
        self.host.as_deref()
    }
}

/// As a person types it: `box:nightly`.
impl std::fmt::Display for Address {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.host {
            Some(host) => write!(f, "{host}:{}", self.id),
            None => f.write_str(&self.id),
        }
    }
}

impl Snapshot {
    pub(crate) fn address(&self) -> Address {
        Address::new(self.host.as_deref(), &self.session_id)
    }

    pub(crate) fn is_at(&self, address: &Address) -> bool {
        self.session_id == address.id && self.host == address.host
    }

    /// Itself or one of its subagents.
    pub(crate) fn member(&self, address: &Address) -> Option<&Self> {
        if self.is_at(address) {
            return Some(self);
        }
        self.subagents.iter().find_map(|child| child.member(address))
    }
}
