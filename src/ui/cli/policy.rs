//! `sb policy`.

use std::path::PathBuf;

use clap::{Args, Subcommand};
use color_eyre::Result;

use super::limits::LimitFlags;
use super::options::misused;
use super::{Exit, Globals, Output};
use crate::app::door::{
    AcceptPolicy, CheckLine, GetNamedCheck, GetPolicy, InitPolicy, Owner, RemoveRules, SetPolicy,
    TrustCheck,
};
use crate::app::inspect::{PlacedRule, PolicyView};
use crate::app::quality::read_policy_file;
use crate::model::policy::{Layer, Preset, Setting, Source};

#[derive(Subcommand)]
pub enum PolicyCommand {
    /// Show the limits in force, and where each was set: by default those for every session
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
        /// Take one tool rule away
        #[arg(long, value_name = "RULE", help_heading = "Tool rules")]
        remove: Vec<String>,
        #[command(flatten)]
        limits: Box<LimitFlags>,
    },
    /// Say which tool rule a shell line would meet in this folder. Exit 3 if one denies or asks
    #[command(after_help = "Example: sb policy check 'git -C shop push'")]
    Check {
        /// The line, in quotes
        command: String,
        /// In this folder instead
        #[arg(long, value_name = "DIR")]
        project: Option<PathBuf>,
        /// For this session instead
        #[arg(long, conflicts_with = "project")]
        session: Option<String>,
    },
    /// Let a session go by its repository's policy file as it is now. Until then it keeps what the file said before
    #[command(after_help = "Example: sb policy accept last")]
    Accept { session: String },
    /// Write .sb/policy.toml, a starter for the policy that a team commits to this repository
    #[command(after_help = "Example: sb policy init")]
    Init,
    /// Let the check that this repository's policy file names be run, until its text changes
    #[command(after_help = "Example: sb policy trust")]
    Trust {
        /// Do not ask
        #[arg(long, short)]
        yes: bool,
    },
}

#[derive(Args, Default)]
#[group(multiple = false)]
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

pub fn run(globals: &Globals, command: Option<PolicyCommand>, output: &mut Output) -> Result<Exit> {
    match command.unwrap_or(PolicyCommand::Show { scope: ScopeArgs::default(), all: false }) {
        PolicyCommand::Show { scope, all } => {
            let view = globals.caught_up()?.ask(GetPolicy(scope.owner()?))?;
            output.either(&view, |output| {
                print(&view, all, output)?;
                print_sections(&view.set_here, output)
            })
        }
        PolicyCommand::Check { command, project, session } => {
            let owner = ScopeArgs {
                project: project.or(session.is_none().then(|| ".".into())),
                session,
                default: false,
            }
            .owner()?;
            let checked = globals.open()?.ask(CheckLine { owner, line: command })?;
            output.either(&checked, |output| {
                let from = checked
                    .rule
                    .as_ref()
                    .map(|rule| format!(" It is from {}.", origin(rule)))
                    .unwrap_or_default();
                output.line(format!(
                    "{}{from}",
                    checked.reason.as_deref().unwrap_or("No rule covers this line.")
                ))
            })?;
            Ok(if checked.reason.is_some() { Exit::No } else { Exit::Success })
        }
        PolicyCommand::Accept { session } => {
            let view = globals.caught_up()?.run(AcceptPolicy(session))?;
            output.either(&view, |output| print(&view, false, output))
        }
        PolicyCommand::Init => {
            let (file, check) = globals.open()?.run(InitPolicy(std::env::current_dir()?))?;
            output.either(&serde_json::json!({"file": file, "verify": check}), |output| {
                output.line(format!("Wrote {}. It applies at once; commit it to share it.", file.display()))?;
                output.line(match &check {
                    Some(check) => format!("It proposes `{check}` as the project's check. To let that run: sb policy trust"),
                    None => "To have an agent's work checked, set `verify` in it, and run `sb policy trust`.".into(),
                })
            })
        }
        PolicyCommand::Trust { yes } => trust(globals, yes, output),
        PolicyCommand::Set { scope, preset, file, reset, remove, limits } => {
            if scope.session.is_none() && scope.project.is_none() && !scope.default {
                misused("say whose limits these are: a SESSION, --project DIR or --default");
            }
            let mut layer = file.as_deref().map(read_policy_file).transpose()?.unwrap_or_default();
            layer.preset = preset.or(layer.preset);
            layer.merge(&limits.0);
            if layer.is_empty() && !reset && file.is_none() && remove.is_empty() {
                misused("give a limit to set, such as --max-cost-usd 10");
            }
            let door = globals.caught_up()?;
            let owner = scope.owner()?;
            let view = match remove.is_empty() {
                false if layer.is_empty() && !reset => {
                    door.run(RemoveRules { owner, rules: remove })?
                }
                false => misused("remove rules with one command, and set the rest with another"),
                true => door.run(SetPolicy { owner, layer, resets: reset })?,
            };
            let set = view.set_here.describe();
            output.either(&view, |output| {
                output.line(format!(
                    "{}: {}.",
                    heading(&view),
                    if set.is_empty() { "nothing is set" } else { &set }
                ))
            })
        }
    }
}

fn trust(globals: &Globals, is_agreed: bool, output: &mut Output) -> Result<Exit> {
    let door = globals.open()?;
    let folder = std::env::current_dir()?;
    let named = door.ask(GetNamedCheck(folder.clone()))?;
    if !is_agreed && !named.is_trusted {
        let mut answer = None;
        if !output.is_json {
            output.line(format!("{} names this check:", named.file.display()))?;
            output.lines(named.command.lines().map(|line| format!("    {line}")))?;
            output.line("It runs the project's code as you, with what an agent has changed in it, outside any sandbox.")?;
            answer = super::hooks::ask("Let it run? [y/N]", output)?;
        }
        if !answer.is_some_and(|answer| answer == "y" || answer == "yes") {
            return Err(crate::Error::Invalid(
                "nothing was trusted; answer yes, or add --yes".into(),
            )
            .into());
        }
    }
    let trusted = door.run(TrustCheck { folder, shown: Some(named.command) })?;
    output.either(&trusted, |output| {
        output.line(format!(
            "`{}` may now run in {}, until that line changes.",
            trusted.command, trusted.project
        ))
    })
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

fn origin(rule: &PlacedRule) -> String {
    match (rule.source, &rule.name) {
        (Source::Repository, Some(file)) => file.clone(),
        (source, Some(name)) => format!("{source} {name}"),
        (_, None) => "the default policy".into(),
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
    let is_shown = |setting: &&Setting| {
        all || !setting.is_threshold() || view.source(**setting) != Source::BuiltIn
    };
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
    output.line(match (&policy.check.command, &view.untrusted_check) {
        (Some(check), _) => {
            format!(
                "The check is `{check}` (from: {}).",
                view.sources.get("verify").unwrap_or(&Source::BuiltIn)
            )
        }
        (None, Some(check)) => {
            format!("The repository names the check `{check}`. To let it run: sb policy trust")
        }
        (None, None) => "No check is set; --verify sets one.".into(),
    })?;
    if !view.rules.is_empty() {
        let rows = view.rules.iter().map(|it| vec![it.action.clone(), it.rule.clone(), origin(it)]);
        output.table(&["ACTION", "TOOL RULE", "FROM"], rows)?;
    }
    output.lines(
        view.files
            .iter()
            .map(|file| format!("The repository's own policy, which can only tighten, is {file}.")),
    )?;
    output.lines(view.fault.iter().map(|fault| {
        format!("Problem: {fault}. Its sessions are stopped until that is mended.")
    }))?;
    output.line("In an interactive session, built-in limits only warn, except for a loop. A limit that you set acts.")
}

fn print_sections(layer: &Layer, output: &mut Output) -> Result<()> {
    layer.sections.iter().try_for_each(|section| {
        let values = Layer { values: section.values.clone(), ..Layer::default() };
        output.line(format!("For {}: {}.", section.group.describe(), values.describe()))
    })
}
