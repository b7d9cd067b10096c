//! Follows the working folder through `cd`, `pushd` and `popd`.

use super::Command;
use crate::model::text::paths;

/// Stands for the folder in which the line starts, in a value that may be used after a `cd`.
const START: &str = "$PWD";
/// Each subshell copies the stack.
const MOST_PUSHED: usize = 32;

#[derive(Clone, Default)]
pub struct Folders {
    /// From the folder in which the line starts.
    pub current: String,
    pub previous: Option<String>,
    pushed: Vec<String>,
}

impl Folders {
    pub fn follow(&mut self, command: &Command) {
        let target = || command.arguments("").operands.first().copied();
        let next = match command.program() {
            "cd" if target() == Some("-") => self.previous.clone(),
            "cd" => Some(resolve(&self.current, target().unwrap_or("~"))),
            "pushd" => {
                let next = match target() {
                    Some(target) => Some(resolve(&self.current, target)),
                    None => self.pushed.pop(),
                };
                if self.pushed.len() < MOST_PUSHED {
                    self.pushed.push(self.current.clone());
                }
                next
            }
            "popd" => self.pushed.pop(),
            _ => return,
        };
        // The agent's shell may remember a folder from an earlier line.
        let next = next.unwrap_or_else(|| "$OLDPWD".to_owned());
        self.previous = Some(std::mem::replace(&mut self.current, next));
    }
}

/// A spelling of `folder` that means the same wherever the line goes next.
pub fn anchored(folder: &str) -> String {
    match folder {
        "" => START.to_owned(),
        _ if folder.starts_with(['/', '~', '$']) => folder.to_owned(),
        _ => format!("{START}/{folder}"),
    }
}

/// `path`, as named in `folder`, from the folder in which the line starts.
pub fn resolve(folder: &str, path: &str) -> String {
    match paths::below(START, path) {
        Some(rest) => paths::join("", rest.trim_start_matches('/')),
        None => paths::join(folder, path),
    }
}
