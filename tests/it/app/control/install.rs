//! `sb hooks install`, `status` and `uninstall`.

use crate::support::{Background, Claude, SB, Sandbox};

const SETTINGS: &str = ".claude/settings.json";
const OWN: &str = r#"{
    // My own.
    "statusLine": {"type": "command", "command": "status.sh"},
    "hooks": {
        "PreToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": "lint"}]}] /* keep */
    }
}
"#;

#[test]
fn installing_twice_changes_nothing_and_uninstalling_restores_every_byte() {
    for own in [OWN.to_owned(), format!("\u{feff}{}", OWN.replace('\n', "\r\n")), "{}".into()] {
        let sandbox = Sandbox::new();
        sandbox.write(SETTINGS, &own);
        assert_eq!(sandbox.json("hooks status claude")["installed"], false);
        assert_eq!(sandbox.json("hooks install claude --yes")["changed"], true);
        let installed = sandbox.read(SETTINGS);
        assert!(
            ["// My own.", "/* keep */", "lint"]
                .iter()
                .all(|kept| installed.contains(kept) == own.contains(kept))
        );
        assert_eq!(sandbox.json("hooks install claude --yes")["changed"], false);
        assert_eq!(sandbox.read(SETTINGS), installed);
        assert_eq!(sandbox.json("hooks status claude")["installed"], true);
        sandbox.ok("hooks uninstall claude --yes");
        assert_eq!(sandbox.read(SETTINGS), own);
    }
}

#[test]
fn uninstalling_keeps_what_the_user_changed_since() {
    let sandbox = Sandbox::new();
    sandbox.write(SETTINGS, OWN);
    sandbox.ok("hooks install claude --yes");
    sandbox.write(SETTINGS, sandbox.read(SETTINGS).replace("status.sh", "newer.sh"));
    sandbox.ok("hooks uninstall claude --yes");
    let left = sandbox.read(SETTINGS);
    assert!(
        left.contains("newer.sh") && left.contains("lint") && !left.contains("hook claude"),
        "{left}"
    );
}

#[test]
fn it_shows_the_change_asks_offers_a_budget_and_names_those_over_it() {
    let sandbox = Sandbox::new();
    Claude::new(&sandbox, "spendthrift").prompt("Go").answers("Done", 3_000_000);
    Claude::new(&sandbox, "frugal").prompt("Go").answers("Done", 30);
    let declined = sandbox.feed("hooks install claude", "n\n");
    declined.fails(1, "nothing was changed");
    assert!(declined.stdout.contains("will call sb") && !declined.stdout.contains("PreToolUse"));
    for (flags, answers) in [("--diff", "n\n"), ("", "d\nn\n")] {
        let in_full = sandbox.feed(&format!("hooks install claude {flags}"), answers);
        assert!(in_full.stdout.contains("PreToolUse"), "{flags}");
    }
    assert!(!sandbox.path(SETTINGS).exists());

    let shown = sandbox.feed("hooks install claude", "y\n$2\n").ok().stdout;
    assert!(shown.contains("spendthrift") && !shown.contains("frugal"), "{shown}");
    assert_eq!(sandbox.json("policy show --default")["policy"]["max_cost_usd"], 2);
    sandbox.ok("hooks uninstall claude --yes");
    assert!(!sandbox.path(SETTINGS).exists());
}

#[test]
fn broken_settings_are_named_by_line_and_left_alone() {
    let sandbox = Sandbox::new();
    sandbox.write(SETTINGS, "{\n  \"model\": }\n");
    sandbox.run("hooks install claude --yes").fails(1, "settings.json:2");
    assert_eq!(sandbox.read(SETTINGS), "{\n  \"model\": }\n");
}

#[test]
fn whatever_keeps_the_hooks_from_running_is_named_in_every_layer() {
    let cases = [
        ("claude", SETTINGS, "{\n// mine\n}", "settings.json:2"),
        ("claude", SETTINGS, r#"{"hooks": {}, "model": "opus", "hooks": {}}"#, "twice"),
        (
            "claude",
            "shop/.claude/settings.local.json",
            r#"{"disableAllHooks": true}"#,
            "settings.local.json",
        ),
        ("codex", ".codex/hooks.json", "{\"hooks\": {},}", "hooks.json:"),
        ("codex", ".codex/config.toml", "[features]\nhooks = false\n", "features.hooks"),
        (
            "gemini",
            "shop/.gemini/settings.json",
            r#"{"hooksConfig": {"enabled": false}} // off"#,
            "hooksConfig.enabled",
        ),
        (
            "qwen",
            ".qwen/settings.json",
            "{/* \"a\" */ \"disableAllHooks\": true}",
            "disableAllHooks",
        ),
        (
            "kimi",
            ".kimi-code/config.toml",
            "[[hooks]]\nevent = 'Stop'\ncommand = 'x'\nfail_mode = 'closed'\n",
            "fail_mode",
        ),
    ];
    for (agent, file, text, cause) in cases {
        let sandbox = Sandbox::new();
        sandbox.write("shop/README", "");
        sandbox.write(file, text);
        let in_shop = |line: &str| {
            Background::start(sandbox.command(line).current_dir(sandbox.path("shop")), "").finish()
        };
        for line in [
            format!("hooks install {agent} --yes"),
            format!("hooks status {agent}"),
            "doctor".into(),
        ] {
            let said = in_shop(&line).stdout;
            assert!(
                said.lines().any(|line| line.contains(cause) && line.contains("cannot run")),
                "{line}: {said}"
            );
        }
        assert_eq!(in_shop("doctor").code, 3);
        sandbox.ok(&format!("hooks uninstall {agent} --yes"));
        assert_eq!(sandbox.read(file), text);
    }
}

#[test]
fn the_hooks_outlive_an_upgrade_that_moves_a_link() {
    let sandbox = Sandbox::new();
    let program = sandbox.write("Cellar/1/sb", "");
    let link = sandbox.write("bin/README", "").with_file_name("sb");
    // Another process copies it, since one that any thread here had open for writing could not be run.
    assert!(sandbox.program("install").arg(SB).arg(&program).status().unwrap().success());
    std::os::unix::fs::symlink(program, link).unwrap();
    let shell =
        |line: &str| Background::start(sandbox.program("sh").args(["-c", line]), "").finish().ok();
    shell("PATH=$HOME/bin:$PATH sb hooks install claude --yes");
    std::fs::rename(sandbox.path("Cellar/1"), sandbox.path("Cellar/2")).unwrap();
    std::fs::remove_file(sandbox.path("bin/sb")).unwrap();
    std::os::unix::fs::symlink(sandbox.path("Cellar/2/sb"), sandbox.path("bin/sb")).unwrap();
    let status = shell("Cellar/2/sb hooks status claude --json").json();
    assert_eq!(status["problems"], serde_json::json!([]));
    shell(&format!(
        r#"echo '{{"session_id": "s", "hook_event_name": "Stop"}}' | {}"#,
        status["command"].as_str().unwrap()
    ));
    assert_eq!(sandbox.json("health s")["control"], "gated");
}

#[test]
fn every_config_folder_with_hooks_is_read_and_checked() {
    let sandbox = Sandbox::new();
    let mut claude = Claude::new(&sandbox, "at-work");
    sandbox.write(
        "work/projects/-shop/at-work.jsonl",
        claude.record("user", serde_json::json!({"content": "Go"})),
    );
    sandbox.run("health at-work").fails(1, "at-work");
    Background::start(
        sandbox.command("hooks install claude --yes").env("CLAUDE_CONFIG_DIR", "work"),
        "",
    )
    .finish()
    .ok();
    assert_eq!(sandbox.json("health at-work")["title"], "Go");
    assert!(sandbox.ok("doctor").contains("work/settings.json"));
}

#[test]
fn another_tools_hook_stays_whatever_its_name_starts_with() {
    let sandbox = Sandbox::new();
    let hook = serde_json::json!({"type": "command", "command": "/opt/bin/sbx hook claude"});
    let status_line = serde_json::json!({"type": "command", "command": "/opt/bin/sbx statusline"});
    let settings = serde_json::json!({"hooks": {"PreToolUse": [{"hooks": [hook]}]}, "statusLine": status_line});
    sandbox.write(".claude/settings.json", settings.to_string());
    assert_eq!(
        sandbox.run("hooks status claude --json").json().to_string().matches("sbx").count(),
        0
    );
    for line in ["hooks install claude --yes", "hooks uninstall claude --yes"] {
        sandbox.ok(line);
        assert_eq!(
            sandbox.read(".claude/settings.json").matches("/opt/bin/sbx").count(),
            2,
            "{line}"
        );
    }
}

#[test]
fn what_silently_stops_claudes_hooks_is_named() {
    let own = ".claude/settings.json";
    let remote = ".claude/remote-settings.json";
    for (file, added, variable, named) in [
        (own, r#""cleanupPeriodDays": "90""#, "A", "cleanupPeriodDays"),
        (own, r#""permissions": {"allow": "Bash"}"#, "A", "permissions.allow"),
        (own, r#""model": "opus""#, "CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_SIMPLE"),
        (own, r#""model": "opus""#, "CLAUDE_CODE_SAFE_MODE", "CLAUDE_CODE_SAFE_MODE"),
        (
            remote,
            r#""strictPluginOnlyCustomization": ["hooks"]"#,
            "A",
            "strictPluginOnlyCustomization",
        ),
        (remote, r#""allowManagedHooksOnly": true"#, "A", "remote-settings.json"),
        (remote, r#""disableAllHooks": true"#, "A", "disableAllHooks"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write(file, format!("{{{added}}}"));
        sandbox.ok("hooks install claude --yes");
        let mut status = sandbox.command("hooks status claude");
        let run = crate::support::Background::start(status.env(variable, "1"), "").finish();
        assert!(run.stdout.contains(named), "{run:?}");
    }
}

#[test]
#[ignore = "needs the real Claude Code"]
fn a_rejected_value_that_only_claude_knows_of_is_named() {
    let script = "sb hooks install claude --yes >/dev/null; sb hooks status claude";
    let options = ["--settings", r#"{"companyAnnouncements": 7}"#];
    let mut rig = crate::support::Rig::script("claude", "markers", script, &options);
    rig.finish();
    assert!(rig.printed().contains("companyAnnouncements"), "{}", rig.printed());
}
