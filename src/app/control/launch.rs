//! Gives the agent under `sb run` our hooks for that run alone, or finds that it must not start.

use std::path::Path;

use super::install;
use crate::app::context::Setup;
use crate::config::OnError;
use crate::error::{Error, Result};
use crate::model::event::stable_hash;
use crate::model::policy::{Layer, Policy, Source as PolicySource};
use crate::os::process::program_name;
use crate::os::repository;
use crate::os::system::{read_text, replace_file};
use crate::sources::hooks::{
    Injection, Launch, ONE_RUN_VARIABLE, Refusal, Registration, flags_among,
};
use crate::sources::{AGENTS, Source};
use crate::store::Whose;

/// Programs that run the rest of their command line.
const WRAPPERS: &[&str] = &[
    "bunx",
    "caffeinate",
    "env",
    "ionice",
    "nice",
    "nohup",
    "npx",
    "setsid",
    "stdbuf",
    "time",
    "timeout",
];

/// The command as it is to be started.
pub struct Prepared {
    pub words: Vec<String>,
    pub variables: Vec<(String, String)>,
}

/// The agent that the command runs, and where its own words begin.
fn agent_in(words: &[String]) -> Option<(&'static dyn Source, usize)> {
    let name = |at: usize| program_name(&words[at..=at]);
    let reach = if WRAPPERS.contains(&program_name(words)) { words.len() } else { 1 };
    (0..reach.min(words.len())).find_map(|at| {
        let is_it = |agent: &&dyn Source| agent.hooks().is_some() && agent.is_program(name(at));
        Some((AGENTS.iter().copied().find(is_it)?, at))
    })
}

/// With the variables that `env` among these `wrappers` sets or unsets, which may choose another account.
fn as_seen_by_agent(setup: &Setup, wrappers: &[String]) -> Setup {
    let mut setup = setup.clone();
    for pair in wrappers.windows(2) {
        match pair[1].split_once('=') {
            Some((name, value)) => setup.environment.set(name, value),
            None if pair[0] == "-u" => setup.environment.set(&pair[1], ""),
            None => {}
        }
    }
    setup
}

/// `limits` are those that the run is about to be given, and `folder` is where it will work.
pub fn prepare(
    setup: &Setup,
    session_id: &str,
    limits: &Layer,
    folder: &Path,
    words: &[String],
) -> Result<Prepared> {
    // The file may hold the check, a limit or a rule, and the run would go without.
    if let Some(fault) = policy_in_force(setup, session_id, limits, folder)?.and_then(|it| it.fault)
    {
        return Err(Error::Invalid(format!(
            "the command was not started, because its policy cannot be read: {} Mend that, or run `sb off` to go unchecked",
            crate::model::text::sentence(&fault)
        )));
    }
    let mut prepared = Prepared { words: words.to_vec(), variables: Vec::new() };
    let named = agent_in(words);
    let setup = &as_seen_by_agent(setup, &words[..named.map_or(0, |(_, at)| at)]);
    if let Some((agent, at)) = named {
        match hooks_for(setup, agent, &words[at..]) {
            Ok(injection) => {
                write(&injection)?;
                prepared.words.splice(at + 1..at + 1, injection.arguments);
                prepared.variables = injection.variables;
            }
            Err(why) if has_rules(setup, session_id, limits, folder)? => {
                return Err(Error::Invalid(format!(
                    "{} was not started, because a tool rule is in force and no hook could enforce it: {why}",
                    agent.title()
                )));
            }
            // Its limits still act, through its log.
            Err(_) => {}
        }
    }
    // The command may start any agent. One that gets no hooks this way is caught by its first call.
    for agent in AGENTS.iter().copied() {
        if named.is_none_or(|(named, _)| named.name() != agent.name())
            && let Ok(injection) = injection(setup, agent, &[])
            && !injection.variables.is_empty()
            && installed_hooks_work(setup, agent, &[]).is_err()
        {
            write(&injection)?;
            prepared.variables.extend(injection.variables);
        }
    }
    Ok(prepared)
}

/// The same for the agent's own command `resume`, which goes on with what `first` began. It is
/// started as that was: by the same path and wrappers, and with the same model.
pub fn prepare_again(
    setup: &Setup,
    session_id: &str,
    limits: &Layer,
    folder: &Path,
    first: &[String],
    mut resume: Vec<String>,
) -> Result<Prepared> {
    if let (Some((_, at)), Some((_, own))) = (agent_in(first), agent_in(&resume)) {
        let is_subcommand = resume.get(own + 1).is_some_and(|word| !word.starts_with('-'));
        let flags_at = own + 1 + usize::from(is_subcommand);
        resume.splice(flags_at..flags_at, flags_among(&first[at..], &[], &["--model", "-m"]));
        resume.splice(own..=own, first[..=at].iter().cloned());
    }
    prepare(setup, session_id, limits, folder, &resume)
}

/// What the agent needs, which is nothing if its installed hooks will run. Else the cause and its fix.
fn hooks_for(setup: &Setup, agent: &dyn Source, words: &[String]) -> Result<Injection, String> {
    let Err(problem) = installed_hooks_work(setup, agent, words) else {
        return Ok(Injection::default());
    };
    injection(setup, agent, words).map_err(|refusal| match refusal {
        Refusal::NeedsInstall => problem,
        Refusal::Obstacle(obstacle) => obstacle,
    })
}

fn installed_hooks_work(setup: &Setup, agent: &dyn Source, words: &[String]) -> Result<(), String> {
    let status = install::status_at_launch(setup, agent, words).map_err(|it| it.to_string())?;
    match status.problems.into_iter().next() {
        Some(problem) => Err(problem),
        None if status.installed => Ok(()),
        None => Err(format!(
            "it takes hooks only from its own settings; run `sb hooks install {}`",
            agent.name()
        )),
    }
}

fn injection(setup: &Setup, agent: &dyn Source, words: &[String]) -> Result<Injection, Refusal> {
    let hooks = agent.hooks().ok_or(Refusal::NeedsInstall)?;
    let own =
        install::hook_command(setup, agent).map_err(|it| Refusal::Obstacle(it.to_string()))?;
    let command = &format!("/usr/bin/env {ONE_RUN_VARIABLE}=1 {own}");
    let fails_closed = setup.config.on_error == Some(OnError::Hold);
    // Runs that would write the same files share them, so nothing needs to be cleared away.
    let hash = stable_hash(&[command, &fails_closed.to_string()]) >> 32;
    let name = format!("{}-{hash:08x}", agent.name());
    hooks.inject(&Launch {
        words,
        environment: &setup.environment,
        registration: Registration { command, fails_closed },
        folder: &setup.paths.state_dir.join("run-hooks").join(name),
    })
}

fn write(injection: &Injection) -> Result<()> {
    for (file, text) in &injection.files {
        if read_text(file).ok().flatten().as_ref() != Some(text) {
            replace_file(file, text)?;
        }
    }
    Ok(())
}

/// A policy that cannot be read may hold one.
fn has_rules(setup: &Setup, session_id: &str, limits: &Layer, folder: &Path) -> Result<bool> {
    let policy = policy_in_force(setup, session_id, limits, folder)?;
    Ok(policy.is_some_and(|policy| policy.has_rules() || policy.fault.is_some()))
}

/// None while `sb` is switched off.
fn policy_in_force(
    setup: &Setup,
    session_id: &str,
    limits: &Layer,
    folder: &Path,
) -> Result<Option<Policy>> {
    let context = setup.open()?;
    let site = repository::site(&folder.to_string_lossy(), setup.environment.home.as_deref());
    let policy = context.store.policy_for(&Whose::folder(Some(&site), Some(session_id)))?;
    let policy = policy.under(limits, PolicySource::Session);
    Ok((!context.is_switched_off()).then_some(policy))
}
