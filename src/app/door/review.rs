//! What agents did to files, and taking that back.

use serde::{Deserialize, Serialize};

use super::{Call, Command, Query};
use crate::app::control::review::{self, Diff, Undoing};
use crate::app::inspect::{self, Digest};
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
        review::diff(call.context()?, call.root(&self.session)?.key, self.turn)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PlanUndo {
    pub session: String,
    /// None for the last turn, or the last undo if that came later.
    pub turn: Option<usize>,
}

impl Query for PlanUndo {
    type Answer = Undoing;

    fn answer(self, call: &Call<'_>) -> Result<Undoing> {
        review::plan_undo(call.context()?, call.root(&self.session)?.key, self.turn)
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
        let session = call.root(&self.plan.session)?.key;
        review::undo(call.context()?, session, self.plan.turn, self.fingerprint.as_deref())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GetDigest {
    pub since: Timestamp,
}

impl Query for GetDigest {
    type Answer = Digest;

    fn answer(self, call: &Call<'_>) -> Result<Digest> {
        call.read(|context| inspect::digest(context, self.since))
    }
}
