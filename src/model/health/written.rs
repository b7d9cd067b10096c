//! Spots a log whose counts of output are placeholders: a long answer with two tokens.

use serde::{Deserialize, Serialize};

use crate::model::event::{Event, INLINE_BYTES, Kind, SUMMARY_BYTES};

/// No real text has so many bytes to a token, even with this many to spare.
const MOST_BYTES_A_TOKEN: u64 = 16;
const SPARE_BYTES: u64 = 80;

/// Agents log a response's usage before its words or after them, so words are set against the counts on both sides.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Written {
    /// Of the latest response, if it was priced by its count of output.
    tokens: Option<u64>,
    /// Written since.
    bytes: u64,
    is_turn_over: bool,
    was_undercounted: bool,
}

impl Written {
    pub fn take(&mut self, event: &Event) {
        match &event.kind {
            Kind::Usage(usage) if usage.aside == Some(true) => {}
            Kind::Usage(usage) if usage.continues == Some(true) => {
                self.tokens = self
                    .tokens
                    .map(|tokens| tokens.saturating_add(usage.output_tokens.unwrap_or(0)));
            }
            Kind::Usage(usage) => {
                let has_cost = usage.cost_usd.or(usage.estimated_cost_usd).is_some();
                let next = if has_cost { None } else { usage.output_tokens };
                let was_undercounted =
                    self.was_undercounted || next.is_some_and(|next| self.exceeds(next));
                *self = Self { tokens: next, was_undercounted, ..Self::default() };
            }
            Kind::Response(note) | Kind::Thinking(note) => {
                self.bytes += note.words().map_or(0, str::len) as u64
            }
            Kind::ToolCall(_) => {
                self.bytes += event.digest.target.as_ref().map_or(0, String::len) as u64
            }
            Kind::TurnEnd(_) => self.is_turn_over = true,
            Kind::TurnStart(_) => {
                self.was_undercounted = self.is_undercounted();
                self.is_turn_over = false;
                self.bytes = 0;
            }
            _ => {}
        }
    }

    /// Whether the words that follow this event are set against a new count.
    pub fn starts_count(event: &Event) -> bool {
        matches!(&event.kind, Kind::Usage(usage) if usage.aside != Some(true) && usage.continues != Some(true))
    }

    /// Whether the count that `first` starts is surely enough for all of `events`, which are not sealed yet.
    pub fn covers<'a>(first: &Event, events: impl Iterator<Item = &'a Event>) -> bool {
        let mut written = Self::default();
        written.take(first);
        for event in events {
            let bytes = match &event.kind {
                _ if event.session_id != first.session_id => return false,
                // Redaction can lengthen a short text.
                Kind::Response(note) | Kind::Thinking(note) => {
                    match note.words().map_or(0, str::len) {
                        length if length > INLINE_BYTES => INLINE_BYTES,
                        length => 2 * length,
                    }
                }
                Kind::ToolCall(_) => SUMMARY_BYTES + '…'.len_utf8(),
                Kind::Usage(_) | Kind::TurnStart(_) | Kind::TurnEnd(_) => {
                    written.take(event);
                    0
                }
                _ => 0,
            };
            written.bytes += bytes as u64;
        }
        !written.was_undercounted && !written.exceeds(0)
    }

    fn exceeds(&self, other_tokens: u64) -> bool {
        let most = |tokens: u64| {
            tokens.max(other_tokens).saturating_mul(MOST_BYTES_A_TOKEN).saturating_add(SPARE_BYTES)
        };
        self.tokens.is_some_and(|tokens| self.bytes > most(tokens))
    }

    pub fn is_undercounted(&self) -> bool {
        self.was_undercounted || self.is_turn_over && self.exceeds(0)
    }
}
