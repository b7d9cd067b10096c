//! Long lists, a page at a time.

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::store::Place;

/// How many rows are fetched at a time.
const STRIDE: u32 = 256;

#[derive(Serialize, Deserialize)]
pub struct PageRequest {
    pub after: Option<Place>,
    pub limit: usize,
}

#[derive(Serialize, Deserialize)]
pub struct Page<T> {
    pub items: Vec<T>,
    /// None on the last page.
    pub next: Option<Place>,
}

impl PageRequest {
    /// Reads `rows` until `keep` has filled a page.
    pub fn fill<R, T>(
        &self,
        rows: impl Fn(Place, u32) -> Result<Vec<(Place, R)>>,
        mut keep: impl FnMut(R) -> Result<Option<T>>,
    ) -> Result<Page<T>> {
        let mut items = Vec::new();
        let mut from = self.after.unwrap_or(Place::TOP);
        loop {
            let found = rows(from, STRIDE)?;
            if found.is_empty() {
                return Ok(Page { items, next: None });
            }
            for (place, row) in found {
                match keep(row)? {
                    Some(_) if items.len() == self.limit => {
                        return Ok(Page { items, next: Some(from) });
                    }
                    kept => items.extend(kept),
                }
                from = place;
            }
        }
    }

    /// A page of a list whose `number` falls.
    pub fn of_numbered<T>(&self, mut items: Vec<T>, number: impl Fn(&T) -> i64) -> Page<T> {
        items.retain(|item| number(item) < self.after.unwrap_or(Place::TOP).1);
        let has_more = items.len() > self.limit;
        items.truncate(self.limit);
        let next = if has_more { items.last().map(|last| Place(0, number(last))) } else { None };
        Page { next, items }
    }

    /// A page of a ranking, in which an item has nothing but its position to go by.
    pub fn of_ranked<T>(&self, items: Vec<T>) -> Page<T> {
        let Page { items, next } =
            self.of_numbered((0i64..).zip(items).collect(), |(rank, _)| -rank);
        Page { items: items.into_iter().map(|(_, item)| item).collect(), next }
    }
}
