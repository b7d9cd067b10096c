//! OpenCode's own telemetry.

use super::message::ending_of_output;
use crate::sources::kit::json::Loose;
use crate::sources::kit::telemetry::conventions::{self, Role};
use crate::sources::kit::telemetry::{Item, Mapping};
use crate::sources::kit::thread::{Ending, FINISHED, Writer};

pub const MAPPING: Mapping = Mapping {
    service: "opencode",
    prefix: "opencode.",
    write,
    introduction: |id, cwd| super::introduction(super::NAME, id, cwd),
};

fn write(item: &Item, out: &mut Writer<'_>) {
    // A request that offers no tools names the session, and is not in its history.
    let is_aside = item.attributes.get("ai.prompt.messages").is_some()
        && item.attributes.get("ai.prompt.tools").is_none();
    if item.is_span && !is_aside {
        conventions::write_work(item, out, |result| {
            ending_of_output(&result.clone().decoded()) != Ending::Succeeded
        });
        if conventions::role(item) == Role::Model
            && item.text("ai.response.finishReason") == Some("stop")
        {
            out.end_turn(FINISHED);
        }
    }
}
