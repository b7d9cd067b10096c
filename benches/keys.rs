//! The time from a key to the frame that answers it, for the real binary under a terminal: with 10,000
//! sessions, a million events, a result of 10 MB on screen, and the store's write lock held by this process.

mod history;

use std::io::{Read, Write};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use color_eyre::Result;
use color_eyre::eyre::{WrapErr, ensure, eyre};
use portable_pty::{CommandBuilder, PtySize, native_pty_system};

const SESSIONS: usize = 10_000;
const ROUNDS: usize = 10;
const TARGET: Duration = Duration::from_millis(16);
/// A key is pressed once the screen has been still for this long, so that the next change is its answer.
const STILL: Duration = Duration::from_millis(30);
const PATIENCE: Duration = Duration::from_secs(60);
/// Hiding the cursor is the last thing in every frame.
const FRAME_END: &[u8] = b"\x1b[?25l";

/// A page's key, what shows once it has been read, and keys that each change it. They leave it as it was.
const TOUR: [(char, &str, &str); 9] = [
    ('2', "What was asked", "jjjkkk\tzzh"),
    ('3', "make --trace", "\rkkkkkjjjG\rG?jk?"),
    ('4', "TOOK", "kkkkkjjjG"),
    ('5', "Health at event", "kkkkkjjjG"),
    ('6', "Queue and ledger", "??"),
    ('7', "max_total_tokens", "j\r5000\x1bkmm"),
    ('8', "Cost by day", "\t\thh"),
    ('9', "Search", "compiled\r"),
    ('1', "Sessions", "jjjjjjjjjjkkkkkkkkkksssszz:run\x1b/large\x1b"),
];

struct Terminal {
    keyboard: Box<dyn Write + Send>,
    /// Each piece of output, with the time that it came.
    output: Receiver<(Instant, Vec<u8>)>,
    parser: vt100::Parser,
}

impl Terminal {
    /// When the next whole frame had come.
    fn frame(&mut self) -> Result<Instant> {
        let mut received = Vec::new();
        loop {
            let (at, bytes) = self.output.recv_timeout(PATIENCE).wrap_err("the cockpit drew nothing")?;
            self.parser.process(&bytes);
            received.extend(bytes);
            if received.ends_with(FRAME_END) {
                return Ok(at);
            }
        }
    }

    fn wait_for(&mut self, words: &str) -> Result<()> {
        let started = Instant::now();
        while !self.parser.screen().contents().contains(words) {
            ensure!(started.elapsed() < PATIENCE, "{words:?} never appeared on:\n{}", self.parser.screen().contents());
            self.frame()?;
        }
        Ok(())
    }

    fn press(&mut self, key: char) -> Result<Duration> {
        while let Ok((_, bytes)) = self.output.recv_timeout(STILL) {
            self.parser.process(&bytes);
        }
        let (before, pressed) = (self.parser.screen().contents_formatted(), Instant::now());
        write!(self.keyboard, "{key}")?;
        loop {
            let drawn = self.frame()?;
            if self.parser.screen().contents_formatted() != before {
                return Ok(drawn.saturating_duration_since(pressed));
            }
            ensure!(pressed.elapsed() < PATIENCE, "{key:?} changed nothing on:\n{}", self.parser.screen().contents());
        }
    }
}

fn percentile(times: &mut [Duration], percent: usize) -> Duration {
    times.sort();
    times[(times.len() * percent).div_ceil(100) - 1]
}

fn report(name: &str, times: &mut [Duration]) {
    let [median, p99, most] = [50, 99, 100].map(|percent| percentile(times, percent).as_secs_f64() * 1e3);
    println!("{name:<7} {:>4} keys   median {median:>5.1} ms   p99 {p99:>5.1} ms   most {most:>5.1} ms", times.len());
}

fn main() -> Result<()> {
    let folder = tempfile::tempdir()?;
    history::write(folder.path(), SESSIONS)?;
    let lock_holder = rusqlite::Connection::open(folder.path().join("sessions.db"))?;
    lock_holder.execute_batch("BEGIN IMMEDIATE")?;

    let size = PtySize { rows: 60, cols: 200, ..PtySize::default() };
    let pty = native_pty_system().openpty(size).map_err(|error| eyre!(error))?;
    let mut command = CommandBuilder::new(env!("CARGO_BIN_EXE_sb"));
    command.env_clear();
    command.env("HOME", folder.path());
    command.env("SB_COCKPIT_DIR", folder.path());
    let mut cockpit = pty.slave.spawn_command(command).map_err(|error| eyre!(error))?;
    let (mut reader, (sender, output)) =
        (pty.master.try_clone_reader().map_err(|error| eyre!(error))?, mpsc::channel());
    std::thread::spawn(move || {
        let mut bytes = vec![0; 1 << 16];
        while let Ok(length @ 1..) = reader.read(&mut bytes) {
            let _ = sender.send((Instant::now(), bytes[..length].to_vec()));
        }
    });
    let keyboard = pty.master.take_writer().map_err(|error| eyre!(error))?;
    let parser = vt100::Parser::new(size.rows.try_into()?, size.cols.try_into()?, 0);
    let toured = tour(&mut Terminal { keyboard, output, parser });
    cockpit.kill()?;
    let mut times = toured?;

    println!("{SESSIONS} sessions of {} events, at 200x60", history::EVENTS_A_SESSION);
    TOUR.iter().zip(&mut times).for_each(|((key, ..), times)| report(&format!("page {key}"), times));
    let mut all = times.concat();
    report("all", &mut all);
    ensure!(percentile(&mut all, 99) <= TARGET, "the 99th percentile is over {TARGET:?}");
    Ok(())
}

fn tour(terminal: &mut Terminal) -> Result<[Vec<Duration>; TOUR.len()]> {
    let mut times = [const { Vec::new() }; TOUR.len()];
    terminal.wait_for("make --trace")?;
    for _ in 0..ROUNDS {
        for ((page, sign, keys), times) in TOUR.into_iter().zip(&mut times) {
            times.push(terminal.press(page)?);
            terminal.wait_for(sign)?;
            for key in keys.chars() {
                times.push(terminal.press(key)?);
            }
        }
    }
    Ok(times)
}
