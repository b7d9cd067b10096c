//! The `sb sessions` commands that act on a session.

use clap::{Args, Subcommand};
use color_eyre::Result;

use super::limits::LimitFlags;
use super::options::Reason;
use super::{Exit, Globals, Output};
use crate::app::door::{
    Cancel, CatchUp, Command, Door, MakeBranch, MakeCheckpoint, Pause, PauseAll, Resume, ResumeAll,
    SendMessage, TakeBackMessage,
};
use crate::model::health::Snapshot;
use crate::model::text::figures::counted;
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
        limits: LimitFlags,
    },
    /// Give the agent a message. A held one goes on with it, in place of the call that waits
    #[command(after_help = "Example: sb sessions send last 'Try the other library'")]
    Send {
        session: String,
        #[arg(allow_hyphen_values = true)]
        text: String,
    },
    /// Take back the latest message that is still queued
    #[command(after_help = "Example: sb sessions unsend last")]
    Unsend { session: String },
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
        #[arg(long, value_name = "SEQ")]
        from: Option<i64>,
        /// Start it in the background with this prompt, instead of printing its command
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
        prompt: Option<String>,
    },
}

#[derive(Args)]
#[group(required = true, multiple = false)]
pub struct Which {
    pub session: Option<String>,
    /// Every session that it applies to, on every machine
    #[arg(long)]
    all: bool,
}

pub fn run(globals: &Globals, command: SteerCommand, output: &mut Output) -> Result<Exit> {
    let door = &globals.caught_up()?;
    match command {
        SteerCommand::Pause { which: Which { session: None, .. }, reason } => {
            everywhere(globals, door, "Paused", &PauseAll { reason: reason.text }, output)
        }
        SteerCommand::Resume { which: Which { session: None, .. }, reason, .. } => {
            everywhere(globals, door, "Resumed", &ResumeAll { reason: reason.text }, output)
        }
        SteerCommand::Pause { which: Which { session: Some(session), .. }, reason } => {
            confirm(&door.run(Pause { session, reason: reason.text })?, None, output)
        }
        SteerCommand::Resume {
            which: Which { session: Some(session), .. },
            reason,
            prompt,
            no_start,
            limits,
        } => {
            let resume = Resume {
                session,
                reason: reason.text,
                limits: limits.0,
                prompt,
                stays_down: no_start,
            };
            let resumed = door.run(resume)?;
            confirm(&resumed.health, resumed.started, output)
        }
        SteerCommand::Send { session, text } => {
            let sent = door.run(SendMessage { session, text })?;
            output.either(&sent, |output| {
                output.line(format!("The message is {}. {}", sent.state, sent.detail))
            })
        }
        SteerCommand::Unsend { session } => {
            let text = door.run(TakeBackMessage(session))?;
            let json = serde_json::json!({"state": "withdrawn", "text": text});
            output.either(&json, |output| output.line(format!("Took back: {text}")))
        }
        SteerCommand::Cancel { session, reason } => {
            confirm(&door.run(Cancel { session, reason: reason.text })?, None, output)
        }
        SteerCommand::Checkpoint { session, note } => {
            let made = door.run(MakeCheckpoint { session, note })?;
            output.either(&made.0, |output| output.line(present::checkpointed(&made)))
        }
        SteerCommand::Branch { session, from, prompt } => {
            let branch = door.run(MakeBranch { session, from, prompt })?;
            output.either(&branch, |output| output.lines(present::branched(&branch)))
        }
    }
}

/// On every machine, or on the one that `--host` names. It fails if one could not be reached.
fn everywhere<C>(
    globals: &Globals,
    door: &Door,
    verb: &str,
    command: &C,
    output: &mut Output,
) -> Result<Exit>
where
    C: Command<Answer = Vec<String>> + Clone + Send + 'static,
{
    let mut ids = door.run(command.clone())?;
    if globals.host.is_none() {
        let (answers, missing) = globals.machines()?.run_on_others(command, CatchUp::Events);
        for (host, theirs) in answers {
            ids.extend(theirs.iter().map(|id| format!("{host}:{id}")));
        }
        output.missing = missing;
    }
    let is_whole = output.missing.is_empty();
    output.list("sessions", &ids, |output| {
        output.line(format!("{verb} {}. {}", counted(ids.len() as u64, "session"), ids.join(" ")))
    })?;
    Ok(if is_whole { Exit::Success } else { Exit::Of(1) })
}

fn confirm(health: &Snapshot, started: Option<String>, output: &mut Output) -> Result<Exit> {
    output.either(health, |output| {
        output
            .line(started.map_or_else(|| present::standing(health), |it| format!("Started: {it}")))
    })
}
