//! Snapshots are bounded, leave no rubbish, hold no secret that nobody touched, and open no connection.

use super::{Agent, here, repository};
use crate::app::control::checkpoints::shell;
use crate::support::Sandbox;

pub fn snapshot_bytes(sandbox: &Sandbox) -> u64 {
    let line = format!("find {}/snapshots -type f -printf '%s\\n'", sandbox.state_dir().display());
    shell(sandbox, &line).lines().map(|size| size.parse::<u64>().unwrap()).sum()
}

fn stored_contents(sandbox: &Sandbox) -> String {
    let git = format!("git --git-dir {}/snapshots", sandbox.state_dir().display());
    shell(sandbox, &format!("{git} cat-file --batch-all-objects --batch"))
}

/// From now on, each start of git is noted in the file that this returns.
fn spy_on_git(sandbox: &Sandbox) -> impl Fn() -> String {
    sandbox.append(
        ".gitconfig",
        format!("[trace2]\nnormalTarget = {}\n", sandbox.path("git.log").display()),
    );
    || {
        let log = std::fs::read_to_string(sandbox.path("git.log")).unwrap_or_default();
        sandbox.write("git.log", "");
        log.lines().filter(|line| line.contains(" start ")).collect::<Vec<_>>().join("\n")
    }
}

#[test]
fn what_is_too_much_is_left_out_once_and_named() {
    let sandbox = repository("");
    here(
        &sandbox,
        "for it in $(seq 40); do truncate -s 4M $it.bin; done; truncate -s 800M model; git add -N model",
    );
    let started_git = spy_on_git(&sandbox);
    let agent = Agent::new(&sandbox, "s");
    agent.turn("echo 2 > a");
    assert!(started_git().contains("fast-import"));
    let left_out = sandbox.json("sessions checkpoint s")["payload"]["left_out"].to_string();
    assert!(left_out.contains("model (over 100 MiB)"), "{left_out}");
    assert_eq!(left_out.matches("too much to store").count(), 8);

    std::thread::sleep(std::time::Duration::from_millis(60));
    agent.turn("make --version");
    started_git();
    agent.turn("make --version");
    assert_eq!(started_git(), "");
    assert_eq!(shell(&sandbox, "find .local -name 'tmp_*' -o -name '*crash*'"), "");
    let size = format!("snapshots take {:.1} MB", snapshot_bytes(&sandbox) as f64 / 1e6);
    assert!(sandbox.run("doctor").stdout.contains(&size));
}

#[test]
#[ignore = "needs user namespaces"]
fn snapshots_stop_before_the_disk_is_full_and_say_so() {
    let sandbox = repository("");
    let script = "mkdir ../small; mount -t tmpfs -o size=40m none ../small; export SB_COCKPIT_DIR=$PWD/../small/sb
        for it in $(seq 12); do sb run --session job -- sh -c 'for it in 1 2 3; do head -c 2000000 /dev/urandom > $it; done'; done
        head -c 2500000 /dev/zero > ../small/other; sb run --session job -- touch new
        df --output=avail ../small | tail -1; sb sessions diff job --stat 2>&1; sb doctor || true";
    sandbox.write("script", script);
    let printed = here(&sandbox, "unshare -rm sh -e ../script");
    assert!(printed.split_whitespace().next().unwrap().parse::<u64>().unwrap() > 2000, "{printed}");
    assert_eq!(printed.matches("snapshots have stopped").count(), 2, "{printed}");
}

#[test]
fn a_partial_clone_is_never_asked_for_what_it_lacks() {
    let sandbox = repository(
        "for it in $(seq 300); do echo $it > $it; done; git config uploadpack.allowFilter true",
    );
    shell(
        &sandbox,
        "git clone -q --filter=blob:none file://$PWD/p clone; cd clone; for it in $(seq 300); do echo new $it > $it; done",
    );
    let started_git = spy_on_git(&sandbox);
    Agent { folder: "clone", ..Agent::new(&sandbox, "s") }.turn("echo 2 > a");
    assert_eq!(sandbox.json("sessions diff s")["files"][0]["path"], "a");
    let started = started_git();
    assert!(started.contains("fast-import"));
    assert!(!started.contains(" fetch ") && !started.contains("upload-pack"), "{started}");
}

/// The versions between the first and the last are taken away, so a turn's end that read them would fail.
#[test]
fn a_turns_end_reads_nothing_of_the_turns_before() {
    let sandbox = repository("");
    let agent = Agent::new(&sandbox, "s");
    agent.turn("echo 2 >> a; echo 1 > early");
    let early = here(&sandbox, "git hash-object a");
    agent.turn("echo 3 >> a");
    shell(
        &sandbox,
        &format!(
            "rm {}/snapshots/objects/{}/{}",
            sandbox.state_dir().display(),
            &early[..2],
            &early[2..40]
        ),
    );
    agent.turn("echo 4 >> a");
    let changes = &sandbox.json("health s")["changes"];
    assert_eq!([&changes["files"], &changes["added"]], [2, 4]);
}

#[test]
fn a_call_that_only_reads_takes_no_snapshot() {
    let sandbox = repository("");
    let agent = Agent::new(&sandbox, "s");
    agent.prompt();
    let started_git = spy_on_git(&sandbox);
    here(&sandbox, "echo 2 > a");
    agent.run("ls; grep 2 a | wc -l");
    assert_eq!(started_git(), "");
}

#[test]
fn a_secret_that_the_agent_never_touches_is_in_no_snapshot() {
    let sandbox = repository("");
    here(
        &sandbox,
        "echo K=plum > .env; echo K=shown > .env.example; git init -q nested; echo local.conf > nested/.git/info/exclude
         echo K=pear > nested/local.conf; echo seen > nested/n; mkdir -p ~/.config/git; echo mine > ~/.config/git/ignore; echo K=fig > mine",
    );
    Agent::new(&sandbox, "s").turn(". ./.env; cp a b; touch .env; rm nested/n");
    sandbox.ok("sessions checkpoint s");
    let stored = stored_contents(&sandbox);
    let held = ["plum", "pear", "fig", "shown", "seen"].map(|word| stored.contains(word));
    assert_eq!(held, [false, false, false, true, true]);
}

#[test]
fn prune_deletes_what_its_dry_run_named_and_says_if_the_size_cannot_be_reached() {
    let sandbox = repository("");
    for session in ["old-1", "old-2", "old-3"] {
        here(
            &sandbox,
            &format!("head -c 2000000 /dev/urandom > big; sb run --session {session} -- true"),
        );
    }
    here(&sandbox, "head -c 3000000 /dev/urandom > big");
    Agent::new(&sandbox, "live").prompt();
    for (size, sessions, is_too_large) in
        [("6.5MB", &["old-1", "old-2"][..], false), ("2MB", &["old-3"], true)]
    {
        let dry = sandbox.json(&format!("prune --max-size {size} --dry-run"));
        let real = sandbox.json(&format!("prune --max-size {size}"));
        for pruned in [dry, real] {
            assert_eq!(pruned["sessions"], serde_json::json!(sessions));
            assert_eq!(pruned["is_still_too_large"], is_too_large);
        }
    }
    sandbox.emit("small", [("completed", serde_json::json!({}))]);
    let said = sandbox.ok("prune --max-size 2MB");
    assert!(said.contains("Deleted 0 sessions") && said.contains("cannot be reached"), "{said}");
}
