//! Use cases that judge history: what a policy would have done, how runs went, and what to mend.

pub mod autotune;
mod calls;
mod candidate;
mod caps;
pub mod eval;
pub mod gate;
pub mod improve;
pub mod labels;
mod replay;
pub mod runs;
mod schema;
mod score;
mod scratch;
pub mod script;
pub mod simulate;
pub mod summary;

pub use candidate::{Candidate, read_policy_file};
pub use score::{Estimate, Scorecard};

pub use crate::sources::secondbrain::work::{Topic, WorkRecord};

use crate::app::context::Context;
use crate::error::Result;
use crate::store::quality::Archive;

/// Results quote the sessions that they are about.
pub fn redact_archive(context: &Context) -> Result<()> {
    archive(context)?.redact()
}

fn archive(context: &Context) -> Result<Archive> {
    Archive::open(&context.setup.paths)
}

/// None when there is no whole.
fn percent(part: u64, whole: u64) -> Option<f64> {
    (whole > 0).then(|| score::rounded(100.0 * part as f64 / whole as f64))
}
