//! The brief with which a fresh session takes over a job. It is made from the record alone, and holds
//! facts and the person's own words. Each part has its own room, so the whole stays near 12 kB.

use std::collections::BTreeMap;

use serde_json::Value;

use super::persons_words::{self, STATE_HEADING, end_of, shorten};
use super::tools::{ToolUse, tool_calls};
use crate::app::context::Context;
use crate::app::review;
use crate::error::Result;
use crate::model::call::CallKind;
use crate::model::changes::Owner;
use crate::model::event::{Status, Timestamp};
use crate::model::health::{CheckStatus, Family, Snapshot, State};
use crate::model::text::figures::counted;
use crate::model::text::one_line;
use crate::model::text::request::BRIEF_OPENING;
use crate::model::text::secrets::redact;
use crate::model::verify::outcome::VerificationStatus;
use crate::sources;
use crate::store::SessionRow;

/// In bytes. What the person said gets all that the other parts leave.
const ROOM: usize = 11_800;
const ROOM_FOR_PLAN: usize = 1600;
const ROOM_FOR_ANSWER: usize = 1600;
const ROOM_FOR_FILES: usize = 900;
const ROOM_FOR_CHECK: usize = 1100;
const MOST_FAILING_CALLS: usize = 3;
/// They say where it stood, if it was cut short or its last words are fewer than this.
const LAST_CALLS: usize = 6;
const SHORTEST_ACCOUNT: usize = 200;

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

/// With when it was last touched.
fn latest_plan(calls: &[ToolUse], agent: &State) -> Option<(String, Timestamp)> {
    let is_plan = |call: &&ToolUse| {
        call.session_id == agent.id && matches!(call.kind, Some(CallKind::Plan | CallKind::Todo))
    };
    let planning: Vec<_> = calls.iter().filter(is_plan).collect();
    let whole = |call: &&ToolUse| Some((plan_in(call.arguments.as_ref()?)?, call.created_at));
    let last = planning.last()?;
    let built_up = || {
        let given: Vec<_> = planning
            .iter()
            .filter_map(|call| Some((call.name.as_str(), call.arguments.as_ref()?)))
            .collect();
        Some((sources::named(agent.about.agent.as_deref()?)?.tasks(&given)?, last.created_at))
    };
    whole(last).or_else(built_up).or_else(|| planning.iter().rev().find_map(whole))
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
        // What a person refused is among their own words.
        if call.status == "denied" || call.status == "ok" && !call.is_repeat {
            runs.remove(&key);
        } else {
            let run = runs.entry(key).or_insert((0, call));
            *run = (run.0 + 1, call);
        }
    }
    let mut runs: Vec<_> = runs.into_values().filter(|(times, _)| *times > 1).collect();
    runs.sort_by_key(|(_, call)| std::cmp::Reverse(call.seq));
    let line = |(times, call): (u64, &ToolUse)| {
        let what = call.label(140);
        let how = if call.status == "ok" { "gave the same result again" } else { "failed" };
        let result = one_line(end_of(call.result.as_deref().unwrap_or_default(), 160), 160);
        format!("- `{what}` {how} {times} times, last with: {result}\n")
    };
    runs.into_iter().take(MOST_FAILING_CALLS).map(line).collect()
}

fn last_calls(calls: &[ToolUse]) -> String {
    let line = |call: &ToolUse| format!("- `{}`: {}\n", call.label(120), call.status);
    calls[calls.len().saturating_sub(LAST_CALLS)..].iter().map(line).collect()
}

/// How the earlier session and its branch stand.
fn standing(family: &Family, health: &Snapshot) -> String {
    let stop = family.state.hold_state.stop().map(|stop| stop.reason.as_str());
    let failure = if health.status == Status::Failed { health.end_reason.as_deref() } else { None };
    let mut text = format!("State of the earlier session: {}.", health.state);
    if let Some(why) = stop.or(failure) {
        text += &format!(" Reason: {}", one_line(why, 240));
    }
    let tree = health.worktree.as_ref();
    if let Some(branch) = tree.and_then(|tree| tree.branch.as_ref()).or(health.git_branch.as_ref())
    {
        let dirt =
            if tree.is_some_and(|tree| tree.is_dirty) { ", with uncommitted work" } else { "" };
        text += &format!("\nBranch: {}{dirt}.", one_line(branch, 100));
    }
    if let Some(last) = health.commits.last() {
        text += &format!(
            "\nIt made {}, the last: {}",
            counted(health.commits.len() as u64, "commit"),
            last.subject
        );
    }
    text
}

pub fn brief(context: &Context, root: &SessionRow) -> Result<String> {
    let family = context.store.family(root)?;
    let story = super::story(context, root.key)?;
    let health = &story.health;
    let calls = tool_calls(context, root.key)?;
    let said = persons_words::read(context, root, &family, &calls)?;
    let mut plan_heading = "Its latest plan".to_owned();
    let plan = latest_plan(&calls, family.conversation()).map(|(plan, made_at)| {
        let later = said.iter().filter(|it| it.at > made_at).count() as u64;
        if later > 0 {
            plan_heading +=
                &format!(", from before the person's last {}", counted(later, "message"));
        }
        shorten(&plan, ROOM_FOR_PLAN)
    });
    let last_words = story.account.output.as_deref().unwrap_or_default();
    let needs_calls = health.status != Status::Idle || last_words.len() < SHORTEST_ACCOUNT;
    let mut state = format!("\n{STATE_HEADING}\n\n{}\n", standing(&family, health));
    for (heading, body) in [
        (plan_heading.as_str(), plan),
        (
            "Its last words, unchecked",
            story.account.output.as_ref().map(|it| shorten(it, ROOM_FOR_ANSWER)),
        ),
        ("Its last calls", needs_calls.then(|| last_calls(&calls))),
        ("Files that it changed", Some(files_changed(context, root)?)),
        ("The check", check(health, &calls)),
        ("Calls that kept failing", Some(fruitless_calls(&calls))),
    ] {
        if let Some(body) = body.filter(|body| !body.trim().is_empty()) {
            state += &format!("\n### {heading}\n\n{}\n", body.trim_end());
        }
    }
    // The first line becomes the new session's title.
    let topic = health.name.as_deref().or(persons_words::topic(&said)).unwrap_or("the job below");
    let topic = one_line(topic, 80);
    let mut text = format!(
        "{BRIEF_OPENING}{topic}\n\nYou take over from an earlier session in this folder. sb made this brief from its record. \
         Where the person's messages differ, the later one holds.\n\n"
    );
    text += &persons_words::fit(&said, ROOM.saturating_sub(text.len() + state.len()));
    text += &state;
    // It becomes an argument of a command, and is shown in a terminal.
    text.retain(|letter| !letter.is_control() || matches!(letter, '\n' | '\t'));
    Ok(redact(&text).into_owned())
}
