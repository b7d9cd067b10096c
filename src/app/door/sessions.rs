//! How sessions stand.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Call, Query};
use crate::app::inspect::{self, Glance, Page, PageRequest, Roster};
use crate::error::{Error, Result};
use crate::model::event::Status;
use crate::model::health::Snapshot;
use crate::store::SessionRow;

/// By its id, a unique prefix of it, or `last`, like every `session` in a query or a command.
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
            Self::Now(session) => inspect::health(context, call.session(&session)?.key),
            Self::At(session, seq) => inspect::health_at(context, call.session(&session)?.key, seq),
            Self::OfExactId(id) => inspect::health(context, inspect::exact_session(context, &id)?),
        }
    }
}

/// The latest top-level sessions, those that need a person first.
#[derive(Serialize, Deserialize)]
pub struct ListSessions {
    pub limit: Option<usize>,
}

#[derive(Serialize, Deserialize)]
pub struct SessionList {
    pub sessions: Vec<Snapshot>,
    /// How many more are stored.
    pub older: usize,
}

impl Query for ListSessions {
    type Answer = SessionList;

    fn answer(self, call: &Call<'_>) -> Result<SessionList> {
        let context = call.context()?;
        let sessions = Roster::default().list(context, self.limit, None)?;
        Ok(SessionList { older: context.store.count_sessions()?.saturating_sub(sessions.len()), sessions })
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

/// What a screen shows of all sessions. Asked again, it reads only those that have changed.
#[derive(Default, Serialize, Deserialize)]
pub struct GetOverview {
    /// How many of the latest.
    pub limit: usize,
    pub selected: Option<String>,
    pub follow: Option<String>,
    pub filter: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Overview {
    pub glance: Glance,
    #[serde(skip)]
    pub sessions: Vec<Arc<Snapshot>>,
    pub has_older: bool,
    /// The whole id of the followed session, once it exists.
    pub followed: Option<String>,
}

/// The last filter, and the sessions in all history that fit it.
#[derive(Default)]
struct Matching(String, Vec<SessionRow>);

impl Query for GetOverview {
    type Answer = Overview;

    fn answer(self, call: &Call<'_>) -> Result<Overview> {
        let find = |typed: Option<&String>| match typed.map(|typed| call.root(typed)) {
            Some(Err(error @ Error::Store(_))) => Err(error),
            found => Ok(found.and_then(Result::ok)),
        };
        call.read(|context| {
            let followed = find(self.follow.as_ref())?;
            let mut pinned = context.with_cache(|matching: &mut Matching| -> Result<_> {
                if matching.0 != self.filter {
                    *matching =
                        Matching(self.filter.clone(), inspect::sessions_like(context, &self.filter, Roster::USUAL)?);
                }
                Ok(matching.1.clone())
            })?;
            pinned.extend(followed.clone().into_iter().chain(find(self.selected.as_ref())?));
            pinned.extend(context.store.live_sessions(None)?);
            let sessions = context.with_cache(|roster: &mut Roster| roster.watch(context, self.limit, pinned))?;
            Ok(Overview {
                glance: inspect::glance(context, &sessions)?,
                has_older: context.store.recent_sessions(Some(self.limit + 1))?.len() > self.limit,
                followed: followed.map(|row| row.id),
                sessions,
            })
        })
    }
}
