//! The notice before a limit, hand-over, the wait for a plan's reset, and `sb sessions wait`.

use serde_json::{Value, json};

use super::checkpoints::shell;
use super::real_runs::unattended;
use crate::app::review::{here, repository};
use crate::support::{Background, Claude, Rig, Run, Sandbox, Terminal, wait_for};

const NOTICE: &str = "Automatic notice from sb";

/// With the scripts in `~/bin` on its PATH, in the repository.
fn sb(sandbox: &Sandbox, line: &str) -> Run {
    let line = format!("chmod +x ~/bin/*; PATH=~/bin:$PATH; cd p; sb {line}");
    Background::start(sandbox.program("sh").args(["-c", &line]), "").finish()
}

fn at_rest(sandbox: &Sandbox, session: &str) -> Value {
    sandbox.json(&format!("sessions wait {session} --timeout 30s"))
}

#[test]
fn an_unattended_agent_is_told_once_at_four_fifths_and_again_after_a_raise() {
    for (is_interactive, switch, expected) in [(false, "on", 2), (false, "off", 0), (true, "on", 0)]
    {
        let sandbox = Sandbox::new();
        let mut claude = Claude::new(&sandbox, "s");
        claude.prompt("Go");
        sandbox.ok("sessions list");
        sandbox.emit("s", [("session", json!({"interactive": is_interactive}))]);
        sandbox.ok(&format!("policy set s --max-steps 5 --limit-notice {switch}"));
        let mut told = Vec::new();
        for step in 1..=9 {
            if step == 5 {
                sandbox.ok("policy set s --max-steps 10");
            }
            let id = format!("c{step}");
            let line = format!("cat {id}");
            let mut reply =
                claude.calls(&id, &line, 10).before_tool(&id, &line).finish().ok().stdout;
            reply +=
                &claude.gets(&id, Ok(&id)).hook("PostToolBatch", json!({})).finish().ok().stdout;
            if reply.contains(NOTICE) {
                assert!(
                    reply.contains(&format!("Took {step} steps")) && !reply.contains("operator"),
                    "{reply}"
                );
                told.push(step);
            }
        }
        assert_eq!(told, [4, 8][..expected]);
        assert_eq!(sandbox.ok("sessions events s").matches("notified").count(), expected);
    }
}

/// A run of a stand-in that has used `tokens`, skipped a test and failed. `claude` notes its brief.
fn failed_run(tokens: u64) -> Sandbox {
    let sandbox = repository(r"printf 'def test_a():\n    assert 1\n' > test_a.py");
    sandbox.write(
        "bin/claude",
        "#!/bin/sh\nfor last; do :; done; printf %s \"$last\" > ~/brief; echo 2 > b\n",
    );
    let events = [
        json!({"type": "turn_start", "text": "Add coupons. The key is sk-ant-api03-aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"}),
        json!({"type": "usage", "input_tokens": tokens, "output_tokens": 0}),
        json!({"type": "turn_start", "text": "continue"}),
        json!({"type": "turn_start", "text": "No, keep the prices in cents"}),
    ];
    let mut script = String::from("#!/bin/sh\nsed -i '1i @pytest.mark.skip' test_a.py\n");
    for mut event in events {
        event["session_id"] = "job".into();
        script += &format!("echo '{event}' | sb emit\n");
    }
    sandbox.write("bin/job", script + "exit 1\n");
    sb(
        &sandbox,
        "run --session job --worktree --verify true --max-total-tokens 1000 --action warn --deny 'Bash(rm *)' -- job",
    );
    sandbox
}

#[test]
fn a_successor_gets_the_brief_the_rules_the_worktree_and_only_what_is_left() {
    let sandbox = failed_run(700);
    let printed = sandbox.ok("sessions handover job --print");
    for words in [
        "Add coupons",
        "said last\n\nNo, keep the prices in cents",
        "test_a.py (+1 -0)",
        "is now skipped",
    ] {
        assert!(printed.contains(words), "{words}: {printed}");
    }
    assert!(!printed.contains("sk-ant") && !printed.contains("- continue"), "{printed}");
    sb(&sandbox, "sessions handover job --agent claud").fails(1, "did you mean `claude`?");

    // It could get no hooks, which shows before the old session is ended.
    sandbox.write("bin/goose", "#!/bin/sh\n");
    sb(&sandbox, "sessions handover job --agent goose").fails(1, "was not started");

    let done = sb(&sandbox, "sessions handover job --agent claude --json").ok().json();
    let id = done["session_id"].as_str().unwrap();
    let health = at_rest(&sandbox, id);
    assert_eq!(sandbox.read("brief"), printed);
    assert_eq!(health["forked_from"], "job");
    assert_eq!(health["policy"]["health"]["max_total_tokens"], 300);
    assert_eq!(health["verification"]["status"], "weakened");
    assert!(health["recovery"]["hint"].as_str().unwrap().contains("merge or discard"), "{health}");
    let diff = sandbox.json(&format!("sessions diff {id}"));
    assert_eq!(diff["files"][0]["path"], "b");
    assert_eq!(diff["others"][0]["path"], "test_a.py");
    assert!(sandbox.ok(&format!("policy show {id}")).contains("Bash(rm *)"));
    assert_eq!(sandbox.json("health job")["handed_over_to"], id);
    for line in
        ["sessions resume job", "sessions handover job --agent claude", "sessions merge job --yes"]
    {
        sb(&sandbox, line).fails(1, "handed over");
    }
    sb(&sandbox, "run --session job -- true").fails(1, "is stopped");
    sb(&sandbox, &format!("sessions merge {id} --yes")).ok();
    assert_eq!(here(&sandbox, "git diff --name-only HEAD^"), "b\ntest_a.py\n");
}

#[test]
fn a_successor_keeps_what_a_section_set_for_the_earlier_agent() {
    let sandbox = failed_run(1);
    let project = here(&sandbox, "pwd");
    let section = format!("[[limits]]\nproject = '{}'\napproval_timeout = '5m'\n", project.trim());
    sandbox.write("section.toml", section);
    sandbox.ok(&format!("policy set job --file {}", sandbox.path("section.toml").display()));
    let done = sb(&sandbox, "sessions handover job --agent claude --json").ok().json();
    let health = at_rest(&sandbox, done["session_id"].as_str().unwrap());
    assert_eq!(health["policy"]["health"]["approval_timeout"], 300);
}

#[test]
fn a_successor_follows_a_change_of_the_cap_and_has_the_job_as_its_title() {
    let sandbox = failed_run(1);
    sandbox.ok("policy set --default --max-daily-cost-usd 50");
    let done = sb(&sandbox, "sessions handover job --agent claude --json").ok().json();
    let id = done["session_id"].as_str().unwrap();
    assert!(!at_rest(&sandbox, id)["title"].as_str().unwrap().contains("You take over"));
    sandbox.ok("policy set --default --max-daily-cost-usd 5");
    assert_eq!(sandbox.json(&format!("policy show {id}"))["policy"]["max_daily_cost_usd"], 5);
}

#[test]
fn the_same_agent_keeps_its_model() {
    let sandbox = failed_run(1);
    sandbox.write("bin/claude", "#!/bin/sh\necho \"$@\" > ~/words\n");
    sb(&sandbox, "run --session first -- claude -p Go --model claude-haiku-4-5");
    let agent =
        json!({"agent": "claude", "parent_session_id": "first", "resume_command": "claude -r c"});
    sandbox.emit("c", [("session", agent)]);
    sandbox.write("words", "");
    let done = sb(&sandbox, "sessions handover first --agent claude --json").ok().json();
    at_rest(&sandbox, done["session_id"].as_str().unwrap());
    assert!(
        sandbox.read("words").contains("--model=claude-haiku-4-5"),
        "{}",
        sandbox.read("words")
    );
}

#[test]
fn a_spent_budget_is_handed_over_only_with_a_new_one() {
    let sandbox = failed_run(1200);
    sb(&sandbox, "sessions handover job --agent claude").fails(1, "add --max-total-tokens");
    assert_eq!(sandbox.json("health job")["handed_over_to"], Value::Null);
    let obstacle = sandbox.json("sessions handover job --print")["obstacle"].take();
    assert!(obstacle.as_str().unwrap().contains("Nothing is left"), "{obstacle}");
    let done = sb(&sandbox, "sessions handover job --agent claude --max-total-tokens 50 --json")
        .ok()
        .json();
    let health = at_rest(&sandbox, done["session_id"].as_str().unwrap());
    assert_eq!(health["policy"]["health"]["max_total_tokens"], 50);
}

#[test]
fn the_brief_is_edited_in_the_cockpit() {
    let sandbox = failed_run(1);
    let path = format!("{}:/usr/bin:/bin", sandbox.path("bin").display());
    let mut cockpit = Terminal::with(&sandbox, "tui --follow job", &[("PATH", &path)]);
    cockpit.expect("failed").press("H").expect("1  claude").press("1").expect("Brief for claude");
    cockpit.press("Mine. \r").expect("Handed over to claude");
    assert_eq!(cockpit.press("q").finish(), 0);
    at_rest(&sandbox, sandbox.json("health job")["handed_over_to"].as_str().unwrap());
    assert!(sandbox.read("brief").starts_with("Mine. Carry on: "));
}

#[test]
fn a_brief_stays_short_however_long_the_session_was() {
    let sandbox = Sandbox::new();
    let prompt =
        |at| ("turn_start", json!({"text": format!("Point {at}: {}", "déjà vu ".repeat(900))}));
    sandbox.emit("s", (0..300).map(prompt));
    let brief = sandbox.ok("sessions handover s --print");
    assert!(
        brief.len() < 12_000 && brief.contains("Point 0:") && brief.contains("Point 299:"),
        "{brief}"
    );
}

#[test]
fn a_brief_has_claudes_tasks_the_reason_for_a_refusal_and_what_a_short_answer_answers() {
    let sandbox = Sandbox::new();
    let mut claude = Claude::new(&sandbox, "s");
    claude.prompt("Move the invoices");
    for (id, name, input) in [
        ("1", "TaskCreate", json!({"subject": "Schema"})),
        ("2", "TaskCreate", json!({"subject": "Backfill"})),
        ("3", "TaskUpdate", json!({"taskId": "1", "status": "completed"})),
    ] {
        let line = claude.response(
            json!({"type": "tool_use", "id": id, "name": name, "input": input}),
            "tool_use",
            1,
        );
        claude.write(line).gets(id, Ok(id));
    }
    let refusal = "The user doesn't want to proceed with this tool use. To tell you how to proceed, the user said:\nNot on main";
    claude
        .calls("4", "git push", 1)
        .gets("4", Err(refusal))
        .answers("A: batches. B: all at once.", 1)
        .prompt("do B");
    let brief = sandbox.ok("sessions handover s --print");
    for words in [
        "- [completed] Schema\n- [pending] Backfill",
        "Not on main (refusing `Bash git push`)",
        "do B (after: …A: batches.",
    ] {
        assert!(brief.contains(words), "{words}: {brief}");
    }
}

#[test]
fn a_script_waits_until_a_person_is_needed() {
    let sandbox = Sandbox::new();
    sandbox.emit("s", [("turn_start", json!({"text": "Go"}))]);
    assert_eq!(sandbox.run("sessions wait s --timeout 0").code, 3);
    let waiting = sandbox.start("sessions wait s --json", "");
    sandbox.emit("s", [("approval_required", json!({}))]);
    assert_eq!(waiting.finish().ok().json()["needs"], "permission");
}

#[test]
#[ignore = "needs the real agents"]
fn real_models_get_the_notice_before_the_hold() {
    for agent in ["claude", "codex", "gemini", "opencode"] {
        let step = |at, tokens| json!({"tools": [{"shell": format!("echo {at} > f{at}")}], "usage": [tokens, 1, 0, 0]});
        let steps =
            [step(1, 8100), step(2, 100), step(3, 100), step(4, 9000), step(5, 1), step(6, 1)];
        let scenario = json!({"runs": [{"prompt": "Go.", "steps": steps}]});
        let tools = if agent == "claude" { "--allowedTools Bash" } else { "" };
        let install = if agent == "gemini" { "sb hooks install gemini --yes;" } else { "" };
        let script = format!(
            "{install} sb run --session job --max-total-tokens 10000 --action stop -- {} Go. {tools}; echo exit $?",
            unattended(agent)
        );
        let mut rig = Rig::script(agent, &scenario.to_string(), &script, &["--dump"]);
        rig.finish();
        assert!(rig.printed().ends_with("exit 3\n"), "{agent}: {}", rig.printed());
        let most = rig.requests().iter().map(|request| request.matches(NOTICE).count()).max();
        assert_eq!(most, Some(1), "{agent}");
    }
}

/// Stands between Codex and the rig's model, and answers as a used-up plan does until its reset.
const PLAN: &str = r#"
import http.server, json, sys, time, urllib.request
reset = None
class Plan(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        global reset
        body = self.rfile.read(int(self.headers["content-length"]))
        reset = reset or int(time.time()) + 6
        status, kind = 429, "application/json"
        reply = json.dumps({"error": {"type": "usage_limit_reached", "resets_at": reset}}).encode()
        if time.time() >= reset:
            status, kind = 200, "text/event-stream"
            reply = urllib.request.urlopen(urllib.request.Request(sys.argv[1] + self.path, body, dict(self.headers))).read()
        self.send_response(status)
        self.send_header("content-type", kind)
        self.send_header("x-codex-primary-used-percent", "100" if status == 429 else "1")
        self.send_header("x-codex-primary-window-minutes", "300")
        self.send_header("x-codex-primary-reset-at", str(reset))
        self.end_headers()
        self.wfile.write(reply)
    def log_message(self, *_): pass
server = http.server.ThreadingHTTPServer(("127.0.0.1", 4790), Plan)
open("/tmp/plan-is-up", "w").close()
server.serve_forever()
"#;

#[test]
#[ignore = "needs the real agent"]
fn a_real_agent_goes_on_when_its_plan_resets_though_its_runner_stood_still() {
    let usage = [9, 1, 0, 0];
    let steps = json!([{"tools": [{"shell": "touch went-on"}], "usage": usage}, {"text": "Done.", "usage": usage}]);
    let scenario = json!({"runs": [{"prompt": "Go.", "steps": steps}]});
    let script = format!(
        r#"cat > ~/plan.py <<'END'{PLAN}END
        model=$(grep -o 'http://[0-9a-z.:]*' ~/.codex/config.toml); sed -i "s|$model|http://127.0.0.1:4790|" ~/.codex/config.toml
        sed -i 's|/tmp/plan-is-up|'$HOME'/up|' ~/plan.py; python3 ~/plan.py $model & plan=$!
        until [ -e ~/up ]; do sleep 0.1; done
        sb run --session stops -- {codex} Go.; echo stopped $?
        kill $plan; wait $plan; rm ~/up; python3 ~/plan.py $model & plan=$!
        until [ -e ~/up ]; do sleep 0.1; done
        sb run --session job --on-quota wait -- {codex} Go. & run=$!
        until sb sessions list --status queued | grep waiting || ! kill -0 $run; do sleep 0.1; done
        kill -STOP $run; sleep 9; kill -CONT $run; wait $run; echo exit $?; kill $plan"#,
        codex = unattended("codex")
    );
    let mut rig = Rig::script("codex", &scenario.to_string(), &script, &[]);
    rig.finish();
    let printed = rig.printed();
    assert!(
        printed.contains("stopped 1\n")
            && printed.contains("waiting for the plan's limit")
            && printed.contains("exit 0\n"),
        "{printed}"
    );
    assert!(rig.made("went-on"));
    let stopped = rig.sandbox.json("health stops");
    assert_eq!(stopped["state"], "failed");
    assert!(
        stopped["end_reason"].as_str().unwrap().contains("the plan's limit, which"),
        "{}",
        stopped["end_reason"]
    );
}

#[test]
#[ignore = "needs the real agents"]
fn a_looping_claude_is_handed_to_codex_which_ends_verified() {
    let usage = [9, 1, 0, 0];
    let looping = Vec::from_iter(
        (0..9).map(|_| json!({"tools": [{"shell": "cat missing"}], "usage": usage})),
    );
    let scenario = json!({"runs": [{"prompt": "Go.", "steps": looping}]});
    let script = format!(
        "git init -q; git -c user.name=t -c user.email=t@localhost commit -q --allow-empty -m first
        sb run --detach --session job --verify 'test -e mended' --max-steps 50 -- {} 'Mend the zeppelin.' --allowedTools Bash
        sb sessions wait job --timeout 100s --json > ~/held; sb sessions cancel job; sb sessions wait job",
        unattended("claude")
    );
    let mut first = Rig::script("claude", &scenario.to_string(), &script, &[]);
    first.finish();
    assert!(first.sandbox.read("held").contains("loop_warning"), "{}", first.printed());

    // The rig plays one vendor's model at a time, so the record moves to a rig for Codex.
    let steps = json!([{"tools": [{"shell": "touch mended"}], "usage": usage}, {"text": "Done.", "usage": usage}]);
    let scenario = json!({"runs": [{"prompt": "Go.", "steps": steps}]});
    let mut second =
        Rig::script("codex", &scenario.to_string(), &Rig::serving_commands(), &["--dump"]);
    let state = first.sandbox.state_dir();
    shell(
        &second.sandbox,
        &format!(
            "mkdir -p .local/state; cp -a {} .local/state; cp -a {} project",
            state.display(),
            first.sandbox.path("project/.git").display()
        ),
    );
    let done: Value =
        serde_json::from_str(&second.inside("sb sessions handover job --agent codex --json"))
            .unwrap();
    let health =
        second.inside(&format!("sb sessions wait {} --timeout 100s --json", done["session_id"]));
    second.sandbox.write("over", "");
    second.finish();
    assert_eq!(
        serde_json::from_str::<Value>(&health).unwrap()["verification"]["status"],
        "verified",
        "{health}"
    );
    assert!(
        second
            .requests()
            .iter()
            .any(|it| it.contains("Mend the zeppelin.") && it.contains("cat missing"))
    );
}

#[test]
#[ignore = "needs the real agent"]
fn a_nights_run_is_reviewed_corrected_verified_and_merged_with_keys() {
    let usage = [9, 1, 0, 0];
    let turn = |line: &str| {
        [
            json!({"tools": [{"shell": line}], "usage": usage}),
            json!({"text": "Done.", "usage": usage}),
        ]
    };
    let steps = [turn("echo wrong > answer"), turn("echo right > answer")].concat();
    let scenario = json!({"runs": [{"prompt": "Go.", "steps": steps}]});
    let script = format!(
        r#"git init -q -b main; git config user.name t; git config user.email t@localhost; git commit -q --allow-empty -m first
        sb run --worktree --session job --verify 'grep right answer' --verify-retries 0 -- {} Go. --allowedTools Bash
        tmux -L t new -d -x 120 -y 35 'sb tui --follow job'
        after() {{ n=0; until tmux -L t capture-pane -p | grep -q "$1"; do n=$((n+1)); [ $n -lt 600 ] || {{ tmux -L t capture-pane -p; break; }}; sleep 0.1; done; shift; tmux -L t send-keys "$@"; }}
        after failing D; after '+ wrong' Enter c; after Comment: 'Say right' Enter; after 'you: Say right' M
        after 'verified  ' g; after 'm merge' m; after 'Merge sb/job' y; after 'Merged sb/job' q; tmux -L t kill-server"#,
        unattended("claude")
    );
    let mut rig = Rig::script("claude", &scenario.to_string(), &script, &["--dump"]);
    rig.finish();
    assert_eq!(
        std::fs::read_to_string(rig.sandbox.path("project/answer")).ok().as_deref(),
        Some("right\n"),
        "{}",
        rig.printed()
    );
    assert!(rig.requests().iter().any(|request| request.contains(r"answer:1\n> wrong\nSay right")));
    wait_for("its end", || {
        (rig.sandbox.json("health job")["verification"]["status"] == "verified").then_some(())
    });
}
