//! What a session did: its events, calls and turns.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::caches::KnownSteps;
use super::{Call, Query};
use crate::app::control;
use crate::app::inspect::{
    self, Cost, Landmark, Page, PageRequest, Story, Stretch, ToolUse, Trace, TraceLine, Trend, Turn,
};
use crate::error::Result;
use crate::model::event::{Effect, Envelope, Kind, Status};
use crate::model::health::{Snapshot, TraceStatus};

/// Oldest first.
#[derive(Serialize, Deserialize)]
pub enum GetEvents {
    After {
        session: String,
        after_seq: i64,
        limit: Option<usize>,
    },
    /// The newest, of one type or of any, with long fields left as their previews.
    Latest {
        session: String,
        kind: Option<String>,
        most: usize,
    },
    /// Those of these that are still stored.
    Numbered(Vec<i64>),
}

#[derive(Serialize, Deserialize)]
pub struct Events(#[serde(with = "super::wire::envelopes")] pub Vec<Envelope>);

impl Query for GetEvents {
    type Answer = Events;

    fn answer(self, call: &Call<'_>) -> Result<Events> {
        let events = call.read(|context| match self {
            Self::After { session, after_seq, limit } => {
                inspect::events(context, call.session(&session)?.key, after_seq, limit)
            }
            Self::Latest { session, kind, most } => {
                context.store.latest_of_type(call.session(&session)?.key, kind.as_deref(), most)
            }
            Self::Numbered(seqs) => seqs
                .into_iter()
                .filter_map(|seq| inspect::whole_event(context, seq).transpose())
                .collect(),
        });
        events.map(Events)
    }
}

/// The eight questions.
#[derive(Serialize, Deserialize)]
pub struct GetStory(pub String);

impl Query for GetStory {
    type Answer = Story;

    fn answer(self, call: &Call<'_>) -> Result<Story> {
        super::verification::look_at_files(call, Some(&self.0))?;
        inspect::story(call.context()?, call.session(&self.0)?.key)
    }
}

/// Why it cost what it did.
#[derive(Serialize, Deserialize)]
pub struct GetCost(pub String);

impl Query for GetCost {
    type Answer = Cost;

    fn answer(self, call: &Call<'_>) -> Result<Cost> {
        call.read(|context| inspect::cost(context, &call.session(&self.0)?))
    }
}

/// Every call of a session and its subagents, oldest first and whole.
#[derive(Serialize, Deserialize)]
pub struct ListCalls(pub String);

impl Query for ListCalls {
    type Answer = Vec<ToolUse>;

    fn answer(self, call: &Call<'_>) -> Result<Self::Answer> {
        call.read(|context| inspect::tool_calls(context, call.session(&self.0)?.key))
    }
}

/// Turns, the newest first: of one session, or of all.
#[derive(Serialize, Deserialize)]
pub struct ListTraces {
    pub session: Option<String>,
    pub limit: Option<usize>,
}

impl Query for ListTraces {
    type Answer = Vec<TraceLine>;

    fn answer(self, call: &Call<'_>) -> Result<Self::Answer> {
        let session = self.session.map(|typed| call.session(&typed)).transpose()?;
        inspect::traces(call.context()?, session.map(|row| row.key), self.limit)
    }
}

/// The same, a page at a time.
#[derive(Serialize, Deserialize)]
pub struct PageTraces {
    pub session: Option<String>,
    pub page: PageRequest,
    pub status: Option<TraceStatus>,
}

impl Query for PageTraces {
    type Answer = Page<TraceLine>;

    fn answer(self, call: &Call<'_>) -> Result<Self::Answer> {
        let session =
            self.session.map(|typed| call.session(&typed)).transpose()?.map(|row| row.key);
        call.read(|context| {
            let keep = |key| {
                let line = context
                    .store
                    .trace(key)?
                    .map(|trace| inspect::line_of(context, trace))
                    .transpose()?;
                Ok(line.filter(|line| self.status.is_none_or(|status| line.status == status)))
            };
            self.page.fill(|from, most| context.store.traces_below(session, from, most), keep)
        })
    }
}

/// A trace by its id, or the latest of a session.
#[derive(Serialize, Deserialize)]
pub struct GetTrace(pub String);

impl Query for GetTrace {
    type Answer = Trace;

    fn answer(self, call: &Call<'_>) -> Result<Trace> {
        inspect::find_trace(call.context()?, &self.0)
    }
}

/// A session's latest calls and turns, at a cost that does not grow with it.
#[derive(Serialize, Deserialize)]
pub struct GetLatestSteps {
    pub session: String,
    /// As the asker last saw it. An open turn ends when this does, with no event.
    pub status: Status,
    /// Likewise. One that waits for nobody has no words, and its family need not be read again.
    pub is_waiting: bool,
    pub most: usize,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct LatestSteps {
    pub calls: Vec<ToolUse>,
    pub turns: Vec<TraceLine>,
    /// If it waits for a person: its answer, its questions or its plan, as Markdown.
    pub words: Option<String>,
}

impl Query for GetLatestSteps {
    type Answer = LatestSteps;

    fn answer(self, call: &Call<'_>) -> Result<LatestSteps> {
        let context = call.context()?;
        let row = call.session(&self.session)?;
        call.caches().latest_steps.with(|known| {
            let key = row.key;
            let version = Some((row, self.status));
            if known.version != version {
                let calls = inspect::recent_tool_calls(context, key, self.most)?;
                let turns = inspect::traces(context, Some(key), Some(self.most))?;
                *known = KnownSteps { version, calls, turns };
            }
            for open in known.turns.iter_mut().filter(|turn| turn.ended_at.is_none()) {
                open.latency_ms = context.now().millis_since(open.started_at);
            }
            let words = match self.is_waiting {
                true => control::whole_words(context, &inspect::health(context, key)?)?,
                false => None,
            };
            Ok(LatestSteps { calls: known.calls.clone(), turns: known.turns.clone(), words })
        })
    }
}

#[derive(Serialize, Deserialize)]
pub struct GetTrend(pub String);

impl Query for GetTrend {
    type Answer = Trend;

    fn answer(self, call: &Call<'_>) -> Result<Trend> {
        inspect::trend(call.context()?, call.session(&self.0)?.key)
    }
}

/// Their `seq`s, oldest first.
#[derive(Serialize, Deserialize)]
pub struct ListLandmarks {
    pub session: String,
    pub landmark: Landmark,
}

impl Query for ListLandmarks {
    type Answer = Vec<i64>;

    fn answer(self, call: &Call<'_>) -> Result<Vec<i64>> {
        inspect::landmarks(call.context()?, call.session(&self.session)?.key, &self.landmark)
    }
}

/// The events on both sides of one, or else the latest, at a cost that does not grow with the session.
#[derive(Serialize, Deserialize)]
pub struct GetStretch {
    pub session: String,
    pub at: Option<i64>,
    pub view: StretchView,
}

#[derive(Serialize, Deserialize)]
pub enum StretchView {
    Events,
    /// With their calls. What was said or written is whole, and so are the events that are named.
    Conversation(BTreeSet<i64>),
    /// With their turns, as timed steps.
    Waterfall,
}

#[derive(Serialize, Deserialize)]
pub struct SessionStretch {
    pub health: Snapshot,
    #[serde(with = "super::wire::envelopes")]
    pub events: Vec<Envelope>,
    /// The session goes on after it.
    pub has_later: bool,
    pub calls: Vec<ToolUse>,
    pub turns: Vec<Turn>,
}

impl Query for GetStretch {
    type Answer = SessionStretch;

    fn answer(self, call: &Call<'_>) -> Result<SessionStretch> {
        call.read(|context| {
            let row = call.session(&self.session)?;
            let prices = &context.store.prices;
            let health = inspect::health(context, row.key)?;
            let shown = match self.view {
                StretchView::Conversation(_) => inspect::conversation(context, &row, self.at)?,
                _ => row.key,
            };
            let Stretch { mut events, has_later } = inspect::stretch(context, shown, self.at)?;
            let mut calls = Vec::new();
            let mut turns = Vec::new();
            match self.view {
                StretchView::Events => {}
                StretchView::Waterfall => {
                    turns = inspect::waterfall(context, &row, &health, &events)?
                }
                StretchView::Conversation(mut named) => {
                    for call in inspect::pair(prices, &events) {
                        let seqs = [&[call.seq], &call.answer_seqs[..]].concat();
                        if seqs.iter().any(|seq| named.contains(seq)) {
                            named.extend(seqs);
                        }
                    }
                    for envelope in events
                        .iter_mut()
                        .filter(|it| named.contains(&it.seq) || is_said_or_written(it))
                    {
                        context.restore(std::slice::from_mut(envelope))?;
                    }
                    calls = inspect::pair(prices, &events);
                }
            }
            Ok(SessionStretch { health, events, has_later, calls, turns })
        })
    }
}

fn is_said_or_written(envelope: &Envelope) -> bool {
    match envelope.event.kind {
        Kind::TurnStart(_)
        | Kind::Interjection(_)
        | Kind::Token(_)
        | Kind::Response(_)
        | Kind::TurnEnd(_)
        | Kind::Completed(_) => true,
        Kind::PlanArtifact(_) => true,
        Kind::ToolCall(_) => {
            matches!(envelope.event.digest.effect, Some(Effect::Artifact | Effect::MemoryWrite))
        }
        _ => false,
    }
}
