//! Where each of a page's panels goes.

use ratatui::layout::Constraint::{Fill, Length, Percentage};
use ratatui::layout::{Layout, Rect};

use super::{Canvas, GUTTERS, row};
use crate::ui::tui::model::Model;
use crate::ui::tui::page::Page;

const BORDERS: u16 = 2;
/// The rows that the overview's other panes keep when a long request wants the room.
const LEAST_OVERVIEW_ROWS: u16 = 8;
/// From this width a board has two columns, and from the next three.
const COLUMN_WIDTHS: [u16; 2] = [76, 170];

/// Many small panels, each under a rule instead of in a box.
pub fn is_board(model: &Model) -> bool {
    matches!(model.page, Page::Run | Page::Quality) && !model.is_zoomed && model.panels().len() > 1
}

pub fn arrange(canvas: &Canvas<'_, '_>, body: Rect) -> Vec<(usize, Rect)> {
    let model = canvas.model;
    let count = model.panels().len();
    let boxed = |panel| lines_wanted(canvas, panel, body.width - BORDERS, body.height) + BORDERS;
    let areas = match model.page {
        _ if count == 0 => Vec::new(),
        _ if count == 1 || model.is_zoomed => return vec![(model.focus.min(count - 1), body)],
        Page::Overview => return overview(canvas, body),
        Page::Run | Page::Quality => return board(canvas, body),
        Page::Approvals => {
            let list = boxed(0).min((body.height / 4).max(3));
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
        Page::Policy => Layout::vertical([Length(boxed(0).min(body.height * 3 / 4)), Fill(1)]).split(body).to_vec(),
        _ => Layout::horizontal([Percentage(54), Fill(1)]).split(body).to_vec(),
    };
    areas.into_iter().enumerate().collect()
}

/// It stops counting at `most`.
fn lines_wanted(canvas: &Canvas<'_, '_>, index: usize, width: u16, most: u16) -> u16 {
    let (model, columns) = (canvas.model, usize::from(width));
    let panel = &model.panels()[index];
    if panel.rows.is_empty() {
        return canvas.prose(crate::ui::tui::theme::Ink::Dim, &panel.hint, columns).len().min(most.into()) as u16;
    }
    let cursor = model.cursor(index).filter(|_| is_board(model) && model.focus == index);
    let lines = |(at, row)| row::lines(row, columns.saturating_sub(GUTTERS), Some(at) == cursor, canvas.theme);
    panel.rows.iter().enumerate().flat_map(lines).take(most.into()).count() as u16
}

/// The approvals pane grows to show a whole request, and the calls and traces give way first.
fn overview(canvas: &Canvas<'_, '_>, body: Rect) -> Vec<(usize, Rect)> {
    let model = canvas.model;
    let most = match model.request() {
        Some(_) => body.height.saturating_sub(LEAST_OVERVIEW_ROWS + BORDERS).max(4),
        None => (body.height / 8).max(1),
    };
    let [rest, approvals] =
        Layout::vertical([Fill(1), Length(lines_wanted(canvas, 4, body.width - BORDERS, most) + BORDERS)]).areas(body);
    let lower_rows = if rest.height >= 13 { (rest.height / 3).min(rest.height - 10) } else { 0 };
    let [upper, lower] = Layout::vertical([Fill(1), Length(lower_rows)]).areas(rest);
    let halves = |area| Layout::horizontal([Percentage(55), Fill(1)]).areas::<2>(area);
    let pairs = match lower_rows {
        // With room to spare, the sessions have a whole side.
        _ if rest.height >= 26 => {
            let [sessions, side] = halves(rest);
            let health = (rest.height * 2 / 5).clamp(14, 20);
            let stacked = Layout::vertical([Length(health), Fill(2), Fill(1)]).areas::<3>(side);
            return [sessions].into_iter().chain(stacked).chain([approvals]).enumerate().collect();
        }
        0 if matches!(model.focus, 2 | 3) => vec![([2, 3], upper)],
        0 => vec![([0, 1], upper)],
        _ => vec![([0, 1], upper), ([2, 3], lower)],
    };
    pairs.into_iter().flat_map(|(panels, area)| panels.into_iter().zip(halves(area))).chain([(4, approvals)]).collect()
}

/// Columns of panels in their order. In each, lines go one at a time to whichever has the fewest.
fn board(canvas: &Canvas<'_, '_>, body: Rect) -> Vec<(usize, Rect)> {
    let (model, count) = (canvas.model, canvas.model.panels().len());
    let columns = 1 + COLUMN_WIDTHS.iter().filter(|width| body.width >= **width).count();
    let starts: &[usize] = match (model.page, columns) {
        (_, 1) => &[0],
        (Page::Run, 2) => &[0, 6],
        (Page::Run, _) => &[0, 3, 6],
        (_, 2) => &[0, 2],
        _ => &[0, 2, 4],
    };
    let ends = starts[1..].iter().copied().chain([count]);
    let areas = Layout::horizontal(vec![Fill(1); columns]).spacing(1).split(body);
    let mut placed = Vec::new();
    for ((start, end), area) in starts.iter().zip(ends).zip(areas.iter()) {
        // Where not all fit, those up to the focused one do.
        let fitting = usize::from(area.height / 2);
        let first = if (*start..end).contains(&model.focus) {
            (model.focus + 1).saturating_sub(fitting).max(*start)
        } else {
            *start
        };
        let panels = first..end.min(first + fitting);
        let wanted: Vec<_> =
            panels.clone().map(|panel| 1 + lines_wanted(canvas, panel, area.width, area.height)).collect();
        let mut heights = vec![2; wanted.len()];
        let has_room = |heights: &[u16]| heights.iter().sum::<u16>() < area.height;
        let is_favoured = |at: usize| first + at == model.focus || (model.page, first + at) == (Page::Run, 7);
        while has_room(&heights)
            && let Some(at) = (0..heights.len())
                .filter(|at| heights[*at] < wanted[*at])
                .min_by_key(|at| heights[*at] * if is_favoured(*at) { 1 } else { 3 })
        {
            heights[at] += 1;
        }
        let gap = u16::from(heights.iter().map(|height| height + 1).sum::<u16>() <= area.height);
        placed.extend(panels.zip(Layout::vertical(heights.into_iter().map(Length)).spacing(gap).split(*area).to_vec()));
    }
    placed
}
