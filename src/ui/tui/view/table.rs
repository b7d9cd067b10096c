//! Rows of cells under headings, in as many columns as fit.

use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use super::text::cell;
use crate::model::text::head;
use crate::ui::tui::panel::{Column, Panel, Piece};
use crate::ui::tui::theme::{Ink, Theme};

/// The widths are those of this many rows, so that a frame's work does not grow with the list.
const MEASURED_ROWS: usize = 200;

pub struct Table {
    columns: &'static [Column],
    /// 0 for a column that is left out.
    widths: Vec<usize>,
    gap: usize,
}

impl Table {
    pub fn fit(panel: &Panel, room: usize) -> Self {
        let columns = panel.columns;
        let gap = if room >= 110 { 2 } else { 1 };
        let mut wanted = vec![0; columns.len()];
        for row in panel.rows.iter().take(MEASURED_ROWS) {
            for ((wanted, piece), column) in wanted.iter_mut().zip(&row.cells).zip(columns) {
                if !piece.text.is_empty() && room >= column.least_room && *wanted < column.widths.1
                {
                    let width =
                        head(&piece.text, 4 * column.widths.1).width().max(column.heading.len());
                    *wanted = width.min(column.widths.1).max(*wanted);
                }
            }
        }
        let mut widths: Vec<_> =
            wanted.iter().zip(columns).map(|(wanted, it)| it.widths.0.min(*wanted)).collect();
        let used = |widths: &[usize]| {
            widths
                .iter()
                .filter(|it| **it > 0)
                .map(|it| it + gap)
                .sum::<usize>()
                .saturating_sub(gap)
        };
        while used(&widths) > room
            && let Some(at) = (0..columns.len())
                .filter(|at| widths[*at] > 0)
                .max_by_key(|at| columns[*at].dispensability)
        {
            widths[at] = 0;
        }
        // What is left goes a cell at a time to the column that has the least for its kind.
        let stretch = |widths: &[usize], at: usize| {
            (widths[at] - columns[at].widths.0) * 1000 / columns[at].widths.1.min(90)
        };
        let mut left = room - used(&widths);
        while left > 0
            && let Some(at) = (0..columns.len())
                .filter(|at| (1..wanted[*at]).contains(&widths[*at]))
                .min_by_key(|at| stretch(&widths, *at))
        {
            (widths[at], left) = (widths[at] + 1, left - 1);
        }
        // The figures keep to the right edge.
        if let Some(widest) =
            (0..columns.len()).filter(|at| widths[*at] > 0).max_by_key(|at| columns[*at].widths.1)
        {
            widths[widest] += left;
        }
        Self { columns, widths, gap }
    }

    pub fn headings(&self, theme: &Theme) -> Line<'static> {
        self.line(
            &Vec::from_iter(self.columns.iter().map(|column| Ink::Dim.of(column.heading))),
            theme,
        )
    }

    pub fn line(&self, cells: &[Piece], theme: &Theme) -> Line<'static> {
        let mut spans = Vec::new();
        for ((piece, column), width) in
            cells.iter().zip(self.columns).zip(&self.widths).filter(|(_, width)| **width > 0)
        {
            if !spans.is_empty() {
                spans.push(Span::raw(" ".repeat(self.gap)));
            }
            let text =
                if column.is_figure { &format!("{:>width$}", piece.text) } else { &piece.text };
            spans.push(cell(text, *width, theme[piece.ink]));
        }
        spans.into()
    }
}
