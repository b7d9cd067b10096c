//! The keys that choose the spending page's period.

use crate::app::inspect::{Period, Span};
use crate::config::Calendar;
use crate::ui::tui::model::Model;
use crate::ui::tui::page::{Page, SpendingAsk};

fn turn_to(model: &mut Model, ask: SpendingAsk) {
    model.spending = ask;
    model.focus = 0;
    model.cursors.retain(|(page, _), _| *page != Page::Spending);
}

/// The period that is asked for, which may not be on screen yet.
fn span(model: &Model) -> Option<Span> {
    let at = model.spending.at.or_else(|| Some(model.sheet()?.span?.since))?;
    Some(Span::holding(model.spending.period, at, Calendar::Local))
}

/// To the period before, or to the next if that has begun.
pub fn step(model: &mut Model, is_backwards: bool) -> Option<()> {
    let span = span(model)?;
    let at = if is_backwards { span.before().since } else { span.until };
    if at <= model.now {
        turn_to(model, SpendingAsk { at: Some(at), ..model.spending });
    }
    Some(())
}

pub fn next_length(model: &mut Model) {
    let period = match model.spending.period {
        Period::Day => Period::Week,
        Period::Week => Period::Month,
        Period::Month => Period::Year,
        Period::Year => Period::Day,
    };
    model.spending_trail.clear();
    turn_to(model, SpendingAsk { period, at: None });
}

/// Into one day or month, from the row with this id.
pub fn open(model: &mut Model, part: SpendingAsk, row: i64) {
    model.spending_trail.push((model.spending, row));
    turn_to(model, part);
}

pub fn back(model: &mut Model) {
    if let Some((whole, row)) = model.spending_trail.pop() {
        turn_to(model, whole);
        model.cursors.insert((Page::Spending, 0), row);
    }
}
