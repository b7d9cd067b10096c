//! The search page: one row for each conversation that holds the text, with its best match.

use crate::app::inspect::{Conversation, Hit, SearchResults};
use crate::app::remote::Address;
use crate::model::event::Timestamp;
use crate::model::text::figures::{age, counted};
use crate::model::text::markdown::without_marks;
use crate::ui::present;
use crate::ui::tui::panel::{Panel, Row, Target};
use crate::ui::tui::query::Groups;
use crate::ui::tui::theme::Ink;

const EMPTY_HINT: &str = "Type words to find in all history: prompts, answers, calls and their results.\n\n\
                          To narrow it: project:NAME agent:NAME branch:NAME since:7d until:2026-05-12";

/// `indexed` is the percent of history that could be searched, if that is not all.
pub fn panel(
    text: &str,
    found: &SearchResults,
    groups: &Groups,
    indexed: Option<u8>,
    now: Timestamp,
) -> Panel {
    let widest = found
        .sessions
        .iter()
        .map(|it| present::project_on(&it.host, &it.project).len())
        .max()
        .unwrap_or(0)
        .min(20);
    let mut rows = Vec::new();
    for it in &found.sessions {
        let Some((best, others)) = it.matches.split_first() else { continue };
        let id = Address::new(it.host.as_deref(), &it.session_id);
        let mut row = heading(it, widest, now).at(&id);
        let is_open = groups.get(&row.id) == Some(&true);
        let group = Some((row.id, is_open));
        let opens = |hit: &Hit| Target::Hit(id.clone(), hit.seq);
        row.under = vec![excerpt(best)];
        row.group = group;
        row.target = opens(best);
        rows.push(row);
        if is_open {
            rows.extend(others.iter().map(|hit| Row {
                group,
                ..excerpt(hit).named(&format!("{id} {}", hit.seq)).opens(opens(hit))
            }));
        }
    }
    let is_blank = text.trim().is_empty();
    let best = if found.session_count > found.sessions.len() {
        format!("best {} of ", found.sessions.len())
    } else {
        String::new()
    };
    let count = (!is_blank).then(|| format!("{best}{} for “{text}”", found.session_count));
    let note: Vec<_> =
        count.into_iter().chain(indexed.map(|percent| format!("indexing {percent}%"))).collect();
    let hint = match indexed {
        _ if is_blank => EMPTY_HINT,
        Some(_) => "Nothing yet. History is still being indexed.",
        None => "Nothing matches. Each word is looked for from the start of a word.",
    };
    Panel::new("Search", rows, hint).noted(note.join(", "))
}

fn heading(it: &Conversation, project_width: usize, now: Timestamp) -> Row {
    let lead = [
        Ink::Key.cell(present::project_on(&it.host, &it.project), project_width),
        Ink::Text.of("  "),
    ];
    let tail = format!(
        " {:>9} {:>4}",
        counted(it.hits as u64, "hit"),
        age(now.millis_since(it.last_active_at))
    );
    let row = Row::new(lead, Ink::Heading.of(present::task(&it.session_id, it.title.as_deref())));
    let extra = Some(Ink::Dim.of(format!("  {}", it.agent.as_deref().unwrap_or_default())));
    Row { extra, ..row.tail([Ink::Dim.of(tail)]) }
}

fn excerpt(hit: &Hit) -> Row {
    // In a call or its output such marks may be code.
    let is_prose = !hit.kind.starts_with("tool_");
    let squeezed = |text: &str| {
        let text = if is_prose { without_marks(text) } else { text.to_owned() };
        let mut squeezed: Vec<_> = text.chars().collect();
        squeezed.dedup_by(|a, b| *a == ' ' && *b == ' ');
        String::from_iter(squeezed)
    };
    let text = [&*hit.before, &hit.matched, &hit.after].concat();
    let mut pieces = Vec::new();
    let mut done = 0;
    for &(start, end) in &hit.marks {
        // They may come from another machine.
        let Some((between, found)) = text.get(done..start).zip(text.get(start..end)) else { break };
        pieces.push(Ink::Text.of(squeezed(between)));
        pieces.push(Ink::Found.of(found));
        done = end;
    }
    pieces.push(Ink::Text.of(squeezed(&text[done..])));
    let lead = [
        Ink::Dim.cell(format!("  {}", present::speaker(&hit.kind)), 10),
        Ink::Warn.of(present::rewound(hit)),
    ];
    let rest = pieces.split_off(1);
    Row { rest, ..Row::new(lead, pieces.remove(0)) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_word_that_was_found_is_marked() {
        let hit = |marks: serde_json::Value| -> Hit {
            let hit = serde_json::json!({
                "session_id": "s", "seq": 1, "ts": "2026-05-12T10:00:00Z", "type": "turn_start",
                "before": "the ", "matched": "café", "after": " has an order", "marks": marks,
            });
            serde_json::from_value(hit).unwrap()
        };
        let found = |hit: &Hit| {
            let pieces = excerpt(hit).rest.into_iter().filter(|piece| piece.ink == Ink::Found);
            Vec::from_iter(pieces.map(|piece| piece.text.as_str().to_owned()))
        };
        assert_eq!(found(&hit(serde_json::json!([[4, 9], [17, 22]]))), ["café", "order"]);
        assert!(found(&hit(serde_json::json!([[4, 8], [17, 99]]))).is_empty());
    }
}
