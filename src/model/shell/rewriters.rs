//! Formatters, `patch` and unpackers: programs that may rewrite the paths that they are given.

use super::{Command, is_among};

/// The programs; the words that must follow; and the options of which one makes them write, if
/// they do not by default.
const FORMATTERS: &[(&str, &str, &str)] = &[
    ("prettier gofmt gofumpt goimports shfmt", "", "-w --write"),
    ("eslint stylelint markdownlint", "", "--fix"),
    ("biome", "format|check|lint", "--write --fix"),
    ("ruff", "check", "--fix"),
    ("ruff", "format", ""),
    ("deno terraform tofu dprint taplo", "fmt", ""),
    ("black isort rustfmt stylua dos2unix unix2dos", "", ""),
    ("clang-format autopep8 yapf", "", "-i --in-place"),
    ("rubocop", "", "-a -A --autocorrect --autocorrect-all"),
];
const ONLY_CHECKS: &str = "--check -check --check-only --diff --dry-run";
const FORMATTER_VALUES: &str = "-c --config --config-path --ignore-path --exclude --extend-exclude";

pub fn targets(command: &Command) -> Vec<&str> {
    let program = command.program().split('@').next().unwrap_or_default();
    match program {
        "patch" => patched(command),
        "tar" | "gtar" | "bsdtar" => {
            let arguments = command.arguments("-C --directory");
            let is_old_style =
                !command.subcommand().starts_with('-') && command.subcommand().contains('x');
            if is_old_style || arguments.has("-x --extract --get") {
                return arguments.values("-C --directory");
            }
            Vec::new()
        }
        "unzip" => command.arguments("-d").values("-d"),
        _ => formatted(program, command).unwrap_or_default(),
    }
}

fn patched(command: &Command) -> Vec<&str> {
    let arguments = command.arguments("-i -o -d -p -r -F --input --output --directory --strip");
    if arguments.has("--dry-run") {
        return Vec::new();
    }
    let mut paths = arguments.values("-o --output");
    if paths.is_empty() {
        paths.extend(arguments.operands.first());
    }
    paths.extend(arguments.values("-d --directory"));
    paths
}

fn formatted<'a>(program: &str, command: &'a Command) -> Option<Vec<&'a str>> {
    let mut own = FORMATTERS.iter().filter(|(programs, ..)| is_among(program, programs));
    let (_, verbs, writing) = own.find(|(_, verbs, _)| command.after_verbs(verbs).is_some())?;
    let arguments = command.arguments(FORMATTER_VALUES);
    let writes =
        if writing.is_empty() { !arguments.has(ONLY_CHECKS) } else { arguments.has(writing) };
    let paths = arguments.operands.get(usize::from(!verbs.is_empty())..)?;
    writes.then(|| paths.to_vec())
}
