//! Remembers each place in which an agent's hooks were installed, since people keep a config folder for each account.

use std::borrow::Cow;
use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use crate::app::context::Setup;
use crate::error::{Error, Result};
use crate::model::event::Kind;
use crate::model::health::State;
use crate::os::repository::real_path;
use crate::os::system::{Environment, read_text, replace_file};
use crate::sources::{Record, SOURCES, Source};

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

/// The account whose files this environment leads to: the folder that holds the agent's logs.
fn account_in(source: &dyn Source, environment: &Environment) -> Option<String> {
    account_above(source.log_folders(environment).first()?)
}

fn account_above(log_folder: &Path) -> Option<String> {
    Some(real_path(&std::path::absolute(log_folder.parent()?).ok()?).display().to_string())
}

fn account_of_log(source: &dyn Source, log: &Path) -> Option<String> {
    account_above(source.log_folder_of(log)?)
}

/// The account of the agent that has called us, in its own environment and maybe naming its log.
pub fn account_of_call(
    source: &dyn Source,
    environment: &Environment,
    log: Option<&Path>,
) -> Option<String> {
    let is_named = source.variables().iter().any(|name| environment.get(name).is_some());
    let by_log = if is_named { None } else { log.and_then(|log| account_of_log(source, log)) };
    by_log.or_else(|| account_in(source, environment))
}

/// Notes whose they are in a log's readings of allowances, and where it introduces a session.
pub(super) fn attribute(records: &mut [Record], source: &dyn Source, log: &Path) {
    let account = LazyCell::new(|| account_of_log(source, log));
    for record in records {
        match record {
            Record::Quota(quota) => quota.account.clone_from(&account),
            Record::Entry(entry) => {
                if let Kind::Session(info) = &mut entry.event.kind
                    && info.resume_command.is_some()
                {
                    info.account.clone_from(&account);
                }
            }
            _ => {}
        }
    }
}

/// `words`, made to start the agent under the account of this session and not of this process.
pub fn in_own_account(
    setup: &Setup,
    source: &dyn Source,
    session: &State,
    words: Vec<String>,
) -> Vec<String> {
    let is_its = |environment: &Environment| match &session.about.account {
        Some(account) => account_in(source, environment).as_ref() == Some(account),
        None => has_log_named(source, environment, &session.id),
    };
    if is_its(&setup.environment) {
        return words;
    }
    let mut known = Vec::from_iter(read(setup).remove(source.name()).unwrap_or_default());
    known.push(BTreeMap::new());
    // Its logs may have been read under a variable with which no hook was ever installed.
    let guess = source.variables().first().zip(session.about.account.clone());
    known.extend(guess.map(|(name, folder)| BTreeMap::from([((*name).to_owned(), folder)])));
    let home = &setup.environment.home;
    let Some(values) =
        known.into_iter().find(|it| is_its(&Environment::with(home.clone(), it.clone())))
    else {
        return words;
    };
    let mut line = vec!["/usr/bin/env".to_owned()];
    for name in source.variables().iter().filter(|name| setup.environment.get(name).is_some()) {
        line.extend(["-u".to_owned(), (*name).to_owned()]);
    }
    line.extend(values.iter().map(|(name, value)| format!("{name}={value}")));
    line.extend(words);
    line
}

/// For a session that an earlier release stored, with no account.
fn has_log_named(source: &dyn Source, environment: &Environment, session_id: &str) -> bool {
    let folders = source.log_folders(environment);
    let mut files = folders.iter().flat_map(walkdir::WalkDir::new).flatten();
    files.any(|file| file.file_name().to_string_lossy().contains(session_id))
}
