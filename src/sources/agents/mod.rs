//! The registry of agents. All that is particular to one stays in its folder.

mod claude;
mod cline;
mod codex;
mod copilot;
mod cursor;
mod gemini;
mod goose;
mod kilo;
mod kimi;
mod opencode;
mod pi;
mod qwen;
pub mod secondbrain;
pub mod unknown;

use super::source::Source;

/// Kilo is before OpenCode, whose tables it has. Claude Code is last, because others borrow its keys.
pub const AGENTS: &[&dyn Source] = &[
    &codex::Codex,
    &gemini::Gemini,
    &kilo::KILO,
    &opencode::OPENCODE,
    &copilot::Copilot,
    &qwen::Qwen,
    &pi::Pi,
    &cline::Cline,
    &goose::Goose,
    &kimi::Kimi,
    &cursor::Cursor,
    &secondbrain::SecondBrain,
    &claude::Claude,
];
