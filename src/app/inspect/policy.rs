//! The policy in force at a scope, and where each value comes from.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::app::context::Context;
use crate::error::Result;
use crate::model::policy::{Layer, Policy, Setting, Source};
use crate::store::Scope;

#[derive(Debug, Serialize, Deserialize, schemars::JsonSchema)]
pub struct PolicyView {
    pub scope: Source,
    pub name: Option<String>,
    /// False for a session that has not started, whose project is not known yet.
    pub exists: bool,
    pub policy: Policy,
    pub sources: BTreeMap<String, Source>,
    /// What is set at this very scope.
    pub set_here: Layer,
}

impl PolicyView {
    pub fn source(&self, setting: Setting) -> Source {
        self.sources.get(setting.name()).copied().unwrap_or(Source::BuiltIn)
    }
}

pub fn policy(context: &Context, scope: &Scope) -> Result<PolicyView> {
    let store = &context.store;
    let (chain, exists) = match scope {
        Scope::Default | Scope::Day(_) => (Scope::chain(None, None), true),
        Scope::Project(folder) => (Scope::chain(Some(folder), None), true),
        Scope::Session(id) => {
            let state = store.session(id)?.map(|row| store.state(&row)).transpose()?;
            (Scope::chain(state.as_ref().and_then(|state| state.about.cwd.as_deref()), Some(id)), state.is_some())
        }
    };
    let policy = context.with_today(store.policy_for(&chain, i64::MAX)?)?;
    let sources = Setting::ALL.iter().map(|setting| (setting.name().to_owned(), policy.source(*setting))).collect();
    Ok(PolicyView {
        scope: scope.source(),
        name: Some(scope.key().to_owned()).filter(|key| !key.is_empty()),
        exists,
        policy,
        sources,
        set_here: store.layer(scope)?,
    })
}
