//! What keeps Claude Code from running our hooks, which it never says. Each obstacle comes with its fix.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::schema;
use crate::os::system::Environment;
use crate::sources::hooks::{
    Syntax, flag_against_hooks, flags_among, project_files, read_settings, switched_off,
    unreadable_hooks, variable_against_hooks,
};
use crate::sources::kit::files::entries;
use crate::sources::kit::json::Loose;

const MANAGED: &str = if cfg!(target_os = "macos") {
    "/Library/Application Support/ClaudeCode"
} else {
    "/etc/claude-code"
};
const ON: Value = Value::Bool(true);

/// An organisation's settings, the strongest first: its copy of those from the server, then the machine's.
fn managed(own: &Path) -> Vec<PathBuf> {
    let mut files = vec![own.with_file_name("remote-settings.json")];
    files.extend(entries(&Path::new(MANAGED).join("managed-settings.d")).into_iter().rev());
    files.push(Path::new(MANAGED).join("managed-settings.json"));
    files
}

/// What stops every hook that is not the organisation's.
fn to_all(own: &Path, words: &[String], environment: &Environment) -> Vec<String> {
    let project = project_files(
        environment.home.as_deref(),
        &[".claude/settings.local.json", ".claude/settings.json"],
    );
    let layers = [managed(own), project, vec![own.to_owned()]].concat();
    let found = [
        flag_against_hooks(words, &["--bare", "--safe-mode"]),
        variable_against_hooks(environment, &["CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_SAFE_MODE"]),
        switched_off(&layers, "/disableAllHooks", &ON),
        switched_off(&managed(own), "/allowManagedHooksOnly", &ON),
        switched_off_by_flag(words),
    ];
    found.into_iter().flatten().collect()
}

fn values_of(flag: &str, words: &[String]) -> Vec<String> {
    let given = flags_among(words, &[], &[flag]);
    given.iter().filter_map(|word| Some(word.split_once('=')?.1.to_owned())).collect()
}

/// `--settings` takes JSON, or a file of it.
fn switched_off_by_flag(words: &[String]) -> Option<String> {
    let given = values_of("--settings", words).pop()?;
    let settings = serde_json::from_str(&given).ok().or_else(|| read_settings(given.as_ref()))?;
    (settings["disableAllHooks"] == ON).then(|| {
        "`disableAllHooks` is true in `--settings`, so the hooks cannot run; remove it".to_owned()
    })
}

/// For the hooks that a plugin brings for one run.
pub fn to_plugin(own: &Path, words: &[String], environment: &Environment) -> Vec<String> {
    let mut found = to_all(own, words, environment);
    found.extend(switched_off(&managed(own), "/disableSideloadFlags", &ON));
    found
}

/// For the hooks in the user's `own` file.
pub fn to_installed(own: &Path, words: &[String], environment: &Environment) -> Vec<String> {
    let mut found = Vec::from_iter(unreadable_hooks(own, Syntax::Strict));
    found.extend(schema::rejected(own));
    found.extend(to_all(own, words, environment));
    for file in managed(own) {
        let only = &read_settings(&file).unwrap_or_default()["strictPluginOnlyCustomization"];
        if *only == ON || only.items().iter().any(|surface| surface == "hooks") {
            found.push(format!(
                "`strictPluginOnlyCustomization` in {} means that your own hooks cannot run; ask its owner",
                file.display()
            ));
        }
    }
    let sources = values_of("--setting-sources", words).pop();
    if sources.is_some_and(|sources| !sources.split(',').any(|source| source.trim() == "user")) {
        found.push("`--setting-sources` leaves out your settings, so the hooks cannot run".into());
    }
    found.extend(flag_against_hooks(words, &["--restricted"]));
    found
}

/// The same with no launch in view, when there is time to ask Claude Code itself.
pub fn to_any_launch(own: &Path, environment: &Environment) -> Vec<String> {
    let mut found = to_installed(own, &[], environment);
    if found.is_empty() {
        found.extend(schema::reported(own));
    }
    found
}
