//! Words for the values that `inspect` returns, shared by the command line and the cockpit.
//! Nothing here is escaped: each front end does that as it prints.

mod control;
mod cost;
mod diff;
pub mod facts;
mod glance;
mod markdown;
pub mod period;
pub mod review;
mod session;
mod story;
pub mod verdict;
pub mod worktree;

pub use control::{branched, checkpointed, handed_over, standing};
pub use cost::{
    allowance, amount, cause, figures_cost, kinds, session_cost, warmth, whole_cost, window,
};
pub use diff::{Input, Mark};
pub use glance::{counts, spending};
pub use markdown::{of_sections, report};
pub use session::{
    context_use, doing, glyph, identity, name, name_of, place, project, project_on, task,
};
pub use story::{NONE_RECORDED, Section, story, trace};

use crate::app::door::{Request, RequestKind, RequestStatus};
use crate::app::inspect::{Hit, Pace};
use crate::config::Calendar;
use crate::model::event::Timestamp;
use crate::model::health::Snapshot;
use crate::model::policy::{Setting, Value};
use crate::model::text::figures::{compact, dollars, duration};

/// What stands for a figure that the source does not give.
pub const UNKNOWN: &str = "?";

pub fn tokens(count: Option<u64>) -> String {
    count.map_or(UNKNOWN.into(), compact)
}

/// `~` marks an estimate at list prices.
pub fn cost(usd: Option<f64>, is_estimate: bool) -> String {
    usd.map_or(UNKNOWN.into(), |usd| {
        format!("{}{}", if is_estimate { "~" } else { "" }, dollars(usd))
    })
}

/// `2 subagents`. The agent that `sb run` has started is none.
pub fn subagents(health: &Snapshot) -> Option<String> {
    let is_run = health.control == crate::model::event::Control::Supervised;
    let is_runs_agent = |child: &Snapshot| is_run && child.recovery.resume_command.is_some();
    let count = health.subagents.iter().filter(|child| !is_runs_agent(child)).count();
    (count > 0).then(|| crate::model::text::figures::counted(count as u64, "subagent"))
}

/// Local time, with the date unless it is today's.
pub fn moment(ts: Timestamp, now: Timestamp) -> String {
    let [time, now] = [ts, now].map(|ts| Calendar::Local.time_of(ts));
    time.format(if time.date() == now.date() { "%T" } else { "%F %R" }).to_string()
}

/// Whose words an event of this type holds.
pub fn speaker(kind: &str) -> String {
    match kind {
        "turn_start" | "interjection" => "you".into(),
        "response" | "token" | "turn_end" | "completed" => "agent".into(),
        "tool_call" => "call".into(),
        "tool_result" | "tool_outcome" => "output".into(),
        "session" | "session_state" => "title".into(),
        other => other.split('_').next().unwrap_or(other).into(),
    }
}

/// What goes before a match in a part of the conversation that was taken back.
pub fn rewound(hit: &Hit) -> &'static str {
    if hit.rewound { "(rewound) " } else { "" }
}

/// The start of a machine-made id, which commands take in place of the whole.
pub fn short_id(id: &str) -> &str {
    let is_uuid = id.len() == 36 && id.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-');
    match id.as_bytes() {
        // A version 7 id starts with its time, so neighbours share their first eight digits.
        bytes if is_uuid && bytes[14] == b'7' => &id[..13],
        _ if is_uuid => &id[..8],
        _ => id,
    }
}

/// `without box, lab`, for a total that leaves those machines out.
pub fn without<'a>(hosts: impl Iterator<Item = &'a str>) -> Option<String> {
    match Vec::from_iter(hosts) {
        hosts if hosts.len() > 3 => Some(format!("without {} machines", hosts.len())),
        hosts => (!hosts.is_empty()).then(|| format!("without {}", hosts.join(", "))),
    }
}

/// ` on box`, or nothing for this machine.
pub fn on(host: Option<&str>) -> String {
    host.map(|host| format!(" on {host}")).unwrap_or_default()
}

/// The limits that an approval set, such as `max_cost_usd to $7.50`.
pub fn granted(request: &Request) -> Vec<String> {
    let changes = request.resolution.granted.as_object().into_iter().flatten();
    let each = |(name, change): (&String, &serde_json::Value)| {
        let unit = Setting::named(name).ok()?.unit();
        Some(format!(
            "{name} to {}",
            unit.show(unit.read(change["to"].to_string().trim_matches('"')).ok()?)
        ))
    };
    changes.filter_map(each).collect()
}

/// What a decision has just done.
pub fn decided(request: &Request) -> String {
    let id = short_id(&request.session_id);
    let changes = granted(request).join(", ");
    match request.status {
        RequestStatus::Approved if request.question.kind == RequestKind::Question => {
            format!("Answered {id}: {}", request.resolution.reason.as_deref().unwrap_or_default())
        }
        RequestStatus::Denied if request.question.kind == RequestKind::Plan => {
            format!("Sent the plan back to {id}.")
        }
        RequestStatus::Approved if changes.is_empty() => format!("Approved: {id} may go on."),
        RequestStatus::Approved => format!("Approved: {id} may go on. Raised {changes}."),
        _ if request.question.kind.holds() => format!("Denied: {id} is paused."),
        _ => format!("Denied: {id} is given the answer."),
    }
}

pub fn goes_on_without(request: &Request) -> String {
    format!("Denied: {} goes on without that call.", short_id(&request.session_id))
}

/// One budget: what is used of it, and the share of its limit when both are known.
pub struct Gauge {
    pub name: &'static str,
    pub used: String,
    pub limit: Option<String>,
    pub share: Option<f64>,
    /// The limit, and how much of it is left.
    room: Option<(Setting, f64)>,
}

impl Gauge {
    /// How long until the limit at this pace. None if that is not known, or is more than a day.
    pub fn millis_left(&self, pace: Option<Pace>) -> Option<u64> {
        let (setting, room) = self.room?;
        let a_minute = match setting {
            Setting::MaxTotalTokens => pace?.tokens,
            Setting::MaxProcessedTokens => pace?.processed_tokens,
            Setting::MaxCostUsd => pace?.usd,
            _ => 1.0,
        };
        Some(room / a_minute)
            .filter(|minutes| room > 0.0 && *minutes < 24.0 * 60.0)
            .map(|minutes| (minutes * 60_000.0) as u64)
    }

    pub fn words(&self) -> String {
        self.limit.as_ref().map_or(self.used.clone(), |limit| format!("{} of {limit}", self.used))
    }
}

pub fn gauges(snapshot: &Snapshot) -> Vec<Gauge> {
    let budget = &snapshot.budget;
    let policy = &snapshot.policy.health;
    let against = |name, setting: Setting, used: Option<f64>, shown: String| {
        // A subagent has no limits of its own.
        let limit = if snapshot.parent_session_id.is_none() { policy.limit(setting) } else { None };
        let show = |limit: f64| match setting {
            Setting::MaxTotalTokens | Setting::MaxProcessedTokens => compact(limit as u64),
            _ => setting.unit().show(Value::Number(limit)),
        };
        Gauge {
            name,
            used: shown,
            limit: limit.map(show),
            room: used.zip(limit).map(|(used, limit)| (setting, limit - used)),
            share: used
                .zip(limit)
                .map(|(used, limit)| if limit > 0.0 { used / limit } else { 1.0 }),
        }
    };
    let count = |name, setting, used: Option<u64>| {
        against(name, setting, used.map(|used| used as f64), tokens(used))
    };
    let guess = if budget.context_window_is_estimate { "~" } else { "" };
    let context = match budget.context_usage_pct {
        Some(percent) => format!("{guess}{percent:.0}%"),
        None => tokens(budget.context_tokens_used),
    };
    let runtime = duration((budget.runtime_minutes * 60.0).round() as u64 * 1000)
        .replace(".0s", "s")
        .replace("0ms", "0s");
    let mut gauges = vec![
        count("tokens", Setting::MaxTotalTokens, budget.total_tokens),
        count("+cache", Setting::MaxProcessedTokens, budget.processed_tokens),
        against("cost", Setting::MaxCostUsd, budget.known_cost_usd, session_cost(budget)),
        Gauge {
            name: "context",
            used: context,
            room: None,
            limit: if budget.context_usage_pct.is_some() {
                budget.context_budget_tokens.map(compact)
            } else {
                None
            },
            share: budget.context_usage_pct.map(|percent| percent / 100.0),
        },
        against("runtime", Setting::MaxRuntimeMinutes, Some(budget.runtime_minutes), runtime),
    ];
    gauges.retain(|gauge| {
        gauge.name != "+cache"
            || gauge.limit.is_some()
            || budget.processed_tokens > budget.total_tokens
    });
    gauges
}
