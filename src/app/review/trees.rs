//! Which working trees have snapshots.

use std::path::Path;

use crate::app::context::Context;
use crate::error::Result;
use crate::model::policy::Site;
use crate::model::text::paths::below;
use crate::os::repository::real_path;

/// Only a project that git looks after says what is to be left out. That may be a folder in a home
/// that is a repository, but never the home itself or a folder of settings in it.
pub fn is_covered(context: &Context, site: &Site) -> bool {
    if !context.may_enforce()
        || !context.setup.config.takes_snapshots()
        || !Path::new(&site.top).is_dir()
    {
        return false;
    }
    let home = context.setup.environment.home.as_deref().map(real_path);
    if home.as_ref().is_some_and(|home| home.starts_with(&site.top)) {
        return false;
    }
    let in_dotfiles = home
        .filter(|home| home.join(".git").exists())
        .and_then(|home| below(home.to_str()?, &site.top));
    site.is_repository
        || site.top != site.project
        || in_dotfiles.is_some_and(|inner| !inner.starts_with('.'))
}

/// Where a session works.
pub struct Workplace<'a> {
    pub context: &'a Context,
    pub session: crate::store::SessionKey,
    /// Where it began.
    pub home: Site,
    /// Where it is now.
    pub here: Site,
}

impl Workplace<'_> {
    /// The working tree whose snapshots have `path`. None if that is no business of this session's.
    pub fn top_of(&self, path: &str) -> Result<Option<String>> {
        let context = self.context;
        let site = context.store.site(path)?;
        let is_in_home = below(&self.home.top, &site.real).is_some();
        // A repository within the tree is kept as plain files, and a worktree has its own snapshots.
        let is_worktree = site.project == self.home.project && site.top != self.home.top;
        if is_in_home && !is_worktree && self.has_snapshots(&self.home)? {
            return Ok(Some(self.home.top.clone()));
        }
        let is_its_business =
            is_in_home || site.project == self.home.project || site.project == self.here.project;
        Ok((is_its_business && self.has_snapshots(&site)?).then_some(site.top))
    }

    /// A tree stays covered when the agent deletes its repository.
    fn has_snapshots(&self, site: &Site) -> Result<bool> {
        if is_covered(self.context, site) {
            return Ok(true);
        }
        let earlier = self.context.store.latest_snapshot_in(self.session, &site.top, true)?;
        Ok(earlier.is_some() && Path::new(&site.top).is_dir())
    }
}
