//! `sb hook` and `sb hooks`.

use std::io::IsTerminal;

use clap::Subcommand;
use color_eyre::Result;
use color_eyre::eyre::{OptionExt, bail};
use serde_json::json;

use super::limits::Limits;
use super::{Exit, Globals, Output};
use crate::app::context::Context;
use crate::app::control::install::{self, Plan};
use crate::app::control::{self, Actor, PolicyEdit};
use crate::app::inspect::Roster;
use crate::model::health::Snapshot;
use crate::model::policy::{Action, Layer, Setting, Value};
use crate::sources::{self, Source};
use crate::store::Scope;

/// How many of the latest sessions are checked against the budget, and how many are named.
const CHECKED_SESSIONS: usize = 200;
const NAMED_SESSIONS: usize = 10;

#[derive(Subcommand)]
pub enum HooksCommand {
    /// Add sb's hooks to the agent's settings, after showing the change. Limits become the default
    #[command(after_help = "Example: sb hooks install claude --max-cost-usd 10")]
    Install {
        #[arg(value_parser = agent)]
        agent: Agent,
        /// Do not ask
        #[arg(long, short)]
        yes: bool,
        #[command(flatten)]
        limits: Limits,
    },
    /// Take them out again
    #[command(after_help = "Example: sb hooks uninstall claude --yes")]
    Uninstall {
        #[arg(value_parser = agent)]
        agent: Agent,
        /// Do not ask
        #[arg(long, short)]
        yes: bool,
    },
    /// Say whether they are installed and would work
    #[command(after_help = "Example: sb hooks status claude")]
    Status {
        #[arg(value_parser = agent)]
        agent: Agent,
    },
}

/// A source that has hooks.
#[derive(Clone, Copy)]
pub struct Agent(pub &'static dyn Source);

pub fn agent(name: &str) -> Result<Agent, String> {
    sources::named(name).filter(|source| source.hooks().is_some()).map(Agent).ok_or_else(|| {
        let hooked = sources::SOURCES.iter().filter(|source| source.hooks().is_some());
        format!("sb has hooks for: {}", hooked.map(|source| source.name()).collect::<Vec<_>>().join(", "))
    })
}

pub fn answer(globals: &Globals, Agent(source): Agent, output: &mut Output) -> Result<Exit> {
    let hooks = source.hooks().ok_or_eyre("that agent has no hooks")?;
    let reply = crate::runtime::hook::run(source, hooks, globals.paths(), std::io::stdin().lock());
    reply.iter().try_for_each(|reply| output.raw_json(&reply.to_string())).map(|()| Exit::Success)
}

pub fn run(globals: &Globals, command: HooksCommand, output: &mut Output) -> Result<Exit> {
    match command {
        HooksCommand::Install { agent: Agent(source), yes, limits } => install(globals, source, yes, limits.0, output),
        HooksCommand::Uninstall { agent: Agent(source), yes } => {
            let plan = install::plan_uninstall(&globals.setup()?, source)?;
            carry_out(&plan, yes, output)?;
            let done = if plan.changes_nothing() { "sb has no hooks in" } else { "Removed sb's hooks from" };
            output.either(&changed(&plan), |output| output.line(format!("{done} {}.", plan.file.display())))
        }
        HooksCommand::Status { agent: Agent(source) } => {
            let status = install::status(&globals.setup()?, source)?;
            output.either(&status, |output| {
                let file = status.settings_file.display();
                match &status.found.command {
                    Some(command) => output
                        .line(format!("Installed in {file} for {}, as: {command}", status.found.events.join(", "))),
                    None => output.line(format!(
                        "Not installed in {file}. To let sb hold {}: sb hooks install {}",
                        source.title(),
                        source.name()
                    )),
                }?;
                status.problems.iter().try_for_each(|problem| output.line(format!("Problem: {problem}.")))
            })
        }
    }
}

fn changed(plan: &Plan) -> serde_json::Value {
    json!({"settings_file": plan.file.to_string_lossy(), "changed": !plan.changes_nothing(), "diff": plan.changes.iter().map(install::Change::diff).collect::<String>()})
}

/// None at the end of input.
fn ask(question: &str, output: &mut Output) -> Result<Option<String>> {
    output.prompt(question)?;
    let answer = std::io::stdin().lines().next().transpose()?;
    if answer.is_none() || !std::io::stdin().is_terminal() {
        output.line("")?;
    }
    Ok(answer.map(|answer| answer.trim().to_lowercase()))
}

/// Shows the change, asks, and makes it.
fn carry_out(plan: &Plan, is_confirmed: bool, output: &mut Output) -> Result<()> {
    if plan.changes_nothing() {
        return Ok(());
    }
    let is_json = output.is_json;
    for change in plan.changes.iter().filter(|_| !is_json) {
        output.line(format!("This changes {}:", change.file.display()))?;
        change.diff().lines().try_for_each(|line| output.line(line.replace('\t', "    ")))?;
    }
    if !is_confirmed
        && (output.is_json || !matches!(ask("Make this change? [y/N]", output)?.as_deref(), Some("y" | "yes")))
    {
        bail!("nothing was changed; answer y, or pass --yes");
    }
    Ok(plan.apply()?)
}

fn install(globals: &Globals, source: &dyn Source, yes: bool, mut limits: Layer, output: &mut Output) -> Result<Exit> {
    let setup = globals.setup()?;
    let plan = install::plan_install(&setup, source)?;
    let context = globals.caught_up()?;
    carry_out(&plan, yes, output)?;
    let has_budget = |layer: &Layer| layer.preset.is_some() || layer.values.keys().any(|setting| setting.is_budget());
    let needs_budget = !has_budget(&limits) && !has_budget(&context.store.layer(&Scope::Default)?);
    if needs_budget && !yes && !output.is_json && !plan.changes_nothing() {
        limits.values.extend(offer_budget(output)?.map(|budget| (Setting::MaxCostUsd, budget)));
    }
    if !limits.is_empty() {
        control::set_policy(
            &context,
            &Scope::Default,
            &PolicyEdit { resets: false, layer: limits },
            &Actor::operator(&context, "cli"),
        )?;
    }
    let (default, over) = (context.store.layer(&Scope::Default)?, over_budget(&context, source)?);
    let problems = install::status(&setup, source)?.problems;
    let mut json = changed(&plan);
    json["sessions_over_budget"] = over.iter().map(|health| health.session_id.as_str()).collect();
    json["problems"] = json!(problems);
    output.either(&json, |output| {
        output.line(format!("{} for {}.", if plan.changes_nothing() { "The hooks were already installed" } else { "Installed the hooks" }, source.title()))?;
        problems.iter().try_for_each(|problem| output.line(format!("Problem: {problem}.")))?;
        output.line(match has_budget(&default) {
            true => format!("Every session has: {}.", default.describe()),
            false => "You have set no budget, so only a loop holds an interactive session. To set one: sb policy set --default --max-cost-usd 10".into(),
        })?;
        if !over.is_empty() {
            output.line("These sessions are already over their budget, and will be held if they go on:")?;
        }
        for health in over.iter().take(NAMED_SESSIONS) {
            let breach = health.breaches.iter().find(|breach| breach.code.is_budget()).map(|breach| breach.detail.as_str());
            output.line(format!("  {}  {:<9}  {}", health.session_id, health.label, breach.unwrap_or_default()))?;
        }
        if over.len() > NAMED_SESSIONS { output.line(format!("  and {} more", over.len() - NAMED_SESSIONS)) } else { Ok(()) }
    })
}

fn offer_budget(output: &mut Output) -> Result<Option<Value>> {
    loop {
        let answer =
            ask("Hold a session and ask you when it has cost how many dollars? [Enter for no budget]", output)?;
        let Some(answer) = answer.filter(|answer| !matches!(answer.as_str(), "" | "n" | "no")) else { return Ok(None) };
        match Setting::MaxCostUsd.unit().read(&answer) {
            Ok(budget) => return Ok(Some(budget)),
            Err(cause) if std::io::stdin().is_terminal() => output.line(cause)?,
            Err(_) => return Ok(None),
        }
    }
}

fn over_budget(context: &Context, source: &dyn Source) -> Result<Vec<Snapshot>> {
    let mut sessions = Roster::default().list(context, Some(CHECKED_SESSIONS), None)?;
    let would_be_held = |health: &Snapshot| {
        health.breaches.iter().any(|breach| breach.code.is_budget() && breach.action > Action::Warn)
    };
    sessions.retain(|health| health.agent == source.name() && would_be_held(health));
    Ok(sessions)
}
