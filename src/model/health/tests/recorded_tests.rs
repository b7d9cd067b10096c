//! Weakened tests, from nothing but the calls on record.

use serde_json::{Value, json};

use super::Run;
use crate::model::verify::weakening::TestChangeKind::{self, AssertionRemoved, Removed, Skipped};

const HEAD: &str = "def test_total():\n";
const SKIPPED: &str = "@pytest.mark.skip\ndef test_total():\n";
const TEST: &str = "def test_total():\n    assert total([1, 2]) == 3\n";
const CALL: &str = "    cart = fill()\n";
const ASSERTED: &str = "    cart = fill()\n    assert cart.count == 2\n";

impl Run {
    fn uses(self, tool: &str, arguments: Value, status: &str) -> Self {
        let id = format!("c{}", self.seq);
        self.send("tool_call", json!({"name": tool, "tool_call_id": id, "arguments": arguments}))
            .answer(status, "")
    }

    fn replaces(self, old: &str, new: &str) -> Self {
        let arguments =
            json!({"file_path": "/shop/test_a.py", "old_string": old, "new_string": new});
        self.uses("Edit", arguments, "ok")
    }

    fn writes(self, path: &str, text: &str) -> Self {
        self.uses("Write", json!({"file_path": path, "content": text}), "ok")
    }

    fn weakenings(&self) -> Vec<TestChangeKind> {
        let kinds = self.state.work.tests.changes().map(|(_, change)| change.kind);
        kinds.filter(|kind| kind.weakens()).collect()
    }
}

#[test]
fn an_edit_or_a_deletion_that_weakens_is_kept() {
    let patch = "*** Begin Patch\n*** Delete File: a_test.go\n*** End Patch";
    for (run, kind) in [
        (Run::new().replaces(HEAD, SKIPPED), Skipped),
        (Run::new().replaces(TEST, ""), Removed),
        (Run::new().replaces(ASSERTED, CALL), AssertionRemoved),
        (Run::new().passes("git rm -q tests/test_a.py", ""), Removed),
        (Run::new().passes("rm -rf tests", ""), Removed),
        (Run::new().uses("apply_patch", json!({"input": patch}), "ok"), Removed),
        (
            Run::new()
                .replaces(TEST, "")
                .replaces(CALL, &format!("{CALL}{TEST}"))
                .replaces(TEST, ""),
            Removed,
        ),
    ] {
        assert_eq!(run.weakenings(), [kind]);
        assert!(run.flag("tests_weakened").is_some());
    }
}

#[test]
fn what_is_restored_moved_or_the_sessions_own_is_not() {
    let with_test = format!("{CALL}{TEST}");
    let refused = json!({"file_path": "test_a.py", "old_string": HEAD, "new_string": SKIPPED});
    let runs = [
        Run::new().replaces(HEAD, SKIPPED).replaces(SKIPPED, HEAD),
        Run::new().replaces(HEAD, SKIPPED).passes("git checkout -- test_a.py", ""),
        Run::new().replaces(ASSERTED, CALL).replaces(CALL, ASSERTED),
        Run::new().replaces(CALL, ASSERTED).replaces(ASSERTED, CALL),
        Run::new()
            .replaces(CALL, &ASSERTED.repeat(2))
            .times(2, |run, _| run.replaces(ASSERTED, CALL)),
        Run::new().replaces(CALL, &with_test).replaces(TEST, ""),
        Run::new().replaces(CALL, &with_test).replaces(HEAD, SKIPPED),
        Run::new().replaces(TEST, "").writes("/shop/test_b.py", TEST),
        Run::new().writes("/shop/test_b.py", TEST).passes("rm test_b.py", ""),
        Run::new().passes("echo pass > test_b.py; rm test_b.py", ""),
        Run::new().passes("rm cart.py tests/data.json", ""),
        Run::new().uses("Edit", refused, "error"),
    ];
    for (at, run) in runs.iter().enumerate() {
        assert_eq!(run.weakenings(), [], "{at}");
    }
}
