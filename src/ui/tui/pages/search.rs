//! The search page: each event that holds the text, the latest first.

use crate::app::inspect::{Found, Hit};
use crate::model::event::Timestamp;
use crate::ui::present::{moment, short_id};
use crate::ui::tui::panel::{Panel, Row, Target};
use crate::ui::tui::theme::Ink;

/// `indexed` is the percent of history that could be searched, if that is not all.
pub fn panel(text: &str, found: &Found, indexed: Option<u8>, now: Timestamp) -> Panel {
    let row = |hit: &Hit| {
        let id = short_id(&hit.session_id);
        let lead = [Ink::Heading.cell(id, id.len().min(16)), Ink::Text.of("  ")];
        let when = format!(" {} · {}", hit.kind.replace('_', " "), moment(hit.ts, now));
        let excerpt = Row::new(
            [Ink::Text.of(format!("  {}", hit.before)), Ink::Found.of(&hit.matched)],
            Ink::Text.of(&hit.after),
        );
        let place = Row::new(lead, Ink::Dim.of(hit.title.as_deref().unwrap_or_default())).tail([Ink::Dim.of(when)]);
        Row { id: hit.seq, under: vec![excerpt], target: Target::Event(hit.seq), ..place }
    };
    let is_blank = text.trim().is_empty();
    let count = (!is_blank)
        .then(|| format!("{}{} for “{text}”", if found.has_more { "latest " } else { "" }, found.hits.len()));
    let note: Vec<_> = count.into_iter().chain(indexed.map(|percent| format!("indexing {percent}%"))).collect();
    let hint = match indexed {
        _ if is_blank => "Type words to find in all history: prompts, answers, calls and their results.",
        Some(_) => "Nothing yet. History is still being indexed.",
        None => "Nothing matches. Each word is looked for from the start of a word.",
    };
    Panel::new("Search", found.hits.iter().map(row), hint).noted(note.join(", "))
}
