//! Follows a session through its turns, with a snapshot wherever the evidence for a change differs:
//! as a turn, a call that may write, or a hold begins and ends. Other calls cost nothing.

use std::collections::BTreeSet;
use std::path::Path;

use super::calls::{self, Record};
use super::trees::Workplace;
use super::{stretch, totals, verdicts};
use crate::app::context::Context;
use crate::error::Result;
use crate::model::changes::{Activity, CallSpan, OpenCall, Writer};
use crate::model::event::{Timestamp, ToolInput};
use crate::store::{LockName, Occasion, SessionKey, SessionRow, SnapshotRow};

/// More than any agent runs at once.
const MOST_OPEN_CALLS: usize = 128;

#[derive(Clone, Copy)]
pub enum Moment<'a> {
    /// A hook shows that an agent has started.
    AgentStart,
    Prompt,
    /// A hook lets this call run.
    Call(&'a ToolInput),
    /// The calls with these ids have ended. With none, all have.
    CallsEnded(&'a [String]),
    /// `sb gate` lets an agent go on, which has announced these calls.
    Gate(&'a [ToolInput]),
    /// The agent's own permission prompt was open until then, so its call had not begun.
    DialogClosed(Timestamp),
    Held,
    /// All the processes of an `sb run` were stopped at this time.
    Frozen(Timestamp),
    Released,
    TurnEnd,
    /// The turn has been over for some time, and a person may have edited files since.
    Later,
    AgentExit,
    /// An `sb run` is about to run this shell line.
    CommandStart(&'a str),
    CommandEnd,
}

/// `cwd` is where the agent is now, if it says. A snapshot that fails is never a reason to stop an agent.
pub fn follow(context: &Context, session: SessionKey, cwd: Option<&str>, moment: Moment<'_>) {
    if let Err(error) = try_to_follow(context, session, cwd, moment) {
        tracing::warn!("no snapshot: {error}");
    }
}

fn try_to_follow(
    context: &Context,
    session: SessionKey,
    cwd: Option<&str>,
    moment: Moment<'_>,
) -> Result<()> {
    let announced = match moment {
        Moment::Call(call) => std::slice::from_ref(call),
        Moment::Gate(calls) => calls,
        _ => &[],
    };
    let writing: Vec<_> =
        announced.iter().filter_map(|call| Some((call, calls::writes_of(call)?))).collect();
    let only_reads = writing.is_empty() && !announced.is_empty();
    let is_off = !context.may_enforce() || !context.setup.config.takes_snapshots();
    if is_off || only_reads && matches!(moment, Moment::Call(_)) {
        return Ok(());
    }
    let store = &context.store;
    let root = store.root_of(store.session_by_key(session)?)?;
    let activity =
        || Ok(store.latest_snapshot(root.key)?.map(|row| row.activity).unwrap_or_default());
    if !activity().map(|activity: Activity| is_news(&activity, moment, only_reads))? {
        return Ok(());
    }
    let state = store.state(&root)?;
    let here = cwd.map(|cwd| store.site(cwd)).transpose()?;
    let Some(home) = state.about.site.clone().or(here.clone()) else { return Ok(()) };
    let place = Workplace { context, session: root.key, here: here.unwrap_or(home.clone()), home };
    let mut opened = Vec::new();
    for (call, writes) in writing {
        let mut open = calls::locate(context, &writes, &place.here.real);
        open.id.clone_from(&call.tool_call_id);
        let places = BTreeSet::from_iter(std::mem::take(&mut open.tops));
        for path in places {
            open.tops.extend(place.top_of(&path)?.filter(|top| !open.tops.contains(top)));
        }
        if !open.tops.is_empty() {
            opened.push(open);
        }
    }
    if let Moment::CommandStart(line) = moment {
        opened.extend(calls::of_command(
            context,
            line,
            &place.here.real,
            place.top_of(&place.here.real)?,
        ));
    }
    // Calls that start together must each wait for the snapshot before them.
    let _alone = store.own(LockName::Turn(root.key))?;
    let _in_use = store.share(LockName::Snapshots)?;
    let latest = store.latest_snapshot(root.key)?.unwrap_or_default();
    let follower = Follower::new(context, &root, latest, state.calls.made > 0)?;
    follower.advance(moment, place.top_of(&place.here.real)?, opened)
}

/// Whether the moment can change what is known. Most do not, and take no lock.
fn is_news(activity: &Activity, moment: Moment<'_>, only_reads: bool) -> bool {
    let is_in_turn = !activity.tops.is_empty();
    let has = |writer| activity.calls.iter().any(|call| call.writer == writer);
    match moment {
        Moment::Prompt | Moment::Call(_) | Moment::CommandStart(_) => true,
        Moment::Gate(_) if activity.has_command => false,
        Moment::Gate(_) => {
            !only_reads || activity.is_held || has(Writer::Call) || !has(Writer::Step)
        }
        Moment::AgentStart => activity.has_command && !activity.has_hooked_agent,
        Moment::CallsEnded(_) | Moment::DialogClosed(_) => has(Writer::Call),
        Moment::Held => is_in_turn && !activity.is_held && !has(Writer::Command),
        Moment::Frozen(_) => is_in_turn && (!activity.is_held || has(Writer::Command)),
        Moment::Released => activity.is_held,
        Moment::TurnEnd | Moment::Later => is_in_turn,
        Moment::AgentExit => is_in_turn || activity.has_command,
        Moment::CommandEnd => activity.has_command,
    }
}

struct Follower<'a> {
    context: &'a Context,
    root: &'a SessionRow,
    /// What ran until now.
    earlier: Activity,
    record: Option<Record>,
    reports_calls: bool,
}

impl<'a> Follower<'a> {
    fn new(
        context: &'a Context,
        root: &'a SessionRow,
        latest: SnapshotRow,
        reports_calls: bool,
    ) -> Result<Self> {
        let earlier = latest.activity;
        let has_calls = earlier.calls.iter().any(|call| call.writer != Writer::Command);
        let record =
            has_calls.then(|| Record::read(context, root, latest.after_seq)).transpose()?;
        Ok(Self { context, root, earlier, record, reports_calls })
    }

    fn recorded_span(&self, call: &OpenCall) -> Option<CallSpan> {
        self.record.as_ref()?.span_of(call, self.reports_calls)
    }

    /// When a call ran, and whether it is over.
    fn span_at(&self, call: &OpenCall, moment: Moment<'_>) -> (CallSpan, bool) {
        let running = CallSpan::From(call.started_at);
        let recorded = self.recorded_span(call);
        let is_command = call.writer == Writer::Command;
        match moment {
            Moment::CallsEnded(ids) if !is_command => {
                let is_meant = ids.is_empty() || call.id.as_ref().is_none_or(|id| ids.contains(id));
                match recorded {
                    Some(CallSpan::Never) => (CallSpan::Never, true),
                    _ if is_meant => (running, true),
                    _ => (recorded.unwrap_or(running), recorded.is_some()),
                }
            }
            Moment::DialogClosed(at) if recorded.is_none() && !is_command => {
                (CallSpan::From(at), false)
            }
            Moment::Frozen(at) => {
                (recorded.unwrap_or(CallSpan::Until(at)), is_command || recorded.is_some())
            }
            // Its runner was killed, and the last heartbeat is the last sign of it.
            Moment::Later | Moment::CommandStart(_) if is_command => {
                (CallSpan::Until(self.root.active_at), true)
            }
            Moment::Prompt | Moment::Later | Moment::AgentExit | Moment::CommandStart(_)
                if !is_command =>
            {
                (recorded.unwrap_or(CallSpan::Unseen), true)
            }
            Moment::Gate(_) | Moment::TurnEnd | Moment::CommandEnd => {
                (recorded.unwrap_or(running), true)
            }
            Moment::AgentStart | Moment::Prompt | Moment::Call(_) if is_command => (running, true),
            _ => (recorded.unwrap_or(running), recorded.is_some() || call.writer == Writer::Step),
        }
    }

    /// What runs from this moment on.
    fn next_activity(
        &self,
        moment: Moment<'_>,
        top: Option<String>,
        opened: Vec<OpenCall>,
    ) -> Result<Activity> {
        let mut next = self.earlier.clone();
        next.calls.retain(|call| !self.span_at(call, moment).1);
        match moment {
            Moment::AgentStart => next.has_hooked_agent = true,
            Moment::Prompt | Moment::Call(_) => {
                next.has_hooked_agent = true;
                next.is_held = false;
            }
            Moment::Gate(_) | Moment::Released => next.is_held = false,
            Moment::Held | Moment::Frozen(_) => next.is_held = true,
            Moment::AgentExit => next.has_hooked_agent = false,
            Moment::CommandStart(_) => next = Activity { has_command: true, ..Activity::default() },
            Moment::CommandEnd => next = Activity::default(),
            Moment::Later if next.has_command => {
                next.has_command = self.context.store.is_locked(LockName::Runner(self.root.key))?;
            }
            _ => {}
        }
        if matches!(moment, Moment::TurnEnd | Moment::Later | Moment::AgentExit) {
            next.tops.clear();
            next.is_held &= next.has_command;
        }
        let is_command_alone = next.has_command && !next.has_hooked_agent && !next.is_held;
        let lacks_command =
            next.calls.iter().chain(&opened).all(|call| call.writer != Writer::Command);
        let writer = match moment {
            Moment::Gate(_) => Some(Writer::Step),
            Moment::Later => None,
            _ => (is_command_alone && lacks_command).then_some(Writer::Command),
        };
        if let Some((writer, top)) = writer.zip(top.clone()) {
            let started_at = self.context.now();
            let tops = vec![top];
            next.calls.push(OpenCall {
                writer,
                started_at,
                tops,
                is_open_ended: true,
                ..OpenCall::default()
            });
        }
        next.calls.extend(opened);
        next.calls.drain(..next.calls.len().saturating_sub(MOST_OPEN_CALLS));
        let entered = if matches!(moment, Moment::Prompt) { top } else { None };
        for top in next.calls.iter().flat_map(|call| call.tops.clone()).chain(entered) {
            if !next.tops.contains(&top) {
                next.tops.push(top);
            }
        }
        Ok(next)
    }

    fn advance(
        mut self,
        moment: Moment<'_>,
        top: Option<String>,
        opened: Vec<OpenCall>,
    ) -> Result<()> {
        let is_in_turn = !self.earlier.tops.is_empty();
        let begins_turn = match moment {
            Moment::Prompt => !is_in_turn || !self.earlier.has_command,
            Moment::CommandStart(_) => true,
            _ => false,
        };
        if begins_turn && is_in_turn {
            // The turn before was interrupted, so nothing told of its end.
            let next = self.next_activity(Moment::Later, None, Vec::new())?;
            self.take_snapshots(Moment::Later, Occasion::TurnEnd, &next)?;
            self.earlier = next;
        }
        let next = self.next_activity(moment, top, opened)?;
        let occasion = match (self.earlier.tops.is_empty(), next.tops.is_empty()) {
            (_, true) => Occasion::TurnEnd,
            (true, false) if begins_turn => Occasion::Prompt,
            (true, false) if matches!(moment, Moment::Call(_) | Moment::Gate(_)) => {
                Occasion::TurnStart
            }
            _ => Occasion::Step,
        };
        self.take_snapshots(moment, occasion, &next)
    }

    /// Takes one of each working tree for which something has begun or ended.
    fn take_snapshots(
        &self,
        moment: Moment<'_>,
        occasion: Occasion,
        next: &Activity,
    ) -> Result<()> {
        let store = &self.context.store;
        let earlier = &self.earlier;
        let is_for_all = next.is_held != earlier.is_held
            || matches!(moment, Moment::DialogClosed(_) | Moment::TurnEnd | Moment::AgentExit);
        let mut tops = BTreeSet::from_iter(earlier.tops.iter().chain(&next.tops));
        tops.retain(|top| {
            is_for_all
                || earlier.tops.contains(top) != next.tops.contains(top)
                || earlier.calls_in(top).ne(next.calls_in(top))
        });
        tops.retain(|top| Path::new(top).is_dir());
        let mut occasion = occasion;
        for top in &tops {
            let previous = store.latest_snapshot_in(self.root.key, top, false)?;
            let opening = previous
                .as_ref()
                .filter(|row| row.activity.tops.contains(top) && earlier.tops.contains(top));
            let span_of = |call: &OpenCall| self.span_at(call, moment).0;
            let mut row =
                stretch::close(self.context, self.root.key, top, opening, next, &span_of)?;
            row.occasion = occasion;
            let ended = previous.as_ref().map(|previous| {
                let ends = previous.activity.calls_in(top).map(|call| match span_of(call) {
                    CallSpan::From(_) => row.taken_at,
                    CallSpan::Until(end) => end.min(row.taken_at),
                    CallSpan::Never | CallSpan::Unseen => self.root.active_at.min(row.taken_at),
                });
                (previous, ends.max().unwrap_or(row.taken_at))
            });
            store.add_snapshot(&row, ended)?;
            verdicts::notice_snapshot(self.context, &row)?;
            if occasion != Occasion::TurnEnd {
                occasion = Occasion::Step;
            }
        }
        if tops.is_empty() && next != earlier && (earlier.has_command || !earlier.tops.is_empty()) {
            // No tree is affected, and the next moment must still know.
            let taken_at = self.context.now();
            let activity = next.clone();
            let row = SnapshotRow {
                session: self.root.key,
                occasion,
                taken_at,
                activity,
                ..SnapshotRow::default()
            };
            store.add_snapshot(&row, None)?;
        }
        if occasion == Occasion::TurnEnd {
            totals::extend(self.context, self.root)?;
        }
        Ok(())
    }
}

/// What a snapshot of each tree of the turn under way would record now. Nothing is recorded.
pub fn look(context: &Context, root: &SessionRow) -> Result<Vec<SnapshotRow>> {
    let store = &context.store;
    let latest = store.latest_snapshot(root.key)?.unwrap_or_default();
    if latest.activity.tops.is_empty()
        || !context.may_enforce()
        || !context.setup.config.takes_snapshots()
    {
        return Ok(Vec::new());
    }
    let follower = Follower::new(context, root, latest, store.state(root)?.calls.made > 0)?;
    let activity = &follower.earlier;
    let span_of = |call: &OpenCall| follower.span_at(call, Moment::Released).0;
    let mut rows = Vec::new();
    for top in activity.tops.iter().filter(|top| Path::new(top).is_dir()) {
        let opening = store.latest_snapshot_in(root.key, top, false)?;
        let row = stretch::close(context, root.key, top, opening.as_ref(), activity, &span_of)?;
        rows.push(SnapshotRow { occasion: Occasion::Step, after_seq: store.last_seq()?, ..row });
    }
    Ok(rows)
}
