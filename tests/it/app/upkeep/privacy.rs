//! Secrets and words that must not be kept, and connections that must not be made.

use std::io::{Read, Write};

use serde_json::json;

use super::is_stored;
use crate::app::export::exporter::Backend;
use crate::support::{Background, Claude, Sandbox, codes, wait_for};

const PLANTED: &str = "Qz7Xw9Kp3Vm5Rt8Yb2Nc4Ld6Hf1Gj0Sa9Ue3Io7";

#[test]
fn planted_secrets_reach_no_file_output_notification_or_log() {
    let sandbox = Sandbox::new();
    sandbox.write(".config/sb-cockpit/config.toml", "[alerts]\ncommand = 'cat >> told'");
    sandbox.ok("policy set --default --ask Bash");
    let secrets = [
        "sk-ant-api03-@",
        "ghp_@",
        "Authorization: Bearer @",
        "DB_PASSWORD=@",
        "https://me:@@host/x",
        "xoxb-1-@",
    ];
    let text = secrets.map(|form| form.replacen('@', PLANTED, 1)).join(" and ");
    let long = format!("{text} {} {text}", "word ".repeat(200));
    let mut claude = Claude::new(&sandbox, "s1");
    claude
        .prompt(&text)
        .write(format!("{{\"type\": \"user\", \"isMeta\": \"{text}\"}}\n"))
        .answers(&long, 5)
        .prompt(&long);
    for id in ["c1", "c2", "c3", "c4", "c5", "c6"] {
        claude.calls(id, &text, 5).gets(id, Err(&long));
    }
    let hook = claude.before_tool("c7", &long);
    sandbox.request();
    sandbox.ok(&format!("approvals deny s1 --reason '{text}'"));
    let mut printed = format!("{:?}", hook.finish());
    sandbox.emit(
        "own",
        [
            ("tool_call", json!({"name": "http", "arguments": {"api_key": PLANTED}})),
            ("novel", json!({"token": PLANTED})),
        ],
    );
    sandbox.ok(&format!("run -- echo '{text}'"));
    sandbox.ok(&format!("off --reason '{text}'"));
    for command in [
        "import",
        "doctor",
        "sessions events s1",
        "sessions list",
        "approvals list --all",
        "search word",
        "export s1",
        "export own",
        "export --all",
        "export s1 --format atif",
        "export own --format atif",
        "export s1 --format markdown",
    ] {
        printed += &format!("{:?}", sandbox.run(&format!("--json {command}")));
    }
    let backend = Backend::start(&sandbox, "bodies = true", &[]);
    sandbox.ok("export --otlp");
    let sent = backend.text();
    assert!(
        sent.contains("word word")
            && printed.contains("ATIF-v")
            && printed.contains("## Tool calls")
    );
    printed += &sent;
    printed += &wait_for("the alert", || {
        std::fs::read_to_string(sandbox.path("told")).ok().filter(|it| !it.is_empty())
    });
    assert!(is_stored(&sandbox, "word word") && printed.contains("word word"));
    assert_eq!(printed.find(&PLANTED[..12]).map(|at| &printed[at.saturating_sub(200)..at]), None);
    assert_eq!(sandbox.json(&format!("search {}", &PLANTED[..12]))["hits"], json!([]));
    assert_ne!(sandbox.json("search word")["hits"], json!([]));
    assert!(!is_stored(&sandbox, &PLANTED[..12]) && !is_stored(&sandbox, &PLANTED[24..]));
}

#[test]
fn with_no_bodies_stored_no_words_are_kept_and_a_loop_is_still_held() {
    let sandbox = Sandbox::new();
    sandbox.write(".config/sb-cockpit/config.toml", "store_bodies = false");
    let mut claude = Claude::new(&sandbox, "s1");
    claude.prompt("zebra prompt").answers(&"zebra reply ".repeat(99), 5).prompt("Again");
    for id in ["c1", "c2", "c3", "c4", "c5", "c6"] {
        claude.calls(id, "zebra command", 5).gets(id, Err("zebra result"));
    }
    let hook = claude.before_tool("c7", "zebra pending");
    let request = sandbox.request();
    assert!(
        codes(&request["breaches"]).contains(&"loop_budget")
            && request["tool_call"]["arguments"]["command"] == "zebra pending"
    );
    sandbox.ok("approvals approve s1");
    hook.finish().ok();
    sandbox.ok("run -- echo zebra output");
    sandbox.ok("import");
    assert_eq!(sandbox.json("health s1")["budget"]["total_tokens"], 35);
    assert_eq!(sandbox.json("search zebra")["hits"], json!([]));
    assert_ne!(sandbox.json("search Bash")["hits"], json!([]));
    assert!(!is_stored(&sandbox, "zebra"));
}

#[test]
#[ignore = "needs strace"]
fn nothing_opens_a_network_socket_unless_it_is_configured_to() {
    let sandbox = Sandbox::new();
    Claude::new(&sandbox, "s1").prompt("Go").answers("Done", 5);
    let sockets = |job: &str| {
        let script = format!(
            "sb import; sb doctor; sb usage; sb daemon start; sb hooks install claude --yes; sb policy set --default --max-total-tokens 1
             echo '{}' | sb emit; sb gate {job} --timeout 1; sb run -- true; sb export s1; sb daemon stop",
            json!({"session_id": job, "type": "usage", "payload": {"input_tokens": 9}})
        );
        Background::start(
            sandbox.program("strace").args([
                "-fo",
                "calls",
                "-e",
                "trace=socket",
                "sh",
                "-c",
                &script,
            ]),
            "",
        )
        .finish()
        .ok();
        sandbox.read("calls").matches("AF_INET").count()
    };
    assert_eq!(sockets("first"), 0);
    // An alert that found nobody would be tried again, and strace would wait for that.
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let config = format!("[alerts]\nwebhook = 'http://{}'", server.local_addr().unwrap());
    sandbox.write(".config/sb-cockpit/config.toml", config);
    std::thread::spawn(move || {
        for mut stream in server.incoming().flatten() {
            let _ = stream
                .read(&mut [0; 1])
                .and_then(|_| stream.write_all(b"HTTP/1.1 204 No Content\r\n\r\n"));
            let _ = stream.read_to_end(&mut Vec::new());
        }
    });
    assert!(sockets("second") > 0);
}

#[test]
fn a_secret_that_arrives_in_pieces_or_in_colour_is_not_stored() {
    let sandbox = Sandbox::new();
    let (first, second) = PLANTED.split_at(3);
    sandbox.emit("s", [("token", json!({"text": format!("It is ghp_{first}")}))]);
    sandbox.emit(
        "s",
        [("token", json!({"text": format!("{second}, you see")})), ("turn_end", json!({}))],
    );
    let slowly = format!(
        "printf 'ghp_{first}'; sleep 1.5; echo {second}; printf 'ghp_\\033[1m{PLANTED}\\033[0m\\n'"
    );
    sandbox.write("print.sh", slowly);
    sandbox.ok("run -- sh print.sh");
    assert!(is_stored(&sandbox, "you see") && !is_stored(&sandbox, &PLANTED[24..]));
}

#[test]
fn a_rebuild_applies_todays_rules_to_what_is_stored() {
    let sandbox = Sandbox::new();
    sandbox.emit("s", [("turn_start", json!({"text": "zebra"}))]);
    let store = rusqlite::Connection::open(sandbox.state_dir().join("sessions.db")).unwrap();
    store
        .execute(
            "UPDATE session_events SET payload = replace(payload, 'zebra', ?)",
            [format!("DB_PASS={PLANTED} zebra")],
        )
        .unwrap();
    drop(store);
    assert!(is_stored(&sandbox, PLANTED));
    sandbox.ok("doctor --rebuild");
    assert!(is_stored(&sandbox, "zebra") && !is_stored(&sandbox, PLANTED));
}

fn holds_anywhere(folder: &std::path::Path, words: &str) -> bool {
    let files = walkdir::WalkDir::new(folder).into_iter().flatten();
    let mut contents = files.filter_map(|file| std::fs::read(file.path()).ok());
    contents.any(|bytes| memchr::memmem::find(&bytes, words.as_bytes()).is_some())
}

#[test]
fn no_copy_of_an_agents_settings_outlives_the_hooks() {
    for removal in ["uninstall --yes", "hooks uninstall claude --yes"] {
        let sandbox = Sandbox::new();
        let settings = r#"{"env": {"ANTHROPIC_AUTH_TOKEN": "plum-pie"}}"#;
        sandbox.write(".claude/settings.json", settings);
        sandbox.ok("hooks install claude --yes");
        sandbox.ok(removal);
        assert_eq!(sandbox.read(".claude/settings.json"), settings);
        assert!(!holds_anywhere(&sandbox.state_dir(), "plum-pie"), "{removal}");
    }
}

#[test]
fn with_no_bodies_stored_a_backup_lacks_a_held_calls_input() {
    let sandbox = Sandbox::new();
    sandbox.write(".config/sb-cockpit/config.toml", "store_bodies = false");
    sandbox.ok("policy set --default --ask Write");
    let call = json!({"tool_name": "Write", "tool_use_id": "1", "tool_input": {"file_path": "a", "content": "plum-pie"}});
    let _held = crate::support::Claude::new(&sandbox, "s").hook("PreToolUse", call);
    assert!(sandbox.request().to_string().contains("plum-pie"));
    sandbox.ok("backup copy");
    assert!(!holds_anywhere(&sandbox.path("copy"), "plum-pie"));
    assert_eq!(
        sandbox.json("--state-dir copy approvals list --all")["approvals"][0]["session_id"],
        "s"
    );
}

#[test]
fn a_prune_leaves_no_prompt_in_what_a_first_report_kept() {
    let sandbox = Sandbox::new();
    let mut claude = crate::support::Claude::new(&sandbox, "s");
    let mut log = claude.record("user", json!({"role": "user", "content": "plum-pie"}));
    while log.len() < 17 << 20 {
        log +=
            &claude.response(json!({"type": "text", "text": "word ".repeat(100)}), "end_turn", 5);
    }
    claude.write(log);
    sandbox.ok("usage");
    assert!(holds_anywhere(&sandbox.state_dir(), "plum-pie"));
    sandbox.ok("prune --session s --no-sync");
    assert!(!holds_anywhere(&sandbox.state_dir(), "plum-pie"));
}
