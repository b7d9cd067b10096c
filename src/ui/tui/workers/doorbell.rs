//! Tells the cockpit that another process is writing, so that it need not poll often to be prompt.

use notify::{EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};

use crate::config::Paths;

/// It rings before the write is committed, and only while the watcher is kept. Where there can be
/// no watch, polling alone finds the change.
pub fn watch(paths: &Paths, ring: impl Fn() + Send + 'static) -> Option<RecommendedWatcher> {
    let wal = paths.sessions_db().with_extension("db-wal").file_name()?.to_owned();
    let filter = move |change: notify::Result<notify::Event>| {
        if change.is_ok_and(|change| change.paths.iter().any(|path| path.ends_with(&wal))) {
            ring();
        }
    };
    let config = notify::Config::default().with_event_kinds(EventKindMask::CORE);
    let mut watcher = RecommendedWatcher::new(filter, config).ok()?;
    watcher.watch(&paths.state_dir, RecursiveMode::NonRecursive).ok().map(|()| watcher)
}
