//! The typed payloads. Keys that `sb` has no use for are kept in `extra`.

use serde::Serialize;
use serde_json::Value;

use super::field::{Field, Fields, Slot, take};
use super::open_enum::{DecisionSubject, MessageState, OpenEnum};
use super::{Control, Outcome, Presence, Status, Timestamp};

pub trait Payload: Sized {
    fn read(fields: Fields) -> Result<Self, String>;
    fn each_slot(&mut self, visit: &mut dyn FnMut(&str, Slot<'_>));
}

impl<P: Payload> Payload for Box<P> {
    fn read(fields: Fields) -> Result<Self, String> {
        P::read(fields).map(Box::new)
    }

    fn each_slot(&mut self, visit: &mut dyn FnMut(&str, Slot<'_>)) {
        (**self).each_slot(visit);
    }
}

macro_rules! payloads {
    ($($(#[$doc:meta])* $name:ident { $($(#[$field_doc:meta])* $field:ident: $type:ty),* $(,)? })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, Serialize, schemars::JsonSchema)]
        pub struct $name {
            $(
                $(#[$field_doc])*
                #[serde(skip_serializing_if = "Option::is_none")]
                pub $field: Option<$type>,
            )*
            #[serde(flatten)]
            pub extra: Fields,
        }

        impl Payload for $name {
            fn read(mut fields: Fields) -> Result<Self, String> {
                Ok(Self { $($field: take(&mut fields, stringify!($field))?,)* extra: fields })
            }

            fn each_slot(&mut self, visit: &mut dyn FnMut(&str, Slot<'_>)) {
                $(if let Some(slot) = self.$field.as_mut().and_then(Field::slot) {
                    visit(stringify!($field), slot);
                })*
                for (name, value) in &mut self.extra {
                    visit(name, Slot::Json(value));
                }
            }
        }
    )*};
}

payloads! {
    /// An event whose meaning is its type and some words.
    Note { text: String }

    /// Facts about a session. Each one given replaces the one before.
    SessionInfo {
        status: String,
        reason: String,
        agent: String,
        title: String,
        /// What the person called it in the agent itself.
        name: String,
        goal: String,
        git_branch: String,
        cwd: String,
        /// The agent's config folder.
        account: String,
        provider: String,
        model: String,
        parent_session_id: String,
        forked_from: String,
        /// A person is at its terminal.
        interactive: bool,
        /// False where it runs its calls without asking anyone.
        asks_permission: bool,
        /// It shrinks its own context when that fills.
        compacts: bool,
        /// False for an agent that never tells what it has used.
        reports_usage: bool,
        /// The flags that set what it may do without asking, for when it is started again.
        permission_flags: Value,
        context_window: u64,
        /// What it has cost so far by its own count, which is shown beside ours.
        own_cost_usd: f64,
        /// The window that the agent most likely uses, when it has not said.
        assumed_context_window: u64,
        resume_command: String,
        branch_command: String,
        attempt_count: u64,
        max_retries: u64,
        expires_at: Timestamp,
        /// A promise to send heartbeats this often.
        heartbeat_seconds: f64,
        last_heartbeat_at: Timestamp,
        /// How many memories it means to retrieve.
        top_k: u64,
        no_context: bool,
        last_error: String,
        /// The database of the supervisor that runs it, and the limits that it has there.
        supervisor_store: String,
        supervisor_policy: Value,
        supervisor_enforcement: Value,
    }

    Checkpoint {
        checkpoint_type: String,
        summary_text: String,
        resume_cursor: String,
        /// The agent's own id for the conversation.
        resume_handle: String,
        /// The working tree in `sb`'s own git object store, or why there is none.
        snapshot: String,
        snapshot_error: String,
        /// The commit that was checked out.
        snapshot_head: String,
        /// Paths that the snapshot lacks though git does not ignore them, each with the reason.
        left_out: Value,
    }

    Decision {
        subject: OpenEnum<DecisionSubject>,
        outcome: OpenEnum<Outcome>,
        reason: String,
        source: String,
        request_id: String,
        decided_by: String,
        policy: Value,
        evidence: Value,
        changed: Value,
        /// The breaches that the decision is about, as `health::Episode`s.
        episodes: Value,
    }

    Diagnostic { status: String, reason: String }

    LoopReport { status: String, reason: String, repeat_count: u64 }

    ToolCall { name: String, tool_name: String, tool_call_id: String, arguments: Value }

    /// What a call returned (`tool_result`), the verdict on it (`tool_outcome`), or both.
    ToolAnswer {
        name: String,
        tool_name: String,
        tool_call_id: String,
        status: String,
        is_error: bool,
        /// Set when a hook or a person stopped the call, which is no failure of the agent's.
        denied_by: String,
        elapsed_ms: f64,
        latency_ms: f64,
        error: String,
        reason: String,
        result: Value,
    }

    ContextWarning { message: String, tokens_used: u64, budget_tokens: u64, usage_pct: f64 }

    Compaction { tokens_before: u64, tokens_after: u64 }

    /// The conversation went back to an earlier point. What it took back was still paid for.
    Rewind {
        /// The time of the first event that it takes back.
        since: Timestamp,
        /// The agent can still restore those events, so this holds only until the next prompt.
        provisional: bool,
    }

    /// An increment of spending. The four token counts do not overlap.
    Usage {
        provider: String,
        model: String,
        input_tokens: u64,
        output_tokens: u64,
        cache_read_tokens: u64,
        cache_creation_tokens: u64,
        /// The part of `cache_creation_tokens` that is kept for an hour, at a higher price.
        cache_creation_1h_tokens: u64,
        cache_read_input_tokens: u64,
        cache_creation_input_tokens: u64,
        web_searches: u64,
        /// The whole prompt, when that is not the sum of this event's input counts.
        context_tokens: u64,
        /// It adds to the response before instead of being a new one.
        continues: bool,
        /// It is a request beside the conversation, such as an advisor's, so its model and its prompt are not the session's.
        aside: bool,
        /// `fast`, `priority`, `flex` or `batch`, which have prices of their own.
        service_tier: String,
        /// The region to which it was confined, at a higher price.
        region: String,
        cost_usd: f64,
        estimated_cost_usd: f64,
        text: String,
    }

    Approval { request_id: String, tool_name: String, reason: String }

    TurnEnd { reason: String, text: String }

    Failure { message: String, error_code: String, attempt_count: u64, max_retries: u64 }

    Artifact { artifact_id: String, artifact_type: String, title: String, uri: String, role: String }

    MemoryProposal { proposal_id: String, status: String, statement: String, scope: String, confidence: f64, items: Value }

    Process {
        presence: Presence,
        waiting_for: String,
        pid: u64,
        /// The file that names the process; the process is gone when the file is.
        pid_file: String,
        /// Its pid and start time, for a process that has no such file.
        process: String,
    }

    /// Words from the operator for the agent. One event queues them, and a later one ends that.
    OperatorMessage {
        message_id: String,
        /// `queued`, `delivered` or `withdrawn`.
        state: OpenEnum<MessageState>,
        text: String,
        sent_by: String,
    }

    /// What `sb` has found by running the project's check, or by reading what changed in its tests.
    VerificationReport {
        /// As `verification` is in a snapshot.
        result: Value,
        /// The snapshot of the files that were checked.
        tree: String,
        /// What the runner's totals show to be lost.
        lost_tests: Value,
        test_changes: Value,
        /// The work has gone back to the agent, so often in this turn or run.
        times_sent_back: u64,
    }

    /// The session came to the gate or was stopped there, or its machine slept.
    GateVisit {
        control: Control,
        stopped: bool,
        slept_ms: u64,
        /// It runs in CI.
        ci: bool,
        /// A hook let a call pass while no usage had come.
        unmeasured: bool,
    }
}

impl Note {
    pub fn of(text: impl Into<String>) -> Self {
        Self { text: Some(text.into()), ..Self::default() }
    }

    /// For a turn that no person started: a goal's, a script's or another hook's.
    pub fn automatic(mut self) -> Self {
        self.extra.insert("automatic".into(), true.into());
        self
    }

    pub fn is_automatic(&self) -> bool {
        self.extra.get("automatic") == Some(&Value::Bool(true))
    }

    pub fn key(&self, name: &str) -> Option<&str> {
        self.extra.get(name)?.as_str()
    }

    /// Its words, under whichever key the sender put them.
    pub fn words(&self) -> Option<&str> {
        const KEYS: &[&str] = &[
            "content",
            "prompt",
            "message",
            "plan",
            "summary_text",
            "summary",
            "description",
            "goal",
            "title",
            "query",
            "reason",
            "error",
        ];
        self.text.as_deref().or_else(|| KEYS.iter().find_map(|name| self.key(name)))
    }
}

impl SessionInfo {
    /// The `agent` of a command that `sb run` supervises.
    pub const RUNNER: &str = "run";
    /// The reason that says old results have left its context, which is less than a compaction.
    pub const RESULTS_CLEARED: &str = "old results were cleared";

    /// The status that it sets. Fails on a word that is neither a status nor a turn marker.
    pub fn new_status(&self) -> Result<Option<Status>, String> {
        let Some(typed) = &self.status else { return Ok(None) };
        match typed.trim().to_lowercase().replace([' ', '-'], "_").as_str() {
            "turn_started" | "turn_completed" => Ok(None),
            "canceled" => Ok(Some(Status::Cancelled)),
            word => Status::from_word(word).map(Some).ok_or_else(|| {
                let typed = crate::model::text::head(typed, 40);
                format!("`status`: {typed:?} is not one of {}", Status::choices())
            }),
        }
    }
}

impl Decision {
    /// The agent or its own supervisor carries it out, not `sb`.
    pub fn is_for_another(&self) -> bool {
        self.subject == Some(OpenEnum::Known(DecisionSubject::Relayed))
    }

    pub fn known_outcome(&self) -> Option<Outcome> {
        match self.outcome {
            Some(OpenEnum::Known(outcome)) => Some(outcome),
            Some(OpenEnum::Other(_)) | None => None,
        }
    }
}

impl OperatorMessage {
    pub fn is(&self, state: MessageState) -> bool {
        self.state == Some(OpenEnum::Known(state))
    }

    pub fn with_state(self, state: MessageState) -> Self {
        Self { state: Some(OpenEnum::Known(state)), ..self }
    }
}

impl VerificationReport {
    pub fn of(result: &impl Serialize) -> Self {
        Self { result: Some(serde_json::json!(result)), ..Self::default() }
    }

    pub fn summary(&self) -> String {
        let word = |key: &str| self.result.as_ref().and_then(|result| result[key].as_str());
        let changes = self.test_changes.as_ref().and_then(Value::as_array);
        match (word("status").zip(word("reason")), changes, self.times_sent_back) {
            // Whether tests were weakened too is not known here.
            (Some(("verified", reason)), ..) => reason.to_owned(),
            (Some((status, reason)), ..) => format!("{status}: {reason}"),
            (_, Some(changes), _) => {
                format!(
                    "{} to tests",
                    crate::model::text::figures::counted(changes.len() as u64, "change")
                )
            }
            (.., Some(times @ 1..)) => format!("the work went back to the agent (time {times})"),
            _ => String::new(),
        }
    }
}

impl ToolCall {
    pub fn tool(&self) -> &str {
        self.name.as_deref().or(self.tool_name.as_deref()).unwrap_or("tool")
    }

    pub fn input(&self) -> super::ToolInput {
        let name = self.tool().to_owned();
        let tool_call_id = self.tool_call_id.clone();
        super::ToolInput {
            name,
            tool_call_id,
            arguments: self.arguments.clone().unwrap_or_default(),
        }
    }
}

/// How a tool call ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, serde::Deserialize)]
pub enum CallEnd {
    Succeeded,
    Failed,
    TimedOut,
    /// The agent's own guard refused it, which counts as a failure.
    Blocked,
    /// A hook or a person stopped it, which does not.
    Denied,
}

impl CallEnd {
    pub fn is_failure(self) -> bool {
        matches!(self, Self::Failed | Self::TimedOut | Self::Blocked)
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Succeeded => "ok",
            Self::Failed => "error",
            Self::TimedOut => "timeout",
            Self::Blocked | Self::Denied => "denied",
        }
    }
}

impl ToolAnswer {
    /// In `denied_by`: the agent's own permission settings, with nobody asked.
    pub const BY_PERMISSIONS: &str = "permissions";

    pub fn tool(&self) -> Option<&str> {
        self.name.as_deref().or(self.tool_name.as_deref())
    }

    /// None when the event does not say.
    pub fn end(&self) -> Option<CallEnd> {
        if self.denied_by.is_some() {
            return Some(CallEnd::Denied);
        }
        let is = |words: &[&str]| {
            let status = self.status.as_deref().unwrap_or_default().trim();
            words.iter().any(|word| word.eq_ignore_ascii_case(status))
        };
        if is(&["ok", "success", "succeeded", "completed", "artifact"]) {
            Some(CallEnd::Succeeded)
        } else if is(&["error", "failed", "failure"]) || self.is_error == Some(true) {
            Some(CallEnd::Failed)
        } else if is(&["timeout", "timed_out"]) {
            Some(CallEnd::TimedOut)
        } else if is(&["denied", "blocked"]) {
            Some(CallEnd::Blocked)
        } else if self.error.as_ref().is_some_and(|error| !error.is_empty()) {
            Some(CallEnd::Failed)
        } else {
            self.is_error.map(|_| CallEnd::Succeeded)
        }
    }

    pub fn reported_millis(&self) -> Option<u64> {
        self.elapsed_ms.or(self.latency_ms).map(|millis| millis.round() as u64)
    }

    /// What it said, for a person to read.
    pub fn words(&self) -> String {
        let result = self.result.as_ref().map(|result| match result {
            Value::String(text) => text.clone(),
            other => other.to_string(),
        });
        let error = self.error.clone().filter(|error| !error.is_empty());
        error.or(result).or_else(|| self.reason.clone()).unwrap_or_default()
    }
}

impl Usage {
    /// For sources whose count of the prompt includes its cached part.
    pub fn from_prompt(prompt: u64, cache_read: u64, cache_write: u64, output: u64) -> Self {
        Self {
            input_tokens: Some(prompt.saturating_sub(cache_read + cache_write)),
            output_tokens: Some(output),
            cache_read_tokens: Some(cache_read),
            cache_creation_tokens: Some(cache_write),
            ..Self::default()
        }
    }

    pub fn cache_read(&self) -> u64 {
        self.cache_read_tokens.or(self.cache_read_input_tokens).unwrap_or(0)
    }

    pub fn cache_creation(&self) -> u64 {
        self.cache_creation_tokens.or(self.cache_creation_input_tokens).unwrap_or(0)
    }

    pub fn has_tokens(&self) -> bool {
        self.output_tokens.is_some()
            || self.input_tokens.is_some()
            || self.billed_prompt_tokens() > 0
    }

    /// Every figure in it is zero, as from a gateway that does not count. That is no evidence of what was spent.
    pub fn is_blank(&self) -> bool {
        let counts = [self.input_tokens, self.output_tokens, self.web_searches];
        counts.into_iter().flatten().all(|count| count == 0)
            && self.billed_prompt_tokens() == 0
            && self.cost_usd.or(self.estimated_cost_usd).is_none_or(|usd| usd == 0.0)
    }

    /// How much of the session's context it shows to be in use.
    pub fn prompt_tokens(&self) -> u64 {
        if self.aside == Some(true) { 0 } else { self.billed_prompt_tokens() }
    }

    /// The size that decides whether long-context rates apply.
    pub fn billed_prompt_tokens(&self) -> u64 {
        let sum = || self.input_tokens.unwrap_or(0) + self.cache_read() + self.cache_creation();
        self.context_tokens.unwrap_or_else(sum)
    }

    /// The model that it shows the session to be using.
    pub fn model_name(&self) -> Option<&str> {
        if self.aside == Some(true) { None } else { self.billed_model(None) }
    }

    /// The model that it is billed to, which is the session's unless it names one.
    pub fn billed_model<'a>(&'a self, of_session: Option<&'a str>) -> Option<&'a str> {
        self.model.as_deref().or_else(|| self.extra.get("actual_model")?.as_str()).or(of_session)
    }
}

impl TurnEnd {
    /// The reason given when a person cut the turn short.
    pub const INTERRUPTED: &str = "interrupted";
    pub const BLOCKED: &str = "blocked by a policy";
    /// The plan's allowance is used up. The event's text says when it resets.
    pub const PLAN_LIMIT: &str = "plan_limit";
    pub const STOPPED_BY_HOOK: &str = "stopped by a hook";

    pub fn because(reason: impl Into<String>) -> Self {
        Self { reason: Some(reason.into()), ..Self::default() }
    }
}
