//! The flags of every command, and the way from them to the door.

use std::cell::OnceCell;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use clap::Args;
use color_eyre::Result;
use indicatif::{ProgressBar, ProgressStyle};

use super::output::{Output, warn};
use crate::app::context::Setup;
use crate::app::door::{
    CatchUp, Command, Door, Gathering, Index, Listener, Machines, Merge, Named, Notice,
};
use crate::config::Paths;
use crate::model::event::Timestamp;
use crate::os::system::Environment;

/// This front end in the audit trail.
pub const VIA: &str = "cli";
/// A reading that is over sooner shows no bar.
const BAR_AFTER: Duration = Duration::from_millis(300);

#[derive(Args, Default)]
#[command(next_help_heading = "Everywhere")]
pub struct Globals {
    /// Print JSON
    #[arg(long, global = true)]
    pub json: bool,
    /// Do not catch up with the agents' logs first
    #[arg(long, global = true)]
    pub no_sync: bool,
    /// Evaluate as of this RFC 3339 time, and enforce nothing
    #[arg(long, global = true, value_name = "TIME")]
    pub now: Option<Timestamp>,
    /// Where sb keeps its files [env: SB_COCKPIT_DIR]
    #[arg(long, global = true, value_name = "DIR")]
    pub state_dir: Option<PathBuf>,
    /// The settings file [env: SB_COCKPIT_CONFIG]
    #[arg(long, global = true, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Only this machine: one from `sb remote list`, or `local`
    #[arg(long, global = true, value_name = "NAME")]
    pub host: Option<String>,
    #[arg(skip)]
    machines: OnceCell<Machines>,
}

impl Globals {
    pub fn paths(&self) -> crate::error::Result<Paths> {
        Paths::resolve(self.state_dir.as_deref(), self.config.as_deref())
    }

    pub fn setup(&self) -> Result<Setup> {
        Ok(Setup { fixed_now: self.now, ..Setup::load(self.paths()?, Environment::of_process())? })
    }

    /// For a command that may not need the store.
    pub fn door(&self) -> Result<Door> {
        match &self.host {
            Some(host) => Ok(self.machines()?.door(Some(host))?),
            None => Ok(Door::new(self.setup()?, VIA)),
        }
    }

    /// For the ways out, which a broken config file must not bar.
    pub fn door_despite_settings(&self) -> Result<Door> {
        if self.host.is_some() {
            return self.door();
        }
        let paths = self.paths()?;
        let environment = Environment::of_process();
        Ok(Door::new(
            self.setup().unwrap_or(Setup {
                paths,
                environment,
                config: Default::default(),
                fixed_now: self.now,
            }),
            VIA,
        ))
    }

    pub fn machines(&self) -> Result<&Machines> {
        if let Some(machines) = self.machines.get() {
            return Ok(machines);
        }
        let machines = Machines::new(self.setup()?, VIA)?;
        Ok(self.machines.get_or_init(|| machines))
    }

    /// Has the command sent to whichever machine has this session or request.
    pub fn locate(&mut self, typed: &mut String, named: Named) -> Result<()> {
        if self.host.is_some()
            || !self.paths()?.remotes_file().exists()
            || self.machines()?.links.is_empty()
        {
            return Ok(());
        }
        let (host, missing) = self.machines()?.locate(
            &self.caught_up()?,
            typed,
            named,
            self.level(CatchUp::Events),
        )?;
        for it in missing {
            warn(&it.reason);
        }
        self.host = host;
        Ok(())
    }

    /// One answer from every machine, or from the one that `--host` names. `output` tells of those that are missing.
    pub fn gather<Q: Merge>(
        &self,
        query: &Q,
        wanted: CatchUp,
        output: &mut Output,
    ) -> Result<Q::Answer> {
        let machines = self.machines()?;
        let catch_up = self.level(wanted);
        let how = Gathering {
            only: self.host.as_deref(),
            catch_up: Some(catch_up),
            patience: Duration::MAX,
            listener: Listener::default(),
        };
        let answer;
        (answer, output.missing) = machines.gather(query, how, |query| {
            let door = machines.door(None)?;
            run_aloud(&door, catch_up)?;
            if Q::NEEDS_INDEX {
                run_aloud(&door, Index)?;
            }
            door.ask(query)
        })?;
        Ok(answer)
    }

    fn level(&self, wanted: CatchUp) -> CatchUp {
        if self.no_sync && wanted > CatchUp::Clock { CatchUp::Clock } else { wanted }
    }

    /// With the store as it is.
    pub fn open(&self) -> Result<Door> {
        self.up_to(CatchUp::Folds)
    }

    /// Up to date with the agents' logs and the clock.
    pub fn caught_up(&self) -> Result<Door> {
        self.up_to(CatchUp::Events)
    }

    /// The same with long bodies too, for commands that print them.
    pub fn caught_up_with_bodies(&self) -> Result<Door> {
        self.up_to(CatchUp::Bodies)
    }

    fn up_to(&self, wanted: CatchUp) -> Result<Door> {
        let door = self.door()?;
        run_aloud(&door, self.level(wanted))?;
        Ok(door)
    }
}

/// Prints a command's warnings on stderr, and a bar there while it takes long, if that is a terminal.
pub fn run_aloud<C: Command>(door: &Door, command: C) -> crate::error::Result<C::Answer> {
    let started = Instant::now();
    let bar = OnceCell::<ProgressBar>::new();
    let show = |work: &'static str, done, total| {
        if started.elapsed() > BAR_AFTER {
            let style = ProgressStyle::with_template("{msg} {bar:30} {percent}%")
                .unwrap_or(ProgressStyle::default_bar());
            let bar = bar.get_or_init(|| ProgressBar::new(total).with_style(style));
            bar.set_message(work);
            bar.set_length(total);
            bar.set_position(done);
        }
    };
    let hear = |notice| match (notice, bar.get()) {
        (Notice::ReadingEvents(done, total), _) => show("Reading events", done, total),
        (Notice::StoringBodies(done, total), _) => show("Storing bodies", done, total),
        (Notice::Indexing(percent), _) => show("Indexing", percent.into(), 100),
        (Notice::Warning(warning), Some(bar)) => bar.suspend(|| warn(&warning)),
        (Notice::Warning(warning), None) => warn(&warning),
        _ => {}
    };
    let outcome = door.run_with(command, Listener { hear: &hear, ..Listener::default() });
    if let Some(bar) = bar.get() {
        bar.finish_and_clear();
    }
    outcome
}
