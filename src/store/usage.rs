//! Spending by session, minute and model, kept in step with the events.

use std::collections::{BTreeMap, HashMap, HashSet};

use rusqlite::{Row, params};

use super::database::to_bytes;
use super::{SessionKey, Store};
use crate::error::Result;
use crate::model::event::{Envelope, Kind, Timestamp};
use crate::model::health::{Share, State, Tokens};
use crate::model::pricing::{Money, Prices};

const MINUTE_MICROS: i64 = 60_000_000;
const SHORT_SPAN_MINUTES: i64 = 32 * 24 * 60;

/// Spending that is yet to be saved, by whether it is a summary, its minute and its model.
#[derive(Default, serde::Serialize, serde::Deserialize)]
pub struct UsageBuffer(BTreeMap<(bool, i64, String), Share>);

/// A session as the totals know it. It may have been deleted.
#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub struct Account {
    pub id: i64,
    pub session_id: String,
    pub parent_id: Option<String>,
    pub agent: Option<String>,
    pub cwd: Option<String>,
    pub title: Option<String>,
    pub branch: Option<String>,
    /// Its log has placeholders for some counts of output.
    pub is_undercounted: bool,
    /// None if its events are not stored, or no longer.
    #[serde(skip)]
    pub session: Option<SessionKey>,
}

impl Account {
    /// With no id and no parent.
    pub fn of(state: &State) -> Self {
        let about = &state.about;
        Self {
            id: 0,
            session_id: state.id.clone(),
            parent_id: None,
            agent: about.agent.clone(),
            cwd: about.cwd.clone(),
            title: about.best_title().cloned(),
            branch: about.git_branch.clone(),
            is_undercounted: state.written.is_undercounted(),
            session: None,
        }
    }
}

/// All that a report needs of a session whose events are not stored.
#[derive(serde::Serialize, serde::Deserialize)]
pub struct Outline {
    pub account: Account,
    has_spent: bool,
    /// A packed [`UsageBuffer`], which a report reads where it lies.
    ledger: Vec<u8>,
}

impl Outline {
    pub fn new(account: Account, ledger: &UsageBuffer) -> Result<Self> {
        Ok(Self { account, has_spent: !ledger.is_empty(), ledger: to_bytes(ledger)? })
    }

    pub fn ledger(&self) -> UsageBuffer {
        postcard::from_bytes(&self.ledger).unwrap_or_default()
    }

    /// Summaries count only in a session that has no responses.
    fn each_spending(&self, mut visit: impl FnMut(Spending<'_>)) {
        let ledger: Vec<((bool, i64, &str), Share)> =
            postcard::from_bytes(&self.ledger).unwrap_or_default();
        let has_responses = ledger.iter().any(|((is_summary, ..), _)| !is_summary);
        for ((is_summary, minute, model), share) in ledger {
            if is_summary != has_responses {
                visit(Spending::new(self.account.id, minute, model, share));
            }
        }
    }
}

pub struct Spending<'a> {
    pub account: i64,
    pub minute: Timestamp,
    pub model: Option<&'a str>,
    pub share: Share,
}

impl<'a> Spending<'a> {
    fn new(account: i64, minute: i64, model: &'a str, share: Share) -> Self {
        let minute = Timestamp::from_micros(minute.saturating_mul(MINUTE_MICROS));
        Self { account, minute, model: (!model.is_empty()).then_some(model), share }
    }
}

fn minute(at: Timestamp) -> i64 {
    at.micros().div_euclid(MINUTE_MICROS)
}

impl UsageBuffer {
    /// Enters what an event spent, given the state that it has just been folded into.
    pub fn enter(&mut self, envelope: &Envelope, state: &State, prices: &Prices) {
        let (usage, is_summary) = match &envelope.event.kind {
            Kind::Usage(usage) => (usage, false),
            Kind::Completed(usage) => (usage, true),
            _ => return,
        };
        let model = usage.billed_model(state.about.model.as_deref());
        let share = Share::of(usage, model, envelope.ts, prices);
        if !is_summary || share.tokens.is_some() || share.known_cost.is_some() {
            let key = (is_summary, minute(envelope.ts), model.unwrap_or_default().to_owned());
            self.0.entry(key).or_default().add(&share);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn is_all_since(&self, since: Timestamp) -> bool {
        self.0.keys().all(|(_, at, _)| *at >= minute(since))
    }
}

macro_rules! select_shares {
    ($rest:literal) => {
        concat!(
            "SELECT responses, input, output, cache_read, cache_creation, picodollars, has_unpriced, is_estimated, ",
            "account, minute, model, assumed_picodollars, is_unmeasured FROM usage_minutes u ",
            $rest
        )
    };
}

fn read_share(row: &Row) -> rusqlite::Result<Share> {
    let count =
        |column: usize| row.get::<_, Option<i64>>(column).map(|count| count.map(i64::unsigned_abs));
    let tokens = match [count(1)?, count(2)?, count(3)?, count(4)?] {
        [Some(input), Some(output), Some(cache_read), Some(cache_creation)] => {
            Some(Tokens { input, output, cache_read, cache_creation })
        }
        _ => None,
    };
    Ok(Share {
        responses: count(0)?.unwrap_or(0),
        tokens,
        known_cost: count(5)?.map(Money::from_picodollars),
        has_unpriced: row.get(6)?,
        is_estimated: row.get(7)?,
        assumed_cost: Money::from_picodollars(count(11)?.unwrap_or(0)),
        is_unmeasured: row.get(12)?,
    })
}

impl Store {
    /// Brings a session's account up to date, and adds the ledger to it.
    pub fn save_usage(
        &self,
        session: SessionKey,
        state: &State,
        ledger: UsageBuffer,
    ) -> Result<()> {
        let about = &state.about;
        let account = match self.db.one(
            "SELECT id FROM usage_accounts WHERE session = ?",
            [session.0],
            |row| row.get(0),
        )? {
            Some(known) => known,
            None => self.db.insert(
                "INSERT INTO usage_accounts (session, session_id) VALUES (?, ?)",
                params![session.0, state.id],
            )?,
        };
        let sql = "UPDATE usage_accounts SET agent = ?2, cwd = ?3, title = ?4, parent_id = \
                   (SELECT p.session_id FROM sessions s JOIN sessions p ON p.id = s.parent WHERE s.id = session) WHERE id = ?1";
        let title = about.task();
        self.db.run(sql, params![account, about.agent, about.cwd, title])?;
        let sql = "SELECT id FROM usage_accounts WHERE session IS NULL AND session_id = ?1 \
                   AND NOT EXISTS (SELECT 1 FROM pruned WHERE session_id = ?1)";
        let closed: Vec<i64> = self.db.all(sql, [&state.id], |row| row.get(0))?;
        for ((is_summary, minute, model), share) in ledger.0 {
            // A deleted session whose log is read again must not count twice. A pruned one's is not read again.
            for closed in &closed {
                let sql = "DELETE FROM usage_minutes WHERE account = ? AND is_summary = ? AND minute = ? AND model = ?";
                self.db.run(sql, params![closed, is_summary, minute, model])?;
            }
            self.add_share(account, (is_summary, minute, &model), share)?;
        }
        Ok(())
    }

    fn add_share(
        &self,
        account: i64,
        (is_summary, minute, model): (bool, i64, &str),
        mut share: Share,
    ) -> Result<()> {
        let sql =
            select_shares!("WHERE account = ? AND is_summary = ? AND minute = ? AND model = ?");
        share.add(
            &self
                .db
                .one(sql, params![account, is_summary, minute, model], read_share)?
                .unwrap_or_default(),
        );
        let stored = |count: u64| i64::try_from(count).unwrap_or(i64::MAX);
        let count = |pick: fn(Tokens) -> u64| share.tokens.map(pick).map(stored);
        self.db.run(
                "INSERT INTO usage_minutes VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14) \
                 ON CONFLICT DO UPDATE SET (responses, input, output, cache_read, cache_creation, picodollars, \
                 has_unpriced, is_estimated, assumed_picodollars, is_unmeasured) = \
                 (?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14)",
                params![
                    account,
                    is_summary,
                    minute,
                    model,
                    stored(share.responses),
                    count(|tokens| tokens.input),
                    count(|tokens| tokens.output),
                    count(|tokens| tokens.cache_read),
                    count(|tokens| tokens.cache_creation),
                    share.known_cost.map(Money::picodollars).map(stored),
                    share.has_unpriced,
                    share.is_estimated,
                    stored(share.assumed_cost.picodollars()),
                    share.is_unmeasured,
                ],
            )?;
        Ok(())
    }

    /// Keeps, in closed accounts, what these have counted from logs that went before their events were stored.
    ///
    /// A fork that outlives its origin is charged for its copies. So only a minute in which all
    /// sessions together have too few responses lacks anything.
    pub(super) fn keep_lost_spending(&self, outlines: &[Outline]) -> Result<()> {
        let ledgers = Vec::from_iter(outlines.iter().map(Outline::ledger));
        let mut lacking: HashMap<(i64, String), i64> = HashMap::new();
        for ((is_summary, minute, model), share) in ledgers.iter().flat_map(|it| &it.0) {
            if !is_summary {
                *lacking.entry((*minute, model.clone())).or_default() += share.responses as i64;
            }
        }
        let sql = "SELECT minute, model, sum(responses) FROM usage_minutes WHERE NOT is_summary GROUP BY 1, 2";
        self.db.each(sql, [], |row| {
            if let Some(responses) = lacking.get_mut(&(row.get(0)?, row.get(1)?)) {
                *responses -= row.get::<_, i64>(2)?;
            }
            Ok(())
        })?;
        lacking.retain(|_, responses| *responses > 0);
        if lacking.is_empty() {
            return Ok(());
        }
        let stored = self.stored_accounts()?;
        for (Outline { account, .. }, mut ledger) in outlines.iter().zip(ledgers) {
            ledger.0.retain(|(is_summary, minute, model), _| {
                !is_summary && lacking.contains_key(&(*minute, model.clone()))
            });
            for own in stored.iter().filter(|it| it.session_id == account.session_id) {
                let sql =
                    "SELECT minute, model FROM usage_minutes WHERE account = ? AND NOT is_summary";
                self.db.each(sql, [own.id], |row| {
                    ledger.0.remove(&(false, row.get(0)?, row.get(1)?));
                    Ok(())
                })?;
            }
            if ledger.is_empty() {
                continue;
            }
            let Account { session_id, parent_id, agent, cwd, title, .. } = account;
            let closed = self.db.insert(
                "INSERT INTO usage_accounts (session_id, parent_id, agent, cwd, title) VALUES (?, ?, ?, ?, ?)",
                params![session_id, parent_id, agent, cwd, title],
            )?;
            for ((_, minute, model), share) in ledger.0 {
                self.add_share(closed, (false, minute, &model), share)?;
            }
        }
        Ok(())
    }

    /// Empties the account of a session that is being folded again.
    pub fn clear_usage(&self, session: SessionKey) -> Result<()> {
        let sql = "DELETE FROM usage_minutes WHERE account = (SELECT id FROM usage_accounts WHERE session = ?)";
        self.db.run(sql, [session.0])?;
        Ok(())
    }

    /// The same from the minute that holds `since`.
    pub fn clear_usage_since(&self, session: SessionKey, since: Timestamp) -> Result<()> {
        let sql = "DELETE FROM usage_minutes WHERE account = (SELECT id FROM usage_accounts WHERE session = ?) \
                   AND is_summary IN (0, 1) AND minute >= ?";
        self.db.run(sql, [session.0, minute(since)])?;
        Ok(())
    }

    /// What that would remove.
    pub(super) fn usage_since(&self, session: SessionKey, since: Timestamp) -> Result<UsageBuffer> {
        let sql = "SELECT responses, input, output, cache_read, cache_creation, picodollars, has_unpriced, \
                   is_estimated, is_summary, minute, model, assumed_picodollars, is_unmeasured FROM usage_minutes \
                   WHERE account = (SELECT id FROM usage_accounts WHERE session = ?) AND is_summary IN (0, 1) AND minute >= ?";
        let read = |row: &Row| Ok(((row.get(8)?, row.get(9)?, row.get(10)?), read_share(row)?));
        Ok(UsageBuffer(self.db.all(sql, [session.0, minute(since)], read)?.into_iter().collect()))
    }

    /// Runs `work` with each of these in the place of what is stored of its session's spending.
    pub fn with_outlines<T>(&self, outlines: Vec<Outline>, work: impl FnOnce() -> T) -> T {
        let earlier = self.outlined.replace(outlines);
        let outcome = work();
        self.outlined.replace(earlier);
        outcome
    }

    /// Whether a session that has been active since then has placeholders for some counts.
    pub fn has_undercounted_since(&self, since: Timestamp) -> Result<bool> {
        let is_one = |it: &Outline| {
            it.account.is_undercounted
                && it.ledger().0.keys().any(|(_, at, _)| *at >= minute(since))
        };
        let sql = "SELECT 1 FROM listings JOIN sessions ON id = session WHERE is_undercounted AND active_at >= ?";
        Ok(self.readable_outlines()?.iter().any(is_one)
            || self.db.one(sql, [since], |_| Ok(()))?.is_some())
    }

    /// Whether the totals know of a session that has been deleted.
    pub fn has_closed_accounts(&self) -> Result<bool> {
        let sql = "SELECT 1 FROM usage_accounts WHERE session IS NULL LIMIT 1";
        Ok(self.has_pruned()? || self.db.one(sql, [], |_| Ok(()))?.is_some())
    }

    fn stored_accounts(&self) -> Result<Vec<Account>> {
        let sql = "SELECT id, session_id, parent_id, a.agent, a.cwd, coalesce(name, l.title, a.title), branch, \
                   is_undercounted IS 1, l.session FROM usage_accounts a LEFT JOIN listings l USING (session) ORDER BY id";
        self.db.all(sql, [], |row| {
            Ok(Account {
                id: row.get(0)?,
                session_id: row.get(1)?,
                parent_id: row.get(2)?,
                agent: row.get(3)?,
                cwd: row.get(4)?,
                title: row.get(5)?,
                branch: row.get(6)?,
                is_undercounted: row.get(7)?,
                session: row.get::<_, Option<i64>>(8)?.map(SessionKey),
            })
        })
    }

    /// Oldest first.
    pub fn accounts(&self) -> Result<Vec<Account>> {
        let mut accounts = self.stored_accounts()?;
        let outlines = self.outlined.borrow();
        if outlines.is_empty() {
            return Ok(accounts);
        }
        // Only a hook tells that an agent ran under `sb run`.
        let parents: HashMap<_, _> = accounts
            .iter()
            .filter_map(|it| Some((it.session_id.clone(), it.parent_id.clone()?)))
            .collect();
        for Outline { account, .. } in outlines.iter() {
            let parent_id =
                parents.get(&account.session_id).or(account.parent_id.as_ref()).cloned();
            accounts.push(Account { parent_id, ..account.clone() });
        }
        Ok(accounts)
    }

    /// The latest minute with any usage, up to that of `now`.
    pub fn last_use(&self, now: Timestamp) -> Result<Option<Timestamp>> {
        let sql = "SELECT max(minute) FROM usage_minutes WHERE minute <= ?";
        let last: Option<i64> = self.db.one(sql, [minute(now)], |row| row.get(0))?.flatten();
        Ok(last.map(|minute| Timestamp::from_micros(minute.saturating_mul(MINUTE_MICROS))))
    }

    /// What all sessions together have spent from the minute that holds `since`.
    ///
    /// A report may have counted logs that are not stored yet, and a hook may have stored lines that
    /// no report has read. So each session counts with whichever of the two has come further.
    pub fn spent_between(&self, since: Timestamp, until: Timestamp) -> Result<Share> {
        let outlines = self.readable_outlines()?;
        let minutes = minute(since)..=minute(until);
        let mut by_account = HashMap::<i64, Share>::new();
        let sql = select_shares!(
            "WHERE minute BETWEEN ? AND ? AND (NOT is_summary OR NOT EXISTS \
             (SELECT 1 FROM usage_minutes WHERE account = u.account AND is_summary = 0))"
        );
        self.db.each(sql, [minutes.start(), minutes.end()], |row| {
            by_account.entry(row.get(8)?).or_default().add(&read_share(row)?);
            Ok(())
        })?;
        let mut by_session = HashMap::<String, Share>::new();
        if !outlines.is_empty() {
            for account in self.stored_accounts()? {
                if let Some(share) = by_account.remove(&account.id) {
                    by_session.entry(account.session_id).or_default().add(&share);
                }
            }
        }
        for outline in outlines {
            let mut outlined = Share::default();
            outline.each_spending(|spending| {
                if minutes.contains(&minute(spending.minute)) {
                    outlined.add(&spending.share);
                }
            });
            let progress = |share: &Share| (share.cost_for_limits(), share.responses);
            let known = by_session.entry(outline.account.session_id).or_default();
            if progress(&outlined) > progress(known) {
                *known = outlined;
            }
        }
        let mut total = Share::default();
        by_account.values().chain(by_session.values()).for_each(|share| total.add(share));
        Ok(total)
    }

    /// The minutes from the one that holds `since` to the last that starts before `until`.
    pub fn each_spending(
        &self,
        since: Option<Timestamp>,
        until: Option<Timestamp>,
        mut visit: impl FnMut(Spending<'_>),
    ) -> Result<()> {
        let first = since.map_or(i64::MIN, minute);
        let end = until.map_or(i64::MAX, Timestamp::micros);
        // Through the index, each row costs about three times as much.
        let sql = if (end / MINUTE_MICROS).saturating_sub(first) < SHORT_SPAN_MINUTES {
            select_shares!(
                "WHERE minute BETWEEN ?1 AND ?2 / 60000000 AND minute * 60000000 < ?2 AND (NOT is_summary OR NOT EXISTS \
                 (SELECT 1 FROM usage_minutes WHERE account = u.account AND is_summary = 0))"
            )
        } else {
            select_shares!(
                "WHERE +minute >= ? AND minute * 60000000 < ? AND (NOT is_summary OR NOT EXISTS \
                 (SELECT 1 FROM usage_minutes WHERE account = u.account AND is_summary = 0))"
            )
        };
        let outlines = self.outlined.borrow();
        let mut replaced = HashSet::new();
        if !outlines.is_empty() {
            let spenders = outlines.iter().filter(|it| it.has_spent);
            let ids: HashSet<_> = spenders.map(|it| &it.account.session_id).collect();
            let stored = self.stored_accounts()?.into_iter();
            replaced.extend(stored.filter(|it| ids.contains(&it.session_id)).map(|it| it.id));
        }
        self.db.each(sql, [first, end], |row| {
            let account = row.get(8)?;
            if !replaced.contains(&account) {
                let model = row.get_ref(10)?.as_str()?;
                visit(Spending::new(account, row.get(9)?, model, read_share(row)?));
            }
            Ok(())
        })?;
        for outline in outlines.iter() {
            outline.each_spending(|spending| {
                if minute(spending.minute) >= first && spending.minute.micros() < end {
                    visit(spending);
                }
            });
        }
        Ok(())
    }
}
