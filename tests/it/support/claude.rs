//! Writes a Claude Code transcript, and calls the hook as Claude Code would.

use serde_json::{Value, json};

use super::{Background, Sandbox};

pub struct Claude<'a> {
    sandbox: &'a Sandbox,
    pub id: &'static str,
    /// Set for a subagent.
    agent_id: Option<&'static str>,
    lines: u32,
}

impl<'a> Claude<'a> {
    pub fn new(sandbox: &'a Sandbox, id: &'static str) -> Self {
        Self { sandbox, id, agent_id: None, lines: 0 }
    }

    pub fn subagent(&self, agent_id: &'static str) -> Self {
        Self { agent_id: Some(agent_id), lines: 0, ..*self }
    }

    /// Relative to the home folder.
    pub fn file(&self) -> String {
        let below =
            self.agent_id.map(|agent| format!("/subagents/agent-{agent}")).unwrap_or_default();
        format!(".claude/projects/-work-shop/{}{below}.jsonl", self.id)
    }

    fn unique(&self) -> String {
        format!("{}-{}", self.agent_id.unwrap_or(self.id), self.lines)
    }

    /// A record, not yet written.
    pub fn record(&mut self, kind: &str, message: Value) -> String {
        self.lines += 1;
        let now = sb_cockpit::Timestamp::from(std::time::SystemTime::now());
        let record = json!({
            "parentUuid": null, "type": kind, "uuid": self.unique(), "timestamp": now, "sessionId": self.id,
            "agentId": self.agent_id, "cwd": "/work/shop", "entrypoint": "cli", "message": message,
        });
        format!("{record}\n")
    }

    pub fn write(&mut self, bytes: impl AsRef<[u8]>) -> &mut Self {
        self.sandbox.append(&self.file(), bytes);
        self
    }

    pub fn prompt(&mut self, text: &str) -> &mut Self {
        let line = self.record("user", json!({"role": "user", "content": text}));
        self.write(line)
    }

    /// A response that uses `tokens`, not yet written.
    pub fn response(&mut self, block: Value, stop_reason: &str, tokens: u64) -> String {
        let usage = json!({"input_tokens": tokens - 1, "output_tokens": 1, "cache_read_input_tokens": 1000});
        let id = format!("msg-{}", self.unique());
        let message = json!({"id": id, "model": "claude-haiku-4-5", "content": [block], "stop_reason": stop_reason, "usage": usage});
        self.record("assistant", message)
    }

    pub fn calls(&mut self, call_id: &str, command: &str, tokens: u64) -> &mut Self {
        let block = json!({"type": "tool_use", "id": call_id, "name": "Bash", "input": {"command": command}});
        let line = self.response(block, "tool_use", tokens);
        self.write(line)
    }

    pub fn gets(&mut self, call_id: &str, result: Result<&str, &str>) -> &mut Self {
        let (Ok(text) | Err(text)) = result;
        let block = json!({"type": "tool_result", "tool_use_id": call_id, "content": text, "is_error": result.is_err()});
        let line = self.record("user", json!({"role": "user", "content": [block]}));
        self.write(line)
    }

    pub fn answers(&mut self, text: &str, tokens: u64) -> &mut Self {
        let line = self.response(json!({"type": "text", "text": text}), "end_turn", tokens);
        self.write(line)
    }

    pub fn hook(&self, event: &str, mut input: Value) -> Background {
        input["hook_event_name"] = event.into();
        input["session_id"] = self.id.into();
        input["agent_id"] = self.agent_id.into();
        input["cwd"] = "/work/shop".into();
        input["transcript_path"] =
            json!(self.sandbox.path(&Self::new(self.sandbox, self.id).file()));
        self.sandbox.start("hook claude", input.to_string())
    }

    /// The hook for a prompt that the log shows to be a person's.
    pub fn typed(&self, text: &str) -> Background {
        let record = json!({"type": "queue-operation", "promptId": "p", "turnOrigin": "human", "content": text});
        self.sandbox.append(&self.file(), format!("{record}\n"));
        self.hook("UserPromptSubmit", json!({"prompt": text, "prompt_id": "p"}))
    }

    pub fn before_tool(&self, call_id: &str, command: &str) -> Background {
        self.hook(
            "PreToolUse",
            json!({"tool_name": "Bash", "tool_use_id": call_id, "tool_input": {"command": command}}),
        )
    }
}
