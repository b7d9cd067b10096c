//! The built-in price table, `data/prices.csv`.

use super::{Rates, Tier};
use crate::model::event::Timestamp;

pub const TEXT: &str = include_str!("../../../data/prices.csv");

fn rows() -> impl Iterator<Item = (&'static str, &'static str)> {
    TEXT.lines().filter(|line| !line.starts_with('#')).filter_map(|line| line.split_once(','))
}

/// The day on which the figures were taken, which the first line states.
pub fn listed_on() -> Timestamp {
    let day = TEXT.split_once("as of ").and_then(|(_, rest)| rest.get(.."2026-01-01".len()));
    format!("{}T00:00:00Z", day.unwrap_or_default()).parse().unwrap_or_default()
}

pub fn tiers(model: &str) -> Vec<Tier> {
    let own = rows().filter(|(names, _)| names.split(' ').any(|name| name == model));
    own.filter_map(|(_, cells)| tier(cells)).collect()
}

fn tier(cells: &str) -> Option<Tier> {
    let cells: Vec<_> = cells.split(',').collect();
    let [window, from, above, input, output, read, write, write_1h, search] = cells[..] else {
        return None;
    };
    Some(Tier {
        from: format!("{from}T00:00:00Z").parse().unwrap_or_default(),
        above: above.parse().unwrap_or(0),
        rates: Rates {
            input: input.parse().ok()?,
            output: output.parse().ok()?,
            cache_read: read.parse().ok(),
            cache_write: write.parse().ok(),
            cache_write_1h: write_1h.parse().ok(),
            web_search: search.parse().ok(),
            context_window: window.parse().ok(),
        },
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_row_parses() {
        assert!(super::listed_on().day() > 20_000);
        assert!(super::rows().count() > 100);
        assert!(super::rows().all(|(_, cells)| super::tier(cells).is_some()));
    }
}
