//! Kimi Code's usage names only an alias of its config file.

use serde_json::json;

use super::logs::*;
use crate::support::Sandbox;

#[test]
fn the_model_is_the_one_that_the_log_names_or_else_the_one_behind_the_alias() {
    let usage = json!({"type": "usage.record", "model": "mine", "usage": {"output": 100}, "time": millis(2)});
    let request = json!({"type": "llm.request", "model": "requested", "time": millis(1)});
    let step = json!({"type": "context.append_loop_event", "event": {"type": "step.end", "model": "stepped"}, "time": millis(3)});
    let cases = [
        (vec![request, usage.clone()], "requested"),
        (vec![usage.clone(), step], "stepped"),
        (vec![usage], "configured"),
    ];
    for (records, model) in cases {
        let sandbox = Sandbox::new();
        sandbox.write(".kimi-code/config.toml", "[models.mine]\nmodel = 'configured'\n");
        sandbox.write(KIMI, lines(records));
        assert_eq!(sandbox.json("usage --by model")["rows"][0]["key"], model);
    }
}
