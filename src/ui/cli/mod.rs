//! The command line: parse, send one query or command, print.

mod agent;
mod alerts;
mod approvals;
mod args;
mod cost;
mod doctor;
mod export;
mod globals;
mod handover;
mod health;
mod help;
mod hooks;
mod import;
mod limits;
mod options;
mod output;
mod period;
mod policy;
mod quality;
mod remote;
mod review;
mod search;
mod serve;
mod sessions;
mod status;
mod status_line;
mod steer;
mod subject;
mod supervise;
mod traces;
mod uninstall;
mod upkeep;
mod usage;
mod worktree;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser};
use color_eyre::Result;

use self::args::{Cli, Command};
use self::globals::{Globals, run_aloud};
use self::output::{Exit, Output, warn};
use self::subject::Route;
use crate::ui::{demo, tui};

/// Runs `sb` with this process's arguments.
pub fn run() -> ExitCode {
    crate::os::process::declare_sb_command();
    if let Some(status) = crate::runtime::runner::lead_if_asked() {
        return status;
    }
    if let Some((agent, globals)) = hooks::installed_call() {
        hooks::answer(&globals, agent);
        // Its reply is flushed. The libraries' own tidying would only keep the agent waiting.
        signal_hook::low_level::exit(0);
    }
    run_command()
}

/// Kept apart, so that a hook does not touch its large frame on the stack.
#[inline(never)]
fn run_command() -> ExitCode {
    let cli = match Cli::of_status_line().map_or_else(parse, Ok) {
        Ok(cli) => cli,
        // To an agent, exit code 2 from a hook means "block this call".
        Err(error)
            if error.use_stderr()
                && std::env::args_os()
                    .take_while(|word| word != "--")
                    .any(|word| word == "hook") =>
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

fn parse() -> Result<Cli, clap::Error> {
    // Only help and errors need the groups.
    Cli::try_parse()
        .or_else(|_| Cli::from_arg_matches(&help::grouped(Cli::command()).try_get_matches()?))
}

fn dispatch(Cli { command, cockpit, mut globals }: Cli, output: &mut Output) -> Result<Exit> {
    let mut command = match command {
        None => Command::Tui(cockpit),
        Some(command) if cockpit == args::TuiArgs::default() => command,
        Some(_) => options::misused("the cockpit's flags go after `sb` alone, or after `sb tui`"),
    };
    match subject::route(&mut command) {
        Route::Here if globals.host.is_some() => options::misused(
            "--host does not apply to this command; run it on that machine, or filter the cockpit with host:",
        ),
        Route::Here | Route::ByFlag => {}
        Route::BySubject(typed, named) => globals.locate(typed, named)?,
    }
    output.host =
        globals.host.clone().filter(|host| !host.eq_ignore_ascii_case(crate::app::remote::LOCAL));
    let globals = &globals;
    match command {
        Command::Alerts { command } => alerts::run(globals, command, output),
        Command::Remote { command } => remote::run(globals, command, output),
        Command::Uninstall { yes } => uninstall::run(globals, yes, output),
        Command::Hook { agent, background: false } => Ok(hooks::answer(globals, agent)),
        Command::Hook { agent, background: true } => hooks::stay_beside(globals, agent),
        Command::Statusline { beside } => status_line::run(globals, beside.as_deref(), output),
        Command::Hooks { command } => hooks::run(globals, command, output),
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
        Command::Sessions { command } => sessions::run(globals, command, output),
        Command::Health(args) => health::run(globals, &args, output),
        Command::Approvals { command } => approvals::run(globals, command, output),
        Command::Policy { command } => policy::run(globals, command, output),
        Command::Trace { id } => traces::show(globals, &id, output),
        Command::Traces(command) => traces::run(globals, command, output),
        Command::Quality(command) => quality::run(globals, command, output),
        Command::Digest(args) => review::digest(globals, args, output),
        Command::Usage(args) => usage::run(globals, args, output),
        Command::Doctor { rebuild, thorough } => doctor::run(globals, rebuild, thorough, output),
        Command::Search(args) => search::run(globals, args, output),
        Command::Status { ascii } => status::run(globals, ascii, output),
        Command::Supervise(command) => supervise::run(globals, command, output),
        Command::Upkeep(command) => upkeep::run(globals, command, Cli::command, output),
        Command::Interface(command) => serve::run(globals, command, output),
        Command::Paths => import::paths(globals, output),
    }
}
