//! Entry points for the benchmarks and the fuzzers. They are no part of the API.

pub mod fuzz;
mod log;

pub use log::Parsed;

/// The search for weakened tests.
pub mod weakening {
    pub use crate::model::verify::weakening::{SourceChange, find};
}
pub use crate::ui::tui::bench::Offscreen;
