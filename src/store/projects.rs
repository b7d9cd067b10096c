//! Which project each folder belongs to. The disk tells while the folder exists, and this table afterwards.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rusqlite::params;

use super::{SessionKey, Store};
use crate::error::Result;
use crate::model::health::State;
use crate::model::policy::Site;
use crate::os::repository;

/// A folder may become a repository while a cockpit is open.
const REMEMBERED_FOR: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Sites {
    pub home: Option<PathBuf>,
    known: RefCell<HashMap<String, (Site, Instant)>>,
}

impl Sites {
    pub fn new(home: Option<PathBuf>) -> Self {
        Self { home, ..Self::default() }
    }
}

impl Store {
    pub fn site(&self, folder: &str) -> Result<Site> {
        if let Some((site, _)) =
            self.sites.known.borrow().get(folder).filter(|(_, at)| at.elapsed() < REMEMBERED_FOR)
        {
            return Ok(site.clone());
        }
        let mut site = repository::site(folder, self.sites.home.as_deref());
        if !site.is_repository || !Path::new(folder).exists() {
            self.recall(&mut site)?;
        }
        self.sites.known.borrow_mut().insert(folder.to_owned(), (site.clone(), Instant::now()));
        Ok(site)
    }

    fn recall(&self, site: &mut Site) -> Result<()> {
        let real = site.real.clone();
        for top in Path::new(&real).ancestors().filter_map(Path::to_str) {
            let sql = "SELECT project FROM working_trees WHERE top = ?";
            if let Some(project) = self.db.one(sql, [top], |row| row.get(0))? {
                site.top = top.to_owned();
                site.project = project;
                break;
            }
            if site.is_repository && top == site.top {
                break;
            }
        }
        Ok(())
    }

    /// The session last active in the project that this process was started in.
    pub(super) fn latest_in_this_project(&self) -> Result<Option<SessionKey>> {
        let Ok(folder) = std::env::current_dir() else { return Ok(None) };
        let here = self.site(&folder.to_string_lossy())?;
        // The home folder is no project, though most lie below it.
        if self
            .sites
            .home
            .as_deref()
            .is_some_and(|home| repository::real_path(home).starts_with(&here.project))
        {
            return Ok(None);
        }
        let sql = "SELECT id, cwd FROM sessions JOIN listings ON session = id WHERE parent IS NULL AND cwd IS NOT NULL \
                   ORDER BY active_at DESC, family_seq DESC";
        let sessions: Vec<(i64, String)> =
            self.db.all(sql, [], |row| Ok((row.get(0)?, row.get(1)?)))?;
        for (key, cwd) in sessions {
            let site = self.site(&cwd)?;
            if site.project == here.project
                || !here.is_repository && Path::new(&site.real).starts_with(&here.real)
            {
                return Ok(Some(SessionKey(key)));
            }
        }
        Ok(None)
    }

    /// Adds where the session's folder lies.
    pub fn locate(&self, state: &mut State) -> Result<()> {
        state.about.site =
            state.about.cwd.as_deref().map(|folder| self.site(folder)).transpose()?;
        Ok(())
    }

    pub(super) fn save_slow_calls(&self, session: SessionKey, state: &State) -> Result<()> {
        let sql = "INSERT INTO slow_calls VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET millis = ?3 WHERE millis < ?3";
        for call in &state.slow_calls.0 {
            self.db.run(sql, params![call.key, session.0, call.millis as i64])?;
        }
        Ok(())
    }

    /// Adds how long its slow calls took in the project's sessions before it.
    pub(super) fn recall_slow_calls(&self, session: SessionKey, state: &mut State) -> Result<()> {
        let Some(project) = state.about.project().map(str::to_owned) else { return Ok(()) };
        let sql = "SELECT millis, cwd FROM slow_calls JOIN usage_accounts USING (session) \
                   WHERE key = ? AND session < ? AND cwd IS NOT NULL ORDER BY session DESC LIMIT 20";
        for call in &mut state.slow_calls.0 {
            let earlier: Vec<(i64, String)> =
                self.db.all(sql, [call.key, session.0], |row| Ok((row.get(0)?, row.get(1)?)))?;
            for (millis, folder) in earlier {
                if self.site(&folder)?.project == project {
                    call.before = call.before.max(millis.unsigned_abs());
                }
            }
        }
        Ok(())
    }

    /// Keeps the project of a folder's working tree and of its siblings, for when they are deleted.
    pub fn note_folder(&self, folder: &str) -> Result<()> {
        let site = self.site(folder)?;
        if !site.is_repository || !Path::new(folder).exists() {
            return Ok(());
        }
        if self.note_working_tree(&site.top, &site.project)? {
            for top in repository::worktrees(Path::new(&site.top)) {
                self.note_working_tree(&top, &site.project)?;
            }
        }
        Ok(())
    }

    /// Each agent, model and folder that has been seen together.
    pub fn groups_seen(&self) -> Result<Vec<crate::model::policy::Group>> {
        let sql = "SELECT DISTINCT agent, model, cwd FROM usage_accounts a LEFT JOIN usage_minutes m ON m.account = a.id";
        self.db.all(sql, [], |row| {
            Ok(crate::model::policy::Group {
                agent: row.get(0)?,
                model: row.get(1)?,
                project: row.get(2)?,
            })
        })
    }

    /// Returns whether that was news.
    pub fn note_working_tree(&self, top: &str, project: &str) -> Result<bool> {
        let sql = "INSERT INTO working_trees VALUES (?1, ?2) ON CONFLICT DO UPDATE SET project = ?2 WHERE project != ?2";
        let is_news = self.db.run(sql, params![top, project])? > 0;
        if is_news {
            self.sites.known.borrow_mut().clear();
        }
        Ok(is_news)
    }
}
