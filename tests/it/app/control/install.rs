//! `sb hooks install`, `status` and `uninstall`.

use crate::support::{Claude, Sandbox};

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
        assert!(["// My own.", "/* keep */", "lint"].iter().all(|kept| installed.contains(kept) == own.contains(kept)));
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
    assert!(left.contains("newer.sh") && left.contains("lint") && !left.contains("hook claude"), "{left}");
}

#[test]
fn it_shows_the_change_asks_offers_a_budget_and_names_those_over_it() {
    let sandbox = Sandbox::new();
    Claude::new(&sandbox, "spendthrift").prompt("Go").answers("Done", 3_000_000);
    Claude::new(&sandbox, "frugal").prompt("Go").answers("Done", 30);
    let declined = sandbox.feed("hooks install claude", "n\n");
    declined.fails(1, "nothing was changed");
    assert!(declined.stdout.contains("PreToolUse") && !sandbox.path(SETTINGS).exists());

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
