//! Spots a tool call that would use `sb` to decide or loosen the agent's own limits.
//!
//! This is a guard rail, not a sandbox: the agent runs as the same user and has other ways.

use crate::model::policy::ReadCall;
use crate::model::text::paths::file_name;

/// Global flags whose value may stand between the words of a command.
const FLAGS_WITH_VALUES: &[&str] = &["--state-dir", "--config", "--now"];

/// The `sb` command that `call` would run, if it is one of those.
pub fn command_in(call: &ReadCall<'_>) -> Option<String> {
    let line = call.meaning.line.as_deref()?;
    let line = line.replace("\\\n", " ").replace(['"', '\'', '\\'], "");
    line.split(['\n', ';', '|', '&', '(', ')', '`']).find_map(|command| {
        let words: Vec<_> = command.split_ascii_whitespace().collect();
        // Searching for the words, or committing them, runs nothing.
        if matches!(file_name(words.first()?), "grep" | "rg" | "git" | "#") || words.contains(&"--help") {
            return None;
        }
        if words.iter().any(|word| reaches_api(word)) {
            return Some("sb's API".into());
        }
        let program =
            words.iter().position(|word| matches!(file_name(word), "sb" | "sb-cockpit") || word.starts_with('$'))?;
        // A variable may name any program, so one word after it is too little to go by.
        let is_sure = |found: &&str| found.contains(' ') || !words[program].starts_with('$');
        loosening_command(&words[program + 1..]).filter(is_sure).map(|found| format!("sb {found}"))
    })
}

/// The command that these words after `sb` make, if it can lift a hold or a limit.
pub fn loosening_command(arguments: &[&str]) -> Option<&'static str> {
    let is_flag =
        |at: usize| arguments[at].starts_with('-') || at > 0 && FLAGS_WITH_VALUES.contains(&arguments[at - 1]);
    let words: Vec<_> = (0..arguments.len()).filter(|at| !is_flag(*at)).map(|at| arguments[at]).collect();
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
        ["api-token", "sb-cockpit" | "$SB_COCKPIT_DIR", ..] | ["approve" | "deny", _, "approvals", _, ..]
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(command: &str) -> Option<String> {
        let (name, arguments) = ("shell".into(), serde_json::json!({"command": command}));
        let call = crate::model::event::ToolInput { name, tool_call_id: None, arguments };
        command_in(&ReadCall::new(&call, Default::default(), crate::sources::vocabulary()))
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
    fn the_escape_hatch_is_not_the_agents() {
        assert_eq!(found("sb --json off").as_deref(), Some("sb off"));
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
