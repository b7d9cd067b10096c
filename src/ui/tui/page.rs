//! The pages.

use crate::app::inspect::Period;
use crate::model::event::Timestamp;

/// The period that the spending page shows.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct SpendingAsk {
    pub period: Period,
    /// A moment within it. None is the latest period that has anything.
    pub at: Option<Timestamp>,
}

/// The places of the review page's panels. The files have the focus at first.
pub mod review_panel {
    pub const FILES: usize = 0;
    pub const HUNKS: usize = 1;
    pub const SUMMARY: usize = 2;
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Page {
    #[default]
    Overview,
    Review,
    Chat,
    Traces,
    Run,
    Approvals,
    Policy,
    Spending,
    Quality,
    Search,
    Digest,
    Cost,
    /// A view of Traces.
    Time,
}

impl Page {
    /// In the order of their tabs.
    pub const ALL: [Self; 13] = [
        Self::Overview,
        Self::Review,
        Self::Chat,
        Self::Traces,
        Self::Run,
        Self::Approvals,
        Self::Policy,
        Self::Spending,
        Self::Quality,
        Self::Search,
        Self::Digest,
        Self::Cost,
        Self::Time,
    ];

    pub const TABS: &[Self] = Self::ALL.split_at(12).0;
    /// A narrow screen has these tabs, and that of the open page.
    pub const MAIN_TABS: &[Self] = Self::ALL.split_at(9).0;

    /// The tab that it lies under.
    pub fn tab(self) -> Self {
        if self == Self::Time { Self::Traces } else { self }
    }

    /// It is about the selected session.
    pub fn shows_a_session(self) -> bool {
        self.is_stream() || matches!(self, Self::Run | Self::Cost | Self::Review)
    }

    /// It lists one session's events, and shares its cursor with the others that do.
    pub fn is_stream(self) -> bool {
        matches!(self, Self::Chat | Self::Traces | Self::Time)
    }
}
