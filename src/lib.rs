//! Keep an agent's run as events, read its health, and hold it when it breaches its policy.
//!
//! This is the library under the `sb` command. A program that reports through it appears in
//! `sb tui`, and waits at [`Cockpit::gate`] until someone there decides.
//!
//! ```
//! use sb_cockpit::{Cockpit, Event, Passage};
//!
//! # let folder = tempfile::tempdir()?;
//! let cockpit = Cockpit::open(folder.path())?;
//! cockpit.append(Event::turn_start("nightly", "Fix the build"))?;
//! cockpit.append(Event::usage("nightly", "claude-haiku-4-5", 900, 40))?;
//!
//! assert_eq!(cockpit.gate("nightly", None)?, Passage::Open);
//! assert_eq!(cockpit.snapshot("nightly")?.budget.total_tokens, Some(940));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![cfg_attr(
    not(feature = "cli"),
    allow(dead_code, unused_imports, reason = "most use cases are reached only from the command")
)]

mod app;
#[cfg(feature = "bench")]
#[doc(hidden)]
pub mod bench;
mod config;
mod error;
mod model;
mod os;
#[cfg(feature = "cli")]
mod runtime;
mod sources;
mod store;
mod ui;

pub use error::Error;
pub use model::event::{Control, Envelope, Event, Origin, ResponseUsage, Status, Timestamp};
pub use model::health::gate::{Attempt, Passage};
pub use model::health::{Breach, Budget, FlagCode, RiskFlag, Rule, Severity, Snapshot};
pub use model::policy::Action;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub use ui::cli::run as run_command_line;
pub use ui::library::{Cockpit, Limits};

/// Makes the manual's example a test.
#[cfg(doctest)]
#[doc = include_str!("../docs/library.md")]
struct Manual;
