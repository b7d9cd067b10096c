//! Keeps what every page needs up to date: this machine's part, and with it the others'.

use std::sync::Arc;
use std::time::Duration;

use super::machine_data::{fetch, overview_query};
use super::query_worker::{REFRESH, Reader, Reply};
use super::remote_fleet::RemoteParts;
use crate::app::door::{Door, GetVersion, Machines, Overview, RequestStatus, place_in_queue};
use crate::app::inspect::Filter;
use crate::app::remote::Host;
use crate::app::remote::link::Reach;
use crate::error::Result;
use crate::os::platform::Platform;
use crate::ui::tui::query::{Data, Query, Trouble};
use crate::ui::tui::update::Message;

/// After this many answers with nothing new stored, the clock is followed half as often.
const QUIET_ANSWERS: u32 = 5;

pub struct Fleet {
    machines: Arc<Machines>,
    parts: RemoteParts,
    /// The version at the last answer, and how many answers in a row it has had.
    unchanged: (i64, u32),
}

impl Fleet {
    pub fn new(machines: &Arc<Machines>, parts: &RemoteParts) -> Self {
        Self { machines: Arc::clone(machines), parts: parts.clone(), unchanged: (0, 0) }
    }

    /// Adds what the other machines last said. It never waits for one.
    fn add_others(&self, data: &mut Data, query: &Query) {
        let latest = self.parts.lock();
        let mut others = Vec::new();
        for link in &self.machines.links {
            let host = link.remote.name.clone();
            let (reach, cause) = link.reach();
            let part = latest.by_host.get(&host);
            let answer = part.and_then(|part| part.answer.as_ref());
            let fault =
                if reach == Reach::Up { part.and_then(|part| part.fault.clone()) } else { None };
            let is_counted =
                answer.is_some() && fault.is_none() && matches!(reach, Reach::Up | Reach::Slow);
            if !is_counted || reach != Reach::Up {
                let word = match reach {
                    Reach::Up if fault.is_some() => "failing",
                    Reach::Up => Reach::Connecting.as_str(),
                    _ => reach.as_str(),
                };
                data.troubles.push(Trouble {
                    host,
                    word,
                    cause: fault.unwrap_or(cause),
                    is_counted,
                });
            }
            // A list for another filter would show sessions that do not fit.
            let fits = |asked: &Query| {
                (&asked.filter, asked.lists_old) == (&query.filter, query.lists_old)
            };
            others.extend(answer.map(|(asked, part)| (part, fits(asked), is_counted)));
        }
        let unlisted: Vec<_> = others
            .iter()
            .map(|(part, fits, _)| {
                (!fits).then(|| Overview { listed: 0, more: 0, old: 0, ..part.overview.clone() })
            })
            .collect();
        let overviews = others.iter().zip(&unlisted).map(|((part, _, is_counted), it)| {
            (it.as_ref().unwrap_or(&part.overview), *is_counted)
        });
        data.overview.merge(
            overviews,
            &overview_query(query, Filter::default()),
            query.selected.as_ref(),
        );
        let mut requests: Vec<_> = others.iter().flat_map(|(part, ..)| &part.requests).collect();
        requests.sort_by_key(|asked| place_in_queue(&asked.view));
        let pending =
            requests.partition_point(|asked| asked.view.request.status == RequestStatus::Pending);
        data.requests.extend(requests.into_iter().take(pending + query.ledger).cloned());
        data.requests.sort_by_key(|asked| place_in_queue(&asked.view));
        if let Some((part, ..)) = others
            .iter()
            .find(|(part, ..)| part.detailed.is_some() && part.detailed == query.selected)
        {
            data.calls = part.calls.clone();
            data.turns = part.turns.clone();
            data.said = part.said.clone();
            data.prompt.clone_from(&part.prompt);
            data.detailed.clone_from(&part.detailed);
        }
    }
}

impl Reader for Fleet {
    type Question = Query;

    fn begin(&mut self, _: &Query) -> Host {
        None
    }

    fn poll(&self) -> Duration {
        if Platform::own().reports_appends() { 2 * REFRESH } else { Duration::from_millis(50) }
    }

    fn version(&self, door: &Door, _: &Query) -> Result<i64> {
        Ok(door.ask(GetVersion::Store)?.wrapping_add(self.parts.lock().version))
    }

    fn shelf_life(&self, _: Duration) -> Duration {
        if self.unchanged.1 < QUIET_ANSWERS { REFRESH } else { 2 * REFRESH }
    }

    fn answer(&mut self, door: &Door, query: &Query, reply: &Reply<'_>) -> Result<()> {
        let version = self.version(door, query)?;
        let (last_version, answers) = self.unchanged;
        self.unchanged =
            (version, if version == last_version { answers.saturating_add(1) } else { 0 });
        let mut data = fetch(door, &query.for_host(None))?;
        let named = Filter::read(&query.filter, door.now()).unwrap_or_default().hosts;
        if let Some(fault) = named.iter().find_map(|host| self.machines.door(Some(host)).err()) {
            data.filter_fault = Some(fault.to_string());
        }
        if !self.machines.links.is_empty() {
            self.add_others(&mut data, query);
        }
        (reply.send)(Message::Data(Box::new(data)));
        Ok(())
    }
}
