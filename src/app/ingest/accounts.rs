//! Remembers each place in which an agent's hooks were installed, since people keep a config folder for each account.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use crate::app::context::Setup;
use crate::error::{Error, Result};
use crate::os::system::{Environment, read_text, replace_file};
use crate::sources::{SOURCES, Source};

/// For each agent, the values that its variables have had.
type Accounts = BTreeMap<String, BTreeSet<BTreeMap<String, String>>>;

fn file(setup: &Setup) -> PathBuf {
    setup.paths.state_dir.join("accounts.json")
}

fn read(setup: &Setup) -> Accounts {
    let text = read_text(&file(setup)).ok().flatten().unwrap_or_default();
    serde_json::from_str(&text).unwrap_or_default()
}

fn values(source: &dyn Source, environment: &Environment) -> BTreeMap<String, String> {
    let value = |name| {
        let given = environment.get(name)?;
        // A relative folder would be another one wherever `sb` runs next.
        let whole = std::path::absolute(given).ok().filter(|path| path.is_dir());
        Some(whole.map_or(given.to_owned(), |path| path.display().to_string()))
    };
    source.variables().iter().filter_map(|name| Some(((*name).to_owned(), value(name)?))).collect()
}

/// Notes where this environment puts the agent's files, so that they are read from any other.
pub fn remember_account(setup: &Setup, source: &dyn Source) -> Result<()> {
    let mut accounts = read(setup);
    if !accounts.entry(source.name().into()).or_default().insert(values(source, &setup.environment))
    {
        return Ok(());
    }
    let text = serde_json::to_string_pretty(&accounts)
        .map_err(|error| Error::Invalid(error.to_string()))?;
    replace_file(&file(setup), &text)
}

/// Each source with this process's environment, and then with each other one that is remembered for it.
pub fn environments(setup: &Setup) -> Vec<(&'static dyn Source, Cow<'_, Environment>)> {
    let mut accounts = read(setup);
    let mut all = Vec::new();
    for source in SOURCES.iter().copied() {
        all.push((source, Cow::Borrowed(&setup.environment)));
        let Some(mut others) = accounts.remove(source.name()) else { continue };
        others.remove(&values(source, &setup.environment));
        all.extend(others.into_iter().map(|values| {
            (source, Cow::Owned(Environment::with(setup.environment.home.clone(), values)))
        }));
    }
    all
}
