//! `sb policy`.

use std::path::{Path, PathBuf};

use clap::{Args, CommandFactory, Subcommand};
use color_eyre::Result;

use super::args::Cli;
use super::limits::Limits;
use super::{Exit, Globals, Output};
use crate::app::context::Context;
use crate::app::control::{self, Actor, PolicyEdit};
use crate::app::inspect::{self, PolicyView};
use crate::app::quality::read_policy_file;
use crate::error::Error;
use crate::model::event::Event;
use crate::model::policy::{Layer, Preset, Setting, Source};
use crate::store::Scope;

/// Nobody types an id this long, so a prefix of one is not the name of a session to come.
const MACHINE_MADE_ID: usize = 16;

#[derive(Subcommand)]
pub enum PolicyCommand {
    /// Show the limits in force, and where each was set
    #[command(after_help = "Example: sb policy show --project .")]
    Show {
        #[command(flatten)]
        scope: ScopeArgs,
        /// Also the thresholds that raise flags
        #[arg(long)]
        all: bool,
    },
    /// Set limits. `off` lifts one. A session's win over its project's, and those over the default
    #[command(after_help = "Example: sb policy set --project . --max-cost-usd 10 --action pause")]
    Set {
        #[command(flatten)]
        scope: ScopeArgs,
        /// Start again from a preset: default or secondbrain
        #[arg(long, value_name = "NAME", value_parser = Preset::read)]
        preset: Option<Preset>,
        /// Read settings from a TOML file; flags win over it
        #[arg(long, value_name = "FILE", visible_alias = "policy")]
        file: Option<PathBuf>,
        /// Drop everything that was set at this scope before
        #[arg(long)]
        reset: bool,
        #[command(flatten)]
        limits: Limits,
    },
}

#[derive(Args)]
#[group(required = true, multiple = false)]
pub struct ScopeArgs {
    /// One session, which need not have started
    pub session: Option<String>,
    /// The sessions that work in this folder or below it
    #[arg(long, value_name = "DIR")]
    pub project: Option<PathBuf>,
    /// Every session
    #[arg(long)]
    pub default: bool,
}

pub fn run(globals: &Globals, command: PolicyCommand, output: &mut Output) -> Result<Exit> {
    match command {
        PolicyCommand::Show { scope, all } => {
            let context = globals.caught_up()?;
            let scope = resolve(&context, scope, false)?;
            let (view, layer) = (inspect::policy(&context, &scope)?, context.store.layer(&scope)?);
            output.either(&view, |output| print(&view, all, output).and_then(|()| print_sections(&layer, output)))
        }
        PolicyCommand::Set { scope, preset, file, reset, limits } => {
            let mut layer = file.as_deref().map(read_policy_file).transpose()?.unwrap_or_default();
            layer.preset = preset.or(layer.preset);
            layer.merge(&limits.0);
            if layer.is_empty() && !reset && file.is_none() {
                Cli::command()
                    .error(
                        clap::error::ErrorKind::MissingRequiredArgument,
                        "give a limit to set, such as --max-cost-usd 10",
                    )
                    .exit();
            }
            let context = globals.caught_up()?;
            let scope = resolve(&context, scope, true)?;
            control::set_policy(
                &context,
                &scope,
                &PolicyEdit { resets: reset, layer },
                &Actor::operator(&context, "cli"),
            )?;
            let view = inspect::policy(&context, &scope)?;
            output.either(&view, |output| {
                let set = context.store.layer(&scope)?.describe();
                output.line(format!("{}: {}.", heading(&view), if set.is_empty() { "nothing is set" } else { &set }))
            })
        }
    }
}

/// A folder as sessions name it.
pub fn project_name(folder: &Path) -> Result<String> {
    let whole = folder.canonicalize().or_else(|_| std::path::absolute(folder))?;
    Ok(whole.components().as_path().display().to_string())
}

/// A policy may come before its session, so an id that matches none is taken as given.
fn resolve(context: &Context, scope: ScopeArgs, may_name_a_new_session: bool) -> Result<Scope> {
    if let Some(folder) = scope.project {
        return project_name(&folder).map(Scope::Project);
    }
    let Some(typed) = scope.session else { return Ok(Scope::Default) };
    Event::check_session_id(&typed).map_err(Error::Invalid)?;
    // `job1` is a session of its own, though `job10` exists.
    let is_meant = |id: &str| !may_name_a_new_session || id == typed || typed == "last" || id.len() >= MACHINE_MADE_ID;
    match context.store.find_session(&typed) {
        Ok(row) if is_meant(&row.id) => Ok(Scope::Session(context.store.root_of(row)?.id)),
        Err(error) if typed == "last" || matches!(error, Error::Store(_)) => Err(error.into()),
        _ => Ok(Scope::Session(typed)),
    }
}

fn heading(view: &PolicyView) -> String {
    match (view.scope, &view.name) {
        (Source::Session, Some(id)) if !view.exists => format!("Session {id} (not started yet)"),
        (Source::Session, Some(id)) => format!("Session {id}"),
        (_, Some(folder)) => format!("Project {folder}"),
        (_, None) => "Default policy".to_owned(),
    }
}

fn print(view: &PolicyView, all: bool, output: &mut Output) -> Result<()> {
    let policy = &view.policy;
    let is_shown = |setting: &&Setting| all || !setting.is_threshold() || policy.source(**setting) != Source::BuiltIn;
    let rows = Setting::ALL.iter().filter(is_shown).map(|setting| {
        vec![
            setting.name().to_owned(),
            setting.unit().show(policy.value(*setting)),
            policy.source(*setting).to_string(),
            setting.help().to_owned(),
        ]
    });
    output.line(heading(view))?;
    output.table(&["SETTING", "VALUE>", "FROM", "MEANING"], rows)?;
    output.line("In an interactive session, built-in limits only warn, except for a loop. A limit that you set acts.")
}

fn print_sections(layer: &Layer, output: &mut Output) -> Result<()> {
    layer.sections.iter().try_for_each(|section| {
        let values = Layer { values: section.values.clone(), ..Layer::default() };
        output.line(format!("For {}: {}.", section.group.describe(), values.describe()))
    })
}
