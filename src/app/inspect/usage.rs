//! What was spent, in groups.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::RangeInclusive;

use chrono::NaiveDate;
use serde::{Deserialize, Serialize};

use super::allowances::{Allowance, allowances};
use super::by_tool::{self, NOT_ITEMISED, Taken};
use super::filter::{Filter, project_of};
use crate::app::context::Context;
use crate::app::remote::LOCAL;
use crate::config::Calendar;
use crate::error::Result;
use crate::model::event::payload::SessionInfo;
use crate::model::event::{Timestamp, words};
use crate::model::health::{Share, Tokens};
use crate::model::policy::Cap;
use crate::store::{Account, SessionKey, Spending};

pub const UNKNOWN: &str = "(unknown)";
/// More levels than subagents are ever nested to.
const DEEPEST_NESTING: usize = 32;

words! {
    #[derive(Default)]
    Grouping {
        Session = "session", #[default] Day = "day", Week = "week", Month = "month", Model = "model",
        Project = "project", Branch = "branch", Tool = "tool", Agent = "agent", Host = "host",
    }
}

impl Grouping {
    pub fn is_time(self) -> bool {
        matches!(self, Self::Day | Self::Week | Self::Month)
    }

    /// A week goes by its Monday.
    pub fn key_of_day(self, day: NaiveDate) -> String {
        match self {
            Self::Week => Cap::Weekly.first_day(day).to_string(),
            Self::Month => day.format("%Y-%m").to_string(),
            _ => day.to_string(),
        }
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct UsageQuery {
    pub by: Grouping,
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
    pub calendar: Calendar,
}

/// A usage query with the rest that a report can ask.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct GetUsage {
    pub query: UsageQuery,
    /// Each group is split by this.
    pub then_by: Option<Grouping>,
    /// Its agents, projects and branches count.
    pub filter: Filter,
    pub dearest_first: bool,
}

impl GetUsage {
    fn is_by(&self, by: Grouping) -> bool {
        self.query.by == by || self.then_by == Some(by)
    }

    pub fn is_by_tool(&self) -> bool {
        self.is_by(Grouping::Tool)
    }
}

#[derive(Serialize, Deserialize)]
pub struct UsageReport {
    pub by: Grouping,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub then_by: Option<Grouping>,
    pub time_zone: String,
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
    pub rows: Vec<UsageRow>,
    pub total: Figures,
    /// The allowances whose window is still open.
    pub quotas: Vec<Allowance>,
}

#[derive(Serialize, Deserialize)]
pub struct UsageRow {
    pub key: String,
    /// Its group in the second grouping.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subkey: Option<String>,
    #[serde(flatten)]
    pub session: Option<SessionFacts>,
    #[serde(flatten)]
    pub figures: Figures,
}

#[derive(Serialize, Deserialize)]
pub struct SessionFacts {
    pub session_id: String,
    pub host: Option<String>,
    pub agent: Option<String>,
    pub project: Option<String>,
    pub title: Option<String>,
}

/// Named as in a snapshot's budget.
#[derive(Default, Serialize, Deserialize)]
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
    pub cost_is_lower_bound: bool,
    pub unpriced_models: BTreeSet<String>,
    pub last_used_at: Option<Timestamp>,
}

#[derive(Default)]
struct UsageTotal {
    share: Share,
    sessions: BTreeSet<i64>,
    /// Spending comes in runs of one session.
    last_session: Option<i64>,
    is_lower_bound: bool,
    unpriced: BTreeSet<String>,
    last_used_at: Option<Timestamp>,
}

impl UsageTotal {
    fn add(&mut self, spending: &Spending<'_>, root: &Root<'_>) {
        self.is_lower_bound |= root.is_undercounted && spending.share.is_estimated;
        self.share.add(&spending.share);
        if self.last_session.replace(root.account.id) != Some(root.account.id) {
            self.sessions.insert(root.account.id);
        }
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
            cost_is_lower_bound: self.is_lower_bound,
            unpriced_models: self.unpriced,
            last_used_at: self.last_used_at,
        }
    }
}

/// A top-level session, which its subagents' spending counts toward.
struct Root<'a> {
    account: &'a Account,
    project: Option<String>,
    agent: Option<&'a str>,
    branch: Option<&'a str>,
    /// These two are of the session that spent it, which may be a subagent, or deleted.
    stored_as: Option<SessionKey>,
    is_undercounted: bool,
}

/// Of each account that the filter takes, by its id.
fn roots<'a>(
    context: &Context,
    accounts: &'a [Account],
    asked: &GetUsage,
) -> Result<BTreeMap<i64, Root<'a>>> {
    let by_id: HashMap<_, _> =
        accounts.iter().map(|account| (account.session_id.as_str(), account)).collect();
    let mut roots = BTreeMap::new();
    let filter = &asked.filter;
    let is_by = |by| asked.is_by(by);
    // Finding a project takes a look at the disk.
    let needs_project =
        !filter.projects.is_empty() || is_by(Grouping::Project) || is_by(Grouping::Session);
    for own in accounts {
        let parent = |child: &&Account| by_id.get(child.parent_id.as_deref()?).copied();
        let lineage = std::iter::successors(by_id.get(own.session_id.as_str()).copied(), parent);
        let account = lineage.take(DEEPEST_NESTING).last().unwrap_or(own);
        let cwd = if needs_project { account.cwd.as_deref() } else { None };
        let project = project_of(context, cwd)?;
        let branch = account.branch.as_deref().or(own.branch.as_deref());
        // A command under `sb run` goes by the agent that it started too.
        if (filter.takes_agent(account.agent.as_deref())
            || filter.takes_agent(own.agent.as_deref()))
            && filter.takes_folder(account.cwd.as_deref(), project.as_deref())
            && filter.takes_branch(branch)
            && filter.takes_account(own)
        {
            let is_run = account.agent.as_deref() == Some(SessionInfo::RUNNER);
            let agent = if is_run { own.agent.as_deref() } else { account.agent.as_deref() };
            let stored_as = own.session;
            let is_undercounted = own.is_undercounted;
            roots.insert(
                own.id,
                Root { account, agent, project, branch, stored_as, is_undercounted },
            );
        }
    }
    Ok(roots)
}

/// Works out the key of one grouping. Spending comes in runs of one day, so the last day's key is kept.
struct Keys {
    by: Grouping,
    calendar: Calendar,
    day: Option<(RangeInclusive<Timestamp>, String)>,
}

impl Keys {
    fn of<'a>(&'a mut self, spending: &Spending<'a>, root: &'a Root<'_>, tool: &'a str) -> &'a str {
        let known = match self.by {
            Grouping::Session => Some(root.account.session_id.as_str()),
            Grouping::Model => spending.model,
            Grouping::Project => root.project.as_deref(),
            Grouping::Branch => root.branch,
            Grouping::Agent => root.agent,
            Grouping::Tool => Some(tool),
            Grouping::Host => Some(LOCAL),
            Grouping::Day | Grouping::Week | Grouping::Month => {
                let at = spending.minute;
                self.day.take_if(|(moments, _)| !moments.contains(&at));
                let (_, key) = self.day.get_or_insert_with(|| {
                    (self.calendar.same_day(at), self.by.key_of_day(self.calendar.day_of(at)))
                });
                Some(key.as_str())
            }
        };
        known.unwrap_or(UNKNOWN)
    }
}

/// A tally for each pair of keys. Spending comes in runs of one pair, so the last is tried first.
#[derive(Default)]
struct Groups {
    places: BTreeMap<(String, String), usize>,
    tallies: Vec<(String, String, UsageTotal)>,
    last: usize,
}

impl Groups {
    fn tally(&mut self, key: &str, subkey: &str) -> &mut UsageTotal {
        if self.tallies.get(self.last).is_none_or(|last| last.0 != key || last.1 != subkey) {
            self.last =
                *self.places.entry((key.to_owned(), subkey.to_owned())).or_insert_with(|| {
                    self.tallies.push((key.to_owned(), subkey.to_owned(), UsageTotal::default()));
                    self.tallies.len() - 1
                });
        }
        &mut self.tallies[self.last].2
    }

    fn nested(self) -> BTreeMap<String, BTreeMap<String, UsageTotal>> {
        let mut nested = BTreeMap::<_, BTreeMap<_, _>>::new();
        for (key, subkey, tally) in self.tallies {
            nested.entry(key).or_default().insert(subkey, tally);
        }
        nested
    }
}

pub fn usage(context: &Context, query: &UsageQuery) -> Result<UsageReport> {
    report(context, &GetUsage { query: query.clone(), ..GetUsage::default() })
}

pub fn report(context: &Context, asked: &GetUsage) -> Result<UsageReport> {
    let store = &context.store;
    let query = &asked.query;
    store.read(|| {
        let accounts = store.accounts()?;
        let roots = roots(context, &accounts, asked)?;
        let until = query
            .until
            .into_iter()
            .chain(context.setup.fixed_now.map(|now| now.plus_millis(1)))
            .min();
        let keys = |by| Keys { by, calendar: query.calendar, day: None };
        let mut first = keys(query.by);
        let mut second = asked.then_by.map(keys);
        let mut groups = Groups::default();
        let mut add = |spending: &Spending<'_>, root: &Root<'_>, tool: &str| {
            let subkey = second.as_mut().map_or(UNKNOWN, |second| second.of(spending, root, tool));
            groups.tally(first.of(spending, root, tool), subkey).add(spending, root);
        };
        let mut total = UsageTotal::default();
        let mut to_itemise = BTreeMap::new();
        let mut last_root = None;
        store.each_spending(query.since, until, |spending| {
            last_root.take_if(|(account, _)| *account != spending.account);
            let look_up = || (spending.account, roots.get(&spending.account));
            let (_, Some(root)) = *last_root.get_or_insert_with(look_up) else { return };
            total.add(&spending, root);
            let itemised = if asked.is_by_tool() { root.stored_as } else { None };
            match itemised {
                Some(key) => {
                    let Spending { account, minute, model, share } = spending;
                    let taken =
                        to_itemise.entry(key).or_insert(Taken { account, minutes: Vec::new() });
                    taken.minutes.push((minute, model.map(str::to_owned), share));
                }
                None => add(&spending, root, NOT_ITEMISED),
            }
        })?;
        if asked.is_by_tool() {
            let period =
                [Some(query.by), asked.then_by].into_iter().flatten().find(|by| by.is_time());
            let key_of = |at| period.map(|by| by.key_of_day(query.calendar.day_of(at)));
            by_tool::share_out(
                context,
                &to_itemise,
                &|a, b| key_of(a) == key_of(b),
                &mut |spending, tool| {
                    if let Some(root) = roots.get(&spending.account) {
                        add(spending, root, tool);
                    }
                },
            )?;
        }
        Ok(UsageReport {
            by: query.by,
            then_by: asked.then_by,
            time_zone: query.calendar.name(),
            since: query.since,
            until: query.until,
            rows: rows(groups.nested(), asked, &roots),
            total: total.into_figures(),
            quotas: allowances(context)?
                .into_iter()
                .filter(|it| asked.filter.takes_agent(Some(&it.quota.agent)))
                .collect(),
        })
    })
}

/// Times and sessions end with the latest; other groups start with the dearest.
fn rows(
    groups: BTreeMap<String, BTreeMap<String, UsageTotal>>,
    asked: &GetUsage,
    roots: &BTreeMap<i64, Root<'_>>,
) -> Vec<UsageRow> {
    let by_id: HashMap<_, _> = if asked.is_by(Grouping::Session) {
        roots.values().map(|root| (&root.account.session_id, root)).collect()
    } else {
        HashMap::new()
    };
    let place = |by: Grouping, tallies: &mut dyn Iterator<Item = &UsageTotal>| match by {
        _ if by.is_time() && !asked.dearest_first => 0,
        Grouping::Session if !asked.dearest_first => {
            tallies.filter_map(|it| it.last_used_at).max().map_or(0, |at| at.micros().into())
        }
        _ => -tallies
            .filter_map(|it| it.share.known_cost)
            .map(|cost| i128::from(cost.picodollars()))
            .sum::<i128>(),
    };
    let mut groups = Vec::from_iter(groups);
    groups.sort_by_cached_key(|(_, parts)| place(asked.query.by, &mut parts.values()));
    let mut rows = Vec::new();
    for (key, parts) in groups {
        let mut parts = Vec::from_iter(parts);
        parts.sort_by_cached_key(|(_, tally)| {
            asked.then_by.map(|by| place(by, &mut [tally].into_iter()))
        });
        for (subkey, tally) in parts {
            let session_id = [(Some(asked.query.by), &key), (asked.then_by, &subkey)]
                .into_iter()
                .find(|(by, _)| *by == Some(Grouping::Session));
            let session = session_id.and_then(|(_, id)| by_id.get(id)).map(|root| SessionFacts {
                session_id: root.account.session_id.clone(),
                host: None,
                agent: root.account.agent.clone(),
                project: root.project.clone(),
                title: root.account.title.clone(),
            });
            rows.push(UsageRow {
                key: key.clone(),
                subkey: asked.then_by.map(|_| subkey),
                session,
                figures: tally.into_figures(),
            });
        }
    }
    rows
}
