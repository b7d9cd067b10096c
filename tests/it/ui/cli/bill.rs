//! `sb sessions cost`, and the reports of `sb usage`.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::support::{Background, Sandbox, shared};

const MODEL: &str = "claude-sonnet-4-5";

fn send(sandbox: &Sandbox, session: &str, events: &[(&str, &str, Value)]) {
    let line = |(ts, kind, payload): &(&str, &str, Value)| {
        format!(
            "{}\n",
            json!({"session_id": session, "type": kind, "ts": format!("2026-{ts}:00Z"), "payload": payload})
        )
    };
    sandbox.feed("emit", String::from_iter(events.iter().map(line))).ok();
}

fn usage(read: u64, written: u64) -> Value {
    json!({"model": MODEL, "input_tokens": 0, "output_tokens": 100, "cache_read_tokens": read, "cache_creation_tokens": written})
}

#[track_caller]
fn assert_adds_up(cost: &Value) {
    let total = cost["known_cost_usd"].as_f64().unwrap_or(0.0);
    let kinds: f64 = cost["by_kind"].as_object().unwrap().values().filter_map(Value::as_f64).sum();
    let parts: f64 = cost["contributors"]
        .as_array()
        .unwrap()
        .iter()
        .filter_map(|it| it["cost_usd"].as_f64())
        .sum();
    assert!(
        [kinds, parts].iter().all(|sum| (sum - total).abs() <= total * 1e-4),
        "{kinds} {parts} {total}"
    );
}

#[test]
fn a_large_result_is_charged_each_time_it_is_carried_and_a_miss_has_its_cause() {
    let sandbox = Sandbox::new();
    let events = [
        ("05-12T10:00", "turn_start", json!({"text": "Go"})),
        ("05-12T10:00", "usage", usage(0, 20_000)),
        (
            "05-12T10:00",
            "tool_call",
            json!({"name": "shell", "tool_call_id": "c", "arguments": {"command": "cat big"}}),
        ),
        (
            "05-12T10:00",
            "tool_result",
            json!({"tool_call_id": "c", "result": "word ".repeat(21_000)}),
        ),
        ("05-12T10:01", "usage", usage(20_000, 30_000)),
        ("05-12T10:02", "usage", usage(50_000, 0)),
        ("05-12T10:30", "usage", usage(0, 50_000)),
        ("05-12T10:31", "context_compacted", json!({})),
        ("05-12T10:32", "usage", usage(0, 30_000)),
    ];
    send(&sandbox, "s1", &events[..7]);
    let cost = sandbox.json("sessions cost s1");
    let top = &cost["contributors"][0];
    assert!(
        top["label"].as_str().unwrap().starts_with("shell")
            && top["label"].as_str().unwrap().ends_with("cat big"),
        "{top}"
    );
    // Written twice at $3.75 a million, and read once at $0.30.
    assert!((top["cost_usd"].as_f64().unwrap() - 0.234).abs() < 0.001, "{top}");
    assert_eq!(cost["cache"]["warm_until"].as_str().map(|at| &at[..16]), Some("2026-05-12T10:35"));
    send(&sandbox, "s1", &events[7..]);
    let cost = sandbox.json("sessions cost s1");
    assert_adds_up(&cost);
    let misses = cost["cache_misses"].as_array().unwrap();
    assert_eq!(
        Vec::from_iter(misses.iter().map(|it| json!([it["tokens"], it["cause"]]))),
        [json!([50_000, "pause"])]
    );
    assert!((misses[0]["cost_usd"].as_f64().unwrap() - 0.1725).abs() < 1e-6);
    assert!(sandbox.ok("sessions cost s1").contains("after a pause of 28m"));

    let by_tool = sandbox.json("usage --by tool");
    let sum: f64 =
        by_tool["rows"].as_array().unwrap().iter().filter_map(|row| row["cost_usd"].as_f64()).sum();
    assert!(
        by_tool["rows"][0]["key"] == "shell"
            && (sum - cost["cost_usd"].as_f64().unwrap()).abs() < 1e-6,
        "{by_tool}"
    );
}

#[test]
fn a_long_answer_of_two_tokens_makes_the_cost_a_lower_bound() {
    let sandbox = Sandbox::new();
    for (session, tokens) in [("placeholder", 2), ("honest", 300)] {
        let spent = json!({"model": MODEL, "input_tokens": 50_000, "output_tokens": tokens});
        sandbox.emit(
            session,
            [
                ("usage", spent),
                ("response", json!({"text": "word ".repeat(200)})),
                ("turn_end", json!({})),
            ],
        );
        let budget = sandbox.json(&format!("health {session}"))["budget"].take();
        assert_eq!(
            (&budget["cost_is_lower_bound"], &budget["output_tokens"]),
            (&json!(tokens == 2), &json!(tokens))
        );
    }
    let rows = sandbox.json("usage --by session --sort cost")["rows"].take();
    assert_eq!([&rows[0]["cost_is_lower_bound"], &rows[1]["cost_is_lower_bound"]], [false, true]);
    assert!(sandbox.ok("sessions list placeholder").contains(">$0.15"));
}

#[test]
fn a_report_has_two_groupings_and_is_narrowed() {
    let sandbox = Sandbox::new();
    for (session, day, branch, cost) in [
        ("a", "05-10", "main", 1),
        ("b", "05-11", "main", 2),
        ("c", "05-17", "fix", 4),
        ("d", "06-01", "fix", 8),
    ] {
        let ts = format!("{day}T12:00");
        let cwd = if session == "d" { "/src/other" } else { "/src/shop" };
        let info = json!({"agent": session, "cwd": cwd, "git_branch": branch});
        send(
            &sandbox,
            session,
            &[(&ts, "session", info), (&ts, "usage", json!({"cost_usd": cost}))],
        );
    }
    let rows = |arguments: &str| {
        let report = sandbox.json(&format!("usage --tz UTC {arguments}"));
        let row = |it: &Value| {
            format!(
                "{} {} {}",
                it["key"].as_str().unwrap(),
                it["subkey"].as_str().unwrap_or("-"),
                it["cost_usd"]
            )
        };
        Vec::from_iter(report["rows"].as_array().unwrap().iter().map(row))
    };
    assert_eq!(
        rows("--by week,branch --project shop"),
        ["2026-05-04 main 1.0", "2026-05-11 fix 4.0", "2026-05-11 main 2.0"]
    );
    assert_eq!(rows("--by month --sort cost"), ["2026-06 - 8.0", "2026-05 - 7.0"]);
    assert_eq!(rows("--by branch --agent a --agent c"), ["fix - 4.0", "main - 1.0"]);
    sandbox.run("usage --by day,day").fails(2, "two different");
}

/// Counted from the transcript itself, by the rule in the manual.
fn misses_in(transcript: &str) -> usize {
    let mut responses = Vec::<Option<[u64; 3]>>::new();
    let mut places = BTreeMap::new();
    for line in transcript.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok()) {
        if line["subtype"].as_str().is_some_and(|it| it.ends_with("compact_boundary")) {
            responses.push(None);
        }
        let counts = ["input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"];
        let counts = counts.map(|name| line["message"]["usage"][name].as_u64().unwrap_or(0));
        if line["type"] == "assistant" && line["isSidechain"] != true && counts != [0; 3] {
            places
                .entry(line["message"]["id"].to_string())
                .or_insert_with(|| responses.push(Some(counts)));
        }
    }
    let is_miss = |pair: &&[Option<[u64; 3]>]| {
        let [Some(before), Some([_, read, written])] = pair else { return false };
        let context: u64 = before.iter().sum();
        let again = context.saturating_sub(*read).min(*written);
        again >= 10_000 && 2 * again >= context
    };
    responses.windows(2).filter(is_miss).count()
}

#[test]
#[ignore = "needs the public test data"]
fn real_bills_add_up_and_their_misses_match_a_plain_count() {
    let sandbox = Sandbox::new();
    let archive = shared("data/interactive/sessions.tar.zst");
    let unpacked = std::process::Command::new("tar")
        .args(["-I", "zstd --long=27", "-xf"])
        .arg(archive)
        .arg("-C")
        .arg(&sandbox.home)
        .status();
    assert!(unpacked.unwrap().success());
    let mut folders = vec![sandbox.home.clone()];
    let mut checked = 0;
    let mut files = Vec::new();
    while let Some(folder) = folders.pop() {
        for path in std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            if path.is_dir() { folders.push(path) } else { files.push(path) }
        }
    }
    for file in files.iter().filter(|file| file.extension().is_some_and(|it| it == "jsonl")) {
        // Each has a store of its own, since a resumed session repeats its origin's responses.
        let own = Sandbox::new();
        own.run(&format!("import '{}'", file.display()));
        let sessions = own.json("sessions list --all")["sessions"].take();
        let costs = Vec::from_iter(
            sessions
                .as_array()
                .unwrap()
                .iter()
                .map(|it| own.json(&format!("sessions cost {}", it["session_id"]))),
        );
        costs.iter().for_each(assert_adds_up);
        if sessions[0]["agent"] == "claude" {
            let found: usize =
                costs.iter().map(|cost| cost["cache_misses"].as_array().unwrap().len()).sum();
            assert_eq!(
                found,
                misses_in(&std::fs::read_to_string(file).unwrap()),
                "{}",
                file.display()
            );
            checked += 1;
        }
    }
    assert!(checked > 20);
}

#[test]
fn the_status_line_stores_allowances_and_shows_beside_the_users_own() {
    let sandbox = Sandbox::new();
    sandbox.emit("s1", [("usage", json!({"model": MODEL, "input_tokens": 100_000}))]);
    let reset = chrono::Utc::now().timestamp() + 4 * 3600 - 30;
    let input = |percent: u32| {
        json!({
            "session_id": "s1", "cost": {"total_cost_usd": 1.25}, "context_window": {"context_window_size": 1_000_000},
            "rate_limits": {"five_hour": {"used_percentage": percent, "resets_at": reset}},
        })
        .to_string()
    };
    let shown =
        sandbox.feed("statusline --beside 'wc -l | tr -d \" \"; echo mine'", input(40)).ok().stdout;
    assert_eq!(shown, "0\nmine\nsb $1.25 · context 10% · 5h 40%, out in ~1h, resets in 3h\n");
    sandbox.feed("statusline", input(35)).ok();
    let quota = sandbox.json("usage")["quotas"][0].take();
    assert!(quota["used_percent"] == 40.0 && quota["runs_out_at"].is_string(), "{quota}");
    let budget = sandbox.json("health s1")["budget"].take();
    assert_eq!(
        (&budget["context_budget_tokens"], &budget["own_cost_usd"]),
        (&json!(1_000_000), &json!(1.25))
    );
    assert_eq!(
        sandbox.feed("statusline --beside 'echo mine'", "{").ok().stdout,
        "mine\nsb: the input is not JSON\n"
    );
}

#[test]
fn an_install_keeps_the_users_status_line_working_and_undoes_cleanly() {
    let sandbox = Sandbox::new();
    let before = r#"{"statusLine": {"type": "command", "command": "echo 'my own'"}}"#;
    sandbox.write(".claude/settings.json", before);
    let line = || {
        serde_json::from_str::<Value>(&sandbox.read(".claude/settings.json")).unwrap()["statusLine"]
            ["command"]
            .take()
    };
    for _ in 0..2 {
        sandbox.ok("hooks install claude --yes");
        let shown =
            Background::start(sandbox.program("sh").args(["-c", line().as_str().unwrap()]), "{}");
        assert_eq!(shown.finish().ok().stdout, "my own\nsb\n");
    }
    sandbox.ok("hooks uninstall claude --yes");
    assert_eq!(sandbox.read(".claude/settings.json"), before);
    sandbox.ok("hooks install claude --yes");
    sandbox.ok("hooks install claude --yes --no-status-line");
    assert_eq!(line(), "echo 'my own'");
}
