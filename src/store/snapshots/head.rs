//! Where a repository's HEAD stands. Git is asked only when one of the files that tell has changed.

use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::entry::Stamp;
use crate::os::git::Git;
use crate::os::repository::own_folder;
use crate::os::system::read_text;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Head {
    stamp: u64,
    pub commit: Option<String>,
    /// How many entries HEAD's reflog has. Those after tell which commits were made here since.
    pub moves: u64,
    /// The commit whose files are in the tree, of a merge that is not committed yet.
    pub merging: Option<String>,
}

impl Head {
    pub fn read(top: &Path, known: &Self) -> Self {
        let Some(folder) = own_folder(top) else { return Self::default() };
        let logs = ["logs/HEAD", "reftable/tables.list"].map(|name| folder.join(name));
        let others = ["HEAD", "MERGE_HEAD", "SQUASH_MSG"].map(|name| folder.join(name));
        let stamp = Stamp::of_all(logs.iter().chain(&others));
        // With no reflog, a commit changes none of those files.
        if stamp == known.stamp && logs.iter().any(|log| log.exists()) {
            return known.clone();
        }
        let git = Git::new(top, Duration::from_secs(5));
        let moves = git.line(&["rev-list", "--walk-reflogs", "--count", "HEAD", "--"]);
        let text = |name| read_text(&folder.join(name)).ok().flatten().unwrap_or_default();
        let pending = text("MERGE_HEAD") + &text("SQUASH_MSG");
        let is_id = |word: &&str| word.len() >= 40 && word.bytes().all(|it| it.is_ascii_hexdigit());
        Self {
            stamp,
            commit: git.line(&["rev-parse", "--quiet", "--verify", "HEAD"]).ok(),
            moves: moves.ok().and_then(|count| count.parse().ok()).unwrap_or(0),
            merging: pending.split_whitespace().find(is_id).map(str::to_owned),
        }
    }
}
