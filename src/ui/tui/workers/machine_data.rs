//! Reads what every page needs from one machine: the sessions, the header's figures and the requests.

use crate::app::door::{Door, GetLatestSteps, GetOverview, ListRequests, Overview, RequestStatus};
use crate::app::inspect::{Filter, RequestView};
use crate::app::remote::LOCAL;
use crate::error::Result;
use crate::ui::tui::pages::{markdown, request, steps};
use crate::ui::tui::query::{Asked, Data, Query};
use crate::ui::tui::theme::Ink;

const LISTED_STEPS: usize = 40;
/// More of an answer is left to Chat.
const MOST_ANSWER_BYTES: usize = 32 << 10;

fn end_of(answer: &str) -> &str {
    &answer[answer.ceil_char_boundary(answer.len().saturating_sub(MOST_ANSWER_BYTES))..]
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
        (overview.listed, overview.more, overview.old) = (0, 0, 0);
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
            answer_seq: health.evidence.last_output_event_id,
            status: health.status,
            is_waiting: health.waiting.is_some(),
            most: LISTED_STEPS,
        })?;
        data.calls = latest.calls.iter().rev().map(|call| steps::call(call, health)).collect();
        data.turns = latest.turns.iter().map(|turn| steps::turn(turn, health)).collect();
        data.prompt = latest.turns.first().and_then(|turn| turn.request.clone());
        data.said = latest
            .words
            .as_deref()
            .map(|words| markdown::rows(end_of(words), Ink::Text))
            .unwrap_or_default();
        data.detailed = Some(selected.clone());
    }
    Ok(data)
}
