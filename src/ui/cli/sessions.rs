//! `sb sessions`.

use clap::Subcommand;
use color_eyre::Result;

use super::steer::{self, SteerCommand};
use super::{Exit, Globals, Output};

use crate::app::door::{Door, FindSession, GetEvents, GetStory, ListCalls, ListSessions, SessionList};
use crate::ui::present::{self, UNKNOWN, moment};

use crate::model::text::figures::{age, duration};
use crate::model::text::fit;

#[derive(Subcommand)]
pub enum SessionsCommand {
    /// List sessions, those that need you first
    #[command(after_help = "Example: sb sessions list --all --json")]
    List {
        /// Every session, not just the latest
        #[arg(long)]
        all: bool,
        /// How many of the latest to list
        #[arg(long, value_name = "N", default_value_t = 50)]
        limit: usize,
    },
    /// Answer the eight questions about a run
    #[command(after_help = "Example: sb sessions show last")]
    Show { session: String },
    /// List a session's events
    #[command(after_help = "Example: sb sessions events last --after 120")]
    Events {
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
    Tools { session: String },
    #[command(flatten)]
    Steer(SteerCommand),
}

pub fn run(globals: &Globals, command: SessionsCommand, output: &mut Output) -> Result<Exit> {
    match command {
        SessionsCommand::List { all, limit } => list(&globals.caught_up()?, (!all).then_some(limit), output),
        SessionsCommand::Show { session } => show(&globals.caught_up_with_bodies()?, &session, output),
        SessionsCommand::Events { session, after, limit } => {
            events(&globals.caught_up_with_bodies()?, &session, after, limit, output)
        }
        SessionsCommand::Tools { session } => tools(&globals.caught_up_with_bodies()?, &session, output),
        SessionsCommand::Steer(command) => steer::run(globals, command, output),
    }
}

fn list(door: &Door, limit: Option<usize>, output: &mut Output) -> Result<Exit> {
    let SessionList { sessions, older } = door.ask(ListSessions { limit })?;
    output.list("sessions", &sessions, |output| {
        if sessions.is_empty() {
            return output.line("No sessions yet. Start an agent, or try `sb demo`.");
        }
        let rows: Vec<_> = sessions
            .iter()
            .map(|health| {
                vec![
                    output.id(&health.session_id),
                    health.agent.clone(),
                    health.label.to_string(),
                    health.score.to_string(),
                    present::tokens(health.budget.total_tokens),
                    present::session_cost(&health.budget),
                    age(door.now().millis_since(health.last_active_at)),
                    fit(present::project(health), 20).into_owned(),
                    fit(health.title.as_deref().unwrap_or(&health.activity), 60).into_owned(),
                ]
            })
            .collect();
        output
            .table(&["SESSION", "AGENT", "STATUS", "SCORE>", "TOKENS>", "COST>", "AGO>", "PROJECT", "TITLE"], rows)?;
        match older {
            0 => Ok(()),
            hidden => output.line(format!("{hidden} older; --all lists them.")),
        }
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
        output.sections(&present::story(&story, door.now()))
    })
}

fn events(door: &Door, session: &str, after: i64, limit: Option<usize>, output: &mut Output) -> Result<Exit> {
    let events = door.ask(GetEvents::After { session: session.into(), after_seq: after, limit })?.0;
    output.list("events", &events, |output| {
        let row = |it: &crate::Envelope| {
            vec![it.seq.to_string(), moment(it.ts, door.now()), it.event.type_name().to_owned(), it.event.summary()]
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
