//! `sb uninstall`.

use color_eyre::Result;
use color_eyre::eyre::bail;

use super::{Exit, Globals, Output, run_aloud};
use crate::app::door::{PlanRemoval, RemoveAll};

pub fn run(globals: &Globals, is_confirmed: bool, output: &mut Output) -> Result<Exit> {
    let door = globals.door_despite_settings()?;
    let files = door.ask(PlanRemoval)?.files;
    if !is_confirmed && !files.is_empty() {
        if !output.is_json {
            output.line("This stops the daemon, and takes sb out of:")?;
            output.lines(files.iter().map(|file| format!("  {}", file.display())))?;
        }
        if output.is_json
            || !matches!(super::hooks::ask("Go on? [y/N]", output)?.as_deref(), Some("y" | "yes"))
        {
            bail!("nothing was changed; answer y, or pass --yes");
        }
    }
    let removal = run_aloud(&door, RemoveAll)?;
    output.either(&removal, |output| {
        output.lines(
            removal.files.iter().map(|file| format!("Took sb out of {}.", file.display())),
        )?;
        output.lines(removal.problems.iter().map(|problem| format!("Problem: {problem}.")))?;
        output.lines(
            removal
                .problems
                .is_empty()
                .then_some("No hook, status line or service of sb's is left."),
        )?;
        output.line(format!("Your history stays in {}.", door.setup().paths.state_dir.display()))
    })?;
    Ok(if removal.problems.is_empty() { Exit::Success } else { Exit::Error })
}
