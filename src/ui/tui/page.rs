//! The pages.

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
    /// It has no tab of its own.
    Cost,
}

impl Page {
    pub const ALL: [Self; 10] = [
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
    ];

    pub const TABS: &[Self] = Self::ALL.split_at(9).0;

    /// It is about the selected session.
    pub fn shows_a_session(self) -> bool {
        self.is_stream() || matches!(self, Self::Run | Self::Cost)
    }

    /// It lists one session's events, and shares its cursor with the others that do.
    pub fn is_stream(self) -> bool {
        matches!(self, Self::Chat | Self::Traces | Self::Time)
    }
}
