//! Arguments that several commands share.

use std::time::Duration;

use clap::Args;

use crate::app::door::project_name;
use crate::app::inspect::Filter;
use crate::config::{Calendar, End};
use crate::model::event::Timestamp;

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
    clap::Error::raw(
        clap::error::ErrorKind::InvalidValue,
        format!("{}\n", crate::model::text::escape(message)),
    )
    .exit()
}

#[derive(Args, Default)]
#[command(next_help_heading = "Narrowing")]
pub struct Narrowing {
    /// Only in this folder or below it, with its worktrees; or in the project of this name
    #[arg(long, value_name = "DIR")]
    project: Vec<String>,
    /// Only this agent's
    #[arg(long, value_name = "NAME")]
    agent: Vec<String>,
    /// Only on this git branch
    #[arg(long, value_name = "NAME")]
    branch: Vec<String>,
    /// From this date or time: 2026-05-12, 2026-05-12T13:48, today, or 7d for a week ago
    #[arg(long, value_name = "WHEN")]
    since: Option<String>,
    /// Through this date, or up to this time
    #[arg(long, value_name = "WHEN")]
    until: Option<String>,
}

impl Narrowing {
    pub fn filter(self, calendar: Calendar, now: Timestamp) -> Filter {
        let read = |typed: Option<String>, end| {
            typed.map(|typed| {
                calendar.read(&typed, end, now).unwrap_or_else(|error| misused(&error.to_string()))
            })
        };
        let since = read(self.since, End::Since);
        let until = read(self.until, End::Until);
        if since.zip(until).is_some_and(|(since, until)| since >= until) {
            misused("--since is not before --until; swap them");
        }
        let mut projects = Vec::new();
        for typed in self.project {
            // A bare word may be a project's name as well as a folder here.
            if !typed.contains('/') && !typed.starts_with('.') {
                projects.push(typed.clone());
            }
            projects.push(project_name(typed.as_ref()));
        }
        Filter {
            projects,
            agents: self.agent,
            branches: self.branch,
            since,
            until,
            ..Filter::default()
        }
    }
}
