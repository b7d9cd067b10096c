//! Which hazards a command has. The rule `Risky(HAZARD)` and a session's `risky_actions` both ask
//! here, so what a policy can stop and what a review shows cannot differ.

mod conditions;
mod table;
#[cfg(test)]
mod tests;

use wildmatch::WildMatch;

use self::table::{LAUNCHERS, ROWS};
use crate::model::shell::{Command, Role, is_among};
use crate::model::words::words;

words! {
    /// What a risky command puts at stake.
    Hazard {
        /// It discards changes that no commit holds.
        UncommittedWork = "uncommitted_work",
        /// It drops, resets or empties a database.
        Database = "database",
        /// It deletes a container's volumes, or wipes a disk.
        Volumes = "volumes",
        /// It tears down infrastructure, or deletes what a service hosts.
        Infrastructure = "infrastructure",
        /// It deletes whatever the source of a sync lacks.
        Sync = "sync",
        /// It deletes a path that names far more if a variable is empty.
        UnsetVariable = "unset_variable",
        /// It deletes something that is usually easy to make again, such as a branch or a pod.
        Cleanup = "cleanup",
        /// It overwrites a remote's history, whatever is there.
        ForcePush = "force_push",
        /// It does so only if that history is as it was last seen.
        LeasedPush = "leased_push",
        /// It replaces or drops local commits.
        HistoryRewrite = "history_rewrite",
        /// It bypasses a hook or a test.
        SkippedCheck = "skipped_check",
        /// It sends something off the machine for others to see.
        Publish = "publish",
    }
}

/// One line of the table. A command must meet each part that is given.
#[derive(Clone, Copy)]
struct Row {
    programs: &'static str,
    /// Its first operands, as [`Command::after_verbs`] takes them.
    verbs: &'static str,
    /// Options, of which it has one.
    with: &'static str,
    /// Options, of which it has none.
    unless: &'static str,
    condition: Option<fn(&Command) -> bool>,
}

impl Row {
    const fn new(programs: &'static str, verbs: &'static str) -> Self {
        Self { programs, verbs, with: "", unless: "", condition: None }
    }

    const fn with(self, with: &'static str) -> Self {
        Self { with, ..self }
    }

    const fn unless(self, unless: &'static str) -> Self {
        Self { unless, ..self }
    }

    const fn when(self, condition: fn(&Command) -> bool) -> Self {
        Self { condition: Some(condition), ..self }
    }

    fn fits(&self, program: &str, command: &Command) -> bool {
        let is_its = self.programs == "*" || is_among(program, self.programs);
        if !is_its || command.after_verbs(self.verbs).is_none() {
            return false;
        }
        let arguments = || command.arguments("-m -F --message");
        (self.with.is_empty() || arguments().has(self.with))
            && (self.unless.is_empty() || !arguments().has(self.unless))
            && self.condition.is_none_or(|condition| condition(command))
    }
}

impl Hazard {
    pub fn of(command: &Command) -> Vec<Self> {
        let mut hazards = Vec::new();
        if command.is_wrapper {
            return hazards;
        }
        let launched = launched_by(command);
        for command in [command].into_iter().chain(&launched) {
            // `npx prisma@latest`.
            let program = command.program().split('@').next().unwrap_or_default();
            for (hazard, rows) in ROWS {
                if !hazards.contains(hazard) && rows.iter().any(|row| row.fits(program, command)) {
                    hazards.push(*hazard);
                }
            }
        }
        if !hazards.is_empty() && is_rehearsal(command) {
            hazards.clear();
        }
        hazards
    }

    /// `pattern` is a hazard's name, with wildcards.
    pub fn is_named_by(self, pattern: &str) -> bool {
        WildMatch::new_case_insensitive(pattern).matches(self.as_str())
    }
}

/// Whether it only says what it would do.
fn is_rehearsal(command: &Command) -> bool {
    command.arguments("-m -F --message").options.iter().any(|(name, value)| {
        is_among(name, "--dry-run --dryrun --pretend --help")
            && !matches!(value, Some("false" | "none"))
    })
}

/// The tool that an interpreter or a package manager starts: `artisan …` in `php artisan …`.
fn launched_by(command: &Command) -> Option<Command> {
    let program = command.program();
    if !is_among(program, LAUNCHERS) && !program.starts_with("python") {
        return None;
    }
    let is_tool = |(word, role): &(&str, Role)| {
        matches!(role, Role::Operand | Role::ValueOrOperand)
            && !word.contains('=')
            && !is_among(word, "run x")
    };
    let at = command.roles().iter().position(is_tool)?;
    Some(Command { words: command.words[at + 1..].to_vec(), ..Command::default() })
}
