//! The diff and the digest: what agents did while nobody watched.

use super::marks;
use super::message::untabbed;
use crate::app::inspect::Digest;
use crate::app::review::{Diff, FileDiff};
use crate::model::changes::Owner;
use crate::model::event::Timestamp;
use crate::model::health::Snapshot;
use crate::model::text::figures::{age, counted};
use crate::ui::present;
use crate::ui::tui::panel::{Panel, Row, Target};
use crate::ui::tui::query::Groups;
use crate::ui::tui::theme::Ink;

/// Of one file. `sb sessions diff` has the rest.
const MOST_LINES: usize = 2000;
/// A longer diff starts with its files folded.
const MOST_UNFOLDED_LINES: u64 = 400;

pub fn diff(diff: &Diff, groups: &Groups) -> Panel {
    let starts_open =
        diff.files.iter().map(|it| it.added + it.removed).sum::<u64>() <= MOST_UNFOLDED_LINES;
    let mut rows: Vec<_> = diff
        .caveats
        .iter()
        .map(|it| Row::prose([Ink::Warn.of("▲ ")], Ink::Warn.of(it)).named(it))
        .collect();
    for file in diff.files.iter().chain(&diff.others) {
        let is_own = file.owner == Owner::Agent;
        let whose =
            if is_own { String::new() } else { format!(" {}", present::review::owner(file.owner)) };
        let counts = [
            Ink::Warn.of(&whose),
            Ink::Added.of(format!(" +{}", file.added)),
            Ink::Removed.of(format!(" -{}", file.removed)),
        ];
        let mut heading = Row::new([], Ink::Heading.of(&file.path))
            .tail(counts)
            .named(&format!("{}{whose}", file.path))
            .opens(Target::Group);
        let is_open = groups.get(&heading.id).copied().unwrap_or(starts_open && is_own);
        let group = Some((heading.id, is_open));
        (heading.lead, heading.group) =
            (vec![Ink::Dim.of(if is_open { "▾ " } else { "▸ " })], group);
        rows.push(heading);
        if is_open {
            rows.extend(lines(file).map(|row| Row { group, ..row }));
        }
    }
    let span =
        diff.turn.map_or("whole session".into(), |turn| format!("turn {turn} of {}", diff.turns));
    let note = format!("{span}, {}", counted(diff.files.len() as u64, "file"));
    Panel::new("Diff", rows, "No change to a file is on record.").noted(note)
}

fn lines(file: &FileDiff) -> impl Iterator<Item = Row> {
    let hunks = file.diff.find("\n@@").map_or(&*file.diff, |at| &file.diff[at + 1..]);
    hunks.lines().take(MOST_LINES + 1).enumerate().map(|(at, line)| {
        let text = match line.as_bytes().first() {
            _ if at == MOST_LINES => Ink::Warn.of("… `sb sessions diff` has the rest."),
            Some(b'+') => Ink::Added.of(untabbed(line)),
            Some(b'-') => Ink::Removed.of(untabbed(line)),
            Some(b'@') => Ink::Key.of(line),
            _ => Ink::Dim.of(untabbed(line)),
        };
        Row::prose([Ink::Text.of("  ")], text).named(&format!("{} {} {at}", file.path, file.owner))
    })
}

pub fn digest(digest: &Digest, now: Timestamp) -> Panel {
    let summary = present::review::digest(digest, now).swap_remove(0);
    let mut lines = summary.lines.into_iter();
    let counts = lines.next().unwrap_or_default();
    let panel =
        Panel::new("Digest", digest.sessions.iter().map(|health| entry(health, now)), &*counts);
    let header = Some(Row::new([], Ink::Text.of(counts)));
    Panel { header, footnote: lines.collect(), ..panel.noted(summary.heading.to_lowercase()) }
}

fn entry(health: &Snapshot, now: Timestamp) -> Row {
    let mark = marks::session(health);
    let lead = [
        mark.ink.cell(mark.text, 13),
        Ink::Key.cell(present::project_on(&health.host, &health.project), 14),
    ];
    let figures = format!(
        " {:>8} {:>4}",
        present::session_cost(&health.budget),
        age(now.millis_since(health.last_active_at))
    );
    let task = Ink::Heading.of(present::task(&health.session_id, health.title.as_deref()));
    let finding = |words| Row::new([Ink::Text.cell("", 4)], Ink::Dim.of(words));
    let id = crate::app::remote::qualify(health.host.as_deref(), &health.session_id);
    let row = Row::new(lead, task).tail([Ink::Dim.of(figures)]).named(&id);
    Row {
        under: present::review::findings(health).into_iter().map(finding).collect(),
        ..row.opens(Target::Session(id))
    }
}
