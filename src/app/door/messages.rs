//! Words for an agent. A subagent stands for its top-level session.

use serde::{Deserialize, Serialize};

use super::{Call, Command, Request};
use crate::app::control::{
    self,
    messages::{self, Outlook},
};
use crate::error::Result;
use crate::model::text::one_line;
use crate::model::text::secrets::redact;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SendMessage {
    pub session: String,
    pub text: String,
}

#[derive(Serialize, Deserialize, schemars::JsonSchema)]
pub struct SentMessage {
    pub session_id: String,
    pub message_id: String,
    /// `queued` or `delivered`.
    pub state: String,
    /// What it waits for, in a sentence.
    pub detail: String,
    /// Something in it looked like a secret, and the agent gets it without that.
    pub is_redacted: bool,
}

impl Command for SendMessage {
    type Answer = SentMessage;
    /// It lets a held agent go on.
    const LOOSENS_CONTROL_AS: &'static [&'static str] = &["sessions send"];

    fn carry_out(self, call: &Call<'_>) -> Result<SentMessage> {
        let context = call.context()?;
        let root = call.root(&self.session)?;
        let (message_id, outlook) = messages::send(context, root.key, &call.actor(), &self.text)?;
        let is_queued = context
            .store
            .queued_messages(root.key)?
            .iter()
            .any(|it| it.message_id.as_ref() == Some(&message_id));
        let detail = match outlook {
            _ if !is_queued => "The agent has it.",
            Outlook::NextStep => {
                "The agent gets it at its next step, if it has hooks or asks the gate."
            }
            Outlook::Waking => "The agent is idle, and is being woken for it.",
            Outlook::NextTurn => {
                "The agent is not at work and cannot be woken, so it waits for the next turn."
            }
            Outlook::Resume => "The session is paused, so it waits for `sb sessions resume`.",
            Outlook::Budget => "A budget is exceeded, so it waits until that is raised.",
        };
        let state = if is_queued { "queued" } else { "delivered" };
        let redacted = redact(&self.text);
        let is_redacted = redacted != self.text;
        let mut detail = detail.to_owned();
        if is_redacted {
            let changed =
                redacted.lines().find(|line| !self.text.contains(line)).unwrap_or_default();
            detail += &format!(
                " Part of it looks like a secret and was redacted, so the agent reads: {}. To pass it whole, name a file that has it.",
                one_line(changed, 120)
            );
        }
        Ok(SentMessage {
            is_redacted,
            session_id: root.id,
            message_id,
            state: state.into(),
            detail,
        })
    }
}

/// Takes back the session's latest message that is still queued.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TakeBackMessage(pub String);

impl Command for TakeBackMessage {
    /// Its text.
    type Answer = String;
    const LOOSENS_CONTROL_AS: &'static [&'static str] = &["sessions unsend"];

    fn carry_out(self, call: &Call<'_>) -> Result<String> {
        messages::take_back(call.context()?, call.root(&self.0)?.key)
    }
}

/// For an agent that asks the gate by itself: its queued messages, which are then delivered.
#[derive(Serialize, Deserialize)]
pub struct CollectMessages(pub String);

impl Command for CollectMessages {
    type Answer = Vec<String>;
    const LOOSENS_CONTROL_AS: &'static [&'static str] = &[];

    fn carry_out(self, call: &Call<'_>) -> Result<Vec<String>> {
        let mut collected = Vec::new();
        messages::deliver(call.context()?, call.session(&self.0)?.key, usize::MAX, |messages| {
            collected = messages;
            Ok(true)
        })?;
        control::notice::deliver(call.context()?, call.session(&self.0)?.key, |text| {
            collected.push(text.to_owned());
            Ok(true)
        })?;
        Ok(collected)
    }
}

/// Refuses the one call that a request is about, and lets the agent go on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DenyAndContinue {
    pub request: String,
    pub reason: Option<String>,
}

impl Command for DenyAndContinue {
    type Answer = Request;
    const LOOSENS_CONTROL_AS: &'static [&'static str] = &["approvals deny"];

    fn carry_out(self, call: &Call<'_>) -> Result<Request> {
        control::deny_and_continue(
            call.context()?,
            &self.request,
            &call.actor(),
            self.reason.as_deref(),
        )
    }
}
