//! How sessions stand.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::verification::look_at_files;
use super::{Call, Query};
use crate::app::control;
use crate::app::inspect::{self, Filter, Glance, Page, PageRequest, Roster, Sort};
use crate::app::remote::Address;
use crate::error::{Error, Result};
use crate::model::event::Status;
use crate::model::health::Snapshot;
use crate::store::SessionRow;

/// By its id, its name, a unique prefix of its id, or `last`, like every `session` in a query or a command.
#[derive(Serialize, Deserialize)]
pub struct FindSession(pub String);

#[derive(Serialize, Deserialize)]
pub struct FoundSession {
    pub session_id: String,
    /// The top-level session that it is, or is a subagent of.
    pub root_id: String,
}

impl Query for FindSession {
    type Answer = FoundSession;

    fn answer(self, call: &Call<'_>) -> Result<FoundSession> {
        let session_id = call.session(&self.0)?.id;
        Ok(FoundSession { root_id: call.root(&session_id)?.id, session_id })
    }
}

#[derive(Serialize, Deserialize)]
pub enum GetHealth {
    Now(String),
    /// The same with no look at its files, so its verdict may be stale.
    Stored(String),
    /// As it was when this event had just been stored.
    At(String, i64),
    /// For one who follows a session, which may be pruned meanwhile. No prefix will do.
    OfExactId(String),
}

impl Query for GetHealth {
    type Answer = Snapshot;

    fn answer(self, call: &Call<'_>) -> Result<Snapshot> {
        let context = call.context()?;
        match self {
            Self::Now(session) => {
                look_at_files(call, Some(&session))?;
                inspect::health(context, call.session(&session)?.key)
            }
            Self::Stored(session) => inspect::health(context, call.session(&session)?.key),
            Self::At(session, seq) => inspect::health_at(context, call.session(&session)?.key, seq),
            Self::OfExactId(id) => {
                let key = inspect::exact_session(context, &id)?;
                look_at_files(call, Some(&id))?;
                inspect::health(context, key)
            }
        }
    }
}

/// Top-level sessions, out of all history.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct ListSessions {
    pub filter: Filter,
    pub sort: Sort,
    pub limit: Option<usize>,
}

#[derive(Serialize, Deserialize)]
pub struct SessionList {
    pub sessions: Vec<Snapshot>,
    /// How many more fit.
    pub more: usize,
    pub last_words: LastWords,
}

/// What each session that waits for a person said last.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LastWords(Vec<(Address, String)>);

impl LastWords {
    pub fn of(&self, health: &Snapshot) -> Option<&String> {
        self.0.iter().find(|(address, _)| health.is_at(address)).map(|(_, words)| words)
    }

    /// As those of this host, whatever it has said of itself.
    pub fn on(self, host: Option<&str>) -> Self {
        Self(self.0.into_iter().map(|(it, words)| (Address::new(host, &it.id), words)).collect())
    }

    pub fn extend(&mut self, others: Self) {
        self.0.extend(others.0);
    }
}

fn last_words(call: &Call<'_>, sessions: &[Arc<Snapshot>]) -> Result<LastWords> {
    let context = call.context()?;
    call.caches().last_words.with(|known| {
        let mut earlier = std::mem::take(known);
        let mut by_id = LastWords::default();
        for health in sessions {
            let Some(wait) = health.waiting else { continue };
            let words = match earlier.remove(&wait.event_id) {
                None => control::last_words(context, health)?,
                words => words,
            };
            if let Some(words) = words {
                known.insert(wait.event_id, words.clone());
                by_id.0.push((health.address(), words));
            }
        }
        Ok(by_id)
    })
}

impl Query for ListSessions {
    type Answer = SessionList;

    fn answer(self, call: &Call<'_>) -> Result<SessionList> {
        look_at_files(call, None)?;
        call.read(|context| {
            let (found, count) = Roster::default().find(
                context,
                &self.filter,
                self.sort,
                self.limit.unwrap_or(usize::MAX),
            )?;
            Ok(SessionList {
                more: count - found.len(),
                last_words: last_words(call, &found)?,
                sessions: found.into_iter().map(Arc::unwrap_or_clone).collect(),
            })
        })
    }
}

/// Top-level sessions, the latest active first.
#[derive(Serialize, Deserialize)]
pub struct PageSessions {
    pub page: PageRequest,
    pub status: Option<Status>,
}

impl Query for PageSessions {
    type Answer = Page<Snapshot>;

    fn answer(self, call: &Call<'_>) -> Result<Self::Answer> {
        call.read(|context| {
            let keep = |key| {
                let health = inspect::health(context, key)?;
                Ok(self.status.is_none_or(|status| health.status == status).then_some(health))
            };
            self.page.fill(|from, most| context.store.sessions_below(from, most), keep)
        })
    }
}

/// All sessions in a few figures.
#[derive(Clone, Serialize, Deserialize)]
pub struct GetGlance;

impl Query for GetGlance {
    type Answer = Glance;

    fn answer(self, call: &Call<'_>) -> Result<Glance> {
        call.read(|context| inspect::glance(context, &Roster::default().current(context)?))
    }
}

/// What a screen shows of all sessions. Asked again, it reads only those that have changed.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct GetOverview {
    pub filter: Filter,
    pub sort: Sort,
    pub limit: usize,
    /// With no filter and the usual order, old sessions are otherwise left out while there are others.
    pub lists_old: bool,
    pub selected: Option<String>,
    pub follow: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Overview {
    pub glance: Glance,
    /// Those to list, in order. After them come the followed and the selected one, and those that need a person.
    pub sessions: Vec<Arc<Snapshot>>,
    pub listed: usize,
    /// How many more fit, and how many of those are left out for their age alone.
    pub more: usize,
    pub old: usize,
    pub last_words: LastWords,
    /// The whole id of the followed session, once it exists.
    pub followed: Option<Address>,
}

impl GetOverview {
    fn read(&self, call: &Call<'_>, roster: &mut Roster) -> Result<Overview> {
        let context = call.context()?;
        roster.begin(context)?;
        let root = |typed: &Option<String>| match typed.as_ref().map(|typed| call.root(typed)) {
            Some(Ok(row)) => Ok(Some(row)),
            Some(Err(error @ (Error::Store(_) | Error::Busy(_)))) => Err(error),
            _ => Ok(None),
        };
        let followed = root(&self.follow)?;
        let selected = root(&self.selected)?;
        followed.iter().chain(&selected).for_each(|row| roster.expire(row.key));
        let mut current = roster.current(context)?;
        Sort::Need.apply(&mut current);
        let is_usual = self.filter.is_empty()
            && self.sort == Sort::Need
            && !self.lists_old
            && !current.is_empty();
        let (mut sessions, count, old) = if is_usual {
            let count = context.store.count_sessions()?;
            (
                current.iter().take(self.limit).cloned().collect(),
                count,
                count.saturating_sub(current.len()),
            )
        } else {
            let (found, count) = roster.find(context, &self.filter, self.sort, self.limit)?;
            (found, count, 0)
        };
        let listed = sessions.len();
        let last_words = last_words(call, &sessions)?;

        let mut pin =
            |row: Option<SessionRow>| row.map(|row| roster.snapshot(context, &row)).transpose();
        let followed = pin(followed)?;
        let selected = pin(selected)?;
        let in_need = current.iter().filter(|it| it.needs.is_some()).take(self.limit);
        for health in followed.iter().chain(&selected).chain(in_need) {
            if sessions.iter().all(|it| it.session_id != health.session_id) {
                sessions.push(Arc::clone(health));
            }
        }
        Ok(Overview {
            glance: inspect::glance(context, &current)?,
            followed: followed.map(|it| it.address()),
            more: count.saturating_sub(listed),
            sessions,
            listed,
            old,
            last_words,
        })
    }
}

impl Query for GetOverview {
    type Answer = Overview;

    fn answer(self, call: &Call<'_>) -> Result<Overview> {
        call.read(|_| call.caches().roster.with(|roster| self.read(call, roster)))
    }
}
