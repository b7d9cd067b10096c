//! The evaluator, given scripted runs.

mod claims;
mod flags;
mod limits;
mod recorded_tests;
mod waste;

use serde_json::{Value, json};

use super::{Family, Severity, Snapshot, State, snapshot};
use crate::model::event::{Envelope, Event, Origin, Timestamp};
use crate::model::policy::{Layer, Policy, Source};
use crate::model::pricing::Prices;

const START_MS: i64 = 1_778_590_000_000;

/// A session that is folded as it is scripted. Its clock moves only when told to.
#[derive(Clone)]
struct Run {
    state: State,
    children: Vec<Family>,
    policy: Policy,
    origin: Origin,
    seq: i64,
    now: Timestamp,
}

impl Run {
    fn under(policy: &str) -> Self {
        let policy = Policy::default().under(&Layer::from_toml(policy).unwrap(), Source::Session);
        Self {
            state: State::new("s"),
            children: Vec::new(),
            policy,
            origin: Origin::Emit,
            seq: 0,
            now: Timestamp::from_millis(START_MS),
        }
    }

    fn new() -> Self {
        Self::under("")
    }

    /// It is read from an agent's log, and its first turn has begun.
    fn logged(mut self) -> Self {
        self.origin = Origin::Log;
        self.send("turn_start", json!({"text": "go"}))
    }

    fn send(self, kind: &str, payload: Value) -> Self {
        let origin = self.origin;
        self.send_as(origin, kind, payload)
    }

    fn send_as(mut self, origin: Origin, kind: &str, payload: Value) -> Self {
        let mut event =
            Event::from_json(json!({"session_id": "s", "type": kind, "payload": payload})).unwrap();
        event.seal(crate::sources::vocabulary());
        self.seq += 1;
        let envelope =
            Envelope { seq: self.seq, ts: self.now, received_at: self.now, origin, event };
        self.state.fold(&envelope, &Prices::default());
        self
    }

    fn times(self, count: u64, step: impl Fn(Self, u64) -> Self) -> Self {
        (0..count).fold(self, step)
    }

    fn wait(mut self, seconds: u64) -> Self {
        self.now = self.now.plus_millis(seconds * 1000);
        self
    }

    fn open(self, tool: &str, command: &str) -> Self {
        let id = format!("c{}", self.seq);
        self.send(
            "tool_call",
            json!({"name": tool, "tool_call_id": id, "arguments": {"command": command}}),
        )
    }

    fn answer(self, status: &str, result: &str) -> Self {
        let id = self.state.calls.open().next_back().unwrap().id.clone();
        self.send("tool_result", json!({"tool_call_id": id, "status": status, "result": result}))
    }

    fn passes(self, command: &str, result: &str) -> Self {
        self.open("bash", command).answer("ok", result)
    }

    fn fails(self, command: &str, result: &str) -> Self {
        self.open("bash", command).answer("error", result)
    }

    /// A new, successful call that lasts this long.
    fn takes(self, seconds: u64) -> Self {
        let word =
            ["make", "cargo", "pytest", "npm", "go", "mvn"][self.state.calls.made as usize % 6];
        let command = format!("{word} {}", self.seq);
        self.open("bash", &command).wait(seconds).answer("ok", &command)
    }

    fn starts_subagents(mut self, count: usize) -> Self {
        self.children = vec![Family::new(State::new("helper"), Vec::new()); count];
        self.send("turn_start", json!({}))
    }

    fn status(self, status: &str) -> Self {
        self.send("session_state", json!({"status": status}))
    }

    fn spends(self, tokens: u64, usd: f64) -> Self {
        self.send("usage", json!({"input_tokens": tokens, "output_tokens": 0, "cost_usd": usd}))
    }

    fn decides(self, outcome: &str) -> Self {
        let episodes: Vec<_> =
            self.health().breaches.iter().map(|breach| breach.episode()).collect();
        self.send_as(
            Origin::Control,
            "policy_decision",
            json!({"outcome": outcome, "episodes": episodes}),
        )
    }

    fn health(&self) -> Snapshot {
        snapshot(&Family::new(self.state.clone(), self.children.clone()), &self.policy, self.now)
    }

    fn flag(&self, code: &str) -> Option<Severity> {
        self.health().risk_flags.iter().find(|flag| flag.code == code).map(|flag| flag.severity)
    }

    fn breaches(&self) -> Vec<&'static str> {
        self.health().breaches.iter().map(|breach| breach.code.as_str()).collect()
    }
}
