//! Registers `sb hook` in an agent's settings, and takes it out again.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::app::context::Setup;
use crate::app::ingest;
use crate::config::{OnError, Paths};
use crate::error::{Error, Result};
use crate::model::event::stable_hash;
use crate::model::text::{shell_line, shell_word};
use crate::os::system::{Environment, lasting_program, read_text, replace_file};
use crate::sources::hooks::{Edit, HookCall, Hooks, Installed, Registration, SettingsFault};
use crate::sources::{self, Source};

/// Changes to an agent's settings, to be shown before they are made.
pub struct InstallPlan {
    /// The file that holds the hooks.
    pub file: PathBuf,
    pub changes: Vec<Change>,
    /// For an uninstall: our copies of the settings, which may hold the user's keys.
    backups: Vec<PathBuf>,
    /// For an install: where the agent's logs are to be read from now on.
    account: Option<(Setup, &'static dyn Source)>,
}

pub struct Change {
    pub file: PathBuf,
    /// None for a file that does not exist, before or after.
    before: Option<String>,
    after: Option<String>,
    /// Where to keep the file as it is, if it has nothing of ours yet.
    backup: Option<PathBuf>,
}

#[derive(Serialize, Deserialize)]
pub struct HookStatus {
    pub agent: String,
    pub settings_file: PathBuf,
    pub installed: bool,
    #[serde(flatten)]
    pub found: Installed,
    /// Anything that would keep the hooks from holding the agent, each with its fix.
    pub problems: Vec<String>,
    /// What the agent's hooks leave uncovered even when they work.
    pub notes: Vec<String>,
    /// How long the agent lets a hook keep a call waiting. None for no limit.
    pub longest_hold_seconds: Option<u64>,
}

/// One of the agent's settings files, and its text.
struct Settings {
    file: PathBuf,
    text: Option<String>,
    edit: Edit,
}

impl Settings {
    fn text(&self) -> &str {
        self.text.as_deref().unwrap_or_default()
    }

    fn checked<T>(&self, outcome: Result<T, SettingsFault>) -> Result<T> {
        outcome.map_err(|(offset, cause)| Error::in_text(&self.file, self.text(), offset, &cause))
    }

    fn with(&self, registration: Option<&Registration<'_>>) -> Result<String> {
        self.checked((self.edit)(self.text(), registration))
    }

    fn backup_path(&self, setup: &Setup) -> PathBuf {
        let name = self.file.file_name().unwrap_or_default().to_string_lossy();
        setup
            .paths
            .backup_dir()
            .join(format!("{:08x}-{name}", stable_hash(&[&self.file.to_string_lossy()]) >> 32))
    }
}

/// The agent's files, and what the first of them says of `sb`.
fn read<'a>(
    setup: &Setup,
    source: &'a dyn Source,
) -> Result<(&'a dyn Hooks, Vec<Settings>, Installed)> {
    let hooks =
        source.hooks().ok_or_else(|| Error::Invalid(format!("{} has no hooks", source.title())))?;
    let each = |(file, edit): (PathBuf, Edit)| {
        // A link into a dotfiles repository stays a link.
        let file = file.canonicalize().unwrap_or(file);
        Ok(Settings { text: read_text(&file)?, file, edit })
    };
    let files: Vec<_> =
        hooks.settings_files(&setup.environment).into_iter().map(each).collect::<Result<_>>()?;
    let first =
        files.first().ok_or_else(|| Error::Invalid("there is no home folder; set HOME".into()))?;
    let installed = first.checked(hooks.installed(first.text()))?;
    Ok((hooks, files, installed))
}

/// The words that run this `sb` on these folders from anywhere, with no PATH and no variables.
pub fn own_command(setup: &Setup, arguments: &[&str]) -> Result<Vec<String>> {
    let mut words = vec![lasting_program(&setup.environment)?.display().to_string()];
    words.extend(arguments.iter().map(|word| (*word).to_owned()));
    let usual = Paths::under_home(&setup.environment);
    let Paths { state_dir, config_file, .. } = &setup.paths;
    if usual.as_ref().is_none_or(|usual| usual.state_dir != *state_dir) {
        words.extend(["--state-dir".into(), state_dir.display().to_string()]);
    }
    if config_file.exists() && usual.is_none_or(|usual| usual.config_file != *config_file) {
        words.extend(["--config".into(), config_file.display().to_string()]);
    }
    Ok(words)
}

pub fn hook_command(setup: &Setup, source: &dyn Source) -> Result<String> {
    own_command(setup, &["hook", source.name()]).map(|words| shell_line(None, &words))
}

fn plan(
    files: Vec<Settings>,
    change: impl Fn(&Settings) -> Result<(String, Option<PathBuf>)>,
) -> Result<InstallPlan> {
    let mut plan = InstallPlan {
        file: files[0].file.clone(),
        changes: Vec::new(),
        backups: Vec::new(),
        account: None,
    };
    for settings in files {
        let (after, backup) = change(&settings)?;
        if after != settings.text() {
            let after = Some(after).filter(|text| !text.is_empty());
            plan.changes.push(Change { file: settings.file, before: settings.text, after, backup });
        }
    }
    Ok(plan)
}

pub fn plan_install(
    setup: &Setup,
    source: &dyn Source,
    adds_status_line: bool,
) -> Result<InstallPlan> {
    let command = &hook_command(setup, source)?;
    let registration =
        Registration { command, fails_closed: setup.config.on_error == Some(OnError::Hold) };
    let plan = plan(read(setup, source)?.1, |settings| {
        let is_untouched = settings.with(None)? == settings.text();
        let after = source.with_status_line(
            settings.with(Some(&registration))?,
            adds_status_line.then_some(command),
        );
        Ok((after, is_untouched.then(|| settings.backup_path(setup))))
    })?;
    Ok(InstallPlan {
        account: sources::named(source.name()).map(|source| (setup.clone(), source)),
        ..plan
    })
}

/// A file that nobody has touched since the install goes back byte for byte.
pub fn plan_uninstall(setup: &Setup, source: &dyn Source) -> Result<InstallPlan> {
    let (_, files, installed) = read(setup, source)?;
    let command = &installed.command.unwrap_or_default();
    let backups = files.iter().map(|settings| settings.backup_path(setup)).collect();
    let plan = plan(files, |settings| {
        let leads_here = |backup: &String| {
            let reinstall = |fails_closed| {
                (settings.edit)(backup, Some(&Registration { command, fails_closed }))
            };
            [false, true].into_iter().any(|fails_closed| {
                reinstall(fails_closed).is_ok_and(|text| {
                    text == settings.text()
                        || source.with_status_line(text, Some(command)) == settings.text()
                })
            })
        };
        let restored = read_text(&settings.backup_path(setup))?.filter(leads_here);
        let removed = || settings.with(None).map(|text| source.with_status_line(text, None));
        Ok((restored.map_or_else(removed, Ok)?, None))
    })?;
    Ok(InstallPlan { backups, ..plan })
}

impl Change {
    pub fn diff(&self) -> String {
        let [before, after] =
            [&self.before, &self.after].map(|text| text.as_deref().unwrap_or_default());
        similar::TextDiff::from_lines(before, after)
            .unified_diff()
            .context_radius(2)
            .missing_newline_hint(false)
            .to_string()
    }
}

impl InstallPlan {
    pub fn apply(&self) -> Result<()> {
        for Change { file, before, after, backup } in &self.changes {
            if read_text(file)? != *before {
                return Err(Error::Invalid(format!(
                    "{} changed while you were deciding; run the command again",
                    file.display()
                )));
            }
            backup.iter().try_for_each(|backup| {
                replace_file(backup, before.as_deref().unwrap_or_default())
            })?;
            match after {
                Some(text) => write(file, text)?,
                None => remove(file)?,
            }
        }
        for backup in self.backups.iter().filter(|backup| backup.exists()) {
            std::fs::remove_file(backup).map_err(Error::file("remove", backup))?;
        }
        match &self.account {
            Some((setup, source)) => ingest::remember_account(setup, *source),
            None => Ok(()),
        }
    }
}

fn write(file: &Path, text: &str) -> Result<()> {
    replace_file(file, text)?;
    if text.starts_with("#!") {
        std::fs::set_permissions(file, PermissionsExt::from_mode(0o700))
            .map_err(Error::file("write", file))?;
    }
    Ok(())
}

/// A folder that is named after `sb` goes with its last file.
fn remove(file: &Path) -> Result<()> {
    std::fs::remove_file(file).map_err(Error::file("remove", file))?;
    if let Some(depth) = file.ancestors().take(3).position(|folder| folder.ends_with("sb")) {
        for folder in file.ancestors().skip(1).take(depth) {
            let _ = std::fs::remove_dir(folder);
        }
    }
    Ok(())
}

/// Whether two lines run one program in one way, and the first would not break sooner.
fn is_as_good(installed: &str, wanted: &str) -> bool {
    let [installed, wanted] =
        [installed, wanted].map(|line| shlex::split(line).unwrap_or_default());
    let (Some((program, words)), Some((own, own_words))) =
        (installed.split_first(), wanted.split_first())
    else {
        return false;
    };
    let real = Path::new(program).canonicalize().ok();
    let own_real = Path::new(own).canonicalize().ok();
    words == own_words
        && (program == own || real == own_real && real.as_deref() != Some(Path::new(program)))
}

/// Why a hook in the agent's sandbox cannot write to the store, with the fix.
pub fn sandbox_obstacle(
    hooks: &dyn Hooks,
    paths: &Paths,
    environment: &Environment,
) -> Option<String> {
    let writable =
        hooks.sandbox_folder(environment).filter(|folder| !paths.state_dir.starts_with(folder))?;
    let moved = writable.join("sb-cockpit");
    let is_linked = paths
        .state_dir
        .canonicalize()
        .is_ok_and(|real| writable.canonicalize().is_ok_and(|it| real.starts_with(it)));
    let [state, moved] =
        [&paths.state_dir, &moved].map(|path| shell_word(&path.to_string_lossy()).into_owned());
    (!is_linked).then(|| {
        format!(
            "its sandbox keeps the hooks from writing to {state}; run `mv {state} {moved} && ln -s {moved} {state}`"
        )
    })
}

pub fn status(setup: &Setup, source: &dyn Source) -> Result<HookStatus> {
    status_with(setup, source, |hooks| hooks.obstacles(&setup.environment))
}

/// Whether this agent's settings have our hooks in them.
pub fn has_hooks(setup: &Setup, agent: &str) -> bool {
    let status = crate::sources::named(agent).and_then(|source| status(setup, source).ok());
    status.is_some_and(|status| status.found.command.is_some())
}

/// The same for an agent that is about to be started with these words.
pub fn status_at_launch(
    setup: &Setup,
    source: &dyn Source,
    words: &[String],
) -> Result<HookStatus> {
    status_with(setup, source, |hooks| hooks.obstacles_to(words, &setup.environment))
}

fn status_with(
    setup: &Setup,
    source: &dyn Source,
    obstacles: impl Fn(&dyn Hooks) -> Vec<String>,
) -> Result<HookStatus> {
    let (hooks, mut files, found) = read(setup, source)?;
    let reinstall = format!("run `sb hooks install {}`", source.name());
    let mut problems = Vec::new();
    if let Some(command) = &found.command {
        let program =
            shlex::split(command).unwrap_or_default().into_iter().next().unwrap_or_default();
        if Path::new(&program).is_absolute() && !Path::new(&program).exists() {
            problems.push(format!("{program} is gone; {reinstall}"));
        } else if !is_as_good(command, &hook_command(setup, source)?) {
            problems.push(format!(
                "the hooks run another sb or use another state folder; to use this one, {reinstall}"
            ));
        }
        if !found.missing_events.is_empty() {
            problems.push(format!("no hook for {}; {reinstall}", found.missing_events.join(", ")));
        }
    }
    // Hooks under a key that a second one hides are not found, and the cause is worth saying.
    if found.command.is_some() || files[0].text().contains(&format!(" hook {}", source.name())) {
        problems.extend(obstacles(hooks));
        problems.extend(sandbox_obstacle(hooks, &setup.paths, &setup.environment));
    }
    let event_name = found
        .events
        .iter()
        .find(|event| event.to_lowercase().contains("tool"))
        .cloned()
        .unwrap_or_default();
    let longest_hold =
        hooks.timeout(&HookCall { event_name, ..hooks.unknown_call() }, &setup.environment);
    let longest_hold_seconds = (longest_hold != Duration::MAX).then_some(longest_hold.as_secs());
    let notes = hooks.capabilities().caveats.iter().map(|note| (*note).to_owned()).collect();
    let agent = source.name().to_owned();
    let installed = found.missing_events.is_empty();
    Ok(HookStatus {
        agent,
        installed,
        settings_file: files.swap_remove(0).file,
        found,
        problems,
        notes,
        longest_hold_seconds,
    })
}
