//! The sessions pane: one line each, those that need you first, with subagents and branches under their sessions.

use super::marks;
use crate::app::inspect::Sort;
use crate::model::health::{Snapshot, Standing};
use crate::model::text::figures::{age, grouped};
use crate::model::text::markdown::plain;
use crate::model::verify::outcome::VerificationStatus;
use crate::ui::present::{self, short_id};
use crate::ui::tui::bindings::Action;
use crate::ui::tui::model::Model;
use crate::ui::tui::panel::{Column, Panel, Piece, Row, Target};
use crate::ui::tui::query::Data;
use crate::ui::tui::theme::Ink;

const WELCOME: &str = "No sessions yet.\n\nStart an agent such as Claude Code and it appears here, with no set-up.\n\n\
                       To look around first, quit and run: sb demo";
/// So many lines fit on the smallest usual terminal. Subagents get lines of their own only within that.
const FEW_ROWS: usize = 12;

/// On a narrower screen a branch goes without its folder, such as `feature/`, if it is long.
const WHOLE_BRANCHES_FROM: u16 = 140;
const LONG_BRANCH: usize = 12;

const COLUMNS: &[Column] = &[
    Column::text("STATE", 12, 12, 0),
    Column::text("HOST", 6, 14, 1),
    Column::text("PROJECT", 8, 20, 1),
    Column::text("BRANCH", 8, 26, 4),
    Column::text("AGENT", 8, 12, 6).only_from(130),
    Column::text("TASK", 15, 90, 0),
    Column::text("NOW", 15, 200, 2),
    Column::figure("SCORE", 1),
    Column::figure("CTX", 5).only_from(100),
    Column::figure("TOK+CACHE", 7).only_from(160),
    Column::figure("COST", 3),
    Column::figure("FOR", 3),
];

pub fn panel(model: &Model) -> Panel {
    let Some(data) = &model.data else { return Panel::new("Sessions", [], "Reading…") };
    let overview = &data.overview;
    let is_filtered = !data.filter.trim().is_empty();
    let mut left = listed(model, data);
    let working =
        left.iter().flat_map(|it| &it.subagents).filter(|child| child.status.is_active()).count();
    let mut tree =
        Tree { model, data, has_room: left.len() + working <= FEW_ROWS, rows: Vec::new() };
    while let Some(first) = left.first().copied() {
        // A branch brings its origin along, so that neither hides the other's need.
        let origin = |it: &&Snapshot| left.iter().copied().find(|other| is_branch_of(it, other));
        let is_branch = first.forked_from.is_some() && model.sort == Sort::Need;
        let top = if is_branch {
            std::iter::successors(Some(first), origin).take(left.len()).last()
        } else {
            None
        };
        tree.add(top.unwrap_or(first), 0, &mut left);
    }
    let hint = match &data.filter_fault {
        Some(fault) => fault.clone(),
        None if is_filtered => {
            format!("No session matches. {} clears the filter.", model.keys.key(Action::Back))
        }
        None if model.import_percent.is_some() => "Reading…".into(),
        None if model.lacks_hooks() => {
            format!("{WELCOME}\n\nTo let sb hold an agent at a limit: sb hooks install")
        }
        None => WELCOME.into(),
    };
    let mut notes = Vec::new();
    match (overview.listed + overview.more).saturating_sub(overview.old) {
        count if is_filtered => {
            notes.push(format!("{} match /{}", grouped(count as u64), data.filter))
        }
        0 => {}
        count => notes.push(grouped(count as u64)),
    }
    match model.marked_sessions().len() {
        0 => {}
        count => notes.push(format!("{count} marked")),
    }
    if model.sort != Sort::Need {
        notes.push(format!("by {}", model.sort));
    }
    let footnote = match (data.troubles.iter().find(|it| !it.cause.is_empty()), overview.old) {
        (Some(it), _) => format!("{} is {}: {}", it.host, it.word, it.cause),
        (None, 0) => String::new(),
        (None, old) => {
            format!("{} older: {} shows them", grouped(old as u64), model.keys.key(Action::More))
        }
    };
    Panel {
        columns: COLUMNS,
        footnote,
        ..Panel::new("Sessions", tree.rows, hint).noted(notes.join(", "))
    }
}

fn is_branch_of(branch: &Snapshot, origin: &Snapshot) -> bool {
    branch.forked_from.as_ref() == Some(&origin.session_id) && branch.host == origin.host
}

/// The followed one first. The selected one stays listed until a filter leaves it out.
fn listed<'a>(model: &Model, data: &'a Data) -> Vec<&'a Snapshot> {
    let is_followed =
        |it: &Snapshot| model.follow.as_ref().is_some_and(|address| it.is_at(address));
    let mut listed = Vec::new();
    for (at, health) in data.overview.sessions.iter().enumerate() {
        if at < data.overview.listed
            || data.filter.trim().is_empty() && (is_followed(health) || model.is_selected(health))
        {
            listed.push(&**health);
        }
    }
    listed.sort_by_key(|it| !is_followed(it));
    listed
}

struct Tree<'a> {
    model: &'a Model,
    data: &'a Data,
    has_room: bool,
    rows: Vec<Row>,
}

impl<'a> Tree<'a> {
    fn add(&mut self, health: &'a Snapshot, depth: usize, left: &mut Vec<&'a Snapshot>) {
        left.retain(|other| !std::ptr::eq(*other, health));
        self.rows.push(self.row(health, depth));
        for child in &health.subagents {
            if self.model.shows_more() || self.is_of_interest(child) {
                self.add(child, depth + 1, left);
            }
        }
        let is_branch = |it: &&Snapshot| is_branch_of(it, health);
        while self.model.sort == Sort::Need
            && let Some(branch) = left.iter().copied().find(is_branch)
        {
            self.add(branch, depth + 1, left);
        }
    }

    fn is_of_interest(&self, subagent: &Snapshot) -> bool {
        self.has_room && subagent.status.is_active()
            || self.model.selected.as_ref().is_some_and(|address| subagent.is_at(address))
            || subagent.subagents.iter().any(|child| self.is_of_interest(child))
    }

    fn row(&self, health: &Snapshot, depth: usize) -> Row {
        let model = self.model;
        let id = &health.session_id;
        let is_subagent = health.parent_session_id.is_some();
        let title = || health.title.as_deref().map_or(short_id(id).into(), plain);
        let task = match depth {
            0 if health.name.is_some() => title(),
            0 => present::task(id, health.title.as_deref()),
            _ => format!(
                "{}└ {}{}",
                "  ".repeat(depth - 1),
                if is_subagent { "" } else { "branch: " },
                title()
            ),
        };
        let is_past = !health.status.is_active()
            && health.waiting.is_none()
            && health.state != Standing::Paused;
        let ink = if is_past { Ink::Dim } else { Ink::Text };
        let own = |text: &str| if is_subagent { String::new() } else { text.to_owned() };
        let since = health.waiting.map_or(health.last_active_at, |wait| wait.since);
        let is_full =
            health.budget.context_usage_pct.is_some_and(|percent| percent >= 80.0) && !is_past;
        let score =
            if model.sort == Sort::Score { health.score.to_string() } else { String::new() };
        let address = health.address();
        let task = if model.marked.contains(&address) {
            Ink::Found.of(format!("» {task}"))
        } else if model.selected.as_ref() == Some(&address) {
            Ink::Selected.of(task)
        } else {
            Ink::Text.of(task)
        };
        let mut branch = health.git_branch.as_deref().unwrap_or_default();
        if model.columns < WHOLE_BRANCHES_FROM && branch.len() > LONG_BRANCH {
            branch = branch.rsplit('/').next().unwrap_or(branch);
        }
        let cells = [
            model.trouble(&health.host).map_or_else(
                || marks::session(health),
                |it| Ink::Warn.of(format!("? {}", it.word)),
            ),
            Ink::Key.of(own(health.host.as_deref().unwrap_or_default())),
            ink.of(own(present::project(&health.project))),
            Ink::Dim.of(own(branch)),
            Ink::Dim.of(own(&health.agent)),
            task,
            self.doing(health),
            marks::score(health.score).of(score),
            if is_full { Ink::Warn } else { Ink::Dim }.of(present::context_use(health)),
            Ink::Dim.of(present::tokens(health.budget.processed_tokens)),
            ink.of(present::session_cost(&health.budget)),
            Ink::Dim.of(age(model.now.millis_since(since))),
        ];
        Row::of_cells(cells).at(&address).opens(Target::Session(address))
    }

    /// Where it needs the user, it has the colour.
    fn doing(&self, health: &Snapshot) -> Piece {
        let asked = self.model.request_of(health);
        let words = asked.and_then(|asked| asked.call_line.clone());
        let words = words.unwrap_or_else(|| present::doing(health, &self.data.overview.last_words));
        match health.state {
            Standing::Stuck => Ink::Bad.of(words),
            _ if health.status.is_working() && health.waiting.is_none() => Ink::Dim.of(words),
            _ if health.verification.status == VerificationStatus::Failing => Ink::Bad.of(words),
            _ if health.verification.status == VerificationStatus::Weakened => Ink::Warn.of(words),
            Standing::Done if health.verification.status == VerificationStatus::Verified => {
                Ink::Good.of(words)
            }
            _ if health.waiting.is_some() => Ink::Text.of(words),
            _ => Ink::Dim.of(words),
        }
    }
}
