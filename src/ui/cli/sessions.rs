//! `sb sessions`.

use std::os::unix::process::CommandExt;
use std::process::Command;

use clap::{Args, Subcommand};
use color_eyre::Result;
use serde_json::json;

use super::options::Narrowing;
use super::steer::{self, SteerCommand};
use super::{Exit, Globals, Output};
use crate::app::door::*;
use crate::app::inspect::{Filter, Is, Sort};
use crate::config::Calendar;
use crate::model::health::Snapshot;
use crate::model::text::figures::{age, duration};
use crate::model::text::fit;
use crate::model::text::markdown::plain;
use crate::ui::present::{self, UNKNOWN, moment};

const USUAL_ROWS: usize = 50;

#[derive(Subcommand)]
pub enum SessionsCommand {
    /// List sessions, those that need you first (the default)
    #[command(after_help = "Example: sb sessions list --project . --since 7d --sort cost")]
    List(ListArgs),
    /// Reopen a conversation in its own agent: in a new tmux window, or else in this terminal
    #[command(after_help = "Example: sb sessions open tax-rules")]
    Open {
        #[arg(default_value = "last")]
        session: String,
        /// In this terminal, even in tmux
        #[arg(long)]
        here: bool,
        /// Print the command instead, as --json does
        #[arg(long)]
        print: bool,
    },
    /// Give a session a name, which then works wherever its id does. An empty one takes it away
    #[command(after_help = "Example: sb sessions rename last tax-rules")]
    Rename { session: String, name: String },
    /// Take a session off the list of those that need you, until it next does
    #[command(after_help = "Example: sb sessions dismiss last")]
    Dismiss { session: String },
    /// Answer the eight questions about a run
    #[command(after_help = "Example: sb sessions show last")]
    Show {
        #[arg(default_value = "last")]
        session: String,
    },
    /// Explain a session's cost: by kind of token, by what filled its context, and its cache misses
    #[command(after_help = "Example: sb sessions cost last")]
    Cost {
        #[arg(default_value = "last")]
        session: String,
    },
    /// List a session's events
    #[command(after_help = "Example: sb sessions events last --after 120")]
    Events {
        #[arg(default_value = "last")]
        session: String,
        /// Only those after this seq
        #[arg(long, value_name = "SEQ", default_value_t = 0)]
        after: i64,
        /// At most this many
        #[arg(long, value_name = "N")]
        limit: Option<usize>,
    },
    /// List the tool calls of a session and its subagents
    #[command(after_help = "Example: sb sessions tools last")]
    Tools {
        #[arg(default_value = "last")]
        session: String,
    },
    /// Wait until a session needs a person or has ended, and print its health. Exit 3 on the time-out
    #[command(after_help = "Example: sb sessions wait night --timeout 2h")]
    Wait {
        session: String,
        /// Give up after a duration like 30m
        #[arg(long, value_name = "DUR", value_parser = super::health::read_timeout)]
        timeout: Option<std::time::Duration>,
    },
    /// End a session, and start a fresh one on its job with a brief made from the record
    #[command(after_help = "Example: sb sessions handover last --print")]
    Handover(Box<super::handover::HandoverArgs>),
    #[command(flatten)]
    Review(super::review::ReviewCommand),
    #[command(flatten)]
    Worktree(super::worktree::WorktreeCommand),
    #[command(flatten)]
    Steer(SteerCommand),
}

#[derive(Args, Default)]
pub struct ListArgs {
    /// Only those with each of these in their title, project, branch, id, agent or model
    #[arg(value_name = "WORD")]
    words: Vec<String>,
    /// Every session that fits, however many there are
    #[arg(long)]
    all: bool,
    /// How many to list [default: 50]
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    /// Only those in this state, such as held, asks, replied, working or done; waiting is any that needs you
    #[arg(long, value_name = "STATE", value_delimiter = ',', value_parser = Is::read)]
    status: Vec<Is>,
    /// By need, activity, cost or score, over all history [default: need]
    #[arg(long, value_name = "ORDER", value_parser = |word: &str| Sort::from_word(word).ok_or_else(|| format!("expected one of {}", Sort::choices())))]
    sort: Option<Sort>,
    #[command(flatten)]
    narrowing: Narrowing,
}

pub fn run(
    globals: &Globals,
    command: Option<SessionsCommand>,
    output: &mut Output,
) -> Result<Exit> {
    match command.unwrap_or(SessionsCommand::List(ListArgs::default())) {
        SessionsCommand::List(args) => list(globals, args, output),
        SessionsCommand::Open { session, here, print } => {
            let only_prints = print || output.is_json;
            match (Reopen { session, may_use_tmux: !here && !only_prints })
                .through(&globals.caught_up()?)?
            {
                Reopened::InPane(pane) => {
                    output.line(format!("It was open already, in pane {pane}."))?
                }
                Reopened::InWindow => output.line("Opened it in a new tmux window.")?,
                Reopened::ByCaller(launch) if only_prints => {
                    let json = json!({"command": launch.line(), "cwd": launch.folder, "argv": launch.words});
                    return output.either(&json, |output| output.line(launch.line()));
                }
                Reopened::ByCaller(launch) => {
                    let error = Command::new("/bin/sh").args(["-c", &launch.line()]).exec();
                    return Err(crate::Error::file("run", "/bin/sh".as_ref())(error).into());
                }
            }
            Ok(Exit::Success)
        }
        SessionsCommand::Rename { session, name } => {
            let health = globals.caught_up()?.run(Rename { session, name })?;
            let name = health
                .name
                .as_ref()
                .map_or("has no name".into(), |name| format!("is now `{name}`"));
            output.either(&health, |output| {
                output.line(format!("{} {name}.", output.id(&health.session_id)))
            })
        }
        SessionsCommand::Dismiss { session } => {
            let health = globals.caught_up()?.run(Dismiss(session))?;
            output.either(&health, |output| {
                output.line(format!("Dismissed {}.", output.id(&health.session_id)))
            })
        }
        SessionsCommand::Show { session } => {
            show(&globals.caught_up_with_bodies()?, &session, output)
        }
        SessionsCommand::Events { session, after, limit } => {
            events(&globals.caught_up_with_bodies()?, &session, after, limit, output)
        }
        SessionsCommand::Tools { session } => {
            tools(&globals.caught_up_with_bodies()?, &session, output)
        }
        SessionsCommand::Cost { session } => super::cost::run(globals, session, output),
        SessionsCommand::Wait { session, timeout } => {
            super::health::wait(globals, session, timeout, output)
        }
        SessionsCommand::Handover(args) => super::handover::run(globals, *args, output),
        SessionsCommand::Worktree(command) => super::worktree::run(globals, command, output),
        SessionsCommand::Review(command) => super::review::run(globals, command, output),
        SessionsCommand::Steer(command) => steer::run(globals, command, output),
    }
}

fn list(globals: &Globals, args: ListArgs, output: &mut Output) -> Result<Exit> {
    let now = globals.machines()?.setup.now();
    let filter = Filter {
        words: args.words,
        states: args.status,
        ..args.narrowing.filter(Calendar::Local, now)
    };
    let hint = if filter.is_empty() {
        "No sessions yet. Start an agent, or try `sb demo`."
    } else {
        "No session fits."
    };
    let limit = if args.all { None } else { args.limit.or(Some(USUAL_ROWS)) };
    let SessionList { sessions, more, last_words } = globals.gather(
        &ListSessions { filter, sort: args.sort.unwrap_or_default(), limit },
        CatchUp::Events,
        output,
    )?;
    output.list("sessions", &sessions, |output| {
        if sessions.is_empty() && more == 0 {
            return output.line(hint);
        }
        let row = |health: &Snapshot| {
            vec![
                output.id_on(&health.host, &health.session_id),
                health.state.to_string(),
                health.agent.clone(),
                fit(present::project(&health.project), 16).into_owned(),
                fit(health.git_branch.as_deref().unwrap_or_default(), 16).into_owned(),
                present::context_use(health),
                present::session_cost(&health.budget),
                age(now.millis_since(health.last_active_at)),
                fit(&health.title.as_deref().map(plain).unwrap_or_default(), 44).into_owned(),
                fit(&present::doing(health, &last_words), 60).into_owned(),
            ]
        };
        let rows: Vec<_> = sessions.iter().map(row).collect();
        output.table(
            &[
                "SESSION", "STATE", "AGENT", "PROJECT", "BRANCH", "CTX>", "COST>", "AGO>", "TASK",
                "NOW",
            ],
            rows,
        )?;
        if more > 0 {
            output.line(format!("{more} more; --all lists them."))?;
        }
        Ok(())
    })
}

fn show(door: &Door, session: &str, output: &mut Output) -> Result<Exit> {
    let story = door.ask(GetStory(session.into()))?;
    output.either(&story, |output| {
        let health = &story.health;
        output.line(format!(
            "{}  {}  {}",
            health.session_id,
            health.agent,
            health.cwd.as_deref().unwrap_or_default()
        ))?;
        let mut lines = present::review::findings(health);
        lines.extend(present::review::test_changes(&health.test_changes));
        let lead =
            (!lines.is_empty()).then(|| present::Section { heading: "At a glance".into(), lines });
        output.sections(&Vec::from_iter(lead.into_iter().chain(present::story(&story, door.now()))))
    })
}

fn events(
    door: &Door,
    session: &str,
    after: i64,
    limit: Option<usize>,
    output: &mut Output,
) -> Result<Exit> {
    let events = door.ask(GetEvents::After { session: session.into(), after_seq: after, limit })?.0;
    output.list("events", &events, |output| {
        let row = |it: &crate::Envelope| {
            vec![
                it.seq.to_string(),
                moment(it.ts, door.now()),
                it.event.type_name().to_owned(),
                it.event.summary() + if it.event.kind.is_rewound() { " (rewound)" } else { "" },
            ]
        };
        output.table(&["SEQ>", "TIME", "TYPE", "SUMMARY"], events.iter().map(row))
    })
}

fn tools(door: &Door, session: &str, output: &mut Output) -> Result<Exit> {
    let session = door.ask(FindSession(session.into()))?.session_id;
    let calls = door.ask(ListCalls(session.clone()))?;
    output.list("tool_calls", &calls, |output| {
        if calls.is_empty() {
            return output.line("It has made no tool calls.");
        }
        let rows = calls.iter().map(|call| {
            vec![
                call.seq.to_string(),
                moment(call.created_at, door.now()),
                format!("{}{}", if call.session_id == session { "" } else { "↳ " }, call.name),
                format!("{}{}", call.status, if call.is_repeat { ", repeat" } else { "" }),
                call.latency_ms.map_or(UNKNOWN.into(), duration),
                call.target.clone().unwrap_or_default(),
            ]
        });
        output.table(&["SEQ>", "TIME", "TOOL", "STATUS", "TOOK>", "TARGET"], rows)
    })
}
