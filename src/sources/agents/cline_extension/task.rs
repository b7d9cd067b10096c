//! Turns a task's `ui_messages.json` into events. It is one list, which is written again at every change.

use std::path::{Path, PathBuf};

use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::Extension;
use crate::model::event::payload::{Compaction, SessionInfo, TurnEnd, Usage};
use crate::model::event::{Kind, Timestamp};
use crate::os::system::read_text;
use crate::sources::kit::files::{name_of, read_json, scan};
use crate::sources::kit::json::{self, Loose};
use crate::sources::kit::spent::Spent;
use crate::sources::kit::thread::{Ending, FINISHED, Thread, Writer, just_after};
use crate::sources::{Fault, LineReader, LogFile, Record};

const COUNTS: [&str; 4] = ["tokensIn", "cacheReads", "cacheWrites", "tokensOut"];

pub struct TaskDocument {
    agent: &'static str,
    counts_cache_as_input: fn(&Value, Timestamp) -> bool,
    folder: PathBuf,
    modified: Timestamp,
}

impl TaskDocument {
    pub fn open<E: Extension>(log: &LogFile<'_>) -> Self {
        let folder = log.path.parent().unwrap_or(log.path).to_owned();
        Self {
            agent: E::NAME,
            counts_cache_as_input: E::counts_cache_as_input,
            folder,
            modified: log.modified,
        }
    }

    fn spent(&self, given: &Value, at: Timestamp) -> Spent {
        let [input, read, write, output] = COUNTS.map(|key| given[key].count().unwrap_or(0));
        let has_cache = input >= read + write && (self.counts_cache_as_input)(given, at);
        Spent::of(
            [if has_cache { input } else { input + read + write }, read, write, output],
            given["cost"].as_f64(),
        )
    }
}

impl LineReader for TaskDocument {
    fn read(&mut self, text: &str, records: &mut Vec<Record>) -> Result<(), Fault> {
        let messages: Vec<&RawValue> = serde_json::from_str(text)?;
        let item = history_item(&self.folder);
        let thread = &Thread::new(name_of(&self.folder), item["parentTaskId"].text())?;
        let mut task = Progress { models: models(&self.folder), ..Progress::default() };
        let mut checked = Ok(());
        let mut ts = self.modified;
        let mut repeats = 0;
        for message in messages {
            let message = json::parse(message.get())?;
            let at = message["ts"].time().unwrap_or(ts);
            // Two messages can have one time.
            repeats = if task.previous == Some(at) { repeats + 1 } else { 0 };
            ts = at;
            let out = &mut Writer { records, thread, ts, key: &format!("{ts} {repeats}") };
            if task.previous.is_none() {
                out.introduce(SessionInfo {
                    agent: Some(self.agent.into()),
                    cwd: item["workspace"].owned().or(item["cwdOnTaskInitialization"].owned()),
                    interactive: Some(true),
                    compacts: Some(true),
                    ..SessionInfo::default()
                });
            }
            // It is still being streamed.
            if message["partial"] != true {
                checked = checked.and(task.take(self, message, out));
            }
            task.previous = Some(ts);
        }
        if task.previous.is_some() {
            // A request's counts grow while it streams, and a rewind keeps only the sum of what it deletes.
            Writer { records, thread, ts, key: "" }
                .state_total(task.priced(task.total.usage(), ts));
        }
        checked
    }

    fn save(&self) -> Vec<u8> {
        Vec::new()
    }
}

/// A model, with its provider and the time from which it was used.
type ModelUse = (Timestamp, Option<String>, Option<String>);

/// What a message needs to know of those before it.
#[derive(Default)]
struct Progress {
    previous: Option<Timestamp>,
    is_in_turn: bool,
    models: Vec<ModelUse>,
    total: Spent,
    /// A call with its output so far. The document marks no result, so the next step ends it.
    open_call: Option<(String, String)>,
}

impl Progress {
    fn priced(&self, usage: Usage, at: Timestamp) -> Usage {
        let used = self.models.iter().rfind(|(since, ..)| *since <= at).or(self.models.first());
        let (_, model, provider) = used.cloned().unwrap_or_default();
        Usage { model, provider, ..usage }
    }

    fn take(
        &mut self,
        document: &TaskDocument,
        mut message: Value,
        out: &mut Writer<'_>,
    ) -> Result<(), Fault> {
        let is_question = message["type"] == "ask";
        let kind = message[if is_question { "ask" } else { "say" }].owned().unwrap_or_default();
        let text = message.remove("text").into_words();
        if let Some(model) = message["modelInfo"]["modelId"].owned()
            && self.models.last().is_none_or(|(_, last, _)| last.as_ref() != Some(&model))
        {
            self.models.push((out.ts, Some(model), message["modelInfo"]["providerId"].owned()));
        }
        // There are dozens of kinds of message, of which these tell of the work.
        match kind.as_str() {
            "task" | "text" if self.previous.is_none() => self.start_turn(text, out),
            "user_feedback" if self.is_in_turn => {
                // Words in place of an approval refuse the call.
                self.end_call(Ending::DeniedByUser, out);
                out.interject(text);
            }
            "user_feedback" => self.start_turn(text, out),
            "text" => out.say(Kind::Response, text, ""),
            "reasoning" => out.say(Kind::Thinking, text, ""),
            "api_req_started" | "api_req_finished" | "subagent_usage" | "deleted_api_reqs"
            | "api_req_deleted" => {
                return self.spend(document, &kind, &Value::from(text).decoded(), out);
            }
            "condense_context" => {
                let condensed = &message["contextCondense"];
                let spent = Spent::of([0; 4], condensed["cost"].as_f64());
                self.total.add(spent);
                if spent.cost().is_some() {
                    out.add(
                        Kind::Usage(
                            self.priced(Usage { aside: Some(true), ..spent.usage() }, out.ts),
                        ),
                        "",
                    );
                }
                let tokens_before = condensed["prevContextTokens"].count();
                let tokens_after = condensed["newContextTokens"].count();
                out.add(
                    Kind::ContextCompacted(Compaction {
                        tokens_before,
                        tokens_after,
                        ..Compaction::default()
                    }),
                    "",
                );
            }
            "sliding_window_truncation" | "compaction" => {
                out.add(Kind::ContextCompacted(Compaction::default()), "")
            }
            "command" => self.call(
                "execute_command",
                json!({"command": text.trim_end_matches("REQ_APP")}),
                out,
            ),
            "tool" | "use_mcp_server" => {
                let mut arguments = Value::from(text).decoded();
                let name = arguments.as_object_mut().and_then(|fields| fields.remove("tool"));
                self.call(name.as_ref().and_then(Loose::text).unwrap_or(&kind), arguments, out);
            }
            "command_output" | "mcp_server_response" => {
                if let Some((_, output)) = &mut self.open_call {
                    output.push_str(&text);
                }
            }
            "error"
            | "diff_error"
            | "clineignore_error"
            | "rooignore_error"
            | "command_permission_denied" => {
                if let Some((_, output)) = &mut self.open_call {
                    *output = text;
                }
                self.end_call(Ending::Failed, out);
            }
            "error_retry" | "api_req_retry_delayed" => out.provider_trouble(text),
            "api_req_failed" => {
                self.is_in_turn = false;
                out.fail_turn(text);
            }
            "followup"
            | "plan_mode_respond"
            | "completion_result"
            | "plan_completion_result"
            | "mistake_limit_reached" => {
                let asked = Value::from(text.trim_end_matches("HAS_CHANGES")).decoded();
                let words = asked["question"].text().or(asked["response"].text()).or(asked.text());
                out.say(Kind::Response, words.unwrap_or_default().to_owned(), "");
                self.end_turn(FINISHED, out);
            }
            "resume_task" | "resume_completed_task" => self.end_turn(TurnEnd::INTERRUPTED, out),
            _ => {}
        }
        Ok(())
    }

    fn spend(
        &mut self,
        document: &TaskDocument,
        kind: &str,
        given: &Value,
        out: &mut Writer<'_>,
    ) -> Result<(), Fault> {
        let spent = document.spent(given, out.ts);
        self.total.add(spent);
        match kind {
            "deleted_api_reqs" | "api_req_deleted" => out.rewind(self.previous.map(just_after)),
            "subagent_usage" => {
                out.spend(self.priced(Usage { aside: Some(true), ..spent.usage() }, out.ts));
            }
            _ => {
                self.end_call(Ending::Succeeded, out);
                self.is_in_turn = true;
                out.spend(self.priced(spent.usage(), out.ts));
                if given["cancelReason"] == "user_cancelled" {
                    self.end_turn(TurnEnd::INTERRUPTED, out);
                }
            }
        }
        json::check_named_counts(given, &COUNTS)
    }

    fn start_turn(&mut self, request: String, out: &mut Writer<'_>) {
        self.is_in_turn = true;
        // Editing a prompt deletes it and all that follows.
        if let Some(previous) = self.previous {
            out.follow(previous);
        }
        out.start_turn(Some(request));
    }

    fn end_turn(&mut self, reason: &str, out: &mut Writer<'_>) {
        if reason == FINISHED {
            self.end_call(Ending::Succeeded, out);
        }
        self.open_call = None;
        if std::mem::take(&mut self.is_in_turn) {
            out.end_turn(reason);
        }
    }

    fn call(&mut self, tool: &str, arguments: Value, out: &mut Writer<'_>) {
        self.end_call(Ending::Succeeded, out);
        out.call(out.key, tool, arguments);
        self.open_call = Some((out.key.to_owned(), String::new()));
    }

    fn end_call(&mut self, ending: Ending, out: &mut Writer<'_>) {
        if let Some((id, output)) = self.open_call.take() {
            Writer { records: out.records, key: &id, ..*out }.result(&id, ending, output);
        }
    }
}

/// Its entry in the list of tasks, which Roo keeps beside it and Cline in one file for all.
fn history_item(task: &Path) -> Value {
    let own = read_json(&task.join("history_item.json"));
    if own.is_object() {
        return own;
    }
    let list = task.parent().map(|tasks| tasks.with_file_name("state").join("taskHistory.json"));
    let text = list.and_then(|list| read_text(&list).ok()?).unwrap_or_default();
    let items: Vec<&RawValue> = serde_json::from_str(&text).unwrap_or_default();
    let named = items.iter().filter(|item| item.get().contains(name_of(task)));
    named
        .filter_map(|item| json::parse(item.get()).ok())
        .find(|item| item["id"] == name_of(task))
        .unwrap_or_default()
}

/// For versions whose messages name no model: Cline's own list, or else the one that Roo last told the model it is.
fn models(task: &Path) -> Vec<ModelUse> {
    let metadata = read_json(&task.join("task_metadata.json"));
    let listed = |used: &Value| {
        (
            used["ts"].time().unwrap_or_default(),
            used["model_id"].owned(),
            used["model_provider_id"].owned(),
        )
    };
    let mut models: Vec<_> = metadata["model_usage"].items().iter().map(listed).collect();
    if models.is_empty() {
        scan(&task.join("api_conversation_history.json"), &["</model>"], |text| {
            let name =
                text.rsplit_once("</model>").and_then(|(before, _)| before.rsplit_once("<model>"));
            models = Vec::from_iter(name.map(|(_, name)| {
                (Timestamp::default(), Some(crate::model::text::head(name, 200).to_owned()), None)
            }));
            std::ops::ControlFlow::Continue(())
        });
    }
    models
}
