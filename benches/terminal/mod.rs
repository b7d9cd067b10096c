//! The real cockpit under a terminal, with the time at which each frame came.

use std::io::{Read, Write};
use std::path::Path;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use color_eyre::Result;
use color_eyre::eyre::{WrapErr, ensure, eyre};
use portable_pty::{Child, CommandBuilder, PtySize, native_pty_system};

pub const KEY_TARGET: Duration = Duration::from_millis(16);
/// A key is pressed once the screen has been still for this long, so that the next change is its answer.
const STILL: Duration = Duration::from_millis(30);
const PATIENCE: Duration = Duration::from_secs(60);
/// Hiding the cursor is the last thing in every frame.
const FRAME_END: &[u8] = b"\x1b[?25l";

pub struct Terminal {
    cockpit: Box<dyn Child + Send + Sync>,
    keyboard: Box<dyn Write + Send>,
    /// Each piece of output, with the time that it came.
    output: Receiver<(Instant, Vec<u8>)>,
    parser: vt100::Parser,
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.cockpit.kill();
    }
}

impl Terminal {
    /// At 200x60.
    pub fn open(state_dir: &Path, words: &[&str]) -> Result<Self> {
        let size = PtySize { rows: 60, cols: 200, ..PtySize::default() };
        let pty = native_pty_system().openpty(size).map_err(|error| eyre!(error))?;
        let mut command = CommandBuilder::new(env!("CARGO_BIN_EXE_sb"));
        command.args(words);
        command.env_clear();
        command.env("HOME", state_dir);
        command.env("SB_COCKPIT_DIR", state_dir);
        let cockpit = pty.slave.spawn_command(command).map_err(|error| eyre!(error))?;
        let mut reader = pty.master.try_clone_reader().map_err(|error| eyre!(error))?;
        let (sender, output) = mpsc::channel();
        std::thread::spawn(move || {
            let mut bytes = vec![0; 1 << 16];
            while let Ok(length @ 1..) = reader.read(&mut bytes) {
                let _ = sender.send((Instant::now(), bytes[..length].to_vec()));
            }
        });
        let keyboard = pty.master.take_writer().map_err(|error| eyre!(error))?;
        let parser = vt100::Parser::new(size.rows.try_into()?, size.cols.try_into()?, 0);
        Ok(Self { cockpit, keyboard, output, parser })
    }

    /// When the next whole frame had come.
    fn frame(&mut self) -> Result<Instant> {
        let mut received = Vec::new();
        loop {
            let (at, bytes) =
                self.output.recv_timeout(PATIENCE).wrap_err("the cockpit drew nothing")?;
            self.parser.process(&bytes);
            received.extend(bytes);
            if received.ends_with(FRAME_END) {
                return Ok(at);
            }
        }
    }

    /// Returns when the screen was first seen to be so.
    pub fn wait_until(&mut self, is_so: impl Fn(&str) -> bool) -> Result<Instant> {
        let started = Instant::now();
        let mut drawn = Instant::now();
        while !is_so(&self.parser.screen().contents()) {
            ensure!(
                started.elapsed() < PATIENCE,
                "gave up waiting at:\n{}",
                self.parser.screen().contents()
            );
            drawn = self.frame()?;
        }
        Ok(drawn)
    }

    pub fn press(&mut self, key: char) -> Result<Duration> {
        while let Ok((_, bytes)) = self.output.recv_timeout(STILL) {
            self.parser.process(&bytes);
        }
        let before = self.parser.screen().contents_formatted();
        let pressed = Instant::now();
        write!(self.keyboard, "{key}")?;
        loop {
            let drawn = self.frame()?;
            if self.parser.screen().contents_formatted() != before {
                return Ok(drawn.saturating_duration_since(pressed));
            }
            ensure!(
                pressed.elapsed() < PATIENCE,
                "{key:?} changed nothing on:\n{}",
                self.parser.screen().contents()
            );
        }
    }
}

pub fn percentile(times: &mut [Duration], percent: usize) -> Duration {
    times.sort();
    times[(times.len() * percent).div_ceil(100) - 1]
}

pub fn report(name: &str, times: &mut [Duration]) {
    let [median, p99, most] =
        [50, 99, 100].map(|percent| percentile(times, percent).as_secs_f64() * 1e3);
    println!(
        "{name:<8} {:>4} times   median {median:>5.1} ms   p99 {p99:>5.1} ms   most {most:>5.1} ms",
        times.len()
    );
}
