//! Takes over the terminal, and gives it back on every way out.

use std::io::{IsTerminal, Seek, Stdout, Write, stdout};

use base64::prelude::{BASE64_STANDARD, Engine};
use color_eyre::Result;
use color_eyre::eyre::{WrapErr, ensure};
use crossterm::cursor::Show;
use crossterm::event::{
    DisableBracketedPaste, DisableMouseCapture, EnableBracketedPaste, EnableMouseCapture,
};
use crossterm::execute;
use crossterm::terminal::{
    EnterAlternateScreen, LeaveAlternateScreen, disable_raw_mode, enable_raw_mode,
};
use ratatui::backend::CrosstermBackend;
use ratatui::{Frame, Terminal};

/// The exit code of a panic.
const CRASHED: i32 = 101;
/// A shell exits with this or the next when it cannot run a command.
const NOT_RUNNABLE: i32 = 126;

/// Restores the terminal when dropped.
pub struct Screen {
    terminal: std::mem::ManuallyDrop<Terminal<CrosstermBackend<std::io::BufWriter<Stdout>>>>,
    has_mouse: bool,
}

fn restore() {
    let _ = disable_raw_mode();
    let _ =
        execute!(stdout(), DisableMouseCapture, DisableBracketedPaste, LeaveAlternateScreen, Show);
}

impl Screen {
    pub fn check() -> Result<()> {
        ensure!(
            stdout().is_terminal(),
            "the cockpit needs a terminal; for a script, use `sb sessions list --json`"
        );
        Ok(())
    }

    pub fn enter(has_mouse: bool) -> Result<Self> {
        let report = std::panic::take_hook();
        // On any thread: a cockpit that has lost a worker would go on showing stale health.
        std::panic::set_hook(Box::new(move |panic| {
            restore();
            tracing::error!("{panic}");
            report(panic);
            std::process::exit(CRASHED);
        }));
        // It is never dropped, because on a lost terminal its own drop fails loudly.
        let terminal = Terminal::new(CrosstermBackend::new(std::io::BufWriter::with_capacity(
            64 << 10,
            stdout(),
        )))?;
        let screen = Self { terminal: std::mem::ManuallyDrop::new(terminal), has_mouse };
        screen.take().map(|()| screen)
    }

    fn take(&self) -> Result<()> {
        enable_raw_mode().wrap_err("cannot take over the terminal")?;
        // Pasted text arrives in one piece, so that an `a` in it approves nothing.
        execute!(stdout(), EnterAlternateScreen, EnableBracketedPaste)?;
        if self.has_mouse {
            execute!(stdout(), EnableMouseCapture)?;
        }
        Ok(())
    }

    /// Gives the terminal to another program for a while.
    pub fn lend(&self) {
        restore();
    }

    pub fn take_back(&mut self) -> Result<()> {
        self.take()?;
        let area = self.terminal.size()?.into();
        Ok(self.terminal.resize(area)?)
    }

    /// OSC 52 reaches the user's own clipboard, over SSH too.
    pub fn copy(&self, text: &str) {
        let _ = write!(stdout(), "\x1b]52;c;{}\x07", BASE64_STANDARD.encode(text));
    }

    pub fn draw(&mut self, render: impl FnOnce(&mut Frame)) -> Result<()> {
        self.terminal.draw(render).wrap_err("lost the terminal")?;
        Ok(())
    }

    pub fn ring(&self) {
        let _ = stdout().write_all(b"\x07");
    }
}

/// Runs the user's pager on `text`, which is its input and never part of its command.
pub fn page(command: &str, text: &str) -> Result<()> {
    let mut file = tempfile::tempfile()?;
    file.write_all(text.as_bytes())?;
    file.rewind()?;
    let status =
        std::process::Command::new("/bin/sh").args(["-c", command]).stdin(file).status()?;
    ensure!(
        status.code().is_none_or(|code| !(NOT_RUNNABLE..=NOT_RUNNABLE + 1).contains(&code)),
        "cannot run the pager `{command}`; set PAGER to one that you have"
    );
    Ok(())
}

/// Runs a shell line that opens an agent or a tool, until that is left.
pub fn run_agent(line: &str) -> Result<()> {
    let status = std::process::Command::new("/bin/sh").args(["-c", line]).status()?;
    ensure!(status.success(), "it ended with {status}; to see why, run: {line}");
    Ok(())
}

impl Drop for Screen {
    fn drop(&mut self) {
        restore();
    }
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use portable_pty::{CommandBuilder, PtySize, native_pty_system};

    /// The test runs itself again under a terminal, and that copy panics on another thread.
    #[test]
    fn a_panic_restores_the_terminal_before_it_is_reported() {
        if std::env::var_os("SB_TEST_PANICS").is_some() {
            let _screen = super::Screen::enter(false).unwrap();
            let _ = std::thread::spawn(|| panic!("a worker broke")).join();
            unreachable!("the panic ends the process");
        }
        let terminal = native_pty_system().openpty(PtySize::default()).unwrap();
        let settings_before = terminal.master.get_termios();
        let mut command = CommandBuilder::new(std::env::current_exe().unwrap());
        command.args(["--nocapture", "a_panic_restores_the_terminal"]);
        command.env("SB_TEST_PANICS", "1");
        let mut child = terminal.slave.spawn_command(command).unwrap();
        drop(terminal.slave);
        let mut printed = Vec::new();
        let _ = terminal.master.try_clone_reader().unwrap().read_to_end(&mut printed);

        assert_eq!(child.wait().unwrap().exit_code(), 101);
        assert_eq!(terminal.master.get_termios(), settings_before);
        let mut screen = vt100::Parser::new(50.try_into().unwrap(), 120.try_into().unwrap(), 0);
        screen.process(&printed);
        assert!(!screen.screen().alternate_screen() && !screen.screen().hide_cursor());
        assert!(screen.screen().contents().contains("a worker broke"));
    }
}
