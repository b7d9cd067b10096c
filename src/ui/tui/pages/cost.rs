//! The cost page: how a session's context grew, and what its money went on.

use crate::app::inspect::Cost;
use crate::model::event::Timestamp;
use crate::model::health::Snapshot;
use crate::model::text::figures::{compact, dollars};
use crate::ui::present;
use crate::ui::tui::panel::{Bar, Panel, Point, Row, Target};
use crate::ui::tui::theme::Ink;

pub fn panels(cost: &Cost, health: &Snapshot, now: Timestamp) -> Vec<Panel> {
    let total = cost.known_cost_usd.unwrap_or(0.0);
    let line = |label: &str, usd: f64| {
        Row::new([], Ink::Text.of(label)).tail([Ink::Text.of(format!(" {:>8}", dollars(usd)))])
    };
    let share = |usd: f64| usd / total.max(f64::MIN_POSITIVE);
    let contributors = cost.contributors.iter().map(|it| Row {
        extra: Some(Ink::Dim.of(format!(
            " {:>5} {:>3.0}%",
            compact(it.tokens),
            100.0 * share(it.cost_usd)
        ))),
        ..line(&it.label, it.cost_usd).opens(it.seq.map_or(Target::Nothing, Target::Event))
    });
    let kinds = present::kinds(cost).into_iter().map(|(kind, usd)| Row {
        bar: Some(Bar::Span(0.0, share(usd), Ink::Live)),
        ..line(&kind, usd)
    });
    let misses = cost.cache_misses.iter().map(|miss| {
        let lead = [Ink::Warn.of(format!("{:>7} ", present::cost(miss.cost_usd, true)))];
        let row = Row::new(
            lead,
            Ink::Text.of(format!("{} tokens {}", compact(miss.tokens), present::cause(miss))),
        );
        Row {
            extra: Some(Ink::Dim.of(format!(" {}", present::moment(miss.ts, now)))),
            ..row.opens(Target::Event(miss.seq))
        }
    });
    let missed: f64 = cost.cache_misses.iter().filter_map(|miss| miss.cost_usd).sum();
    let mut panels = vec![
        context(cost, health, now),
        Panel::new("What filled the context", contributors, "unknown").noted("estimated"),
        Panel::new("By kind of token", kinds, "unknown"),
        Panel::new("Cache misses", misses, "none").noted(if missed > 0.0 {
            format!("~{} extra", dollars(missed))
        } else {
            String::new()
        }),
    ];
    if let Some(cache) = &cost.cache {
        panels.push(Panel::new(
            "Cache",
            [Row::prose([], Ink::Text.of(present::warmth(cache, now)))],
            "",
        ));
    }
    panels
}

fn context(cost: &Cost, health: &Snapshot, now: Timestamp) -> Panel {
    let is_miss = |seq| cost.cache_misses.iter().any(|miss| miss.seq == seq);
    let chart = cost.context.iter().map(|it| Point {
        label: present::moment(it.ts, it.ts)[..5].to_owned(),
        value: it.tokens as f64,
        figure: compact(it.tokens),
        ink: if is_miss(it.seq) { Ink::Warn } else { Ink::Live },
    });
    let rows = cost.context.iter().map(|it| {
        let words = format!(
            "{} tokens{}",
            compact(it.tokens),
            if is_miss(it.seq) { ", a cache miss" } else { "" }
        );
        Row::new([Ink::Dim.of(present::moment(it.ts, now) + "  ")], Ink::Text.of(words))
            .opens(Target::Event(it.seq))
    });
    let panel = Panel::new("Context over time", rows, "It has reported no usage.");
    Panel {
        chart: chart.collect(),
        ..panel.noted(format!(
            "{} in all · {}",
            present::whole_cost(cost),
            present::identity(health)
        ))
    }
}
