//! The policy that a team commits to its repository.

use std::path::{Path, PathBuf};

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

/// None if there is no such file.
pub fn read(file: &Path, site: &Site) -> Result<Option<Layer>> {
    if !file.exists() {
        return Ok(None);
    }
    let text = read_text(file)?.unwrap_or_default();
    let mut layer = Layer::from_toml(&text)
        .map_err(|fault| Error::in_text(file, &text, fault.offset, &fault.cause))?;
    for rule in layer.rules.all() {
        let at = || text.find(&rule.to_string()).unwrap_or(0);
        rule.check(crate::sources::vocabulary())
            .map_err(|cause| Error::in_text(file, &text, at(), &cause))?;
    }
    for folder in layer.sections.iter_mut().filter_map(|section| section.group.project.as_mut()) {
        *folder = join(&site.project, folder);
    }
    Ok(Some(layer))
}

/// `policy` under the site's files. One that cannot be read becomes the policy's fault.
pub fn apply(mut policy: Policy, site: &Site, session: &[Group]) -> Policy {
    for file in files(site) {
        match read(&file, site) {
            Ok(Some(layer)) => policy = policy.tightened(&layer, session),
            Ok(None) => {}
            Err(error) => policy.fault = Some(error.to_string()),
        }
    }
    policy
}
