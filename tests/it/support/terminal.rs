//! `sb` under a real terminal, whose screen a test can read.

use std::io::{Read, Write};
use std::path::Path;
use std::sync::{Arc, Mutex};

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};

use super::{SB, Sandbox, poll, wait_for};

pub struct Terminal {
    master: Box<dyn MasterPty + Send>,
    keyboard: Box<dyn Write + Send>,
    child: Box<dyn Child + Send + Sync>,
    /// The screen, and every byte that was sent to it.
    seen: Arc<Mutex<(vt100::Parser, Vec<u8>)>>,
    first_settings: String,
}

impl Terminal {
    pub fn open(sandbox: &Sandbox, line: &str) -> Self {
        Self::sized(sandbox, line, 120, 35)
    }

    pub fn sized(sandbox: &Sandbox, line: &str, cols: u16, rows: u16) -> Self {
        Self::of_program(Path::new(SB), sandbox, line, cols, rows)
    }

    /// With more in its environment.
    pub fn with(sandbox: &Sandbox, line: &str, variables: &[(&str, &str)]) -> Self {
        Self::start(Path::new(SB), sandbox, line, variables, (120, 35))
    }

    pub fn of_program(program: &Path, sandbox: &Sandbox, line: &str, cols: u16, rows: u16) -> Self {
        Self::start(program, sandbox, line, &[], (cols, rows))
    }

    fn start(
        program: &Path,
        sandbox: &Sandbox,
        line: &str,
        variables: &[(&str, &str)],
        (cols, rows): (u16, u16),
    ) -> Self {
        let pair =
            native_pty_system().openpty(PtySize { rows, cols, ..PtySize::default() }).unwrap();
        let first_settings = format!("{:?}", pair.master.get_termios());
        let mut command = CommandBuilder::new(program);
        command.args(shlex::split(line).unwrap());
        command.cwd(&sandbox.home);
        command.env_clear();
        command.env("LANG", "C.UTF-8");
        sandbox.variables().into_iter().for_each(|(name, value)| command.env(name, value));
        variables.iter().for_each(|(name, value)| command.env(name, value));
        let child = pair.slave.spawn_command(command).unwrap();
        let seen = Arc::new(Mutex::new((
            vt100::Parser::new(rows.try_into().unwrap(), cols.try_into().unwrap(), 0),
            Vec::new(),
        )));
        let mut output = pair.master.try_clone_reader().unwrap();
        let shown = Arc::clone(&seen);
        std::thread::spawn(move || {
            let mut bytes = [0; 1 << 16];
            while let Ok(length @ 1..) = output.read(&mut bytes) {
                let mut shown = shown.lock().unwrap();
                shown.0.process(&bytes[..length]);
                shown.1.extend(&bytes[..length]);
            }
        });
        Self {
            keyboard: pair.master.take_writer().unwrap(),
            master: pair.master,
            child,
            seen,
            first_settings,
        }
    }

    pub fn screen(&self) -> String {
        self.seen.lock().unwrap().0.screen().contents()
    }

    pub fn bytes(&self) -> Vec<u8> {
        self.seen.lock().unwrap().1.clone()
    }

    pub fn pid(&self) -> rustix::process::Pid {
        rustix::process::Pid::from_raw(self.child.process_id().unwrap() as i32).unwrap()
    }

    /// Waits until the screen shows `words`.
    #[track_caller]
    pub fn expect(&mut self, words: &str) -> &mut Self {
        let is_shown = poll(|| self.screen().contains(words).then_some(())).is_some();
        assert!(is_shown, "{words:?} never appeared on:\n{}", self.screen());
        self
    }

    pub fn press(&mut self, keys: &str) -> &mut Self {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        self
    }

    pub fn resize(&mut self, cols: u16, rows: u16) -> &mut Self {
        self.seen
            .lock()
            .unwrap()
            .0
            .screen_mut()
            .set_size(rows.try_into().unwrap(), cols.try_into().unwrap());
        self.master.resize(PtySize { rows, cols, ..PtySize::default() }).unwrap();
        self
    }

    /// Waits for the exit code, and checks that the terminal was given back as it was.
    #[track_caller]
    pub fn finish(&mut self) -> u32 {
        let status = wait_for("sb to exit", || self.child.try_wait().unwrap());
        wait_for("the screen to be given back", || {
            let seen = self.seen.lock().unwrap();
            (!seen.0.screen().alternate_screen() && !seen.0.screen().hide_cursor()).then_some(())
        });
        assert_eq!(format!("{:?}", self.master.get_termios()), self.first_settings);
        status.exit_code()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            let _ = self.child.kill();
            let _ = self.child.wait();
        }
    }
}
