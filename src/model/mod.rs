//! Events, health, policy and prices. Nothing here does I/O or reads a clock.

pub mod call;
pub mod changes;
pub mod clues;
pub mod event;
pub mod health;
pub mod policy;
pub mod pricing;
pub mod shell;
pub mod text;
pub mod verify;
mod words;
