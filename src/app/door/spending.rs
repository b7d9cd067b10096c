//! What a period cost, beside the period before, the caps and what could have been saved.

use serde::{Deserialize, Serialize};

use super::{Call, Merge, Parts, Query};
use crate::app::inspect::{self, CapUse, GetSpending, PeriodReport, Saving};
use crate::error::Result;
use crate::model::event::Timestamp;

impl Query for GetSpending {
    type Answer = PeriodReport;

    fn answer(self, call: &Call<'_>) -> Result<PeriodReport> {
        call.read(|context| self.read(context))
    }
}

impl Merge for GetSpending {
    fn merge(&self, parts: Parts<PeriodReport>) -> PeriodReport {
        self.merge_parts(parts)
    }

    fn spending_filter(&mut self) -> Option<&mut inspect::Filter> {
        Some(&mut self.filter)
    }

    /// Its days are cut as they are here.
    fn for_another_machine(&self) -> Self {
        let mut asked = self.clone();
        asked.span.calendar = asked.span.calendar.portable();
        asked
    }
}

/// The cache misses of a period, summed by cause. It takes longer than the rest.
#[derive(Clone, Serialize, Deserialize)]
pub struct GetSavings(pub GetSpending);

impl Query for GetSavings {
    type Answer = Vec<Saving>;

    fn answer(self, call: &Call<'_>) -> Result<Vec<Saving>> {
        inspect::savings(call.context()?, &self.0, &|| call.is_wanted())
    }
}

impl Merge for GetSavings {
    fn merge(&self, parts: Parts<Vec<Saving>>) -> Vec<Saving> {
        let mut savings = Vec::new();
        for saving in parts.into_iter().flat_map(|(_, part)| part) {
            inspect::add_saving(&mut savings, saving);
        }
        savings
    }

    fn spending_filter(&mut self) -> Option<&mut inspect::Filter> {
        Some(&mut self.0.filter)
    }
}

/// The latest minute in which anything was used.
#[derive(Clone, Serialize, Deserialize)]
pub struct GetLastUse;

impl Query for GetLastUse {
    type Answer = Option<Timestamp>;

    fn answer(self, call: &Call<'_>) -> Result<Option<Timestamp>> {
        let context = call.context()?;
        context.store.last_use(context.now())
    }
}

impl Merge for GetLastUse {
    fn merge(&self, parts: Parts<Option<Timestamp>>) -> Option<Timestamp> {
        parts.into_iter().filter_map(|(_, at)| at).max()
    }
}

/// The caps of the default policy, for just after a report of usage.
#[derive(Serialize, Deserialize)]
pub struct GetCaps;

impl Query for GetCaps {
    type Answer = Vec<CapUse>;

    fn answer(self, call: &Call<'_>) -> Result<Vec<CapUse>> {
        inspect::caps(call.context()?)
    }
}
