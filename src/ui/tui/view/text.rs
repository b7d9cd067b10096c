//! The only way that outside text becomes a span, so that all of it is escaped.

use ratatui::style::Style;
use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use crate::model::text::{escape, fit, wrap};

const LEAST_ROOM: usize = 12;

pub fn span(text: &str, style: Style) -> Span<'static> {
    Span::styled(escape(text).into_owned(), style)
}

/// Exactly `columns` wide.
pub fn cell(text: &str, columns: usize, style: Style) -> Span<'static> {
    let fitted = fit(&escape(text), columns).into_owned();
    Span::styled(format!("{fitted}{}", " ".repeat(columns.saturating_sub(fitted.width()))), style)
}

/// Cuts a line to `columns`.
pub fn clip(line: Line<'static>, columns: usize) -> Line<'static> {
    if line.width() <= columns {
        return line;
    }
    let mut left = columns;
    let cut = |span: Span<'static>| {
        let fitted = fit(&span.content, left).into_owned();
        left -= fitted.width();
        Span::styled(fitted, span.style)
    };
    line.spans.into_iter().map(cut).collect()
}

/// `left` and `right` at the two ends of a line. The left is cut if both do not fit.
pub fn spread(
    left: Vec<Span<'static>>,
    right: Vec<Span<'static>>,
    columns: usize,
) -> Line<'static> {
    let room = columns.saturating_sub(right.iter().map(Span::width).sum());
    let mut line = clip(Line::from(left), room);
    line.push_span(" ".repeat(room.saturating_sub(line.width())));
    line.extend(right);
    line
}

/// `text` over as many lines as it needs, the first after `lead` and the rest under it.
pub fn wrapped(
    lead: Vec<Span<'static>>,
    text: &str,
    columns: usize,
    style: Style,
) -> Vec<Line<'static>> {
    wrapped_spans(lead, &[span(text, style)], columns)
}

/// The same for text in several styles, which is escaped already.
pub fn wrapped_spans(
    lead: Vec<Span<'static>>,
    spans: &[Span<'static>],
    columns: usize,
) -> Vec<Line<'static>> {
    let width = lead.iter().map(Span::width).sum();
    // A lead that leaves no room for words has a line to itself.
    let (mut lines, mut lead, width) = match columns.saturating_sub(width) {
        ..LEAST_ROOM if width > 2 => {
            (vec![clip(Line::from(lead), columns)], vec![Span::raw("  ")], 2)
        }
        _ => (Vec::new(), lead, width),
    };
    let text: String = spans.iter().map(|span| &*span.content).collect();
    let mut spans = spans.iter().map(|span| (span.content.len(), span.style));
    let mut left = 0;
    let mut style = Style::new();
    for mut part in wrap(&text, columns.saturating_sub(width).max(2)) {
        let mut line = Line::from(std::mem::replace(&mut lead, vec![Span::raw(" ".repeat(width))]));
        while !part.is_empty() {
            if left == 0 {
                (left, style) = spans.next().unwrap_or((part.len(), style));
            }
            let (own, rest) = part.split_at(left.min(part.len()));
            line.push_span(Span::styled(own.to_owned(), style));
            left -= own.len();
            part = rest;
        }
        lines.push(line);
    }
    lines
}
