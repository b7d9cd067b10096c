//! Hooks for one run of Codex, given as `-c` options.
//!
//! Codex runs only hooks that it has a hash for, and takes those from the command line too. We give
//! the hashes of our own hooks alone, so its review still applies to every other hook.

use serde_json::Value;

use super::{config, review};
use crate::sources::hooks::{HookTable, Injection, Launch, Refusal, flags_among, unobstructed};
use crate::sources::kit::json::Loose;

pub fn inject(table: &HookTable, launch: &Launch<'_>) -> Result<Injection, Refusal> {
    let Launch { words, environment, registration, .. } = launch;
    let program = words.first().ok_or(Refusal::NeedsInstall)?;
    let home = super::home(environment).ok_or(Refusal::NeedsInstall)?;
    unobstructed(config::switched_off(&home, words, environment))?;
    // The user's option and ours would replace each other.
    let sets_hooks = |word: &String| word.trim_start_matches("--config=").starts_with("hooks");
    if flags_among(words, &[], &["-c", "--config"]).iter().any(sets_hooks) {
        return Err(Refusal::NeedsInstall);
    }
    let registered: Value =
        serde_json::from_str(&table.register("", Some(registration))?).unwrap_or_default();
    let mut arguments = Vec::new();
    for (event, groups) in registered["hooks"].as_object().into_iter().flatten() {
        arguments.extend(option(format!("hooks.{event}={}", as_toml(groups))));
    }
    if !config::skips_review(words) {
        let state = hashes(&review::known_hooks(program, &arguments, &home), registration.command)?;
        arguments.extend(option(format!("hooks.state={}", as_toml(&state))));
    }
    arguments.extend(config::patient_code_mode(&home).into_iter().flat_map(option));
    Ok(Injection { arguments, ..Injection::default() })
}

fn option(setting: String) -> [String; 2] {
    ["-c".into(), setting]
}

/// The `hooks.state` that trusts those of the `known` hooks which our options have brought.
fn hashes(known: &[Value], command: &str) -> Result<Value, Refusal> {
    let mut state = serde_json::Map::new();
    for hook in known {
        if hook["source"] == "sessionFlags"
            && hook["command"] == command
            && let Some(key) = hook["key"].owned()
        {
            state.insert(key, serde_json::json!({"trusted_hash": hook["currentHash"]}));
        }
    }
    if state.is_empty() { Err(Refusal::NeedsInstall) } else { Ok(state.into()) }
}

/// On one line.
fn as_toml(json: &Value) -> String {
    toml::Value::try_from(json).map(|value| value.to_string()).unwrap_or_default()
}
