//! The half of a brief that has what the person said.

use super::tools::ToolUse;
use crate::app::context::Context;
use crate::error::Result;
use crate::model::event::{Envelope, Kind, MessageState, OpenEnum, Outcome, Timestamp};
use crate::model::health::Family;
use crate::model::text::figures::counted;
use crate::model::text::request::{self, COMMENTS_OPENING};
use crate::model::text::{head, one_line};
use crate::model::verify::outcome::FEEDBACK_OPENING;
use crate::sources;
use crate::store::{EventFilter, SessionRow, TakenBack};

pub const REQUEST_HEADING: &str = "## The first request";
pub const STATE_HEADING: &str = "## Where the work stands";

/// In bytes. Where messages would each get less, the oldest are left out.
const LEAST_SHARE: usize = 220;
/// The first request and the latest get this many shares.
const SHARES_OF_REQUESTS: usize = 4;
/// A shorter message is mostly an answer, and is given with the end of the question.
const LONGEST_BARE_ANSWER: usize = 60;
const ROOM_FOR_QUESTION: usize = 200;

/// A message that is no more than one of these says nothing to a newcomer.
const GO_AHEADS: &[&str] = &[
    "continue", "go", "go ahead", "go on", "hello", "hi", "ok", "okay", "proceed", "thanks", "y",
    "yes",
];

pub struct Said {
    pub at: Timestamp,
    pub text: String,
    /// What it answers, in brackets, or nothing.
    occasion: String,
}

/// Keeps both ends of a text that is too long, since a request often ends with its point.
pub fn shorten(text: &str, room: usize) -> String {
    let text = text.trim();
    if text.len() <= room {
        return text.to_owned();
    }
    format!("{} […] {}", head(text, room * 2 / 3), end_of(text, room / 3))
}

pub fn end_of(text: &str, room: usize) -> &str {
    let text = text.trim();
    &text[text.ceil_char_boundary(text.len().saturating_sub(room))..]
}

fn words(envelope: &Envelope) -> Option<&str> {
    match &envelope.event.kind {
        Kind::TurnStart(note) | Kind::Interjection(note) | Kind::Response(note) => note.words(),
        Kind::Session(info) | Kind::SessionState(info) => info.goal.as_deref(),
        Kind::OperatorMessage(message) => message.text.as_deref(),
        Kind::PolicyDecision(decision) => decision.reason.as_deref(),
        _ => None,
    }
}

/// The person's prompts, messages and reasons for a denial, in order.
pub fn read(
    context: &Context,
    root: &SessionRow,
    family: &Family,
    calls: &[ToolUse],
) -> Result<Vec<Said>> {
    let store = &context.store;
    let has_agent = family.agents().next().is_some();
    // Each with the agent's last words before it.
    let mut exchanges = Vec::<Vec<Envelope>>::new();
    for member in store.family_rows(root.clone())? {
        let is_root = member.key == root.key;
        let is_agent = family.agents().any(|agent| agent.id == member.id);
        if !is_root && !is_agent {
            continue;
        }
        let mut last_words = None;
        store.each_event(member.key, &EventFilter::default(), |envelope, _| {
            let is_said = match &envelope.event.kind {
                // Under `sb run` the turn of the run itself is its command line.
                Kind::TurnStart(note) => !note.is_automatic() && (is_agent || !has_agent),
                Kind::Interjection(_) => true,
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
                exchanges.push([envelope].into_iter().chain(last_words.take()).collect());
            } else if matches!(envelope.event.kind, Kind::Response(_)) {
                last_words = Some(envelope);
            }
        })?;
    }
    let mut said = Vec::new();
    let mut rewinds = TakenBack::default();
    for mut exchange in exchanges {
        rewinds.mark(&context.store, &mut exchange)?;
        if exchange[0].event.kind.is_rewound() {
            continue;
        }
        context.restore(&mut exchange)?;
        let text = words(&exchange[0]).unwrap_or_default().trim().to_owned();
        let question =
            if text.len() <= LONGEST_BARE_ANSWER { exchange.get(1).and_then(words) } else { None };
        let occasion = question.map(|it| {
            format!(" (after: …{})", one_line(end_of(it, ROOM_FOR_QUESTION), usize::MAX))
        });
        said.push(Said { at: exchange[0].ts, text, occasion: occasion.unwrap_or_default() });
    }
    let source = family.conversation().about.agent.as_deref().and_then(sources::named);
    for call in calls.iter().filter(|call| call.status != "ok") {
        if let Some(reason) =
            source.zip(call.result.as_deref()).and_then(|(source, it)| source.refusal_reason(it))
        {
            let occasion = format!(" (refusing `{}`)", call.label(80));
            said.push(Said { at: call.created_at, text: reason.to_owned(), occasion });
        }
    }
    said.sort_by_key(|it| it.at);
    let mut seen = std::collections::HashSet::new();
    said.retain(|it| {
        let plain = it.text.trim_end_matches(['.', '!']).to_lowercase();
        let is_empty = plain.is_empty() || GO_AHEADS.contains(&plain.as_str());
        !is_empty && !it.text.starts_with(FEEDBACK_OPENING) && seen.insert(plain)
    });
    Ok(said)
}

/// The latest message that stands by itself. A long session has often left its first topic.
pub fn topic(said: &[Said]) -> Option<&str> {
    let stands_alone = |it: &&Said| {
        it.occasion.is_empty()
            && it.text.len() > LONGEST_BARE_ANSWER
            && !it.text.starts_with(COMMENTS_OPENING)
    };
    Some(request::topic(&said.iter().rfind(stands_alone).or(said.first())?.text))
}

fn render(first: &str, later: &[Said], left_out: usize, share: usize) -> String {
    let mut text = format!("{REQUEST_HEADING}\n\n{}\n", shorten(first, SHARES_OF_REQUESTS * share));
    let Some((latest, between)) = later.split_last() else { return text };
    if !between.is_empty() {
        text += "\n## What the person said next, oldest first\n\n";
    }
    if left_out > 0 {
        text += &format!("({} left out here.)\n", counted(left_out as u64, "earlier message"));
    }
    for said in between {
        let words = shorten(&said.text, share).replace("\n\n", "\n").replace('\n', "\n  ");
        text += &format!("- {words}{}\n", said.occasion);
    }
    let words = shorten(&latest.text, SHARES_OF_REQUESTS * share);
    text + &format!("\n## What the person said last\n\n{words}{}\n", latest.occasion)
}

/// In at most `room` bytes: short messages whole, and long ones cut to the same length.
pub fn fit(said: &[Said], room: usize) -> String {
    let Some((first, all_later)) = said.split_first() else {
        return format!("{REQUEST_HEADING}\n\nIt is not on record.\n");
    };
    // A session that was itself handed over began with a brief, whose first half is still what the person said.
    let inherited =
        first.text.split_once(REQUEST_HEADING).and_then(|(_, rest)| rest.split_once(STATE_HEADING));
    let first = inherited.map_or(first.text.as_str(), |(words, _)| words);
    let mut left_out = all_later.len().saturating_sub(room / 40);
    let mut share = room;
    loop {
        let text = render(first, &all_later[left_out..], left_out, share);
        if text.len() <= room || left_out + 1 >= all_later.len() && share <= LEAST_SHARE {
            return text;
        }
        if share > LEAST_SHARE {
            share = share * 9 / 10;
        } else {
            left_out += 1;
        }
    }
}
