//! What a call may do to files, told before it runs.
//!
//! A program that is not known here may write anything. That costs a snapshot, and is never unsafe.

use super::{CallKind, Meaning};
use crate::model::shell::{Access, Command, is_among};
use crate::model::text::paths::join;

/// They write nothing but through a redirection.
const READERS: &str = "cat tac head tail less more nl wc cut tr rev diff cmp comm column fold od \
    hexdump strings file stat du df ls pwd cd pushd popd echo printf true false : test [ [[ which type \
    whereis date sleep wait seq basename dirname realpath readlink whoami id uname hostname ps pgrep \
    printenv export set unset exit grep egrep fgrep rg ag jq cksum md5sum sha1sum sha256sum shasum";
const GIT_READERS: &str = "status diff log show blame grep ls-files ls-tree ls-remote rev-parse \
    rev-list describe shortlog cat-file reflog branch tag remote fetch push add";
/// They write only to the paths that [`Command::files`] gives.
const PLAIN_WRITERS: &str = "rm unlink mv cp ln tee touch truncate chmod mkdir rmdir";
/// They replace each operand with a file of another name.
const PACKERS: &str = "gzip gunzip bzip2 bunzip2 xz unxz";

/// Paths are from the session's folder, and may have wildcards.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Writes {
    pub named: Vec<String>,
    /// It may write files that it does not name.
    pub is_open_ended: bool,
    /// Where its commands run.
    pub folders: Vec<String>,
    /// What it would delete or overwrite, with all below that.
    pub at_risk: Vec<String>,
    /// The same, but for files that git ignores.
    pub untracked_at_risk: Vec<String>,
    pub transfers: Vec<Transfer>,
}

/// A copy or a move. What it overwrites depends on whether the target is a folder.
#[derive(Clone, Debug, PartialEq)]
pub struct Transfer {
    pub source: String,
    pub target: String,
    pub is_move: bool,
}

impl Writes {
    /// None for a call that changes no file.
    pub fn of(meaning: &Meaning) -> Option<Self> {
        let folder = meaning.folder.clone().unwrap_or_default();
        let mut writes = Self::default();
        match meaning.kind {
            CallKind::Shell | CallKind::Wait => match meaning.commands() {
                Ok(commands) if !commands.is_empty() => {
                    for command in &commands {
                        writes.add_command(command, &folder);
                    }
                }
                _ => writes.is_open_ended = true,
            },
            CallKind::Edit => writes.is_open_ended = meaning.files.is_empty(),
            CallKind::Other | CallKind::Remember => writes.is_open_ended = true,
            _ => return None,
        }
        for file in meaning.files.iter().filter(|file| file.access != Access::Read) {
            writes.named.push(join(&folder, &file.path));
            writes.at_risk.push(join(&folder, &file.path));
        }
        if writes.folders.is_empty() {
            writes.folders.push(folder);
        }
        writes.folders.dedup();
        let names_any = !writes.named.is_empty() || !writes.transfers.is_empty();
        (writes.is_open_ended || names_any).then_some(writes)
    }

    fn add_command(&mut self, command: &Command, start: &str) {
        let program = command.program();
        let mut folder = join(start, &command.folder);
        if program == "git" {
            for pair in command.words.windows(2).filter(|pair| pair[0] == "-C").take(1) {
                folder = join(&folder, &pair[1]);
            }
        }
        let is_transfer = is_among(program, "mv cp ln install")
            || program == "git" && command.subcommand() == "mv";
        let redirected: Vec<_> =
            command.redirections.iter().map(|file| join(&command.folder, &file.path)).collect();
        let first_new = self.named.len();
        for file in command.files().into_iter().filter(|file| file.access != Access::Read) {
            let mut path = join(start, &file.path);
            if program == "find" && command.words.iter().any(|word| word.ends_with("name")) {
                // Its names are looked for at any depth.
                let (holder, name) = path.rsplit_once('/').unwrap_or(("", &path));
                path = join(holder, &format!("**/{name}"));
            }
            let keeps_content = is_among(program, "touch chmod chown");
            if !is_transfer && !keeps_content || redirected.contains(&file.path) {
                self.at_risk.push(path.clone());
            }
            // A transfer into a folder names what it puts there, and not the whole folder.
            if !is_transfer || redirected.contains(&file.path) {
                self.named.push(path);
            }
        }
        let first_transfer = self.transfers.len();
        let operands = || command.arguments("-m").operands.into_iter().map(|it| join(&folder, it));
        if is_transfer {
            self.add_transfer(command, &folder);
        } else if is_among(program, "mkdir rmdir") {
            self.named.extend(operands());
        } else if is_among(program, PACKERS) && !command.arguments("").has("-c -k -t -l") {
            self.at_risk.extend(operands());
        } else if program == "git" {
            self.add_cleaning(command, &folder);
        }
        let has_targets = self.named.len() > first_new || self.transfers.len() > first_transfer;
        let targets = self.transfers[first_transfer..].iter().map(|it| &it.target);
        let mut paths = self.named[first_new..].iter().chain(targets);
        let is_spelt_out = !paths.any(|path| path.contains(['$', '`']));
        let is_known = command.is_wrapper && program != "xargs"
            || only_reads(command)
            || is_plain_writer(command) && has_targets;
        self.is_open_ended |= !is_known || !is_spelt_out;
        self.folders.push(folder);
    }

    fn add_transfer(&mut self, command: &Command, folder: &str) {
        let arguments = command.arguments("-t --target-directory -m -S");
        let is_git = command.program() == "git";
        let mut sources =
            arguments.operands[usize::from(is_git).min(arguments.operands.len())..].to_vec();
        let Some(target) =
            arguments.values("-t --target-directory").pop().or_else(|| sources.pop())
        else {
            return;
        };
        let is_move = is_git || command.program() == "mv";
        for source in sources {
            // These fill the target itself, whatever the source is called.
            if source.ends_with("/.") || arguments.has("-T --no-target-directory") {
                self.at_risk.push(join(folder, target));
                self.is_open_ended = true;
            }
            let transfer =
                Transfer { source: join(folder, source), target: join(folder, target), is_move };
            if is_move {
                self.named.push(transfer.source.clone());
                self.at_risk.push(transfer.source.clone());
            }
            self.transfers.push(transfer);
        }
    }

    /// The git commands that remove files which they do not name.
    fn add_cleaning(&mut self, command: &Command, folder: &str) {
        let arguments = command.arguments("-e --exclude -m --message");
        let (takes_ignored, paths) = match command.subcommand() {
            "clean" if !arguments.has("-n --dry-run") => {
                (arguments.has("-x -X"), arguments.operands.get(1..).unwrap_or_default())
            }
            "stash" if arguments.has("-a --all -u --include-untracked") => {
                (arguments.has("-a --all"), &[][..])
            }
            _ => return,
        };
        let list = if takes_ignored { &mut self.at_risk } else { &mut self.untracked_at_risk };
        if paths.is_empty() {
            list.push(folder.to_owned());
        }
        list.extend(paths.iter().map(|path| join(folder, path)));
    }
}

fn only_reads(command: &Command) -> bool {
    let has_word = |list| command.words.iter().any(|word| is_among(word, list));
    match command.program() {
        "" => true,
        "git" => {
            is_among(command.subcommand(), GIT_READERS) && !command.arguments("").has("--output")
        }
        "find" => !has_word("-delete -exec -execdir -ok -okdir -fprint -fprint0 -fprintf -fls"),
        "sort" => !command.arguments("").has("-o --output"),
        "uniq" => command.arguments("-f -s -w").operands.len() < 2,
        // Only a script that prints some lines. Others can write, with `w`.
        "sed" => {
            let arguments = command.arguments("");
            let prints =
                |script: &&str| script.bytes().all(|byte| b"0123456789,;$p".contains(&byte));
            !arguments.has("-i --in-place -e -f") && arguments.operands.first().is_some_and(prints)
        }
        program => is_among(program, READERS),
    }
}

fn is_plain_writer(command: &Command) -> bool {
    let makes_more =
        command.arguments("").has("-b --backup --parents") && command.program() != "mkdir";
    is_among(command.program(), PLAIN_WRITERS) && !makes_more
        || command.program().ends_with("_patch")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(line: &str) -> Option<Writes> {
        Writes::of(&Meaning {
            kind: CallKind::Shell,
            line: Some(line.into()),
            ..Meaning::default()
        })
    }

    #[test]
    fn a_line_that_only_reads_needs_no_snapshot() {
        for line in
            ["ls -l | wc -l", "git status && git diff", "sed -n 1,20p a 2>/dev/null", "cd x; rg y"]
        {
            assert_eq!(of(line), None, "{line}");
        }
    }

    #[test]
    fn a_line_is_open_ended_unless_every_write_is_spelt_out() {
        for (line, is_open_ended) in [
            ("echo x > a; rm b; mkdir c; mv d e", false),
            ("sudo rm -rf data", false),
            ("rm $FILE", true),
            ("ls | xargs rm", true),
            ("sed -i s/a/b/ f", true),
            ("sed 'w out' f", true),
            ("echo $(make)", true),
            ("python x.py", true),
            ("git commit -am x", true),
            ("if", true),
        ] {
            assert_eq!(of(line).unwrap().is_open_ended, is_open_ended, "{line}");
        }
    }

    #[test]
    fn what_it_would_destroy_is_at_risk() {
        for (line, at_risk) in [
            ("rm -rf data", &["data"][..]),
            ("cd app && git clean -fdx", &["app"]),
            ("git mv app web", &["app"]),
            ("gzip dump.sql", &["dump.sql"]),
            ("find . -name '*.csv' -delete", &["**/*.csv"]),
            ("chmod 600 .env; cp .env.example sample", &[]),
            ("source .env && make", &[]),
        ] {
            assert_eq!(of(line).unwrap().at_risk, at_risk, "{line}");
        }
        assert_eq!(of("git clean -fd").unwrap().untracked_at_risk, [""]);
    }
}
