//! `sb status`.

use color_eyre::Result;

use super::{Exit, Globals, Output};
use crate::app::inspect::{self, Roster};
use crate::ui::present;

pub fn run(globals: &Globals, is_ascii: bool, output: &mut Output) -> Result<Exit> {
    let context = globals.caught_up()?;
    let sessions = Roster::default().watch(&context, Roster::USUAL, context.store.live_sessions(None)?)?;
    let glance = inspect::glance(&context, &sessions)?;
    let is_ascii = is_ascii || context.setup.config.ascii;
    let counts = present::counts(&glance).into_iter().filter(|(_, count, _)| *count > 0);
    let counts = counts.map(
        |(glyph, count, word)| if is_ascii { format!("{count} {word}") } else { format!("{glyph} {count} {word}") },
    );
    let off = (!glance.enforcing).then(|| "sb is off".to_owned());
    let parts: Vec<_> = off.into_iter().chain(counts).chain(present::spending(&glance)).collect();
    output.either(&glance, |output| output.line(parts.join(if is_ascii { " | " } else { " · " })))
}
