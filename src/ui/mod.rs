//! Front ends: each parses, sends one query or command, and renders.

#[cfg(feature = "cli")]
pub mod cli;
#[cfg(feature = "cli")]
pub mod demo;
pub mod library;
#[cfg(feature = "cli")]
pub mod peer;
#[cfg(feature = "cli")]
pub mod present;
#[cfg(feature = "cli")]
pub mod server;
#[cfg(feature = "cli")]
pub mod tui;
