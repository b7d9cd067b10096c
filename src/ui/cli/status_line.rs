//! `sb statusline`. Whatever goes wrong, the user's own line is still shown.

use std::io::{Read, Write};
use std::process::{Command, Stdio};

use color_eyre::Result;

use super::{Exit, Globals, Output};
use crate::app::door::{ReportStatus, StatusLine};
use crate::model::event::Timestamp;
use crate::model::health::{Severity, Standing};
use crate::model::text::figures::dollars;
use crate::ui::present;

const LARGEST_INPUT: u64 = 1 << 20;

pub fn run(globals: &Globals, beside: Option<&str>, output: &mut Output) -> Result<Exit> {
    let mut input = Vec::new();
    std::io::stdin().take(LARGEST_INPUT).read_to_end(&mut input)?;
    let (ours, theirs) = std::thread::scope(|scope| {
        let theirs = beside.map(|line| scope.spawn(|| output_of(line, &input)));
        (report(globals, &input), theirs.and_then(|running| running.join().ok()?.ok()))
    });
    // Its colours and links are the user's own, so it is passed on as it is.
    if let Some(theirs) = theirs.filter(|it| !it.trim_ascii().is_empty() && !output.is_json) {
        std::io::stdout().write_all(&[theirs.trim_ascii_end(), b"\n"].concat())?;
    }
    match ours {
        Ok((status, now)) => output.either(&status, |output| output.line(line(&status, now))),
        Err(error) if output.is_json => Err(error),
        // The agent shows nothing of a command that fails.
        Err(error) => output.line(format!("sb: {error}")).map(|()| Exit::Success),
    }
}

fn report(globals: &Globals, input: &[u8]) -> Result<(StatusLine, Timestamp)> {
    let input = serde_json::from_slice(input)
        .map_err(|_| crate::Error::Invalid("the input is not JSON".into()))?;
    let door = globals.door()?;
    Ok((door.run(ReportStatus(input))?, door.now()))
}

fn output_of(line: &str, input: &[u8]) -> std::io::Result<Vec<u8>> {
    let mut child = Command::new("sh")
        .args(["-c", line])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    // Many a line never reads its input.
    let _ = child.stdin.take().map(|mut stdin| stdin.write_all(input));
    Ok(child.wait_with_output()?.stdout)
}

fn line(status: &StatusLine, now: Timestamp) -> String {
    let health = status.health.as_ref();
    let mut parts = Vec::new();
    if let Some(health) = health {
        if matches!(
            health.state,
            Standing::Held | Standing::Holding | Standing::Paused | Standing::Pausing
        ) {
            parts.push(format!("{} {}: see `sb`", present::glyph(health.state), health.state));
        } else if let Some(flag) =
            health.risk_flags.iter().find(|flag| flag.severity > Severity::Info)
        {
            parts.push(format!("▲ {}", flag.label));
        }
    }
    parts.extend(
        status.cost_usd.map(dollars).or(health.map(|it| present::session_cost(&it.budget))),
    );
    let context = status.context_percent.or(health.and_then(|it| it.budget.context_usage_pct));
    parts.extend(context.map(|percent| format!("context {percent:.0}%")));
    parts.extend(status.quotas.iter().map(|it| present::allowance(it, now)));
    parts.extend(
        (status.others_held > 0).then(|| format!("◆ {} held elsewhere", status.others_held)),
    );
    format!("sb {}", parts.join(" · ")).trim_end().to_owned()
}
