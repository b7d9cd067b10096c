//! What runs beside an agent: the gate for each call, `sb run`, and the long-lived watcher.

pub mod collector;
pub mod daemon;
pub mod hook;
pub mod runner;
