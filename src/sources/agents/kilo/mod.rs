//! Kilo CLI, which is built on OpenCode and has its database, its tools and its plugins.

use super::opencode::{BuiltOnOpenCode, Product};

pub struct Kilo;

pub const KILO: BuiltOnOpenCode<Kilo> = BuiltOnOpenCode(Kilo);

impl Product for Kilo {
    const NAME: &str = "kilo";
    const TITLE: &str = "Kilo CLI";
    const VARIABLES: &[&str] = &["KILO_DB", "XDG_DATA_HOME", "XDG_CONFIG_HOME"];
}
