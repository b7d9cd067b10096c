//! Spending that a plain sum of the log's counts would miss.

use serde_json::{Value, json};

use super::budget;
use super::logs::*;
use crate::support::{Claude, SB, Sandbox};

const SONNET: &str = "claude-sonnet-4-6";

#[track_caller]
fn cost(sandbox: &Sandbox, session: &str) -> f64 {
    (sandbox.json(&format!("health {session}"))["budget"]["cost_usd"].as_f64().unwrap() * 1e6)
        .round()
        / 1e6
}

fn with(mut record: Value, fields: Value) -> Value {
    record.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    record
}

fn own_total(session: &str, models: Value) -> Value {
    json!({"type": "cost-state", "sessionId": session, "modelUsage": models})
}

#[test]
fn an_advisor_is_billed_at_its_own_model_and_leaves_the_context_alone() {
    let step = |output| json!({"type": "message", "input_tokens": 1, "cache_read_input_tokens": 100_000, "output_tokens": output});
    let advice = json!({"type": "advisor_message", "model": "claude-opus-4-7", "input_tokens": 100_000, "output_tokens": 8000});
    let usage = json!({"input_tokens": 2, "cache_read_input_tokens": 200_000, "output_tokens": 500,
        "iterations": [step(50), advice, step(450)]});
    let sandbox = Sandbox::new();
    sandbox.write(
        CLAUDE,
        lines([1, 2].map(|second| claude_reply(second, "m1", SONNET, usage.clone()))),
    );
    assert_eq!(cost(&sandbox, "s"), 0.767506);
    assert_eq!(budget(&sandbox, "s", ["output_tokens", "context_tokens_used"]), [8500, 100_001]);
    assert_eq!(sandbox.json("health s")["model"], SONNET);
    assert_eq!(sandbox.json("usage --by model")["rows"].as_array().unwrap().len(), 2);
}

#[test]
fn fast_mode_and_one_region_cost_more() {
    for (extra, dollars) in [
        (json!({"speed": "fast"}), 2.0),
        (json!({"inference_geo": "us"}), 1.1),
        (json!({"inference_geo": "not_available"}), 1.0),
    ] {
        let sandbox = Sandbox::new();
        let usage = with(json!({"input_tokens": 100_000, "output_tokens": 20_000}), extra);
        sandbox.write(CLAUDE, lines([claude_reply(1, "m1", "claude-opus-4-8", usage)]));
        assert_eq!(cost(&sandbox, "s"), dollars);
    }
}

#[test]
fn each_codex_response_is_priced_at_the_tier_then_in_force() {
    let sandbox = Sandbox::new();
    let tier = |second, tier: Value| {
        codex(
            second,
            "event_msg",
            json!({"type": "thread_settings_applied", "thread_settings": {"service_tier": tier}}),
        )
    };
    let start = [
        codex(0, "session_meta", json!({"id": "s"})),
        codex(0, "turn_context", json!({"model": "gpt-5.4"})),
    ];
    sandbox.write(
        CODEX,
        lines(start) + &lines([codex_count(1, 10_000, 10_000), tier(2, json!("priority"))]),
    );
    assert_eq!(cost(&sandbox, "s"), 0.15);
    sandbox.append(
        CODEX,
        lines([
            codex_count(3, 20_000, 10_000),
            tier(4, Value::Null),
            codex_count(5, 30_000, 10_000),
        ]),
    );
    assert_eq!(cost(&sandbox, "s"), 0.6);
}

#[test]
fn responses_that_a_gateway_gave_one_id_each_count() {
    for id in ["relay", "chatcmpl-123"] {
        let sandbox = Sandbox::new();
        for (session, start) in [("s", 0), ("t", 20)] {
            for n in 0..3 {
                let first = if id == "relay" { 1000 } else { 1000 + start };
                let reply = |second, output| {
                    claude_reply(
                        second,
                        id,
                        SONNET,
                        json!({"input_tokens": first + n, "output_tokens": output}),
                    )
                };
                let second = start + 3 * n;
                let records =
                    [claude_prompt(second, "Go"), reply(second + 1, 1), reply(second + 2, 50)];
                let records = records.map(|record| with(record, json!({"sessionId": session})));
                sandbox.append(&format!(".claude/projects/-work/{session}.jsonl"), lines(records));
                assert_eq!(
                    budget(&sandbox, session, ["output_tokens", "model_responses"]),
                    [50 * (n + 1), n + 1],
                    "{id}"
                );
            }
        }
    }
}

#[test]
fn a_rollout_counts_once_before_and_after_it_is_compressed() {
    let sandbox = Sandbox::new();
    let text = lines([codex(0, "session_meta", json!({"id": "s"})), codex_count(1, 100, 100)]);
    let plain = sandbox.write(CODEX, &text);
    assert_eq!(budget(&sandbox, "s", ["output_tokens"]), [100]);
    std::fs::remove_file(plain).unwrap();
    let packed = zstd::encode_all(
        (text + &lines((2..=900).map(|n| codex_count(n, 100 * n, 100)))).as_bytes(),
        1,
    )
    .unwrap();
    sandbox.write(&format!("{CODEX}.zst"), &packed[..packed.len() - 9]);
    sandbox.run("import").fails(0, "cannot be unpacked");
    sandbox.write(&format!("{CODEX}.zst"), packed);
    assert_eq!(budget(&sandbox, "s", ["output_tokens"]), [90_000]);
}

#[test]
fn what_only_claudes_own_total_shows_counts_once() {
    let sandbox = Sandbox::new();
    let reply = |second, id| {
        claude_reply(second, id, SONNET, json!({"input_tokens": 7, "output_tokens": 1000}))
    };
    let sonnet = |replies: u64, more: u64| json!({"inputTokens": 7 * replies, "outputTokens": 1000 * replies + more});
    let search = json!({"outputTokens": 200, "webSearchRequests": 1});
    let total = |session, replies, more| {
        own_total(
            session,
            json!({"claude-sonnet-4-6[1m]": sonnet(replies, more), "claude-haiku-4-5": search}),
        )
    };
    sandbox.write(".claude/projects/-work/s/subagents/agent-a.jsonl", lines([reply(2, "m2")]));
    sandbox.write(CLAUDE, lines([reply(1, "m1"), total("s", 2, 500)]));
    assert_eq!(budget(&sandbox, "s", ["output_tokens", "context_tokens_used"]), [2700, 7]);
    assert_eq!(
        (cost(&sandbox, "s"), &sandbox.json("health s")["model"]),
        (0.048542, &json!(SONNET))
    );

    let opening = json!({"type": "queue-operation", "timestamp": at(5)});
    let fork = [
        opening,
        with(reply(1, "m1"), json!({"requestSessionId": "s"})),
        reply(6, "m3"),
        total("f", 3, 530),
    ];
    sandbox.write(
        ".claude/projects/-work/f.jsonl",
        lines(fork.map(|record| with(record, json!({"sessionId": "f"})))),
    );
    sandbox.append(CLAUDE, lines([reply(9, "m4"), total("s", 3, 501)]));
    assert_eq!(["s", "f"].map(|id| budget(&sandbox, id, ["output_tokens"])[0]), [3701, 1030]);
}

#[test]
fn a_subagent_whose_file_comes_after_the_total_counts_once() {
    let sandbox = Sandbox::new();
    let result = with(claude_prompt(2, "Done"), json!({"toolUseResult": {"agentId": "a"}}));
    let reply = |id| claude_reply(1, id, SONNET, json!({"output_tokens": 100}));
    sandbox.write(
        CLAUDE,
        lines([reply("m1"), result, own_total("s", json!({SONNET: {"outputTokens": 200}}))]),
    );
    sandbox.ok("import");
    sandbox.write(".claude/projects/-work/s/subagents/agent-a.jsonl", lines([reply("m2")]));
    assert_eq!(budget(&sandbox, "s", ["output_tokens"]), [200]);
}

#[test]
fn teammates_spend_the_leads_budget_even_after_their_team_is_deleted() {
    for has_config in [true, false] {
        let sandbox = Sandbox::new();
        let reply = |second, id: &str| {
            claude_reply(second, &format!("m1{id}"), SONNET, json!({"output_tokens": 100_000}))
        };
        if has_config {
            sandbox.write(".claude/teams/port/config.json", r#"{"leadSessionId": "s"}"#);
        }
        sandbox.write(
            CLAUDE,
            lines([with(
                claude_prompt(0, "Go"),
                if has_config { json!({}) } else { json!({"teamName": "port"}) },
            )]),
        );
        for id in ["w1", "w2", "w3"] {
            let record =
                with(reply(5, id), json!({"sessionId": id, "teamName": "port", "agentName": id}));
            sandbox.write(&format!(".claude/projects/-work/{id}.jsonl"), lines([record]));
        }
        assert_eq!(cost(&sandbox, "s"), 4.5);
        assert_eq!(sandbox.json("sessions list --all")["sessions"].as_array().unwrap().len(), 1);
    }
}

#[test]
fn emitted_usage_may_have_a_providers_own_names() {
    let sandbox = Sandbox::new();
    let shapes = [
        json!({"prompt_tokens": 100, "completion_tokens": 7, "prompt_tokens_details": {"cached_tokens": 60}}),
        json!({"input_tokens": 100, "output_tokens": 7, "input_tokens_details": {"cached_tokens": 60}}),
        json!({"usage": {"input_tokens": 40, "output_tokens": 7, "cache_read_input_tokens": 60}}),
        json!({"usageMetadata": {"promptTokenCount": 100, "cachedContentTokenCount": 60, "candidatesTokenCount": 3, "thoughtsTokenCount": 4}}),
        json!({"inputTokens": 40, "outputTokens": 7, "cacheReadInputTokens": 60}),
    ];
    for (at, shape) in shapes.into_iter().enumerate() {
        let event = |kind, payload| json!({"session_id": format!("s{at}"), "id": "r", "type": kind, "payload": payload});
        let events = lines([event("response", json!({"text": "Hi"})), event("usage", shape)]);
        sandbox.feed("emit", events.repeat(2)).ok();
        assert_eq!(
            budget(
                &sandbox,
                &format!("s{at}"),
                ["input_tokens", "cache_read_tokens", "output_tokens"]
            ),
            [40, 60, 7]
        );
    }
}

#[test]
fn a_log_that_a_container_mounts_counts_once() {
    let [here, container] = [(); 2].map(|()| Sandbox::new());
    Claude::new(&here, "0b7e6a52-mounted-session").prompt("Go").answers("Done.", 100);
    std::os::unix::fs::symlink(here.path(".claude"), container.path(".claude")).unwrap();
    container.emit("own", [("usage", json!({"output_tokens": 3}))]);
    here.ok(&format!("remote add dev -- env HOME={} {SB}", container.home.display()));
    let sessions =
        |options: &str| here.json(&format!("usage {options}"))["total"]["sessions"].take();
    assert_eq!(["", "--host local", "--host dev"].map(sessions), [2, 1, 2]);
}
