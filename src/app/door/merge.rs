//! Makes one answer of several machines'. Each part is labelled here with its host, whatever it says of itself.

use std::cmp::Reverse;
use std::sync::Arc;

use super::{
    GetDigest, GetGlance, ListRequests, ListSessions, Query, RequestStatus, Search, SessionList,
};
use crate::app::inspect::{
    self, Digest, GetUsage, Glance, RequestView, SearchResults, UsageReport,
};

/// Each machine's answer with its name, which is None for this one.
pub type Parts<T> = Vec<(Option<String>, T)>;

pub trait Merge: Query<Answer: Send + 'static> + Clone + Send + 'static {
    const NEEDS_INDEX: bool = false;

    fn merge(&self, parts: Parts<Self::Answer>) -> Self::Answer;

    /// The hosts that its filter names. None is all.
    fn named_hosts(&self) -> &[String] {
        &[]
    }

    /// For a query that adds up spending, which must count once a log that two machines read.
    fn spending_filter(&mut self) -> Option<&mut inspect::Filter> {
        None
    }

    fn takes_host(&self, host: &str) -> bool {
        self.named_hosts().is_empty()
            || self.named_hosts().iter().any(|named| named.eq_ignore_ascii_case(host))
    }

    fn for_another_machine(&self) -> Self {
        self.clone()
    }
}

impl Merge for ListSessions {
    fn merge(&self, parts: Parts<SessionList>) -> SessionList {
        let mut sessions = Vec::new();
        let mut more = 0usize;
        let mut last_words = super::LastWords::default();
        for (host, part) in parts {
            more = more.saturating_add(part.more);
            last_words.extend(part.last_words.on(host.as_deref()));
            sessions.extend(
                part.sessions.into_iter().map(|health| Arc::new(health.on(host.as_deref()))),
            );
        }
        self.sort.apply(&mut sessions);
        more = more.saturating_add(
            sessions.split_off(sessions.len().min(self.limit.unwrap_or(usize::MAX))).len(),
        );
        SessionList {
            sessions: sessions.into_iter().map(Arc::unwrap_or_clone).collect(),
            more,
            last_words,
        }
    }

    fn named_hosts(&self) -> &[String] {
        &self.filter.hosts
    }
}

/// The pending requests, the longest waiting first, then those that have ended, the newest first.
pub fn place_in_queue(view: &RequestView) -> (bool, i64) {
    let has_ended = view.request.status != RequestStatus::Pending;
    let at = view.request.created_at.micros();
    (has_ended, if has_ended { at.saturating_neg() } else { at })
}

impl Merge for ListRequests {
    fn merge(&self, parts: Parts<Vec<RequestView>>) -> Vec<RequestView> {
        let is_several = parts.len() > 1;
        let mut all = Vec::new();
        for (host, views) in parts {
            all.extend(views.into_iter().map(|view| RequestView { host: host.clone(), ..view }));
        }
        if is_several {
            all.sort_by_key(place_in_queue);
        }
        all
    }
}

impl Merge for GetUsage {
    fn merge(&self, parts: Parts<UsageReport>) -> UsageReport {
        inspect::merge_usage(self, parts)
    }

    fn spending_filter(&mut self) -> Option<&mut inspect::Filter> {
        Some(&mut self.filter)
    }

    fn named_hosts(&self) -> &[String] {
        &self.filter.hosts
    }

    /// Its days are cut as they are here.
    fn for_another_machine(&self) -> Self {
        let mut asked = self.clone();
        asked.query.calendar = asked.query.calendar.portable();
        asked
    }
}

impl Merge for GetGlance {
    fn merge(&self, parts: Parts<Glance>) -> Glance {
        let mut parts = parts.into_iter().map(|(_, glance)| glance);
        let first = parts.next().unwrap_or_default();
        parts.fold(first, |sum, part| sum.plus(&part))
    }
}

impl Merge for GetDigest {
    fn merge(&self, parts: Parts<Digest>) -> Digest {
        let mut all = Digest {
            since: self.since,
            sessions: Vec::new(),
            known_cost_usd: None,
            cost_is_estimate: false,
            has_unpriced: false,
            cost_is_lower_bound: false,
        };
        for (host, part) in parts {
            all.sessions.extend(part.sessions.into_iter().map(|health| health.on(host.as_deref())));
            all.known_cost_usd = inspect::sum_known(all.known_cost_usd, part.known_cost_usd);
            all.cost_is_estimate |= part.cost_is_estimate;
            all.cost_is_lower_bound |= part.cost_is_lower_bound;
            all.has_unpriced |= part.has_unpriced;
        }
        all.sort();
        all
    }
}

impl Merge for Search {
    const NEEDS_INDEX: bool = true;

    fn merge(&self, parts: Parts<SearchResults>) -> SearchResults {
        let is_several = parts.len() > 1;
        let mut all = SearchResults::default();
        for (host, mut part) in parts {
            for conversation in &mut part.sessions {
                conversation.host.clone_from(&host);
            }
            for hit in
                part.hits.iter_mut().chain(part.sessions.iter_mut().flat_map(|it| &mut it.matches))
            {
                hit.host.clone_from(&host);
            }
            all.sessions.append(&mut part.sessions);
            all.hits.append(&mut part.hits);
            all.session_count = all.session_count.saturating_add(part.session_count);
            all.has_more |= part.has_more;
        }
        if is_several {
            all.sessions.sort_by(|a, b| {
                b.relevance.total_cmp(&a.relevance).then(b.last_active_at.cmp(&a.last_active_at))
            });
            all.hits.sort_by_key(|hit| Reverse(hit.ts));
        }
        all.has_more |= all.hits.len() > self.limit;
        all.sessions.truncate(self.limit);
        all.hits.truncate(self.limit);
        all
    }

    fn named_hosts(&self) -> &[String] {
        &self.filter.hosts
    }
}
