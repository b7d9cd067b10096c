//! `sb sessions handover`.

use std::process::Command;

use clap::Args;
use color_eyre::Result;
use color_eyre::eyre::ensure;

use super::limits::LimitFlags;
use super::{Exit, Globals, Output};
use crate::app::door::{GetBrief, HandOver};
use crate::os::system::read_text;
use crate::ui::present;

#[derive(Args)]
pub struct HandoverArgs {
    pub session: String,
    /// The agent that takes over, such as codex [default: the same]
    #[arg(long)]
    agent: Option<String>,
    /// Only print the brief
    #[arg(long)]
    print: bool,
    /// Open the brief in your editor first. An empty one starts nothing
    #[arg(long, conflicts_with = "print")]
    edit: bool,
    /// More words for the agent's command, such as its permissions
    #[arg(last = true, value_name = "ARG")]
    arguments: Vec<String>,
    #[command(flatten)]
    limits: LimitFlags,
}

fn edited(editor: &str, brief: &str) -> Result<String> {
    let file = tempfile::Builder::new().prefix("brief").suffix(".md").tempfile()?;
    std::fs::write(&file, brief)?;
    let line = format!("{editor} \"$1\"");
    let status = Command::new("/bin/sh").args(["-c", &line, "sh"]).arg(file.path()).status()?;
    ensure!(status.success(), "`{editor}` ended with {status}, so nothing was started");
    Ok(read_text(file.path())?.unwrap_or_default())
}

pub fn run(globals: &Globals, args: HandoverArgs, output: &mut Output) -> Result<Exit> {
    let door = globals.caught_up_with_bodies()?;
    let made = door.ask(GetBrief(args.session))?;
    if args.print {
        return output.either(&made, |output| output.lines(made.brief.lines()));
    }
    let mut brief = made.brief;
    if args.edit {
        brief = edited(door.setup().environment.editor(), &brief)?;
    }
    let done = door.run(HandOver {
        session: made.session_id,
        agent: args.agent,
        brief,
        limits: args.limits.0,
        arguments: args.arguments,
    })?;
    output.either(&done, |output| output.line(present::handed_over(&done)))
}
