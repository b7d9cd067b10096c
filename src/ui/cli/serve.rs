//! `sb serve`, and the other commands for outside programs.

use clap::{Args, Subcommand};
use color_eyre::Result;
use serde_json::json;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use super::export::ExportArgs;
use super::{Exit, Globals, Output, warn};
use crate::runtime::collector::{Collector, News, Role};
use crate::ui::server::{Server, schemas};

#[derive(Subcommand)]
#[command(defer = true)]
pub enum InterfaceCommand {
    /// Serve the HTTP API, its streams and an OTLP receiver
    #[command(after_help = "Example: sb serve --listen 127.0.0.1:4318")]
    Serve(ServeArgs),
    /// Write a run as JSONL, ATIF or Markdown, or send runs to an OTLP back end
    #[command(after_help = "Example: sb export last --format markdown --out run.md")]
    Export(ExportArgs),
    /// Print the JSON Schemas of events, snapshots, policies and settings, or the OpenAPI document
    #[command(after_help = "Example: sb schema snapshot")]
    Schema {
        /// By default all of them, by name
        #[arg(value_parser = schemas::NAMES)]
        name: Option<String>,
    },
}

#[derive(Args)]
pub struct ServeArgs {
    /// Where to listen [default: 127.0.0.1:8765]. Port 0 takes a free one
    #[arg(long, value_name = "ADDR")]
    listen: Option<String>,
    /// This port on 127.0.0.1
    #[arg(long, conflicts_with = "listen")]
    port: Option<u16>,
    /// In place of the one that is made and kept in the state folder
    #[arg(long, env = "SB_COCKPIT_TOKEN", hide_env_values = true)]
    token: Option<String>,
}

pub fn run(globals: &Globals, command: InterfaceCommand, output: &mut Output) -> Result<Exit> {
    match command {
        InterfaceCommand::Serve(args) => serve(globals, args, output),
        InterfaceCommand::Export(args) => super::export::run(globals, args, output),
        InterfaceCommand::Schema { name } => {
            let all = || schemas::NAMES.iter().map(|name| (*name, schemas::named(name))).collect();
            let schema = name.as_deref().and_then(schemas::named).unwrap_or_else(all);
            output.either(&schema, |output| output.raw_json(&format!("{schema:#}")))
        }
    }
}

fn serve(globals: &Globals, args: ServeArgs, output: &mut Output) -> Result<Exit> {
    let setup = globals.caught_up()?.setup().clone();
    crate::os::logging::start(&setup.paths.log_dir());
    let mut signals = signal_hook::iterator::Signals::new([SIGTERM, SIGINT, SIGHUP])?;
    let listen = args.listen.or(args.port.map(|port| format!("127.0.0.1:{port}")));
    let token_file = args.token.is_none().then(|| setup.paths.token_file());
    let server =
        Server::start(&setup, listen.as_ref().unwrap_or(&setup.config.api.listen), args.token)?;
    if !server.address.ip().is_loopback() {
        warn(
            "other machines can reach this address, and the token travels in the clear; put a TLS proxy in front",
        );
    }
    let tell = |news| {
        if let News::Trouble(worker, fault) = news {
            warn(&format!("{worker}: {fault}"));
        }
    };
    let _collector = (!globals.no_sync).then(|| Collector::start_as(setup, Role::StandIn, tell));
    let url = format!("http://{}", server.address);
    output.either(&json!({"url": url, "token_file": token_file}), |output| {
        output.line(format!("Listening on {url}"))?;
        token_file
            .iter()
            .try_for_each(|file| output.line(format!("The token is in {}", file.display())))
    })?;
    output.flush()?;
    signals.forever().next();
    Ok(Exit::Success)
}
