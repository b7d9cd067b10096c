//! The commands that act on an agent.

use super::{Effect, flash, go, show};
use crate::app::door::{
    Approve, Cancel, Dismiss, MakeBranch, MakeCheckpoint, Pause, Resume, TakeBackMessage,
};
use crate::app::remote::Address;
use crate::model::health::{Need, Snapshot};
use crate::model::text::figures::counted;
use crate::ui::present;
use crate::ui::tui::bindings::Action;
use crate::ui::tui::model::Model;
use crate::ui::tui::overlay::{Overlay, Purpose};
use crate::ui::tui::page::Page;
use crate::ui::tui::pages::policy::owner;
use crate::ui::tui::panel::{Choice, Target};
use crate::ui::tui::query::Asked;
use crate::ui::tui::task::{Change, Task};

const CANCELLING: &str = "The run ends: at once under sb run, else at its next gate.";

pub fn change(address: Address, make: impl FnOnce(String) -> Change) -> Option<Effect> {
    Some(Effect::Run(Task::change(address, make)))
}

fn confirm(
    model: &mut Model,
    title: String,
    words: &str,
    label: &str,
    task: Task,
) -> Option<Effect> {
    let choice =
        Choice { title, words: vec![words.into()], answers: vec![('y', label.into(), task)] };
    show(model, Some(Overlay::Choice(choice)))
}

/// Acts only on the request that the last frame showed.
pub fn answer(model: &mut Model, action: Action) -> Option<Effect> {
    let Asked { view, questions, .. } = model.request()?;
    let request = view.address();
    let question = &view.request.question;
    if model.shown.request.as_ref() != Some(&request) {
        if model.page != Page::Overview {
            go(model, Page::Approvals);
        }
        model.is_zoomed = false;
        let why = "That request was not on screen yet. Read it, then press the key again.";
        return flash(model, why, true);
    }
    let about = |outcome: String| vec![question.summary.clone(), outcome];
    let purpose = match action {
        Action::Deny => Purpose::Deny {
            request,
            about: about(format!(
                "Denying {}. The agent is given your reason.",
                view.effect_of_denial()
            )),
            continues: false,
        },
        Action::DenyAndContinue => Purpose::Deny {
            request,
            about: about("This call is refused with your reason, and the agent goes on.".into()),
            continues: true,
        },
        Action::Approve if !questions.is_empty() => {
            Purpose::Answer { request, questions: questions.clone(), answers: Vec::new() }
        }
        Action::ApproveWithLimit => Purpose::Limit {
            request,
            setting: question.breaches.first()?.code.setting(),
            about: about(format!("A plain approval {}.", view.effect_of_approval())),
        },
        _ => {
            let is_false_alarm = action == Action::FalseAlarm;
            let remembers = action == Action::ApproveAlways;
            return change(request, |request| {
                Change::Approve(Approve {
                    request,
                    remembers,
                    is_false_alarm,
                    ..Approve::default()
                })
            });
        }
    };
    show(model, Some(Overlay::prompt(purpose, "")))
}

/// One of the commands that [`Action::takes_marks`], for one session.
fn task_for(health: &Snapshot, action: Action) -> Task {
    Task::change(health.address(), |session| match action {
        Action::Pause => Change::Pause(Pause { session, reason: None }),
        Action::Resume => Change::Resume(Resume { session, ..Resume::default() }),
        Action::Cancel => Change::Cancel(Cancel { session, reason: None }),
        _ => Change::Dismiss(Dismiss(session)),
    })
}

/// Acts on each marked session that the command fits. The others stay marked.
pub fn steer_marked(model: &mut Model, action: Action) -> Option<Effect> {
    let fitting = model.marked_for(action);
    let tasks = Task::Each(fitting.iter().map(|health| task_for(health, action)).collect());
    let names: Vec<_> = fitting.iter().map(|health| present::name_of(health)).collect();
    let done: Vec<_> = fitting.iter().map(|health| health.address()).collect();
    if action == Action::Cancel {
        let title = format!("Cancel {}?", counted(names.len() as u64, "session"));
        let words = format!("{}. {CANCELLING}", names.join(", "));
        return confirm(model, title, &words, "cancel them", tasks);
    }
    model.marked.retain(|address| !done.contains(address));
    Some(Effect::Run(tasks))
}

pub fn steer(model: &mut Model, action: Action) -> Option<Effect> {
    let root = model.root()?;
    let session = root.address();
    let name = present::name_of(root);
    match action {
        Action::Message => {
            let about = if root.needs == Some(Need::Approval) {
                "It takes the place of the call that waits, and the agent goes on, unless a budget is exceeded."
            } else if root.status.is_active() {
                "The agent gets it at its next step."
            } else {
                "The agent is woken for it where that is possible. Otherwise it waits for the next turn."
            };
            let purpose = Purpose::Message { session, name, about: about.into() };
            let draft = std::mem::take(&mut model.draft);
            show(model, Some(Overlay::prompt(purpose, &draft)))
        }
        Action::TakeBack => change(session, |session| Change::TakeBack(TakeBackMessage(session))),
        Action::Checkpoint => {
            change(session, |session| Change::Checkpoint(MakeCheckpoint { session, note: None }))
        }
        Action::Resume if root.status != crate::Status::Paused => {
            let task = task_for(root, action);
            let words = "An unattended agent is started again, in the background.";
            confirm(model, format!("Resume {name}?"), words, "resume it", task)
        }
        Action::Cancel => {
            let task = task_for(root, action);
            confirm(model, format!("Cancel {name}?"), CANCELLING, "cancel it", task)
        }
        Action::Branch => {
            let is_in_the_past = model.page == Page::Time && model.at.is_some();
            let at = if is_in_the_past { model.cursor(0) } else { None };
            let from = at.map(|at| model.panels()[0].rows[at].id);
            let point = from.map_or("a checkpoint made now".into(), |seq| {
                format!("the last checkpoint at or before event {seq}")
            });
            let words = format!(
                "This makes a linked session from {point}, and shows the command that starts it."
            );
            let task = Task::change(session, |session| {
                Change::Branch(MakeBranch { session, from, prompt: None })
            });
            confirm(model, format!("Branch {name}?"), &words, "branch", task)
        }
        _ => Some(Effect::Run(task_for(root, action))),
    }
}

/// Asks before a rule is removed, a policy is reset or enforcement is switched.
pub fn change_policy(model: &mut Model, action: Action) -> Option<Effect> {
    let host = model.host().map(str::to_owned);
    match action {
        Action::Open => {
            let Target::Rule(scope, rule) = model.row()?.target.clone() else { return None };
            let words = format!("{rule} will no longer apply to {}.", owner(&scope, model.host()));
            let task = Task::Change(host, Change::RemoveRule(scope, rule));
            confirm(model, "Remove this rule?".into(), &words, "remove it", task)
        }
        Action::Reset => {
            let title = format!("Reset the policy for {}?", owner(&model.scope(), model.host()));
            let words = "Its limits and tool rules are dropped, with any that an approval raised. Wider policies apply instead.";
            let task = Task::Change(host, Change::ResetPolicy(model.scope()));
            confirm(model, title, words, "reset it", task)
        }
        _ if model.data.as_ref()?.overview.glance.enforcing => {
            let words = "Every held agent on this machine goes on, and none is held until you switch on again. Watching goes on.";
            let task = Task::Change(None, Change::SwitchOff);
            confirm(model, "Switch enforcement off?".into(), words, "switch off", task)
        }
        _ => {
            let words = "Agents are held at their limits again.";
            let task = Task::Change(None, Change::SwitchOn);
            confirm(model, "Switch enforcement on?".into(), words, "switch on", task)
        }
    }
}
