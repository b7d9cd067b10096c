//! The review page: the verdict on top, and below it the files beside the hunks of one.

use super::{hunks, marks};
use crate::app::door::Review;
use crate::app::review::ListedFile;
use crate::model::changes::Owner;
use crate::model::event::stable_hash;
use crate::model::text::figures::counted;
use crate::model::text::markdown::plain;
use crate::ui::present::{self, facts};
use crate::ui::tui::panel::{Panel, Row, Target};
use crate::ui::tui::theme::Ink;

const LABEL_WIDTH: usize = 13;

pub fn row_id(file: &ListedFile) -> i64 {
    stable_hash(&[&file.folder, &file.path, file.owner.as_str()]) as i64
}

/// `shown` is the file under the cursor, with its hunks in the unified format.
pub fn panels(review: &Review, shown: Option<(&ListedFile, &str)>, is_wide: bool) -> Vec<Panel> {
    let hunks = match shown {
        Some((file, text)) => hunks::panel(file, text, &review.list.comments, is_wide),
        None => Panel::new("Changes", [], "No change to a file is on record."),
    };
    vec![files(review), hunks, summary(review)]
}

fn files(review: &Review) -> Panel {
    let list = &review.list;
    let row = |file: &ListedFile| {
        let mark = match file.owner {
            _ if file.is_ticked => Ink::Good.of("✓ "),
            Owner::Unsure => Ink::Warn.of("? "),
            _ if file.is_suspect => Ink::Warn.of("▲ "),
            Owner::Agent => Ink::Text.of("  "),
            _ => Ink::Dim.of("· "),
        };
        let is_settled = file.is_ticked || !matches!(file.owner, Owner::Agent | Owner::Unsure);
        // The name comes first, since a narrow pane cuts the end.
        let (folder, name) = file.path.rsplit_once('/').unwrap_or(("", &file.path));
        let mut tail = Vec::new();
        let comments = list.comments.iter().filter(|comment| comment.path == file.path).count();
        if comments > 0 {
            tail.push(Ink::Waiting.of(format!(" ┃{comments}")));
        }
        if file.renamed_from.is_some() {
            tail.push(Ink::Dim.of(" moved"));
        }
        if file.added > 0 {
            tail.push(Ink::Added.of(format!(" +{}", file.added)));
        }
        if file.removed > 0 {
            tail.push(Ink::Removed.of(format!(" -{}", file.removed)));
        }
        Row {
            id: row_id(file),
            rest: vec![Ink::Dim.of(format!(" {folder}"))],
            ..Row::new([mark], if is_settled { Ink::Dim } else { Ink::Text }.of(name))
                .tail(tail)
                .opens(Target::Changed(Box::new(file.clone())))
        }
    };
    let ticked = list.files.iter().filter(|file| file.is_ticked).count();
    let mut note = match ticked {
        0 => list.files.len().to_string(),
        _ => format!("{ticked} of {} done", list.files.len()),
    };
    if let Some(turn) = list.turn {
        note += &format!(", turn {turn} of {}", list.turns);
    }
    Panel::new("Files", list.files.iter().map(row), "None.").noted(note)
}

fn summary(review: &Review) -> Panel {
    let health = &review.health;
    let verdict = &health.verification;
    let ink = marks::verdict(verdict.status);
    let word = format!("{} {}", present::verdict::verdict_glyph(verdict.status), verdict.status);
    let cost = health
        .budget
        .known_cost_usd
        .map(|_| Ink::Dim.of(format!(" {}", present::session_cost(&health.budget))));
    let mut rows = vec![
        Row::prose([ink.cell(word, LABEL_WIDTH)], Ink::Text.of(&verdict.reason))
            .tail(Vec::from_iter(cost)),
    ];
    let labelled = |label: &str, text| Row::new([Ink::Dim.cell(label, LABEL_WIDTH)], text);
    if let Some(answer) = &health.evidence.last_output {
        let target = health.evidence.last_output_event_id.map_or(Target::Nothing, Target::Event);
        rows.push(labelled("It said", Ink::Text.of(plain(answer))).opens(target));
    }
    let mut found = facts::warnings(health);
    found.extend(facts::risks_in_short(health));
    found.sort_by_key(|fact| std::cmp::Reverse(fact.weight));
    let found = found.iter().map(|fact| (marks::fact(fact), fact.seq));
    let caveats = review.list.caveats.iter().map(|caveat| (Ink::Dim.of(caveat), None));
    for (at, (text, seq)) in found.chain(caveats).enumerate() {
        let target = seq.map_or(Target::Nothing, Target::Event);
        rows.push(labelled(if at == 0 { "Also" } else { "" }, text).opens(target));
    }
    let standing = health.worktree.as_ref().and_then(present::worktree::standing);
    let comments = review.list.comments.len() as u64;
    let unsent = (comments > 0).then(|| format!("{} to send", counted(comments, "comment")));
    let footnote = Vec::from_iter(unsent.into_iter().chain(standing)).join(" · ");
    Panel { footnote, ..Panel::new("Review", rows, "").noted(present::identity(health)) }
}

/// In place of the verdict, while it is not known whether that still holds.
pub fn looking() -> Row {
    Row::new([], Ink::Dim.of("Looking at its files…"))
}
