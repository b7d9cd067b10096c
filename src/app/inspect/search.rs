//! Finding the conversations that hold some text.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::ops::Range;

use foldhash::{HashMap, HashMapExt, HashSet};
use serde::{Deserialize, Serialize};

use super::filter::Filter;
use crate::app::context::Context;
use crate::error::Result;
use crate::model::event::Timestamp;
use crate::model::text::terms::Terms;
use crate::store::{Header, ListedSession, SessionKey, SessionRow, TakenBack};

const BYTES_BEFORE: usize = 24;
const BYTES_AFTER: usize = 200;
/// After a word, where another is far off.
const BYTES_BETWEEN: usize = 24;
/// This many of a conversation's matches are shown.
const SHOWN_MATCHES: usize = 6;

/// An event that may hold what is looked for.
type Found = Header<Weight>;

pub struct SearchQuery<'a> {
    /// Its words are looked for in events that lie within its dates. The rest of it picks the sessions.
    pub filter: &'a Filter,
    /// Only in this session and its subagents.
    pub session: Option<SessionRow>,
    pub limit: usize,
    /// Asked now and then. A search that is no longer wanted ends with what it has.
    pub is_wanted: &'a dyn Fn() -> bool,
}

/// An event that holds the text, and the words around it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hit {
    pub session_id: String,
    pub host: Option<String>,
    /// The session's.
    pub title: Option<String>,
    pub seq: i64,
    pub ts: Timestamp,
    #[serde(rename = "type")]
    pub kind: String,
    pub before: String,
    pub matched: String,
    pub after: String,
    /// A later rewind took it out of the conversation.
    #[serde(default)]
    pub rewound: bool,
    /// The start and end, in bytes, of every word that was found in those three together.
    #[serde(default)]
    pub marks: Vec<(usize, usize)>,
}

/// A top-level session that holds the text, itself or in a subagent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Conversation {
    pub session_id: String,
    pub host: Option<String>,
    /// Higher is better.
    pub relevance: f64,
    pub title: Option<String>,
    pub agent: Option<String>,
    pub project: Option<String>,
    pub git_branch: Option<String>,
    pub last_active_at: Timestamp,
    /// How many of its events hold it.
    pub hits: usize,
    /// The best of them first.
    pub matches: Vec<Hit>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct SearchResults {
    /// The best first.
    pub sessions: Vec<Conversation>,
    /// With those past the limit.
    pub session_count: usize,
    /// Single events, the latest first.
    pub hits: Vec<Hit>,
    /// There are more events than that.
    pub has_more: bool,
}

/// What is said to a subagent, or by one, is a tool's business.
fn weight(candidate: &Found, root: SessionKey) -> Weight {
    if candidate.session == root { candidate.kind } else { Weight::Work }
}

fn weight_of_type(name: &str) -> Weight {
    match name {
        "turn_start" | "interjection" => Weight::Prompt,
        "session" | "session_state" => Weight::Title,
        "response" | "token" | "turn_end" | "completed" | "plan_artifact" => Weight::Answer,
        "tool_result" | "tool_outcome" => Weight::Output,
        _ => Weight::Work,
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Weight {
    Prompt,
    Answer,
    Title,
    Work,
    Output,
}

/// How many of a conversation's events hold the text, by their weight.
type Counts = [usize; Weight::Output as usize + 1];

/// Higher is better. No amount of tool output makes up for words that were said.
fn rank(listing: &ListedSession, counts: &Counts, terms: &Terms) -> f64 {
    let count = |weight: Weight| counts[weight as usize] as f64;
    let is_in_title = listing.title.as_deref().and_then(|title| terms.find(title)).is_some();
    let said = 4.0 * f64::from(is_in_title)
        + 3.0 * count(Weight::Prompt).ln_1p()
        + count(Weight::Answer).ln_1p();
    100.0 * f64::from(said > 0.0)
        + said
        + 0.2 * count(Weight::Work).ln_1p()
        + 0.1 * count(Weight::Output).ln_1p()
}

/// Looks in as much of history as has been indexed.
pub fn search(context: &Context, search: &SearchQuery<'_>) -> Result<SearchResults> {
    let text = search.filter.words.join(" ");
    let terms = Terms::new(&text);
    let mut found = SearchResults::default();
    if terms.is_empty() {
        return Ok(found);
    }
    let scope = Filter { words: Vec::new(), since: None, until: None, ..search.filter.clone() };
    let listings: HashMap<_, _> =
        scope.listings(context)?.into_iter().map(|it| (it.key, it)).collect();
    let roots = context.store.roots_of_subagents()?;
    let root_of = |session| roots.get(&session).copied().unwrap_or(session);
    let is_listed = |session| listings.contains_key(&root_of(session));
    // A common word has too many to sort, and only the latest are shown.
    let mut unchecked = BinaryHeap::from(candidates(context, search, &terms, &is_listed)?);
    // The index knows plain words exactly. Anything else is checked against the text itself.
    let is_exact = terms.are_known_to_the_index();
    let mut rewinds = TakenBack::default();
    let mut checked = Vec::new();
    while !(is_exact && found.has_more)
        && let Some(candidate) = unchecked.pop()
    {
        if !(search.is_wanted)() {
            unchecked.clear();
            break;
        }
        let Some(hit) = hit_in(context, candidate.seq, &terms, &mut rewinds)? else { continue };
        found.has_more = found.hits.len() == search.limit;
        if !found.has_more {
            let title = listings[&root_of(candidate.session)].title.clone();
            found.hits.push(Hit { title, ..hit });
        }
        checked.push(candidate);
    }
    let all = || checked.iter().chain(&unchecked).map(|it| (root_of(it.session), it));
    let mut counts = HashMap::<SessionKey, Counts>::new();
    for (root, candidate) in all() {
        counts.entry(root).or_default()[weight(candidate, root) as usize] += 1;
    }
    let mut ranked = Vec::new();
    for (root, counts) in &counts {
        ranked.push((rank(&listings[root], counts, &terms), &listings[root]));
    }
    ranked.sort_by(|a, b| {
        (b.0, b.1.active_at, b.1.key)
            .partial_cmp(&(a.0, a.1.active_at, a.1.key))
            .unwrap_or(Ordering::Equal)
    });
    found.session_count = ranked.len();
    ranked.truncate(search.limit);
    let mut shown = HashMap::from_iter(ranked.iter().map(|(_, it)| (it.key, Vec::new())));
    for (root, candidate) in all() {
        if let Some(candidates) = shown.get_mut(&root) {
            candidates.push(*candidate);
        }
    }
    for (relevance, listing) in ranked {
        if (search.is_wanted)() {
            let candidates = shown.remove(&listing.key).unwrap_or_default();
            found.sessions.push(Conversation {
                relevance,
                ..conversation(context, listing.clone(), candidates, &terms, &mut rewinds)?
            });
        }
    }
    Ok(found)
}

fn candidates(
    context: &Context,
    search: &SearchQuery<'_>,
    terms: &Terms,
    is_listed: &dyn Fn(SessionKey) -> bool,
) -> Result<Vec<Found>> {
    let store = &context.store;
    let stems = terms.stems();
    let stems: Vec<_> = stems.split_ascii_whitespace().collect();
    let since = search.filter.since.unwrap_or(Timestamp::from_micros(i64::MIN));
    let until = search.filter.until.unwrap_or(Timestamp::from_micros(i64::MAX));
    let rows = search.session.clone().map(|row| store.family_rows(row)).transpose()?;
    let family = rows.map(|rows| HashSet::from_iter(rows.iter().map(|row| row.key)));
    let mut found = Vec::new();
    let mut take = |header: Header<&str>| {
        if (since..until).contains(&header.ts)
            && family.as_ref().is_none_or(|family| family.contains(&header.session))
            && is_listed(header.session)
        {
            found.push(header.with_kind(weight_of_type(header.kind)));
        }
    };
    // Punctuation is not indexed, so text that is nothing else is looked for in every event.
    if stems.is_empty() {
        store.each_header(&mut take)?;
    } else {
        store.each_header_with(context.content()?, &stems, &mut take)?;
    }
    Ok(found)
}

fn conversation(
    context: &Context,
    listing: ListedSession,
    mut all: Vec<Found>,
    terms: &Terms,
    rewinds: &mut TakenBack,
) -> Result<Conversation> {
    all.sort_by_key(|it| (weight(it, listing.key), it.seq));
    let mut matches = Vec::new();
    for candidate in all.iter().take(SHOWN_MATCHES) {
        matches.extend(hit_in(context, candidate.seq, terms, rewinds)?);
    }
    Ok(Conversation {
        project: super::filter::project_of(context, listing.cwd.as_deref())?,
        session_id: listing.id,
        host: None,
        relevance: 0.0,
        title: listing.title,
        agent: listing.agent,
        git_branch: listing.branch,
        last_active_at: listing.active_at,
        hits: all.len(),
        matches,
    })
}

fn hit_in(
    context: &Context,
    seq: i64,
    terms: &Terms,
    rewinds: &mut TakenBack,
) -> Result<Option<Hit>> {
    let Some(mut envelope) = super::whole_event(context, seq)? else { return Ok(None) };
    rewinds.mark(&context.store, std::slice::from_mut(&mut envelope))?;
    let text = envelope.event.prose();
    let Some(places) = terms.find(&text) else { return Ok(None) };
    let [before, matched, after] = snippet(&text, &places);
    let marks = terms.marks(&[&*before, &matched, &after].concat());
    Ok(Some(Hit {
        title: None,
        host: None,
        seq,
        ts: envelope.ts,
        rewound: envelope.event.kind.is_rewound(),
        kind: envelope.event.type_name().to_owned(),
        marks: marks.into_iter().map(|mark| (mark.start, mark.end)).collect(),
        before,
        matched,
        after,
        session_id: envelope.event.session_id,
    }))
}

/// What is before the first place, that place, and what follows with every other place in it.
fn snippet(text: &str, places: &[Range<usize>]) -> [String; 3] {
    let Some((first, others)) = places.split_first() else { return Default::default() };
    let lead_of =
        |place: &Range<usize>| text.ceil_char_boundary(place.start.saturating_sub(BYTES_BEFORE));
    let start = lead_of(first);
    let before = [if start > 0 { "…" } else { "" }, &text[start..first.start]].concat();
    let mut after = String::new();
    let mut done = first.end;
    for place in others {
        let gap_start = text.floor_char_boundary(done + BYTES_BETWEEN);
        if gap_start < lead_of(place) {
            after.extend([&text[done..gap_start], " … "]);
            done = lead_of(place);
        }
        let end = place.end.max(done);
        after += &text[done..end];
        done = end;
    }
    let end =
        text.floor_char_boundary(done + BYTES_AFTER.saturating_sub(after.len()).max(BYTES_BETWEEN));
    after.extend([text[done..end].trim_end(), if end < text.len() { "…" } else { "" }]);
    [&before, &text[first.clone()], &after].map(|part| part.replace(['\n', '\r', '\t'], " "))
}
