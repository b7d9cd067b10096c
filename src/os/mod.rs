//! Processes, files, the network and the log.

pub mod git;
pub mod http;
pub mod job;
pub mod keyboard;
pub mod logging;
pub mod platform;
pub mod process;
pub mod repository;
pub mod service;
pub mod system;
