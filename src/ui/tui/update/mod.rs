//! Turns a message into a new model and a list of effects. No I/O and no clock.

mod act;
mod cursor;
mod decide;
mod review;
mod spending;
mod typing;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers, MouseEvent};

use super::keyboard_layouts::latin_key;
use super::keymap;
use super::model::{Flash, Model};
use super::overlay::{Overlay, Purpose};
use super::page::Page;
use super::pages;
use super::panel::{Choice, Target};
use super::query::{Ask, Data, Query, Sheet};
use super::task::{Change, ReadTask, Task};
use crate::app::control::GRACE_MS;
use crate::app::door::{Dismiss, HandOver, Launch};
use crate::app::remote::{Address, Host};
use crate::model::health::Need;

const FLASH_MS: u64 = 8000;

pub enum Message {
    Key(KeyEvent),
    Mouse(MouseEvent),
    Paste(String),
    /// Nothing has changed, and the screen is to be drawn again.
    Resized,
    /// The terminal now has so many columns and lines.
    Size(u16, u16),
    /// A question that comes before a change.
    Choice(Choice),
    /// A tick or a comment has been stored.
    Marked,
    /// A hand-over whose brief is to be edited first.
    Brief(Host, HandOver),
    Data(Box<Data>),
    Sheet(Page, Ask, Box<Sheet>),
    Land {
        session: Address,
        seq: i64,
        page: Option<Page>,
        /// What it is, if it is one of several.
        note: Option<String>,
        unfolds: bool,
    },
    /// An agent to run in this terminal.
    Launch(Launch),
    Notice {
        title: String,
        words: Vec<String>,
    },
    /// Text that is safe for a terminal.
    Pager(String),
    Importing(Option<u8>),
    /// A message for an agent that was refused.
    Unsent {
        text: String,
        cause: String,
    },
    Done(String),
    Failed(String),
}

#[derive(Debug, PartialEq)]
pub enum Effect {
    Query(Query),
    Ask(Option<Ask>),
    Run(Task),
    Pager(String),
    Launch(Launch),
    Copy(String),
    Bell,
    Quit,
}

pub fn update(model: &mut Model, message: Message) -> Vec<Effect> {
    let query = model.query();
    let ask = model.ask();
    let has_new_list = matches!(&message, Message::Data(data) if model.data.as_ref().is_some_and(|old| old.filter != data.filter));
    let effect = match message {
        Message::Key(key) => press(model, key),
        Message::Mouse(event) if model.overlay.is_none() => cursor::point(model, event),
        Message::Data(data) => receive(model, *data),
        Message::Paste(text) => typing::paste(model, &text),
        // Whatever the user has opened since, and may be typing in, stays.
        Message::Notice { words, .. } if model.overlay.is_some() => {
            flash(model, words.join(" "), false)
        }
        Message::Notice { title, words } => show(model, Some(Overlay::Notice { title, words })),
        Message::Pager(text) if model.overlay.is_none() => Some(Effect::Pager(text)),
        Message::Launch(launch) if model.overlay.is_none() => Some(Effect::Launch(launch)),
        Message::Land { session, seq, page, note, unfolds } if model.overlay.is_none() => {
            select(model, session);
            go(model, page.unwrap_or(if model.page.is_stream() { model.page } else { Page::Chat }));
            model.at = Some(seq);
            model.focus = 0;
            model.scroll = 0;
            if unfolds {
                model.unfolded.insert(seq);
            }
            if model.page == Page::Traces {
                model.groups.insert(seq, true);
            }
            note.and_then(|note| flash(model, note, false))
        }
        Message::Sheet(page, answered, sheet) => {
            let place = model.cursor(0);
            model.sheets.insert(page, (answered, *sheet));
            if page == model.page && page == Page::Review {
                cursor::stay_near(model, place);
            }
            None
        }
        Message::Importing(percent) => {
            model.import_percent = percent;
            None
        }
        Message::Unsent { text, cause } => {
            model.draft = text;
            flash(model, format!("{cause}. What you wrote is kept."), true)
        }
        Message::Size(columns, lines) => {
            model.columns = columns;
            model.lines = lines;
            None
        }
        Message::Choice(choice) if model.overlay.is_none() => {
            show(model, Some(Overlay::Choice(choice)))
        }
        Message::Brief(host, handover) if model.overlay.is_none() => {
            let brief = handover.brief.clone();
            show(model, Some(Overlay::prompt(Purpose::Brief(host, Box::new(handover)), &brief)))
        }
        Message::Marked => {
            model.changes_made += 1;
            None
        }
        Message::Done(text) => {
            model.changes_made += 1;
            report(model, text, false)
        }
        Message::Failed(text) => report(model, text, true),
        Message::Resized
        | Message::Choice(_)
        | Message::Brief(..)
        | Message::Mouse(_)
        | Message::Pager(_)
        | Message::Launch(_)
        | Message::Land { .. } => None,
    };
    if let Some(Effect::Run(Task::Each(tasks))) = &effect {
        model.reports_due = tasks.len();
    }
    settle(model, has_new_list);
    let new_query = (model.query() != query).then(|| Effect::Query(model.query()));
    let new_ask = (model.ask() != ask).then(|| Effect::Ask(model.ask()));
    effect.into_iter().chain(note_seen(model)).chain(new_query).chain(new_ask).collect()
}

/// Makes the page's own panels again, and puts a cursor that is nowhere on the first row.
fn settle(model: &mut Model, has_new_filter: bool) {
    model.own_panels = pages::own_panels(model);
    let is_waiting_for_followed = model.follow.is_some() && model.selected.is_none();
    let may_move = model.selected.is_none() || has_new_filter;
    if model.cursor(0).is_none() {
        match model.panels().first().and_then(|panel| panel.rows.first()).map(|row| &row.target) {
            Some(Target::Session(_)) if may_move && !is_waiting_for_followed => {
                cursor::place(model, 0, 0)
            }
            Some(Target::Request(_)) => cursor::place(model, 0, 0),
            _ => return,
        }
        model.own_panels = pages::own_panels(model);
    }
}

/// A finished run has been seen once one of its pages is open.
fn note_seen(model: &mut Model) -> Option<Effect> {
    let root = model.root().filter(|root| root.is_unseen)?;
    let session = root.address();
    let end = root.waiting?.event_id;
    if !model.page.shows_a_session() || model.is_read_only || model.seen.replace(end) == Some(end) {
        return None;
    }
    decide::change(session, |id| Change::Seen(Dismiss(id)))
}

fn read(address: Address, make: impl FnOnce(String) -> ReadTask) -> Option<Effect> {
    Some(Effect::Run(Task::read(address, make)))
}

fn flash(model: &mut Model, text: impl Into<String>, is_error: bool) -> Option<Effect> {
    model.flash = Some(Flash { text: text.into(), is_error, since: model.now });
    None
}

/// One key can start several tasks, and no outcome may hide another. A failure comes first.
fn report(model: &mut Model, text: String, is_error: bool) -> Option<Effect> {
    if model.reports_due == 0 {
        return flash(model, text, is_error);
    }
    model.reports_due -= 1;
    match model.flash.take() {
        Some(earlier) if is_error => flash(model, format!("{text}. {}", earlier.text), true),
        Some(earlier) => flash(model, format!("{} {text}", earlier.text), earlier.is_error),
        None => flash(model, text, is_error),
    }
}

fn show(model: &mut Model, overlay: Option<Overlay>) -> Option<Effect> {
    if overlay.is_some() {
        model.flash = None;
    }
    model.overlay = overlay;
    model.scroll = 0;
    None
}

fn select(model: &mut Model, session: Address) {
    if model.selected.as_ref() != Some(&session) {
        model.selected = Some(session);
        model.at = None;
        model.unfolded.clear();
        model.find.clear();
        model.turns_back = 0;
        model.cursors.retain(|(page, _), _| !page.shows_a_session() && *page != Page::Overview);
    }
}

fn go(model: &mut Model, page: Page) {
    if page == model.page {
        return;
    }
    if page == Page::Approvals {
        let first = model.request().or(model.pending().next()).map(|asked| asked.view.address());
        if let Some(request) = first {
            cursor::select_request(model, request);
        }
    }
    model.trail.push(model.page);
    model.trail.truncate(model.trail.iter().position(|it| *it == page).unwrap_or(usize::MAX));
    model.page = page;
    model.focus = 0;
    model.is_zoomed = false;
    model.scroll = 0;
}

/// New data rings for a new need, and never moves a selection that the user can see.
fn receive(model: &mut Model, data: Data) -> Option<Effect> {
    let known: Vec<_> = model.pending().map(|asked| asked.view.address()).collect();
    let is_first = model.data.is_none();
    let has_found_followed = model.follow.is_some()
        && model.data.as_ref().is_none_or(|old| old.overview.followed.is_none());
    if has_found_followed && let Some(followed) = data.overview.followed.clone() {
        model.follow = Some(followed.clone());
        model.selected = model.selected.take().or(Some(followed));
    }
    let mut announced = std::collections::BTreeSet::new();
    for health in
        data.overview.sessions.iter().filter(|it| it.approvals.pending_request_id.is_none())
    {
        let Some(wait) = health.waiting else { continue };
        // One who answers at once needs no bell, and history that is being read rings none.
        let waited = data.now.millis_since(wait.since);
        let is_due = health.needs == Some(Need::Permission) || waited >= GRACE_MS;
        if is_due && waited < 3 * GRACE_MS {
            announced.insert(wait.event_id);
        }
    }
    let has_new_wait = !announced.is_subset(&model.announced);
    model.announced = announced;
    model.now = data.now;
    model.data = Some(data);
    model.flash.take_if(|flash| model.now.millis_since(flash.since) > FLASH_MS);
    let has_new_request = model.pending().any(|asked| !known.contains(&asked.view.address()));
    (!is_first && (has_new_request || has_new_wait)).then_some(Effect::Bell)
}

fn press(model: &mut Model, key: KeyEvent) -> Option<Effect> {
    model.flash = None;
    match model.overlay {
        _ if keymap::name(&key) == keymap::INTERRUPT => Some(Effect::Quit),
        Some(_) => typing::press(model, key),
        None => match model.keys.action(&key, model.page) {
            Some(action) => act::act(model, action),
            None => press_on_another_layout(model, key),
        },
    }
}

/// A letter that is not Latin moves about as the key in its place would. It changes nothing, since
/// that place is a guess.
fn press_on_another_layout(model: &mut Model, key: KeyEvent) -> Option<Effect> {
    let typed = foreign_letter(key)?;
    let guess = latin_key(typed).map(|latin| KeyEvent { code: KeyCode::Char(latin), ..key });
    match guess.and_then(|key| model.keys.action(&key, model.page)) {
        Some(action) if !action.changes() => act::act(model, action),
        _ => ask_for_latin(model, typed),
    }
}

fn foreign_letter(key: KeyEvent) -> Option<char> {
    let is_plain = (key.modifiers - KeyModifiers::SHIFT).is_empty();
    key.code.as_char().filter(|letter| is_plain && !letter.is_ascii())
}

fn ask_for_latin(model: &mut Model, typed: char) -> Option<Effect> {
    flash(
        model,
        format!("`{typed}` is not a key here. Switch to a Latin layout, or bind it in keys.toml."),
        true,
    )
}
