//! Reads what every page needs from one machine: the sessions, the header's figures and the requests.

use crate::app::door::{
    Door, GetEvents, GetLatestSteps, GetOverview, ListRequests, Overview, RequestStatus,
};
use crate::app::inspect::{Filter, RequestView, TraceLine, speech};
use crate::app::remote::LOCAL;
use crate::error::Result;
use crate::model::health::Snapshot;
use crate::ui::tui::pages::{markdown, request, steps};
use crate::ui::tui::query::{Asked, Data, Query};
use crate::ui::tui::theme::Ink;

const LISTED_STEPS: usize = 40;
/// More of an answer is left to Chat.
const MOST_ANSWER_BYTES: usize = 32 << 10;

fn end_of(answer: &str) -> &str {
    &answer[answer.ceil_char_boundary(answer.len().saturating_sub(MOST_ANSWER_BYTES))..]
}

/// What a session that waits for nobody has said last, if that was in its latest turn.
fn latest_answer(
    door: &Door,
    health: &Snapshot,
    turn: Option<&TraceLine>,
) -> Result<Option<String>> {
    let began = turn.map_or(0, |turn| turn.first_seq);
    let Some(seq) = health.evidence.last_output_event_id.filter(|seq| *seq >= began) else {
        return Ok(None);
    };
    let event = door.ask(GetEvents::Numbered(vec![seq]))?.0.pop();
    let whole = event.and_then(|it| speech(&it.event.kind).map(str::to_owned));
    // An answer that was streamed is in no one event.
    Ok(whole.or_else(|| health.evidence.last_output.clone()))
}

pub fn overview_query(query: &Query, filter: Filter) -> GetOverview {
    let selected = query.selected.as_ref().map(|it| it.id.clone());
    let follow = query.follow.as_ref().map(|it| it.id.clone());
    GetOverview {
        filter,
        sort: query.sort,
        limit: query.sessions,
        lists_old: query.lists_old,
        selected,
        follow,
    }
}

pub fn fetch(door: &Door, query: &Query) -> Result<Data> {
    fetch_with(door, query, |asked| door.ask(asked))
}

/// One machine's part. All that is in it is labelled with its host.
pub fn fetch_with(
    door: &Door,
    query: &Query,
    get_overview: impl FnOnce(GetOverview) -> Result<Overview>,
) -> Result<Data> {
    let filter = Filter::read(&query.filter, door.now());
    let host = door.host();
    let filter_fault = filter.as_ref().err().map(ToString::to_string);
    let filter = filter.unwrap_or_default();
    let is_named =
        filter.hosts.iter().any(|named| named.eq_ignore_ascii_case(host.unwrap_or(LOCAL)));
    let is_left_out = filter_fault.is_some() || !filter.hosts.is_empty() && !is_named;
    let mut overview = get_overview(GetOverview {
        lists_old: query.lists_old || is_named,
        ..overview_query(query, filter)
    })?;
    if is_left_out {
        overview.listed = 0;
        overview.more = 0;
        overview.old = 0;
    }
    let asked = |mut view: RequestView| {
        view.host = host.map(str::to_owned);
        let is_shown =
            view.request.status == RequestStatus::Pending || query.request == Some(view.address());
        let call_line = view.call_line();
        let questions = view.questions();
        let input = if is_shown { request::input_rows(&view) } else { Vec::new() };
        if let Some(call) = &mut view.request.question.tool_call {
            call.arguments.take();
        }
        Asked { view, input, call_line, questions }
    };
    let requests =
        door.ask(ListRequests { most_ended: Some(query.ledger) })?.into_iter().map(asked).collect();
    let mut data = Data {
        now: door.now(),
        overview,
        filter: query.filter.clone(),
        filter_fault,
        requests,
        ..Data::default()
    };
    if query.wants_steps
        && let Some(selected) = &query.selected
        && let Some(health) = data.overview.sessions.iter().find_map(|root| root.member(selected))
    {
        let latest = door.ask(GetLatestSteps {
            session: selected.id.clone(),
            status: health.status,
            is_waiting: health.waiting.is_some(),
            most: LISTED_STEPS,
        })?;
        data.calls = latest.calls.iter().rev().map(|call| steps::call(call, health)).collect();
        data.turns = latest.turns.iter().map(|turn| steps::turn(turn, health)).collect();
        data.prompt = latest.turns.first().and_then(|turn| turn.request.clone());
        let words = match latest.words {
            Some(words) => Some(words),
            None => latest_answer(door, health, latest.turns.first())?,
        };
        data.said = words.map(|it| markdown::rows(end_of(&it), Ink::Text)).unwrap_or_default();
        data.detailed = Some(selected.clone());
    }
    Ok(data)
}
