//! Front ends: each parses, sends one query or command, and renders.

pub mod cli;
pub mod demo;
pub mod library;
pub mod peer;
pub mod present;
pub mod server;
pub mod tui;
