//! The brief with which a fresh session takes over a job. It is made from the record alone, and holds
//! facts and the person's own words. Each part has its own room, so the whole stays near 12 kB.

use std::collections::BTreeMap;

use serde_json::Value;

use super::tools::{ToolUse, tool_calls};
use crate::app::context::Context;
use crate::app::review;
use crate::error::Result;
use crate::model::call::CallKind;
use crate::model::changes::Owner;
use crate::model::event::{Envelope, Kind, MessageState, OpenEnum, Outcome};
use crate::model::health::{CheckStatus, Family, Snapshot};
use crate::model::text::figures::counted;
use crate::model::text::secrets::redact;
use crate::model::text::{head, one_line};
use crate::model::verify::outcome::{FEEDBACK_OPENING, VerificationStatus};
use crate::store::{EventFilter, SessionRow};

const REQUEST_HEADING: &str = "## The request";
const STATE_HEADING: &str = "## Where the work stands";

/// In bytes: all that the person said, and of that the first request and each later message.
const ROOM_FOR_PERSON: usize = 6400;
const ROOM_FOR_REQUEST: usize = 3000;
const ROOM_FOR_MESSAGE: usize = 900;
const ROOM_FOR_PLAN: usize = 1500;
const ROOM_FOR_ANSWER: usize = 900;
const ROOM_FOR_FILES: usize = 900;
const ROOM_FOR_CHECK: usize = 1100;
const MOST_FAILING_CALLS: usize = 3;

/// A message that is no more than one of these says nothing to a newcomer.
const GO_AHEADS: &[&str] = &[
    "continue",
    "go",
    "go ahead",
    "go on",
    "ok",
    "okay",
    "proceed",
    "thanks",
    "y",
    "yes",
    "yes please",
];

/// Keeps both ends of a text that is too long, since a request often ends with its point.
fn shorten(text: &str, room: usize) -> String {
    let text = text.trim();
    if text.len() <= room {
        return text.to_owned();
    }
    let start = head(text, room * 2 / 3);
    let end = &text[text.ceil_char_boundary(text.len() - room / 3)..];
    format!("{start} […] {end}")
}

/// The person's prompts, messages and reasons for a denial, in order.
fn persons_words(context: &Context, root: &SessionRow, family: &Family) -> Result<Vec<String>> {
    let store = &context.store;
    let has_agent = family.agents().next().is_some();
    let mut said = Vec::<Envelope>::new();
    for member in store.family_rows(root.clone())? {
        let is_root = member.key == root.key;
        let is_agent = family.agents().any(|agent| agent.id == member.id);
        if !is_root && !is_agent {
            continue;
        }
        store.each_event(member.key, &EventFilter::default(), |envelope, _| {
            let is_said = match &envelope.event.kind {
                // Under `sb run` the turn of the run itself is its command line.
                Kind::TurnStart(note) => !note.is_automatic() && (is_agent || !has_agent),
                Kind::Session(info) | Kind::SessionState(info) => info.goal.is_some(),
                Kind::OperatorMessage(message) => {
                    message.state == Some(OpenEnum::Known(MessageState::Delivered))
                }
                Kind::PolicyDecision(decision) => {
                    is_root && decision.outcome == Some(OpenEnum::Known(Outcome::Denied))
                }
                _ => false,
            };
            if is_said {
                said.push(envelope);
            }
        })?;
    }
    said.sort_by_key(|envelope| (envelope.ts, envelope.seq));
    context.restore(&mut said)?;
    let words = |envelope: Envelope| match envelope.event.kind {
        Kind::TurnStart(note) => note.words().map(str::to_owned),
        Kind::Session(info) | Kind::SessionState(info) => info.goal,
        Kind::OperatorMessage(message) => message.text,
        Kind::PolicyDecision(decision) => decision.reason,
        _ => None,
    };
    let mut seen = std::collections::HashSet::new();
    let mut texts: Vec<_> = said.into_iter().filter_map(words).collect();
    texts.retain(|text| {
        let plain = text.trim().trim_end_matches(['.', '!']).to_lowercase();
        let is_empty = plain.is_empty() || GO_AHEADS.contains(&plain.as_str());
        !is_empty && !text.starts_with(FEEDBACK_OPENING) && seen.insert(plain)
    });
    Ok(texts)
}

/// The first request, and as many of the latest messages as fit.
fn request_and_corrections(said: &[String]) -> String {
    let Some((first, later)) = said.split_first() else {
        return format!("{REQUEST_HEADING}\n\nIt is not on record.\n");
    };
    // A session that was itself handed over began with a brief, whose first half is still what the person said.
    let inherited =
        first.split_once(REQUEST_HEADING).and_then(|(_, rest)| rest.split_once(STATE_HEADING));
    let request = match inherited {
        Some((words, _)) => {
            shorten(words, ROOM_FOR_PERSON - if later.is_empty() { 0 } else { 2000 })
        }
        None => shorten(first, ROOM_FOR_REQUEST),
    };
    let mut text = format!("{REQUEST_HEADING}\n\n{request}\n");
    let mut room = ROOM_FOR_PERSON.saturating_sub(request.len());
    let mut kept = Vec::new();
    for (age, message) in later.iter().rev().enumerate() {
        // The latest are mostly the job in hand. Of older ones the gist will do.
        let share =
            (room / (later.len() - age).min(12)).max(if age < 2 { ROOM_FOR_MESSAGE } else { 240 });
        let entry =
            format!("- {}\n", shorten(message, share).replace("\n\n", "\n").replace('\n', "\n  "));
        let Some(left) = room.checked_sub(entry.len()) else { break };
        room = left;
        kept.push(entry);
    }
    if !later.is_empty() {
        text += "\n## What the person said later, oldest first\n\n";
    }
    if kept.len() < later.len() {
        text += &format!(
            "({} left out here.)\n",
            counted((later.len() - kept.len()) as u64, "earlier message")
        );
    }
    text.extend(kept.into_iter().rev());
    text
}

/// Agents give a plan as one text, or as a list of steps that each have a text and a status.
fn plan_in(arguments: &Value) -> Option<String> {
    let fields = arguments.as_object()?;
    let step = |item: &Value| {
        let texts = item
            .as_object()?
            .iter()
            .filter(|(key, _)| !matches!(key.as_str(), "status" | "id" | "priority"));
        let text = texts.filter_map(|(_, value)| value.as_str()).min_by_key(|text| text.len())?;
        Some(format!("- [{}] {text}\n", item["status"].as_str()?))
    };
    let steps: String =
        fields.values().filter_map(Value::as_array).flatten().filter_map(step).collect();
    if steps.is_empty() { fields.get("plan")?.as_str().map(str::to_owned) } else { Some(steps) }
}

fn latest_plan(calls: &[ToolUse], conversation: &str) -> Option<String> {
    let is_plan = |call: &&ToolUse| {
        call.session_id == conversation
            && matches!(call.kind, Some(CallKind::Plan | CallKind::Todo))
    };
    calls.iter().rev().filter(is_plan).find_map(|call| plan_in(call.arguments.as_ref()?))
}

fn files_changed(context: &Context, root: &SessionRow) -> Result<String> {
    let mut files = review::list_files(context, root, 0, &[])?.files;
    files.retain(|file| matches!(file.owner, Owner::Agent | Owner::Unsure));
    files.sort_by_key(|file| std::cmp::Reverse(file.added + file.removed));
    let mut text = String::new();
    for (at, file) in files.iter().enumerate() {
        let fate = if file.is_deleted {
            "deleted".into()
        } else {
            format!("+{} -{}", file.added, file.removed)
        };
        let line = format!("- {} ({fate})\n", one_line(&file.path, 200));
        if text.len() + line.len() > ROOM_FOR_FILES {
            return Ok(text + &format!("- and {} more\n", files.len() - at));
        }
        text += &line;
    }
    Ok(text)
}

fn end_of(output: &str, room: usize) -> &str {
    let output = output.trim();
    &output[output.ceil_char_boundary(output.len().saturating_sub(room))..]
}

/// What `sb`'s own check says, or else the agent's last, if that failed.
fn check(health: &Snapshot, calls: &[ToolUse]) -> Option<String> {
    let verdict = &health.verification;
    let (said, output) = match &health.last_check {
        _ if verdict.status.is_conclusive() => (verdict.reason.clone(), verdict.output.as_deref()),
        Some(own) if own.status == CheckStatus::Error => {
            let call = calls
                .iter()
                .find(|call| call.seq == own.seq || call.answer_seqs.contains(&own.seq));
            let since = if own.files_changed_since { " Files have changed since." } else { "" };
            (
                format!("`{}` failed.{since}", own.command),
                call.and_then(|call| call.result.as_deref()),
            )
        }
        _ if verdict.status == VerificationStatus::Stale => (verdict.reason.clone(), None),
        _ => (format!("The project's check is `{}`.", verdict.command.as_ref()?), None),
    };
    let said = one_line(&said, 400);
    let ending = output.map(|output| {
        format!(" Its output ends:\n{}", end_of(output, ROOM_FOR_CHECK - said.len()))
    });
    Some(said + &ending.unwrap_or_default())
}

/// Calls that failed or gave the same result again and again, and that have not gone well since.
fn fruitless_calls(calls: &[ToolUse]) -> String {
    let mut runs = BTreeMap::<_, (u64, &ToolUse)>::new();
    // What went wrong long ago has been got past.
    for call in
        calls[calls.len().saturating_sub(60)..].iter().filter(|call| call.status != "requested")
    {
        let key = (&call.name, &call.target);
        if call.status == "ok" && !call.is_repeat {
            runs.remove(&key);
        } else {
            let run = runs.entry(key).or_insert((0, call));
            *run = (run.0 + 1, call);
        }
    }
    let mut runs: Vec<_> = runs.into_values().filter(|(times, _)| *times > 1).collect();
    runs.sort_by_key(|(_, call)| std::cmp::Reverse(call.seq));
    let line = |(times, call): (u64, &ToolUse)| {
        let what =
            one_line(&format!("{} {}", call.name, call.target.as_deref().unwrap_or_default()), 140);
        let how = if call.status == "ok" { "gave the same result again" } else { "failed" };
        let result = one_line(end_of(call.result.as_deref().unwrap_or_default(), 160), 160);
        format!("- `{what}` {how} {times} times, last with: {result}\n")
    };
    runs.into_iter().take(MOST_FAILING_CALLS).map(line).collect()
}

pub fn brief(context: &Context, root: &SessionRow) -> Result<String> {
    let family = context.store.family(root)?;
    let story = super::story(context, root.key)?;
    let health = &story.health;
    let calls = tool_calls(context, root.key)?;
    let title = one_line(health.title.as_deref().unwrap_or("the job below"), 80);
    let mut text = format!(
        "Carry on: {}\n\nAn earlier session in this folder did not finish this job. sb made this brief from its record.\n\n",
        title.trim_start_matches("Carry on: ")
    );
    text += &request_and_corrections(&persons_words(context, root, &family)?);
    let stop = family.state.hold_state.stop().map(|stop| stop.reason.as_str());
    let why = stop
        .or(health.end_reason.as_deref())
        .or(health.risk_flags.first().map(|flag| flag.detail.as_str()));
    let why = why.map(|why| format!(": {}", one_line(why, 240))).unwrap_or_default();
    text += &format!("\n{STATE_HEADING}\n\nThe earlier session is {}{why}\n", health.state);
    let plan = latest_plan(&calls, &family.conversation().id);
    for (heading, body) in [
        ("Its latest plan", plan.map(|plan| shorten(&plan, ROOM_FOR_PLAN))),
        (
            "Its last words, unchecked",
            story.account.output.as_ref().map(|it| shorten(it, ROOM_FOR_ANSWER)),
        ),
        ("Files that it changed", Some(files_changed(context, root)?)),
        ("The check", check(health, &calls)),
        ("Calls that kept failing", Some(fruitless_calls(&calls))),
    ] {
        if let Some(body) = body.filter(|body| !body.trim().is_empty()) {
            text += &format!("\n### {heading}\n\n{}\n", body.trim_end());
        }
    }
    // It becomes an argument of a command, and is shown in a terminal.
    text.retain(|letter| !letter.is_control() || matches!(letter, '\n' | '\t'));
    Ok(redact(&text).into_owned())
}
