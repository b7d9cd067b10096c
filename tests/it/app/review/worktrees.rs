//! A run's own worktree: how it starts, how it stands, and its merge or discard.

use serde_json::{Value, json};

use super::{Agent, here, repository, tree};
use crate::app::control::checkpoints::shell;
use crate::support::{Background, Run, Sandbox, Terminal, codes};

fn sb(sandbox: &Sandbox, line: &str, input: &str) -> Run {
    Background::start(sandbox.command(line).current_dir(sandbox.path("p")), input).finish()
}

fn run(sandbox: &Sandbox, script: &str) -> Run {
    let mut command = sandbox.command("run --session job --worktree -- sh -ec");
    Background::start(command.arg(script).current_dir(sandbox.path("p")), "").finish().ok()
}

fn state(sandbox: &Sandbox) -> Value {
    sandbox.json("health job")["worktree"].take()
}

fn there(sandbox: &Sandbox, line: &str) -> String {
    shell(sandbox, &format!("cd '{}'; {line}", state(sandbox)["path"].as_str().unwrap()))
}

/// All of the user's that a merge must leave as it is when it does not go through.
fn everything(sandbox: &Sandbox) -> String {
    tree(sandbox)
        + &here(
            sandbox,
            "git status --porcelain; git diff --cached; git for-each-ref; git stash list",
        )
}

#[test]
fn a_run_starts_from_the_last_commit_with_the_ignored_files_that_are_listed() {
    let sandbox = repository(
        r"printf '.env\n*.log\n' > .gitignore; printf '\357\273\277.env\r\nloose\r\n' > .worktreeinclude
        echo key > .env; echo x > big.log; mkdir sub; echo 1 > sub/b",
    );
    here(&sandbox, "echo mine > a; echo mine > loose");
    let before = tree(&sandbox);
    let mut command = sandbox.command("run --session 'a job' --worktree -- sh -c");
    command.arg("pwd; cat ../a ../.env; ls ..; echo 2 > b").current_dir(sandbox.path("p/sub"));
    let run = Background::start(&mut command, "").finish().ok();
    assert!(run.stdout.ends_with("/worktrees/a-job/sub\n1\nkey\na\nsub\n"), "{run:?}");
    assert!(run.stderr.contains("without your uncommitted work in 2 files: a, loose"), "{run:?}");
    assert_eq!(tree(&sandbox), before);
    let health = sandbox.json("health 'a job'");
    assert_eq!(health["project"], json!(sandbox.path("p")));
    assert_eq!(health["worktree"]["branch"], "sb/a-job");
    assert!(
        sandbox
            .start("run --worktree -- true", "")
            .finish()
            .stderr
            .contains("needs a git repository")
    );
}

#[test]
fn the_git_state_follows_both_branches_and_writes_nothing_to_the_repository() {
    let sandbox = repository("");
    run(
        &sandbox,
        "echo 1 > b; git add b; git commit -qm one; git commit -q --amend -m two; echo theirs > a",
    );
    let health = sandbox.json("health job");
    assert_eq!(health["commits"].as_array().unwrap().len(), 1);
    assert_eq!(health["commits"][0]["subject"], "two");
    let figures = |state: Value| {
        json!([
            state["base"],
            state["ahead"],
            state["behind"],
            state["is_dirty"],
            state["conflicts"]
        ])
    };
    assert_eq!(figures(state(&sandbox)), json!(["main", 1, 0, true, []]));
    here(&sandbox, "echo mine > a; git commit -qam mine");
    let objects = here(&sandbox, "git count-objects");
    assert_eq!(figures(state(&sandbox)), json!(["main", 1, 1, true, ["a"]]));
    assert!(
        sandbox
            .ok("digest")
            .contains("1 commit ahead of main, 1 behind, uncommitted work, conflicts in a")
    );

    let before = everything(&sandbox);
    let refused = sb(&sandbox, "sessions merge job --yes", "");
    assert_eq!(refused.code, 3, "{refused:?}");
    assert_eq!(everything(&sandbox), before);
    assert_eq!(here(&sandbox, "git count-objects"), objects);
    assert_eq!(there(&sandbox, "git status --porcelain"), " M a\n");
}

#[test]
fn a_merge_asks_runs_the_users_hooks_and_leaves_their_work_and_secrets_alone() {
    let sandbox = repository(
        "echo 1 > b; echo 1 > c; printf 'local\\nhooks\\n' > .gitignore; echo local > .worktreeinclude; echo key > local",
    );
    here(
        &sandbox,
        "mkdir hooks; git config core.hooksPath hooks; git config merge.autoStash true; git config branch.main.mergeOptions --squash
        for name in pre-commit pre-merge-commit post-merge; do printf '#!/bin/sh\\necho %s >> ~/ran; test ! -e ~/refuse\\n' $name > hooks/$name; chmod +x hooks/$name; done",
    );
    run(&sandbox, "echo 2 > a; echo hooks > .gitignore; echo key > .env; echo new > n");
    here(
        &sandbox,
        "echo 1 > d; git add d; git commit -qnm later; echo staged > b; git add b; echo unstaged > c",
    );
    let before = everything(&sandbox);
    let asked = sb(&sandbox, "sessions merge job", "n\n");
    assert!(asked.code == 1 && asked.stdout.starts_with("? unverified"), "{asked:?}");
    sandbox.write("refuse", "");
    assert!(sb(&sandbox, "sessions merge job", "y\n").stderr.contains("main was not changed"));
    assert_eq!(everything(&sandbox), before);

    shell(&sandbox, "rm refuse ran");
    sb(&sandbox, "sessions merge job", "y\n").ok();
    assert_eq!(sandbox.read("ran"), "pre-commit\npre-merge-commit\npost-merge\npost-merge\n");
    assert_eq!(
        here(&sandbox, "git ls-files | xargs; cat a"),
        ".gitignore .worktreeinclude a b c d n\n2\n"
    );
    assert_eq!(here(&sandbox, "git status --porcelain"), "M  b\n M c\n?? local\n");
    assert_eq!(
        here(&sandbox, "git log --first-parent --format=%s -2"),
        "Merge branch 'sb/job' into main\nlater\n"
    );
    assert_eq!(state(&sandbox)["fate"], "merged");
    assert!(sb(&sandbox, "sessions merge job --yes", "").ok().stdout.contains("nothing to merge"));
}

#[test]
fn the_verdict_is_about_the_worktree_though_the_agent_last_wrote_elsewhere() {
    let sandbox = repository("");
    let stray = sandbox.path("p/stray");
    let hook = |event: &str, tool: &str, input: Value| {
        let call = json!({"hook_event_name": event, "session_id": "s", "tool_name": tool, "tool_use_id": "1", "tool_input": input});
        format!("echo '{call}' | sed \"s|^{{|{{\\\"cwd\\\":\\\"$PWD\\\",|\" | sb hook claude")
    };
    let write = hook("PreToolUse", "Write", json!({"file_path": stray, "content": "x"}));
    let script = format!(
        "echo 2 > a; {write}; echo x > {}; {}",
        stray.display(),
        hook("Stop", "", json!({}))
    );
    let mut command = sandbox
        .command("run --session job --worktree --verify 'grep 1 a' --verify-retries 0 -- sh -ec");
    Background::start(command.arg(script).current_dir(sandbox.path("p")), "").finish();
    assert!(super::owners(&sandbox, "job").contains(&"stray agent".to_owned()));
    assert_eq!(sandbox.json("health job")["verification"]["status"], "failing");
}

#[test]
fn a_merge_goes_to_its_own_base_wherever_the_user_is_now() {
    let sandbox = repository("");
    run(&sandbox, "echo 2 > a");
    here(&sandbox, "git switch -qc other; echo mine > a");
    sb(&sandbox, "sessions merge job --yes", "").ok();
    assert_eq!(here(&sandbox, "git show main:a other:a; cat a"), "2\n1\nmine\n");
}

#[test]
fn a_merge_waits_for_a_rebase_and_takes_another_base_and_message() {
    let sandbox = repository("");
    run(&sandbox, "echo 1 > n");
    here(
        &sandbox,
        "git switch -qc other; echo 2 > a; git commit -qam two; git switch -q main; echo 3 > a; git commit -qam three; ! git rebase other >/dev/null 2>&1",
    );
    let before = here(&sandbox, "git rev-parse main");
    sb(&sandbox, "sessions merge job --yes", "").fails(1, "main was not changed");
    assert_eq!(here(&sandbox, "git rev-parse main"), before);
    sb(&sandbox, "sessions merge job --yes --into other -m 'feat: n'", "").ok();
    assert_eq!(here(&sandbox, "git log -1 --format=%s other; git show other:n"), "feat: n\n1\n");
}

#[test]
fn neither_a_submodules_commits_nor_an_open_worktrees_session_are_lost() {
    let local = "git -c protocol.file.allow=always submodule -q";
    let sandbox = repository(&format!(
        "git init -q ../lib; git -C ../lib commit -q --allow-empty -m zero; {local} add ../lib"
    ));
    run(&sandbox, &format!("{local} update --init; git -C lib commit -q --allow-empty -m mine"));
    for verb in ["merge", "discard"] {
        sb(&sandbox, &format!("sessions {verb} job --yes"), "").fails(1, "Push them first");
    }
    sandbox.ok("prune --older-than 0s");
    there(&sandbox, "git -C lib push -q origin HEAD:refs/heads/mine");
    sb(&sandbox, "sessions discard job --yes", "").ok();
}

#[test]
fn a_submodules_commits_outlive_a_worktree_that_was_deleted_by_hand() {
    let local = "git -c protocol.file.allow=always submodule -q";
    let sandbox = repository(&format!(
        "git init -q ../lib; git -C ../lib commit -q --allow-empty -m zero; {local} add ../lib"
    ));
    run(&sandbox, &format!("{local} update --init; git -C lib commit -q --allow-empty -m mine"));
    std::fs::remove_dir_all(state(&sandbox)["path"].as_str().unwrap()).unwrap();
    sb(&sandbox, "sessions discard job --yes", "").fails(1, "modules/lib holds");
}

#[test]
fn a_restored_worktree_has_nothing_of_an_earlier_discard() {
    let sandbox = repository("echo 1 > b");
    run(&sandbox, "echo old > draft");
    sb(&sandbox, "sessions discard job --yes", "").ok();
    sb(&sandbox, "run --session job! --worktree -- true", "").ok();
    sb(&sandbox, "sessions discard job! --yes", "").ok();
    sb(&sandbox, "sessions restore job! . --yes", "");
    let path = sandbox.json("health job!")["worktree"]["path"].take();
    let path = std::path::Path::new(path.as_str().unwrap());
    assert!(path.join("b").exists());
    assert!(!path.join("draft").exists());
}

#[test]
fn a_commit_that_git_has_collected_is_not_listed() {
    let sandbox = repository("echo 1 > b");
    run(&sandbox, "echo 2 > b; git commit -qam gone");
    assert_eq!(sandbox.json("health job")["commits"][0]["subject"], "gone");
    let collect = "git reflog expire --expire=now --all; git gc -q --prune=now";
    there(
        &sandbox,
        &format!("git reset -q --hard HEAD~; rm $(git rev-parse --git-path ORIG_HEAD); {collect}"),
    );
    assert_eq!(sandbox.json("health job")["commits"], json!([]));
}

#[test]
fn a_discard_can_be_restored_and_refuses_what_it_cannot_keep() {
    let sandbox = repository("echo 1 > b; printf '*.db\\nnode_modules\\n' > .gitignore");
    run(
        &sandbox,
        "echo 2 > a; git commit -qam one; rm b; echo n > n; echo d > x.db; echo k > .env; mkdir node_modules; echo m > node_modules/m; git init -q inner",
    );
    assert!(sb(&sandbox, "sessions discard job --yes", "").stderr.contains("inner/.git"));
    let look = "git log --format=%s; git status --porcelain; cat a n x.db .env";
    let before = there(&sandbox, &format!("rm -r inner; {look}"));
    sb(&sandbox, "sessions discard job --yes", "").ok();
    assert_eq!(
        here(
            &sandbox,
            "git branch; git worktree list | wc -l; git reflog expire --expire=now --all; git gc -q --prune=now"
        ),
        "* main\n1\n"
    );
    assert_eq!(state(&sandbox)["fate"], "discarded");
    sb(&sandbox, "sessions restore job . --yes", "").ok();
    assert_eq!(there(&sandbox, look), before);
}

#[test]
fn a_discard_keeps_a_staged_version_that_has_been_changed_since() {
    let sandbox = repository("true");
    run(&sandbox, "echo staged > a; git add a; echo later > a");
    sb(&sandbox, "sessions discard job --yes", "").ok();
    let look = "git show refs/sb/discarded/job:a refs/sb/discarded/job^2:a";
    assert_eq!(here(&sandbox, look), "later\nstaged\n");
}

#[test]
fn a_discard_refuses_a_staged_version_that_a_conflict_keeps_it_from_saving() {
    let sandbox = repository("true");
    run(&sandbox, "echo theirs > a; git commit -qam theirs");
    here(&sandbox, "echo mine > a; git commit -qam mine");
    there(&sandbox, "git merge main || true; echo staged > n; git add n; echo later > n");
    sb(&sandbox, "sessions discard job --yes", "").fails(1, "during a conflict");
    assert_eq!(there(&sandbox, "git show :n"), "staged\n");
}

#[test]
fn merged_work_is_not_called_discarded_once_its_worktree_is_removed() {
    let sandbox = repository("true");
    run(&sandbox, "echo 2 > a");
    sb(&sandbox, "sessions merge job --yes", "").ok();
    sb(&sandbox, "sessions discard job --yes", "").ok();
    assert!(sandbox.ok("digest").contains("merged into main, and removed"));
}

#[test]
fn only_a_person_merges_and_only_what_sb_made() {
    let sandbox = repository("git commit -q --allow-empty -m zero; git worktree add -q ../w");
    let mut agent = Agent::new(&sandbox, "s");
    agent.folder = "w";
    agent.turn("echo 2 > b; git add b; git commit -qm b");
    assert_eq!(sandbox.json("health s")["worktree"]["base"], "main");
    for verb in ["merge", "discard"] {
        assert!(
            sb(&sandbox, &format!("sessions {verb} s --yes"), "")
                .stderr
                .contains("no worktree that sb made")
        );
    }
    let call = agent.next_call("Bash", json!({"command": "sb sessions merge job --yes"}));
    let _held = agent.start_hook("PreToolUse", call);
    crate::support::wait_for("the request", || {
        sandbox.ok("approvals list").contains("req_").then_some(())
    });
}

#[test]
fn two_live_sessions_in_one_file_are_both_flagged() {
    let sandbox = repository("");
    let agents = ["one", "two", "three"].map(|id| Agent::new(&sandbox, id));
    for (agent, line) in agents.iter().zip(["echo one >> a", "echo two >> a", "echo three > b"]) {
        agent.prompt();
        agent.run(line);
        agent.stop();
    }
    let is_flagged = |id: &str| {
        codes(&sandbox.json(&format!("health {id}"))["risk_flags"]).contains(&"shared_files")
    };
    assert_eq!(["one", "two", "three"].map(is_flagged), [true, true, false]);
    agents[1].hook("SessionEnd", json!({}));
    assert!(!is_flagged("one"));
}

/// Whatever the run and the user do, a merge keeps each of the user's files or changes nothing,
/// and a discard and a restore give the worktree back.
#[test]
fn nothing_of_the_users_is_lost_in_a_merge_or_a_discard() {
    let seeds = std::env::var("SB_TEST_HISTORIES").map_or(6, |count| count.parse().unwrap());
    for seed in 0..seeds {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut script = |who: &str| {
            let step = |number| {
                let file = ["a", "b", "c", "d/e", "new", "x.db", "new/inner"][random.usize(..7)];
                let write = format!("mkdir -p $(dirname {file}) && echo {who}{number} > {file}");
                match random.usize(..7) {
                    0 => format!("rm -rf {file}"),
                    1 => format!("{write} && git add -f {file}"),
                    2 => format!("{write} && git add -f {file} && git commit -qm {who}"),
                    _ => write,
                }
            };
            Vec::from_iter((0..3).map(step).map(|line| format!("({line}) 2>/dev/null || true")))
                .join("\n")
        };
        let sandbox =
            repository("echo 1 > b; echo 1 > c; mkdir d; echo 1 > d/e; echo '*.db' > .gitignore");
        run(&sandbox, &script("agent"));
        here(&sandbox, &script("user"));
        let mine = "grep -r --exclude-dir=.git user . | sort; git diff --cached; git stash list";
        let before =
            (everything(&sandbox), here(&sandbox, mine), here(&sandbox, "git rev-parse HEAD"));
        let merge = sb(&sandbox, "sessions merge job --yes", "");
        if merge.code == 0 {
            assert_eq!(here(&sandbox, mine), before.1, "seed {seed}");
            here(&sandbox, &format!("git merge-base --is-ancestor {} HEAD", before.2.trim()));
        } else {
            assert_eq!(merge.code, 3, "seed {seed}: {merge:?}");
            assert_eq!(everything(&sandbox), before.0, "seed {seed}");
        }
        let look = "grep -r --exclude=.git . . | sort; git rev-parse HEAD";
        let before = (tree(&sandbox), there(&sandbox, look));
        sb(&sandbox, "sessions discard job --yes", "").ok();
        sb(&sandbox, "sessions restore job . --yes", "").ok();
        assert_eq!((tree(&sandbox), there(&sandbox, look)), before, "seed {seed}");
    }
}

#[test]
fn a_merge_from_the_cockpit_warns_of_comments_that_were_not_sent() {
    let sandbox = repository("echo 1 > old");
    run(&sandbox, "echo zeppelin | tr z Z > new");
    let mut cockpit = Terminal::sized(&sandbox, "tui --follow job", 120, 35);
    cockpit.expect("job").press("2").expect("no conflict").expect("Zeppelin").press("\rcWhy?\r");
    cockpit.expect("1 comment to send").press("m").expect("You have not sent 1 comment");
}

#[test]
fn a_file_is_undone_opened_in_a_tool_and_the_rest_merged_from_the_cockpit() {
    let sandbox = repository("seq 20 > old");
    run(&sandbox, "echo 2 > a; mv old new; echo 21 >> new; echo x > '$(touch z)'");
    sandbox.write(
        ".config/sb-cockpit/config.toml",
        "[[commands]]\nkey = 'g'\nrun = 'echo \"$SB_BRANCH $SB_FILE\" > ~/opened'",
    );
    let mut cockpit = Terminal::sized(&sandbox, "tui --follow job", 120, 35);
    cockpit.expect("job").press("D").expect("uncommitted work, no conflict").expect("moved");
    cockpit.press("!").expect("a shell").press("g");
    let opened = crate::support::wait_for("the tool", || {
        std::fs::read_to_string(sandbox.path("opened")).ok().filter(|it| !it.is_empty())
    });
    assert!(opened.starts_with("sb/job /") && opened.ends_with("/$(touch z)\n"), "{opened}");
    cockpit.expect("no conflict").press("u").expect("Take back").press("y").expect("Took back");
    cockpit.press("m").expect("Merge sb/job into main?").press("y").expect("Merged sb/job");
    assert_eq!(cockpit.press("q").finish(), 0);
    assert_eq!(here(&sandbox, "ls; cat a"), "a\nnew\n2\n");
}
