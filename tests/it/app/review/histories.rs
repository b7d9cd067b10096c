//! Random histories of one working tree. Every line that anyone writes says who wrote it.

use std::collections::BTreeSet;
use std::time::Duration;

use fastrand::Rng;
use serde_json::json;

use super::{Agent, here, repository, tree};
use crate::support::Sandbox;

const SETUP: &str = "printf '/.env\\n/data\\n' > .gitignore; mkdir src data
    for it in a b src/c data/d .env; do for n in 1 2 3 4 5 6; do echo \"first $it $n\"; done > $it; done; chmod 600 .env b";
const NAMES: &[&str] = &["a", "b", "e", "src/c", "src/f", "new/g", ".env", "data/d", "data/h"];

/// `SB_TEST_HISTORIES` asks for more than the few that are quick.
fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("SB_TEST_HISTORIES").map_or(6, |count| count.parse().unwrap())
}

struct History<'a> {
    sandbox: &'a Sandbox,
    random: Rng,
    lines: u32,
    /// What happened, for when it goes wrong.
    story: Vec<String>,
}

impl History<'_> {
    /// A shell line that changes something. With `may_hide`, it may be one that names no file.
    fn action(&mut self, author: &str, may_hide: bool) -> String {
        self.lines += 1;
        let text = format!("{author} {}", self.lines);
        let one = self.random.choice(NAMES).unwrap();
        let other = self.random.choice(NAMES).unwrap();
        let line = match self.random.u8(0..12) {
            0 | 1 => format!("echo {text} > {one}"),
            2 => format!("echo {text} >> {one}"),
            3 => format!("sed -i '{}i {text}' {one}", self.random.u8(1..4)),
            4 | 5 => format!("mv {one} {other}"),
            6 => format!("rm {one}"),
            7 => format!("rm -r {}", self.random.choice(["src", "data", "new"]).unwrap()),
            8 => format!("echo /{one} >> .gitignore"),
            9 => "sed -i 1d .gitignore".to_owned(),
            10 => format!("chmod {} a", self.random.choice([600, 640, 755]).unwrap()),
            _ => "git add -A; git commit -qm more".to_owned(),
        };
        let line = format!("mkdir -p src data new; {line} 2>/dev/null || true");
        self.story.push(format!("{author}: {line}"));
        if may_hide && self.random.u8(0..4) == 0 {
            self.sandbox.write("job", &line);
            self.story.push("(through a script)".into());
            return "sh ../job".into();
        }
        line
    }

    fn person_acts(&mut self) {
        // The clock that stamps files ticks every few milliseconds.
        std::thread::sleep(Duration::from_millis(15));
        let line = self.action("person", false);
        here(self.sandbox, &line);
    }

    fn play_step(&mut self, agent: &Agent<'_>, second: &Agent<'_>) {
        match self.random.u8(0..10) {
            0 => self.person_acts(),
            1 => {
                let call = agent.next_call("Bash", json!({"command": "make --version"}));
                let held = agent.start_hook("PreToolUse", call.clone());
                let request = self.sandbox.request();
                self.story.push("held".into());
                self.person_acts();
                self.sandbox.ok(&format!("approvals approve {}", request["request_id"]));
                held.finish().ok();
                agent.end(call);
            }
            2 => {
                let call = agent.begin("sh -c 'cargo build'");
                self.story.push("meanwhile".into());
                let line = self.action("second", true);
                second.turn(&line);
                agent.end(call);
            }
            3 => {
                // An interrupt or a kill: no hook tells of the call's end.
                let line = self.action("agent", true);
                let call = agent.begin(&line);
                here(self.sandbox, &line);
                self.story.push("interrupted".into());
                let result = json!({"tool_call_id": call["tool_use_id"], "status": "error"});
                if self.random.bool() {
                    self.sandbox.emit(agent.id, [("tool_result", result)]);
                } else {
                    std::thread::sleep(Duration::from_millis(1050));
                }
                self.person_acts();
                agent.prompt();
            }
            4 => {
                self.lines += 1;
                let n = self.lines;
                self.story.push("merge".into());
                let commit = format!(
                    "git worktree add -q -b c{n} ../c{n}; cd ../c{n}; echo colleague {n} > theirs{n}; git add .; git commit -qm c"
                );
                here(self.sandbox, &commit);
                agent.run(&format!("git merge -q --no-ff --no-edit c{n} || true"));
            }
            _ => {
                let line = self.action("agent", true);
                agent.run(&line);
            }
        }
    }
}

/// Each file's path and text.
fn files(sandbox: &Sandbox) -> Vec<(String, String)> {
    let paths = here(sandbox, "find . -path ./.git -prune -o -type f -printf '%P\\n'");
    paths.lines().map(|path| (path.to_owned(), sandbox.read(&format!("p/{path}")))).collect()
}

fn lines_of_others(files: &[(String, String)]) -> BTreeSet<&str> {
    let lines = files.iter().flat_map(|(_, text)| text.lines());
    lines.filter(|line| !line.starts_with("agent") && !line.starts_with('/')).collect()
}

#[test]
fn undo_keeps_all_that_is_not_the_agents_and_what_it_removes_can_be_restored() {
    let mut undone = 0;
    for seed in seeds() {
        let sandbox = repository(SETUP);
        sandbox.ok("policy set --default --ask 'Bash(make*)'");
        let mut history = History {
            sandbox: &sandbox,
            random: Rng::with_seed(seed),
            lines: 0,
            story: Vec::new(),
        };
        let agent = Agent::new(&sandbox, "s");
        let second = Agent::new(&sandbox, "second");
        for _ in 0..2 {
            agent.prompt();
            for _ in 0..4 {
                history.play_step(&agent, &second);
            }
            agent.stop();
            history.story.push("turn ends".into());
            history.person_acts();
        }
        let story = format!("seed {seed}: {:#?}", history.story);
        let before = files(&sandbox);
        let undo =
            sandbox.run(&format!("sessions undo s --turn {} --yes", history.random.u8(1..3)));
        let after = files(&sandbox);
        if undo.code != 0 {
            undo.fails(1, "conflict");
            assert_eq!(after, before, "{story}");
            continue;
        }
        undone += usize::from(after != before);
        let lost: Vec<_> =
            lines_of_others(&before).difference(&lines_of_others(&after)).copied().collect();
        assert_eq!(lost, [""; 0], "{story} {undo:?}");

        agent.turn("echo later > later");
        let versions = sandbox.json("sessions restore s --list")["versions"].take();
        for (path, text) in before.iter().filter(|file| !after.contains(file)) {
            let mut held = versions.as_array().unwrap().iter().filter(|it| it["path"] == **path);
            let is_restored = held.any(|version| {
                sandbox.ok(&format!("sessions restore s {path} --from {} --yes", version["seq"]));
                sandbox.read(&format!("p/{path}")) == *text
            });
            assert!(is_restored, "{path} {story}");
        }
    }
    assert!(undone > 0);
}

#[test]
fn with_the_agent_alone_undo_gives_back_the_starting_tree() {
    for seed in seeds() {
        let sandbox = repository(SETUP);
        let start = tree(&sandbox);
        let mut history = History {
            sandbox: &sandbox,
            random: Rng::with_seed(seed),
            lines: 0,
            story: Vec::new(),
        };
        let agent = Agent::new(&sandbox, "s");
        for _ in 0..2 {
            agent.prompt();
            for _ in 0..4 {
                agent.run(&history.action("agent", false));
            }
            agent.stop();
        }
        let said = sandbox.ok("sessions undo s --turn 1 --yes");
        assert_eq!(tree(&sandbox), start, "seed {seed}: {:#?} {said}", history.story);
    }
}
