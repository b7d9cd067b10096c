//! Holding agents, and deciding for them.

mod across_sessions;
mod alarms;
mod checkpoints;
mod claude_hook;
mod crashes;
mod daemon;
mod gate;
mod install;
mod limits_act;
mod other_hooks;
mod projects;
mod real_agents;
mod review;
mod run;
mod secondbrain;
mod snapshots;
mod stops_and_faults;
mod tool_rules;
