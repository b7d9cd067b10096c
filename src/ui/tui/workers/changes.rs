//! Sends a command, and puts its answer into words.

use crate::app::door::{Door, RemoveRules, SetPolicy, SwitchOff, SwitchOn};
use crate::error::Result;
use crate::model::policy::Layer;
use crate::model::text::figures::counted;
use crate::ui::present;
use crate::ui::tui::pages::policy::owner;
use crate::ui::tui::task::Change;
use crate::ui::tui::update::Message;

pub fn carry_out(door: &Door, change: Change) -> Result<Message> {
    Ok(Message::Done(match change {
        Change::Approve(command) => present::decided(&door.run(command)?),
        Change::Deny(command) => present::decided(&door.run(command)?),
        Change::DenyAndContinue(command) => present::goes_on_without(&door.run(command)?),
        Change::Answer(command) => present::decided(&door.run(command)?),
        Change::Send(command) => match door.run(command.clone()) {
            Ok(sent) => format!("The message is {}. {}", sent.state, sent.detail),
            Err(fault) => {
                return Ok(Message::Unsent { text: command.text, cause: fault.to_string() });
            }
        },
        Change::TakeBack(command) => format!("Took back: {}", door.run(command)?),
        Change::Pause(command) => present::standing(&door.run(command)?),
        Change::Cancel(command) => present::standing(&door.run(command)?),
        Change::Resume(command) => {
            let resumed = door.run(command)?;
            resumed.started.map_or_else(
                || present::standing(&resumed.health),
                |line| format!("Started: {line}"),
            )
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
            format!("Dismissed {}.", present::name(&health.session_id, &health.project))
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
