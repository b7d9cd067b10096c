//! Passing a session's job on to a fresh one.

use serde::{Deserialize, Serialize};

use super::{Call, CatchUp, Command, Query};
use crate::app::control::handover::{self, HandedOver, Successor};
use crate::app::inspect;
use crate::error::Result;
use crate::model::policy::Layer;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GetBrief(pub String);

#[derive(Serialize, Deserialize, schemars::JsonSchema)]
pub struct Brief {
    pub session_id: String,
    pub brief: String,
    /// Those that could take it, its own first.
    pub agents: Vec<String>,
    /// Why it cannot be handed over as it is, such as a budget that is used up.
    pub obstacle: Option<String>,
}

impl Query for GetBrief {
    type Answer = Brief;

    fn answer(self, call: &Call<'_>) -> Result<Brief> {
        let context = call.context()?;
        let root = call.root(&self.0)?;
        super::verification::look_at_files(call, Some(&root.id))?;
        let family = context.store.family(&root)?;
        let mut agents = handover::successors(context);
        agents.sort_by_key(|name| family.conversation().about.agent.as_deref() != Some(name));
        let brief = inspect::brief(context, &root)?;
        Ok(Brief {
            obstacle: handover::obstacle(context, &root)?,
            session_id: root.id,
            brief,
            agents: agents.into_iter().map(str::to_owned).collect(),
        })
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct HandOver {
    pub session: String,
    /// None for the same agent.
    pub agent: Option<String>,
    pub brief: String,
    pub limits: Layer,
    /// More words for the agent's command.
    pub arguments: Vec<String>,
}

impl Command for HandOver {
    type Answer = HandedOver;
    const LOOSENS_CONTROL_AS: &'static [&'static str] = &["sessions handover"];

    fn carry_out(self, call: &Call<'_>) -> Result<HandedOver> {
        // It may have gone on spending while the brief was edited.
        CatchUp::Events.carry_out(call)?;
        let wish = Successor {
            agent: self.agent.as_deref(),
            brief: &self.brief,
            limits: &self.limits,
            arguments: &self.arguments,
        };
        handover::hand_over(call.context()?, &call.root(&self.session)?, &call.actor(), &wish)
    }
}
