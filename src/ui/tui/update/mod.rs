//! Turns a message into a new model and a list of effects. No I/O and no clock.

mod act;
mod cursor;
mod decide;
mod typing;

use crossterm::event::{KeyEvent, MouseEvent};

use super::keymap;
use super::model::{Flash, Model};
use super::overlay::Overlay;
use super::page::Page;
use super::pages;
use super::panel::Target;
use super::query::{Ask, Data, Query, Sheet};
use super::task::Task;

const FLASH_MS: u64 = 8000;

pub enum Message {
    Key(KeyEvent),
    Mouse(MouseEvent),
    Paste(String),
    Resized,
    Data(Box<Data>),
    Sheet(Page, Ask, Sheet),
    Land {
        session_id: String,
        seq: i64,
        page: Option<Page>,
    },
    Notice {
        title: String,
        words: Vec<String>,
    },
    /// Text that is safe for a terminal.
    Pager(String),
    Importing(Option<u8>),
    Done(String),
    Failed(String),
}

#[derive(Debug, PartialEq)]
pub enum Effect {
    Query(Query),
    Ask(Page, Option<Ask>),
    Run(Task),
    Pager(String),
    Copy(String),
    Bell,
    Quit,
}

pub fn update(model: &mut Model, message: Message) -> Vec<Effect> {
    let (query, ask) = (model.query(), model.ask());
    let effect = match message {
        Message::Key(key) => press(model, key),
        Message::Mouse(event) if model.overlay.is_none() => cursor::point(model, event),
        Message::Data(data) => receive(model, *data),
        Message::Paste(text) => typing::edit(model, |field| {
            field.insert_str(crate::model::text::one_line(
                &crate::model::text::escape(&text.replace(['\r', '\n', '\t'], " ")),
                2000,
            ))
        }),
        // Whatever the user has opened since, and may be typing in, stays.
        Message::Notice { words, .. } if model.overlay.is_some() => flash(model, words.join(" "), false),
        Message::Notice { title, words } => show(model, Some(Overlay::Notice { title, words })),
        Message::Pager(text) if model.overlay.is_none() => Some(Effect::Pager(text)),
        Message::Land { session_id, seq, page } if model.overlay.is_none() => {
            select(model, session_id);
            go(model, page.unwrap_or(if model.page.is_stream() { model.page } else { Page::Chat }));
            (model.at, model.focus, model.scroll) = (Some(seq), 0, 0);
            model.unfolded.insert(seq);
            None
        }
        Message::Sheet(page, answered, sheet) => {
            model.sheets.insert(page, (answered, sheet));
            None
        }
        Message::Importing(percent) => {
            model.import_percent = percent;
            None
        }
        Message::Done(text) => flash(model, text, false),
        Message::Failed(text) => flash(model, text, true),
        Message::Resized | Message::Mouse(_) | Message::Pager(_) | Message::Land { .. } => None,
    };
    settle(model, query.filter != model.filter);
    let new_query = (model.query() != query).then(|| Effect::Query(model.query()));
    let new_ask = (model.ask() != ask).then(|| Effect::Ask(model.page, model.ask()));
    effect.into_iter().chain(new_query).chain(new_ask).collect()
}

/// Makes the page's own panels again, and puts a cursor that is nowhere on the first row.
fn settle(model: &mut Model, has_new_filter: bool) {
    model.own_panels = pages::own_panels(model);
    let is_waiting_for_followed = model.follow.is_some() && model.selected.is_none();
    let may_move = model.selected.is_none() || has_new_filter || !model.filter.is_empty() && model.root().is_some();
    if model.cursor(0).is_none() {
        match model.panels().first().and_then(|panel| panel.rows.first()).map(|row| &row.target) {
            Some(Target::Session(_)) if may_move && !is_waiting_for_followed => cursor::place(model, 0, 0),
            Some(Target::Request(_)) => cursor::place(model, 0, 0),
            _ => return,
        }
        model.own_panels = pages::own_panels(model);
    }
}

fn flash(model: &mut Model, text: impl Into<String>, is_error: bool) -> Option<Effect> {
    model.flash = Some(Flash { text: text.into(), is_error, since: model.now });
    None
}

fn show(model: &mut Model, overlay: Option<Overlay>) -> Option<Effect> {
    (model.overlay, model.scroll) = (overlay, 0);
    None
}

fn select(model: &mut Model, session_id: String) {
    if model.selected.as_ref() != Some(&session_id) {
        (model.selected, model.at) = (Some(session_id), None);
        model.unfolded.clear();
        model.cursors.retain(|(page, _), _| matches!(page, Page::Policy | Page::Quality | Page::Search));
    }
}

fn go(model: &mut Model, page: Page) {
    if page == model.page {
        return;
    }
    if page == Page::Approvals {
        let first = model.request().or(model.pending().next()).map(|asked| asked.view.request.request_id.clone());
        first.into_iter().for_each(|request_id| cursor::select_request(model, request_id));
    }
    model.trail.push(model.page);
    model.trail.truncate(model.trail.iter().position(|it| *it == page).unwrap_or(usize::MAX));
    (model.page, model.focus, model.is_zoomed, model.scroll) = (page, 0, false, 0);
}

/// New data rings for a new request, and never moves a selection that the user can see.
fn receive(model: &mut Model, data: Data) -> Option<Effect> {
    let known: Vec<_> = model.pending().map(|asked| asked.view.request.request_id.clone()).collect();
    let is_first = model.data.is_none();
    let has_found_followed = model.follow.is_some() && model.data.as_ref().is_none_or(|old| old.followed.is_none());
    if let Some(followed) = data.followed.clone().filter(|_| has_found_followed) {
        (model.follow, model.selected) = (Some(followed.clone()), model.selected.take().or(Some(followed)));
    }
    let was_active = |id: &String| model.sessions().iter().any(|old| old.status.is_active() && old.session_id == *id);
    let is_at_rest = |status: crate::Status| status.has_ended() || status == crate::Status::Idle;
    let resting = data.sessions.iter().filter(|it| is_at_rest(it.status)).map(|it| &it.session_id);
    model.unseen = resting.filter(|id| model.unseen.contains(*id) || was_active(id)).cloned().collect();
    model.now = data.now;
    model.data = Some(data);
    model.flash.take_if(|flash| model.now.millis_since(flash.since) > FLASH_MS);
    (!is_first && model.pending().any(|asked| !known.contains(&asked.view.request.request_id))).then_some(Effect::Bell)
}

fn press(model: &mut Model, key: KeyEvent) -> Option<Effect> {
    model.flash = None;
    let effect = match model.overlay {
        _ if keymap::name(&key) == keymap::INTERRUPT => Some(Effect::Quit),
        Some(_) => typing::press(model, key),
        None => model.keys.action(&key).and_then(|action| act::act(model, action)),
    };
    model.selected.iter().for_each(|seen| _ = model.unseen.remove(seen));
    effect
}
