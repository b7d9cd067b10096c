//! The files that ordinary commands work on.

use std::borrow::Cow;

use super::arguments::{Arguments, is_among};
use super::{Command, folders, wrappers};
use crate::model::text::paths;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
    Delete,
    /// With everything below it.
    DeleteTree,
}

#[derive(Clone, Debug, PartialEq)]
pub struct FileUse {
    pub path: String,
    pub access: Access,
}

/// Programs that read each operand, with their options that take a value.
const READERS: &[(&str, &str)] = &[
    (
        "cat tac less more most bat batcat nl rev strings base64 base32 paste cmp comm uniq column fold",
        "",
    ),
    ("zcat zless gzip bzip2 xz view wc xxd hexdump od", ""),
    ("diff zip", "--exclude -x"),
    ("tar", "--exclude"),
    ("head tail", "-n -c --lines --bytes"),
    ("cut", "-d -f -c -b"),
    ("sort", "-k -t -o --output"),
];
/// Programs whose first operand is a pattern or a script, unless one of the last options gives that.
const FILTERS: &[(&str, &str, &str)] = &[
    (
        "grep egrep fgrep zgrep ag ack",
        "-e -f -A -B -C -m --regexp --file --include --exclude --exclude-dir --max-count",
        "-e -f --regexp --file",
    ),
    (
        "rg",
        "-e -f -A -B -C -m -g -t -T --regexp --file --glob --iglob --type --max-count --context",
        "-e -f --regexp --file",
    ),
    ("sed gsed", "-e -f --expression --file", "-e -f --expression --file"),
    ("perl ruby", "-e -E", "-e -E"),
    ("awk gawk mawk", "-F -v -f", "-f"),
    ("jq yq", "-f --from-file --indent", "-f --from-file"),
];
/// The other programs of `named_by`.
const OTHERS: &str = "source . vi vim nvim nano emacs ed tee touch sponge truncate chmod chown rm \
                      rimraf unlink shred trash cp mv scp rsync install ln dd curl wget";
/// They make `rsync` delete what the source lacks.
const RSYNC_DELETES: &str = "--del --delete --delete-before --delete-during --delete-delay \
                             --delete-after --delete-excluded";

/// Whether it is known what `program` does with its operands.
pub fn knows(program: &str) -> bool {
    is_among(program, OTHERS)
        || READERS.iter().any(|(programs, _)| is_among(program, programs))
        || FILTERS.iter().any(|(programs, ..)| is_among(program, programs))
}

pub fn used_by(command: &Command) -> Vec<FileUse> {
    let mut folder = command.folder.clone();
    if command.program() == "git" {
        let global = &command.words[1..command.words.len() - command.own_words().len()];
        for inner in Arguments::read(global, "-C -c").values("-C") {
            folder = folders::resolve(&folder, inner);
        }
    }
    let redirected =
        command.redirections.iter().map(|file| (&command.folder, file.path.clone(), file.access));
    let named = named_by(command).into_iter().map(|(path, access)| (&folder, path, access));
    let real = redirected
        .chain(named)
        .filter(|(_, path, _)| !is_among(path, " - {}") && !path.starts_with("/dev/"));
    real.map(|(folder, path, access)| FileUse { path: folders::resolve(folder, &path), access })
        .collect()
}

fn all(paths: &[&str], access: Access) -> Vec<(String, Access)> {
    paths.iter().map(|path| ((*path).to_owned(), access)).collect()
}

fn named_by(command: &Command) -> Vec<(String, Access)> {
    let program = command.program();
    if let Some((_, valued)) = READERS.iter().find(|(programs, _)| is_among(program, programs)) {
        let arguments = command.arguments(valued);
        let written = if program == "sort" { arguments.values("-o --output") } else { Vec::new() };
        return [all(&arguments.operands, Access::Read), all(&written, Access::Write)].concat();
    }
    if let Some((_, valued, scripts)) =
        FILTERS.iter().find(|(programs, ..)| is_among(program, programs))
    {
        let words = without_named_values(program, command.own_words());
        return filtered(program, &Arguments::read(&words, valued), scripts);
    }
    let operands = |valued| command.arguments(valued).operands;
    match program {
        "source" | "." => all(operands("").get(..1).unwrap_or_default(), Access::Read),
        "vi" | "vim" | "nvim" | "nano" | "emacs" | "ed" => {
            [all(&operands("-c"), Access::Read), all(&operands("-c"), Access::Write)].concat()
        }
        "tee" | "touch" | "sponge" => all(&operands("-d -t -r"), Access::Write),
        "truncate" => all(&operands("-s -r"), Access::Write),
        // In `chmod -x FILE`, the mode looks like an option.
        "chmod" if command.arguments("").has("-r -w -x") => all(&operands(""), Access::Write),
        "chmod" | "chown" => all(operands("").get(1..).unwrap_or_default(), Access::Write),
        "rm" | "rimraf"
            if program == "rimraf" || command.arguments("").has("-r -R --recursive") =>
        {
            all(&operands(""), Access::DeleteTree)
        }
        "rm" | "unlink" | "shred" if command.is_fed_by_find => {
            all(&operands("-n -s"), Access::DeleteTree)
        }
        "rm" | "unlink" | "shred" | "trash" => all(&operands("-n -s"), Access::Delete),
        "find" if command.words.iter().any(|word| word == "-delete") => {
            wrappers::found_by(command).into_iter().map(|path| (path, Access::DeleteTree)).collect()
        }
        "cp" | "mv" | "scp" | "rsync" | "install" | "ln" => copied(command),
        "dd" => {
            let given = |key| {
                operands("")
                    .into_iter()
                    .filter_map(|word| word.strip_prefix(key))
                    .collect::<Vec<_>>()
            };
            [all(&given("if="), Access::Read), all(&given("of="), Access::Write)].concat()
        }
        "curl" | "wget" => transferred(command),
        "git" => by_git(command),
        _ if program.ends_with("_patch") => {
            let texts = command.words.iter().chain(&command.input);
            texts
                .flat_map(|text| patched_files(text))
                .map(|file| (file.path, file.access))
                .collect()
        }
        _ => Vec::new(),
    }
}

/// Leaves out `yq`'s subcommand and `jq`'s `--arg NAME VALUE`, which are neither script nor file.
fn without_named_values<'a>(program: &str, words: &'a [String]) -> Cow<'a, [String]> {
    if !is_among(program, "jq yq") {
        return Cow::Borrowed(words);
    }
    let mut kept = Vec::new();
    let mut words = words.iter();
    while let Some(word) = words.next() {
        if is_among(word, "--arg --argjson") {
            words.nth(1);
        } else if program != "yq" || !is_among(word, "e eval ea eval-all") {
            kept.push(word.clone());
        }
    }
    Cow::Owned(kept)
}

fn filtered(
    program: &str,
    arguments: &Arguments<'_>,
    script_options: &str,
) -> Vec<(String, Access)> {
    let has_script = !arguments.values(script_options).is_empty();
    // BSD's `sed -i ''` has an empty word before its script.
    let operands: Vec<_> =
        arguments.operands.iter().copied().skip_while(|word| word.is_empty()).collect();
    let files = operands.get(usize::from(!has_script)..).unwrap_or_default();
    let mut globs = arguments.values("--include -g --glob --iglob");
    globs.retain(|glob| !glob.starts_with('!'));
    let mut uses = [all(files, Access::Read), all(&globs, Access::Read)].concat();
    if is_among(program, "sed gsed perl ruby yq") && arguments.has("-i --in-place --inplace") {
        uses.extend(all(files, Access::Write));
    }
    uses
}

fn copied(command: &Command) -> Vec<(String, Access)> {
    let valued = match command.program() {
        "scp" => "-i -P -o -F -J",
        "rsync" => "-e --exclude --include --filter --exclude-from",
        _ => "-t --target-directory -m -S",
    };
    let arguments = command.arguments(valued);
    let mut sources = arguments.operands.clone();
    let Some(target) = arguments.values("-t --target-directory").pop().or_else(|| sources.pop())
    else {
        return Vec::new();
    };
    let mut uses = all(&[target], Access::Write);
    if target.ends_with('/') || is_among(target, ". ..") || sources.len() > 1 {
        uses.extend(
            sources
                .iter()
                .map(|source| (format!("{target}/{}", paths::file_name(source)), Access::Write)),
        );
    }
    if command.program() == "rsync" && !arguments.has("-n --dry-run") {
        uses.extend(deleted_by_rsync(&arguments, &sources, target));
    }
    match command.program() {
        "ln" => {}
        "mv" => uses.extend(all(&sources, Access::Write)),
        _ => uses.extend(all(&sources, Access::Read)),
    }
    uses
}

fn deleted_by_rsync(
    arguments: &Arguments<'_>,
    sources: &[&str],
    target: &str,
) -> Vec<(String, Access)> {
    let is_local = |path: &str| !path.split('/').next().unwrap_or_default().contains(':');
    let mut deleted = Vec::new();
    for source in sources {
        if arguments.has(RSYNC_DELETES) && is_local(target) {
            // With a slash at its end, a source stands for its contents.
            let name = if source.ends_with('/') { "." } else { paths::file_name(source) };
            deleted.push((format!("{target}/{name}"), Access::DeleteTree));
        }
        if arguments.has("--remove-source-files") && is_local(source) {
            deleted.push(((*source).to_owned(), Access::DeleteTree));
        }
    }
    deleted
}

fn transferred(command: &Command) -> Vec<(String, Access)> {
    const SENT: &str = "-d -F --data --data-binary --data-urlencode --json --form";
    const UPLOADED: &str = "-T --upload-file --post-file";
    let saved = if command.program() == "curl" { "-o --output" } else { "-O --output-document" };
    let arguments = command.arguments(&[SENT, UPLOADED, saved].join(" "));
    let mut read = arguments.values(UPLOADED);
    for value in arguments.values(SENT) {
        read.extend(value.strip_prefix('@').or(value.split_once("=@").map(|(_, path)| path)));
    }
    [all(&read, Access::Read), all(&arguments.values(saved), Access::Write)].concat()
}

fn by_git(command: &Command) -> Vec<(String, Access)> {
    let is_restore = command.subcommand() == "restore";
    let arguments = command.arguments(if is_restore { "-s --source" } else { "-S -G -L" });
    let operands = arguments.operands.get(1..).unwrap_or_default();
    let after_dashes = command.words.iter().skip_while(|word| *word != "--").skip(1);
    match command.subcommand() {
        "show" | "cat-file" => all(
            &Vec::from_iter(operands.iter().filter_map(|word| Some(word.split_once(':')?.1))),
            Access::Read,
        ),
        "diff" | "blame" => all(operands, Access::Read),
        "rm" if arguments.has("--cached") => Vec::new(),
        "rm" => {
            all(operands, if arguments.has("-r") { Access::DeleteTree } else { Access::Delete })
        }
        "restore" if arguments.has("--staged -S") && !arguments.has("--worktree -W") => Vec::new(),
        "mv" | "restore" => all(operands, Access::Write),
        "checkout" => after_dashes.map(|path| (path.clone(), Access::Write)).collect(),
        _ => Vec::new(),
    }
}

/// The files that a patch in the `*** Begin Patch` format touches. In a script, its line ends may be escaped.
pub fn patched_files(patch: &str) -> Vec<FileUse> {
    let file = |header: &str| {
        let (action, rest) = header.split_once(": ")?;
        let access = match action {
            "Add File" | "Update File" | "Move to" => Access::Write,
            "Delete File" => Access::Delete,
            _ => return None,
        };
        Some(FileUse { path: rest.lines().next()?.split("\\n").next()?.trim().to_owned(), access })
    };
    patch.split("*** ").skip(1).filter_map(file).collect()
}
