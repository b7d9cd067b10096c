//! Has the allocator give the system back what the cockpit has freed, which after a search is tens of megabytes.

use std::time::Duration;

/// One that takes longer may have left many empty pages behind.
pub const SLOW_ANSWER: Duration = Duration::from_millis(5);

/// By default it waits a second, and then only looks while it is being used. That suits a short command.
pub fn return_at_once() {
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, 0);
}

/// Lets go of the empty pages that this thread keeps for its next use.
pub fn release_spare() {
    mimalloc::collect(true);
}
