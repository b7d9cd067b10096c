//! The commands and their arguments.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser, Subcommand};

use super::approvals::ApprovalsCommand;
use super::globals::Globals;
use super::health::HealthArgs;
use super::hooks::{Agent, HooksCommand, agent};
use super::options::duration;
use super::policy::PolicyCommand;
use super::quality::QualityCommand;
use super::search::SearchArgs;
use super::serve::InterfaceCommand;
use super::sessions::SessionsCommand;
use super::supervise::SuperviseCommand;
use super::traces::TracesCommand;
use super::upkeep::UpkeepCommand;
use super::usage::UsageArgs;

const SESSION_NAMES: &str = "\
A SESSION is its id, a unique prefix of that, its name, or `last`.
One on another machine is HOST:SESSION.";

/// Watches AI agents, and holds one that breaches its policy until you decide.
#[derive(Parser)]
#[command(name = "sb", version, after_help = SESSION_NAMES, max_term_width = 100)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub cockpit: TuiArgs,
    #[command(flatten)]
    pub globals: Globals,
}

impl Cli {
    /// The status line's command, read without the cost of building every other one.
    pub fn of_status_line() -> Option<Self> {
        #[derive(Parser)]
        struct StatusLine {
            #[arg(long, allow_hyphen_values = true)]
            beside: Option<String>,
            #[command(flatten)]
            globals: Globals,
        }
        std::env::args_os().nth(1).filter(|word| word == "statusline")?;
        let StatusLine { beside, globals } =
            StatusLine::try_parse_from(std::env::args_os().skip(1)).ok()?;
        Some(Self {
            command: Some(Command::Statusline { beside }),
            cockpit: TuiArgs::default(),
            globals,
        })
    }
}

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Open the cockpit, as `sb` alone does
    #[command(after_help = "Example: sb tui --follow last")]
    Tui(TuiArgs),
    /// Open the cockpit on a throw-away store, with scripted agents
    #[command(after_help = "Example: sb demo")]
    Demo {
        /// default, dark, light, high-contrast, colour-blind, or one of your own
        #[arg(long, value_name = "NAME")]
        theme: Option<String>,
    },
    /// List, inspect, reopen, name, pause and resume sessions
    #[command(after_help = "Example: sb sessions show last")]
    Sessions {
        #[command(subcommand)]
        command: Option<SessionsCommand>,
    },
    /// Show a session's health
    #[command(after_help = "Example: sb health last --check")]
    Health(HealthArgs),
    /// List and decide requests for approval
    #[command(after_help = "Example: sb approvals approve req_3f --max-cost-usd 20")]
    Approvals {
        #[command(subcommand)]
        command: Option<ApprovalsCommand>,
    },
    /// Show or set limits
    #[command(after_help = "Example: sb policy set --default --max-cost-usd 10")]
    Policy {
        #[command(subcommand)]
        command: Option<PolicyCommand>,
    },
    /// Show one turn: its request, context, calls, decisions and end
    #[command(after_help = "Example: sb trace last")]
    Trace {
        /// A trace, or a session for its latest
        id: String,
    },
    /// List turns
    #[command(subcommand, after_help = "Example: sb traces list --session last")]
    Traces(TracesCommand),
    /// Say what happened while you were away, the worst first
    #[command(after_help = "Example: sb digest --since 12h")]
    Digest(super::review::DigestArgs),
    /// Show what was spent: by day, session, model, project, tool and more
    #[command(after_help = "Example: sb usage --by model --since 7d")]
    Usage(UsageArgs),
    /// Find the conversations that hold some words
    #[command(after_help = "Example: sb search 'connection refused'")]
    Search(SearchArgs),
    /// Print one line for tmux or a shell prompt: who needs you, and today's cost
    #[command(after_help = "Example: tmux set -g status-right '#(sb status)'")]
    Status {
        /// Print ASCII alone
        #[arg(long)]
        ascii: bool,
    },
    #[command(flatten)]
    Quality(QualityCommand),
    #[command(flatten)]
    Supervise(SuperviseCommand),
    /// Add or remove the hooks that let sb hold an agent
    #[command(after_help = "Example: sb hooks install claude --max-cost-usd 10")]
    Hooks {
        #[command(subcommand)]
        command: Option<HooksCommand>,
    },
    /// Remove every hook, status line and service that sb has installed. Your history stays
    #[command(after_help = "Example: sb uninstall --yes")]
    Uninstall {
        /// Do not ask
        #[arg(long, short)]
        yes: bool,
    },
    /// Set up alerts on a phone, and try every channel
    #[command(after_help = "Example: sb alerts test")]
    Alerts {
        #[command(subcommand)]
        command: Option<super::alerts::AlertsCommand>,
    },
    /// Show other machines' sessions here, and decide for them
    #[command(after_help = "Example: sb remote add box me@box.example")]
    Remote {
        #[command(subcommand)]
        command: Option<super::remote::RemoteCommand>,
    },
    /// Read history from files or folders, or from wherever the agents keep it
    #[command(after_help = "Example: sb import ~/backup/.claude")]
    Import {
        #[arg(value_name = "PATH")]
        paths: Vec<PathBuf>,
    },
    /// Append native events from stdin, one JSON object a line, and apply the policy
    #[command(
        after_help = "Example: echo '{\"session_id\":\"job\",\"type\":\"heartbeat\"}' | sb emit"
    )]
    Emit,
    /// Wait while a session is held. Exits 0 to go on, 3 to stop
    #[command(after_help = "Example: sb gate job --timeout 10m && make")]
    Gate {
        session: String,
        /// Give up waiting after this long, like 30s or 2h
        #[arg(long, value_name = "DURATION", value_parser = duration)]
        timeout: Option<Duration>,
    },
    /// Answer one call of an agent's hook. The agent runs this, not you
    #[command(after_help = "Example: sb hook claude < call.json")]
    Hook {
        #[arg(value_parser = agent)]
        agent: Agent,
        /// The agent does not wait for this call, which may wake it for a message
        #[arg(long)]
        background: bool,
    },
    /// Store what Claude Code gives its status line, and print a line. The agent runs this, not you
    #[command(after_help = "Example: sb statusline < input.json")]
    Statusline {
        /// Your own status line's command, whose output is shown first
        #[arg(long, value_name = "COMMAND", allow_hyphen_values = true)]
        beside: Option<String>,
    },
    /// Check the logs, prices, hooks and store, and say how to fix them. Exits 3 on an error
    #[command(after_help = "Example: sb doctor")]
    Doctor {
        /// Work out again everything that is derived from the events
        #[arg(long)]
        rebuild: bool,
        /// Check all of the store for damage, even if it is over 200 MB
        #[arg(long)]
        thorough: bool,
    },
    #[command(flatten)]
    Upkeep(UpkeepCommand),
    #[command(flatten)]
    Interface(InterfaceCommand),
    /// Show where sb keeps its files and looks for logs
    #[command(after_help = "Example: sb paths --json")]
    Paths,
}

#[derive(Args, Default, PartialEq)]
pub struct TuiArgs {
    /// Pin this session, and wait for it if it has not started
    #[arg(long, value_name = "SESSION")]
    pub follow: Option<String>,
    /// Watch only: no key decides, pauses or resumes anything
    #[arg(long)]
    pub read_only: bool,
    /// default, dark, light, high-contrast, colour-blind, or one of your own
    #[arg(long, value_name = "NAME")]
    pub theme: Option<String>,
    /// Draw with ASCII alone
    #[arg(long)]
    pub ascii: bool,
    /// Take clicks and the wheel
    #[arg(long)]
    pub mouse: bool,
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    /// Parsing builds only the command that is named.
    fn whole() -> clap::Command {
        let mut sb = super::Cli::command();
        sb.build();
        sb
    }

    #[test]
    fn the_commands_are_consistent_and_each_has_an_example() {
        fn check(command: &clap::Command) {
            assert!(command.get_after_help().is_some(), "{}", command.get_name());
            command.get_subcommands().filter(|it| it.get_name() != "help").for_each(check);
        }
        super::Cli::command().debug_assert();
        check(&whole());
    }

    #[test]
    fn every_command_that_is_said_to_loosen_control_exists() {
        let sb = whole();
        for words in crate::app::loosening_commands() {
            assert!(
                words
                    .split(' ')
                    .try_fold(&sb, |command, word| command.find_subcommand(word))
                    .is_some(),
                "{words}"
            );
        }
    }
}
