//! Which of a session's breaches have yet to be acted on.

use crate::model::health::{Breach, HoldState};
use crate::model::policy::{Action, Setting};

#[derive(Default)]
pub struct Due {
    pub warnings: Vec<Breach>,
    pub stops: Vec<Breach>,
}

impl Due {
    /// A session that cannot be held is only ever warned about.
    pub fn of<'a>(
        breaches: impl IntoIterator<Item = &'a Breach>,
        hold_state: &HoldState,
        can_hold: bool,
    ) -> Self {
        let mut due = Self::default();
        if hold_state.stop().is_some() {
            return due;
        }
        for breach in breaches {
            if can_hold && breach.action > Action::Warn {
                due.stops.push(breach.clone());
            } else if !hold_state.warned.contains(&breach.episode()) {
                due.warnings.push(breach.clone());
            }
        }
        // The score only follows from other breaches.
        for breaches in [&mut due.warnings, &mut due.stops] {
            if summarise(breaches).is_empty() {
                breaches.clear();
            }
        }
        due
    }

    pub fn is_nothing(&self) -> bool {
        self.warnings.is_empty() && self.stops.is_empty()
    }

    pub fn stops(&self) -> bool {
        !self.stops.is_empty()
    }
}

pub fn summarise(breaches: &[Breach]) -> String {
    let telling = breaches.iter().filter(|breach| breach.code.setting() != Setting::MinScore);
    telling.map(|breach| breach.detail.as_str()).collect::<Vec<_>>().join(" ")
}
