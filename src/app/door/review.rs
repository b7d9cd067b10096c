//! What agents did to files, and taking that back.

use serde::{Deserialize, Serialize};

use super::{Call, Command, Query};
use crate::app::inspect::{self, Digest};
use crate::app::review::{self, Diff, FileVersion, Paths, Restoration, Undoing};
use crate::error::Result;
use crate::model::event::Timestamp;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct GetDiff {
    pub session: String,
    /// From 1. None for the whole session.
    pub turn: Option<usize>,
}

impl Query for GetDiff {
    type Answer = Diff;

    fn answer(self, call: &Call<'_>) -> Result<Diff> {
        review::diff(call.context()?, &call.root(&self.session)?, self.turn)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PlanUndo {
    pub session: String,
    /// None for the last turn, or the last undo if that came later.
    pub turn: Option<usize>,
    /// Only these, whoever may have changed them.
    pub paths: Paths,
}

impl Query for PlanUndo {
    type Answer = Undoing;

    fn answer(self, call: &Call<'_>) -> Result<Undoing> {
        review::plan_undo(call.context()?, &call.root(&self.session)?, self.turn, &self.paths)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Undo {
    pub plan: PlanUndo,
    /// That of the plan to which a person has agreed.
    pub fingerprint: Option<String>,
}

impl Command for Undo {
    type Answer = Undoing;
    const LOOSENS_CONTROL_AS: &'static [&'static str] = &[];

    fn carry_out(self, call: &Call<'_>) -> Result<Undoing> {
        let PlanUndo { session, turn, paths } = &self.plan;
        review::undo(
            call.context()?,
            &call.root(session)?,
            *turn,
            paths,
            self.fingerprint.as_deref(),
        )
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ListVersions {
    pub session: String,
    #[serde(default)]
    pub paths: Paths,
}

impl Query for ListVersions {
    type Answer = Vec<FileVersion>;

    fn answer(self, call: &Call<'_>) -> Result<Vec<FileVersion>> {
        review::list_versions(call.context()?, &call.root(&self.session)?, &self.paths)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PlanRestore {
    pub session: String,
    pub paths: Paths,
    /// As of this `seq`. None for the latest version that differs from what is there.
    pub from: Option<i64>,
}

impl Query for PlanRestore {
    type Answer = Restoration;

    fn answer(self, call: &Call<'_>) -> Result<Restoration> {
        review::plan_restore(call.context()?, &call.root(&self.session)?, &self.paths, self.from)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Restore {
    pub plan: PlanRestore,
    /// That of the plan to which a person has agreed.
    pub fingerprint: Option<String>,
}

impl Command for Restore {
    type Answer = Restoration;
    const LOOSENS_CONTROL_AS: &'static [&'static str] = &[];

    fn carry_out(self, call: &Call<'_>) -> Result<Restoration> {
        let PlanRestore { session, paths, from } = &self.plan;
        let context = call.context()?;
        let root = call.root(session)?;
        let revive = || crate::app::worktree::revive(context, &root, &call.actor().name);
        review::restore(context, &root, paths, *from, self.fingerprint.as_deref(), &revive)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GetDigest {
    pub since: Timestamp,
    /// With those that have needed a person since before then.
    pub adds_waiting: bool,
}

impl Query for GetDigest {
    type Answer = Digest;

    fn answer(self, call: &Call<'_>) -> Result<Digest> {
        super::verification::look_at_files(call, None)?;
        // Reading must work on a disk that takes nothing.
        let _ = crate::app::worktree::refresh_recent(call.context()?);
        call.read(|context| inspect::digest(context, self.since, self.adds_waiting))
    }
}
