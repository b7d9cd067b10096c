//! Keeps symptoms for the present and for the whole history, and notices progress.

use serde::{Deserialize, Serialize};

use crate::model::event::payload::{Diagnostic, LoopReport, Note};
use crate::model::health::Rule;
use crate::model::health::loops::{LoopWatch, Repeated};
use crate::model::health::symptoms::Symptoms;
use crate::model::health::tally::Tally;
use crate::model::health::waste::{Waste, WasteWatch};
use crate::model::text::one_line;

/// This many successful calls in a row, each with a new result, clear the flags about behaviour.
const STRETCH_OF_PROGRESS: u32 = 5;
const SHORTEST_PLAN: usize = 12;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Signs {
    /// Since the last stretch of progress or prompt.
    pub present: Symptoms,
    /// Since the start; only an approval clears anything here.
    pub history: Symptoms,
    /// The worst of what has been cleared from `present`.
    pub cleared: Symptoms,
    pub loops: LoopWatch,
    pub waste: WasteWatch,
    /// How many times `present` was cleared, which numbers its episodes.
    pub fresh_starts: u64,
    pub has_evidence: bool,
    /// The agent's own events, less heartbeats and streamed chunks.
    pub events: u64,
    /// Those since the last evidence or prompt.
    pub events_since_evidence: u64,
    /// Those since the start or the last approval of this rule, while there is no evidence at all.
    pub events_before_any_evidence: u64,
    pub last_event_seq: i64,
    /// The highest that these ever were, though they may have fallen since.
    pub most_events_without_evidence: u64,
    pub fullest_context: Option<f64>,
    pub was_forgiven: bool,
    /// Fingerprints of this turn's prompt and of its latest answer.
    pub prompt: Option<u64>,
    pub answer: Option<u64>,
    good_calls: u32,
}

impl Signs {
    pub fn both(&mut self) -> [&mut Symptoms; 2] {
        [&mut self.present, &mut self.history]
    }

    /// Records trouble, which also ends any stretch of progress.
    pub fn set_back(&mut self, record: impl Fn(&mut Symptoms)) {
        self.good_calls = 0;
        self.both().into_iter().for_each(record);
    }

    /// SecondBrain's rules, which go by the whole history, know no such loop.
    pub fn note_idling(&mut self, of: Repeated, hash: u64, seq: i64) {
        let repetition = self.loops.observe_idling(of, hash, seq);
        self.present.idling.keep_stronger(&repetition);
    }

    pub fn count_event(&mut self, seq: i64) {
        self.events += 1;
        self.events_since_evidence += 1;
        self.events_before_any_evidence += u64::from(!self.has_evidence);
        self.last_event_seq = seq;
        let without = self.events_since_evidence.max(self.events_before_any_evidence);
        self.most_events_without_evidence = self.most_events_without_evidence.max(without);
    }

    pub fn note_context(&mut self) {
        for reading in [self.present.context, self.history.context] {
            if !reading.is_guessed && reading.percent > self.fullest_context {
                self.fullest_context = reading.percent;
            }
        }
    }

    pub fn see_evidence(&mut self) {
        self.has_evidence = true;
        self.events_since_evidence = 0;
        self.events_before_any_evidence = 0;
    }

    pub fn see_progress(&mut self) {
        self.good_calls += 1;
        self.loops.end_idling();
        if self.good_calls >= 2 {
            self.present.failures_unmended = 0;
        }
        if self.good_calls >= STRETCH_OF_PROGRESS {
            // Slow calls can succeed, so only their own passing clears what is known of latency.
            let latencies = self.present.latencies.clone();
            self.clear();
            for latency in &latencies {
                self.present.add_latency(latency);
            }
        }
    }

    /// A new prompt: what went before no longer describes the present.
    pub fn start_afresh(&mut self) {
        self.clear();
        (self.loops, self.waste) = Default::default();
        self.events_since_evidence = 0;
    }

    fn clear(&mut self) {
        self.cleared.keep_worst(&self.present);
        self.present.clear_behaviour();
        self.fresh_starts += 1;
        self.good_calls = 0;
    }

    pub fn forgive(&mut self, rule: Rule) {
        self.was_forgiven = true;
        self.cleared.keep_worst(&self.present);
        for symptoms in self.both() {
            symptoms.forgive(rule);
        }
        match rule {
            // The calls of an approved loop must not come back as a breach of another name.
            Rule::Loop => {
                self.loops = LoopWatch::default();
                self.waste.forgive(Waste::Fruitless);
            }
            Rule::NoEvidence => {
                self.events_since_evidence = 0;
                self.events_before_any_evidence = 0;
            }
            _ => {
                if let Some(waste) = rule.waste() {
                    self.waste.forgive(waste);
                }
            }
        }
    }

    /// Records the waste that the latest attempt was a case of. `about` names that attempt.
    pub fn note_waste(&mut self, about: impl Fn() -> String) {
        for waste in Waste::ALL {
            let count = self.waste.latest(waste);
            if count > 0 && waste.sets_back(count) {
                self.good_calls = 0;
            }
            for symptoms in [&mut self.present, &mut self.history] {
                let tally = &mut symptoms.waste[waste as usize];
                if count > tally.count {
                    *tally = Tally {
                        count,
                        evidence: self.waste.evidence(waste).collect(),
                        about: about(),
                    };
                }
            }
        }
    }

    pub fn report_loop(&mut self, report: &LoopReport, seq: i64) {
        let is_blocked =
            report.status.as_deref().is_some_and(|status| status.eq_ignore_ascii_case("blocked"));
        let reason = one_line(report.reason.as_deref().unwrap_or_default(), 120);
        self.set_back(|symptoms| {
            symptoms.reported_loops.add(seq, &reason);
            symptoms.is_loop_blocked = is_blocked;
        });
    }

    pub fn report_provider(&mut self, diagnostic: &Diagnostic, seq: i64) {
        const HEALTHY: &[&str] = &["", "ok", "ready", "healthy", "completed", "success"];
        let status = diagnostic.status.as_deref().unwrap_or_default().trim().to_lowercase();
        if HEALTHY.contains(&status.as_str()) {
            return self
                .both()
                .into_iter()
                .for_each(|symptoms| symptoms.add_provider_sign(seq, None));
        }
        let trouble = one_line(diagnostic.reason.as_deref().unwrap_or(&status), 120);
        self.set_back(|symptoms| symptoms.add_provider_sign(seq, Some(trouble.clone())));
    }

    pub fn announce_plan(&mut self, note: &Note, seq: i64) {
        const KEYS: &[&str] =
            &["plan", "summary_text", "description", "step", "action", "message", "goal", "title"];
        let texts = KEYS.iter().filter_map(|key| note.key(key)).chain(note.text.as_deref());
        let mut normalised = texts.map(|text| one_line(text, 600).to_lowercase());
        if let Some(plan) = normalised.find(|text| text.chars().count() >= SHORTEST_PLAN) {
            for symptoms in self.both() {
                symptoms.add_plan(&plan, seq);
            }
        }
    }
}
