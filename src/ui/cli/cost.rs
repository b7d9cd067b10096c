//! `sb sessions cost`.

use color_eyre::Result;

use super::{Exit, Globals, Output};
use crate::app::door::GetCost;
use crate::app::inspect::Cost;
use crate::model::event::Timestamp;
use crate::model::text::figures::{compact, counted, dollars};
use crate::model::text::fit;
use crate::ui::present;

/// The other contributors are summed in one row, and `--json` has them all.
const MOST_CONTRIBUTORS: usize = 15;
const CHART_WIDTH: usize = 60;
const LEVELS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

pub fn run(globals: &Globals, session: String, output: &mut Output) -> Result<Exit> {
    let door = globals.caught_up_with_bodies()?;
    let cost = door.ask(GetCost(session))?;
    output.either(&cost, |output| {
        output.line(format!(
            "{} cost {}.",
            output.id(&cost.session_id),
            present::whole_cost(&cost)
        ))?;
        if cost.cost_is_lower_bound {
            output.line("That is too low: its log has a placeholder for some output counts.")?;
        }
        print_breakdowns(&cost, output)?;
        print_context(&cost, door.now(), output)
    })
}

fn print_breakdowns(cost: &Cost, output: &mut Output) -> Result<()> {
    let Some(total) = cost.known_cost_usd.filter(|usd| *usd > 0.0) else { return Ok(()) };
    let share = |usd: f64| format!("{:.0}%", 100.0 * usd / total);
    output.line("")?;
    let kinds =
        present::kinds(cost).into_iter().map(|(kind, usd)| vec![kind, dollars(usd), share(usd)]);
    output.table(&["KIND OF TOKEN", "COST>", "SHARE>"], kinds)?;

    let (shown, others) =
        cost.contributors.split_at(cost.contributors.len().min(MOST_CONTRIBUTORS));
    let row = |label: &str, tokens, usd| {
        vec![fit(label, 56).into_owned(), compact(tokens), format!("~{}", dollars(usd)), share(usd)]
    };
    let mut rows: Vec<_> = shown.iter().map(|it| row(&it.label, it.tokens, it.cost_usd)).collect();
    if !others.is_empty() {
        let tokens = others.iter().map(|it| it.tokens).sum();
        let usd = others.iter().map(|it| it.cost_usd).sum();
        rows.push(row(&counted(others.len() as u64, "other"), tokens, usd));
    }
    output.line("")?;
    output.table(&["WHAT FILLED THE CONTEXT", "TOKENS>", "COST>", "SHARE>"], rows)?;
    output.line("Each is an estimate, charged for every response that carried it.")
}

fn print_context(cost: &Cost, now: Timestamp, output: &mut Output) -> Result<()> {
    let Some(most) = cost.context.iter().map(|it| it.tokens).max() else { return Ok(()) };
    let stretches = cost.context.chunks(cost.context.len().div_ceil(CHART_WIDTH));
    let chart: String = stretches
        .filter_map(|near| near.iter().map(|it| it.tokens).max())
        .map(|it| LEVELS[(it * 7 / most) as usize])
        .collect();
    output.lines([
        "",
        &format!("Context over time, up to {} tokens:", compact(most)),
        &chart,
        "",
    ])?;
    if cost.cache_misses.is_empty() {
        output.line("No cache misses.")?;
    } else {
        let rows = cost.cache_misses.iter().map(|it| {
            vec![
                present::moment(it.ts, now),
                it.seq.to_string(),
                compact(it.tokens),
                present::cost(it.cost_usd, true),
                present::cause(it),
            ]
        });
        output.table(&["CACHE MISS", "SEQ>", "TOKENS>", "EXTRA COST>", "LIKELY CAUSE"], rows)?;
    }
    output.lines(
        cost.cache.iter().map(|cache| format!("The cache is {}.", present::warmth(cache, now))),
    )
}
