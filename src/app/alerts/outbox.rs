//! Sends an alert over the network, and keeps it through an outage.

use super::{Channel, DeliveryFailure, Letter};
use crate::app::context::{Context, Setup};
use crate::error::Result;
use crate::model::text::escape;
use crate::store::Write;

/// An alert that is older is no longer news.
const KEPT_MS: u64 = 24 * 3_600_000;

/// Tries once. Returns false if it has been kept for later.
pub(super) fn send(setup: &Setup, channel: Channel, letter: &Letter) -> Result<bool> {
    if is_done(channel, channel.post(setup, letter)) {
        return Ok(true);
    }
    let store = &setup.open()?.store;
    store.write(Write::Durable, || store.post_later(channel.as_str(), letter))?;
    Ok(false)
}

fn is_done(channel: Channel, outcome: Result<(), DeliveryFailure>) -> bool {
    match outcome {
        Ok(()) => {}
        Err(DeliveryFailure::Refusal(cause)) => {
            tracing::error!("{channel} refused an alert: {}", escape(&cause))
        }
        Err(DeliveryFailure::Outage(cause)) => {
            tracing::warn!("an alert waits for {channel}: {}", escape(&cause));
            return false;
        }
    }
    true
}

/// In order. A channel that is still out keeps the rest of its own.
pub fn send_late(context: &Context) -> Result<()> {
    let store = &context.store;
    let mut still_out = Vec::new();
    for (id, channel, mut letter) in store.unsent_alerts::<Letter>()? {
        let mut is_news = context.now().millis_since(letter.at) < KEPT_MS;
        if let Some(request_id) = &letter.request_id {
            let pending = store.pending_requests()?;
            let request = pending.iter().find(|request| request.request_id == *request_id);
            is_news &= request.is_some();
            letter.offer(request);
        }
        let due = if is_news { Channel::from_word(&channel) } else { None };
        match due {
            Some(channel) if still_out.contains(&channel) => {}
            Some(channel) if !is_done(channel, channel.post(&context.setup, &letter)) => {
                still_out.push(channel)
            }
            _ => store.write(Write::Prompt, || store.forget_unsent(id))?,
        }
    }
    Ok(())
}
