//! The eight questions about a run, answered from its events.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::tools::{Pairing, ToolUse};
use crate::app::context::Context;
use crate::error::Result;
use crate::model::call::CallKind;
use crate::model::event::{Effect, Envelope, Kind, Timestamp};
use crate::model::health::{Snapshot, Spend, Tokens};
use crate::store::{EventFilter, SessionKey};

/// Something that the run used or made, with the event that shows it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Item {
    pub seq: i64,
    pub kind: String,
    pub text: String,
    pub times: u64,
    /// The file that it is, as the agent named it.
    pub path: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct DecisionLine {
    pub seq: i64,
    pub ts: Timestamp,
    pub outcome: String,
    pub reason: String,
    pub decided_by: Option<String>,
    pub decided_via: Option<String>,
    pub request_id: Option<String>,
    pub changed: Option<serde_json::Value>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct ModelLine {
    pub model: String,
    pub model_responses: u64,
    pub total_tokens: Option<u64>,
    pub cost_usd: Option<f64>,
    pub cost_is_estimate: bool,
}

/// What a run, or one turn of it, was asked, used, decided and made.
#[derive(Debug, Default, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Account {
    pub requests: Vec<Item>,
    pub context: Vec<Item>,
    pub models: Vec<ModelLine>,
    /// For each tool, how many calls ended each way.
    pub tools: BTreeMap<String, BTreeMap<String, u64>>,
    pub decisions: Vec<DecisionLine>,
    pub artifacts: Vec<Item>,
    pub memory_updates: Vec<Item>,
    pub outbound_messages: Vec<Item>,
    pub checkpoints: Vec<Item>,
    pub output: Option<String>,
    /// The event that holds the output, unless that was streamed.
    pub output_seq: Option<i64>,
    #[serde(skip)]
    last_speech: Option<Envelope>,
    #[serde(skip)]
    streamed: String,
}

fn item(seq: i64, kind: &str, text: String) -> Item {
    Item { seq, kind: kind.to_owned(), text, times: 1, path: None }
}

/// Lists each thing once, at its first use.
fn merge_repeats(items: &mut Vec<Item>) {
    items.sort_by(|a, b| (&a.kind, &a.text, a.seq).cmp(&(&b.kind, &b.text, b.seq)));
    items.dedup_by(|later, first| {
        let is_same = (&later.kind, &later.text) == (&first.kind, &first.text);
        first.times += u64::from(is_same);
        is_same
    });
    items.sort_by_key(|item| item.seq);
}

impl Account {
    /// A subagent's requests and answers are its parent's business, not the user's.
    pub fn take(&mut self, envelope: &Envelope, is_subagent: bool) {
        let kind = &envelope.event.kind;
        let noted = || item(envelope.seq, kind.name(), kind.summary());
        match kind {
            Kind::Retrieval(_) => self.context.push(noted()),
            Kind::Artifact(artifact) => {
                let path = artifact
                    .uri
                    .as_deref()
                    .map(|uri| uri.trim_start_matches("file://"))
                    .filter(|uri| !uri.contains("://"));
                self.artifacts.push(Item { path: path.map(str::to_owned), ..noted() });
            }
            Kind::MemoryProposal(_) => self.memory_updates.push(noted()),
            Kind::OutboundMessage(_) => self.outbound_messages.push(noted()),
            _ if is_subagent => {}
            Kind::TurnStart(note) => {
                self.requests.extend(
                    note.words().map(|words| item(envelope.seq, kind.name(), words.to_owned())),
                );
                self.streamed.clear();
            }
            Kind::Session(info) | Kind::SessionState(info) if self.requests.is_empty() => {
                self.requests
                    .extend(info.goal.clone().map(|goal| item(envelope.seq, "goal", goal)));
            }
            Kind::Checkpoint(_) => self.checkpoints.push(noted()),
            Kind::Token(chunk) => self.streamed.push_str(chunk.words().unwrap_or_default()),
            Kind::PolicyDecision(decision) => self.decisions.push(DecisionLine {
                seq: envelope.seq,
                ts: envelope.ts,
                outcome: decision.outcome.as_deref().unwrap_or_default().to_owned(),
                reason: decision.reason.clone().unwrap_or_default(),
                decided_by: decision.decided_by.clone(),
                decided_via: decision.source.clone(),
                request_id: decision.request_id.clone(),
                changed: decision.changed.clone(),
            }),
            _ if speech(kind).is_some() => self.last_speech = Some(envelope.clone()),
            _ => {}
        }
    }

    /// A call that the agent's own rules or dialog refused is a decision too, though none of ours.
    fn add_denials(&mut self, calls: &[ToolUse]) {
        let is_denial =
            |made: &&DecisionLine| ["denied", "deny", "blocked"].contains(&&*made.outcome);
        let mut unclaimed: Vec<_> =
            self.decisions.iter().filter(is_denial).map(|it| it.seq).collect();
        for call in calls.iter().filter(|call| call.status == "denied") {
            let answered_at = call.answer_seqs.last().copied().unwrap_or(i64::MAX);
            if let Some(at) =
                unclaimed.iter().position(|seq| (call.seq..=answered_at).contains(seq))
            {
                unclaimed.remove(at);
                continue;
            }
            self.decisions.push(DecisionLine {
                seq: call.seq,
                ts: call.created_at,
                outcome: "denied".into(),
                reason: call.label(200),
                decided_by: None,
                decided_via: Some("agent".into()),
                request_id: None,
                changed: None,
            });
        }
        self.decisions.sort_by_key(|made| made.seq);
    }

    pub fn finish(&mut self, context: &Context, calls: &[ToolUse], spend: &Spend) -> Result<()> {
        for call in calls {
            *self
                .tools
                .entry(call.name.clone())
                .or_default()
                .entry(call.status.to_owned())
                .or_default() += 1;
            let effect = if call.status == "ok" { call.effect } else { None };
            let list = match effect {
                Some(Effect::Context | Effect::MemoryRead) => &mut self.context,
                Some(Effect::Artifact) => &mut self.artifacts,
                Some(Effect::MemoryWrite) => &mut self.memory_updates,
                Some(Effect::Outbound) => &mut self.outbound_messages,
                _ => continue,
            };
            // Long arguments are cut to a preview, but a tool that writes one file has it as its target.
            let path = if call.kind == Some(CallKind::Edit) { call.target.clone() } else { None };
            list.push(Item {
                path,
                ..item(call.seq, &call.name, call.target.clone().unwrap_or_default())
            });
        }
        self.add_denials(calls);
        for items in [&mut self.context, &mut self.artifacts, &mut self.memory_updates] {
            merge_repeats(items);
        }
        self.models = Vec::from_iter(spend.models.iter().map(|(model, share)| ModelLine {
            model: model.clone(),
            model_responses: share.responses,
            total_tokens: share.tokens.map(Tokens::total),
            cost_usd: share.cost_usd(),
            cost_is_estimate: share.is_estimated,
        }));
        self.output_seq = self.last_speech.as_ref().map(|envelope| envelope.seq);
        context.restore(self.last_speech.as_mut_slice())?;
        let spoken = self
            .last_speech
            .as_ref()
            .and_then(|envelope| speech(&envelope.event.kind))
            .map(str::to_owned);
        self.output =
            spoken.or(Some(std::mem::take(&mut self.streamed)).filter(|text| !text.is_empty()));
        Ok(())
    }
}

/// The words of an event that is a whole answer.
pub fn speech(kind: &Kind) -> Option<&str> {
    match kind {
        Kind::Response(note) => note.words(),
        Kind::TurnEnd(end) => end.text.as_deref(),
        Kind::Completed(done) => done.text.as_deref(),
        _ => None,
    }
}

#[derive(Debug, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Story {
    /// It answers the last two questions: why the run ended, and how it stands.
    #[serde(flatten)]
    pub health: Snapshot,
    #[serde(flatten)]
    pub account: Account,
}

pub fn story(context: &Context, session: SessionKey) -> Result<Story> {
    let store = &context.store;
    store.read(|| {
        let row = store.session_by_key(session)?;
        let mut account = Account::default();
        let mut calls = Vec::new();
        let family = store.family(&row)?;
        let agents: Vec<_> = family.agents().map(|agent| &agent.id).collect();
        for member in store.family_rows(row.clone())? {
            let is_own = member.key == session;
            let is_subagent = !is_own && !agents.contains(&&member.id);
            let mut pairing = Pairing::new(&store.prices);
            store.each_event(member.key, &EventFilter::default(), |envelope, _| {
                // Where `sb run` has an agent, the task is not its command line nor the answer what it printed.
                let is_of_command =
                    matches!(envelope.event.kind, Kind::TurnStart(_) | Kind::Token(_));
                if !(is_own && is_of_command && !agents.is_empty()) {
                    account.take(&envelope, is_subagent);
                }
                pairing.take(&envelope);
            })?;
            calls.extend(pairing.calls);
        }
        account.finish(context, &calls, &family.spend())?;
        Ok(Story { health: super::health(context, session)?, account })
    })
}
