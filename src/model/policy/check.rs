//! The project's own check: the shell line that `sb` runs to verify an agent's work.
//!
//! It runs the project's code as the user, so it comes only from a person: by `sb policy set`, a
//! flag, or trusting the line that a repository's file names.

use super::{CheckSetting, Layer, Policy, Setting, Source};

/// The check in force.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ProjectCheck {
    /// None where nothing is to run.
    pub command: Option<String>,
    /// None where nobody has said anything.
    pub source: Option<Source>,
    /// The folder that it was set for. None for the session's own.
    pub folder: Option<String>,
    /// What the repository's file names, while nobody has trusted that.
    pub untrusted: Option<String>,
}

impl Policy {
    /// Takes the check that a repository's `layer` names, with its time-out and retries, unless a person has set one.
    pub fn adopt_check(&mut self, layer: &Layer, project: &str, is_trusted: impl Fn(&str) -> bool) {
        let Some(command) = layer.verify.as_ref().and_then(CheckSetting::command) else { return };
        if self.check.source.is_some() || self.check.untrusted.is_some() {
            return;
        }
        if !is_trusted(command) {
            self.check.untrusted = Some(command.to_owned());
            return;
        }
        self.check = ProjectCheck {
            command: Some(command.to_owned()),
            source: Some(Source::Repository),
            folder: Some(project.to_owned()),
            untrusted: None,
        };
        for setting in [Setting::VerifyTimeout, Setting::VerifyRetries] {
            if let Some(value) = layer.values.get(&setting)
                && self.source(setting) == Source::BuiltIn
            {
                self.set(setting, *value, Source::Repository);
            }
        }
    }

    /// How often a failing or weakened result goes back to the agent.
    pub fn verify_retries(&self, is_interactive: bool) -> u32 {
        if is_interactive && self.source(Setting::VerifyRetries) == Source::BuiltIn {
            return 0;
        }
        self.number(Setting::VerifyRetries).unwrap_or(0.0) as u32
    }

    /// Whether work that is not verified falls short of what somebody asked for.
    pub fn expects_check(&self) -> bool {
        self.check.command.is_some() || self.check.untrusted.is_some()
    }
}
