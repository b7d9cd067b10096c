//! Works through many sessions on every core, and keeps what need not be worked out again.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::app::context::Context;
use crate::error::Result;
use crate::store::{Content, MemoKind, MemoStamps, SessionKey, SessionRow};

/// A thread opens a connection of its own, which is not worth it for fewer sessions.
const SESSIONS_PER_THREAD: usize = 2;

/// What was worked out from one session.
pub struct Memo<T> {
    pub value: T,
    /// It will stay right until the session, the prices or the policies change.
    pub is_lasting: bool,
}

/// Runs `work` on each session, on as many threads as there are cores, and keeps the order.
pub fn each_session<T: Send>(
    context: &Context,
    rows: &[SessionRow],
    work: impl Fn(&Context, &SessionRow) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let next = AtomicUsize::new(0);
    let share = |context: &Context| {
        let claims = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        let mine = claims.map_while(|at| Some((at, rows.get(at)?)));
        context.store.scan(|| {
            mine.map(|(at, row)| Ok((at, work(context, row)?))).collect::<Result<Vec<_>>>()
        })
    };
    let threads = std::thread::available_parallelism()
        .map_or(1, usize::from)
        .min(rows.len() / SESSIONS_PER_THREAD);
    let setup = &context.setup;
    let mut done = std::thread::scope(|scope| -> Result<_> {
        let helpers: Vec<_> = (1..threads).map(|_| scope.spawn(|| share(&setup.open()?))).collect();
        let mut done = share(context)?;
        for helper in helpers {
            done.extend(helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?);
        }
        Ok(done)
    })?;
    done.sort_unstable_by_key(|(at, _)| *at);
    Ok(done.into_iter().map(|(_, outcome)| outcome).collect())
}

/// The same, but only for the sessions that have changed since it last did this kind of work.
pub fn each_changed_session<T: Send + Serialize + DeserializeOwned>(
    context: &Context,
    kind: MemoKind,
    rows: &[SessionRow],
    work: impl Fn(&Context, &SessionRow) -> Result<Memo<T>> + Sync,
) -> Result<Vec<T>> {
    let memos = Memos::open(context, kind, rows)?;
    let mut known = memos.read();
    let changed = Vec::from_iter(rows.iter().filter(|row| !known.contains_key(&row.key)).cloned());
    if !changed.is_empty() {
        let made = each_session(context, &changed, work)?;
        let lasting = changed.iter().zip(&made).filter(|(_, memo)| memo.is_lasting);
        memos.keep(lasting.map(|(row, memo)| (row.key, &memo.value)));
        known.extend(changed.iter().zip(made).map(|(row, memo)| (row.key, memo.value)));
    }
    Ok(rows.iter().filter_map(|row| known.remove(&row.key)).collect())
}

/// The memos of one kind for some sessions. They only save time, so one that cannot be read or kept is no fault.
pub struct Memos<'a> {
    kind: MemoKind,
    stamps: MemoStamps,
    /// With how often it had been emptied before the work began.
    content: Option<(&'a Content, i64)>,
}

impl<'a> Memos<'a> {
    pub fn open(context: &'a Context, kind: MemoKind, rows: &[SessionRow]) -> Result<Self> {
        // As of another time, the same events may mean something else.
        let content = if context.may_enforce() { context.content().ok() } else { None };
        let content = content.and_then(|it| Some((it, it.indexed().ok()?.clearings)));
        Ok(Self { kind, stamps: context.store.memo_stamps(rows)?, content })
    }

    pub fn read<T: DeserializeOwned>(&self) -> HashMap<SessionKey, T> {
        let read = |(content, _): (&Content, _)| content.memos(self.kind, &self.stamps).ok();
        self.content.and_then(read).unwrap_or_default()
    }

    pub fn keep<T: Serialize>(&self, memos: impl Iterator<Item = (SessionKey, T)>) {
        let mut memos = memos.peekable();
        let (Some((content, clearings)), Some(_)) = (self.content, memos.peek()) else { return };
        let _ = content.write(|| {
            // What has been deleted or redacted meanwhile must not come back.
            if content.indexed()?.clearings != clearings {
                return Ok(());
            }
            memos.try_for_each(|(key, memo)| {
                content.save_memo(self.kind, key, self.stamps[&key], &memo)
            })
        });
    }
}
