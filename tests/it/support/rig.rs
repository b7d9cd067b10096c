//! A real agent CLI, run against a scripted model in namespaces of its own.
//!
//! The agent's home is the sandbox's, so `sb` outside the rig shares its logs and its store.

use std::path::PathBuf;

use serde_json::Value;

use super::{Background, SB, Sandbox, shared, wait_for};

pub struct Rig {
    pub sandbox: Sandbox,
    out: PathBuf,
    process: Option<Background>,
}

impl Rig {
    /// `agent` may be `opencode2`. `scenario` is a name or JSON. `before` is a shell line, in which `$SB` is the program.
    pub fn start(agent: &str, scenario: &str, before: &str, options: &[&str]) -> Self {
        let mut sandbox = Sandbox::new();
        let out = sandbox.home.with_file_name("out");
        let file = scenario.starts_with('{').then(|| sandbox.write("scenario.json", scenario));
        let mut command = sandbox.program(shared("tools/agent-rig/run-agent"));
        // `.ci/install` puts the other CLIs, and the newer Node that they need, beside the first four.
        let first_four = PathBuf::from(
            std::env::var("RIG_NODE_MODULES").expect("RIG_NODE_MODULES names the CLIs"),
        );
        let cache = first_four.ancestors().nth(2).unwrap();
        let (agent, modules) = match agent {
            "claude" | "codex" | "gemini" | "opencode" => (agent, first_four.clone()),
            "opencode2" => ("opencode", cache.join("sb-rig-opencode2/node_modules")),
            _ => {
                command.env(
                    "PATH",
                    format!(
                        "{}:{}",
                        cache.join("sb-node/bin").display(),
                        std::env::var("PATH").unwrap()
                    ),
                );
                (agent, cache.join("sb-rig-more/node_modules"))
            }
        };
        command.env("RIG_NODE_MODULES", modules);
        command
            .arg(agent)
            .arg(file.unwrap_or(scenario.into()))
            .arg(&out)
            .args(["--timeout", "300"])
            .args(options);
        command.args([
            "--before",
            &format!("SB={SB}; ({before}) >$RIG_OUT/before.log 2>&1 && touch $RIG_OUT/ready"),
        ]);
        let mut process = Background::start(&mut command, "");
        wait_for("the rig", || (out.join("ready").exists() || !process.is_running()).then_some(()));
        let log = std::fs::read_to_string(out.join("before.log"));
        assert!(out.join("ready").exists(), "{log:?} {:?}", process.finish());
        sandbox.home = out.join("home");
        Self { sandbox, out, process: Some(process) }
    }

    /// Runs a shell script in the agent's project in place of the agent, with the agent and `sb` on its PATH.
    pub fn script(agent: &str, scenario: &str, script: &str, options: &[&str]) -> Self {
        let tools = std::path::Path::new(SB).parent().unwrap().display();
        let during = format!(
            "PATH={tools}:/home/rig/node_modules/.bin:$PATH; exec </dev/null >$RIG_OUT/script.log 2>&1\n\
             while kill -0 $RIG_AGENT_PID 2>/dev/null; do sleep 0.1; done\n{script}"
        );
        Self::start(
            agent,
            scenario,
            "true",
            &[options, &["--arg=--help", "--during", &during]].concat(),
        )
    }

    /// For `--during`: it runs what [`Self::inside`] is given, until the file `over` is made.
    pub fn serving_commands() -> String {
        let tools = std::path::Path::new(SB).parent().unwrap().display();
        format!(
            "PATH={tools}:/home/rig/node_modules/.bin:$PATH; until [ -e ~/over ]; do if [ -e ~/asked ]; then \
             sh ~/asked >~/output 2>&1; rm ~/asked; else sleep 0.05; fi; done"
        )
    }

    /// What a shell line prints in the rig's namespaces.
    pub fn inside(&self, line: &str) -> String {
        std::fs::rename(self.sandbox.write("asking", line), self.sandbox.path("asked")).unwrap();
        wait_for(line, || (!self.sandbox.path("asked").exists()).then_some(()));
        self.sandbox.read("output")
    }

    /// What that script has printed.
    pub fn printed(&self) -> String {
        std::fs::read_to_string(self.out.join("script.log")).unwrap_or_default()
    }

    /// Whether the agent has made this file in its project.
    pub fn made(&self, file: &str) -> bool {
        self.sandbox.path("project").join(file).exists()
    }

    /// What the model has answered so far.
    pub fn served(&self) -> Vec<Value> {
        let log = std::fs::read_to_string(self.out.join("served.jsonl")).unwrap_or_default();
        log.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    }

    /// The requests to the model, in order. It needs `--dump`.
    pub fn requests(&self) -> Vec<String> {
        let mut files = Vec::from_iter(
            std::fs::read_dir(self.out.join("requests"))
                .into_iter()
                .flatten()
                .flatten()
                .map(|it| it.path()),
        );
        files.sort();
        files.iter().map(|file| std::fs::read_to_string(file).unwrap()).collect()
    }

    /// Waits for the agent, and returns how its first run ended.
    #[track_caller]
    pub fn finish(&mut self) -> Value {
        self.process.take().unwrap().finish().ok().json()[0].clone()
    }
}
