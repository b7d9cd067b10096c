//! Limits that a layer sets for one agent, model or project: `[[limits]]` in a policy file.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{Setting, Value};

/// Which sessions are meant, or what one session is. A part that is left out fits any.
#[derive(
    Clone,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    schemars::JsonSchema,
)]
pub struct Group {
    pub agent: Option<String>,
    pub model: Option<String>,
    /// A folder, with those below it.
    pub project: Option<String>,
}

impl Group {
    pub const KEYS: [&str; 3] = ["agent", "model", "project"];

    pub fn parts(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let parts = Self::KEYS.into_iter().zip([&self.agent, &self.model, &self.project]);
        parts.filter_map(|(key, part)| Some((key, part.as_deref()?)))
    }

    pub(super) fn part_mut(&mut self, key: &str) -> Option<&mut Option<String>> {
        let mut parts =
            Self::KEYS.into_iter().zip([&mut self.agent, &mut self.model, &mut self.project]);
        parts.find(|(name, _)| name.eq_ignore_ascii_case(key)).map(|(_, part)| part)
    }

    pub fn includes(&self, other: &Self) -> bool {
        let fits =
            |wanted: &Option<String>, given: &Option<String>, test: fn(&str, &str) -> bool| {
                wanted
                    .as_deref()
                    .is_none_or(|wanted| given.as_deref().is_some_and(|given| test(wanted, given)))
            };
        fits(&self.agent, &other.agent, is_same_agent)
            && fits(&self.model, &other.model, crate::model::pricing::is_name_of)
            && fits(&self.project, &other.project, |folder, given| {
                Path::new(given).starts_with(folder)
            })
    }

    /// Rises as the group narrows.
    pub(super) fn narrowness(&self) -> (usize, usize) {
        (self.parts().count(), self.project.as_ref().map_or(0, String::len))
    }

    /// `agent codex, model gpt-5`.
    pub fn describe(&self) -> String {
        let parts: Vec<_> = self.parts().map(|(key, part)| format!("{key} {part}")).collect();
        if parts.is_empty() { "every session".into() } else { parts.join(", ") }
    }
}

/// People write `claude` as `Claude Code`, `claude-code` or `claude_cli` too.
pub fn is_same_agent(one: &str, other: &str) -> bool {
    let bare = |name: &str| {
        let letters = name.to_lowercase().replace([' ', '-', '_'], "");
        let short = ["code", "cli"]
            .iter()
            .find_map(|ending| letters.strip_suffix(ending))
            .map(str::to_owned);
        [short.filter(|short| !short.is_empty()), Some(letters)]
    };
    let [short, whole] = bare(one);
    let [other_short, other_whole] = bare(other);
    whole == other_whole || short == other_whole || whole == other_short
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Section {
    pub group: Group,
    pub values: BTreeMap<Setting, Value>,
}
