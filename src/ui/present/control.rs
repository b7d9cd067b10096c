//! What an act of control has done, and no more than is true.

use super::short_id;
use crate::app::control::Branch;
use crate::app::door::Checkpointed;
use crate::model::event::{Control, Status};
use crate::model::health::{Snapshot, Standing};

/// How a session stands after a pause, a resume or a cancellation.
pub fn standing(health: &Snapshot) -> String {
    let id = short_id(&health.session_id);
    let is_on_its_way = matches!(health.state, Standing::Pausing | Standing::Cancelling);
    match health.status {
        _ if is_on_its_way && health.control == Control::Supervised => {
            format!("{id} is being stopped.")
        }
        _ if is_on_its_way => format!("{id} will stop at its next gate."),
        Status::Paused | Status::Cancelled => format!("{id} is {}.", health.status),
        _ if health.risk_flags.iter().any(|flag| flag.code == "paused") => {
            format!("{id} has never called `sb gate`; it will be paused if it does.")
        }
        Status::Running | Status::Queued => format!("{id} may go on."),
        _ => format!("{id} may go on. {}", health.recovery.hint),
    }
}

pub fn checkpointed(made: &Checkpointed) -> String {
    let Some(checkpoint) = made.checkpoint() else { return String::new() };
    match (&checkpoint.snapshot, &checkpoint.snapshot_error) {
        (Some(commit), _) => {
            format!("Checkpoint {}, with the working tree as commit {commit:.12}.", made.0.seq)
        }
        (None, Some(fault)) => format!("Checkpoint {}, with no snapshot: {fault}", made.0.seq),
        (None, None) => format!("Checkpoint {}, with no git snapshot.", made.0.seq),
    }
}

pub fn branched(branch: &Branch) -> Vec<String> {
    let place = branch
        .worktree
        .as_ref()
        .map(|folder| format!(", in {}", folder.display()))
        .unwrap_or_default();
    let made = format!("Made {} from checkpoint {}{place}.", branch.session_id, branch.checkpoint);
    let next = match &branch.command {
        Some(_) if branch.is_started => "It has been started.".to_owned(),
        Some(command) => format!("To start it: {command}"),
        None => format!("Run your agent there as session {}.", branch.session_id),
    };
    [made].into_iter().chain(branch.caveats.clone()).chain([next]).collect()
}

pub fn handed_over(done: &crate::app::control::handover::HandedOver) -> String {
    let limits =
        if done.limits.is_empty() { String::new() } else { format!(", with {}", done.limits) };
    format!("Handed over to {} as {}{limits}.", done.agent, done.session_id)
}
