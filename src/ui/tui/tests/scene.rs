//! A few minutes in the life of several agents, and a cockpit open on them.

use std::time::Duration;

use chrono::{Local, TimeZone};
use serde_json::{Value, json};
use unicode_width::UnicodeWidthStr;

use crate::app::context::{Context, Setup, TEST_CLOCK};
use crate::app::control::{self, Actor, Approval, GateRequest, PolicyEdit};
use crate::app::door::Scope;
use crate::app::quality::simulate::{self, ReplaySelection};
use crate::app::quality::{Candidate, gate};
use crate::config::{Alerts, Paths};
use crate::model::event::{Event, Timestamp};
use crate::model::policy::Layer;
use crate::os::system::Environment;
use crate::ui::tui::bench::Offscreen;
use crate::ui::tui::task::Task;
use crate::ui::tui::update::{Effect, Message, update};
use crate::ui::tui::workers::{changes, read_tasks};

const REQUESTS: [&str; 3] = [
    "refunds are off by a cent when a coupon is used.\n\n## Steps\n1. order two items\n2. refund one\n\nFind out why, and fix it",
    "can you look at why CI is red on `main`? I think it's the new lint",
    "add a **dry run** flag to the backfill",
];
const ANSWER: &str = "## Cause\n\nThe coupon was **rounded twice**, in `share()` and again in `total()`.\n\n\
                      ```ts\nconst cents = Math.round(price * share);\n```\n\n\
                      | Case | Before | After |\n|-|-|-|\n| one of two | 4.99 | 5.00 |\n\n\
                      - rounding now happens once\n- 14 tests pass\n\nAll is committed. Shall I open a pull request?";

pub struct Scene {
    pub cockpit: Offscreen,
    pub agents: Agents,
    _folder: tempfile::TempDir,
}

/// Reports as agents would, on a clock that moves only with their events.
pub struct Agents(pub Context);

impl Agents {
    pub fn wait(&self, seconds: u64) {
        TEST_CLOCK.set(Some(self.0.now().plus_millis(seconds * 1000)));
    }

    pub fn say(&self, session: &str, kind: &str, payload: Value) {
        self.wait(1);
        let event =
            Event::from_json(json!({"session_id": session, "type": kind, "payload": payload}))
                .unwrap();
        control::emit(&self.0, vec![event]).unwrap();
    }

    pub fn start(&self, session: &str, project: &str, request: &str) {
        self.say(
            session,
            "session",
            json!({"agent": "bot", "cwd": format!("/work/{project}"), "git_branch": format!("{session}-work"), "context_window": 200_000}),
        );
        self.say(session, "turn_start", json!({"text": request}));
    }

    /// A response of `tokens` that makes a call, and the call's result if it has come.
    pub fn call(
        &self,
        session: &str,
        tokens: u64,
        tool: &str,
        input: Value,
        result: Option<Result<&str, &str>>,
    ) {
        self.wait(3);
        let id = format!("call-{}", self.0.store().last_seq().unwrap());
        let usage = json!({"model": "sonnet", "input_tokens": tokens, "output_tokens": 200, "cost_usd": tokens as f64 / 1e5});
        self.say(session, "usage", usage);
        self.say(
            session,
            "tool_call",
            json!({"name": tool, "tool_call_id": id, "arguments": input}),
        );
        if let Some(result @ (Ok(text) | Err(text))) = result {
            self.wait(text.len().min(9) as u64);
            self.say(
                session,
                "tool_result",
                json!({"tool_call_id": id, "result": text, "is_error": result.is_err()}),
            );
        }
    }

    /// A session with a machine's id, a prompt as people write them, and a first call.
    pub fn open(&self, number: usize, request: &str) -> String {
        let id = format!("{:08x}-77c1-4e0b-9d55-{number:012}", 0x5f3a_91c7 + number * 0x0101_7f31);
        let project = ["checkout-service", "mobile-app", "data-pipeline"][number % 3];
        let branch = ["main", "feature/PAY-1482-partial-refunds", "fix/flaky-ci"][number / 2 % 3];
        let agent = ["claude", "codex"][number % 2];
        let cwd = format!("/home/ada/src/{project}");
        let info = json!({"agent": agent, "cwd": cwd, "git_branch": branch, "interactive": true, "context_window": 200_000});
        self.say(&id, "session", info);
        self.say(&id, "turn_start", json!({"text": request}));
        let file = json!({"file_path": format!("{cwd}/src/orders/refunds/calculator.ts")});
        self.call(
            &id,
            21_000 + 9000 * number as u64,
            "Read",
            file,
            Some(Ok("export function refund() {}")),
        );
        id
    }

    pub fn limit(&self, session: &str, policy: &str) {
        let edit = PolicyEdit { layer: Layer::from_toml(policy).unwrap(), ..PolicyEdit::default() };
        control::set_policy(&self.0, &Scope::Session(session.into()), &edit, &operator()).unwrap();
    }

    /// Comes to the gate, and does not wait there.
    pub fn knock(&self, session: &str) {
        let key = self.0.store().find_session(session).unwrap().key;
        let _ = control::drive_gate(
            &self.0,
            &GateRequest::cooperative(key, &|_| Some(Duration::ZERO)),
            None,
        )
        .unwrap();
    }

    fn play(&self) {
        self.start("audit", "infra", "依存関係を監査する 🔍 and report");
        self.call(
            "audit",
            1200,
            "Bash",
            json!({"command": "cargo audit # 監査 👩‍💻"}),
            Some(Err("database is locked")),
        );
        self.say("audit", "turn_end", json!({"text": "問題ありません ✅"}));

        self.start("flaky", "shop", "Fix the flaky checkout test");
        for _ in 0..6 {
            self.call(
                "flaky",
                900,
                "Bash",
                json!({"command": "npm test"}),
                Some(Err("timeout of 2000ms exceeded")),
            );
        }

        self.limit("migrate", "max_total_tokens = 20000\nmax_cost_usd = 1");
        self.start("migrate", "billing", "Move invoices to the new schema");
        self.knock("migrate");
        self.say(
            "migrate",
            "thinking",
            json!({"text": "The totals are stored as floats.\nThey must become cents first."}),
        );
        self.say(
            "migrate",
            "plan_artifact",
            json!({"text": "1. Read the model\n2. Write the migration\n3. Run it"}),
        );
        self.say("migrate", "retrieval", json!({"query": "invoice schema 請求書"}));
        self.call(
            "migrate",
            7400,
            "Read",
            json!({"file_path": "src/invoice.rs"}),
            Some(Ok("412 lines")),
        );
        let edit = json!({"file_path": "src/invoice.rs", "old_string": "id: u64,\ntotal: f64,", "new_string": "id: u64,\ncents: i64, // 円"});
        self.call("migrate", 6800, "Edit", edit, Some(Ok("ok")));
        self.call(
            "migrate",
            6100,
            "Bash",
            json!({"command": "cargo test invoice"}),
            Some(Err("database is locked")),
        );
        self.knock("migrate");
        self.wait(20);
        let approval = Approval { reason: Some("nearly done"), ..Approval::default() };
        control::approve(&self.0, "migrate", &operator(), &approval).unwrap();
        self.say("migrate", "context_compacted", json!({"tokens_before": 150_000}));
        self.say(
            "migrate",
            "memory_proposal",
            json!({"statement": "Money is stored in cents", "confidence": 0.9}),
        );
        self.say("migrate", "telepathy", json!({"text": "from a newer agent"}));
        self.say(
            "helper",
            "session",
            json!({"parent_session_id": "migrate", "title": "Find the callers"}),
        );
        self.call("helper", 800, "Grep", json!({"pattern": "total"}), Some(Ok("31")));
        for chunk in ["The model is done, ", "so I will run ", "the migration. 🚀"] {
            self.say("migrate", "token", json!({"text": chunk}));
        }
        self.call(
            "migrate",
            9900,
            "Bash",
            json!({"command": "psql staging -f migrations/0042.sql"}),
            None,
        );
        self.knock("migrate");

        self.limit("docs", "max_cost_usd = 0.5");
        self.start("docs", "handbook", "Bring the API guide up to date");
        self.call("docs", 12_000, "Read", json!({"file_path": "openapi.yaml"}), None);

        let replayed =
            simulate::simulate(&self.0, &Candidate::default(), &ReplaySelection::default())
                .unwrap();
        simulate::record(&self.0, &replayed.totals).unwrap();
        let limits = gate::TurnLimits {
            min_turns: 1,
            max_failed_pct: 10.0,
            max_p95: None,
            is_strict: false,
        };
        gate::traces_gate(&self.0, 10, &limits).unwrap();
    }
}

fn carry_out(cockpit: &mut Offscreen, task: Task) {
    let message = match task {
        Task::Change(_, change) => changes::carry_out(&cockpit.door, change),
        Task::Read(_, read) => read_tasks::carry_out(&cockpit.door, read),
        Task::Each(tasks) => return tasks.into_iter().for_each(|task| carry_out(cockpit, task)),
    };
    update(&mut cockpit.model, message.unwrap_or_else(|error| Message::Failed(error.to_string())));
}

fn operator() -> Actor {
    Actor { name: "ada".into(), via: "cli" }
}

impl Scene {
    pub fn empty() -> Self {
        // A local time, so that the screen is the same in every zone.
        let start = Local.with_ymd_and_hms(2026, 5, 12, 14, 30, 0).unwrap();
        TEST_CLOCK.set(Some(Timestamp::from_micros(start.timestamp_micros())));
        let folder = tempfile::tempdir().unwrap();
        let mut setup = Setup::load(Paths::within(folder.path()), Environment::default()).unwrap();
        setup.config.alerts = Alerts::NONE;
        setup.config.snapshots = Some(false);
        let agents = Agents(setup.open().unwrap());
        Self { cockpit: Offscreen::open(folder.path(), 120, 35).unwrap(), agents, _folder: folder }
    }

    /// `migrate` is held for the second time, `flaky` loops, `docs` works and `audit` is done.
    pub fn busy() -> Self {
        let mut scene = Self::empty();
        scene.agents.play();
        scene.cockpit.refresh().unwrap();
        scene
    }

    /// Twelve agents: the first has replied, the second asks, and the rest work.
    pub fn crowded() -> Self {
        let mut scene = Self::empty();
        let agents = &scene.agents;
        let ids = Vec::from_iter((0..12).map(|number| {
            agents.open(number, &format!("Task {number:02}: {}", REQUESTS[number % 3]))
        }));
        agents.say(&ids[0], "response", json!({"text": ANSWER}));
        agents.say(&ids[0], "turn_end", json!({}));
        let options =
            json!([{"label": "Keep it", "description": "as today"}, {"label": "Return it"}]);
        let questions =
            json!({"questions": [{"question": "What of the shipping fee?", "options": options}]});
        agents.call(&ids[1], 31_000, "AskUserQuestion", questions, None);
        scene.cockpit.refresh().unwrap();
        scene
    }

    pub fn resize(&mut self, columns: u16, rows: u16) -> &mut Self {
        self.cockpit.terminal.backend_mut().resize(columns, rows);
        update(&mut self.cockpit.model, Message::Size(columns, rows));
        self.cockpit.draw().unwrap();
        self
    }

    /// Takes each key, carries out what it asks for, and draws.
    pub fn press(&mut self, keys: &str) -> &mut Self {
        let cockpit = &mut self.cockpit;
        for key in keys.chars() {
            for effect in cockpit.effects_of(key) {
                if let Effect::Run(task) = effect {
                    carry_out(cockpit, task);
                }
            }
            cockpit.refresh().unwrap();
        }
        self
    }

    /// Each line as a terminal would be sent it.
    pub fn lines(&mut self) -> Vec<String> {
        let frame = self.cockpit.frame().unwrap();
        let line = |cells: &[ratatui::buffer::Cell]| {
            let mut line = String::new();
            for (column, cell) in cells.iter().enumerate() {
                if line.width() <= column {
                    line.push_str(cell.symbol());
                }
            }
            line
        };
        frame.content.chunks(frame.area.width.max(1).into()).map(line).collect()
    }

    /// Ids that are hashes of the time are masked.
    pub fn screen(&mut self) -> String {
        let mut screen: String =
            self.lines().iter().map(|line| format!("{}\n", line.trim_end())).collect();
        for (at, prefix) in
            screen.clone().match_indices("req_").chain(screen.clone().match_indices("tr_"))
        {
            let start = at + prefix.len();
            let digits = screen[start..].bytes().take_while(u8::is_ascii_hexdigit).count();
            screen.replace_range(start..start + digits, &"0".repeat(digits));
        }
        screen
    }

    #[track_caller]
    pub fn shows(&mut self, words: &str) -> &mut Self {
        let screen = self.screen();
        assert!(screen.contains(words), "{words:?} is not on:\n{screen}");
        self
    }

    #[track_caller]
    pub fn lacks(&mut self, words: &str) -> &mut Self {
        let screen = self.screen();
        assert!(!screen.contains(words), "{words:?} is on:\n{screen}");
        self
    }
}
