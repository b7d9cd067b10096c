//! Finding text anywhere in history.

use serde::{Deserialize, Serialize};

use crate::app::context::Context;
use crate::error::Result;
use crate::model::event::Timestamp;
use crate::model::text::terms::{Terms, words};
use crate::store::SessionRow;

const BYTES_BEFORE: usize = 24;
const BYTES_AFTER: usize = 200;

pub struct Search<'a> {
    pub text: &'a str,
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
    /// The session's.
    pub title: Option<String>,
    pub seq: i64,
    pub ts: Timestamp,
    #[serde(rename = "type")]
    pub kind: String,
    pub before: String,
    pub matched: String,
    pub after: String,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Found {
    /// The latest first.
    pub hits: Vec<Hit>,
    pub has_more: bool,
}

/// Looks in as much of history as has been indexed.
pub fn search(context: &Context, search: &Search<'_>) -> Result<Found> {
    let (store, terms, mut found) = (&context.store, Terms::new(search.text), Found::default());
    if terms.is_empty() {
        return Ok(found);
    }
    let family = search.session.clone().map(|row| store.family_rows(row)).transpose()?;
    let stems = words(search.text);
    let stems: Vec<_> = stems.split_ascii_whitespace().collect();
    // Punctuation is not indexed, so text that is nothing else is looked for in every event.
    let candidates = (!stems.is_empty()).then(|| context.content()?.events_with(&stems)).transpose()?;
    let mut candidates = store.latest_among(candidates.as_deref())?;
    candidates.retain(|(_, session)| family.as_ref().is_none_or(|rows| rows.iter().any(|row| row.key == *session)));
    for (seq, session) in candidates.into_iter().take_while(|_| (search.is_wanted)()) {
        let Some(hit) = hit_in(context, seq, &terms)? else { continue };
        found.has_more = found.hits.len() == search.limit;
        if found.has_more {
            break;
        }
        let about = store.state(&store.session_by_key(session)?)?.about;
        found.hits.push(Hit { title: about.title.or(about.first_request), ..hit });
    }
    Ok(found)
}

fn hit_in(context: &Context, seq: i64, terms: &Terms) -> Result<Option<Hit>> {
    let Some(mut envelope) = super::whole_event(context, seq)? else { return Ok(None) };
    let text = envelope.event.prose();
    let flat = |part: &str| part.replace(['\n', '\r', '\t'], " ");
    Ok(terms.find(&text).map(|place| {
        let start = text.ceil_char_boundary(place.start.saturating_sub(BYTES_BEFORE));
        let end = text.floor_char_boundary(place.end + BYTES_AFTER);
        Hit {
            title: None,
            seq,
            ts: envelope.ts,
            kind: envelope.event.type_name().to_owned(),
            before: [if start > 0 { "…" } else { "" }, &flat(&text[start..place.start])].concat(),
            after: [flat(&text[place.end..end]).trim_end(), if end < text.len() { "…" } else { "" }].concat(),
            matched: text[place].to_owned(),
            session_id: envelope.event.session_id,
        }
    }))
}
