//! Taking out all that `sb` has put into agents' settings and the system's.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::daemon::StopDaemon;
use super::{Call, Command, Notice, Query};
use crate::app::context::Setup;
use crate::app::ingest;
use crate::app::install::{self, InstallPlan};
use crate::error::{Error, Result};
use crate::os::service::Manager;

#[derive(Default, Serialize, Deserialize)]
pub struct Removal {
    /// Settings that lose `sb`'s hooks and status line, and service files that go.
    pub files: Vec<PathBuf>,
    /// Settings that could not be read or changed, so that hooks may be left in them.
    pub problems: Vec<String>,
}

/// For every agent, under every account that is remembered for it.
fn plans(call: &Call<'_>, removal: &mut Removal) -> Vec<InstallPlan> {
    let mut plans = Vec::new();
    for (source, environment) in ingest::environments(call.setup()) {
        let setup = Setup { environment: environment.into_owned(), ..call.setup().clone() };
        match source.hooks().map(|_| install::plan_uninstall(&setup, source)) {
            Some(Ok(plan))
                if plan.changes.iter().any(|change| !removal.files.contains(&change.file)) =>
            {
                removal.files.extend(plan.changes.iter().map(|change| change.file.clone()));
                plans.push(plan);
            }
            Some(Err(fault)) => removal.problems.push(fault.to_string()),
            _ => {}
        }
    }
    plans
}

fn services(call: &Call<'_>) -> Vec<(Manager, PathBuf)> {
    let file = |manager: &Manager| {
        Some((*manager, manager.file(&call.setup().environment).filter(|it| it.exists())?))
    };
    Manager::ALL.iter().filter_map(file).collect()
}

#[derive(Serialize, Deserialize)]
pub struct PlanRemoval;

impl Query for PlanRemoval {
    type Answer = Removal;

    fn answer(self, call: &Call<'_>) -> Result<Removal> {
        let mut removal = Removal::default();
        plans(call, &mut removal);
        removal.files.extend(services(call).into_iter().map(|(_, file)| file));
        Ok(removal)
    }
}

/// It stops the daemon too. What fails stops nothing else.
#[derive(Serialize, Deserialize)]
pub struct RemoveAll;

impl Command for RemoveAll {
    type Answer = Removal;
    const LOOSENS_CONTROL_AS: &'static [&'static str] = &["uninstall"];

    fn carry_out(self, call: &Call<'_>) -> Result<Removal> {
        let mut removal = Removal::default();
        for plan in plans(call, &mut removal) {
            if let Err(fault) = plan.apply() {
                removal.files.retain(|file| plan.changes.iter().all(|change| change.file != *file));
                removal.problems.push(fault.to_string());
            }
        }
        // Copies of settings may hold keys, also where the hooks were taken out by hand.
        let backups = call.setup().paths.backup_dir();
        if backups.exists()
            && let Err(fault) =
                std::fs::remove_dir_all(&backups).map_err(Error::file("remove", &backups))
        {
            removal.problems.push(fault.to_string());
        }
        for (manager, file) in services(call) {
            match manager.remove(&file).map_err(Error::file("remove", &file)) {
                Ok(()) => removal.files.push(file),
                Err(fault) => removal.problems.push(fault.to_string()),
            }
        }
        if call.setup().paths.daemon_file().exists()
            && let Err(fault) = StopDaemon.carry_out(call)
        {
            call.tell(Notice::Warning(fault.to_string()));
        }
        Ok(removal)
    }
}
