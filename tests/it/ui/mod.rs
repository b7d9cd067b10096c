//! The front ends.

mod server;
mod tui;
