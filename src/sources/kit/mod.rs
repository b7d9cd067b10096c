//! What the readers share.

pub mod database;
pub mod files;
pub mod json;
pub mod json_log;
pub mod responses;
pub mod rewinds;
pub mod signs;
pub mod spent;
pub mod telemetry;
pub mod thinning;
pub mod thread;
pub mod tools;
