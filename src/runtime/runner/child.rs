//! Starts the command, under a terminal of its own if the user has one, and passes its output on.

use std::io::{self, IsTerminal, Read, Write};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Once, PoisonError};
use std::thread::JoinHandle;

use portable_pty::{CommandBuilder, MasterPty, PtySize, native_pty_system};

use super::output::Capture;

const CTRL_C: u8 = 3;

/// Where the user's keys go. One thread reads them through every attempt.
static KEYBOARD: Mutex<Option<Box<dyn Write + Send>>> = Mutex::new(None);
static HAS_PRESSED_CTRL_C: AtomicBool = AtomicBool::new(false);

pub struct Child {
    pub pid: u32,
    terminal: Option<Box<dyn MasterPty + Send>>,
    copiers: Vec<JoinHandle<()>>,
}

pub fn is_interactive() -> bool {
    io::stdin().is_terminal() && io::stdout().is_terminal()
}

/// The command reads the user's own terminal, which sends it Ctrl-C directly.
pub fn shares_terminal() -> bool {
    !is_interactive() && std::fs::File::open("/dev/tty").is_ok()
}

/// Whether Ctrl-C was typed since the last look. It has been passed on already.
pub fn take_ctrl_c() -> bool {
    HAS_PRESSED_CTRL_C.swap(false, Ordering::Relaxed)
}

fn size() -> PtySize {
    crossterm::terminal::size().map_or(PtySize::default(), |(cols, rows)| PtySize {
        rows,
        cols,
        ..PtySize::default()
    })
}

/// If `to` closes, so does `from`, and the command meets the broken pipe that it would have met.
fn copy(
    mut from: impl Read + Send + 'static,
    mut to: impl Write + Send + 'static,
    capture: Option<Arc<Capture>>,
) -> JoinHandle<()> {
    std::thread::spawn(move || {
        let mut bytes = vec![0; 64 << 10];
        while let Ok(length @ 1..) = from.read(&mut bytes) {
            if let Some(capture) = &capture {
                capture.add(&bytes[..length]);
            }
            if to.write_all(&bytes[..length]).and_then(|()| to.flush()).is_err() {
                return;
            }
        }
    })
}

struct Keys;

impl Write for Keys {
    fn write(&mut self, keys: &[u8]) -> io::Result<usize> {
        HAS_PRESSED_CTRL_C.fetch_or(keys.contains(&CTRL_C), Ordering::Relaxed);
        let _ = KEYBOARD
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .as_mut()
            .map(|terminal| terminal.write_all(keys));
        Ok(keys.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Child {
    /// The caller reaps it, by its pid.
    pub fn start(mut command: Command, capture: &Arc<Capture>) -> io::Result<Self> {
        if is_interactive() {
            return Self::start_in_terminal(&command, capture);
        }
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let out = child.stdout.take().map(|out| copy(out, io::stdout(), Some(Arc::clone(capture))));
        let errors =
            child.stderr.take().map(|errors| copy(errors, io::stderr(), Some(Arc::clone(capture))));
        Ok(Self {
            pid: child.id(),
            terminal: None,
            copiers: out.into_iter().chain(errors).collect(),
        })
    }

    fn start_in_terminal(command: &Command, capture: &Arc<Capture>) -> io::Result<Self> {
        let pair = native_pty_system().openpty(size()).map_err(io::Error::other)?;
        let mut builder =
            CommandBuilder::new(crate::os::system::own_program().map_err(io::Error::other)?);
        builder.args([super::leader::MARK.as_ref(), command.get_program()]);
        builder.args(command.get_args());
        if let Some(folder) = command.get_current_dir() {
            builder.cwd(folder);
        }
        for (name, value) in command.get_envs() {
            match value {
                Some(value) => builder.env(name, value),
                None => builder.env_remove(name),
            }
        }
        let not_found = |error| io::Error::new(io::ErrorKind::NotFound, error);
        let pid =
            pair.slave.spawn_command(builder).map_err(not_found)?.process_id().unwrap_or_default();
        crossterm::terminal::enable_raw_mode()?;
        *KEYBOARD.lock().unwrap_or_else(PoisonError::into_inner) = pair.master.take_writer().ok();
        static READING_KEYS: Once = Once::new();
        READING_KEYS.call_once(|| drop(copy(io::stdin(), Keys, None)));
        let screen = copy(
            pair.master.try_clone_reader().map_err(io::Error::other)?,
            io::stdout(),
            Some(Arc::clone(capture)),
        );
        Ok(Self { pid, terminal: Some(pair.master), copiers: vec![screen] })
    }

    pub fn resize(&self) {
        if let Some(terminal) = &self.terminal {
            let _ = terminal.resize(size());
        }
    }

    pub fn has_terminal(&self) -> bool {
        self.terminal.is_some()
    }

    /// Gives the user's terminal back to their shell, and returns after `fg`.
    pub fn suspend(&self) {
        let _ = crossterm::terminal::disable_raw_mode();
        let _ = rustix::process::kill_current_process_group(rustix::process::Signal::TSTP);
        let _ = crossterm::terminal::enable_raw_mode();
        self.resize();
    }

    /// False while anything that it started still has its output open.
    pub fn is_drained(&self) -> bool {
        self.copiers.iter().all(JoinHandle::is_finished)
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        if self.terminal.is_some() {
            let _ = crossterm::terminal::disable_raw_mode();
        }
    }
}
