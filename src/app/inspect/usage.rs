//! What was spent, in groups.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::{Deserialize, Serialize};

use crate::app::context::Context;
use crate::config::Calendar;
use crate::error::Result;
use crate::model::event::{Quota, Timestamp, words};
use crate::model::health::{Share, Tokens};
use crate::store::{Account, Spending};

pub const UNKNOWN: &str = "(unknown)";
/// More levels than subagents are ever nested to.
const DEEPEST_NESTING: usize = 32;

words! {
    #[derive(Default)]
    Grouping { Session = "session", #[default] Day = "day", Model = "model", Project = "project", Agent = "agent" }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct UsageQuery {
    pub by: Grouping,
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
    pub calendar: Calendar,
}

#[derive(Serialize, Deserialize)]
pub struct UsageReport {
    pub by: Grouping,
    pub time_zone: String,
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
    pub rows: Vec<UsageRow>,
    pub total: Figures,
    /// The allowances whose window is still open.
    #[serde(skip_deserializing)]
    pub quotas: Vec<Quota>,
}

#[derive(Serialize, Deserialize)]
pub struct UsageRow {
    pub key: String,
    #[serde(flatten)]
    pub session: Option<SessionFacts>,
    #[serde(flatten)]
    pub figures: Figures,
}

#[derive(Serialize, Deserialize)]
pub struct SessionFacts {
    pub session_id: String,
    pub agent: Option<String>,
    pub project: Option<String>,
    pub title: Option<String>,
}

/// Named as in a snapshot's budget.
#[derive(Serialize, Deserialize)]
pub struct Figures {
    pub sessions: usize,
    pub model_responses: u64,
    pub input_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    pub cache_read_tokens: Option<u64>,
    pub cache_creation_tokens: Option<u64>,
    pub total_tokens: Option<u64>,
    pub processed_tokens: Option<u64>,
    pub cost_usd: Option<f64>,
    pub known_cost_usd: Option<f64>,
    pub cost_is_estimate: bool,
    pub unpriced_models: BTreeSet<String>,
    pub last_used_at: Option<Timestamp>,
}

#[derive(Default)]
struct Tally {
    share: Share,
    sessions: BTreeSet<i64>,
    unpriced: BTreeSet<String>,
    last_used_at: Option<Timestamp>,
}

impl Tally {
    fn add(&mut self, spending: &Spending<'_>, root: &Account) {
        self.share.add(&spending.share);
        self.sessions.insert(root.id);
        self.last_used_at = self.last_used_at.max(Some(spending.minute));
        if spending.share.has_unpriced {
            self.unpriced.insert(spending.model.unwrap_or(UNKNOWN).to_owned());
        }
    }

    fn into_figures(self) -> Figures {
        let tokens = self.share.tokens;
        Figures {
            sessions: self.sessions.len(),
            model_responses: self.share.responses,
            input_tokens: tokens.map(|tokens| tokens.input),
            output_tokens: tokens.map(|tokens| tokens.output),
            cache_read_tokens: tokens.map(|tokens| tokens.cache_read),
            cache_creation_tokens: tokens.map(|tokens| tokens.cache_creation),
            total_tokens: tokens.map(Tokens::total),
            processed_tokens: tokens.map(Tokens::processed),
            cost_usd: self.share.cost_usd(),
            known_cost_usd: self.share.known_cost.map(|cost| cost.usd()),
            cost_is_estimate: self.share.is_estimated,
            unpriced_models: self.unpriced,
            last_used_at: self.last_used_at,
        }
    }
}

/// Subagents count toward the session that started them.
pub fn usage(context: &Context, query: &UsageQuery) -> Result<UsageReport> {
    let store = &context.store;
    store.read(|| {
        let accounts = store.accounts()?;
        let by_id: HashMap<_, _> = accounts.iter().map(|account| (account.session_id.as_str(), account)).collect();
        let root_of = |account: &Account| {
            let parent = |child: &&Account| by_id.get(child.parent_id.as_deref()?).copied();
            std::iter::successors(by_id.get(account.session_id.as_str()).copied(), parent).take(DEEPEST_NESTING).last()
        };
        let roots: HashMap<_, _> =
            accounts.iter().filter_map(|account| Some((account.id, root_of(account)?))).collect();
        let mut projects = HashMap::new();
        for account in &accounts {
            if let Some(folder) = &account.cwd {
                projects.insert(account.id, store.site(folder)?.project);
            }
        }
        let (mut groups, mut total) = (BTreeMap::<String, Tally>::new(), Tally::default());
        let until = query.until.into_iter().chain(context.setup.fixed_now.map(|now| now.plus_millis(1))).min();
        let mut day = (None, String::new());
        store.each_spending(query.since, until, |spending| {
            let Some(root) = roots.get(&spending.account) else { return };
            let key = match query.by {
                Grouping::Session => &root.session_id,
                Grouping::Model => spending.model.unwrap_or(UNKNOWN),
                Grouping::Project => projects.get(&root.id).map_or(UNKNOWN, String::as_str),
                Grouping::Agent => root.agent.as_deref().unwrap_or(UNKNOWN),
                Grouping::Day => {
                    let date = query.calendar.day_of(spending.minute);
                    if day.0 != Some(date) {
                        day = (Some(date), date.to_string());
                    }
                    &day.1
                }
            };
            match groups.get_mut(key) {
                Some(tally) => tally,
                None => groups.entry(key.to_owned()).or_default(),
            }
            .add(&spending, root);
            total.add(&spending, root);
        })?;
        let row = |(key, tally): (String, Tally)| UsageRow {
            session: by_id
                .get(key.as_str())
                .filter(|_| query.by == Grouping::Session)
                .map(|root| facts(root, projects.get(&root.id))),
            key,
            figures: tally.into_figures(),
        };
        let mut rows: Vec<_> = groups.into_iter().map(row).collect();
        sort(&mut rows, query.by);
        Ok(UsageReport {
            by: query.by,
            time_zone: query.calendar.name(),
            since: query.since,
            until: query.until,
            rows,
            total: total.into_figures(),
            quotas: store.quotas()?.into_iter().filter(|quota| is_current(quota, context.now())).collect(),
        })
    })
}

fn facts(root: &Account, project: Option<&String>) -> SessionFacts {
    SessionFacts {
        session_id: root.session_id.clone(),
        agent: root.agent.clone(),
        project: project.cloned(),
        title: root.title.clone(),
    }
}

/// Days and sessions end with the latest; other groups start with the dearest.
fn sort(rows: &mut [UsageRow], by: Grouping) {
    let cost = |row: &UsageRow| row.figures.known_cost_usd.unwrap_or(0.0);
    match by {
        Grouping::Day => {}
        Grouping::Session => rows.sort_by_key(|row| row.figures.last_used_at),
        _ => rows.sort_by(|a, b| cost(b).total_cmp(&cost(a))),
    }
}

fn is_current(quota: &Quota, now: Timestamp) -> bool {
    let latest_reset = || Some(quota.seen_at.plus_millis(u64::from(quota.window_minutes?) * 60_000));
    quota.seen_at <= now && quota.resets_at.or_else(latest_reset).is_some_and(|reset| now < reset)
}
