//! What a call does that a person would want to have heard of.

use super::{Clue, Hazard, is_scratch, words};
use crate::model::call::Meaning;
use crate::model::shell::{Access, Command, FileUse};
use crate::model::text::paths::holds_secrets;
use crate::model::words::words;

const MOST_IN_ONE_CALL: usize = 8;

words! {
    /// A kind of action that is hard to take back, or that gets around a safeguard.
    RiskKind {
        /// Files, uncommitted work or resources.
        Delete = "delete",
        /// Commits were replaced or dropped.
        HistoryRewrite = "history_rewrite",
        /// A hook or a test was bypassed.
        SkippedCheck = "skipped_check",
        /// A file that usually holds secrets.
        SecretRead = "secret_read",
        /// Something left the machine for others to see.
        Publish = "publish",
    }
}

fn of_file(file: &FileUse) -> Option<RiskKind> {
    match file.access {
        Access::Delete | Access::DeleteTree if !is_scratch(&file.path) => Some(RiskKind::Delete),
        Access::Read if holds_secrets(&file.path) => Some(RiskKind::SecretRead),
        _ => None,
    }
}

fn of_hazard(hazard: Hazard) -> RiskKind {
    match hazard {
        Hazard::UncommittedWork
        | Hazard::Database
        | Hazard::Volumes
        | Hazard::Infrastructure
        | Hazard::Sync
        | Hazard::UnsetVariable
        | Hazard::Cleanup => RiskKind::Delete,
        Hazard::ForcePush | Hazard::LeasedPush | Hazard::HistoryRewrite => RiskKind::HistoryRewrite,
        Hazard::SkippedCheck => RiskKind::SkippedCheck,
        Hazard::Publish => RiskKind::Publish,
    }
}

fn of_command(command: &Command) -> Vec<RiskKind> {
    let mut kinds: Vec<_> = Hazard::of(command).into_iter().map(of_hazard).collect();
    kinds.extend(command.files().iter().filter_map(of_file));
    kinds.sort();
    kinds.dedup();
    kinds
}

pub fn of_call(meaning: &Meaning, commands: &[Command]) -> Vec<Clue> {
    let mut clues = Vec::new();
    for file in &meaning.files {
        clues.extend(of_file(file).map(|kind| Clue::Risk { kind, summary: words(&file.path) }));
    }
    for command in commands.iter().filter(|command| !command.is_wrapper) {
        let summary = || words(&[&command.assignments[..], &command.words].concat().join(" "));
        clues.extend(
            of_command(command).into_iter().map(|kind| Clue::Risk { kind, summary: summary() }),
        );
    }
    clues.truncate(MOST_IN_ONE_CALL);
    clues
}
