//! Everything known about one session, in bounded space, and the fold that keeps it.

mod agent;
mod attached;
mod context;
mod notes;
mod progress;
mod tools;

use serde::{Deserialize, Serialize};

use self::context::Windows;
pub use self::progress::Signs;
use super::about::About;
use super::calls::Calls;
use super::checked::Verdict;
use super::hold_state::HoldState;
use super::lifecycle::Lifecycle;
use super::sight::Sight;
use super::slow_calls::SlowCalls;
use super::spend::Spend;
use super::trail::Trail;
use super::work::Work;
use super::written::Written;
use crate::model::event::{Control, Envelope, Kind, Origin, Presence, Status, Timestamp};
use crate::model::pricing::Prices;

/// The status of a request that is not ours, but that can be answered through `sb`.
pub const RELAYED: &str = "relayed";

/// The reason for an end that a call such as `submit` brought about. That call needs no answer.
pub const ENDED_BY_ITS_CALL: &str = "ended by its last call";

/// The reason in the `session` event that records a dismissal.
pub const DISMISSED: &str = "dismissed";
/// And in the one that records what its status line said.
pub const STATUS_LINE: &str = "status line";

/// An event that is stored later than this after it happened is history.
const LIVE_MS: u64 = 2 * 60_000;

/// Its large parts are boxed, since it is moved often and every copy of it on the stack costs a hook two pages.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct State {
    pub id: String,
    pub started_at: Option<Timestamp>,
    pub about: About,
    pub life: Lifecycle,
    pub hold_state: HoldState,
    pub calls: Calls,
    pub signs: Box<Signs>,
    pub sight: Sight,
    pub slow_calls: SlowCalls,
    pub trail: Box<Trail>,
    pub written: Written,
    pub work: Box<Work>,
    pub verdict: Box<Verdict>,
    windows: Windows,
    usage: Spend,
    /// What `completed` events report, which counts only when there are no `usage` events.
    completed_usage: Spend,
    /// A hook showed a call whose response has not been counted yet.
    pub awaits_usage: bool,
    #[serde(skip)]
    is_terse: bool,
    last_seq: i64,
}

impl State {
    pub fn new(id: &str) -> Self {
        Self { id: id.to_owned(), ..Self::default() }
    }

    /// A state that reaches the same verdicts faster, by leaving out what only a snapshot shows.
    pub fn terse(id: &str) -> Self {
        Self { is_terse: true, ..Self::new(id) }
    }

    pub fn spend(&self) -> &Spend {
        if self.usage.models.is_empty() { &self.completed_usage } else { &self.usage }
    }

    /// False once `usage` events have taken the place of what `completed` events reported.
    pub fn has_only_spent_more(&self) -> bool {
        self.usage.models.is_empty() || self.completed_usage.models.is_empty()
    }

    pub fn last_seq(&self) -> i64 {
        self.last_seq
    }

    pub fn last_active_at(&self) -> Timestamp {
        let introduced =
            || self.trail.events.latest.as_ref().map(|mark| mark.ts).unwrap_or_default();
        if self.started_at.is_some() { self.life.last_work_at } else { introduced() }
    }

    /// A person is at its terminal. Agents that report for themselves are unattended unless they say so.
    pub fn is_interactive(&self) -> bool {
        self.about.interactive.unwrap_or(self.life.is_logged)
    }

    /// Time alone may call for action on it, or the operator may, however long it has been silent.
    pub fn is_watched(&self) -> bool {
        let can_be_acted_on = self.hold_state.control != Control::Observed
            || self.about.attachment.is_some()
            || self.about.expires_at.is_some();
        let is_under_way =
            self.life.phase.is_active() && self.life.presence() != Some(Presence::Gone);
        let is_paused = self.hold_state.is_paused() || self.life.phase == Status::Paused;
        can_be_acted_on && (is_under_way || is_paused) && !self.hold_state.is_cancelled
    }

    /// Whether its limits are ours to enforce. Otherwise another supervisor runs it, and `sb` only passes on orders.
    pub fn is_ours(&self) -> bool {
        self.about.attachment.is_none()
    }

    /// When it expires. The deadline of an `sb run` waits while the run waits for a person.
    pub fn deadline(&self) -> Option<Timestamp> {
        let is_run = self.hold_state.control == Control::Supervised;
        if is_run && self.hold_state.is_stopped() { None } else { self.about.expires_at }
    }

    pub fn is_working(&self) -> bool {
        self.life.is_working() && !self.hold_state.is_stopped()
    }

    /// Takes the next event, in constant time and memory.
    pub fn fold(&mut self, envelope: &Envelope, prices: &Prices) {
        self.fold_undescribed(envelope, prices);
        self.describe(envelope);
    }

    /// Puts the latest event into words. Of many that are folded in a row, only the last needs it.
    pub fn describe(&mut self, envelope: &Envelope) {
        if let Some(latest) = self
            .trail
            .events
            .latest
            .as_mut()
            .filter(|latest| latest.seq == envelope.seq && !self.is_terse)
        {
            latest.label = envelope.event.kind.name().to_owned();
            latest.text = envelope.event.summary();
        }
    }

    /// For a caller that describes only the last of many events, or none.
    pub fn fold_undescribed(&mut self, envelope: &Envelope, prices: &Prices) {
        let kind = &envelope.event.kind;
        self.last_seq = envelope.seq;
        let (first, last) = self.life.span.unwrap_or((envelope.received_at, envelope.ts));
        self.life.span = Some((first.min(envelope.ts), last.max(envelope.ts)));
        self.life.is_live |= envelope.origin != Origin::Import
            && envelope.received_at.millis_since(envelope.ts) < LIVE_MS;
        if matches!(envelope.origin, Origin::Derived | Origin::Retold) {
            return self.fold_derived(envelope, prices);
        }
        if matches!(envelope.origin, Origin::Log | Origin::Hook) {
            // A log marks where its turns start, so its session is idle until the first does.
            if self.trail.events.count == 0 {
                self.life.phase = Status::Idle;
            }
            self.life.is_logged = true;
        }
        if let (Origin::Log, Kind::Session(info)) = (envelope.origin, kind) {
            self.about.own_cost_usd = info.own_cost_usd.or(self.about.own_cost_usd);
        }
        self.sight.take(envelope);
        self.trail.events.count += 1;
        let latest = self.trail.events.latest.get_or_insert_default();
        latest.seq = envelope.seq;
        latest.ts = envelope.ts;

        match (envelope.origin, kind) {
            (Origin::Control, _) => self.fold_control(envelope),
            (_, Kind::Process(process)) => {
                // Nothing says that it worked right up to the moment it was found idle or gone.
                let worked_until_now = process.presence == Some(Presence::Waiting);
                if worked_until_now || !self.life.is_working() {
                    self.life.tick(envelope.ts, self.is_working());
                }
                self.life.see(process, envelope.ts, envelope.seq);
            }
            (Origin::Attached, _) => self.fold_attached(envelope, prices),
            _ => self.fold_agent(envelope, prices),
        }
        self.signs.note_context();
    }

    fn fold_control(&mut self, envelope: &Envelope) {
        let was_working = self.is_working();
        match &envelope.event.kind {
            Kind::Gate(visit) => {
                self.hold_state.control =
                    self.hold_state.control.max(visit.control.unwrap_or_default());
                self.hold_state.is_in_ci = visit.ci.unwrap_or(self.hold_state.is_in_ci);
                if let Some(millis) = visit.slept_ms {
                    self.life.wake(envelope.ts, millis);
                }
                if visit.stopped == Some(true) {
                    self.hold_state.reach_gate();
                }
            }
            Kind::PolicyDecision(decision) => {
                self.note_decision(envelope, decision);
                self.note_own_terms(decision);
                let stopped_since = self.hold_state.stop().map(|stop| stop.since);
                for episode in self.hold_state.apply(decision, envelope.ts, envelope.seq) {
                    if episode.session_id == self.id {
                        self.signs.forgive(episode.rule);
                    }
                }
                // A request that becomes a pause is one wait, counted in two parts.
                if let Some(since) = stopped_since
                    && self.hold_state.stop().is_none_or(|stop| stop.since != since)
                    && self.hold_state.control == Control::Supervised
                {
                    self.about.allow_for_wait(since, envelope.ts);
                }
            }
            Kind::Checkpoint(_) => self.note_checkpoint(envelope),
            Kind::Verification(report) => self.verdict.take(envelope.seq, report),
            Kind::Session(info) if info.reason.as_deref() == Some(DISMISSED) => {
                self.trail.dismissed_seq = envelope.seq
            }
            Kind::Session(info) if info.reason.as_deref() == Some(STATUS_LINE) => {
                self.about.own_cost_usd = info.own_cost_usd.or(self.about.own_cost_usd);
                self.windows.learn(info);
                self.restate_context();
            }
            Kind::Session(info) => {
                self.about.given_name = info.name.clone().filter(|name| !name.is_empty())
            }
            _ => {}
        }
        if was_working != self.is_working() {
            self.life.tick(envelope.ts, was_working);
        }
    }
}
