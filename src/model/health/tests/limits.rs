//! Each limit, reached and just missed, and what approving it does.

use serde_json::json;

use super::Run;
use crate::model::event::Origin;
use crate::model::health::{Family, Finished, verdict};
use crate::model::policy::Action;

#[test]
fn a_limit_is_breached_on_reaching_it() {
    type Script<'a> = &'a dyn Fn(Run, u64) -> Run;
    let context =
        |run: Run, percent: u64| run.send("context_warning", json!({"usage_pct": percent}));
    let repeat = |kind: &'static str| {
        move |run: Run, times| {
            run.times(times, |run, _| run.send(kind, json!({"plan": "the same plan again"})))
        }
    };
    let cases: [(&str, &str, Script<'_>); 10] = [
        ("max_runtime_minutes", "runtime_budget", &|run, minutes| {
            run.status("running").wait(60 * minutes)
        }),
        ("max_total_tokens", "token_budget", &|run, tokens| run.spends(tokens, 0.0)),
        ("max_processed_tokens", "processed_token_budget", &|run, n| {
            run.send("usage", json!({"cache_read_tokens": n}))
        }),
        ("max_cost_usd", "cost_budget", &|run, usd| run.spends(1, usd as f64)),
        ("max_context_usage_pct", "context_budget", &context),
        ("max_loop_warnings", "loop_budget", &repeat("loop_warning")),
        ("max_failed_tool_calls", "failed_tool_budget", &|run, n| {
            run.times(n, |run, at| {
                run.fails(["make", "pytest"][at as usize], ["no rule", "bad import"][at as usize])
            })
        }),
        ("max_tool_latency_ms", "tool_latency_budget", &|run, n| {
            run.send("tool_outcome", json!({"tool_name": "t", "elapsed_ms": n}))
        }),
        ("max_repeated_plan_events", "repeated_plan_budget", &repeat("plan_artifact")),
        ("max_events_without_evidence", "no_evidence_budget", &repeat("thinking")),
    ];
    for (setting, code, script) in cases {
        let under = |more: &str| Run::under(&format!("{setting} = 2\n{more}"));
        assert_eq!(script(under(""), 2).breaches(), [code]);
        assert_eq!(script(under(""), 1).breaches(), [""; 0], "{setting}");
        assert_eq!(script(under("enabled = false"), 2).breaches(), [""; 0], "{setting}");
        assert!(script(under(""), 2).health().score < 100, "{setting}");
    }
}

#[test]
fn two_breaches_bring_the_score_to_its_floor() {
    let run = Run::under("max_total_tokens = 5\nmax_cost_usd = 1").spends(5, 1.0);
    assert_eq!(run.breaches(), ["token_budget", "cost_budget", "health_score_budget"]);
}

#[test]
fn early_warnings_act_only_when_asked_to() {
    let near = |policy| Run::under(policy).spends(80, 0.0).breaches();
    assert_eq!(
        near("max_total_tokens = 100\nescalate_on_warning = true"),
        ["token_budget_warning"]
    );
    assert_eq!(near("max_total_tokens = 100"), [""; 0]);
}

#[test]
fn runtime_leaves_out_time_spent_idle_or_held() {
    let run = Run::new().status("running").wait(60).send("turn_end", json!({})).wait(600);
    let run = run
        .send("turn_start", json!({}))
        .wait(60)
        .decides("approval_required")
        .wait(600)
        .decides("approved");
    assert_eq!(run.wait(60).health().budget.runtime_minutes, 3.0);
}

#[test]
fn sleep_is_no_runtime_latency_or_silence() {
    let run = Run::new()
        .logged()
        .send("session", json!({"interactive": false}))
        .send("heartbeat", json!({}))
        .open("bash", "make")
        .wait(60 + 36_000);
    let woken = run.send_as(crate::Origin::Control, "gate", json!({"slept_ms": 36_000_000}));
    assert_eq!((woken.health().status, woken.health().score), (crate::Status::Running, 100));
    let budget = woken.wait(30).answer("ok", "").health().budget;
    assert_eq!((budget.runtime_minutes, budget.max_tool_latency_ms), (1.5, Some(90_000)));
}

#[test]
fn a_hold_is_not_a_calls_latency() {
    let run =
        Run::new().open("bash", "make").decides("approval_required").wait(600).decides("approved");
    assert_eq!(run.wait(2).answer("ok", "").health().budget.max_tool_latency_ms, Some(2000));
}

#[test]
fn approving_a_loop_arms_it_again_and_leaves_other_rules_alone() {
    let loops = |run: Run, times| run.times(times, |run, _| run.passes("make", "same"));
    let forgiven = loops(Run::under("loop_repeats = 3\nmax_total_tokens = 5"), 3)
        .decides("approved")
        .spends(5, 0.0);
    assert_eq!(loops(forgiven.clone(), 2).breaches(), ["token_budget"]);
    assert!(loops(forgiven, 3).breaches().contains(&"loop_budget"));
}

#[test]
fn approved_context_stays_forgiven_until_a_compaction() {
    let fills = |run: Run| run.send("context_warning", json!({"usage_pct": 96}));
    let forgiven = fills(fills(Run::new()).decides("approved"));
    assert_eq!(forgiven.breaches(), [""; 0]);
    assert_eq!(fills(forgiven.send("context_compacted", json!({}))).breaches(), ["context_budget"]);
}

#[test]
fn what_is_unknown_or_guessed_is_never_enforced() {
    let policy = "max_cost_usd = 0\nmax_context_usage_pct = 1";
    let unpriced =
        Run::under(policy).send("usage", json!({"model": "home-made", "input_tokens": 9})).health();
    assert_eq!((unpriced.budget.cost_usd, unpriced.breaches.len()), (None, 0));
    let listed = Run::under(policy)
        .send("usage", json!({"model": "claude-haiku-4-5", "input_tokens": 100_000}));
    assert_eq!(
        (listed.breaches(), listed.health().budget.context_usage_pct),
        (vec!["cost_budget"], Some(50.0))
    );
    assert_eq!(Run::new().status("running").health().budget.total_tokens, None);
}

#[test]
fn context_only_warns_an_agent_that_compacts_by_itself() {
    let run = Run::under("max_context_usage_pct = 50")
        .send("session", json!({"compacts": true, "context_window": 10}));
    assert_eq!(run.spends(9, 0.0).health().breaches[0].action, Action::Warn);
}

#[test]
fn the_state_stays_small_however_long_the_run() {
    let size = |calls| {
        let run = Run::new()
            .times(calls, |run, at| run.open(&format!("tool{at}"), "never answered").takes(1));
        postcard::to_stdvec(&run.state).unwrap().len()
    };
    assert!(size(3000) < size(300) * 5 / 4);
}

#[test]
fn finished_subagents_give_the_same_verdict_when_they_are_only_summed_up() {
    let helper = |tokens, seconds| {
        let run = Run { origin: Origin::Log, ..Run::under("") };
        run.send("turn_start", json!({})).wait(seconds).spends(tokens, 1.0)
    };
    let done = helper(60, 600).send("turn_end", json!({}));
    let silent = helper(50, 5);
    let mut run = Run::under(
        "max_total_tokens = 100\nmax_cost_usd = 2\nmax_subagents = 1\nmax_runtime_minutes = 9",
    );
    run = run.send("turn_start", json!({})).send("turn_end", json!({})).wait(7200);
    let mut summed = Family::new(run.state.clone(), Vec::new());
    let mut whole = summed.clone();
    for (child, quiet_minutes) in [(done, 0), (silent, 60)] {
        let (since, finished) = Finished::of(&child.state).unwrap();
        assert_eq!(since.millis_since(child.now), quiet_minutes * 60_000);
        summed.finished.add(&finished);
        whole.children.push(Family::new(child.state, Vec::new()));
    }
    let breaches = verdict(&whole, &run.policy, run.now);
    assert!(breaches.len() >= 4, "{breaches:?}");
    assert_eq!(verdict(&summed, &run.policy, run.now), breaches);
}
