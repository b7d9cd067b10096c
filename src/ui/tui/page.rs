//! The pages.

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
    Run,
    Chat,
    Traces,
    Time,
    Approvals,
    Policy,
    Quality,
    Search,
    /// These have no tabs of their own.
    Cost,
    Review,
    Digest,
}

impl Page {
    pub const ALL: [Self; 12] = [
        Self::Overview,
        Self::Run,
        Self::Chat,
        Self::Traces,
        Self::Time,
        Self::Approvals,
        Self::Policy,
        Self::Quality,
        Self::Search,
        Self::Cost,
        Self::Review,
        Self::Digest,
    ];

    pub const TABS: &[Self] = Self::ALL.split_at(9).0;

    /// The tab that it lies under.
    pub fn tab(self) -> Self {
        match self {
            Self::Cost => Self::Traces,
            Self::Review => Self::Run,
            Self::Digest => Self::Overview,
            own => own,
        }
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
