//! Compactions, searches and titles are billed with no line of their own. They show only in the
//! total that Claude Code writes as it exits, as what is left once every line is taken off it.

use std::ops::ControlFlow;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::counter::{self, Latest};
use super::wire::TranscriptLine;
use crate::model::event::payload::Usage;
use crate::model::event::{Timestamp, stable_hash};
use crate::sources::kit::files::scan;
use crate::sources::kit::json::Loose;
use crate::sources::kit::responses::{Counts, Responses, counts_of, usage_of};

const MOST_MODELS: usize = 24;
const KEYS: [&str; 6] = [
    "inputTokens",
    "outputTokens",
    "cacheReadInputTokens",
    "cacheCreationInputTokens",
    "cacheCreationEphemeral1hInputTokens",
    "webSearchRequests",
];

#[derive(Clone, Default, Serialize, Deserialize)]
struct ByModel(Vec<(String, Counts)>);

fn combine(a: Counts, b: Counts, how: fn(u64, u64) -> u64) -> Counts {
    std::array::from_fn(|at| how(a[at], b[at]))
}

impl ByModel {
    fn stated(model_usage: &Value) -> Self {
        let mut stated = Self::default();
        for (model, counts) in model_usage.as_object().into_iter().flatten() {
            stated.add(model, KEYS.map(|key| counts[key].count().unwrap_or(0)));
        }
        stated
    }

    fn add(&mut self, model: &str, counts: Counts) {
        let model = model.split('[').next().unwrap_or(model);
        let full = (self.0.len() >= MOST_MODELS).then_some(0);
        match self.0.iter().position(|(known, _)| known == model).or(full) {
            Some(at) => self.0[at].1 = combine(self.0[at].1, counts, u64::saturating_add),
            None => self.0.push((model.to_owned(), counts)),
        }
    }

    fn add_all(&mut self, other: &Self) {
        for (model, counts) in &other.0 {
            self.add(model, *counts);
        }
    }

    fn sum(&self, is_wanted: impl Fn(&str) -> bool) -> Counts {
        let wanted = self.0.iter().filter(|(model, _)| is_wanted(model));
        wanted
            .fold(Counts::default(), |sum, (_, counts)| combine(sum, *counts, u64::saturating_add))
    }

    /// A gateway may answer under another name than was asked for, so no more is left than of all models together.
    fn without(&self, counted: &Self) -> Self {
        let mut room = combine(self.sum(|_| true), counted.sum(|_| true), u64::saturating_sub);
        let mut left = Self::default();
        for (model, stated) in &self.0 {
            let own = counted.sum(|other| model.contains(other) || other.contains(model.as_str()));
            let counts = combine(combine(*stated, own, u64::saturating_sub), room, u64::min);
            room = combine(room, counts, u64::saturating_sub);
            if counts != Counts::default() {
                left.add(model, counts);
            }
        }
        left
    }
}

/// What a transcript held at some time.
#[derive(Default)]
struct Scanned {
    lines: ByModel,
    /// The total, if the process had exited.
    stated: Option<ByModel>,
    origin: Option<String>,
}

fn scan_until(transcript: &Path, until: Option<Timestamp>) -> Scanned {
    let mut found = Scanned::default();
    let mut latest = Latest::default();
    let mut seen = Responses::default();
    scan(transcript, &["\"usage\"", "\"cost-state\""], |text| {
        let Ok(line) = serde_json::from_str::<TranscriptLine<'_>>(text) else {
            return ControlFlow::Continue(());
        };
        let ts = line.timestamp.as_ref().and_then(|ts| ts.parse::<Timestamp>().ok());
        if ts.zip(until).is_some_and(|(ts, until)| ts > until) {
            return ControlFlow::Break(());
        }
        match (&*line.kind, &line.message, &line.model_usage) {
            ("assistant", Some(message), _) => {
                latest.is_answered = true;
                let key = latest.key(&line, message, &stable_hash(&[text]).to_string(), &seen);
                for (usage, _) in counter::additions(message, &key, &mut seen) {
                    found.lines.add(usage.model.as_deref().unwrap_or_default(), counts_of(&usage));
                }
                found.stated = None;
                if let Some(origin) = line
                    .request_session_id
                    .as_deref()
                    .filter(|it| Some(*it) != line.session_id.as_deref())
                {
                    found.origin = Some(origin.to_owned());
                    found.lines = ByModel::default();
                }
            }
            ("cost-state", _, Some(total)) => found.stated = Some(ByModel::stated(total)),
            _ => {}
        }
        ControlFlow::Continue(())
    });
    found
}

/// What of Claude Code's own total is accounted for, apart from subagents.
#[derive(Default, Serialize, Deserialize)]
pub struct OwnTotal {
    /// False where an older release read the first lines.
    pub is_from_start: bool,
    counted: ByModel,
    /// The session that this one forks, until what that had spent is taken into account.
    pub origin: Option<String>,
    /// A hash of each subagent that the transcript has named.
    pub subagents: Vec<u64>,
    tier_and_region: (Option<String>, Option<String>),
}

impl OwnTotal {
    pub fn count(&mut self, usage: &Usage) {
        self.counted.add(usage.model.as_deref().unwrap_or_default(), counts_of(usage));
        if usage.aside.is_none() {
            self.tier_and_region = (usage.service_tier.clone(), usage.region.clone());
        }
    }

    /// What `model_usage` shows that no line has. `span` is from the transcript's first own line to its latest.
    pub fn remainder(
        &mut self,
        model_usage: &Value,
        transcript: &Path,
        span: [Option<Timestamp>; 2],
    ) -> Vec<Usage> {
        let [opened, now] = span;
        let stated = ByModel::stated(model_usage);
        if !std::mem::replace(&mut self.is_from_start, true) {
            let earlier = scan_until(transcript, now);
            self.counted = earlier.lines;
            self.origin = earlier.origin;
        }
        let mut is_inherited = false;
        if let Some(origin) = self.origin.take() {
            // A fork's total starts at its origin's. If that is not known, this total is only a starting point.
            let file = transcript.with_file_name(format!("{}.jsonl", origin.replace('/', "")));
            match opened.and_then(|opened| scan_until(&file, Some(opened)).stated) {
                Some(inherited) => self.counted.add_all(&inherited),
                None => is_inherited = true,
            }
        }
        let mut counted = self.counted.clone();
        if stated.without(&counted).0.is_empty() {
            return Vec::new();
        }
        let subagents = super::subagent_logs(transcript);
        // A subagent's file may yet turn up, and would then count twice.
        if subagents.len() < self.subagents.len() {
            return Vec::new();
        }
        for log in subagents {
            counted.add_all(&scan_until(&log, None).lines);
        }
        let left = stated.without(&counted);
        self.counted.add_all(&left);
        if is_inherited {
            return Vec::new();
        }
        let (service_tier, region) = &self.tier_and_region;
        let usage = |(model, counts): &(String, Counts)| Usage {
            aside: Some(true),
            // It sums several requests, so its size says nothing of long-context rates.
            context_tokens: Some(0),
            service_tier: if model.contains("haiku") { None } else { service_tier.clone() },
            region: region.clone(),
            ..usage_of(*counts, Some(model))
        };
        left.0.iter().map(usage).collect()
    }
}
