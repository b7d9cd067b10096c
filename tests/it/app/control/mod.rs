//! Holding agents, and deciding for them.

macro_rules! for_each_agent {
    ($($case:ident: $($agent:ident)*;)*) => {$(
        mod $case {
            $(#[test]
            #[ignore = "needs the real agent"]
            fn $agent() {
                super::$case(stringify!($agent));
            })*
        }
    )*};
}

mod accounts;
mod across_sessions;
mod alarms;
pub mod checkpoints;
mod claude_hook;
mod crashes;
mod daemon;
mod finishing;
mod gate;
mod install;
mod kept_policies;
mod limits_act;
mod other_hooks;
mod phone;
mod projects;
mod prompts;
mod real_agents;
mod real_prompts;
pub mod real_runs;
mod real_steering;
pub mod run;
mod run_agents;
mod secondbrain;
mod stops_and_faults;
mod tool_rules;
