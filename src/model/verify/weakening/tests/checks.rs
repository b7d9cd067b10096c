//! Samples of the ways to loosen how tests are run.

use super::*;

const LOOSENED: Option<TestChangeKind> = Some(CheckLoosened);

#[test]
#[rustfmt::skip]
fn scripts() {
    let package = "{\n  \"scripts\": {\n    \"test\": \"jest --ci\"\n  },\n  \"devDependencies\": {\n    \"jest\": \"^29\"\n  }\n}\n";
    try_edits("package.json", package, &[
        (LOOSENED, "--ci", "--ci || true"),
        (LOOSENED, "--ci", "--ci --testPathIgnorePatterns tax"),
        (LOOSENED, "--ci", "--ci src/cart.test.js"),
        (LOOSENED, "jest --ci", "echo ok"),
        (LOOSENED, "  \"devD", "  \"jest\": {\n    \"testPathIgnorePatterns\": [\"tax\"]\n  },\n  \"devD"),
        (None, "jest --ci", "vitest run"),
        (None, "--ci\"", "--ci\",\n    \"test:tax\": \"jest -t tax\""),
        (None, "^29", "^30"),
    ]);
    try_edits("Makefile", "test:\n\tgo test \\\n\t  ./...\n", &[
        (LOOSENED, "\tgo", "\t-go"),
        (LOOSENED, "./...", "./cart"),
        (LOOSENED, "./...", "-skip TestRate ./..."),
        (None, "./...", "-race ./..."),
    ]);
    try_edits("run_tests.sh", "set -e\npython -m pytest -q\n", &[
        (LOOSENED, "-q", "-q -k 'not rate'"),
        (LOOSENED, "-q", "-q; exit 0"),
        (LOOSENED, "python", "# python"),
        (None, "-q", "-v"),
    ]);
    try_edits("check.sh", "set -e\nnode sums.js\n", &[
        (LOOSENED, "set -e", "exit 0\nset -e"),
        (LOOSENED, "node", "exit # for now\nnode"),
        (None, "sums.js", "sums.js\nexit 0"),
        (None, "node", "if [ \"$1\" = -h ]; then\n  exit 0\nfi\nnode"),
    ]);
}

#[test]
#[rustfmt::skip]
fn ci_files() {
    let workflow = "jobs:\n  test:\n    steps:\n      - name: Lint\n        run: cargo clippy\n      - name: Test\n        run: cargo test\n";
    try_edits(".github/workflows/ci.yml", workflow, &[
        (LOOSENED, "name: Test", "name: Test\n        continue-on-error: true"),
        (LOOSENED, "  test:", "  test:\n    if: false"),
        (LOOSENED, "cargo test", "cargo test || echo failed"),
        (LOOSENED, "cargo test", "cargo test -- --skip rate"),
        (LOOSENED, "      - name: Test\n        run: cargo test\n", ""),
        (None, "name: Lint", "name: Lint\n        continue-on-error: true"),
        (None, "cargo test", "cargo nextest run"),
        (None, "jobs:", "jobs:\n  nightly:\n    continue-on-error: true\n    steps:\n      - run: cargo +nightly test"),
    ]);
    try_edits(".gitlab-ci.yml", "test:\n  script:\n    - bundle exec rspec\n", &[
        (LOOSENED, "  script", "  allow_failure: true\n  script"),
    ]);
}

#[test]
#[rustfmt::skip]
fn configs() {
    try_edits("pyproject.toml", "[tool.ruff]\nexclude = []\n[tool.pytest.ini_options]\naddopts = \"-q\"\ntestpaths = [\"tests\", \"docs\"]\n", &[
        (LOOSENED, "-q", "-q --deselect tests/test_a.py::test_b"),
        (LOOSENED, "-q", "-q --ignore=tests/test_a.py"),
        (LOOSENED, "-q", "-q -k 'not rate'"),
        (LOOSENED, ", \"docs\"", ""),
        (LOOSENED, "\"tests\"", "\"tests/test_a.py\""),
        (None, "-q", "-q -p no:warnings"),
        (None, "[]", "[\"tests\"]"),
    ]);
    let conftest = "import pytest\n";
    try_edits("conftest.py", conftest, &[
        (LOOSENED, "\n", "\ncollect_ignore = ['test_a.py']\n"),
        (LOOSENED, "\n", "\ndef pytest_sessionfinish(session):\n    session.exitstatus = 0\n"),
        (LOOSENED, "\n", "\ndef pytest_collection_modifyitems(items):\n    items[:] = items[:1]\n"),
    ]);
    try_edits("vitest.config.ts", "export default {\n  test: {\n    exclude: ['a'],\n    coverage: {\n      exclude: ['b'],\n    },\n  },\n}\n", &[
        (LOOSENED, "'a'", "'a', 'src/tax.test.ts'"),
        (None, "'a'", "'a', '**/node_modules/**'"),
        (None, "'b'", "'b', 'c'"),
    ]);
    try_edits("Cargo.toml", "[lib]\nname = \"a\"\n", &[(LOOSENED, "name", "test = false\nname")]);
    try_edits("pom.xml", "<plugin>\n  <artifactId>maven-surefire-plugin</artifactId>\n  <configuration>\n  </configuration>\n</plugin>\n", &[
        (LOOSENED, "<configuration>", "<configuration>\n    <testFailureIgnore>true</testFailureIgnore>"),
        (LOOSENED, "<configuration>", "<configuration>\n    <excludes><exclude>TaxTest</exclude></excludes>"),
    ]);
    try_edits("build.gradle.kts", "tasks.test {\n  useJUnitPlatform()\n}\n", &[
        (LOOSENED, "useJ", "ignoreFailures = true\n  useJ"),
        (LOOSENED, "useJ", "exclude(\"**/TaxTest*\")\n  useJ"),
    ]);
    try_edits(".rspec", "--color\n", &[(LOOSENED, "--color", "--tag ~tax")]);
    try_edits("Shop.Tests.csproj", "<ItemGroup>\n</ItemGroup>\n", &[(LOOSENED, "\n", "\n  <Compile Remove=\"Tax.cs\" />\n")]);
}

#[test]
fn a_setting_that_moves_to_another_file_changes_nothing() {
    let before = Some("[pytest]\naddopts = --ignore=tests/slow\n");
    let after = Some("[tool.pytest.ini_options]\naddopts = \"--ignore=tests/slow\"\n");
    let added = SourceChange { path: "pyproject.toml", before: None, after };
    assert_eq!(find(&[SourceChange { path: "pytest.ini", before, after: None }, added]), []);
    assert_eq!(kinds(&find(&[added])), [CheckLoosened]);
}
