//! The optional settings file, and where `sb`'s own files are.

mod calendar;
pub mod interfaces;
mod paths;
pub mod repository_policy;
mod typed;

use std::collections::BTreeMap;

use serde::Deserialize;

pub use calendar::{Calendar, End};
pub use paths::Paths;
pub use typed::{parse_toml, read_toml};

use crate::error::{Error, Result};
pub use crate::model::health::gate::OnError;
use crate::model::pricing::Rates;
use crate::os::system::read_text;

impl OnError {
    /// Reads its own line alone, since the fault may be that the rest of the file does not parse.
    pub fn in_file(paths: &Paths) -> Option<Self> {
        let bytes = std::fs::read(&paths.config_file).ok()?;
        let text = crate::os::system::decode(&bytes);
        text.lines().find_map(|line| parse_toml::<Config>(&paths.config_file, line).ok()?.on_error)
    }
}

#[derive(Clone, Debug, Default, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub theme: Option<String>,
    /// Draw with ASCII alone.
    pub ascii: bool,
    /// The cockpit takes clicks and the wheel, which keeps the terminal from selecting text.
    pub mouse: bool,
    /// Unless it is set, only a session under a limit or rule of the user's own is stopped.
    pub on_error: Option<OnError>,
    /// Whether a checkpoint takes a git snapshot. It does unless this is false.
    pub snapshots: Option<bool>,
    /// When false, no prompt, reply, tool input or result is stored.
    pub store_bodies: Option<bool>,
    pub alerts: Alerts,
    pub api: interfaces::Api,
    pub exporter: interfaces::Exporter,
    pub prices: BTreeMap<String, Rates>,
    pub commands: Vec<OwnCommand>,
}

/// A tool of the user's that the cockpit opens in a session's folder.
#[derive(Clone, Debug, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct OwnCommand {
    /// It is pressed after the key that lists the tools.
    pub key: char,
    /// A shell line.
    pub run: String,
    pub name: Option<String>,
}

impl OwnCommand {
    pub fn label(&self) -> &str {
        self.name.as_deref().unwrap_or(&self.run)
    }
}

#[derive(Clone, Debug, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Alerts {
    pub bell: bool,
    pub desktop: bool,
    /// Whether a turn that has ended, and that nobody answers, is told too.
    pub finished_turns: bool,
    /// A shell line, which is given the event as JSON on its standard input.
    pub command: Option<String>,
    /// An address to which the same is posted.
    pub webhook: Option<String>,
    /// The address of an ntfy topic. Whoever can read it can decide.
    pub ntfy: Option<String>,
    /// An access token that can read and write that topic.
    pub ntfy_token: Option<String>,
}

impl Alerts {
    /// For agents that are only scripts.
    pub const NONE: Self = Self {
        bell: false,
        desktop: false,
        finished_turns: false,
        command: None,
        webhook: None,
        ntfy: None,
        ntfy_token: None,
    };
}

impl Default for Alerts {
    fn default() -> Self {
        Self { bell: true, desktop: true, finished_turns: true, ..Self::NONE }
    }
}

impl Config {
    /// A snapshot holds files as they are, so a user who stores no words gets none.
    pub fn takes_snapshots(&self) -> bool {
        self.snapshots != Some(false) && self.store_bodies != Some(false)
    }

    pub fn load(paths: &Paths) -> Result<Self> {
        let path = &paths.config_file;
        let text = match read_text(path)? {
            Some(text) => text,
            None if paths.is_config_named => {
                return Err(Error::Invalid(format!(
                    "{}: no such config file; create it, or leave it unnamed",
                    path.display()
                )));
            }
            None => return Ok(Self::default()),
        };
        let config: Self = parse_toml(path, &text)?;
        for (model, rates) in &config.prices {
            let optional =
                [rates.cache_read, rates.cache_write, rates.cache_write_1h, rates.web_search];
            if !optional
                .into_iter()
                .flatten()
                .chain([rates.input, rates.output])
                .all(|rate| (0.0..1e9).contains(&rate))
            {
                let cause = format!("the prices of {model} must be dollars from 0 up");
                return Err(Error::in_text(
                    path,
                    &text,
                    text.find(model.as_str()).unwrap_or(0),
                    &cause,
                ));
            }
        }
        Ok(config)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_manual_has_every_key() {
        let schema = schemars::schema_for!(super::Config).to_value();
        let keys = |object: &serde_json::Value| {
            Vec::from_iter(object["properties"].as_object().unwrap().keys().cloned())
        };
        let alerts =
            keys(&schema["$defs"]["Alerts"]).into_iter().map(|key| format!("alerts.{key}"));
        for key in keys(&schema).into_iter().filter(|key| key != "alerts").chain(alerts) {
            assert!(
                include_str!("../../docs/configuration.md").contains(&format!("| `{key}` |")),
                "{key}"
            );
        }
    }
}
