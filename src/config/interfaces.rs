//! The settings of the API and of the exporter.

use std::collections::BTreeMap;

use serde::Deserialize;

#[derive(Clone, Debug, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Api {
    /// An address and a port.
    pub listen: String,
    /// Whether the daemon serves the API too.
    pub in_daemon: bool,
    /// Names by which it may be asked for, besides `localhost`.
    pub hosts: Vec<String>,
    /// Web pages that may call it, like `http://localhost:3000`.
    pub origins: Vec<String>,
}

impl Default for Api {
    fn default() -> Self {
        Self {
            listen: "127.0.0.1:8765".into(),
            in_daemon: false,
            hosts: Vec::new(),
            origins: Vec::new(),
        }
    }
}

#[derive(Clone, Debug, Default, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Exporter {
    /// An OTLP/HTTP address, like `http://localhost:4318`. Without one, nothing is sent.
    pub endpoint: Option<String>,
    pub headers: BTreeMap<String, String>,
    /// Whether prompts, replies, tool input and results, and reasons are sent too.
    pub bodies: bool,
}
