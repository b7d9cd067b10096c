//! Policy layers, kept with their history.

use std::path::Path;

use rusqlite::params;

use super::Store;
use super::database::{json_column, to_json, unreadable};
use crate::error::Result;
use crate::model::event::Timestamp;
use crate::model::health::State;
use crate::model::policy::{Group, Layer, Policy, Source};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Scope {
    Default,
    /// Sessions that work in this folder or below it.
    Project(String),
    Session(String),
    /// What approvals have made of the daily cap on this local date.
    Day(String),
}

impl Scope {
    pub fn source(&self) -> Source {
        match self {
            Self::Default => Source::Default,
            Self::Project(_) => Source::Project,
            Self::Session(_) => Source::Session,
            Self::Day(_) => Source::Today,
        }
    }

    pub fn key(&self) -> &str {
        match self {
            Self::Default => "",
            Self::Project(key) | Self::Session(key) | Self::Day(key) => key,
        }
    }

    /// The scopes that apply in `folder` and to `session`, the widest first.
    pub fn chain(folder: Option<&str>, session: Option<&str>) -> Vec<Self> {
        let folders = folder.into_iter().flat_map(|folder| Path::new(folder).ancestors());
        let mut chain: Vec<_> =
            folders.map(|folder| Self::Project(folder.components().as_path().display().to_string())).collect();
        chain.push(Self::Default);
        chain.reverse();
        chain.extend(session.map(|id| Self::Session(id.to_owned())));
        chain
    }
}

impl Store {
    /// What was set at `scope` before event `seq` was stored.
    fn layer_at(&self, scope: &Scope, seq: i64) -> Result<Layer> {
        let sql =
            "SELECT layer FROM policies WHERE scope = ? AND key = ? AND after_seq < ? ORDER BY revision DESC LIMIT 1";
        let layer = self.db.one(sql, params![scope.source().as_str(), scope.key(), seq], |row| {
            Layer::from_json(&json_column(row, 0)?).map_err(|cause| unreadable(0, cause))
        })?;
        Ok(layer.unwrap_or_default())
    }

    pub fn layer(&self, scope: &Scope) -> Result<Layer> {
        self.layer_at(scope, i64::MAX)
    }

    /// All that is set along `chain`, as one layer.
    pub fn layer_of_chain(&self, chain: &[Scope]) -> Result<Layer> {
        let mut merged = Layer::default();
        chain.iter().try_for_each(|scope| self.layer(scope).map(|layer| merged.merge(&layer)))?;
        Ok(merged)
    }

    pub fn save_layer(&self, scope: &Scope, layer: &Layer, at: Timestamp, by: &str) -> Result<()> {
        let sql =
            "INSERT INTO policies (scope, key, layer, after_seq, changed_at, changed_by) VALUES (?, ?, ?, ?, ?, ?)";
        let row = params![scope.source().as_str(), scope.key(), to_json(&layer.to_json())?, self.last_seq()?, at, by];
        self.db.run(sql, row).map(drop)
    }

    /// Rises whenever any policy changes.
    pub fn policy_revision(&self) -> Result<i64> {
        Ok(self.db.one("SELECT max(revision) FROM policies", [], |row| row.get(0))?.flatten().unwrap_or(0))
    }

    /// The policy at the end of `chain`, with no regard to agent or model.
    pub fn policy_for(&self, chain: &[Scope], seq: i64) -> Result<Policy> {
        let project = chain.iter().rfind(|scope| matches!(scope, Scope::Project(_))).map(|it| it.key().to_owned());
        self.policy_of(&Group { project, ..Group::default() }, chain, seq)
    }

    fn policy_of(&self, group: &Group, chain: &[Scope], seq: i64) -> Result<Policy> {
        chain.iter().try_fold(Policy::default(), |policy, scope| {
            Ok(policy.under_for(&self.layer_at(scope, seq)?, scope.source(), group))
        })
    }

    /// The policy of a top-level session as it was at event `seq`.
    pub fn policy_at(&self, root: &State, seq: i64) -> Result<Policy> {
        if let Some(layer) = root.about.foreign_limits() {
            return Ok(Policy::default().under(&layer, Source::Session));
        }
        self.policy_of(&root.about.group(), &Scope::chain(root.about.cwd.as_deref(), Some(&root.id)), seq)
    }

    pub fn policy(&self, root: &State) -> Result<Policy> {
        self.policy_at(root, i64::MAX)
    }
}
