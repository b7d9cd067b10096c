//! What `sb` reads from Claude Code's `settings.json`.

use std::path::Path;

use crate::sources::hooks::read_settings;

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
