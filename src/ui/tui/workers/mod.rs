//! The threads behind the cockpit. Each kind of work has its own, so that a slow answer delays no other kind.
//!
//! | Thread | Does | Waits for another machine |
//! |---|---|---|
//! | 1 | The list, the header and the requests | Never |
//! | 1 | Decisions and other quick changes, in order | Never |
//! | 1 | Jumps, the pager's text and other reads that a key asks for | Never |
//! | 2 | The page on screen, by turns | For a total, until the page is left |
//! | 1 | The page on screen, if that is another machine's | Yes |
//!
//! A link to another machine has two more, for its list and its changes, and they open no store.
//! A long task, such as a check or a merge, has a thread until it ends.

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
use crate::app::remote::Host;
use crate::app::remote::protocol::Asked;
use crate::error::Result;
use crate::runtime::collector::{Collector, News, Role};

type Ui = tokio::sync::mpsc::Sender<Message>;

/// The place in the pool of the page worker for other machines. Those before it are for this one.
const REMOTE_PAGES: usize = 2;

pub struct Workers {
    machines: Arc<Machines>,
    ui: Ui,
    fleet: QueryWorker<Query>,
    /// One for each link, with what it was last asked.
    remote_fleets: Vec<(QueryWorker<Query>, Query)>,
    pages: [QueryWorker<Ask>; REMOTE_PAGES + 1],
    /// The page that is kept up to date, and the place of its worker.
    on_screen: Option<(Page, Host, usize)>,
    changes: HashMap<Host, Sender<Change>>,
    reads: Sender<ReadTask>,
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
        let fleet = QueryWorker::start(&machines, ui.clone(), Fleet::new(&machines, &parts));
        let mut remote_fleets = Vec::new();
        for link in &machines.links {
            let merger = fleet.clone();
            let reader = RemoteFleet::new(link, &parts, move || merger.nudge());
            let worker = QueryWorker::start(&machines, ui.clone(), reader);
            let narrowed = query.for_host(Some(&link.remote.name));
            let listener = worker.clone();
            link.watch(
                &Asked::Watch { decides: !options.is_read_only, collects: options.collects },
                move || listener.nudge(),
            );
            worker.ask(Some(narrowed.clone()));
            remote_fleets.push((worker, narrowed));
        }
        fleet.ask(Some(query));
        let pages = std::array::from_fn(|_| {
            QueryWorker::start(&machines, ui.clone(), PageQueries::new(&machines))
        });
        let reads = queue(&machines, None, ui.clone(), read_tasks::carry_out);
        let changes = HashMap::new();
        Self { machines, ui, fleet, remote_fleets, pages, on_screen: None, changes, reads }
    }

    pub fn watch(&self, options: &Options) -> Watch {
        let ui = self.ui.clone();
        let fleet = self.fleet.clone();
        let listener = self.fleet.clone();
        let tell = move |news| match news {
            News::Round(_) => super::memory::release_spare(),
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
    pub fn ask(&mut self, ask: Option<Ask>) {
        let wanted = ask.as_ref().map(|ask| (ask.page(), ask.host().map(str::to_owned)));
        if let Some((page, host, at)) = self.on_screen.take() {
            if wanted.as_ref().is_some_and(|it| it.0 == page && it.1 == host) {
                self.on_screen = Some((page, host, at));
                return self.pages[at].ask(ask);
            }
            self.pages[at].ask(None);
        }
        let Some((page, host)) = wanted else { return };
        // One may still be busy with a page that was left.
        let free = self.pages[..REMOTE_PAGES].iter().position(|worker| !worker.is_busy());
        let at = if host.is_some() { REMOTE_PAGES } else { free.unwrap_or(0) };
        self.pages[at].ask(ask);
        self.on_screen = Some((page, host, at));
    }

    /// The store may have changed under the page on screen.
    pub fn nudge(&self) {
        if let Some((.., at)) = self.on_screen {
            self.pages[at].nudge();
        }
    }

    pub fn run(&mut self, task: Task) {
        let machines = &self.machines;
        let ui = self.ui.clone();
        // A queue that nobody keeps ends with its one task.
        match task {
            Task::Change(host, change) if change.is_long() => {
                let _ = queue(machines, host, ui, changes::carry_out).send(change);
            }
            Task::Change(host, change) => {
                let start = || queue(machines, host.clone(), ui, changes::carry_out);
                let _ = self.changes.entry(host.clone()).or_insert_with(start).send(change);
            }
            Task::Read(None, read) => _ = self.reads.send(read),
            Task::Read(host, read) => {
                _ = queue(machines, host, ui, read_tasks::carry_out).send(read)
            }
            Task::Each(tasks) => {
                for task in tasks {
                    self.run(task);
                }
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
