//! Everything that the cockpit knows and shows.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use ratatui::layout::Rect;

use super::Options;
use super::keymap::Keymap;
use super::overlay::Overlay;
use super::page::{Page, SpendingAsk, review_panel};
use super::panel::{Panel, Row, Target};
use super::query::{Ask, Asked, Data, Groups, Query, ReviewAsk, RunAsk, Sheet, Trouble};
use crate::app::door::{Comment, RequestStatus, Scope};
use crate::app::inspect::{Roster, Sort};
use crate::app::remote::Address;
use crate::app::review::ListedFile;
use crate::config::OwnCommand;
use crate::model::event::Timestamp;
use crate::model::health::Snapshot;
use crate::model::policy::Source;

/// The first screen waits for no more than fit on a tall terminal. The rest follow at once.
const FIRST_SESSIONS: usize = 30;

/// From this width on, a review shows the old lines beside the new.
const BOTH_SIDES_FROM: u16 = 170;

/// What the last frame had on it, which is all that a key or a click may act on.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Shown {
    pub request: Option<Address>,
    /// The height of the focused pane, the rows in it, and the lines of the cursor's row that do not fit.
    pub lines: usize,
    pub rows: usize,
    pub overflow: usize,
    /// It has lines below those on screen.
    pub has_more: bool,
    pub spots: Vec<(Rect, Spot)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Spot {
    Tab(Page),
    Panel(usize),
    Row { panel: usize, id: i64 },
}

pub struct Flash {
    pub text: String,
    pub is_error: bool,
    pub since: Timestamp,
}

#[derive(Default)]
pub struct Model {
    /// None until the first answer.
    pub data: Option<Data>,
    pub sheets: HashMap<Page, (Ask, Sheet)>,
    /// The panels of a page that is made from `data`.
    pub own_panels: Vec<Panel>,
    pub now: Timestamp,
    pub page: Page,
    /// The pages to go back to.
    pub trail: Vec<Page>,
    pub focus: usize,
    pub is_zoomed: bool,
    /// The row under the cursor in each pane, where that is not the first.
    pub cursors: HashMap<(Page, usize), i64>,
    /// Lines scrolled within the cursor's row, or in the overlay.
    pub scroll: usize,
    /// A session, which may be a subagent.
    pub selected: Option<Address>,
    /// The event under the cursor. None follows the latest.
    pub at: Option<i64>,
    pub unfolded: BTreeSet<i64>,
    /// The request under the cursor on the approvals page.
    pub listed_request: Option<Address>,
    /// The sessions that the next command is for.
    pub marked: BTreeSet<Address>,
    pub follow: Option<Address>,
    pub filter: String,
    pub search: String,
    pub find: String,
    pub groups: Groups,
    pub spending: SpendingAsk,
    /// The longer periods to go back to, each with the row that was opened.
    pub spending_trail: Vec<(SpendingAsk, i64)>,
    pub turns_back: usize,
    /// When the cockpit was last open, if that was long ago and something has happened since.
    pub away_since: Option<Timestamp>,
    pub sort: Sort,
    /// How many times the list of sessions has been scrolled to its end.
    pub pages_read: usize,
    pub shows_more: Vec<Page>,
    /// Whose policy is edited. None is the narrowest there is.
    pub scope: Option<Source>,
    /// The waits that the bell has rung for, or that were there at the start, each by its event.
    pub announced: BTreeSet<i64>,
    /// The last finished run that was reported as seen, by the same.
    pub seen: Option<i64>,
    /// A message that was written and not sent. The editor opens with it.
    pub draft: String,
    pub overlay: Option<Overlay>,
    pub flash: Option<Flash>,
    /// How many of the tasks that one key started have yet to say how they went.
    pub reports_due: usize,
    pub import_percent: Option<u8>,
    pub is_read_only: bool,
    pub banner: Option<&'static str>,
    pub keys: Keymap,
    pub commands: Vec<OwnCommand>,
    /// The terminal's size.
    pub columns: u16,
    pub lines: u16,
    pub changes_made: usize,
    pub shown: Shown,
}

impl Model {
    pub fn new(options: &Options, keys: Keymap, now: Timestamp) -> Self {
        let selected = options.select.as_deref().map(|id| Address::new(None, id));
        Self {
            now,
            selected,
            is_read_only: options.is_read_only,
            banner: options.banner,
            keys,
            ..Self::default()
        }
    }

    pub fn query(&self) -> Query {
        let is_ledger = self.page == Page::Approvals;
        Query {
            selected: self.selected.clone(),
            follow: self.follow.clone(),
            filter: self.filter.clone(),
            sort: self.sort,
            lists_old: self.shows_more.contains(&Page::Overview),
            sessions: if self.data.is_some() {
                Roster::USUAL * (1 + self.pages_read)
            } else {
                FIRST_SESSIONS
            },
            ledger: if is_ledger { 200 } else { 20 },
            wants_steps: self.data.is_some() && (is_ledger || self.page == Page::Overview),
            request: if is_ledger { self.listed_request.clone() } else { None },
        }
    }

    pub fn ask(&self) -> Option<Ask> {
        let session = self.selected.clone();
        let at = self.at;
        let shows_more = self.shows_more();
        Some(match self.page {
            Page::Overview if self.data.is_some() && self.sessions().is_empty() => Ask::Hooks,
            Page::Overview => Ask::Trend { session: session? },
            Page::Run => Ask::Run(RunAsk {
                session: session?,
                groups: self.groups.clone(),
                shows_more,
                columns: self.columns,
                lines: self.lines,
            }),
            Page::Chat => Ask::Chat {
                session: session?,
                at,
                unfolded: self.unfolded.clone(),
                shows_more,
                find: self.find.clone(),
            },
            Page::Traces => Ask::Traces { session: session?, at, groups: self.groups.clone() },
            Page::Review => Ask::Review(ReviewAsk {
                session: session?,
                turns_back: self.turns_back,
                file: self.cursors.get(&(Page::Review, review_panel::FILES)).copied(),
                is_wide: self.columns >= BOTH_SIDES_FROM,
                marks: self.changes_made,
            }),
            Page::Digest => Ask::Digest { since: self.away_since },
            Page::Cost => Ask::Cost { session: session? },
            Page::Time => Ask::Time { session: session?, at },
            Page::Approvals => return None,
            Page::Policy => {
                let host = self.host().map(str::to_owned);
                let trial = self.overlay.as_ref().and_then(Overlay::trial);
                Ask::Policy { scope: self.scope(), host, shows_more, trial }
            }
            Page::Spending => Ask::Spending(self.spending),
            Page::Quality => Ask::Quality,
            Page::Search => Ask::Search { text: self.search.clone(), groups: self.groups.clone() },
        })
    }

    /// The other machine that the selected session is on.
    pub fn host(&self) -> Option<&str> {
        self.selected.as_ref()?.host()
    }

    /// The same for the events on screen, which on the search page are those of the row under the cursor.
    pub fn host_in_view(&self) -> Option<&str> {
        if self.page == Page::Search { self.hit()?.host() } else { self.host() }
    }

    /// What is wrong with the link to this machine, if what it last said cannot be relied on.
    pub fn trouble(&self, host: &Option<String>) -> Option<&Trouble> {
        self.data
            .as_ref()?
            .troubles
            .iter()
            .find(|it| !it.is_counted && host.as_ref() == Some(&it.host))
    }

    pub fn shows_more(&self) -> bool {
        self.shows_more.contains(&self.page)
    }

    /// The policies that apply to the selected session, the narrowest first.
    pub fn scopes(&self) -> Vec<Scope> {
        let session = self.root().map(|root| Scope::Session(root.session_id.clone()));
        let project = self.root().and_then(|root| root.project.clone()).map(Scope::Project);
        session.into_iter().chain(project).chain([Scope::Default]).collect()
    }

    pub fn scope(&self) -> Scope {
        self.scopes()
            .into_iter()
            .find(|scope| self.scope.is_none_or(|it| it == scope.source()))
            .unwrap_or(Scope::Default)
    }

    pub fn sheet(&self) -> Option<&Sheet> {
        let (answered, sheet) = self.sheets.get(&self.page)?;
        self.ask()?.is_like(answered).then_some(sheet)
    }

    /// Whether the sheet answers exactly what is asked now.
    pub fn is_answered(&self) -> bool {
        self.sheets.get(&self.page).map(|(answered, _)| answered) == self.ask().as_ref()
    }

    pub fn panels(&self) -> &[Panel] {
        self.sheet()
            .map(|sheet| &sheet.panels)
            .filter(|panels| !panels.is_empty())
            .unwrap_or(&self.own_panels)
    }

    /// The place of the cursor among a panel's rows.
    pub fn cursor(&self, panel: usize) -> Option<usize> {
        let rows = &self.panels().get(panel)?.rows;
        let last = rows.len().checked_sub(1)?;
        let opening = |target: Target| rows.iter().position(|row| row.target == target);
        match (self.page, panel, self.at) {
            (Page::Overview, 0, _) => opening(Target::Session(self.selected.clone()?)),
            (Page::Approvals, 0, _) => opening(Target::Request(self.listed_request.clone()?)),
            (page, 0, None) if page.is_stream() => Some(last),
            (page, 0, Some(seq)) if page.is_stream() => {
                let covering =
                    rows.iter().position(|row| row.id == seq || row.covers.contains(&seq));
                Some(covering.or(rows.iter().rposition(|row| row.id <= seq)).unwrap_or(0))
            }
            _ => {
                let id = self.cursors.get(&(self.page, panel));
                Some(rows.iter().position(|row| Some(&row.id) == id).unwrap_or(0))
            }
        }
    }

    pub fn row(&self) -> Option<&Row> {
        self.panels().get(self.focus)?.rows.get(self.cursor(self.focus)?)
    }

    pub fn file_in_review(&self) -> Option<&ListedFile> {
        match &self
            .panels()
            .get(review_panel::FILES)?
            .rows
            .get(self.cursor(review_panel::FILES)?)?
            .target
        {
            Target::Changed(file) => Some(file),
            _ => None,
        }
    }

    pub fn line_in_review(&self) -> Option<&Comment> {
        self.row()?.target.line()
    }

    /// The next run after the selected one that has ended with changes, in the order of the list.
    pub fn next_to_review(&self) -> Option<&Snapshot> {
        let sessions = self.sessions();
        let after = match sessions.iter().position(|it| self.is_selected(it)) {
            Some(at) if self.page == Page::Review => at + 1,
            _ => 0,
        };
        let in_turn = sessions[after..].iter().chain(&sessions[..after.saturating_sub(1)]);
        in_turn.map(Arc::as_ref).find(|it| it.awaits_review())
    }

    pub fn sessions(&self) -> &[Arc<Snapshot>] {
        self.data.as_ref().map_or(&[], |data| &data.overview.sessions)
    }

    /// Those that need a person, in the order in which `n` goes through them.
    pub fn in_need(&self) -> Vec<Arc<Snapshot>> {
        let mut sessions: Vec<_> =
            self.sessions().iter().filter(|it| it.needs.is_some()).cloned().collect();
        Sort::Need.apply(&mut sessions);
        sessions
    }

    /// The top-level session that a key about a conversation means: on the search page, that under the cursor.
    pub fn conversation(&self) -> Option<Address> {
        if self.page == Page::Search { self.hit().cloned() } else { Some(self.root()?.address()) }
    }

    fn hit(&self) -> Option<&Address> {
        match &self.row()?.target {
            Target::Hit(session, _) => Some(session),
            _ => None,
        }
    }

    /// The top-level session that the selected one is, or is a subagent of.
    pub fn root(&self) -> Option<&Snapshot> {
        self.sessions().iter().map(Arc::as_ref).find(|health| self.is_selected(health))
    }

    /// It is the selected session, or one of its subagents is.
    pub fn is_selected(&self, health: &Snapshot) -> bool {
        self.selected.as_ref().is_some_and(|address| health.member(address).is_some())
    }

    pub fn session(&self) -> Option<&Snapshot> {
        self.root()?.member(self.selected.as_ref()?)
    }

    /// The marked sessions that are in the list on screen.
    pub fn marked_sessions(&self) -> Vec<&Snapshot> {
        let listed = match &self.data {
            Some(data) if self.page == Page::Overview && !self.marked.is_empty() => {
                data.overview.listed
            }
            _ => 0,
        };
        let sessions = self.sessions().iter().take(listed).map(Arc::as_ref);
        sessions.filter(|it| self.marked.contains(&it.address())).collect()
    }

    /// It is known that the selected session's agent could have our hooks, and has none.
    pub fn lacks_hooks(&self) -> bool {
        let found = self.sheets.get(&Page::Overview);
        found.is_some_and(|(ask, sheet)| {
            sheet.lacks_hooks && ask.session() == self.selected.as_ref()
        })
    }

    /// The data, if its calls and turns are the selected session's.
    pub fn details(&self) -> Option<&Data> {
        self.data.as_ref().filter(|data| data.detailed == self.selected)
    }

    pub fn requests(&self) -> &[Asked] {
        self.data.as_ref().map_or(&[], |data| &data.requests)
    }

    pub fn pending(&self) -> impl Iterator<Item = &Asked> {
        self.requests().iter().filter(|asked| asked.view.request.status == RequestStatus::Pending)
    }

    /// The pending request that a decision would be about.
    pub fn request(&self) -> Option<&Asked> {
        if self.page == Page::Approvals {
            return self.pending().find(|it| self.listed_request == Some(it.view.address()));
        }
        self.request_of(self.root()?)
    }

    pub fn request_of(&self, health: &Snapshot) -> Option<&Asked> {
        let is_its = |it: &&Asked| {
            it.view.request.session_id == health.session_id && it.view.host == health.host
        };
        self.pending().find(is_its)
    }
}
