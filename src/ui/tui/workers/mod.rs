//! The threads behind the cockpit. Each page and each machine has its own, so that a slow answer delays no other.

pub mod changes;
mod fleet;
pub mod machine_data;
pub mod page_queries;
mod query_worker;
pub mod read_tasks;
mod remote_fleet;
mod review;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::mpsc::{self, Sender};

use self::fleet::Fleet;
use self::page_queries::PageQueries;
use self::query_worker::QueryWorker;
use self::remote_fleet::{RemoteFleet, RemoteParts};
use super::Options;
use super::page::Page;
use super::query::{Ask, Query};
use super::task::{Change, ReadTask, Task};
use super::update::Message;
use crate::app::door::{Door, Machines, WalWatcher};
use crate::app::remote::protocol::Asked;
use crate::error::Result;
use crate::runtime::collector::{Collector, News, Role};

type Ui = tokio::sync::mpsc::Sender<Message>;
/// None is this machine.
type Host = Option<String>;

pub struct Workers {
    machines: Arc<Machines>,
    ui: Ui,
    fleet: QueryWorker<Query>,
    /// One for each link, with what it was last asked.
    remote_fleets: Vec<(QueryWorker<Query>, Query)>,
    pages: HashMap<(Page, Host), QueryWorker<Ask>>,
    page: (Page, Host),
    changes: HashMap<Host, Sender<Change>>,
    reads: HashMap<Host, Sender<ReadTask>>,
}

/// The store and the agents' logs are watched until it is dropped.
pub struct Watch {
    _wal: Option<WalWatcher>,
    _collector: Option<Collector>,
}

/// Its threads keep the links, so those must be closed by hand.
impl Drop for Workers {
    fn drop(&mut self) {
        self.machines.close();
    }
}

impl Workers {
    pub fn start(machines: Machines, query: Query, ui: Ui, options: &Options) -> Self {
        let machines = Arc::new(machines);
        let parts = RemoteParts::default();
        let fleet = QueryWorker::start(&machines, None, ui.clone(), Fleet::new(&machines, &parts));
        let mut remote_fleets = Vec::new();
        for link in &machines.links {
            let host = link.remote.name.clone();
            let merger = fleet.clone();
            let reader = RemoteFleet::new(link, &parts, move || merger.nudge());
            let worker = QueryWorker::start(&machines, Some(host.clone()), ui.clone(), reader);
            let narrowed = query.for_host(Some(&host));
            let listener = worker.clone();
            link.watch(
                &Asked::Watch { decides: !options.is_read_only, collects: options.collects },
                move || listener.nudge(),
            );
            worker.ask(Some(narrowed.clone()));
            remote_fleets.push((worker, narrowed));
        }
        fleet.ask(Some(query));
        let (pages, page, changes, reads) = Default::default();
        Self { machines, ui, fleet, remote_fleets, pages, page, changes, reads }
    }

    pub fn watch(&self, options: &Options) -> Watch {
        let ui = self.ui.clone();
        let fleet = self.fleet.clone();
        let listener = self.fleet.clone();
        let tell = move |news| match news {
            News::Round(_) => {}
            News::Changed => fleet.nudge(),
            News::Importing(percent) => _ = ui.blocking_send(Message::Importing(percent)),
            News::Trouble(_, trouble) => _ = ui.blocking_send(Message::Failed(trouble)),
        };
        let setup = &self.machines.setup;
        let role = if options.is_read_only { Role::Watcher } else { Role::StandIn };
        Watch {
            _wal: WalWatcher::start(&setup.paths, move || listener.expect_change()),
            _collector: options.collects.then(|| Collector::start_as(setup.clone(), role, tell)),
        }
    }

    pub fn query(&self, query: Query) {
        self.fleet.ask(Some(query));
    }

    /// Called after a frame, since waking every link first would keep a key's answer off the screen.
    pub fn query_remotes(&mut self, query: &Query) {
        for ((worker, asked), link) in self.remote_fleets.iter_mut().zip(&self.machines.links) {
            let narrowed = query.for_host(Some(&link.remote.name));
            if *asked != narrowed {
                worker.ask(Some(narrowed.clone()));
                *asked = narrowed;
            }
        }
    }

    /// The page that was on screen before is no longer kept up to date.
    pub fn ask(&mut self, page: Page, ask: Option<Ask>) {
        let host = ask.as_ref().and_then(Ask::host).map(str::to_owned);
        let before = std::mem::replace(&mut self.page, (page, host.clone()));
        if before != self.page
            && let Some(worker) = self.pages.get(&before)
        {
            worker.ask(None);
        }
        let start = || {
            QueryWorker::start(
                &self.machines,
                host,
                self.ui.clone(),
                PageQueries::new(page, &self.machines),
            )
        };
        self.pages.entry(self.page.clone()).or_insert_with(start).ask(ask);
    }

    /// The store may have changed under the page on screen.
    pub fn nudge(&self) {
        self.pages.get(&self.page).inspect(|worker| worker.nudge());
    }

    /// `in_view` is the machine whose events and policies are on screen.
    pub fn run(&mut self, mut task: Task, in_view: Option<&str>) {
        let host = task.take_host(in_view);
        let machines = &self.machines;
        let ui = &self.ui;
        match task {
            Task::Change(change) if change.is_long() => {
                let _ = queue(machines, host, ui.clone(), changes::carry_out).send(change);
            }
            Task::Change(change) => {
                let start = || queue(machines, host.clone(), ui.clone(), changes::carry_out);
                drop(self.changes.entry(host.clone()).or_insert_with(start).send(change));
            }
            Task::Read(look) => {
                let start = || queue(machines, host.clone(), ui.clone(), read_tasks::carry_out);
                drop(self.reads.entry(host.clone()).or_insert_with(start).send(look));
            }
        }
    }
}

/// A thread that carries out its tasks in order.
fn queue<T: Send + 'static>(
    machines: &Arc<Machines>,
    host: Host,
    ui: Ui,
    carry_out: fn(&Door, T) -> Result<Message>,
) -> Sender<T> {
    let (tasks, inbox) = mpsc::channel();
    let machines = Arc::clone(machines);
    std::thread::spawn(move || {
        for task in inbox {
            let outcome = machines.door(host.as_deref()).and_then(|door| carry_out(&door, task));
            let _ = ui
                .blocking_send(outcome.unwrap_or_else(|error| Message::Failed(error.to_string())));
        }
    });
    tasks
}
