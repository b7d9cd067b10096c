//! Programs that run other programs.

use super::arguments::{is_among, leading_options};
use super::{Command, folders};
use crate::model::text::paths;

pub const SHELLS: &str = "sh bash zsh dash ksh ash fish";

/// What these run, they run in a container or on another machine.
pub const REMOTE: &str = "ssh adb docker podman nerdctl docker-compose podman-compose kubectl oc";

pub enum Inner {
    Words(Vec<String>),
    Line(String),
}

/// What follows a wrapper's own arguments.
#[derive(Clone, Copy)]
enum Rest {
    Words,
    /// The words are joined, and given to a shell.
    Line,
}

/// The programs; the words that must follow; the options that take a value; how many operands are
/// the wrapper's own; and what the rest is.
#[rustfmt::skip]
const WRAPPERS: &[(&str, &str, &str, usize, Rest)] = &[
    ("sudo doas", "", "-u -g -h -p -C -D -R -T -U --user --group --chdir --prompt --host", 0, Rest::Words),
    ("env", "", "-u -C --unset --chdir", 0, Rest::Words),
    ("command builtin nohup setsid chronic unbuffer busybox caffeinate rtk", "", "", 0, Rest::Words),
    ("cross-env pkexec", "", "--user", 0, Rest::Words),
    ("exec", "", "-a", 0, Rest::Words),
    ("time", "", "-f -o --format --output", 0, Rest::Words),
    ("nice ionice", "", "-n -c --adjustment --class", 0, Rest::Words),
    ("stdbuf", "", "-i -o -e", 0, Rest::Words),
    ("strace ltrace xvfb-run", "", "-o -e -p -s -n -u", 0, Rest::Words),
    ("timeout gtimeout", "", "-s -k --signal --kill-after", 1, Rest::Words),
    ("flock taskset chroot", "", "-w -E --timeout", 1, Rest::Words),
    ("eval", "", "", 0, Rest::Line),
    ("watch", "", "-n --interval", 0, Rest::Line),
    ("ssh", "", "-B -b -c -D -E -e -F -I -i -J -L -l -m -O -o -p -Q -R -S -W -w", 1, Rest::Line),
    ("adb", "shell", "", 0, Rest::Line),
    ("npx bunx pnpx", "", "-p --package -w --workspace", 0, Rest::Words),
    ("npm pnpm yarn bundle asdf rbenv pyenv", "exec", "-p --package -w --workspace", 0, Rest::Words),
    ("pnpm yarn", "dlx", "-p --package", 0, Rest::Words),
    ("uvx", "", UV_OPTIONS, 0, Rest::Words),
    ("uv", "run", UV_OPTIONS, 0, Rest::Words),
    ("uv", "tool run", UV_OPTIONS, 0, Rest::Words),
    ("poetry pipenv pdm hatch rye pipx pixi devbox dotenv", "run", "-e --environment --spec", 0, Rest::Words),
    ("conda mamba micromamba", "run", "-n -p --name --prefix --cwd", 0, Rest::Words),
    ("direnv", "exec", "", 1, Rest::Words),
    ("rustup", "run", "", 1, Rest::Words),
    ("docker podman", "exec", CONTAINER_OPTIONS, 1, Rest::Words),
    ("docker podman", "run", CONTAINER_OPTIONS, 1, Rest::Words),
    ("docker podman", "compose exec", CONTAINER_OPTIONS, 1, Rest::Words),
    ("docker podman", "compose run", CONTAINER_OPTIONS, 1, Rest::Words),
    ("docker-compose podman-compose", "exec|run", CONTAINER_OPTIONS, 1, Rest::Words),
    ("git", "bisect run", "", 0, Rest::Words),
    ("git", "submodule foreach", "", 0, Rest::Line),
];
const UV_OPTIONS: &str = "-p -w --python --with --with-requirements --from --extra --group --package --project --directory --env-file";
const CONTAINER_OPTIONS: &str = "-e -u -w -v -p --env --env-file --user --workdir --volume --name --network --platform --entrypoint --mount";
const XARGS_OPTIONS: &str =
    "-a -d -E -I -j -L -n -P -s --arg-file --delimiter --max-args --max-procs --jobs";

/// The commands that `command` is there to run.
pub fn run_by(command: &Command) -> Vec<Inner> {
    let program = command.program();
    let words = command.own_words();
    let lines =
        |options| Vec::from_iter(command.arguments(options).values(options).into_iter().map(line));
    match program {
        _ if is_among(program, SHELLS) => script_of_shell(command).into_iter().collect(),
        "command" if words.first().is_some_and(|word| is_among(word, "-v -V")) => Vec::new(),
        "su" | "runuser" | "script" | "sg" => lines("-c --command"),
        "flock" | "npx" if words.iter().take(4).any(|word| word == "-c") => lines("-c"),
        "env" if words.first().is_some_and(|word| word == "-S") => lines("-S"),
        "nix-shell" => lines("--run --command"),
        "git" if command.subcommand() == "rebase" => lines("-x --exec"),
        "trap" => words
            .iter()
            .take(1)
            .filter(|word| !word.starts_with('-'))
            .map(|word| line(word))
            .collect(),
        "find" => found_and_run(command),
        "fd" | "fdfind" => after(words, "-x --exec -X --exec-batch"),
        "xargs" | "parallel" => vec![with_input(command)],
        "mise" | "op" | "doppler" | "aws-vault" | "kubectl" | "dotenvx" | "infisical" => {
            after(words, "--")
        }
        "dotenv" if command.subcommand() != "run" => after(words, "--"),
        "nix" => after(words, "-c --command"),
        _ if program.starts_with("python") => after(&words[..python_options(words)], "-m"),
        _ => wrapped(command).into_iter().collect(),
    }
}

fn line(text: &str) -> Inner {
    Inner::Line(text.to_owned())
}

/// All the words if they run a module, and none if they run a script, whose own `-m` means something else.
fn python_options(words: &[String]) -> usize {
    let options = &words[..leading_options(words, "-X -W")];
    if options.last().is_some_and(|word| word == "-m") { words.len() } else { 0 }
}

fn after(words: &[String], markers: &str) -> Vec<Inner> {
    let marker = words.iter().position(|word| is_among(word, markers));
    marker.map(|at| Inner::Words(words[at + 1..].to_vec())).into_iter().collect()
}

fn wrapped(command: &Command) -> Option<Inner> {
    let program = command.program();
    let mut own = WRAPPERS.iter().filter(|(programs, ..)| is_among(program, programs));
    let (mut rest, (_, _, valued, own_operands, kind)) =
        own.find_map(|wrapper| Some((command.after_verbs(wrapper.1)?, wrapper)))?;
    rest = rest.get(leading_options(rest, valued) + own_operands..)?;
    while rest.first().is_some_and(|word| word == "--" || word.contains('=') && !word.contains(' '))
    {
        rest = &rest[1..];
    }
    match kind {
        // With no command, `ssh` runs what it reads.
        _ if rest.is_empty() && program == "ssh" => command.input.as_deref().map(line),
        _ if rest.is_empty() => None,
        Rest::Words => Some(Inner::Words(rest.to_vec())),
        Rest::Line => Some(Inner::Line(rest.join(" "))),
    }
}

fn script_of_shell(command: &Command) -> Option<Inner> {
    let words = command.own_words();
    let (options, operands) =
        words.split_at(leading_options(words, "-o -O +o --rcfile --init-file"));
    let has = |letter| {
        options
            .iter()
            .any(|word| word.starts_with('-') && !word.starts_with("--") && word.contains(letter))
    };
    if has('n') {
        return None;
    }
    if has('c') {
        return operands.first().map(|script| line(script));
    }
    if operands.is_empty() || has('s') {
        return command.input.as_deref().map(line);
    }
    Some(Inner::Words(operands.to_vec()))
}

/// `find`'s folders, each with the name that it looks for in them.
pub fn found_by(find: &Command) -> Vec<String> {
    let words = find.own_words();
    let mut folders: Vec<_> =
        words.iter().take_while(|word| !word.starts_with(['-', '(', '!'])).cloned().collect();
    if folders.is_empty() {
        folders.push(".".into());
    }
    let is_wanted = |at: &usize| {
        is_among(&words[at - 1], "-name -iname") && (*at < 2 || !is_among(&words[at - 2], "! -not"))
    };
    let names: Vec<_> = (1..words.len()).filter(is_wanted).map(|at| &words[at]).collect();
    if names.is_empty() {
        return folders;
    }
    folders
        .iter()
        .flat_map(|folder| names.iter().map(|name| paths::join(folder, name)))
        .take(64)
        .collect()
}

fn found_and_run(find: &Command) -> Vec<Inner> {
    let found = found_by(find);
    let actions =
        find.own_words().split(|word| is_among(word, "-exec -execdir -ok -okdir")).skip(1);
    let each = |action: &[String]| {
        let words = action.split(|word| is_among(word, "; +")).next().unwrap_or_default();
        Inner::Words(filled(words, "{}", &found))
    };
    actions.map(each).collect()
}

fn filled(words: &[String], placeholder: &str, values: &[String]) -> Vec<String> {
    let fill = |word: &String| {
        if word == placeholder && !values.is_empty() { values.to_vec() } else { vec![word.clone()] }
    };
    words.iter().flat_map(fill).collect()
}

/// `xargs` adds what it reads to its command, or puts it in place of a marker.
fn with_input(xargs: &Command) -> Inner {
    let own = xargs.own_words();
    let mut parts = own[leading_options(own, XARGS_OPTIONS)..].splitn(2, |word| word == ":::");
    let words = parts.next().unwrap_or_default();
    let piped = || {
        xargs
            .input
            .iter()
            .flat_map(|input| input.split_whitespace())
            .take(64)
            .map(str::to_owned)
            .collect()
    };
    let values: Vec<String> = parts.next().map_or_else(piped, <[String]>::to_vec);
    if let ("parallel", [script]) = (xargs.program(), words) {
        return line(script);
    }
    let marker = xargs.arguments(XARGS_OPTIONS).values("-I").first().copied().unwrap_or("{}");
    if words.iter().any(|word| word.contains(marker)) {
        return Inner::Words(filled(words, marker, &values));
    }
    Inner::Words([words, &values].concat())
}

/// What a command prints, where its own words tell.
pub fn printed_by(command: &Command) -> Option<String> {
    let words = command.own_words();
    let operands = || &words[leading_options(words, "")..];
    match command.program() {
        "echo" | "ls" | "which" => Some(operands().join(" ")),
        "printf" => Some(operands().join(" ").replace("%s", "").replace("\\n", "\n")),
        "cat" if operands().is_empty() => command.input.clone(),
        "find" => Some(found_by(command).join("\n")),
        "pwd" => Some(folders::anchored(&command.folder)),
        "realpath" | "readlink" => {
            Some(folders::anchored(&folders::resolve(&command.folder, known_path(operands())?)))
        }
        "dirname" => Some(format!("{}/..", known_path(operands())?)),
        "mktemp" if words.iter().all(|word| is_among(word, "-d -q --directory")) => {
            Some("/tmp/tmp.XXXXXX".to_owned())
        }
        _ => None,
    }
}

/// The only operand, unless it starts with a variable whose value is not known.
fn known_path(operands: &[String]) -> Option<&str> {
    match operands {
        [path] if !folders::resolve("", path).starts_with('$') => Some(path),
        _ => None,
    }
}
