//! Moving the cursor, by key or by mouse.

use crossterm::event::{MouseButton, MouseEvent, MouseEventKind};

use super::{Effect, go, select};
use crate::app::remote::Address;
use crate::ui::tui::bindings::Action;
use crate::ui::tui::model::{Model, Spot};
use crate::ui::tui::page::Page;
use crate::ui::tui::panel::Target;
use crate::ui::tui::query::Data;

/// How far a key moves, where a page is `page` long.
pub fn distance(action: Action, page: usize) -> Option<isize> {
    let page = page.saturating_sub(1).max(1) as isize;
    Some(match action {
        Action::Down => 1,
        Action::Up => -1,
        Action::PageDown => page,
        Action::PageUp => -page,
        Action::First => isize::MIN,
        Action::Last => isize::MAX,
        _ => return None,
    })
}

pub fn step(model: &mut Model, action: Action) -> Option<()> {
    let lines = distance(action, model.shown.lines)?;
    let rows = distance(action, model.shown.rows)?;
    let is_stream = model.page.is_stream() && model.focus == 0;
    let is_to_an_end = matches!(action, Action::First | Action::Last);
    if is_stream && is_to_an_end {
        model.at = (action == Action::First).then_some(0);
        model.scroll = 0;
        return None;
    }
    let panel = model.panels().get(model.focus)?;
    let from = model.cursor(model.focus);
    let last = panel.rows.len().checked_sub(1)?;
    if panel.is_text && rows > 0 && !model.shown.has_more {
        return None;
    }
    // A row that is taller than its pane scrolls before the cursor leaves it.
    let overflow = model.shown.overflow;
    let scroll =
        if is_stream && model.at.is_none() { overflow } else { model.scroll.min(overflow) };
    let scrolled = scroll.saturating_add_signed(lines).min(overflow);
    let stays = scrolled != scroll && !is_to_an_end;
    let to = from
        .map_or(0, |from| if stays { from } else { from.saturating_add_signed(rows).min(last) });
    if stays || from != Some(to) {
        place(model, model.focus, to);
        model.scroll = if stays {
            scrolled
        } else if action == Action::Up {
            usize::MAX
        } else {
            0
        };
    }
    if to == last && rows > 0 && !stays {
        reach_end(model, is_stream && from == Some(last));
    }
    None
}

fn reach_end(model: &mut Model, is_past_last_event: bool) {
    if is_past_last_event && model.sheet().is_some_and(|sheet| !sheet.has_later) {
        model.at = None;
    }
    let has_all_asked = |data: &Data| {
        data.overview.more > data.overview.old && data.overview.listed >= model.query().sessions
    };
    if (model.page, model.focus) == (Page::Overview, 0)
        && model.data.as_ref().is_some_and(has_all_asked)
    {
        model.pages_read += 1;
    }
}

/// Puts a panel's cursor on the row at a place.
pub fn place(model: &mut Model, panel: usize, at: usize) {
    let Some(row) = model.panels().get(panel).and_then(|panel| panel.rows.get(at)) else { return };
    let id = row.id;
    match (model.page, panel, row.target.clone()) {
        (Page::Overview, 0, Target::Session(session)) => select(model, session),
        (Page::Approvals, 0, Target::Request(request)) => select_request(model, request),
        (page, 0, _) if page.is_stream() => model.at = Some(id),
        // The first row means "the first", so that a cursor there follows new rows.
        (page, ..) if at == 0 => drop(model.cursors.remove(&(page, panel))),
        (page, ..) => drop(model.cursors.insert((page, panel), id)),
    }
}

/// When the row under the cursor has gone, as a file does once it is undone, the cursor keeps its `place`.
pub fn stay_near(model: &mut Model, place_before: Option<usize>) {
    let Some(id) = model.cursors.get(&(model.page, 0)) else { return };
    let Some(panel) = model.panels().first() else { return };
    if let Some(at) = place_before.filter(|at| *at > 0)
        && panel.rows.iter().all(|row| row.id != *id)
    {
        place(model, 0, at.min(panel.rows.len().saturating_sub(1)));
    }
}

pub fn select_request(model: &mut Model, request: Address) {
    let asked = model.requests().iter().find(|it| it.view.address() == request);
    if let Some(session) = asked.map(|it| it.view.session_address()) {
        select(model, session);
    }
    model.cursors.remove(&(Page::Approvals, 1));
    model.listed_request = Some(request);
}

/// A click selects. It opens nothing and decides nothing.
pub fn point(model: &mut Model, event: MouseEvent) -> Option<Effect> {
    let spot = model
        .shown
        .spots
        .iter()
        .rfind(|(area, _)| area.contains((event.column, event.row).into()))?
        .1;
    if let Spot::Panel(panel) | Spot::Row { panel, .. } = spot
        && panel != model.focus
    {
        model.focus = panel;
        model.scroll = 0;
        model.shown.overflow = 0;
    }
    match (event.kind, spot) {
        (MouseEventKind::ScrollDown, _) => _ = step(model, Action::Down),
        (MouseEventKind::ScrollUp, _) => _ = step(model, Action::Up),
        (MouseEventKind::Down(MouseButton::Left), Spot::Tab(page)) => go(model, page),
        (MouseEventKind::Down(MouseButton::Left), Spot::Row { panel, id }) => {
            let at = model
                .panels()
                .get(panel)
                .filter(|it| !it.is_text)?
                .rows
                .iter()
                .position(|row| row.id == id)?;
            place(model, panel, at);
        }
        _ => {}
    }
    None
}
