//! Keys while an overlay has them.

use crossterm::event::{KeyCode, KeyEvent};
use tui_textarea::TextArea;

use super::decide::change;
use super::{Effect, act, cursor, show};
use crate::app::door::{Approve, Deny, Rename};
use crate::model::policy::Layer;
use crate::ui::tui::bindings::Action;
use crate::ui::tui::keymap;
use crate::ui::tui::model::Model;
use crate::ui::tui::overlay::{Overlay, Prompt, Purpose};
use crate::ui::tui::page::Page;
use crate::ui::tui::task::Change;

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
        (_, KeyCode::Esc) => show(model, None),
        (Overlay::Prompt(prompt), KeyCode::Enter) if prompt.value().is_some_and(|value| value.is_err()) => None,
        (Overlay::Prompt(_), KeyCode::Enter) => match model.overlay.take()? {
            Overlay::Prompt(prompt) => submit(model, *prompt),
            _ => None,
        },
        (Overlay::Prompt(prompt), KeyCode::Up | KeyCode::Down) => {
            let (action, last) = (
                if key.code == KeyCode::Up { Action::Up } else { Action::Down },
                prompt.commands().len().saturating_sub(1),
            );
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
            let task =
                choice.answers.iter().find(|(answer, ..)| answer.to_string() == name).map(|(.., task)| task.clone());
            if task.is_some() || matches!(name.as_str(), "n" | "q") {
                show(model, None);
            }
            task.map(Effect::Run)
        }
        (Overlay::Help | Overlay::Notice { .. }, _) => match model.keys.action(&key)? {
            Action::Back | Action::Quit | Action::Help | Action::Open => show(model, None),
            action => {
                let lines = cursor::distance(action, model.shown.lines)?;
                model.scroll = model.scroll.saturating_add_signed(lines).min(model.shown.overflow);
                None
            }
        },
    }
}

pub fn edit(model: &mut Model, edit: impl FnOnce(&mut TextArea<'static>) -> bool) -> Option<Effect> {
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
    let (text, commands, value) = (prompt.text(), prompt.commands(), prompt.value().and_then(Result::ok));
    let layer = |setting| Some(Layer { values: [(setting, value?)].into(), ..Layer::default() });
    match prompt.purpose {
        Purpose::Filter | Purpose::Search => None,
        Purpose::Find if text.trim().is_empty() => None,
        Purpose::Find => {
            model.at = None;
            act::act(model, Action::PreviousMatch)
        }
        Purpose::Rename { session_id } => change(Change::Rename(Rename { session: session_id, name: text })),
        Purpose::Palette { cursor, request_id } => {
            model.shown.request_id = request_id;
            act::act(model, commands.get(cursor)?.action)
        }
        Purpose::Deny { request_id, .. } => change(Change::Deny(Deny { request: request_id, reason: Some(text) })),
        Purpose::Limit { request_id, setting, .. } => {
            change(Change::Approve(Approve { request: request_id, limits: layer(setting)?, ..Approve::default() }))
        }
        Purpose::Setting { scope, setting } => change(Change::SetPolicy { scope, layer: layer(setting)? }),
    }
}
