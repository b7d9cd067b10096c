//! What `sb` needs of Codex's `config.toml`: a code mode that waits, and hooks that are trusted.

use std::path::{Path, PathBuf};

use toml_edit::{DocumentMut, Item, Table, TableLike, value};

use crate::os::system::{Environment, read_text};
use crate::sources::hooks::{
    HookTable, Registration, SettingsFault, Syntax, flags_among, parse_toml, project_files,
    read_settings, unreadable_hooks,
};

/// By default a script that is held for 30 seconds yields, and the model is called again.
const YIELD_KEY: &str = "default_exec_yield_time_ms";
const YIELD_MS: i64 = 86_400_000;

fn yield_ms(config: &DocumentMut) -> Option<i64> {
    config.get("features")?.get("code_mode")?.get(YIELD_KEY)?.as_integer()
}

fn table_in<'a>(parent: &'a mut dyn TableLike, key: &str) -> Option<&'a mut dyn TableLike> {
    let mut table = Table::new();
    table.set_implicit(true);
    // A feature that is only switched on or off says the same in a table.
    if let Some(is_enabled) = parent.get(key).and_then(Item::as_bool) {
        table.insert("enabled", value(is_enabled));
        parent.remove(key);
    }
    if !parent.contains_key(key) {
        parent.insert(key, Item::Table(table));
    }
    parent.get_mut(key)?.as_table_like_mut()
}

/// A value that the user chose is left alone.
pub fn register(
    text: &str,
    registration: Option<&Registration<'_>>,
) -> Result<String, SettingsFault> {
    let mut config = parse_toml(text)?;
    if yield_ms(&config) != registration.map_or(Some(YIELD_MS), |_| None) {
        return Ok(text.to_owned());
    }
    let misshapen =
        || (text.find("features").unwrap_or(0), "`features.code_mode` is not a table".to_owned());
    let features = table_in(config.as_table_mut(), "features").ok_or_else(misshapen)?;
    let code_mode = table_in(features, "code_mode").ok_or_else(misshapen)?;
    if registration.is_some() {
        code_mode.insert(YIELD_KEY, value(YIELD_MS))
    } else {
        code_mode.remove(YIELD_KEY)
    };
    if code_mode.is_empty() {
        features.remove("code_mode");
    }
    Ok(config.to_string())
}

fn own_config(home: &Path) -> DocumentMut {
    let text = read_text(&home.join("config.toml")).ok().flatten().unwrap_or_default();
    parse_toml(&text).unwrap_or_default()
}

/// What makes code mode wait for one run. None where that would replace a value of the user's.
pub fn patient_code_mode(home: &Path) -> Option<String> {
    let config = own_config(home);
    let code_mode = config.get("features").and_then(|features| features.get("code_mode"));
    let is_free = code_mode.is_none_or(Item::is_table_like) && yield_ms(&config).is_none();
    is_free.then(|| format!("features.code_mode.{YIELD_KEY}={YIELD_MS}"))
}

/// The user has told it to run hooks that nobody has reviewed.
pub fn skips_review(words: &[String]) -> bool {
    words.iter().any(|word| word == "--dangerously-bypass-hook-trust")
}

pub fn obstacles(
    home: &Path,
    table: &HookTable,
    words: &[String],
    environment: &Environment,
) -> Vec<String> {
    let config = own_config(home);
    let settings = read_settings(&home.join("hooks.json")).unwrap_or_default();
    // A review is stored under the hook's file, event and place, such as `hooks.json:pre_tool_use:0:0`.
    let reviews = config.get("hooks").and_then(|hooks| hooks.get("state")?.as_table_like());
    let is_reviewed = |event: &&str| {
        let ending = table
            .place(&settings, event)
            .map(|(group, hook)| format!("hooks.json:{}:{group}:{hook}", event.to_lowercase()));
        reviews.into_iter().flat_map(TableLike::iter).any(|(key, state)| {
            let is_on = state.get("trusted_hash").is_some()
                && state.get("enabled").and_then(Item::as_bool) != Some(false);
            is_on && ending.as_ref().is_some_and(|ending| key.replace('_', "").ends_with(ending))
        })
    };
    let mut found = Vec::from_iter(unreadable_hooks(&home.join("hooks.json"), Syntax::Strict));
    found.extend(switched_off(home, words, environment));
    let needs_review = !skips_review(words);
    if needs_review && !table.holding.iter().all(is_reviewed) {
        found.push("Codex still needs the hooks reviewed, and `codex exec` skips them until then; start `codex` and trust them".into());
    } else if needs_review && super::review::has_changed_since(home) {
        found.push(
            "the hooks changed after their review, so `codex exec` skips them; start `codex` and trust them again"
                .into(),
        );
    }
    if yield_ms(&config).is_none() {
        found.push(
            "in code mode a hold can end early, because the model is called again; run `sb hooks install codex`".into(),
        );
    }
    found
}

/// The setting that keeps every hook of the user's from running, in whichever layer decides.
pub fn switched_off(home: &Path, words: &[String], environment: &Environment) -> Option<String> {
    let is_off = |word: &&String| {
        let plain = word.replace("codex_hooks", "hooks").replace(' ', "");
        plain == "--disable=hooks" || plain.ends_with("features.hooks=false")
    };
    if let Some(flag) =
        flags_among(words, &[], &["-c", "--config", "--disable"]).iter().find(is_off)
    {
        return Some(format!("with `{flag}` the hooks cannot run; leave it out"));
    }
    let read = |file: &Path| parse_toml(&read_text(file).ok()??).ok();
    let managed =
        ["/etc/codex/requirements.toml", "/etc/codex/managed_config.toml"].map(PathBuf::from);
    for file in &managed {
        if read(file).is_some_and(|it| {
            it.get("allow_managed_hooks_only").and_then(Item::as_bool) == Some(true)
        }) {
            return Some(format!(
                "`allow_managed_hooks_only` in {} means that the hooks cannot run; ask its owner",
                file.display()
            ));
        }
    }
    let project = project_files(environment.home.as_deref(), &[".codex/config.toml"]);
    let mut layers = managed
        .into_iter()
        .chain(project)
        .chain([home.join("config.toml"), "/etc/codex/config.toml".into()]);
    let (file, name, is_on) = layers.find_map(|file| {
        let config = read(&file)?;
        ["hooks", "codex_hooks"].into_iter().find_map(|name| {
            Some((file.clone(), name, config.get("features")?.get(name)?.as_bool()?))
        })
    })?;
    (!is_on).then(|| {
        format!(
            "`features.{name}` is false in {}, so the hooks cannot run; remove it",
            file.display()
        )
    })
}
