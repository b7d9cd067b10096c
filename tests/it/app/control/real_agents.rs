//! The real agent CLIs, held by their real hooks, and decided in the real cockpit.

use std::time::Duration;

use serde_json::{Value, json};

use crate::support::{Rig, SB, Terminal, codes, wait_for};

/// Long enough for an agent that was not held to take its next step.
const LINGER: Duration = Duration::from_secs(3);

/// Each response uses 1,000 tokens and makes the next file.
fn making(files: &[&str]) -> String {
    let step = |file| json!({"tools": [{"shell": format!("touch {file}")}], "usage": [900, 100, 0, 0], "gap": 0.1});
    let steps: Vec<_> =
        files.iter().map(step).chain([json!({"text": "Done.", "usage": [9, 1, 0, 0]})]).collect();
    json!({"runs": [{"prompt": "Make the files.", "steps": steps}]}).to_string()
}

fn start(agent: &str, scenario: &str, limits: &str, options: &[&str]) -> Rig {
    Rig::start(
        agent,
        scenario,
        &format!("$SB hooks install {} --yes {limits}", agent.trim_end_matches('2')),
        options,
    )
}

fn responses(rig: &Rig) -> usize {
    rig.served().iter().filter(|served| served["lane"] != "side").count()
}

/// Waits for a hold other than `earlier`, and checks that the agent then does nothing.
fn held(rig: &Rig, cockpit: &mut Terminal, earlier: &Value) -> Value {
    let id = wait_for("a new request", || {
        Some(rig.sandbox.request()["request_id"].clone()).filter(|id| id != earlier)
    });
    cockpit.expect(id.as_str().unwrap()).expect("is held");
    let done = || (responses(rig), ["one", "two", "three"].map(|file| rig.made(file)));
    let before = done();
    std::thread::sleep(LINGER);
    assert_eq!(done(), before);
    id
}

fn approving_holds_again_at_the_raised_limit_and_then_finishes(agent: &str) {
    let mut rig = start(agent, &making(&["one", "two", "three"]), "--max-total-tokens 1000", &[]);
    let mut cockpit = Terminal::open(&rig.sandbox, "tui");
    let first = held(&rig, &mut cockpit, &Value::Null);
    assert!(!rig.made("two") && responses(&rig) == 1, "{:?}", rig.served());
    cockpit.press("a");
    held(&rig, &mut cockpit, &first);
    assert!(!rig.made("three"));
    rig.sandbox.ok("approvals approve last --max-total-tokens 9000");
    assert_eq!(rig.finish()["steps_left"], 0);
    assert!(rig.made("three"));
}

/// Each response costs well over a dollar, whatever the model.
fn dear(steps: &[Value]) -> String {
    let steps = steps.iter().cloned().map(|mut step| {
        step["usage"] = json!([900, 400_000, 0, 0]);
        step
    });
    json!({"runs": [{"prompt": "Make the files.", "steps": Vec::from_iter(steps)}]}).to_string()
}

fn a_dollar_holds(agent: &str, options: &[&str]) {
    let touch = |file: &str| json!({"tools": [{"shell": format!("touch {file}")}], "gap": 0.1});
    let scenario = dear(&[touch("one"), touch("two"), touch("three"), json!({"text": "Done."})]);
    let mut rig = start(agent, &scenario, "--max-cost-usd 1", options);
    let mut cockpit = Terminal::open(&rig.sandbox, "tui");
    let first = held(&rig, &mut cockpit, &Value::Null);
    assert!(
        responses(&rig) == 1 && codes(&rig.sandbox.request()["breaches"]) == ["cost_budget"],
        "{:?}",
        rig.served()
    );
    cockpit.press("a");
    held(&rig, &mut cockpit, &first);
    cockpit.press("d").expect("Reason:").press("enough\r");
    assert_eq!(rig.finish()["steps_left"], 2);
    assert!(rig.made("one") && !rig.made("three"));
}

fn a_dollar_holds_its_own_default_model(agent: &str) {
    a_dollar_holds(agent, if agent == "claude" { &["--model", "default"] } else { &[] });
}

fn a_dollar_holds_a_model_newer_than_the_table(agent: &str) {
    a_dollar_holds(
        agent,
        &["--model", if agent == "claude" { "claude-opus-19" } else { "gpt-19" }],
    );
}

/// Held within one response, and over once that is denied.
fn turns_with_no_call_are_held(agent: &str, scenario: &str, before: &str, options: &[&str]) {
    let before = format!("{before} $SB hooks install {agent} --yes --max-cost-usd 1");
    let rig = Rig::start(agent, scenario, &before, options);
    let mut cockpit = Terminal::open(&rig.sandbox, "tui");
    held(&rig, &mut cockpit, &Value::Null);
    let so_far = responses(&rig);
    assert!(so_far <= 2, "{:?}", rig.served());
    cockpit.press("d").expect("Reason:").press("enough\r").expect("paused");
    std::thread::sleep(LINGER);
    assert_eq!(responses(&rig), so_far);
    rig.sandbox.write("over", "");
    { rig }.finish();
}

#[test]
#[ignore = "needs the real Claude Code"]
fn a_continuation_that_another_hook_forces_is_held() {
    let scenario = dear(&Vec::from_iter((0..8).map(|at| json!({"text": format!("Answer {at}.")}))));
    let forces = json!({"type": "command", "command": r#"echo '{"decision": "block", "reason": "Go on."}'"#});
    // Less, or it would compact, which takes responses of its own.
    let scenario = scenario.replace("400000", "80000");
    let settings = json!({"hooks": {"Stop": [{"hooks": [forces]}]}}).to_string();
    turns_with_no_call_are_held("claude", &scenario, "", &["--settings", &settings]);
}

#[test]
#[ignore = "needs the real Codex"]
fn a_goal_is_held_once_a_new_user_has_trusted_the_hooks() {
    let mut scenario: Value = serde_json::from_str(&dear(&Vec::from_iter(
        (0..9).map(|at| json!({"text": format!("Answer {at}.")})),
    )))
    .unwrap();
    scenario["runs"][0]["prompt"] = "".into();
    let during = "shows() { until tmux capture-pane -p | tee $RIG_OUT/screen | grep -qi \"$1\"; do sleep 0.3; done; sleep 1; }
        shows 'trust all'; tmux send-keys Down; sleep 0.5; tmux send-keys Enter; shows 'ask codex\\|for shortcuts'
        tmux send-keys -l '/goal Ship it'; sleep 1; tmux send-keys Enter; until [ -e ~/over ]; do tmux capture-pane -p >$RIG_OUT/screen; sleep 0.3; done";
    turns_with_no_call_are_held(
        "codex",
        &scenario.to_string(),
        "",
        &["--tui", "--untrusted-hooks", "--during", during],
    );
}

fn an_unanswered_request_never_lets_the_tool_run(agent: &str) {
    let mut rig =
        start(agent, &making(&["one"]), "--ask 'Bash(touch *)' --approval-timeout 3s", &[]);
    assert_eq!(rig.finish()["steps_left"], 1);
    assert!(!rig.made("one"));
    assert_eq!(rig.sandbox.json("approvals list --all")["approvals"][0]["status"], "expired");
}

fn a_loop_is_held_before_its_own_limit(agent: &str) {
    let mut rig = start(agent, "loop", "", &[]);
    assert!(codes(&rig.sandbox.request()["breaches"]).contains(&"loop_budget"));
    rig.sandbox.ok("approvals deny last");
    assert!(rig.finish()["steps_left"].as_u64().unwrap() >= 3);
}

fn a_healthy_run_is_untouched_and_uninstalling_restores_the_settings(agent: &str) {
    let settings =
        "find ~/.claude/settings.json ~/.codex ~/.gemini ~/.config -type f -exec cksum {} + | sort";
    let install = format!("$SB hooks install {agent} --yes");
    let uninstall = format!("$SB hooks uninstall {agent} --yes");
    let before = format!(
        "{settings} > ~/a; {install} && {uninstall} && {settings} | cmp - ~/a && {install}"
    );
    let mut rig = Rig::start(agent, "subagent", &before, &[]);
    let ended = rig.finish();
    assert_eq!([&ended["status"], &ended["steps_left"]], [0, 0]);
    let sessions = rig.sandbox.json("sessions list")["sessions"].clone();
    assert_eq!(
        (&sessions[0]["control"], &sessions[0]["score"], &sessions[1]),
        (&json!("gated"), &json!(100), &Value::Null)
    );
    assert_eq!(rig.sandbox.json("approvals list --all")["approvals"], json!([]));
}

/// The rig's own run is over at once. Then the agent is started again, under `sb run`.
fn under_sb_run_it_is_one_session_and_is_held_with_no_hooks_installed(agent: &str) {
    let arguments = match agent {
        "claude" => "-p 'Make the files.' --model claude-sonnet-4-6",
        "codex" => "exec --skip-git-repo-check 'Make the files.'",
        "gemini" => "-p 'Make the files.' -m gemini-3.1-pro-preview --approval-mode yolo",
        _ => "run 'Make the files.'",
    };
    let during = format!(
        "{SB} run --session job --max-total-tokens 1000 -- /home/rig/node_modules/.bin/{agent} {arguments} </dev/null >&2"
    );
    let scenario = making(&["one", "one; sleep 8", "two"]);
    let mut rig = Rig::start(agent, &scenario, "true", &["--arg=--version", "--during", &during]);
    wait_for("the freeze", || (rig.sandbox.request()["is_holding"] == true).then_some(()));
    assert!(!rig.made("two"));
    rig.sandbox.ok("approvals approve job --max-total-tokens 9000");
    assert_eq!(rig.finish()["steps_left"], 0);
    let sessions = rig.sandbox.json("sessions list")["sessions"].clone();
    assert_eq!(
        (&sessions[0]["budget"]["total_tokens"], &sessions[0]["agent"], &sessions[1]),
        (&json!(3010), &json!(agent), &Value::Null)
    );
}

/// Runs `steps` inside the rig once the agent has exited, and waits for the file `two` to be made.
fn afterwards(steps: &str) -> String {
    format!(
        "while kill -0 $RIG_AGENT_PID 2>/dev/null; do sleep 0.2; done; export PATH=/home/rig/node_modules/.bin:$PATH; \
         {SB} {steps} >&2 && until find ~ -name two | grep -q .; do sleep 0.2; done; sleep 5"
    )
}

/// An agent that is started again has its settings and none of its flags, so Gemini CLI's must allow the shell.
fn started_again<'a>(agent: &str, during: &'a str) -> Vec<&'a str> {
    let settings =
        if agent == "gemini" { r#"{"tools": {"allowed": ["run_shell_command"]}}"# } else { "{}" };
    vec!["--settings", settings, "--during", during]
}

fn resuming_starts_it_again_in_the_same_conversation(agent: &str) {
    let during = afterwards("sessions resume last --max-total-tokens 9000");
    let mut rig = start(
        agent,
        &making(&["one", "two"]),
        "--max-total-tokens 1000",
        &started_again(agent, &during),
    );
    wait_for("the hold", || (rig.sandbox.request()["is_holding"] == true).then_some(()));
    rig.sandbox.ok("approvals deny last");
    rig.finish();
    assert!(rig.made("two"));
    let sessions = rig.sandbox.json("sessions list")["sessions"].clone();
    assert!(
        sessions[0]["budget"]["total_tokens"].as_u64() >= Some(2000) && sessions[1].is_null(),
        "{sessions}"
    );
}

fn a_branch_works_in_a_tree_of_its_own(agent: &str) {
    let git = "git init -q && git -c user.name=t -c user.email=t@localhost commit -q --allow-empty -m start";
    let trust = r#"mkdir -p ~/.gemini && echo "{\"$HOME\": \"TRUST_FOLDER\"}" > ~/.gemini/trustedFolders.json"#;
    let before =
        format!("{git} && {trust} && $SB hooks install {agent} --yes --max-total-tokens 1000");
    let during = afterwards(&format!(
        "policy set --default --max-total-tokens off >&2; {SB} sessions branch last --prompt 'Go on.'"
    ));
    let mut rig =
        Rig::start(agent, &making(&["one", "two"]), &before, &started_again(agent, &during));
    let origin = wait_for("the hold", || {
        Some(rig.sandbox.request()).filter(|request| request["is_holding"] == true)
    });
    rig.sandbox.ok("approvals deny last");
    rig.finish();
    assert!(!rig.made("two"));
    let sessions = rig.sandbox.json("sessions list")["sessions"].clone();
    let is_branch = |session: &&Value| session["session_id"] != origin["session_id"];
    let branches: Vec<_> = sessions.as_array().unwrap().iter().filter(is_branch).collect();
    assert!(branches.len() == 1 && branches[0]["budget"]["tool_calls"] == 1, "{sessions:#}");
}

/// Ends a run in the agent's terminal UI, which would stay open, once it has made `file`.
fn until_made(file: &str) -> String {
    format!("until [ -e {file} ]; do tmux capture-pane -p >$RIG_OUT/screen; sleep 0.2; done")
}

fn its_own_permission_prompt_is_answered_in_the_cockpit(agent: &str) {
    let escalated =
        json!({"sandbox_permissions": "require_escalated", "justification": "Make a file?"});
    let step = json!({"tools": [{"shell": "touch one", "codex": escalated}], "usage": [9, 1, 0, 0], "delay": 3});
    let scenario = json!({"runs": [{"prompt": "Go.", "steps": [step, {"text": "Done.", "usage": [9, 1, 0, 0]}]}]});
    let mut rig = start(
        agent,
        &scenario.to_string(),
        "",
        &["--ask", "--tui", "--during", &until_made("one")],
    );
    let mut cockpit = Terminal::open(&rig.sandbox, "tui");
    cockpit.expect(rig.sandbox.request()["request_id"].as_str().unwrap()).expect("touch one");
    std::thread::sleep(LINGER);
    assert!(!rig.made("one"));
    cockpit.press("a");
    rig.finish();
    assert!(rig.made("one"));
}

for_each_agent! {
    approving_holds_again_at_the_raised_limit_and_then_finishes: claude codex gemini opencode;
    a_dollar_holds_its_own_default_model: claude codex gemini opencode opencode2;
    a_dollar_holds_a_model_newer_than_the_table: claude codex;
    an_unanswered_request_never_lets_the_tool_run: claude codex gemini opencode;
    a_loop_is_held_before_its_own_limit: claude codex gemini opencode;
    a_healthy_run_is_untouched_and_uninstalling_restores_the_settings: claude codex gemini opencode;
    under_sb_run_it_is_one_session_and_is_held_with_no_hooks_installed: claude codex gemini opencode;
    resuming_starts_it_again_in_the_same_conversation: claude codex gemini opencode;
    a_branch_works_in_a_tree_of_its_own: claude codex gemini opencode;
    its_own_permission_prompt_is_answered_in_the_cockpit: claude codex opencode;
}

#[test]
#[ignore = "needs the real Codex"]
fn a_long_hold_in_code_mode_does_not_leak() {
    let mut rig = start("codex", &making(&["one"]), "--ask 'Bash(touch *)'", &[]);
    rig.sandbox.request();
    // This waits out Codex's own 30 s, after which a script yields unless the installed setting says otherwise.
    // A shorter default cannot be set without replacing that very setting.
    std::thread::sleep(Duration::from_secs(36));
    assert_eq!(responses(&rig), 1);
    rig.sandbox.ok("approvals approve last");
    assert_eq!(rig.finish()["steps_left"], 0);
    assert!(rig.made("one"));
}

#[test]
#[ignore = "needs the real Codex"]
fn a_leak_that_the_users_own_setting_allows_is_caught() {
    let waits = vec![json!({"tools": [{"shell": "true"}], "usage": [9, 1, 0, 0], "delay": 1}); 9];
    let steps =
        [vec![json!({"tools": [{"shell": "touch one"}], "usage": [9, 1, 0, 0]})], waits].concat();
    let settings = r#"{"features": {"code_mode": {"default_exec_yield_time_ms": 1000}}}"#;
    let scenario = json!({"runs": [{"prompt": "Go.", "steps": steps}]}).to_string();
    let mut rig = start("codex", &scenario, "--ask 'Bash(touch *)'", &["--settings", settings]);
    assert!(rig.finish()["steps_left"].as_u64().unwrap() >= 6 && !rig.made("one"));
    assert!(
        rig.sandbox.json("health last")["end_reason"]
            .as_str()
            .unwrap()
            .contains("called its model again")
    );
}

#[test]
#[ignore = "needs the real Codex"]
fn in_codexs_ui_a_denied_call_never_runs_after_a_resume_and_the_model_hears_why() {
    let options = ["--tui", "--during", &until_made("two")];
    let mut rig = start("codex", &making(&["one", "two"]), "--ask 'Bash(touch one)'", &options);
    wait_for("the hold", || (rig.sandbox.request()["is_holding"] == true).then_some(()));
    rig.sandbox.ok("approvals deny last --reason 'not that file'");
    std::thread::sleep(LINGER);
    rig.sandbox.ok("sessions resume last");
    rig.finish();
    assert!(rig.made("two") && !rig.made("one"));
    let mut logs = walkdir::WalkDir::new(rig.sandbox.path(".codex/sessions")).into_iter().flatten();
    assert!(logs.any(|log| {
        std::fs::read_to_string(log.path()).is_ok_and(|text| text.contains("not that file"))
    }));
}
