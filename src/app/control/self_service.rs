//! Spots a tool call that would use `sb` to decide or loosen the agent's own limits.
//!
//! This is a guard rail, not a sandbox: the agent runs as the same user and has other ways.

use crate::model::policy::ReadCall;
use crate::model::text::paths::file_name;

const LOOSENING: &[[&str; 2]] = &[
    ["approvals", "approve"],
    ["approvals", "deny"],
    ["policy", "set"],
    ["sessions", "resume"],
    ["hooks", "uninstall"],
    ["autotune", "apply"],
    ["autotune", "revert"],
    ["daemon", "stop"],
];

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
        let is_flag = |at: usize| words[at].starts_with('-') || FLAGS_WITH_VALUES.contains(&words[at - 1]);
        let subcommands: Vec<_> = (program + 1..words.len()).filter(|at| !is_flag(*at)).map(|at| words[at]).collect();
        if subcommands.first() == Some(&"off") && !words[program].starts_with('$') {
            return Some("sb off".into());
        }
        subcommands
            .windows(2)
            .find(|pair| LOOSENING.iter().any(|known| known == pair))
            .map(|pair| format!("sb {}", pair.join(" ")))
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
