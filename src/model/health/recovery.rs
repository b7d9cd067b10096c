//! Where a session can safely go on from, and what the operator should do next.

use super::flags::{RiskFlag, Severity};
use super::snapshot::{Recovery, SafePoint};
use super::subject::Subject;
use super::trail::Mark;
use crate::model::event::{Control, Status};
use crate::model::text::shell_word;

pub fn safe_point(mark: &Mark) -> SafePoint {
    SafePoint {
        kind: mark.label.clone(),
        summary: mark.text.clone(),
        created_at: mark.ts,
        resume_cursor: mark.reference.clone(),
        source_event_id: mark.seq,
    }
}

pub fn recovery(subject: &Subject, flags: &[RiskFlag], has_breach: bool) -> Recovery {
    let state = subject.state;
    let trail = &state.trail;
    let candidates = [&trail.checkpoints.latest, &trail.turn_end];
    let safe_point = candidates
        .into_iter()
        .flatten()
        .max_by_key(|mark| mark.seq)
        .or(trail.own_request.as_ref())
        .map(safe_point);
    let request_id = subject.pending_request_id();
    let is_critical = flags.iter().any(|flag| flag.severity == Severity::Critical);
    let about = &subject.family.conversation().about;
    let resume_command = &about.resume_command;
    let is_attached = state.about.attachment.as_ref().is_some_and(|it| it.keeps_status);
    let or_resume = |what: &str| match resume_command {
        Some(command) => format!("{what} To go on: {command}"),
        None => what.to_owned(),
    };
    let has_work_to_merge =
        state.work.git.as_ref().is_some_and(|git| git.worktree.has_work_to_merge());
    let hint = match (subject.status, &request_id) {
        (_, Some(request)) => {
            format!("Decide: sb approvals approve {request}, or sb approvals deny {request}")
        }
        (Status::AwaitingApproval, None) => "Answer it in the agent's own terminal.".to_owned(),
        (Status::Paused, _) => {
            format!("Resume it when ready: sb sessions resume {}", shell_word(&state.id))
        }
        (status, _) if status.has_ended() && has_work_to_merge => {
            let id = shell_word(&state.id);
            format!("Review it: sb sessions diff {id}, and then merge or discard it.")
        }
        (Status::Queued, _) if subject.is_resting() => {
            "Nothing to do: it goes on by itself.".to_owned()
        }
        (Status::Abandoned, _) => or_resume("Check what its last call left behind."),
        (Status::Completed, _) => or_resume("Review its artifacts and final output."),
        (Status::Cancelled, _) => or_resume("Start a new run, or branch from the safe point."),
        (Status::Idle, _) if state.life.presence_at(subject.now).is_some() => {
            "It waits for your next prompt.".to_owned()
        }
        (Status::Idle, _) => or_resume("Its turn is over."),
        (Status::Queued, _) if resume_command.is_some() => or_resume("It has not been started."),
        _ if has_breach
            && state.is_ours()
            && state.hold_state.control == Control::Observed
            && !subject.is_subagent =>
        {
            let how = if state.life.is_logged {
                "its hooks must run; `sb hooks status` says how"
            } else {
                "have it call `sb gate`"
            };
            format!("It is past a limit, and only watched. To hold such a session, {how}.")
        }
        _ if is_critical => match &safe_point {
            Some(point) => format!(
                "Read the evidence, then resume or branch from event {}.",
                point.source_event_id
            ),
            None => "Read the evidence, then try again with a smaller task.".to_owned(),
        },
        _ if flags.is_empty() => "Nothing to do: it is within its limits.".to_owned(),
        _ => "It can go on; keep an eye on the flags.".to_owned(),
    };
    let is_stopped = matches!(
        subject.status,
        Status::Queued
            | Status::Paused
            | Status::Recovering
            | Status::Failed
            | Status::AwaitingApproval
    );
    Recovery {
        can_resume: is_stopped || subject.status == Status::Abandoned && resume_command.is_some(),
        can_branch: safe_point.is_some(),
        can_pause: (is_attached || state.hold_state.control != Control::Observed)
            && (subject.status.is_active() || subject.status == Status::Idle),
        can_cancel: subject.status.is_active(),
        hint,
        safe_point,
        approval_request_id: request_id,
        resume_command: resume_command.clone(),
        branch_command: about.branch_command.clone(),
    }
}
