//! Reads a shell line as the shell would, to tell which commands it runs. Nothing is run or looked up.

mod arguments;
mod braces;
mod files;
mod folders;
mod limits;
mod rewriters;
mod syntax;
#[cfg(test)]
mod tests;
mod unknown;
mod variables;
mod wrappers;

pub use arguments::{Arguments, Role, is_among, is_option};
pub use braces::expand_braces;
pub use files::{Access, FileUse, patched_files};

use crate::model::text::paths::file_name;

/// One program with its arguments, unquoted. A variable whose value is not in the line stays as `$NAME`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Command {
    /// Empty where there is only a redirection.
    pub words: Vec<String>,
    /// The `NAME=value` words before the program.
    pub assignments: Vec<String>,
    pub redirections: Vec<FileUse>,
    /// Its standard input, where the line spells that out.
    pub input: Option<String>,
    /// Where `cd` has taken it, from the folder in which the line starts. Empty for that folder.
    pub folder: String,
    /// Commands that feed each other share a pipeline, and count their stages from 0.
    pub pipeline: usize,
    pub stage: usize,
    /// If it fails, the line may still succeed: something pipes from it or follows it.
    pub is_status_hidden: bool,
    /// It runs the commands that come next.
    pub is_wrapper: bool,
    /// One of its words, such as `$ROOT/*`, names far more if a variable that the line does not set
    /// is empty.
    pub widens_if_unset: bool,
    /// It runs in a container or on another machine, so its paths are not this one's.
    pub is_remote: bool,
    /// Its operands stand for all that a `find` comes upon below them.
    pub is_fed_by_find: bool,
}

/// Every command that `line` may run, in order. A wrapper such as `sudo` is followed by what it
/// runs. Fails with the cause if the shell would not take the line either, or if it is past a limit.
pub fn commands(line: &str) -> Result<Vec<Command>, String> {
    syntax::read(line, false)
}

/// The same, and also what a program that is not known here may run: `jail git push` may push.
/// For rules, which err toward catching.
pub fn possible_commands(line: &str) -> Result<Vec<Command>, String> {
    syntax::read(line, true)
}

/// Whether people who write this name mean a command, and no agent's tool.
pub fn is_well_known_program(name: &str) -> bool {
    is_among(
        name,
        "git gh rm sudo curl wget ssh npm pnpm yarn cargo pip docker kubectl terraform make cat chmod psql",
    )
}

impl Command {
    /// Its program's name, without a folder.
    pub fn program(&self) -> &str {
        self.words.first().map_or("", |path| file_name(path))
    }

    /// What follows the program and its global options: for `git -C shop push -f`, `push -f`.
    pub fn own_words(&self) -> &[String] {
        let words = self.words.get(1..).unwrap_or_default();
        &words[arguments::global_options(self.program(), words)..]
    }

    /// The first of those, such as `push`.
    pub fn subcommand(&self) -> &str {
        self.own_words().first().map_or("", String::as_str)
    }

    /// Those words as options and operands. `valued` are the options that take the next word.
    pub fn arguments(&self, valued: &str) -> Arguments<'_> {
        Arguments::read(self.own_words(), valued)
    }

    /// The words after its program, each with the part that it plays.
    pub fn roles(&self) -> Vec<(&str, Role)> {
        arguments::roles(self.program(), self.words.get(1..).unwrap_or_default())
    }

    /// The words after `verbs`, if those are its first operands, whatever options stand among them.
    /// Each verb may have alternatives, and end in `*`: `volume rm|prune`.
    pub fn after_verbs(&self, verbs: &str) -> Option<&[String]> {
        arguments::after_verbs(self.program(), self.words.get(1..)?, verbs)
    }

    /// Whether its program is unknown, so that its arguments may be a command.
    pub fn may_run_its_arguments(&self) -> bool {
        !self.is_wrapper && !unknown::is_known(self.program())
    }

    /// The files that it is known to read, change or delete, from the folder in which the line starts.
    pub fn files(&self) -> Vec<FileUse> {
        files::used_by(self)
    }

    /// The files and folders that it formats, patches or unpacks into. It may leave any of them as
    /// it is, so they count for rules, and are no evidence of whose a change is.
    pub fn rewritten(&self) -> Vec<FileUse> {
        let paths = rewriters::targets(self).into_iter();
        paths
            .map(|path| FileUse {
                path: folders::resolve(&self.folder, path),
                access: Access::Write,
            })
            .collect()
    }
}
