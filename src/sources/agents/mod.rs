//! The registry of agents. All that is particular to one stays in its folder.

mod claude;
mod codex;
mod gemini;
mod opencode;
pub mod secondbrain;

use super::source::Source;

/// Claude Code is last, because others borrow the keys by which its transcripts are recognised.
pub const AGENTS: &[&dyn Source] =
    &[&codex::Codex, &gemini::Gemini, &opencode::OpenCode, &secondbrain::SecondBrain, &claude::Claude];
