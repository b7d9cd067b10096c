//! Which machine a command is sent to. No match here has a catch-all, so a new command does not
//! compile until it has a route.
#![deny(clippy::wildcard_enum_match_arm)]

use super::approvals::ApprovalsCommand as Approvals;
use super::args::Command;
use super::policy::PolicyCommand as Policy;
use super::review::ReviewCommand as Review;
use super::serve::InterfaceCommand as Interface;
use super::sessions::SessionsCommand as Sessions;
use super::steer::SteerCommand as Steer;
use super::supervise::SuperviseCommand as Supervise;
use super::traces::TracesCommand as Traces;
use super::worktree::WorktreeCommand as Worktree;
use crate::app::door::Named;

pub enum Route<'a> {
    /// It works only on this machine.
    Here,
    /// `--host` can send it elsewhere.
    ByFlag,
    /// So can the session or request that it names.
    BySubject(&'a mut String, Named),
}

fn by(typed: Option<&mut String>, named: Named) -> Route<'_> {
    typed.map_or(Route::ByFlag, |typed| Route::BySubject(typed, named))
}

pub fn route(command: &mut Command) -> Route<'_> {
    match command {
        Command::Sessions { command } => by(command.as_mut().and_then(session_of), Named::Session),
        Command::Approvals { command } => by(command.as_mut().and_then(request_of), Named::Request),
        Command::Policy { command } => command.as_mut().map_or(Route::ByFlag, of_policy),
        Command::Health(args) => Route::BySubject(&mut args.session, Named::Session),
        Command::Search(args) => by(args.session.as_mut(), Named::Session),
        Command::Traces(Traces::List { session, .. }) => by(session.as_mut(), Named::Session),
        Command::Interface(Interface::Export(args)) => by(args.session.as_mut(), Named::Session),
        Command::Trace { id } | Command::Traces(Traces::Show { id }) => {
            Route::BySubject(id, Named::SessionToCome)
        }
        Command::Traces(Traces::Gate { .. })
        | Command::Digest(_)
        | Command::Usage(_)
        | Command::Status { .. }
        | Command::Supervise(Supervise::Off(_) | Supervise::On(_)) => Route::ByFlag,
        Command::Supervise(Supervise::Run(_) | Supervise::Daemon(_))
        | Command::Interface(Interface::Serve(_) | Interface::Schema { .. })
        | Command::Tui(_)
        | Command::Demo { .. }
        | Command::Quality(_)
        | Command::Hooks { .. }
        | Command::Uninstall { .. }
        | Command::Alerts { .. }
        | Command::Remote { .. }
        | Command::Import { .. }
        | Command::Emit
        | Command::Gate { .. }
        | Command::Hook { .. }
        | Command::Statusline { .. }
        | Command::Doctor { .. }
        | Command::Upkeep(_)
        | Command::Paths => Route::Here,
    }
}

fn of_policy(command: &mut Policy) -> Route<'_> {
    match command {
        Policy::Accept { session } => Route::BySubject(session, Named::Session),
        Policy::Show { scope, .. } | Policy::Set { scope, .. } => {
            by(scope.session.as_mut(), Named::SessionToCome)
        }
        Policy::Check { session, .. } => by(session.as_mut(), Named::SessionToCome),
        Policy::Init | Policy::Trust { .. } => Route::ByFlag,
    }
}

fn request_of(command: &mut Approvals) -> Option<&mut String> {
    match command {
        Approvals::List { .. } => None,
        Approvals::Show { request }
        | Approvals::Approve { request, .. }
        | Approvals::Answer { request, .. }
        | Approvals::Deny { request, .. } => Some(request),
    }
}

fn session_of(command: &mut Sessions) -> Option<&mut String> {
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
