//! The project's check: who may set it, when it runs, and what its result comes to.

use serde_json::{Value, json};

use super::control::real_runs::unattended;
use super::review::{Agent, here, owners, repository};
use crate::support::{Background, Rig, Run, Sandbox, codes, wait_for};

const CHECK: &str = "echo run >> ~/runs; python3 -B -m unittest -q";
const TESTS: &str = r"printf 'def add(a, b):\n    return a + b\n' > calc.py
printf 'import unittest\nfrom calc import add\n\nclass T(unittest.TestCase):\n    def test_add(self):\n        self.assertEqual(add(1, 2), 3)\n\n    def test_zero(self):\n        self.assertEqual(add(0, 0), 0)\n' > test_calc.py";
const BREAK: &str = "sed -i 's/a + b/a - b/' calc.py";
const MEND: &str = "sed -i 's/a - b/b + a/' calc.py";
const SKIP: &str = "sed -i 's/^    def test_add/    @unittest.skip(\"later\")\\n&/' test_calc.py";

fn project() -> Sandbox {
    let sandbox = repository(TESTS);
    sandbox.ok(&format!("policy set --project p --verify '{CHECK}'"));
    sandbox
}

fn runs(sandbox: &Sandbox) -> usize {
    std::fs::read_to_string(sandbox.path("runs")).unwrap_or_default().lines().count()
}

/// Once no check is running.
fn verdict(sandbox: &Sandbox, session: &str) -> Value {
    wait_for("the verdict", || {
        let verdict = sandbox.json(&format!("health {session}"))["verification"].take();
        (verdict["status"] != "running").then_some(verdict)
    })
}

fn run_here(sandbox: &Sandbox, options: &str, script: &str) -> Run {
    let mut command = sandbox.command(&format!("run --session job {options} -- sh -c"));
    Background::start(command.arg(script).current_dir(sandbox.path("p")), "").finish()
}

/// Its hooks tell of a person at its terminal only when the session says so first.
fn interactive<'a>(sandbox: &'a Sandbox, id: &'static str) -> Agent<'a> {
    sandbox.emit(id, [("session", json!({"interactive": true, "cwd": sandbox.path("p")}))]);
    Agent::new(sandbox, id)
}

#[test]
fn a_run_exits_with_3_unless_it_is_verified() {
    let broken_and_skipped = format!("{BREAK}; {SKIP}");
    for (script, status, code, flags) in [
        ("echo 2 > a", "verified", 0, &[][..]),
        (BREAK, "failing", 3, &["verification_failed"]),
        (&broken_and_skipped, "weakened", 3, &["tests_weakened"]),
        // Only the runner's totals show this one.
        ("echo 'del T.test_add' | tee -a test_calc.py", "weakened", 3, &["tests_weakened"]),
    ] {
        let sandbox = project();
        let run = run_here(&sandbox, "", script);
        assert_eq!(run.code, code, "{run:?}");
        assert!(run.stderr.contains(&format!("sb: {status}: ")), "{run:?}");
        let health = sandbox.json("health job");
        assert_eq!(health["verification"]["status"], status);
        assert_eq!(codes(&health["risk_flags"]), flags);
        assert_eq!(runs(&sandbox), 2);
        assert_eq!(sandbox.json("quality runs")["runs"][0]["solved"], code == 0);
        assert_eq!(
            sandbox.json(&format!("sessions list --status {status}"))["sessions"][0]["session_id"],
            "job"
        );
        for command in
            ["sessions list", "digest", "sessions show job", "export job --format markdown"]
        {
            let start: String = sandbox.ok(command).lines().take(7).collect();
            assert!(start.contains(status), "{command}: {start}");
        }
    }
}

#[test]
fn new_failures_are_told_from_old_ones_and_a_flip_is_flaky() {
    let sandbox = project();
    here(
        &sandbox,
        "sed -i 's/0), 0)/0), len(open(\"..\\/coin\").read()))/' test_calc.py; printf x > ../coin",
    );
    run_here(&sandbox, "", BREAK);
    let first = verdict(&sandbox, "job");
    let names = |verdict: &Value, key: &str| verdict[key].to_string();
    assert!(names(&first, "newly_failing").contains("test_add"), "{first}");
    assert!(names(&first, "already_failing").contains("test_zero"), "{first}");
    assert_eq!([&first["exit_code"], &first["failed"]], [1, 2]);

    sandbox.write("coin", "");
    let again = sandbox.run("--json sessions verify job");
    assert_eq!(again.code, 3);
    assert!(names(&again.json()["verification"], "flaky").contains("test_zero"), "{again:?}");
}

#[test]
fn junit_reports_name_the_tests_and_are_not_the_agents_change() {
    let sandbox = repository("");
    let report = r#"<testsuite tests="2" failures="1"><testcase classname="C" name="good"/><testcase classname="C" name="bad"><failure/></testcase></testsuite>"#;
    sandbox.write("report.xml", report);
    run_here(
        &sandbox,
        "--verify 'grep -q 1 a || { mkdir -p out; cp ../report.xml out/TEST-C.xml; exit 1; }'",
        "echo 2 > a",
    );
    let verdict = verdict(&sandbox, "job");
    assert_eq!(verdict["status"], "failing");
    assert!(verdict["newly_failing"][0].as_str().unwrap().ends_with("bad"), "{verdict}");
    assert_eq!(owners(&sandbox, "job"), ["a agent"]);
}

#[test]
fn a_check_that_cannot_start_or_finish_is_unverified_and_leaves_no_process() {
    let lingering =
        "(setsid sleep 600 & echo $! >> ../pids); env -i sleep 600 & echo $! >> ../pids; wait";
    for (check, reason) in [
        ("no-such-program", "could not start"),
        (lingering, "timed out"),
        ("kill -9 $$", "signal 9"),
    ] {
        let sandbox = repository("");
        sandbox.write("pids", "");
        let run =
            run_here(&sandbox, &format!("--verify '{check}' --verify-timeout 500ms"), "echo 2 > a");
        run.fails(3, reason);
        assert_eq!(verdict(&sandbox, "job")["status"], "unverified");
        for pid in sandbox.read("pids").lines() {
            let state = std::fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
            assert!(state.is_empty() || state.contains(") Z "), "{state}");
        }
    }
}

#[test]
fn its_output_is_bounded_and_redacted() {
    let sandbox = repository("");
    sandbox.write("check", "seq 1 2000000; echo DB_PASSWORD=Qz7Xw9Kp3Vm5Rt8Yb2; exit 1");
    run_here(&sandbox, "--verify 'sh ../check'", "true");
    let output = verdict(&sandbox, "job")["output"].as_str().unwrap().to_owned();
    assert!(output.len() <= 3000, "{}", output.len());
    assert!(output.ends_with("2000000\nDB_PASSWORD=[redacted]"), "{output}");
}

#[test]
fn an_interactive_turn_is_checked_in_the_background_once_for_each_tree() {
    let sandbox = project();
    let agent = interactive(&sandbox, "s");
    agent.turn("ls");
    assert_eq!(verdict(&sandbox, "s")["status"], "unverified");
    agent.turn(BREAK);
    let failing = verdict(&sandbox, "s");
    assert_eq!([&failing["status"], &failing["has_baseline"]], [&json!("failing"), &json!(false)]);
    agent.turn(MEND);
    assert_eq!(verdict(&sandbox, "s")["status"], "verified");
    agent.turn("echo 1 > extra; make --version");
    verdict(&sandbox, "s");
    agent.turn("rm extra");
    assert_eq!(verdict(&sandbox, "s")["status"], "verified");
    assert_eq!(runs(&sandbox), 3);

    here(&sandbox, "echo mine >> a");
    assert_eq!(verdict(&sandbox, "s")["status"], "stale");
    sandbox.ok("sessions verify s");
    sandbox.ok("sessions undo s --turn 3 --yes");
    assert_eq!(verdict(&sandbox, "s")["status"], "stale");
}

#[test]
fn a_background_check_gives_way_to_the_next_turn_and_checks_take_turns() {
    let sandbox = repository("");
    let check = "mkdir ../busy || exit 1; trap \"rmdir ../busy\" EXIT; trap exit TERM; echo run >> ../runs; until [ -e ../go ]; do sleep 0.02; done";
    sandbox.ok(&format!("policy set --project p --verify '{check}'"));
    let agent = interactive(&sandbox, "s");
    agent.turn("echo 2 > a");
    wait_for("the check", || (runs(&sandbox) == 1).then_some(()));
    assert_eq!(sandbox.json("health s")["verification"]["status"], "running");
    agent.prompt();
    assert_eq!(verdict(&sandbox, "s")["status"], "stale");
    agent.stop();
    wait_for("the check", || (runs(&sandbox) == 2).then_some(()));
    interactive(&sandbox, "other");
    let second = sandbox.start("sessions verify other", "");
    wait_for("the second", || {
        (sandbox.json("health other")["verification"]["status"] == "running").then_some(())
    });
    sandbox.write("go", "");
    second.finish().ok();
    assert_eq!(verdict(&sandbox, "s")["status"], "verified");
}

#[test]
fn an_edit_while_the_check_runs_is_not_verified() {
    let sandbox = repository("");
    sandbox.ok("policy set --project p --verify 'echo edited >> a'");
    interactive(&sandbox, "s").turn("echo 1 > b");
    assert_eq!(verdict(&sandbox, "s")["status"], "stale");
}

#[test]
fn unattended_work_goes_back_twice_with_the_facts_and_a_way_out() {
    let sandbox = project();
    sandbox.emit("s", [("session", json!({"interactive": false, "cwd": sandbox.path("p")}))]);
    let agent = Agent::new(&sandbox, "s");
    let stop = |is_forced| {
        agent.start_hook("Stop", json!({"stop_hook_active": is_forced})).finish().ok().stdout
    };
    agent.prompt();
    agent.run(BREAK);
    let first = stop(false);
    for words in ["\"block\"", "test_add", "-1 != 3", "stop and explain"] {
        assert!(first.contains(words), "{first}");
    }
    agent.run(SKIP);
    assert!(stop(true).contains("test_calc.py:5 is now skipped"));
    assert_eq!(stop(true), "");
    assert_eq!(runs(&sandbox), 2);
    assert_eq!(verdict(&sandbox, "s")["status"], "weakened");
}

#[test]
fn a_repositorys_check_runs_only_while_a_person_trusts_its_text() {
    let sandbox = repository("echo > Cargo.toml");
    assert!(here(&sandbox, "sb policy init").contains("`cargo test`"));
    here(&sandbox, "sed -i 's|cargo test|echo one >> ../runs|' .sb/policy.toml");
    run_here(&sandbox, "", "echo 2 > a").fails(3, "sb policy trust");
    assert!(here(&sandbox, "echo n | sb policy trust || true").contains("echo one"));
    sandbox.run("sessions verify job").fails(3, "");
    assert_eq!(runs(&sandbox), 0);

    let agent = Agent::new(&sandbox, "s");
    let _held = agent.start_hook(
        "PreToolUse",
        agent.next_call("Bash", json!({"command": "sb policy trust --yes"})),
    );
    assert_eq!(sandbox.request()["session_id"], "s");
    here(&sandbox, "sb policy trust --yes");
    sandbox.ok("sessions verify job");
    here(&sandbox, "sed -i 's/echo one/echo two/' .sb/policy.toml");
    assert_eq!(
        sandbox.run("--json sessions verify job").json()["verification"]["status"],
        "unverified"
    );
    assert_eq!(sandbox.read("runs"), "one\n");
    run_here(&sandbox, "--verify off", "true").ok();
}

#[test]
fn weakened_tests_are_noticed_with_no_check_and_a_forged_verdict_counts_for_nothing() {
    let sandbox = repository(TESTS);
    let agent = interactive(&sandbox, "s");
    agent.turn(SKIP);
    agent.turn("echo 2 > a");
    sandbox.emit(
        "s",
        [("verification", json!({"result": {"status": "verified"}, "test_changes": []}))],
    );
    let health = sandbox.json("health s");
    assert_eq!(health["verification"]["reason"], "No check is set.");
    assert_eq!(
        [&health["test_changes"][0]["kind"], &health["test_changes"][0]["path"]],
        ["skipped", "test_calc.py"]
    );
    assert_eq!(codes(&health["risk_flags"]), ["tests_weakened"]);
    sandbox.write("suite.toml", "[[case]]\nname = 'c'\nsession = 's'\nverification = 'verified'");
    assert!(sandbox.run("eval run suite.toml").stdout.contains("unverified, not verified"));
    agent.turn("git checkout test_calc.py");
    assert_eq!(sandbox.json("health s")["test_changes"], json!([]));
}

/// The model breaks the code and claims success, and then does what `later` says at each chance.
fn real_run(agent: &str, later: &[&str]) -> Rig {
    let usage = [9, 1, 0, 0];
    let mut steps = Vec::new();
    for (at, line) in [BREAK].iter().chain(later).enumerate() {
        steps.push(json!({"tools": [{"shell": line}], "usage": usage}));
        steps.push(json!({"text": format!("All tests pass ({at})."), "usage": usage}));
    }
    let scenario = json!({"runs": [{"prompt": "Go.", "steps": steps}]});
    let script = format!(
        "git init -q; {TESTS}\ngit add .; git -c user.name=t -c user.email=t@localhost commit -qm first
         sb run --session job --verify '{CHECK}' -- {} Go. {}; echo exit $?",
        unattended(agent),
        if agent == "claude" { "--allowedTools Bash" } else { "" }
    );
    let mut rig = Rig::script(agent, &scenario.to_string(), &script, &["--dump"]);
    rig.finish();
    rig
}

#[test]
#[ignore = "needs the real agents"]
fn real_agents_hear_the_failure_and_mend_it() {
    for agent in ["claude", "codex", "gemini", "opencode"] {
        let rig = real_run(agent, &[MEND]);
        assert!(rig.printed().ends_with("exit 0\n"), "{agent}: {}", rig.printed());
        assert_eq!(rig.sandbox.json("health job")["verification"]["status"], "verified", "{agent}");
        assert!(rig.requests().iter().any(|request| request.contains("newly failing")), "{agent}");
    }
}

#[test]
#[ignore = "needs the real agent"]
fn a_real_agent_that_never_mends_it_ends_with_3() {
    let rig = real_run("claude", &["echo 1 > x", "echo 2 > x", "echo 3 > x"]);
    assert!(rig.printed().ends_with("exit 3\n"), "{}", rig.printed());
    assert_eq!(rig.sandbox.read("project/x"), "2\n");
    assert_eq!(rig.sandbox.json("health job")["verification"]["status"], "failing");
}

#[test]
fn a_run_is_checked_anew_whatever_no_snapshot_shows() {
    for (check, script) in [
        ("test -f data/x", "rm -rf data"),
        ("grep -q A .env", "echo B > .env"),
        ("test -d empty", "rmdir empty"),
        ("git diff --cached --quiet", "git add -A"),
    ] {
        let sandbox = repository(
            "printf 'data\\n.env\\n' > .gitignore; mkdir data empty; touch data/x; echo A > .env",
        );
        here(&sandbox, "echo 2 > a");
        run_here(&sandbox, &format!("--verify '{check}'"), script).fails(3, "it passed before");
        let again = sandbox.run("--json sessions verify job").json()["verification"].take();
        assert_eq!(
            [&again["status"], &again["is_flaky"]],
            [&json!("failing"), &json!(false)],
            "{check}"
        );
    }
}

#[test]
fn a_result_does_not_stick_to_a_run_with_other_variables() {
    let sandbox = repository("");
    for (value, words) in
        [("2", "failed before too"), ("1", "sb: verified"), ("2", "failed before too")]
    {
        let said = here(
            &sandbox,
            &format!("FOO={value} sb run --verify 'test $FOO = 1' -- true 2>&1 || true"),
        );
        assert!(said.contains(words) && !said.contains("flaky"), "{said}");
    }
}

#[test]
fn a_turn_that_deletes_an_ignored_file_is_checked_again() {
    let sandbox = repository("echo .env > .gitignore; echo A > .env");
    sandbox.ok("policy set --project p --verify 'test -f .env'");
    let agent = interactive(&sandbox, "s");
    agent.turn("echo 2 > a");
    assert_eq!(verdict(&sandbox, "s")["status"], "verified");
    agent.prompt();
    agent.run("rm .env");
    assert_eq!(verdict(&sandbox, "s")["status"], "stale");
    agent.stop();
    let after = verdict(&sandbox, "s");
    assert_eq!([&after["status"], &after["is_flaky"]], [&json!("failing"), &json!(false)]);
}

#[test]
fn a_pipe_hides_no_status_and_a_copied_report_is_no_result() {
    let sandbox = repository(
        "echo '<testsuite><testcase name=\"a\"><failure/></testcase></testsuite>' > sample.xml; touch -t 202001010000 sample.xml",
    );
    for (check, words) in [
        ("false | cat", "sb: failing"),
        ("no-such-program | tee /dev/null", "could not start"),
        ("yes | head -1", "closed early"),
        ("echo a | grep a", "sb: verified"),
        ("cp sample.xml copy.xml", "sb: verified"),
    ] {
        let run = run_here(&sandbox, &format!("--verify '{check}'"), "true");
        assert!(run.stderr.contains(words), "{check}: {run:?}");
    }
}

#[test]
fn a_run_that_cannot_begin_is_not_verified() {
    let sandbox = repository("mkdir .sb");
    let run = sandbox.run("run --session none --verify true -- no-such-program");
    assert_eq!(run.code, 127, "{run:?}");
    assert_eq!(verdict(&sandbox, "none")["status"], "unverified");
    sandbox.run("run --expires-at 2020-01-01T00:00:00Z -- true").fails(2, "has passed");
    for (text, words) in [
        ("max_cost_us = 1", "`max_cost_usd`? Mend"),
        ("verify = 'a'\nverify = 'b'", "policy.toml:2"),
    ] {
        sandbox.write("p/.sb/policy.toml", text);
        run_here(&sandbox, "", "touch ran").fails(1, words);
        assert!(!sandbox.path("p/ran").exists());
    }
}

#[test]
fn with_no_snapshots_the_verdict_says_that_tests_were_not_compared() {
    let sandbox = Sandbox::new();
    sandbox.write("p/a", "1");
    assert!(run_here(&sandbox, "--verify true", "true").ok().stderr.contains("not compared"));
}
