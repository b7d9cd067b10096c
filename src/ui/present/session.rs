//! What people know a session by, and the one name for how it stands.

use super::short_id;
use crate::app::door::LastWords;
use crate::app::remote;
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
    let (_, id) = remote::split(id);
    let longest_run = id.split(|c: char| !c.is_ascii_hexdigit()).map(str::len).max().unwrap_or(0);
    id.len() <= 24 && longest_run < 8
}

/// Its title, after its id if a person chose that, and its id alone if it has no title.
pub fn task(id: &str, title: Option<&str>) -> String {
    let (_, id) = remote::split(id);
    match title.map(plain) {
        Some(title) if is_chosen(id) && title != id => format!("{id}: {title}"),
        Some(title) => title,
        None => short_id(id).to_owned(),
    }
}

/// The shortest words that tell it from others, for a sentence.
pub fn name<'a>(id: &'a str, project_folder: &'a Option<String>) -> &'a str {
    if is_chosen(id) || project_folder.is_none() { short_id(id) } else { project(project_folder) }
}

/// What it is doing now, or what it waits with.
pub fn doing(health: &Snapshot, last_words: &LastWords) -> String {
    let words = own_words(health, last_words);
    let is_over = matches!(
        health.state,
        Standing::Replied | Standing::Idle | Standing::Done | Standing::Failed
    );
    match super::verdict::verdict_in_short(health) {
        Some(verdict) if is_over => format!("{verdict} · {words}"),
        _ => words,
    }
}

fn own_words(health: &Snapshot, last_words: &LastWords) -> String {
    let id = remote::qualify(health.host.as_deref(), remote::split(&health.session_id).1);
    match (health.needs, last_words.get(&id)) {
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
