//! When a terminal last gave input to its program. The system keeps that as the device's access time,
//! which is also how `w` knows who is idle.

use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rustix::fs::{AtFlags, CWD, Mode, OFlags, Timespec, Timestamps, UTIME_OMIT, open, utimensat};
use rustix::termios::{LocalModes, tcgetattr};

/// It is up to 8 seconds too long, since the system does not note every key.
pub fn idle_time(terminal: &Path) -> Option<Duration> {
    terminal.metadata().ok()?.accessed().ok()?.elapsed().ok()
}

/// Makes the terminal look idle for at least `span`, until its next key.
pub fn set_idle(terminal: &Path, span: Duration) {
    if idle_time(terminal).is_some_and(|idle| idle >= span) {
        return;
    }
    let then =
        SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().saturating_sub(span);
    let times = Timestamps {
        last_access: Timespec { tv_sec: then.as_secs() as i64, tv_nsec: 0 },
        last_modification: Timespec { tv_sec: 0, tv_nsec: UTIME_OMIT },
    };
    // Where this is not allowed, the key just counts until it is too old.
    let _ = utimensat(CWD, terminal, &times, AtFlags::empty());
}

/// Whether it passes on each key, rather than whole lines.
pub fn is_raw(terminal: &Path) -> bool {
    let flags = OFlags::RDONLY | OFlags::NOCTTY | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let settings = open(terminal, flags, Mode::empty()).and_then(tcgetattr);
    settings.is_ok_and(|settings| !settings.local_modes.contains(LocalModes::ICANON))
}
