//! The policy that a team commits to its repository.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::model::policy::{Group, Layer, Policy, Site};
use crate::model::text::paths::join;
use crate::os::system::read_text;

/// From the top of a working tree.
pub const FILE: &str = ".sb/policy.toml";
/// What `sb policy init` writes.
pub const STARTER: &str = include_str!("../../data/starter-policy.toml");

/// A worktree may be on a branch that lacks the file, so the main working tree's applies too.
pub fn files(site: &Site) -> Vec<PathBuf> {
    let mut tops = vec![&site.project, &site.top];
    tops.dedup();
    tops.into_iter()
        .filter(|top| top.starts_with('/'))
        .map(|top| Path::new(top).join(FILE))
        .collect()
}

/// One text of such a file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Version {
    pub file: PathBuf,
    /// The top of its repository's main working tree.
    pub project: String,
    pub text: String,
}

impl Version {
    /// None if there is no such file.
    pub fn current(file: &Path, site: &Site) -> Result<Option<Self>> {
        if !file.exists() {
            return Ok(None);
        }
        let text = read_text(file)?.unwrap_or_default();
        Ok(Some(Self { file: file.to_owned(), project: site.project.clone(), text }))
    }

    pub fn layer(&self) -> Result<Layer> {
        let Self { file, project, text } = self;
        let mut layer = Layer::from_toml(text)
            .map_err(|fault| Error::in_text(file, text, fault.offset, &fault.cause))?;
        for rule in layer.rules.all() {
            let at = || text.find(&rule.to_string()).unwrap_or(0);
            rule.check(crate::sources::vocabulary())
                .map_err(|cause| Error::in_text(file, text, at(), &cause))?;
        }
        let folders = layer.sections.iter_mut().filter_map(|it| it.group.project.as_mut());
        for folder in folders {
            *folder = join(project, folder);
        }
        Ok(layer)
    }
}

/// `policy` under the site's files, and under the versions that its session has `kept`. One that
/// cannot be read becomes the policy's fault. `is_trusted` takes a project and a check.
pub fn apply(
    mut policy: Policy,
    site: Option<&Site>,
    kept: &[Version],
    session: &[Group],
    is_trusted: &dyn Fn(&str, &str) -> bool,
) -> Policy {
    let mut versions = Vec::new();
    for (site, file) in site.iter().flat_map(|site| std::iter::repeat(site).zip(files(site))) {
        match Version::current(&file, site) {
            Ok(current) => versions.extend(current),
            Err(error) => policy.fault = Some(error.to_string()),
        }
    }
    // For the check, the first that names one counts: a worktree's file, the main one, the latest kept.
    versions.reverse();
    let earlier: Vec<_> =
        kept.iter().rev().filter(|version| !versions.contains(version)).cloned().collect();
    for version in versions.into_iter().chain(earlier) {
        match version.layer() {
            Ok(layer) => {
                policy = policy.tightened(&layer, session);
                if site.is_some_and(|site| site.project == version.project) {
                    policy.adopt_check(&layer, &version.project, |command| {
                        is_trusted(&version.project, command)
                    });
                }
            }
            Err(error) => policy.fault = Some(error.to_string()),
        }
    }
    policy
}
