//! What an agent changed, and taking that back.

mod diff;
mod files;
mod recorded;
mod spans;
mod timeline;
pub mod turns;
mod undo;

pub use diff::{Diff, FileDiff, diff};
pub use undo::{Undoing, plan_undo, undo};
