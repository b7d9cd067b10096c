//! The one evaluator. Pure: events are folded into a [`State`], and a state, a policy and a
//! time give the verdict and the [`Snapshot`].

mod about;
pub mod allowance;
pub mod blindness;
mod bounds;
mod breach;
mod calls;
mod checked;
mod family;
mod finished;
pub mod flags;
pub mod gate;
mod hold_state;
mod judge;
mod lifecycle;
mod loops;
mod measure;
mod needs;
mod recovery;
mod report;
mod rule;
mod severity;
mod sight;
mod slow_calls;
mod snapshot;
mod spend;
mod state;
mod subject;
mod symptoms;
mod tally;
#[cfg(test)]
mod tests;
mod trace;
mod trail;
mod verdict;
mod verification;
mod waste;
mod work;
mod written;

pub use breach::Breach;
pub use family::Family;
pub use finished::Finished;
pub use flags::{FlagCode, RiskFlag, Severity, flag_codes};
pub use hold_state::HoldState;
pub use judge::{Judge, figures};
pub use lifecycle::Sighting;
pub use needs::{Need, RECENT_MS, Standing};
pub use report::snapshot;
pub use rule::Rule;
pub use snapshot::{Budget, Recovery, Snapshot, Tone};
pub use spend::{Share, Spend, Tokens};
pub use state::{DISMISSED, ENDED_BY_ITS_CALL, STATUS_LINE, State};
pub use trace::{TraceStatus, TraceSummary, fold_with_trace};
pub use trail::Mark;
pub use verdict::verdict;
pub use work::{Changes, CheckStatus};
pub use written::Written;

/// Tags stored folds. Raise it whenever `State` or `TraceSummary`, or how either is folded, changes.
pub const FOLD_VERSION: u64 = 10;

/// Appends to a list that keeps only its newest `limit` items.
fn push_bounded<T>(list: &mut Vec<T>, item: T, limit: usize) {
    if list.len() >= limit {
        list.remove(0);
    }
    list.push(item);
}
