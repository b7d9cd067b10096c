//! Copies, in plain files, of what must hold even when the database cannot be used: the policies
//! that the user set, and which sessions are stopped.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::database::to_json;
use super::{Scope, Store};
use crate::config::repository_policy::Version;
use crate::error::{Error, Result};
use crate::model::event::stable_hash;
use crate::model::policy::{Group, Layer};
use crate::os::system::{create_private_dir, write_private};

/// A session that can be held. `group.project` is its folder.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Guard {
    pub session_id: String,
    /// The top-level session, whose policy it is under.
    pub root_id: String,
    pub group: Group,
    /// Why it is held, paused or cancelled.
    pub stop: Option<String>,
    /// The repositories' policies that it has been under.
    #[serde(default)]
    pub kept: Vec<Version>,
}

const COMPLETE: &str = "complete.mark";

pub struct Guards(PathBuf);

impl Guards {
    pub fn new(state_dir: &Path) -> Self {
        Self(state_dir.join("guards"))
    }

    fn policies_file(&self) -> PathBuf {
        self.0.join("policies.json")
    }

    fn session_file(&self, id: &str) -> PathBuf {
        self.0.join(format!("{:016x}", stable_hash(&[id])))
    }

    /// It is not synced: the database is, and holds the same.
    fn write(&self, path: &Path, json: &str) -> Result<()> {
        create_private_dir(&self.0)?;
        write_private(path, json)
    }

    pub fn save(&self, guard: &Guard) -> Result<()> {
        if self.session(&guard.session_id).as_ref() == Some(guard) {
            return Ok(());
        }
        self.write(&self.session_file(&guard.session_id), &to_json(guard)?)
    }

    pub fn forget(&self, id: &str) {
        let _ = fs::remove_file(self.session_file(id));
    }

    pub fn session(&self, id: &str) -> Option<Guard> {
        serde_json::from_slice(&fs::read(self.session_file(id)).ok()?).ok()
    }

    pub fn all_sessions(&self) -> Vec<Guard> {
        let files = fs::read_dir(&self.0).into_iter().flatten().flatten().map(|entry| entry.path());
        let whole = files.filter(|file| file.extension().is_none());
        whole.filter_map(|file| serde_json::from_slice(&fs::read(file).ok()?).ok()).collect()
    }

    /// What is set at each scope. None if no copy has been made.
    pub fn layers(&self) -> Option<Layers> {
        serde_json::from_slice(&fs::read(self.policies_file()).ok()?).ok()
    }

    /// Whether the stops from before there were guards, or of a restored store, have been given theirs.
    pub fn are_complete(&self) -> bool {
        self.0.join(COMPLETE).exists()
    }

    pub fn note_complete(&self) -> Result<()> {
        self.write(&self.0.join(COMPLETE), "")
    }
}

/// The latest layer of every scope.
#[derive(Default, Deserialize)]
pub struct Layers(HashMap<String, serde_json::Value>);

impl Layers {
    /// Gives them all as one JSON object.
    pub(super) const SQL: &str = "SELECT json_group_object(scope || ' ' || key, json(layer)) FROM policies \
                                  WHERE revision IN (SELECT max(revision) FROM policies GROUP BY scope, key)";

    pub fn at(&self, scope: &Scope) -> Result<Layer> {
        let json = self.0.get(&format!("{} {}", scope.source(), scope.key()));
        json.map_or(Ok(Layer::default()), |json| Layer::from_json(json).map_err(Error::Store))
    }
}

impl Store {
    pub fn guards(&self) -> Guards {
        Guards::new(&self.state_dir)
    }

    pub(super) fn copy_policies(&self) -> Result<()> {
        let _turn = self.own(super::LockName::Guards)?;
        let json: Option<String> = self.db.one(Layers::SQL, [], |row| row.get(0))?;
        self.guards().write(&self.guards().policies_file(), &json.unwrap_or_default())
    }

    /// For a store that has policies and no copy of them, such as a restored backup.
    pub(super) fn copy_policies_once(&self) {
        if !self.guards().policies_file().exists()
            && self.policy_revision().is_ok_and(|revision| revision > 0)
        {
            let _ = self.copy_policies();
        }
    }
}
