//! What `sb` reads from Claude Code's `settings.json`.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::os::system::Environment;
use crate::sources::hooks::{Syntax, project_files, read_settings, switched_off, unreadable_hooks};
use crate::sources::kit::files::entries;

const MANAGED: &str = if cfg!(target_os = "macos") {
    "/Library/Application Support/ClaudeCode"
} else {
    "/etc/claude-code"
};

/// What keeps the hooks in the user's own file from running, in any layer of the settings.
pub fn obstacles(own: &Path, environment: &Environment) -> Vec<String> {
    let mut managed: Vec<PathBuf> =
        entries(&Path::new(MANAGED).join("managed-settings.d")).into_iter().rev().collect();
    managed.push(Path::new(MANAGED).join("managed-settings.json"));
    let project = project_files(
        environment.home.as_deref(),
        &[".claude/settings.local.json", ".claude/settings.json"],
    );
    let layers = [managed.clone(), project, vec![own.to_owned()]].concat();
    let found = [
        unreadable_hooks(own, Syntax::Strict),
        switched_off(&layers, "/disableAllHooks", &Value::Bool(true)),
        switched_off(&managed, "/allowManagedHooksOnly", &Value::Bool(true)),
    ];
    found.into_iter().flatten().collect()
}

/// The window that Claude Code gives `model`. A transcript drops the `[1m]` that widens it.
pub fn assumed_window(transcript: &Path, model: &str) -> u64 {
    const NARROW: &[&str] = &[
        "claude-3",
        "haiku-4",
        "sonnet-4",
        "opus-4-0",
        "opus-4-1",
        "opus-4-2025",
        "opus-4-5",
        "opus-4-6",
    ];
    let is_widened =
        || {
            let projects = transcript.ancestors().find(|folder| folder.ends_with("projects"))?;
            let settings = read_settings(&projects.with_file_name("settings.json"))?;
            Some(model.contains(
                &settings["model"].as_str()?.to_lowercase().strip_suffix("[1m]")?.to_owned(),
            ))
        };
    let is_narrow = !model.contains("claude") || NARROW.iter().any(|family| model.contains(family));
    if is_narrow && !model.ends_with("[1m]") && is_widened() != Some(true) {
        200_000
    } else {
        1_000_000
    }
}
