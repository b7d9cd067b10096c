//! Where systemd and launchd look for the daemon's service.

use std::path::{Path, PathBuf};

use super::system::Environment;
use crate::model::event::words;

words! { Manager { Systemd = "systemd", Launchd = "launchd" } }

impl Manager {
    /// None where there is no home folder.
    pub fn file(self, environment: &Environment) -> Option<PathBuf> {
        Some(match self {
            Self::Systemd => environment
                .folder("XDG_CONFIG_HOME", ".config")?
                .join("systemd/user/sb-cockpit.service"),
            Self::Launchd => {
                environment.home.as_ref()?.join("Library/LaunchAgents/sb-cockpit.plist")
            }
        })
    }

    /// Neither starts a daemon again that has ended cleanly, so taking the files away is enough.
    pub fn remove(self, file: &Path) -> std::io::Result<()> {
        if self == Self::Systemd {
            // The link that `systemctl enable` made, if it was run.
            let _ = std::fs::remove_file(
                file.with_file_name("default.target.wants/sb-cockpit.service"),
            );
        }
        std::fs::remove_file(file)
    }
}
