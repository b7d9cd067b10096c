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
}

impl Page {
    pub const ALL: [Self; 9] = [
        Self::Overview,
        Self::Run,
        Self::Chat,
        Self::Traces,
        Self::Time,
        Self::Approvals,
        Self::Policy,
        Self::Quality,
        Self::Search,
    ];

    /// It lists one session's events, and shares its cursor with the others that do.
    pub fn is_stream(self) -> bool {
        matches!(self, Self::Chat | Self::Traces | Self::Time)
    }
}
