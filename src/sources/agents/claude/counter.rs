//! Tells a transcript's responses apart, and counts what each of its lines adds.

use serde::{Deserialize, Serialize};

use super::wire::{self, Message, TranscriptLine};
use crate::model::event::payload::Usage;
use crate::model::event::stable_hash;
use crate::sources::kit::responses::Responses;

/// The latest response. Some gateways give every response one id, so that alone cannot name it.
#[derive(Default, Serialize, Deserialize)]
pub struct Latest {
    id: u64,
    request: Option<u64>,
    key: String,
    /// A prompt or a tool's result has come since its last line.
    pub is_answered: bool,
}

impl Latest {
    /// A name for the line's response, which is the same in a fork's copy.
    pub fn key(
        &mut self,
        line: &TranscriptLine<'_>,
        message: &Message<'_>,
        line_key: &str,
        seen: &Responses,
    ) -> String {
        let id = message.id.as_deref().or(line.request_id.as_deref()).unwrap_or(line_key);
        let request = line.request_id.as_deref().map(|request| stable_hash(&[request]));
        let is_same_id = self.id == stable_hash(&[id]);
        let earlier = if is_same_id { self.key.as_str() } else { id };
        let prompt = message.usage.as_ref().map_or(0, wire::Usage::prompt_tokens);
        let is_another = match (seen.prompt_of(earlier), self.request.zip(request)) {
            (_, Some((before, now))) if is_same_id && before != now => true,
            (_, Some(_)) if id.starts_with("msg_") && id.len() > 20 => false,
            // The lines of one response share its prompt, and the next response's is longer.
            (Some(before), _) => self.is_answered && before > 0 && prompt > 0 && prompt != before,
            // Other sessions will have an id that was plainly not drawn at random.
            (None, _) => !is_same_id && !id.contains(|digit| ('1'..='9').contains(&digit)),
        };
        let key = if is_another { format!("{id} {line_key}") } else { earlier.to_owned() };
        *self = Self { id: stable_hash(&[id]), request, key: key.clone(), is_answered: false };
        key
    }
}

/// What the line adds to its response, each part with the two words that name it.
pub fn additions(
    message: &Message<'_>,
    key: &str,
    seen: &mut Responses,
) -> Vec<(Usage, [String; 2])> {
    let (Some(given), model) = (&message.usage, message.model.as_deref()) else {
        return Vec::new();
    };
    let iterations = given.iterations.as_deref().unwrap_or_default();
    let mut added = Vec::new();
    let region = given
        .inference_geo
        .as_deref()
        .filter(|geo| !matches!(*geo, "" | "global" | "not_available"));
    let region = region.map(str::to_owned);
    // The response's own counts leave these out.
    let is_aside = |step: &wire::Usage<'_>| {
        matches!(step.kind.as_deref(), Some("advisor_message" | "compaction"))
    };
    for (at, step) in iterations.iter().filter(|step| is_aside(step)).enumerate() {
        let key = format!("{key} aside {at}");
        if let Some((usage, totals)) =
            seen.add(&key, step.model.as_deref().or(model), step.counts())
        {
            added.push((
                Usage { aside: Some(true), region: region.clone(), ..usage },
                [key, totals],
            ));
        }
    }
    if let Some((mut usage, totals)) = seen.add(key, model, given.counts()) {
        // Those counts add up every request, while the context holds only the last one's prompt.
        if iterations.len() > 1 {
            let last = iterations.iter().rfind(|step| !is_aside(step));
            usage.context_tokens = last.map(wire::Usage::prompt_tokens).or(usage.context_tokens);
        }
        // Anthropic's `priority` is capacity paid for in advance, not a higher price.
        let tier = [&given.speed, &given.service_tier]
            .into_iter()
            .flatten()
            .find(|it| matches!(&***it, "fast" | "batch"));
        usage.service_tier = tier.map(|tier| tier.to_string());
        added.push((Usage { region, ..usage }, [key.to_owned(), totals]));
    }
    added
}
