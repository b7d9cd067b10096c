//! What the readers share.

pub mod files;
pub mod json;
pub mod responses;
pub mod telemetry;
pub mod thread;
pub mod tools;
