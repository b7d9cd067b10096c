//! Where a session's check runs.

use std::path::{Path, PathBuf};

use crate::app::context::Context;
use crate::error::Result;
use crate::model::changes::Owner;
use crate::model::policy::{ProjectCheck, Site};
use crate::model::text::paths::below;
use crate::store::{CheckKey, SessionKey};

pub struct Place {
    /// Of the working tree.
    pub site: Site,
    /// From its top.
    pub folder: String,
}

impl Place {
    /// In the working tree that the session last changed, which may be a worktree that it has entered.
    /// A run with a worktree of its own is always checked there, since that is what gets merged.
    pub fn of(
        context: &Context,
        session: SessionKey,
        home: &Site,
        check: &ProjectCheck,
    ) -> Result<Self> {
        let rows = context.store.snapshots_of(session, 0)?;
        let mut tops = rows.iter().rev().filter(|row| {
            row.change
                .iter()
                .flat_map(|change| &change.files)
                .any(|file| file.owner == Owner::Agent)
        });
        let mut site = home.clone();
        if context.store.own_worktree(session)?.is_none()
            && let Some(row) = tops.find(|row| Path::new(&row.top).is_dir())
        {
            let changed = context.store.site(&row.top)?;
            // A check was set or trusted for one project, and never runs another's code.
            if changed.project == home.project {
                site = changed;
            }
        }
        let folder = match &check.folder {
            Some(folder) => below(&home.project, folder).or(below(&home.top, folder)),
            None => below(&home.top, &home.real),
        };
        Ok(Self { folder: folder.unwrap_or_default().to_owned(), site })
    }

    pub fn path(&self) -> PathBuf {
        Path::new(&self.site.top).join(&self.folder).components().collect()
    }

    pub fn key<'a>(&'a self, command: &'a str) -> CheckKey<'a> {
        CheckKey { project: &self.site.project, folder: &self.folder, command }
    }
}
