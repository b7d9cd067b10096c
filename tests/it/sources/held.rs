//! OpenCode 2 and the agents beyond the first four, held by their real hooks.

use std::time::Duration;

use serde_json::{Value, json};

use crate::support::{Rig, wait_for};

/// Each response uses 1,000 tokens and makes the next file.
fn making(files: &[&str]) -> String {
    let step =
        |file| json!({"tools": [{"shell": format!("touch {file}")}], "usage": [900, 100, 0, 0]});
    let steps: Vec<_> =
        files.iter().map(step).chain([json!({"text": "Done.", "usage": [9, 1, 0, 0]})]).collect();
    json!({"runs": [{"prompt": "Make the files.", "steps": steps}]}).to_string()
}

fn responses(rig: &Rig) -> usize {
    rig.served().iter().filter(|served| served["lane"] != "side").count()
}

/// Starts it under a limit that its first response reaches, and waits until it is held. Uninstalling is tried on the way.
fn held(agent: &str) -> Rig {
    let settings = "find ~ -type f ! -path '*/sb-cockpit/*' ! -name before -exec cksum {} + | sort";
    let hooks = |verb: &str| format!("$SB hooks {verb} {} --yes", agent.trim_end_matches('2'));
    let install = hooks("install");
    let uninstall = hooks("uninstall");
    let before = format!(
        "{settings} > ~/before; {install} && {uninstall} && {settings} | cmp - ~/before && {install} --max-total-tokens 1000"
    );
    let rig = Rig::start(agent, &making(&["one", "two", "three"]), &before, &[]);
    rig.sandbox.request();
    std::thread::sleep(Duration::from_secs(2));
    // Goose stores a response only after its tools have run.
    assert_eq!((responses(&rig), rig.made("two")), (if agent == "goose" { 2 } else { 1 }, false));
    rig
}

fn it_finishes_on_approval(agent: &str) {
    let mut rig = held(agent);
    rig.sandbox.ok("approvals approve last --max-total-tokens 9000");
    assert_eq!(rig.finish()["steps_left"], 0);
    assert!(rig.made("three"));
    let sessions = rig.sandbox.json("sessions list")["sessions"].clone();
    let budget = &sessions[0]["budget"];
    assert_eq!(
        (&budget["total_tokens"], &budget["tool_calls"], &sessions[1]),
        (&json!(3010), &json!(3), &Value::Null)
    );
}

fn it_stops_on_denial(agent: &str) {
    let mut rig = held(agent);
    let before = (responses(&rig), rig.made("one"));
    rig.sandbox.ok("approvals deny last --reason 'too dear'");
    rig.finish();
    assert_eq!(((responses(&rig), rig.made("one")), rig.made("two")), (before, false));
    let health = rig.sandbox.json("health last");
    assert_eq!(
        (&health["status"], &health["budget"]["failed_tool_calls"]),
        (&json!("paused"), &json!(0))
    );
}

macro_rules! for_each_agent {
    ($($agent:ident),*) => {$(
        mod $agent {
            #[test]
            #[ignore = "needs the real agent"]
            fn it_finishes_on_approval() {
                super::it_finishes_on_approval(stringify!($agent));
            }

            #[test]
            #[ignore = "needs the real agent"]
            fn it_stops_on_denial() {
                super::it_stops_on_denial(stringify!($agent));
            }
        }
    )*};
}

for_each_agent!(opencode2, copilot, qwen, pi, cline, goose, kimi, kilo, grok);

#[test]
#[ignore = "needs the real agents"]
fn a_request_outlives_an_agent_that_will_not_wait_and_the_tool_never_runs() {
    let shorten = [
        ("qwen", r#"sed -i 's/"timeout": 60/"timeout": 8/' ~/.qwen/settings.json"#),
        ("kimi", "sed -i 's/timeout = 600/timeout = 8/g' ~/.kimi-code/config.toml"),
    ];
    for (agent, shorten) in shorten {
        let before = format!("$SB hooks install {agent} --yes --ask 'Bash(touch *)' && {shorten}");
        let mut rig = Rig::start(agent, &making(&["one", "one", "one"]), &before, &[]);
        rig.finish();
        assert_eq!((responses(&rig), rig.made("one")), (1, false), "{agent}");
        assert_eq!(
            rig.sandbox.json("approvals list --all")["approvals"][0]["status"],
            "pending",
            "{agent}"
        );
    }
}

#[test]
#[ignore = "needs the real agents"]
fn a_subagents_own_permission_prompt_in_opencode_is_approved_in_sb() {
    let inner = json!([{"tools": [{"shell": "touch one"}], "usage": [9, 1, 0, 0]}, {"text": "Made.", "usage": [9, 1, 0, 0]}]);
    let steps = json!([{"tools": [{"agent": "Make it.", "steps": inner}], "usage": [9, 1, 0, 0]}, {"text": "Done.", "usage": [9, 1, 0, 0]}]);
    let scenario = json!({"runs": [{"prompt": "Delegate.", "steps": steps}]}).to_string();
    let until_made = "while [ ! -e one ]; do sleep 0.2; done";
    let mut rig = Rig::start(
        "opencode",
        &scenario,
        "$SB hooks install opencode --yes",
        &["--tui", "--ask", "--during", until_made],
    );
    let request = rig.sandbox.request();
    rig.sandbox.ok(&format!("approvals approve {}", request["request_id"].as_str().unwrap()));
    wait_for("the file", || rig.made("one").then_some(()));
    rig.finish();
}

#[test]
#[ignore = "needs the real agent"]
fn grok_is_held_at_a_dollar_by_its_own_hooks_or_by_claudes() {
    let step =
        |file| json!({"tools": [{"shell": format!("touch {file}")}], "usage": [900, 100, 0, 0]});
    let scenario =
        json!({"runs": [{"prompt": "Make them.", "steps": (["one", "two", "three"].map(step))}]});
    // Each response costs $0.60.
    let price = r#"mkdir -p ~/.config/sb-cockpit && printf '[prices."grok-4.6"]\ninput = 0\noutput = 6000\n' > ~/.config/sb-cockpit/config.toml"#;
    for hooks in ["grok", "claude"] {
        let before = format!("{price} && $SB hooks install {hooks} --yes --max-cost-usd 1");
        let mut rig = Rig::start("grok", &scenario.to_string(), &before, &[]);
        rig.sandbox.request();
        rig.sandbox.ok("approvals deny last");
        rig.finish();
        assert_eq!(
            (responses(&rig), rig.made("one"), rig.made("two")),
            (2, true, false),
            "{hooks}"
        );
        let health = rig.sandbox.json("health last");
        assert_eq!(
            json!([health["agent"], health["budget"]["output_tokens"]]),
            json!(["grok", 200])
        );
    }
}
