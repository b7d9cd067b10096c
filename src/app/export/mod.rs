//! Runs on their way out: as documents, and as spans for an OTLP back end.

mod atif;
mod markdown;
mod native;
pub mod otlp;

pub use atif::trajectory;
pub use markdown::report;
pub use native::each_line;
