//! Holding agents, and deciding for them.

mod across_sessions;
mod checkpoints;
mod claude_hook;
mod crashes;
mod daemon;
mod gate;
mod install;
mod other_hooks;
mod real_agents;
mod run;
mod secondbrain;
mod tool_rules;
