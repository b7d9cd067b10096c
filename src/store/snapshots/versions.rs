//! Every version of a file that a session's snapshots and undos hold.

use std::collections::BTreeMap;

use super::compare::read_raw_diff;
use super::import::EMPTY_TREE;
use super::{Objects, Occasion, SnapshotRow};
use crate::error::Result;
use crate::model::changes::{TreePath, Version};
use crate::model::event::Timestamp;

/// What a path held from some snapshot on.
#[derive(Clone, Debug)]
pub struct HeldVersion {
    pub seq: i64,
    pub taken_at: Timestamp,
    pub occasion: Occasion,
    /// None if the file was gone, or no longer in the snapshots.
    pub version: Option<Version>,
    /// As opposed to a copy of a file that snapshots leave out, or one that an undo replaced.
    pub is_in_tree: bool,
}

impl Objects {
    /// For each wanted path, what `rows` hold of it, the oldest first. The rows are of one working tree.
    pub fn versions(
        &self,
        rows: &[SnapshotRow],
        is_wanted: impl Fn(&TreePath) -> bool,
    ) -> Result<BTreeMap<TreePath, Vec<HeldVersion>>> {
        let mut rows = Vec::from_iter(rows);
        rows.retain(|row| !row.snapshot.id.is_empty() || row.occasion.rewrites_files());
        rows.dedup_by(|row, earlier| {
            !row.snapshot.id.is_empty()
                && row.snapshot.id == earlier.snapshot.id
                && row.snapshot.notes == earlier.snapshot.notes
        });
        let mut pairs = Vec::new();
        let mut previous = EMPTY_TREE;
        for row in rows.iter().filter(|row| !row.snapshot.id.is_empty()) {
            pairs.push(format!("{previous} {}\n", row.snapshot.id));
            previous = &row.snapshot.id;
        }
        let arguments = ["diff-tree", "-r", "-z", "--no-renames", "--stdin"];
        let printed = self.git().run(&arguments, pairs.concat().as_bytes())?;
        // Git repeats each line before its answer.
        let mut rest = &printed[..];
        let mut pairs = pairs.iter().peekable();

        let mut history = BTreeMap::<_, Vec<HeldVersion>>::new();
        let mut listing = Default::default();
        let mut listed_notes = "";
        for row in rows {
            let mut add = |path: &TreePath, version: Option<Version>, is_in_tree: bool| {
                if !is_wanted(path) {
                    return;
                }
                let versions = history.entry(path.clone()).or_default();
                if row.occasion.rewrites_files()
                    || is_in_tree
                    || versions.last().is_none_or(|it| it.version != version)
                {
                    let SnapshotRow { after_seq: seq, taken_at, occasion, .. } = *row;
                    versions.push(HeldVersion { seq, taken_at, occasion, version, is_in_tree });
                }
            };
            if row.occasion.rewrites_files() {
                for file in row.change.iter().flat_map(|change| &change.files) {
                    add(&file.path, file.before.clone(), false);
                }
                continue;
            }
            if row.snapshot.notes != listed_notes {
                listed_notes = &row.snapshot.notes;
                listing = self.listings(&[listed_notes])?.pop().unwrap_or_default();
            }
            rest = rest.get(pairs.next().map_or(0, String::len)..).unwrap_or_default();
            let next = pairs.peek().and_then(|line| memchr::memmem::find(rest, line.as_bytes()));
            let (answer, after) = rest.split_at(next.unwrap_or(rest.len()));
            rest = after;
            for (path, [_, version]) in read_raw_diff(answer) {
                add(&path, version.map(|version| listing.with_real_mode(&path, version)), true);
            }
            for (path, omitted) in listing.omitted.iter().filter(|(_, it)| it.copy.is_some()) {
                add(path, omitted.version(), false);
            }
        }
        Ok(history)
    }
}
