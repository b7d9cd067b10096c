//! The use cases.

pub mod context;
pub mod control;
pub mod export;
pub mod ingest;
pub mod inspect;
pub mod quality;
pub mod upkeep;
