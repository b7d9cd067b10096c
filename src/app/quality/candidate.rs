//! A policy to try, and what it comes to for a session at each moment.

use std::collections::HashMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::replay::Moment;
use crate::error::{Error, Result};
use crate::model::event::Kind;
use crate::model::health::{Judge, State};
use crate::model::policy::{Group, Layer, Policy, Source, Value};
use crate::os::system::read_text;
use crate::store::{Scope, Store};

/// The default is the policy in force.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Candidate {
    /// A name and a layer that take the place of everything that was set.
    pub instead: Option<(String, Layer)>,
    /// These win over all else.
    pub limits: Layer,
}

impl Candidate {
    pub fn from_file(path: &Path) -> Result<Self> {
        Ok(Self { instead: Some((path.display().to_string(), read_policy_file(path)?)), ..Self::default() })
    }

    pub fn describe(&self) -> String {
        let name = self.instead.as_ref().map_or("the policy in force", |(name, _)| name);
        if self.limits.is_empty() { name.to_owned() } else { format!("{name} with {}", self.limits.describe()) }
    }
}

pub fn read_policy_file(path: &Path) -> Result<Layer> {
    let text = read_text(path)?.ok_or_else(|| Error::NotFound(format!("{}: no such policy file", path.display())))?;
    Layer::from_toml(&text).map_err(|fault| Error::in_text(path, &text, fault.offset, &fault.cause))
}

/// A candidate with the stored layers that it builds on.
pub struct Trial<'a> {
    candidate: &'a Candidate,
    stored: HashMap<(Source, String), Layer>,
    /// No change of agent, model or folder can change a session's policy.
    pub is_uniform: bool,
}

impl<'a> Trial<'a> {
    pub fn new(store: &Store, candidate: &'a Candidate) -> Result<Self> {
        let mut stored = if candidate.instead.is_some() { HashMap::new() } else { store.all_layers()? };
        // An approval raised these after the first hold, which is the one to find.
        for layer in stored.values_mut() {
            layer.values.extend(layer.raised_from.iter().map(|(setting, from)| (*setting, Value::Number(*from))));
        }
        let mut layers = stored.values().chain(candidate.instead.iter().map(|(_, layer)| layer));
        let is_uniform = layers.all(|layer| layer.sections.is_empty())
            && stored.keys().all(|(source, _)| *source != Source::Project);
        Ok(Self { candidate, stored, is_uniform })
    }

    pub fn policy(&self, root: &State) -> Policy {
        if let Some(layer) = root.about.foreign_limits().filter(|_| self.candidate.instead.is_none()) {
            return Policy::default().under(&layer, Source::Session).under(&self.candidate.limits, Source::Session);
        }
        let group = root.about.group();
        let chain =
            if self.stored.is_empty() { Vec::new() } else { Scope::chain(group.project.as_deref(), Some(&root.id)) };
        let stored = chain.iter().filter_map(|scope| {
            self.stored.get(&(scope.source(), scope.key().to_owned())).map(|layer| (layer, scope.source()))
        });
        let instead = self.candidate.instead.iter().map(|(_, layer)| (layer, Source::Default));
        let layers = stored.chain(instead).chain([(&self.candidate.limits, Source::Session)]);
        layers.fold(Policy::default(), |policy, (layer, source)| policy.under_for(layer, source, &group))
    }
}

/// Keeps a session's policy in step with what it has said of its agent, model and folder so far.
#[derive(Default)]
pub struct Follower {
    known: Option<Group>,
    judge: Judge,
}

impl Follower {
    pub fn at(&mut self, moment: &Moment, trial: &Trial) -> &Judge {
        let (root, kind) = (&moment.family.state, &moment.envelope.event.kind);
        let may_tell = matches!(kind, Kind::Session(_) | Kind::SessionState(_) | Kind::Usage(_) | Kind::Completed(_));
        let about = &root.about;
        let is_same =
            |known: &Group| (&known.agent, &known.model, &known.project) == (&about.agent, &about.model, &about.cwd);
        let may_attach = about.attachment.is_some() && matches!(kind, Kind::Session(_) | Kind::SessionState(_));
        if may_attach || self.known.as_ref().is_none_or(|known| may_tell && !is_same(known)) {
            (self.known, self.judge) = (Some(about.group()), Judge::new(trial.policy(root)));
        }
        &self.judge
    }
}
