//! `sb sessions merge` and `sb sessions discard`.

use clap::Subcommand;
use color_eyre::Result;

use super::review::agree;
use super::{Exit, Globals, Output};
use crate::app::door::{DiscardWorktree, MergeWorktree, PlanDiscard, PlanMerge};
use crate::app::worktree::{MergeOptions, Merging};
use crate::ui::present::worktree as words;

#[derive(Subcommand)]
pub enum WorktreeCommand {
    /// Bring a run's own worktree into the branch that it started from. Exit 3 on a conflict, with nothing changed
    #[command(after_help = "Example: sb sessions merge night")]
    Merge {
        session: String,
        /// Into this branch instead
        #[arg(long, value_name = "BRANCH")]
        into: Option<String>,
        /// For the commits that the merge makes [default: the run's task]
        #[arg(long, short, value_name = "TEXT")]
        message: Option<String>,
        /// Do not ask
        #[arg(long, short)]
        yes: bool,
    },
    /// Remove a run's own worktree and branch. Its work can be restored
    #[command(after_help = "Example: sb sessions discard night")]
    Discard {
        session: String,
        /// Do not ask
        #[arg(long, short)]
        yes: bool,
    },
}

pub fn run(globals: &Globals, command: WorktreeCommand, output: &mut Output) -> Result<Exit> {
    let door = globals.caught_up()?;
    let mut fingerprint = None;
    match command {
        WorktreeCommand::Merge { mut session, into, message, yes } => {
            let options = MergeOptions { into, message };
            if !yes {
                let shown = door.ask(PlanMerge(session, options.clone()))?;
                if words::obstacle(&shown).is_some() {
                    return report(&shown, false, output);
                }
                agree(&words::merge_plan(&shown), &words::merge_question(&shown), output)?;
                session = shown.session_id;
                fingerprint = Some(shown.fingerprint);
            }
            report(&door.run(MergeWorktree { session, options, fingerprint })?, yes, output)
        }
        WorktreeCommand::Discard { mut session, yes } => {
            if !yes {
                let shown = door.ask(PlanDiscard(session))?;
                agree(&[words::discard_plan(&shown)], &words::discard_question(&shown), output)?;
                session = shown.session_id;
                fingerprint = Some(shown.fingerprint);
            }
            let done = door.run(DiscardWorktree { session, fingerprint })?;
            output.either(&done, |output| output.line(words::discarded(&done)))
        }
    }
}

fn report(merging: &Merging, shows_plan: bool, output: &mut Output) -> Result<Exit> {
    output.either(merging, |output| {
        if shows_plan && merging.merged_as.is_some() {
            output.lines(words::merge_plan(merging))?;
        }
        output.line(words::merged(merging))?;
        if merging.merged_as.is_none() {
            return Ok(());
        }
        let id = output.id(&merging.session_id);
        output.line(format!("To remove the worktree: sb sessions discard {id}"))
    })?;
    Ok(if merging.is_blocked() { Exit::No } else { Exit::Success })
}
