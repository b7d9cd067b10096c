//! The checks of `sb doctor` that find what the totals lack, where no record was damaged.

use std::collections::{BTreeMap, BTreeSet};

use super::{Checkup, Finding, Level};
use crate::app::ingest;
use crate::error::Result;
use crate::model::event::Timestamp;
use crate::model::health::State;
use crate::model::text::figures::counted;
use crate::sources::{self, session_ids};

/// Agents round their costs and have price lists of their own, so a small difference is no gap.
const LEAST_GAP_USD: f64 = 0.05;
const LEAST_GAP_SHARE: f64 = 0.05;
/// A session that was active this lately may have usage on its way.
const SETTLED_MS: u64 = 60_000;

const REPORT_IT: &str = "upgrade sb, or report it if this is the latest";

pub fn unread_folders(checkup: &Checkup<'_>) -> Result<Vec<Finding>> {
    let setup = &checkup.context.setup;
    let mut places = sources::of_other_agents(&setup.environment);
    for (source, environment) in ingest::environments(setup) {
        places.extend(source.unread_logs(&environment));
    }
    let mut seen = BTreeSet::new();
    places.retain(|place| seen.insert(place.folder.clone()) && place.exist());
    let finding = |place: sources::UnreadLogs| {
        let message = format!(
            "sb does not read {} at {}, so no total has them",
            place.what,
            place.folder.display()
        );
        Finding::new(
            Level::Warning,
            message,
            "none, unless the agent can export OpenTelemetry or ATIF for `sb import`",
        )
    };
    Ok(places.into_iter().map(finding).collect())
}

/// An agent's own store has rows for sessions that were never read.
pub fn unread_sessions(checkup: &Checkup<'_>) -> Result<Vec<Finding>> {
    let store = &checkup.context.store;
    let mut findings = Vec::new();
    let mut seen = BTreeSet::new();
    for (source, environment) in ingest::environments(&checkup.context.setup) {
        for file in source.databases(&environment) {
            if !seen.insert(file.clone()) {
                continue;
            }
            let mut missing = Vec::new();
            for id in session_ids(&file) {
                if store.session(&id)?.is_none() && !store.was_pruned(&id, None)? {
                    missing.push(id);
                }
            }
            if let Some(example) = missing.last() {
                let message = format!(
                    "{}: {} has rows of {} that sb could not read, such as {example}",
                    source.title(),
                    file.display(),
                    counted(missing.len() as u64, "session"),
                );
                findings.push(Finding::new(
                    Level::Warning,
                    message,
                    "if their logs were deleted, none; else ".to_owned() + REPORT_IT,
                ));
            }
        }
    }
    Ok(findings)
}

/// The sessions of one agent that have one kind of gap.
#[derive(Default)]
struct Gap {
    sessions: u64,
    usd: f64,
    latest: (Timestamp, String),
}

impl Gap {
    fn add(&mut self, state: &State, usd: f64) {
        self.sessions += 1;
        self.usd += usd;
        self.latest =
            (state.last_active_at(), state.id.clone()).max(std::mem::take(&mut self.latest));
    }
}

/// Sessions with responses and no usage, and those that cost more by their agent's own count.
pub fn uncounted_usage(checkup: &Checkup<'_>) -> Result<Vec<Finding>> {
    let context = checkup.context;
    let store = &context.store;
    let mut without_usage = BTreeMap::<&str, Gap>::new();
    let mut cheaper = BTreeMap::<&str, Gap>::new();
    for listing in store.all_listings()? {
        let Some(source) = listing.agent.as_deref().and_then(sources::named) else { continue };
        let row = || store.session_by_key(listing.key);
        let state = store.cached_state(listing.key)?.map_or_else(|| store.state(&row()?), Ok)?;
        let is_fresh = context.now().millis_since(state.last_active_at()) < SETTLED_MS;
        if !state.life.is_logged || is_fresh && state.is_working() {
            continue;
        }
        let has_responses = state.trail.output.is_some() || state.sight.uncounted() > 0;
        if has_responses && !state.spend().total().is_counted() {
            without_usage.entry(source.title()).or_default().add(&state, 0.0);
        } else if let Some(own) = state.about.own_cost_usd
            // A fork's own count starts at its origin's.
            && state.about.forked_from.is_none()
            && let Some(ours) = store.family(&row()?)?.spend().total().cost_usd()
            && own - ours > LEAST_GAP_USD.max(own * LEAST_GAP_SHARE)
        {
            cheaper.entry(source.title()).or_default().add(&state, own - ours);
        }
    }
    let mut findings = Vec::new();
    for (agent, Gap { sessions, latest: (_, id), .. }) in without_usage {
        let message = format!(
            "{agent}: {} with responses and no usage, the latest {id}",
            counted(sessions, "session")
        );
        let fix =
            "none if the agent or its provider reports no usage, or it was killed first; else "
                .to_owned()
                + REPORT_IT;
        findings.push(Finding::new(Level::Warning, message, fix));
    }
    for (agent, Gap { sessions, usd, latest: (_, id) }) in cheaper {
        let message = format!(
            "{agent}: by its own count, {} cost ${usd:.2} more than sb shows, the latest {id}",
            counted(sessions, "session")
        );
        let fix = "run `sb prices update`; what is left is requests that its log does not show";
        findings.push(Finding::new(Level::Warning, message, fix));
    }
    Ok(findings)
}
