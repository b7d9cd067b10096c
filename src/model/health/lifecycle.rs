//! Where a session is in its life by its own account, and how long it has worked.

use serde::{Deserialize, Serialize};

use crate::model::event::payload::Process;
use crate::model::event::{Presence, Status, Timestamp};

/// A log has no heartbeat, so nothing shows that its agent worked through a longer silence.
/// Past this, a turn whose process cannot be seen is abandoned, and the rest is not runtime.
pub const LONGEST_SILENCE_MS: u64 = 60 * 60_000;
/// Some logs never mark the end of a turn: words with no call, then this much silence, end it.
pub const REPLY_SETTLES_MS: u64 = 5 * 60_000;

/// Two processes' clocks may differ by this much.
const CLOCK_SLACK_MS: u64 = 1000;

/// The latest look at the agent's process.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sighting {
    pub presence: Presence,
    pub at: Timestamp,
    pub seq: i64,
    pub waiting_for: Option<String>,
    pub pid: Option<u64>,
    pub pid_file: Option<String>,
    pub process: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lifecycle {
    pub phase: Status,
    pub phase_seq: i64,
    pub reason: Option<String>,
    /// It is known from a log or a hook, not from its own reports.
    pub is_logged: bool,
    /// It has been heard from, or seen alive, as it ran. Otherwise it is history.
    pub is_live: bool,
    pub last_work_at: Timestamp,
    pub turn_started_at: Option<Timestamp>,
    pub turn_ended_at: Option<Timestamp>,
    /// No person started its latest turn.
    pub is_turn_automatic: bool,
    /// The last thing it did was speak.
    pub has_replied: bool,
    pub sighting: Option<Sighting>,
    pub heartbeat: Option<(Timestamp, i64)>,
    /// When it last went from standing still to working; a heartbeat is no older than this.
    pub working_since: Timestamp,
    /// The earliest and the latest time of any event.
    pub span: Option<(Timestamp, Timestamp)>,
    worked_ms: u64,
    clock: Option<Timestamp>,
    /// How long the machine has slept since it last worked.
    slept_ms: u64,
}

impl Default for Lifecycle {
    fn default() -> Self {
        Self {
            phase: Status::Running,
            phase_seq: 0,
            reason: None,
            is_logged: false,
            is_live: false,
            last_work_at: Timestamp::default(),
            turn_started_at: None,
            turn_ended_at: None,
            is_turn_automatic: false,
            has_replied: false,
            sighting: None,
            heartbeat: None,
            working_since: Timestamp::default(),
            span: None,
            worked_ms: 0,
            clock: None,
            slept_ms: 0,
        }
    }
}

impl Lifecycle {
    /// Time spent working by `now`, if it has been working since the last event.
    pub fn worked_ms(&self, now: Timestamp, is_working: bool) -> u64 {
        let gap = match self.clock {
            Some(clock) if is_working => now.millis_since(clock),
            _ => 0,
        };
        self.worked_ms.saturating_add(if self.is_logged {
            gap.min(LONGEST_SILENCE_MS)
        } else {
            gap
        })
    }

    pub fn tick(&mut self, ts: Timestamp, was_working: bool) {
        self.worked_ms = self.worked_ms(ts, was_working);
        self.clock = self.clock.max(Some(ts));
        if !was_working {
            self.working_since = self.working_since.max(ts);
        }
    }

    /// The machine slept this long before `now`, which is no part of any span.
    pub fn wake(&mut self, now: Timestamp, slept_ms: u64) {
        self.clock = self.clock.map(|clock| clock.max(clock.plus_millis(slept_ms).min(now)));
        self.working_since = self.working_since.max(now);
        self.slept_ms = self.slept_ms.saturating_add(slept_ms);
    }

    pub fn is_working(&self) -> bool {
        matches!(self.phase, Status::Running | Status::Recovering)
            && matches!(self.presence(), None | Some(Presence::Busy))
    }

    pub fn enter(&mut self, phase: Status, reason: Option<String>, seq: i64) {
        self.phase = phase;
        self.reason = reason;
        self.phase_seq = seq;
    }

    /// The agent did something. `resumes` is true for what only happens inside a turn.
    pub fn work(&mut self, ts: Timestamp, seq: i64, resumes: bool) {
        // A hook can report the end of a turn before the log's last lines are read.
        let is_late = self.is_logged && self.turn_ended_at.is_some_and(|ended| ts <= ended);
        let is_between_turns =
            self.phase == Status::Idle || self.is_logged && self.phase.has_ended();
        if resumes && is_between_turns && !is_late {
            self.enter(Status::Running, None, seq);
        }
        self.last_work_at = self.last_work_at.max(ts);
        self.slept_ms = 0;
    }

    pub fn end_turn(&mut self, ts: Timestamp, reason: Option<String>, seq: i64) {
        if matches!(self.phase, Status::Running | Status::AwaitingApproval) {
            self.enter(Status::Idle, reason, seq);
        }
        self.turn_ended_at = Some(ts);
    }

    /// A call was answered, so whatever it waited for was decided.
    pub fn stop_waiting(&mut self) {
        if let Some(sighting) = self.sighting.as_mut().filter(|it| it.presence == Presence::Waiting)
        {
            sighting.presence = Presence::Busy;
        }
    }

    pub fn see(&mut self, process: &Process, at: Timestamp, seq: i64) {
        let Some(presence) = process.presence else { return };
        let earlier = self.sighting.take();
        self.sighting = Some(Sighting {
            presence,
            at,
            seq,
            waiting_for: process.waiting_for.clone(),
            pid: process.pid.or(earlier.as_ref().and_then(|it| it.pid)),
            process: process.process.clone().or(earlier.as_ref().and_then(|it| it.process.clone())),
            pid_file: process.pid_file.clone().or(earlier.and_then(|it| it.pid_file)),
        });
    }

    /// The file or the id that names its process, while that is alive.
    pub fn live_pid_file(&self) -> Option<&str> {
        let seen = self.sighting.as_ref().filter(|seen| seen.presence != Presence::Gone)?;
        seen.pid_file.as_deref().or(seen.process.as_deref())
    }

    /// A look that was taken after `now` says nothing of that time.
    pub fn presence_at(&self, now: Timestamp) -> Option<Presence> {
        let seen = self.sighting.as_ref()?;
        if seen.at <= now.plus_millis(CLOCK_SLACK_MS) { self.presence() } else { None }
    }

    /// What the process is doing, unless it has worked since it was seen idle or gone.
    pub fn presence(&self) -> Option<Presence> {
        let sighting = self.sighting.as_ref()?;
        match sighting.presence {
            // A hook's word that it had started says nothing of whether it still runs.
            Presence::Busy if self.live_pid_file().is_none() => None,
            Presence::Gone if sighting.at < self.last_work_at => None,
            Presence::Idle if sighting.at < self.last_work_at => Some(Presence::Busy),
            presence => Some(presence),
        }
    }

    /// Its status and why, leaving holds aside. A subagent lives and dies in its `host` process.
    pub fn status(
        &self,
        now: Timestamp,
        host: Option<Presence>,
        last_sign: Timestamp,
    ) -> (Status, Option<&str>) {
        let presence = self.presence_at(now).or(host);
        let silence = now.millis_since(last_sign).saturating_sub(self.slept_ms);
        match (self.phase, presence) {
            (Status::Idle, Some(Presence::Gone)) => {
                (Status::Completed, self.reason.as_deref().or(Some("exited")))
            }
            (Status::Running, Some(Presence::Gone)) if self.has_replied => {
                (Status::Completed, Some("exited"))
            }

            (Status::Running, Some(Presence::Gone)) => {
                (Status::Abandoned, Some("its process ended in the middle of a turn"))
            }
            (Status::Running, Some(Presence::Waiting)) => (Status::AwaitingApproval, None),
            (Status::Running, Some(Presence::Idle)) => (Status::Idle, None),
            (Status::Running, None)
                if self.is_logged && self.has_replied && silence >= REPLY_SETTLES_MS =>
            {
                (Status::Idle, None)
            }
            (Status::Running, None) if self.is_logged && silence >= LONGEST_SILENCE_MS => {
                (Status::Abandoned, Some("it fell silent in the middle of a turn"))
            }
            (phase, _) => (phase, self.reason.as_deref()),
        }
    }
}
