//! The threads behind the cockpit. Each page has its own, so that a slow answer delays no other.

pub mod changes;
pub mod fleet;
pub mod page_queries;
mod query_worker;
pub mod read_tasks;

use std::collections::HashMap;
use std::sync::mpsc::{self, Sender};

use self::fleet::Fleet;
use self::page_queries::PageQueries;
use self::query_worker::QueryWorker;
use super::Options;
use super::page::Page;
use super::query::{Ask, Query};
use super::task::{Change, ReadTask, Task};
use super::update::Message;
use crate::app::context::Setup;
use crate::app::door::{Door, WalWatcher};
use crate::error::Result;
use crate::runtime::collector::{Collector, News, Role};

type Ui = tokio::sync::mpsc::Sender<Message>;

pub struct Workers {
    setup: Setup,
    ui: Ui,
    fleet: QueryWorker<Query>,
    pages: HashMap<Page, QueryWorker<Ask>>,
    page: Page,
    changes: Sender<Change>,
    reads: Sender<ReadTask>,
}

/// The store and the agents' logs are watched until it is dropped.
pub struct Watch {
    _wal: Option<WalWatcher>,
    _collector: Option<Collector>,
}

impl Workers {
    pub fn start(setup: Setup, query: Query, ui: Ui) -> Self {
        let fleet = QueryWorker::start(setup.clone(), ui.clone(), Fleet::default());
        fleet.ask(Some(query));
        Self {
            fleet,
            pages: HashMap::new(),
            page: Page::default(),
            changes: queue(setup.clone(), ui.clone(), changes::carry_out),
            reads: queue(setup.clone(), ui.clone(), read_tasks::carry_out),
            setup,
            ui,
        }
    }

    pub fn watch(&self, options: &Options) -> Watch {
        let (ui, fleet, listener) = (self.ui.clone(), self.fleet.clone(), self.fleet.clone());
        let tell = move |news| match news {
            News::Round(_) => {}
            News::Changed => fleet.nudge(),
            News::Importing(percent) => _ = ui.blocking_send(Message::Importing(percent)),
            News::Trouble(_, trouble) => _ = ui.blocking_send(Message::Failed(trouble)),
        };
        let role = if options.is_read_only { Role::Watcher } else { Role::StandIn };
        Watch {
            _wal: WalWatcher::start(&self.setup.paths, move || listener.expect_change()),
            _collector: options.collects.then(|| Collector::start_as(self.setup.clone(), role, tell)),
        }
    }

    pub fn query(&self, query: Query) {
        self.fleet.ask(Some(query));
    }

    /// The page that was on screen before is no longer kept up to date.
    pub fn ask(&mut self, page: Page, ask: Option<Ask>) {
        let before = std::mem::replace(&mut self.page, page);
        self.pages.get(&before).filter(|_| before != page).inspect(|worker| worker.ask(None));
        let start = || QueryWorker::start(self.setup.clone(), self.ui.clone(), PageQueries::new(page));
        self.pages.entry(page).or_insert_with(start).ask(ask);
    }

    /// The store may have changed under the page on screen.
    pub fn nudge(&self) {
        self.pages.get(&self.page).inspect(|worker| worker.nudge());
    }

    pub fn run(&self, task: Task) {
        match task {
            Task::Change(change) => drop(self.changes.send(change)),
            Task::Read(look) => drop(self.reads.send(look)),
        }
    }
}

/// A thread that carries out its tasks in order.
fn queue<T: Send + 'static>(setup: Setup, ui: Ui, carry_out: fn(&Door, T) -> Result<Message>) -> Sender<T> {
    let (tasks, inbox) = mpsc::channel();
    std::thread::spawn(move || {
        for task in inbox {
            let outcome = carry_out(&Door::new(setup.clone(), super::VIA), task);
            let _ = ui.blocking_send(outcome.unwrap_or_else(|error| Message::Failed(error.to_string())));
        }
    });
    tasks
}
