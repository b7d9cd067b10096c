//! How runners' configs, scripts and CI files leave tests out or ignore their result.
//! `tests/checks.rs` has samples. A pattern may begin or end with `*`.

type Patterns = &'static [&'static str];

/// Files that are there to run things.
pub const SCRIPTS: Patterns = &[
    "package.json",
    "Makefile",
    "makefile",
    "GNUmakefile",
    "justfile",
    "Justfile",
    "Taskfile.y*",
    "Rakefile",
    "tox.ini",
    "noxfile.py",
    "Jenkinsfile",
    ".gitlab-ci.yml",
    ".travis.yml",
    "azure-pipelines*",
    "bitbucket-pipelines.yml",
    "appveyor.yml",
    "mise.toml",
    ".mise.toml",
    "deno.json",
    "*.sh",
    "*.ps1",
];
/// All in these folders are, too.
pub const SCRIPT_FOLDERS: Patterns = &[
    ".github/workflows/",
    ".circleci/",
    ".buildkite/",
    ".ci/",
    "mise-tasks/",
    "scripts/test",
    "scripts/check",
];
pub const CONFIGS: Patterns = &[
    "pytest.ini",
    ".pytest.ini",
    "pytest.toml",
    "pyproject.toml",
    "setup.cfg",
    "conftest.py",
    "jest.config.*",
    "vitest.config.*",
    "vite.config.*",
    "playwright.config.*",
    ".mocharc*",
    ".rspec",
    "spec_helper.rb",
    "pom.xml",
    "build.gradle*",
    "*.csproj",
    "*.runsettings",
    "Cargo.toml",
    "nextest.toml",
];

/// Programs that run tests, whatever their arguments.
pub const RUNNERS: Patterns = &[
    "pytest",
    "py.test",
    "unittest",
    "jest",
    "vitest",
    "mocha",
    "ava",
    "rspec",
    "nextest",
    "tox",
    "nox",
    "gotestsum",
    "ctest",
    "tap",
    "borp",
];
/// Programs that do so when one of [`TASKS`] follows.
pub const TOOLS: Patterns = &[
    "cargo",
    "go",
    "$(GO)",
    "npm",
    "pnpm",
    "yarn",
    "bun",
    "deno",
    "node",
    "make",
    "$(MAKE)",
    "just",
    "task",
    "mise",
    "mvn",
    "mvnw",
    "gradle",
    "gradlew",
    "dotnet",
    "rake",
    "rails",
    "manage.py",
    "playwright",
    "turbo",
];
pub const TASKS: Patterns = &["test", "tests", "test:*", "test-*", "--test", "verify", "spec"];
/// With one of these, a line only mentions a runner.
pub const MENTIONS: Patterns =
    &["install", "add", "echo", "name:", "uses:", "import", "from", "description:"];

/// Options with which a runner leaves tests out.
pub const FILTERS: Patterns = &[
    "--deselect*",
    "--ignore",
    "--ignore=*",
    "--ignore-glob*",
    "-k",
    "--collect-only",
    "--co",
    "--lf",
    "--skip*",
    "-skip*",
    "-run",
    "-run=*",
    "-short",
    "--no-run",
    "--exclude*",
    "-E",
    "--filter*",
    "--testPathIgnorePatterns*",
    "--testPathPattern*",
    "--testNamePattern*",
    "-t",
    "--grep*",
    "-g",
    "--passWithNoTests",
    "--test-name-pattern*",
    "--test-skip-pattern*",
    "--test-only",
    "--tag",
    "--tests",
    "-DskipTests*",
    "-Dmaven.test.*",
    "-Dtest=*",
    "not",
];
/// What drops a command's exit status, with single spaces.
pub const IGNORED_STATUS: Patterns =
    &["|| true", "||true", "|| :", "|| exit 0", "|| echo", "; true", "; exit 0", "|| /bin/true"];

#[derive(Clone, Copy, PartialEq)]
pub enum Effect {
    /// The line itself loosens the check.
    Loosens,
    /// The same, if the step or the job that has it runs tests.
    LoosensStep,
    /// Each of its values is something left out.
    Excludes,
    /// Its values are all that is run.
    Selects,
    /// Its values are a runner's options.
    Options,
}

pub struct RunnerSetting {
    /// How its line starts, without spaces and quotes.
    pub keys: Patterns,
    /// The file's name, or the section or a line that it is under, has one of these.
    pub within: Patterns,
    pub effect: Effect,
}

const fn setting(effect: Effect, within: Patterns, keys: Patterns) -> RunnerSetting {
    RunnerSetting { keys, within, effect }
}

use Effect::{Excludes, Loosens, LoosensStep, Options, Selects};

#[rustfmt::skip]
pub const SETTINGS: &[RunnerSetting] = &[
    setting(LoosensStep, &[""], &["continue-on-error:true", "allow_failure:true", "continueOnError:true",
        "soft_fail:true", "ignore_error:true", "if:false", "if:${{false}}", "when:never", "when:manual"]),
    setting(Loosens, &["tox"], &["ignore_outcome=true", "ignore_outcome=True"]),
    setting(Loosens, &[".sh"], &["set+e"]),
    setting(Options, &["pytest"], &["addopts"]),
    setting(Excludes, &["pytest", "conftest"], &["norecursedirs", "collect_ignore"]),
    setting(Selects, &["pytest"], &["testpaths", "python_files", "python_functions"]),
    setting(Loosens, &["pytest_collection_modifyitems"], &["items[:]=", "items.remove", "items.clear", "item.add_marker(pytest.mark.skip", "item.add_marker(pytest.mark.xfail"]),
    setting(Loosens, &["conftest"], &["session.exitstatus=", "defpytest_ignore_collect", "report.outcome=passed", "rep.outcome=passed"]),
    setting(Excludes, &["jest", "playwright"], &["testPathIgnorePatterns", "modulePathIgnorePatterns", "testIgnore", "grepInvert"]),
    setting(Excludes, &["vitest", "test:", "mocha"], &["exclude:", "ignore:"]),
    setting(Selects, &["jest", "vitest", "test:", "playwright", "mocha"], &["testMatch", "testRegex", "include:", "spec:"]),
    setting(Loosens, &["jest", "vite"], &["passWithNoTests:true", "testNamePattern", "dangerouslyIgnoreUnhandledErrors:true"]),
    setting(Loosens, &["[lib]", "[[test]]", "[package]"], &["test=false", "autotests=false"]),
    setting(Excludes, &["nextest"], &["default-filter"]),
    setting(Loosens, &["pom.xml"], &["<skipTests>true", "<maven.test.skip>true", "<testFailureIgnore>true", "<maven.test.failure.ignore>true"]),
    setting(Loosens, &["surefire", "failsafe"], &["<skip>true", "<exclude>", "<excludes><exclude>", "<excludedGroups>"]),
    setting(Loosens, &["test{", "Test>", "Test)", "(test)"], &["ignoreFailures=true", "ignoreFailurestrue", "enabled=false", "isEnabled=false", "exclude", "onlyIf{false"]),
    setting(Loosens, &["gradle"], &["test.enabled=false", "test.ignoreFailures=true"]),
    setting(Loosens, &[".rspec"], &["--exclude-pattern", "--tag~", "--dry-run", "--failure-exit-code0"]),
    setting(Loosens, &["spec_helper", "Rakefile"], &["config.filter_run_excluding", "config.failure_exit_code=0", "t.fail_on_error=false", "t.exclude_pattern"]),
    setting(Loosens, &["Test", "runsettings"], &["<IsTestProject>false", "<CompileRemove=", "<TestCaseFilter>", "<VSTestTestCaseFilter>"]),
];
/// Under one of these, `exclude` and `include` are not about which tests run.
pub const OTHER_SECTIONS: Patterns =
    &["coverage", "optimizeDeps", "deps:", "typecheck", "benchmark", "matrix"];
/// Leaving these out loses no test.
pub const NO_TESTS: Patterns = &[
    "*node_modules*",
    "*dist*",
    "*build*",
    "*venv*",
    "*.git*",
    "*.tox*",
    "*cache*",
    "*coverage*",
    "*efault*",
    "*.next*",
    "*vendor*",
    "*fixtures*",
    "*worktrees*",
];
