//! Builds the snapshot from a state, a policy and a time.

mod budget;
mod links;

use serde_json::json;

use super::family::Family;
use super::flags::{self, RiskFlag, Severity};
use super::needs::Standing;
use super::recovery::recovery;
use super::snapshot::{Approvals, PolicyState, Snapshot, Tone, Warning};
use super::subject::Subject;
use super::verdict::breaches;
use crate::model::event::{Control, Status, Timestamp};
use crate::model::policy::Policy;
use crate::model::verify::outcome::Verification;

pub fn snapshot(family: &Family, policy: &Policy, now: Timestamp) -> Snapshot {
    report(&Subject::new(family, policy, now), family.state.hold_state.control)
}

fn report(subject: &Subject, control: Control) -> Snapshot {
    let state = subject.state;
    let about = &state.about;
    let conversation = &subject.family.conversation().about;
    let breaches = breaches(subject);
    let risk_flags = flags::raised(subject, &breaches);
    let worst = risk_flags.iter().map(|flag| flag.severity).max();
    let last_event = state.trail.events.latest.as_ref().map(|mark| links::event(mark, &mark.label));
    let last_words =
        last_event.as_ref().map(|event| format!("Last event: {} {}", event.kind, event.summary));
    let stop = state.hold_state.hold.as_ref().or(state.hold_state.pause.as_ref());
    let need = subject.need();
    let unseen_end = subject.unseen_end();
    let standing = subject.standing(need.map(|(need, _)| need), worst == Some(Severity::Critical));
    Snapshot {
        state: standing,
        needs: need.map(|(need, _)| need),
        is_unseen: unseen_end.is_some(),
        waiting: need.map(|(_, wait)| wait).or(unseen_end),
        session_id: state.id.clone(),
        host: None,
        seq: subject
            .family
            .members()
            .into_iter()
            .map(|member| member.last_seq())
            .max()
            .unwrap_or(0),
        status: subject.status,
        score: risk_flags.iter().fold(100, |score, flag| score.saturating_sub(flag.penalty)),
        tone: tone(subject.status, worst),
        label: label(subject.status, standing, worst).into(),
        summary: risk_flags
            .first()
            .map(|flag| flag.detail.clone())
            .or(last_words)
            .unwrap_or_default(),
        activity: activity(subject),
        agent: conversation.agent.clone().unwrap_or_else(|| "native".to_owned()),
        title: about.best_title().cloned(),
        name: about.name().cloned(),
        git_branch: about.git_branch.clone().or(conversation.git_branch.clone()),
        model: conversation.model.clone(),
        provider: conversation.provider.clone(),
        cwd: about.cwd.clone(),
        project: about.project().map(str::to_owned),
        parent_session_id: about.parent.clone(),
        forked_from: about.forked_from.clone(),
        handed_over_to: state.trail.handed_over_to.clone(),
        control,
        interactive: state.is_interactive(),
        end_reason: if subject.status.is_active() {
            None
        } else {
            subject.end_reason.map(str::to_owned)
        },
        started_at: state.started_at,
        last_active_at: subject.family.last_active_at(),
        last_event,
        last_tool: links::last_tool(subject.speaker().state),
        changes: subject.family.changes(),
        verification: if subject.is_subagent {
            Verification::without_result(
                Default::default(),
                None,
                "Its parent session has the verdict.",
            )
        } else {
            subject.family.verification(subject.policy)
        },
        test_changes: subject.family.test_changes().0,
        commits: state.work.git.as_ref().map(|git| git.commits.clone()).unwrap_or_default(),
        worktree: state.work.git.as_ref().map(|git| git.worktree.clone()),
        last_check: subject.family.last_check(crate::model::clues::CheckKind::ALL),
        risky_actions: subject.family.risky_actions(),
        warnings: warnings(subject, &risk_flags),
        approvals: Approvals {
            waiting: subject.status == Status::AwaitingApproval,
            at_gate: stop.is_some_and(|stop| stop.is_reached),
            pending_request_id: subject.pending_request_id(),
            policy_decision_count: state.trail.decisions.count,
            last_policy_decision: state
                .trail
                .decisions
                .latest
                .as_ref()
                .map(|mark| links::outcome(mark, "policy_decision")),
        },
        policy: PolicyState { health: subject.policy.clone(), enforcement: enforcement(subject) },
        evidence: links::evidence(state, subject.speaker().state),
        memory: links::memory(state),
        budget: budget::budget(subject),
        audit: links::audit(state),
        audit_trail: links::audit_trail(subject),
        recovery: recovery(subject, &risk_flags, !breaches.is_empty()),
        subagents: subject.children.iter().map(|child| report(child, control)).collect(),
        risk_flags,
        breaches,
    }
}

fn tone(status: Status, worst: Option<Severity>) -> Tone {
    match (status, worst) {
        (Status::Failed | Status::Cancelled, _) | (_, Some(Severity::Critical)) => Tone::Bad,
        (_, Some(Severity::Warning)) => Tone::Warn,
        _ if status.is_active() => Tone::Live,
        (Status::Completed, _) => Tone::Good,
        _ => Tone::Neutral,
    }
}

fn enforcement(subject: &Subject) -> serde_json::Value {
    let hold_state = &subject.state.hold_state;
    let about = &subject.state.about;
    let Some(stop) = hold_state.hold.as_ref().or(hold_state.pause.as_ref()) else {
        let theirs =
            about.attachment.as_ref().and_then(|it| serde_json::from_str(&it.enforcement).ok());
        return theirs.unwrap_or(json!({}));
    };
    let status =
        if hold_state.hold.is_some() { "pending_approval" } else { subject.status.as_str() };
    json!({"status": status, "request_id": stop.request_id, "reason": stop.reason, "enforced_at": stop.since})
}

/// The words that SecondBrain's clients expect. Our own screens show `state`.
fn label(status: Status, standing: Standing, worst: Option<Severity>) -> &'static str {
    match (status, standing) {
        (Status::AwaitingApproval, _) => "Waiting approval",
        (status, _) if status.is_active() && worst == Some(Severity::Critical) => "Stuck",
        (Status::Running, _) if worst == Some(Severity::Warning) => "Needs review",
        (_, Standing::Pausing) => "Pausing",
        (_, Standing::Cancelling) => "Cancelling",
        (Status::Paused, _) => "Paused",
        (Status::Queued, _) => "Queued",
        (Status::Running, _) => "Running",
        (Status::Recovering, _) => "Recovering",
        (Status::Completed, _) => "Completed",
        (Status::Failed, _) => "Failed",
        (Status::Cancelled, _) => "Cancelled",
        (Status::Idle, _) => "Idle",
        (Status::Abandoned, _) => "Abandoned",
    }
}

/// What it is doing now, in a few words.
fn activity(subject: &Subject) -> String {
    let state = subject.state;
    let open_call = state.calls.open().next_back().map(|call| call.label());
    let output = subject.speaker().state.trail.output.as_ref().map(|mark| mark.text.clone());
    let or_reason =
        |words: Option<String>| words.or(subject.end_reason.map(str::to_owned)).unwrap_or_default();
    match (subject.status, &state.hold_state.hold) {
        (_, Some(hold)) => hold.reason.clone(),
        (Status::AwaitingApproval, _) => {
            format!(
                "wants permission{}",
                open_call.map(|call| format!(": {call}")).unwrap_or_default()
            )
        }
        (Status::Running, _) => {
            let busy_child = subject.children.iter().rfind(|child| child.status == Status::Running);
            let busy =
                subject.children.iter().filter(|child| child.status == Status::Running).count();
            match (busy_child, open_call) {
                (Some(child), _) if child.state.about.resume_command.is_some() => activity(child),
                (Some(_), _) if busy > 1 => format!("{busy} subagents"),
                (Some(child), _) => format!("subagent: {}", activity(child)),
                (None, Some(call)) => call,
                (None, None) => match state.calls.recent.last() {
                    Some(call) if call.seq > state.life.phase_seq => {
                        format!("thinking after {}", call.label())
                    }
                    _ => "thinking".to_owned(),
                },
            }
        }
        (Status::Idle, _) => match state.trail.awaited_work() {
            Some(work) => format!("waiting for {work}"),
            None => or_reason(output),
        },
        (Status::Completed, _) => or_reason(output),
        _ => or_reason(None),
    }
}

fn warnings(subject: &Subject, flags: &[RiskFlag]) -> Vec<Warning> {
    let serious = flags.iter().filter(|flag| flag.severity > Severity::Info);
    let mut warnings: Vec<_> = serious
        .map(|flag| Warning {
            code: flag.code.to_string().into(),
            severity: flag.severity,
            summary: flag.detail.clone(),
            source: "health".into(),
        })
        .collect();
    let unknown = &subject.state.trail.unknown_types;
    warnings.extend(unknown.latest.as_ref().map(|latest| Warning {
        code: "event_drift".into(),
        severity: Severity::Info,
        summary: format!(
            "{} had a type that sb does not know, last `{}`.",
            crate::model::text::figures::counted(unknown.count, "event"),
            latest.label
        ),
        source: "events".into(),
    }));
    warnings
}
