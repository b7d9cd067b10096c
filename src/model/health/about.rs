//! What a session has said about itself.

use serde::{Deserialize, Serialize};

use crate::model::event::payload::SessionInfo;
use crate::model::event::{SUMMARY_BYTES, Timestamp};
use crate::model::policy::{Group, Layer, Site};
use crate::model::text::one_line;
use crate::model::text::request::{WORDS_OF_A_TASK, substance, topic};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct About {
    pub agent: Option<String>,
    pub title: Option<String>,
    pub first_request: Option<String>,
    /// The latest prompt of a person's that set another task.
    pub later_request: Option<String>,
    /// What a person called it: in the agent, and through `sb`.
    pub name: Option<String>,
    pub given_name: Option<String>,
    pub git_branch: Option<String>,
    pub own_cost_usd: Option<f64>,
    pub cwd: Option<String>,
    /// Where `cwd` lies. That takes a look at the disk, so it is no part of the fold.
    #[serde(skip)]
    pub site: Option<Site>,
    /// The agent's config folder. Only its own log or hook can name that, since `sb` starts it again there.
    pub account: Option<String>,
    pub provider: Option<String>,
    pub model: Option<String>,
    pub parent: Option<String>,
    pub forked_from: Option<String>,
    pub interactive: Option<bool>,
    pub compacts: bool,
    pub never_reports_usage: bool,
    /// It runs its calls without asking anyone for permission.
    pub never_asks: bool,
    pub permission_flags: Vec<String>,
    pub resume_command: Option<String>,
    pub branch_command: Option<String>,
    pub attempt_count: u64,
    pub max_retries: u64,
    pub expires_at: Option<Timestamp>,
    /// How far off that deadline was when it was given.
    pub time_allowed_ms: u64,
    pub promises_heartbeat: bool,
    pub top_k: u64,
    pub no_context: bool,
    pub attachment: Option<Attachment>,
    /// The latest event that changed any of this.
    pub seq: i64,
}

/// Another supervisor runs the session.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attachment {
    pub store: String,
    /// Its limits there, as a stored layer.
    pub policy: String,
    /// What it has last done about them, as JSON.
    pub enforcement: String,
    /// That supervisor keeps a status for it, which nothing else then changes.
    pub keeps_status: bool,
}

/// Replaces `known` when something newer is given.
pub fn update<T: Clone>(known: &mut Option<T>, given: &Option<T>) {
    if given.is_some() {
        known.clone_from(given);
    }
}

impl About {
    pub fn learn(&mut self, info: &SessionInfo, seq: i64) {
        update(&mut self.agent, &info.agent);
        update(&mut self.title, &info.title.as_deref().map(|title| one_line(title, SUMMARY_BYTES)));
        update(&mut self.cwd, &info.cwd);
        update(&mut self.name, &info.name.as_deref().map(|name| one_line(name, SUMMARY_BYTES)));
        update(&mut self.git_branch, &info.git_branch);
        update(&mut self.provider, &info.provider);
        update(&mut self.model, &info.model);
        update(&mut self.forked_from, &info.forked_from);
        update(&mut self.interactive, &info.interactive);
        update(&mut self.resume_command, &info.resume_command);
        update(&mut self.branch_command, &info.branch_command);
        update(&mut self.expires_at, &info.expires_at);
        if self.parent.is_none() {
            self.parent.clone_from(&info.parent_session_id);
        }
        self.note_request(info.goal.as_deref());
        self.compacts = info.compacts.unwrap_or(self.compacts);
        self.never_asks = info.asks_permission.map_or(self.never_asks, |asks| !asks);
        self.never_reports_usage |= info.reports_usage == Some(false);
        if let Some(flags) =
            info.permission_flags.as_ref().and_then(|flags| Vec::deserialize(flags).ok())
        {
            self.permission_flags = flags;
        }
        self.attempt_count = info.attempt_count.unwrap_or(self.attempt_count);
        self.max_retries = info.max_retries.unwrap_or(self.max_retries);
        self.top_k = info.top_k.unwrap_or(self.top_k);
        self.no_context = info.no_context.unwrap_or(self.no_context);
        // A null `last_heartbeat_at` comes from a source that has heartbeats but no beat yet.
        self.promises_heartbeat |=
            info.heartbeat_seconds.is_some() || info.extra.contains_key("last_heartbeat_at");
        self.seq = seq;
    }

    /// Moves the deadline past a wait for a person. If it fell within the wait, the run gets at least
    /// half of its time again, as an approved budget does.
    pub fn allow_for_wait(&mut self, since: Timestamp, until: Timestamp) {
        let Some(deadline) = self.expires_at else { return };
        let mut moved = deadline.plus_millis(until.millis_since(since));
        if deadline <= until {
            moved = moved.max(until.plus_millis(self.time_allowed_ms / 2));
        }
        self.expires_at = Some(moved);
    }

    /// The limits that another supervisor has for it, which take the place of ours.
    pub fn foreign_limits(&self) -> Option<Layer> {
        let json = serde_json::from_str(&self.attachment.as_ref()?.policy);
        Some(json.ok().and_then(|json| Layer::from_json(&json).ok()).unwrap_or_default())
    }

    /// Its repository, with all the worktrees of that, or else its folder.
    pub fn project(&self) -> Option<&str> {
        self.site.as_ref().map(|site| site.project.as_str()).or(self.cwd.as_deref())
    }

    /// What sessions are grouped by.
    pub fn group(&self) -> Group {
        Group {
            agent: self.agent.clone(),
            model: self.model.clone(),
            project: self.project().map(str::to_owned),
        }
    }

    pub fn attach(&mut self, info: &SessionInfo) {
        if let Some((store, policy)) =
            info.supervisor_store.clone().zip(info.supervisor_policy.as_ref())
        {
            self.attachment = Some(Attachment {
                store,
                policy: policy.to_string(),
                enforcement: info.supervisor_enforcement.clone().unwrap_or_default().to_string(),
                keeps_status: info.status.is_some(),
            });
        }
    }

    pub fn name(&self) -> Option<&String> {
        self.given_name.as_ref().or(self.name.as_ref())
    }

    /// What people know it by.
    pub fn best_title(&self) -> Option<&String> {
        self.name().or(self.task())
    }

    /// What it was last asked in earnest. An agent's own title sums up only the first request.
    pub fn task(&self) -> Option<&String> {
        self.later_request.as_ref().or(self.title.as_ref()).or(self.first_request.as_ref())
    }

    /// A person's prompt after the first is the task, unless it says less than the task so far.
    pub fn note_later_request(&mut self, request: &str) {
        let Some(first) = &self.first_request else { return };
        let request = topic(request);
        let so_far = substance(self.later_request.as_ref().unwrap_or(first));
        let weight = substance(request);
        let line = one_line(request, SUMMARY_BYTES);
        let is_news = self.later_request.is_some() || line != *first;
        if is_news && (weight == WORDS_OF_A_TASK || weight > so_far) {
            self.later_request = Some(line);
        }
    }

    pub fn note_request(&mut self, request: Option<&str>) {
        if self.first_request.is_none() {
            self.first_request = request.map(|text| one_line(topic(text), SUMMARY_BYTES));
        }
    }
}
