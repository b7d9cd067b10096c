//! `sb demo`: the cockpit on a throw-away store, with scripted agents that go through the real gate.

mod history;
mod scripts;

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use color_eyre::Result;
use serde_json::json;

use self::scripts::{SCRIPTS, Script, Step};
use crate::app::context::Setup;
use crate::app::control::Passage;
use crate::app::door::{Door, Emit, Listener, Owner, PassGate, SetPolicy, Verify};
use crate::config::{Alerts, Paths};
use crate::error::{self, Error};
use crate::model::event::payload::{SessionInfo, TurnEnd, Usage};
use crate::model::event::{Event, Kind};
use crate::model::policy::{CheckSetting, Layer};
use crate::os::system::Environment;
use crate::ui::tui;

const CONTEXT_WINDOW: u64 = 200_000;

pub fn run(theme: Option<String>) -> Result<()> {
    let folder = tempfile::Builder::new().prefix("sb-demo-").tempdir()?;
    // The user's themes apply, and none of their other files is read or written.
    let config_file = Paths::resolve(Some(folder.path()), None)?.config_file;
    let mut setup = Setup::load(
        Paths { config_file, ..Paths::within(folder.path()) },
        Environment::of_process(),
    )?;
    setup.config.alerts = Alerts::NONE;
    let door = Door::open(setup.clone(), "demo")?;
    door.run(Emit(history::events(door.now())))?;
    let is_over = AtomicBool::new(false);
    std::thread::scope(|scope| {
        for script in SCRIPTS {
            let setup = &setup;
            let is_over = &is_over;
            scope.spawn(move || {
                let door = Door::new(setup.clone(), "demo");
                let played =
                    Player { door, script, is_over, calls: 0, prompt_tokens: 9_000 }.play();
                played.inspect_err(|error| tracing::error!("demo: {error}"))
            });
        }
        let options = tui::Options {
            select: Some(SCRIPTS[0].id.into()),
            theme,
            banner: Some("demo: scripted agents"),
            ..tui::Options::default()
        };
        let outcome = tui::run(setup.clone(), options);
        is_over.store(true, Ordering::Relaxed);
        outcome
    })
}

fn introduction(agent: &str, project: &str, branch: &str) -> SessionInfo {
    SessionInfo {
        agent: Some(agent.into()),
        cwd: Some(format!("/demo/{project}")),
        git_branch: Some(branch.into()),
        context_window: Some(CONTEXT_WINDOW),
        interactive: Some(true),
        ..SessionInfo::default()
    }
}

struct Player<'a> {
    door: Door,
    script: &'a Script,
    is_over: &'a AtomicBool,
    calls: u32,
    prompt_tokens: u64,
}

impl Player<'_> {
    fn play(mut self) -> error::Result<()> {
        let Script {
            id,
            parent,
            project,
            branch,
            agent,
            is_unattended,
            request,
            policy,
            steps,
            answer,
            check,
        } = *self.script;
        // Said outright, since where `CI` is set the default is to stop.
        let layer = Layer::from_toml(&format!("action = \"approval\"\n{policy}"))
            .map_err(|fault| Error::Invalid(fault.cause))?;
        self.door.run(SetPolicy { owner: Owner::Session(id.into()), layer, resets: false })?;
        let mut info = SessionInfo {
            parent_session_id: parent.map(str::to_owned),
            interactive: Some(!is_unattended),
            ..introduction(agent.0, project, branch)
        };
        if check.is_some() {
            // An edit anywhere else in the state folder would be held.
            let folder = self.door.setup().paths.state_dir.join("worktrees").join(project);
            crate::os::system::create_private_dir(&folder)?;
            info.cwd = Some(folder.display().to_string());
        }
        self.emit([Event::of(id, Kind::Session(Box::new(info))), Event::turn_start(id, request)])?;
        // It has announced no call yet. Asking only makes it a session that can be held.
        let _ = self.ask_gate()?;
        for step in steps {
            while !self.take(step)? {
                self.emit([Event::of(id, Kind::TurnEnd(TurnEnd::because(TurnEnd::INTERRUPTED)))])?;
                while self.ask_gate()? != Passage::Open {
                    if !self.rest(200) {
                        return Ok(());
                    }
                }
                self.emit([Event::turn_start(id, "Go on")])?;
            }
            if !self.rest(0) {
                return Ok(());
            }
        }
        self.emit([Event::turn_end(id, answer)])?;
        let end = SessionInfo { status: Some("completed".into()), ..SessionInfo::default() };
        if is_unattended {
            self.emit([Event::of(id, Kind::Session(Box::new(end)))])?;
        }
        // It is set only now, so that no process is left to run it in the background.
        if let Some(check) = check {
            let layer =
                Layer { verify: Some(CheckSetting::Command(check.into())), ..Layer::default() };
            self.door.run(SetPolicy { owner: Owner::Session(id.into()), layer, resets: false })?;
            self.door.run(Verify { session: id.into(), is_automatic: false })?;
        }
        Ok(())
    }

    /// Returns false if the gate stopped it.
    fn take(&mut self, step: &Step) -> error::Result<bool> {
        let id = self.script.id;
        self.rest(if step.tool == "question" { 0 } else { step.millis / 2 });
        self.calls += 1;
        let call_id = format!("call-{}", self.calls);
        let usage = Usage {
            model: Some(self.script.agent.1.into()),
            input_tokens: Some(step.tokens),
            output_tokens: Some(step.tokens / 8),
            cache_read_tokens: Some(self.prompt_tokens),
            ..Usage::default()
        };
        self.prompt_tokens += step.tokens;
        let mut arguments = match step.tool {
            "shell" => json!({"command": step.target}),
            "question" => {
                json!({"question": step.target, "options": ["Only on a full refund", "In proportion"]})
            }
            _ => json!({"file_path": step.target}),
        };
        if let Some((old, new)) = step.edit {
            (arguments["old_string"], arguments["new_string"]) = (old.into(), new.into());
        }
        if let Some((kind, text)) = step.words {
            self.emit([Event::from_json(
                json!({"session_id": id, "type": kind, "payload": {"text": text}}),
            )
            .map_err(Error::Invalid)?])?;
        }
        self.emit([
            Event::of(id, Kind::Usage(usage)),
            Event::tool_call(id, &call_id, step.tool, arguments),
        ])?;
        if self.ask_gate()? != Passage::Open {
            return Ok(false);
        }
        self.rest(step.millis / 2);
        self.emit([Event::tool_result(id, &call_id, step.result)]).map(|()| true)
    }

    fn emit<const N: usize>(&self, events: [Event; N]) -> error::Result<()> {
        self.door.run(Emit(events.into()))?;
        Ok(())
    }

    fn ask_gate(&self) -> error::Result<Passage> {
        let listener = Listener {
            is_waiting: &|| !self.is_over.load(Ordering::Relaxed),
            ..Listener::default()
        };
        Ok(self
            .door
            .run_with(PassGate { session: self.script.id.into(), timeout: None }, listener)?
            .passage)
    }

    /// Returns false once the demo is over.
    fn rest(&self, millis: u64) -> bool {
        for _ in (0..millis).step_by(20).take_while(|_| !self.is_over.load(Ordering::Relaxed)) {
            std::thread::sleep(Duration::from_millis(20));
        }
        !self.is_over.load(Ordering::Relaxed)
    }
}
