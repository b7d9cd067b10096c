//! A policy to try, and what it comes to for a session at each moment.

use std::collections::HashMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::caps::SharedLedger;
use super::replay::ReplayPoint;
use crate::error::{Error, Result};
use crate::model::event::Kind;
use crate::model::health::{Family, Judge};
use crate::model::policy::{Group, Layer, Policy, Source, Value};
use crate::model::text::paths::from_home;
use crate::os::repository;
use crate::os::system::{Environment, read_text};
use crate::store::{Store, Whose};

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
        Ok(Self {
            instead: Some((path.display().to_string(), read_policy_file(path)?)),
            ..Self::default()
        })
    }

    fn layers(&self) -> impl Iterator<Item = &Layer> {
        self.instead.iter().map(|(_, layer)| layer).chain([&self.limits])
    }

    pub fn describe(&self) -> String {
        let name = self.instead.as_ref().map_or("the policy in force", |(name, _)| name);
        if self.limits.is_empty() {
            name.to_owned()
        } else {
            format!("{name} with {}", self.limits.describe())
        }
    }
}

pub fn read_policy_file(path: &Path) -> Result<Layer> {
    let text = read_text(path)?
        .ok_or_else(|| Error::NotFound(format!("{}: no such policy file", path.display())))?;
    let mut layer = Layer::from_toml(&text)
        .map_err(|fault| Error::in_text(path, &text, fault.offset, &fault.cause))?;
    // A section's folder is read as `--project` is.
    let home = Environment::of_process().home;
    for folder in layer.sections.iter_mut().filter_map(|section| section.group.project.as_mut()) {
        let typed = from_home(folder, home.as_deref().and_then(Path::to_str));
        let whole = std::path::absolute(&typed).map_err(Error::file("find", Path::new(&typed)))?;
        *folder = repository::site(&whole.to_string_lossy(), home.as_deref()).in_project();
    }
    Ok(layer)
}

/// A candidate with the stored layers that it builds on.
pub struct Trial<'a> {
    candidate: &'a Candidate,
    stored: HashMap<(Source, String), Layer>,
    /// No change of agent, model or folder can change a session's policy.
    pub is_uniform: bool,
    pub ledger: SharedLedger,
}

impl<'a> Trial<'a> {
    pub fn new(store: &Store, candidate: &'a Candidate) -> Result<Self> {
        candidate
            .layers()
            .flat_map(|layer| layer.rules.all())
            .try_for_each(|rule| rule.check(crate::sources::vocabulary()))
            .map_err(Error::Invalid)?;
        let mut stored =
            if candidate.instead.is_some() { HashMap::new() } else { store.all_layers()? };
        // An approval raised these after the first hold, which is the one to find.
        for layer in stored.values_mut() {
            layer.values.extend(
                layer.raised_from.iter().map(|(setting, from)| (*setting, Value::Number(*from))),
            );
        }
        let mut layers = stored.values().chain(candidate.instead.iter().map(|(_, layer)| layer));
        let is_uniform = layers.all(|layer| layer.sections.is_empty())
            && stored.keys().all(|(source, _)| *source != Source::Project);
        Ok(Self { candidate, stored, is_uniform, ledger: SharedLedger::default() })
    }

    pub fn policy(&self, family: &Family) -> Policy {
        let root = &family.state;
        if self.candidate.instead.is_none()
            && let Some(layer) = root.about.foreign_limits()
        {
            return Policy::default()
                .under(&layer, Source::Session)
                .under(&self.candidate.limits, Source::Session);
        }
        let whose = Whose::family(family);
        let policy = match &self.candidate.instead {
            Some((_, layer)) => Policy::default().under_for(layer, Source::Default, &whose.groups),
            None => {
                let stored = |scope: &crate::store::Scope| {
                    self.stored.get(&(scope.source(), scope.key().to_owned())).cloned()
                };
                whose.policy(|scope| Ok(stored(scope).unwrap_or_default())).unwrap_or_default()
            }
        };
        policy.under_for(&self.candidate.limits, Source::Session, &whose.groups)
    }
}

/// Keeps a session's policy in step with what it has said of its agent, model and folder so far.
#[derive(Default)]
pub struct PolicyFollower {
    known: Option<Group>,
    judge: Judge,
}

impl PolicyFollower {
    pub fn at(&mut self, moment: &ReplayPoint, trial: &Trial) -> &mut Judge {
        let root = &moment.family.state;
        let kind = &moment.envelope.event.kind;
        let may_tell = matches!(
            kind,
            Kind::Session(_) | Kind::SessionState(_) | Kind::Usage(_) | Kind::Completed(_)
        );
        let about = &root.about;
        let agent = &moment.family.conversation().about;
        let is_same = |known: &Group| {
            (&known.agent, &known.model, &known.project) == (&agent.agent, &agent.model, &about.cwd)
        };
        let may_attach =
            about.attachment.is_some() && matches!(kind, Kind::Session(_) | Kind::SessionState(_));
        if may_attach || self.known.as_ref().is_none_or(|known| may_tell && !is_same(known)) {
            self.known = Some(Group { project: about.cwd.clone(), ..agent.group() });
            self.judge = Judge::new(trial.policy(moment.family));
        }
        &mut self.judge
    }
}
