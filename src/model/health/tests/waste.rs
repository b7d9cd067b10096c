//! Effort that leads nowhere, and the healthy work that looks like it.

use serde_json::{Value, json};

use super::Run;

impl Run {
    fn calls(self, tool: &str, arguments: Value, status: &str, result: &str) -> Self {
        let id = format!("c{}", self.seq);
        self.send("tool_call", json!({"name": tool, "tool_call_id": id, "arguments": arguments}))
            .answer(status, result)
    }

    fn edits(self, old: &str, new: &str, status: &str) -> Self {
        let said = format!("{status} at event {}", self.seq);
        self.calls(
            "Edit",
            json!({"file_path": "a.rs", "old_string": old, "new_string": new}),
            status,
            &said,
        )
    }
}

/// `code` is breached by the last of `count` steps, and nothing is before.
#[track_caller]
fn is_breached_at(count: u64, code: &str, step: impl Fn(Run, u64) -> Run) {
    let before = Run::new().times(count - 1, &step);
    assert_eq!(before.breaches(), [""; 0]);
    let after = step(before, count - 1);
    assert_eq!(after.breaches(), [code]);
    assert!(!after.health().risk_flags.is_empty());
    assert_eq!(
        step(after.decides("approved"), count).breaches(),
        [""; 0],
        "an approval arms the rule again"
    );
}

#[track_caller]
fn is_healthy(count: u64, step: impl Fn(Run, u64) -> Run) {
    Run::new().times(count, |run, at| {
        let run = step(run, at);
        assert_eq!(run.breaches(), [""; 0], "after step {at}");
        run
    });
}

#[test]
fn trying_one_thing_after_another_in_vain_is_fruitless() {
    is_breached_at(7, "fruitless_call_budget", |run, at| {
        run.fails(&format!("try{at}"), &format!("no {at}"))
    });
}

#[test]
fn small_changes_of_argument_do_not_hide_that_the_result_is_the_same() {
    let listing = "src/main.rs\n".repeat(30);
    is_breached_at(8, "fruitless_call_budget", |run, at| {
        run.passes(&format!("du -x{at}"), &listing)
    });
    is_breached_at(8, "fruitless_call_budget", |run, at| {
        run.calls("Read", json!({"path": "a", "offset": at}), "ok", "")
    });
}

#[test]
fn one_varying_call_between_the_repeats_does_not_hide_a_loop() {
    is_breached_at(5, "loop_budget", |run, at| {
        run.passes(&format!("cat f{at}"), &at.to_string()).passes("make", "stuck")
    });
}

#[test]
fn edits_that_keep_failing_are_counted_across_other_calls() {
    is_breached_at(7, "failed_edit_budget", |run, at| {
        run.takes(1).takes(1).edits(&format!("old{at}"), "new", "error")
    });
}

#[test]
fn an_edit_that_goes_back_and_forth_is_caught_and_one_revert_is_not() {
    is_breached_at(5, "undone_edit_budget", |run, at| match at % 2 {
        0 => run.takes(1).edits("a", "b", "ok"),
        _ => run.takes(1).edits("b", "a", "ok"),
    });
    is_healthy(10, |run, at| {
        run.edits("a", &format!("b{at}"), "ok").edits(&format!("b{at}"), "a", "ok")
    });
}

#[test]
fn unparsable_replies_count_until_a_call_runs() {
    let garbled =
        |run: Run, _| run.send("tool_validation_error", json!({"text": "no action found"}));
    is_breached_at(10, "unparsable_reply_budget", garbled);
    is_healthy(5, |run, _| run.times(9, garbled).takes(1));
}

#[test]
fn paging_is_progress_until_it_is_endless() {
    is_breached_at(100, "paging_budget", |run, at| {
        run.calls(
            "Read",
            json!({"path": "big.log", "offset": at * 50}),
            "ok",
            &format!("line {}", at * 50),
        )
    });
    is_healthy(150, |run, at| {
        run.calls("Read", json!({"path": format!("part-{at}.log")}), "ok", &at.to_string())
    });
}

#[test]
fn a_batch_over_many_files_is_healthy() {
    is_healthy(30, |run, at| {
        run.passes(&format!("grep -l x{at} ."), &format!("f{at}"))
            .passes(&format!("mv f{at} g{at}"), "")
            .passes(&format!("rm h{at}"), "")
            .edits(&format!("f{at}"), &format!("g{at}"), "ok")
    });
}

#[test]
fn polling_is_healthy_while_the_result_changes_or_the_agent_waits() {
    is_healthy(30, |run, at| run.passes("job status", &format!("{at} of 30")));
    is_healthy(9, |run, at| run.fails("gh pr checks", &format!("{at} pending")));
    is_healthy(9, |run, _| run.passes("sleep 30", "").passes("job status", "running"));
}

#[test]
fn a_test_that_fails_again_after_each_edit_is_healthy() {
    is_healthy(9, |run, at| {
        run.edits("a", &format!("b{at}"), "ok").fails("cargo test", "1 failed")
    });
}

#[test]
fn a_verdict_that_follows_its_result_counts_the_call_once() {
    is_breached_at(7, "fruitless_call_budget", |run, at| {
        let id = format!("c{}", run.seq);
        run.open("bash", &format!("try{at}"))
            .send("tool_result", json!({"tool_call_id": id, "result": at}))
            .send("tool_outcome", json!({"tool_call_id": id, "status": "error"}))
    });
}
