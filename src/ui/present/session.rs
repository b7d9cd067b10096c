//! What people know a session by, and the one name for how it stands.

use super::short_id;
use crate::app::door::LastWords;
use crate::model::health::{Need, Snapshot, Standing};
use crate::model::text::markdown::plain;
use crate::model::text::paths::file_name;

pub fn glyph(state: Standing) -> &'static str {
    use Standing::*;
    match state {
        Held | Holding | Asks | Replied => "◆",
        Stuck | Failed => "✗",
        Pausing | Paused => "‖",
        Cancelling | Cancelled => "■",
        Retrying => "↻",
        Working => "●",
        Queued => "◌",
        Abandoned => "?",
        Done => "✓",
        Idle => "○",
    }
}

/// The last part of a project's folder.
pub fn project(folder: &Option<String>) -> &str {
    folder.as_deref().map(file_name).unwrap_or_default()
}

/// The same after its host, if that is another machine.
pub fn project_on(host: &Option<String>, folder: &Option<String>) -> String {
    host.as_ref().map_or(project(folder).to_owned(), |host| format!("{host}:{}", project(folder)))
}

/// An id that a person chose says which session it is. One that a machine made does not.
fn is_chosen(id: &str) -> bool {
    let longest_run = id.split(|c: char| !c.is_ascii_hexdigit()).map(str::len).max().unwrap_or(0);
    id.len() <= 24 && longest_run < 8
}

/// Its title, after its id if a person chose that, and its id alone if it has no title.
pub fn task(id: &str, title: Option<&str>) -> String {
    match title.map(plain) {
        Some(title) if is_chosen(id) && title != id => format!("{id}: {title}"),
        Some(title) => title,
        None => short_id(id).to_owned(),
    }
}

/// `shop · fix/tax`, after its host if that is another machine.
pub fn place(host: &Option<String>, folder: &Option<String>, branch: Option<&str>) -> String {
    let project = project_on(host, folder);
    let parts = [project.as_str(), branch.unwrap_or_default()];
    Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join(" · ")
}

/// `shop · fix/tax · Move the invoices`, which is what people know a session by.
pub fn identity(health: &Snapshot) -> String {
    let branch = health.worktree.as_ref().and_then(|tree| tree.branch.as_deref());
    let place = place(&health.host, &health.project, branch.or(health.git_branch.as_deref()));
    let task = task(&health.session_id, health.title.as_deref());
    if place.is_empty() { task } else { format!("{place} · {task}") }
}

/// The shortest words that tell it from others, for a sentence.
pub fn name(id: &str, folder: &Option<String>, branch: Option<&str>) -> String {
    match branch {
        _ if is_chosen(id) || folder.is_none() => short_id(id).to_owned(),
        Some(branch) => format!("{} ({branch})", project(folder)),
        None => project(folder).to_owned(),
    }
}

pub fn name_of(health: &Snapshot) -> String {
    let own = || name(&health.session_id, &health.project, health.git_branch.as_deref());
    health.name.clone().unwrap_or_else(own)
}

/// What it is doing now, what it waits with, or what came of it.
pub fn doing(health: &Snapshot, last_words: &LastWords) -> String {
    let words = own_words(health, last_words);
    let outcome = match health.state {
        // Its question matters more than the size of its change.
        Standing::Replied => super::verdict::verdict_in_short(health),
        Standing::Idle | Standing::Done | Standing::Failed => {
            super::verdict::outcome_in_short(health)
        }
        _ => None,
    };
    // That a run which is done has ended well is no news.
    let is_only_its_end =
        health.state == Standing::Done && health.end_reason.as_ref() == Some(&words);
    let changed_nothing = health.changes.is_some_and(|it| it.files == 0 && !it.may_be_incomplete);
    match outcome {
        Some(outcome) if is_only_its_end || words.is_empty() => outcome,
        Some(outcome) => format!("{outcome} · {words}"),
        None if is_only_its_end && changed_nothing => "changed no file".into(),
        None => words,
    }
}

fn own_words(health: &Snapshot, last_words: &LastWords) -> String {
    match (health.needs, last_words.of(health)) {
        (Some(Need::Plan), Some(words)) => format!("plan: {words}"),
        (Some(Need::Plan), None) => "has a plan for you".into(),
        (Some(Need::Question), None) => "has a question".into(),
        (_, Some(words)) if health.state != Standing::Failed => words.clone(),
        _ if health.state == Standing::Stuck => health.summary.clone(),
        _ if matches!(health.state, Standing::Replied | Standing::Idle | Standing::Done) => {
            plain(&health.activity)
        }
        _ => match &health.cwd {
            Some(folder) => health.activity.replace(&format!(" {folder}/"), " "),
            None => health.activity.clone(),
        },
    }
}

/// How full its context is.
pub fn context_use(health: &Snapshot) -> String {
    health
        .budget
        .context_usage_pct
        .map_or(super::UNKNOWN.into(), |percent| format!("{percent:.0}%"))
}
