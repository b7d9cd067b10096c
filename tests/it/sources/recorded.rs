//! Logs that the real agents wrote, and generated histories, against their true totals.

use std::path::Path;

use serde_json::Value;

use super::with_subagents;
use crate::support::{Sandbox, shared};

/// Each figure of a budget, with its name in `expected.json` and in `truth.json`.
const FIGURES: [[&str; 3]; 7] = [
    ["model_responses", "model_responses", "requests"],
    ["input_tokens", "input_tokens", "input"],
    ["output_tokens", "output_tokens", "output"],
    ["cache_read_tokens", "cache_read_tokens", "cache_read"],
    ["cache_creation_tokens", "cache_write_tokens", "cache_write"],
    ["tool_calls", "tool_calls", "tool_calls"],
    ["failed_tool_calls", "failed_tool_calls", "tool_errors"],
];

fn read_json(path: &Path) -> Value {
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

fn own_share(session: &Value, figure: &str) -> u64 {
    let of = |session: &Value| session["budget"][figure].as_u64().unwrap_or(0);
    of(session) - session["subagents"].as_array().unwrap().iter().map(of).sum::<u64>()
}

/// How what is stored differs from a case's `expected.json`.
fn differences(sandbox: &Sandbox, case: &Path) -> Vec<String> {
    let listed = sandbox.json("sessions list --all");
    let expected = read_json(&case.join("expected.json"));
    let (sessions, expected) =
        (with_subagents(&listed["sessions"]), expected["sessions"].as_array().unwrap());
    assert_eq!(sessions.len(), expected.len(), "{case:?}");
    let mut found = Vec::new();
    for truth in expected {
        let session = sessions.iter().find(|session| session["session_id"] == truth["id"]);
        let session = session.unwrap_or_else(|| panic!("{case:?} lacks {}", truth["id"]));
        assert_eq!(session["parent_session_id"], truth["parent"], "{case:?}");
        let context =
            ("last_context_tokens", session["budget"]["context_tokens_used"].as_u64().unwrap());
        for (name, ours) in FIGURES
            .map(|[ours, name, _]| (name, own_share(session, ours)))
            .into_iter()
            .chain([context])
        {
            let wanted = truth["visible_in_files"].get(name).unwrap_or(&truth[name]);
            // An agent's own total may show what its lines do not.
            if *wanted != ours && truth[name] != ours {
                found.push(format!("{name}: {ours}, not {wanted}"));
            }
        }
    }
    found
}

#[test]
#[ignore = "needs the public test data"]
fn every_recorded_session_is_found_and_has_its_true_totals() {
    let homes = [
        ("claude", ".claude"),
        ("codex", ".codex"),
        ("gemini", ".gemini"),
        ("opencode", ".local/share/opencode"),
        ("copilot", ".copilot"),
        ("qwen", ".qwen"),
        ("pi", ".pi/agent"),
        ("cline", ".cline/data"),
        ("goose", ".local/share/goose"),
        ("kimi", ".kimi-code"),
        ("kilo", ".local/share/kilo"),
        ("grok", ".grok"),
    ];
    let scenarios = ["data/agents", "data/more-agents"]
        .map(|folder| std::fs::read_dir(shared(folder)).unwrap());
    let mut cases = 0;
    for scenario in scenarios.into_iter().flatten().map(|entry| entry.unwrap().path()) {
        for (agent, home) in
            homes.iter().filter(|(agent, _)| scenario.join(agent).join("expected.json").exists())
        {
            let sandbox = Sandbox::new();
            let case = scenario.join(agent);
            sandbox.copy(&case, home);
            assert_eq!(sandbox.json("import")["problems"], serde_json::json!([]), "{case:?}");
            assert_eq!(differences(&sandbox, &case), [""; 0], "{case:?}");
            let status = sandbox.json("--now 2030-01-01T00:00:00Z health last")["status"].clone();
            match read_json(&case.join("expected.json"))["sessions"][0]["ended"].as_str().unwrap() {
                "completed" => {
                    assert!(status == "idle" || status == "completed", "{case:?} {status}")
                }
                "killed_mid_tool" => assert_eq!(status, "abandoned", "{case:?}"),
                _ => {}
            }
            // From anywhere else, its content tells whose it is.
            let elsewhere = Sandbox::new();
            elsewhere.copy(&case, "copy");
            elsewhere.ok("import copy");
            assert_eq!(differences(&elsewhere, &case), [""; 0], "{case:?}");
            assert_eq!(elsewhere.json("health last")["agent"], *agent, "{case:?}");
            cases += 1;
        }
    }
    assert!(cases >= 80, "{cases}");
}

#[test]
#[ignore = "needs the corpus generator"]
fn every_generated_session_has_its_true_totals() {
    for seed in ["1", "2", "3"] {
        let mut sandbox = Sandbox::new();
        let corpus = sandbox.path("corpus");
        let mut generate = sandbox.program("python3");
        generate.arg(shared("tools/gen_corpus.py")).args([
            "--mb",
            "20",
            "--sessions",
            "600",
            "--seed",
            seed,
            "--out",
        ]);
        assert!(generate.arg(&corpus).output().unwrap().status.success());
        sandbox.home = corpus;
        let listed = sandbox.json("sessions list --all");
        let truth = read_json(&sandbox.path("truth.json"));
        let sessions = listed["sessions"].as_array().unwrap();
        assert_eq!(sessions.len(), truth["sessions"].as_object().unwrap().len());
        for session in sessions {
            let truth = &truth["sessions"][session["session_id"].as_str().unwrap()];
            for [ours, _, theirs] in FIGURES {
                assert_eq!(
                    session["budget"][ours].as_u64().unwrap_or(0),
                    truth[theirs],
                    "seed {seed}, {ours}: {truth}"
                );
            }
        }
    }
}

#[test]
#[ignore = "needs the public test data"]
fn recorded_telemetry_has_the_totals_that_it_shows_in_either_order() {
    // Gemini CLI reports every command that ran as a success, and OpenCode's last span is not in the recording.
    let unseen: [(&str, &[&str]); 6] = [
        ("claude-json", &[]),
        ("claude-protobuf", &[]),
        ("codex-json", &[]),
        ("codex-protobuf", &[]),
        ("gemini-json", &["failed_tool_calls"]),
        (
            "opencode-json",
            &[
                "model_responses",
                "input_tokens",
                "output_tokens",
                "cache_read_tokens",
                "cache_write_tokens",
                "last_context_tokens",
            ],
        ),
    ];
    for (name, unseen) in unseen {
        let case = shared(&format!("data/agents/otlp/{name}"));
        let mut files: Vec<_> =
            std::fs::read_dir(&case).unwrap().map(|file| file.unwrap().path()).collect();
        files.retain(|file| !file.ends_with("expected.json"));
        for _ in 0..2 {
            let sandbox = Sandbox::new();
            for file in &files {
                assert_eq!(
                    sandbox.json(&format!("import {}", file.display()))["problems"],
                    serde_json::json!([])
                );
            }
            let found = differences(&sandbox, &case);
            assert!(
                found.iter().filter_map(|it| it.split(':').next()).eq(unseen.iter().copied()),
                "{name}: {found:?}"
            );
            files.reverse();
        }
    }
}

#[test]
#[ignore = "needs the public test data"]
fn logs_from_real_use_have_their_turns_calls_and_results() {
    let cases = [
        ("claude/1.0.24.jsonl", [2, 32, 32]),
        ("claude/2.0.42.jsonl", [6, 71, 71]),
        ("claude/2.0.76-compaction.jsonl", [2, 10, 10]),
        ("claude/2.1.17-api-error.jsonl", [8, 13, 13]),
        ("codex/rollout-2025-12.jsonl", [2, 5, 5]),
        ("codex/rollout-2026-08-shapes.jsonl", [4, 8, 8]),
        ("gemini/session-a.json", [2, 5, 5]),
        ("gemini/session-no-tools.json", [1, 0, 0]),
        ("gemini/session-v040.jsonl", [1, 1, 1]),
        ("otlp/genai-copilot.jsonl", [2, 3, 3]),
        ("otlp/openinference-research.json", [1, 0, 0]),
    ];
    for (file, expected) in cases {
        let sandbox = Sandbox::new();
        let report =
            sandbox.json(&format!("import {}", shared(&format!("data/wild/{file}")).display()));
        assert_eq!(report["problems"], serde_json::json!([]), "{file}");
        let listed = sandbox.json("sessions list --all");
        let ids = || {
            with_subagents(&listed["sessions"])
                .into_iter()
                .map(|session| session["session_id"].as_str().unwrap())
        };
        let count =
            |kind| ids().map(|id| super::payloads(&sandbox, id, kind, "text").len()).sum::<usize>();
        assert_eq!(["turn_start", "tool_call", "tool_result"].map(count), expected, "{file}");
    }
}
