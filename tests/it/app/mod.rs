//! The use cases, through the command line.

pub mod control;
mod export;
mod ingest;
mod proxy;
mod quality;
mod remotes;
pub mod review;
mod upkeep;
mod verify;
