//! Gives each item to the mapping that knows it, and says whose word its events are.

use std::collections::{HashMap, HashSet};

use crate::model::event::payload::SessionInfo;
use crate::model::event::{Kind, stable_hash};
use crate::sources::agents::AGENTS;
use crate::sources::kit::json::Loose;
use crate::sources::kit::telemetry::{Item, Mapping, conventions};
use crate::sources::kit::thread::{Thread, Writer};
use crate::sources::{Record, SourceRank, Telemetry};

const SESSION_KEYS: &[&str] =
    &["gen_ai.conversation.id", "session.id", "conversation.id", "ai.telemetry.metadata.sessionId"];

/// The mapping of the agent that sent it, if that has one of its own.
fn own_mapping(item: &Item) -> Option<&'static Mapping> {
    let mut mappings = AGENTS.iter().filter_map(|agent| agent.telemetry());
    mappings.find(|mapping| {
        item.service.starts_with(mapping.service) || item.name.starts_with(mapping.prefix)
    })
}

pub fn session_of(item: &Item) -> Option<&str> {
    item.get(SESSION_KEYS).text()
}

pub fn records(mut items: Vec<Item>) -> Vec<Record> {
    items.sort_by_key(|item| item.start);
    let of_agents = items.iter().filter(|item| conventions::is_about_agent(item));
    let agents_traces: HashSet<_> = of_agents.map(|item| item.trace_id.as_str()).collect();
    let named =
        items.iter().rev().filter_map(|item| Some((item.trace_id.as_str(), session_of(item)?)));
    let sessions: HashMap<_, _> = named.filter(|(trace, _)| !trace.is_empty()).collect();
    let mut events = Vec::new();
    for item in &items {
        let named = session_of(item).or(sessions.get(item.trace_id.as_str()).copied());
        let is_frame =
            own_mapping(item).is_none() && !agents_traces.contains(item.trace_id.as_str());
        events.extend(
            events_of(item, named)
                .into_iter()
                .flatten()
                .map(|event| Telemetry { is_frame, ..event }),
        );
    }
    events.sort_by_key(|telemetry| telemetry.entry.event.ts);
    events.into_iter().map(|telemetry| Record::Telemetry(Box::new(telemetry))).collect()
}

fn events_of(item: &Item, session: Option<&str>) -> Option<Vec<Telemetry>> {
    let mapping = own_mapping(item);
    let trace = (mapping.is_none() && !item.trace_id.is_empty()).then_some(item.trace_id.as_str());
    let thread = &Thread::new(session.or(trace)?, None).ok()?;
    let key = &if item.is_span && !item.span_id.is_empty() {
        item.span_id.clone()
    } else {
        format!(
            "{:x}",
            stable_hash(&[&item.start.to_string(), &item.name, &item.attributes.to_string()])
        )
    };
    let mut records = Vec::new();
    let out = &mut Writer { records: &mut records, thread, ts: item.start, key };
    match mapping {
        Some(mapping) => (mapping.write)(item, out),
        None => conventions::write(item, out),
    }
    if out.records.is_empty() {
        return None;
    }
    out.ts = item.start;
    out.describe(
        mapping
            .map_or_else(|| introduction(item), |mapping| (mapping.introduction)(&thread.id, None)),
    );
    let rank =
        if item.is_span || mapping.is_none() { SourceRank::Spans } else { SourceRank::LogRecords };
    let mut events = Vec::new();
    for record in records {
        let Record::Entry(mut entry) = record else { continue };
        if let (Some(trace), Some(identity)) = (trace, &mut entry.identity)
            && !matches!(entry.event.kind, Kind::Session(_))
        {
            // It stays the same event if its session turns out to be another.
            identity.scope = stable_hash(&[trace]) as i64;
        }
        entry.event.trace_id = trace.map(str::to_owned);
        let is_shared = matches!(entry.event.kind, Kind::TurnEnd(_) | Kind::Session(_));
        events.push(Telemetry { entry, witness: (!is_shared).then_some(rank), is_frame: false });
    }
    Some(events)
}

fn introduction(item: &Item) -> SessionInfo {
    let is_named = !item.service.is_empty() && !item.service.starts_with("unknown_service");
    let agent = if is_named { &item.service } else { "otlp" };
    SessionInfo { agent: Some(agent.into()), interactive: Some(false), ..SessionInfo::default() }
}
