//! Ends a session for good, and starts a fresh one on its job.
//!
//! The new session gets the old one's rules, check and worktree, and only what is left of its budgets.
//! A session is handed over once and never resumed, so that no budget is spent twice.

use std::path::Path;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::case::{Ruling, SessionView, act};
use super::checkpoint::{as_argument, continuation, launch, launch_log, under_sb_run};
use super::pause::end_processes;
use super::{Actor, emit};
use crate::app::context::Context;
use crate::app::review;
use crate::error::{Error, Result};
use crate::model::event::payload::SessionInfo;
use crate::model::event::{Control, Event, Kind, Outcome, Status, stable_hash};
use crate::model::health::allowance::budgets_left;
use crate::model::policy::{Cap, Layer, Source, Value};
use crate::model::text::suggestion;
use crate::os::system::{is_on_path, read_text};
use crate::sources::hooks::flags_among;
use crate::sources::{self, AGENTS, Continuation};
use crate::store::{Scope, SessionRow};

/// Linux takes 128 kB in one argument.
const LONGEST_BRIEF: usize = 100_000;
const LONGEST_START: Duration = Duration::from_secs(15);

pub struct Successor<'a> {
    /// None for the same agent.
    pub agent: Option<&'a str>,
    pub brief: &'a str,
    /// They take the place of what would be inherited.
    pub limits: &'a Layer,
    /// More words for the agent's command.
    pub arguments: &'a [String],
}

#[derive(Debug, Serialize, Deserialize, schemars::JsonSchema)]
pub struct HandedOver {
    /// The new session.
    pub session_id: String,
    pub handed_over_from: String,
    pub agent: String,
    /// The limits that it has at its own scope, in words.
    pub limits: String,
}

/// The agents on this machine that can be started on a brief.
pub fn successors(context: &Context) -> Vec<&'static str> {
    let can_start = |name: &&str| {
        let words =
            sources::named(name).and_then(|it| it.continuation("", Continuation::Afresh, Some("")));
        words.is_some_and(|words| is_on_path(&context.setup.environment, &words[0]))
    };
    AGENTS.iter().map(|agent| agent.name()).filter(can_start).collect()
}

/// Another agent starts with its own settings, since permissions do not translate.
fn command(
    context: &Context,
    case: &SessionView,
    wish: &Successor<'_>,
) -> Result<(String, Vec<String>)> {
    let own = case.family.conversation().about.agent.as_deref().unwrap_or("native");
    let name = wish.agent.unwrap_or(own).trim().to_lowercase();
    let brief = as_argument(wish.brief);
    let words = if name == own {
        continuation(context, &case.family, Continuation::Afresh, Some(&brief))
    } else {
        sources::named(&name)
            .and_then(|source| source.continuation("", Continuation::Afresh, Some(&brief)))
    };
    let installed = successors(context);
    let words = if installed.contains(&name.as_str()) { words } else { None };
    let Some(mut words) = words else {
        let hint =
            suggestion(&name, AGENTS.iter().map(|agent| agent.name()).filter(|it| *it != name));
        let choices = if installed.is_empty() { "none".to_owned() } else { installed.join(", ") };
        return Err(Error::Invalid(format!(
            "`{name}` is no agent on the PATH. Name one with --agent; installed here: {choices}{hint}"
        )));
    };
    let given =
        case.state().about.resume_command.as_deref().and_then(shlex::split).unwrap_or_default();
    // That is a command line of `sb run`, and the agent's follows its `--`.
    let given = given.splitn(2, |word| word == "--").last().unwrap_or_default();
    if name == own && flags_among(wish.arguments, &[], &["--model", "-m"]).is_empty() {
        words.extend(flags_among(given, &[], &["--model", "-m"]));
    }
    words.extend_from_slice(wish.arguments);
    Ok((name, words))
}

fn inheritance(context: &Context, case: &SessionView, limits: &Layer) -> Result<Layer> {
    let mut layer = context.store.layer(&Scope::Session(case.row.id.clone()))?;
    // Those of a section for its agent, or of a file that it has deleted, must not fall away.
    layer.rules = case.policy.rules.clone();
    layer.rules.remembered.clear();
    for setting in case.policy.chosen_settings() {
        // A cap reaches the new session anyway, and a copy would outlast a change of it.
        if Cap::of(setting).is_none() || case.policy.source(setting) == Source::Repository {
            layer.values.insert(setting, case.policy.value(setting));
        }
    }
    layer.sections.clear();
    layer.raised_from.clear();
    for (setting, left) in budgets_left(&case.family, &case.policy, case.now) {
        let Some(left) = left.filter(|left| *left > 0.0) else {
            if limits.values.contains_key(&setting) {
                continue;
            }
            let state = if left.is_none() { "It is not known what is" } else { "Nothing is" };
            return Err(Error::Invalid(format!(
                "{state} left of its `{}`. To give the new session a budget, add --{} to `sb sessions handover`",
                setting.name(),
                setting.flag()
            )));
        };
        layer.values.insert(setting, Value::Number((left * 1e6).floor().max(1.0) / 1e6));
    }
    layer.merge(limits);
    Ok(layer)
}

/// Why it cannot be handed over with no new limits, if it cannot.
pub fn obstacle(context: &Context, root: &SessionRow) -> Result<Option<String>> {
    let case = SessionView::read(context, root.key)?;
    let tried =
        check_can_end(context, &case).and_then(|()| inheritance(context, &case, &Layer::default()));
    Ok(tried.err().map(|fault| fault.to_string()))
}

fn check_can_end(context: &Context, case: &SessionView) -> Result<()> {
    let state = case.state();
    let id = &state.id;
    let refuse = |why: String| Err(Error::Invalid(why));
    if let Some(successor) = &state.trail.handed_over_to {
        return refuse(format!("{id} has been handed over to {successor}; go on with that"));
    }
    if let Some(fault) = &case.policy.fault {
        return refuse(format!("the rules of {id} cannot be passed on: {fault}"));
    }
    let is_out_of_reach = !state.is_ours() || state.hold_state.control == Control::Observed;
    if is_out_of_reach && review::is_at_work(context, &case.family)? {
        return refuse(format!(
            "{id} is at work and sb cannot stop it; end it in its own terminal first"
        ));
    }
    Ok(())
}

pub fn hand_over(
    context: &Context,
    root: &SessionRow,
    actor: &Actor,
    wish: &Successor<'_>,
) -> Result<HandedOver> {
    let store = &context.store;
    if wish.brief.trim().is_empty() || wish.brief.len() > LONGEST_BRIEF || wish.brief.contains('\0')
    {
        return Err(Error::Invalid(format!(
            "a brief is 1 to {LONGEST_BRIEF} bytes of text, so nothing was started"
        )));
    }
    let case = SessionView::read(context, root.key)?;
    check_can_end(context, &case)?;
    let about = &case.state().about;
    let Some(folder) =
        about.cwd.as_deref().filter(|it| Path::new(it).is_absolute() && Path::new(it).is_dir())
    else {
        return Err(Error::NotFound(format!("the folder of {} is not on this disk", root.id)));
    };
    let (agent, agent_words) = command(context, &case, wish)?;
    // Whatever would keep the new run from starting must show before the old one is ended.
    let limits = inheritance(context, &case, wish.limits)?;
    super::launch::prepare(&context.setup, &root.id, &limits, Path::new(folder), &agent_words)?;
    let id = format!("handover-{:08x}", stable_hash(&[&root.id, &context.now().to_string()]) >> 32);
    let layer = act(context, root.key, |case, ledger| {
        if case.state().trail.handed_over_to.is_some() {
            return Err(Error::Invalid(format!("{} has just been handed over", root.id)));
        }
        let layer = inheritance(context, case, wish.limits)?;
        store.save_layer(&Scope::Session(id.clone()), &layer, context.now(), &actor.name)?;
        ledger.withdraw(actor, "The session was handed over.")?;
        let reason = format!("Handed over to {id} by {}.", actor.name);
        let ruling = Ruling::new(Outcome::Cancelled, actor, reason);
        ledger.rule(&Ruling { changed: json!({"handed_over_to": id}), ..ruling })?;
        Ok(layer)
    })?;
    end_processes(context, &case)?;
    let info = SessionInfo {
        status: Some(Status::Queued.to_string()),
        title: about.best_title().cloned(),
        forked_from: Some(root.id.clone()),
        git_branch: about.git_branch.clone(),
        cwd: Some(folder.to_owned()),
        ..SessionInfo::default()
    };
    emit(context, vec![Event::of(&id, Kind::Session(Box::new(info)))])?;
    review::follow(context, root.key, None, review::Moment::Later);
    review::inherit(context, root, &store.find_session(&id)?)?;

    let mut flags = Vec::new();
    if let Some(deadline) = about.expires_at.filter(|at| *at > context.now()) {
        flags = vec!["--expires-at".into(), deadline.to_string()];
    }
    let words = under_sb_run(context, &id, flags, agent_words)?;
    launch(context, &id, Some(folder), &words)?;
    wait_for_start(context, &id)?;
    Ok(HandedOver {
        session_id: id,
        handed_over_from: root.id.clone(),
        agent,
        limits: layer.describe(),
    })
}

fn wait_for_start(context: &Context, id: &str) -> Result<()> {
    let row = context.store.find_session(id)?;
    let began = Instant::now();
    while context.store.state(&row)?.life.phase == Status::Queued {
        if began.elapsed() > LONGEST_START {
            let log = launch_log(context, id);
            let said = read_text(&log)?.unwrap_or_default();
            return Err(Error::Invalid(format!(
                "the new session {id} has not started; see {}. {}",
                log.display(),
                said.trim()
            )));
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    Ok(())
}
