//! Use cases that answer questions. Every front end gets the same typed values from here.

mod approvals;
mod changes;
mod doctor;
mod events;
mod glance;
mod pages;
mod policy;
mod roster;
mod search;
mod sessions;
mod story;
mod tools;
mod traces;
mod trend;
mod usage;
mod waterfall;

pub use approvals::{RequestView, find_request, requests};
pub use changes::{Gist, Lookout};
pub use doctor::{Checkup, Finding, Level, doctor};
pub use events::{Stretch, events, failures, is_failure, stretch, whole_event};
pub use glance::{Glance, glance};
pub use pages::{Page, PageRequest};
pub use policy::{Checked, PlacedRule, PolicyView, check_line, policy};
pub use roster::Roster;
pub use search::{Found, Hit, Search, search};
pub use sessions::{description, exact_session, health, health_at, sessions_like};
pub use story::{Account, Item, Story, story};
pub use tools::{Pairing, ToolUse, pair, recent_tool_calls, tool_calls};
pub use traces::{Trace, TraceLine, find_trace, line_of, traces};
pub use trend::{Pace, Trend, trend};
pub use usage::{Figures, Grouping, UsageQuery, UsageReport, usage};
pub use waterfall::{Step, StepKind, Turn, waterfall};

use crate::config::Calendar;
