//! A throw-away store, for runs that must leave no trace in the user's history.

use crate::app::context::{Context, Setup};
use crate::config::Paths;
use crate::error::{Error, Result};

pub struct Scratch {
    pub context: Context,
    _folder: tempfile::TempDir,
}

impl Scratch {
    /// It has the user's prices, and tells nobody of a hold.
    pub fn beside(context: &Context) -> Result<Self> {
        let folder = tempfile::tempdir()
            .map_err(Error::file("create a folder in", &std::env::temp_dir()))?;
        let mut setup = Setup::load(Paths::within(folder.path()), Default::default())?;
        setup.config.prices.clone_from(&context.setup.config.prices);
        setup.config.alerts = crate::config::Alerts::NONE;
        Ok(Self { context: setup.open()?, _folder: folder })
    }
}
