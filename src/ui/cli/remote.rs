//! `sb remote`.

use clap::Subcommand;
use color_eyre::Result;
use serde_json::json;

use super::{Exit, Globals, Output};
use crate::app::door::{AddRemote, RemoteStatus, RemoveRemote};
use crate::app::remote::{Remote, Way};
use crate::model::text::shell_line;

#[derive(Subcommand)]
pub enum RemoteCommand {
    /// Show another machine's sessions here, through ssh or any command that runs sb there
    #[command(
        after_help = "Examples: sb remote add box me@box.example\n          sb remote add dev -- docker exec -i dev sb"
    )]
    Add {
        name: String,
        /// What you would give ssh
        #[arg(required_unless_present = "command", conflicts_with = "command")]
        destination: Option<String>,
        #[arg(last = true, value_name = "COMMAND")]
        command: Vec<String>,
    },
    /// List them, and try each (the default)
    #[command(after_help = "Example: sb remote list")]
    List,
    /// Forget one. Nothing on it changes
    #[command(after_help = "Example: sb remote remove box")]
    Remove { name: String },
    /// Answer another machine on standard input and output. Its sb runs this, not you
    #[command(hide = true, after_help = "Example: sb remote serve")]
    Serve,
}

pub fn run(globals: &Globals, command: Option<RemoteCommand>, output: &mut Output) -> Result<Exit> {
    match command.unwrap_or(RemoteCommand::List) {
        RemoteCommand::Add { name, destination, command } => {
            let way = destination.map_or(Way::Command(command), Way::Destination);
            globals.door()?.run(AddRemote(Remote { name: name.clone(), way }))?;
            let status = globals.machines()?.statuses(Some(&name)).pop();
            let has_phone = globals.setup()?.config.alerts.ntfy.is_some();
            output.either(&status, |output| {
                match status.as_ref().and_then(|it| it.reason.as_ref()) {
                    Some(reason) => output.line(format!("Added {name}, but {reason}")),
                    None => output.line(format!(
                        "Added {name}. Its sessions now show here, as {name}:SESSION."
                    )),
                }?;
                if has_phone {
                    output.line(format!(
                        "{name} sends its own alerts. For its holds to reach your phone, copy the [alerts] section \
                         (with `ntfy`) from your config file to the one there, and run `sb alerts test` there."
                    ))?;
                }
                Ok(())
            })
        }
        RemoteCommand::List => {
            let statuses = globals.machines()?.statuses(None);
            output.list("remotes", &statuses, |output| match statuses.is_empty() {
                true => {
                    output.line("No other machine yet. To add one: sb remote add NAME DESTINATION")
                }
                false => {
                    output.table(&["NAME", "STATUS", "THROUGH", "WHY"], statuses.iter().map(row))
                }
            })
        }
        RemoteCommand::Remove { name } => {
            globals.door()?.run(RemoveRemote(name.clone()))?;
            output
                .either(&json!({"removed": name}), |output| output.line(format!("Removed {name}.")))
        }
        RemoteCommand::Serve => {
            Ok(crate::ui::peer::serve(&globals.setup()?).map(|()| Exit::Success)?)
        }
    }
}

fn row(it: &RemoteStatus) -> Vec<String> {
    let through = match &it.remote.way {
        Way::Destination(destination) => format!("ssh {destination}"),
        Way::Command(words) => shell_line(None, words),
    };
    vec![
        it.remote.name.clone(),
        it.status.to_string(),
        through,
        it.reason.clone().unwrap_or_default(),
    ]
}
