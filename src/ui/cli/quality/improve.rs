//! `sb improve`.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Subcommand};
use color_eyre::Result;

use super::figures::cost;
use super::runs::GroupArgs;
use crate::app::door::{DecideFault, Door, GetFault, ListFaults};
use crate::app::quality::Topic;
use crate::app::quality::improve::{Fault, Stance};
use crate::model::text::figures::{counted, duration};
use crate::ui::cli::options::Reason;
use crate::ui::cli::{Exit, Globals, Output};
use crate::ui::present;

#[derive(Subcommand)]
pub enum ImproveCommand {
    /// List what went wrong in more than one session, the costliest first (the default)
    #[command(after_help = "Example: sb improve list --period 30d")]
    List(FaultListArgs),
    /// Show a fault with its evidence
    #[command(after_help = "Example: sb improve show flt_3c")]
    Show { fault: String },
    /// Take a fault on: `sb eval run` then fails if it comes back
    #[command(after_help = "Example: sb improve accept flt_3c --suite evals/nightly.toml")]
    Accept {
        #[command(flatten)]
        decision: DecisionArgs,
        /// Also add the case to this suite
        #[arg(long, value_name = "FILE")]
        suite: Option<PathBuf>,
    },
    /// Hide a fault until it comes back
    #[command(after_help = "Example: sb improve defer flt_3c")]
    Defer(DecisionArgs),
    /// Hide a fault for good
    #[command(after_help = "Example: sb improve reject flt_3c --reason 'grep exits 1 on no match'")]
    Reject(DecisionArgs),
}

#[derive(Args, Default)]
pub struct FaultListArgs {
    /// Every fault, the deferred and rejected ones too
    #[arg(long)]
    all: bool,
    /// Look back only this far, like 30d
    #[arg(long, value_name = "DURATION", value_parser = crate::ui::cli::options::duration)]
    period: Option<Duration>,
    #[command(flatten)]
    group: GroupArgs,
}

#[derive(Args)]
pub struct DecisionArgs {
    fault: String,
    #[command(flatten)]
    reason: Reason,
}

pub fn run(
    globals: &Globals,
    command: Option<ImproveCommand>,
    output: &mut Output,
) -> Result<Exit> {
    let door = &globals.caught_up()?;
    let (stance, args, suite) =
        match command.unwrap_or(ImproveCommand::List(FaultListArgs::default())) {
            ImproveCommand::List(args) => return list(door, args, output),
            ImproveCommand::Show { fault } => {
                let fault = door.ask(GetFault { fault })?;
                return output.either(&fault, |output| print(door, &fault, output));
            }
            ImproveCommand::Accept { decision, suite } => (Stance::Accepted, decision, suite),
            ImproveCommand::Defer(decision) => (Stance::Deferred, decision, None),
            ImproveCommand::Reject(decision) => (Stance::Rejected, decision, None),
        };
    let filed =
        door.run(DecideFault { fault: args.fault, stance, reason: args.reason.text, suite })?;
    let next =
        if stance == Stance::Accepted { " `sb eval run` fails if it comes back." } else { "" };
    output
        .either(&filed, |output| output.line(format!("{} is {stance}.{next}", filed.body.fault_id)))
}

fn standing(fault: &Fault) -> String {
    match fault.came_back {
        0 => fault.status.to_string(),
        times => format!("{}, back {}", fault.status, counted(times as u64, "time")),
    }
}

fn price(fault: &Fault) -> String {
    match fault.approval_wait_ms {
        0 => cost(&fault.cost, fault.has_unpriced),
        millis => format!("{} held", duration(millis)),
    }
}

fn list(door: &Door, args: FaultListArgs, output: &mut Output) -> Result<Exit> {
    let mut faults = door.ask(ListFaults { filter: args.group.over(args.period) })?;
    faults.retain(|fault| args.all || fault.needs_attention());
    super::secondbrain::list(door, Topic::Improvements, ("faults", &faults), output, |output| {
        if faults.is_empty() {
            return output.line("Nothing has gone wrong in more than one session.");
        }
        let most = if args.all { usize::MAX } else { super::LISTED as usize };
        // What was accepted stays in view however cheap it is, since it may come back.
        let shown = faults
            .iter()
            .enumerate()
            .filter(|(at, fault)| *at < most || fault.status != Stance::Open);
        let rows: Vec<_> = shown
            .map(|(_, it)| {
                let [sessions, times] = [it.sessions, it.times].map(|count| count.to_string());
                vec![
                    it.fault_id.clone(),
                    standing(it),
                    price(it),
                    sessions,
                    times,
                    it.kind.to_string(),
                    it.subject.clone(),
                ]
            })
            .collect();
        let more = faults.len() - rows.len();
        output.table(&["FAULT", "STATUS", "COST>", "SESSIONS>", "TIMES>", "KIND", "WHAT"], rows)?;
        if more > 0 {
            output.line(format!("… and {more} more; --all lists them."))
        } else {
            Ok(())
        }
    })
}

fn print(door: &Door, fault: &Fault, output: &mut Output) -> Result<()> {
    let times = counted(fault.times as u64, "time");
    let sessions = counted(fault.sessions as u64, "session");
    output.line(format!("{}  {}: {}", fault.fault_id, fault.kind, fault.subject))?;
    output.line(format!(
        "Seen {times} in {sessions}. Cost: {}. Status: {}.",
        price(fault),
        standing(fault)
    ))?;
    if let Some(decision) = &fault.decision {
        let when = present::moment(decision.created_at, door.now());
        let reason = decision.body.reason.as_deref();
        output.line(format!(
            "Decided by {}, {when}. {}",
            decision.body.by,
            reason.unwrap_or_default()
        ))?;
    }
    let rows: Vec<_> = fault
        .evidence
        .iter()
        .map(|it| {
            vec![present::moment(it.at, door.now()), output.id(&it.session_id), it.seq.to_string()]
        })
        .collect();
    output.table(&["WHEN", "SESSION", "EVENT>"], rows)?;
    output.line("`sb health SESSION --at EVENT` shows a session at that moment.")
}
