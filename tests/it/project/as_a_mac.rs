//! The ways of macOS, run wherever the tests are: no `/proc`, no subreaper, and no word of an append.

use serde_json::json;

use crate::app::control::run::{goes_on, nothing_ticks, stands_still, ticking};
use crate::support::{Background, Claude, Sandbox, Terminal, wait_for};

#[test]
fn a_pause_and_a_cancel_reach_what_has_lost_its_parent() {
    let sandbox = Sandbox::as_a_mac();
    let run = ticking(&sandbox, "");
    sandbox.ok("sessions pause job");
    stands_still(&sandbox);
    sandbox.ok("sessions resume job");
    goes_on(&sandbox);
    sandbox.ok("sessions cancel job");
    run.finish();
    nothing_ticks(&sandbox);
}

#[test]
fn a_run_keeps_all_of_its_output() {
    let run = Sandbox::as_a_mac().run("run -- seq 50000").ok();
    assert_eq!(run.stdout.lines().count(), 50_000);
}

#[test]
fn an_append_and_a_request_reach_the_cockpit() {
    let sandbox = Sandbox::as_a_mac();
    sandbox.ok("policy set --default --ask 'Bash(make*)'");
    let mut claude = Claude::new(&sandbox, "s");
    claude.prompt("Build it");
    let mut cockpit = Terminal::sized(&sandbox, "tui", 160, 45);
    cockpit.expect("Build it");
    claude.calls("t0", "ls zeppelin", 10);
    cockpit.expect("ls zeppelin");
    let hook = claude.before_tool("t1", "make");
    cockpit.expect("is held before Bash").press("a");
    assert_eq!(hook.finish().ok().stdout, "");
}

#[test]
fn a_hold_is_told_through_osascript() {
    let sandbox = Sandbox::as_a_mac();
    sandbox.write(
        "bin/osascript",
        "#!/bin/sh\nprintf '%s\\n' \"$@\" > ~/told.new; mv ~/told.new ~/told\n",
    );
    Background::start(sandbox.program("chmod").args(["+x", "bin/osascript"]), "").finish().ok();
    sandbox.ok("policy set job --max-total-tokens 5");
    sandbox.emit("job", [("usage", json!({"input_tokens": 50}))]);
    Background::start(
        sandbox
            .command("gate job --timeout 0")
            .env("PATH", format!("{}:/bin", sandbox.path("bin").display())),
        "",
    )
    .finish();
    let told = wait_for("the notification", || std::fs::read_to_string(sandbox.path("told")).ok());
    assert!(told.starts_with("-e\non run argv\n") && told.contains("sb approvals"), "{told}");
}

#[test]
fn a_sandboxed_gemini_is_told_how_to_reach_the_store() {
    let sandbox = Sandbox::as_a_mac();
    sandbox.write(".gemini/settings.json", r#"{"tools": {"sandbox": true}}"#);
    sandbox.write(".cache/other", "");
    let problem = sandbox.json("hooks install gemini --yes")["problems"][0].take();
    let fix = problem.as_str().unwrap().split('`').nth(1).unwrap();
    Background::start(sandbox.program("sh").args(["-c", fix]), "").finish().ok();
    assert_eq!(sandbox.json("hooks status gemini")["problems"], json!([]));
    assert!(sandbox.path(".cache/sb-cockpit/sessions.db").exists());
}
