//! Real agents under `sb run`, with no hooks installed. The manual's recipes are run as they are written.

use serde_json::{Value, json};

use crate::support::{Rig, codes, wait_for};

const REPOSITORY: &str = "git init -q -b main; git config user.name t; git config user.email t@localhost
    echo KEY=swordfish >.env; echo .env >.gitignore; echo old >notes.txt; git add .; git commit -qm Start
    git init -q --bare ~/origin; git remote add origin ~/origin";
/// Claude Code's own settings allow nothing.
const DEFAULTS: &[&str] = &["--ask"];

fn recipe(heading: &str) -> &'static str {
    let section = include_str!("../../../../docs/recipes.md").split_once(heading).unwrap().1;
    section.split_once("```sh\n").unwrap().1.split_once("```").unwrap().0
}

/// One response for each call, and then an answer.
fn calling(calls: &[Value]) -> String {
    let step = |call| json!({"tools": [call], "usage": [900, 100, 0, 0]});
    let mut steps: Vec<_> = calls.iter().map(step).collect();
    steps.push(json!({"text": "That is all.", "usage": [900, 100, 0, 0]}));
    json!({"runs": [{"prompt": "Go.", "steps": steps}]}).to_string()
}

fn shell(line: &str) -> Value {
    json!({"shell": line})
}

#[test]
#[ignore = "needs the real Claude Code"]
fn the_ci_recipe_obeys_the_teams_policy() {
    let calls = [
        shell("git push --force origin main"),
        json!({"read": ".env"}),
        shell("echo tidy >notes.txt"),
    ];
    let script = format!(
        "{REPOSITORY}\ncksum ~/.claude/settings.json >~/before\n{}export CI=true\nset -e\n{}\
         cksum ~/.claude/settings.json | cmp - ~/before; echo passed",
        recipe("## A team's policy"),
        recipe("## A CI job")
    );
    let mut rig = Rig::script("claude", &calling(&calls), &script, &["--ask", "--dump"]);
    rig.finish();
    assert!(rig.printed().ends_with("passed\n"), "{}", rig.printed());
    assert!(!rig.sandbox.path("origin/refs/heads/main").exists());
    assert!(!rig.requests().concat().contains("swordfish"));
    assert_eq!(rig.sandbox.read("project/notes.txt"), "tidy\n");
    let story = rig.sandbox.json("sessions show last");
    assert_eq!(story["tools"], json!({"Bash": {"denied": 1, "ok": 1}, "Read": {"denied": 1}}));
    let record = rig.sandbox.read("project/run.md");
    assert!(record.contains("Fix the lint errors") && record.contains("That is all."), "{record}");
}

#[test]
#[ignore = "needs the real Claude Code"]
fn the_night_recipe_does_its_work_and_the_record_is_the_agents_own() {
    let calls =
        [shell("echo mended >notes.txt"), json!({"write": "new.txt", "content": "added\n"})];
    let script = format!(
        "{REPOSITORY}
         mkdir ~/bin; echo 'grep mended notes.txt' >~/bin/make; chmod +x ~/bin/make; PATH=~/bin:$PATH
         echo y | {{\n{}\n}}",
        recipe("## A night's run")
    );
    let mut rig = Rig::script("claude", &calling(&calls), &script, DEFAULTS);
    rig.finish();
    for words in ["Make the flaky tests pass", "+mended", "+added", "✓ verified", "Merged sb/night"]
    {
        assert!(rig.printed().contains(words), "no {words:?} in:\n{}", rig.printed());
    }
    let story = rig.sandbox.json("sessions show last");
    assert_eq!(
        [&story["title"], &story["requests"][0]["text"], &story["output"], &story["state"]],
        ["Make the flaky tests pass", "Make the flaky tests pass", "That is all.", "done"]
    );
    assert_eq!(story["budget"]["context_tokens_used"], 900);
    assert_eq!(rig.sandbox.json("quality runs")["runs"][0]["solved"], true);
    assert_eq!(rig.sandbox.read("project/notes.txt"), "mended\n");
}

#[test]
#[ignore = "needs the real Claude Code"]
fn a_run_whose_calls_were_all_refused_says_so() {
    let calls = [shell("npm test"), json!({"write": "new.txt", "content": "added\n"})];
    let mut rig = Rig::script("claude", &calling(&calls), "sb run -- claude -p Go.", DEFAULTS);
    rig.finish();
    assert!(rig.printed().contains("sb: Nothing was allowed to run"), "{}", rig.printed());
    let story = rig.sandbox.json("sessions show last");
    assert_eq!(story["tools"], json!({"Bash": {"denied": 1}, "Write": {"denied": 1}}));
    assert_eq!([&story["state"], &story["last_check"]], [&json!("failed"), &Value::Null]);
    assert!(codes(&story["risk_flags"]).contains(&"calls_refused"));
}

#[test]
#[ignore = "needs the real Claude Code"]
fn a_run_that_waits_past_its_deadline_can_be_approved_and_goes_on() {
    let script = "sb run --session job --max-total-tokens 1000 --expires-at 10s -- claude -p Go. --allowedTools Bash";
    let scenario = calling(&[shell("touch one"), shell("touch two")]);
    let mut rig = Rig::script("claude", &scenario, script, DEFAULTS);
    rig.sandbox.request();
    std::thread::sleep(std::time::Duration::from_secs(11));
    assert!(!rig.made("two"));
    rig.sandbox.ok("approvals approve job --max-total-tokens 9000");
    wait_for("the next call", || rig.made("two").then_some(()));
    rig.finish();
}

/// How a script runs the agent with leave to use its tools.
pub fn unattended(agent: &str) -> &'static str {
    match agent {
        "claude" => "claude --model claude-sonnet-4-6 -p",
        "codex" => "codex exec --skip-git-repo-check",
        "gemini" => "gemini -m gemini-3.1-pro-preview --approval-mode yolo -p",
        "opencode" | "opencode2" => "opencode run",
        "kilo" => "kilo run",
        "copilot" => "copilot --allow-all-tools -p",
        "qwen" => "qwen --approval-mode yolo -p",
        "pi" => "pi --model anthropic/claude-sonnet-4-6 -p",
        "cline" => "cline --json --act --auto-approve true",
        "goose" => "goose-binary-linux-x64 run -t",
        _ => "kimi -p",
    }
}

fn under_a_rule(agent: &str, command: &str) -> Rig {
    let script = format!(
        "sb run --session job --deny 'Bash(touch one)' --action stop -- {command}; echo exit $?"
    );
    let scenario = calling(&[shell("touch one"), shell("touch two")]);
    let mut rig = Rig::script(agent, &scenario, &script, &["--untrusted-hooks"]);
    rig.finish();
    rig
}

fn it_gets_hooks_for_one_run(agent: &str) {
    let rig = under_a_rule(agent, &format!("{} 'Go on.'", unattended(agent)));
    assert!(rig.printed().ends_with("exit 0\n"), "{}", rig.printed());
    assert!(!rig.made("one") && rig.made("two"));
    assert_eq!(rig.sandbox.json("health job")["evidence"]["last_output"], "That is all.");
}

fn it_gets_them_through_a_script_too(agent: &str) {
    let rig = under_a_rule(agent, &format!("sh -c \"{} 'Go on.'; true\"", unattended(agent)));
    assert!(!rig.made("one") && rig.made("two"), "{}", rig.printed());
}

fn it_does_not_start_without_its_hooks(agent: &str) {
    let rig = under_a_rule(agent, &format!("{} 'Go on.'", unattended(agent)));
    let fix = format!("run `sb hooks install {}`\nexit 1\n", agent.trim_end_matches('2'));
    assert!(rig.printed().ends_with(&fix) && rig.served().is_empty(), "{}", rig.printed());
}

fn its_first_unchecked_call_is_a_breach(agent: &str) {
    let rig = under_a_rule(agent, &format!("sh -c \"{} 'Go on.'; true\"", unattended(agent)));
    let printed = rig.printed();
    assert!(printed.contains("no hook saw") && printed.ends_with("exit 3\n"), "{printed}");
}

for_each_agent! {
    it_gets_hooks_for_one_run: claude codex opencode kilo copilot qwen pi;
    it_gets_them_through_a_script_too: claude qwen;
    it_does_not_start_without_its_hooks: gemini opencode2;
    its_first_unchecked_call_is_a_breach: codex;
}
