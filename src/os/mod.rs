//! Processes, files, the network and the log.

pub mod http;
pub mod logging;
pub mod process;
pub mod system;
