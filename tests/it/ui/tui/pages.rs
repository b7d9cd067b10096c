//! The pages beyond the overview, the user's own files, and what the terminal is sent.

use serde_json::json;

use crate::support::{Claude, Sandbox, Terminal, wait_for};

fn was_sent(cockpit: &Terminal, text: &str) -> bool {
    memchr::memmem::find(&cockpit.bytes(), text.as_bytes()).is_some()
}

#[test]
fn a_limit_is_checked_as_it_is_typed_tried_on_history_and_saved() {
    let sandbox = Sandbox::new();
    Claude::new(&sandbox, "s1")
        .prompt("Go on")
        .calls("c1", "make", 900)
        .gets("c1", Ok(""))
        .answers("Done", 900);
    let mut cockpit = Terminal::open(&sandbox, "tui");
    cockpit
        .expect("Go on")
        .press("7")
        .expect("max_total_tokens")
        .press("j\r")
        .expect("max_total_tokens:");
    cockpit.press("lots").expect("✗").press("\r\u{15}500").expect("held 1 of the latest 1 session");
    cockpit.press("\r").expect("for session s1.").press("q");
    assert_eq!(cockpit.finish(), 0);
    assert_eq!(sandbox.json("health s1")["breaches"][0]["threshold"].as_f64(), Some(500.0));
}

#[test]
fn a_search_lands_on_the_event_and_the_pager_has_all_of_it() {
    let sandbox = Sandbox::new();
    let output = format!("{}zeppelin \u{1b}[31m\nthe end", "filler\n".repeat(9000));
    Claude::new(&sandbox, "old")
        .prompt("Build it")
        .calls("c1", "make all", 5)
        .gets("c1", Ok(&output));
    Claude::new(&sandbox, "new").prompt("Something else");
    sandbox.ok("import");
    sandbox.write("pager", "cat > paged");
    let mut cockpit = Terminal::with(&sandbox, "tui", &[("PAGER", "sh pager")]);
    cockpit.expect("Something else").press("0zepp").expect("1 for “zepp”").press("\r\r");
    cockpit.expect("old: Build it").expect("make all").press("v");
    wait_for("the pager", || {
        std::fs::read_to_string(sandbox.path("paged"))
            .ok()
            .filter(|it| it.contains("zeppelin \\u{1b}[31m\nthe end"))
    });
    wait_for("the cockpit to come back", || {
        (String::from_utf8_lossy(&cockpit.bytes()).matches("\u{1b}[?1049h").count() == 2)
            .then_some(())
    });
    cockpit.expect("make all").press("y").expect("clipboard: old");
    assert!(was_sent(&cockpit, "\u{1b}]52;c;b2xk\u{7}"));
}

#[test]
fn nothing_that_an_agent_wrote_is_obeyed_on_any_page() {
    let sandbox = Sandbox::new();
    let hostile = "evil \u{1b}]0;owned\u{7}\u{1b}[5m\u{9b}5m\u{202e}\u{2067}";
    sandbox.ok("policy set --default --ask Bash");
    let mut claude = Claude::new(&sandbox, "s1");
    claude
        .prompt(hostile)
        .calls("c1", hostile, 5)
        .gets("c1", Err(hostile))
        .answers(hostile, 5)
        .prompt(hostile);
    let _hook = claude.before_tool("c2", hostile);
    let mut cockpit = Terminal::open(&sandbox, "tui");
    cockpit.expect("is held").expect("evil \\u{1b}]0;owned");
    let pages = [
        ("5", "What was asked"),
        ("3", "› you"),
        ("4", "TOOK"),
        ("T", "Health at event"),
        ("6", "Last steps"),
        ("7", "On past sessions"),
        ("8", "By project"),
        ("9", "Faults to decide"),
        ("0evil", "for “evil”"),
    ];
    for (keys, sign) in pages {
        cockpit.press(keys).expect(sign);
    }
    for obeyed in ["\u{1b}]0;", "\u{1b}[5m", "\u{9b}", "\u{202e}", "\u{2067}"] {
        assert!(!was_sent(&cockpit, obeyed), "{obeyed:?}");
    }
}

#[test]
fn it_comes_back_from_a_terminal_that_is_too_small() {
    let sandbox = Sandbox::new();
    sandbox.emit("s1", [("turn_start", json!({"text": "日本語 🚀 task"}))]);
    let mut cockpit = Terminal::open(&sandbox, "tui");
    cockpit
        .expect("日本語 🚀 task")
        .resize(30, 5)
        .expect("needs 40x12")
        .resize(200, 60)
        .expect("日本語 🚀 task");
}

#[test]
fn no_color_and_ascii_send_neither_colour_nor_anything_but_ascii() {
    let sandbox = Sandbox::new();
    sandbox.emit("s1", [("turn_start", json!({"text": "Café"}))]);
    let mut cockpit = Terminal::with(&sandbox, "tui --ascii --theme dark", &[("NO_COLOR", "1")]);
    cockpit.expect("* working").expect("Caf?");
    assert!(cockpit.bytes().is_ascii() && !was_sent(&cockpit, "38;") && !was_sent(&cockpit, "48;"));
    assert!(was_sent(Terminal::open(&sandbox, "--theme dark").expect("Café"), "38;2;"));
}

#[test]
fn the_users_keys_apply_and_a_slip_in_their_files_is_named() {
    let sandbox = Sandbox::new();
    sandbox.write(".config/sb-cockpit/keys.toml", "quit = 'Q'\nhlep = 'H'");
    sandbox.run("tui").fails(1, "keys.toml:2: `hlep` is not a command");
    sandbox.write(".config/sb-cockpit/themes/mine.toml", "extends = 'dark'\nwating = 'red'");
    sandbox
        .run("tui --theme mine")
        .fails(1, "mine.toml:2: `wating` is not in a theme; did you mean `waiting`?");
    sandbox.write(".config/sb-cockpit/keys.toml", "quit = 'Q'");
    assert_eq!(Terminal::open(&sandbox, "tui").expect("Q quit").press("Q").finish(), 0);
}

#[test]
fn it_opens_on_the_digest_once_after_an_absence() {
    let sandbox = Sandbox::new();
    sandbox.emit(
        "night",
        [("turn_start", json!({"text": "Work all night"})), ("turn_end", json!({}))],
    );
    std::fs::write(sandbox.state_dir().join("last_visit"), "1000000").unwrap();
    let mut cockpit = Terminal::open(&sandbox, "tui");
    assert_eq!(
        cockpit
            .expect("Digest since")
            .expect("Work all night")
            .press("\r5")
            .expect("What was asked")
            .press("q")
            .finish(),
        0
    );
    Terminal::open(&sandbox, "tui").expect("Tool calls");
}

#[test]
fn chat_has_the_logs_order_though_a_hook_showed_the_call_first() {
    let sandbox = Sandbox::new();
    let mut claude = Claude::new(&sandbox, "s1");
    let words = claude.prompt("Go on").response(
        json!({"type": "text", "text": "Let me build."}),
        "tool_use",
        10,
    );
    claude.before_tool("c1", "make zeppelin").finish().ok();
    claude
        .write(words)
        .calls("c1", "make zeppelin", 10)
        .gets("c1", Ok(""))
        .answers("It flies.", 10);
    let mut cockpit = Terminal::open(&sandbox, "tui");
    let screen = cockpit.expect("Go on").press("3").expect("Let me build.").screen();
    assert!(screen.find("Let me build.") < screen.rfind("make zeppelin"), "{screen}");
}
