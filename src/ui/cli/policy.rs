//! `sb policy`.

use std::path::PathBuf;

use clap::{Args, Subcommand};
use color_eyre::Result;

use super::limits::Limits;
use super::options::misused;
use super::{Exit, Globals, Output};
use crate::app::door::{GetPolicy, Owner, SetPolicy};
use crate::app::inspect::PolicyView;
use crate::app::quality::read_policy_file;
use crate::model::policy::{Layer, Preset, Setting, Source};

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
            let view = globals.caught_up()?.ask(GetPolicy(scope.owner()?))?;
            output.either(&view, |output| {
                print(&view, all, output)?;
                print_sections(&view.set_here, output)
            })
        }
        PolicyCommand::Set { scope, preset, file, reset, limits } => {
            let mut layer = file.as_deref().map(read_policy_file).transpose()?.unwrap_or_default();
            layer.preset = preset.or(layer.preset);
            layer.merge(&limits.0);
            if layer.is_empty() && !reset && file.is_none() {
                misused("give a limit to set, such as --max-cost-usd 10");
            }
            let view = globals.caught_up()?.run(SetPolicy { owner: scope.owner()?, layer, resets: reset })?;
            let set = view.set_here.describe();
            output.either(&view, |output| {
                output.line(format!("{}: {}.", heading(&view), if set.is_empty() { "nothing is set" } else { &set }))
            })
        }
    }
}

impl ScopeArgs {
    fn owner(self) -> Result<Owner> {
        Ok(match (self.project, self.session) {
            (Some(folder), _) => Owner::Project(std::path::absolute(folder)?),
            (None, Some(typed)) => Owner::TypedSession(typed),
            (None, None) => Owner::Default,
        })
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
    let is_shown = |setting: &&Setting| all || !setting.is_threshold() || view.source(**setting) != Source::BuiltIn;
    let rows = Setting::ALL.iter().filter(is_shown).map(|setting| {
        vec![
            setting.name().to_owned(),
            setting.unit().show(policy.value(*setting)),
            view.source(*setting).to_string(),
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
