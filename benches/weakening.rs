//! The search for weakened tests. With `--stdin` it is what `scripts/measure_weakening.py` measures:
//! each line that it reads is a list of `[path, before, after]`, and it answers with the changes.

use std::hint::black_box;

use criterion::{Criterion, Throughput};
use sb_cockpit::bench::weakening::{SourceChange, find};

type File = (String, Option<String>, Option<String>);

fn answer(line: &str) -> serde_json::Result<String> {
    let files: Vec<File> = serde_json::from_str(line)?;
    let mut changes = Vec::new();
    for (path, before, after) in &files {
        changes.push(SourceChange { path, before: before.as_deref(), after: after.as_deref() });
    }
    serde_json::to_string(&find(&changes))
}

fn main() -> std::io::Result<()> {
    if std::env::args().any(|word| word == "--stdin") {
        for line in std::io::stdin().lines() {
            println!("{}", answer(&line?)?);
        }
        return Ok(());
    }
    let mut criterion = Criterion::default().configure_from_args();
    let mut group = criterion.benchmark_group("weakening");
    for tests in [100, 10_000] {
        let test = |at| format!("def test_{at}():\n    assert total({at}) == {at}\n");
        let before: String = (0..tests).map(test).collect();
        let after = before.replace("test_", "test_sum_").replace("total", "sum_of");
        let files =
            [SourceChange { path: "test_a.py", before: Some(&before), after: Some(&after) }];
        group.throughput(Throughput::Bytes(before.len() as u64));
        group.bench_function(format!("{tests} renamed"), |bench| {
            bench.iter(|| find(black_box(&files)))
        });
    }
    group.finish();
    Ok(())
}
