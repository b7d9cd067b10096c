//! `sb search`.

use clap::Args;
use color_eyre::Result;

use super::{Exit, Globals, Output, run_aloud};
use crate::app::door::{Index, Search};
use crate::app::inspect;
use crate::ui::present;

#[derive(Args)]
pub struct SearchArgs {
    /// Words that must all be in one message, call or result, each from the start of a word
    #[arg(required = true, value_name = "TEXT")]
    words: Vec<String>,
    /// Only in this session and its subagents
    #[arg(long, value_name = "SESSION")]
    session: Option<String>,
    /// Show at most this many, the latest first
    #[arg(long, value_name = "N", default_value_t = 50)]
    limit: usize,
}

pub fn run(globals: &Globals, args: &SearchArgs, output: &mut Output) -> Result<Exit> {
    let door = globals.caught_up_with_bodies()?;
    run_aloud(&door, Index)?;
    let found = door.ask(Search { text: args.words.join(" "), session: args.session.clone(), limit: args.limit })?;
    output.either(&found, |output| {
        if found.hits.is_empty() && !found.has_more {
            return output.line("Nothing matches. Each word is looked for from the start of a word.");
        }
        let row = |hit: &inspect::Hit| {
            let excerpt = [&*hit.before, &hit.matched, &hit.after].concat();
            vec![
                output.id(&hit.session_id),
                hit.seq.to_string(),
                present::moment(hit.ts, door.now()),
                hit.kind.clone(),
                excerpt,
            ]
        };
        let rows: Vec<_> = found.hits.iter().map(row).collect();
        output.table(&["SESSION", "SEQ>", "TIME", "TYPE", "TEXT"], rows)?;
        if found.has_more { output.line("There are more: raise --limit.") } else { Ok(()) }
    })
}
