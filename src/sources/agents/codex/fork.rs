//! Tells the history that a fork or a subagent copied from what it did itself.
//! The copies carry new timestamps, so their time says little.

use std::collections::HashSet;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::usage::{InclusiveCounts, counts};
use crate::model::event::Timestamp;
use crate::sources::kit::files::{entries, name_of, scan};
use crate::sources::kit::json;

/// History is copied in one burst, faster than any model answers.
const BURST_MS: u64 = 1000;

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stretch {
    #[default]
    Own,
    Copied,
    /// Old versions have no turn ids, so only the next counter can tell.
    Undecided,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Lineage {
    pub stretch: Stretch,
    /// The origin's own first record has been repeated here.
    pub has_copied_header: bool,
    origin: Option<String>,
    opened_at: Timestamp,
    #[serde(skip)]
    origin_totals: Option<Option<HashSet<InclusiveCounts>>>,
}

/// The millisecond in which a version 7 UUID was made.
fn minted(id: &str) -> Option<u64> {
    let time = format!("{}{}", id.get(..8)?, id.get(9..13)?);
    u64::from_str_radix(&time, 16).ok().filter(|_| id.len() == 36 && id.get(14..15) == Some("7"))
}

impl Lineage {
    pub fn from(origin: &str, opened_at: Timestamp) -> Self {
        Self {
            stretch: Stretch::Undecided,
            origin: Some(origin.to_owned()),
            opened_at,
            ..Self::default()
        }
    }

    /// A turn that is older than the thread is another thread's.
    pub fn see_turn(&mut self, thread_id: &str, turn_id: Option<&str>) {
        if self.stretch != Stretch::Own
            && let Some((thread, turn)) = minted(thread_id).zip(turn_id.and_then(minted))
        {
            self.stretch = if turn < thread { Stretch::Copied } else { Stretch::Own };
        }
    }

    /// Whether the origin's counter stood at `total`. With its log gone, the burst decides,
    /// in a thread that is known to start from another's history.
    pub fn is_inherited(
        &mut self,
        total: InclusiveCounts,
        is_fork: bool,
        ts: Timestamp,
        log: &Path,
    ) -> bool {
        let Some(origin) = &self.origin else { return false };
        match self.origin_totals.get_or_insert_with(|| totals_in(&find_log(origin, log)?)) {
            Some(totals) => totals.contains(&total),
            None => {
                (is_fork || self.has_copied_header) && ts.millis_since(self.opened_at) < BURST_MS
            }
        }
    }
}

fn find_log(thread_id: &str, beside: &Path) -> Option<PathBuf> {
    let home = beside
        .ancestors()
        .find(|folder| super::LOG_FOLDERS.contains(&name_of(folder)))
        .and_then(Path::parent);
    let mut paths =
        entries(beside.parent()?).into_iter().chain(home.into_iter().flat_map(super::rollouts));
    paths.find(|path| path != beside && super::id_in_name(path).ends_with(thread_id))
}

fn totals_in(log: &Path) -> Option<HashSet<InclusiveCounts>> {
    let mut totals = HashSet::new();
    scan(log, &["\"total_token_usage\""], |line| {
        if let Ok(record) = json::object(line) {
            totals.extend(counts(&record["payload"]["info"]["total_token_usage"]));
        }
        ControlFlow::Continue(())
    })?;
    Some(totals)
}
