//! Messages and answers, on their way to the real agent CLIs.

use serde_json::{Value, json};

use crate::support::{Rig, Terminal, wait_for};

const MESSAGE: &str = "use-the-zeppelin";
/// Keeps the agent's screen in a file until the test is over.
const WATCH: &str = "until [ -e ~/over ]; do tmux capture-pane -p >~/screen.new; mv ~/screen.new ~/screen; sleep 0.2; done";

fn scenario(steps: impl IntoIterator<Item = Value>) -> String {
    let with_usage = |mut step: Value| {
        step["usage"] = json!([9, 1, 0, 0]);
        step
    };
    json!({"runs": [{"prompt": "Go.", "steps": Vec::from_iter(steps.into_iter().map(with_usage))}]})
        .to_string()
}

fn shell(line: &str) -> Value {
    json!({"tools": [{"shell": line}]})
}

fn says(text: &str) -> Value {
    json!({"text": text})
}

fn start(agent: &str, scenario: &str, options: &[&str]) -> Rig {
    let install = format!("$SB hooks install {} --yes", agent.trim_end_matches('2'));
    Rig::start(agent, scenario, &install, &[options, &["--dump"]].concat())
}

/// The most times that any one request to the model has held these words.
fn times_sent(rig: &Rig, words: &str) -> usize {
    rig.requests().iter().map(|request| request.matches(words).count()).max().unwrap_or(0)
}

fn message_states(rig: &Rig) -> Vec<Value> {
    let events = rig.sandbox.json("sessions events last")["events"].take();
    let messages =
        events.as_array().unwrap().iter().filter(|event| event["type"] == "operator_message");
    messages.map(|event| event["payload"]["state"].clone()).collect()
}

#[track_caller]
fn shows(rig: &Rig, words: &str) {
    let screen = || std::fs::read_to_string(rig.sandbox.path("screen")).unwrap_or_default();
    assert!(
        crate::support::poll(|| screen().contains(words).then_some(())).is_some(),
        "no {words:?} on:\n{}",
        screen()
    );
}

fn end(mut rig: Rig) {
    rig.sandbox.write("over", "");
    rig.finish();
}

/// Its run ends by itself, so no hook is left waiting for a message either.
fn a_running_agent_gets_a_message_once(agent: &str) {
    let steps = [
        shell("touch one; until [ -e go ]; do sleep 0.1; done"),
        shell("touch two"),
        says("Done."),
    ];
    let mut rig = start(agent, &scenario(steps), &[]);
    wait_for("the first call", || rig.made("one").then_some(()));
    assert_eq!(rig.sandbox.json(&format!("sessions send last {MESSAGE}"))["state"], "queued");
    rig.sandbox.write("project/go", "");
    assert_eq!(rig.finish()["ended"], "exited");
    assert_eq!(times_sent(&rig, MESSAGE), 1);
    assert_eq!(message_states(&rig), ["queued", "delivered"]);
    assert_eq!(rig.sandbox.json("sessions list")["sessions"].as_array().unwrap().len(), 1);
}

fn an_idle_agent_is_woken_and_keeps_its_draft(agent: &str) {
    let steps = [says("First-answer."), shell("touch woken"), says("Second-answer.")];
    let types = format!(
        "until tmux capture-pane -p | grep -q First-answer; do sleep 0.2; done; sleep 1; tmux send-keys -l half-typed; {WATCH}"
    );
    let rig = start(agent, &scenario(steps), &["--tui", "--during", &types]);
    shows(&rig, "half-typed");
    rig.sandbox.ok(&format!("sessions send last {MESSAGE}"));
    shows(&rig, "Second-answer");
    shows(&rig, "half-typed");
    assert_eq!((times_sent(&rig, MESSAGE), times_sent(&rig, "half-typed")), (1, 0));
    assert_eq!(message_states(&rig), ["queued", "delivered"]);
    let prompt = rig.sandbox.json("sessions show last")["requests"][1]["text"].take();
    assert!(prompt.as_str().is_some_and(|words| words.ends_with(MESSAGE)), "{prompt}");
    end(rig);
}

#[test]
#[ignore = "needs the real Claude Code"]
fn a_claude_held_in_a_loop_goes_on_with_a_message() {
    let mut rig = Rig::start("claude", "loop", "$SB hooks install claude --yes", &["--dump"]);
    let mut cockpit = Terminal::open(&rig.sandbox, "tui");
    cockpit.expect(rig.sandbox.request()["request_id"].as_str().unwrap()).expect("is held");
    cockpit.press("M").expect("Message to").press(&format!("try again\n{MESSAGE}\r"));
    wait_for("the message", || {
        (times_sent(&rig, &format!("try again\\n{MESSAGE}")) == 1).then_some(())
    });
    rig.sandbox.ok("off");
    assert_eq!(rig.finish()["steps_left"], 0);
}

fn question(agent: &str) -> Value {
    let options =
        json!([{"label": "Red", "description": "warm"}, {"label": "Green", "description": "calm"}]);
    let mut asked = json!({"question": "Which colour?", "header": "Colour", "options": options});
    let (tool, key, value) = match agent {
        "claude" => ("AskUserQuestion", "multiSelect", json!(false)),
        "codex" => ("request_user_input", "id", json!("colour")),
        "gemini" => ("ask_user", "type", json!("choice")),
        _ => ("question", "multiple", json!(false)),
    };
    asked[key] = value;
    json!({"tools": [{"raw": tool, "args": {"questions": [asked]}}], "delay": 3})
}

/// The option is in each request from the question on, so the answer is one more of it.
fn answer_in_the_cockpit(rig: Rig) {
    let mut cockpit = Terminal::open(&rig.sandbox, "tui");
    let request = rig.sandbox.request();
    assert_eq!(request["kind"], "question");
    cockpit.expect(request["request_id"].as_str().unwrap()).expect("2. Green: calm");
    cockpit.press("a").expect("Answer:").press("2\r").expect("Answered");
    shows(&rig, "Thank-you");
    assert!(times_sent(&rig, "Green") > times_sent(&rig, "calm"), "{:?}", rig.requests().last());
    end(rig);
}

const CODEX_ASKS: &str = r#"{"features": {"default_mode_request_user_input": true}}"#;

fn a_question_is_answered_in_the_cockpit(agent: &str) {
    let own = if agent == "codex" { vec!["--settings", CODEX_ASKS] } else { Vec::new() };
    let options = [own, vec!["--tui", "--ask", "--during", WATCH]].concat();
    answer_in_the_cockpit(start(agent, &scenario([question(agent), says("Thank-you.")]), &options));
}

#[test]
#[ignore = "needs the real Codex"]
fn under_its_daemon_codex_shows_the_question_too() {
    let settings = CODEX_ASKS.replace("{\"default", "{\"daemon_auto_start\": true, \"default");
    let trusts = format!(
        "until tmux capture-pane -p | tee ~/screen | grep -qi 'trust all'; do sleep 0.3; done; sleep 1; tmux send-keys Down; sleep 0.5; tmux send-keys Enter; {WATCH}"
    );
    let options = ["--settings", &settings, "--tui", "--untrusted-hooks", "--during", &trusts];
    let rig = start("codex", &scenario([question("codex"), says("Thank-you.")]), &options);
    shows(&rig, "calm");
    answer_in_the_cockpit(rig);
}

fn its_own_dialog_stays_usable_and_the_first_answer_wins(agent: &str) {
    let answers = format!(
        "until [ -e ~/go ]; do sleep 0.2; done; until tmux capture-pane -p | grep -q calm; do sleep 0.2; done; sleep 1; tmux send-keys Enter; {WATCH}"
    );
    let rig = start(
        agent,
        &scenario([question(agent), says("Thank-you.")]),
        &["--tui", "--ask", "--during", &answers],
    );
    let id = rig.sandbox.request()["request_id"].as_str().unwrap().to_owned();
    rig.sandbox.write("go", "");
    shows(&rig, "Thank-you");
    wait_for("its end", || {
        (rig.sandbox.json(&format!("approvals show {id}"))["status"] == "withdrawn").then_some(())
    });
    rig.sandbox.run(&format!("approvals answer {id} Green")).fails(1, "already withdrawn");
    end(rig);
}

#[test]
#[ignore = "needs the real Claude Code"]
fn a_plan_is_sent_back_and_then_accepted() {
    let plan = |delay| json!({"tools": [{"raw": "ExitPlanMode", "args": {}}], "delay": delay});
    let too_early = json!({"tools": [{"raw": "ExitPlanMode", "args": {"plan": "None yet"}}]});
    let steps = [too_early, plan(5), plan(0), says("Thank-you.")];
    let options = ["--tui", "--ask", "--arg=--permission-mode=plan", "--during", WATCH];
    let rig = start("claude", &scenario(steps), &options);
    // Claude reads the plan from a file whose name it makes up.
    let name = |request: &String| {
        Some(request.split_once(".claude/plans/")?.1.split_once(".md")?.0.to_owned())
    };
    let file = format!(
        ".claude/plans/{}.md",
        wait_for("the plan's file", || rig.requests().iter().find_map(name))
    );
    rig.sandbox.write(&file, "# First\n- use **tape**");
    let mut cockpit = Terminal::open(&rig.sandbox, "tui");
    cockpit.expect("has a plan").expect("use tape").expect("sends the plan back");
    rig.sandbox.write(&file, "# Second\n- use **glue**");
    cockpit.press("d").expect("Reason:").press(&format!("{MESSAGE}\r"));
    cockpit.expect("use glue").expect("accepts the plan").press("a");
    shows(&rig, "Thank-you");
    assert_eq!(times_sent(&rig, MESSAGE), 1);
    end(rig);
}

for_each_agent! {
    a_running_agent_gets_a_message_once: claude codex gemini opencode opencode2 copilot qwen pi kilo;
    an_idle_agent_is_woken_and_keeps_its_draft: claude codex opencode pi;
    a_question_is_answered_in_the_cockpit: claude codex gemini opencode;
    its_own_dialog_stays_usable_and_the_first_answer_wins: claude opencode;
}
