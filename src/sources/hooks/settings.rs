//! A JSON file with a table of hooks. Edits go through its syntax tree, so comments and layout stay.

use std::path::{Path, PathBuf};
use std::time::Duration;

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstArray, CstInputValue, CstNode, CstRootNode};
use serde_json::{Value, json};

use super::{Installed, Registration, SettingsFault};
use crate::model::text::paths::file_name;
use crate::os::system::read_text;

const HOLD_SECONDS: u64 = 86_400;
const PASSING_SECONDS: u64 = 30;
/// Shown in the agent's spinner for as long as the hook runs.
const STATUS_MESSAGE: &str = "sb: checking limits; if this stays, run `sb approvals`";
const BYTE_ORDER_MARK: &str = "\u{feff}";

/// How one agent's table differs from the others'.
pub struct HookTable {
    pub agent: &'static str,
    /// Events at which the agent can be held, may be kept waiting, and can be neither.
    pub holding: &'static [&'static str],
    pub waiting: &'static [&'static str],
    pub passing: &'static [&'static str],
    /// 1, or 1000 where a time-out is in milliseconds.
    pub units_per_second: u64,
    /// What the agent waits when a hook names no time-out.
    pub default_seconds: f64,
    /// The field whose text the agent shows while the hook runs.
    pub status_field: &'static str,
    pub can_fail_closed: bool,
}

fn parse(text: &str) -> Result<CstRootNode, SettingsFault> {
    let root = CstRootNode::parse(text.trim_start_matches(BYTE_ORDER_MARK), &ParseOptions::default());
    root.map_err(|error| (error.range().start, format!("{}; mend the file, then try again", error.kind())))
}

pub fn read_settings(path: &Path) -> Option<Value> {
    parse(&read_text(path).ok()??).ok()?.to_serde_value()
}

impl HookTable {
    fn events(&self) -> impl Iterator<Item = &'static str> {
        [self.holding, self.waiting, self.passing].into_iter().flatten().copied()
    }

    fn is_ours(&self, hook: &Value) -> bool {
        let words = hook["command"].as_str().and_then(shlex::split).unwrap_or_default();
        let runs_sb =
            words.iter().any(|word| file_name(word).starts_with("sb")) || hook[self.status_field] == STATUS_MESSAGE;
        runs_sb && words.windows(2).any(|pair| pair == ["hook", self.agent])
    }

    fn our_hooks<'a>(&'a self, settings: &'a Value, event: &str) -> impl Iterator<Item = &'a Value> {
        let groups = settings["hooks"][event].as_array().into_iter().flatten();
        groups.filter_map(|group| group["hooks"].as_array()).flatten().filter(|hook| self.is_ours(hook))
    }

    /// Which group of `event` has our hook, and where in it.
    pub fn place(&self, settings: &Value, event: &str) -> Option<(usize, usize)> {
        let in_group = |(at, group): (usize, &Value)| {
            Some((at, group["hooks"].as_array()?.iter().position(|hook| self.is_ours(hook))?))
        };
        settings["hooks"][event].as_array()?.iter().enumerate().find_map(in_group)
    }

    /// The shortest time-out that any of `files` gives our hook for `event`.
    pub fn timeout(&self, files: impl IntoIterator<Item = PathBuf>, event: &str) -> Duration {
        let seconds = |hook: &Value| {
            hook["timeout"].as_f64().map_or(self.default_seconds, |units| units / self.units_per_second as f64)
        };
        let settings: Vec<_> = files.into_iter().filter_map(|path| read_settings(&path)).collect();
        let each = settings.iter().flat_map(|settings| self.our_hooks(settings, event).map(seconds));
        Duration::from_secs_f64(each.reduce(f64::min).unwrap_or(self.default_seconds).clamp(0.0, 1e9))
    }

    pub fn installed(&self, text: &str) -> Result<Installed, SettingsFault> {
        let settings = parse(text)?.to_serde_value().unwrap_or_default();
        let mut installed = Installed::default();
        for event in self.events() {
            let command = self.our_hooks(&settings, event).find_map(|hook| hook["command"].as_str());
            let list = if command.is_some() { &mut installed.events } else { &mut installed.missing_events };
            list.push(event.to_owned());
            installed.command = installed.command.or(command.map(str::to_owned));
        }
        Ok(installed)
    }

    fn wanted_hook(&self, registration: &Registration<'_>, event: &str) -> Vec<(&'static str, Value)> {
        let (can_hold, can_wait) = (self.holding.contains(&event), !self.passing.contains(&event));
        let timeout = self.units_per_second * if can_wait { HOLD_SECONDS } else { PASSING_SECONDS };
        let mut fields =
            vec![("type", json!("command")), ("command", json!(registration.command)), ("timeout", json!(timeout))];
        fields.extend(can_wait.then(|| (self.status_field, json!(STATUS_MESSAGE))));
        fields.extend(
            (can_hold && self.can_fail_closed && registration.fails_closed).then(|| ("onFailure", json!("block"))),
        );
        fields
    }

    pub fn register(&self, text: &str, registration: Option<&Registration<'_>>) -> Result<String, SettingsFault> {
        let root = parse(text)?;
        let current = root.to_serde_value().unwrap_or_default();
        let is_as_wanted = |registration, event| {
            let wanted: Value = self.wanted_hook(registration, event).into_iter().collect();
            self.our_hooks(&current, event).eq([&wanted])
        };
        if registration.is_some_and(|registration| self.events().all(|event| is_as_wanted(registration, event))) {
            return Ok(text.to_owned());
        }
        self.remove_ours(&root);
        if let Some(registration) = registration {
            self.add_ours(&root, registration).map_err(|cause| (text.find("\"hooks\"").unwrap_or(0), cause))?;
        }
        let mark = if text.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK } else { "" };
        Ok(format!("{mark}{root}"))
    }

    fn add_ours(&self, root: &CstRootNode, registration: &Registration<'_>) -> Result<(), String> {
        let settings = root.object_value_or_create().ok_or("the settings are not a JSON object")?;
        let hooks = settings.object_value_or_create("hooks").ok_or("`hooks` is not an object")?;
        for event in self.events() {
            let field = |(name, value): (&str, Value)| match value {
                Value::String(text) => (name.to_owned(), CstInputValue::String(text)),
                number => (name.to_owned(), CstInputValue::Number(number.to_string())),
            };
            let hook = CstInputValue::Object(self.wanted_hook(registration, event).into_iter().map(field).collect());
            let groups = hooks.array_value_or_create(event).ok_or(format!("`hooks.{event}` is not a list"))?;
            groups.append(CstInputValue::Object(vec![("hooks".to_owned(), CstInputValue::Array(vec![hook]))]));
        }
        Ok(())
    }

    /// Removes our hooks, and whatever held nothing else.
    fn remove_ours(&self, root: &CstRootNode) {
        let Some(property) = root.object_value().and_then(|settings| settings.get("hooks")) else { return };
        let Some(hooks) = property.object_value() else { return };
        let is_emptied = |list: Option<CstArray>, goes: &dyn Fn(&CstNode) -> bool| {
            list.is_some_and(|list| {
                let removed = list.elements().into_iter().filter(|item| goes(item)).map(CstNode::remove).count();
                removed > 0 && list.elements().is_empty()
            })
        };
        let is_our_hook = |hook: &CstNode| hook.to_serde_value().is_some_and(|hook| self.is_ours(&hook));
        let is_our_group =
            |group: &CstNode| is_emptied(group.as_object().and_then(|group| group.array_value("hooks")), &is_our_hook);
        let emptied = hooks.properties().into_iter().filter(|event| is_emptied(event.array_value(), &is_our_group));
        if emptied.map(|event| event.remove()).count() > 0 && hooks.properties().is_empty() {
            property.remove();
        }
    }
}
