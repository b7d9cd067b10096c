//! `sb remote serve`: answers another machine's queries and commands on standard input and output.
//!
//! It opens only this machine's own door, so two machines that list each other make no circle.

use std::collections::HashSet;
use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use serde_json::value::{RawValue, to_raw_value};

use crate::app::context::Setup;
use crate::app::door::{Door, GetVersion, Listener};
use crate::app::remote::protocol::{Asked, FailureKind, GREETING, Told, VERSION, read_line};
use crate::error::{Error, Result};
use crate::runtime::collector::{Collector, Role};

/// This front end in the audit trail.
const VIA: &str = "remote";
const HEARTBEAT: Duration = Duration::from_secs(1);
const LOOK_FOR_CHANGES: Duration = Duration::from_millis(25);

struct Peer<'a> {
    setup: &'a Setup,
    /// The one that was used last is used next, since its caches are the warmest.
    idle_doors: Mutex<Vec<Door>>,
    awaited: Mutex<HashSet<u64>>,
    is_watched: AtomicBool,
    is_over: AtomicBool,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn tell(told: &Told) {
    let mut stdout = std::io::stdout().lock();
    // If the other end is gone, the input ends too.
    let _ = stdout.write_all((serde_json::to_string(told).unwrap_or_default() + "\n").as_bytes());
    let _ = stdout.flush();
}

/// Returns once the input has ended, and each command that had arrived whole has been carried out.
pub fn serve(setup: &Setup) -> Result<()> {
    let _ = writeln!(std::io::stdout(), "{GREETING}{VERSION}");
    let peer = &Peer {
        setup,
        idle_doors: Mutex::default(),
        awaited: Mutex::default(),
        is_watched: AtomicBool::new(false),
        is_over: AtomicBool::new(false),
    };
    std::thread::scope(|scope| {
        let watcher = scope.spawn(|| peer.watch());
        let mut input = std::io::stdin().lock();
        let mut _kept = None;
        let mut take_input = || {
            while let Some(line) = read_line(&mut input).map_err(Error::Invalid)? {
                match serde_json::from_str(&line)
                    .map_err(|error| Error::Invalid(format!("that is not sb's: {error}")))?
                {
                    Asked::Call { id, name, body } => {
                        locked(&peer.awaited).insert(id);
                        scope.spawn(move || peer.answer(id, &name, &body));
                    }
                    Asked::Forget { id } => _ = locked(&peer.awaited).remove(&id),
                    Asked::Watch { decides, collects } => {
                        let role = if decides { Role::StandIn } else { Role::Watcher };
                        let attendance =
                            decides.then(|| Door::new(setup.clone(), VIA).attend()).transpose()?;
                        _kept = Some((
                            attendance,
                            collects.then(|| Collector::start_as(setup.clone(), role, drop)),
                        ));
                        peer.is_watched.store(true, Ordering::Relaxed);
                        watcher.thread().unpark();
                    }
                }
            }
            Ok(())
        };
        let outcome = take_input();
        peer.is_over.store(true, Ordering::Relaxed);
        locked(&peer.awaited).clear();
        watcher.thread().unpark();
        outcome
    })
}

impl Peer<'_> {
    fn answer(&self, id: u64, name: &str, body: &RawValue) {
        let idle = locked(&self.idle_doors).pop().filter(Door::is_in_place);
        let door = idle.unwrap_or_else(|| Door::new(self.setup.clone(), VIA));
        let listener = Listener {
            hear: &|notice| {
                to_raw_value(&notice).into_iter().for_each(|body| tell(&Told::Notice { id, body }))
            },
            is_waiting: &|| locked(&self.awaited).contains(&id),
        };
        let outcome = crate::app::answer_by_name(&door, name, body, listener);
        locked(&self.awaited).remove(&id);
        locked(&self.idle_doors).push(door);
        tell(&match outcome {
            Ok(body) => Told::Answer { id, body },
            Err(fault) => {
                Told::Failure { id, kind: FailureKind::of(&fault), message: fault.to_string() }
            }
        });
    }

    fn watch(&self) {
        let mut door = Door::new(self.setup.clone(), VIA);
        let mut seen = None;
        let mut told_at = Instant::now();
        while !self.is_over.load(Ordering::Relaxed) {
            let is_watched = self.is_watched.load(Ordering::Relaxed);
            let version = is_watched.then(|| door.ask(GetVersion::Store).ok()).flatten();
            let has_changed = std::mem::replace(&mut seen, version) != version;
            if has_changed || told_at.elapsed() >= HEARTBEAT {
                tell(if has_changed { &Told::Changed } else { &Told::Alive });
                told_at = Instant::now();
            }
            if version.is_none() {
                door = Door::new(self.setup.clone(), VIA);
            }
            std::thread::park_timeout(if version.is_some() { LOOK_FOR_CHANGES } else { HEARTBEAT });
        }
    }
}
