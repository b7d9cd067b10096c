//! Reads what every page needs: the sessions, the header's figures and the requests.

use std::time::Duration;

use super::query_worker::{REFRESH, Reader, Reply};
use crate::app::door::{Door, GetLatestSteps, GetOverview, GetVersion, ListRequests, RequestStatus};
use crate::app::inspect::{Filter, RequestView};
use crate::error::Result;
use crate::ui::tui::model::find_member;
use crate::ui::tui::pages::{markdown, request, steps};
use crate::ui::tui::query::{Asked, Data, Query};
use crate::ui::tui::theme::Ink;
use crate::ui::tui::update::Message;

const LISTED_STEPS: usize = 40;
/// After this many answers with nothing new stored, the clock is followed half as often.
const QUIET_ANSWERS: u32 = 5;

#[derive(Default)]
pub struct Fleet {
    /// The store's version at the last answer, and how many answers in a row it has had.
    unchanged: (i64, u32),
}

impl Reader for Fleet {
    type Question = Query;

    /// Only Linux reports each write to a file that stays open.
    fn poll(&self) -> Duration {
        if cfg!(target_os = "linux") { REFRESH } else { Duration::from_millis(50) }
    }

    fn version(&self, door: &Door, _: &Query) -> Result<i64> {
        door.ask(GetVersion::Store)
    }

    fn shelf_life(&self, _: Duration) -> Duration {
        if self.unchanged.1 < QUIET_ANSWERS { REFRESH } else { 2 * REFRESH }
    }

    fn answer(&mut self, door: &Door, query: &Query, reply: &Reply<'_>) -> Result<()> {
        let (version, (last_version, answers)) = (self.version(door, query)?, self.unchanged);
        self.unchanged = (version, if version == last_version { answers.saturating_add(1) } else { 0 });
        (reply.send)(Message::Data(Box::new(fetch(door, query)?)));
        Ok(())
    }
}

pub fn fetch(door: &Door, query: &Query) -> Result<Data> {
    let filter = Filter::read(&query.filter, door.now());
    let filter_fault = filter.as_ref().err().map(ToString::to_string);
    let mut overview = door.ask(GetOverview {
        filter: filter.unwrap_or_default(),
        sort: query.sort,
        limit: query.sessions,
        lists_old: query.lists_old,
        selected: query.selected.clone(),
        follow: query.follow.clone(),
    })?;
    if filter_fault.is_some() {
        (overview.listed, overview.more, overview.old) = (0, 0, 0);
    }
    let asked = |mut view: RequestView| {
        let is_shown =
            view.request.status == RequestStatus::Pending || query.request.as_ref() == Some(&view.request.request_id);
        let call_line = view.call_line();
        let arguments = view.request.question.tool_call.as_mut().map(|call| call.arguments.take());
        let input = match arguments {
            Some(arguments) if is_shown => request::input_rows(&arguments),
            _ => Vec::new(),
        };
        Asked { view, input, call_line }
    };
    let requests = door.ask(ListRequests { most_ended: Some(query.ledger) })?.into_iter().map(asked).collect();
    let mut data =
        Data { now: door.now(), overview, filter: query.filter.clone(), filter_fault, requests, ..Data::default() };
    if query.wants_steps
        && let Some(id) = &query.selected
        && let Some(health) = data.overview.sessions.iter().find_map(|root| find_member(root, id))
    {
        let latest = door.ask(GetLatestSteps { session: id.clone(), status: health.status, most: LISTED_STEPS })?;
        data.calls = latest.calls.iter().rev().map(|call| steps::call(call, health)).collect();
        data.turns = latest.turns.iter().map(steps::turn).collect();
        data.said = latest.words.as_deref().map(|words| markdown::rows(words, Ink::Text)).unwrap_or_default();
        data.detailed = Some(id.clone());
    }
    Ok(data)
}
