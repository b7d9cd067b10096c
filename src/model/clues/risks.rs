//! What a call does that a person would want to have heard of.

use super::{Clue, is_scratch, words};
use crate::model::call::Meaning;
use crate::model::shell::{Access, Command, FileUse, is_among};
use crate::model::text::paths::file_name;
use crate::model::words::words;

const MOST_IN_ONE_CALL: usize = 8;

words! {
    /// A kind of action that is hard to take back, or that gets around a safeguard.
    RiskKind {
        /// Files, uncommitted work or resources.
        Delete = "delete",
        /// Commits were replaced or dropped.
        HistoryRewrite = "history_rewrite",
        /// A hook or a test was bypassed.
        SkippedCheck = "skipped_check",
        /// A file that usually holds secrets.
        SecretRead = "secret_read",
        /// Something left the machine for others to see.
        Publish = "publish",
    }
}

fn holds_secrets(path: &str) -> bool {
    let name = file_name(path);
    let is_template =
        ["example", "sample", "template", "dist", ".pub"].iter().any(|end| name.ends_with(end));
    let is_known = is_among(
        name,
        ".env .netrc .npmrc .pypirc .pgpass .git-credentials credentials credentials.json",
    );
    let is_key =
        ["id_rsa", "id_ecdsa", "id_ed25519", ".env."].iter().any(|start| name.starts_with(start))
            || [".env", ".pem", ".key", ".p12"].iter().any(|end| name.ends_with(end));
    !is_template && (is_known || is_key)
}

fn of_file(file: &FileUse) -> Option<RiskKind> {
    match file.access {
        Access::Delete | Access::DeleteTree if !is_scratch(&file.path) => Some(RiskKind::Delete),
        Access::Read if holds_secrets(&file.path) => Some(RiskKind::SecretRead),
        _ => None,
    }
}

fn of_command(command: &Command) -> Vec<RiskKind> {
    let program = command.program();
    let verb = command.subcommand();
    let arguments = command.arguments("-m -F --message");
    let operands = &arguments.operands;
    let git = |verbs| program == "git" && is_among(verb, verbs);
    let object = operands.get(1).copied().unwrap_or_default();
    if arguments.has("--dry-run --help") || git("push clean rm") && arguments.has("-n") {
        return Vec::new();
    }
    let deletes = git("clean")
        || git("restore") && !arguments.has("--staged -S")
        || git("checkout") && command.words.iter().any(|word| word == "--" || word == ".")
        || git("branch") && arguments.has("-D")
        || git("stash") && is_among(object, "drop clear")
        || git("push") && arguments.has("--delete -d")
        || is_among(program, "kubectl terraform tofu helm")
            && is_among(verb, "delete destroy uninstall")
        || program == "dropdb";
    let rewrites = git("filter-branch filter-repo")
        || git("rebase") && !arguments.has("--continue --abort --skip")
        || git("commit") && arguments.has("--amend")
        || git("reset") && (arguments.has("--hard") || object.contains(['~', '^']))
        || git("push")
            && (arguments.has("--force -f --force-with-lease")
                || operands.iter().any(|it| it.starts_with('+')));
    let is_a_bypass = |word: &String| {
        ["HUSKY=0", "SKIP=", "LEFTHOOK=0", "core.hooksPath=", "-DskipTests"]
            .iter()
            .any(|start| word.starts_with(start))
    };
    let skips = program == "git" && arguments.has("--no-verify")
        || git("commit") && arguments.has("-n")
        || program == "gh" && arguments.has("--admin")
        || command.assignments.iter().chain(&command.words).any(is_a_bypass);
    let publishes = git("push")
        || is_among(program, "npm pnpm yarn cargo poetry uv twine gem docker podman")
            && is_among(verb, "publish upload push")
        || is_among(program, "gh glab")
            && is_among(verb, "pr mr release gist repo")
            && is_among(object, "create merge");
    let kinds = [
        (deletes, RiskKind::Delete),
        (rewrites, RiskKind::HistoryRewrite),
        (skips, RiskKind::SkippedCheck),
        (publishes, RiskKind::Publish),
    ];
    let mut kinds: Vec<_> =
        kinds.into_iter().filter_map(|(applies, kind)| applies.then_some(kind)).collect();
    kinds.extend(command.files().iter().filter_map(of_file));
    kinds.sort();
    kinds.dedup();
    kinds
}

pub fn of_call(meaning: &Meaning, commands: &[Command]) -> Vec<Clue> {
    let mut clues = Vec::new();
    for file in &meaning.files {
        clues.extend(of_file(file).map(|kind| Clue::Risk { kind, summary: words(&file.path) }));
    }
    for command in commands.iter().filter(|command| !command.is_wrapper) {
        let summary = || words(&[&command.assignments[..], &command.words].concat().join(" "));
        clues.extend(
            of_command(command).into_iter().map(|kind| Clue::Risk { kind, summary: summary() }),
        );
    }
    clues.truncate(MOST_IN_ONE_CALL);
    clues
}
