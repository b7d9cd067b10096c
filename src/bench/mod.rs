//! Entry points for the benchmarks and the fuzzers. They are no part of the API.

pub mod fuzz;
mod log;

pub use log::Parsed;

pub use crate::model::verify::weakening;
pub use crate::ui::tui::bench::Offscreen;
