//! One panel in its frame, with the rows around its cursor.

use std::collections::VecDeque;

use ratatui::layout::{Margin, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType, Borders};

use super::table::Table;
use super::{Canvas, GUTTERS, chart, layout, row};
use crate::ui::tui::bindings::Action;
use crate::ui::tui::model::Spot;
use crate::ui::tui::page::{Page, review_panel};
use crate::ui::tui::theme::Ink;

/// Pinned rows are cut to a line each where they would leave the others less than this.
const LEAST_FREE_LINES: usize = 3;

pub fn draw(canvas: &mut Canvas<'_, '_>, index: usize, area: Rect) {
    let model = canvas.model;
    let theme = canvas.theme;
    let panel = &model.panels()[index];
    let is_focused = model.focus == index;
    let is_boxed = !layout::is_board(model) && area.height > 1;
    let ink = if panel.request.is_some() {
        Ink::Waiting
    } else if is_focused {
        Ink::Focus
    } else {
        Ink::Border
    };
    let block = Block::new()
        .borders(if is_boxed { Borders::ALL } else { Borders::TOP })
        .border_type(if is_focused { BorderType::Thick } else { BorderType::Rounded })
        .border_style(theme[ink]);
    let inner = block.inner(area);
    canvas.frame.render_widget(block, area);
    if area.is_empty() {
        return;
    }
    if inner.is_empty() {
        // One line says that it is there, and what it has.
        let note = if panel.rows.is_empty() { &panel.hint } else { &panel.note };
        let title = vec![
            canvas.span(Ink::Heading, &format!(" {} ", panel.title)),
            canvas.span(Ink::Dim, &format!("{note} ")),
        ];
        return canvas.label(title, false, Rect { height: 1, ..area });
    }
    canvas.shown.spots.push((area, Spot::Panel(index)));
    canvas.shown.request = canvas.shown.request.take().or(panel.request.clone());
    let body = draw_pinned(canvas, index, inner);
    let hidden = if panel.rows.is_empty() {
        canvas.lines(canvas.prose(Ink::Dim, &panel.hint, inner.width.into()), inner);
        None
    } else if !panel.chart.is_empty() && !model.is_zoomed {
        chart::draw(canvas, &panel.chart, inner.inner(Margin::new(1, 0)));
        None
    } else {
        rows(canvas, index, body)
    };
    let footnote =
        if panel.footnote.is_empty() { None } else { Some(format!(" {} ", panel.footnote)) };
    let hidden = [hidden, footnote]
        .into_iter()
        .flatten()
        .reduce(|more, footnote| format!("{more}·{footnote}"));
    let note = (!panel.note.is_empty()).then(|| canvas.span(Ink::Dim, &format!("{} ", panel.note)));
    let title = [canvas.span(Ink::Heading, &format!(" {} ", panel.title))]
        .into_iter()
        .chain(note)
        .collect();
    canvas.label(title, false, Rect { y: area.y, height: 1, ..inner });
    if let Some(words) = hidden {
        let ink = if panel.request.is_some() { Ink::Warn } else { Ink::Dim };
        canvas.label(
            vec![canvas.span(ink, &words)],
            true,
            Rect { y: if is_boxed { inner.bottom() } else { area.y }, height: 1, ..inner },
        );
    }
}

/// Draws the rows that stay in view at the bottom, and returns the room above them.
fn draw_pinned(canvas: &mut Canvas<'_, '_>, index: usize, area: Rect) -> Rect {
    let room = usize::from(area.width).saturating_sub(GUTTERS);
    let pinned = &canvas.model.panels()[index].pinned;
    let mut each: Vec<_> =
        pinned.iter().map(|it| row::lines(it, room, false, canvas.theme)).collect();
    let most = usize::from(area.height).saturating_sub(LEAST_FREE_LINES);
    if each.iter().map(Vec::len).sum::<usize>() > most {
        for lines in &mut each {
            lines.truncate(1);
        }
    }
    let lines: Vec<_> = each.into_iter().flatten().take(usize::from(area.height) - 1).collect();
    let free = area.height - lines.len() as u16;
    let place = Rect { y: area.y + free, height: area.height - free, ..area };
    canvas.lines(lines, place.inner(Margin::new(1, 0)));
    Rect { height: free, ..area }
}

/// Returns a few words about what is below the screen.
fn rows(canvas: &mut Canvas<'_, '_>, index: usize, mut area: Rect) -> Option<String> {
    let model = canvas.model;
    let theme = canvas.theme;
    let room = usize::from(area.width).saturating_sub(GUTTERS);
    let panel = &model.panels()[index];
    let cursor = model.cursor(index);
    let is_focused = model.focus == index;
    let table = (!panel.columns.is_empty()).then(|| Table::fit(panel, room));
    let header =
        panel.header.as_ref().and_then(|header| row::lines(header, room, false, theme).pop());
    if area.height > 1
        && let Some(headings) = table.as_ref().map(|table| table.headings(theme)).or(header)
    {
        canvas.lines(vec![headings], Rect { height: 1, ..area.inner(Margin::new(1, 0)) });
        area.y += 1;
        area.height -= 1;
    }
    let height = usize::from(area.height);
    let is_stream = model.page.is_stream() && index == 0;
    let is_following = is_stream && model.at.is_none();
    let lines_of = |at: usize| {
        let expands = (matches!(model.page, Page::Run | Page::Quality | Page::Cost)
            || model.page == Page::Review && index == review_panel::SUMMARY)
            && is_focused
            && (Some(at) == cursor || model.is_zoomed);
        let lines = match &table {
            Some(table) => vec![table.line(&panel.rows[at].cells, theme)],
            None => row::lines(&panel.rows[at], room, expands, theme),
        };
        lines.into_iter().enumerate().map(move |(number, line)| (at, number, line))
    };
    let middle =
        if panel.shows_end && !is_focused { panel.rows.len() - 1 } else { cursor.unwrap_or(0) };
    let mut lines: VecDeque<_> = lines_of(middle).collect();
    let overflow = lines.len().saturating_sub(height);
    let scroll = if is_following {
        overflow
    } else if is_focused {
        model.scroll.min(overflow)
    } else {
        0
    };
    lines.drain(..scroll);
    // The cursor stays in the middle where it can. A text scrolls from its top.
    let room_above = if panel.is_text { 0 } else { height.saturating_sub(lines.len()) / 2 };
    let mut earlier = (0..middle).rev().map(|at| lines_of(at).collect::<Vec<_>>()).peekable();
    let mut above = Vec::new();
    while let Some(row) = earlier.next_if(|row| above.len() + row.len() <= room_above) {
        above.extend(row.into_iter().rev());
    }
    lines.extend(
        (middle + 1..panel.rows.len())
            .flat_map(lines_of)
            .take((height + 1).saturating_sub(above.len() + lines.len())),
    );
    let spare = height.saturating_sub(above.len() + lines.len());
    above.extend(earlier.flat_map(|row| row.into_iter().rev()).take(spare));
    for line in above {
        lines.push_front(line);
    }
    let first_hidden = lines.get(height).map(|(at, ..)| *at);
    lines.truncate(height);
    if is_focused {
        let span = lines.back().zip(lines.front()).map_or(0, |(last, first)| last.0 - first.0 + 1);
        canvas.shown.lines = height;
        canvas.shown.rows = span;
        canvas.shown.overflow = overflow;
        canvas.shown.has_more = first_hidden.is_some();
    }
    let marks_cursor = !panel.is_text && (is_focused || index == 0 && !layout::is_board(model));
    for ((at, number, line), place) in lines.into_iter().zip(area.rows()) {
        let is_marked = marks_cursor
            && Some(at) == cursor
            && (number == 0 || line.spans.iter().any(|span| !span.content.trim().is_empty()));
        let gutter = Span::styled(if is_marked { "▌" } else { " " }, theme[Ink::Focus]);
        canvas.frame.render_widget(Line::from_iter([gutter].into_iter().chain(line.spans)), place);
        // After the text, which has a ground of its own in most themes.
        if is_marked && is_focused && (number == 0 || !is_stream) {
            canvas.frame.buffer_mut().set_style(place, theme[Ink::Cursor]);
        }
        canvas.shown.spots.push((place, Spot::Row { panel: index, id: panel.rows[at].id }));
    }
    let is_open_ended = is_stream && model.sheet().is_some_and(|sheet| sheet.has_later);
    let more = first_hidden.map(|at| {
        format!(" ↓ {}{} more ", panel.rows.len() - at, if is_open_ended { "+" } else { "" })
    });
    match more {
        _ if is_following => Some(" following ".into()),
        Some(more) if is_stream => {
            Some(format!("{more}· {} follows ", model.keys.key(Action::Last)))
        }
        more => more,
    }
}
