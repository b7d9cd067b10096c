//! Notices that the machine has slept, or its clock has been put forward, and takes that time out
//! of every live session.

use rustix::time::{ClockId, clock_gettime};

use super::Recorder;
use crate::app::context::Context;
use crate::error::Result;
use crate::model::event::payload::GateVisit;
use crate::model::event::{Event, Kind, Origin};
use crate::os::platform::awake_ms;
use crate::sources::Entry;
use crate::store::Write;

/// Less than this is the clock being kept in step.
const SHORTEST_SLEEP_MS: u64 = 5000;
/// A session that was silent for longer than this before the sleep is not waiting on anything.
const AWAKE_MS: u64 = 60 * 60_000;

/// It grows by exactly the time slept, because the clock that it subtracts stands still then.
fn clock_offset_ms() -> i64 {
    let wall = clock_gettime(ClockId::Realtime);
    wall.tv_sec * 1000 + wall.tv_nsec / 1_000_000 - awake_ms()
}

/// To be called before anything is stored or expired. It costs a query only after a change.
pub fn notice_sleep(context: &Context) -> Result<()> {
    let store = &context.store;
    let offset = clock_offset_ms();
    let is_same =
        |known: Option<i64>| known.is_some_and(|known| known.abs_diff(offset) < SHORTEST_SLEEP_MS);
    if !context.may_enforce() || is_same(context.caches.clock_offset.get()) {
        return Ok(());
    }
    if !is_same(store.clock_offset()?) {
        store.write(Write::Prompt, || {
            let slept_ms = store
                .clock_offset()?
                .and_then(|known| u64::try_from(offset - known).ok())
                .unwrap_or(0);
            store.save_clock_offset(offset, slept_ms, context.now())?;
            if slept_ms >= SHORTEST_SLEEP_MS { record(context, slept_ms) } else { Ok(()) }
        })?;
    }
    context.caches.clock_offset.set(Some(offset));
    Ok(())
}

fn record(context: &Context, slept_ms: u64) -> Result<()> {
    let store = &context.store;
    let mut recorder = Recorder::new(context);
    for root in store.live_sessions(Some(context.now().minus_millis(slept_ms + AWAKE_MS)))? {
        for row in store.family_rows(root)? {
            let state = recorder.state(&row.id)?;
            if state.is_working() && state.life.is_live {
                let slept =
                    Kind::Gate(GateVisit { slept_ms: Some(slept_ms), ..GateVisit::default() });
                recorder.record(Entry::new(Event::of(&row.id, slept), Origin::Control))?;
            }
        }
    }
    recorder.finish()?;
    Ok(())
}
