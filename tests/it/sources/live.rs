//! Agents at work, seen in an open cockpit.

use serde_json::json;

use super::logs::*;
use crate::support::rig::Rig;
use crate::support::{Sandbox, Terminal, wait_for};

#[test]
fn a_database_and_a_log_that_appear_later_are_tailed() {
    let sandbox = Sandbox::new();
    let mut cockpit = Terminal::sized(&sandbox, "tui", 160, 48);
    cockpit.expect("quit");
    let database = OpenCodeDatabase::create(&sandbox);
    database.session("in-a-database", 0);
    database.message("in-a-database", "m", 1, opencode_reply(1, 100).to_string());
    sandbox.write(GEMINI, lines([gemini_header("s"), gemini_reply(1, "m", 7)]));
    wait_for("both", || {
        (sandbox.json("--no-sync usage")["total"]["output_tokens"] == json!(107)).then_some(())
    });
}

#[test]
#[ignore = "needs the agent rig"]
fn each_real_agent_appears_while_it_works() {
    let scenario = json!({"files": {}, "runs": [{"prompt": "Wait for the signal.", "steps": [
        {"tools": [{"shell": "until test -e signal; do sleep 0.2; done"}], "usage": [9, 9, 0, 0]}, {"text": "Done.", "usage": [9, 9, 0, 0]}]}]});
    for agent in ["claude", "codex", "gemini", "opencode"] {
        let mut rig = Rig::start(agent, &scenario.to_string(), "true", &[]);
        let mut cockpit = Terminal::sized(&rig.sandbox, "tui", 200, 50);
        cockpit.expect("until test -e signal").expect("running").expect(agent);
        rig.sandbox.write("project/signal", "");
        rig.finish();
        let status = || rig.sandbox.json("--no-sync health last")["status"].clone();
        wait_for("the turn's end", || {
            ["idle", "completed"].iter().any(|word| status() == *word).then_some(())
        });
    }
}
