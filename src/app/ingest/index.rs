//! Fills the search index from what is stored. Reading logs never waits for it.

use crate::app::context::Context;
use crate::error::{Error, Result};
use crate::model::event::{BodyHash, Envelope, add_strings};
use crate::model::text::terms::words;
use crate::store::{Content, Header, Indexed};

/// One slice is one write, which `sb emit` may have to wait for.
const SLICE_EVENTS: usize = 4000;
const SLICE_BYTES: usize = 4 << 20;
/// More than an import commits at once. Each write changes pages all over `body_uses`, so few must do.
const BATCH_EVENTS: usize = 50_000;

/// Indexes the next slice. Returns the percent that is done, or None once all of it is.
pub fn index_slice(context: &Context) -> Result<Option<u8>> {
    index_next(context, SLICE_EVENTS)
}

/// Indexes what an import has just stored.
pub(super) fn index_batch(context: &Context) -> Result<()> {
    index_next(context, BATCH_EVENTS)?;
    Ok(())
}

fn index_next(context: &Context, most_events: usize) -> Result<Option<u8>> {
    let content = context.content()?;
    let last_seq = context.store.last_seq()?;
    let last_body = content.last_body()?;
    let is_whole = |done: Indexed| done.seq >= last_seq && done.body >= last_body;
    let before = content.indexed()?;
    if !fits_record(context, before)? {
        return forget_index(context).map(|()| Some(0));
    }
    if is_whole(before) {
        return Ok(None);
    }
    // Finding the words is most of the work, and needs no lock.
    let mut slice = Slice { done: before, ..Slice::default() };
    let bodies = slice.read_bodies(content)?;
    std::thread::scope(|scope| {
        let helper =
            scope.spawn(|| bodies.into_iter().map(|(id, text)| (id, words(&text))).collect());
        slice.read_events(context, most_events)?;
        slice.bodies = helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        Ok::<_, Error>(())
    })?;
    let done = content.write(|| match content.indexed()? {
        unchanged if unchanged == before => slice.store(content).map(|()| slice.done),
        overtaken => Ok(overtaken),
    })?;
    let share = |done: i64, last: i64| 50 * (done + 1) / (last + 1);
    Ok((!is_whole(done) && done != before)
        .then(|| (share(done.seq, last_seq) + share(done.body, last_body)).min(99) as u8))
}

/// Indexes for as long as `goes_on`, which is told the percent done. Returns as [`index_slice`] does.
pub fn complete_index(context: &Context, goes_on: &dyn Fn(u8) -> bool) -> Result<Option<u8>> {
    loop {
        match index_slice(context)? {
            Some(percent) if goes_on(percent) => {}
            left_at => return Ok(left_at),
        }
    }
}

/// False once `sessions.db` has been replaced, and its numbers mean other events.
fn fits_record(context: &Context, done: Indexed) -> Result<bool> {
    Ok(match context.store.event(done.seq)? {
        Some(last) => last.received_at == done.received_at,
        None => done.seq <= context.store.last_seq()?,
    })
}

/// The words of the next events and bodies, each under its number.
#[derive(Default)]
struct Slice {
    events: Vec<(i64, String)>,
    headers: Vec<Header<String>>,
    uses: Vec<(BodyHash, i64)>,
    bodies: Vec<(i64, String)>,
    done: Indexed,
}

impl Slice {
    fn read_events(&mut self, context: &Context, most: usize) -> Result<()> {
        let last_seq = context.store.last_seq()?;
        let mut count = 0;
        context.store.each_with_words(self.done.seq, most, |mut envelope, session| {
            let Envelope { seq, ts, .. } = envelope;
            self.headers.push(Header {
                seq,
                session,
                ts,
                kind: envelope.event.type_name().to_owned(),
            });
            let words = words(&envelope.event.prose());
            self.events.extend((!words.is_empty()).then_some((envelope.seq, words)));
            self.uses
                .extend(envelope.event.digest.bodies.iter().map(|(_, hash)| (*hash, envelope.seq)));
            self.done.seq = envelope.seq;
            self.done.received_at = envelope.received_at;
            count += 1;
        })?;
        self.uses.sort_unstable();
        // The latest events may have no words, or have been deleted.
        if count < most && last_seq > self.done.seq {
            self.done.seq = last_seq;
            self.done.received_at =
                context.store.event(last_seq)?.map_or(self.done.received_at, |it| it.received_at);
        }
        Ok(())
    }

    /// Returns the text of each.
    fn read_bodies(&mut self, content: &Content) -> Result<Vec<(i64, String)>> {
        let mut bodies = Vec::new();
        let mut bytes = 0;
        content.bodies_after(self.done.body, |id, body| {
            let mut text = String::new();
            add_strings(&body, &mut text);
            self.done.body = id;
            bytes += text.len();
            bodies.push((id, text));
            bytes < SLICE_BYTES
        })?;
        Ok(bodies)
    }

    fn store(&self, content: &Content) -> Result<()> {
        self.uses.iter().try_for_each(|(hash, seq)| content.note_use(*hash, *seq))?;
        self.events.iter().try_for_each(|(seq, words)| content.index_event(*seq, words))?;
        self.bodies.iter().try_for_each(|(id, words)| content.index_body(*id, words))?;
        content.add_headers(&self.headers)?;
        content.save_indexed(self.done)
    }
}

/// Throws the index away, so that it is made again from what is still stored.
pub fn forget_index(context: &Context) -> Result<()> {
    let content = context.content()?;
    content.write(|| content.clear_index())
}
