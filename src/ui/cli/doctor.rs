//! `sb doctor`: each check's findings, with their fixes.

use color_eyre::Result;

use super::{Exit, Globals, Output, run_aloud};
use crate::app::door::Examine;
use crate::app::inspect::{Finding, Level};

/// `--json` has them all.
const MOST_SHOWN: usize = 20;

pub fn run(globals: &Globals, rebuilds: bool, output: &mut Output) -> Result<Exit> {
    let findings = run_aloud(&globals.door()?, Examine { rebuilds, reads_logs: !globals.no_sync })?;
    output.list("findings", &findings, |output| {
        findings.chunk_by(|a, b| a.check == b.check).try_for_each(|findings| show(findings, output))
    })?;
    Ok(if findings.iter().any(|finding| finding.level == Level::Error) {
        Exit::No
    } else {
        Exit::Success
    })
}

fn show(findings: &[Finding], output: &mut Output) -> Result<()> {
    output.line(findings[0].check.as_str())?;
    let shown = &findings[..findings.len().min(MOST_SHOWN)];
    for alike in shown.chunk_by(|a, b| a.fix == b.fix) {
        alike.iter().try_for_each(|finding| {
            output.line(format!("  {:<8} {}", finding.level, finding.message))
        })?;
        alike[0].fix.iter().try_for_each(|fix| output.line(format!("           fix: {fix}")))?;
    }
    match findings.len() - shown.len() {
        0 => Ok(()),
        more => output.line(format!("  and {more} more, which --json lists")),
    }
}
