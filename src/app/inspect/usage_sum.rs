//! Adds up several machines' usage reports.

use std::collections::BTreeMap;

use super::glance::sum_known;
use super::usage::{Figures, GetUsage, Grouping, UsageReport, UsageRow};

impl Figures {
    pub fn add(&mut self, other: &Self) {
        let count =
            |a: Option<u64>, b: Option<u64>| a.into_iter().chain(b).reduce(u64::saturating_add);
        let lacks_cost = |it: &Self| it.cost_usd.is_none() && it.sessions > 0;
        let is_cost_unknown = lacks_cost(self) || lacks_cost(other);
        self.cost_usd =
            if is_cost_unknown { None } else { sum_known(self.cost_usd, other.cost_usd) };
        self.known_cost_usd = sum_known(self.known_cost_usd, other.known_cost_usd);
        self.sessions = self.sessions.saturating_add(other.sessions);
        self.model_responses = self.model_responses.saturating_add(other.model_responses);
        self.input_tokens = count(self.input_tokens, other.input_tokens);
        self.output_tokens = count(self.output_tokens, other.output_tokens);
        self.cache_read_tokens = count(self.cache_read_tokens, other.cache_read_tokens);
        self.cache_creation_tokens = count(self.cache_creation_tokens, other.cache_creation_tokens);
        self.total_tokens = count(self.total_tokens, other.total_tokens);
        self.processed_tokens = count(self.processed_tokens, other.processed_tokens);
        self.cost_is_estimate |= other.cost_is_estimate;
        self.cost_is_lower_bound |= other.cost_is_lower_bound;
        self.unpriced_models.extend(other.unpriced_models.iter().cloned());
        self.last_used_at = self.last_used_at.max(other.last_used_at);
    }
}

/// `parts` has each report with its host, which is None for this machine.
pub fn merge_usage(asked: &GetUsage, mut parts: Vec<(Option<String>, UsageReport)>) -> UsageReport {
    if let [(None, _)] = parts[..] {
        return parts.remove(0).1;
    }
    let query = &asked.query;
    let then_by = asked.then_by;
    let mut total = Figures::default();
    let mut quotas = Vec::new();
    let mut groups = BTreeMap::<
        (String, Option<String>),
        BTreeMap<(Option<String>, Option<String>), UsageRow>,
    >::new();
    for (host, report) in parts {
        total.add(&report.total);
        super::allowances::keep_latest(&mut quotas, &report.quotas);
        // Equal ids on two machines are two sessions.
        let own =
            |by: Option<Grouping>| if by == Some(Grouping::Session) { host.clone() } else { None };
        for mut row in report.rows {
            if let Some(host) = &host {
                row.key = if query.by == Grouping::Host { host.clone() } else { row.key };
                row.subkey =
                    if then_by == Some(Grouping::Host) { Some(host.clone()) } else { row.subkey };
            }
            if let Some(session) = &mut row.session {
                session.host.clone_from(&host);
            }
            let group = groups.entry((row.key.clone(), own(Some(query.by)))).or_default();
            let place = (row.subkey.clone(), own(then_by));
            match group.get_mut(&place) {
                Some(known) => known.figures.add(&row.figures),
                None => drop(group.insert(place, row)),
            }
        }
    }
    let mut groups =
        Vec::from_iter(groups.into_values().map(|group| Vec::from_iter(group.into_values())));
    for group in &mut groups {
        group.sort_by_cached_key(|row| {
            then_by.map(|by| place(asked, by, std::slice::from_ref(row)))
        });
    }
    groups.sort_by_cached_key(|group| place(asked, query.by, group));
    let rows = groups.into_iter().flatten().collect();
    UsageReport {
        by: query.by,
        then_by,
        time_zone: query.calendar.name(),
        since: query.since,
        until: query.until,
        rows,
        total,
        quotas,
    }
}

/// As in one machine's report: times and sessions end with the latest, and other groups start with the dearest.
fn place(asked: &GetUsage, by: Grouping, rows: &[UsageRow]) -> i64 {
    let figures = rows.iter().map(|row| &row.figures);
    match by {
        _ if by.is_time() && !asked.dearest_first => 0,
        Grouping::Session if !asked.dearest_first => {
            figures.filter_map(|it| it.last_used_at).max().map_or(0, |at| at.micros())
        }
        _ => (figures.filter_map(|it| it.known_cost_usd).sum::<f64>() * -1e9) as i64,
    }
}
