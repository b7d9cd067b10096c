//! Measures effort that led nowhere though it was no exact loop.
//!
//! Only counts are kept here. Whether a count is too high is the policy's to say.

use serde::{Deserialize, Serialize};

use super::calls::Call;
use super::push_bounded;
use super::tally::Tally;
use crate::model::event::Effect;
use crate::model::event::fingerprint::{are_alike, is_long, is_replacement};

const REMEMBERED: usize = 20;
const FRUITLESS_WINDOW: usize = 10;
/// Paging is progress up to here.
const USUAL_PAGES: u64 = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Waste {
    Fruitless,
    FailedEdits,
    UndoneEdits,
    Unparsable,
    Pages,
}

impl Waste {
    pub const ALL: [Self; 5] =
        [Self::Fruitless, Self::FailedEdits, Self::UndoneEdits, Self::Unparsable, Self::Pages];

    pub fn describe(self, tally: &Tally) -> String {
        let Tally { count, about, .. } = tally;
        match self {
            Self::Fruitless => {
                format!(
                    "{count} of the last {FRUITLESS_WINDOW} calls failed or told it nothing new, last `{about}`"
                )
            }
            Self::FailedEdits => {
                format!(
                    "{count} of the last {REMEMBERED} calls were edits that failed, last `{about}`"
                )
            }
            Self::UndoneEdits => {
                format!("`{about}` turned the same text back and forth {count} times")
            }
            Self::Unparsable => format!("{count} replies in a row held no call that could be run"),
            Self::Pages => {
                format!("{count} calls in a row paged through the same thing, last `{about}`")
            }
        }
    }

    /// Whether this much of it ends a stretch of progress.
    pub fn sets_back(self, count: u64) -> bool {
        match self {
            Self::Pages => count > USUAL_PAGES,
            Self::UndoneEdits => count > 1,
            _ => true,
        }
    }
}

/// An answered call, or a reply that should have held one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Try {
    seq: i64,
    action: Option<u64>,
    result: Option<u64>,
    has_slept: bool,
    /// It changed something in a way that was not tried before.
    is_new_edit: bool,
    /// What it brought each [`Waste`] to; zero for those that it is no case of.
    counts: [u64; Waste::ALL.len()],
}

impl Try {
    fn count(&self, waste: Waste) -> u64 {
        self.counts[waste as usize]
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct WasteWatch {
    attempts: Vec<Try>,
}

impl WasteWatch {
    /// Takes a call's answer. The verdict on it may come later, and then replaces this.
    pub fn observe(&mut self, call: &Call, result: Option<u64>, has_failed: bool) {
        let earlier = self
            .attempts
            .iter()
            .rposition(|it| it.seq == call.seq)
            .map(|at| self.attempts.remove(at));
        let result = earlier.and_then(|earlier| earlier.result).or(result);
        let mut attempt = Try { seq: call.seq, action: call.fingerprint, result, ..Try::default() };
        let is_edit = matches!(call.effect, Some(Effect::Artifact | Effect::MemoryWrite));
        attempt.has_slept = call.effect == Some(Effect::Sleep) && !has_failed;
        attempt.is_new_edit =
            is_edit && !has_failed && !self.attempts.iter().any(|it| is_same(it, &attempt));
        let is_waiting = attempt.has_slept
            || matches!(call.effect, Some(Effect::Poll | Effect::Wait))
            || self.attempts.last().is_some_and(|last| last.has_slept);
        if !is_waiting && self.is_fruitless(&attempt, call.effect, has_failed) {
            attempt.counts[Waste::Fruitless as usize] =
                1 + self.cases(Waste::Fruitless, FRUITLESS_WINDOW - 1);
        }
        if is_edit && has_failed {
            attempt.counts[Waste::FailedEdits as usize] =
                1 + self.cases(Waste::FailedEdits, REMEMBERED - 1);
        }
        let is_variant = |it: &Try| {
            it.action.zip(attempt.action).is_some_and(|(a, b)| a != b && are_alike(a, b))
        };
        if is_edit && !has_failed && attempt.action.is_some_and(is_replacement) {
            let same_text =
                self.attempts.iter().rfind(|it| is_variant(it) || it.action == attempt.action);
            let undone = same_text.filter(|it| is_variant(it) && it.count(Waste::FailedEdits) == 0);
            attempt.counts[Waste::UndoneEdits as usize] =
                undone.map_or(0, |it| 1 + it.count(Waste::UndoneEdits));
        } else if call.effect == Some(Effect::Context) && !has_failed {
            let page = self.attempts.last().filter(|last| is_variant(last));
            attempt.counts[Waste::Pages as usize] =
                page.map_or(0, |page| 1 + page.count(Waste::Pages).max(1));
        }
        push_bounded(&mut self.attempts, attempt, REMEMBERED);
    }

    pub fn observe_unparsable(&mut self, seq: i64) {
        let mut attempt = Try { seq, ..Try::default() };
        attempt.counts[Waste::Unparsable as usize] =
            1 + self.attempts.last().map_or(0, |it| it.count(Waste::Unparsable));
        push_bounded(&mut self.attempts, attempt, REMEMBERED);
    }

    fn is_fruitless(&self, attempt: &Try, effect: Option<Effect>, has_failed: bool) -> bool {
        let acts =
            matches!(effect, Some(Effect::Artifact | Effect::MemoryWrite | Effect::Outbound));
        let last_try =
            self.attempts.iter().rposition(|it| it.action.is_some() && it.action == attempt.action);
        if !acts && last_try.is_some_and(|at| self.attempts[at..].iter().any(|it| it.is_new_edit)) {
            return false;
        }
        let is_old_news = self.attempts.iter().any(|it| {
            if it.result != attempt.result {
                return false;
            }
            let Some(result) = attempt.result else {
                return false;
            };
            let is_alike = it.action.zip(attempt.action).is_some_and(|(a, b)| are_alike(a, b));
            // Different calls that succeed often share a short answer, such as `ok`.
            has_failed
                || is_same(it, attempt)
                || !acts && is_long(result)
                || effect == Some(Effect::Context) && is_alike
        });
        // The same call failing in a new way is a poll, or a step forward.
        is_old_news || has_failed && last_try.is_none()
    }

    fn cases(&self, waste: Waste, among: usize) -> u64 {
        self.attempts.iter().rev().take(among).filter(|it| it.count(waste) > 0).count() as u64
    }

    /// What the latest attempt brought `waste` to; zero if it is no case of it.
    pub fn latest(&self, waste: Waste) -> u64 {
        self.attempts.last().map_or(0, |attempt| attempt.count(waste))
    }

    /// The events behind [`Self::latest`].
    pub fn evidence(&self, waste: Waste) -> impl Iterator<Item = i64> {
        let cases = self.attempts.iter().filter(move |it| it.count(waste) > 0);
        let shown = (self.latest(waste) as usize).min(FRUITLESS_WINDOW);
        cases.clone().skip(cases.count().saturating_sub(shown)).map(|it| it.seq)
    }

    pub fn forgive(&mut self, waste: Waste) {
        for attempt in self.attempts.iter_mut() {
            attempt.counts[waste as usize] = 0;
        }
    }
}

fn is_same(earlier: &Try, attempt: &Try) -> bool {
    attempt.action.is_some() && (earlier.action, earlier.result) == (attempt.action, attempt.result)
}
