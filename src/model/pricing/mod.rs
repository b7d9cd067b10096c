//! List prices and context windows. Pure: one table is built in, and a newer one and overrides are passed in.

mod family;
pub mod genai;
mod local;
mod name;
mod rates;
mod table;
#[cfg(test)]
mod tests;

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use self::name::Name;
pub use self::name::is_name_of;
pub use self::rates::{Money, Rates};
use self::table::RateRow;
pub use self::table::Table;
use crate::model::event::payload::Usage;
use crate::model::event::{Timestamp, stable_hash};

/// What a fast or priority tier costs where the table has no row for it.
const FAST_PREMIUM: f64 = 2.0;
/// What it costs to confine a request to one region.
const REGION_PREMIUM: f64 = 1.1;
/// Names come from outside, so what is remembered of them is bounded.
const MOST_REMEMBERED: usize = 1000;

#[derive(Debug)]
pub struct Prices {
    /// The newest first.
    tables: Vec<Table>,
    overrides: BTreeMap<String, Rates>,
    /// The tables are searched once per model, so a short-lived hook never parses all of them.
    looked_up: RefCell<HashMap<String, Arc<Listing>>>,
}

/// All that is known of one model's price.
#[derive(Debug)]
struct Listing {
    rows: Vec<RateRow>,
    /// The rows of each provider that sells it at a price of its own.
    resold: BTreeMap<String, Vec<RateRow>>,
    /// For a model with no rows, those of each current model of its family.
    relatives: Vec<Vec<RateRow>>,
    is_regional: bool,
    /// The user gave it a price, which holds wherever it runs.
    is_overridden: bool,
}

impl Default for Prices {
    fn default() -> Self {
        Self::new(&BTreeMap::new())
    }
}

impl Prices {
    pub fn new(overrides: &BTreeMap<String, Rates>) -> Self {
        let overrides =
            overrides.iter().map(|(name, rates)| (Name::read(name).plain, rates.clone())).collect();
        Self { tables: vec![Table::BUILT_IN], overrides, looked_up: RefCell::default() }
    }

    /// Adds the table that `sb prices update` saved. Where both have a model, the newer table prices it.
    pub fn with_update(mut self, saved: Option<String>) -> Self {
        if let Some(table) = saved.map(Table::from) {
            let place = usize::from(table.listed_on() < self.listed_on());
            self.tables.insert(place, table);
        }
        self
    }

    /// The day of the newest figures.
    pub fn listed_on(&self) -> Timestamp {
        self.tables.first().map(Table::listed_on).unwrap_or_default()
    }

    /// Changes when any price does, so that costs worked out earlier can be worked out again.
    pub fn revision(&self) -> u64 {
        let overrides = serde_json::to_string(&self.overrides).unwrap_or_default();
        stable_hash(&Vec::from_iter(
            self.tables.iter().map(Table::text).chain([overrides.as_str()]),
        ))
    }

    /// None for a model with no known price.
    pub fn cost(&self, model: &str, at: Timestamp, usage: &Usage) -> Option<Money> {
        let listing = self.listing(model);
        if !listing.is_overridden && local::is_local(usage.provider.as_deref(), model) {
            return Some(Money::default());
        }
        // A gateway may name the provider before the model instead.
        let mut providers = usage
            .provider
            .as_deref()
            .into_iter()
            .chain(model.split_once('/').map(|(prefix, _)| prefix));
        let resold = providers.find_map(|provider| listing.rows_of(provider));
        listing.cost_by(resold.unwrap_or(&listing.rows), at, usage)
    }

    /// For a model with no price: the most that a current model of its family would cost. None if it has no family.
    pub fn assumed_cost(&self, model: &str, at: Timestamp, usage: &Usage) -> Option<Money> {
        let listing = self.listing(model);
        listing.relatives.iter().filter_map(|rows| listing.cost_by(rows, at, usage)).max()
    }

    /// The largest window that the model is sold with.
    pub fn context_window(&self, model: &str) -> Option<u64> {
        self.listing(model).rows.first()?.rates.context_window
    }

    fn listing(&self, model: &str) -> Arc<Listing> {
        let mut looked_up = self.looked_up.borrow_mut();
        if let Some(listing) = looked_up.get(model) {
            return Arc::clone(listing);
        }
        let name = Name::read(model);
        let rows = self.rows(&name);
        let relatives = if rows.is_empty() { self.relatives(&name) } else { Vec::new() };
        let is_overridden = name.spellings().iter().any(|name| self.overrides.contains_key(*name));
        let resold =
            if is_overridden || name.is_free { BTreeMap::new() } else { self.resold(&name) };
        let listing = Arc::new(Listing {
            rows,
            resold,
            relatives,
            is_regional: name.is_regional,
            is_overridden,
        });
        if looked_up.len() >= MOST_REMEMBERED {
            looked_up.clear();
        }
        looked_up.insert(model.to_owned(), Arc::clone(&listing));
        listing
    }

    fn listed(&self, name: &str) -> Option<Vec<RateRow>> {
        let for_all = |table: &Table| {
            let rows = table.rows(name).into_iter().filter(|(provider, _)| provider.is_none());
            Vec::from_iter(rows.map(|(_, row)| row))
        };
        self.tables.iter().map(for_all).find(|rows| !rows.is_empty())
    }

    /// From the first table that has the model.
    fn resold(&self, name: &Name) -> BTreeMap<String, Vec<RateRow>> {
        let spellings = name.spellings();
        let mut found =
            spellings.iter().flat_map(|name| self.tables.iter().map(|table| table.rows(name)));
        let mut resold = BTreeMap::<_, Vec<_>>::new();
        for (provider, row) in found.find(|rows| !rows.is_empty()).unwrap_or_default() {
            if let Some(provider) = provider {
                resold.entry(provider.to_owned()).or_default().push(row);
            }
        }
        resold
    }

    /// Only a whole name matches, with or without its date: a similar name may cost far more.
    fn rows(&self, name: &Name) -> Vec<RateRow> {
        let spellings = name.spellings();
        // Google sells some models only as previews, and its own apps leave that word out.
        let as_preview = || {
            if name.plain.starts_with("gemini-") {
                self.listed(&format!("{}-preview", name.plain))
            } else {
                None
            }
        };
        let listed = spellings
            .iter()
            .find_map(|name| self.listed(name))
            .or_else(as_preview)
            .unwrap_or_default();
        let mut rates = match spellings.iter().find_map(|name| self.overrides.get(*name)) {
            _ if name.is_free => Rates::default(),
            Some(rates) => rates.clone(),
            None => return listed,
        };
        rates.context_window =
            rates.context_window.or_else(|| listed.first()?.rates.context_window);
        vec![RateRow { rates, ..RateRow::default() }]
    }

    fn relatives(&self, name: &Name) -> Vec<Vec<RateRow>> {
        let listed = self.tables.iter().flat_map(Table::models);
        family::current_relatives(&name.plain, listed)
            .into_iter()
            .filter_map(|name| self.listed(name))
            .collect()
    }
}

impl Listing {
    /// Agents spell a provider in their own ways, such as `togetherai` or `fireworks-ai`.
    fn rows_of(&self, provider: &str) -> Option<&Vec<RateRow>> {
        let is_named = |listed: &str| {
            provider.get(..listed.len()).is_some_and(|start| start.eq_ignore_ascii_case(listed))
        };
        self.resold.iter().find(|(listed, _)| is_named(listed)).map(|(_, rows)| rows)
    }

    fn cost_by(&self, rows: &[RateRow], at: Timestamp, usage: &Usage) -> Option<Money> {
        let at = at.max(Timestamp::default());
        let prompt = usage.billed_prompt_tokens().max(1);
        let row_of = |tier: &str| {
            // The standard tier has no name, and `memcmp` can be very slow on two empty strings.
            let applying = rows.iter().filter(|row| {
                row.tier.bytes().eq(tier.bytes()) && row.applies_at(at) && row.above < prompt
            });
            applying.max_by_key(|row| (row.hours.is_some(), row.from, row.above))
        };
        let tier = table::tier_name(usage.service_tier.as_deref().unwrap_or_default());
        let (row, mut premium) = match row_of(&tier) {
            Some(row) => (row, 1.0),
            None if tier.ends_with(table::FAST) => (row_of(table::STANDARD)?, FAST_PREMIUM),
            None => (row_of(table::STANDARD)?, 1.0),
        };
        if self.is_regional {
            premium *= row.regional_premium.unwrap_or(1.0);
        } else if usage.region.is_some() {
            premium *= REGION_PREMIUM;
        }
        Some(row.rates.cost(usage, premium))
    }
}
