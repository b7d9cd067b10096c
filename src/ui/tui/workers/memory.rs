//! Has the allocator return to the system what a page has freed, which after a search is tens of megabytes.
//!
//! It takes a thread's free memory back when that thread ends, and returns it a second later, but only
//! if something then makes it look. In an idle cockpit nothing does, except the end of another thread.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

/// A little more than the allocator waits.
const DELAY: Duration = Duration::from_millis(1200);

/// When the one thread that waits for that is to end. None while there is no such thread.
static DUE: Mutex<Option<Instant>> = Mutex::new(None);

pub fn return_soon() {
    let due = || DUE.lock().unwrap_or_else(PoisonError::into_inner);
    if due().replace(Instant::now() + DELAY).is_some() {
        return;
    }
    std::thread::spawn(move || {
        while due().take_if(|at| *at <= Instant::now()).is_none() {
            std::thread::sleep(DELAY / 4);
        }
        // The allocator knows only of a thread that has used it.
        drop(std::hint::black_box(Box::new(0)));
    });
}
