//! `sb`'s hooks in an agent's settings. Agents go by their names.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Call, Command, ListSessions, Query, Scope};
use crate::app::ingest::watched_folders;
use crate::app::install::{self, HookStatus, InstallPlan};
use crate::error::{Error, Result};
use crate::model::health::Snapshot;
use crate::model::policy::{Action, Layer};
use crate::sources::{self, Source};

/// How many of the latest sessions are checked against the budget.
const CHECKED_SESSIONS: usize = 200;

fn source(agent: &str) -> Result<&'static dyn Source> {
    sources::named(agent).ok_or_else(|| Error::NotFound(format!("sb knows no agent `{agent}`")))
}

#[derive(Serialize, Deserialize)]
pub struct GetHookStatus(pub String);

impl Query for GetHookStatus {
    type Answer = HookStatus;

    fn answer(self, call: &Call<'_>) -> Result<HookStatus> {
        install::status(call.setup(), source(&self.0)?)
    }
}

/// The names of the agents that take hooks, and that have logs or settings on this machine.
#[derive(Serialize, Deserialize)]
pub struct FindAgents;

impl Query for FindAgents {
    type Answer = Vec<String>;

    fn answer(self, call: &Call<'_>) -> Result<Vec<String>> {
        let environment = &call.setup().environment;
        let folders = watched_folders(call.setup());
        let mut found = Vec::new();
        for source in sources::SOURCES {
            let Some(hooks) = source.hooks() else { continue };
            let has_logs =
                folders.iter().any(|it| it.source.name() == source.name() && it.path.exists());
            let is_own_folder =
                |folder: &Path| folder.exists() && environment.home.as_deref() != Some(folder);
            let files = hooks.settings_files(environment);
            if has_logs || files.iter().any(|(file, _)| file.parent().is_some_and(is_own_folder)) {
                found.push(source.name().to_owned());
            }
        }
        Ok(found)
    }
}

/// What would change, to be shown before it does.
#[derive(Clone, Serialize, Deserialize)]
pub enum PlanHooks {
    Install { agent: String, adds_status_line: bool },
    Uninstall(String),
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct HookPlan {
    /// The file that holds the hooks.
    pub settings_file: PathBuf,
    /// Each file that changes, with a diff.
    pub diffs: Vec<(PathBuf, String)>,
}

impl PlanHooks {
    fn plan(&self, call: &Call<'_>) -> Result<(InstallPlan, HookPlan)> {
        let plan = match self {
            Self::Install { agent, adds_status_line } => {
                install::plan_install(call.setup(), source(agent)?, *adds_status_line)?
            }
            Self::Uninstall(agent) => install::plan_uninstall(call.setup(), source(agent)?)?,
        };
        let diffs =
            plan.changes.iter().map(|change| (change.file.clone(), change.diff())).collect();
        let shown = HookPlan { settings_file: plan.file.clone(), diffs };
        Ok((plan, shown))
    }
}

impl Query for PlanHooks {
    type Answer = HookPlan;

    fn answer(self, call: &Call<'_>) -> Result<HookPlan> {
        Ok(self.plan(call)?.1)
    }
}

/// Makes the change, if it is still the one that was agreed to.
#[derive(Serialize, Deserialize)]
pub struct ChangeHooks {
    pub change: PlanHooks,
    pub agreed: HookPlan,
}

impl Command for ChangeHooks {
    type Answer = ();
    const LOOSENS_CONTROL_AS: &'static [&'static str] = &["hooks uninstall", "hooks install"];

    fn carry_out(self, call: &Call<'_>) -> Result<()> {
        let (plan, shown) = self.change.plan(call)?;
        if shown != self.agreed {
            let file = shown.settings_file.display();
            return Err(Error::Invalid(format!(
                "{file} changed while you were deciding; run the command again"
            )));
        }
        plan.apply()
    }
}

/// What the default policy means for an agent once it has hooks.
#[derive(Serialize, Deserialize)]
pub struct GetDefaultBudget(pub String);

#[derive(Serialize, Deserialize)]
pub struct DefaultBudget {
    /// All that the default policy sets, if a budget is among it.
    pub limits: Option<Layer>,
    /// The agent's latest sessions that would be held at once.
    pub sessions_over: Vec<Snapshot>,
}

pub fn has_budget(layer: &Layer) -> bool {
    layer.preset.is_some() || layer.values.keys().any(|setting| setting.is_budget())
}

impl Query for GetDefaultBudget {
    type Answer = DefaultBudget;

    fn answer(self, call: &Call<'_>) -> Result<DefaultBudget> {
        let context = call.context()?;
        let mut sessions_over =
            ListSessions { limit: Some(CHECKED_SESSIONS), ..ListSessions::default() }
                .answer(call)?
                .sessions;
        sessions_over.retain(|health| {
            health.agent == self.0
                && health.breaches.iter().any(|it| it.code.is_budget() && it.action > Action::Warn)
        });
        Ok(DefaultBudget {
            limits: Some(context.store.layer(&Scope::Default)?).filter(has_budget),
            sessions_over,
        })
    }
}
