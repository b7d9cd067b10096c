//! What a snapshot holds, and where it is kept.

use serde_json::{Value, json};

use crate::app::control::checkpoints::{project, shell};
use crate::support::Sandbox;

fn checkpoint_in(sandbox: &Sandbox, folder: &str) -> Value {
    sandbox
        .emit("job", [("session", json!({"cwd": sandbox.path(folder)})), ("turn_end", json!({}))]);
    sandbox.json("sessions checkpoint job")
}

/// What `line` prints in a new branch from that checkpoint, and what the branch said of itself.
fn in_branch(sandbox: &Sandbox, checkpoint: &Value, line: &str) -> (String, String) {
    let branch = sandbox.json(&format!("sessions branch job --from {}", checkpoint["seq"]));
    (shell(sandbox, &format!("cd {}; {line}", branch["worktree"])), branch.to_string())
}

fn stored_files(sandbox: &Sandbox) -> String {
    let git = format!("git --git-dir {}/snapshots", sandbox.state_dir().display());
    shell(
        sandbox,
        &format!(
            "for it in $({git} for-each-ref --format='%(objectname)' 2>/dev/null); do {git} ls-tree -r --name-only $it; done | sed /^listing.json$/d"
        ),
    )
}

#[test]
fn nothing_is_written_into_the_repository_and_its_gc_takes_nothing() {
    let sandbox = project();
    sandbox.write("p/.env", "KEY=1");
    let repository = || shell(&sandbox, "find p/.git -type f -exec cksum {} + | sort");
    let before = repository();
    let checkpoint = checkpoint_in(&sandbox, "p");
    assert_eq!(repository(), before);
    shell(
        &sandbox,
        "cd p; git reset -q --hard; git clean -qfd; git reflog expire --expire=now --all; git gc -q --prune=now",
    );
    assert_eq!(
        in_branch(&sandbox, &checkpoint, "cat a b; ls junk .env 2>/dev/null || true").0,
        "3\nnew\n"
    );
}

#[test]
fn a_home_that_is_a_repository_is_never_taken() {
    let sandbox = Sandbox::new();
    shell(&sandbox, "git init -q .; mkdir .ssh notes; echo key > .ssh/id; echo 1 > notes/a");
    checkpoint_in(&sandbox, "");
    assert_eq!(stored_files(&sandbox), "");
    sandbox.emit("other", [("session", json!({"cwd": sandbox.path("notes")}))]);
    sandbox.ok("sessions checkpoint other");
    assert_eq!(stored_files(&sandbox), "a\n");
}

#[test]
fn a_large_untracked_file_is_left_out_and_named() {
    let sandbox = project();
    sandbox.write("p/dump.sql", vec![b'x'; 11 << 20]);
    let (files, said) = in_branch(&sandbox, &checkpoint_in(&sandbox, "p"), "ls");
    assert!(
        files == "a\nb\n" && said.contains("dump.sql (untracked, and over 10 MiB)"),
        "{files} {said}"
    );
}

#[test]
fn nested_repositories_submodules_and_sparse_checkouts_are_whole() {
    let sandbox = project();
    shell(
        &sandbox,
        "git config --global user.name t; git config --global user.email t@localhost
         git init -q lib; cd lib; echo lib > l; git add .; git commit -qm l
         cd ../p; git -c protocol.file.allow=always submodule -q add ../lib; mkdir in out; echo i > in/i; echo o > out/o
         git add in out; git commit -qm more; git sparse-checkout set --skip-checks in lib
         git init -q nested; echo n > nested/n; echo edited > lib/l; mkdir -p out; echo stray > out/stray",
    );
    let (files, _) =
        in_branch(&sandbox, &checkpoint_in(&sandbox, "p"), "cat nested/n lib/l in/i out/stray");
    assert_eq!(files, "n\nedited\ni\nstray\n");
}

#[test]
fn none_is_taken_where_they_are_off_or_no_words_are_stored() {
    for setting in ["snapshots = false", "store_bodies = false"] {
        let sandbox = project();
        sandbox.write(".config/sb-cockpit/config.toml", setting);
        shell(&sandbox, "cd p; sb run -- sh -c 'echo 4 > a'");
        checkpoint_in(&sandbox, "p");
        assert_eq!(
            stored_files(&sandbox) + &shell(&sandbox, "git -C p for-each-ref refs/sb"),
            "",
            "{setting}"
        );
    }
}

#[test]
fn prune_gives_their_space_back_and_keeps_other_sessions() {
    let sandbox = project();
    let kept = checkpoint_in(&sandbox, "p");
    shell(
        &sandbox,
        "cd p; head -c 3000000 /dev/urandom > big; sb run --session gone -- true; rm big",
    );
    let pruned = sandbox.json("prune --session gone");
    assert!(
        pruned["bytes_before"].as_u64().unwrap()
            > pruned["bytes_after"].as_u64().unwrap() + 2_900_000,
        "{pruned}"
    );
    assert_eq!(in_branch(&sandbox, &kept, "cat a").0, "3\n");
}

/// The first format kept each snapshot as a commit in the project's repository. The bundle is that repository.
#[test]
fn checkpoints_of_the_first_format_are_moved_and_still_branch() {
    let sandbox = Sandbox::new();
    sandbox.copy(
        &std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stores/1/checkpoints"),
        "old",
    );
    shell(
        &sandbox,
        "git clone -q --mirror old/shop.bundle shop/.git; cd shop; git config core.bare false; git reset -q --hard",
    );
    let store = rusqlite::Connection::open(sandbox.path("old/sessions.db")).unwrap();
    let here = sandbox.path("shop").display().to_string();
    for (table, column) in [("session_events", "payload"), ("usage_accounts", "cwd")] {
        store
            .execute(
                &format!("UPDATE {table} SET {column} = replace({column}, '/srv/shop', ?)"),
                [&here],
            )
            .unwrap();
    }
    drop(store);
    assert_ne!(shell(&sandbox, "git -C shop for-each-ref refs/sb"), "");
    sandbox.ok("--state-dir old sessions list");
    assert_eq!(shell(&sandbox, "cd shop; git for-each-ref refs/sb; git gc -q --prune=now"), "");
    let branch = sandbox.json("--state-dir old sessions branch job --from 3");
    assert_eq!(
        shell(&sandbox, &format!("cd {}; cat a b; git status --short", branch["worktree"])),
        "2\nnew\n M a\n?? b\n"
    );
}
