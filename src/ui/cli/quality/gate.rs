//! What `sb quality gate` and `sb traces gate` share.

use std::time::Duration;

use clap::Args;
use color_eyre::Result;

use super::figures::read_percent;
use crate::app::door::Filed;
use crate::app::quality::gate::{TurnLimits, Verdict};
use crate::model::text::figures::counted;
use crate::ui::cli::options::duration;
use crate::ui::cli::{Exit, Output};

#[derive(Args)]
pub struct TurnArgs {
    /// With fewer ended turns, a person must decide
    #[arg(long, value_name = "N", default_value_t = 5)]
    min_turns: u64,
    /// Block when this share of turns failed
    #[arg(long, value_name = "PCT", default_value_t = 20.0, value_parser = read_percent)]
    max_failed_pct: f64,
    /// Block when the slowest 5% of turns take this long, like 90s
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    max_p95: Option<Duration>,
    /// Exit 3 for DEGRADE too
    #[arg(long)]
    strict: bool,
}

impl TurnArgs {
    pub fn limits(&self) -> TurnLimits {
        TurnLimits {
            min_turns: self.min_turns,
            max_failed_pct: self.max_failed_pct,
            max_p95: self.max_p95,
            is_strict: self.strict,
        }
    }
}

pub fn print(filed: &Filed<Verdict>, output: &mut Output) -> Result<Exit> {
    let verdict = &filed.body;
    output.either(filed, |output| {
        output.line(format!("{} on {}", verdict.gate, counted(verdict.turns, "turn")))?;
        verdict.reasons.iter().try_for_each(|reason| output.line(format!("  {reason}")))
    })?;
    Ok(if verdict.passes { Exit::Success } else { Exit::No })
}
