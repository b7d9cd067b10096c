//! Kimi Code's `config.toml`: its aliases for models, and its `hooks`. One hook that it does not accept switches off them all.

use std::path::Path;
use std::time::Duration;

use toml_edit::{ArrayOfTables, DocumentMut, InlineTable, Item, TableLike, Value};

use crate::os::system::read_text;
use crate::sources::hooks::{Installed, Registration, SettingsFault, parse_toml, runs_our_hook};

const HOLDING: [&str; 2] = ["UserPromptSubmit", "PreToolUse"];
const PASSING: [&str; 4] = ["SessionStart", "PermissionRequest", "Stop", "SessionEnd"];
const KEYS: [&str; 4] = ["event", "matcher", "command", "timeout"];
const USUAL_SECONDS: i64 = 30;
const LONGEST_SECONDS: i64 = 600;

/// What an alias stands for.
#[derive(Clone, Default)]
pub struct Alias {
    pub model: Option<String>,
    pub provider: Option<String>,
}

/// Looks in the config file of the home folder that holds `log`.
pub fn alias(log: &Path, name: &str) -> Alias {
    let sessions = log.ancestors().find(|folder| folder.ends_with("sessions"));
    let text = sessions.and_then(|folder| read_text(&folder.with_file_name("config.toml")).ok()?);
    let config = parse_toml(&text.unwrap_or_default()).unwrap_or_default();
    let field = |key: &str| Some(config.get("models")?.get(name)?.get(key)?.as_str()?.to_owned());
    Alias { model: field("model"), provider: field("provider") }
}

/// They are written as `[[hooks]]` or as one list.
fn hooks_in(config: &DocumentMut) -> Vec<&dyn TableLike> {
    match config.get("hooks") {
        Some(Item::ArrayOfTables(tables)) => {
            tables.iter().map(|table| table as &dyn TableLike).collect()
        }
        Some(Item::Value(Value::Array(list))) => {
            list.iter().filter_map(|it| Some(it.as_inline_table()? as &dyn TableLike)).collect()
        }
        _ => Vec::new(),
    }
}

fn word<'a>(hook: &'a dyn TableLike, key: &str) -> &'a str {
    hook.get(key).and_then(Item::as_str).unwrap_or_default()
}

fn seconds(hook: &dyn TableLike) -> i64 {
    hook.get("timeout").map_or(USUAL_SECONDS, |given| given.as_integer().unwrap_or(0))
}

fn is_ours(hook: &dyn TableLike) -> bool {
    runs_our_hook(word(hook, "command"), super::NAME)
}

pub fn register(
    text: &str,
    registration: Option<&Registration<'_>>,
) -> Result<String, SettingsFault> {
    let mut config = parse_toml(text)?;
    let events = HOLDING
        .map(|event| (event, LONGEST_SECONDS))
        .into_iter()
        .chain(PASSING.map(|event| (event, USUAL_SECONDS)));
    let wanted: Vec<_> = registration
        .iter()
        .flat_map(|it| events.clone().map(|(event, seconds)| (event, it.command, seconds)))
        .collect();
    let ours = hooks_in(&config).into_iter().filter(|hook| is_ours(*hook));
    if ours
        .map(|hook| (word(hook, "event"), word(hook, "command"), seconds(hook)))
        .eq(wanted.iter().copied())
    {
        return Ok(text.to_owned());
    }
    let wanted = wanted.into_iter().map(|(event, command, seconds)| {
        InlineTable::from_iter([
            ("event", Value::from(event)),
            ("command", command.into()),
            ("timeout", seconds.into()),
        ])
    });
    match config.entry("hooks").or_insert(Item::ArrayOfTables(ArrayOfTables::new())) {
        Item::ArrayOfTables(tables) => {
            tables.retain(|hook| !is_ours(hook));
            tables.extend(wanted.map(InlineTable::into_table));
        }
        Item::Value(Value::Array(list)) => {
            list.retain(|hook| !hook.as_inline_table().is_some_and(|hook| is_ours(hook)));
            list.extend(wanted);
        }
        _ => return Err((text.find("hooks").unwrap_or(0), "`hooks` is not a list".into())),
    }
    Ok(config.to_string())
}

pub fn installed(text: &str) -> Result<Installed, SettingsFault> {
    let config = parse_toml(text)?;
    let ours: Vec<_> = hooks_in(&config).into_iter().filter(|hook| is_ours(*hook)).collect();
    let all = HOLDING.into_iter().chain(PASSING).map(str::to_owned);
    let (events, missing_events) =
        all.partition(|event| ours.iter().any(|hook| word(*hook, "event") == event));
    Ok(Installed {
        command: ours.first().map(|hook| word(*hook, "command").to_owned()),
        events,
        missing_events,
    })
}

pub fn timeout(text: &str, event: &str) -> Duration {
    let config = parse_toml(text).unwrap_or_default();
    let ours = hooks_in(&config)
        .into_iter()
        .filter(|hook| is_ours(*hook) && word(*hook, "event") == event);
    Duration::from_secs(
        ours.map(seconds).min().unwrap_or(USUAL_SECONDS).clamp(0, LONGEST_SECONDS).unsigned_abs(),
    )
}

pub fn obstacles(text: &str) -> Vec<String> {
    let config = parse_toml(text).unwrap_or_default();
    let mut found = Vec::new();
    for hook in hooks_in(&config) {
        let start = format!(
            "the hooks cannot run, because one for {} in config.toml has",
            word(hook, "event")
        );
        if let Some((key, _)) = hook.iter().find(|(key, _)| !KEYS.contains(key)) {
            found.push(format!("{start} the unknown key `{key}`; remove it"));
        } else if !(1..=LONGEST_SECONDS).contains(&seconds(hook)) {
            found.push(format!("{start} a `timeout` outside 1 to {LONGEST_SECONDS}; mend it"));
        }
    }
    found
}
