//! All that differs between Linux and macOS, apart from how processes are read.

use std::process::Command;
use std::sync::OnceLock;

use notify::EventKindMask;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Platform {
    Linux,
    Mac,
}

impl Platform {
    /// A debug build with `SB_TEST_AS_MAC` set takes the ways of macOS, so that the tests run them on Linux too.
    pub fn own() -> Self {
        static IS_PRETENDING: OnceLock<bool> = OnceLock::new();
        let is_pretending =
            || *IS_PRETENDING.get_or_init(|| std::env::var_os("SB_TEST_AS_MAC").is_some());
        if !cfg!(target_os = "linux") || cfg!(debug_assertions) && is_pretending() {
            Self::Mac
        } else {
            Self::Linux
        }
    }

    /// macOS reports no write to a file that is held open, so there such a file is polled.
    pub fn reports_appends(self) -> bool {
        self == Self::Linux
    }

    /// The default would also report opens, ours included.
    pub fn watch_config(self) -> notify::Config {
        let is_pretending = self == Self::Mac && cfg!(target_os = "linux");
        let kinds = if is_pretending {
            EventKindMask::CREATE | EventKindMask::REMOVE
        } else {
            EventKindMask::CORE
        };
        notify::Config::default().with_event_kinds(kinds)
    }

    /// Has whatever a child leaves behind become this process's child. False where the system cannot.
    pub fn adopt_orphans(self) -> bool {
        #[cfg(target_os = "linux")]
        if self == Self::Linux {
            return rustix::process::set_child_subreaper(Some(rustix::process::getpid())).is_ok();
        }
        false
    }

    /// The command that shows a desktop notification. The words are its arguments, and never part of a script.
    pub fn notification(self, title: &str, body: &str) -> Command {
        if self == Self::Mac {
            let mut command = Command::new("osascript");
            let show = "display notification (item 2 of argv) with title (item 1 of argv)";
            command.args(["-e", "on run argv", "-e", show, "-e", "end run", "--", title, body]);
            return command;
        }
        // The body may be read as markup.
        let body = body
            .replace('&', "&amp;")
            .replace('<', "&lt;")
            .replace('>', "&gt;")
            .replace('\\', "\\\\");
        let mut command = Command::new("notify-send");
        command.args(["--app-name=sb", "--", title, &body]);
        command
    }
}

/// A clock that stands still while the machine sleeps. The monotonic one of macOS goes on.
#[cfg(target_os = "macos")]
pub fn awake_ms() -> i64 {
    let awake = nix::time::ClockId::from_raw(nix::libc::CLOCK_UPTIME_RAW).now();
    awake.map_or(0, |awake| awake.tv_sec() * 1000 + awake.tv_nsec() / 1_000_000)
}

#[cfg(not(target_os = "macos"))]
pub fn awake_ms() -> i64 {
    let awake = rustix::time::clock_gettime(rustix::time::ClockId::Monotonic);
    awake.tv_sec * 1000 + awake.tv_nsec / 1_000_000
}

pub fn is_on_network(path: &std::path::Path) -> bool {
    let Ok(system) = rustix::fs::statfs(path) else { return false };
    #[cfg(target_os = "linux")]
    return is_network_type(system.f_type as u32);
    // `MNT_LOCAL`.
    #[cfg(not(target_os = "linux"))]
    return system.f_flags & 0x1000 == 0;
}

/// NFS, SMB, SMB2, CIFS, 9P, Ceph, AFS and Lustre, by the numbers in statfs(2).
#[cfg(target_os = "linux")]
fn is_network_type(magic: u32) -> bool {
    [0x6969, 0x517b, 0xfe53_4d42, 0xff53_4d42, 0x0102_1997, 0x00c3_6400, 0x5346_414f, 0x0bd0_0bd0]
        .contains(&magic)
}

/// How long a database that another process has locked is waited for. In a debug build `SB_TEST_LOCK_WAIT_MS`
/// shortens it, so that no test waits it out.
pub fn lock_wait() -> std::time::Duration {
    static MILLIS: OnceLock<u64> = OnceLock::new();
    let shortened = || std::env::var("SB_TEST_LOCK_WAIT_MS").ok()?.parse().ok();
    let millis = MILLIS.get_or_init(|| match shortened() {
        Some(millis) if cfg!(debug_assertions) => millis,
        _ => 5000,
    });
    std::time::Duration::from_millis(*millis)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_notifications_words_stay_words_on_both_systems() {
        let words = |platform: Platform| {
            let command = platform.notification("-e", "\" & (do shell script \"x\") <b>");
            Vec::from_iter(command.get_args().map(|word| word.to_str().unwrap().to_owned()))
        };
        let mac = words(Platform::Mac);
        let linux = words(Platform::Linux);
        assert_eq!(mac[6..], ["--", "-e", "\" & (do shell script \"x\") <b>"]);
        // AppleScript reserves `words`.
        assert!(mac[1] == "on run argv" && !mac[..6].concat().contains("words"));
        assert_eq!(linux[1..], ["--", "-e", "\" &amp; (do shell script \"x\") &lt;b&gt;"]);
    }
}
