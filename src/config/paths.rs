//! Where `sb`'s own files are.

use std::path::{Path, PathBuf};

use etcetera::base_strategy::{BaseStrategy, Xdg};
use serde::Serialize;

use crate::error::{Error, Result};
use crate::os::system::Environment;

const FOLDER: &str = "sb-cockpit";

#[derive(Clone, Debug, Serialize)]
pub struct Paths {
    pub state_dir: PathBuf,
    pub config_file: PathBuf,
    /// The user named that file, so it must exist.
    #[serde(skip)]
    pub is_config_named: bool,
}

impl Paths {
    /// What was asked for, else what the environment names, else the XDG defaults.
    pub fn resolve(state_dir: Option<&Path>, config_file: Option<&Path>) -> Result<Self> {
        let chosen = |given: Option<&Path>, variable| {
            let named =
                std::env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from);
            given.map(Path::to_owned).or(named)
        };
        let defaults = Self::default_paths();
        let state_dir = chosen(state_dir, "SB_COCKPIT_DIR")
            .or(defaults.as_ref().map(|paths| paths.state_dir.clone()))
            .ok_or_else(|| {
                Error::Invalid("there is no home folder; set HOME or pass --state-dir".into())
            })?;
        let state_dir = std::path::absolute(&state_dir).map_err(Error::file("find", &state_dir))?;
        let named = chosen(config_file, "SB_COCKPIT_CONFIG");
        let config_file = match &named {
            Some(file) => std::path::absolute(file).map_err(Error::file("find", file))?,
            None => {
                defaults.map_or_else(|| state_dir.join("config.toml"), |paths| paths.config_file)
            }
        };
        Ok(Self { state_dir, config_file, is_config_named: named.is_some() })
    }

    /// Everything inside one folder, with nothing taken from the user's own settings.
    pub fn within(state_dir: &Path) -> Self {
        Self {
            state_dir: state_dir.to_owned(),
            config_file: state_dir.join("config.toml"),
            is_config_named: false,
        }
    }

    /// Where things are for a process that has no variable but HOME.
    pub fn under_home(environment: &Environment) -> Option<Self> {
        let home = environment.home.as_ref()?;
        Some(Self {
            state_dir: home.join(".local/state").join(FOLDER),
            config_file: home.join(".config").join(FOLDER).join("config.toml"),
            is_config_named: false,
        })
    }

    fn default_paths() -> Option<Self> {
        let xdg = Xdg::new().ok()?;
        Some(Self {
            state_dir: xdg.state_dir()?.join(FOLDER),
            config_file: xdg.config_dir().join(FOLDER).join("config.toml"),
            is_config_named: false,
        })
    }

    pub fn sessions_db(&self) -> PathBuf {
        self.state_dir.join("sessions.db")
    }

    pub fn content_db(&self) -> PathBuf {
        self.state_dir.join("content.db")
    }

    pub fn log_dir(&self) -> PathBuf {
        self.state_dir.join("logs")
    }

    /// Who switched enforcement off or on, when and why.
    pub fn switch_log(&self) -> PathBuf {
        self.state_dir.join("switches.jsonl")
    }

    pub fn daemon_file(&self) -> PathBuf {
        self.state_dir.join("daemon.json")
    }

    pub fn prices_file(&self) -> PathBuf {
        self.state_dir.join("prices.csv")
    }

    pub fn token_file(&self) -> PathBuf {
        self.state_dir.join("api-token")
    }

    /// It signs the buttons that are sent to a phone.
    pub fn phone_key_file(&self) -> PathBuf {
        self.state_dir.join("phone-key")
    }

    pub fn remotes_file(&self) -> PathBuf {
        self.state_dir.join("remotes.json")
    }

    pub fn backup_dir(&self) -> PathBuf {
        self.state_dir.join("backups")
    }

    pub fn keys_file(&self) -> PathBuf {
        self.config_file.with_file_name("keys.toml")
    }

    pub fn theme_dir(&self) -> PathBuf {
        self.config_file.with_file_name("themes")
    }
}
