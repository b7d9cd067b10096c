//! The rolling log in the state folder.

use std::path::Path;

use tracing_appender::rolling::{Builder, Rotation};

use super::system::create_private_dir;

const DAYS_KEPT: usize = 7;

/// Sends this process's `tracing` events to the log. None if it cannot be opened, which is no
/// reason to stop: whatever is wrong with the folder, the store will say so.
pub fn start(folder: &Path) -> Option<()> {
    create_private_dir(folder).ok()?;
    let files = Builder::new()
        .rotation(Rotation::DAILY)
        .filename_prefix("sb")
        .filename_suffix("log")
        .max_log_files(DAYS_KEPT);
    let subscriber = tracing_subscriber::fmt()
        .with_writer(files.build(folder).ok()?)
        .with_target(false)
        .log_internal_errors(false);
    subscriber.try_init().ok()
}
