//! Counts what goes by unseen: steps with no hook, and calls with no usage.

use serde::{Deserialize, Serialize};

use crate::model::event::{Effect, Envelope, Kind, Origin, Timestamp};

/// A first response has been counted by the time of this many calls.
pub const CALLS_BEFORE_USAGE: u64 = 5;
const STEPS_BEFORE_TRACE: u64 = 2;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sight {
    /// Rounds of calls that the log has shown since the last sign of a hook, and the first of those.
    pub unhooked_steps: u64,
    pub first_unhooked_seq: i64,
    is_in_step: bool,
    /// Since the last usage: the calls on record, and those that a hook has only counted.
    calls: u64,
    visits: u64,
    /// And the responses whose usage was all zeros.
    blank_responses: u64,
    pub has_gone_without_usage: bool,
    /// When a hook last left a trace, and when the log last showed a call.
    pub hooked_at: Option<Timestamp>,
    pub logged_call_at: Option<Timestamp>,
}

impl Sight {
    pub fn take(&mut self, envelope: &Envelope) {
        let event = &envelope.event;
        match (&event.kind, envelope.origin) {
            (Kind::Gate(visit), _) if visit.slept_ms.is_none() => {
                self.unhooked_steps = 0;
                self.visits += u64::from(visit.unmeasured == Some(true));
            }
            (Kind::Usage(usage) | Kind::Completed(usage), _) if !usage.is_blank() => {
                self.calls = 0;
                self.visits = 0;
                self.blank_responses = 0;
            }
            (Kind::Usage(_), _) => self.blank_responses += 1,
            (Kind::ToolCall(_), origin) => {
                self.calls += 1;
                if origin == Origin::Log {
                    self.logged_call_at = self.logged_call_at.max(Some(envelope.ts));
                }
                // Some agents call no hook for a look at what is running.
                self.is_in_step |= origin == Origin::Log
                    && !matches!(event.digest.effect, Some(Effect::Poll | Effect::Wait));
            }
            (Kind::ToolResult(_), Origin::Log) if std::mem::take(&mut self.is_in_step) => {
                if self.unhooked_steps == 0 {
                    self.first_unhooked_seq = envelope.seq;
                }
                self.unhooked_steps += 1;
            }
            _ => {}
        }
        self.has_gone_without_usage |= self.uncounted() > CALLS_BEFORE_USAGE;
        if envelope.origin == Origin::Hook {
            self.unhooked_steps = 0;
            self.hooked_at = Some(envelope.ts);
        }
    }

    /// How many calls, of a tool or of the model, have gone by since usage last came.
    pub fn uncounted(&self) -> u64 {
        self.calls.max(self.visits).max(self.blank_responses)
    }

    /// A hook that has nothing else to store should show that it runs.
    pub fn awaits_trace_of_hook(&self) -> bool {
        self.unhooked_steps >= STEPS_BEFORE_TRACE
    }
}
