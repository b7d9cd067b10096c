//! Reads what one page needs.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::query_worker::{REFRESH, Reader, Reply, busy_rest};
use super::review::ReviewReader;
use crate::app::door::*;
use crate::app::inspect::{self, GetUsage, Grouping, UsageQuery};
use crate::app::quality::runs::RunFilter;
use crate::app::quality::simulate::{ReplaySelection, Totals};
use crate::app::quality::{Candidate, improve};
use crate::app::remote::split;
use crate::config::Calendar;
use crate::error::{Error, Result};
use crate::model::health::RECENT_MS;
use crate::model::health::Snapshot;
use crate::model::policy::{Layer, Setting, Value};
use crate::ui::present;
use crate::ui::tui::page::Page;
use crate::ui::tui::pages::chat::Chat;
use crate::ui::tui::pages::quality::Quality;
use crate::ui::tui::pages::{cost, digest, policy, run, search, timeline, waterfall};
use crate::ui::tui::panel::{Panel, Row};
use crate::ui::tui::query::{Ask, Groups, Sheet};
use crate::ui::tui::update::Message;

/// Time alone has a slow answer given again only after this many times as long as it took.
const REST_WHEN_IDLE: u32 = 400;
/// Another machine that takes longer is left out of a page.
const PATIENCE: Duration = Duration::from_secs(3);
const TRIED_SESSIONS: usize = 200;
const LISTED_HITS: usize = 50;
const LISTED_TURNS: usize = 2000;
const LISTED_RESULTS: u32 = 10;
/// While history is indexed, what has been found so far is shown this often.
const INDEXING_REPORTS: Duration = Duration::from_millis(300);

pub struct PageQueries {
    page: Page,
    machines: Arc<Machines>,
    /// What the policies in force would have done, and their revision.
    in_force: Option<(i64, Totals)>,
    /// The last that were found, shown while they are looked for again.
    faults: Option<Vec<improve::Fault>>,
    review: ReviewReader,
}

impl Reader for PageQueries {
    type Question = Ask;

    /// New events come with a nudge, and only bodies come without.
    fn poll(&self) -> Duration {
        if self.page == Page::Chat { REFRESH } else { 60 * REFRESH }
    }

    fn version(&self, door: &Door, ask: &Ask) -> Result<i64> {
        door.ask(match (ask, ask.session().map(|id| split(id).1)) {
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
        let page = self.page;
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
            Ask::Quality { days } => self.quality(door, *days, reply.is_wanted, &send),
            Ask::Search { text, groups } => self.search(door, text, groups, reply.is_wanted, &send),
            _ => match of_session(door, ask) {
                // It has yet to start, or has been pruned.
                Err(Error::NotFound(_)) => Ok(()),
                sheet => sheet.map(send),
            },
        }
    }
}

impl PageQueries {
    pub fn new(page: Page, machines: &Arc<Machines>) -> Self {
        Self {
            page,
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
        let settings = policy::panel(
            &door.ask(GetPolicy(scope.clone().into()))?,
            &policy::owner(scope, door.host()),
            shows_more,
        );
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
            .map(|it| it.totals)
        };
        let known =
            self.in_force.take().filter(|(known, _)| *known == revision).map(|(_, totals)| totals);
        if known.is_none() {
            send(Sheet::of([settings.clone(), policy::history(None)]));
        }
        let in_force = match known {
            Some(known) if trial.is_some() => known,
            _ => replay([].into())?,
        };
        let tried = trial.map(|value| replay([value].into())).transpose()?;
        let held_now = in_force.held - in_force.only_warned;
        let trial = tried.map(|totals| {
            format!(
                "Applied to each, it would have {} (as things are: {held_now} held).",
                policy::outcome(&totals)
            )
        });
        send(Sheet { trial, ..Sheet::of([settings, policy::history(Some(&in_force))]) });
        self.in_force = Some((revision, in_force));
        Ok(())
    }

    fn quality(
        &mut self,
        door: &Door,
        days: Option<u64>,
        is_wanted: &dyn Fn() -> bool,
        send: &dyn Fn(Sheet),
    ) -> Result<()> {
        let now = door.now();
        let since =
            days.map(|days| Calendar::Local.midnight(now.minus_millis((days - 1) * 86_400_000)));
        let mut missing = Vec::new();
        let mut usage = |by| {
            let asked = GetUsage {
                query: UsageQuery { by, since, ..UsageQuery::default() },
                ..GetUsage::default()
            };
            let (report, left_out) = self.gather(&asked, is_wanted, |asked| door.ask(asked))?;
            missing.extend(
                left_out
                    .into_iter()
                    .filter(|it| missing.iter().all(|known: &Missing| known.host != it.host))
                    .collect::<Vec<_>>(),
            );
            Ok::<_, Error>(report)
        };
        let mut quality = Quality {
            days,
            over_time: usage(match days {
                Some(..=31) => Grouping::Day,
                Some(..=200) => Grouping::Week,
                _ => Grouping::Month,
            })?,
            by_project: usage(Grouping::Project)?,
            by_agent: usage(Grouping::Agent)?,
            by_model: usage(Grouping::Model)?,
            gates: door.ask(ListVerdicts { most: LISTED_RESULTS })?,
            evals: door.ask(ListEvals { most: LISTED_RESULTS })?,
            simulations: door.ask(ListSimulations { most: LISTED_RESULTS })?,
            tunings: door.ask(ListTunings { most: LISTED_RESULTS })?,
            applied_tuning: door.ask(GetAppliedTuning {})?.map(|it| it.body.tuning_id),
            faults: self.faults.take(),
            now,
        };
        let sheet = |quality: &Quality| {
            let mut panels = quality.panels();
            panels[0] = lacking(std::mem::take(&mut panels[0]), &missing);
            Sheet::of(panels)
        };
        send(sheet(&quality));
        let period = days.map(|days| Duration::from_secs(days * 86_400));
        quality.faults =
            Some(door.ask(ListFaults { filter: RunFilter { period, ..RunFilter::default() } })?);
        send(sheet(&quality));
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
    let session = split(ask.session().unwrap_or_default()).1.to_owned();
    let (at, view) = match ask {
        Ask::Chat { at, unfolded, .. } => (*at, StretchView::Conversation(unfolded.clone())),
        Ask::Traces { at, .. } => (*at, StretchView::Waterfall),
        Ask::Cost { .. } => return Ok(Sheet::of(cost::panels(&door.ask(GetCost(session))?, now))),
        Ask::Time { at, .. } => (*at, StretchView::Events),
        Ask::Run { .. } => return Ok(Sheet::of(run::panels(&door.ask(GetStory(session))?, now))),
        _ => return Ok(Sheet { trend: Some(door.ask(GetTrend(session))?), ..Sheet::default() }),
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
            let mut panels = vec![stream("Events", &health, timeline::rows(&events))];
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
    Panel::new(title, rows, "Nothing has happened here yet.")
        .noted(present::name(&health.session_id, &health.project))
}
