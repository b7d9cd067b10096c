//! What becomes of a step that `sb` cannot check, because its store, its settings or the call itself
//! cannot be used. It goes by the guards, which are plain files, and by what can still be read of the store.

use std::time::Duration;

use super::keeping::place;
use crate::config::{OnError, Paths};
use crate::model::event::ToolInput;
use crate::model::policy::{Group, Policy, ReadCall, Verdict};
use crate::os::repository;
use crate::os::system::Environment;
use crate::sources::vocabulary;
use crate::store::markers::is_switched_off;
use crate::store::{Guard, Guards, Salvage, Whose};

/// A locked store is tried again for this long before a session is stopped over it.
pub const PASSING_FAULT: Duration = Duration::from_secs(15);

/// All that is known of the step.
pub struct Step<'a> {
    pub session_id: Option<&'a str>,
    /// Its agent, model and folder.
    pub group: Group,
    pub call: Option<&'a ToolInput>,
}

#[derive(Debug, PartialEq)]
pub enum Ruling {
    GoOn,
    /// A rule covers the call.
    Refuse(String),
    /// The session had been stopped already.
    Stopped(String),
    /// It might be past a limit or against a rule. This one is worth another try.
    Unsure(String),
}

pub fn rule_on(step: &Step<'_>, fault: &str, paths: &Paths, environment: &Environment) -> Ruling {
    if is_switched_off(paths) {
        return Ruling::GoOn;
    }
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
    if let Some(stop) = sessions.iter().find_map(|guard| guard.stop.as_ref()) {
        return Ruling::Stopped(format!("{stop} (sb has a fault too: {fault})"));
    }
    let mut is_guarded = false;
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
        is_guarded |= policy.as_ref().map_or(true, guards_it);
        if let (Ok(policy), Some(call)) = (policy, step.call) {
            let call = ReadCall::new(
                call,
                place(site.as_ref(), step.group.project.as_deref(), environment),
                vocabulary(),
            );
            match policy.rules.verdict(&call).filter(|_| policy.has_rules()) {
                Some(denial @ Verdict::Deny(_)) => return Ruling::Refuse(denial.to_string()),
                Some(other) => return Ruling::Unsure(format!("{other} sb cannot ask: {fault}")),
                None => {}
            }
        }
    }
    let why = match OnError::in_file(paths) {
        Some(OnError::Hold) => "on_error is \"hold\"",
        None if is_guarded => "a limit or rule of yours applies to it",
        _ => return Ruling::GoOn,
    };
    Ruling::Unsure(format!(
        "this session cannot be checked, and {why}: {fault}. Mend that, or run `sb off` to go on unchecked."
    ))
}

fn guards_it(policy: &Policy) -> bool {
    policy.has_rules() || policy.has_own_stopping_limit() || policy.fault.is_some()
}

/// The step's session and the run that it is part of. If it names none, any of its agent's may be meant.
fn sessions_meant(step: &Step<'_>, guards: &Guards, environment: &Environment) -> Vec<Guard> {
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
