//! What was said or printed, as a row with its lines under it.

use super::markdown;
use crate::model::text::head;
use crate::model::text::terms::Terms;
use crate::ui::tui::panel::{Piece, Row, Target};
use crate::ui::tui::theme::Ink;

/// More than this of one message or result is left to the pager.
pub const MOST_BYTES: usize = 16 << 10;
pub const MOST_LINES: usize = 200;
const FOLDED_LINES: usize = 3;
const FOLDED_PROMPT_LINES: usize = 6;
const FOLDED_PROMPT_BYTES: usize = 600;
pub const LABEL_WIDTH: usize = 10;

pub fn untabbed(line: &str) -> String {
    line.replace('\t', "    ")
}

pub fn more(is_unfolded: bool) -> Row {
    Row::new(
        [Ink::Text.cell("", 4)],
        Ink::Dim.of(if is_unfolded {
            "… the pager has the rest"
        } else {
            "… open it for more"
        }),
    )
}

/// The lines of `text`, the first after `label` and the rest under it.
pub fn message(label: Piece, text: Piece, is_unfolded: bool) -> Row {
    let kept = head(&text.text, MOST_BYTES);
    let most = if is_unfolded { MOST_LINES } else { FOLDED_LINES };
    let indent = Ink::Text.cell("", label.width.unwrap_or(0));
    let line = |line: &str| Row {
        wraps: is_unfolded,
        ..Row::new([indent.clone()], text.ink.of(untabbed(line)))
    };
    let mut lines =
        kept.trim_matches('\n').lines().filter(|line| is_unfolded || !line.trim().is_empty());
    let mut row = Row { lead: vec![label], ..line(lines.next().unwrap_or_default()) };
    row.under.extend(lines.by_ref().take(most - 1).map(line));
    if lines.next().is_some() || kept.len() < text.text.len() {
        row.under.push(Row { lead: vec![indent], ..more(is_unfolded) });
    }
    row
}

/// Rendered Markdown, the first line after `label` and the rest under it.
pub fn speech(label: Piece, text: &str, ink: Ink) -> Row {
    let kept = head(text, MOST_BYTES);
    let mut lines = markdown::rows(kept, ink);
    if lines.len() > 2 * MOST_LINES || kept.len() < text.len() {
        lines.truncate(2 * MOST_LINES);
        lines.push(Row { lead: Vec::new(), ..more(true) });
    }
    let mut leads =
        std::iter::once(label).chain(std::iter::repeat(Ink::Text.cell("", LABEL_WIDTH)));
    if lines.is_empty() {
        lines.push(Row::default());
    }
    for line in &mut lines {
        line.lead.splice(..0, leads.next());
    }
    let under = lines.split_off(1);
    Row { under, ..lines.remove(0) }
}

pub fn prompt(label: Piece, text: &str, is_unfolded: bool) -> Row {
    let lines: usize = text.split_inclusive('\n').take(FOLDED_PROMPT_LINES).map(str::len).sum();
    let start = head(text, lines.min(FOLDED_PROMPT_BYTES));
    if start.len() >= text.trim_end().len() {
        return speech(label, text, Ink::Heading);
    }
    if is_unfolded {
        return speech(label, text, Ink::Text).opens(Target::Fold);
    }
    let mut row = speech(label, start, Ink::Heading).opens(Target::Fold);
    row.under.push(Row { lead: vec![Ink::Text.cell("", LABEL_WIDTH)], ..more(false) });
    row
}

/// Gives `word` the ink of what was found, throughout a row.
pub fn mark(row: &mut Row, word: &str) {
    let terms = Terms::new(word);
    let marked = |piece: Piece| {
        let text = piece.text.as_str();
        let mut pieces = Vec::new();
        let mut done = 0;
        for place in terms.marks(text) {
            pieces.push(piece.ink.of(&text[done..place.start]));
            done = place.end;
            pieces.push(Ink::Found.of(&text[place]));
        }
        pieces.push(piece.ink.of(&text[done..]));
        pieces
    };
    // A table's first cells stand in the lead. A label has a width.
    row.lead = row
        .lead
        .drain(..)
        .flat_map(|it| if it.width.is_some() { vec![it] } else { marked(it) })
        .collect();
    let mut pieces: Vec<_> = std::iter::once(std::mem::take(&mut row.text))
        .chain(row.rest.drain(..))
        .flat_map(marked)
        .collect();
    row.rest = pieces.split_off(1);
    row.text = pieces.remove(0);
    for line in &mut row.under {
        mark(line, word);
    }
}
