//! The sessions pane: those that need you first, with subagents and branches under their sessions.

use std::cmp::Reverse;

use super::marks;
use crate::app::inspect::description;
use crate::model::event::Status;
use crate::model::health::Snapshot;
use crate::model::text::figures::{age, counted};
use crate::model::text::fit;
use crate::model::text::fuzzy::Fuzzy;
use crate::ui::present::{self, short_id};
use crate::ui::tui::bindings::Action;
use crate::ui::tui::model::{Model, Sort};
use crate::ui::tui::panel::{Panel, Row, Target};
use crate::ui::tui::theme::Ink;

const WELCOME: &str = "No sessions yet.\n\nStart an agent such as Claude Code and it appears here, with no set-up.\n\n\
                       To look around first, quit and run: sb demo";

pub fn panel(model: &Model) -> Panel {
    let listed = listed(model);
    let mut rows = Vec::new();
    let mut left = listed.clone();
    while let Some(first) = left.first().copied() {
        // A branch brings its origin along, so that neither hides the other's need.
        let origin =
            |it: &&Snapshot| left.iter().copied().find(|other| it.forked_from.as_ref() == Some(&other.session_id));
        let top = std::iter::successors(Some(first), origin).take(left.len()).last().unwrap_or(first);
        add_tree(model, top, 0, &mut left, &mut rows);
    }
    let has_older = model.data.as_ref().is_some_and(|data| data.has_older);
    let (count, hint) = match listed.len() {
        count if !model.filter.is_empty() => (
            format!("{count} match /{}", model.filter),
            format!("No session matches. {} clears the filter.", model.keys.key(Action::Back)),
        ),
        0 if model.data.is_none() || model.import_percent.is_some() => (String::new(), "Reading…".into()),
        0 => (String::new(), WELCOME.into()),
        count => (format!("{}{count}", if has_older { "latest " } else { "" }), String::new()),
    };
    Panel::new("Sessions", rows, hint).noted(if model.sort == Sort::Need {
        count
    } else {
        format!("{count}, by {}", model.sort)
    })
}

/// Those that pass the filter, in the chosen order, the followed one first.
fn listed(model: &Model) -> Vec<&Snapshot> {
    let mut listed = Vec::from_iter(model.sessions().iter().map(|health| &**health));
    if !model.filter.is_empty() {
        let mut fuzzy = Fuzzy::new(&model.filter);
        listed.retain(|it| {
            let facts = description(&it.session_id, Some(&it.agent), it.cwd.as_deref(), it.title.as_deref());
            fuzzy
                .score(&format!("{facts} {} {}", marks::session(it).text, it.model.as_deref().unwrap_or_default()))
                .is_some()
        });
    }
    let cost = |it: &Snapshot| it.budget.known_cost_usd.unwrap_or(-1.0);
    match model.sort {
        Sort::Need => {}
        Sort::Activity => listed.sort_by_key(|it| Reverse(it.last_active_at)),
        Sort::Cost => listed.sort_by(|a, b| cost(b).total_cmp(&cost(a))),
        Sort::Score => listed.sort_by_key(|it| it.score),
    }
    listed.sort_by_key(|it| model.follow.as_ref() != Some(&it.session_id));
    listed
}

fn add_tree<'a>(model: &Model, health: &'a Snapshot, depth: usize, left: &mut Vec<&'a Snapshot>, rows: &mut Vec<Row>) {
    left.retain(|other| !std::ptr::eq(*other, health));
    rows.push(row(model, health, depth));
    for child in health.subagents.iter().filter(|child| model.shows_more() || is_of_interest(model, child)) {
        add_tree(model, child, depth + 1, left, rows);
    }
    while let Some(branch) = left.iter().copied().find(|it| it.forked_from.as_ref() == Some(&health.session_id)) {
        add_tree(model, branch, depth + 1, left, rows);
    }
}

fn is_of_interest(model: &Model, subagent: &Snapshot) -> bool {
    subagent.status.is_active()
        || model.selected.as_ref() == Some(&subagent.session_id)
        || subagent.subagents.iter().any(|child| is_of_interest(model, child))
}

fn row(model: &Model, health: &Snapshot, depth: usize) -> Row {
    let (id, is_subagent) = (short_id(&health.session_id), health.parent_session_id.is_some());
    let twig = if depth == 0 { String::new() } else { format!("{}└ ", "  ".repeat(depth - 1)) };
    let name = match (present::project(health), health.title.as_deref()) {
        (_, None) => id.to_owned(),
        (_, Some(title)) if is_subagent => title.to_owned(),
        (_, Some(title)) if depth > 0 => format!("branch: {title}"),
        ("", Some(title)) => title.to_owned(),
        (project, Some(title)) => format!("{project}: {title}"),
    };
    let unseen = if model.unseen.contains(&health.session_id) { "★ " } else { "" };
    let is_selected = model.selected.as_ref() == Some(&health.session_id);
    let lead = [marks::session(health), Ink::Dim.of(twig), Ink::Key.of(unseen)];
    let mut row = Row::new(lead, if is_selected { Ink::Selected } else { Ink::Text }.of(name))
        .tail([Ink::Text.of(format!(" {:>7}", present::session_cost(&health.budget)))]);
    row.extra = Some(Ink::Dim.of(format!(" {:>5}", present::tokens(health.budget.total_tokens))));
    row.under.extend((!is_subagent).then(|| doing(model, health)));
    row.named(&health.session_id).opens(Target::Session(health.session_id.clone()))
}

/// What it is doing and since when. Where that needs the user, it has the colour and the room.
fn doing(model: &Model, health: &Snapshot) -> Row {
    let asked = model.pending().map(|asked| &asked.view.request).find(|it| it.session_id == health.session_id);
    let since = asked.map_or(health.last_active_at, |request| request.created_at);
    let is_troubled = health.status.is_working() && !health.risk_flags.is_empty() && health.label != "Running";
    let words = match health.status {
        _ if is_troubled => marks::session(health).ink.of(&health.summary),
        Status::AwaitingApproval => Ink::Text.of(&health.activity),
        _ => Ink::Dim.of(&health.activity),
    };
    let extra = match model.sort {
        Sort::Score => Some(marks::score(health.score).of(format!(" score {}", health.score))),
        _ if words.ink != Ink::Dim => None,
        _ if health.subagents.is_empty() => Some(Ink::Dim.of(format!(" {}", fit(&health.agent, 12)))),
        _ => Some(Ink::Dim.of(format!(" {}", counted(health.subagents.len() as u64, "subagent")))),
    };
    let id = short_id(&health.session_id);
    let lead = [Ink::Dim.cell(format!("  {id}"), 2 + id.len().clamp(8, 13)), Ink::Dim.of(" ")];
    Row { extra, ..Row::new(lead, words).tail([Ink::Dim.of(format!(" {:>3}", age(model.now.millis_since(since))))]) }
}
