//! Arguments that several commands share.

use std::time::Duration;

use clap::Args;

#[derive(Args)]
pub struct Reason {
    /// Why, for the audit trail
    #[arg(long = "reason", value_name = "TEXT", allow_hyphen_values = true)]
    pub text: Option<String>,
}

pub fn duration(text: &str) -> Result<Duration, String> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds
        .or_else(|| humantime::parse_duration(text).ok())
        .ok_or_else(|| "expected a duration like 500ms, 30s or 2h".into())
}

/// Ends the program as clap does for wrong usage.
pub fn misused(message: &str) -> ! {
    clap::Error::raw(clap::error::ErrorKind::InvalidValue, format!("{}\n", crate::model::text::escape(message))).exit()
}
