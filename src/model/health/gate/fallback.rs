//! The one answer to a step that cannot be checked, for hooks, `sb gate`, the API and `sb run`.

use super::{Passage, with_fault};

/// What becomes of any agent that `sb` cannot check.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum OnError {
    Continue,
    Hold,
}

/// What can still be known of a session when the store cannot be used.
#[derive(Debug, Default)]
pub struct Remains {
    pub is_switched_off: bool,
    /// The reason, if it had been stopped.
    pub stop: Option<String>,
    /// The reason, if a rule denies the call.
    pub denial: Option<String>,
    /// The reason, if a rule asks about the call.
    pub question: Option<String>,
    /// A limit or rule of the user's applies to it, or its policy cannot be read.
    pub is_guarded: bool,
    pub on_error: Option<OnError>,
}

#[derive(Debug, PartialEq)]
pub enum Fallback {
    GoOn,
    /// A rule covers the call.
    Refuse(String),
    /// The session had been stopped already.
    Stopped(String),
    /// It might be past a limit or against a rule. This one is worth another try.
    Unsure(String),
}

impl Remains {
    pub fn fallback(&self, fault: &str) -> Fallback {
        if self.is_switched_off {
            return Fallback::GoOn;
        }
        if let Some(stop) = &self.stop {
            return Fallback::Stopped(with_fault(stop, fault));
        }
        if let Some(denial) = &self.denial {
            return Fallback::Refuse(denial.clone());
        }
        if let Some(question) = &self.question {
            return Fallback::Unsure(format!("{question} sb cannot ask: {fault}"));
        }
        let why = match self.on_error {
            Some(OnError::Hold) => "on_error is \"hold\"",
            None if self.is_guarded => "a limit or rule of yours applies to it",
            _ => return Fallback::GoOn,
        };
        Fallback::Unsure(format!(
            "this session cannot be checked, and {why}: {} Mend that, or run `sb off` to go on unchecked.",
            crate::model::text::sentence(fault)
        ))
    }
}

impl From<Fallback> for Passage {
    fn from(fallback: Fallback) -> Self {
        match fallback {
            Fallback::GoOn => Self::Open,
            Fallback::Refuse(why) => Self::Refused(why),
            Fallback::Stopped(why) | Fallback::Unsure(why) => Self::Closed(why),
        }
    }
}
