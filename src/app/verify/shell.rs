//! The shell and the variables that a check runs with.

use std::process::{Command, Stdio};

use crate::model::event::stable_hash;
use crate::model::shell::{self, is_among};

pub const PLAIN: &[&str] = &["/bin/sh"];
/// Debian's `/bin/sh` lacks the option.
const WITH_PIPEFAIL: &[&[&str]] =
    &[&["/bin/sh", "-o", "pipefail"], &["bash", "--posix", "-o", "pipefail"]];
/// These differ from one terminal or agent to the next, and tell a project's tests nothing.
const PASSING_NAMES: &str = "_ PWD OLDPWD SHLVL COLUMNS LINES WINDOWID GPG_TTY";
const PASSING_PREFIXES: &[&str] = &["SB_", "CLAUDE", "CODEX_", "GEMINI_", "TERM", "TMUX", "SSH_"];

/// The shell that gives the line's true status. None if it has a pipe, and no shell has `pipefail`.
pub fn for_line(line: &str) -> Option<&'static [&'static str]> {
    let has_pipe = shell::commands(line)
        .map_or(line.contains('|'), |commands| commands.iter().any(|command| command.stage > 0));
    if !has_pipe {
        return Some(PLAIN);
    }
    WITH_PIPEFAIL.iter().copied().find(|words| {
        let mut probe = Command::new(words[0]);
        probe.args(&words[1..]).args(["-c", ":"]).stdin(Stdio::null());
        probe.output().is_ok_and(|output| output.status.success())
    })
}

/// A hash of the variables that a check inherits from this process.
pub fn environment() -> u64 {
    let mut variables = Vec::new();
    for (name, value) in std::env::vars_os() {
        let name = name.to_string_lossy();
        let is_passing = is_among(&name, PASSING_NAMES)
            || PASSING_PREFIXES.iter().any(|prefix| name.starts_with(prefix));
        if !is_passing {
            variables.push(format!("{name}={}", value.to_string_lossy()));
        }
    }
    variables.sort();
    stable_hash(&[&variables.join("\0")])
}
