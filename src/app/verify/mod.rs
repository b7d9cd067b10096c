//! Runs a project's own check on an agent's work, and records the verdict.
//!
//! A hook reuses a result for the same files, command and variables. Who starts a check depends on who
//! can wait: a hook or `sb run` for an unattended agent, and else a process in the background.

mod baseline;
mod junit;
mod place;
mod run;
mod shell;
mod trigger;
mod trust;

pub use run::{Job, take_baseline, verify};
pub use trigger::{run_in_background, send_back, settle_running, start_in_background, wants_check};
pub use trust::{NamedCheck, named_check, trust, usual_check};
