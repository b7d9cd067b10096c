//! The commands that judge history, and the ATIF runs that they are judged on.

mod agreement;
mod atif;
mod autotune;
mod eval;
mod improve;
mod outcomes;
mod runs;
mod secondbrain;
mod simulate;
