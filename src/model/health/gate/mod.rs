//! The gate's rules: whether an agent may take its next step.
//!
//! [`Gate::next`] is told what has just happened and returns what to do next. It reads and writes nothing, so each
//! rule is tested without a store, a process or a sleep. `app/control/gate.rs` carries the moves out.

mod due;
mod fallback;
mod passage;
mod run;
#[cfg(test)]
mod tests;

pub use due::{Due, summarise};
pub use fallback::{Fallback, OnError, Remains};
pub use passage::{Attempt, Passage};
pub use run::{RunMove, RunSituation};

use super::State;
use crate::model::event::prompt::PromptOrigin;
use crate::model::event::{Status, Timestamp, ToolInput};
use crate::model::text::shell_word;

/// What the agent is about to do.
#[derive(Clone, Copy, Debug)]
pub enum GatePoint<'a> {
    Step,
    Tool(&'a ToolInput),
    Prompt(PromptOrigin),
}

impl<'a> GatePoint<'a> {
    pub fn call(self) -> Option<&'a ToolInput> {
        match self {
            Self::Tool(call) => Some(call),
            Self::Step | Self::Prompt(_) => None,
        }
    }

    /// Whether what the agent has done so far can hold it here. A budget always can.
    pub fn judges_behaviour(self) -> bool {
        match self {
            Self::Prompt(origin) => origin.answers_for_behaviour(),
            Self::Step | Self::Tool(_) => true,
        }
    }
}

/// Who waits for a decision.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Waiter {
    /// An agent that asks for itself, or one under `sb run`.
    Agent,
    Hook,
    /// A hook that its agent gives up on long before a request expires.
    BriefHook,
}

impl Waiter {
    pub fn is_hook(self) -> bool {
        self != Self::Agent
    }
}

/// A request that waits for a person.
#[derive(Clone, Debug, PartialEq)]
pub struct Pending {
    pub request_id: String,
    pub summary: String,
}

/// Where a session stands, read at one moment.
#[derive(Clone, Debug, Default)]
pub struct Situation {
    /// Another supervisor runs it, or it is looked at as of another time.
    pub is_only_watched: bool,
    pub is_switched_off: bool,
    /// It is not yet on record that this kind of caller can hold it.
    pub needs_enrolling: bool,
    /// The reason for the request that holds it, or for its pause.
    pub stop: Option<String>,
    pub is_paused: bool,
    pub pending: Option<Pending>,
    /// What the agent is told if it may not go on. See [`why_closed`].
    pub closed: Option<String>,
}

/// What the tool rules say of the announced call.
#[derive(Clone, Debug, PartialEq)]
pub enum CallVerdict {
    Allowed,
    /// `key` tells this call from any other. A brief hook's call may have been approved after that hook gave up.
    NeedsApproval {
        key: String,
        was_approved_late: bool,
    },
    Forbidden {
        reason: String,
    },
}

/// How a wait for a request ended.
#[derive(Clone, Debug)]
pub enum WaitEnd {
    Approved {
        call_key: Option<String>,
    },
    /// `closed` is unset if the session may go on without the call.
    Denied {
        reason: Option<String>,
        is_about_call: bool,
        closed: Option<String>,
    },
    Expired {
        closed: Option<String>,
    },
    Withdrawn,
    SwitchedOff,
    /// The caller was told to stop waiting.
    Interrupted,
    /// The caller cannot wait any longer.
    OutOfTime,
}

/// What came of the last [`Move`].
#[derive(Clone, Debug)]
pub enum Input {
    Looked(Situation),
    Screened {
        warns: bool,
        stops: bool,
        call: CallVerdict,
    },
    Asked(Pending),
    /// A prompt could not resume the session, for this reason.
    PromptRefused(String),
    Waited(WaitEnd),
    Done,
    Failed {
        fault: String,
        is_switched_off: bool,
    },
}

/// What the driver is to do.
#[derive(Clone, Debug, PartialEq)]
pub enum Move {
    /// Read the session again.
    Look,
    /// Record that this caller can hold it.
    Enrol,
    /// Lift its stop, since `sb` is switched off.
    LetGo,
    ResumeByPrompt,
    /// Try its limits and the tool rules.
    Screen,
    /// Warn, ask or pause, as the policy says.
    Enforce {
        stops: bool,
        asks_about_call: bool,
    },
    RecordRefusal,
    /// Record that the stop has reached the agent.
    RecordStop,
    Wait,
    /// End the request, which pauses the session.
    Expire,
    StopWaiting,
    Answer(Passage),
    /// The step cannot be checked, so [`Remains::fallback`] decides.
    FallBack,
}

/// One visit to the gate.
pub struct Gate<'a> {
    point: GatePoint<'a>,
    waiter: Waiter,
    /// Why the session stands still, once that is known. No later fault lets it go.
    stop: Option<String>,
    /// The request that it last waited for.
    request_id: String,
    /// The key of the call that was approved during this visit.
    approved_call: Option<String>,
    /// What follows the current move, if not another look.
    afterwards: Option<Move>,
}

impl<'a> Gate<'a> {
    /// Its first input is [`Input::Looked`].
    pub fn new(point: GatePoint<'a>, waiter: Waiter) -> Self {
        Self {
            point,
            waiter,
            stop: None,
            request_id: String::new(),
            approved_call: None,
            afterwards: None,
        }
    }

    pub fn next(&mut self, input: Input) -> Move {
        let afterwards = self.afterwards.take();
        match input {
            Input::Looked(situation) => self.after_look(situation),
            Input::Screened { warns, stops, call } => self.after_screening(warns, stops, call),
            // It may be decided before the next look, and a denial must not be missed.
            Input::Asked(pending) => self.wait_for(pending),
            Input::PromptRefused(reason) => Move::Answer(Passage::Closed(reason)),
            Input::Waited(end) => self.after_wait(end),
            Input::Done => afterwards.unwrap_or(Move::Look),
            Input::Failed { fault, is_switched_off } => match (afterwards, &self.stop) {
                // A call is refused even if that cannot be recorded.
                (Some(Move::Answer(Passage::Refused(reason))), _) => {
                    Move::Answer(Passage::Refused(with_fault(&reason, &fault)))
                }
                (_, Some(stop)) if !is_switched_off => {
                    Move::Answer(Passage::Closed(with_fault(stop, &fault)))
                }
                _ => Move::FallBack,
            },
        }
    }

    fn after_look(&mut self, situation: Situation) -> Move {
        if situation.is_only_watched {
            return Move::Answer(match (situation.pending, situation.closed) {
                (Some(pending), _) => Passage::TimedOut(pending.request_id),
                (None, Some(reason)) => Passage::Closed(reason),
                (None, None) => Passage::Open,
            });
        }
        self.stop = situation.stop;
        if situation.needs_enrolling {
            return Move::Enrol;
        }
        if situation.is_switched_off {
            return self.answer_after(Move::LetGo, Passage::Open);
        }
        if situation.is_paused
            && matches!(self.point, GatePoint::Prompt(origin) if origin.lifts_stop())
        {
            return Move::ResumeByPrompt;
        }
        if let Some(pending) = situation.pending {
            return self.wait_for(pending);
        }
        match situation.closed {
            Some(reason) => self.answer_after(Move::RecordStop, Passage::Closed(reason)),
            None => Move::Screen,
        }
    }

    fn after_screening(&mut self, warns: bool, stops: bool, call: CallVerdict) -> Move {
        let is_call_held = match call {
            CallVerdict::Allowed => false,
            // A stop comes first, since it ends more than this call.
            CallVerdict::Forbidden { .. } if stops => false,
            CallVerdict::Forbidden { reason } => {
                return self.answer_after(Move::RecordRefusal, Passage::Refused(reason));
            }
            CallVerdict::NeedsApproval { key, was_approved_late: true } => {
                self.approved_call = Some(key);
                false
            }
            CallVerdict::NeedsApproval { key, .. } => self.approved_call != Some(key),
        };
        if warns || stops || is_call_held {
            Move::Enforce { stops: stops || is_call_held, asks_about_call: is_call_held }
        } else {
            Move::Answer(Passage::Open)
        }
    }

    fn after_wait(&mut self, end: WaitEnd) -> Move {
        match end {
            WaitEnd::Denied { closed: Some(reason), .. }
            | WaitEnd::Expired { closed: Some(reason) } => {
                return Move::Answer(Passage::Closed(reason));
            }
            WaitEnd::Expired { closed: None } => {
                return Move::Answer(Passage::Closed("The request was expired.".into()));
            }
            // An agent that gives up on its hook runs the tool, so the hook answers first.
            WaitEnd::OutOfTime if self.waiter == Waiter::Hook => {
                self.afterwards = Some(Move::Wait);
                return Move::Expire;
            }
            WaitEnd::OutOfTime | WaitEnd::Interrupted => {
                let passage = Passage::TimedOut(self.request_id.clone());
                return self.answer_after(Move::StopWaiting, passage);
            }
            WaitEnd::Denied { reason, is_about_call, closed: None } => {
                if self.point.call().is_some() || is_about_call && !self.waiter.is_hook() {
                    let why = reason.map_or(".".into(), |reason| format!(": {reason}"));
                    return Move::Answer(Passage::Refused(format!(
                        "The operator denied this call{why}"
                    )));
                }
            }
            WaitEnd::Approved { call_key: Some(key) } => self.approved_call = Some(key),
            WaitEnd::Approved { call_key: None } | WaitEnd::Withdrawn | WaitEnd::SwitchedOff => {}
        }
        self.stop = None;
        Move::Look
    }

    fn wait_for(&mut self, pending: Pending) -> Move {
        self.stop = Some(pending.summary);
        self.request_id = pending.request_id;
        Move::Wait
    }

    fn answer_after(&mut self, first: Move, passage: Passage) -> Move {
        self.afterwards = Some(Move::Answer(passage));
        first
    }
}

fn with_fault(reason: &str, fault: &str) -> String {
    format!("{reason} (sb has a fault too: {fault})")
}

/// What an agent is told if its session is paused, cancelled or expired.
pub fn why_closed(state: &State, now: Timestamp) -> Option<String> {
    let reason = match (&state.hold_state.pause, state.life.phase) {
        (Some(pause), _) if state.hold_state.is_cancelled => return Some(pause.reason.clone()),
        (Some(pause), _) => pause.reason.trim_end_matches('.'),
        (None, Status::Paused) => "The session has paused itself",
        (None, Status::Cancelled) => return Some("The session is cancelled.".into()),
        _ if state.about.expires_at.is_some_and(|at| at <= now) => {
            return Some("The session has expired.".into());
        }
        _ => return None,
    };
    let id = shell_word(&state.id);
    Some(format!("{reason}. The operator can resume it with `sb sessions resume {id}`."))
}
