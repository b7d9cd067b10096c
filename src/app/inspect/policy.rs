//! The policy in force at a scope, and where each value comes from.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::app::context::Context;
use crate::app::control::place;
use crate::config::repository_policy::{self, Version};
use crate::error::{Error, Result};
use crate::model::call::CallKind;
use crate::model::event::ToolInput;
use crate::model::health::Family;
use crate::model::policy::{Layer, Policy, ReadCall, RuleVerdict, Setting, Site, Source};
use crate::sources::vocabulary;
use crate::store::{Scope, Whose};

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
    pub rules: Vec<PlacedRule>,
    /// The repository's own policy files that apply.
    pub files: Vec<String>,
    /// Why one of those cannot be read.
    pub fault: Option<String>,
    /// The check that one of those names, while nobody has trusted it.
    #[serde(default)]
    pub untrusted_check: Option<String>,
}

/// A tool rule, and where it was set.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct PlacedRule {
    /// `ask` or `deny`.
    pub action: String,
    pub rule: String,
    pub source: Source,
    /// The folder, the session or the file.
    pub name: Option<String>,
}

/// What the rules say of a shell line.
#[derive(Debug, Serialize, Deserialize)]
pub struct Checked {
    /// `allow`, `ask` or `deny`.
    pub outcome: String,
    pub rule: Option<PlacedRule>,
    pub reason: Option<String>,
    /// The line as it was read.
    pub commands: Vec<Vec<String>>,
}

impl PolicyView {
    pub fn source(&self, setting: Setting) -> Source {
        self.sources.get(setting.name()).copied().unwrap_or(Source::BuiltIn)
    }
}

fn family_of(context: &Context, scope: &Scope) -> Result<Option<Family>> {
    let Scope::Session(id) = scope else { return Ok(None) };
    context.store.session(id)?.map(|row| context.store.family(&row)).transpose()
}

fn site_of(context: &Context, scope: &Scope) -> Result<Option<Site>> {
    match scope {
        Scope::Project(folder) => context.store.site(folder).map(Some),
        _ => Ok(family_of(context, scope)?.and_then(|family| family.state.about.site)),
    }
}

pub fn policy(context: &Context, scope: &Scope) -> Result<PolicyView> {
    let store = &context.store;
    let family = family_of(context, scope)?;
    let site = site_of(context, scope)?;
    let session = if scope.source() == Source::Session { Some(scope.key()) } else { None };
    let policy = match &family {
        Some(family) => context.policy(family)?,
        None => context.with_today(store.policy_for(&Whose::folder(site.as_ref(), session))?)?,
    };
    let mut rules = Vec::new();
    let mut files = Vec::new();
    for scope in Scope::chain(site.as_ref(), session) {
        rules.extend(placed(&store.layer(&scope)?, scope.source(), scope.key()));
    }
    let mut versions = Vec::new();
    for site in site.iter() {
        let current = |file: PathBuf| Version::current(&file, site).ok().flatten();
        versions.extend(repository_policy::files(site).into_iter().filter_map(current));
    }
    let current = versions.len();
    versions.extend(session.map(|id| store.kept_policies(id)).transpose()?.into_iter().flatten());
    for (at, version) in versions.iter().enumerate() {
        let Ok(layer) = version.layer() else { continue };
        let file = version.file.display();
        let name = if at < current {
            file.to_string()
        } else if !versions[..at].contains(version) {
            format!("{file} (kept until `sb policy accept`)")
        } else {
            continue;
        };
        let mut committed = placed(&layer, Source::Repository, &name);
        committed.retain(|new| {
            !rules
                .iter()
                .any(|it| (it.source, &it.rule, &it.action) == (new.source, &new.rule, &new.action))
        });
        rules.extend(committed);
        files.push(name);
    }
    Ok(PolicyView {
        scope: scope.source(),
        name: Some(scope.key().to_owned()).filter(|key| !key.is_empty()),
        exists: session.is_none() || family.is_some(),
        sources: Setting::ALL
            .iter()
            .map(|setting| (setting.name().to_owned(), policy.source(*setting)))
            .chain([("verify".to_owned(), policy.check.source.unwrap_or(Source::BuiltIn))])
            .collect(),
        fault: policy.fault.clone(),
        untrusted_check: policy.check.untrusted.clone(),
        set_here: store.layer(scope)?,
        policy,
        rules,
        files,
    })
}

fn placed(layer: &Layer, source: Source, name: &str) -> Vec<PlacedRule> {
    let name = Some(name.to_owned()).filter(|name| !name.is_empty());
    let rules = layer
        .rules
        .deny
        .iter()
        .map(|rule| ("deny", rule))
        .chain(layer.rules.ask.iter().map(|rule| ("ask", rule)));
    rules
        .map(|(action, rule)| PlacedRule {
            action: action.into(),
            rule: rule.to_string(),
            source,
            name: name.clone(),
        })
        .collect()
}

/// Tries a shell line as a hook would.
pub fn check_line(context: &Context, scope: &Scope, line: &str) -> Result<Checked> {
    let view = policy(context, scope)?;
    let site = site_of(context, scope)?;
    if let Some(fault) = view.fault {
        return Err(Error::Invalid(fault));
    }
    let input = ToolInput {
        name: CallKind::Shell.to_string(),
        tool_call_id: None,
        arguments: serde_json::json!({"command": line}),
    };
    let call =
        ReadCall::new(&input, place(site.as_ref(), None, &context.setup.environment), vocabulary());
    let verdict = if view.policy.has_rules() { view.policy.rules.verdict(&call) } else { None };
    let (outcome, rule) = match &verdict {
        Some(RuleVerdict::Deny(rule)) => ("deny", Some(rule.to_string())),
        Some(RuleVerdict::Ask(rule)) => ("ask", Some(rule.to_string())),
        Some(RuleVerdict::Unreadable(_)) => ("ask", None),
        None => ("allow", None),
    };
    Ok(Checked {
        outcome: outcome.into(),
        rule: view
            .rules
            .iter()
            .find(|it| it.action == outcome && Some(&it.rule) == rule.as_ref())
            .cloned(),
        reason: verdict.map(|verdict| verdict.to_string()),
        commands: call.commands.iter().map(|command| command.words.clone()).collect(),
    })
}
