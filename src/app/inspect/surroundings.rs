//! What a session's events cannot tell: how its tree stands in git, and who else works in its files.
//!
//! Neither holds an agent, so a hook is spared the look.

use std::collections::BTreeSet;

use crate::app::caches::{Author, Writers};
use crate::app::context::Context;
use crate::app::review;
use crate::error::Result;
use crate::model::changes::git_state::SharedFiles;
use crate::model::event::Presence;
use crate::model::health::Family;
use crate::store::SessionRow;

/// A session that has been silent for longer is no longer at work on its files.
const LIVE_MS: u64 = 30 * 60_000;
/// A session's files are listed again at most this often.
const LISTED_EVERY_MS: u64 = 2000;

fn tree_written_in(family: &Family) -> Option<String> {
    let life = &family.state.life;
    let is_live = !life.phase.has_ended() && life.presence() != Some(Presence::Gone);
    let has_written = family.changes().is_some_and(|changes| changes.files > 0)
        || family.members().iter().any(|member| member.work.changed_seq > 0);
    let site = family.state.about.site.as_ref()?;
    (is_live && has_written).then(|| site.top.clone())
}

impl Writers {
    fn writer(&mut self, context: &Context, row: &SessionRow) -> Result<&mut Author> {
        let unknown = Author { family_seq: -1, top: None, paths: None };
        let writer = self.known.entry(row.key).or_insert(unknown);
        if writer.family_seq < row.family_seq {
            writer.top = tree_written_in(&context.store.family(row)?);
            writer.family_seq = row.family_seq;
        }
        Ok(writer)
    }

    fn paths(&mut self, context: &Context, row: &SessionRow) -> Result<BTreeSet<String>> {
        let now = context.now();
        let writer = self.writer(context, row)?;
        if let Some((seq, listed_at, paths)) = &writer.paths
            && (*seq == row.family_seq || now.millis_since(*listed_at) < LISTED_EVERY_MS)
        {
            return Ok(paths.clone());
        }
        let paths = review::paths_written(context, row)?;
        writer.paths = Some((row.family_seq, now, paths.clone()));
        Ok(paths)
    }

    fn shared(
        &mut self,
        context: &Context,
        root: &SessionRow,
        top: &str,
    ) -> Result<Vec<SharedFiles>> {
        let since = context.now().minus_millis(LIVE_MS);
        let last_seq = context.store.last_seq()?;
        if self.recent.0 != last_seq {
            self.recent = (last_seq, context.store.live_sessions(Some(since))?);
            self.known.retain(|key, _| self.recent.1.iter().any(|row| row.key == *key));
        }
        let mut shared = Vec::new();
        for other in self.recent.1.clone() {
            let is_rival = other.key != root.key && other.active_at >= since;
            if is_rival && self.writer(context, &other)?.top.as_deref() == Some(top) {
                let theirs = self.paths(context, &other)?;
                let paths =
                    Vec::from_iter(self.paths(context, root)?.intersection(&theirs).cloned());
                if !paths.is_empty() {
                    shared.push(SharedFiles { session_id: other.id, paths });
                }
            }
        }
        Ok(shared)
    }
}

pub fn add(context: &Context, root: &SessionRow, family: &mut Family) -> Result<()> {
    family.state.work.git = context.store.git_state(root.key)?;
    family.state.work.shared.clear();
    if context.now().millis_since(root.active_at) < LIVE_MS
        && let Some(top) = tree_written_in(family)
    {
        family.state.work.shared =
            context.caches.writers.with(|writers| writers.shared(context, root, &top))?;
    }
    Ok(())
}
