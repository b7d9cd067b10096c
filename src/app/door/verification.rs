//! A project's own check: running it now, and trusting the one that a repository names.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::policy::project_name;
use super::{Call, Command, Query};
use crate::app::review;
use crate::app::verify::{self, Job, NamedCheck};
use crate::error::{Error, Result};
use crate::model::verify::outcome::{Verification, VerificationStatus};
use crate::model::verify::weakening::TestChange;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Verify {
    pub session: String,
    /// As after a turn: a result that these files have will do, and the next turn ends the check.
    pub is_automatic: bool,
}

#[derive(Serialize, Deserialize, schemars::JsonSchema)]
pub struct Verified {
    pub session_id: String,
    pub verification: Verification,
    pub test_changes: Vec<TestChange>,
}

impl Command for Verify {
    type Answer = Verified;
    const LOOSENS_CONTROL_AS: &'static [&'static str] = &[];

    fn carry_out(self, call: &Call<'_>) -> Result<Verified> {
        let context = call.context()?;
        if !context.may_enforce() {
            return Err(Error::Invalid(
                "no check can be run as of another time; leave out --now".into(),
            ));
        }
        let root = call.root(&self.session)?;
        let verification = if self.is_automatic {
            verify::run_in_background(context, &root)?
        } else {
            let mut interruption = || {
                (!call.is_wanted())
                    .then_some((VerificationStatus::Unverified, "The check was interrupted."))
            };
            verify::verify(
                context,
                &root,
                Job { runs_again: true, patience: None, interruption: &mut interruption },
            )?
        };
        let test_changes = context.store.family(&root)?.test_changes().0;
        Ok(Verified { session_id: root.id, verification, test_changes })
    }
}

/// A cockpit asks again and again, and looks at the disk only this often.
const LOOK_EVERY: Duration = Duration::from_secs(5);

/// Takes in edits that no hook has seen: for one session's verdict and git state, or else for the recent verdicts.
pub(super) fn look_at_files(call: &Call<'_>, session: Option<&str>) -> Result<()> {
    let context = call.context()?;
    let root = session.map(|session| call.root(session)).transpose()?;
    let key = root.as_ref().map(|root| root.key);
    let is_due = call.caches().last_look_at_files.with(|last| {
        let is_due = last.is_none_or(|(seen, at)| seen != key || at.elapsed() > LOOK_EVERY);
        if is_due {
            *last = Some((key, Instant::now()));
        }
        is_due
    });
    if is_due {
        // Reading must work on a disk that takes nothing.
        let _ = review::verdicts::look_for_changes(context, key);
        if let Some(root) = root {
            let _ = crate::app::worktree::refresh(context, &root);
            let _ = verify::settle_running(context, &root, &context.store.state(&root)?);
        }
    }
    Ok(())
}

/// The check that the policy file of the repository at this folder names.
#[derive(Serialize, Deserialize)]
pub struct GetNamedCheck(pub PathBuf);

impl Query for GetNamedCheck {
    type Answer = NamedCheck;

    fn answer(self, call: &Call<'_>) -> Result<NamedCheck> {
        let context = call.context()?;
        verify::named_check(context, &context.store.site(&project_name(&self.0))?)
    }
}

#[derive(Serialize, Deserialize)]
pub struct TrustCheck {
    pub folder: PathBuf,
    /// The command to which a person has agreed.
    pub shown: Option<String>,
}

impl Command for TrustCheck {
    type Answer = NamedCheck;
    const LOOSENS_CONTROL_AS: &'static [&'static str] = &["policy trust"];

    fn carry_out(self, call: &Call<'_>) -> Result<NamedCheck> {
        let context = call.context()?;
        let site = context.store.site(&project_name(&self.folder))?;
        verify::trust(context, &site, self.shown.as_deref(), &call.actor().name)
    }
}
