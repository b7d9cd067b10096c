//! What each fuzz target does with its input. It gives the input to every parser of a kind, and
//! panics if one breaks a promise.

use std::path::Path;

use serde_json::{Value, json};

use super::Parsed;
use crate::config::{Config, parse_toml};
use crate::model::event::{Event, Kind, Timestamp, ToolInput};
use crate::model::policy::{Layer, Place, ReadCall, Setting, ToolRules};
use crate::model::text::{self, secrets};
use crate::os::system::Environment;
use crate::sources::hooks::Registration;
use crate::sources::{SOURCES, otlp};

/// Whatever is read can be folded, shown, stored and read back.
fn check(parsed: &Parsed) {
    assert!(serde_json::to_string(&parsed.fold()).is_ok());
    for event in parsed.events.iter().map(|envelope| &envelope.event) {
        let Value::Object(payload) = event.payload() else { panic!("{event:?}") };
        assert!(Kind::read(event.type_name(), payload).is_ok(), "{event:?}");
    }
}

/// Logs, trajectories, telemetry and hook calls.
pub fn logs(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    for source in SOURCES {
        let _ = source.recognises(Path::new("log.jsonl"), &text);
        check(&Parsed::read(source.name(), "log.jsonl", bytes));
        let call = serde_json::from_slice(bytes).ok().zip(source.hooks());
        let _ = call.map(|(call, hooks)| hooks.read_call(call, &Environment::default()));
    }
    check(&Parsed::read("gemini", "log.json", bytes));
}

/// OTLP requests in protobuf.
pub fn protobuf(bytes: &[u8]) {
    for signal in [otlp::Signal::Traces, otlp::Signal::Logs, otlp::Signal::Metrics] {
        check(&Parsed::of(
            otlp::read_body(bytes, otlp::Encoding::Protobuf, signal).unwrap_or_default(),
        ));
    }
}

/// Files and values that people type, the agents' settings among them.
pub fn settings(text: &str) {
    let _ = parse_toml::<Config>(Path::new("config.toml"), text);
    let _ = crate::app::quality::labels::sheet::parse(Path::new("labels.csv"), text);
    if let Ok(layer) = Layer::from_toml(text) {
        assert!(
            Layer::from_json(&layer.to_json()).is_ok()
                && Layer::from_toml(&layer.to_toml()).is_ok(),
            "{layer:?}"
        );
    }
    let _ = text.parse::<Timestamp>().map(|time| time.to_string());
    Setting::ALL.iter().for_each(|setting| {
        drop(setting.unit().read(text).map(|value| setting.unit().show(value)))
    });

    let environment = Environment::with_home("/home".into());
    let ours = Registration { command: "/bin/sb hook agent", fails_closed: false };
    for hooks in SOURCES.iter().filter_map(|source| source.hooks()) {
        let _ = hooks.installed(text);
        for (_, edit) in hooks.settings_files(&environment) {
            let _ = edit(text, Some(&ours)).and_then(|installed| edit(&installed, None));
        }
    }
}

/// Text from agents: redaction, escaping, fingerprints and tool rules.
pub fn words(text: &str) {
    let _ = secrets::redact(text);
    assert!(!text::escape(text).contains(['\x1b', '\u{9b}', '\u{202e}']));
    let _ = (text::one_line(text, 20), text::fit(text, 7), text::wrap(text, 3));
    let (rule, command) = text.split_once('\n').unwrap_or(("Bash(a*)", text));
    let mut rules = ToolRules::default();
    let arguments = json!({"command": command});
    let _ = rules.add("ask", rule);
    let call = ToolInput { name: "shell".into(), tool_call_id: None, arguments: arguments.clone() };
    let _ = rules.verdict(&ReadCall::new(&call, Place::default(), crate::sources::vocabulary()));
    Event::tool_call("s", "c", "shell", arguments).seal(crate::sources::vocabulary());
    Event::tool_result("s", "c", Ok(text)).seal(crate::sources::vocabulary());
}
