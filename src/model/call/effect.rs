//! What a call amounts to, for the audit trail and for telling progress from waste.

use super::{CallKind, Meaning};
use crate::model::shell::{Access, Command};
use crate::model::text::paths::file_name;
use crate::model::words::words;

words! {
    Effect {
        Context = "context",
        Artifact = "artifact",
        MemoryRead = "memory_read",
        MemoryWrite = "memory_write",
        Outbound = "outbound",
        /// It hands over to a subagent or a person, so its duration is not the tool's.
        Delegation = "delegation",
        /// It only lets time pass.
        Sleep = "sleep",
        /// It waits for something and then looks at it.
        Poll = "poll",
        /// It waits on a process or a subagent of the agent's own.
        Wait = "wait",
    }
}

impl Effect {
    /// `commands` are those of the call's line.
    pub fn of(meaning: &Meaning, commands: &[Command]) -> Option<Self> {
        let is_memory = meaning.files.first().is_some_and(|file| is_memory_file(&file.path));
        Some(match meaning.kind {
            CallKind::Shell => return of_line(commands),
            CallKind::Edit if is_memory => Self::MemoryWrite,
            CallKind::Read if is_memory => Self::MemoryRead,
            CallKind::Edit => Self::Artifact,
            CallKind::Read | CallKind::Search | CallKind::WebSearch | CallKind::Fetch => {
                Self::Context
            }
            CallKind::Plan | CallKind::Question | CallKind::Subagent => Self::Delegation,
            CallKind::Wait => Self::Wait,
            CallKind::Sleep => Self::Sleep,
            CallKind::Send => Self::Outbound,
            CallKind::Remember => Self::MemoryWrite,
            CallKind::Recall => Self::MemoryRead,
            CallKind::Todo | CallKind::Other => return None,
        })
    }

    pub fn is_written_by_python(program: &str) -> bool {
        program.contains(".write_text(") || program.contains("open(") && program.contains(".write(")
    }
}

fn is_memory_file(path: &str) -> bool {
    const NAMES: &[&str] = &["CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", "GEMINI.md", "MEMORY.md"];
    NAMES.contains(&file_name(path)) || path.contains("/memory/") && path.ends_with(".md")
}

/// The weightiest effect of any command on the line.
fn of_line(commands: &[Command]) -> Option<Effect> {
    let is_incidental = |command: &&Command| {
        command.is_wrapper
            || matches!(command.program(), "cd" | "echo" | "true")
                && command.redirections.is_empty()
    };
    let effects: Vec<_> =
        commands.iter().filter(|command| !is_incidental(command)).map(of_command).collect();
    let any = |effect| effects.contains(&Some(effect));
    let all = |effect| !effects.is_empty() && effects.iter().all(|each| *each == Some(effect));
    if any(Effect::Outbound) {
        Some(Effect::Outbound)
    } else if any(Effect::Artifact) {
        Some(Effect::Artifact)
    } else if all(Effect::Sleep) {
        Some(Effect::Sleep)
    } else if any(Effect::Sleep) {
        Some(Effect::Poll)
    } else {
        all(Effect::Context).then_some(Effect::Context)
    }
}

fn of_command(command: &Command) -> Option<Effect> {
    let has = |wanted: &[&str]| command.words.iter().any(|word| wanted.contains(&word.as_str()));
    let writes = || command.files().iter().any(|file| file.access == Access::Write);
    Some(match (command.program(), command.subcommand()) {
        ("sleep" | "wait", _) => Effect::Sleep,
        ("git", "push") | ("npm" | "cargo", "publish") => Effect::Outbound,
        ("gh" | "glab", _) if has(&["create", "comment", "merge", "review"]) => Effect::Outbound,
        ("curl", _) if has(&["POST", "-XPOST", "PUT", "-d", "--data", "--json", "-F"]) => {
            Effect::Outbound
        }
        ("git", "commit" | "apply") | ("patch" | "touch" | "mv" | "cp", _) => Effect::Artifact,
        ("sed" | "perl" | "cat" | "echo" | "printf", _) if writes() => Effect::Artifact,
        (program, _) if program.ends_with("_patch") => Effect::Artifact,
        (program, _) if program.starts_with("python") => {
            let writes = command
                .words
                .iter()
                .chain(&command.input)
                .any(|text| Effect::is_written_by_python(text));
            return writes.then_some(Effect::Artifact);
        }
        ("git", "diff" | "log" | "show" | "status" | "grep" | "blame") => Effect::Context,
        (
            "cat" | "head" | "tail" | "sed" | "nl" | "grep" | "rg" | "find" | "ls" | "wc" | "curl",
            _,
        ) => Effect::Context,
        _ => return None,
    })
}
