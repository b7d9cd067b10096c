//! What the user set at one scope, and its stored and TOML forms.

use std::collections::BTreeMap;

use serde_json::{Map, Value as Json};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::{Group, Preset, Section, Setting, ToolRules, Value};
use crate::model::text::{suggestion, toml_fault};

const PRESET_KEY: &str = "preset";
const SECTIONS_KEY: &str = "limits";
const RAISED_KEY: &str = "raised_from";
const CHECK_KEY: &str = "verify";
const LONGEST_COMMAND: usize = 4000;

/// What one layer says of the check.
#[derive(Clone, Debug, PartialEq)]
pub enum CheckSetting {
    Off,
    Command(String),
}

impl CheckSetting {
    pub fn read(typed: &str) -> Result<Self, String> {
        let line = typed.trim().replace("\r\n", "\n");
        match line.to_lowercase().as_str() {
            "off" | "none" | "null" => Ok(Self::Off),
            "" => Err(format!(
                "{CHECK_KEY} is empty; give a shell line such as \"cargo test\", or off"
            )),
            _ if line.len() > LONGEST_COMMAND || line.contains('\0') => Err(format!(
                "{CHECK_KEY} takes a shell line of up to {LONGEST_COMMAND} bytes; put more in a script"
            )),
            _ => Ok(Self::Command(line)),
        }
    }

    pub fn command(&self) -> Option<&str> {
        match self {
            Self::Off => None,
            Self::Command(command) => Some(command),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Layer {
    pub preset: Option<Preset>,
    pub values: BTreeMap<Setting, Value>,
    /// For a limit that approvals raised, what it was before the first of them.
    pub raised_from: BTreeMap<Setting, f64>,
    pub sections: Vec<Section>,
    pub rules: ToolRules,
    pub verify: Option<CheckSetting>,
}

/// A fault in a policy file.
#[derive(Debug)]
pub struct FileFault {
    pub offset: usize,
    pub cause: String,
}

impl Layer {
    pub fn is_empty(&self) -> bool {
        self.preset.is_none()
            && self.values.is_empty()
            && self.sections.is_empty()
            && self.rules.is_empty()
            && self.verify.is_none()
    }

    /// Applies the user's `edit`. Choosing a preset starts the layer afresh.
    pub fn merge(&mut self, edit: &Self) {
        if edit.preset.is_some() {
            *self = Self { preset: edit.preset, ..Self::default() };
        }
        self.rules.merge(&edit.rules);
        if edit.verify.is_some() {
            self.verify.clone_from(&edit.verify);
        }
        for (setting, value) in &edit.values {
            self.values.insert(*setting, *value);
            self.raised_from.remove(setting);
        }
        for section in edit.sections.iter() {
            self.values_for(&section.group).extend(&section.values);
        }
    }

    /// What is set for exactly this group, which may be every session.
    pub fn values_for(&mut self, group: &Group) -> &mut BTreeMap<Setting, Value> {
        if *group == Group::default() {
            return &mut self.values;
        }
        let at =
            self.sections.iter().position(|section| section.group == *group).unwrap_or_else(|| {
                self.sections.push(Section { group: group.clone(), ..Section::default() });
                self.sections.len() - 1
            });
        &mut self.sections[at].values
    }

    /// `max_cost_usd $5.00, action pause`.
    pub fn describe(&self) -> String {
        let preset = self.preset.map(|preset| format!("preset {preset}"));
        let check = self.verify.as_ref().map(|setting| match setting {
            CheckSetting::Off => format!("{CHECK_KEY} off"),
            CheckSetting::Command(command) => format!("{CHECK_KEY} `{command}`"),
        });
        let show = |(setting, value): (&Setting, &Value)| {
            format!("{} {}", setting.name(), setting.unit().show(*value))
        };
        let sections = self.sections.iter().flat_map(|section| {
            section
                .values
                .iter()
                .map(|value| format!("{} ({})", show(value), section.group.describe()))
        });
        preset
            .into_iter()
            .chain(self.values.iter().map(show))
            .chain(check)
            .chain(sections)
            .chain(self.rules.describe())
            .collect::<Vec<_>>()
            .join(", ")
    }

    /// The text of a policy file that reads back as this layer.
    pub fn to_toml(&self) -> String {
        let lines = |fields: Map<String, Json>| -> String {
            let line = |(key, value): (String, Json)| match value {
                Json::Null => format!("{key} = \"off\"\n"),
                Json::String(text) => format!("{key} = {}\n", toml::Value::String(text)),
                value => format!("{key} = {value}\n"),
            };
            fields.into_iter().map(line).collect()
        };
        let preset =
            self.preset.map(|preset| format!("{PRESET_KEY} = \"{preset}\"\n")).unwrap_or_default();
        let sections = self
            .sections
            .iter()
            .map(|it| format!("\n[[{SECTIONS_KEY}]]\n{}", lines(section_fields(it))));
        preset
            + &lines(fields(&self.values).into_iter().chain(self.texts()).collect())
            + &sections.collect::<String>()
    }

    /// The check and the tool rules.
    fn texts(&self) -> impl Iterator<Item = (String, Json)> {
        let check =
            self.verify.as_ref().map(|setting| (CHECK_KEY.to_owned(), setting.command().into()));
        let lists = serde_json::json!(self.rules);
        ToolRules::KEYS
            .into_iter()
            .map(move |key| (key.to_owned(), lists[key].clone()))
            .filter(|(_, list)| list[0].is_string())
            .chain(check)
    }

    pub fn to_json(&self) -> Json {
        let mut fields = fields(&self.values);
        if !self.sections.is_empty() {
            fields.insert(SECTIONS_KEY.into(), self.sections.iter().map(section_fields).collect());
        }
        if let Some(preset) = self.preset {
            fields.insert(PRESET_KEY.into(), preset.as_str().into());
        }
        if !self.raised_from.is_empty() {
            let raised = self.raised_from.iter().map(|(setting, from)| (setting.name(), *from));
            fields.insert(RAISED_KEY.into(), raised.collect());
        }
        fields.extend(self.texts());
        Json::Object(fields)
    }

    pub fn from_json(json: &Json) -> Result<Self, String> {
        let mut layer = Self::default();
        for (key, value) in json.as_object().ok_or("expected an object")? {
            match value {
                Json::Object(raised) if key == RAISED_KEY => {
                    for (name, from) in raised {
                        layer
                            .raised_from
                            .insert(Setting::named(name)?, from.as_f64().unwrap_or_default());
                    }
                }
                Json::Array(sections) if key == SECTIONS_KEY => {
                    for fields in sections.iter().filter_map(Json::as_object) {
                        let mut section = Section::default();
                        fields.iter().try_for_each(|(key, value)| {
                            set_in(&mut section, key, &spelled(value))
                        })?;
                        layer.sections.push(section);
                    }
                }
                Json::Null | Json::Bool(false) if key == CHECK_KEY => {
                    layer.verify = Some(CheckSetting::Off)
                }
                other if key == CHECK_KEY && !other.is_string() => {
                    return Err(format!("{CHECK_KEY} takes one shell line"));
                }
                Json::Array(items) => {
                    items.iter().try_for_each(|item| layer.set(key, &spelled(item)))?
                }
                other => layer.set(key, &spelled(other))?,
            }
        }
        Ok(layer)
    }

    /// Reads a policy file: the settings by name, at the top or under `[policy]`, and `[[limits]]` sections.
    pub fn from_toml(text: &str) -> Result<Self, FileFault> {
        let fault = |error: toml::de::Error| FileFault {
            offset: error.span().map_or(0, |span| span.start),
            cause: toml_fault(&error).to_owned(),
        };
        let table = DeTable::parse(text).map_err(fault)?;
        let mut layer = Self::default();
        layer.set_all(table.get_ref(), text)?;
        Ok(layer)
    }

    fn set_all(&mut self, table: &DeTable<'_>, source: &str) -> Result<(), FileFault> {
        for (key, value) in table {
            let name = key.get_ref();
            let fault = |cause| FileFault { offset: key.span().start, cause };
            match value.get_ref() {
                DeValue::Table(inner) if name.eq_ignore_ascii_case("policy") => {
                    self.set_all(inner, source)?
                }
                DeValue::Array(items) if name.eq_ignore_ascii_case(SECTIONS_KEY) => {
                    items.iter().try_for_each(|item| self.add_section(item, source))?;
                }
                DeValue::Array(items) if ToolRules::KEYS.contains(&&*name.to_lowercase()) => {
                    items
                        .iter()
                        .try_for_each(|item| self.set(name, typed(item, source)))
                        .map_err(fault)?;
                }
                DeValue::Boolean(false) if name.eq_ignore_ascii_case(CHECK_KEY) => {
                    self.verify = Some(CheckSetting::Off);
                }
                other if name.eq_ignore_ascii_case(CHECK_KEY) && other.as_str().is_none() => {
                    return Err(fault(format!(
                        "{CHECK_KEY} takes one shell line in quotes, such as \"cargo test\""
                    )));
                }
                DeValue::Table(_) | DeValue::Array(_) => {
                    return Err(fault(format!(
                        "`{name}` is no section; write [policy] or [[{SECTIONS_KEY}]]"
                    )));
                }
                _ => self.set(name, typed(value, source)).map_err(fault)?,
            }
        }
        Ok(())
    }

    fn add_section(&mut self, item: &Spanned<DeValue<'_>>, source: &str) -> Result<(), FileFault> {
        let mut section = Section::default();
        for (key, value) in item.get_ref().as_table().into_iter().flatten() {
            set_in(&mut section, key.get_ref(), typed(value, source))
                .map_err(|cause| FileFault { offset: key.span().start, cause })?;
        }
        if section.group == Group::default() {
            let cause = format!(
                "[[{SECTIONS_KEY}]] needs an `agent`, a `model` or a `project` to say whose they are"
            );
            return Err(FileFault { offset: item.span().start, cause });
        }
        self.values_for(&section.group).extend(section.values);
        Ok(())
    }

    fn set(&mut self, name: &str, typed: &str) -> Result<(), String> {
        if name.eq_ignore_ascii_case(PRESET_KEY) {
            self.preset = Some(Preset::read(typed)?);
            return Ok(());
        }
        if name.eq_ignore_ascii_case(CHECK_KEY) {
            self.verify = Some(CheckSetting::read(typed)?);
            return Ok(());
        }
        if ToolRules::KEYS.contains(&&*name.to_lowercase()) {
            return self.rules.add(&name.to_lowercase(), typed);
        }
        set_value(&mut self.values, name, typed)
    }
}

fn set_value(values: &mut BTreeMap<Setting, Value>, name: &str, typed: &str) -> Result<(), String> {
    let setting = Setting::named(name)?;
    let value =
        setting.unit().read(typed).map_err(|cause| format!("{}: {cause}", setting.name()))?;
    match values.insert(setting, value) {
        Some(earlier) if earlier != value => {
            Err(format!("{} is set twice; keep one", setting.name()))
        }
        _ => Ok(()),
    }
}

fn set_in(section: &mut Section, name: &str, typed: &str) -> Result<(), String> {
    let Some(part) = section.group.part_mut(name) else {
        return set_value(&mut section.values, name, typed)
            .map_err(|cause| cause + &suggestion(name, Group::KEYS));
    };
    if typed.trim().is_empty() {
        return Err(format!("`{name}` is empty; name one, or leave the line out"));
    }
    *part = Some(typed.trim().to_owned());
    Ok(())
}

fn typed<'a>(value: &'a Spanned<DeValue<'_>>, source: &'a str) -> &'a str {
    value.get_ref().as_str().or(source.get(value.span())).unwrap_or_default()
}

fn spelled(value: &Json) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

fn fields(values: &BTreeMap<Setting, Value>) -> Map<String, Json> {
    values
        .iter()
        .map(|(setting, value)| (setting.name().into(), serde_json::json!(value)))
        .collect()
}

fn section_fields(section: &Section) -> Map<String, Json> {
    section
        .group
        .parts()
        .map(|(key, part)| (key.into(), part.into()))
        .chain(fields(&section.values))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_as_typed_equals_a_clean_one_and_survives_storage() {
        let clean = Layer::from_toml(
            "max_total_tokens = 50000\nmax_cost_usd = \"off\"\naction = \"pause\"",
        )
        .unwrap();
        let typed = "\u{feff}[policy]\r\n\r\nMax-Total-Tokens = 50_000 # cap\r\nmax_cost_usd = false\r\naction = 'Pause'\r\n";
        assert_eq!(Layer::from_toml(typed).unwrap(), clean);
        assert_eq!(Layer::from_json(&clean.to_json()).unwrap(), clean);
    }

    #[test]
    fn a_misspelt_key_gets_its_place_and_a_suggestion() {
        let fault = Layer::from_toml("enabled = true\nmax_cost = 5").unwrap_err();
        assert_eq!(fault.offset, 15);
        assert!(fault.cause.ends_with("did you mean `max_cost_usd`?"), "{}", fault.cause);
    }
}
