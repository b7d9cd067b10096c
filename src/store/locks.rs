//! File locks that tell `sb`'s processes about each other. The system drops them when one dies.

use std::fs::{File, OpenOptions, TryLockError};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::Duration;

use super::{SessionKey, Store};
use crate::error::{Error, Result};
pub use crate::os::system::create_private_dir;

/// An import waits at most this many milliseconds for other writers, in case one is frozen.
const LONGEST_COURTESY_MS: u32 = 500;

#[derive(Clone, Copy)]
pub enum LockName {
    Migration,
    /// Shared by those who want to write now.
    Writers,
    /// Held by the one process that tails the logs.
    Collector,
    /// Shared by the open cockpits in which a request can be decided.
    Cockpit,
    /// Shared by the hook calls that are holding this session.
    Waiting(SessionKey),
    /// Held by the `sb run` of this session.
    Runner(SessionKey),
    /// Held while a snapshot is taken for a turn of this session.
    Turn(SessionKey),
    /// Held by the call that will wake this session's agent for a message.
    Listener(SessionKey),
    /// Held by the one process that retries alerts and takes the phone's replies.
    Courier,
    Daemon,
    /// Held by the one process that sends to the OTLP back end.
    Exporter,
    Prune,
    /// Held while the policies are copied.
    Guards,
    /// Shared while a snapshot is taken or read, and held while unused ones are deleted.
    Snapshots,
    /// Held by an undo or a restore.
    Rewrite,
}

/// Released when dropped.
pub struct Lock(#[expect(dead_code, reason = "the open file is the lock")] File);

pub(super) fn lock_file(state_dir: &Path, name: LockName) -> Result<File> {
    let folder = state_dir.join("locks");
    let path = folder.join(match name {
        LockName::Migration => "migration".to_owned(),
        LockName::Writers => "writers".to_owned(),
        LockName::Collector => "collector".to_owned(),
        LockName::Cockpit => "cockpit".to_owned(),
        LockName::Exporter => "exporter".to_owned(),
        LockName::Prune => "prune".to_owned(),
        LockName::Guards => "guards".to_owned(),
        LockName::Snapshots => "snapshots".to_owned(),
        LockName::Rewrite => "rewrite".to_owned(),
        LockName::Daemon => "daemon".to_owned(),
        LockName::Courier => "courier".to_owned(),
        LockName::Listener(session) => format!("listener-{}", session.0),
        LockName::Runner(session) => format!("runner-{}", session.0),
        LockName::Turn(session) => format!("turn-{}", session.0),
        LockName::Waiting(session) => format!("waiting-{}", session.0),
    });
    let open = || OpenOptions::new().append(true).create(true).mode(0o600).open(&path);
    open().or_else(|_| {
        create_private_dir(&folder)?;
        open().map_err(Error::file("open", &path))
    })
}

impl Store {
    pub fn share(&self, name: LockName) -> Result<Lock> {
        let file = lock_file(&self.state_dir, name)?;
        file.lock_shared().map_err(Error::file("lock a file in", &self.state_dir))?;
        Ok(Lock(file))
    }

    /// Waits until nobody else holds it.
    pub fn own(&self, name: LockName) -> Result<Lock> {
        let file = lock_file(&self.state_dir, name)?;
        file.lock().map_err(Error::file("lock a file in", &self.state_dir))?;
        Ok(Lock(file))
    }

    /// None if anyone holds it.
    pub fn try_own(&self, name: LockName) -> Result<Option<Lock>> {
        let file = lock_file(&self.state_dir, name)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Lock(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => {
                Err(Error::file("lock a file in", &self.state_dir)(error))
            }
        }
    }

    /// The same, but not put off by another process's look at whether it is held.
    pub fn claim(&self, name: LockName) -> Result<Option<Lock>> {
        for _ in 0..LONGEST_COURTESY_MS {
            match self.try_own(name)? {
                None => std::thread::sleep(Duration::from_millis(1)),
                owned => return Ok(owned),
            }
        }
        Ok(None)
    }

    pub fn is_locked(&self, name: LockName) -> Result<bool> {
        Ok(self.try_own(name)?.is_none())
    }

    pub(super) fn wait_for_other_writers(&self) -> Result<()> {
        for _ in 0..LONGEST_COURTESY_MS {
            if !self.is_locked(LockName::Writers)? {
                break;
            }
            std::thread::sleep(Duration::from_millis(1));
        }
        Ok(())
    }
}
