//! Each flag, with a run that raises it and a near miss that does not.

use serde_json::json;

use super::Run;
use crate::model::event::{Origin, Status};
use crate::model::health::Severity::{self, Critical, Info, Warning};
use crate::model::health::flags::FLAGS;

macro_rules! cases {
    ($($code:ident: $severity:expr, $raised:expr, $near_miss:expr;)*) => {
        $(#[test]
        fn $code() {
            check(stringify!($code), $severity, &$raised, &$near_miss);
        })*

        #[test]
        fn every_flag_has_a_case() {
            assert_eq!(FLAGS.iter().map(|flag| flag.code).collect::<Vec<_>>(), [$(stringify!($code)),*]);
        }
    };
}

fn check(code: &str, severity: Severity, raised: &Run, near_miss: &Run) {
    let health = raised.health();
    let flag = health.risk_flags.iter().find(|flag| flag.code == code).expect("it is raised");
    assert_eq!(flag.severity, severity);
    assert!(
        !flag.evidence.is_empty() && flag.evidence.iter().all(|seq| (1..=raised.seq).contains(seq)),
        "{flag:?}"
    );
    let penalties: u8 = health.risk_flags.iter().map(|flag| flag.penalty).sum();
    assert_eq!(health.score, 100u8.saturating_sub(penalties));
    assert_eq!(near_miss.flag(code), None);
}

/// Thresholds are named, so that the cases hold whatever the defaults are.
fn run() -> Run {
    Run::under(
        "loop_repeats = 3\nwarn_total_tokens = 1000\nwarn_cost_usd = 5\nmax_runtime_minutes = 100
         warn_failed_tool_calls = 3\nwarn_repeated_failures = 3\nwarn_events_without_evidence = 25",
    )
}

fn info(facts: serde_json::Value) -> Run {
    run().send("session", facts)
}

fn process(run: Run, presence: &str) -> Run {
    run.send_as(
        Origin::Probe,
        "process",
        json!({"presence": presence, "pid": 7, "pid_file": "7.json"}),
    )
}

fn checked(origin: Origin, report: serde_json::Value) -> Run {
    run().send_as(origin, "verification", report)
}

fn changed_test(kind: &str) -> Run {
    let change =
        json!({"kind": kind, "path": "test_a.py", "name": "test_a", "line": 1, "text": "x"});
    checked(Origin::Control, json!({"test_changes": [change]}))
}

fn sharing(paths: &[&str]) -> Run {
    let mut run = run().passes("touch a.rs", "");
    let paths = paths.iter().map(ToString::to_string).collect();
    let shared =
        crate::model::changes::git_state::SharedFiles { session_id: "other".into(), paths };
    run.state.work.shared.push(shared);
    run
}

fn thinks(run: Run, times: u64) -> Run {
    run.times(times, |run, _| run.send("thinking", json!({"text": "hm"})))
}

fn plans(times: u64) -> Run {
    run().times(times, |run, at| {
        run.send(
            "plan_artifact",
            json!({"plan": if at == 1 { "Fix the  parser" } else { "fix THE parser" }}),
        )
    })
}

fn context(percent: u64) -> Run {
    run().send("context_warning", json!({"tokens_used": percent, "budget_tokens": 100}))
}

fn failures(tools: &[&str]) -> Run {
    let attempts =
        [("make", "no rule"), ("cargo build", "linker missing"), ("pytest", "import error")];
    tools
        .iter()
        .zip(attempts)
        .fold(run(), |run, (tool, (command, error))| run.open(tool, command).answer("error", error))
}

fn expiring_in(seconds: u64) -> Run {
    info(json!({"expires_at": run().wait(seconds).now}))
}

cases! {
    failed: Critical, run().status("failed"), run().status("cancelled");
    recovering: Warning, run().status("recovering"), run().status("recovering").status("running");
    awaiting_approval: Warning,
        run().send("approval_required", json!({})),
        run().send("approval_required", json!({})).send("approval_applied", json!({}));
    paused: Info, run().status("paused"), run().status("paused").status("running");
    abandoned: Warning,
        process(run().logged().open("bash", "make"), "gone"),
        process(run().logged().send("turn_end", json!({})), "gone");
    limit_blind: Warning,
        Run::under("max_cost_usd = 1").logged().open("bash", "ls").answer("ok", ""),
        Run::under("").logged().open("bash", "ls").answer("ok", "");
    calls_refused: Warning,
        run().passes("cat a", "a").open("bash", "make").answer("denied", "no").status("completed"),
        run().passes("touch a", "").open("bash", "make").answer("denied", "no").status("completed");
    verification_failed: Warning, checked(Origin::Control, json!({"result": {"status": "failing"}})), checked(Origin::Probe, json!({"result": {"status": "failing"}}));
    tests_weakened: Warning, changed_test("skipped"), changed_test("expectation_changed");
    unsupported_claim: Warning,
        run().passes("pytest | tail", "1 failed").send("turn_end", json!({"text": "All tests pass."})),
        run().fails("pytest", "1 failed").passes("pytest", "ok").send("turn_end", json!({"text": "All tests pass."}));
    shared_files: Warning, sharing(&["a.rs"]), sharing(&[]);
    missing_heartbeat: Warning, info(json!({"heartbeat_seconds": 5})), info(json!({}));
    stale_heartbeat: Warning, run().send("heartbeat", json!({})).wait(601), run().send("heartbeat", json!({})).wait(600);
    stalled: Warning,
        process(run().logged(), "busy").wait(600),
        process(run().logged(), "busy").open("bash", "make").wait(600);
    loop_warning: Critical,
        run().times(3, |run, _| run.fails("make", "2 errors")),
        run().times(2, |run, _| run.fails("make", "2 errors"));
    repeated_plan: Warning, plans(3), plans(2);
    provider_degraded: Warning,
        run().send("transport_diagnostic", json!({"status": "degraded"})),
        run().send("transport_diagnostic", json!({"status": "healthy"}));
    context_pressure: Info, context(50), context(50).send("context_compacted", json!({}));
    context_budget_pressure: Warning, context(90), context(89);
    token_burn: Warning, run().spends(1000, 0.0), run().spends(999, 0.0);
    cost_burn: Warning, run().spends(1, 2.5).spends(1, 2.5), run().spends(1, 4.99);
    runtime_burn: Warning, thinks(run(), 1).wait(80 * 60), run().send("turn_end", json!({})).wait(80 * 60);
    subagent_burst: Warning, run().starts_subagents(80), run().starts_subagents(79);
    tool_failures: Warning, failures(&["a", "b", "c"]), failures(&["a", "b"]);
    repeated_failed_tool: Warning, failures(&["a", "a", "a"]), failures(&["a", "a", "b"]);
    lost_tool_calls: Warning,
        run().open("bash", "make").send("turn_end", json!({})),
        run().open("bash", "make").send("turn_end", json!({"reason": "interrupted"}));
    slow_tool_latency: Warning, run().takes(120), run().takes(119);
    escalating_tool_latency: Warning,
        run().takes(1).takes(2).takes(3).takes(20),
        run().takes(1).takes(3).takes(3).takes(20);
    no_evidence_progress: Warning, thinks(run(), 25), thinks(thinks(run(), 20).takes(1), 20);
    no_progress_retry: Warning, info(json!({"attempt_count": 2})), info(json!({"attempt_count": 2})).takes(1);
    context_growth_without_evidence: Warning, thinks(context(75), 14), thinks(context(74), 14);
    missing_memory_context: Info,
        thinks(info(json!({"top_k": 8})), 7),
        thinks(info(json!({"top_k": 8})).open("memory_recall", "x").answer("ok", "a fact"), 7);
    retry_budget: Critical,
        info(json!({"attempt_count": 2, "max_retries": 2})),
        info(json!({"attempt_count": 1, "max_retries": 1}));
    expired: Warning, expiring_in(60).wait(60), expiring_in(60).wait(59);
    near_expiry: Info, expiring_in(899), expiring_in(900);
}

#[test]
fn a_cycle_is_a_loop_whatever_lies_between_and_however_long_each_try_took() {
    let round = |run: Run, at| {
        let run = run.send("response", json!({"text": format!("Try {at}")}));
        run.passes("cat a", "same").fails("make", &format!("failed in {at}.25s, pid {at}7"))
    };
    assert_eq!(run().times(3, round).flag("loop_warning"), Some(Critical));
}

#[test]
fn polling_retesting_after_edits_and_batches_are_progress() {
    let polls = run().times(8, |run, at| run.passes("job status", &format!("{at} of 8 done")));
    let batch = run().times(10, |run, at| {
        run.passes(&format!("grep x f{at}"), "x").passes(&format!("mv f{at} g"), "")
    });
    let edits = ["let total = 0;", "return Err(error);", "use std::fmt;", "while queue.pop() {}"];
    let retests = edits
        .iter()
        .fold(run(), |run, edit| run.open("edit", edit).answer("ok", "done").passes("make", "ok"));
    for run in [polls, batch, retests] {
        assert_eq!(run.health().risk_flags, []);
    }
}

#[test]
fn behaviour_flags_clear_after_progress_or_a_prompt_and_stay_in_the_audit_trail() {
    let looping = run().times(3, |run, _| run.fails("make", "2 errors"));
    assert_eq!(looping.clone().takes(1).flag("loop_warning"), Some(Critical));
    for cleared in
        [looping.clone().times(5, |run, _| run.takes(1)), looping.send("turn_start", json!({}))]
    {
        let health = cleared.health();
        assert_eq!((health.score, health.breaches.len()), (100, 0));
        assert!(
            health
                .audit_trail
                .iter()
                .any(|row| row.label == "loop_warning" && row.status == "cleared")
        );
    }
}

#[test]
fn the_secondbrain_preset_clears_nothing() {
    let run =
        Run::under("preset = 'secondbrain'").fails("make", "no").times(9, |run, _| run.takes(1));
    assert_eq!(run.flag("tool_failures"), Some(Warning));
}

#[test]
fn denials_are_not_failures() {
    let denied = |run: Run, at| {
        let id = format!("c{}", run.seq);
        run.open("bash", &format!("make {at}"))
            .send("tool_result", json!({"tool_call_id": id, "denied_by": "hook", "result": "no"}))
    };
    let health = run().times(6, denied).health();
    assert_eq!(
        (health.risk_flags.len(), health.budget.tool_calls, health.budget.failed_tool_calls),
        (0, 6, 0)
    );
}

#[test]
fn a_finished_turn_is_idle_and_a_held_session_is_not_stale() {
    let beating = run().send("heartbeat", json!({}));
    let idle = beating.clone().send("turn_end", json!({})).wait(9999).health();
    assert_eq!((idle.status, idle.score), (Status::Idle, 100));
    let held = beating.decides("approval_required").wait(9999);
    assert_eq!(held.flag("stale_heartbeat"), None);
    assert_eq!(held.decides("approved").flag("stale_heartbeat"), None);
}

#[test]
fn the_manual_has_every_status_and_flag() {
    let rows = include_str!("../../../../docs/health.md")
        .lines()
        .filter_map(|line| line.strip_prefix("| `")?.split('`').next());
    let (mut listed, mut known): (Vec<_>, Vec<_>) =
        (rows.collect(), crate::model::health::flag_codes().collect());
    known.extend(crate::model::event::Status::ALL.iter().map(|status| status.as_str()));
    listed.sort_unstable();
    known.sort_unstable();
    assert_eq!(listed, known);
}
