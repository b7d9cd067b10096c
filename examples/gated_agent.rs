//! An agent that appends its events and waits at the gate before each step.
//!
//! Open `sb` in another terminal, run `cargo run --example gated_agent`, and press `a` or `d`.

use sb_cockpit::{Attempt, Cockpit, Error, Event, Limits};
use serde_json::json;

fn main() -> Result<(), Error> {
    read_chapters(&Cockpit::open_default()?, &format!("example-{}", std::process::id()))
}

/// The agent's whole work.
pub fn read_chapters(cockpit: &Cockpit, session: &str) -> Result<(), Error> {
    let mut limits = Limits::default();
    limits.max_total_tokens = Some(2500);
    cockpit.set_limits(session, &limits)?;
    cockpit.append(Event::turn_start(session, "Read the four chapters"))?;

    for chapter in ["one.md", "two.md", "three.md", "four.md"] {
        cockpit.append_all([
            Event::usage(session, "claude-haiku-4-5", 900, 40),
            Event::tool_call(session, chapter, "read_file", json!({"path": chapter})),
        ])?;
        match cockpit.gate(session, None)?.run(|| format!("The text of {chapter}")) {
            Attempt::Ran(text) => {
                cockpit.append(Event::tool_result(session, chapter, Ok(&text)))?;
                println!("Read {chapter}; the score is {}", cockpit.snapshot(session)?.score);
            }
            Attempt::Skipped(reason) => println!("Skipped {chapter}: {reason}"),
            Attempt::Stopped(reason) => {
                println!("Stopped: {reason}");
                return Ok(());
            }
        }
    }
    cockpit.append(Event::turn_end(session, "That was the last."))?;
    Ok(())
}
