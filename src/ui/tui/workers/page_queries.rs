//! Reads what one page needs.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::query_worker::{REFRESH, Reader, Reply, busy_rest};
use super::review::ReviewReader;
use crate::app::door::*;
use crate::app::inspect::{self, GetSpending, Saving, Span};
use crate::app::quality::runs::RunFilter;
use crate::app::quality::simulate::{ReplaySelection, Simulation};
use crate::app::quality::{Candidate, improve};
use crate::app::remote::Host;
use crate::config::Calendar;
use crate::error::{Error, Result};
use crate::model::event::Control;
use crate::model::health::{RECENT_MS, Snapshot};
use crate::model::policy::{Layer, Setting, Value};
use crate::model::text::markdown::plain;
use crate::ui::present;
use crate::ui::tui::page::{Page, SpendingAsk};
use crate::ui::tui::pages::chat::Chat;
use crate::ui::tui::pages::quality::Quality;
use crate::ui::tui::pages::{cost, digest, policy, run, search, spending, timeline, waterfall};
use crate::ui::tui::panel::{Panel, Row};
use crate::ui::tui::query::{Ask, Groups, Sheet};
use crate::ui::tui::update::Message;

/// Time alone has a slow answer given again only after this many times as long as it took.
const REST_WHEN_IDLE: u32 = 400;
/// Another machine that takes longer is left out of a page.
const PATIENCE: Duration = Duration::from_secs(3);
/// Fewer bytes than this match most of history, so the search first waits this long for another key.
const SHORT_SEARCH: usize = 3;
const NEXT_KEY: Duration = Duration::from_millis(250);
const TRIED_SESSIONS: usize = 200;
const LISTED_HITS: usize = 50;
const LISTED_TURNS: usize = 2000;
/// Faults are looked for this far back.
const FAULTS_WITHIN: Duration = Duration::from_secs(30 * 86_400);
const LISTED_RESULTS: u32 = 10;
/// While history is indexed, what has been found so far is shown this often.
const INDEXING_REPORTS: Duration = Duration::from_millis(300);

pub struct PageQueries {
    page: Page,
    host: Host,
    machines: Arc<Machines>,
    /// What the policies in force would have done, and their revision.
    in_force: Option<(i64, Simulation)>,
    /// The last that were summed, shown while they are summed again.
    savings: Option<(Span, Vec<Saving>)>,
    /// The last that were found, shown while they are looked for again.
    faults: Option<Vec<improve::Fault>>,
    review: ReviewReader,
}

impl Reader for PageQueries {
    type Question = Ask;

    fn begin(&mut self, ask: &Ask) -> Host {
        self.page = ask.page();
        self.host = ask.host().map(str::to_owned);
        self.host.clone()
    }

    fn goes_on_with(&self, ask: &Ask) -> bool {
        ask.page() == self.page && ask.host() == self.host.as_deref()
    }

    fn end(&mut self) {
        *self = Self::new(&self.machines);
    }

    /// New events come with a nudge, and only bodies come without.
    fn poll(&self) -> Duration {
        if self.page == Page::Chat { REFRESH } else { 60 * REFRESH }
    }

    fn version(&self, door: &Door, ask: &Ask) -> Result<i64> {
        door.ask(match (ask, ask.session().map(|it| it.id.as_str())) {
            (Ask::Chat { .. }, Some(id)) => GetVersion::Conversation(id.into()),
            (_, Some(id)) => GetVersion::Session(id.into()),
            (_, None) => GetVersion::Policies,
        })
    }

    fn shelf_life(&self, took: Duration) -> Duration {
        (REST_WHEN_IDLE * took).max(if self.page == Page::Overview {
            60 * REFRESH
        } else {
            REFRESH
        })
    }

    /// The overview's sparklines read a whole session, and are in no hurry.
    fn rest(&self, took: Duration) -> Duration {
        if self.page == Page::Overview { 100 * took } else { busy_rest(took) }
    }

    fn answer(&mut self, door: &Door, ask: &Ask, reply: &Reply<'_>) -> Result<()> {
        let page = ask.page();
        let send = |sheet| (reply.send)(Message::Sheet(page, ask.clone(), Box::new(sheet)));
        match ask {
            Ask::Policy { scope, shows_more, trial, .. } => {
                self.policy(door, scope, *shows_more, *trial, &send)
            }
            Ask::Digest { since } => {
                let asked = GetDigest {
                    since: since.unwrap_or(door.now().minus_millis(RECENT_MS)),
                    adds_waiting: true,
                };
                let (digest, missing) =
                    self.gather(&asked, reply.is_wanted, |asked| door.ask(asked))?;
                send(Sheet::of([lacking(digest::digest(&digest, door.now()), &missing)]));
                Ok(())
            }
            Ask::Review(asked) => {
                let version = self.version(door, ask)?;
                self.review.answer(door, asked, version, &send)
            }
            Ask::Spending(asked) => self.spending(door, *asked, reply.is_wanted, &send),
            Ask::Hooks => {
                let has_none = |agent| {
                    door.ask(GetHookStatus(agent)).is_ok_and(|it| it.found.command.is_none())
                };
                let lacks_hooks = door.ask(FindAgents)?.into_iter().all(has_none);
                send(Sheet { lacks_hooks, ..Sheet::default() });
                Ok(())
            }
            Ask::Quality => self.quality(door, &send),
            Ask::Search { text, groups } => self.search(door, text, groups, reply.is_wanted, &send),
            _ => match of_session(door, ask) {
                // It has yet to start, or has been pruned.
                Err(Error::NotFound(_)) if page == Page::Overview => Ok(()),
                Err(Error::NotFound(_)) => {
                    let hint = "This session's events are not in the store.";
                    send(Sheet::of([Panel::new(format!("{page:?}"), [], hint)]));
                    Ok(())
                }
                sheet => sheet.map(send),
            },
        }
    }
}

impl PageQueries {
    pub fn new(machines: &Arc<Machines>) -> Self {
        Self {
            page: Page::default(),
            host: None,
            savings: None,
            machines: Arc::clone(machines),
            in_force: None,
            faults: None,
            review: ReviewReader::default(),
        }
    }

    /// The whole answer, with no thread.
    #[cfg(any(test, feature = "bench"))]
    pub fn answer_now(&mut self, door: &Door, ask: &Ask) -> Result<Vec<Message>> {
        let sent = std::cell::RefCell::new(Vec::new());
        self.answer(
            door,
            ask,
            &Reply { send: &|message| sent.borrow_mut().push(message), is_wanted: &|| true },
        )?;
        Ok(sent.into_inner())
    }

    fn policy(
        &mut self,
        door: &Door,
        scope: &Scope,
        shows_more: bool,
        trial: Option<(Setting, Value)>,
        send: &dyn Fn(Sheet),
    ) -> Result<()> {
        let health = match scope {
            Scope::Session(id) => door.ask(GetHealth::Stored(id.clone())).ok(),
            _ => None,
        };
        let whose = health.map_or_else(
            || policy::owner(scope, door.host()),
            |it| {
                let task = it
                    .title
                    .as_deref()
                    .map(|title| format!(" · {}", plain(title)))
                    .unwrap_or_default();
                format!("session {}{}{task}", present::name_of(&it), present::on(door.host()))
            },
        );
        let settings =
            policy::panel(&door.ask(GetPolicy(scope.clone().into()))?, &whose, shows_more);
        let revision = door.ask(GetVersion::Policies)?;
        let replay = |values| {
            let candidate =
                Candidate { limits: Layer { values, ..Layer::default() }, ..Candidate::default() };
            door.ask(Simulate {
                candidate,
                selection: ReplaySelection {
                    latest: Some(TRIED_SESSIONS),
                    ..ReplaySelection::default()
                },
            })
        };
        let known =
            self.in_force.take().filter(|(known, _)| *known == revision).map(|(_, totals)| totals);
        if known.is_none() {
            send(Sheet::of([settings.clone(), policy::history(None, None)]));
        }
        let in_force = match known {
            Some(known) if trial.is_some() => known,
            _ => replay([].into())?,
        };
        let tried = trial.map(|value| replay([value].into())).transpose()?;
        let held_now = in_force.totals.held - in_force.totals.only_warned;
        let trial = tried.as_ref().map(|tried| {
            let outcome = policy::outcome(&tried.totals);
            format!("Applied to each, it would have {outcome} (as things are: {held_now} held).")
        });
        let history = policy::history(tried.as_ref().or(Some(&in_force)), door.host());
        send(Sheet { trial, ..Sheet::of([settings, history]) });
        self.in_force = Some((revision, in_force));
        Ok(())
    }

    fn spending(
        &mut self,
        door: &Door,
        ask: SpendingAsk,
        is_wanted: &dyn Fn() -> bool,
        send: &dyn Fn(Sheet),
    ) -> Result<()> {
        let now = door.now();
        let holding = |at| Span::holding(ask.period, at, Calendar::Local);
        let at = match ask.at {
            Some(at) => Some(at),
            None => match door.ask(GetLastUse)? {
                // No other machine can have a later period.
                Some(at) if holding(now).holds(at) => Some(at),
                own => self.gather(&GetLastUse, is_wanted, |_| Ok(own))?.0,
            },
        };
        let span = holding(at.unwrap_or(now));
        let asked = GetSpending { span, filter: inspect::Filter::default() };
        let (report, missing) = self.gather(&asked, is_wanted, |asked| door.ask(asked))?;
        let sheet = |savings: Option<&[Saving]>, lack: &[Missing]| {
            let mut panels = spending::panels(span, &report, savings, now);
            panels[0] = lacking(std::mem::take(&mut panels[0]), &missing);
            panels[2] = lacking(std::mem::take(&mut panels[2]), lack);
            Sheet { span: Some(span), ..Sheet::of(panels) }
        };
        let known = self.savings.as_ref().filter(|(known, _)| *known == span);
        send(sheet(known.map(|(_, savings)| &savings[..]), &[]));
        let listener = Listener { is_waiting: is_wanted, ..Listener::default() };
        let (savings, lack) =
            self.gather(&GetSavings(asked), is_wanted, |asked| door.ask_with(asked, listener))?;
        // A sum that was cut short is too low.
        if is_wanted() {
            send(sheet(Some(&savings), &lack));
            self.savings = Some((span, savings));
        }
        Ok(())
    }

    fn quality(&mut self, door: &Door, send: &dyn Fn(Sheet)) -> Result<()> {
        let mut quality = Quality {
            gates: door.ask(ListVerdicts { most: LISTED_RESULTS })?,
            evals: door.ask(ListEvals { most: LISTED_RESULTS })?,
            simulations: door.ask(ListSimulations { most: LISTED_RESULTS })?,
            tunings: door.ask(ListTunings { most: LISTED_RESULTS })?,
            applied_tuning: door.ask(GetAppliedTuning {})?.map(|it| it.body.tuning_id),
            faults: self.faults.take(),
            now: door.now(),
        };
        send(Sheet::of(quality.panels()));
        let filter = RunFilter { period: Some(FAULTS_WITHIN), ..RunFilter::default() };
        quality.faults = Some(door.ask(ListFaults { filter })?);
        send(Sheet::of(quality.panels()));
        self.faults = quality.faults;
        Ok(())
    }

    /// `own` answers for this machine.
    fn gather<Q: Merge>(
        &self,
        asked: &Q,
        is_waiting: &dyn Fn() -> bool,
        own: impl FnOnce(Q) -> Result<Q::Answer>,
    ) -> Result<(Q::Answer, Vec<Missing>)> {
        let listener = Listener { is_waiting, ..Listener::default() };
        self.machines.gather(
            asked,
            Gathering { only: None, catch_up: None, patience: PATIENCE, listener },
            own,
        )
    }

    fn search(
        &self,
        door: &Door,
        text: &str,
        groups: &Groups,
        is_wanted: &dyn Fn() -> bool,
        send: &dyn Fn(Sheet),
    ) -> Result<()> {
        if (1..SHORT_SEARCH).contains(&text.trim().len()) {
            std::thread::sleep(NEXT_KEY);
            if !is_wanted() {
                return Ok(());
            }
        }
        loop {
            let started = Instant::now();
            let is_waiting = &|| started.elapsed() < INDEXING_REPORTS && is_wanted();
            let indexed = door.run_with(Index, Listener { is_waiting, ..Listener::default() })?;
            let panel = |found: &_| search::panel(text, found, groups, indexed, door.now());
            let own = |search: Search| {
                let found = door
                    .ask_with(search, Listener { is_waiting: is_wanted, ..Listener::default() })?;
                // What is here does not wait for what is elsewhere.
                if !self.machines.links.is_empty() && !found.sessions.is_empty() && is_wanted() {
                    send(Sheet::of([panel(&found)]));
                }
                Ok(found)
            };
            let filter = inspect::Filter::read(text, door.now());
            match filter.and_then(|filter| {
                self.gather(&Search { filter, session: None, limit: LISTED_HITS }, is_wanted, own)
            }) {
                _ if !is_wanted() => return Ok(()),
                Ok((found, missing)) => send(Sheet::of([lacking(panel(&found), &missing)])),
                Err(fault) => {
                    send(Sheet::of([Panel::new("Search", [], fault.to_string())]));
                    return Ok(());
                }
            }
            if indexed.is_none() {
                return Ok(());
            }
        }
    }
}

/// Says which machines its figures leave out.
fn lacking(mut panel: Panel, missing: &[Missing]) -> Panel {
    if let Some(without) = present::without(missing.iter().map(|it| it.host.as_str())) {
        panel.note += &format!("{}{without}", if panel.note.is_empty() { "" } else { ", " });
    }
    panel
}

fn of_session(door: &Door, ask: &Ask) -> Result<Sheet> {
    let now = door.now();
    let session = ask.session().map(|it| it.id.clone()).unwrap_or_default();
    let (at, view) = match ask {
        Ask::Chat { at, unfolded, .. } => (*at, StretchView::Conversation(unfolded.clone())),
        Ask::Traces { at, .. } => (*at, StretchView::Waterfall),
        Ask::Cost { .. } => {
            let health = door.ask(GetHealth::Stored(session.clone()))?;
            let cost = door.ask(GetCost(session))?;
            return Ok(Sheet::of(cost::panels(&cost, &health.on(door.host()), now)));
        }
        Ask::Time { at, .. } => (*at, StretchView::Events),
        Ask::Run(asked) => {
            let mut story = door.ask(GetStory(session))?;
            story.health = story.health.on(door.host());
            return Ok(Sheet::of([run::panel(&story, asked, now)]));
        }
        _ => {
            let lacks_hooks = lacks_hooks(door, &session);
            let trend = Some(door.ask(GetTrend(session))?);
            return Ok(Sheet { trend, lacks_hooks, ..Sheet::default() });
        }
    };
    let SessionStretch { health, events, has_later, calls, turns } =
        door.ask(GetStretch { session, at, view })?;
    let health = health.on(door.host());
    let panels = match ask {
        Ask::Chat { unfolded, shows_more, find, .. } => {
            let chat = Chat { health: &health, unfolded, find, shows_more: *shows_more, now };
            vec![stream("Chat", &health, chat.rows(&events, &calls))]
        }
        Ask::Traces { groups, .. } => {
            let lines = door.ask(ListTraces {
                session: Some(health.session_id.clone()),
                limit: Some(LISTED_TURNS),
            })?;
            let panel = stream("Traces", &health, waterfall::rows(&lines, &turns, groups, &health));
            vec![Panel { header: Some(waterfall::header()), ..panel }]
        }
        _ => {
            let mut panels = vec![stream("Time", &health, timeline::rows(&events))];
            if let Some(event) =
                events.iter().rfind(|it| at.is_none_or(|at| it.seq <= at)).or(events.first())
            {
                panels.push(timeline::health(
                    &door.ask(GetHealth::At(health.session_id, event.seq))?,
                    event,
                    now,
                ));
            }
            panels
        }
    };
    Ok(Sheet { has_later, ..Sheet::of(panels) })
}

fn stream(title: &str, health: &Snapshot, rows: Vec<Row>) -> Panel {
    Panel::new(title, rows, "Nothing has happened here yet.").noted(present::identity(health))
}

/// Only on evidence, so that nobody is told to install the hooks that they have.
fn lacks_hooks(door: &Door, session: &str) -> bool {
    if door.host().is_some() {
        return false;
    }
    let Ok(health) = door.ask(GetHealth::Stored(session.into())) else { return false };
    health.control == Control::Observed
        && door.ask(GetHookStatus(health.agent)).is_ok_and(|status| status.found.command.is_none())
}
