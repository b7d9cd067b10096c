//! Small files beside the database, for what must work even when it is locked or damaged.

use std::fs;
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::process::getuid;

use super::{SessionKey, Store, create_private_dir};
use crate::config::Paths;
use crate::error::{Error, Result};

pub(super) fn append(path: &Path, lines: &str) -> Result<()> {
    create_private_dir(path.parent().unwrap_or(path))?;
    crate::os::system::open_private(path)?
        .write_all(lines.as_bytes())
        .map_err(Error::file("write", path))
}

pub(super) fn remove(path: &Path) -> Result<()> {
    fs::remove_file(path).or_else(|error| {
        if path.exists() { Err(Error::file("remove", path)(error)) } else { Ok(()) }
    })
}

/// Where the switch is thrown if the state folder takes no file.
fn spare_switch(paths: &Paths) -> PathBuf {
    let folder = crate::model::event::stable_hash(&[&paths.state_dir.to_string_lossy()]);
    PathBuf::from(format!("/tmp/sb-off-{}-{folder:016x}", getuid().as_raw()))
}

/// Whether `sb off` is in force.
pub fn is_switched_off(paths: &Paths) -> bool {
    let is_own =
        |file: fs::Metadata| file.is_file() && file.uid() == getuid().as_raw() && file.nlink() == 1;
    paths.state_dir.join("off").exists() || spare_switch(paths).symlink_metadata().is_ok_and(is_own)
}

/// An empty file takes no room, so this works on a full disk.
pub fn switch_off(paths: &Paths) -> Result<()> {
    append(&paths.state_dir.join("off"), "").or_else(|error| {
        fs::File::create_new(spare_switch(paths)).map_err(|_| error)?;
        Ok(())
    })
}

pub fn switch_on(paths: &Paths) -> Result<()> {
    remove(&paths.state_dir.join("off"))?;
    if is_switched_off(paths) { remove(&spare_switch(paths)) } else { Ok(()) }
}

pub fn audit_switch(paths: &Paths, line: &str) -> Result<()> {
    append(&paths.switch_log(), &format!("{line}\n"))
}

impl Store {
    fn frozen_file(&self, session: SessionKey) -> PathBuf {
        self.state_dir.join("frozen").join(session.0.to_string())
    }

    /// Notes a process before it is frozen, so that anyone can thaw it.
    pub fn note_frozen(&self, session: SessionKey, process: &str) -> Result<()> {
        append(&self.frozen_file(session), &format!("{process}\n"))
    }

    pub fn frozen(&self, session: SessionKey) -> Vec<String> {
        fs::read_to_string(self.frozen_file(session))
            .unwrap_or_default()
            .lines()
            .map(str::to_owned)
            .collect()
    }

    pub fn forget_frozen(&self, session: SessionKey) -> Result<()> {
        remove(&self.frozen_file(session))
    }

    fn processes_file(&self, session: SessionKey) -> PathBuf {
        self.state_dir.join("runs").join(session.0.to_string())
    }

    /// Notes all that runs under `sb run`, so that a cancel finds it if the runner is killed.
    pub fn note_processes(&self, session: SessionKey, processes: &[String]) -> Result<()> {
        if processes.is_empty() {
            return remove(&self.processes_file(session));
        }
        create_private_dir(&self.state_dir.join("runs"))?;
        crate::os::system::write_private(&self.processes_file(session), processes.join("\n"))
    }

    pub fn processes_of(&self, session: SessionKey) -> Vec<String> {
        fs::read_to_string(self.processes_file(session))
            .unwrap_or_default()
            .lines()
            .map(str::to_owned)
            .collect()
    }

    pub fn frozen_sessions(&self) -> Vec<SessionKey> {
        let files = fs::read_dir(self.state_dir.join("frozen")).into_iter().flatten().flatten();
        files.filter_map(|file| file.file_name().to_str()?.parse().ok()).map(SessionKey).collect()
    }
}
