//! Refuses a rule or a section that can match nothing, before anyone relies on it.

use std::path::Path;

use crate::app::context::Context;
use crate::error::{Error, Result};
use crate::model::policy::{Group, Layer, is_same_agent};
use crate::model::pricing::{Table, is_name_of};
use crate::model::text::suggestion;
use crate::sources::{AGENTS, vocabulary};

pub fn check_layer(context: &Context, layer: &Layer) -> Result<()> {
    layer.rules.all().try_for_each(|rule| rule.check(vocabulary())).map_err(Error::Invalid)?;
    if layer.sections.is_empty() {
        return Ok(());
    }
    let seen = context.store.groups_seen()?;
    for Group { agent, model, project } in layer.sections.iter().map(|section| &section.group) {
        let faults = [
            agent.as_deref().and_then(|agent| misspelt_agent(agent, &seen)),
            model.as_deref().and_then(|model| misspelt_model(model, &seen)),
            project.as_deref().and_then(|project| missing_project(project, &seen)),
        ];
        if let Some(fault) = faults.into_iter().flatten().next() {
            return Err(Error::Invalid(format!("[[limits]] would match no session: {fault}")));
        }
    }
    Ok(())
}

/// A name that is like no known agent's may be that of the user's own.
fn misspelt_agent(typed: &str, seen: &[Group]) -> Option<String> {
    let known = || {
        AGENTS
            .iter()
            .map(|agent| agent.name())
            .chain(seen.iter().filter_map(|it| it.agent.as_deref()))
    };
    if known().any(|name| is_same_agent(typed, name)) {
        return None;
    }
    let hint = suggestion(typed, known());
    (!hint.is_empty()).then(|| format!("there is no agent `{typed}`{hint}"))
}

/// One that differs from a known model in its numbers may be newer, and one like none may be local.
fn misspelt_model(typed: &str, seen: &[Group]) -> Option<String> {
    let table = Table::BUILT_IN;
    let known = || seen.iter().filter_map(|it| it.model.as_deref()).chain(table.models());
    let letters =
        |name: &str| name.to_lowercase().replace(|letter: char| !letter.is_alphabetic(), "");
    if known().any(|name| is_name_of(typed, name) || letters(name) == letters(typed)) {
        return None;
    }
    let words = known().flat_map(|name| name.split('-')).filter(|word| word.len() > 3);
    let slips = |name: &str| strsim::damerau_levenshtein(&typed.to_lowercase(), name);
    let meant = known()
        .chain(words)
        .min_by_key(|name| slips(name))
        .filter(|name| slips(name) <= 1 + usize::from(typed.len() > 8))?;
    Some(format!("there is no model `{typed}`; did you mean `{meant}`?"))
}

fn missing_project(typed: &str, seen: &[Group]) -> Option<String> {
    let folders = || seen.iter().filter_map(|it| it.project.as_deref());
    if typed.starts_with('~') || folders().any(|folder| Path::new(folder).starts_with(typed)) {
        return None;
    }
    match Path::new(typed) {
        folder if folder.is_relative() => {
            Some(format!("`{typed}` is not a whole path; start it with / or ~"))
        }
        folder if folder.is_dir() => None,
        _ => Some(format!("there is no folder {typed}{}", suggestion(typed, folders()))),
    }
}
