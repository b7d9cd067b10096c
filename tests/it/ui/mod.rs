//! The front ends.

mod cli;
mod server;
mod tui;
