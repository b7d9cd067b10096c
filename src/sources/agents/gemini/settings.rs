//! What in Gemini CLI's settings keeps hooks from running.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::os::platform::Platform;
use crate::os::system::Environment;
use crate::sources::hooks::{
    Syntax, project_files, read_settings, runs_our_hook, switched_off, unreadable_hooks,
};
use crate::sources::kit::json::Loose;

const SYSTEM: &str = if cfg!(target_os = "macos") {
    "/Library/Application Support/GeminiCli"
} else {
    "/etc/gemini-cli"
};

pub fn obstacles(own: &Path, environment: &Environment) -> Vec<String> {
    let system = environment
        .get("GEMINI_CLI_SYSTEM_SETTINGS_PATH")
        .map_or(Path::new(SYSTEM).join("settings.json"), PathBuf::from);
    let defaults = system.with_file_name("system-defaults.json");
    let project = project_files(environment.home.as_deref(), &[".gemini/settings.json"]);
    let layers = [vec![system], project, vec![own.to_owned(), defaults]].concat();
    let mut found = Vec::from_iter(unreadable_hooks(own, Syntax::WithComments));
    found.extend(switched_off(&layers, "/hooksConfig/enabled", &Value::Bool(false)));
    // A hook is listed by its name, or by its command if it has none.
    let is_ours = |name: &str| name.starts_with("sb: ") || runs_our_hook(name, super::NAME);
    for file in &layers {
        let settings = read_settings(file).unwrap_or_default();
        if settings["hooksConfig"]["disabled"].items().iter().filter_map(Loose::text).any(is_ours) {
            found.push(format!(
                "`hooksConfig.disabled` in {} lists sb's hooks, so they cannot run; take them off it",
                file.display()
            ));
        }
    }
    let here = std::env::current_dir().unwrap_or_default();
    let trust = own.with_file_name("trustedFolders.json");
    let folders = read_settings(&trust).unwrap_or_default();
    if here
        .ancestors()
        .find_map(|folder| folders.get(folder.to_str()?))
        .is_some_and(|level| level == "DO_NOT_TRUST")
    {
        found.push(format!(
            "{} does not trust this folder, so the hooks cannot run in it; use `/permissions` there",
            trust.display()
        ));
    }
    found
}

/// Whether it runs, or is set to run, in the sandbox of macOS.
pub fn uses_seatbelt(own: &Path, environment: &Environment) -> bool {
    let setting = read_settings(own).unwrap_or_default()["tools"]["sandbox"].to_string();
    let wish = environment
        .get("SANDBOX")
        .or(environment.get("GEMINI_SANDBOX"))
        .unwrap_or(setting.trim_matches('"'));
    Platform::own() == Platform::Mac && matches!(wish, "sandbox-exec" | "true" | "1")
}
