//! Policy layers, kept with their history.

use std::path::Path;

use rusqlite::params;

use super::Store;
use super::database::{json_column, to_json, unreadable};
use crate::config::repository_policy::{self, Version};
use crate::error::Result;
use crate::model::event::Timestamp;
use crate::model::health::Family;
use crate::model::policy::{Cap, Group, Layer, Policy, Site, Source};
use crate::model::text::paths::from_home;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Scope {
    Default,
    /// Sessions that work in this folder or below it.
    Project(String),
    Session(String),
    /// What approvals have made of a cap in the period that begins on this local date.
    Period(Cap, String),
}

impl Scope {
    pub fn source(&self) -> Source {
        match self {
            Self::Default => Source::Default,
            Self::Project(_) => Source::Project,
            Self::Session(_) => Source::Session,
            Self::Period(Cap::Daily, _) => Source::Today,
            Self::Period(Cap::Weekly, _) => Source::ThisWeek,
        }
    }

    pub fn key(&self) -> &str {
        match self {
            Self::Default => "",
            Self::Project(key) | Self::Session(key) | Self::Period(_, key) => key,
        }
    }

    /// The scopes that apply at `site` and to `session`, the widest first.
    pub fn chain(site: Option<&Site>, session: Option<&str>) -> Vec<Self> {
        let mut chain = vec![Self::Default];
        if let Some(site) = site {
            let in_project = site.in_project();
            let top = Path::new(&site.top);
            let mut names = vec![&site.folder, &site.real, &in_project];
            names.dedup();
            let mut folders: Vec<_> =
                names.into_iter().flat_map(|it| Path::new(it).ancestors()).collect();
            // What only lies around a worktree or a link is wider than the project, however deep it is.
            let rank = |folder: &Path| match folder {
                _ if Path::new(&in_project).starts_with(folder) => {
                    1 + u8::from(folder.starts_with(&site.project))
                }
                _ if folder.starts_with(top) => 3,
                _ => 1,
            };
            folders
                .sort_by_cached_key(|folder| (rank(folder), folder.components().count(), *folder));
            folders.dedup();
            chain.extend(
                folders.iter().map(|folder| {
                    Self::Project(folder.components().as_path().display().to_string())
                }),
            );
        }
        chain.extend(session.map(|id| Self::Session(id.to_owned())));
        chain
    }
}

/// Whose policy is wanted.
pub struct Whose<'a> {
    pub site: Option<&'a Site>,
    pub session: Option<&'a str>,
    /// Each name by which a section may mean it.
    pub groups: Vec<Group>,
    pub is_unattended: bool,
    /// The repositories' policies that it has been under.
    pub kept: Vec<Version>,
}

impl<'a> Whose<'a> {
    pub fn family(family: &'a Family) -> Self {
        Self {
            site: family.state.about.site.as_ref(),
            session: Some(&family.state.id),
            groups: family.groups(),
            is_unattended: !family.state.is_interactive(),
            kept: Vec::new(),
        }
    }

    /// With no regard to agent or model.
    pub fn folder(site: Option<&'a Site>, session: Option<&'a str>) -> Self {
        Self {
            site,
            session,
            groups: vec![Group { project: site.map(Site::in_project), ..Group::default() }],
            is_unattended: false,
            kept: Vec::new(),
        }
    }

    /// Lays what `layer_of` gives for each scope over the last, and the repository's own file over all.
    pub fn policy(&self, layer_of: impl Fn(&Scope) -> Result<Layer>) -> Result<Policy> {
        self.policy_trusting(layer_of, &|_, _| false)
    }

    fn policy_trusting(
        &self,
        layer_of: impl Fn(&Scope) -> Result<Layer>,
        is_trusted: &dyn Fn(&str, &str) -> bool,
    ) -> Result<Policy> {
        let mut policy = Policy::default();
        for scope in Scope::chain(self.site, self.session) {
            let layer = layer_of(&scope)?;
            policy = policy.under_for(&layer, scope.source(), &self.groups);
            if let (Scope::Project(folder), Some(_)) = (scope, &layer.verify) {
                policy.check.folder = Some(folder);
            }
        }
        policy.is_unattended = self.is_unattended;
        Ok(repository_policy::apply(policy, self.site, &self.kept, &self.groups, is_trusted))
    }
}

impl Store {
    /// What was set at `scope` before event `seq` was stored.
    fn layer_at(&self, scope: &Scope, seq: i64) -> Result<Layer> {
        let sql = "SELECT layer FROM policies WHERE scope = ? AND key = ? AND after_seq < ? ORDER BY revision DESC LIMIT 1";
        let layer =
            self.db.one(sql, params![scope.source().as_str(), scope.key(), seq], |row| {
                Layer::from_json(&json_column(row, 0)?).map_err(|cause| unreadable(0, cause))
            })?;
        let mut layer = layer.unwrap_or_default();
        let home = self.sites.home.as_deref().and_then(Path::to_str);
        for folder in layer.sections.iter_mut().filter_map(|section| section.group.project.as_mut())
        {
            *folder = from_home(folder, home);
        }
        Ok(layer)
    }

    pub fn layer(&self, scope: &Scope) -> Result<Layer> {
        self.layer_at(scope, i64::MAX)
    }

    pub fn save_layer(&self, scope: &Scope, layer: &Layer, at: Timestamp, by: &str) -> Result<()> {
        let sql = "INSERT INTO policies (scope, key, layer, after_seq, changed_at, changed_by) VALUES (?, ?, ?, ?, ?, ?)";
        let row = params![
            scope.source().as_str(),
            scope.key(),
            to_json(&layer.to_json())?,
            self.last_seq()?,
            at,
            by
        ];
        self.has_changed_policies.set(true);
        self.db.run(sql, row)?;
        Ok(())
    }

    /// Rises whenever any policy changes.
    pub fn policy_revision(&self) -> Result<i64> {
        Ok(self
            .db
            .one("SELECT max(revision) FROM policies", [], |row| row.get(0))?
            .flatten()
            .unwrap_or(0))
    }

    pub fn policy_for(&self, whose: &Whose<'_>) -> Result<Policy> {
        self.policy_before(whose, i64::MAX)
    }

    fn policy_before(&self, whose: &Whose<'_>, seq: i64) -> Result<Policy> {
        let is_trusted = |project: &str, command: &str| {
            self.trusted_check(project).is_ok_and(|trusted| trusted.as_deref() == Some(command))
        };
        whose.policy_trusting(|scope| self.layer_at(scope, seq), &is_trusted)
    }

    /// The policy of a top-level session as it was at event `seq`.
    pub fn policy_at(&self, family: &Family, seq: i64) -> Result<Policy> {
        if let Some(layer) = family.state.about.foreign_limits() {
            return Ok(Policy::default().under(&layer, Source::Session));
        }
        let kept = self.kept_policies_at(&family.state.id, seq)?;
        let whose = Whose { kept, ..Whose::family(family) };
        let mut policy = self.policy_before(&whose, seq)?;
        policy.is_in_ci = family.state.hold_state.is_in_ci;
        Ok(policy)
    }

    pub fn policy(&self, family: &Family) -> Result<Policy> {
        self.policy_at(family, i64::MAX)
    }
}
