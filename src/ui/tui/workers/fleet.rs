//! Reads what every page needs: the sessions, the header's figures and the requests.

use std::time::Duration;

use super::lane::{REFRESH, Reader, Reply};
use crate::app::context::Context;
use crate::app::inspect::{self, RequestView, Roster, ToolUse, TraceLine};
use crate::error::{Error, Result};
use crate::model::event::Status;
use crate::store::{RequestStatus, SessionRow};
use crate::ui::tui::model::find_member;
use crate::ui::tui::pages::{request, steps};
use crate::ui::tui::query::{Asked, Data, Query};
use crate::ui::tui::update::Message;

const LISTED_STEPS: usize = 40;
/// After this many answers with nothing new stored, the clock is followed half as often.
const QUIET_ANSWERS: u32 = 5;

#[derive(Default)]
pub struct Fleet {
    roster: Roster,
    /// The last filter, and the sessions in all history that fit it.
    matching: (String, Vec<SessionRow>),
    steps: Option<Steps>,
    /// The store's version at the last answer, and how many answers in a row it has had.
    unchanged: (i64, u32),
}

/// A session's latest calls and turns, with how it stood when they were read.
struct Steps {
    session: SessionRow,
    status: Status,
    calls: Vec<ToolUse>,
    turns: Vec<TraceLine>,
}

impl Reader for Fleet {
    type Question = Query;

    /// Only Linux reports each write to a file that stays open.
    fn poll(&self) -> Duration {
        if cfg!(target_os = "linux") { REFRESH } else { Duration::from_millis(50) }
    }

    fn version(&self, context: &Context, _: &Query) -> Result<i64> {
        context.store.data_version()
    }

    fn shelf_life(&self, _: Duration) -> Duration {
        if self.unchanged.1 < QUIET_ANSWERS { REFRESH } else { 2 * REFRESH }
    }

    fn answer(&mut self, context: &Context, query: &Query, reply: &Reply<'_>) -> Result<()> {
        let (version, (last_version, answers)) = (self.version(context, query)?, self.unchanged);
        self.unchanged = (version, if version == last_version { answers.saturating_add(1) } else { 0 });
        context.store.read(|| self.fetch(context, query)).map(|data| (reply.send)(Message::Data(Box::new(data))))
    }
}

impl Fleet {
    pub fn fetch(&mut self, context: &Context, query: &Query) -> Result<Data> {
        let store = &context.store;
        let find = |typed: Option<&String>| match typed.map(|typed| store.find_session(typed)) {
            Some(Err(error @ Error::Store(_))) => Err(error),
            found => Ok(found.and_then(Result::ok)),
        };
        if self.matching.0 != query.filter {
            self.matching = (query.filter.clone(), inspect::sessions_like(context, &query.filter, Roster::USUAL)?);
        }
        let followed = find(query.follow.as_ref())?.map(|row| store.root_of(row)).transpose()?;
        let selected = find(query.selected.as_ref())?;
        let pinned =
            followed.iter().chain(&selected).chain(&self.matching.1).cloned().chain(store.live_sessions(None)?);
        let sessions = self.roster.watch(context, query.sessions, pinned)?;
        let asked = |mut view: RequestView| {
            let is_shown = view.request.status == RequestStatus::Pending
                || query.request.as_ref() == Some(&view.request.request_id);
            let arguments = view.request.question.tool_call.as_mut().map(|call| call.arguments.take());
            Asked { input: arguments.filter(|_| is_shown).map(|it| request::input_rows(&it)).unwrap_or_default(), view }
        };
        let mut data = Data {
            now: context.now(),
            glance: inspect::glance(context, &sessions)?,
            has_older: store.recent_sessions(Some(query.sessions + 1))?.len() > query.sessions,
            followed: followed.map(|row| row.id),
            requests: inspect::requests(context, None, Some(query.ledger))?.into_iter().map(asked).collect(),
            sessions,
            ..Data::default()
        };
        if let Some(row) = selected.filter(|_| query.wants_steps)
            && let Some(health) = data.sessions.iter().find_map(|root| find_member(root, &row.id))
        {
            let Steps { calls, turns, .. } = self.steps(context, &row, health.status)?;
            data.calls = calls.iter().rev().map(|call| steps::call(call, health)).collect();
            data.turns = turns.iter().map(steps::turn).collect();
            data.detailed = Some(row.id);
        }
        Ok(data)
    }

    fn steps(&mut self, context: &Context, session: &SessionRow, status: Status) -> Result<&Steps> {
        let steps = match self.steps.take().filter(|read| read.session == *session && read.status == status) {
            Some(known) => self.steps.insert(known),
            None => self.steps.insert(Steps {
                calls: inspect::recent_tool_calls(context, session.key, LISTED_STEPS)?,
                turns: inspect::traces(context, Some(session.key), Some(LISTED_STEPS))?,
                session: session.clone(),
                status,
            }),
        };
        for open in steps.turns.iter_mut().filter(|turn| turn.ended_at.is_none()) {
            open.latency_ms = context.now().millis_since(open.started_at);
        }
        Ok(steps)
    }
}
