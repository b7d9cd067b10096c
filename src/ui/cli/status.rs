//! `sb status`.

use color_eyre::Result;

use super::{Exit, Globals, Output};
use crate::app::door::{CatchUp, GetGlance};
use crate::ui::present;

pub fn run(globals: &Globals, is_ascii: bool, output: &mut Output) -> Result<Exit> {
    let glance = globals.gather(&GetGlance, CatchUp::Events, output)?;
    let is_ascii = is_ascii || globals.machines()?.setup.config.ascii;
    let counts = present::counts(&glance).into_iter().filter(|(_, count, _)| *count > 0);
    let counts = counts.map(|(glyph, count, word)| {
        if is_ascii { format!("{count} {word}") } else { format!("{glyph} {count} {word}") }
    });
    let off = (!glance.enforcing).then(|| "sb is off".to_owned());
    let parts: Vec<_> = off
        .into_iter()
        .chain(counts)
        .chain(present::spending(&glance))
        .chain(output.shortfall())
        .collect();
    output.either(&glance, |output| output.line(parts.join(if is_ascii { " | " } else { " · " })))
}
