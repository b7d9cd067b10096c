//! SecondBrain's records, listed beside ours.

use serde_json::json;

use crate::support::{Sandbox, shared};

const WORK_DB: &str = ".secondbrain/state/work.db";

#[test]
fn its_records_are_listed_and_its_file_is_left_as_it_was() {
    let sandbox = Sandbox::new();
    let work = rusqlite::Connection::open(sandbox.write(WORK_DB, "")).unwrap();
    work.execute_batch(
        "PRAGMA journal_mode = WAL; CREATE TABLE eval_runs (eval_run_id, suite, status, started_at, summary_json);
         INSERT INTO eval_runs VALUES ('e1', 'goldens', 'failed', '2026-05-12 10:00:00', NULL)",
    )
    .unwrap();
    drop(work);
    let before = std::fs::read(sandbox.path(WORK_DB)).unwrap();
    let record = json!({"table": "eval_runs", "id": "e1", "at": "2026-05-12T10:00:00Z", "status": "failed", "summary": "goldens"});
    assert_eq!(sandbox.json("eval list"), json!({"results": [], "secondbrain": [record]}));
    assert_eq!(sandbox.json("autotune status")["secondbrain"], json!([]));
    assert_eq!(std::fs::read(sandbox.path(WORK_DB)).unwrap(), before);
    assert_eq!(std::fs::read_dir(sandbox.path(".secondbrain/state")).unwrap().count(), 1);

    sandbox
        .write(WORK_DB, "not a database, but long enough to be taken for a damaged one".repeat(9));
    sandbox.run("eval list").fails(0, "SecondBrain's records are left out");
}

#[test]
#[ignore = "needs the public test data"]
fn every_kind_of_record_that_it_really_wrote_is_read() {
    let sandbox = Sandbox::new();
    sandbox.copy(&shared("data/secondbrain/work.db"), WORK_DB);
    for (command, count) in [
        ("quality runs", 12),
        ("quality verdicts", 1),
        ("eval list", 8),
        ("improve", 9),
        ("autotune status", 3),
    ] {
        let listed = sandbox.json(command);
        let records = listed["secondbrain"].as_array().unwrap();
        assert_eq!(records.len(), count, "{command}");
        assert!(
            records
                .iter()
                .all(|it| it["at"].is_string() && it["status"] != "" && it["summary"] != ""),
            "{listed}"
        );
    }
}
