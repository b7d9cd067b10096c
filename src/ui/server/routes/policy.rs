//! Reading and editing a policy: the default, a project's or a session's.

use std::path::{Path, PathBuf};

use axum::http::Method;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{find_root, operator};
use crate::app::context::Context;
use crate::app::control::{self, PolicyEdit};
use crate::app::inspect::{self, PolicyView};
use crate::model::event::Event;
use crate::model::policy::Layer;
use crate::store::Scope;
use crate::ui::server::refusal::{Refusal, Reply};
use crate::ui::server::table::{Nothing, Table};

pub fn add(table: &mut Table) {
    for (path, whose) in [("/policy", "the default policy"), ("/projects/{id}/policy", "a folder's policy")] {
        table
            .get(path, &format!("Read {whose}"), |context, id, Nothing {}| Ok(inspect::policy(context, &folder(id)?)?));
        table.send(Method::PATCH, path, &format!("Change {whose}"), |it, id, limits| {
            edit(it, folder(id)?, limits, false)
        });
        table
            .send(Method::PUT, path, &format!("Replace {whose}"), |it, id, limits| edit(it, folder(id)?, limits, true));
    }
    let path = "/sessions/{id}/policy";
    table.get(path, "Read a session's policy", |it, id, Nothing {}| Ok(inspect::policy(it, &session(it, id)?)?));
    table.send(Method::PATCH, path, "Change a session's policy", |it, id, limits| {
        edit(it, session(it, id)?, limits, false)
    });
    table.send(Method::PUT, path, "Replace a session's policy", |it, id, limits| {
        edit(it, session(it, id)?, limits, true)
    });
}

/// The settings of a policy file, as JSON.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(try_from = "serde_json::Value")]
#[schemars(!try_from, transparent)]
pub struct Limits(pub Layer);

impl TryFrom<serde_json::Value> for Limits {
    type Error = String;

    fn try_from(json: serde_json::Value) -> Result<Self, String> {
        Layer::from_json(&json).map(Self)
    }
}

/// The default scope has no name.
fn folder(name: &str) -> Reply<Scope> {
    match Path::new(name) {
        _ if name.is_empty() => Ok(Scope::Default),
        path if path.is_absolute() => {
            let whole = path.canonicalize().unwrap_or_else(|_| PathBuf::from_iter(path.components()));
            Ok(Scope::Project(whole.display().to_string()))
        }
        _ => Err(Refusal::bad("a project is the whole path of its folder, with each / written as %2F")),
    }
}

/// A policy may come before its session, so an id is never taken for a prefix.
fn session(context: &Context, id: &str) -> Reply<Scope> {
    Event::check_session_id(id).map_err(Refusal::bad)?;
    let exists = id == "last" || context.store.session(id)?.is_some();
    Ok(Scope::Session(if exists { find_root(context, id)?.id } else { id.to_owned() }))
}

fn edit(context: &Context, scope: Scope, Limits(layer): Limits, resets: bool) -> Reply<PolicyView> {
    control::set_policy(context, &scope, &PolicyEdit { resets, layer }, &operator(context))
        .map_err(Refusal::conflict)?;
    Ok(inspect::policy(context, &scope)?)
}
