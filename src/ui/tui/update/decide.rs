//! The commands that act on an agent.

use super::{Effect, flash, go, show};
use crate::app::door::{
    Approve, Cancel, MakeBranch, MakeCheckpoint, Pause, Resume, TakeBackMessage,
};
use crate::model::health::Need;
use crate::model::policy::Layer;
use crate::ui::present;
use crate::ui::tui::bindings::Action;
use crate::ui::tui::model::Model;
use crate::ui::tui::overlay::{Overlay, Purpose};
use crate::ui::tui::page::Page;
use crate::ui::tui::pages::policy::owner;
use crate::ui::tui::panel::Choice;
use crate::ui::tui::panel::Target;
use crate::ui::tui::query::Asked;
use crate::ui::tui::task::{Change, Task};

/// The reason that the ledger and the audit trail are given.
const FALSE_ALARM: &str = "false alarm";

pub fn change(change: Change) -> Option<Effect> {
    Some(Effect::Run(Task::Change(change)))
}

/// Acts only on the request that the last frame showed.
pub fn answer(model: &mut Model, action: Action) -> Option<Effect> {
    let Asked { view, questions, .. } = model.request()?;
    let request_id = view.request.request_id.clone();
    let question = &view.request.question;
    if model.shown.request_id.as_ref() != Some(&request_id) {
        if model.page != Page::Overview {
            go(model, Page::Approvals);
        }
        model.is_zoomed = false;
        return flash(
            model,
            "That request was not on screen yet. Read it, then press the key again.",
            true,
        );
    }
    let about = |outcome: String| vec![question.summary.clone(), outcome];
    let purpose = match action {
        Action::Deny => Purpose::Deny {
            request_id,
            about: about(format!(
                "Denying {}. The agent is given your reason.",
                view.effect_of_denial()
            )),
            continues: false,
        },
        Action::DenyAndContinue => Purpose::Deny {
            request_id,
            about: about("This call is refused with your reason, and the agent goes on.".into()),
            continues: true,
        },
        Action::Approve if !questions.is_empty() => {
            Purpose::Answer { request_id, questions: questions.clone(), answers: Vec::new() }
        }
        Action::ApproveWithLimit => {
            let setting = question.breaches.first()?.code.setting();
            Purpose::Limit {
                request_id,
                setting,
                about: about(format!("A plain approval {}.", view.effect_of_approval())),
            }
        }
        _ => {
            let reason = (action == Action::FalseAlarm).then(|| FALSE_ALARM.into());
            return change(Change::Approve(Approve {
                request: request_id,
                reason,
                limits: Layer::default(),
                remembers: action == Action::ApproveAlways,
            }));
        }
    };
    show(model, Some(Overlay::prompt(purpose, "")))
}

pub fn steer(model: &mut Model, action: Action) -> Option<Effect> {
    let session_id = model.root().map(|root| root.session_id.clone()).unwrap_or_default();
    let id = model
        .root()
        .map(|root| present::name(&root.session_id, &root.project).to_owned())
        .unwrap_or_default();
    let (title, words, label, task) = match action {
        Action::Pause => return change(Change::Pause(Pause { session: session_id, reason: None })),
        Action::Message => {
            let about = match model.root()? {
                root if root.needs == Some(Need::Approval) => {
                    "It takes the place of the call that waits, and the agent goes on, unless a budget is exceeded."
                }
                root if root.status.is_active() => "The agent gets it at its next step.",
                _ => {
                    "The agent is woken for it where that is possible. Otherwise it waits for the next turn."
                }
            };
            let purpose = Purpose::Message { session_id, name: id, about: about.into() };
            let draft = std::mem::take(&mut model.draft);
            return show(model, Some(Overlay::prompt(purpose, &draft)));
        }
        Action::TakeBack => return change(Change::TakeBack(TakeBackMessage(session_id))),
        Action::Checkpoint => {
            return change(Change::Checkpoint(MakeCheckpoint { session: session_id, note: None }));
        }
        Action::Resume if model.root()?.status == crate::Status::Paused => {
            return change(Change::Resume(Resume { session: session_id, ..Resume::default() }));
        }
        Action::Resume => (
            format!("Resume {id}?"),
            "An unattended agent is started again, in the background.".into(),
            "resume it",
            Change::Resume(Resume { session: session_id, ..Resume::default() }),
        ),
        Action::Cancel => {
            let words =
                "The run ends: at once under sb run, else at its next gate. This cannot be undone.";
            (
                format!("Cancel {id}?"),
                words.into(),
                "cancel it",
                Change::Cancel(Cancel { session: session_id, reason: None }),
            )
        }
        Action::Branch => {
            let from = if model.page == Page::Time && model.at.is_some() {
                model.cursor(0).map(|at| model.panels()[0].rows[at].id)
            } else {
                None
            };
            let point = from.map_or("a checkpoint made now".into(), |seq| {
                format!("the last checkpoint at or before event {seq}")
            });
            let words = format!(
                "This makes a linked session from {point}, and shows the command that starts it."
            );
            (
                format!("Branch {id}?"),
                words,
                "branch",
                Change::Branch(MakeBranch { session: session_id, from, prompt: None }),
            )
        }
        Action::Open => {
            let Target::Rule(scope, rule) = model.row()?.target.clone() else { return None };
            let words = format!("{rule} will no longer apply to {}.", owner(&scope, model.host()));
            ("Remove this rule?".into(), words, "remove it", Change::RemoveRule(scope, rule))
        }
        Action::Reset => {
            let words = "Its limits and tool rules are dropped, with any that an approval raised. Wider policies apply instead.";
            (
                format!("Reset the policy for {}?", owner(&model.scope(), model.host())),
                words.into(),
                "reset it",
                Change::ResetPolicy(model.scope()),
            )
        }
        _ if model.data.as_ref()?.overview.glance.enforcing => {
            let words = "Every held agent on this machine goes on, and none is held until you switch on again. Watching goes on.";
            ("Switch enforcement off?".into(), words.into(), "switch off", Change::SwitchOff)
        }
        _ => (
            "Switch enforcement on?".into(),
            "Agents are held at their limits again.".into(),
            "switch on",
            Change::SwitchOn,
        ),
    };
    show(
        model,
        Some(Overlay::Choice(Choice {
            title,
            words: vec![words],
            answers: vec![('y', label.into(), Task::Change(task))],
        })),
    )
}
