//! The threads behind the cockpit. Each page has its own, so that a slow answer delays no other.

pub mod changes;
mod doorbell;
pub mod fleet;
mod lane;
pub mod looks;
pub mod sheets;

use std::collections::HashMap;
use std::sync::mpsc::{self, Sender};

use self::fleet::Fleet;
use self::lane::Lane;
use self::sheets::Sheets;
use super::Options;
use super::model::Page;
use super::query::{Ask, Query};
use super::task::{Change, Look, Task};
use super::update::Message;
use crate::app::context::{Context, Setup};
use crate::error::Result;
use crate::runtime::collector::{Collector, News};

type Ui = tokio::sync::mpsc::Sender<Message>;

pub struct Workers {
    setup: Setup,
    ui: Ui,
    fleet: Lane<Query>,
    pages: HashMap<Page, Lane<Ask>>,
    page: Page,
    changes: Sender<Change>,
    looks: Sender<Look>,
}

/// The store and the agents' logs are watched until it is dropped.
pub struct Watch {
    _doorbell: Option<notify::RecommendedWatcher>,
    _collector: Option<Collector>,
}

impl Workers {
    pub fn start(setup: Setup, query: Query, ui: Ui) -> Self {
        let fleet = Lane::start(setup.clone(), ui.clone(), Fleet::default());
        fleet.ask(Some(query));
        Self {
            fleet,
            pages: HashMap::new(),
            page: Page::default(),
            changes: queue(setup.clone(), ui.clone(), changes::carry_out),
            looks: queue(setup.clone(), ui.clone(), looks::carry_out),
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
        Watch {
            _doorbell: doorbell::watch(&self.setup.paths, move || listener.expect_change()),
            _collector: options.collects.then(|| Collector::start(self.setup.clone(), !options.is_read_only, tell)),
        }
    }

    pub fn query(&self, query: Query) {
        self.fleet.ask(Some(query));
    }

    /// The page that was on screen before is no longer kept up to date.
    pub fn ask(&mut self, page: Page, ask: Option<Ask>) {
        let before = std::mem::replace(&mut self.page, page);
        self.pages.get(&before).filter(|_| before != page).inspect(|lane| lane.ask(None));
        let start = || Lane::start(self.setup.clone(), self.ui.clone(), Sheets::new(page));
        self.pages.entry(page).or_insert_with(start).ask(ask);
    }

    /// The store may have changed under the page on screen.
    pub fn nudge(&self) {
        self.pages.get(&self.page).inspect(|lane| lane.nudge());
    }

    pub fn run(&self, task: Task) {
        match task {
            Task::Change(change) => drop(self.changes.send(change)),
            Task::Look(look) => drop(self.looks.send(look)),
        }
    }
}

/// A thread that carries out its tasks in order.
fn queue<T: Send + 'static>(setup: Setup, ui: Ui, carry_out: fn(&Context, T) -> Result<Message>) -> Sender<T> {
    let (tasks, inbox) = mpsc::channel();
    std::thread::spawn(move || {
        for task in inbox {
            let outcome = setup.open().and_then(|context| carry_out(&context, task));
            let _ = ui.blocking_send(outcome.unwrap_or_else(|error| Message::Failed(error.to_string())));
        }
    });
    tasks
}
