//! Keys while an overlay has them.

use crossterm::event::{KeyCode, KeyEvent};
use tui_textarea::TextArea;

use super::decide::change;
use super::{Effect, act, ask_for_latin, cursor, foreign_letter, show};
use crate::app::door::{
    AnswerQuestion, Approve, Comment, Deny, DenyAndContinue, HandOver, MarkReview, Rename,
    SendMessage,
};
use crate::app::review::Mark;
use crate::model::policy::Layer;
use crate::model::text::{escape, head, one_line};
use crate::ui::tui::bindings::Action;
use crate::ui::tui::keyboard_layouts::latin_key;
use crate::ui::tui::keymap;
use crate::ui::tui::model::Model;
use crate::ui::tui::overlay::{Overlay, Prompt, Purpose};
use crate::ui::tui::page::Page;
use crate::ui::tui::task::{Change, Task};

/// Far more than a message may be, so that one that is too long is refused and not cut.
const LONGEST_PASTE: usize = 64 << 10;

pub fn press(model: &mut Model, key: KeyEvent) -> Option<Effect> {
    let name = keymap::name(&key);
    match (model.overlay.as_mut()?, key.code) {
        (Overlay::Prompt(prompt), KeyCode::Esc) if matches!(prompt.purpose, Purpose::Filter) => {
            model.filter.clear();
            show(model, None)
        }
        (Overlay::Prompt(prompt), KeyCode::Esc) if matches!(prompt.purpose, Purpose::Find) => {
            model.find.clear();
            show(model, None)
        }
        (Overlay::Prompt(prompt), KeyCode::Esc)
            if matches!(prompt.purpose, Purpose::Message { .. }) =>
        {
            model.draft = prompt.text();
            show(model, None)
        }
        (_, KeyCode::Esc) => show(model, None),
        (Overlay::Prompt(prompt), code)
            if prompt.is_message() && (name == "Ctrl-j" || is_modified_enter(key, code)) =>
        {
            prompt.field.insert_newline();
            None
        }
        (Overlay::Prompt(prompt), KeyCode::Up | KeyCode::Down) if prompt.is_message() => {
            edit(model, |field| field.input(key))
        }
        (Overlay::Prompt(prompt), KeyCode::Enter)
            if matches!(prompt.purpose, Purpose::Message { .. } | Purpose::Answer { .. })
                && prompt.text().trim().is_empty() =>
        {
            None
        }
        (Overlay::Prompt(prompt), KeyCode::Enter)
            if prompt.value().is_some_and(|value| value.is_err()) =>
        {
            None
        }
        (Overlay::Prompt(_), KeyCode::Enter) => match model.overlay.take()? {
            Overlay::Prompt(prompt) => submit(model, *prompt),
            _ => None,
        },
        (Overlay::Prompt(prompt), KeyCode::Up | KeyCode::Down) => {
            let action = if key.code == KeyCode::Up { Action::Up } else { Action::Down };
            let last = prompt.commands().len().saturating_sub(1);
            match &mut prompt.purpose {
                Purpose::Palette { cursor, .. } => {
                    *cursor = cursor.saturating_add_signed(cursor::distance(action, 1)?).min(last)
                }
                Purpose::Filter | Purpose::Search => cursor::step(model, action)?,
                _ => {}
            }
            None
        }
        (Overlay::Prompt(_), _) if name == "Ctrl-u" => edit(model, TextArea::delete_line_by_head),
        (Overlay::Prompt(_), KeyCode::Tab) => None,
        (Overlay::Prompt(_), _) => edit(model, |field| field.input(key)),
        (Overlay::Choice(choice), _) => {
            let task = choice
                .answers
                .iter()
                .find(|(answer, ..)| answer.to_string() == name)
                .map(|(.., task)| task.clone());
            if task.is_some() || matches!(name.as_str(), "n" | "q") {
                show(model, None);
            } else if let Some(typed) = foreign_letter(key) {
                return ask_for_latin(model, typed);
            }
            task.map(Effect::Run)
        }
        (Overlay::Help | Overlay::Notice { .. }, _) => {
            let latin = foreign_letter(key).and_then(latin_key).map(KeyCode::Char);
            match model.keys.action(&latin.map_or(key, KeyEvent::from), Page::Overview)? {
                Action::Back | Action::Quit | Action::Help | Action::Open => show(model, None),
                action => {
                    let lines = cursor::distance(action, model.shown.lines)?;
                    model.scroll =
                        model.scroll.saturating_add_signed(lines).min(model.shown.overflow);
                    None
                }
            }
        }
    }
}

fn is_modified_enter(key: KeyEvent, code: KeyCode) -> bool {
    code == KeyCode::Enter && !key.modifiers.is_empty()
}

/// Only a message keeps its lines. Nothing that is pasted ends a prompt.
pub fn paste(model: &mut Model, text: &str) -> Option<Effect> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let text = match &model.overlay {
        Some(Overlay::Prompt(prompt)) if prompt.is_message() => {
            Vec::from_iter(head(&text, LONGEST_PASTE).replace('\t', "    ").split('\n').map(escape))
                .join("\n")
        }
        _ => one_line(&escape(&text.replace(['\n', '\t'], " ")), 2000),
    };
    edit(model, |field| field.insert_str(text))
}

fn edit(model: &mut Model, edit: impl FnOnce(&mut TextArea<'static>) -> bool) -> Option<Effect> {
    let Some(Overlay::Prompt(prompt)) = &mut model.overlay else { return None };
    edit(&mut prompt.field).then_some(())?;
    let text = prompt.text();
    match &mut prompt.purpose {
        Purpose::Filter => model.filter = text,
        Purpose::Find => model.find = text,
        Purpose::Search => {
            model.search = text;
            model.cursors.remove(&(Page::Search, 0));
        }
        Purpose::Palette { cursor, .. } => *cursor = 0,
        _ => {}
    }
    None
}

fn submit(model: &mut Model, prompt: Prompt) -> Option<Effect> {
    let text = prompt.text();
    let commands = prompt.commands();
    let value = prompt.value().and_then(Result::ok);
    let layer = |setting| Some(Layer { values: [(setting, value?)].into(), ..Layer::default() });
    match prompt.purpose {
        Purpose::Filter | Purpose::Search => None,
        Purpose::Find if text.trim().is_empty() => None,
        Purpose::Find => {
            model.at = None;
            act::act(model, Action::PreviousMatch)
        }
        Purpose::Brief(host, handover) => {
            let handover = HandOver { brief: text, ..*handover };
            Some(Effect::Run(Task::Change(host, Change::HandOver(handover))))
        }
        Purpose::Comment { session, comment } => {
            let mark = Mark::Comment(Comment { text, ..comment });
            change(session, |session| Change::Mark(MarkReview { session, mark }))
        }
        Purpose::Rename { session } => {
            change(session, |session| Change::Rename(Rename { session, name: text }))
        }
        Purpose::Palette { cursor, request } => {
            model.shown.request = request;
            act::act(model, commands.get(cursor)?.action)
        }
        Purpose::Message { session, .. } => {
            change(session, |session| Change::Send(SendMessage { session, text }))
        }
        Purpose::Answer { request, questions, mut answers } => {
            let chosen = questions.get(answers.len())?.numbered(&text);
            answers.push(chosen.map_or(text, |labels| labels.join(", ")));
            if answers.len() < questions.len() {
                let next = Purpose::Answer { request, questions, answers };
                return show(model, Some(Overlay::prompt(next, "")));
            }
            change(request, |request| Change::Answer(AnswerQuestion { request, answers }))
        }
        Purpose::Deny { request, continues: true, .. } => change(request, |request| {
            Change::DenyAndContinue(DenyAndContinue { request, reason: Some(text) })
        }),
        Purpose::Deny { request, .. } => {
            change(request, |request| Change::Deny(Deny { request, reason: Some(text) }))
        }
        Purpose::Limit { request, setting, .. } => {
            let limits = layer(setting)?;
            change(request, |request| {
                Change::Approve(Approve { request, limits, ..Approve::default() })
            })
        }
        Purpose::Setting { scope, setting } => {
            let change = Change::SetPolicy { scope, layer: layer(setting)? };
            Some(Effect::Run(Task::Change(model.host().map(str::to_owned), change)))
        }
    }
}
