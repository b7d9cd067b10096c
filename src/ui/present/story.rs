//! A run, or one turn of it, as headed sections of text.

use std::collections::BTreeMap;

use super::{amount, gauges, moment, tokens};
use crate::app::inspect::{Account, Item, Story, Trace};
use crate::model::event::payload::TurnEnd;
use crate::model::event::{Status, Timestamp};
use crate::model::health::Snapshot;
use crate::model::text::figures::{counted, duration};
use crate::model::text::one_line;

/// A longer list is cut, and `--json` has the rest.
const MOST_ITEMS: usize = 12;
/// The one line of a section that has nothing.
pub const NONE_RECORDED: &str = "None recorded.";

#[derive(Clone, Debug, PartialEq)]
pub struct Section {
    pub heading: String,
    pub lines: Vec<String>,
}

fn section(heading: &str, lines: impl IntoIterator<Item = String>) -> Section {
    let mut lines: Vec<_> = lines.into_iter().collect();
    if lines.is_empty() {
        lines.push(NONE_RECORDED.into());
    }
    Section { heading: heading.to_owned(), lines }
}

fn listed(items: &[Item], show: impl Fn(&Item) -> String) -> Vec<String> {
    let hidden = items.len().saturating_sub(MOST_ITEMS);
    let line = |item: &Item| {
        let times = if item.times > 1 { format!(" ({} times)", item.times) } else { String::new() };
        format!("{}{times}", show(item))
    };
    (hidden > 0)
        .then(|| format!("({hidden} earlier)"))
        .into_iter()
        .chain(items[hidden..].iter().map(line))
        .collect()
}

fn with_kind(item: &Item) -> String {
    format!("{} {}", item.kind, item.text)
}

fn models(account: &Account, is_lower_bound: bool) -> Vec<String> {
    Vec::from_iter(account.models.iter().map(|model| {
        let cost = model.cost_usd.map_or("cost unknown".into(), |usd| {
            amount(Some(usd), model.cost_is_estimate, is_lower_bound && model.cost_is_estimate)
        });
        format!(
            "{}: {}, {} tokens without the cache, {cost}",
            model.model,
            counted(model.model_responses, "response"),
            tokens(model.total_tokens)
        )
    }))
}

fn decisions(account: &Account, now: Timestamp) -> Vec<String> {
    Vec::from_iter(account.decisions.iter().map(|made| {
        format!("{} {}: {}", moment(made.ts, now), made.outcome.replace('_', " "), made.reason)
    }))
}

fn products(account: &Account, most_output_lines: usize) -> Vec<String> {
    let of = |name: &'static str, items: &[Item]| {
        listed(items, move |item| format!("{name}: {}", item.text))
    };
    let output: Vec<_> = account
        .output
        .iter()
        .flat_map(|text| text.lines())
        .filter(|line| !line.trim().is_empty())
        .collect();
    let answer = output
        .iter()
        .take(most_output_lines)
        .enumerate()
        .map(|(at, line)| format!("{}{line}", if at == 0 { "answer: " } else { "        " }));
    let more = (output.len() > most_output_lines)
        .then(|| format!("        ({} more lines)", output.len() - most_output_lines));
    let made = [
        listed(&account.artifacts, |item| {
            format!("{}: {}", if item.path.is_some() { "changed" } else { &item.kind }, item.text)
        }),
        of("memory", &account.memory_updates),
        of("sent", &account.outbound_messages),
    ];
    made.into_iter().flatten().chain(answer).chain(more).collect()
}

/// `Bash: 12 calls, 2 failed`.
fn tool_line(name: &str, ends: &BTreeMap<String, u64>) -> String {
    let mut line = format!("{name}: {}", counted(ends.values().sum(), "call"));
    for (end, count) in ends {
        let words = match end.as_str() {
            "ok" => continue,
            "error" => "failed",
            "timeout" => "timed out",
            "requested" => "open",
            other => other,
        };
        line += &format!(", {count} {words}");
    }
    line
}

/// Why it is no longer working, as a sentence.
fn ending(health: &Snapshot) -> String {
    let what = match (health.status, health.end_reason.as_deref()) {
        (status, _) if status.is_active() => return "It has not ended.".into(),
        (Status::Idle | Status::Completed, Some(TurnEnd::INTERRUPTED)) => {
            return "Its last turn was interrupted.".into();
        }
        (_, Some(TurnEnd::PLAN_LIMIT)) => {
            return format!("The plan's limit cut it off. {}", health.activity);
        }
        (Status::Idle, _) => "It finished its turn",
        (Status::Completed, _) => "It is done",
        (Status::Paused, _) => "It is paused",
        (Status::Cancelled, _) => "It was cancelled",
        (Status::Abandoned, _) => "It was abandoned",
        _ => "It failed",
    };
    match health.end_reason.as_deref() {
        None
        | Some("completed" | "exited" | "end_turn" | "stop" | "done" | "the model finished") => {
            format!("{what}.")
        }
        Some(reason) => format!("{what}: {}.", reason.trim_end_matches('.')),
    }
}

/// The eight questions.
pub fn story(story: &Story, now: Timestamp) -> Vec<Section> {
    let health = &story.health;
    let account = &story.account;
    let mut tools: Vec<_> = account.tools.iter().collect();
    tools.sort_by_key(|(_, ends)| std::cmp::Reverse(ends.values().sum::<u64>()));
    let tools = tools.into_iter().map(|(name, ends)| tool_line(name, ends));
    let provider = health.provider.as_ref().map(|provider| format!("provider: {provider}"));
    let flags = health
        .risk_flags
        .iter()
        .map(|flag| format!("{} ({}): {}", flag.label, flag.severity, flag.detail));
    let used = gauges(health)
        .iter()
        .map(|gauge| format!("{} {}", gauge.name, gauge.words()))
        .collect::<Vec<_>>()
        .join(", ");
    let safe_point = health
        .recovery
        .safe_point
        .as_ref()
        .map(|point| format!("Safe point: event {} ({}).", point.source_event_id, point.kind));
    let standing = [format!(
        "State: {}. Health score: {}. Control: {}.",
        health.state, health.score, health.control
    )]
    .into_iter();
    vec![
        section("1. What was asked?", listed(&account.requests, |item| one_line(&item.text, 200))),
        section("2. What context did it use?", listed(&account.context, with_kind)),
        section(
            "3. Which models answered?",
            provider.into_iter().chain(models(account, health.budget.cost_is_lower_bound)),
        ),
        section("4. Which tools ran?", tools),
        section("5. Which decisions applied?", decisions(account, now)),
        section("6. What came out?", products(account, 6)),
        section("7. Why did it end?", [ending(health)]),
        section(
            "8. How does it stand?",
            standing
                .chain(flags)
                .chain([used])
                .chain(safe_point)
                .chain([health.recovery.hint.clone()]),
        ),
    ]
}

pub fn trace(trace: &Trace, now: Timestamp) -> Vec<Section> {
    let line = &trace.line;
    let account = &trace.account;
    let calls = trace.tool_calls.iter().map(|call| {
        let took =
            call.latency_ms.map(|millis| format!(" in {}", duration(millis))).unwrap_or_default();
        let why = if call.status == "ok" {
            None
        } else {
            call.result.as_ref().map(|result| format!(": {}", one_line(result, 160)))
        };
        let target = call.target.as_deref().unwrap_or_default();
        (
            call.seq,
            format!(
                "{} {} {target} ({}{took}){}",
                moment(call.created_at, now),
                call.name,
                call.status,
                why.unwrap_or_default()
            ),
        )
    });
    let decided = account.decisions.iter().map(|made| made.seq).zip(decisions(account, now));
    let incidents = trace.incidents.iter().map(|item| (item.seq, with_kind(item)));
    let mut steps: Vec<_> = calls.chain(decided).chain(incidents).collect();
    steps.sort_by_key(|(seq, _)| *seq);
    let ending = match &line.end_reason {
        Some(reason) => format!("{} after {}: {reason}", line.status, duration(line.latency_ms)),
        None => format!("{} for {}", line.status, duration(line.latency_ms)),
    };
    vec![
        section("Request", line.request.iter().flat_map(|text| text.lines().map(str::to_owned))),
        section("Context used", listed(&account.context, with_kind)),
        section("Model", models(account, false)),
        section("Tools and decisions", steps.into_iter().map(|(_, step)| step)),
        section("Output", products(account, 60)),
        section("End", [ending]),
    ]
}
