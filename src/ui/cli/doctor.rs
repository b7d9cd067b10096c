//! `sb doctor`: what is wrong first, each with its fix, and then what is in order.

use std::cmp::Reverse;

use color_eyre::Result;

use super::{Exit, Globals, Output, run_aloud};
use crate::app::door::Examine;
use crate::app::inspect::{Finding, Level};
use crate::model::text::figures::counted;

/// Of one check and level. `--json` has them all.
const MOST_SHOWN: usize = 20;

pub fn run(
    globals: &Globals,
    rebuilds: bool,
    is_thorough: bool,
    output: &mut Output,
) -> Result<Exit> {
    let findings = run_aloud(
        &globals.door()?,
        Examine { is_thorough, rebuilds, reads_logs: !globals.no_sync },
    )?;
    output.list("findings", &findings, |output| print(&findings, output))?;
    let has_error = findings.iter().any(|finding| finding.level == Level::Error);
    Ok(if has_error { Exit::No } else { Exit::Success })
}

fn print(findings: &[Finding], output: &mut Output) -> Result<()> {
    let count = |level| findings.iter().filter(|it| it.level == level).count() as u64;
    output.line(match (count(Level::Error), count(Level::Warning)) {
        (0, 0) => "Nothing is wrong.".to_owned(),
        (0, warnings) => format!("{}.", counted(warnings, "warning")),
        (errors, 0) => format!("{}.", counted(errors, "error")),
        (errors, warnings) => {
            format!("{} and {}.", counted(errors, "error"), counted(warnings, "warning"))
        }
    })?;
    let mut listed: Vec<_> = findings.iter().filter(|it| it.absent_agent().is_none()).collect();
    listed.sort_by_key(|it| Reverse(it.level));
    for of_level in listed.chunk_by(|a, b| a.level == b.level) {
        output.line("")?;
        for alike in of_level.chunk_by(|a, b| a.check == b.check) {
            print_check(alike, output)?;
        }
    }
    let absent: Vec<_> = findings.iter().filter_map(Finding::absent_agent).collect();
    if absent.is_empty() {
        return Ok(());
    }
    output.lines([
        String::new(),
        format!("No logs of {}.", absent.join(", ")),
        "`sb paths` shows where sb looks, and `sb import PATH` reads them from elsewhere.".into(),
    ])
}

fn print_check(findings: &[&Finding], output: &mut Output) -> Result<()> {
    let shown = &findings[..findings.len().min(MOST_SHOWN)];
    for alike in shown.chunk_by(|a, b| a.fix == b.fix) {
        for it in alike {
            output.line(format!("{:<8} {:<8} {}", it.level, it.check, it.message))?;
        }
        if let Some(fix) = &alike[0].fix {
            output.line(format!("{:18}fix: {fix}", ""))?;
        }
    }
    match findings.len() - shown.len() {
        0 => Ok(()),
        more => output.line(format!("{:18}and {more} more, which --json lists", "")),
    }
}

impl Finding {
    /// The agent of which it says only that no log was found.
    fn absent_agent(&self) -> Option<&str> {
        let (agent, _) = self.message.split_once(": no logs at ")?;
        (self.level == Level::Note).then_some(agent)
    }
}
