//! The use cases, through the command line.

pub mod control;
mod export;
mod ingest;
mod proxy;
mod quality;
mod remotes;
mod review;
mod upkeep;
