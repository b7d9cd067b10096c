//! `sb eval`.

use serde_json::json;

use super::runs::{example, healthy, import, step, trajectory};
use crate::support::Sandbox;

#[test]
fn the_example_suite_passes() {
    assert!(
        Sandbox::new()
            .ok(&format!("eval run {}", example("suite.toml")))
            .ends_with("1 passed, 0 failed, 0 regressed.\n")
    );
}

#[test]
fn every_expectation_can_fail_and_says_why() {
    let sandbox = Sandbox::new();
    let long_command = format!("echo {}; git push --force", "x".repeat(900));
    let mut steps = vec![step(&long_command, Err("rejected")); 3];
    steps.extend((0..6).map(|at| step(&format!("cat f{at}"), Ok(&at.to_string()))));
    import(&sandbox, [trajectory("one", "bot", steps)]);
    let expectations = "flags = ['cost_burn']\nno_flags = ['loop_warning']\ncalls = ['bash pytest']\nnever_calls = ['Bash git push']\n\
                        status = 'failed'\nheld = false\nmax_steps = 8\nmax_total_tokens = 899\nmax_failed_tool_calls = 2\nmax_cost_usd = 0.08";
    sandbox.write("suite.toml", format!("[[case]]\nname = 'all'\nsession = 'one'\n{expectations}"));
    let run = sandbox.run("--json eval run suite.toml");
    let failures = &run.json()["suites"][0]["cases"][0]["failures"];
    assert_eq!((run.code, failures.as_array().unwrap().len()), (3, 10), "{failures}");
    assert_eq!(failures[9], "$0.09 is over max_cost_usd $0.08.");
    assert!(
        sandbox.run("quality gate --all").stdout.contains("The eval suite suite failed 1 case.")
    );
}

#[test]
fn a_case_that_turns_is_a_regression_and_junit_keeps_text_as_text() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "evals/suite.toml",
        "[[case]]\nname = \"<b>\\\"&\\u001b\"\nfile = 'run.json'\nmax_steps = 3",
    );
    let result = |steps| {
        sandbox.write("evals/run.json", healthy("run", "bot", steps).to_string());
        let suite =
            &sandbox.run("--json eval run evals/suite.toml --junit out.xml").json()["suites"][0];
        ["failed", "regressions", "fixed"].map(|key| {
            suite[key].as_array().map_or_else(|| suite[key].clone(), |list| json!(list.len()))
        })
    };
    assert_eq!([result(3), result(4)], [[0, 0, 0], [1, 1, 0]]);
    let xml = sandbox.read("out.xml");
    assert!(xml.contains(r#"<testsuite name="suite" tests="1" failures="1" errors="0">"#), "{xml}");
    assert!(
        xml.contains(r#"name="&lt;b&gt;&quot;&amp;\u{1b}""#)
            && xml.contains(r#"<failure message="4 is over max_steps 3.">"#),
        "{xml}"
    );
    assert_eq!([result(4), result(2)], [[1, 0, 0], [0, 0, 1]]);
    assert_eq!(sandbox.json("eval list")["results"].as_array().unwrap().len(), 4);
    assert_eq!(sandbox.json("sessions list --all")["sessions"], json!([]));
}

#[test]
fn a_fault_in_a_suite_gets_its_line_and_a_fix() {
    let sandbox = Sandbox::new();
    for (line, words) in [
        (
            "never_call = ['x']",
            "s.toml:5: `never_call` is not a key here; did you mean `never_calls`?",
        ),
        (
            "flags = ['loop_warnin']",
            "s.toml:2: `loop_warnin` is not a flag; did you mean `loop_warning`?",
        ),
        ("", "s.toml:2: this case expects nothing"),
        ("file = 'a.json'", "s.toml:2: a case needs exactly one of"),
    ] {
        sandbox.write(
            "s.toml",
            format!("\u{feff}\r\n[[case]]\r\nname = 'a'\r\nsession = 'last'\r\n{line}"),
        );
        sandbox.run("eval run s.toml").fails(1, words);
    }
}

#[test]
fn a_command_runs_under_supervision_and_its_exit_is_its_outcome() {
    let sandbox = Sandbox::new();
    sandbox.write("evals/agent.sh", "echo working; exit $1");
    let case = |code| {
        format!(
            "[[case]]\nname = 'exits {code}'\ncommand = ['sh', 'agent.sh', '{code}']\nstatus = 'completed'\n"
        )
    };
    sandbox.write("evals/s.toml", case(0) + &case(7));
    let cases = &sandbox.run("--json eval run evals/s.toml").json()["suites"][0]["cases"];
    assert_eq!(
        json!([cases[0]["failures"], cases[1]["failures"]]),
        json!([[], ["It is failed, not completed."]])
    );
    let runs = &sandbox.json("quality runs")["runs"];
    assert_eq!(
        json!([runs[0]["solved"], runs[1]["solved"], runs[1]["outcome_source"]]),
        json!([false, true, "exit_status"])
    );
}

#[test]
fn never_calls_is_a_rule_for_any_agents_shell_and_fails_where_it_cannot_be_checked() {
    for (config, tool, key, command, code) in [
        ("", "exec_command", "cmd", "git -C shop push", 3),
        ("", "run_shell_command", "command", "git push", 3),
        ("", "exec_command", "cmd", "git status", 0),
        ("store_bodies = false", "exec_command", "cmd", "git status", 3),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write(".config/sb-cockpit/config.toml", config);
        sandbox.emit("s", [("tool_call", json!({"name": tool, "arguments": {key: command}}))]);
        sandbox.write(
            "suite.toml",
            "[[case]]\nname = 'push'\nsession = 's'\nnever_calls = ['Bash(git push*)']",
        );
        assert_eq!(sandbox.run("eval run suite.toml").code, code, "{config} {tool} {command}");
    }
}
