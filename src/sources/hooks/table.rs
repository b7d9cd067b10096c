//! A JSON file with a table of hooks. Edits go through its syntax tree, so comments and layout stay.

use std::path::PathBuf;
use std::time::Duration;

use jsonc_parser::cst::{CstArray, CstInputValue, CstNode, CstObject, CstObjectProp, CstRootNode};
use serde_json::{Value, json};

use super::settings::{parse, read_settings};
use super::{Installed, ONE_RUN_VARIABLE, Registration, SettingsFault};
use crate::model::text::paths::file_name;
use crate::os::system::{Environment, is_own_name, without_bom};
use crate::sources::kit::json::Loose;

/// Shown in the agent's spinner for as long as the hook runs.
const STATUS_MESSAGE: &str = "sb: checking limits; if this stays, run `sb approvals`";

#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    /// An event lists groups, and each group its `hooks`.
    Grouped,
    /// An event lists its hooks, and the file says `"version": 1`.
    Flat,
    /// The event for a tool lists groups, each with a `matcher`, and any other its hooks.
    GroupedForTools,
}

/// How one agent's table differs from the others'.
pub struct HookTable {
    pub agent: &'static str,
    /// The key under which the file has the table.
    pub key: &'static str,
    /// Events at which the agent can be held, may be kept waiting, and can be neither.
    pub holding: &'static [&'static str],
    pub waiting: &'static [&'static str],
    pub passing: &'static [&'static str],
    /// Passing events without which it is held all the same.
    pub optional: &'static [&'static str],
    /// Events with a second hook, which runs in the background and can wake the agent.
    pub waking: &'static [&'static str],
    pub shape: Shape,
    /// 1, or 1000 where a time-out is in milliseconds.
    pub units_per_second: u64,
    /// What the agent waits when a hook names no time-out, the most that it will, and the most at its exit.
    pub default_seconds: f64,
    pub longest_seconds: u64,
    pub exit_seconds: u64,
    /// The field whose text the agent shows while the hook runs.
    pub status_field: Option<&'static str>,
    /// The field that, set to `block`, stops the agent when the hook cannot run.
    pub failure_field: Option<&'static str>,
}

/// Whether a shell line runs `sb hook` for this agent. Another tool may take the same arguments, so
/// the program must have one of our names, or the one that this process was started by.
pub fn runs_our_hook(line: &str, agent: &str) -> bool {
    let words = shlex::split(line).unwrap_or_default();
    let Some(at) = words.windows(2).position(|pair| pair == ["hook", agent]) else { return false };
    words[..at].iter().any(|word| is_own_name(file_name(word)))
}

/// Of two properties with one name, an agent takes the last.
fn properties_named(object: &CstObject, name: &str) -> Vec<CstObjectProp> {
    let has_name = |it: &CstObjectProp| {
        it.name().and_then(|own| own.decoded_value().ok()).as_deref() == Some(name)
    };
    object.properties().into_iter().filter(has_name).collect()
}

impl HookTable {
    pub const USUAL: Self = Self {
        agent: "",
        key: "hooks",
        holding: &[],
        waiting: &[],
        passing: &[],
        optional: &[],
        waking: &[],
        shape: Shape::Grouped,
        units_per_second: 1,
        default_seconds: 30.0,
        longest_seconds: 86_400,
        exit_seconds: 30,
        status_field: None,
        failure_field: None,
    };

    fn events(&self) -> impl Iterator<Item = &'static str> {
        [self.holding, self.waiting, self.passing, self.optional].into_iter().flatten().copied()
    }

    fn is_ours(&self, hook: &Value) -> bool {
        let line = hook["command"].as_str().unwrap_or_default();
        let is_marked = self.status_field.is_some_and(|field| hook[field] == STATUS_MESSAGE)
            || hook["asyncRewake"] == true && line.ends_with(" --background");
        // The program may have any name.
        runs_our_hook(&if is_marked { format!("sb {line}") } else { line.to_owned() }, self.agent)
    }

    fn our_hooks<'a>(
        &'a self,
        settings: &'a Value,
        event: &str,
    ) -> impl Iterator<Item = &'a Value> {
        let is_grouped = self.is_grouped(event);
        let hooks_in = move |item: &'a Value| {
            if is_grouped { item["hooks"].items() } else { std::slice::from_ref(item) }
        };
        settings[self.key][event]
            .items()
            .iter()
            .flat_map(hooks_in)
            .filter(|hook| self.is_ours(hook))
    }

    fn is_grouped(&self, event: &str) -> bool {
        match self.shape {
            Shape::Grouped => true,
            Shape::Flat => false,
            Shape::GroupedForTools => event.ends_with("ToolUse"),
        }
    }

    pub fn has(&self, settings: &Value, event: &str) -> bool {
        self.our_hooks(settings, event).next().is_some()
    }

    /// Which group of `event` has our hook, and where in it.
    pub fn place(&self, settings: &Value, event: &str) -> Option<(usize, usize)> {
        let in_group = |(at, group): (usize, &Value)| {
            Some((at, group["hooks"].as_array()?.iter().position(|hook| self.is_ours(hook))?))
        };
        settings[self.key][event].as_array()?.iter().enumerate().find_map(in_group)
    }

    /// The shortest time-out that any of `files` gives our hook for `event`.
    pub fn timeout(
        &self,
        files: impl IntoIterator<Item = PathBuf>,
        event: &str,
        environment: &Environment,
    ) -> Duration {
        if environment.get(ONE_RUN_VARIABLE).is_some() {
            return Duration::from_secs(self.wanted_seconds(event));
        }
        let seconds = |hook: &Value| {
            hook["timeout"]
                .as_f64()
                .map_or(self.default_seconds, |units| units / self.units_per_second as f64)
        };
        let settings: Vec<_> = files.into_iter().filter_map(|path| read_settings(&path)).collect();
        let each =
            settings.iter().flat_map(|settings| self.our_hooks(settings, event).map(seconds));
        Duration::from_secs_f64(
            each.reduce(f64::min)
                .unwrap_or(self.default_seconds)
                .clamp(0.0, self.longest_seconds as f64),
        )
    }

    pub fn installed(&self, text: &str) -> Result<Installed, SettingsFault> {
        let settings = parse(text)?.to_serde_value().unwrap_or_default();
        let mut installed = Installed::default();
        for event in self.events() {
            let command =
                self.our_hooks(&settings, event).find_map(|hook| hook["command"].as_str());
            if command.is_some() {
                installed.events.push(event.to_owned());
            } else if !self.optional.contains(&event) {
                installed.missing_events.push(event.to_owned());
            }
            installed.command = installed.command.or(command.map(str::to_owned));
        }
        Ok(installed)
    }

    fn can_wait(&self, event: &str) -> bool {
        self.holding.contains(&event) || self.waiting.contains(&event)
    }

    fn wanted_seconds(&self, event: &str) -> u64 {
        match event {
            _ if self.can_wait(event) => self.longest_seconds,
            "SessionEnd" => self.exit_seconds,
            _ => Self::USUAL.exit_seconds,
        }
    }

    fn wanted_hook(
        &self,
        registration: &Registration<'_>,
        event: &str,
    ) -> Vec<(&'static str, Value)> {
        let timeout = json!(self.wanted_seconds(event) * self.units_per_second);
        let mut fields = vec![
            ("type", json!("command")),
            ("command", json!(registration.command)),
            ("timeout", timeout),
        ];
        if self.can_wait(event) {
            fields.extend(self.status_field.map(|field| (field, json!(STATUS_MESSAGE))));
        }
        if registration.fails_closed && self.holding.contains(&event) {
            fields.extend(self.failure_field.map(|field| (field, json!("block"))));
        }
        fields
    }

    fn wanted_hooks(
        &self,
        registration: &Registration<'_>,
        event: &str,
    ) -> Vec<Vec<(&'static str, Value)>> {
        let mut hooks = vec![self.wanted_hook(registration, event)];
        if self.waking.contains(&event) {
            hooks.push(vec![
                ("type", json!("command")),
                ("command", json!(format!("{} --background", registration.command))),
                ("timeout", json!(self.longest_seconds * self.units_per_second)),
                // A version that knows only the first must not wait for it either.
                ("async", json!(true)),
                ("asyncRewake", json!(true)),
            ]);
        }
        hooks
    }

    pub fn register(
        &self,
        text: &str,
        registration: Option<&Registration<'_>>,
    ) -> Result<String, SettingsFault> {
        let root = parse(text)?;
        let current = root.to_serde_value().unwrap_or_default();
        let is_as_wanted = |registration, event| {
            let wanted: Vec<_> =
                self.wanted_hooks(registration, event).into_iter().map(Value::from_iter).collect();
            self.our_hooks(&current, event).eq(&wanted)
        };
        if registration.is_some_and(|registration| {
            self.events().all(|event| is_as_wanted(registration, event))
        }) {
            return Ok(text.to_owned());
        }
        self.remove_ours(&root);
        if let Some(registration) = registration {
            self.add_ours(&root, registration)
                .map_err(|cause| (text.find(&format!("\"{}\"", self.key)).unwrap_or(0), cause))?;
        }
        let mark = &text[..text.len() - without_bom(text.as_bytes()).len()];
        Ok(format!("{mark}{root}"))
    }

    fn add_ours(&self, root: &CstRootNode, registration: &Registration<'_>) -> Result<(), String> {
        let settings = root.object_value_or_create().ok_or("the settings are not a JSON object")?;
        if self.shape == Shape::Flat && settings.get("version").is_none() {
            settings.append("version", CstInputValue::Number("1".into()));
        }
        let hooks = match properties_named(&settings, self.key).pop() {
            Some(property) => property.object_value(),
            None => settings.object_value_or_create(self.key),
        };
        let hooks = hooks.ok_or(format!("`{}` is not an object", self.key))?;
        for event in self.events() {
            let field = |(name, value): (&str, Value)| match value {
                Value::String(text) => (name.to_owned(), CstInputValue::String(text)),
                Value::Bool(is_on) => (name.to_owned(), CstInputValue::Bool(is_on)),
                number => (name.to_owned(), CstInputValue::Number(number.to_string())),
            };
            let list = match properties_named(&hooks, event).pop() {
                Some(property) => property.array_value(),
                None => hooks.array_value_or_create(event),
            };
            let list = list.ok_or(format!("`{}.{event}` is not a list", self.key))?;
            for fields in self.wanted_hooks(registration, event) {
                let hook = CstInputValue::Object(fields.into_iter().map(field).collect());
                if !self.is_grouped(event) {
                    list.append(hook);
                    continue;
                }
                let mut group = vec![("hooks".to_owned(), CstInputValue::Array(vec![hook]))];
                if self.shape == Shape::GroupedForTools {
                    group.insert(0, ("matcher".to_owned(), CstInputValue::String("*".into())));
                }
                list.append(CstInputValue::Object(group));
            }
        }
        Ok(())
    }

    /// Removes our hooks, and whatever held nothing else.
    fn remove_ours(&self, root: &CstRootNode) {
        let Some(settings) = root.object_value() else { return };
        for table in properties_named(&settings, self.key) {
            let Some(events) = table.object_value() else { continue };
            let mut has_emptied = false;
            for event in events.properties() {
                if event.array_value().is_some_and(|list| self.empty_of_ours(&list)) {
                    event.remove();
                    has_emptied = true;
                }
            }
            if has_emptied && events.properties().is_empty() {
                table.remove();
            }
        }
    }

    /// Takes our hooks out of a list of hooks or of groups. Returns whether that was all that it held.
    fn empty_of_ours(&self, list: &CstArray) -> bool {
        let mut has_removed = false;
        for item in list.elements() {
            let is_ours = match item.as_object().and_then(|group| group.array_value("hooks")) {
                Some(hooks) => self.empty_of_ours(&hooks),
                None => item.to_serde_value().is_some_and(|hook| self.is_ours(&hook)),
            };
            if is_ours {
                CstNode::remove(item);
                has_removed = true;
            }
        }
        has_removed && list.elements().is_empty()
    }
}
