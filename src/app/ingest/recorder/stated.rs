//! Records whose meaning depends on what is stored already, because their agent rewrites its log.

use super::Recorder;
use crate::error::Result;
use crate::model::event::Kind;
use crate::sources::{Entry, SourceRank};

impl Recorder<'_> {
    /// Stores what the session's usage lacks of the agent's own total. Returns whether that was anything.
    pub(super) fn reconcile(&mut self, mut total: Entry) -> Result<bool> {
        let Kind::Usage(stated) = total.event.kind else { return Ok(false) };
        // What was pruned is still in the totals, though no longer in the session.
        if self.store.was_pruned(&total.event.session_id, None)? {
            return Ok(false);
        }
        let at = self.open_under(&total.event.session_id, total.parent.as_deref())?;
        self.hear(at, SourceRank::OwnLog)?;
        let session = &mut self.sessions[at];
        if std::mem::take(&mut session.needs_refold) {
            session.trace.iter().try_for_each(|trace| self.store.save_trace(trace))?;
            session.refold(self.store)?;
        }
        let Some(rest) = stated.beyond(&session.state.spend().total()) else { return Ok(false) };
        total.event.kind = Kind::Usage(rest);
        Ok(self.record(total)?.is_some())
    }

    /// Stores the rewind if the latest stored turn is one that the log no longer has. Returns whether it did.
    pub(super) fn rewind_over_gap(&mut self, gap: Entry) -> Result<bool> {
        let Kind::Rewind(rewind) = &gap.event.kind else { return Ok(false) };
        let at = self.open_under(&gap.event.session_id, gap.parent.as_deref())?;
        let started = self.sessions[at].state.life.turn_started_at;
        if started.is_some() && (rewind.since..gap.event.ts).contains(&started) {
            return Ok(self.record(gap)?.is_some());
        }
        Ok(false)
    }
}
