//! An agent that appends its events and waits at the gate before each step.
//!
//! Open `sb` in another terminal, run `cargo run --example gated_agent`, and press `a` or `d`.

use sb_cockpit::{Cockpit, Error, Event, Passage};
use serde_json::json;

fn main() -> Result<(), Error> {
    let cockpit = Cockpit::open_default()?;
    let session = &format!("example-{}", std::process::id());
    cockpit.set_policy(session, "max_total_tokens = 2500")?;
    cockpit.append(Event::turn_start(session, "Read the four chapters"))?;

    for chapter in ["one.md", "two.md", "three.md", "four.md"] {
        cockpit.append_all([
            Event::usage(session, "claude-haiku-4-5", 900, 40),
            Event::tool_call(session, chapter, "read_file", json!({"path": chapter})),
        ])?;
        if let Passage::Closed(reason) = cockpit.gate(session, None)? {
            println!("Stopped: {reason}");
            return Ok(());
        }
        cockpit.append(Event::tool_result(
            session,
            chapter,
            Ok(&format!("The text of {chapter}")),
        ))?;
        println!("Read {chapter}; the score is {}", cockpit.snapshot(session)?.score);
    }
    cockpit.append(Event::turn_end(session, "All four are read.")).map(drop)
}
