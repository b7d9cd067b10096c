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
    let row = Row::new(
        [
            Ink::Dim.cell(format!("  {}", present::speaker(&hit.kind)), 10),
            Ink::Warn.of(present::rewound(hit)),
        ],
        Ink::Text.of(squeezed(&hit.before)),
    );
    Row { rest: vec![Ink::Found.of(&hit.matched), Ink::Text.of(squeezed(&hit.after))], ..row }
}
