//! The time from a key to the frame that answers it, for the real binary under a terminal: with 10,000
//! sessions, a million events, a result of 10 MB on screen, and the store's write lock held by this process.

mod history;
mod terminal;

use std::time::Duration;

use color_eyre::Result;
use color_eyre::eyre::ensure;

use self::terminal::{KEY_TARGET, Terminal, percentile, report};

const SESSIONS: usize = 10_000;
const ROUNDS: usize = 10;

/// A page's key, what shows once it has been read, and keys that each change it. They leave it as it was.
const TOUR: [(char, &str, &str); 9] = [
    ('5', "What was asked", "jjjkkkmm"),
    ('3', "make --trace", "\rkkkkkjjjG\rG?jk?"),
    ('4', "TOOK", "kkkkkjjjG"),
    ('T', "Health at event", "kkkkkjjjG"),
    ('6', "Queue and ledger", "??"),
    ('7', "max_total_tokens", "j\r5000\x1bkmm"),
    ('8', "By project", "\t\thh"),
    ('0', "Search", "compiled\r"),
    ('1', "Sessions", "jjjjjjjjjjkkkkkkkkkksssszz:run\x1b/large\x1b"),
];

fn main() -> Result<()> {
    let folder = tempfile::tempdir()?;
    history::write(folder.path(), SESSIONS)?;
    let lock_holder = rusqlite::Connection::open(folder.path().join("sessions.db"))?;
    lock_holder.execute_batch("BEGIN IMMEDIATE")?;

    let mut times = tour(&mut Terminal::open(folder.path(), &["tui", "--follow", "large"])?)?;

    println!("{SESSIONS} sessions of {} events, at 200x60", history::EVENTS_A_SESSION);
    TOUR.iter()
        .zip(&mut times)
        .for_each(|((key, ..), times)| report(&format!("page {key}"), times));
    let mut all = times.concat();
    report("all", &mut all);
    ensure!(percentile(&mut all, 99) <= KEY_TARGET, "the 99th percentile is over {KEY_TARGET:?}");
    Ok(())
}

fn tour(terminal: &mut Terminal) -> Result<[Vec<Duration>; TOUR.len()]> {
    let mut times = [const { Vec::new() }; TOUR.len()];
    terminal.wait_until(|screen| screen.contains("make --trace"))?;
    for _ in 0..ROUNDS {
        for ((page, sign, keys), times) in TOUR.into_iter().zip(&mut times) {
            times.push(terminal.press(page)?);
            terminal.wait_until(|screen| screen.contains(sign))?;
            for key in keys.chars() {
                times.push(terminal.press(key)?);
            }
        }
    }
    Ok(times)
}
