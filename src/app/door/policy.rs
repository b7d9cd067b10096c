//! Reading and editing a policy: the default, a project's or a session's.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Call, Command, Query, Scope};
use crate::app::control::{self, PolicyEdit};
use crate::app::inspect::{self, Checked, PolicyView};
use crate::error::{Error, Result};
use crate::model::event::Event;
use crate::model::policy::{Layer, ToolRule};

/// Nobody types an id this long, so a prefix of one is not the name of a session to come.
const MACHINE_MADE_ID: usize = 16;

/// Whose policy is meant. A policy may come before its session, so an id that matches none is taken as given.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Owner {
    Default,
    /// The whole path of a folder.
    Project(PathBuf),
    /// A whole id, or `last`.
    Session(String),
    /// The same, or as a person may shorten it.
    TypedSession(String),
}

impl From<Scope> for Owner {
    fn from(scope: Scope) -> Self {
        match scope {
            Scope::Default | Scope::Period(..) => Self::Default,
            Scope::Project(folder) => Self::Project(folder.into()),
            Scope::Session(id) => Self::Session(id),
        }
    }
}

/// A folder as sessions name it.
pub fn project_name(folder: &Path) -> String {
    let whole = folder
        .canonicalize()
        .or_else(|_| std::path::absolute(folder))
        .unwrap_or_else(|_| folder.to_owned());
    PathBuf::from_iter(whole.components()).display().to_string()
}

impl Owner {
    /// A typed prefix stands only for an id of at least `shortest_id` bytes.
    fn scope(&self, call: &Call<'_>, shortest_id: usize) -> Result<Scope> {
        let (typed, shortest_id) = match self {
            Self::Default => return Ok(Scope::Default),
            Self::Project(folder) => {
                let store = &call.context()?.store;
                let folder = project_name(folder);
                // A worktree stands for its repository, unless it has settings of its own.
                let has_own = !store.layer(&Scope::Project(folder.clone()))?.is_empty();
                return Ok(Scope::Project(if has_own {
                    folder
                } else {
                    store.site(&folder)?.in_project()
                }));
            }
            Self::Session(id) => (id, usize::MAX),
            Self::TypedSession(typed) => (typed, shortest_id),
        };
        Event::check_session_id(typed).map_err(Error::Invalid)?;
        match call.session(typed) {
            Ok(row)
                if row.id == *typed
                    || typed == "last"
                    || row.id.len() >= shortest_id
                    || !row.id.starts_with(typed) =>
            {
                Ok(Scope::Session(call.root(&row.id)?.id))
            }
            Err(error)
                if typed == "last"
                    || matches!(error, Error::Store(_) | Error::Busy(_) | Error::File { .. }) =>
            {
                Err(error)
            }
            _ => Ok(Scope::Session(typed.clone())),
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct GetPolicy(pub Owner);

impl Query for GetPolicy {
    type Answer = PolicyView;

    fn answer(self, call: &Call<'_>) -> Result<PolicyView> {
        let scope = self.0.scope(call, 0)?;
        let Owner::Project(folder) = &self.0 else {
            return inspect::policy(call.context()?, &scope);
        };
        // A worktree may have a policy file that the main working tree lacks.
        let here = inspect::policy(call.context()?, &Scope::Project(project_name(folder)))?;
        Ok(PolicyView {
            name: Some(scope.key().to_owned()),
            set_here: call.context()?.store.layer(&scope)?,
            ..here
        })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SetPolicy {
    pub owner: Owner,
    pub layer: Layer,
    /// Drop what was set there before.
    pub resets: bool,
}

impl Command for SetPolicy {
    type Answer = PolicyView;
    const LOOSENS_CONTROL_AS: &'static [&'static str] = &["policy set", "hooks install"];

    fn carry_out(self, call: &Call<'_>) -> Result<PolicyView> {
        // `job1` is a session of its own, though `job10` exists.
        let context = call.context()?;
        let scope = self.owner.scope(call, MACHINE_MADE_ID)?;
        control::set_policy(
            context,
            &scope,
            &PolicyEdit { resets: self.resets, layer: self.layer, ..PolicyEdit::default() },
            &call.actor(),
        )?;
        inspect::policy(context, &scope)
    }
}

/// Takes tool rules out of the scope at which they were set.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RemoveRules {
    pub owner: Owner,
    pub rules: Vec<String>,
}

impl Command for RemoveRules {
    type Answer = PolicyView;
    const LOOSENS_CONTROL_AS: &'static [&'static str] = &["policy set"];

    fn carry_out(self, call: &Call<'_>) -> Result<PolicyView> {
        let context = call.context()?;
        let scope = self.owner.scope(call, MACHINE_MADE_ID)?;
        let removed_rules = self
            .rules
            .iter()
            .map(|rule| ToolRule::read(rule).map_err(Error::Invalid))
            .collect::<Result<_>>()?;
        control::set_policy(
            context,
            &scope,
            &PolicyEdit { removed_rules, ..PolicyEdit::default() },
            &call.actor(),
        )?;
        inspect::policy(context, &scope)
    }
}

/// Lets a session go by its repositories' policy files as they are now, and no longer by what they said before.
#[derive(Serialize, Deserialize)]
pub struct AcceptPolicy(pub String);

impl Command for AcceptPolicy {
    type Answer = PolicyView;
    const LOOSENS_CONTROL_AS: &'static [&'static str] = &["policy accept"];

    fn carry_out(self, call: &Call<'_>) -> Result<PolicyView> {
        let context = call.context()?;
        let root = call.root(&self.0)?;
        control::keeping::accept_changes(context, root.key, &call.actor())?;
        inspect::policy(context, &Scope::Session(root.id))
    }
}

/// Which rule a shell line would meet.
#[derive(Serialize, Deserialize)]
pub struct CheckLine {
    pub owner: Owner,
    pub line: String,
}

impl Query for CheckLine {
    type Answer = Checked;

    fn answer(self, call: &Call<'_>) -> Result<Checked> {
        let scope = match &self.owner {
            // Paths and the repository's own file are those of this very worktree.
            Owner::Project(folder) => Scope::Project(project_name(folder)),
            owner => owner.scope(call, 0)?,
        };
        inspect::check_line(call.context()?, &scope, &self.line)
    }
}

/// Writes a starter for the policy file of the repository at this folder.
#[derive(Serialize, Deserialize)]
pub struct InitPolicy(pub PathBuf);

impl Command for InitPolicy {
    /// The file, and the check that it proposes.
    type Answer = (PathBuf, Option<String>);
    const LOOSENS_CONTROL_AS: &'static [&'static str] = &[];

    fn carry_out(self, call: &Call<'_>) -> Result<Self::Answer> {
        control::write_starter(&call.context()?.store.site(&project_name(&self.0))?)
    }
}
