//! Which commands are checks, and what their output says.

use super::{Clue, ExitStatus, Reach, words};
use crate::model::call::{CallKind, Meaning};
use crate::model::shell::{Command, is_among};
use crate::model::text::head;
use crate::model::text::paths::file_name;
use crate::model::words::words;

/// A check's verdict is at the end of its output.
const LAST_LINES: usize = 80;

words! {
    CheckKind { Test = "test", Build = "build", Lint = "lint" }
}

use CheckKind::{Build, Lint, Test};

const TEST_PROGRAMS: &str = "pytest py.test unittest jest vitest mocha ava rspec phpunit pest tox nox ctest bats gotestsum prove";
const BUILD_PROGRAMS: &str =
    "tsc ninja xcodebuild msbuild javac rustc gcc g++ clang clang++ webpack";
const LINT_PROGRAMS: &str = "eslint flake8 pylint mypy pyright golangci-lint staticcheck rubocop shellcheck stylelint phpstan swiftlint pre-commit";
/// Their subcommand says what they do.
const TOOLCHAINS: &str = "cargo go dotnet swift zig mix deno dart flutter bazel playwright cypress ruff biome next vite rails";
/// They run tasks that the project has named.
const TASK_RUNNERS: &str = "make gmake just task mise npm pnpm yarn bun rake composer poe mvn mvnw gradle gradlew sbt turbo nx";
const INTERPRETERS: &str = "sh bash zsh node ruby php perl";

/// For a task, a subcommand or a script.
fn named(name: &str) -> Option<CheckKind> {
    name.split(|letter: char| !letter.is_ascii_alphanumeric()).find_map(|part| match part {
        "test" | "tests" | "runtests" | "nextest" | "spec" | "e2e" | "verify" | "ci" => Some(Test),
        "build" | "compile" | "package" | "assemble" => Some(Build),
        "lint" | "clippy" | "vet" | "check" | "typecheck" | "analyze" => Some(Lint),
        _ => None,
    })
}

fn of_program(program: &str) -> Option<CheckKind> {
    let known = [(TEST_PROGRAMS, Test), (BUILD_PROGRAMS, Build), (LINT_PROGRAMS, Lint)];
    known.into_iter().find_map(|(programs, kind)| is_among(program, programs).then_some(kind))
}

pub fn kinds_of(command: &Command) -> Vec<CheckKind> {
    let program = command.program();
    let arguments = command.arguments("-m -C -f -j --filter --prefix");
    if command.is_wrapper || arguments.has("--help --version --collect-only --list --dry-run") {
        return Vec::new();
    }
    let first = arguments.operands.first().copied().unwrap_or_default();
    let installs = is_among(first, "install i add remove uninstall ci use ls list info view why")
        && program != "make";
    let kind =
        if is_among(program, TASK_RUNNERS) && !installs {
            let tasks = arguments.operands.iter().filter(|word| !word.contains(['=', '/']));
            let kinds: Vec<_> = tasks.filter_map(|task| of_program(task).or(named(task))).collect();
            return if program == "make" && is_among(first, " all") { vec![Build] } else { kinds };
        } else if is_among(program, TOOLCHAINS) {
            named(first)
        } else if program.starts_with("python") || is_among(program, INTERPRETERS) {
            let module = arguments.values("-m").first().and_then(|module| of_program(module));
            let script = if arguments.has("-c -e -m") { None } else { named(file_name(first)) };
            module.or(script).or(arguments.has("--test").then_some(Test))
        } else if command.words.first().is_some_and(|path| {
            path.contains('/') && !path.starts_with('/') || path.ends_with(".sh")
        }) {
            of_program(program).or(named(program))
        } else {
            of_program(program)
        };
    kind.into_iter().collect()
}

pub fn of_line(line: &str, commands: &[Command]) -> Option<Clue> {
    let mut kinds = Vec::new();
    let mut status = ExitStatus::Its;
    let mut reach = None;
    for command in commands {
        let own = kinds_of(command);
        if !own.is_empty() && command.is_status_hidden {
            status = ExitStatus::Hidden;
        }
        if !own.is_empty() {
            let own = Reach::of(command);
            // A line with several checks is taken to cover anything, as a script is.
            reach = Some(if reach.is_none_or(|it| it == own) { own } else { Reach::default() });
        }
        kinds.extend(own);
    }
    if commands.last().is_some_and(|last| is_among(last.program(), "grep egrep rg")) {
        status = ExitStatus::Unrelated;
    }
    kinds.sort();
    kinds.dedup();
    Some(Clue::Check { kinds, command: words(line), status, reach: reach? })
}

/// Whether a call that is not known to be a check may still be one, or may show how one went.
pub fn may_check(meaning: &Meaning, commands: &[Command]) -> bool {
    let is_opaque = |command: &Command| {
        let program = command.program();
        let is_script =
            command.words.first().is_some_and(|path| path.contains('/') || path.ends_with(".sh"));
        let asks_ci = is_among(program, "gh glab")
            && command
                .words
                .iter()
                .any(|word| is_among(word, "checks run ci") || word.contains("Check"));
        let is_task = is_among(program, TASK_RUNNERS)
            && !is_among(command.subcommand(), "install i add ci remove uninstall ls list view");
        let names_tests = command.may_run_its_arguments()
            && command.words.iter().any(|word| named(word).is_some());
        asks_ci || (is_script || is_task || names_tests) && kinds_of(command).is_empty()
    };
    match &meaning.line {
        Some(line) => commands.is_empty() && !line.is_empty() || commands.iter().any(is_opaque),
        // Its input was not kept, or it is a tool that no source lists.
        None => matches!(meaning.kind, CallKind::Shell | CallKind::Other),
    }
}

/// `3 failed`, but not `0 failed`.
fn counts_failures(line: &str) -> bool {
    let mut is_after_a_count = false;
    line.split([' ', ',', ';', '(']).filter(|word| !word.is_empty()).take(40).any(|word| {
        let is_failure = is_after_a_count
            && is_among(
                word.trim_end_matches(['.', ':', ')']),
                "failed failing failure failures error errors issues",
            );
        is_after_a_count = word.parse::<u32>().is_ok_and(|count| count > 0);
        is_failure
    })
}

/// `main.go:3:1: undefined: x`.
fn is_compiler_error(line: &str) -> bool {
    let Some(space) = line.bytes().position(|byte| byte == b' ') else { return false };
    let place = &line[..space];
    let message = &line[space + 1..];
    let Some(place) = place.strip_suffix(':') else { return false };
    let mut parts = place.rsplit(':');
    let has_position = parts.by_ref().take(2).all(|number| number.parse::<u32>().is_ok())
        && parts.next().is_some_and(|file| file.contains('.'));
    has_position && !message.starts_with("warning") && !message.starts_with("note")
}

/// A quick test, for `fail`, `error` or `issues`.
fn may_count_failures(line: &str) -> bool {
    line.contains("fai") || line.contains("rro") || line.contains("ssu")
}

fn shows_failure(line: &str) -> bool {
    const STARTS: &[&str] = &[
        "FAIL",
        "--- FAIL",
        "not ok ",
        "error:",
        "error[",
        "ERROR: ",
        "panic: ",
        "Traceback (most",
        "AssertionError",
        "npm ERR!",
        "npm error",
        "make: ***",
        "BUILD FAIL",
        "test result: FAILED",
        "✖",
        "✗",
    ];
    // Task runners put the task's name before each line.
    let own = line
        .strip_prefix('[')
        .and_then(|rest| rest.split_once("] "))
        .map_or(line, |(_, own)| own)
        .trim_start();
    let first = own.as_bytes().first();
    STARTS.iter().any(|start| start.as_bytes().first() == first && own.starts_with(start))
        || may_count_failures(own)
            && (own.contains("task failed") || own.contains(": error TS") || counts_failures(own))
        || is_compiler_error(own)
}

/// The whole output is a few lines that say so.
fn says_not_found(output: &str) -> bool {
    const WORDS: &[&str] = &[
        "command not found",
        ": not found",
        "directory not found",
        "No rule to make target",
        "Missing script",
        "No module named pytest",
        "could not find `Cargo.toml`",
    ];
    output.len() < 600
        && WORDS.iter().any(|words| output.contains(words))
        && !["ok ", "pass", "PASS", "--- FAIL"].iter().any(|result| output.contains(result))
}

pub fn of_output(output: &str) -> Option<Clue> {
    let start = head(output, 200);
    if start.contains("running in background")
        || start.contains("Process running")
        || start.contains(">running<")
    {
        return Some(Clue::Running);
    }
    if says_not_found(output) {
        return Some(Clue::NotFound);
    }
    let has_colour = memchr::memchr(0x1b, output.as_bytes()).is_some();
    let is_failure = |line: &str| {
        let line = head(line, 300);
        match has_colour && line.contains('\u{1b}') {
            true => shows_failure(&strip_ansi_escapes::strip_str(line)),
            false => shows_failure(line),
        }
    };
    let newlines =
        memchr::memrchr_iter(b'\n', output.strip_suffix('\n').unwrap_or(output).as_bytes());
    let mut end = output.len();
    for start in newlines.map(|at| at + 1).chain([0]).take(LAST_LINES) {
        if is_failure(output[start..end].trim_end_matches(['\r', '\n'])) {
            return Some(Clue::Failure);
        }
        end = start;
    }
    None
}
