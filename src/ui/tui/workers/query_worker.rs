//! A thread that answers the newest question, and again whenever the answer may have changed.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use super::{Host, Ui};
use crate::app::door::{Door, Machines};
use crate::error::Result;
use crate::ui::tui::memory;
use crate::ui::tui::update::Message;

/// Ages, and the flags that depend on time, are worked out again this often.
pub const REFRESH: Duration = Duration::from_secs(1);

/// When a change is expected, the pause between looks starts at this and doubles.
const SHORTEST_PAUSE: Duration = Duration::from_micros(500);

/// How an answer gets to the screen. It may come in several parts.
pub struct Reply<'a> {
    pub send: &'a dyn Fn(Message),
    /// False once a newer question waits.
    pub is_wanted: &'a dyn Fn() -> bool,
}

pub trait Reader: Send + 'static {
    type Question: Send + 'static;

    /// Called before a door is opened for `question`. Returns the machine that it must lead to.
    fn begin(&mut self, question: &Self::Question) -> Host;

    /// Whether the door that was opened for the last question will do for this one.
    fn goes_on_with(&self, _question: &Self::Question) -> bool {
        true
    }

    /// Called when nothing is asked any more, to give back what was kept.
    fn end(&mut self) {}

    /// How often [`Reader::version`] is looked at.
    fn poll(&self) -> Duration;

    /// Cheap, and different whenever what is stored would give another answer.
    fn version(&self, door: &Door, question: &Self::Question) -> Result<i64>;

    /// After how long an answer that took `took` is given again, though nothing new is stored.
    fn shelf_life(&self, took: Duration) -> Duration;

    /// How long after an answer that took `took` a change is left waiting.
    fn rest(&self, took: Duration) -> Duration {
        busy_rest(took)
    }

    fn answer(&mut self, door: &Door, question: &Self::Question, reply: &Reply<'_>) -> Result<()>;
}

/// It keeps a thread from being busy for more than a quarter of the time, unless that would make it late.
pub fn busy_rest(took: Duration) -> Duration {
    (3 * took).min(REFRESH)
}

#[derive(Clone)]
enum Note<Q> {
    /// None asks for nothing, and the thread then sleeps.
    Ask(Option<Q>),
    /// Look at the version now.
    Nudge,
    /// The version is about to change.
    Expect,
}

impl<Q> Note<Q> {
    fn into_question(self) -> Option<Option<Q>> {
        if let Self::Ask(asked) = self { Some(asked) } else { None }
    }
}

#[derive(Clone)]
pub struct QueryWorker<Q> {
    notes: Sender<Note<Q>>,
    is_busy: Arc<AtomicBool>,
}

impl<Q: Send + 'static> QueryWorker<Q> {
    pub fn start(machines: &Arc<Machines>, ui: Ui, reader: impl Reader<Question = Q>) -> Self {
        let (notes, inbox) = mpsc::channel();
        let is_busy = Arc::new(AtomicBool::new(false));
        let worker = Self { notes, is_busy: Arc::clone(&is_busy) };
        let own = Worker { machines: Arc::clone(machines), ui, reader, inbox, is_busy };
        std::thread::spawn(move || own.run());
        worker
    }

    /// It is in the middle of an answer.
    pub fn is_busy(&self) -> bool {
        self.is_busy.load(Ordering::Relaxed)
    }

    pub fn ask(&self, question: Option<Q>) {
        let _ = self.notes.send(Note::Ask(question));
    }

    pub fn expect_change(&self) {
        let _ = self.notes.send(Note::Expect);
    }

    pub fn nudge(&self) {
        let _ = self.notes.send(Note::Nudge);
    }
}

/// All that a worker's thread needs.
struct Worker<R: Reader> {
    machines: Arc<Machines>,
    ui: Ui,
    reader: R,
    inbox: Receiver<Note<R::Question>>,
    is_busy: Arc<AtomicBool>,
}

impl<R: Reader> Worker<R> {
    /// Returns once the cockpit has closed.
    fn run(mut self) {
        let mut next = None;
        while let Some(question) = next.or_else(|| self.wait_for_question()) {
            next = self.work(question);
            memory::release_spare();
        }
    }

    fn wait_for_question(&self) -> Option<R::Question> {
        self.inbox.iter().filter_map(Note::into_question).flatten().next()
    }

    /// What is asked next, if anything is in that time.
    fn next_within(&self, time: Duration) -> Option<Option<R::Question>> {
        let until = Instant::now() + time;
        let mut notes = std::iter::from_fn(|| {
            self.inbox.recv_timeout(until.checked_duration_since(Instant::now())?).ok()
        });
        notes.find_map(Note::into_question)
    }

    /// Returns the question to go on with, if there is one.
    fn work(&mut self, mut question: R::Question) -> Option<R::Question> {
        let Self { machines, ui, reader, inbox, is_busy } = self;
        let outcome = machines
            .door(reader.begin(&question).as_deref())
            .and_then(|door| serve(&door, reader, &mut question, inbox, ui, is_busy));
        reader.end();
        is_busy.store(false, Ordering::Relaxed);
        let error = match outcome {
            Ok(next) => return next,
            Err(error) => error.to_string(),
        };
        tracing::error!("cockpit: {}", crate::model::text::escape(&error));
        let is_open = ui.blocking_send(Message::Failed(error)).is_ok();
        // Only a new question cuts the wait short, or every write would repeat the fault.
        self.next_within(REFRESH).unwrap_or(is_open.then_some(question))
    }
}

/// Returns once nothing is asked, or with a question that needs another door. That gives back the
/// connection's memory.
fn serve<R: Reader>(
    door: &Door,
    reader: &mut R,
    question: &mut R::Question,
    inbox: &Receiver<Note<R::Question>>,
    ui: &Ui,
    is_busy: &AtomicBool,
) -> Result<Option<R::Question>> {
    let newer = RefCell::new(None);
    let is_wanted = || {
        for note in inbox.try_iter() {
            if let Note::Ask(asked) = note {
                newer.replace(Some(asked));
            }
        }
        newer.borrow().is_none()
    };
    let send = |message| {
        // Another worker may have answered for the same page since this one was told to stop.
        is_wanted();
        if !matches!(*newer.borrow(), Some(None)) {
            let _ = ui.blocking_send(message);
        }
    };
    let poll = reader.poll();
    let mut pause = poll;
    loop {
        is_wanted();
        match newer.take() {
            Some(Some(asked)) if reader.goes_on_with(&asked) => *question = asked,
            Some(next) => return Ok(next),
            None => {}
        }
        is_busy.store(true, Ordering::Relaxed);
        let version = reader.version(door, question)?;
        let started = Instant::now();
        reader.answer(door, question, &Reply { send: &send, is_wanted: &is_wanted })?;
        is_busy.store(false, Ordering::Relaxed);
        let took = started.elapsed();
        if took > memory::SLOW_ANSWER {
            memory::release_spare();
        }
        let stale_at = started + reader.shelf_life(took);
        let rested_at = Instant::now() + reader.rest(took);
        let mut next_look = rested_at;
        while newer.borrow().is_none() {
            match inbox.recv_timeout(next_look.saturating_duration_since(Instant::now())) {
                Ok(Note::Ask(asked)) => _ = newer.replace(Some(asked)),
                Ok(Note::Nudge) => next_look = rested_at,
                Ok(Note::Expect) => (next_look, pause) = (rested_at, SHORTEST_PAUSE),
                Err(RecvTimeoutError::Disconnected) => return Ok(None),
                Err(_)
                    if Instant::now() >= stale_at || reader.version(door, question)? != version =>
                {
                    break;
                }
                Err(_) => {
                    next_look = stale_at.min(Instant::now() + pause);
                    pause = poll.min(2 * pause);
                }
            }
        }
    }
}
