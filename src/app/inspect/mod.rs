//! Use cases that answer questions. Every front end gets the same typed values from here.

mod allowances;
mod approvals;
mod brief;
mod by_tool;
mod caps;
mod changes;
mod cost;
mod digest;
mod doctor;
mod each_session;
mod events;
mod filter;
mod glance;
mod pages;
mod period;
mod persons_words;
mod policy;
mod roster;
mod search;
mod sessions;
mod story;
mod surroundings;
mod tools;
mod traces;
mod trend;
mod usage;
mod usage_sum;
mod waterfall;

pub use allowances::{Allowance, allowances};
pub use approvals::{RequestView, find_request, requests};
pub use brief::brief;
pub use caps::{CapUse, caps};
pub use changes::{Gist, Lookout};
pub use cost::{Cause, Cost, Miss, Warmth, cost};
pub use digest::{Digest, digest};
pub use doctor::{Checkup, Finding, Level, doctor};
pub use each_session::{Memo, Memos, each_changed_session, each_session};
pub use events::{
    Landmark, Stretch, conversation, events, is_failure, landmarks, put_in_log_order, stretch,
    whole_event,
};
pub use filter::{Filter, Is, project_of};
pub use glance::sum_known;
pub use glance::{Glance, glance};
pub use pages::{Page, PageRequest};
pub use period::{GetSpending, Period, PeriodReport, Saving, Span, add_saving, savings};
pub use policy::{Checked, PlacedRule, PolicyView, check_line, policy};
pub use roster::{Roster, Sort};
pub use search::{Conversation, Hit, SearchQuery, SearchResults, search};
pub use sessions::{exact_session, health, health_at};
pub use story::{Account, Item, Story, speech, story};
pub use tools::{Pairing, ToolUse, pair, recent_tool_calls, tool_calls};
pub use traces::{Trace, TraceLine, find_trace, line_of, traces};
pub use trend::{Pace, Trend, trend};
pub use usage::{Figures, GetUsage, Grouping, UsageQuery, UsageReport, report, usage};
pub use usage_sum::merge_usage;
pub use waterfall::{Step, StepKind, Turn, waterfall};

use crate::config::Calendar;
