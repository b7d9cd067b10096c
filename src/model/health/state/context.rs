//! The part of the fold that follows how full the context is.

use serde::{Deserialize, Serialize};

use super::State;
use crate::model::event::payload::{Compaction, ContextWarning, SessionInfo, Usage};
use crate::model::health::loops::Repeated;
use crate::model::health::symptoms::ContextReading;
use crate::model::health::tally::Tally;
use crate::model::pricing::Prices;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Windows {
    stated: Option<u64>,
    assumed: Option<u64>,
}

impl Windows {
    pub fn learn(&mut self, info: &SessionInfo) {
        self.stated = info.context_window.or(self.stated);
        self.assumed = info.assumed_context_window.or(self.assumed);
    }
}

fn reading(tokens: Option<u64>, window: Option<u64>, is_guessed: bool, seq: i64) -> ContextReading {
    let share =
        |(tokens, window): (u64, u64)| (tokens as f64 / window as f64 * 1e4).round() / 100.0;
    let window = window.filter(|window| *window > 0);
    ContextReading { tokens, window, percent: tokens.zip(window).map(share), is_guessed, seq }
}

impl State {
    /// The window that the agent itself stated, if it has.
    pub fn stated_context_window(&self) -> Option<u64> {
        self.windows.stated
    }

    /// Context in use is the whole prompt of the latest response.
    pub(super) fn read_context(&mut self, usage: &Usage, seq: i64, prices: &Prices) {
        let tokens = usage.prompt_tokens();
        let listed = self.about.model.as_deref().and_then(|model| prices.context_window(model));
        // A guess that the prompt has outgrown is wrong.
        let guessed =
            [self.windows.assumed, listed].into_iter().flatten().find(|window| *window >= tokens);
        let stated = self.windows.stated;
        // What an agent says of its own context is better than what its usage suggests.
        let has_own_reading = self.signs.present.context_warnings.count > 0
            && self.signs.present.context.percent.is_some();
        if tokens > 0 && !has_own_reading {
            self.signs.present.context =
                reading(Some(tokens), stated.or(guessed), stated.is_none(), seq);
            if stated.is_some() {
                self.signs.history.context = self.signs.present.context;
            }
        }
    }

    /// The agent stated its window after its prompt was counted.
    pub(super) fn restate_context(&mut self) {
        let known = self.signs.present.context;
        if self.windows.stated.is_some()
            && known.tokens.is_some()
            && self.signs.present.context_warnings.count == 0
        {
            self.signs.present.context =
                reading(known.tokens, self.windows.stated, false, known.seq);
        }
    }

    pub(super) fn warn_of_context(&mut self, warning: &ContextWarning, seq: i64) {
        self.trail.context_warnings += 1;
        let mut stated = reading(warning.tokens_used, warning.budget_tokens, false, seq);
        stated.percent = warning.usage_pct.or(stated.percent);
        for symptoms in self.signs.both() {
            symptoms.context_warnings.add(seq, "");
            if stated.percent.is_some() {
                symptoms.context = stated;
            }
        }
    }

    pub(super) fn compact(&mut self, compaction: &Compaction, seq: i64) {
        self.trail.context_warnings += 1;
        self.trail.compactions += 1;
        if self.is_ours() {
            self.signs.note_idling(Repeated::Compaction, 0, seq);
        }
        let signs = &mut self.signs;
        signs.history.context_warnings.add(seq, "");
        signs.cleared.keep_worst_context(&signs.present);
        let before = signs.present.context;
        signs.present.context =
            reading(compaction.tokens_after, before.window, before.is_guessed, seq);
        signs.present.context_warnings = Tally::default();
    }
}
