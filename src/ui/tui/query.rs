//! What the cockpit asks its workers to keep it up to date on, and their answers.

use std::collections::{BTreeMap, BTreeSet};

use super::page::{Page, SpendingAsk};
use super::panel::{Panel, Row};
use crate::app::door::{Overview, Scope};
use crate::app::inspect::{RequestView, Sort, Span, Trend};
use crate::app::remote::Address;
use crate::model::call::questions::Asking;
use crate::model::changes::git_state::WorktreeState;
use crate::model::event::Timestamp;
use crate::model::policy::{Setting, Value};

/// What every page needs.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Query {
    pub selected: Option<Address>,
    pub follow: Option<Address>,
    pub filter: String,
    pub sort: Sort,
    pub lists_old: bool,
    /// How many of the latest sessions, and of the requests that have ended.
    pub sessions: usize,
    pub ledger: usize,
    /// The selected session's latest calls and turns are on screen.
    pub wants_steps: bool,
    /// An ended request whose input is on screen.
    pub request: Option<Address>,
}

impl Query {
    /// As one machine is asked it, with only its own ids. A session that is still to be found may be on any.
    pub fn for_host(&self, host: Option<&str>) -> Self {
        let own = |address: &Option<Address>| address.clone().filter(|it| it.host() == host);
        let selected = own(&self.selected);
        let follow = own(&self.follow).or(self.follow.clone().filter(|it| it.host.is_none()));
        Self {
            wants_steps: self.wants_steps && selected.is_some(),
            selected,
            follow,
            request: own(&self.request),
            ..self.clone()
        }
    }
}

/// Another machine that is not simply up.
#[derive(Clone, Debug, PartialEq)]
pub struct Trouble {
    pub host: String,
    pub word: &'static str,
    pub cause: String,
    /// Its figures are in the totals.
    pub is_counted: bool,
}

/// One answer to a query.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Data {
    pub now: Timestamp,
    pub overview: Overview,
    pub troubles: Vec<Trouble>,
    /// The filter that it answers, and what is wrong with that.
    pub filter: String,
    pub filter_fault: Option<String>,
    /// The pending requests, then the latest that ended.
    pub requests: Vec<Asked>,
    /// The session that the calls and turns belong to. The newest are first.
    pub detailed: Option<Address>,
    pub calls: Vec<Row>,
    pub turns: Vec<Row>,
    /// Its latest prompt, and the answer, questions or plan that have come of that.
    pub prompt: Option<String>,
    pub said: Vec<Row>,
}

/// A request, with its input already made into rows.
#[derive(Clone, Debug, PartialEq)]
pub struct Asked {
    pub view: RequestView,
    pub input: Vec<Row>,
    pub call_line: Option<String>,
    pub questions: Vec<Asking>,
}

/// The groups of rows that a key has opened or closed.
pub type Groups = BTreeMap<i64, bool>;

/// What only the page on screen needs. `at` is the event under the cursor, or None for the latest.
#[derive(Clone, Debug, PartialEq)]
pub enum Ask {
    /// Whether any agent has our hooks, for a list that is still empty.
    Hooks,
    Trend {
        session: Address,
    },
    Run(RunAsk),
    Chat {
        session: Address,
        at: Option<i64>,
        unfolded: BTreeSet<i64>,
        shows_more: bool,
        find: String,
    },
    Traces {
        session: Address,
        at: Option<i64>,
        groups: Groups,
    },
    Cost {
        session: Address,
    },
    Review(ReviewAsk),
    Digest {
        since: Option<Timestamp>,
    },
    Time {
        session: Address,
        at: Option<i64>,
    },
    Policy {
        scope: Scope,
        /// Each machine has policies of its own.
        host: Option<String>,
        shows_more: bool,
        trial: Option<(Setting, Value)>,
    },
    Spending(SpendingAsk),
    Quality,
    Search {
        text: String,
        groups: Groups,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct ReviewAsk {
    pub session: Address,
    /// 0 is the whole session, and 1 its last turn.
    pub turns_back: usize,
    /// The row of the file under the cursor. None is the first.
    pub file: Option<i64>,
    /// There is room for both sides.
    pub is_wide: bool,
    /// How many changes have been made from this cockpit, since ticks and comments are no events.
    pub marks: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub struct RunAsk {
    pub session: Address,
    pub groups: Groups,
    pub shows_more: bool,
    /// The terminal's size, which the questions share.
    pub columns: u16,
    pub lines: u16,
}

impl Ask {
    pub fn page(&self) -> Page {
        match self {
            Self::Hooks | Self::Trend { .. } => Page::Overview,
            Self::Run(_) => Page::Run,
            Self::Chat { .. } => Page::Chat,
            Self::Traces { .. } => Page::Traces,
            Self::Cost { .. } => Page::Cost,
            Self::Review(_) => Page::Review,
            Self::Digest { .. } => Page::Digest,
            Self::Time { .. } => Page::Time,
            Self::Policy { .. } => Page::Policy,
            Self::Spending(_) => Page::Spending,
            Self::Quality => Page::Quality,
            Self::Search { .. } => Page::Search,
        }
    }

    pub fn session(&self) -> Option<&Address> {
        match self {
            Self::Trend { session }
            | Self::Run(RunAsk { session, .. })
            | Self::Cost { session }
            | Self::Review(ReviewAsk { session, .. })
            | Self::Chat { session, .. }
            | Self::Traces { session, .. }
            | Self::Time { session, .. } => Some(session),
            Self::Hooks
            | Self::Policy { .. }
            | Self::Spending(_)
            | Self::Quality
            | Self::Digest { .. }
            | Self::Search { .. } => None,
        }
    }

    /// The other machine that it is put to.
    pub fn host(&self) -> Option<&str> {
        match self {
            Self::Policy { host, .. } => host.as_deref(),
            _ => self.session()?.host(),
        }
    }

    /// Whether the answer to one may stay on screen until the other's comes.
    pub fn is_like(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Policy { scope, .. }, Self::Policy { scope: others, .. }) => {
                scope == others && self.host() == other.host()
            }
            _ => {
                std::mem::discriminant(self) == std::mem::discriminant(other)
                    && self.session() == other.session()
            }
        }
    }
}

/// One answer to an [`Ask`].
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sheet {
    pub panels: Vec<Panel>,
    /// The session has events after the last row.
    pub has_later: bool,
    /// The turn under review, and how many there are to step through.
    pub turn: Option<usize>,
    pub turns: usize,
    /// How many are waiting to be sent.
    pub comments: usize,
    pub worktree: Option<WorktreeState>,
    pub trend: Option<Trend>,
    /// The session's agent takes hooks and has none of ours, or with no session no agent has.
    pub lacks_hooks: bool,
    /// The period of spending that it shows.
    pub span: Option<Span>,
    /// What the policy, with the value on trial, would have done to past sessions.
    pub trial: Option<String>,
}

impl Sheet {
    pub fn of(panels: impl Into<Vec<Panel>>) -> Self {
        Self { panels: panels.into(), ..Self::default() }
    }
}
