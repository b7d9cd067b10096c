//! `sb hook` and `sb hooks`.

use std::io::IsTerminal;
use std::path::PathBuf;

use clap::Subcommand;
use color_eyre::Result;
use color_eyre::eyre::bail;
use serde_json::json;

use super::limits::LimitFlags;
use super::{Exit, Globals, Output, warn};
use crate::app::door::{
    ChangeHooks, DefaultBudget, Door, FindAgents, GetDefaultBudget, GetHookStatus, HookPlan, Owner,
    PlanHooks, SetPolicy, has_budget,
};
use crate::app::install::HookStatus;
use crate::model::policy::{Layer, Setting, Value};
use crate::sources::{self, Source};

/// Further sessions over the budget are only counted.
const NAMED_SESSIONS: usize = 10;
const NONE_FOUND: &str =
    "found no agent that takes hooks; name one, as in `sb hooks install claude`";

#[derive(Subcommand)]
pub enum HooksCommand {
    /// Add sb's hooks to the agent's settings, after saying what changes. Limits become the default
    #[command(after_help = "Example: sb hooks install claude --max-cost-usd 10")]
    Install {
        /// By default each agent that is found on this machine is offered
        #[arg(value_parser = agent)]
        agent: Option<Agent>,
        /// Leave sb out of Claude Code's status line, where it reads the plan's allowances
        #[arg(long)]
        no_status_line: bool,
        /// Show every line that changes
        #[arg(long)]
        diff: bool,
        /// Do not ask
        #[arg(long, short)]
        yes: bool,
        #[command(flatten)]
        limits: LimitFlags,
    },
    /// Take them out again
    #[command(after_help = "Example: sb hooks uninstall claude --yes")]
    Uninstall {
        #[arg(value_parser = agent)]
        agent: Agent,
        /// Show every line that changes
        #[arg(long)]
        diff: bool,
        /// Do not ask
        #[arg(long, short)]
        yes: bool,
    },
    /// Say whether they are installed and would work (the default)
    #[command(after_help = "Example: sb hooks status claude")]
    Status {
        /// By default each agent that is found on this machine
        #[arg(value_parser = agent)]
        agent: Option<Agent>,
    },
}

/// A source that has hooks.
#[derive(Clone, Copy)]
pub struct Agent(pub &'static dyn Source);

pub fn agent(name: &str) -> Result<Agent, String> {
    sources::named(name).filter(|source| source.hooks().is_some()).map(Agent).ok_or_else(|| {
        let hooked = sources::SOURCES.iter().filter(|source| source.hooks().is_some());
        format!(
            "sb has hooks for: {}",
            hooked.map(|source| source.name()).collect::<Vec<_>>().join(", ")
        )
    })
}

#[derive(Clone, Copy)]
struct Consent {
    yes: bool,
    diff: bool,
}

#[derive(Clone)]
struct Wishes {
    consent: Consent,
    no_status_line: bool,
    limits: Layer,
}

/// The agent and the flags, if this process has just such a command line as `install` writes. It runs
/// before every tool call, so it is spared the general parser.
pub fn installed_call() -> Option<(Agent, Globals)> {
    let mut words = std::env::args_os().skip(1);
    if words.next()? != "hook" {
        return None;
    }
    let agent = agent(words.next()?.to_str()?).ok()?;
    let mut globals = Globals::default();
    while let Some(flag) = words.next() {
        let path = match flag.to_str()? {
            "--state-dir" => &mut globals.state_dir,
            "--config" => &mut globals.config,
            _ => return None,
        };
        let value = PathBuf::from(words.next()?);
        if !value.is_absolute() || path.replace(value).is_some() {
            return None;
        }
    }
    Some((agent, globals))
}

pub fn answer(globals: &Globals, Agent(source): Agent) -> Exit {
    crate::runtime::hook::run(source, globals.paths(), std::io::stdin().lock(), std::io::stdout());
    Exit::Success
}

pub fn stay_beside(globals: &Globals, Agent(source): Agent) -> Result<Exit> {
    let input = std::io::stdin().lock();
    let output = std::io::stdout();
    Ok(Exit::Of(crate::runtime::hook::background::run(source, &globals.paths()?, input, output)))
}

pub fn run(globals: &Globals, command: Option<HooksCommand>, output: &mut Output) -> Result<Exit> {
    match command.unwrap_or(HooksCommand::Status { agent: None }) {
        HooksCommand::Install { agent: None, no_status_line, diff, yes, limits } => offer(
            globals,
            Wishes { consent: Consent { yes, diff }, no_status_line, limits: limits.0 },
            output,
        ),
        HooksCommand::Install { agent: Some(Agent(source)), no_status_line, diff, yes, limits } => {
            install(
                globals,
                source,
                Wishes { consent: Consent { yes, diff }, no_status_line, limits: limits.0 },
                output,
            )
        }
        HooksCommand::Uninstall { agent: Agent(source), diff, yes } => {
            let plan = carry_out(
                &globals.door()?,
                PlanHooks::Uninstall(source.name().into()),
                Consent { yes, diff },
                output,
            )?;
            let done = if plan.diffs.is_empty() {
                "sb has no hooks in"
            } else {
                "Removed sb's hooks from"
            };
            output.either(&changed(&plan), |output| {
                output.line(format!("{done} {}.", plan.settings_file.display()))
            })
        }
        HooksCommand::Status { agent: Some(Agent(source)) } => {
            let status = globals.door()?.ask(GetHookStatus(source.name().into()))?;
            output.either(&status, |output| print_status(&status, source, output))
        }
        HooksCommand::Status { agent: None } => {
            let door = globals.door()?;
            let mut statuses = Vec::new();
            let found = found_agents(&door)?;
            for source in &found {
                statuses.push(door.ask(GetHookStatus(source.name().into()))?);
            }
            output.list("agents", &statuses, |output| {
                for (status, source) in statuses.iter().zip(&found) {
                    output.prompt(&format!("{}:", source.title()))?;
                    print_status(status, *source, output)?;
                }
                output.lines(found.is_empty().then_some(NONE_FOUND))
            })
        }
    }
}

fn found_agents(door: &Door) -> Result<Vec<&'static dyn Source>> {
    Ok(door.ask(FindAgents)?.iter().filter_map(|name| sources::named(name)).collect())
}

fn print_status(status: &HookStatus, source: &dyn Source, output: &mut Output) -> Result<()> {
    let file = status.settings_file.display();
    let title = source.title();
    let name = source.name();
    match &status.found.command {
        Some(command) => output.line(format!(
            "Installed in {file} for {}, as: {command}",
            status.found.events.join(", ")
        ))?,
        None => output.line(format!(
            "Not installed in {file}. To let sb hold {title}: sb hooks install {name}"
        ))?,
    }
    output.lines(status.problems.iter().map(|problem| format!("Problem: {problem}.")))?;
    output.lines(status.notes.iter().map(|note| format!("Note: {note}.")))
}

/// Installs for each agent that is found, and that the user agrees to.
fn offer(globals: &Globals, wishes: Wishes, output: &mut Output) -> Result<Exit> {
    let found = found_agents(&globals.door()?)?;
    if found.is_empty() {
        bail!(NONE_FOUND);
    }
    if !output.is_json {
        output.line(format!(
            "Found {}.",
            Vec::from_iter(found.iter().map(|it| it.title())).join(", ")
        ))?;
    }
    let mut exit = Exit::Error;
    for source in found {
        // One that is declined, or whose settings do not parse, does not stop the rest.
        match install(globals, source, wishes.clone(), output) {
            Ok(done) => exit = done,
            Err(error) => {
                output.flush()?;
                warn(&format!("{}: {error}", source.title()));
            }
        }
    }
    Ok(exit)
}

fn changed(plan: &HookPlan) -> serde_json::Value {
    let diff: String = plan.diffs.iter().map(|(_, diff)| diff.as_str()).collect();
    json!({"settings_file": plan.settings_file.to_string_lossy(), "changed": !plan.diffs.is_empty(), "diff": diff})
}

/// None at the end of input.
pub fn ask(question: &str, output: &mut Output) -> Result<Option<String>> {
    output.prompt(question)?;
    let answer = std::io::stdin().lines().next().transpose()?;
    if answer.is_none() || !std::io::stdin().is_terminal() {
        output.line("")?;
    }
    Ok(answer.map(|answer| answer.trim().to_lowercase()))
}

/// `+120 -1 lines`.
fn size(diff: &str) -> String {
    let in_hunks = || diff.lines().skip_while(|line| !line.starts_with("@@"));
    let count = |sign| in_hunks().filter(|line| line.starts_with(sign)).count();
    format!("+{} -{} lines", count('+'), count('-'))
}

fn print_diffs(plan: &HookPlan, output: &mut Output) -> Result<()> {
    for (file, diff) in &plan.diffs {
        output.line(format!("This changes {}:", file.display()))?;
        output.lines(diff.lines().map(|line| line.replace('\t', "    ")))?;
    }
    Ok(())
}

fn adds_status_line(plan: &HookPlan) -> bool {
    let mut lines = plan.diffs.iter().flat_map(|(_, diff)| diff.lines());
    lines.any(|line| line.starts_with('+') && line.contains(" statusline"))
}

fn print_summary(change: &PlanHooks, plan: &HookPlan, output: &mut Output) -> Result<()> {
    for (file, diff) in &plan.diffs {
        output.line(format!("This changes {}: {}.", file.display(), size(diff)))?;
    }
    output.line(match change {
        PlanHooks::Uninstall(_) => "It takes out what sb put there.",
        PlanHooks::Install { .. } if adds_status_line(plan) => {
            "The agent will call sb around each step, and show sb's status line under any of your own."
        }
        PlanHooks::Install { .. } => "The agent will call sb around each step.",
    })
}

fn is_agreed(plan: &HookPlan, output: &mut Output) -> Result<bool> {
    loop {
        match ask("Make this change? [y/N, or d to see every line]", output)?.as_deref() {
            Some("d" | "diff") => print_diffs(plan, output)?,
            answer => return Ok(matches!(answer, Some("y" | "yes"))),
        }
    }
}

/// Sums up the change, asks, and makes it.
fn carry_out(
    door: &Door,
    change: PlanHooks,
    consent: Consent,
    output: &mut Output,
) -> Result<HookPlan> {
    let plan = door.ask(change.clone())?;
    if plan.diffs.is_empty() {
        return Ok(plan);
    }
    match (output.is_json, consent.diff) {
        (true, _) => {}
        (false, true) => print_diffs(&plan, output)?,
        (false, false) => print_summary(&change, &plan, output)?,
    }
    if !consent.yes && (output.is_json || !is_agreed(&plan, output)?) {
        bail!("nothing was changed; answer y, or pass --yes");
    }
    door.run(ChangeHooks { change, agreed: plan.clone() })?;
    Ok(plan)
}

fn install(
    globals: &Globals,
    source: &dyn Source,
    wishes: Wishes,
    output: &mut Output,
) -> Result<Exit> {
    let Wishes { consent, no_status_line, mut limits } = wishes;
    let door = globals.caught_up()?;
    let agent = || source.name().to_owned();
    let plan = carry_out(
        &door,
        PlanHooks::Install { agent: agent(), adds_status_line: !no_status_line },
        consent,
        output,
    )?;
    let may_ask = !consent.yes && !output.is_json && !plan.diffs.is_empty();
    if may_ask && !has_budget(&limits) && door.ask(GetDefaultBudget(agent()))?.limits.is_none() {
        limits.values.extend(offer_budget(output)?.map(|budget| (Setting::MaxCostUsd, budget)));
    }
    if !limits.is_empty() {
        door.run(SetPolicy { owner: Owner::Default, layer: limits, resets: false })?;
    }
    let budget = door.ask(GetDefaultBudget(agent()))?;
    let HookStatus { problems, notes, .. } = door.ask(GetHookStatus(agent()))?;
    let mut json = changed(&plan);
    json["sessions_over_budget"] =
        budget.sessions_over.iter().map(|health| health.session_id.as_str()).collect();
    (json["problems"], json["notes"]) = (json!(problems), json!(notes));
    output.either(&json, |output| {
        let done = if plan.diffs.is_empty() { "The hooks were already installed" } else { "Installed the hooks" };
        output.line(format!("{done} for {}.", source.title()))?;
        output.lines(problems.iter().map(|problem| format!("Problem: {problem}.")))?;
        output.lines(notes.iter().map(|note| format!("Note: {note}.")))?;
        if adds_status_line(&plan) {
            output.line(
                "Its status line now shows sb's, under any of your own. To undo that, install with --no-status-line.",
            )?;
        }
        print_budget(&budget, output)
    })
}

fn print_budget(
    DefaultBudget { limits, sessions_over: over }: &DefaultBudget,
    output: &mut Output,
) -> Result<()> {
    match limits {
        Some(limits) => output.line(format!("Every session has: {}.", limits.describe()))?,
        None => output.line(
            "You have set no budget, so only a loop holds an interactive session. \
             To set one: sb policy set --default --max-cost-usd 10",
        )?,
    }
    if !over.is_empty() {
        output.line(
            "These sessions are already over their budget, and will be held if they go on:",
        )?;
    }
    for health in over.iter().take(NAMED_SESSIONS) {
        let breach = health
            .breaches
            .iter()
            .find(|breach| breach.code.is_budget())
            .map(|breach| breach.detail.as_str());
        output.line(format!(
            "  {}  {:<9}  {}",
            health.session_id,
            health.state,
            breach.unwrap_or_default()
        ))?;
    }
    if over.len() > NAMED_SESSIONS {
        output.line(format!("  and {} more", over.len() - NAMED_SESSIONS))?;
    }
    Ok(())
}

fn offer_budget(output: &mut Output) -> Result<Option<Value>> {
    loop {
        let answer = ask(
            "Hold a session and ask you when it has cost how many dollars? [Enter for no budget]",
            output,
        )?;
        let Some(answer) = answer.filter(|answer| !matches!(answer.as_str(), "" | "n" | "no"))
        else {
            return Ok(None);
        };
        match Setting::MaxCostUsd.unit().read(&answer) {
            Ok(budget) => return Ok(Some(budget)),
            Err(cause) if std::io::stdin().is_terminal() => output.line(cause)?,
            Err(_) => return Ok(None),
        }
    }
}
