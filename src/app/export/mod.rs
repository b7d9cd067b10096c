//! Runs on their way out: as documents, and as spans for an OTLP back end.

mod atif;
mod native;
pub mod otlp;

pub use atif::trajectory;
pub use native::each_line;
