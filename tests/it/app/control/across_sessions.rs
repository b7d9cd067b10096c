//! The daily cap, pausing everything, the escape hatch and alerts.

use std::io::{Read, Write};

use serde_json::{Value, json};

use super::gate::{over_budget, usage};
use crate::support::{Sandbox, codes, wait_for};

#[test]
fn the_daily_cap_counts_every_session_and_one_approval_raises_it_for_all() {
    let sandbox = Sandbox::new();
    sandbox.ok("policy set --default --max-daily-cost-usd 10");
    let old = json!({"session_id": "old", "type": "usage", "ts": "2020-01-01T00:00:00Z", "payload": {"cost_usd": 40}});
    sandbox.feed("emit", old.to_string()).ok();
    sandbox.emit("a", [("usage", json!({"cost_usd": 6}))]);
    sandbox.ok("gate a");
    sandbox.emit("b", [("usage", json!({"cost_usd": 6}))]);
    for session in ["a", "b"] {
        sandbox
            .run(&format!("gate {session} --timeout 0"))
            .fails(3, "All sessions have spent about $12.00 today");
    }
    assert_eq!(codes(&sandbox.request()["breaches"]), ["daily_cost_budget"]);
    sandbox.ok("approvals approve a");
    sandbox.ok("gate b --timeout 0");
    let cap = |when: &str| {
        sandbox.json(&format!("policy show b {when}"))["policy"]["max_daily_cost_usd"].clone()
    };
    assert_eq!([cap(""), cap("--now 2099-01-01T00:00:00Z")], [17, 10]);
}

#[test]
fn an_approval_of_one_sessions_lower_cap_does_not_lower_everyones() {
    let sandbox = Sandbox::new();
    sandbox.ok("policy set --default --max-daily-cost-usd 100");
    sandbox.emit("big", [("usage", json!({"cost_usd": 10}))]);
    sandbox.emit("small", [("usage", json!({"cost_usd": 0.01}))]);
    sandbox.ok("policy set small --max-daily-cost-usd 2");
    sandbox.run("gate small --timeout 0").fails(3, "limit $2.00");
    sandbox.ok("approvals approve small");
    sandbox.ok("gate small --timeout 0");
    sandbox.emit("big", [("usage", json!({"cost_usd": 10}))]);
    sandbox.ok("gate big --timeout 0");
    assert!(sandbox.ok("status").contains("of $100 today"));
}

#[test]
fn a_cap_says_what_it_counts_for_a_model_with_no_price() {
    let sandbox = Sandbox::new();
    sandbox.ok("policy set --default --max-daily-cost-usd 100");
    sandbox.emit("s", [("usage", json!({"model": "claude-opus-99", "input_tokens": 1_000_000}))]);
    assert!(sandbox.ok("usage").contains(">$0.00 of $100 today, counted as $"));
}

#[test]
fn a_month_shows_every_day_of_a_longer_one_before_it() {
    let sandbox = Sandbox::new();
    for (day, usd) in [("01-31", 7), ("02-03", 2)] {
        let ts = format!("2026-{day}T12:00:00Z");
        let event =
            json!({"session_id": "s", "type": "usage", "ts": ts, "payload": {"cost_usd": usd}});
        sandbox.feed("emit", event.to_string()).ok();
    }
    let printed = sandbox.ok("usage --period month");
    let is_it = |line: &str| line.starts_with("Day 31") && line.ends_with("$7.00");
    assert!(printed.lines().any(is_it), "{printed}");
}

#[test]
fn the_weekly_cap_holds_like_the_daily_one_and_shows_in_the_status_line() {
    let sandbox = Sandbox::new();
    sandbox.ok("policy set --default --max-weekly-cost-usd 10");
    sandbox.emit("a", [("usage", json!({"cost_usd": 6}))]);
    sandbox.ok("gate a");
    sandbox.emit("b", [("usage", json!({"cost_usd": 6}))]);
    sandbox.run("gate b --timeout 0").fails(3, "All sessions have spent about $12.00 this week");
    assert_eq!(codes(&sandbox.request()["breaches"]), ["weekly_cost_budget"]);
    sandbox.ok("approvals approve b");
    sandbox.ok("gate a --timeout 0");
    assert!(sandbox.ok("status").contains("$12.00 of $17 this week"));
    let later = sandbox.json("policy show b --now 2099-01-01T00:00:00Z");
    assert_eq!(later["policy"]["max_weekly_cost_usd"], 10);
}

/// Each session spends $6 at noon: on a Sunday, and on the Monday and twice on the Wednesday after it.
fn spend_around_a_monday(sandbox: &Sandbox) {
    for (session, time) in
        [("sun", "10T12:00"), ("mon", "11T12:00"), ("wed", "13T12:00"), ("late", "13T12:05")]
    {
        let ts = format!("2026-05-{time}:00Z");
        let event =
            json!({"session_id": session, "type": "usage", "ts": ts, "payload": {"cost_usd": 6}});
        sandbox.feed("emit", event.to_string()).ok();
    }
}

#[test]
fn both_caps_are_simulated_by_the_calendar() {
    let sandbox = Sandbox::new();
    spend_around_a_monday(&sandbox);
    let held = |limit: &str| {
        let simulation = sandbox.json(&format!("simulate {limit}"));
        let sessions = simulation["sessions"].as_array().unwrap().iter();
        let held = sessions.filter(|it| !it["held_at_seq"].is_null());
        let mut ids = Vec::from_iter(held.map(|it| it["session_id"].as_str().unwrap().to_owned()));
        ids.sort();
        ids
    };
    assert_eq!(held("--max-weekly-cost-usd 12"), ["late", "wed"]);
    assert_eq!(held("--max-daily-cost-usd 12"), ["late"]);
    assert!(held("--max-weekly-cost-usd 18.01").is_empty());
}

#[test]
fn usage_opens_on_the_latest_period_that_has_anything_and_sums_its_cache_misses() {
    let sandbox = Sandbox::new();
    spend_around_a_monday(&sandbox);
    for time in ["13:00", "14:00", "15:00"] {
        let payload =
            json!({"model": "claude-sonnet-4-5", "cache_creation_tokens": 100_000, "cost_usd": 1});
        let ts = format!("2026-05-13T{time}:00Z");
        let event = json!({"session_id": "wed", "type": "usage", "ts": ts, "payload": payload});
        sandbox.feed("emit", event.to_string()).ok();
    }
    let comparison = "The week of 2026-05-11 $21.00 · the week before $6.00";
    assert!(sandbox.ok("usage").contains(comparison));
    let week = sandbox.ok("usage --period week");
    assert!(week.contains(comparison) && week.contains("2 cache misses after a pause"), "{week}");
    let misses = sandbox.json("sessions cost wed")["cache_misses"].take();
    let day = sandbox.json("usage --period day");
    assert_eq!(day["savings"][0]["known_cost_usd"], 2.0 * misses[0]["cost_usd"].as_f64().unwrap());
    assert_eq!(day["by_session"]["rows"][0]["session_id"], "wed");
    assert_eq!(sandbox.json("usage --period day --since 2026-05-11")["savings"], json!([]));
}

#[test]
fn everything_that_can_be_is_paused_and_resumed() {
    let sandbox = Sandbox::new();
    for session in ["a", "b", "watched"] {
        sandbox.emit(session, [usage(1)]);
    }
    sandbox.ok("gate a");
    sandbox.ok("gate b");
    assert_eq!(sandbox.json("sessions pause --all")["sessions"], json!(["a", "b"]));
    sandbox.run("gate b").fails(3, "Paused by tester");
    assert_eq!(sandbox.json("sessions resume --all")["sessions"], json!(["a", "b"]));
    sandbox.ok("gate b");
    sandbox.ok("sessions cancel b");
    sandbox.run("gate b").fails(3, "Cancelled by tester");
    assert_eq!(sandbox.json("health b")["status"], "cancelled");
}

#[test]
fn off_lets_a_held_agent_go_and_on_holds_it_again() {
    let sandbox = over_budget("");
    let gate = sandbox.start("gate job", "");
    sandbox.ok("off --reason 'release day'");
    gate.finish().ok();
    sandbox.emit("job", [usage(500)]);
    sandbox.ok("gate job");
    let health = sandbox.json("health job");
    assert_eq!(
        (codes(&health["breaches"]), &health["status"]),
        (vec!["token_budget"], &json!("running"))
    );
    sandbox.ok("on");
    sandbox.run("gate job --timeout 0").fails(3, "pending");
    let audit = sandbox.read(".local/state/sb-cockpit/switches.jsonl");
    assert!(
        audit.lines().count() == 2 && audit.contains("release day") && audit.contains("tester"),
        "{audit}"
    );
}

#[test]
fn a_command_and_a_webhook_get_each_episode_once() {
    let sandbox = Sandbox::new();
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let config = format!(
        "[alerts]\ncommand = 'cat >> told'\nwebhook = 'http://{}/hook'",
        server.local_addr().unwrap()
    );
    sandbox.write(".config/sb-cockpit/config.toml", config);
    let posted = std::thread::spawn(move || {
        let mut stream = server.accept().unwrap().0;
        let mut request = Vec::new();
        let body = |request: &[u8]| {
            serde_json::from_str::<Value>(str::from_utf8(request).ok()?.split_once("\r\n\r\n")?.1)
                .ok()
        };
        while body(&request).is_none() {
            assert_eq!(Read::by_ref(&mut stream).take(1).read_to_end(&mut request).unwrap(), 1);
        }
        stream
            .write_all(b"HTTP/1.1 204 No Content\r\n\r\n")
            .map(|()| body(&request).unwrap())
            .unwrap()
    });
    sandbox.ok("policy set job --max-total-tokens 100");
    sandbox.emit("job", [usage(1)]);
    sandbox.ok("gate job");
    (0..3).for_each(|_| sandbox.emit("job", [usage(200)]));
    let told = wait_for("the command", || {
        std::fs::read_to_string(sandbox.path("told")).ok().filter(|it| it.ends_with('\n'))
    });
    let event: Value = serde_json::from_str(&told).unwrap();
    assert_eq!(
        (&event["type"], &event["request_id"]),
        (&json!("approval_required"), &sandbox.request()["request_id"])
    );
    let posted = posted.join().unwrap();
    assert!(
        event.as_object().unwrap().iter().all(|(key, value)| posted[key] == *value),
        "{posted}"
    );
}
