//! Keeps the latest of what another machine has for every page. The fleet's own worker adds it to this machine's.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::machine_data::fetch_with;
use super::query_worker::{REFRESH, Reader, Reply};
use crate::app::door::{Door, RemoteOverview};
use crate::app::remote::Host;
use crate::app::remote::link::Link;
use crate::error::Result;
use crate::ui::tui::query::{Data, Query};

#[derive(Default)]
pub struct HostAnswer {
    /// Its last answer, which stays when the machine is lost.
    pub answer: Option<(Query, Data)>,
    /// Why the latest question has none.
    pub fault: Option<String>,
}

#[derive(Default)]
pub struct Latest {
    pub by_host: HashMap<String, HostAnswer>,
    pub version: i64,
}

#[derive(Clone, Default)]
pub struct RemoteParts(Arc<Mutex<Latest>>);

impl RemoteParts {
    pub fn lock(&self) -> MutexGuard<'_, Latest> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub struct RemoteFleet {
    link: Arc<Link>,
    parts: RemoteParts,
    on_news: Box<dyn Fn() + Send>,
    known: RemoteOverview,
}

impl RemoteFleet {
    pub fn new(link: &Arc<Link>, parts: &RemoteParts, on_news: impl Fn() + Send + 'static) -> Self {
        Self {
            link: Arc::clone(link),
            parts: parts.clone(),
            on_news: Box::new(on_news),
            known: RemoteOverview::default(),
        }
    }
}

impl Reader for RemoteFleet {
    type Question = Query;

    fn begin(&mut self, _: &Query) -> Host {
        Some(self.link.remote.name.clone())
    }

    /// The link tells of each change.
    fn poll(&self) -> Duration {
        60 * REFRESH
    }

    fn version(&self, _: &Door, _: &Query) -> Result<i64> {
        Ok(self.link.version())
    }

    fn shelf_life(&self, _: Duration) -> Duration {
        5 * REFRESH
    }

    /// The time is the network's, and no reason to keep a request waiting.
    fn rest(&self, took: Duration) -> Duration {
        (3 * took).min(Duration::from_millis(50))
    }

    fn answer(&mut self, door: &Door, query: &Query, _: &Reply<'_>) -> Result<()> {
        let fetched = fetch_with(door, query, |asked| self.known.refresh(door, asked));
        let mut latest = self.parts.lock();
        let part = latest.by_host.entry(self.link.remote.name.clone()).or_default();
        part.fault = fetched
            .map(|data| part.answer = Some((query.clone(), data)))
            .err()
            .map(|it| it.to_string());
        latest.version += 1;
        drop(latest);
        (self.on_news)();
        Ok(())
    }
}
