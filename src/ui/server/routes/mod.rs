//! The routes, a file to a subject. Their names and keys are SecondBrain's where it has them.

mod agent;
mod approvals;
pub mod otlp;
mod policy;
mod quality;
pub mod sessions;
mod steer;
mod traces;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

pub use agent::MOST_GATES;

use super::refusal::{Refusal, Reply};
use super::table::{Call, Nothing, OPEN_PATHS, RouteTable, respond};
use crate::app::door::Place;
use crate::app::inspect::PageRequest;

const LONGEST_PAGE: usize = 500;

pub fn table() -> RouteTable {
    let mut table = RouteTable::new();
    for path in OPEN_PATHS {
        let operation = json!({"responses": {"200": table.answer::<Liveness>("application/json")}});
        let alive = |_: Call<Nothing>| async { Ok(respond(Liveness { status: "ok", ok: true })) };
        table.add(axum::http::Method::GET, path, "Whether the server is up", operation, alive);
    }
    table.get("/version", "What is serving", |_, _, Nothing {}| {
        Ok(Version { service: "sb-serve", version: env!("CARGO_PKG_VERSION") })
    });
    let subjects = [
        sessions::add,
        steer::add,
        agent::add,
        otlp::add,
        approvals::add,
        policy::add,
        traces::add,
        quality::add,
    ];
    for add in subjects {
        add(&mut table);
    }
    table
}

#[derive(Serialize, JsonSchema)]
struct Liveness {
    status: &'static str,
    ok: bool,
}

#[derive(Serialize, JsonSchema)]
struct Version {
    service: &'static str,
    version: &'static str,
}

/// The query of a list.
#[derive(Deserialize, JsonSchema)]
struct Listing {
    /// Only those with this status.
    status: Option<String>,
    /// At most 500.
    limit: Option<usize>,
    /// The `next_cursor` of the page before.
    cursor: Option<String>,
}

impl Listing {
    fn page(&self) -> Reply<PageRequest> {
        page(self.limit, self.cursor.as_deref())
    }

    /// None for any.
    fn status<T>(&self, read: fn(&str) -> Option<T>, choices: String) -> Reply<Option<T>> {
        let given = self.status.as_deref().filter(|word| !matches!(*word, "" | "all"));
        given
            .map(|word| {
                read(word).ok_or_else(|| Refusal::bad(format!("`status` is one of {choices}")))
            })
            .transpose()
    }
}

fn page(limit: Option<usize>, cursor: Option<&str>) -> Reply<PageRequest> {
    let after = cursor
        .filter(|cursor| !cursor.is_empty())
        .map(|cursor| Place::try_from(cursor.to_owned()))
        .transpose()?;
    Ok(PageRequest { after, limit: limit.unwrap_or(100).clamp(1, LONGEST_PAGE) })
}
