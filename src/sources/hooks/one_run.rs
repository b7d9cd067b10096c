//! Hooks for one run: what an agent is started with so that it calls `sb`, with its settings left as they are.

use std::path::{Path, PathBuf};

use super::Registration;
use crate::os::system::Environment;

/// Set for a hook that was registered for one run. No settings file states its time-out.
pub const ONE_RUN_VARIABLE: &str = "SB_COCKPIT_ONE_RUN";

/// How an agent is about to be started.
pub struct Launch<'a> {
    /// Its command line, from the program on. Empty where a script may or may not start it.
    pub words: &'a [String],
    pub environment: &'a Environment,
    pub registration: Registration<'a>,
    /// A folder of ours, for the files that it is to read.
    pub folder: &'a Path,
}

/// What gives an agent the hooks.
#[derive(Debug, Default)]
pub struct Injection {
    /// Each with its text.
    pub files: Vec<(PathBuf, String)>,
    /// They go right after the program's name.
    pub arguments: Vec<String>,
    /// These also reach an agent that a script starts.
    pub variables: Vec<(String, String)>,
}

/// The first of these flags that is among an agent's `words`, as an obstacle with its fix.
pub fn flag_against_hooks(words: &[String], flags: &[&str]) -> Option<String> {
    let mut options = words.iter().take_while(|word| *word != "--");
    let flag = options.find(|word| flags.contains(&word.as_str()))?;
    Some(format!("with `{flag}` the hooks cannot run; leave it out"))
}

/// The same for variables that are switched on.
pub fn variable_against_hooks(environment: &Environment, names: &[&str]) -> Option<String> {
    let is_on = |value: &str| matches!(value.to_lowercase().as_str(), "1" | "true" | "yes" | "on");
    let name = names.iter().find(|name| environment.get(name).is_some_and(is_on))?;
    Some(format!("{name} is set, so the hooks cannot run; unset it"))
}

/// Fails with the first obstacle, if there is one.
pub fn unobstructed(obstacles: impl IntoIterator<Item = String>) -> Result<(), Refusal> {
    match obstacles.into_iter().next() {
        Some(obstacle) => Err(Refusal::Obstacle(obstacle)),
        None => Ok(()),
    }
}

/// Why an agent cannot be given hooks for one run.
#[derive(Debug, PartialEq)]
pub enum Refusal {
    /// It takes them only from its own settings.
    NeedsInstall,
    /// Something would keep them from running. Holds that, with its fix.
    Obstacle(String),
}

impl From<super::SettingsFault> for Refusal {
    fn from((_, cause): super::SettingsFault) -> Self {
        Self::Obstacle(cause)
    }
}
