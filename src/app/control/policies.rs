//! Changing a policy.

use super::Actor;
use super::case::{Ruling, SessionView, act};
use crate::app::context::Context;
use crate::config::repository_policy;
use crate::error::{Error, Result};
use crate::model::event::Outcome;
use crate::model::policy::{Action, Cap, Layer, Site, ToolRule};
use crate::store::{Scope, Write};

#[derive(Default)]
pub struct PolicyEdit {
    /// Drop what was set at the scope before.
    pub resets: bool,
    pub layer: Layer,
    pub removed_rules: Vec<ToolRule>,
}

pub fn set_policy(
    context: &Context,
    scope: &Scope,
    edit: &PolicyEdit,
    actor: &Actor,
) -> Result<()> {
    let store = &context.store;
    super::check_layer(context, &edit.layer)?;
    let save = || {
        let mut layer = if edit.resets { Layer::default() } else { store.layer(scope)? };
        for rule in &edit.removed_rules {
            let fix = |cause| {
                Error::Invalid(format!("{cause}; `sb policy show` says where each rule is set"))
            };
            layer.rules.remove(rule).map_err(fix)?;
        }
        layer.merge(&edit.layer);
        for cap in edit.layer.values.keys().filter_map(|setting| Cap::of(*setting)) {
            store.save_layer(
                &context.period_of(cap),
                &Layer::default(),
                context.now(),
                &actor.name,
            )?;
        }
        store.save_layer(scope, &layer, context.now(), &actor.name)
    };
    let session = match scope {
        Scope::Session(id) if context.may_enforce() => store.session(id)?,
        _ => None,
    };
    match session {
        None => store.write(Write::Durable, save)?,
        Some(row) => act(context, row.key, |case, ledger| {
            if !case.state().is_ours() {
                return Err(Error::Invalid(format!(
                    "{} keeps the policy of its own supervisor; `sb sessions resume` can raise a limit there",
                    row.id
                )));
            }
            let mut changes = Vec::from_iter(
                edit.removed_rules.iter().map(|rule| format!("removed the rule {rule}")),
            );
            if edit.resets {
                changes.push("reset its policy".into());
            }
            if !edit.layer.is_empty() {
                changes.push(format!("set {}", edit.layer.describe()));
            }
            let reason = format!("{} {}.", actor.name, changes.join(" and "));
            save().and_then(|()| {
                ledger.rule(&Ruling {
                    changed: edit.layer.to_json(),
                    ..Ruling::new(Outcome::Configured, actor, reason)
                })
            })
        })?,
    }
    if context.may_enforce() { withdraw_answered(context, actor) } else { Ok(()) }
}

/// A request about limits that no longer stop the session has been answered.
pub fn withdraw_answered(context: &Context, actor: &Actor) -> Result<()> {
    let is_answered = |case: &SessionView| {
        let asked =
            case.pending.as_ref().map(|request| &request.question.breaches[..]).unwrap_or_default();
        let still_stops = |code| {
            case.breaches.iter().any(|breach| breach.code == code && breach.action > Action::Warn)
        };
        !asked.is_empty() && !asked.iter().any(|breach| still_stops(breach.code))
    };
    for request in context.store.pending_requests()? {
        if !is_answered(&SessionView::read(context, request.session)?) {
            continue;
        }
        act(context, request.session, |case, ledger| {
            if is_answered(case) {
                ledger.withdraw(actor, "The policy was changed, and no longer stops it.")
            } else {
                Ok(())
            }
        })?;
    }
    Ok(())
}

/// Writes the starter for a repository's own policy, and returns its path and the check that it proposes.
pub fn write_starter(site: &Site) -> Result<(std::path::PathBuf, Option<String>)> {
    let file = std::path::Path::new(&site.top).join(repository_policy::FILE);
    if file.exists() {
        return Err(Error::Invalid(format!(
            "{} exists; edit it, or remove it first",
            file.display()
        )));
    }
    let check = crate::app::verify::usual_check(site.top.as_ref());
    let line = check
        .map_or("# verify = \"make test\"".into(), |command| format!("verify = \"{command}\""));
    let text = repository_policy::STARTER.replace("# verify = \"make test\"", &line);
    let written =
        std::fs::create_dir_all(file.with_file_name("")).and_then(|()| std::fs::write(&file, text));
    written.map_err(Error::file("write", &file))?;
    Ok((file, check.map(str::to_owned)))
}
