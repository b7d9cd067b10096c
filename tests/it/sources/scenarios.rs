//! Each real agent's counts, against what the scripted model served it.
//! `scripts/check-newest-agents.sh` runs every scenario here on the newest releases.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::support::Rig;

/// The first has a subagent, so it runs in CI. The recordings cover the rest at the pinned versions.
const SCENARIOS: &[&str] = &["subagent", "healthy-fail", "resume"];

fn is_counted_exactly(agent: &str) {
    let count =
        if std::env::var_os("SB_TEST_ALL_SCENARIOS").is_some() { SCENARIOS.len() } else { 1 };
    for scenario in &SCENARIOS[..count] {
        // Pi has no subagents.
        let scenario = if (agent, *scenario) == ("pi", "subagent") { "hello" } else { scenario };
        let mut rig = Rig::start(agent, scenario, "true", &[]);
        rig.finish();
        let mut served = rig.served();
        served.retain(|response| response["lane"] != "side" && response["usage"].is_array());
        let sum = |places: &[usize]| -> u64 {
            let counts = served.iter().flat_map(|it| places.iter().map(|at| &it["usage"][at]));
            counts.filter_map(Value::as_u64).sum()
        };
        assert!(sum(&[1]) > 0, "{agent} made no request in {scenario}");

        let report = rig.sandbox.json("usage --by model");
        let total = |name: &str| report["total"][name].as_u64().unwrap();
        assert_eq!(
            (total("processed_tokens"), total("output_tokens")),
            (sum(&[0, 1, 2, 3]), sum(&[1])),
            "{agent} {scenario}"
        );
        let models: BTreeSet<_> = served.iter().filter_map(|it| it["model"].as_str()).collect();
        for row in report["rows"].as_array().unwrap() {
            assert!(
                models.contains(row["key"].as_str().unwrap()),
                "{agent} {scenario}: {row} {models:?}"
            );
        }
        let findings = rig.sandbox.run("doctor --json").json()["findings"].take();
        for finding in findings.as_array().unwrap() {
            assert!(
                finding["check"] != "records" || finding["level"] == "ok",
                "{agent} {scenario}: {finding}"
            );
        }
    }
}

macro_rules! for_each_agent {
    ($($agent:ident),*) => {$(
        #[test]
        #[ignore = "needs the real agent"]
        fn $agent() {
            is_counted_exactly(stringify!($agent));
        }
    )*};
}

for_each_agent!(
    claude, codex, gemini, opencode, opencode2, copilot, qwen, pi, cline, goose, kimi, kilo, grok
);
