//! What a working tree looked like at its last snapshot, so that the next reads only what changed.
//!
//! It is a cache. Without it, a snapshot reads every file and gives the same result.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::entry::Entry;
use super::head::Head;
use crate::error::Result;
use crate::model::changes::TreePath;
use crate::os::system::write_private;
use crate::store::database::to_bytes;

/// Raise it with any change to the layout below, or of an entry.
const VERSION: u8 = 1;

/// The state of one repository's own files, by which cached answers of git's are known to hold.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RepositoryStamp {
    pub root: TreePath,
    pub settings: u64,
    /// What `core.excludesFile` names.
    pub excludes_file: String,
    pub rules: u64,
    pub index: u64,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Manifest {
    version: u8,
    /// Empty before the first snapshot.
    pub tree: String,
    pub notes: String,
    /// Of the listing in `notes`.
    pub listing_hash: u64,
    /// When the walk began, in nanoseconds since 1970.
    pub read_at: i64,
    pub head: Head,
    pub repositories: Vec<RepositoryStamp>,
    pub entries: Vec<Entry>,
}

impl Manifest {
    pub fn read(file: &Path) -> Self {
        let bytes = std::fs::read(file).unwrap_or_default();
        if bytes.first() != Some(&VERSION) {
            return Self::default();
        }
        postcard::from_bytes(&bytes).unwrap_or_default()
    }

    pub fn write(&mut self, file: &Path) -> Result<()> {
        self.version = VERSION;
        write_private(file, to_bytes(self)?)
    }
}
