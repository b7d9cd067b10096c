//! The command line: parse, call one use case, print.

mod agent;
mod approvals;
mod args;
mod doctor;
mod export;
mod health;
mod hooks;
mod import;
mod limits;
mod output;
mod policy;
mod quality;
mod search;
mod serve;
mod sessions;
mod status;
mod steer;
mod supervise;
mod traces;
mod upkeep;
mod usage;

use std::io::Write;
use std::process::ExitCode;

use clap::Parser;
use color_eyre::Result;

use self::args::{Cli, Command, Globals};
use self::output::Output;
use crate::app::context::{Context, Setup};
use crate::app::control;
use crate::app::ingest;
use crate::config::Paths;
use crate::model::text::escape;
use crate::os::system::Environment;
use crate::store::SessionRow;
use crate::ui::demo;
use crate::ui::tui;

/// How a command that did its work came out.
#[derive(Clone, Copy)]
enum Exit {
    Success,
    /// Some of the input was bad, and has been reported.
    Error,
    /// A check or a gate says no.
    No,
    /// The status of a supervised command.
    Of(u8),
}

/// Runs `sb` with this process's arguments.
pub fn run() -> ExitCode {
    let cli = match Cli::of_hook().map_or_else(Cli::try_parse, Ok) {
        Ok(cli) => cli,
        // To an agent, exit code 2 from a hook means "block this call".
        Err(error)
            if error.use_stderr() && std::env::args_os().take_while(|word| word != "--").any(|word| word == "hook") =>
        {
            let _ = error.print();
            return ExitCode::FAILURE;
        }
        Err(error) => error.exit(),
    };
    let mut output = Output::new(cli.globals.json);
    let outcome = dispatch(cli, &mut output).and_then(|exit| output.flush().map(|()| exit));
    match outcome {
        Ok(Exit::Success) => ExitCode::SUCCESS,
        Ok(Exit::Error) => ExitCode::FAILURE,
        Ok(Exit::No) => ExitCode::from(3),
        Ok(Exit::Of(status)) => ExitCode::from(status),
        Err(report)
            if report
                .downcast_ref::<std::io::Error>()
                .is_some_and(|it| it.kind() == std::io::ErrorKind::BrokenPipe) =>
        {
            ExitCode::SUCCESS
        }
        Err(report) => {
            let _ = output.flush();
            warn(&format!("{report:#}"));
            ExitCode::FAILURE
        }
    }
}

fn warn(message: &str) {
    let _ = writeln!(std::io::stderr(), "sb: {}", escape(message));
}

fn dispatch(cli: Cli, output: &mut Output) -> Result<Exit> {
    let globals = &cli.globals;
    match cli.command.unwrap_or(Command::Tui(args::TuiArgs::default())) {
        Command::Hook { agent } => hooks::answer(globals, agent, output),
        Command::Hooks(command) => hooks::run(globals, command, output),
        Command::Tui(args) => {
            let options = tui::Options {
                follow: args.follow,
                is_read_only: args.read_only,
                theme: args.theme,
                is_ascii: args.ascii,
                has_mouse: args.mouse,
                collects: !globals.no_sync,
                ..tui::Options::default()
            };
            tui::run(globals.setup()?, options).map(|()| Exit::Success)
        }
        Command::Demo { theme } => demo::run(theme).map(|()| Exit::Success),
        Command::Import { paths } => import::run(globals, &paths, output),
        Command::Emit => agent::emit(globals, output),
        Command::Gate { session, timeout } => agent::gate(globals, &session, timeout, output),
        Command::Sessions(command) => sessions::run(globals, command, output),
        Command::Health(args) => health::run(globals, &args, output),
        Command::Approvals { command } => approvals::run(globals, command, output),
        Command::Policy(command) => policy::run(globals, command, output),
        Command::Trace { id } => traces::show(globals, &id, output),
        Command::Traces(command) => traces::run(globals, command, output),
        Command::Quality(command) => quality::run(globals, command, output),
        Command::Usage(args) => usage::run(globals, &args, output),
        Command::Doctor { rebuild } => doctor::run(globals, rebuild, output),
        Command::Search(args) => search::run(globals, &args, output),
        Command::Status { ascii } => status::run(globals, ascii, output),
        Command::Supervise(command) => supervise::run(globals, command, output),
        Command::Upkeep(command) => upkeep::run(globals, command, output),
        Command::Interface(command) => serve::run(globals, command, output),
        Command::Paths => import::paths(globals, output),
    }
}

impl Globals {
    fn paths(&self) -> crate::error::Result<Paths> {
        Paths::resolve(self.state_dir.as_deref(), self.config.as_deref())
    }

    fn setup(&self) -> Result<Setup> {
        Ok(Setup { fixed_now: self.now, ..Setup::load(self.paths()?, Environment::of_process())? })
    }

    /// Opens the store as it is.
    fn open(&self) -> Result<Context> {
        let context = self.setup()?.open()?;
        ingest::refresh_folds(&context)?;
        Ok(context)
    }

    /// Opens the store and brings it up to date with the agents' logs and the clock.
    fn caught_up(&self) -> Result<Context> {
        let context = self.open()?;
        if !self.no_sync {
            match import::with_progress(|progress| ingest::catch_up(&context, progress)) {
                Ok(report) => import::report_problems(report.problems.iter().filter(|problem| problem.is_lasting()), 5),
                // A store that takes nothing new can still be read.
                Err(error) => {
                    warn(&format!("what follows may be out of date: {error}"));
                    return Ok(context);
                }
            }
        }
        if let Err(error) = control::settle(&context) {
            warn(&error.to_string());
        }
        Ok(context)
    }

    /// The same with long bodies too, for commands that print them.
    fn caught_up_with_bodies(&self) -> Result<Context> {
        let context = self.caught_up()?;
        if !self.no_sync {
            import::with_progress(|progress| ingest::catch_up_bodies(&context, progress))?;
        }
        Ok(context)
    }
}

fn find_root(context: &Context, typed: &str) -> Result<SessionRow> {
    Ok(context.store.root_of(context.store.find_session(typed)?)?)
}
