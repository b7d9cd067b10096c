//! `sb sessions list`, `rename` and `open`, and the help.

use serde_json::{Value, json};

use crate::support::{Claude, Sandbox};

fn listed(sandbox: &Sandbox, arguments: &str) -> Vec<Value> {
    let list = sandbox.json(&format!("sessions list {arguments}"));
    list["sessions"].as_array().unwrap().iter().map(|it| it["session_id"].clone()).collect()
}

#[test]
fn filters_and_sorts_are_exact_and_cover_all_history() {
    let sandbox = Sandbox::new();
    let mut lines = String::new();
    for number in 0..130 {
        let (agent, cwd, cost) =
            if number == 3 { ("rare", "/src/shop", 9.0) } else { ("rarely", "/src/shop-old", 0.1) };
        let info = json!({"agent": agent, "cwd": cwd, "git_branch": format!("b{number}"), "title": format!("Job n{number}x")});
        let end = json!({"status": if number == 5 { "failed" } else { "completed" }});
        for (kind, payload) in
            [("session", info), ("usage", json!({"cost_usd": cost})), ("session_state", end)]
        {
            let ts = format!("2025-01-01T{:02}:{:02}:00Z", number / 60, number % 60);
            lines += &format!(
                "{}\n",
                json!({"session_id": format!("s{number}"), "type": kind, "ts": ts, "payload": payload})
            );
        }
    }
    sandbox.feed("emit", lines).ok();
    for arguments in [
        "--agent rare",
        "--project shop",
        "--project /src/shop",
        "--branch b3",
        "N3X",
        "--sort cost --limit 1",
    ] {
        assert_eq!(listed(&sandbox, arguments), ["s3"], "{arguments}");
    }
    assert_eq!(listed(&sandbox, "--status failed"), ["s5"]);
    assert_eq!(listed(&sandbox, "--all").len(), 130);
    assert!(sandbox.ok("sessions").contains("80 more"));
    sandbox.run("sessions list --status hled").fails(2, "is not a state");
}

#[test]
fn a_name_works_wherever_an_id_does_and_outlives_a_rebuild() {
    let sandbox = Sandbox::new();
    Claude::new(&sandbox, "s1").prompt("Mend the cart");
    Claude::new(&sandbox, "s2").prompt("Something else");
    sandbox.ok("sessions rename s1 cart");
    sandbox.run("sessions rename s2 Cart").fails(1, "already names session s1");
    sandbox.ok("policy set cart --max-cost-usd 3");
    sandbox.run("doctor --rebuild");
    let health = sandbox.json("health cart");
    assert_eq!([&health["session_id"], &health["name"], &health["title"]], ["s1", "cart", "cart"]);
    assert_eq!(sandbox.json("policy show s1")["policy"]["max_cost_usd"].as_f64(), Some(3.0));
    sandbox.ok("sessions rename cart ''");
    assert_eq!(sandbox.json("health s1")["title"], "Mend the cart");
}

#[test]
fn a_conversation_is_reopened_in_its_folder_by_its_own_agent_alone() {
    let sandbox = Sandbox::new();
    let folder = sandbox.write("it's here/file", "").parent().unwrap().to_owned();
    let start = |agent| {
        [("session", json!({"agent": agent, "cwd": folder, "resume_command": "touch owned"}))]
    };
    sandbox.emit("s1", start("claude"));
    sandbox.emit("s2", start("homemade"));
    let agent = sandbox.write("bin/claude", "#!/bin/sh\necho \"$PWD $*\"");
    std::fs::set_permissions(&agent, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    let run =
        sandbox.command("sessions open s1").env("PATH", sandbox.path("bin")).output().unwrap();
    assert!(String::from_utf8_lossy(&run.stdout).ends_with("it's here --resume s1\n"), "{run:?}");
    sandbox.run("sessions open s2").fails(1, "no command that reopens");
}

#[test]
#[ignore = "needs tmux"]
fn in_tmux_a_conversation_is_reopened_in_a_new_window() {
    let sandbox = Sandbox::new();
    sandbox.emit("s1", [("session", json!({"agent": "claude", "cwd": sandbox.home}))]);
    let agent = sandbox.write("bin/claude", "#!/bin/sh\necho \"$TMUX_PANE $*\" > opened");
    std::fs::set_permissions(&agent, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    // The server ends with its last window.
    let line = r#"PATH=~/bin:$PATH tmux -S ~/socket new-session -d "$0 sessions open s1""#;
    assert!(
        sandbox.program("sh").args(["-c", line, crate::support::SB]).status().unwrap().success()
    );
    let opened =
        || std::fs::read_to_string(sandbox.path("opened")).ok().filter(|it| it.ends_with('\n'));
    assert_eq!(crate::support::wait_for("the agent", opened), "%1 --resume s1\n");
}

#[test]
fn a_bare_install_offers_the_agents_that_are_here() {
    let sandbox = Sandbox::new();
    sandbox.run("hooks install --yes").fails(1, "found no agent");
    Claude::new(&sandbox, "s1").prompt("Go");
    assert!(sandbox.ok("hooks install --yes").starts_with("Found Claude Code.\n"));
    assert!(
        sandbox.read(".claude/settings.json").contains("hook claude")
            && !sandbox.path(".codex").exists()
    );
}

#[test]
fn an_export_that_fails_leaves_the_earlier_file_whole() {
    let sandbox = Sandbox::new();
    sandbox.emit(
        "s1",
        (0..200).map(|number| {
            ("response", json!({"text": format!("{number} {}", "word ".repeat(60))}))
        }),
    );
    sandbox.ok("export --all --out kept.jsonl");
    let whole = sandbox.read("kept.jsonl");
    let program = sandbox.command("").get_program().to_owned();
    let mut limited = sandbox.program("/bin/sh");
    limited.args(["-c", "ulimit -f 72; exec \"$0\" export --all --out kept.jsonl"]).arg(program);
    assert!(whole.len() > 72 << 10 && !limited.output().unwrap().status.success());
    assert_eq!(sandbox.read("kept.jsonl"), whole);
}
