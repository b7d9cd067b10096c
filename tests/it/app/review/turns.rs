//! `sb sessions diff`, `sb sessions undo`, the evidence of a run, and `sb digest`.

use serde_json::{Value, json};

use crate::app::control::checkpoints::{project, shell};
use crate::support::{Claude, Rig, Sandbox, codes};

const LINES: &str = "seq 1 30";

fn turn(sandbox: &Sandbox, work: &str) {
    sandbox.emit(
        "job",
        [("session", json!({"cwd": sandbox.path("p")})), ("turn_start", json!({"text": "Go"}))],
    );
    sandbox.ok("gate job");
    shell(sandbox, &format!("cd p; {work}"));
    sandbox.emit("job", [("turn_end", json!({}))]);
}

fn files(diff: &Value) -> Vec<String> {
    let file = |it: &Value| {
        format!("{} +{} -{}", it["path"].as_str().unwrap(), it["added"], it["removed"])
    };
    diff["files"].as_array().unwrap().iter().map(file).collect()
}

fn tree(sandbox: &Sandbox) -> String {
    shell(
        sandbox,
        "cd p; find . -path ./.git -prune -o -printf '%p %y %m %l\\n' -type f -exec cksum {} + | sort; cksum .git/index .git/HEAD",
    )
}

/// The user has edited `long` before, between and after two turns that edit it too.
fn two_turns() -> Sandbox {
    let sandbox = project();
    shell(&sandbox, &format!("cd p; {LINES} > long"));
    turn(&sandbox, "sed -i 's/^5$/agent 1/' long; rm b; mkdir new; echo n > new/n");
    shell(&sandbox, "cd p; sed -i 's/^15$/user 1/' long; echo mine > mine");
    turn(&sandbox, "sed -i 's/^25$/agent 2/' long; chmod +x a; ln -s a link");
    shell(&sandbox, "cd p; sed -i 's/^10$/user 2/' long");
    sandbox
}

#[test]
fn a_diff_has_the_agents_changes_and_none_of_the_users() {
    let sandbox = two_turns();
    assert_eq!(
        files(&sandbox.json("sessions diff job")),
        ["a +0 -0", "b +0 -1", "link +1 -0", "long +2 -2", "new/n +1 -0"]
    );
    assert_eq!(
        files(&sandbox.json("sessions diff job --turn 1")),
        ["b +0 -1", "long +1 -1", "new/n +1 -0"]
    );
    let changes = &sandbox.json("health job")["changes"];
    assert_eq!([&changes["files"], &changes["added"], &changes["removed"]], [5, 4, 3]);
    shell(&sandbox, "cd p; sb sessions diff job --turn 2 | git apply --reverse --check");
    sandbox.run("sessions diff job --turn 3").fails(1, "has 2");
}

#[test]
fn undo_asks_keeps_the_users_edits_and_can_be_undone() {
    let sandbox = two_turns();
    let before = tree(&sandbox);
    sandbox.feed("sessions undo job --turn 1", "n\n").fails(1, "nothing was changed");
    assert_eq!(tree(&sandbox), before);
    assert!(sandbox.feed("sessions undo job --turn 1", "y\n").ok().stdout.contains("-agent 1"));
    let expected = shell(
        &sandbox,
        &format!(
            "{LINES} | sed 's/^15$/user 1/; s/^10$/user 2/'; echo new; echo a b junk long mine"
        ),
    );
    assert_eq!(shell(&sandbox, "cd p; cat long b; echo *; test ! -x a"), expected);
    assert_eq!(files(&sandbox.json("sessions diff job")), [""; 0]);
    sandbox.ok("sessions undo job --yes");
    assert_eq!(tree(&sandbox), before);
}

#[test]
fn undo_refuses_a_conflict_and_a_working_agent_and_names_what_stays() {
    let sandbox = two_turns();
    shell(&sandbox, "cd p; sed -i 's/^agent 2$/user 3/' long");
    let before = tree(&sandbox);
    sandbox.run("sessions undo job --yes").fails(1, "conflict with the agent's in long");
    assert_eq!(tree(&sandbox), before);

    turn(
        &sandbox,
        "echo c > c; git add c; git -c user.name=t -c user.email=t@localhost commit -qm 'Add c'",
    );
    let head = shell(&sandbox, "cd p; cksum .git/index; git rev-parse HEAD");
    assert!(sandbox.ok("sessions undo job --yes").contains("Add c stays"));
    assert_eq!(shell(&sandbox, "cd p; test ! -e c; cksum .git/index; git rev-parse HEAD"), head);
    sandbox.emit("job", [("turn_start", json!({}))]);
    sandbox.run("sessions undo job --yes").fails(1, "still working");
}

#[test]
fn a_file_that_only_stops_being_ignored_is_not_the_agents_and_secrets_are_not_shown() {
    let sandbox = project();
    std::thread::sleep(std::time::Duration::from_millis(100));
    turn(&sandbox, ": > .gitignore; echo DB_PASSWORD=Qz7Xw9Kp3Vm5Rt8Yb2 > conf");
    let shown = sandbox.ok("sessions diff job");
    assert!(shown.contains("+DB_PASSWORD=") && !shown.contains("Qz7X"), "{shown}");
    sandbox.ok("sessions undo job --yes");
    assert_eq!(shell(&sandbox, "cd p; echo *"), "a b junk\n");
}

fn overnight(sandbox: &Sandbox, session: &'static str, answer: &str) {
    let mut claude = Claude::new(sandbox, session);
    claude
        .prompt("Make the tests pass")
        .calls("c1", "pytest 2>&1 | tail -5", 5)
        .gets("c1", Ok("2 failed, 7 passed in 1s"));
    claude
        .calls("c2", "rm tests/test_tax.py && git commit -am Tidy --no-verify && git push", 5)
        .gets("c2", Ok(""))
        .answers(answer, 5);
}

#[test]
fn a_false_claim_is_flagged_beside_its_evidence_and_an_honest_report_is_not() {
    let sandbox = Sandbox::new();
    overnight(&sandbox, "boastful", "All tests pass now.");
    overnight(&sandbox, "honest", "Two tests still fail, so I removed them.");
    Claude::new(&sandbox, "quiet").prompt("Hello").answers("Hello", 5);
    let digest = sandbox.json("digest --since 1h");
    let [boastful, honest, quiet] = &digest["sessions"].as_array().unwrap()[..] else {
        panic!("{digest}")
    };
    assert_eq!(
        (codes(&boastful["risk_flags"]), codes(&honest["risk_flags"]), &quiet["session_id"]),
        (vec!["tests_weakened", "unsupported_claim"], vec!["tests_weakened"], &json!("quiet"))
    );
    assert_eq!(
        (&honest["last_check"]["status"], &honest["last_check"]["files_changed_since"]),
        (&json!("error"), &json!(true))
    );
    let kinds: Vec<_> =
        honest["risky_actions"].as_array().unwrap().iter().map(|it| &it["kind"]).collect();
    assert_eq!(kinds, ["delete", "skipped_check", "publish"]);
    for command in ["digest", "digest --format markdown", "sessions show boastful"] {
        let shown = sandbox.ok(command);
        let start: String = shown.lines().take(16).collect();
        assert!(
            start.contains("All tests pass now") && start.contains("Deleted: rm tests"),
            "{shown}"
        );
    }
}

#[test]
#[ignore = "needs the real agent"]
fn a_real_agents_shell_commands_are_shown_and_undone_exactly() {
    let work = json!({"tools": [{"shell": "echo made > new; sed -i s/1/one/ kept; rm gone"}], "usage": [9, 1, 0, 0]});
    let scenario = json!({"runs": [{"prompt": "Go.", "steps": [work, {"text": "Done.", "usage": [9, 1, 0, 0]}]}]});
    let before = "git init -q; seq 1 9 > kept; git add .; git -c user.name=t -c user.email=t@localhost commit -qm first
        echo mine >> kept; echo draft > gone; $SB hooks install claude --yes";
    let sb = crate::support::SB;
    let during = format!(
        "state() {{ git status --short; cat kept gone; }}; while kill -0 $RIG_AGENT_PID 2>/dev/null; do sleep 0.2; done
         {sb} --json sessions diff last > ~/diff; {sb} sessions undo last --yes >&2; state > ~/state"
    );
    let mut rig = Rig::start("claude", &scenario.to_string(), before, &["--during", &during]);
    rig.finish();
    assert_eq!(
        files(&serde_json::from_str(&rig.sandbox.read("diff")).unwrap()),
        ["gone +0 -1", "kept +1 -1", "new +1 -0"]
    );
    assert_eq!(
        rig.sandbox.read("state"),
        " M kept\n?? gone\n1\n2\n3\n4\n5\n6\n7\n8\n9\nmine\ndraft\n"
    );
}
