//! Words for a period's spending, the caps and what could have been saved.

use super::cost::{amount, figures_cost, window};
use crate::app::inspect::{
    Allowance, CapUse, Cause, Figures, Period, PeriodReport, Saving, Span, UsageReport,
};
use crate::model::event::Timestamp;
use crate::model::text::figures::{age, compact, dollars, grouped};

/// `this week`, `yesterday` or `May 2026`.
pub fn name(span: Span, now: Timestamp) -> String {
    let present = Span::holding(span.period, now, span.calendar);
    let first = span.first_day();
    match span.period {
        Period::Day if span == present => "today".into(),
        Period::Day if span == present.before() => "yesterday".into(),
        period if span == present => format!("this {period}"),
        period if span == present.before() => format!("last {period}"),
        Period::Day => first.format("%a %F").to_string(),
        Period::Week => format!("the week of {first}"),
        Period::Month => first.format("%B %Y").to_string(),
        Period::Year => first.format("%Y").to_string(),
    }
}

/// What was spent, where nothing is not unknown.
pub fn spent(figures: &Figures) -> String {
    if figures.sessions == 0 { dollars(0.0) } else { figures_cost(figures) }
}

/// `This week ~$31.20 · last week ~$24.00`.
pub fn comparison(span: Span, this: &Figures, last: &Figures, now: Timestamp) -> String {
    let before = match span.period {
        _ if span.holds(now) => name(span.before(), now),
        period => format!("the {period} before"),
    };
    let mut words = format!("{} {} · {before} {}", name(span, now), spent(this), spent(last));
    words[..1].make_ascii_uppercase();
    words
}

/// `~$14.20 of $40.00 today`.
pub fn cap(it: &CapUse) -> String {
    let spent = amount(Some(it.known_cost_usd), it.cost_is_estimate, it.cost_is_lower_bound);
    let limit = dollars(it.limit_usd);
    format!("{spent} of {} {}", limit.trim_end_matches(".00"), it.cap.period())
}

/// What a cap goes by, where that is more than the known cost.
pub fn guess(it: &CapUse) -> Option<String> {
    let counted = dollars(it.counted_usd);
    let is_more = counted != dollars(it.known_cost_usd);
    is_more.then(|| format!("counted as {counted}, with a guess for unpriced models"))
}

pub fn cap_in_full(it: &CapUse) -> String {
    guess(it).map_or_else(|| cap(it), |guess| format!("{}, {guess}", cap(it)))
}

pub fn saving_cost(it: &Saving) -> String {
    amount(it.known_cost_usd, true, it.has_unpriced)
}

pub fn savings_cost(all: &[Saving]) -> String {
    let known = all.iter().filter_map(|it| it.known_cost_usd).reduce(|a, b| a + b);
    amount(known, true, all.iter().any(|it| it.has_unpriced))
}

/// `12 cache misses after a pause, 1.2M tokens`.
pub fn saving(it: &Saving) -> String {
    let cause = match it.cause {
        Cause::Pause => "after a pause",
        Cause::ModelChange => "after a change of model",
        Cause::Unknown => "for no known cause",
    };
    let noun = if it.misses == 1 { "miss" } else { "misses" };
    format!("{} cache {noun} {cause}, {} tokens", grouped(it.misses), compact(it.tokens))
}

/// One day or month of a period, beside the same one of the period before. None where nothing was used.
pub struct Part<'a> {
    pub span: Span,
    pub label: String,
    pub this: Option<&'a Figures>,
    pub last: Option<&'a Figures>,
}

/// The parts in which either period has anything, the earliest first.
pub fn parts(span: Span, report: &PeriodReport, now: Timestamp) -> Vec<Part<'_>> {
    fn figures(report: &UsageReport, part: Span) -> Option<&Figures> {
        let key = part.key();
        report.rows.iter().find(|row| row.key == key).map(|row| &row.figures)
    }
    let mut earlier = span.before().parts().into_iter();
    let mut parts = Vec::new();
    for part in span.parts() {
        let this = figures(&report.this, part);
        let last = earlier.next().and_then(|it| figures(&report.last, it));
        let form = if part.period == Period::Month { "%b %Y" } else { "%a %d %b" };
        if this.or(last).is_some() || span.period == Period::Week && part.since <= now {
            parts.push(Part {
                span: part,
                label: part.first_day().format(form).to_string(),
                this,
                last,
            });
        }
    }
    // The month before may be longer. Its further days come due with this one's last.
    let last_part = Span::holding(Period::Day, span.until.minus_millis(1), span.calendar);
    for day in earlier {
        let last = figures(&report.last, day);
        if last.is_some() {
            let label = day.first_day().format("Day %d").to_string();
            parts.push(Part { span: last_part, label, this: None, last });
        }
    }
    parts
}

/// One allowance as a sentence.
pub fn allowance(it: &Allowance, now: Timestamp) -> String {
    let quota = &it.quota;
    let until = |at: Timestamp| age(at.millis_since(now));
    let window = quota.window_minutes.map(|_| format!(" of {}", window(it)));
    let reset = quota.resets_at.map(|at| format!(", resets in {}", until(at)));
    let end = it
        .runs_out_at
        .filter(|at| *at > now)
        .map(|at| format!(" At this rate it runs out in {}.", until(at)));
    let [window, reset, end] = [window, reset, end].map(Option::unwrap_or_default);
    let ago = age(now.millis_since(quota.seen_at));
    format!(
        "{} {} quota{window}: {:.0}% used {ago} ago{reset}.{end}",
        quota.agent, quota.name, quota.used_percent
    )
}

/// What the marks on its costs mean.
pub fn cost_notes(total: &Figures) -> Vec<String> {
    let mut notes = Vec::new();
    if total.cost_is_estimate {
        notes.push("~ is an estimate at list prices.".into());
    }
    if total.cost_is_lower_bound {
        notes.push("> is too low: a log has a placeholder for some output counts.".into());
    }
    if !total.unpriced_models.is_empty() {
        let unpriced = Vec::from_iter(total.unpriced_models.iter().map(String::as_str)).join(", ");
        notes.push(format!(
            "No price for {unpriced}, so > leaves it out; `sb doctor` shows how to set one."
        ));
    }
    notes
}
