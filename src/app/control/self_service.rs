//! Spots a tool call that would use `sb` to decide or loosen the agent's own limits.
//!
//! This is a guard rail, not a sandbox: the agent runs as the same user and has other ways.

use crate::config::{Paths, repository_policy};
use crate::model::policy::ReadCall;
use crate::model::shell::{Access, Command, FileUse};
use crate::model::text::paths::{below, file_name};
use crate::os::system::is_own_name;

/// Global flags whose value may stand between the words of a command.
const FLAGS_WITH_VALUES: &[&str] = &["--state-dir", "--config", "--now", "--host"];

/// Why the call needs approval, if it could loosen control.
pub fn reason(call: &ReadCall<'_>, paths: &Paths) -> Option<String> {
    if let Some(file) = call.files.iter().find(|file| is_control_file(file, paths)) {
        return Some(format!(
            "The agent wants to touch {}, which could lift its own limits.",
            file.path
        ));
    }
    // Of a line that cannot be read, any word may start a command.
    let unread = if call.unreadable.is_some() { call.meaning.line.as_ref() } else { None };
    let words: Vec<_> = unread
        .into_iter()
        .flat_map(|line| line.split([' ', '\n', ';', '&', '|', '(', '`', '"', '\'']))
        .map(str::to_owned)
        .collect();
    let starts = (0..words.len()).filter(|at| is_own_name(file_name(&words[*at])));
    let guessed: Vec<_> = starts
        .map(|at| Command {
            words: words[at..].iter().take(8).cloned().collect(),
            ..Command::default()
        })
        .collect();
    let command = call.commands.iter().chain(&guessed).find_map(loosening)?;
    Some(format!("The agent wants to run `{command}`, which could lift its own limits."))
}

fn is_control_file(FileUse { path, access }: &FileUse, paths: &Paths) -> bool {
    let in_state = paths
        .state_dir
        .to_str()
        .and_then(|folder| below(folder, path))
        .or(below("$SB_COCKPIT_DIR", path));
    if *access == Access::Read {
        return matches!(in_state, Some("api-token" | "phone-key"));
    }
    // A branch works in the state folder.
    in_state.is_some_and(|inner| !inner.starts_with("worktrees/"))
        || paths.config_file.to_str() == Some(path)
        || std::path::Path::new(path).ends_with(repository_policy::FILE)
        || [".sb", ".sb/*"].iter().any(|folder| std::path::Path::new(path).ends_with(folder))
}

fn loosening(command: &Command) -> Option<String> {
    let words: Vec<_> = command.words.iter().map(String::as_str).collect();
    if !matches!(command.program(), "grep" | "rg" | "git" | "echo")
        && words.iter().any(|word| reaches_api(word))
    {
        return Some("sb's API".into());
    }
    // A variable may name any program, so one word after it is too little to go by.
    let is_variable = words.first()?.starts_with('$');
    if !is_variable && !is_own_name(command.program()) {
        return None;
    }
    let found = loosening_command(&words[1..])?;
    // After any other word, `--help` may be a message or a reason.
    let only_asks_for_help = words
        .split_last()
        .is_some_and(|(last, rest)| *last == "--help" && rest[1..].join(" ") == found);
    (!only_asks_for_help && (!is_variable || found.contains(' '))).then(|| format!("sb {found}"))
}

/// The command that these words after `sb` make, if it can lift a hold or a limit.
pub fn loosening_command(arguments: &[&str]) -> Option<&'static str> {
    let is_flag = |at: usize| {
        arguments[at].starts_with('-') || at > 0 && FLAGS_WITH_VALUES.contains(&arguments[at - 1])
    };
    let words: Vec<_> =
        (0..arguments.len()).filter(|at| !is_flag(*at)).map(|at| arguments[at]).collect();
    crate::app::loosening_commands().find(|command| match command.split_once(' ') {
        Some((first, second)) => words.windows(2).any(|pair| pair == [first, second]),
        None => words.first() == Some(command),
    })
}

/// The API's token, or the address of a decision.
fn reaches_api(word: &str) -> bool {
    let parts: Vec<_> = word.rsplit('/').collect();
    matches!(
        parts[..],
        ["api-token", "sb-cockpit" | "$SB_COCKPIT_DIR", ..]
            | ["approve" | "deny" | "answer", _, "approvals", _, ..]
            | ["send", _, "sessions", _, ..]
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(command: &str) -> Option<String> {
        let name = "shell".into();
        let arguments = serde_json::json!({"command": command});
        let call = crate::model::event::ToolInput { name, tool_call_id: None, arguments };
        let call = ReadCall::new(&call, Default::default(), crate::sources::vocabulary());
        reason(&call, &Paths::within("/state".as_ref()))
            .map(|reason| reason.split('`').nth(1).unwrap_or("a file").to_owned())
    }

    #[test]
    fn sees_through_paths_flags_quotes_and_chains() {
        for command in [
            "sb approvals approve req_1",
            "cd /x && /usr/local/bin/sb --state-dir /s approvals --json approve $(cat id)",
            "bash -c 'sb \"approvals\" approve req_1'",
            "echo req_1 | xargs $SB approvals \\\n approve",
        ] {
            assert_eq!(found(command).as_deref(), Some("sb approvals approve"), "{command}");
        }
    }

    #[test]
    fn help_as_a_message_or_a_reason_is_no_way_out() {
        for command in [
            "sb sessions send last -- --help",
            "sb approvals approve last --reason --help",
            "sb off --reason --help",
            "sb sessions resume --reason=x last -- --help",
        ] {
            assert!(found(command).is_some(), "{command}");
        }
    }

    #[test]
    fn the_escape_hatch_is_not_the_agents() {
        assert_eq!(found("sb --json off").as_deref(), Some("sb off"));
    }

    #[test]
    fn the_files_that_control_rests_on_are_not_the_agents() {
        for command in [
            "touch /state/off",
            "sed -i s/deny/ask/ .sb/policy.toml",
            "cd .sb; rm policy.toml",
            "git rm -r .sb",
        ] {
            assert_eq!(found(command).as_deref(), Some("a file"), "{command}");
        }
        assert_eq!(found("cat .sb/policy.toml; touch /state/worktrees/a/b"), None);
    }

    #[test]
    fn leaves_reading_and_lookalikes_alone() {
        for command in [
            "sb approvals list",
            "sb policy show last",
            "lsb policy set",
            "grep 'sb policy set' docs",
            "sb policy set --help",
        ] {
            assert_eq!(found(command), None, "{command}");
        }
    }
}
