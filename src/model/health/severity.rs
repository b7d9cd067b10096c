//! How much a flag or a breach matters.

use crate::model::event::words;

words! {
    /// How much a flag matters.
    Severity {
        /// Worth knowing.
        Info = "info",
        /// Worth a look.
        Warning = "warning",
        /// It needs a person.
        Critical = "critical",
    }
}

impl Severity {
    pub(super) fn penalty(self) -> u8 {
        match self {
            Self::Info => 5,
            Self::Warning => 15,
            Self::Critical => 35,
        }
    }

    pub(super) fn critical_if(condition: bool) -> Self {
        if condition { Self::Critical } else { Self::Warning }
    }
}
