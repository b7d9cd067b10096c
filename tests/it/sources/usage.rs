//! `sb usage`.

use serde_json::{Value, json};

use super::logs::*;
use crate::support::{Claude, Sandbox};

fn spend(sandbox: &Sandbox, session: &str, ts: &str, model: &str, output: u64) {
    let event = json!({"session_id": session, "type": "usage", "ts": ts, "payload": {"model": model, "output_tokens": output}});
    sandbox.feed("emit", event.to_string()).ok();
}

fn outputs(sandbox: &Sandbox, options: &str) -> Value {
    let report = sandbox.json(&format!("usage {options}"));
    report["rows"]
        .as_array()
        .unwrap()
        .iter()
        .map(|row| (row["key"].as_str().unwrap(), row["output_tokens"].clone()))
        .collect()
}

#[test]
fn days_and_spans_follow_the_time_zone() {
    let sandbox = Sandbox::new();
    spend(&sandbox, "a", "2026-05-12T18:14:59Z", "gpt-5", 1);
    spend(&sandbox, "b", "2026-05-12T18:15:00Z", "gpt-5", 10);
    assert_eq!(outputs(&sandbox, ""), json!({"2026-05-12": 11}));
    assert_eq!(
        outputs(&sandbox, "--tz Asia/Kathmandu"),
        json!({"2026-05-12": 1, "2026-05-13": 10})
    );
    assert_eq!(outputs(&sandbox, "--by session --tz +05:45 --until 2026-05-12"), json!({"a": 1}));
    assert_eq!(outputs(&sandbox, "--by session --since 2026-05-12T18:15:00Z"), json!({"b": 10}));
    assert_eq!(
        outputs(&sandbox, "--by model --now 2026-05-13T00:00:00Z --since 1d"),
        json!({"gpt-5": 11})
    );
    assert_eq!(outputs(&sandbox, "--now 2026-05-13T00:00:00Z --since today"), json!({}));
    sandbox.run("usage --since 05/12/2026").fails(2, "is not a date");
    sandbox.run("usage --tz Mars/Olympus").fails(2, "is not a time zone");
}

#[test]
fn an_unknown_model_is_named_until_it_is_given_a_price() {
    let sandbox = Sandbox::new();
    spend(&sandbox, "s", &at(0), "home-made", 1_000_000);
    spend(&sandbox, "s", &at(1), "gpt-5", 1_000_000);
    let total = &sandbox.json("usage")["total"];
    assert_eq!(
        json!([total["cost_usd"], total["known_cost_usd"], total["unpriced_models"]]),
        json!([null, 10.0, ["home-made"]])
    );
    assert!(sandbox.ok("usage").contains(">$10.00"));
    sandbox.write(".config/sb-cockpit/config.toml", "[prices.home-made]\ninput = 1\noutput = 2\n");
    assert_eq!(sandbox.json("usage")["total"]["cost_usd"], 12.0);
}

fn cost_of(sandbox: &Sandbox, provider: &str, model: &str) -> Option<f64> {
    let session = format!("{provider}{model}").replace(|it: char| !it.is_ascii_alphanumeric(), "");
    let event = json!({"session_id": session, "type": "usage", "ts": at(0),
        "payload": {"provider": provider, "model": model, "output_tokens": 1_000_000}});
    sandbox.feed("emit", event.to_string()).ok();
    let report = sandbox.json("usage --by session");
    let row = report["rows"].as_array().unwrap().iter().find(|row| row["key"] == *session);
    row.unwrap()["cost_usd"].as_f64()
}

#[test]
fn a_suffix_for_the_window_names_the_same_model() {
    let sandbox = Sandbox::new();
    for model in ["claude-opus-4.6-1m", "claude-opus-4-6-20260205-1M", "claude-opus-4-6[1m]"] {
        let sandbox = Sandbox::new();
        assert_eq!(cost_of(&sandbox, "github", model), Some(25.0), "{model}");
    }
    assert_eq!(cost_of(&sandbox, "github", "claude-opus-4.6-1x"), None);
}

#[test]
fn a_model_on_the_users_machine_costs_nothing_unless_they_price_it() {
    let sandbox = Sandbox::new();
    sandbox.write(".config/sb-cockpit/config.toml", "[prices.metered]\ninput = 1\noutput = 2\n");
    let cases = [
        ("ollama", "gpt-5", Some(0.0)),
        ("LM Studio", "home-made", Some(0.0)),
        ("litellm", "ollama_chat/gpt-5", Some(0.0)),
        ("ollama", "metered", Some(2.0)),
        ("ollama-cloud", "gpt-5", Some(10.0)),
        ("ollama", "home-made:120b-cloud", None),
    ];
    for (provider, model, cost) in cases {
        assert_eq!(cost_of(&sandbox, provider, model), cost, "{provider} {model}");
    }
}

#[test]
fn every_maker_has_prices_and_a_host_may_have_its_own() {
    let sandbox = Sandbox::new();
    let makers = [
        ("deepseek", "deepseek-chat"),
        ("mistral", "mistral-large-latest"),
        ("alibaba", "qwen3-coder-plus"),
        ("xai", "grok-4"),
        ("moonshot", "kimi-k2.5"),
    ];
    for (provider, model) in makers {
        assert!(cost_of(&sandbox, provider, model).is_some_and(|usd| usd > 0.0), "{model}");
    }
    let table =
        "# Prices as of 2026-03-04.\nnames,input,output\nhome-made,1,2\ngroq/home-made,1,3\n";
    sandbox.write("prices.csv", table);
    sandbox.ok("prices update prices.csv");
    assert_eq!(
        ["own", "groq"].map(|host| cost_of(&sandbox, host, "home-made")),
        [Some(2.0), Some(3.0)]
    );
}

#[test]
fn a_price_table_with_every_cell_quoted_is_read() {
    let sandbox = Sandbox::new();
    let table = r##""# Prices"," as of 2026-03-04.",""
"names","input","output"
"home-made","1","2"
"##;
    sandbox.write("prices.csv", table);
    sandbox.ok("prices update prices.csv");
    assert_eq!(cost_of(&sandbox, "own", "home-made"), Some(2.0));
}

#[test]
fn pis_sessions_are_found_where_its_settings_put_them() {
    let sandbox = Sandbox::new();
    let (_, header, replies) = line_logs().into_iter().find(|log| log.0 == PI).unwrap();
    sandbox.write(".pi/agent/settings.json", r#"{"sessionDir": "~/chats"}"#);
    sandbox.write("chats/s.jsonl", lines([header].into_iter().chain(replies)));
    assert_eq!(outputs(&sandbox, "--by agent"), json!({"pi": 300}));
}

#[test]
fn an_agents_words_stay_text_in_a_spreadsheet_and_a_terminal() {
    let sandbox = Sandbox::new();
    spend(&sandbox, "s", &at(0), "=SUM(1,2)\x1b[2J", 5);
    let csv = sandbox.ok("usage --by model --csv");
    assert!(csv.lines().nth(1).unwrap().starts_with("\"'=SUM(1,2)"), "{csv}");
    assert!(!(csv + &sandbox.ok("usage --by model") + &sandbox.ok("doctor")).contains('\x1b'));
}

#[test]
fn totals_outlive_a_deleted_session_and_do_not_double_when_it_returns() {
    let sandbox = Sandbox::new();
    let log = lines([claude_reply(1, "m", "claude-haiku-4-5", json!({"output_tokens": 100}))]);
    sandbox.write(CLAUDE, &log);
    assert_eq!(outputs(&sandbox, "--by project"), json!({"/work": 100}));
    let store = rusqlite::Connection::open(sandbox.state_dir().join("sessions.db")).unwrap();
    store
        .execute_batch("DELETE FROM session_events; DELETE FROM traces; DELETE FROM sessions")
        .unwrap();
    assert_eq!(outputs(&sandbox, "--by agent"), json!({"claude": 100}));
    sandbox.write("copy.jsonl", &log);
    sandbox.ok("import copy.jsonl");
    assert_eq!(outputs(&sandbox, "--by session"), json!({"s": 100}));
}

#[test]
fn a_quota_is_shown_until_it_resets() {
    let sandbox = Sandbox::new();
    let mut count = codex_count(1, 5, 5);
    count["payload"]["rate_limits"] =
        json!({"primary": {"used_percent": 42.0, "window_minutes": 300, "resets_in_seconds": 600}});
    sandbox.write(CODEX, lines([codex(0, "session_meta", json!({"id": "s"})), count]));
    assert!(
        sandbox
            .ok(&format!("--now {} usage", at(60)))
            .contains("codex primary quota of 5h: 42% used")
    );
    assert_eq!(sandbox.json(&format!("--now {} usage", at(700)))["quotas"], json!([]));
}

fn first_reports_equal_later_ones(sandbox: &Sandbox) -> Value {
    let asked =
        ["session,model", "day,agent", "project,branch"].map(|by| format!("usage --by {by}"));
    let first = asked.each_ref().map(|line| {
        let _ = std::fs::remove_dir_all(sandbox.state_dir());
        let report = sandbox.json(line);
        assert!(sandbox.state_dir().join("behind").exists());
        report
    });
    assert_eq!(first, asked.map(|line| sandbox.json(&format!("{line} --no-sync"))));
    assert!(!sandbox.state_dir().join("behind").exists());
    first[0].clone()
}

#[test]
fn reports_that_keep_memos_follow_new_events_and_equal_fresh_ones() {
    let sandbox = Sandbox::new();
    let mut sessions = ["a", "b"].map(|id| Claude::new(&sandbox, id));
    // As of a given time, no memo is used.
    let agree = || {
        ["usage --by tool", "usage --by day,tool", "improve list", "quality runs"].map(|line| {
            let first = sandbox.json(line);
            assert_eq!(sandbox.json(line), first, "{line}");
            if line != "quality runs" {
                assert_eq!(
                    sandbox.json(&format!("--now 2100-01-01T00:00:00Z {line}")),
                    first,
                    "{line}"
                );
            }
            first
        })
    };
    let mut earlier = agree();
    for id in ["c1", "c2"] {
        for claude in &mut sessions {
            claude
                .prompt("Go")
                .calls(id, "deploy now", 500)
                .gets(id, Err("no"))
                .answers("Failed.", 900);
        }
        let later = agree();
        assert!(earlier.iter().zip(&later).all(|(before, after)| before != after), "{later:?}");
        earlier = later;
    }
}

#[test]
fn a_first_report_counts_all_logs_toward_a_cap() {
    let sandbox = Sandbox::new();
    sandbox.ok("policy set --default --max-weekly-cost-usd 1000");
    let mut large = Claude::new(&sandbox, "large");
    large.prompt("Build it").calls("c1", "make", 900_000).gets("c1", Ok(&" ".repeat(17 << 20)));
    let first = sandbox.ok("usage");
    assert!(sandbox.state_dir().join("usage.db").exists());
    assert!(first.contains("Cap: "), "{first}");
    assert_eq!(first, sandbox.ok("usage --no-sync"));
}

#[test]
fn a_gate_goes_by_what_a_first_report_has_counted_toward_a_cap() {
    let sandbox = Sandbox::new();
    sandbox.ok("policy set --default --max-weekly-cost-usd 0.1 --action stop");
    let mut large = Claude::new(&sandbox, "large");
    large.prompt("Build it").calls("c1", "make", 900_000).gets("c1", Ok(&" ".repeat(17 << 20)));
    sandbox.ok("usage");
    let call = json!({
        "hook_event_name": "PreToolUse", "session_id": "other", "cwd": sandbox.path(""),
        "transcript_path": sandbox.path(".claude/projects/p/other.jsonl"),
        "tool_name": "Bash", "tool_input": {"command": "ls"}, "tool_use_id": "t1",
    });
    let reply = sandbox.feed("hook claude", call.to_string()).json();
    assert!(sandbox.state_dir().join("usage.db").exists());
    assert_eq!(reply["continue"], false, "{reply}");
}

#[test]
fn a_cap_adds_what_a_hook_has_stored_to_what_a_first_report_has_counted() {
    let sandbox = Sandbox::new();
    let mut large = Claude::new(&sandbox, "large");
    large.prompt("Build it").calls("c1", "make", 900_000).gets("c1", Ok(&" ".repeat(17 << 20)));
    let mut other = Claude::new(&sandbox, "other");
    other.prompt("Go").answers("Yes.", 10);
    let each = sandbox.json("usage")["total"]["cost_usd"].as_f64().unwrap();
    std::fs::remove_dir_all(sandbox.state_dir()).unwrap();
    // Either session alone is within it.
    sandbox.ok(&format!(
        "policy set --no-sync --default --max-weekly-cost-usd {} --action stop",
        1.5 * each
    ));
    sandbox.ok("usage");
    let hook = other.prompt("More").calls("t1", "ls", 900_000).before_tool("t1", "ls");
    let reply = hook.finish().json();
    assert!(sandbox.state_dir().join("usage.db").exists());
    assert_eq!(reply["continue"], false, "{reply}");
}

#[test]
fn a_first_reports_totals_are_dropped_only_when_they_are_damaged() {
    let sandbox = Sandbox::new();
    let mut large = Claude::new(&sandbox, "large");
    large.prompt("Build it").calls("c1", "make", 50).gets("c1", Ok(&" ".repeat(17 << 20)));
    sandbox.ok("usage");
    let ahead = sandbox.state_dir().join("usage.db");
    let newer = rusqlite::Connection::open(&ahead).unwrap();
    newer.execute_batch("PRAGMA user_version = 99").unwrap();
    drop(newer);
    sandbox.ok("sessions list");
    assert!(ahead.exists());
    let checkup = sandbox.run("doctor");
    assert_eq!(checkup.code, 3);
    assert!(checkup.stdout.contains("usage.db"), "{checkup:?}");
    std::fs::write(&ahead, "no database".repeat(500)).unwrap();
    sandbox.ok("sessions list");
    assert!(!ahead.exists());
    assert_eq!(outputs(&sandbox, "--by session"), json!({"large": 1}));
}

#[test]
fn what_a_first_report_has_counted_stays_when_a_log_goes_before_the_import() {
    let sandbox = Sandbox::new();
    let mut large = Claude::new(&sandbox, "large");
    large.prompt("Build it").calls("c1", "make", 50).gets("c1", Ok(&" ".repeat(17 << 20)));
    let reply = |second, id, output: u64, session: &str| {
        let usage = json!({"output_tokens": output});
        let mut line = claude_reply(second, id, "claude-haiku-4-5", usage);
        line["sessionId"] = session.into();
        line
    };
    let log = |name: &str| format!(".claude/projects/p/{name}.jsonl");
    let later = |mut line: Value| {
        line["timestamp"] = "2026-06-01T00:00:00Z".into();
        line
    };
    sandbox.write(&log("gone"), lines([later(reply(1, "g1", 7, "gone"))]));
    sandbox.write(&log("origin"), lines([reply(1, "m1", 100, "origin")]));
    sandbox.write(&log("fork"), lines([reply(1, "m1", 100, "fork")]));
    let total = || sandbox.json("usage")["total"]["output_tokens"].clone();
    assert_eq!(total(), 108);
    assert!(sandbox.state_dir().join("usage.db").exists());
    for name in ["gone", "origin"] {
        std::fs::remove_file(sandbox.path(&log(name))).unwrap();
    }
    sandbox.ok("status");
    assert!(!sandbox.state_dir().join("usage.db").exists());
    assert_eq!(total(), 108);
    // Its log may come back.
    sandbox.write(&log("gone"), lines([later(reply(1, "g1", 7, "gone"))]));
    assert_eq!(total(), 108);
}

#[test]
fn a_first_report_keeps_no_words_where_bodies_are_not_stored() {
    let sandbox = Sandbox::new();
    sandbox.write(".config/sb-cockpit/config.toml", "store_bodies = false");
    let mut large = Claude::new(&sandbox, "large");
    large.prompt("Build zebras").calls("c1", "make", 50).gets("c1", Ok(&" ".repeat(17 << 20)));
    large.calls("c2", "feed zebras", 50);
    assert!(!sandbox.ok("usage --by session").contains("zebras"));
    let stored = std::fs::read(sandbox.state_dir().join("usage.db")).unwrap();
    assert!(!String::from_utf8_lossy(&stored).contains("zebras"));
}

#[test]
fn later_reports_go_on_from_the_first_and_count_a_forks_copies_once() {
    let sandbox = Sandbox::new();
    let mut large = Claude::new(&sandbox, "large");
    large.prompt("Build it").calls("c1", "make", 50).gets("c1", Ok(&" ".repeat(17 << 20)));
    sandbox.emit("native", [("usage", json!({"model": "m", "output_tokens": 3}))]);
    let reply = |second, id, output: u64, session: &str| {
        let mut line =
            claude_reply(second, id, "claude-haiku-4-5", json!({"output_tokens": output}));
        line["sessionId"] = session.into();
        line
    };
    let log = |name: &str| format!(".claude/projects/p/{name}.jsonl");
    sandbox.write(&log("fork"), lines([reply(1, "m1", 100, "fork"), reply(2, "m2", 20, "fork")]));
    let by_session = || outputs(&sandbox, "--by session");
    assert_eq!(by_session(), json!({"large": 1, "native": 3, "fork": 120}));

    // Its origin turns up later, and a response is written straight after half a result.
    sandbox.write(&log("origin"), lines([reply(1, "m1", 100, "origin")]));
    large.write(r#"{"type":"user","message":{"role":"user","content":[{"type":"tool_result","co"#);
    large.answers("Built.", 7);
    let right = json!({"large": 2, "native": 3, "fork": 20, "origin": 100});
    assert_eq!(by_session(), right);
    assert_eq!(by_session(), right);
    let ahead = sandbox.state_dir().join("usage.db");
    assert!(ahead.exists());

    // After an hour the events are stored, since the agent may delete its logs.
    let marker = std::fs::File::open(sandbox.state_dir().join("behind")).unwrap();
    marker.set_modified(std::time::SystemTime::UNIX_EPOCH).unwrap();
    assert_eq!(by_session(), right);
    assert!(!ahead.exists());
}

#[test]
fn a_first_report_on_large_logs_reads_only_spending_and_no_later_command_misses_the_rest() {
    let sandbox = Sandbox::new();
    let mut large = Claude::new(&sandbox, "large");
    large
        .prompt("Build it")
        .calls("c1", "make", 50)
        .gets("c1", Ok(&" ".repeat(17 << 20)))
        .answers("Built.", 7);
    large.subagent("helper").prompt("Help").answers("Done.", 5);
    // Its first answer is far too long for the one token that it is said to have.
    Claude::new(&sandbox, "placeholder")
        .prompt("Write")
        .answers(&"word ".repeat(90), 9)
        .prompt("Go")
        .answers("No.", 9);
    let report = first_reports_equal_later_ones(&sandbox);
    let figures = |row: &Value| {
        (
            row["title"].as_str().unwrap().to_owned(),
            json!([row["total_tokens"], row["cost_is_lower_bound"]]),
        )
    };
    let rows: Value = report["rows"].as_array().unwrap().iter().map(figures).collect();
    assert_eq!(rows, json!({"Build it": [62, false], "Write": [18, true]}));
    assert_eq!(sandbox.json("health large --no-sync")["audit"]["tool_calls"], 1);

    std::fs::remove_dir_all(sandbox.state_dir()).unwrap();
    sandbox.ok("usage");
    assert_eq!(sandbox.json("import")["sessions"], 2, "an import after it says what it has read");
}

#[test]
#[ignore = "needs ../shared"]
fn a_first_report_on_real_history_is_exact() {
    let sandbox = Sandbox::new();
    let mut unpack = sandbox.program("sh");
    unpack.args([
        "-c",
        "mkdir -p .claude/projects && tar -I 'zstd --long=27' -xf $0 -C .claude/projects",
    ]);
    assert!(
        unpack
            .arg(crate::support::shared("data/interactive/sessions.tar.zst"))
            .status()
            .unwrap()
            .success()
    );
    assert!(first_reports_equal_later_ones(&sandbox)["rows"].as_array().unwrap().len() > 100);
}
