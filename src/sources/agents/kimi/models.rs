//! Finds the model behind an alias, for versions that log no requests. Those name it only after the usage, as a step ends.

use std::ops::ControlFlow;
use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::config::{self, Alias};
use crate::model::event::Timestamp;
use crate::sources::kit::files::scan;
use crate::sources::kit::json::{self, Loose};

/// A record this young is of a turn that still runs, so the config file is still as it was.
const FRESH: Duration = Duration::from_secs(30);

/// Nothing here is saved: each reader looks again.
#[derive(Default, Serialize, Deserialize)]
pub struct Models {
    #[serde(skip)]
    configured: Option<(String, Alias)>,
    /// The end of each step and turn, with the model that it names.
    #[serde(skip)]
    ends: Option<Vec<(Timestamp, Option<String>)>>,
}

impl Models {
    pub fn configured(&mut self, log: &Path, alias: &str) -> Alias {
        self.configured.take_if(|(known, _)| known != alias);
        self.configured
            .get_or_insert_with(|| (alias.to_owned(), config::alias(log, alias)))
            .1
            .clone()
    }

    /// The config file may have changed since an earlier turn, so that turn's own word comes first.
    pub fn meant_by(&mut self, log: &Path, alias: &str, at: Timestamp) -> Option<String> {
        let configured = self.configured(log, alias).model;
        if configured.is_some() && at >= (std::time::SystemTime::now() - FRESH).into() {
            return configured;
        }
        let ends = self.ends.get_or_insert_with(|| ends_in(log));
        let (earlier, later) = ends.split_at(ends.partition_point(|(ended, _)| *ended < at));
        let named = |end: Option<&(Timestamp, Option<String>)>| end?.1.clone();
        named(later.first()).or(configured).or_else(|| named(earlier.last()))
    }
}

fn ends_in(log: &Path) -> Vec<(Timestamp, Option<String>)> {
    let mut ends = Vec::new();
    scan(log, &["\"step.end\"", "\"turn.ended\""], |line| {
        let record = json::object(line).unwrap_or_default();
        let of_step = if record["event"]["type"] == "step.end" {
            record["event"]["model"].owned()
        } else {
            None
        };
        if of_step.is_some() || record["type"] == "turn.ended" {
            let model = of_step.or(record["replyModel"]["model"].owned());
            ends.extend(record["time"].time().map(|at| (at, model)));
        }
        ControlFlow::Continue(())
    });
    ends
}
