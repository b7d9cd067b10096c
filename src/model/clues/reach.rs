//! Which part of a project a check covers, so that one check's pass does not hide another's failure.

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::model::shell::{Command, is_among};

/// Programs that run one language's checks. The first names them all.
const TOOLSETS: &[&str] = &[
    "npm pnpm yarn bun node deno jest vitest mocha ava tsc eslint biome next vite webpack turbo nx",
    "python pytest py.test unittest tox nox poe ruff flake8 pylint mypy pyright",
    "cargo rustc",
    "go gotestsum golangci-lint staticcheck",
    "gradle gradlew mvn mvnw javac sbt",
    "ruby rake rails rspec rubocop",
    "php composer phpunit pest phpstan",
    "dotnet msbuild",
];
/// Options whose value picks some of the tests.
const FILTERS: &str = "-k -t -run -p --package --filter --grep --testNamePattern --test";
const WHOLE_PROJECT: &str = ". ./ ./... test tests tests/ test/ spec run nextest discover pytest unittest \
                             build vet clippy check lint";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Reach {
    /// None for `make` or a script, which may run any.
    toolset: Option<usize>,
    /// A hash of the folder, if the line enters one below the session's.
    folder: Option<u64>,
    /// A hash of the files or the names that it is limited to, if it is.
    selection: Option<u64>,
}

impl Reach {
    pub fn of(command: &Command) -> Self {
        let program = command.program();
        let program = if program.starts_with("python") { "python" } else { program };
        let toolset = TOOLSETS.iter().position(|programs| is_among(program, programs));
        let arguments =
            command.arguments(&format!("{FILTERS} -n -j -count -timeout -tags --features"));
        let mut selected = arguments.values(FILTERS);
        if toolset.is_some() && selected.is_empty() {
            selected
                .extend(arguments.operands.iter().filter(|word| !is_among(word, WHOLE_PROJECT)));
        }
        let is_below =
            !command.folder.is_empty() && !command.folder.starts_with(['/', '~', '$', '.']);
        Self {
            toolset,
            folder: is_below.then(|| xxh3_64(command.folder.as_bytes())),
            selection: (!selected.is_empty()).then(|| xxh3_64(selected.join(" ").as_bytes())),
        }
    }

    /// Whether a pass of this check takes back an earlier failure of that one.
    pub fn mends(&self, failed: &Self, have_files_changed: bool) -> bool {
        let differ = |a: Option<u64>, b: Option<u64>| a.zip(b).is_some_and(|(a, b)| a != b);
        if differ(self.folder, failed.folder) {
            return false;
        }
        match (self.toolset, failed.toolset) {
            (None, _) => true,
            (Some(own), Some(other)) if own != other => false,
            // After a fix, running only what failed is the usual proof.
            _ if have_files_changed => true,
            (Some(_), None) => false,
            _ => self.selection.is_none() || self.selection == failed.selection,
        }
    }
}
