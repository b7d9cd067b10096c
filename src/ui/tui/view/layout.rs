//! Where each of a page's panels goes.

use std::ops::Range;

use ratatui::layout::Constraint::{Fill, Length, Percentage};
use ratatui::layout::{Layout, Rect};

use super::{Canvas, GUTTERS, row};
use crate::ui::tui::model::Model;
use crate::ui::tui::page::Page;
use crate::ui::tui::page::review_panel;
use crate::ui::tui::pages::spending::BREAKDOWNS;

const BORDERS: u16 = 2;
/// The sessions keep this many rows when a long request wants the room.
const LEAST_LIST_ROWS: u16 = 7;
/// Twelve sessions under their headings, in their box.
const USUAL_LIST_ROWS: u16 = 15;
/// The health, calls and traces need the first to be of use, and are content with the second.
const DETAIL_ROWS: (u16, u16) = (7, 12);
/// A prompt, two lines of its answer and the borders.
const LEAST_EXCHANGE_ROWS: u16 = 5;
/// A narrower pane would cut every call to a few letters.
const LEAST_DETAIL_WIDTH: u16 = 38;
/// From this width a board has two columns, and from the next three.
const COLUMN_WIDTHS: [u16; 2] = [76, 170];

/// Many small panels, each under a rule instead of in a box.
pub fn is_board(model: &Model) -> bool {
    matches!(model.page, Page::Spending | Page::Quality | Page::Cost)
        && !model.is_zoomed
        && model.panels().len() > 1
}

pub fn arrange(canvas: &Canvas<'_, '_>, body: Rect) -> Vec<(usize, Rect)> {
    let model = canvas.model;
    let count = model.panels().len();
    let boxed = |panel| lines_wanted(canvas, panel, body.width - BORDERS, body.height) + BORDERS;
    let areas = match model.page {
        _ if count == 0 => Vec::new(),
        _ if count == 1 || model.is_zoomed => return vec![(model.focus.min(count - 1), body)],
        Page::Overview => return overview(canvas, body),
        Page::Spending | Page::Quality | Page::Cost => return board(canvas, body),
        Page::Approvals => {
            let list = boxed(0).min((body.height / 3).max(4));
            let request = boxed(1).min(body.height - list);
            let steps = body.height - list - request;
            let steps = if model.focus == 2 {
                steps.max(3)
            } else if steps < 3 {
                0
            } else {
                steps.min(boxed(2).max(steps.saturating_sub(boxed(0) - list)))
            };
            let list = (body.height - request).saturating_sub(steps).min(boxed(0)).max(list);
            Layout::vertical([Length(list), Fill(1), Length(steps)]).split(body).to_vec()
        }
        Page::Review => {
            let most = if model.focus == review_panel::SUMMARY {
                body.height * 2 / 3
            } else {
                body.height / 3
            };
            // The row under the cursor unfolds.
            let spare = if model.focus == review_panel::SUMMARY { 4 } else { 0 };
            let [summary, below] = Layout::vertical([
                Length((boxed(review_panel::SUMMARY) + spare).min(most)),
                Fill(1),
            ])
            .areas(body);
            // On a narrow screen the lines need all the room once they are read.
            let list = if model.focus == review_panel::HUNKS && body.width < 100 {
                0
            } else {
                (body.width / 4).clamp(28, 44)
            };
            let [files, hunks] = Layout::horizontal([Length(list), Fill(1)]).areas(below);
            vec![files, hunks, summary]
        }
        Page::Policy => {
            let history = boxed(1).min(body.height * 2 / 5);
            let settings = boxed(0).min(body.height - history);
            Layout::vertical([Length(settings), Fill(1)]).split(body).to_vec()
        }
        _ => Layout::horizontal([Percentage(54), Fill(1)]).split(body).to_vec(),
    };
    areas.into_iter().enumerate().collect()
}

/// It stops counting at `most`.
fn lines_wanted(canvas: &Canvas<'_, '_>, index: usize, width: u16, most: u16) -> u16 {
    let model = canvas.model;
    let columns = usize::from(width);
    let panel = &model.panels()[index];
    if panel.rows.is_empty() {
        return canvas
            .prose(crate::ui::tui::theme::Ink::Dim, &panel.hint, columns)
            .len()
            .min(most.into()) as u16;
    }
    if !panel.columns.is_empty() {
        return (1 + panel.rows.len()).min(most.into()) as u16;
    }
    let cursor = if is_board(model) && model.focus == index { model.cursor(index) } else { None };
    let lines = |(at, row)| {
        row::lines(row, columns.saturating_sub(GUTTERS), Some(at) == cursor, canvas.theme)
    };
    let room = columns.saturating_sub(GUTTERS);
    let pinned = panel.pinned.iter().flat_map(|row| row::lines(row, room, false, canvas.theme));
    let own = panel.rows.iter().enumerate().flat_map(lines).chain(pinned);
    let count = own.take(most.into()).count() + usize::from(panel.header.is_some());
    count.min(most.into()) as u16
}

/// The sessions on top, the request or the latest exchange at the bottom, and between them as many
/// of the other panes as have room. One that is dropped comes back while it has the focus.
fn overview(canvas: &Canvas<'_, '_>, body: Rect) -> Vec<(usize, Rect)> {
    let model = canvas.model;
    let wanted = |panel| lines_wanted(canvas, panel, body.width - BORDERS, body.height) + BORDERS;
    let whole_list = wanted(0);
    let usual_list = whole_list.min(USUAL_LIST_ROWS.max(body.height / 2)).min(body.height);
    let least_list = usual_list.min(LEAST_LIST_ROWS).min(body.height.saturating_sub(6)).max(3);
    let spare = body.height - usual_list;
    let is_in_details = (1..=3).contains(&model.focus);
    let is_awaited = model.session().is_some_and(|it| it.waiting.is_some());
    let room = if model.panels()[4].request.is_some() || model.focus == 4 {
        body.height - least_list
    } else if model.session().is_none() {
        0
    } else if spare >= DETAIL_ROWS.0 + LEAST_EXCHANGE_ROWS {
        let details =
            if is_awaited { DETAIL_ROWS.0.max(spare / 3) } else { DETAIL_ROWS.1.max(spare / 2) };
        spare.saturating_sub(details).max(LEAST_EXCHANGE_ROWS)
    } else if is_awaited && !is_in_details {
        spare.max(LEAST_EXCHANGE_ROWS).min(body.height - least_list)
    } else if (LEAST_EXCHANGE_ROWS..DETAIL_ROWS.0).contains(&spare) && !is_in_details {
        spare
    } else {
        0
    };
    let mut fifth = wanted(4).min(room);
    let rest = body.height - fifth;
    let mut list = usual_list.max(whole_list.min(rest.saturating_sub(DETAIL_ROWS.1))).min(rest);
    if is_in_details && rest - list < DETAIL_ROWS.0 {
        list = rest.saturating_sub(DETAIL_ROWS.0).max(least_list).min(rest);
    } else if rest - list < DETAIL_ROWS.0 && fifth > 0 && list == whole_list {
        fifth = body.height - list;
    } else if rest - list < DETAIL_ROWS.0 {
        list = rest;
    }
    let [list, details, fifth] =
        Layout::vertical([Length(list), Fill(1), Length(fifth)]).areas(body);
    let mut placed = vec![(0, list), (4, fifth)];
    if !details.is_empty() {
        placed.extend(arrange_details(model, details, wanted(3)));
    }
    placed
}

/// The health, the calls and the traces, of which the last wants `traces` lines.
fn arrange_details(model: &Model, area: Rect, traces: u16) -> Vec<(usize, Rect)> {
    if area.width >= 4 * LEAST_DETAIL_WIDTH {
        return (1..)
            .zip(Layout::horizontal([Fill(4), Fill(4), Fill(3)]).split(area).to_vec())
            .collect();
    }
    if area.width < 2 * LEAST_DETAIL_WIDTH {
        return vec![(if (1..=3).contains(&model.focus) { model.focus } else { 1 }, area)];
    }
    let [health, side] = Layout::horizontal([Percentage(50), Fill(1)]).areas(area);
    if side.height < 10 || side.width < 48 {
        return vec![(1, health), (if model.focus == 3 { 3 } else { 2 }, side)];
    }
    let traces = traces.clamp(3, side.height / 2);
    let [calls, traces] = Layout::vertical([Fill(1), Length(traces)]).areas(side);
    vec![(1, health), (2, calls), (3, traces)]
}

/// The first panel across the top, and the others in columns under it.
fn board(canvas: &Canvas<'_, '_>, body: Rect) -> Vec<(usize, Rect)> {
    let model = canvas.model;
    let count = canvas.model.panels().len();
    let most_columns = 1 + COLUMN_WIDTHS.iter().filter(|width| body.width >= **width).count();
    let starts: &[usize] = match (model.page, most_columns) {
        (_, 1) => &[1],
        (Page::Spending, 3) if count - BREAKDOWNS > 3 => &[1, 3, count - BREAKDOWNS],
        (Page::Spending, _) => &[1, count - BREAKDOWNS],
        (Page::Quality, _) => &[1, 3],
        _ => &[1, 2],
    };
    let areas = Layout::horizontal(vec![Fill(1); starts.len()]).spacing(1).split(body);
    let ends = starts[1..].iter().copied().chain([count]);
    let columns: Vec<_> = starts
        .iter()
        .zip(ends)
        .map(|(start, end)| *start..end)
        .zip(areas.iter().copied())
        .collect();
    let top = if model.panels()[0].chart.is_empty() {
        (1 + lines_wanted(canvas, 0, body.width, body.height / 2 - 1)).min(body.height / 2)
    } else {
        // A chart takes what the columns leave.
        let height = |(panels, area): &(Range<usize>, Rect)| {
            panels.clone().map(|it| 1 + ruled(canvas, it, *area)).sum()
        };
        let tallest: u16 = columns.iter().map(height).max().unwrap_or(0);
        body.height.saturating_sub(tallest).max(body.height * 2 / 5)
    };
    let mut placed = vec![(0, Rect { height: top, ..body })];
    let top = top + u16::from(body.height >= 30);
    for (panels, area) in columns {
        placed.extend(column(
            canvas,
            panels,
            Rect { y: area.y + top, height: area.height.saturating_sub(top), ..area },
        ));
    }
    placed
}

/// The height that a panel wants under its rule. One that is empty has the rule alone, except on
/// Quality, where its hint says how to fill it.
fn ruled(canvas: &Canvas<'_, '_>, panel: usize, area: Rect) -> u16 {
    if canvas.model.panels()[panel].rows.is_empty() && canvas.model.page != Page::Quality {
        1
    } else {
        1 + lines_wanted(canvas, panel, area.width, area.height)
    }
}

/// Lines go one at a time to whichever panel has the fewest.
fn column(canvas: &Canvas<'_, '_>, panels: Range<usize>, area: Rect) -> Vec<(usize, Rect)> {
    let model = canvas.model;
    let fitting = usize::from(area.height);
    // Where not all fit, those up to the focused one do.
    let first = if panels.contains(&model.focus) {
        (model.focus + 2).saturating_sub(fitting).max(panels.start)
    } else {
        panels.start
    };
    let panels = first..panels.end.min(first + fitting.saturating_sub(1));
    let wanted: Vec<_> = panels.clone().map(|panel| ruled(canvas, panel, area)).collect();
    let mut heights = vec![1; wanted.len()];
    let is_favoured = |at: usize| first + at == model.focus;
    let turn = |at: usize, height: u16| {
        (
            height > 1 || first + at != model.focus,
            (height - 1) * if is_favoured(at) { 1 } else { 3 },
        )
    };
    while heights.iter().sum::<u16>() < area.height
        && let Some(at) = (0..heights.len())
            .filter(|at| heights[*at] < wanted[*at])
            .min_by_key(|at| turn(*at, heights[*at]))
    {
        heights[at] += 1;
    }
    let gap = u16::from(heights.iter().map(|height| height + 1).sum::<u16>() <= area.height + 1);
    panels
        .zip(Layout::vertical(heights.into_iter().map(Length)).spacing(gap).split(area).to_vec())
        .collect()
}
