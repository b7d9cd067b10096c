//! `sb search`.

use clap::Args;
use color_eyre::Result;

use super::options::Narrowing;
use super::{Exit, Globals, Output};
use crate::app::door::{CatchUp, Search};
use crate::app::inspect::{Conversation, Filter, Hit, SearchResults};
use crate::app::remote::LOCAL;
use crate::config::Calendar;
use crate::model::event::Timestamp;
use crate::model::text::figures::age;
use crate::model::text::fit;
use crate::model::text::markdown::plain;
use crate::ui::present;

#[derive(Args)]
pub struct SearchArgs {
    /// Words that must all be in one message, call or result, each from the start of a word; '"a phrase"' in quotes
    #[arg(required = true, value_name = "TEXT")]
    words: Vec<String>,
    /// Only in this session and its subagents
    #[arg(long, value_name = "SESSION")]
    pub session: Option<String>,
    /// Show at most this many conversations, the best first
    #[arg(long, value_name = "N", default_value_t = 50)]
    limit: usize,
    /// List single events instead, the latest first, as --session does
    #[arg(long)]
    events: bool,
    #[command(flatten)]
    narrowing: Narrowing,
}

pub fn run(globals: &Globals, args: SearchArgs, output: &mut Output) -> Result<Exit> {
    let now = globals.setup()?.now();
    let lists_events = args.events || args.session.is_some();
    let filter = Filter { words: args.words, ..args.narrowing.filter(Calendar::Local, now) };
    // A session that `--host` or its own name does not place elsewhere is this machine's.
    let hosts = Vec::from_iter(
        (args.session.is_some() && globals.host.is_none()).then(|| LOCAL.to_owned()),
    );
    let search =
        Search { filter: Filter { hosts, ..filter }, session: args.session, limit: args.limit };
    let found = globals.gather(&search, CatchUp::Bodies, output)?;
    output.either(&found, |output| match found.session_count {
        0 => output.line("Nothing matches. Each word is looked for from the start of a word."),
        _ if lists_events => print_events(&found, now, output),
        _ => print_conversations(&found, now, output),
    })
}

fn excerpt(hit: &Hit) -> String {
    [present::rewound(hit), &hit.before, &hit.matched, &hit.after].concat()
}

fn print_conversations(found: &SearchResults, now: Timestamp, output: &mut Output) -> Result<()> {
    let row = |it: &Conversation| {
        let best = it
            .matches
            .first()
            .map(|hit| format!("{}: {}", present::speaker(&hit.kind), excerpt(hit)));
        vec![
            output.id_on(&it.host, &it.session_id),
            fit(present::project(&it.project), 16).into_owned(),
            age(now.millis_since(it.last_active_at)),
            it.hits.to_string(),
            fit(&it.title.as_deref().map(plain).unwrap_or_default(), 32).into_owned(),
            best.unwrap_or_default(),
        ]
    };
    let rows: Vec<_> = found.sessions.iter().map(row).collect();
    output.table(&["SESSION", "PROJECT", "AGO>", "HITS>", "TASK", "BEST MATCH"], rows)?;
    if found.session_count > found.sessions.len() {
        output
            .line(format!("{} more; raise --limit.", found.session_count - found.sessions.len()))?;
    }
    output.line("To go on with one: sb sessions open SESSION")
}

fn print_events(found: &SearchResults, now: Timestamp, output: &mut Output) -> Result<()> {
    let row = |hit: &Hit| {
        vec![
            output.id_on(&hit.host, &hit.session_id),
            hit.seq.to_string(),
            present::moment(hit.ts, now),
            hit.kind.clone(),
            excerpt(hit),
        ]
    };
    let rows: Vec<_> = found.hits.iter().map(row).collect();
    output.table(&["SESSION", "SEQ>", "TIME", "TYPE", "TEXT"], rows)?;
    if found.has_more { output.line("There are more: raise --limit.") } else { Ok(()) }
}
