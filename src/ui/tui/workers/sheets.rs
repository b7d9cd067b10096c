//! Reads what one page needs.

use std::time::{Duration, Instant};

use super::lane::{REFRESH, Reader, Reply, busy_rest};
use crate::app::context::Context;
use crate::app::inspect::{self, Calendar, End, Grouping, Search, Stretch, UsageQuery};
use crate::app::quality::runs::Filter;
use crate::app::quality::simulate::{self, Selection, Totals};
use crate::app::quality::{Candidate, autotune, eval, gate, improve};
use crate::error::{Error, Result};
use crate::model::health::Snapshot;
use crate::model::policy::{Layer, Setting, Value};
use crate::store::{Scope, SessionRow};
use crate::ui::present::short_id;
use crate::ui::tui::model::Page;
use crate::ui::tui::pages::chat::Chat;
use crate::ui::tui::pages::quality::{DAYS, Quality};
use crate::ui::tui::pages::{policy, run, search, timeline, waterfall};
use crate::ui::tui::panel::{Panel, Row};
use crate::ui::tui::query::{Ask, Sheet};
use crate::ui::tui::update::Message;

/// Time alone has a slow answer given again only after this many times as long as it took.
const REST_WHEN_IDLE: u32 = 400;
const TRIED_SESSIONS: usize = 200;
const LISTED_HITS: usize = 100;
const LISTED_RESULTS: u32 = 10;
/// While history is indexed, what has been found so far is shown this often.
const INDEXING_REPORTS: Duration = Duration::from_millis(300);

pub struct Sheets {
    page: Page,
    /// What the policies in force would have done, and their revision.
    in_force: Option<(i64, Totals)>,
    /// The last that were found, shown while they are looked for again.
    faults: Option<Vec<improve::Fault>>,
}

impl Reader for Sheets {
    type Question = Ask;

    /// New events come with a nudge, and only bodies come without.
    fn poll(&self) -> Duration {
        if self.page == Page::Chat { REFRESH } else { 60 * REFRESH }
    }

    fn version(&self, context: &Context, ask: &Ask) -> Result<i64> {
        let session = ask.session().map(|id| context.store.session(id)).transpose()?.flatten();
        let bodies = if matches!(ask, Ask::Chat { .. }) { context.content()?.last_body()? } else { 0 };
        Ok(session.map_or(0, |row| row.family_seq) + bodies + context.store.policy_revision()?)
    }

    fn shelf_life(&self, took: Duration) -> Duration {
        (REST_WHEN_IDLE * took).max(if self.page == Page::Overview { 60 * REFRESH } else { REFRESH })
    }

    /// The overview's sparklines read a whole session, and are in no hurry.
    fn rest(&self, took: Duration) -> Duration {
        if self.page == Page::Overview { 100 * took } else { busy_rest(took) }
    }

    fn answer(&mut self, context: &Context, ask: &Ask, reply: &Reply<'_>) -> Result<()> {
        let page = self.page;
        let send = |sheet| (reply.send)(Message::Sheet(page, ask.clone(), sheet));
        match ask {
            Ask::Policy { scope, shows_more, trial } => self.policy(context, scope, *shows_more, *trial, &send),
            Ask::Quality => self.quality(context, &send),
            Ask::Search { text } => found(context, text, reply.is_wanted, &send),
            _ => match ask.session().map(|id| context.store.session(id)).transpose()?.flatten() {
                Some(row) => context.store.read(|| of_session(context, &row, ask)).map(send),
                None => Ok(()),
            },
        }
    }
}

impl Sheets {
    pub fn new(page: Page) -> Self {
        Self { page, in_force: None, faults: None }
    }

    /// The whole answer, with no thread.
    #[cfg(any(test, feature = "bench"))]
    pub fn answer_now(&mut self, context: &Context, ask: &Ask) -> Result<Vec<Message>> {
        let sent = std::cell::RefCell::new(Vec::new());
        self.answer(context, ask, &Reply { send: &|message| sent.borrow_mut().push(message), is_wanted: &|| true })?;
        Ok(sent.into_inner())
    }

    fn policy(
        &mut self,
        context: &Context,
        scope: &Scope,
        shows_more: bool,
        trial: Option<(Setting, Value)>,
        send: &dyn Fn(Sheet),
    ) -> Result<()> {
        let (settings, revision) =
            (policy::panel(&inspect::policy(context, scope)?, scope, shows_more), context.store.policy_revision()?);
        let replay = |values| {
            let candidate = Candidate { limits: Layer { values, ..Layer::default() }, ..Candidate::default() };
            simulate::simulate(context, &candidate, &Selection { latest: Some(TRIED_SESSIONS), ..Selection::default() })
                .map(|it| it.totals)
        };
        let known = self.in_force.take().filter(|(known, _)| *known == revision).map(|(_, totals)| totals);
        if known.is_none() {
            send(Sheet::of([settings.clone(), policy::history(None)]));
        }
        let in_force = known.filter(|_| trial.is_some()).map_or_else(|| replay([].into()), Ok)?;
        let tried = trial.map(|value| replay([value].into())).transpose()?;
        let held_now = in_force.held - in_force.only_warned;
        let trial = tried.map(|totals| {
            format!("Applied to each, it would have {} (as things are: {held_now} held).", policy::outcome(&totals))
        });
        send(Sheet { trial, ..Sheet::of([settings, policy::history(Some(&in_force))]) });
        self.in_force = Some((revision, in_force));
        Ok(())
    }

    fn quality(&mut self, context: &Context, send: &dyn Fn(Sheet)) -> Result<()> {
        let (now, calendar) = (context.now(), Calendar::new(None)?);
        let first_day = calendar.day_of(now.minus_millis((DAYS - 1) * 86_400_000));
        let since = Some(calendar.read(&first_day.to_string(), End::Since, now)?);
        let usage =
            |by| inspect::usage(context, &UsageQuery { by, since, until: None, calendar: Calendar::new(None)? });
        let mut quality = Quality {
            by_day: usage(Grouping::Day)?,
            by_model: usage(Grouping::Model)?,
            gates: gate::history(context, LISTED_RESULTS)?,
            evals: eval::history(context, LISTED_RESULTS)?,
            simulations: simulate::history(context, LISTED_RESULTS)?,
            tunings: autotune::history(context, LISTED_RESULTS)?,
            applied_tuning: autotune::applied(context)?.map(|it| it.body.tuning_id),
            faults: self.faults.take(),
            now,
        };
        send(Sheet::of(quality.panels()));
        let period = Some(Duration::from_secs(DAYS * 86_400));
        quality.faults = Some(improve::faults(context, &Filter { period, ..Filter::default() })?);
        send(Sheet::of(quality.panels()));
        self.faults = quality.faults;
        Ok(())
    }
}

fn found(context: &Context, text: &str, is_wanted: &dyn Fn() -> bool, send: &dyn Fn(Sheet)) -> Result<()> {
    loop {
        let started = Instant::now();
        let indexed =
            crate::app::ingest::complete_index(context, &|_| started.elapsed() < INDEXING_REPORTS && is_wanted())?;
        let found = inspect::search(context, &Search { text, session: None, limit: LISTED_HITS, is_wanted })?;
        if is_wanted() {
            send(Sheet::of([search::panel(text, &found, indexed, context.now())]));
        }
        if indexed.is_none() || !is_wanted() {
            return Ok(());
        }
    }
}

fn of_session(context: &Context, row: &SessionRow, ask: &Ask) -> Result<Sheet> {
    let (now, prices) = (context.now(), &context.store.prices);
    let at = match ask {
        Ask::Chat { at, .. } | Ask::Traces { at, .. } | Ask::Time { at, .. } => *at,
        Ask::Run { .. } => return Ok(Sheet::of(run::panels(&inspect::story(context, row.key)?, now))),
        _ => return Ok(Sheet { trend: Some(inspect::trend(context, row.key)?), ..Sheet::default() }),
    };
    let (health, Stretch { mut events, has_later }) =
        (inspect::health(context, row.key)?, inspect::stretch(context, row.key, at)?);
    let panels = match ask {
        Ask::Chat { unfolded, shows_more, .. } => {
            let (chat, calls) =
                (Chat { health: &health, unfolded, shows_more: *shows_more, now }, inspect::pair(prices, &events));
            for envelope in
                events.iter_mut().filter(|it| !it.event.digest.bodies.is_empty() && chat.needs_whole(it, &calls))
            {
                context.restore(std::slice::from_mut(envelope))?;
            }
            vec![stream("Chat", &health, chat.rows(&events, &inspect::pair(prices, &events)))]
        }
        Ask::Traces { .. } => vec![stream(
            "Traces",
            &health,
            waterfall::rows(&inspect::waterfall(context, row, &health, &events)?, &health),
        )],
        _ => {
            let under_cursor = events.iter().rfind(|it| at.is_none_or(|at| it.seq <= at)).or(events.first());
            let event = under_cursor.ok_or_else(|| Error::NotFound(format!("{} has no events of its own", row.id)))?;
            vec![
                stream("Events", &health, timeline::rows(&events)),
                timeline::health(&inspect::health_at(context, row.key, event.seq)?, event, now),
            ]
        }
    };
    Ok(Sheet { has_later, ..Sheet::of(panels) })
}

fn stream(title: &str, health: &Snapshot, rows: Vec<Row>) -> Panel {
    Panel::new(title, rows, "Nothing has happened here yet.").noted(short_id(&health.session_id))
}
