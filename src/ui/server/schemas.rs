//! The JSON Schemas that `sb schema` prints.

use schemars::generate::SchemaSettings;
use schemars::schema_for;
use serde_json::Value;

use crate::config::Config;
use crate::model::event::{Envelope, Event};
use crate::model::health::Snapshot;
use crate::model::policy::Layer;

pub const NAMES: [&str; 6] = ["event", "envelope", "snapshot", "policy", "config", "openapi"];

pub fn named(name: &str) -> Option<Value> {
    let of_output = || SchemaSettings::draft2020_12().for_serialize().into_generator();
    Some(match name {
        "event" => schema_for!(Event).to_value(),
        "envelope" => schema_for!(Envelope).to_value(),
        "snapshot" => of_output().into_root_schema_for::<Snapshot>().to_value(),
        "policy" => schema_for!(Layer).to_value(),
        "config" => schema_for!(Config).to_value(),
        "openapi" => super::all_routes().document(),
        _ => return None,
    })
}
