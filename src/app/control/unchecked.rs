//! What becomes of a step that `sb` cannot check, because its store, its settings or the call itself
//! cannot be used. It goes by the guards, which are plain files, and by what can still be read of the store.

use std::time::{Duration, Instant};

use super::keeping::place;
use crate::config::{OnError, Paths};
use crate::error::{Error, Result};
use crate::model::event::ToolInput;
use crate::model::health::gate::{Fallback, Remains};
use crate::model::policy::{Group, Policy, ReadCall, RuleVerdict};
use crate::os::repository;
use crate::os::system::Environment;
use crate::sources::vocabulary;
use crate::store::markers::is_switched_off;
use crate::store::{Guard, Guards, Salvage, Whose};

/// A locked store is tried again for this long before a session is stopped over it.
pub fn patience_with_lock() -> Duration {
    3 * crate::os::platform::lock_wait()
}

/// All that is known of the step.
pub struct UncheckedStep<'a> {
    pub session_id: Option<&'a str>,
    /// Its agent, model and folder.
    pub group: Group,
    pub call: Option<&'a ToolInput>,
}

/// Tries `check` until it works, or until the fault is one that the step must be answered under. Only a fault that
/// may pass is tried again, and only for a step that would be stopped for no better reason.
pub fn try_to_check<T>(
    deadline: Instant,
    mut check: impl FnMut() -> Result<T>,
    fallback: impl Fn(&Error) -> Fallback,
) -> Result<T, (Error, Fallback)> {
    loop {
        let fault = match check() {
            Ok(answer) => return Ok(answer),
            Err(fault) => fault,
        };
        let fallback = fallback(&fault);
        let is_worth_retry = fault.may_pass() && matches!(fallback, Fallback::Unsure(_));
        if !is_worth_retry || Instant::now() >= deadline {
            return Err((fault, fallback));
        }
    }
}

pub fn remains(step: &UncheckedStep<'_>, paths: &Paths, environment: &Environment) -> Remains {
    let guards = Guards::new(&paths.state_dir);
    let salvage = Salvage::open(&paths.sessions_db());
    let mut sessions = sessions_meant(step, &guards, environment);
    for id in step.session_id.into_iter().chain(environment.get("SB_SESSION_ID")) {
        let salvaged = salvage.as_ref().and_then(|store| store.guard(id));
        // It adds a stop that the guards lack, or a session that they do not know.
        if let Some(guard) = salvaged
            && (guard.stop.is_some() || sessions.iter().all(|known| known.root_id != guard.root_id))
        {
            sessions.push(Guard { group: step.group.clone(), ..guard });
        }
    }
    let layers = guards.layers().or_else(|| salvage?.layers()).unwrap_or_default();
    let kept: Vec<_> = sessions.iter().flat_map(|guard| guard.kept.clone()).collect();
    let mut remains = Remains {
        is_switched_off: is_switched_off(paths),
        stop: sessions.iter().find_map(|guard| guard.stop.clone()),
        on_error: OnError::in_file(paths),
        ..Remains::default()
    };
    let unknown = (step.session_id, &step.group);
    for (id, group) in
        sessions.iter().map(|it| (Some(it.root_id.as_str()), &it.group)).chain([unknown])
    {
        let site = group
            .project
            .as_deref()
            .map(|folder| repository::site(folder, environment.home.as_deref()));
        let groups = vec![
            group.clone(),
            Group { project: site.as_ref().map(|it| it.in_project()), ..group.clone() },
        ];
        let whose = Whose { groups, kept: kept.clone(), ..Whose::folder(site.as_ref(), id) };
        let policy = whose.policy(|scope| layers.at(scope));
        remains.is_guarded |= policy.as_ref().map_or(true, guards_it);
        if let (Ok(policy), Some(call)) = (policy, step.call) {
            let call = ReadCall::new(
                call,
                place(site.as_ref(), step.group.project.as_deref(), environment),
                vocabulary(),
            );
            match policy.rules.verdict(&call) {
                _ if !policy.has_rules() => {}
                Some(denial @ RuleVerdict::Deny(_)) => remains.denial = Some(denial.to_string()),
                Some(question) => remains.question = Some(question.to_string()),
                None => {}
            }
        }
    }
    remains
}

fn guards_it(policy: &Policy) -> bool {
    policy.has_rules() || policy.has_own_stopping_limit() || policy.fault.is_some()
}

/// The step's session and the run that it is part of. If it names none, any of its agent's may be meant.
fn sessions_meant(
    step: &UncheckedStep<'_>,
    guards: &Guards,
    environment: &Environment,
) -> Vec<Guard> {
    let mut meant =
        Vec::from_iter(environment.get("SB_SESSION_ID").and_then(|run| guards.session(run)));
    if let Some(own) = step.session_id.and_then(|id| guards.session(id)) {
        meant.extend(guards.session(&own.root_id));
        meant.push(own);
        return meant;
    }
    let may_be_meant = |guard: &Guard| match (step.session_id, &step.group.agent) {
        (None, agent) => agent.is_none() || guard.group.agent == *agent,
        // Only a person or a script names a session by less than its id.
        (Some(typed), None) => typed == "last" || guard.session_id.starts_with(typed),
        (Some(_), Some(_)) => false,
    };
    if step.session_id.is_none() || step.group.agent.is_none() {
        meant.extend(guards.all_sessions().into_iter().filter(may_be_meant));
    }
    meant
}
