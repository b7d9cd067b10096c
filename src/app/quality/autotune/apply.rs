//! Puts a tuning into the default policy, and takes it out again.

use serde::{Deserialize, Serialize};

use super::Conclusion;
use crate::app::context::Context;
use crate::app::control::{self, Actor, PolicyEdit};
use crate::app::quality::archive;
use crate::error::{Error, Result};
use crate::model::policy::{Group, Layer, Setting, Value};
use crate::store::Scope;
use crate::store::quality::{Filed, Shelf};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Application {
    pub tuning_id: i64,
    pub is_reverted: bool,
    pub by: String,
    /// What it set, and what that replaced.
    limits: serde_json::Value,
    before: serde_json::Value,
}

/// Every value in a layer, with the group that it is for.
pub fn entries(layer: &Layer) -> impl Iterator<Item = (Group, Setting, Value)> {
    let sections = layer.sections.iter().map(|section| (section.group.clone(), &section.values));
    let groups = std::iter::once((Group::default(), &layer.values)).chain(sections);
    groups.flat_map(|(group, values)| {
        values.iter().map(move |(setting, value)| (group.clone(), *setting, *value))
    })
}

/// The tuning that is in force.
pub fn applied(context: &Context) -> Result<Option<Filed<Application>>> {
    Ok(archive(context)?
        .newest::<Application>(Shelf::Applications, None, 1)?
        .pop()
        .filter(|it| !it.body.is_reverted))
}

/// The default policy without the tuning in force. A limit that was changed by hand since then stays.
pub fn untuned_default(context: &Context) -> Result<Layer> {
    let mut layer = context.store.layer(&Scope::Default)?;
    let Some(Filed { body, .. }) = applied(context)? else { return Ok(layer) };
    let read = |json| Layer::from_json(json).map_err(Error::Store);
    let mut before = read(&body.before)?;
    for (group, setting, value) in entries(&read(&body.limits)?) {
        let values = layer.values_for(&group);
        if values.get(&setting) == Some(&value) {
            values.remove(&setting);
            values.extend(before.values_for(&group).remove_entry(&setting));
        }
    }
    layer.sections.retain(|section| !section.values.is_empty());
    Ok(layer)
}

fn set_default(context: &Context, layer: Layer, actor: &Actor) -> Result<()> {
    control::set_policy(
        context,
        &Scope::Default,
        &PolicyEdit { resets: true, layer, ..PolicyEdit::default() },
        actor,
    )
}

/// Applies one tuning, or the latest, in place of any that is in force.
pub fn apply(
    context: &Context,
    id: Option<i64>,
    is_forced: bool,
    actor: &Actor,
) -> Result<Filed<Application>> {
    let Filed { id, body: tuning, .. } = super::report(context, id)?;
    if tuning.changes.is_empty() {
        return Err(Error::Invalid(format!(
            "tuning {id} has nothing to apply. {}",
            tuning.summary
        )));
    }
    if tuning.status == Conclusion::Unconfirmed && !is_forced {
        return Err(Error::Invalid(format!(
            "tuning {id} is not confirmed. {} Add --force to apply it.",
            tuning.summary
        )));
    }
    let limits = Layer::from_toml(&tuning.limits).map_err(|fault| Error::Store(fault.cause))?;
    if applied(context)?.is_some() {
        revert(context, actor)?;
    }
    let mut layer = context.store.layer(&Scope::Default)?;
    let by = actor.name.clone();
    let before = layer.to_json();
    let application =
        Application { tuning_id: id, is_reverted: false, by, limits: limits.to_json(), before };
    // The way back is on record before anything changes.
    let filed = archive(context)?.file(Shelf::Applications, "", context.now(), application)?;
    layer.merge(&limits);
    set_default(context, layer, actor).map(|()| filed)
}

pub fn revert(context: &Context, actor: &Actor) -> Result<Filed<Application>> {
    let in_force = applied(context)?.ok_or_else(|| {
        Error::Invalid("no tuning is in force, so there is nothing to revert".into())
    })?;
    set_default(context, untuned_default(context)?, actor)?;
    let reverted = Application { is_reverted: true, by: actor.name.clone(), ..in_force.body };
    archive(context)?.file(Shelf::Applications, "", context.now(), reverted)
}
