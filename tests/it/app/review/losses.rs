//! Undo destroys nothing, and takes only what is shown to be the agent's.

use std::time::Duration;

use serde_json::json;

use super::{Agent, here, owners, repository, tree};
use crate::app::control::checkpoints::shell;
use crate::support::{Claude, Rig, Sandbox, wait_for};

const BIG: &str = "head -c 11000000 /dev/zero | tr '\\0' x | fold -w 99";

/// Longer than a tick of the clock that stamps files.
fn let_time_pass() {
    std::thread::sleep(Duration::from_millis(60));
}

/// Runs one turn and undoes it, which must give back exactly the tree before.
#[track_caller]
fn is_undone_exactly(sandbox: &Sandbox, line: &str) {
    let before = tree(sandbox);
    Agent::new(sandbox, "s").turn(line);
    let after = tree(sandbox);
    assert_ne!(after, before, "{line}");
    let said = sandbox.ok("sessions undo s --yes");
    assert_eq!(tree(sandbox), before, "{line}: {said}");
    sandbox.ok("sessions undo s --yes");
    assert_eq!(tree(sandbox), after, "{line}");
    sandbox.ok("sessions undo s --yes");
}

#[test]
fn what_git_does_not_hold_is_copied_before_a_call_destroys_it() {
    let sandbox = repository(
        "printf '/app/.env\\n/.env\\ndata\\n' > .gitignore; mkdir -p app data/in data/empty; echo K=1 > app/.env; echo 1 > app/x
         echo K=2 > .env; chmod 600 .env; echo 1 > data/in/1.csv; chmod 700 data; echo 1 > old.py",
    );
    here(&sandbox, "echo key > deploy.pem; chmod 600 deploy.pem; echo l > $(printf 'caf\\351')");
    for line in [
        "git mv app web",
        "mv .env .env.development; rm old.py",
        "echo K=3 > .env",
        "rm -rf data",
        "mv data kept",
        "git reset -q; git clean -qfdx",
        "git clean -qfd",
        "find . -name '*.csv' -delete",
        "rm -r *",
        "gzip data/in/1.csv; gunzip data/in/1.csv.gz; chmod 640 a; mkdir -p new/empty",
        "rm a; mkdir a; echo 1 > a/b; rm -r app; ln -s a app",
    ] {
        is_undone_exactly(&sandbox, line);
    }
}

#[test]
fn a_large_untracked_file_is_restored_or_else_named() {
    let sandbox = repository("");
    here(&sandbox, &format!("{BIG} > dump.sql"));
    is_undone_exactly(&sandbox, "sed -i 1,20000d dump.sql");
    is_undone_exactly(&sandbox, "gzip dump.sql");

    // Nothing in this line says what it will delete.
    Agent::new(&sandbox, "t").turn("echo 'gzip dump.sql' > ../job; sh ../job");
    let diff = sandbox.json("sessions diff t");
    assert_eq!(diff["may_be_incomplete"], true);
    assert_eq!([&diff["unsaved"][0]["path"], &diff["unsaved"][0]["fate"]], ["dump.sql", "deleted"]);
    assert!(
        sandbox.ok("sessions undo t --yes").contains("only copy of something older: dump.sql.gz")
    );
    assert_eq!(here(&sandbox, "ls"), "a\ndump.sql.gz\n");
}

#[test]
fn a_file_that_is_moved_in_from_outside_the_snapshots_is_never_removed() {
    let sandbox =
        repository("echo data > .gitignore; mkdir data; echo 1 > data/x; echo 1 > old.py");
    sandbox.write("thesis.pdf", "mine");
    sandbox.write("job", "mv data/x x; mv ../thesis.pdf .; rm old.py; echo new > made");
    let_time_pass();
    Agent::new(&sandbox, "s").turn("sh ../job");
    let said = sandbox.ok("sessions undo s --yes");
    assert_eq!(here(&sandbox, "echo *; cat x thesis.pdf"), "a data old.py thesis.pdf x\n1\nmine");
    assert!(said.contains("data/x"), "{said}");
}

#[test]
fn a_folder_that_can_be_built_again_is_not_copied() {
    let sandbox = repository(
        "echo node_modules > .gitignore; mkdir node_modules; head -c 3000000 /dev/urandom > node_modules/big",
    );
    Agent::new(&sandbox, "s").turn("rm -rf node_modules");
    assert_eq!(sandbox.json("sessions diff s")["may_be_incomplete"], false);
    assert!(super::costs::snapshot_bytes(&sandbox) < 100_000);
}

#[test]
fn what_the_user_writes_stays_even_in_the_agents_own_files() {
    let sandbox = repository("seq 1 30 > long");
    sandbox.ok("policy set --default --ask 'Bash(make*)'");
    let agent = Agent::new(&sandbox, "s");
    agent.prompt();
    agent.run("sed -i 's/^5$/agent/' long");
    here(&sandbox, "echo thought > thinking.md; sed -i 's/^15$/user/' long");
    let call = agent.next_call("Bash", json!({"command": "make"}));
    let held = agent.start_hook("PreToolUse", call.clone());
    let request = sandbox.request();
    here(&sandbox, "echo note > notes.md");
    sandbox.ok(&format!("approvals approve {}", request["request_id"]));
    held.finish().ok();
    here(&sandbox, "echo built > out; sed -i 's/^25$/agent/' long");
    agent.end(call);
    agent.stop();
    assert_eq!(
        owners(&sandbox, "s"),
        ["long agent", "out agent", "notes.md user", "long unsure", "thinking.md unsure"]
    );

    let said = sandbox.ok("sessions undo s --yes");
    assert!(said.contains("notes.md") && said.contains("thinking.md"), "{said}");
    assert_eq!(
        here(&sandbox, "echo *; grep -v '[0-9]' long"),
        "a long notes.md thinking.md\nuser\n"
    );
    sandbox.ok("sessions undo s --path thinking.md --yes");
    assert_eq!(here(&sandbox, "echo *"), "a long notes.md\n");
    sandbox.run("sessions undo s --path nothing --yes").fails(1, "no change to nothing");
}

#[test]
fn a_turn_with_no_call_and_a_call_that_names_its_files_own_nothing_else() {
    let sandbox = repository("");
    let agent = Agent::new(&sandbox, "s");
    agent.prompt();
    here(&sandbox, "echo 1 > first");
    agent.stop();
    agent.prompt();
    let call = agent.begin("echo 2 > a");
    here(&sandbox, "echo 2 > a; echo 1 > second");
    agent.end(call);
    agent.stop();
    sandbox.ok("sessions undo s --turn 1 --yes");
    assert_eq!(here(&sandbox, "echo *; cat a"), "a first second\n1\n");
}

#[test]
fn what_the_user_writes_while_a_run_is_frozen_stays() {
    let sandbox = repository("");
    let script =
        "echo 1 > before; touch ../ready; until [ -e ../go ]; do sleep 0.02; done; echo 1 > after";
    let mut command = sandbox.command("run --session job -- sh -c");
    let run =
        crate::support::Background::start(command.arg(script).current_dir(sandbox.path("p")), "");
    wait_for("the script", || sandbox.path("ready").exists().then_some(()));
    sandbox.ok("sessions pause job");
    wait_for("the freeze", || (sandbox.json("health job")["status"] == "paused").then_some(()));
    let_time_pass();
    here(&sandbox, "echo 1 > notes.md; touch ../go");
    sandbox.ok("sessions resume job");
    run.finish().ok();
    sandbox.ok("sessions undo job --yes");
    assert_eq!(here(&sandbox, "echo *"), "a notes.md\n");
}

#[test]
fn what_the_user_does_after_an_interrupt_stays() {
    for is_logged in [false, true] {
        let sandbox = repository("echo draft > draft.md");
        let agent = Agent::new(&sandbox, "s");
        agent.prompt();
        let call = agent.begin("make");
        here(&sandbox, "echo 2 > a");
        if is_logged {
            sandbox.emit(
                "s",
                [("tool_result", json!({"tool_call_id": call["tool_use_id"], "status": "error"}))],
            );
        }
        let_time_pass();
        here(&sandbox, "mv draft.md chapter.md");
        agent.prompt();
        agent.stop();
        sandbox.ok("sessions undo s --turn 1 --yes");
        // With no word of when the call ended, not even its own change is known to be its own.
        assert_eq!(
            here(&sandbox, "echo *; cat a"),
            format!("a chapter.md\n{}\n", if is_logged { 1 } else { 2 })
        );
    }
}

#[test]
fn what_a_second_agent_may_have_written_is_unsure() {
    for second in ["logged", "script", "hooked"] {
        let sandbox = repository("");
        let agent = Agent::new(&sandbox, "s");
        agent.prompt();
        agent.write("own", "1");
        let call = agent.begin("make");
        match second {
            "script" => drop(here(&sandbox, "sb run -- sh -c 'echo 1 > theirs'")),
            "hooked" => Agent::new(&sandbox, "other").write("theirs", "1"),
            _ => {
                let mut other = Claude::new(&sandbox, "other");
                other.prompt("Go").calls("c1", "python job.py", 5);
                here(&sandbox, "echo 1 > theirs");
                let file = other.gets("c1", Ok("")).answers("Done", 5).file();
                sandbox.write(
                    &file,
                    sandbox.read(&file).replace("/work/shop", sandbox.path("p").to_str().unwrap()),
                );
            }
        }
        agent.end(call);
        agent.stop();
        let theirs = if second == "hooked" { "theirs other_session" } else { "theirs unsure" };
        assert_eq!(owners(&sandbox, "s"), ["own agent", theirs]);
        assert_eq!(sandbox.json("sessions diff s")["may_be_incomplete"], second != "hooked");
        sandbox.ok("sessions undo s --yes");
        assert_eq!(here(&sandbox, "echo *"), "a theirs\n", "{second}");
    }
}

#[test]
fn other_peoples_commits_are_theirs() {
    for line in [
        "git merge -q --no-edit colleague",
        "git rebase -q colleague",
        "git merge -q --no-commit colleague",
        "git cherry-pick colleague",
    ] {
        let sandbox = repository("seq 1 30 > long");
        here(
            &sandbox,
            "git checkout -qb colleague; mkdir lib; echo c > lib/c; sed -i 's/^5$/colleague/' long; git add .
             git commit -qm theirs --author 'c <c@localhost>'; git checkout -q main",
        );
        let agent = Agent::new(&sandbox, "s");
        agent.prompt();
        agent.run("echo 1 > own; git add own; git commit -qm own");
        agent.run(&format!("{line} >/dev/null 2>&1; sed -i 's/^25$/agent/' long"));
        agent.stop();
        assert_eq!(
            owners(&sandbox, "s"),
            ["long agent", "own agent", "lib/c commits", "long commits"],
            "{line}"
        );
        let changes = &sandbox.json("health s")["changes"];
        assert_eq!([&changes["files"], &changes["added"], &changes["removed"]], [2, 2, 1]);
        assert!(sandbox.ok("sessions undo s --yes").contains("did not make: lib/c, long"));
        assert_eq!(
            here(&sandbox, "echo * lib/*; grep -v '[0-9]' long"),
            "a lib long lib/c\ncolleague\n"
        );
    }
}

#[test]
fn an_undo_that_is_killed_can_be_finished_and_taken_back() {
    let sandbox = repository("mkdir old; for it in $(seq 1500); do echo $it > old/$it; done");
    let before = tree(&sandbox);
    Agent::new(&sandbox, "s").turn("mv old new");
    let after = tree(&sandbox);
    let mut undo = sandbox.start("sessions undo s --yes", "");
    while sandbox.path("p/new/1").exists() {
        assert!(undo.is_running());
    }
    undo.signal(rustix::process::Signal::KILL);
    undo.finish();
    if tree(&sandbox) != before {
        assert!(sandbox.ok("sessions undo s --yes").contains("Finished"));
    }
    assert_eq!(tree(&sandbox), before);
    sandbox.ok("sessions undo s --yes");
    assert_eq!(tree(&sandbox), after);
}

#[test]
fn a_turn_is_undone_alone_when_it_deletes_the_repository_or_the_clock_is_set_back() {
    for sets_clock_back in [false, true] {
        let sandbox = repository("");
        let agent = Agent::new(&sandbox, "s");
        agent.turn("echo 1 > first");
        if sets_clock_back {
            let store =
                rusqlite::Connection::open(sandbox.state_dir().join("sessions.db")).unwrap();
            let later = "UPDATE snapshots SET taken_at = taken_at + 7200000000; UPDATE session_events SET ts = ts + 7200000000";
            store.execute_batch(later).unwrap();
        }
        agent.turn(if sets_clock_back {
            "echo 1 > second"
        } else {
            "rm -rf .git; echo 1 > second"
        });
        let said = sandbox.ok("sessions undo s --yes");
        assert_eq!(here(&sandbox, "echo *"), "a first\n");
        assert_eq!(said.contains(".git"), !sets_clock_back, "{said}");
    }
}

#[test]
fn any_version_can_be_restored_after_later_turns() {
    let sandbox = repository("echo .env > .gitignore; echo K=plum > .env; chmod 600 .env");
    let agent = Agent::new(&sandbox, "s");
    agent.turn("echo K=2 > .env; echo 2 > a");
    agent.turn("echo 3 > a; echo made > new");
    sandbox.ok("sessions undo s --yes");
    agent.turn("echo 4 > a; rm .env");
    assert!(!sandbox.ok("sessions diff s").contains("plum"));

    sandbox.feed("sessions restore s new", "n\n").fails(1, "nothing was changed");
    here(&sandbox, "mkdir in; cd in; sb sessions restore s ../new a --yes");
    assert_eq!(here(&sandbox, "cat new a"), "made\n2\n");
    let listed = sandbox.json("sessions restore s --list")["versions"].take();
    let mut contents = Vec::new();
    for version in listed.as_array().unwrap() {
        sandbox
            .ok(&format!("sessions restore s {} --from {} --yes", version["path"], version["seq"]));
        contents.push(here(&sandbox, &format!("cat {}", version["path"])));
    }
    assert_eq!(contents.concat(), "K=2\nK=plum\n4\n3\n1\n");
    assert_eq!(here(&sandbox, "stat -c %a .env"), "600\n");
    sandbox.run("sessions restore s never --yes").fails(1, "holds never");
}

#[test]
fn it_follows_the_agent_into_a_worktree() {
    let sandbox = repository("");
    let mut agent = Agent::new(&sandbox, "s");
    agent.prompt();
    agent.run("git worktree add -q .claude/worktrees/night; git worktree add -q ../beside");
    agent.run("cd ../beside && sed -i s/1/2/ a");
    agent.folder = "p/.claude/worktrees/night";
    agent.write("made", "1");
    agent.stop();
    assert_eq!(owners(&sandbox, "s"), ["a agent", "made agent"]);
    sandbox.ok("sessions undo s --yes");
    assert_eq!(here(&sandbox, "cat ../beside/a; ls .claude/worktrees/night"), "1\na\n");
}

#[test]
fn last_is_this_projects_and_the_question_names_it() {
    let sandbox = repository("");
    shell(&sandbox, "git clone -q p other; mkdir p/deep");
    Agent::new(&sandbox, "in-shop").turn("echo 2 > a");
    Agent { folder: "other", ..Agent::new(&sandbox, "later") }.turn("echo 2 > a");
    let said = here(&sandbox, "cd deep; echo y | sb sessions undo last");
    let question = said.lines().find(|line| line.contains("[y/N]")).unwrap();
    assert!(question.contains("in-shop"), "{question}");
    assert!(question.contains(sandbox.path("p").to_str().unwrap()), "{question}");
    assert_eq!(here(&sandbox, "cat a ../other/a"), "1\n2\n");
    assert_eq!(sandbox.json("health last")["session_id"], "later");
}

/// The store has three turns in `/srv/shop`, and an undo of the third.
#[test]
fn turns_of_the_second_format_are_shown_and_undone() {
    let sandbox = repository("mkdir app; echo 1 > app/a; seq 1 9 > long");
    here(&sandbox, "chmod 640 long");
    let before = tree(&sandbox);
    here(&sandbox, "sed -i 's/^2$/two/' long; mkdir new; echo n > new/n; rm app/a; chmod 750 long");
    let recorded = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stores/2/turns");
    sandbox.copy(&recorded, ".local/state/sb-cockpit");
    let store = rusqlite::Connection::open(sandbox.state_dir().join("sessions.db")).unwrap();
    for (table, column) in [("session_events", "payload"), ("snapshots", "top")] {
        let sql = format!("UPDATE {table} SET {column} = replace({column}, '/srv/shop', ?)");
        store.execute(&sql, [sandbox.path("p").to_str()]).unwrap();
    }
    drop(store);
    assert_eq!(sandbox.json("health job")["changes"]["files"], 3);
    assert_eq!(owners(&sandbox, "job"), ["app/a agent", "long agent", "new/n agent"]);
    assert_eq!(sandbox.json("sessions diff job --turn 3")["files"][0]["path"], "third");
    sandbox.ok("sessions undo job --yes");
    assert_eq!(here(&sandbox, "cat third"), "x\n");
    sandbox.ok("sessions undo job --turn 1 --yes");
    assert_eq!(tree(&sandbox), before);
}

#[test]
#[ignore = "needs the real agent"]
fn real_claude_is_followed_into_its_worktree_and_loses_no_ignored_file() {
    let step = |tool| json!({"tools": [tool], "usage": [9, 1, 0, 0]});
    let steps = [
        step(json!({"shell": "git mv app web"})),
        step(json!({"raw": "EnterWorktree", "args": {"name": "night"}})),
        step(json!({"shell": "echo made > new"})),
        json!({"text": "Done.", "usage": [9, 1, 0, 0]}),
    ];
    let scenario = json!({"runs": [{"prompt": "Go.", "steps": steps}]});
    let before = "git init -q; mkdir app; echo 1 > app/a; echo /app/.env > .gitignore; echo K=1 > app/.env; git add .
        git -c user.name=t -c user.email=t@localhost commit -qm first; $SB hooks install claude --yes";
    let sb = crate::support::SB;
    let during = format!(
        "while kill -0 $RIG_AGENT_PID 2>/dev/null; do sleep 0.2; done
         {sb} --json sessions diff last > ~/diff; {sb} sessions undo last --yes >&2; cat app/.env > ~/state; ls . .claude/worktrees/night >> ~/state"
    );
    let mut rig = Rig::start("claude", &scenario.to_string(), before, &["--during", &during]);
    rig.finish();
    assert!(rig.sandbox.read("diff").contains("+made"), "{}", rig.sandbox.read("diff"));
    let state = rig.sandbox.read("state");
    assert!(
        state.starts_with("K=1\n") && !state.contains("web") && !state.contains("new"),
        "{state}"
    );
}

#[test]
fn what_a_runs_own_line_would_destroy_is_copied_first() {
    for line in ["rm -rf data", "sh -c 'git clean -fdxq'", "sh -c 'echo x > .env'", "cp a .env"] {
        let sandbox = repository(
            "printf 'data\\n.env\\n' > .gitignore; mkdir data; echo 1 > data/x; echo A > .env",
        );
        let before = tree(&sandbox);
        here(&sandbox, &format!("sb run --session job -- {line}"));
        assert_ne!(tree(&sandbox), before);
        sandbox.ok("sessions undo job --yes");
        assert_eq!(tree(&sandbox), before, "{line}");
    }
}

#[test]
fn an_edit_that_a_forced_checkout_overwrote_is_said_to_be_restorable() {
    let sandbox = repository("echo 1 > b");
    here(
        &sandbox,
        "git checkout -qb other; echo 2 | tee a b; git commit -qam two; git checkout -q main; echo mine > a",
    );
    here(&sandbox, "sb run --session job -- git checkout -qf other");
    let said = sandbox.ok("sessions undo job --yes");
    assert!(said.contains("restore` has what was there before: a."), "{said}");
    assert!(!said.contains("further back"), "{said}");
    let listed = sandbox.json("sessions restore job a --list");
    assert_eq!(listed["versions"].as_array().unwrap().len(), 1, "{listed}");
    sandbox.ok("sessions restore job a --yes");
    assert_eq!(sandbox.read("p/a"), "mine\n");
}
