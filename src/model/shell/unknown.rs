//! Programs that are in no table. Any of them may be a wrapper, since no list of those is whole.

use super::arguments::{is_among, valued_global_options};
use super::wrappers::{Inner, SHELLS};
use super::{Command, files};
use crate::model::text::paths;

/// Programs that never take a command as their arguments, beside those whose files are known.
const NO_WRAPPERS: &str = "echo printf man info help tldr which whereis type command hash say logger \
    ls tree stat file du mkdir rmdir test [ cd pushd export alias pgrep pkill killall ps find fd \
    node deno php java gem composer bundle conda mamba micromamba apk yum pacman snap gsutil \
    claude codex gemini sb";
/// Where an unknown program is given one of these and more, that may be a command.
const OFTEN_WRAPPED: &str = "sudo env sh bash zsh git rm cat head tail grep rg sed cp mv tee find \
    rsync curl docker kubectl helm terraform psql mysql npx npm";

pub fn is_known(program: &str) -> bool {
    is_among(program, NO_WRAPPERS)
        || is_among(program, SHELLS)
        || program.starts_with("python")
        || valued_global_options(program).is_some()
        || files::knows(program)
}

/// What `command` may run, if its program is a wrapper that is not known here.
pub fn guessed(command: &Command) -> Option<Inner> {
    let words = command.words.get(1..)?;
    let at = words.iter().position(|word| is_among(paths::file_name(word), OFTEN_WRAPPED))?;
    let is_possible = at + 1 < words.len() && command.may_run_its_arguments();
    is_possible.then(|| Inner::Words(words[at..].to_vec()))
}
