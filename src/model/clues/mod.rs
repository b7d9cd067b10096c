//! What an event shows about the work: checks and their results, edits, risky actions and claims of
//! success. Clues are read while an event is still whole, and are stored with it.

mod checks;
mod claims;
mod hazards;
mod reach;
mod risks;
mod test_edits;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::checks::{CheckKind, kinds_of, of_output};
pub use self::claims::of_answer;
pub use self::hazards::Hazard;
pub use self::reach::Reach;
pub use self::risks::RiskKind;
use crate::model::call::{CallKind, Meaning, edits};
use crate::model::shell::{Access, Command};
use crate::model::text::secrets::redact_start;
use crate::model::text::{head, one_line};
use crate::model::verify::weakening::recorded::TestEdits;

const LONGEST_WORDS: usize = 160;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Clue {
    /// The call runs a test, a build or a linter.
    Check {
        kinds: Vec<CheckKind>,
        command: String,
        status: ExitStatus,
        #[serde(default)]
        reach: Reach,
    },
    Risk {
        kind: RiskKind,
        summary: String,
    },
    /// The call changes files.
    Change,
    /// It changes this file, known by a hash of its path, by so many lines.
    Edit {
        file: u64,
        added: u64,
        removed: u64,
    },
    /// The result reads like that of a check that failed.
    Failure,
    /// The result says that the command is still running.
    Running,
    /// The answer says that checks pass.
    Claim {
        kinds: Vec<CheckKind>,
        sentence: String,
        /// It is about some of them, as "the parser's tests pass" is.
        #[serde(default)]
        is_partial: bool,
    },
    /// The call runs something that may be a check, or asks CI how its checks went.
    MayCheck,
    /// It hands work to a subagent, whose calls may not be on record.
    Delegation,
    /// What the call adds to tests, and takes from them.
    Tests(TestEdits),
    /// The result says that there is no such program, script or target.
    NotFound,
}

/// What the line's exit status says about its check.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ExitStatus {
    Its,
    /// A pipe or a later command hides a failure.
    Hidden,
    /// It is that of a search through the output, which fails when it finds nothing.
    Unrelated,
}

impl Clue {
    pub fn words_mut(&mut self) -> Vec<&mut String> {
        match self {
            Self::Check { command: words, .. }
            | Self::Risk { summary: words, .. }
            | Self::Claim { sentence: words, .. } => vec![words],
            Self::Tests(edits) => {
                let changes = edits.losses.iter_mut().map(|loss| &mut loss.change);
                changes.flat_map(|it| [&mut it.path, &mut it.name, &mut it.text]).collect()
            }
            _ => Vec::new(),
        }
    }
}

fn words(text: &str) -> String {
    one_line(&redact_start(head(text, 4096)), LONGEST_WORDS)
}

/// What is done there is no change to anybody's work.
fn is_scratch(path: &str) -> bool {
    ["/tmp/", "/dev/", "/var/folders/", "/private/tmp/", "$TMPDIR"]
        .iter()
        .any(|start| path.starts_with(start))
}

/// What kind of check a shell line is, if it is known to be one.
pub fn of_check(line: &str) -> Option<Clue> {
    checks::of_line(line, &crate::model::shell::commands(line).ok()?)
}

pub fn of_call(meaning: &Meaning, commands: &[Command], arguments: &Value) -> Vec<Clue> {
    let files = meaning.all_files(commands);
    let mut clues = risks::of_call(meaning, commands);
    clues.extend(meaning.line.as_deref().and_then(|line| checks::of_line(line, commands)));
    if meaning.kind == CallKind::Subagent {
        clues.push(Clue::Delegation);
    } else if checks::may_check(meaning, commands) {
        clues.push(Clue::MayCheck);
    }
    if files.iter().any(|file| {
        file.access != Access::Read && !is_scratch(&file.path) && !file.path.ends_with(".log")
    }) {
        clues.push(Clue::Change);
    }
    let edits = edits::recorded(meaning, arguments);
    clues.extend(test_edits::of_call(meaning, commands, &edits));
    for edit in edits {
        let (added, removed) = edits::count_lines(edit.old.as_bytes(), edit.new.as_bytes());
        clues.push(Clue::Edit {
            file: xxhash_rust::xxh3::xxh3_64(edit.path.as_bytes()),
            added,
            removed,
        });
    }
    clues
}
