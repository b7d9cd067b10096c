//! The registry of agents. All that is particular to one stays in its folder.

mod antigravity;
mod claude;
mod cline;
mod cline_extension;
mod codex;
mod copilot;
mod cursor;
mod gemini;
mod goose;
mod grok;
mod kilo;
mod kimi;
mod opencode;
mod pi;
mod qwen;
mod roo;
pub mod secondbrain;
pub mod unknown;

use super::source::Source;

/// Kilo is before OpenCode, whose tables it has, and Roo before Cline's extension, whose files it has.
/// Claude Code is last, because others borrow its keys.
pub const AGENTS: &[&dyn Source] = &[
    &codex::Codex,
    &gemini::Gemini,
    &kilo::KILO,
    &opencode::OPENCODE,
    &grok::Grok,
    &copilot::Copilot,
    &qwen::Qwen,
    &pi::Pi,
    &cline::Cline,
    &goose::Goose,
    &kimi::Kimi,
    &antigravity::Antigravity,
    &roo::ROO,
    &cline_extension::CLINE_EXTENSION,
    &cursor::Cursor,
    &secondbrain::SecondBrain,
    &claude::Claude,
];
