//! The exporter. Its cursor moves only once the back end has answered, so an outage loses nothing.

mod batch;
mod endpoint;
mod spans;

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use serde::Serialize;

use self::endpoint::{Endpoint, Failure};
use crate::app::context::Context;
use crate::error::{Error, Result};
use crate::store::{Lock, LockName, Write};

const BATCH_EVENTS: u32 = 512;
const INTERVAL: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
const LONGEST_ASKED_PAUSE: Duration = Duration::from_secs(600);

#[derive(Debug, Default, Serialize, serde::Deserialize)]
pub struct SpanCounts {
    pub sent_spans: u64,
    /// Those that the back end will never take. OTLP forbids sending them again.
    pub rejected_spans: u64,
    pub through_seq: i64,
}

struct Exporter<'a> {
    context: &'a Context,
    endpoint: Endpoint,
    tell: &'a dyn Fn(String),
    tally: SpanCounts,
    batch_events: u32,
    failures: u32,
    _only_one: Lock,
}

enum Round {
    Done,
    More,
    /// With the cause, and how long to wait before the next try.
    Failed(String, Duration),
}

impl<'a> Exporter<'a> {
    /// None while another process is exporting.
    fn claim(context: &'a Context, tell: &'a dyn Fn(String)) -> Result<Option<Self>> {
        let endpoint = Endpoint::new(&context.setup)?;
        let tally = SpanCounts::default();
        let batch_events = BATCH_EVENTS;
        let lock = context.store.try_own(LockName::Exporter)?;
        Ok(lock.map(|_only_one| Self {
            context,
            endpoint,
            tell,
            tally,
            batch_events,
            failures: 0,
            _only_one,
        }))
    }

    fn round(&mut self) -> Result<Round> {
        let context = self.context;
        let store = &self.context.store;
        store.check_in_place()?;
        let from = store.export_cursor(self.endpoint.key)?;
        let batch = store.read(|| batch::gather(context, &from, self.batch_events))?;
        let count = batch.spans.len() as u64;
        let rejection = match if count == 0 { Ok(None) } else { self.endpoint.send(&batch.spans) } {
            Ok(rejection) => rejection.map(|it| (it.count.clamp(0, count as i64) as u64, it.cause)),
            Err(Failure::TooLarge(_)) if self.batch_events > 1 => {
                self.batch_events /= 2;
                return Ok(Round::More);
            }
            Err(Failure::TooLarge(cause) | Failure::BadData(cause)) => Some((count, cause)),
            Err(Failure::Outage(cause, asked)) => {
                return Ok(Round::Failed(cause, self.pause(asked)));
            }
            Err(Failure::Misconfigured(cause)) => {
                return Ok(Round::Failed(cause, self.pause(Some(LONGEST_PAUSE))));
            }
        };
        let rejected = rejection.as_ref().map_or(0, |(count, _)| *count);
        if rejected > 0
            && let Some((_, cause)) = rejection
        {
            (self.tell)(format!(
                "{} rejected {rejected} of {count} spans for good: {cause}",
                self.endpoint.name
            ));
        }
        if batch.cursor != from {
            store.write(Write::Bulk, || {
                store.save_export_cursor(self.endpoint.key, &batch.cursor)
            })?;
        }
        self.failures = 0;
        self.batch_events = BATCH_EVENTS.min(self.batch_events + 1);
        self.tally.sent_spans += count - rejected;
        self.tally.rejected_spans += rejected;
        self.tally.through_seq = batch.cursor.seq;
        Ok(if batch.has_more { Round::More } else { Round::Done })
    }

    /// It doubles, with jitter, and is no shorter than the back end asks for.
    fn pause(&mut self, asked: Option<Duration>) -> Duration {
        let doubled = INTERVAL.saturating_mul(1 << self.failures.min(8)).min(LONGEST_PAUSE);
        self.failures = self.failures.saturating_add(1);
        doubled
            .mul_f64(0.5 + fastrand::f64() / 2.0)
            .max(asked.unwrap_or_default().min(LONGEST_ASKED_PAUSE))
    }
}

/// Sends as events come, until `stop`. It returns at once while another process is exporting.
pub fn keep_sending(
    context: &Context,
    stop: &AtomicBool,
    on_round: &dyn Fn(),
    tell: &dyn Fn(String),
) -> Result<()> {
    let Some(mut exporter) = Exporter::claim(context, tell)? else {
        on_round();
        return Ok(());
    };
    while !stop.load(Ordering::Relaxed) {
        let pause = match exporter.round()? {
            Round::More => Duration::ZERO,
            Round::Done => INTERVAL,
            Round::Failed(cause, pause) => {
                if exporter.failures == 1 {
                    tell(format!("{cause}; nothing is lost, and it is tried again"));
                }
                pause
            }
        };
        on_round();
        std::thread::park_timeout(pause);
    }
    Ok(())
}

/// Sends all that is waiting, and tries through an outage for as long as `timeout`.
pub fn send_waiting(
    context: &Context,
    timeout: Duration,
    tell: &dyn Fn(String),
) -> Result<SpanCounts> {
    let busy = || {
        Error::Invalid(
            "the daemon, `sb serve` or a cockpit is exporting already, and sends these too".into(),
        )
    };
    let mut exporter = Exporter::claim(context, tell)?.ok_or_else(busy)?;
    let mut last_success = Instant::now();
    loop {
        match exporter.round()? {
            Round::More => last_success = Instant::now(),
            Round::Done => return Ok(exporter.tally),
            Round::Failed(cause, pause) if last_success.elapsed() + pause > timeout => {
                return Err(Error::Invalid(format!(
                    "{cause}; nothing is lost, and the next export goes on from here"
                )));
            }
            Round::Failed(_, pause) => std::thread::sleep(pause),
        }
    }
}

/// Forgets how far the endpoint has got, so that everything is sent again. Spans keep their ids.
pub fn rewind(context: &Context) -> Result<()> {
    let store = &context.store;
    let endpoint = Endpoint::new(&context.setup)?;
    let busy =
        || Error::Invalid("the daemon, `sb serve` or a cockpit is exporting; stop it first".into());
    let _only_one = store.try_own(LockName::Exporter)?.ok_or_else(busy)?;
    store.write(Write::Durable, || store.save_export_cursor(endpoint.key, &Default::default()))
}
