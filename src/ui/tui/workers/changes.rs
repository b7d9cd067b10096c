//! Sends a command, and puts its answer into words.

use crate::app::door::{Door, GetRequest, RemoveRules, Request, SetPolicy, SwitchOff, SwitchOn};
use crate::error::Result;
use crate::model::health::Snapshot;
use crate::model::policy::Layer;
use crate::model::text::figures::counted;
use crate::ui::present;
use crate::ui::tui::pages::policy::owner;
use crate::ui::tui::task::Change;
use crate::ui::tui::update::Message;

/// The command line names a session by the id that was typed. Here it has the name that the screen gives it.
fn renamed(words: &str, session_id: &str, name: &str) -> String {
    words.replacen(present::short_id(session_id), name, 1)
}

fn standing(health: &Snapshot) -> String {
    renamed(&present::standing(health), &health.session_id, &present::name_of(health))
}

fn decided(door: &Door, request: &Request, words: fn(&Request) -> String) -> String {
    // The decision stands, whether or not its session's name can be read.
    let Ok(view) = door.ask(GetRequest(request.request_id.clone())) else { return words(request) };
    let name = present::name(&request.session_id, &view.project, view.git_branch.as_deref());
    renamed(&words(request), &request.session_id, &name)
}

pub fn carry_out(door: &Door, change: Change) -> Result<Message> {
    Ok(Message::Done(match change {
        Change::Approve(command) => decided(door, &door.run(command)?, present::decided),
        Change::Deny(command) => decided(door, &door.run(command)?, present::decided),
        Change::DenyAndContinue(command) => {
            decided(door, &door.run(command)?, present::goes_on_without)
        }
        Change::Answer(command) => decided(door, &door.run(command)?, present::decided),
        Change::Send(command) => match door.run(command.clone()) {
            Ok(sent) => format!("The message is {}. {}", sent.state, sent.detail),
            Err(fault) => {
                return Ok(Message::Unsent { text: command.text, cause: fault.to_string() });
            }
        },
        Change::TakeBack(command) => format!("Took back: {}", door.run(command)?),
        Change::Pause(command) => standing(&door.run(command)?),
        Change::Cancel(command) => standing(&door.run(command)?),
        Change::Resume(command) => {
            let resumed = door.run(command)?;
            resumed
                .started
                .map_or_else(|| standing(&resumed.health), |line| format!("Started: {line}"))
        }
        Change::Checkpoint(command) => present::checkpointed(&door.run(command)?),
        Change::Branch(command) => {
            return Ok(Message::Notice {
                title: "Branched".into(),
                words: present::branched(&door.run(command)?),
            });
        }
        Change::Rename(command) => match door.run(command)?.name {
            Some(name) => format!("It is now called {name}."),
            None => "It has no name now.".into(),
        },
        Change::HandOver(command) => present::handed_over(&door.run(command)?),
        Change::Mark(command) => return door.run(command).map(|()| Message::Marked),
        Change::SendComments(command) => door.run(command)?,
        Change::Undo(command) => {
            format!(
                "Took back the changes to {}.",
                counted(door.run(command)?.files.len() as u64, "file")
            )
        }
        Change::Verify(command) => {
            let verdict = door.run(command)?.verification;
            let words = format!("{}: {}", verdict.status, verdict.reason);
            if verdict.status != crate::model::verify::outcome::VerificationStatus::Verified {
                return Ok(Message::Failed(words));
            }
            words
        }
        Change::Merge(command) => present::worktree::merged(&door.run(command)?),
        Change::Discard(command) => present::worktree::discarded(&door.run(command)?),
        Change::Dismiss(command) => {
            let health = door.run(command)?;
            format!("Dismissed {}.", present::name_of(&health))
        }
        Change::Seen(command) => return door.run(command).map(|_| Message::Resized),
        Change::SwitchOff => {
            door.run(SwitchOff { reason: None })?;
            "Enforcement is off.".into()
        }
        Change::SwitchOn => {
            door.run(SwitchOn { reason: None })?;
            "Enforcement is on.".into()
        }
        Change::SetPolicy { scope, layer } => {
            let done = format!("Set {} for {}.", layer.describe(), owner(&scope, door.host()));
            door.run(SetPolicy { owner: scope.into(), layer, resets: false })?;
            done
        }
        Change::ResetPolicy(scope) => {
            door.run(SetPolicy {
                owner: scope.clone().into(),
                layer: Layer::default(),
                resets: true,
            })?;
            format!("Reset the policy for {}.", owner(&scope, door.host()))
        }
        Change::RemoveRule(scope, rule) => {
            let done = format!("Removed {rule} for {}.", owner(&scope, door.host()));
            door.run(RemoveRules { owner: scope.into(), rules: vec![rule] })?;
            done
        }
        Change::DecideFault(command) => {
            let decision = door.run(command)?.body;
            format!("{} is {}.", decision.fault_id, decision.status)
        }
        Change::UseTuning(command) => {
            let used = door.run(command)?.body;
            format!(
                "Tuning {} is {}.",
                used.tuning_id,
                if used.is_reverted { "reverted" } else { "in force" }
            )
        }
    }))
}
