//! Changing a policy.

use super::Actor;
use super::case::{Ruling, SessionView, act};
use crate::app::context::Context;
use crate::error::{Error, Result};
use crate::model::event::Outcome;
use crate::model::policy::{Action, Layer, Setting};
use crate::store::{Scope, Write};

pub struct PolicyEdit {
    /// Drop what was set at the scope before.
    pub resets: bool,
    pub layer: Layer,
}

pub fn set_policy(context: &Context, scope: &Scope, edit: &PolicyEdit, actor: &Actor) -> Result<()> {
    let store = &context.store;
    let save = || {
        let mut layer = if edit.resets { Layer::default() } else { store.layer(scope)? };
        layer.merge(&edit.layer);
        if edit.layer.values.contains_key(&Setting::MaxDailyCostUsd) {
            store.save_layer(&context.day(), &Layer::default(), context.now(), &actor.name)?;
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
            if case.state().about.attachment.is_some() {
                return Err(Error::Invalid(format!(
                    "{} keeps the policy of its own supervisor; `sb sessions resume` can raise a limit there",
                    row.id
                )));
            }
            let change = Some(edit.layer.describe()).filter(|change| !change.is_empty());
            let reason = format!(
                "{} {}.",
                actor.name,
                change.map_or("reset its policy".into(), |change| format!("set {change}"))
            );
            save().and_then(|()| {
                ledger
                    .rule(&Ruling { changed: edit.layer.to_json(), ..Ruling::new(Outcome::Configured, actor, reason) })
            })
        })?,
    }
    if context.may_enforce() { withdraw_answered(context, actor) } else { Ok(()) }
}

/// A request about limits that no longer stop the session has been answered.
pub fn withdraw_answered(context: &Context, actor: &Actor) -> Result<()> {
    let is_answered = |case: &SessionView| {
        let asked = case.pending.as_ref().map(|request| &request.question.breaches[..]).unwrap_or_default();
        let still_stops = |code| case.breaches.iter().any(|breach| breach.code == code && breach.action > Action::Warn);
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
