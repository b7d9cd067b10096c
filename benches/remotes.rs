//! The real cockpit with 20 other machines of 500 sessions each: from a key to its frame, and from a breach there to
//! its request on screen here. Each machine is a process with a store of its own, so no network time is counted.
//! They run at the lowest priority, since real ones would not take this machine's cores.

mod history;
mod terminal;

use std::process::Command;
use std::time::{Duration, Instant};

use color_eyre::Result;
use color_eyre::eyre::ensure;
use sb_cockpit::{Cockpit, Event};

use self::terminal::{KEY_TARGET, Terminal, percentile, report};

const MACHINES: usize = 20;
const SESSIONS: usize = 500;
const REQUEST_TARGET: Duration = Duration::from_millis(200);
/// Each changes the screen, and together they leave it as it was.
const KEYS: &str = "jjjjjjjjjjkkkkkkkkkkzz23451ssss";

fn sb(state_dir: &std::path::Path, words: &[&str]) -> Result<()> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_sb"));
    let output = command
        .env_clear()
        .env("HOME", state_dir)
        .env("SB_COCKPIT_DIR", state_dir)
        .args(words)
        .output()?;
    ensure!(output.status.success(), "{output:?}");
    Ok(())
}

fn main() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let state_dirs =
        Vec::from_iter((0..MACHINES).map(|number| folder.path().join(format!("box{number}"))));
    for (number, state_dir) in state_dirs.iter().enumerate() {
        history::write(state_dir, SESSIONS)?;
        let there = [
            "nice",
            "-n",
            "19",
            env!("CARGO_BIN_EXE_sb"),
            "--state-dir",
            &state_dir.to_string_lossy(),
        ];
        sb(
            folder.path(),
            &[&["remote", "add", &format!("box{number}"), "--"], &there[..]].concat(),
        )?;
    }
    let mut terminal = Terminal::open(folder.path(), &[])?;
    terminal.wait_until(|screen| screen.contains("box") && !screen.contains("connecting"))?;
    std::thread::sleep(Duration::from_secs(5));
    // The cursor starts on the machine that answered first.
    terminal.press('j')?;
    terminal.press('g')?;

    let mut keys = Vec::new();
    let mut requests = Vec::new();
    for (round, state_dir) in state_dirs.iter().cycle().take(2 * MACHINES).enumerate() {
        let there = Cockpit::open(state_dir)?;
        let id = format!("over-{round:02}");
        there.set_policy(&id, "max_total_tokens = 1000")?;
        there.append_all([
            Event::turn_start(&id, &id),
            Event::usage(&id, "claude-sonnet-4-6", 5, 5),
        ])?;
        let _ = there.gate(&id, None)?;
        for key in KEYS.chars() {
            keys.push(terminal.press(key)?);
        }
        let is_held =
            |screen: &str| screen.lines().any(|line| line.contains(&id) && line.contains("◆ h"));
        let breached = Instant::now();
        there.append(Event::usage(&id, "claude-sonnet-4-6", 2000, 5))?;
        requests.push(terminal.wait_until(is_held)?.saturating_duration_since(breached));
        sb(state_dir, &["approvals", "approve", &id, "--max-total-tokens", "9000"])?;
        terminal.wait_until(|screen| !is_held(screen))?;
    }

    println!(
        "{MACHINES} machines with {SESSIONS} sessions of {} events, at 200x60",
        history::EVENTS_A_SESSION
    );
    report("keys", &mut keys);
    report("requests", &mut requests);
    ensure!(
        percentile(&mut keys, 99) <= KEY_TARGET,
        "the keys' 99th percentile is over {KEY_TARGET:?}"
    );
    ensure!(
        percentile(&mut requests, 100) <= REQUEST_TARGET,
        "a request took over {REQUEST_TARGET:?}"
    );
    Ok(())
}
