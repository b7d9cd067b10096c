//! Answers that span history: search, usage and exports.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Call, Command, Notice, Query};
use crate::app::export::{self, otlp::SpanCounts};
use crate::app::inspect::{self, Filter, GetUsage, SearchResults, UsageReport};
use crate::error::{Error, Result};

/// Looks in as much of history as has been indexed.
#[derive(Clone, Serialize, Deserialize)]
pub struct Search {
    pub filter: Filter,
    /// Only in this session and its subagents.
    pub session: Option<String>,
    pub limit: usize,
}

impl Query for Search {
    type Answer = SearchResults;

    fn answer(self, call: &Call<'_>) -> Result<SearchResults> {
        let session = self.session.map(|typed| call.session(&typed)).transpose()?;
        let search = inspect::SearchQuery {
            filter: &self.filter,
            session,
            limit: self.limit,
            is_wanted: &|| call.is_wanted(),
        };
        inspect::search(call.context()?, &search)
    }
}

impl Query for GetUsage {
    type Answer = UsageReport;

    fn answer(self, call: &Call<'_>) -> Result<UsageReport> {
        inspect::report(call.context()?, &self)
    }
}

/// Tells each native event as a [`Notice::Line`]: of a session and its subagents, or of all.
#[derive(Serialize, Deserialize)]
pub struct ExportEvents(pub Option<String>);

impl Query for ExportEvents {
    type Answer = ();

    fn answer(self, call: &Call<'_>) -> Result<()> {
        let session = self.0.map(|typed| call.session(&typed)).transpose()?;
        export::each_line(call.context()?, session.map(|row| row.key), |line| {
            let json =
                serde_json::to_string(line).map_err(|error| Error::Store(error.to_string()))?;
            call.tell(Notice::Line(json));
            if call.is_wanted() {
                Ok(())
            } else {
                Err(Error::Invalid("the export was cut short".into()))
            }
        })
    }
}

/// A session as an ATIF trajectory.
#[derive(Serialize, Deserialize)]
pub struct ExportTrajectory(pub String);

impl Query for ExportTrajectory {
    type Answer = serde_json::Value;

    fn answer(self, call: &Call<'_>) -> Result<Self::Answer> {
        export::trajectory(call.context()?, call.session(&self.0)?.key)
    }
}

/// Sends what waits for the OTLP back end, and tries through an outage for as long as `timeout`.
#[derive(Serialize, Deserialize)]
pub struct SendSpans {
    pub timeout: Duration,
}

impl Command for SendSpans {
    type Answer = SpanCounts;
    const LOOSENS_CONTROL_AS: &'static [&'static str] = &[];

    fn carry_out(self, call: &Call<'_>) -> Result<SpanCounts> {
        export::otlp::send_waiting(call.context()?, self.timeout, &|fault| {
            call.tell(Notice::Warning(fault))
        })
    }
}
