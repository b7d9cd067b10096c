//! `sb trace` and `sb traces`.

use clap::Subcommand;
use color_eyre::Result;

use super::quality::gate;
use super::{Exit, Globals, Output};
use crate::app::door::{GetTrace, Judge, ListTraces};
use crate::model::text::figures::duration;
use crate::model::text::fit;
use crate::ui::present;

#[derive(Subcommand)]
pub enum TracesCommand {
    /// List turns, the newest first
    #[command(after_help = "Example: sb traces list --session last")]
    List {
        /// Only this session's
        #[arg(long, value_name = "SESSION")]
        session: Option<String>,
        /// Every turn, not just the latest
        #[arg(long)]
        all: bool,
        /// How many of the latest to list
        #[arg(long, value_name = "N", default_value_t = 50)]
        limit: usize,
    },
    /// The same as `sb trace`
    #[command(after_help = "Example: sb traces show tr_9c")]
    Show { id: String },
    /// Judge the latest turns for CI, and record the verdict. Exits 3 for BLOCK, or for HITL when there are too few
    #[command(after_help = "Example: sb traces gate --limit 100 --max-failed-pct 10")]
    Gate {
        /// How many of the latest to judge
        #[arg(long, value_name = "N", default_value_t = 50)]
        limit: usize,
        #[command(flatten)]
        turns: gate::TurnArgs,
    },
}

pub fn run(globals: &Globals, command: TracesCommand, output: &mut Output) -> Result<Exit> {
    let (session, limit) = match command {
        TracesCommand::Show { id } => return show(globals, &id, output),
        TracesCommand::Gate { limit, turns } => {
            return gate::print(
                &globals
                    .caught_up()?
                    .run(Judge::Turns { latest: limit, limits: turns.limits() })?,
                output,
            );
        }
        TracesCommand::List { session, all, limit } => (session, (!all).then_some(limit)),
    };
    let door = globals.caught_up()?;
    let traces = door.ask(ListTraces { session, limit })?;
    output.list("traces", &traces, |output| {
        if traces.is_empty() {
            return output.line("No turns yet.");
        }
        let rows: Vec<_> = traces
            .iter()
            .map(|trace| {
                vec![
                    trace.trace_id.clone(),
                    output.id(&trace.session_id),
                    trace.status.to_string(),
                    present::moment(trace.started_at, door.now()),
                    duration(trace.latency_ms),
                    trace.tool_call_count.to_string(),
                    present::cost(trace.cost_usd, trace.cost_is_estimate),
                    fit(trace.request.as_deref().unwrap_or_default(), 60).into_owned(),
                ]
            })
            .collect();
        output.table(
            &["TRACE", "SESSION", "STATUS", "STARTED", "TOOK>", "CALLS>", "COST>", "REQUEST"],
            rows,
        )
    })
}

pub fn show(globals: &Globals, id: &str, output: &mut Output) -> Result<Exit> {
    let door = globals.caught_up_with_bodies()?;
    let trace = door.ask(GetTrace(id.into()))?;
    output.either(&trace, |output| {
        let line = &trace.line;
        output.line(format!(
            "{}  session {}  started {}",
            line.trace_id,
            line.session_id,
            present::moment(line.started_at, door.now())
        ))?;
        output.sections(&present::trace(&trace, door.now()))
    })
}
