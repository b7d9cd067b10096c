//! A large store for the cockpit's benchmarks.

use std::path::Path;
use std::time::{Duration, SystemTime};

use color_eyre::Result;
use sb_cockpit::{Cockpit, Event};
use serde_json::json;

pub const EVENTS_A_SESSION: usize = 100;
const LARGE_RESULT_BYTES: usize = 10 << 20;
/// The newest session is this many times as long as the others.
const LONG_SESSION: usize = 50;

fn turn(id: &str, number: usize) -> [Event; 5] {
    let call = format!("c{number}");
    let command = format!("cargo test module_{number} # in {id}");
    [
        Event::turn_start(id, &format!("Mend part {number} of {id}")),
        Event::usage(id, "claude-sonnet-4-6", 900, 40),
        Event::tool_call(id, &call, "Bash", json!({"command": command})),
        Event::tool_result(
            id,
            &call,
            if number % 7 == 3 { Err("1 test failed") } else { Ok("12 tests passed") },
        ),
        Event::turn_end(id, &format!("Part {number} is mended.")),
    ]
}

/// `sessions` that ended a minute apart, then a long one that has just had a result of 10 MB.
pub fn write(state_dir: &Path, sessions: usize) -> Result<()> {
    let cockpit = Cockpit::open(state_dir)?;
    let now = SystemTime::now();
    let turns = EVENTS_A_SESSION / 5;
    for age in (1..=sessions).rev() {
        let id = format!("run-{age:05}");
        let then = now - Duration::from_secs(60 * age as u64);
        cockpit.append_all(
            (0..turns).flat_map(|number| turn(&id, number)).map(|event| event.at(then.into())),
        )?;
    }
    let lines = (0..).map(|line| format!("line {line}: compiled 日本語 {}\n", fastrand::u64(..)));
    let result: String = lines
        .scan(0, |bytes, line| {
            (std::mem::replace(bytes, *bytes + line.len()) < LARGE_RESULT_BYTES).then_some(line)
        })
        .collect();
    let last = [
        Event::turn_start("large", "Build it all"),
        Event::tool_call("large", "build", "Bash", json!({"command": "make --trace"})),
        Event::tool_result("large", "build", Ok(&result)),
    ];
    cockpit.append_all(
        (0..turns * LONG_SESSION).flat_map(|number| turn("large", number)).chain(last),
    )?;
    Ok(())
}
