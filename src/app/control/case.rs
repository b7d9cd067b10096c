//! One top-level session as `control` sees it, and the audited changes that it can make to it.

use serde_json::{Value, json};

use super::Actor;
use crate::app::context::Context;
use crate::app::ingest::Recorder;
use crate::error::{Error, Result};
use crate::model::event::payload::{Approval, Checkpoint, Decision, GateVisit, OperatorMessage};
use crate::model::event::{
    Control, DecisionSubject, Event, Kind, OpenEnum, Origin, Outcome, Timestamp, ToolInput,
    stable_hash,
};
use crate::model::health::{Breach, Family, Snapshot, State, snapshot, verdict};
use crate::model::policy::{Group, Policy, Setting};
use crate::model::text::secrets::redact_in_place;
use crate::sources::Entry;
use crate::store::{
    Guard, Question, Request, RequestStatus, Resolution, SessionKey, SessionRow, TreeSnapshot,
    Write,
};

/// The facts, read at one moment.
pub struct SessionView {
    pub row: SessionRow,
    pub family: Family,
    pub policy: Policy,
    pub pending: Option<Request>,
    pub breaches: Vec<Breach>,
    pub now: Timestamp,
}

impl SessionView {
    pub fn read(context: &Context, session: SessionKey) -> Result<Self> {
        Self::read_with(context, session, &|row, _| context.store.family(row))
    }

    /// It has the same breaches, but no state of a subagent that has finished.
    pub fn for_gate(context: &Context, session: SessionKey) -> Result<Self> {
        Self::read_with(context, session, &|row, now| context.store.family_for_gate(row, now))
    }

    fn read_with(
        context: &Context,
        session: SessionKey,
        family_of: &dyn Fn(&SessionRow, Timestamp) -> Result<Family>,
    ) -> Result<Self> {
        let store = &context.store;
        store.read(|| {
            let row = store.root_of(store.session_by_key(session)?)?;
            let now = context.now();
            let family = family_of(&row, now)?;
            let policy = context.policy(&family)?;
            let breaches = verdict(&family, &policy, now);
            Ok(Self {
                pending: store.pending_request(row.key)?,
                row,
                family,
                policy,
                breaches,
                now,
            })
        })
    }

    pub fn snapshot(&self) -> Snapshot {
        snapshot(&self.family, &self.policy, self.now)
    }

    pub fn state(&self) -> &State {
        &self.family.state
    }
}

/// Reads the case again under the write lock and lets `act` change it, durably and all at once.
pub fn act<T>(
    context: &Context,
    session: SessionKey,
    act: impl FnOnce(&SessionView, &mut ControlTx<'_>) -> Result<T>,
) -> Result<T> {
    if !context.may_enforce() {
        return Err(Error::Invalid(
            "nothing can be decided as of another time; leave out --now".into(),
        ));
    }
    let store = &context.store;
    let (outcome, released) = store.write(Write::Durable, || {
        let case = SessionView::read(context, session)?;
        let mut ledger = ControlTx {
            context,
            case: &case,
            recorder: Recorder::new(context),
            tree: Ok(None),
            is_relayed: !case.state().is_ours(),
        };
        let outcome = act(&case, &mut ledger)?;
        ledger.recorder.finish()?;
        // Whatever fails in between, a guard never says less than the store.
        let (stopped, released): (Vec<_>, _) = guards(context, &store.family(&case.row)?)?
            .into_iter()
            .partition(|it| it.stop.is_some());
        stopped.iter().try_for_each(|guard| store.guards().save(guard))?;
        Ok((outcome, released))
    })?;
    for guard in released {
        // The decision stands, and the worst that an old guard does is to stop too much.
        let _ = store.guards().save(&guard);
    }
    Ok(outcome)
}

/// Gives guards to the stops that an earlier release or a restored backup has left without.
pub fn complete_guards(context: &Context) -> Result<()> {
    let store = &context.store;
    if store.guards().are_complete() {
        return Ok(());
    }
    for row in store.live_sessions(None)? {
        if store.state(&row)?.hold_state.is_stopped() {
            act(context, row.key, |_, _| Ok(()))?;
        }
    }
    store.guards().note_complete()
}

fn guards(context: &Context, family: &Family) -> Result<Vec<Guard>> {
    let root = &family.state;
    if root.hold_state.control == Control::Observed {
        return Ok(Vec::new());
    }
    let kept = context.store.kept_policies(&root.id)?;
    let stop = root.hold_state.stop().map(|stop| stop.reason.clone());
    let group = Group { project: root.about.cwd.clone(), ..family.conversation().about.group() };
    let guard = |member: &State| Guard {
        session_id: member.id.clone(),
        root_id: root.id.clone(),
        group: group.clone(),
        stop: if member.id == root.id { stop.clone() } else { None },
        kept: if member.id == root.id { kept.clone() } else { Vec::new() },
    };
    // A subagent's guard only points to its parent's, and one that has finished needs none.
    let may_call = |member: &&State| {
        member.id == root.id || member.life.is_working() || member.about.resume_command.is_some()
    };
    Ok(family.members().into_iter().filter(may_call).map(guard).collect())
}

/// The same for a change that makes a checkpoint. Git runs first, outside the lock.
pub fn act_at_checkpoint<T>(
    context: &Context,
    before: &SessionView,
    change: impl FnOnce(&SessionView, &mut ControlTx<'_>) -> Result<T>,
) -> Result<T> {
    let site = before.state().about.site.as_ref();
    let tree =
        super::snapshots::take(context, before.row.key, site).map_err(|error| error.to_string());
    act(context, before.row.key, |case, ledger| {
        ledger.tree = tree;
        change(case, ledger)
    })
}

/// A decision on its way into the audit trail.
pub struct Ruling<'a> {
    pub outcome: Outcome,
    pub actor: &'a Actor,
    pub reason: String,
    pub request_id: Option<&'a str>,
    pub breaches: &'a [Breach],
    pub changed: Value,
    pub is_false_alarm: bool,
}

impl<'a> Ruling<'a> {
    pub fn new(outcome: Outcome, actor: &'a Actor, reason: impl Into<String>) -> Self {
        Self {
            outcome,
            actor,
            reason: reason.into(),
            request_id: None,
            breaches: &[],
            changed: Value::Null,
            is_false_alarm: false,
        }
    }

    pub fn about(self, breaches: &'a [Breach]) -> Self {
        Self { breaches, ..self }
    }

    fn to_kind(&self, outcome: Outcome, is_relayed: bool) -> Kind {
        let has_breaches = !self.breaches.is_empty();
        let limits = self.breaches.iter().map(|breach| (breach.code.as_str(), breach.threshold));
        let subject = match outcome {
            _ if is_relayed => DecisionSubject::Relayed,
            Outcome::Refused => DecisionSubject::ToolRule,
            _ if has_breaches || matches!(outcome, Outcome::Configured | Outcome::Notified) => {
                DecisionSubject::HealthPolicy
            }
            _ => DecisionSubject::Session,
        };
        Kind::PolicyDecision(Box::new(Decision {
            subject: Some(OpenEnum::Known(subject)),
            outcome: Some(OpenEnum::Known(outcome)),
            reason: Some(self.reason.clone()),
            source: Some(self.actor.via.into()),
            decided_by: Some(self.actor.name.clone()),
            request_id: self.request_id.map(str::to_owned),
            policy: has_breaches.then(|| limits.collect()),
            evidence: has_breaches.then(|| json!(self.breaches)),
            episodes: has_breaches
                .then(|| json!(self.breaches.iter().map(Breach::episode).collect::<Vec<_>>())),
            changed: Some(self.changed.clone()).filter(|changed| !changed.is_null()),
            ..Decision::default()
        }))
    }
}

pub struct ControlTx<'a> {
    pub context: &'a Context,
    case: &'a SessionView,
    recorder: Recorder<'a>,
    /// The git snapshot for a checkpoint, or why there is none.
    tree: Result<Option<TreeSnapshot>, String>,
    /// What is decided is for the agent or its own supervisor to carry out.
    is_relayed: bool,
}

impl ControlTx<'_> {
    fn append(&mut self, session_id: &str, kind: Kind, origin: Origin) -> Result<i64> {
        let mut event = Event::of(session_id, kind);
        event.redact();
        self.recorder.record(Entry::new(event, origin)).map(Option::unwrap_or_default)
    }

    fn record(&mut self, session_id: &str, kind: Kind) -> Result<()> {
        self.append(session_id, kind, Origin::Control)?;
        Ok(())
    }

    /// Records what has become of the agent, as if it had said so itself.
    pub fn observe(&mut self, kind: Kind) -> Result<()> {
        self.append(&self.case.row.id, kind, Origin::Probe)?;
        Ok(())
    }

    fn note_request(&mut self, request: &Request, kind: Kind) -> Result<()> {
        if request.question.kind.is_agents_own() {
            self.observe(kind)
        } else {
            self.record(&self.case.row.id, kind)
        }
    }

    /// Records a decision. Subagents stop and go on with their parent, so that the wait is
    /// neither their runtime nor their calls' latency.
    pub fn rule(&mut self, ruling: &Ruling<'_>) -> Result<()> {
        let case = self.case;
        self.record(&case.row.id, ruling.to_kind(ruling.outcome, self.is_relayed))?;
        let subagents =
            if self.is_relayed { Vec::new() } else { case.family.members().split_off(1) };
        for subagent in subagents {
            let is_held = subagent.hold_state.hold.is_some();
            let is_forgiven = ruling.breaches.iter().any(|breach| breach.session_id == subagent.id);
            let outcome = match ruling.outcome {
                Outcome::ApprovalRequired if subagent.is_working() => ruling.outcome,
                Outcome::Approved | Outcome::Resumed if is_held || is_forgiven => ruling.outcome,
                Outcome::Denied | Outcome::Expired | Outcome::Withdrawn | Outcome::Stopped
                    if is_held =>
                {
                    Outcome::Withdrawn
                }
                _ => continue,
            };
            self.record(&subagent.id, ruling.to_kind(outcome, false))?;
        }
        Ok(())
    }

    /// Marks where the session stood before it was stopped.
    pub fn checkpoint(&mut self, checkpoint_type: &str, summary: &str) -> Result<i64> {
        let tree = self.tree.clone().ok().flatten();
        let checkpoint = Checkpoint {
            checkpoint_type: Some(checkpoint_type.into()),
            summary_text: Some(summary.into()),
            resume_cursor: Some(format!("seq:{}", self.case.row.family_seq)),
            resume_handle: Some(self.case.family.conversation().id.clone()),
            snapshot_head: tree.as_ref().and_then(|tree| tree.head.commit.clone()),
            left_out: tree
                .as_ref()
                .filter(|tree| !tree.left_out.is_empty())
                .map(|tree| json!(tree.left_out)),
            snapshot: tree.map(|tree| tree.id),
            snapshot_error: self.tree.clone().err(),
            ..Checkpoint::default()
        };
        self.append(&self.case.row.id, Kind::Checkpoint(checkpoint), Origin::Control)
    }

    pub fn note_message(&mut self, message: OperatorMessage) -> Result<()> {
        self.record(&self.case.row.id, Kind::OperatorMessage(message))
    }

    pub fn note_gate(&mut self, visit: GateVisit) -> Result<()> {
        self.record(&self.case.row.id, Kind::Gate(visit))
    }

    /// Writes the decision, a checkpoint and the request, in that order.
    pub fn ask(&mut self, mut question: Question) -> Result<Request> {
        let case = self.case;
        self.is_relayed = !question.kind.holds();
        redact_in_place(&mut question.summary);
        if let Some(ToolInput { name, arguments, .. }) = &mut question.tool_call {
            crate::sources::vocabulary().redact_call(name, arguments);
        }
        let unique =
            [case.row.id.as_str(), &case.row.family_seq.to_string(), &case.now.to_string()];
        let timeout = case.policy.number(Setting::ApprovalTimeout);
        let request = Request {
            request_id: format!("req_{:012x}", stable_hash(&unique) >> 16),
            session_id: case.row.id.clone(),
            session: case.row.key,
            status: RequestStatus::Pending,
            created_at: case.now,
            expires_at: timeout.map(|seconds| case.now.plus_millis((seconds * 1000.0) as u64)),
            question,
            resolution: Resolution::default(),
        };
        let actor = Actor::policy();
        let question = &request.question;
        let ruling = Ruling::new(Outcome::ApprovalRequired, &actor, &question.summary)
            .about(&question.breaches);
        self.rule(&Ruling { request_id: Some(&request.request_id), ..ruling })?;
        if !self.is_relayed {
            self.checkpoint("health_policy", &question.summary)?;
        }
        self.context.store.open_request(&request)?;
        self.note_request(&request, Kind::ApprovalRequired(approval(&request, &question.summary)))
            .map(|()| request)
    }

    /// Ends the pending request. `note` is the decider's own reason.
    pub fn close(
        &mut self,
        request: &Request,
        ruling: Ruling<'_>,
        note: Option<&str>,
    ) -> Result<Request> {
        self.is_relayed = !request.question.kind.holds();
        let status = match ruling.outcome {
            Outcome::Approved => RequestStatus::Approved,
            Outcome::Denied => RequestStatus::Denied,
            Outcome::Expired => RequestStatus::Expired,
            _ => RequestStatus::Withdrawn,
        };
        let resolution = Resolution {
            resolved_at: Some(self.case.now),
            decided_by: Some(ruling.actor.name.clone()),
            decided_via: Some(ruling.actor.via.into()),
            reason: note.map(|note| crate::model::text::secrets::redact(note).into_owned()),
            granted: ruling.changed.clone(),
            answers: None,
            false_alarm: ruling.is_false_alarm,
        };
        let closed = Request { status, resolution, ..request.clone() };
        self.context.store.close_request(&closed)?;
        if !self.context.stores_bodies() {
            self.context.store.forget_input(&closed)?;
        }
        let applied = approval(request, &ruling.reason);
        self.rule(&Ruling { request_id: Some(&request.request_id), ..ruling })?;
        self.note_request(request, Kind::ApprovalApplied(applied)).map(|()| closed)
    }

    /// Ends the pending request because nothing waits on it any more.
    pub fn withdraw(&mut self, actor: &Actor, why: &str) -> Result<()> {
        if let Some(request) = &self.case.pending {
            self.close(request, Ruling::new(Outcome::Withdrawn, actor, why), Some(why))?;
        }
        Ok(())
    }
}

fn approval(request: &Request, reason: &str) -> Approval {
    let tool = if request.question.breaches.is_empty() {
        request.question.tool_call.as_ref()
    } else {
        None
    };
    Approval {
        request_id: Some(request.request_id.clone()),
        tool_name: Some(tool.map_or("health_policy", |call| &call.name).into()),
        reason: Some(reason.into()),
        ..Approval::default()
    }
}
