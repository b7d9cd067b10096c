//! Formats that belong to no one agent.

mod atif;
pub mod native;
pub mod otlp;

use super::source::Source;

pub const FORMATS: &[&dyn Source] = &[&otlp::Otlp, &atif::Atif, &native::Native];
