//! Other people's clients, each in a network that has nothing but loopback.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Background, Rig, SB, Sandbox, wait_for};

struct Network {
    sandbox: Sandbox,
    /// It keeps the namespace alive.
    pid: String,
    _holder: Background,
}

impl Network {
    fn new() -> Self {
        let sandbox = Sandbox::new();
        let script = "PATH=$PATH:/usr/sbin:/sbin; ip link set lo up && echo $$ && exec sleep 3600";
        let mut holder =
            Background::start(sandbox.program("unshare").args(["-rn", "sh", "-c", script]), "");
        Self { pid: holder.line(), sandbox, _holder: holder }
    }

    fn program(&self, program: &str) -> Command {
        let mut command = self.sandbox.program("nsenter");
        command
            .args(["-t", &self.pid, "-U", "-n", "--preserve-credentials", program])
            .env("SB_COCKPIT_TOKEN", "dummy");
        command
    }

    fn serve(&self) -> Background {
        let mut server = Background::start(self.program(SB).arg("serve"), "");
        assert_eq!(server.line(), "Listening on http://127.0.0.1:8765");
        server
    }

    fn python(&self, arguments: &[&str]) -> Background {
        let python =
            std::env::var("SB_TEST_PYTHON").expect("SB_TEST_PYTHON has tests/requirements.txt");
        Background::start(self.program(&python).args(arguments), "")
    }
}

#[test]
#[ignore = "needs the Python clients and user namespaces"]
fn the_python_agent_appears_live_is_held_and_has_exact_totals() {
    let network = Network::new();
    let _server = network.serve();
    let sandbox = &network.sandbox;
    let start =
        || network.python(&[concat!(env!("CARGO_MANIFEST_DIR"), "/examples/otel_agent.py")]);
    let figures = || {
        let health = sandbox.json("health last");
        json!([health["status"], health["budget"]["total_tokens"], health["budget"]["tool_calls"]])
    };
    let agent = start();
    sandbox.request();
    assert_eq!(figures(), json!(["awaiting_approval", 2000, 1]));
    sandbox.ok("approvals approve last --max-total-tokens 5000");
    assert_eq!(agent.finish().ok().stdout.lines().count(), 3);
    assert_eq!(figures(), json!(["idle", 3000, 3]));
    let trace = sandbox.json("trace last");
    assert_eq!(
        json!([trace["status"], trace["request"], trace["cost_usd"]]),
        json!(["completed", "Sum up the three reports", 0.0042])
    );

    let agent = start();
    sandbox.request();
    sandbox.ok("approvals deny last --reason enough");
    agent.finish().fails(1, "enough");
    assert_eq!(figures(), json!(["paused", 2000, 1]));
}

#[test]
#[ignore = "needs the real agents and user namespaces"]
fn the_real_claude_code_appears_live_by_telemetry_alone_with_exact_totals() {
    for protocol in ["protobuf", "json"] {
        let wait = json!({"tools": [{"shell": "until [ -e go ]; do sleep 0.2; done"}], "usage": [900, 100, 5000, 300]});
        let scenario = json!({"runs": [{"prompt": "Wait.", "steps": [wait, {"text": "Done.", "usage": [9, 1, 6000, 0]}]}]});
        // With --no-sync it reads no log, so all that it knows is from telemetry.
        let serve = "$SB serve --no-sync --token dummy >served 2>&1 & until [ -s served ]; do sleep 0.1; done";
        let variables = [
            "OTEL_EXPORTER_OTLP_ENDPOINT=http://127.0.0.1:8765",
            "OTEL_EXPORTER_OTLP_HEADERS=Authorization=Bearer dummy",
            "OTEL_LOGS_EXPORT_INTERVAL=500",
        ];
        let options = Vec::from_iter(
            variables.iter().flat_map(|it| ["--env", it]).chain(["--otlp", protocol]),
        );
        let mut rig = Rig::start("claude", &scenario.to_string(), serve, &options);
        let health = |rig: &Rig| rig.sandbox.json("--no-sync sessions list")["sessions"][0].clone();
        wait_for("the first response", || {
            (health(&rig)["budget"]["cache_read_tokens"] == 5000).then_some(())
        });
        assert_eq!(health(&rig)["status"], "running");
        rig.sandbox.write("project/go", "");
        let run = rig.finish();
        let health = health(&rig);
        let keys = [
            "input_tokens",
            "output_tokens",
            "cache_read_tokens",
            "cache_creation_tokens",
            "tool_calls",
        ];
        assert_eq!(
            keys.map(|key| &health["budget"][key]),
            [909, 101, 11_000, 300, 1],
            "{:?}",
            rig.served()
        );
        assert_eq!(health["session_id"], run["session"]);
    }
}

#[test]
#[ignore = "needs the Python clients and user namespaces"]
fn an_event_source_follows_a_session_across_a_stop_and_a_crash() {
    const FOLLOW: &str = "
import json, requests_sse
url, token = 'http://127.0.0.1:8765/sessions/s/events/stream', {'X-SB-Token': 'dummy'}
with requests_sse.EventSource(url, max_connect_retry=20, headers=token) as source:
    for event in source:
        print(event.last_event_id, json.loads(event.data)['payload']['text'], flush=True)";
    let network = Network::new();
    let say = |number: u32| {
        network.sandbox.emit("s", [("response", json!({"text": number.to_string()}))])
    };
    say(1);
    let mut server = network.serve();
    let mut client = network.python(&["-c", FOLLOW]);
    assert_eq!(client.line(), "1 1");
    for (signal, missed) in [(rustix::process::Signal::TERM, 2), (rustix::process::Signal::KILL, 4)]
    {
        server.signal(signal);
        server.finish();
        say(missed);
        server = network.serve();
        say(missed + 1);
        assert_eq!(
            [client.line(), client.line()],
            [missed, missed + 1].map(|number| format!("{number} {number}"))
        );
    }
}

#[test]
#[ignore = "needs the Python clients and user namespaces"]
fn schemathesis_finds_no_server_error_and_no_answer_that_breaks_the_document() {
    let network = Network::new();
    let _server = network.serve();
    let sandbox = &network.sandbox;
    let call = json!({"name": "bash", "tool_call_id": "c", "arguments": {}});
    let work = [
        ("turn_start", json!({})),
        ("usage", json!({"input_tokens": 9})),
        ("tool_call", call),
        ("artifact", json!({})),
    ];
    sandbox.ok("policy set held --max-total-tokens 1");
    sandbox.emit("held", work.clone());
    sandbox.run("gate held --timeout 0").fails(3, "held");
    sandbox.emit("over", work.into_iter().chain([("session_state", json!({"status": "failed"}))]));
    sandbox.run("quality gate");
    // A stream of a session that has not ended, or a long wait at the gate, would never answer.
    for (parameters, routes) in [
        ("'path.id' = 'over'", "--include-path-regex ^/sessions/.*/stream$"),
        ("'path.id' = 'held'", "--include-method GET --exclude-tag streams"),
        ("'path.id' = 'held'", "--include-path-regex id --exclude-method GET"),
        ("", "--exclude-tag streams"),
    ] {
        sandbox
            .write("schemathesis.toml", format!("[parameters]\n'query.timeout' = 0\n{parameters}"));
        let line = format!(
            "-m schemathesis.cli run http://127.0.0.1:8765/openapi.json -H X-SB-Token:dummy --seed 1 -n 15 --phases fuzzing \
             --suppress-health-check all -c not_a_server_error,response_schema_conformance,content_type_conformance {routes}"
        );
        let run = network.python(&Vec::from_iter(line.split_whitespace())).finish();
        assert!(run.code == 0 && run.stdout.contains(" passed"), "{}{}", run.stdout, run.stderr);
    }
}

#[test]
#[ignore = "needs the Python clients and user namespaces"]
fn what_sb_prints_fits_its_schemas() {
    let network = Network::new();
    let sandbox = &network.sandbox;
    crate::support::Claude::new(sandbox, "s")
        .prompt("Go")
        .calls("c", "make", 5)
        .gets("c", Err("no"))
        .answers("Done", 5);
    let events = sandbox.json("sessions events s")["events"].as_array().unwrap().clone();
    let cases = [
        json!(["snapshot", sandbox.json("health s"), true]),
        json!(["snapshot", {"session_id": "s"}, false]),
        json!(["event", {"session_id": "s", "type": "usage", "payload": {"input_tokens": -1}}, false]),
        json!(["policy", {"max_cost_usd": "off", "action": "pause"}, true]),
        json!(["config", {"exporter": {"endpont": "x"}}, false]),
    ];
    let cases: Value = cases
        .into_iter()
        .chain(events.iter().map(|event| json!(["envelope", event, true])))
        .collect();
    sandbox.write("cases.json", json!([sandbox.json("schema"), cases]).to_string());
    let check = "
import json, jsonschema_rs
schemas, cases = json.load(open('cases.json'))
for name, value, fits in cases:
    assert jsonschema_rs.is_valid(schemas[name], value) == fits, (name, value)";
    network.python(&["-c", check]).finish().ok();
}
