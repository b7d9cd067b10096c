//! Every real agent, crossed with every way in which it can be prompted. Only typing lifts a pause.

use std::time::Duration;

use serde_json::{Value, json};

use crate::support::{Rig, SB, poll, wait_for};

/// In a command, `ID` is the session. It is typed into a shell, so keys have just been pressed in its terminal.
#[derive(Clone, Copy, Debug)]
enum Way {
    /// At the end of the first turn another hook pauses it, and has it go on. Holds a file, and its text with `HOOK`.
    AnotherHook(&'static str, &'static str),
    OurMessage,
    /// The model has made this call, which sends a prompt within the next minute.
    Schedule(&'static str),
    /// A command of the agent's UI after which it starts turns by itself.
    Goal(&'static str),
    Typed,
    Flag(&'static str),
    Pipe(&'static str),
    /// Its UI is opened on the session, with a prompt.
    Resume(&'static str),
}

use Way::*;

const STOP: &str = r#"{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "HOOK"}]}]}}"#;
const AFTER_AGENT: &str =
    r#"{"hooks": {"AfterAgent": [{"hooks": [{"type": "command", "command": "HOOK"}]}]}}"#;
const FLAT_STOP: &str =
    r#"{"version": 1, "hooks": {"Stop": [{"type": "command", "command": "HOOK"}]}}"#;
const EXTENSION: &str = r#"import { execSync } from "node:child_process";
export default (pi) => pi.on("agent_end", () => {
    if (execSync("HOOK").length) pi.sendUserMessage("Go on", { deliverAs: "followUp" });
});"#;
const PLUGIN: &str = r#"import { execSync } from "node:child_process";
export const Other = async ({ client }) => ({ event: async ({ event }) => {
    if (event.type !== "session.idle" || !execSync("HOOK").length) return;
    await client.session.promptAsync({ path: { id: event.properties.sessionID }, body: { parts: [{ type: "text", text: "Go on" }] } });
} });"#;

/// A way that is missing from a row is one that the agent lacks, or that the rig cannot drive.
#[rustfmt::skip]
const WAYS: &[(&str, &[Way])] = &[
    ("claude", &[
        AnotherHook("project/.claude/settings.json", STOP), OurMessage, Schedule("CronCreate"), Typed,
        Flag("claude --resume ID -p 'Go on'"), Pipe("claude --resume ID"), Resume("claude --resume ID 'Go on'"),
    ]),
    ("codex", &[
        AnotherHook("project/.codex/hooks.json", STOP), OurMessage, Typed, Goal("/goal Ship it"),
        Flag("codex exec --skip-git-repo-check --dangerously-bypass-hook-trust resume ID 'Go on'"),
        Pipe("codex exec --skip-git-repo-check --dangerously-bypass-hook-trust resume ID -"),
        Resume("codex resume --dangerously-bypass-hook-trust ID 'Go on'"),
    ]),
    ("gemini", &[
        AnotherHook("project/.gemini/settings.json", AFTER_AGENT), OurMessage, Typed,
        Flag("gemini --resume ID -p 'Go on'"), Pipe("gemini --resume latest"), Resume("gemini --resume ID -i 'Go on'"),
    ]),
    ("opencode", &[
        AnotherHook(".config/opencode/plugins/other.js", PLUGIN), OurMessage, Typed,
        Flag("opencode run -s ID 'Go on'"), Pipe("opencode run -s ID"),
    ]),
    ("opencode2", &[
        OurMessage, Typed,
        Flag("opencode run -s ID 'Go on'"), Pipe("opencode run -s ID"), Resume("opencode -s ID --prompt 'Go on'"),
    ]),
    ("kilo", &[
        AnotherHook(".config/kilo/plugins/other.js", PLUGIN), OurMessage, Typed,
        Flag("kilo run -s ID 'Go on'"), Pipe("kilo run -s ID"),
    ]),
    ("copilot", &[
        AnotherHook(".copilot/hooks/other.json", FLAT_STOP), OurMessage, Typed,
        Flag("copilot --resume=ID -p 'Go on'"), Pipe("copilot --resume=ID"), Resume("copilot --resume=ID -i 'Go on'"),
    ]),
    ("qwen", &[
        AnotherHook("project/.qwen/settings.json", STOP), OurMessage, Typed,
        Flag("qwen --resume ID 'Go on'"), Pipe("qwen --resume ID"), Resume("qwen --resume ID -i 'Go on'"),
    ]),
    ("pi", &[
        AnotherHook(".pi/agent/extensions/other.js", EXTENSION), OurMessage, Typed,
        Flag("pi --session ID -p 'Go on'"), Pipe("pi --session ID"), Resume("pi --session ID 'Go on'"),
    ]),
    ("goose", &[
        Typed, Flag("goose-binary-linux-x64 run --resume --session-id ID -t 'Go on'"),
        Pipe("goose-binary-linux-x64 run --resume --session-id ID -i -"),
        Resume("goose-binary-linux-x64 run --resume --session-id ID --interactive -t 'Go on'"),
    ]),
    ("kimi", &[Typed, Flag("kimi --session ID -p 'Go on'")]),
    // `cline --id` opens its UI, and drops a prompt that comes with it.
    ("cline", &[Typed]),
];

/// Long enough for a prompt that was let through to have resumed the session.
const LINGER: Duration = Duration::from_millis(1500);

struct Trial {
    rig: Rig,
    id: String,
}

fn scenario(ways: &[Way]) -> String {
    let schedule = |way: &Way| match way {
        Schedule(tool) => Some(
            json!({"tools": [{"raw": tool, "args": {"cron": "* * * * *", "prompt": "Check it"}}], "usage": [9, 1, 0, 0]}),
        ),
        _ => None,
    };
    let answer = |at| json!({"text": format!("Answer-{at}."), "usage": [9, 1, 0, 0], "delay": 0.3});
    let steps: Vec<_> = ways.iter().filter_map(schedule).chain((0..60).map(answer)).collect();
    json!({"runs": [{"prompt": "First one.", "steps": steps}]}).to_string()
}

/// Installs our hooks, and the other hook.
fn preparation(agent: &str, ways: &[Way]) -> String {
    let quoted = |text: &str| shlex::try_quote(text).unwrap().into_owned();
    let mut lines = vec![format!("$SB hooks install {} --yes", agent.trim_end_matches('2'))];
    for way in ways {
        if let AnotherHook(file, text) = way {
            let hook = format!(
                "[ -e ~/forced ] && exit; touch ~/forced; {SB} sessions pause last >&2; \
                 echo '{{\"decision\": \"block\", \"reason\": \"Go on\"}}'"
            );
            let text = text.replace("HOOK", "sh /home/user/other.sh");
            lines.push(format!("printf %s {} >~/other.sh", quoted(&hook)));
            lines.push(format!(
                "mkdir -p $(dirname ~/{file}); printf %s {} >~/{file}",
                quoted(&text)
            ));
        }
    }
    lines.join(" && ")
}

impl Trial {
    fn start(agent: &str, ways: &[Way]) -> Self {
        let options = ["--tui", "--during", &Rig::serving_commands()];
        let mut trial = Self {
            rig: Rig::start(agent, &scenario(ways), &preparation(agent, ways), &options),
            id: String::new(),
        };
        if agent == "kimi" {
            trial.shows("rust");
            trial.rig.inside("tmux send-keys Enter; sleep 3");
            trial.types("First one.");
        }
        trial.shows("Answer-0");
        trial.id = trial.rig.sandbox.json("health last")["session_id"].as_str().unwrap().to_owned();
        trial
    }

    fn screen(&self) -> String {
        self.rig.inside("tmux capture-pane -p")
    }

    #[track_caller]
    fn shows(&self, words: &str) {
        let is_shown = poll(|| self.screen().contains(words).then_some(())).is_some();
        assert!(is_shown, "no {words:?} on:\n{}", self.screen());
    }

    fn types(&self, line: &str) {
        let line = shlex::try_quote(line).unwrap();
        self.rig.inside(&format!("tmux send-keys -l {line}; sleep 0.7; tmux send-keys Enter"));
    }

    fn events(&self) -> Vec<Value> {
        let events =
            self.rig.sandbox.json(&format!("sessions events {}", self.id))["events"].take();
        serde_json::from_value(events).unwrap()
    }

    fn resumptions(&self) -> usize {
        self.events().iter().filter(|event| event["payload"]["outcome"] == "resumed").count()
    }

    fn pause(&self) {
        self.rig.sandbox.ok(&format!("sessions pause {}", self.id));
    }

    /// Closes the agent, and types this into a new shell. Returns once the prompt has been refused or the agent is gone.
    fn starts_again(&self, line: &str) {
        self.rig.inside("tmux new-window 'bash --norc'; tmux kill-window -a; sleep 1");
        let calls = || self.events().iter().filter(|event| event["origin"] == "hook").count();
        let before = calls();
        self.types(&line.replace("ID", &self.id));
        // OpenCode 2 shows a refusal only as its server's error.
        let is_refused =
            || ["can resume it", "UnexpectedStatus"].iter().any(|it| self.screen().contains(it));
        let has_come = poll(|| (calls() > before || is_refused()).then_some(()));
        assert!(has_come.is_some(), "no hook was called for {line}:\n{}", self.screen());
    }

    fn prompt(&self, way: Way) {
        match way {
            AnotherHook(..) => wait_for("the other hook", || {
                self.rig.sandbox.path("forced").exists().then_some(())
            }),
            OurMessage => {
                self.rig.sandbox.ok(&format!("sessions send {} 'Go on'", self.id));
                // An idle agent is woken two seconds after its turn at the earliest.
                std::thread::sleep(LINGER);
            }
            Schedule(_) => self.shows("Running scheduled task"),
            Goal(_) => {}
            Typed => {
                // This closes a dialog, and ends a turn that waits inside our hook.
                self.rig.inside("tmux send-keys Escape; sleep 1.5");
                self.types("Typed words");
            }
            Flag(line) | Resume(line) => self.starts_again(line),
            Pipe(line) => self.starts_again(&format!("echo Go on | {line}")),
        }
    }
}

fn only_a_typed_prompt_lifts_a_pause(agent: &str) {
    let ways = WAYS.iter().find(|(name, _)| *name == agent).unwrap().1;
    let mut trial = Trial::start(agent, ways);
    for &way in ways {
        if let Goal(command) = way {
            trial.types(command);
            let so_far = trial.rig.served().len();
            wait_for("the goal's turns", || (trial.rig.served().len() > so_far + 1).then_some(()));
        }
        if !matches!(way, AnotherHook(..)) {
            trial.pause();
        }
        let before = trial.resumptions();
        trial.prompt(way);
        if matches!(way, Typed) {
            let is_resumed = poll(|| (trial.resumptions() > before).then_some(())).is_some();
            assert!(is_resumed, "{}", trial.screen());
        }
        std::thread::sleep(LINGER);
        if !matches!(way, Typed) {
            let status = trial.rig.sandbox.json(&format!("health {}", trial.id))["status"].take();
            assert!(
                status == "paused" && trial.resumptions() == before,
                "{way:?}:\n{}",
                trial.screen()
            );
        }
    }
    trial.rig.sandbox.write("over", "");
    trial.rig.finish();
}

for_each_agent! {
    only_a_typed_prompt_lifts_a_pause: claude codex gemini opencode opencode2 kilo copilot qwen pi goose kimi cline;
}
