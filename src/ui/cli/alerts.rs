//! `sb alerts`.

use clap::Subcommand;
use color_eyre::Result;
use serde_json::json;

use super::{Exit, Globals, Output};
use crate::app::alerts::trial::ChannelOutcome;
use crate::app::door::{DeliverAlerts, Door, SuggestTopic, TestAlerts};

#[derive(Subcommand)]
pub enum AlertsCommand {
    /// Say how to get alerts on a phone, with a topic that cannot be guessed (the default)
    #[command(after_help = "Example: sb alerts setup")]
    Setup,
    /// Send a test to every channel. Exits 1 if one that you set up fails
    #[command(after_help = "Example: sb alerts test")]
    Test,
    /// Retry alerts and take the phone's replies. sb runs this, not you
    #[command(hide = true, after_help = "Example: sb alerts deliver")]
    Deliver,
}

pub fn run(globals: &Globals, command: Option<AlertsCommand>, output: &mut Output) -> Result<Exit> {
    let door = globals.door()?;
    match command.unwrap_or(AlertsCommand::Setup) {
        AlertsCommand::Setup => {
            let topic = door.ask(SuggestTopic)?;
            let json = json!({"ntfy": topic, "config_file": door.setup().paths.config_file.to_string_lossy()});
            output.either(&json, |output| print_steps(&door, &topic, output))
        }
        AlertsCommand::Test => {
            let trials = door.run(TestAlerts)?;
            output.list("channels", &trials, |output| {
                let rows = trials
                    .iter()
                    .map(|it| vec![it.channel.clone(), it.outcome.to_string(), it.detail.clone()]);
                output.table(&["CHANNEL", "RESULT", "NOTE"], rows)?;
                if door.setup().config.alerts.ntfy.is_some() {
                    return Ok(());
                }
                output.line("")?;
                print_steps(&door, &door.ask(SuggestTopic)?, output)
            })?;
            Ok(if trials.iter().any(|it| it.outcome == ChannelOutcome::Failed) {
                Exit::Error
            } else {
                Exit::Success
            })
        }
        AlertsCommand::Deliver => Ok(door.run(DeliverAlerts).map(|()| Exit::Success)?),
    }
}

fn print_steps(door: &Door, topic: &str, output: &mut Output) -> Result<()> {
    output.lines([
        "To decide from a phone, subscribe to this topic in the ntfy app, and name it in",
        &format!("{}:", door.setup().paths.config_file.display()),
        "",
        "  [alerts]",
        &format!("  ntfy = \"{topic}\""),
        "",
        "Keep it secret: whoever can read the topic can approve and deny. `sb alerts test` tries it.",
    ])
}
