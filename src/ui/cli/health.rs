//! `sb health`.

use std::time::{Duration, Instant};

use clap::Args;
use color_eyre::Result;

use super::{Exit, Globals, Output};
use crate::app::door::{CatchUp, Door, FindSession, GetHealth, GetVersion};
use crate::app::inspect;
use crate::model::health::Snapshot;
use crate::model::text::figures::grouped;
use crate::runtime::collector::{Collector, Role};
use crate::ui::present;

const POLL: Duration = Duration::from_millis(50);
/// Time alone can raise a flag, so a quiet session is looked at this often.
const RECHECK: Duration = Duration::from_secs(1);

#[derive(Args)]
pub struct HealthArgs {
    #[arg(default_value = "last")]
    pub session: String,
    /// As it was at this event
    #[arg(long, value_name = "SEQ", conflicts_with = "watch")]
    pub at: Option<i64>,
    /// Print it again at each change, until the session ends
    #[arg(long)]
    pub watch: bool,
    /// Exit 3 if it has breached a limit
    #[arg(long)]
    pub check: bool,
}

pub fn run(globals: &Globals, args: &HealthArgs, output: &mut Output) -> Result<Exit> {
    let door = globals.caught_up()?;
    let session = door.ask(FindSession(args.session.clone()))?.session_id;
    let follower = Watcher::new(&door, args.watch && !globals.no_sync);
    let mut shown = None;
    loop {
        let version = door.ask(GetVersion::Store)?;
        let health = door.ask(match args.at {
            Some(seq) => GetHealth::At(session.clone(), seq),
            None => GetHealth::OfExactId(session.clone()),
        })?;
        let essence = Some(inspect::Gist::of(&health));
        if essence != shown {
            output.either(&health, |output| {
                if args.watch {
                    output.line(one_line(&health, door.now()))
                } else {
                    print(&health, output)
                }
            })?;
            output.flush()?;
            shown = essence;
        }
        if args.check && !health.breaches.is_empty() {
            return Ok(Exit::No);
        }
        if !args.watch || health.status.has_ended() {
            return Ok(Exit::Success);
        }
        follower.wait_for_news(version, RECHECK)?;
    }
}

/// Keeps the store up to date with the logs, for a command that stays.
struct Watcher<'a> {
    door: &'a Door,
    follows_logs: bool,
    _collector: Option<Collector>,
}

impl<'a> Watcher<'a> {
    fn new(door: &'a Door, follows_logs: bool) -> Self {
        let _collector = (follows_logs && door.host().is_none())
            .then(|| Collector::start_as(door.setup().clone(), Role::StandIn, drop));
        Self { door, follows_logs, _collector }
    }

    fn wait_for_news(&self, version: i64, at_most: Duration) -> Result<()> {
        let began = Instant::now();
        while self.door.ask(GetVersion::Store)? == version && began.elapsed() < at_most {
            std::thread::sleep(POLL);
        }
        if self.follows_logs && self.door.host().is_some() {
            self.door.run(CatchUp::Events)?;
        }
        Ok(())
    }
}

/// A bare number is seconds.
pub fn read_timeout(typed: &str) -> Result<Duration, String> {
    let seconds = typed.trim().parse().ok().and_then(|it| Duration::try_from_secs_f64(it).ok());
    let span = seconds.or_else(|| humantime::parse_duration(&typed.to_lowercase()).ok());
    span.ok_or_else(|| "write it like 90s, 30m or 2h".into())
}

/// `sb sessions wait`.
pub fn wait(
    globals: &Globals,
    session: String,
    timeout: Option<Duration>,
    output: &mut Output,
) -> Result<Exit> {
    let began = Instant::now();
    let door = globals.caught_up()?;
    let session = door.ask(FindSession(session))?.session_id;
    let follower = Watcher::new(&door, !globals.no_sync);
    loop {
        let version = door.ask(GetVersion::Store)?;
        let health = door.ask(GetHealth::OfExactId(session.clone()))?;
        let left = timeout.map_or(RECHECK, |timeout| timeout.saturating_sub(began.elapsed()));
        if health.has_come_to_rest() || left.is_zero() {
            output.either(&health, |output| print(&health, output))?;
            return Ok(if health.has_come_to_rest() { Exit::Success } else { Exit::No });
        }
        follower.wait_for_news(version, left.min(RECHECK))?;
    }
}

fn one_line(health: &Snapshot, now: crate::Timestamp) -> String {
    let tokens = present::tokens(health.budget.total_tokens);
    let cost = present::session_cost(&health.budget);
    format!(
        "{}  {:<10} {:>3}  {tokens:>5} {cost:>8}  {}",
        present::moment(now, now),
        health.state,
        health.score,
        health.summary
    )
}

fn print(health: &Snapshot, output: &mut Output) -> Result<()> {
    let budget = &health.budget;
    output.line(format!(
        "{}  {}  score {}  ({}, {})",
        health.session_id, health.state, health.score, health.agent, health.control
    ))?;
    health.title.iter().try_for_each(|title| output.line(title))?;
    output.line("")?;
    for flag in &health.risk_flags {
        let evidence = flag.evidence.iter().map(i64::to_string).collect::<Vec<_>>().join(" ");
        output.line(format!(
            "{:<8} -{:<2} {}: {} [seq {evidence}]",
            flag.severity, flag.penalty, flag.code, flag.detail
        ))?;
    }
    for breach in &health.breaches {
        output
            .line(format!("breach       {} ({}): {}", breach.code, breach.action, breach.detail))?;
    }
    output.line(if health.risk_flags.is_empty() { "No flags." } else { "" })?;
    present::gauges(health)
        .iter()
        .try_for_each(|gauge| output.line(format!("{:<9}{}", gauge.name, gauge.words())))?;
    let counts = &budget.tokens;
    if let [Some(input), Some(out), Some(read), Some(written)] = [
        counts.input_tokens,
        counts.output_tokens,
        counts.cache_read_tokens,
        counts.cache_creation_tokens,
    ]
    .map(|count| count.map(grouped))
    {
        output.line(format!(
            "usage    {input} in, {out} out, {read} cache read, {written} cache write"
        ))?;
    }
    output.line(format!(
        "calls    {}, {} failed",
        grouped(budget.tool_calls),
        grouped(budget.failed_tool_calls)
    ))?;
    if !budget.unpriced_models.is_empty() {
        output.line(format!(
            "no price {}; add one under [prices] in the config file",
            budget.unpriced_models.join(", ")
        ))?;
    }
    if let Some(subagents) = present::subagents(health) {
        output.line(format!("with     {subagents}"))?;
    }
    health
        .warnings
        .iter()
        .filter(|warning| warning.source != "health")
        .try_for_each(|warning| output.line(format!("drift    {}", warning.summary)))?;
    output.line("")?;
    output.line(&health.recovery.hint)
}
