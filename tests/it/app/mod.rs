//! The use cases, through the command line.

mod control;
mod export;
mod ingest;
mod quality;
mod upkeep;
