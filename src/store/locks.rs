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
const LOOKS_AT_A_SHARED_LOCK: u32 = 8;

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
    /// Held while a check runs in the working tree with this hash.
    Check(u64),
    /// Shared by those who verify this session.
    Verifying(SessionKey),
    /// Held by the process that verifies it in the background.
    BackgroundCheck(SessionKey),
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
        LockName::Check(tree) => format!("check-{tree:016x}"),
        LockName::Verifying(session) => format!("verifying-{}", session.0),
        LockName::BackgroundCheck(session) => format!("background-check-{}", session.0),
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
        Ok(self.took(file.try_lock())?.then_some(Lock(file)))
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

    /// Whether a process holds it for its work. Another that only looks at the same moment does not count.
    pub fn is_locked(&self, name: LockName) -> Result<bool> {
        match name {
            // A wrong yes only makes an import give way once more.
            LockName::Writers => Ok(self.try_own(name)?.is_none()),
            LockName::Cockpit | LockName::Waiting(_) | LockName::Snapshots => self.is_shared(name),
            _ => Ok(!self.can_share(name)?),
        }
    }

    fn can_share(&self, name: LockName) -> Result<bool> {
        self.took(lock_file(&self.state_dir, name)?.try_lock_shared())
    }

    /// Those who work share such a lock and those who look own it. A look shares it for an instant
    /// too, so only what lasts is believed.
    fn is_shared(&self, name: LockName) -> Result<bool> {
        for _ in 0..LOOKS_AT_A_SHARED_LOCK {
            if self.try_own(name)?.is_some() || !self.can_share(name)? {
                return Ok(false);
            }
            std::thread::sleep(Duration::from_micros(fastrand::u64(100..1000)));
        }
        Ok(true)
    }

    fn took(&self, attempt: Result<(), TryLockError>) -> Result<bool> {
        match attempt {
            Ok(()) => Ok(true),
            Err(TryLockError::WouldBlock) => Ok(false),
            Err(TryLockError::Error(error)) => {
                Err(Error::file("lock a file in", &self.state_dir)(error))
            }
        }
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Paths;
    use crate::model::pricing::Prices;

    #[test]
    fn one_that_only_looks_at_a_lock_is_not_taken_for_its_holder() {
        let folder = tempfile::tempdir().unwrap();
        let open = || Store::open(&Paths::within(folder.path()), Prices::default(), None).unwrap();
        let store = open();
        let look = store.own(LockName::Cockpit).unwrap();
        assert!(!store.is_locked(LockName::Cockpit).unwrap());
        drop(look);
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| {
                    let store = open();
                    for name in [LockName::Cockpit, LockName::Daemon].repeat(500) {
                        assert!(!store.is_locked(name).unwrap());
                    }
                });
            }
        });
        let _held = (store.share(LockName::Cockpit).unwrap(), store.own(LockName::Daemon).unwrap());
        assert!(
            store.is_locked(LockName::Cockpit).unwrap()
                && store.is_locked(LockName::Daemon).unwrap()
        );
    }
}
