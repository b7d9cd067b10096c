//! A row as the lines that it takes.

use ratatui::text::{Line, Span};

use super::text::{cell, span, spread, wrapped_spans};
use crate::ui::tui::panel::{Bar, Piece, Row};
use crate::ui::tui::theme::{Ink, Theme};

/// A narrower pane leaves out a row's extra figures.
const WIDE: usize = 54;
const SPARKS: [&str; 7] = ["▁", "▂", "▃", "▄", "▅", "▆", "▇"];

/// `expands` shows the whole of text that would be cut.
pub fn lines(row: &Row, columns: usize, expands: bool, theme: &Theme) -> Vec<Line<'static>> {
    let Some(left) = &row.left else { return own_lines(row, columns, expands, theme) };
    let half = columns.saturating_sub(1) / 2;
    let mut left = own_lines(left, half, false, theme).into_iter();
    let mut right = own_lines(row, half, false, theme).into_iter();
    let mut joined = Vec::new();
    while left.len() + right.len() > 0 {
        let rule = vec![Span::styled("│", theme[Ink::Border])];
        let mut line = spread(left.next().unwrap_or_default().spans, rule, half + 1);
        line.extend(right.next().unwrap_or_default().spans);
        joined.push(line);
    }
    joined
}

fn own_lines(row: &Row, columns: usize, expands: bool, theme: &Theme) -> Vec<Line<'static>> {
    let styled = |piece: &Piece| {
        let style = if piece.is_marked { theme[piece.ink].reversed() } else { theme[piece.ink] };
        match piece.width {
            Some(width) => cell(&piece.text, width, style),
            None => span(&piece.text, style),
        }
    };
    let width = |spans: &[Span]| spans.iter().map(Span::width).sum::<usize>();
    let mut lead: Vec<_> = row.lead.iter().map(styled).collect();
    let extra = if columns >= WIDE { row.extra.as_ref() } else { None };
    let mut tail: Vec<_> = extra.into_iter().chain(&row.tail).map(styled).collect();
    let mut own = if row.bar.is_none() && (row.wraps || expands && !row.text.text.is_empty()) {
        let text: Vec<_> = [&row.text].into_iter().chain(&row.rest).map(styled).collect();
        let mut lines = wrapped_spans(lead, &text, columns.saturating_sub(width(&tail)));
        lines[0] = spread(std::mem::take(&mut lines[0].spans), tail, columns);
        lines
    } else {
        if let Some(bar) = &row.bar {
            let room = columns.saturating_sub(width(&tail));
            let is_alone = row.text.text.is_empty() && row.lead.len() < 3;
            let drawn = draw_bar(
                bar,
                if is_alone { room.saturating_sub(width(&lead)) } else { room * 2 / 5 },
                theme,
            );
            tail.splice(..0, (!is_alone).then(|| Span::raw(" ")).into_iter().chain(drawn));
        }
        lead.extend([&row.text].into_iter().chain(&row.rest).map(styled));
        vec![spread(lead, tail, columns)]
    };
    own.extend(row.under.iter().flat_map(|row| lines(row, columns, false, theme)));
    own
}

/// Exactly `width` cells.
fn draw_bar(bar: &Bar, width: usize, theme: &Theme) -> Vec<Span<'static>> {
    let run = |glyph: &str, cells: usize, ink| Span::styled(glyph.repeat(cells), theme[ink]);
    let cells = |share: f64| share * width as f64;
    match bar {
        _ if width == 0 => Vec::new(),
        Bar::Gauge(share) => {
            // Only a limit that is reached fills the bar.
            let (filled, ink) = match share {
                1.0.. => (width, Ink::Bad),
                _ => (
                    (cells(*share).ceil() as usize).min(width - 1),
                    if *share >= 0.8 { Ink::Warn } else { Ink::Good },
                ),
            };
            vec![run("━", filled, ink), run("┄", width - filled, Ink::Border)]
        }
        Bar::Span(from, to, ink) => {
            let start = (cells(*from).round() as usize).min(width - 1);
            let end = (cells(*to).round() as usize).clamp(start, width);
            let drawn =
                if end > start { run("▆", end - start, *ink) } else { run("╷", 1, *ink) };
            vec![run(" ", start, *ink), drawn, run(" ", width - end.max(start + 1), *ink)]
        }
        Bar::Spark(points) => (0..width)
            .map(|at| points.get(at * points.len() / width))
            .map(|point| {
                point.map_or(Span::raw(" "), |(share, ink)| {
                    run(SPARKS[((share * 6.0).round() as usize).min(6)], 1, *ink)
                })
            })
            .collect(),
    }
}
