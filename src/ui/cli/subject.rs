//! The session or request that a command is about, which decides the machine that it is sent to.

use super::approvals::ApprovalsCommand as Approvals;
use super::args::Command;
use super::policy::PolicyCommand as Policy;
use super::review::ReviewCommand as Review;
use super::serve::InterfaceCommand;
use super::sessions::SessionsCommand as Sessions;
use super::steer::SteerCommand as Steer;
use super::supervise::SuperviseCommand as Supervise;
use super::traces::TracesCommand as Traces;
use super::worktree::WorktreeCommand as Worktree;
use crate::app::door::Named;

/// Whether `--host` can send it elsewhere.
pub fn can_travel(command: &Command) -> bool {
    matches!(
        command,
        Command::Sessions { .. }
            | Command::Health(_)
            | Command::Approvals { .. }
            | Command::Policy { .. }
            | Command::Trace { .. }
            | Command::Traces(_)
            | Command::Digest(_)
            | Command::Usage(_)
            | Command::Search(_)
            | Command::Status { .. }
            | Command::Interface(InterfaceCommand::Export(_))
            | Command::Supervise(Supervise::Off(_) | Supervise::On(_))
    )
}

pub fn of(command: &mut Command) -> Option<(&mut String, Named)> {
    let session = match command {
        Command::Sessions { command } => of_sessions(command.as_mut()?)?,
        Command::Policy { command: Some(Policy::Accept { session }) } => session,
        Command::Health(args) => &mut args.session,
        Command::Search(args) => args.session.as_mut()?,
        Command::Traces(Traces::List { session, .. }) => session.as_mut()?,
        Command::Interface(InterfaceCommand::Export(args)) => args.session.as_mut()?,
        Command::Trace { id } | Command::Traces(Traces::Show { id }) => {
            return Some((id, Named::SessionToCome));
        }
        Command::Policy {
            command: Some(Policy::Show { scope, .. } | Policy::Set { scope, .. }),
        } => {
            return Some((scope.session.as_mut()?, Named::SessionToCome));
        }
        Command::Approvals { command } => match command.as_mut()? {
            Approvals::List { .. } => return None,
            Approvals::Show { request }
            | Approvals::Approve { request, .. }
            | Approvals::Answer { request, .. }
            | Approvals::Deny { request, .. } => return Some((request, Named::Request)),
        },
        _ => return None,
    };
    Some((session, Named::Session))
}

fn of_sessions(command: &mut Sessions) -> Option<&mut String> {
    match command {
        Sessions::List(_) => None,
        Sessions::Handover(args) => Some(&mut args.session),
        Sessions::Steer(Steer::Pause { which, .. } | Steer::Resume { which, .. }) => {
            which.session.as_mut()
        }
        Sessions::Open { session, .. }
        | Sessions::Rename { session, .. }
        | Sessions::Dismiss { session }
        | Sessions::Show { session }
        | Sessions::Cost { session }
        | Sessions::Events { session, .. }
        | Sessions::Tools { session }
        | Sessions::Wait { session, .. }
        | Sessions::Worktree(Worktree::Merge { session, .. } | Worktree::Discard { session, .. })
        | Sessions::Review(
            Review::Diff { session, .. }
            | Review::Undo { session, .. }
            | Review::Restore { session, .. }
            | Review::Verify { session, .. },
        )
        | Sessions::Steer(
            Steer::Send { session, .. }
            | Steer::Unsend { session }
            | Steer::Cancel { session, .. }
            | Steer::Checkpoint { session, .. }
            | Steer::Branch { session, .. },
        ) => Some(session),
    }
}
