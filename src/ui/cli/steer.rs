//! The `sb sessions` commands that act on a session.

use clap::{Args, Subcommand};
use color_eyre::Result;

use super::args::Reason;
use super::limits::Limits;
use super::{Exit, Globals, Output, find_root};
use crate::app::context::Context;
use crate::app::control::{self, Actor, Resumption};
use crate::app::inspect;
use crate::model::text::figures::counted;
use crate::store::SessionKey;
use crate::ui::present;

#[derive(Subcommand)]
pub enum SteerCommand {
    /// Stop a session at its next gate, or freeze it under `sb run`
    #[command(after_help = "Example: sb sessions pause last --reason 'wrong branch'")]
    Pause {
        #[command(flatten)]
        which: Which,
        #[command(flatten)]
        reason: Reason,
    },
    /// Let a session go on, forgiving like an approval. An unattended agent that has exited is started again
    #[command(after_help = "Example: sb sessions resume last --max-total-tokens 2M")]
    Resume {
        #[command(flatten)]
        which: Which,
        #[command(flatten)]
        reason: Reason,
        /// Start an agent that has exited with this prompt
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true, conflicts_with = "all")]
        prompt: Option<String>,
        /// Open the gate, and start nothing
        #[arg(long, conflicts_with = "prompt")]
        no_start: bool,
        #[command(flatten)]
        limits: Limits,
    },
    /// End a run
    #[command(after_help = "Example: sb sessions cancel last")]
    Cancel {
        session: String,
        #[command(flatten)]
        reason: Reason,
    },
    /// Record where a session stands, with a snapshot of its git working tree
    #[command(after_help = "Example: sb sessions checkpoint last --note 'tests pass'")]
    Checkpoint {
        session: String,
        /// What to call it
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
        note: Option<String>,
    },
    /// Make a linked session from a checkpoint, in a new worktree, through the agent's own fork
    #[command(after_help = "Example: sb sessions branch last --prompt 'Try it without the cache'")]
    Branch {
        session: String,
        /// The checkpoint at or before this event. By default a new one is made
        #[arg(long, value_name = "SEQ", alias = "from-checkpoint")]
        from: Option<i64>,
        /// Start it in the background with this prompt, instead of printing its command
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true, alias = "goal")]
        prompt: Option<String>,
    },
}

#[derive(Args)]
#[group(required = true, multiple = false)]
pub struct Which {
    session: Option<String>,
    /// Every session that it applies to
    #[arg(long)]
    all: bool,
}

pub fn run(globals: &Globals, command: SteerCommand, output: &mut Output) -> Result<Exit> {
    let context = &globals.caught_up()?;
    let (actor, key) = (&Actor::operator(context, "cli"), |typed: &str| find_root(context, typed).map(|row| row.key));
    match command {
        SteerCommand::Pause { which: Which { session: None, .. }, reason } => {
            several("Paused", &control::pause_all(context, actor, reason.text.as_deref())?, output)
        }
        SteerCommand::Resume { which: Which { session: None, .. }, reason, .. } => {
            several("Resumed", &control::resume_all(context, actor, reason.text.as_deref())?, output)
        }
        SteerCommand::Pause { which: Which { session: Some(session), .. }, reason } => {
            control::pause(context, key(&session)?, actor, reason.text.as_deref())?;
            confirm(context, key(&session)?, None, output)
        }
        SteerCommand::Resume { which: Which { session: Some(session), .. }, reason, prompt, no_start, limits } => {
            let wish = Resumption {
                reason: reason.text.as_deref(),
                limits: limits.0,
                prompt: prompt.as_deref(),
                stays_down: no_start,
            };
            let resumed = control::resume(context, key(&session)?, actor, &wish)?;
            confirm(context, key(&session)?, resumed.started, output)
        }
        SteerCommand::Cancel { session, reason } => {
            control::cancel(context, key(&session)?, actor, reason.text.as_deref())?;
            confirm(context, key(&session)?, None, output)
        }
        SteerCommand::Checkpoint { session, note } => {
            let made = control::checkpoint(context, key(&session)?, actor, note.as_deref())?;
            output.either(&made, |output| output.line(present::checkpointed(&made)))
        }
        SteerCommand::Branch { session, from, prompt } => {
            let branch = control::branch(context, key(&session)?, actor, from, prompt.as_deref())?;
            output.either(&branch, |output| present::branched(&branch).iter().try_for_each(|line| output.line(line)))
        }
    }
}

fn several(verb: &str, ids: &[String], output: &mut Output) -> Result<Exit> {
    output.list("sessions", ids, |output| {
        output.line(format!("{verb} {}. {}", counted(ids.len() as u64, "session"), ids.join(" ")))
    })
}

fn confirm(context: &Context, session: SessionKey, started: Option<String>, output: &mut Output) -> Result<Exit> {
    let health = inspect::health(context, session)?;
    output.either(&health, |output| {
        output.line(started.map_or_else(|| present::standing(&health), |it| format!("Started: {it}")))
    })
}
