//! One trajectory as events: its turns, responses, calls, results and subagents.

use std::collections::{HashMap, HashSet, VecDeque};

use serde_json::Value;

use super::step::{self, items, text, word};
use crate::model::event::payload::{Compaction, Note, SessionInfo, ToolAnswer, TurnEnd, Usage};
use crate::model::event::{Event, Identity, Kind, Origin, Status, Timestamp, stable_hash};
use crate::model::health::ENDED_BY_ITS_CALL;
use crate::sources::{Entry, Record};

/// Which session a trajectory is, and where it was found.
pub struct Place<'a> {
    pub id: String,
    pub parent: Option<String>,
    pub file: Option<&'a str>,
    /// Its time, if it gives none.
    pub at: Timestamp,
}

struct TrajectoryWriter<'a> {
    document: &'a Value,
    place: Place<'a>,
    records: &'a mut Vec<Record>,
    /// A hash of the steps so far. It tells a longer copy of a document from another document.
    history: u64,
    /// The events written for the current step.
    parts: usize,
    is_cache_apart: bool,
    has_tokens: bool,
    is_in_turn: bool,
    /// The calls that have no result yet, and those that the document has yet to make.
    open_calls: VecDeque<String>,
    coming_calls: HashSet<String>,
    early_answers: HashMap<String, ToolAnswer>,
    unread_subagents: Vec<&'a Value>,
}

/// Returns a `source` that ATIF does not have, if a step named one.
pub fn read<'a>(
    document: &'a Value,
    mut place: Place<'a>,
    records: &'a mut Vec<Record>,
) -> Option<String> {
    // Copied steps are context for the model, not work that was done again.
    let steps: Vec<_> =
        items(&document["steps"]).iter().filter(|step| step["is_copied_context"] != true).collect();
    place.at = steps.iter().find_map(|step| step::time(step)).unwrap_or(place.at);
    let mut writer = TrajectoryWriter {
        document,
        place,
        records,
        history: stable_hash(&[&word(document, &["trajectory_id"]).unwrap_or_default()]),
        parts: 0,
        is_cache_apart: steps.iter().any(|step| step::counts_cache_apart(step)),
        has_tokens: false,
        is_in_turn: false,
        open_calls: VecDeque::new(),
        coming_calls: steps
            .iter()
            .flat_map(|step| items(&step["tool_calls"]))
            .filter_map(step::call_id)
            .collect(),
        early_answers: HashMap::new(),
        unread_subagents: items(&document["subagent_trajectories"]).iter().collect(),
    };
    writer.introduce();
    let unknown = steps.iter().filter_map(|step| writer.take(step)).reduce(|first, _| first);
    writer.finish(steps.last().is_some_and(|step| !items(&step["tool_calls"]).is_empty()));
    unknown
}

impl TrajectoryWriter<'_> {
    fn push(&mut self, kind: Kind) {
        self.push_for(self.place.id.clone(), self.place.parent.clone(), kind);
    }

    fn push_for(&mut self, id: String, parent: Option<String>, kind: Kind) {
        self.parts += 1;
        let identity = Identity::in_session(
            &id,
            &[&self.history.to_string(), &self.parts.to_string(), kind.name()],
        );
        let entry = Entry::new(Event::of(id, kind).at(self.place.at), Origin::Import);
        self.records.push(Record::Entry(Entry { identity: Some(identity), parent, ..entry }));
    }

    fn begin(&mut self, marks: &[&str]) {
        self.history = stable_hash(&[&self.history.to_string(), &marks.join("\0")]);
        self.parts = 0;
    }

    fn introduce(&mut self) {
        let agent = &self.document["agent"];
        let mut info = SessionInfo {
            agent: word(agent, &["name"])
                .or(word(self.document, &["agent"]))
                .or(Some("atif".into())),
            model: step::model(agent),
            provider: word(agent, &["provider"]),
            cwd: word(&agent["extra"], &["cwd"]),
            parent_session_id: self.place.parent.clone(),
            interactive: Some(false),
            ..SessionInfo::default()
        };
        info.extra.extend(self.place.file.map(|file| ("file".to_owned(), file.into())));
        self.push(Kind::Session(Box::new(info)));
    }

    fn take(&mut self, step: &Value) -> Option<String> {
        let message = text(&step["message"]);
        let source = word(step, &["source", "role"]).unwrap_or_default().to_lowercase();
        let stamp = word(step, &["timestamp"]).unwrap_or_default();
        let calls =
            items(&step["tool_calls"]).iter().map(|call| step::call_id(call).unwrap_or_default());
        self.begin(&[&source, &stamp, &message, &calls.collect::<String>()]);
        if source == "user" {
            self.end_turn("the agent ended its turn");
        }
        self.place.at = step::time(step).unwrap_or(self.place.at);
        if step["extra"]["context_management"]["type"] == "compaction" {
            self.push(Kind::ContextCompacted(Compaction::default()));
            step::results(step).iter().for_each(|result| self.link_subagents(result));
            return None;
        }
        let is_response = matches!(source.as_str(), "agent" | "assistant")
            && step::count(step, &["llm_call_count"]).is_none_or(|calls| calls > 0);
        if source == "user" {
            self.push(Kind::TurnStart(Note::of(&*message)));
        } else if is_response {
            self.respond(step, &message);
        }
        self.is_in_turn |= source == "user" || is_response;
        let made = self.make_calls(step);
        self.answer_calls(step, &message, made, is_response);
        let is_known =
            matches!(source.as_str(), "user" | "agent" | "assistant" | "system" | "tool");
        (!is_known).then(|| format!("step from {source:?}"))
    }

    fn respond(&mut self, step: &Value, message: &str) {
        let usage = step::usage(&step["metrics"], self.is_cache_apart);
        self.has_tokens |= usage.has_tokens() || usage.cost_usd.is_some();
        let model = step::model(step).or_else(|| step::model(&self.document["agent"]));
        self.push(Kind::Usage(Usage { model, ..usage }));
        let reasoning = text(&step["reasoning_content"]);
        if !reasoning.trim().is_empty() {
            self.push(Kind::Thinking(Note::of(reasoning)));
        }
        if !message.trim().is_empty() {
            self.push(Kind::Response(Note::of(message)));
        }
    }

    /// Returns the ids of the calls.
    fn make_calls(&mut self, step: &Value) -> Vec<String> {
        let mut made = Vec::new();
        for call in items(&step["tool_calls"]) {
            let id = step::call_id(call)
                .unwrap_or_else(|| format!("call_{:x}_{}", self.history >> 32, made.len()));
            self.coming_calls.remove(&id);
            self.push(Kind::ToolCall(step::call(call, id.clone())));
            made.push(id);
        }
        for id in &made {
            match self.early_answers.remove(id) {
                Some(answer) => self.push(Kind::ToolResult(answer)),
                None => self.open_calls.push_back(id.clone()),
            }
        }
        made
    }

    fn answer_calls(&mut self, step: &Value, message: &str, made: Vec<String>, is_response: bool) {
        let named = |result: &Value| word(result, &["source_call_id", "tool_call_id"]);
        let results = step::results(step);
        let claimed: HashSet<_> = results.iter().filter_map(named).collect();
        let mut unclaimed: VecDeque<_> =
            made.into_iter().filter(|id| !claimed.contains(id)).collect();
        // A terminal gives one screen for all the keys that a step sent.
        while unclaimed.len() > 1 && results.len() == 1 && claimed.is_empty() {
            let id = unclaimed.pop_front();
            self.answer(ToolAnswer { tool_call_id: id, ..ToolAnswer::default() });
        }
        for result in results {
            self.link_subagents(result);
            let id = named(result).or_else(|| unclaimed.pop_front());
            let id = id.or_else(|| {
                let meant = self.call_meant(step, message);
                if is_response { None } else { meant }
            });
            let answer = ToolAnswer { tool_call_id: id, ..step::answer(result, step) };
            match &answer.tool_call_id {
                Some(id) if self.coming_calls.contains(id) => {
                    drop(self.early_answers.insert(id.clone(), answer))
                }
                Some(_) => self.answer(answer),
                // The harness answered a reply that held no call that it could run.
                None if is_response && answer.end().is_some_and(|end| end.is_failure()) => {
                    self.push(Kind::ToolValidationError(Note::of(answer.words())));
                }
                None if answer.words().is_empty() => {}
                None => self.push(Kind::SandboxNotice(Note::of(answer.words()))),
            }
        }
    }

    /// The call that a step of nothing but a result answers: the one it names, else the oldest open.
    fn call_meant(&self, step: &Value, message: &str) -> Option<String> {
        let is_call = |id: &&str| {
            self.coming_calls.contains(*id) || self.open_calls.iter().any(|open| open == id)
        };
        let mentioned =
            || message.split_whitespace().next_back().filter(is_call).map(str::to_owned);
        word(&step["extra"], &["tool_call_id"])
            .or_else(mentioned)
            .or_else(|| self.open_calls.front().cloned())
    }

    fn answer(&mut self, answer: ToolAnswer) {
        let at = self.open_calls.iter().position(|id| Some(id) == answer.tool_call_id.as_ref());
        at.and_then(|at| self.open_calls.remove(at));
        self.push(Kind::ToolResult(answer));
    }

    fn link_subagents(&mut self, result: &Value) {
        for reference in items(&result["subagent_trajectory_ref"]) {
            let Some(name) = word(reference, &["trajectory_id", "session_id"]) else { continue };
            self.push(Kind::SubagentEvent(Note::of(&*name)));
            let is_it = |embedded: &&Value| {
                word(embedded, &["trajectory_id", "session_id"]).as_ref() == Some(&name)
            };
            if let Some(at) = self.unread_subagents.iter().position(is_it) {
                let embedded = self.unread_subagents.remove(at);
                self.read_subagent(embedded);
            } else if let Some(id) =
                word(reference, &["session_id"]).filter(|id| self.can_name_subagent(id))
            {
                // It is in a file of its own, which need not say whose subagent it is.
                self.push_for(id, Some(self.place.id.clone()), ended("it returned to its parent"));
            }
        }
    }

    fn can_name_subagent(&self, id: &str) -> bool {
        id != self.place.id
            && Some(id) != self.place.parent.as_deref()
            && Event::check_session_id(id).is_ok()
    }

    fn read_subagent(&mut self, embedded: &Value) {
        // The documents of one run may share its `session_id`.
        let mut names =
            ["trajectory_id", "session_id"].into_iter().filter_map(|key| word(embedded, &[key]));
        let id = names.find(|id| self.can_name_subagent(id)).unwrap_or_else(|| {
            format!("atif-{:012x}", stable_hash(&[&self.place.id, &embedded.to_string()]) >> 16)
        });
        read(
            embedded,
            Place { id, parent: Some(self.place.id.clone()), file: None, at: self.place.at },
            self.records,
        );
    }

    fn end_turn(&mut self, reason: &str) {
        if std::mem::take(&mut self.is_in_turn) {
            self.open_calls.clear();
            self.push(Kind::TurnEnd(TurnEnd::because(reason)));
        }
    }

    fn finish(mut self, ends_with_call: bool) {
        std::mem::take(&mut self.unread_subagents)
            .into_iter()
            .for_each(|embedded| self.read_subagent(embedded));
        self.begin(&["end"]);
        let totals = step::usage(&self.document["final_metrics"], self.is_cache_apart);
        if !self.has_tokens && (totals.has_tokens() || totals.cost_usd.is_some()) {
            // A sum of prompts says nothing about the size of the last one.
            self.push(Kind::Usage(Usage {
                continues: Some(true),
                context_tokens: Some(0),
                ..totals
            }));
        }
        let reason = if ends_with_call && !self.open_calls.is_empty() {
            ENDED_BY_ITS_CALL
        } else {
            "the trajectory ends"
        };
        self.end_turn(reason);
        self.push(ended(reason));
    }
}

fn ended(reason: &str) -> Kind {
    let status = Some(Status::Completed.to_string());
    let reason = Some(reason.to_owned());
    Kind::SessionState(Box::new(SessionInfo { status, reason, ..SessionInfo::default() }))
}
