//! Carries out a change through the use case that the command line calls too.

use crate::app::context::Context;
use crate::app::control::{self, Actor, Approval, PolicyEdit, Resumption};
use crate::app::inspect;
use crate::app::quality::{autotune, improve};
use crate::error::Result;
use crate::model::policy::Layer;
use crate::ui::present;
use crate::ui::tui::pages::policy::owner;
use crate::ui::tui::task::Change;
use crate::ui::tui::update::Message;

const VIA: &str = "cockpit";

pub fn carry_out(context: &Context, change: Change) -> Result<Message> {
    let actor = &Actor::operator(context, VIA);
    let key = |session_id: &str| context.store.find_session(session_id).map(|row| row.key);
    let standing =
        |session_id: &str| inspect::health(context, key(session_id)?).map(|health| present::standing(&health));
    Ok(Message::Done(match change {
        Change::Approve { request_id, reason, limits, remembers } => {
            present::decided(&control::approve(context, &request_id, actor, &Approval { reason, limits, remembers })?)
        }
        Change::Deny { request_id, reason } => {
            present::decided(&control::deny(context, &request_id, actor, Some(&reason))?)
        }
        Change::Pause(id) => control::pause(context, key(&id)?, actor, None).and_then(|()| standing(&id))?,
        Change::Cancel(id) => control::cancel(context, key(&id)?, actor, None).and_then(|()| standing(&id))?,
        Change::Resume(id) => {
            let resumed = control::resume(context, key(&id)?, actor, &Resumption::default())?;
            resumed.started.map_or_else(|| standing(&id), |command| Ok(format!("Started: {command}")))?
        }
        Change::Checkpoint(id) => present::checkpointed(&control::checkpoint(context, key(&id)?, actor, None)?),
        Change::Branch { session_id, from } => {
            let branch = control::branch(context, key(&session_id)?, actor, from, None)?;
            return Ok(Message::Notice { title: "Branched".into(), words: present::branched(&branch) });
        }
        Change::Switch { is_off } => {
            control::switch(&context.setup, is_off, VIA, None)?;
            format!("Enforcement is {}.", if is_off { "off" } else { "on" })
        }
        Change::SetPolicy { scope, layer } => {
            let done = format!("Set {} for {}.", layer.describe(), owner(&scope));
            control::set_policy(context, &scope, &PolicyEdit { resets: false, layer }, actor).map(|()| done)?
        }
        Change::ResetPolicy(scope) => {
            control::set_policy(context, &scope, &PolicyEdit { resets: true, layer: Layer::default() }, actor)?;
            format!("Reset the policy for {}.", owner(&scope))
        }
        Change::DecideFault { fault_id, stance } => {
            improve::decide(context, &improve::find(context, &fault_id)?, stance, None, actor)?;
            format!("{fault_id} is {stance}.")
        }
        Change::ApplyTuning(id) => {
            autotune::apply(context, Some(id), false, actor).map(|_| format!("Tuning {id} is in force."))?
        }
        Change::RevertTuning => format!("Tuning {} is reverted.", autotune::revert(context, actor)?.body.tuning_id),
    }))
}
