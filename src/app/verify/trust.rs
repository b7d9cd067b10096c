//! The check that a repository's own file names, and a person's leave to run it.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::app::context::Context;
use crate::config::repository_policy;
use crate::error::{Error, Result};
use crate::model::policy::{CheckSetting, Site};
use crate::os::system::read_text;
use crate::store::Write;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NamedCheck {
    pub file: PathBuf,
    pub project: String,
    pub command: String,
    pub is_trusted: bool,
}

pub fn named_check(context: &Context, site: &Site) -> Result<NamedCheck> {
    // A worktree's own file comes first.
    for file in repository_policy::files(site).into_iter().rev() {
        let Some(version) = repository_policy::Version::current(&file, site)? else { continue };
        let setting = version.layer()?.verify;
        if let Some(CheckSetting::Command(command)) = setting {
            let is_trusted = context.store.trusted_check(&site.project)?.as_ref() == Some(&command);
            return Ok(NamedCheck { file, project: site.project.clone(), command, is_trusted });
        }
    }
    Err(Error::NotFound(format!(
        "{} names no check; add a line such as `verify = \"cargo test\"`, or use `sb policy set --project . --verify CMD`",
        Path::new(&site.top).join(repository_policy::FILE).display()
    )))
}

/// `shown` is the command that the person has read, if they were asked.
pub fn trust(context: &Context, site: &Site, shown: Option<&str>, by: &str) -> Result<NamedCheck> {
    let check = named_check(context, site)?;
    if shown.is_some_and(|shown| shown != check.command) {
        return Err(Error::Invalid(
            "the check has changed since you were asked. Nothing was trusted; try again".into(),
        ));
    }
    let store = &context.store;
    store.write(Write::Durable, || {
        store.trust_check(&check.project, &check.command, by, context.now())
    })?;
    Ok(NamedCheck { is_trusted: true, ..check })
}

/// A file at a project's top, words that it must have, and the command that runs such a project's tests.
const USUAL_CHECKS: &[(&str, &str, &str)] = &[
    ("Cargo.toml", "", "cargo test"),
    ("go.mod", "", "go test ./..."),
    ("pnpm-lock.yaml", "", "pnpm test"),
    ("yarn.lock", "", "yarn test"),
    ("package.json", "\"test\"", "npm test"),
    ("uv.lock", "pytest", "uv run pytest"),
    ("poetry.lock", "pytest", "poetry run pytest"),
    ("pyproject.toml", "pytest", "pytest"),
    ("pytest.ini", "", "pytest"),
    ("conftest.py", "", "pytest"),
    ("gradlew", "", "./gradlew test"),
    ("mvnw", "", "./mvnw test"),
    ("pom.xml", "", "mvn test"),
    (".rspec", "", "bundle exec rspec"),
    ("Rakefile", "test", "bundle exec rake test"),
    ("Makefile", "\ntest:", "make test"),
    ("Makefile", "\ncheck:", "make check"),
    ("pyproject.toml", "", "python3 -m pytest"),
    ("setup.py", "", "python3 -m unittest"),
];

/// The command that most likely runs the tests of the project at `top`.
pub fn usual_check(top: &Path) -> Option<&'static str> {
    let fits = |(file, words, _): &&(&str, &str, &str)| {
        let file = top.join(file);
        let text = || format!("\n{}", read_text(&file).ok().flatten().unwrap_or_default());
        file.exists() && (words.is_empty() || text().contains(words))
    };
    let is_dotnet = || {
        let mut files = std::fs::read_dir(top).into_iter().flatten().flatten();
        files.any(|file| file.path().extension().is_some_and(|it| it == "sln" || it == "csproj"))
    };
    let found = USUAL_CHECKS.iter().find(fits).map(|(.., command)| *command);
    found.or_else(|| is_dotnet().then_some("dotnet test"))
}
