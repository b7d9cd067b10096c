//! Getting events into the record, and answers out of it.

mod bad_input;
mod claude;
mod native;
mod properties;
