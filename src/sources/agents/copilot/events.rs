//! Turns the lines of `events.jsonl` into events. A subagent's lines are in the same file.

use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::older_usage::{OlderUsage, Runs, USAGE_KEYS};
use crate::model::event::payload::{Compaction, Note, SessionInfo, TurnEnd, Usage};
use crate::model::event::{Kind, LARGEST_COUNT, Presence, Timestamp, stable_hash};
use crate::sources::hooks::presence;
use crate::sources::kit::files::name_of;
use crate::sources::kit::json::{self, Loose};
use crate::sources::kit::json_log::{Dialect, Line};
use crate::sources::kit::thread::{Ending, FINISHED, Thread, Writer};
use crate::sources::{Fault, Record};

#[derive(Default, Serialize, Deserialize)]
pub struct Events {
    session: Option<String>,
    cwd: Option<String>,
    older: OlderUsage,
    /// What a hook has just given it to go on with, which its log then shows as the user's.
    #[serde(default)]
    forced_words: Option<u64>,
    runs: Runs,
    /// The time of the line before.
    previous: Option<Timestamp>,
    /// What its total at exit holds that is not the session's own: its subagents' usage, and what a fork copied.
    not_own: [u64; 4],
    /// Its first usage was a record of the log.
    is_counted_by_records: bool,
}

impl Dialect for Events {
    fn read(&mut self, mut record: Value, line: &mut Line<'_>) -> Result<(), Fault> {
        let kind = record["type"].owned().unwrap_or_default();
        let mut data = record.remove("data");
        if !kind.contains('.') && kind != "abort" {
            return Err(if kind.is_empty() {
                Fault::Invalid("the record has no `type`".into())
            } else {
                Fault::UnknownType(kind)
            });
        }
        let named = data["sessionId"].owned().filter(|_| kind == "session.start");
        let session = self.session.clone().or(named).unwrap_or_else(|| id_by_place(line.path));
        let thread = Thread::new(record["agentId"].text().unwrap_or(&session), Some(&session))?;
        let path = line.path;
        let is_first = self.session.replace(session.clone()).is_none();
        let previous = self.previous;
        // After a rewind it may log a resumption or a hook before the next prompt.
        if !kind.starts_with("session.")
            && !kind.starts_with("hook.")
            && !kind.starts_with("system.")
            || is_first
        {
            self.previous = Some(line.ts);
        }
        let out = &mut line.writer(&thread);
        if is_first || kind == "subagent.started" {
            self.cwd = self.cwd.take().or(data["context"]["cwd"].owned());
            out.introduce(SessionInfo {
                title: data["agentDescription"].owned(),
                ..super::introduction(&thread.id, self.cwd.as_deref())
            });
        }
        // It has dozens of types of event, of which these tell of the work.
        match kind.as_str() {
            "session.start" => out.switch_branch(data["context"]["branch"].text()),
            "session.resume" => {
                self.runs.see_start();
                // The exit before it no longer says where its process is.
                out.add(presence(Presence::Busy), "");
                out.switch_branch(data["context"]["branch"].text())
            }
            "session.context_changed" => out.switch_branch(data["branch"].text()),
            "session.title_changed" => {
                out.describe(SessionInfo { title: data["title"].owned(), ..SessionInfo::default() })
            }
            "hook.end"
                if data["hookType"] == "agentStop" && data["output"]["decision"] == "block" =>
            {
                self.forced_words =
                    data["output"]["reason"].text().map(|words| stable_hash(&[words]));
            }
            "user.message" if data["delivery"] == "steering" => {
                out.interject(data.remove("content").into_words())
            }
            "user.message" => {
                // A rewind cuts the file, and leaves no line.
                if let (Some(previous), None) = (previous, &thread.parent) {
                    out.follow(previous);
                }
                let words = data.remove("content").into_words();
                let is_forced = self.forced_words.take() == Some(stable_hash(&[&words]));
                let request = Note::of(words);
                out.open_turn(if is_forced { request.automatic() } else { request });
            }
            "session.usage_record" => return self.usage(&data["usage"], &session, out),
            "assistant.reasoning" => {
                out.say(Kind::Thinking, data.remove("content").into_words(), "")
            }
            "assistant.message" => {
                self.older.see_response(path, &session, out.records);
                self.runs.see_response();
                respond(data, out);
            }
            "tool.execution_complete" => answer(data, out),
            "permission.requested" => out.add(presence(Presence::Waiting), ""),
            "permission.completed" => out.add(presence(Presence::Busy), ""),
            "session.compaction_complete" if data["success"] != false => {
                // The request for the summary has a row, and no message.
                self.older.see_response(path, &session, out.records);
                let tokens_before = data["preCompactionTokens"].count();
                let tokens_after = data["postCompactionTokens"].count();
                out.add(
                    Kind::ContextCompacted(Compaction {
                        tokens_before,
                        tokens_after,
                        ..Compaction::default()
                    }),
                    "",
                );
            }
            "session.error" | "subagent.failed" => {
                out.fail_turn(data["message"].owned().or(data["error"].owned()).unwrap_or(kind))
            }
            "abort" => out.end_turn(TurnEnd::INTERRUPTED),
            // Autopilot ends with a call, and no answer follows it.
            "session.task_complete" if data["success"] != false => out.end_turn(FINISHED),
            "session.shutdown" => {
                if self.runs.counts_from_zero(&data["modelMetrics"]) {
                    self.older.forget_totals();
                }
                self.older.see_exit(&data["modelMetrics"], path, out);
                self.state_total(&data["modelMetrics"], out);
                out.add(presence(Presence::Gone), "");
            }
            _ => {}
        }
        Ok(())
    }

    fn settle(&mut self, now: Timestamp, path: &Path, records: &mut Vec<Record>) -> bool {
        self.session.as_ref().is_none_or(|session| self.older.settle(now, path, session, records))
    }
}

fn id_by_place(log: &Path) -> String {
    let named = if log.ends_with("events.jsonl") { log.parent().unwrap_or(log) } else { log };
    name_of(named).trim_end_matches(".jsonl").to_owned()
}

impl Events {
    /// Rows do not tell here whose they are, so the total is compared only where the log has the usage.
    fn state_total(&self, by_model: &Value, out: &mut Writer<'_>) {
        if !self.is_counted_by_records {
            return;
        }
        let models = by_model.as_object().into_iter().flatten();
        let stated = |key: &str| {
            let counts = models.clone().filter_map(|(_, metrics)| metrics["usage"][key].count());
            counts.fold(0, u64::saturating_add).min(LARGEST_COUNT / 4)
        };
        let [prompt, read, write, output] =
            std::array::from_fn(|at| stated(USAGE_KEYS[at]).saturating_sub(self.not_own[at]));
        out.state_total(Usage::from_prompt(prompt, read, write, output));
    }

    fn usage(&mut self, given: &Value, session: &str, out: &mut Writer<'_>) -> Result<(), Fault> {
        let counts = USAGE_KEYS.map(|key| given[key].count().unwrap_or(0));
        let [prompt, read, write, output] = counts;
        // A subagent's usage names a source of its own.
        let source = given["accounting"]["sourceSessionId"].text();
        let is_copied =
            out.thread.parent.is_none() && source.is_some_and(|source| source != session);
        self.is_counted_by_records |= self.older.is_empty();
        self.older.see_record(!is_copied);
        if is_copied || out.thread.parent.is_some() {
            self.not_own = std::array::from_fn(|at| self.not_own[at].saturating_add(counts[at]));
        }
        if !is_copied {
            if let Some(window) = given["maxPromptTokens"].count() {
                out.describe(SessionInfo {
                    assumed_context_window: Some(window),
                    ..SessionInfo::default()
                });
            }
            let is_aside = given["interactionType"]
                .text()
                .is_some_and(|it| it.contains("compaction") || it.contains("background"));
            out.spend(Usage {
                model: given["model"].owned(),
                provider: given["modelProvider"].owned(),
                aside: is_aside.then_some(true),
                ..Usage::from_prompt(prompt, read, write, output)
            });
        }
        json::check_named_counts(given, &USAGE_KEYS)
    }
}

fn respond(mut message: Value, out: &mut Writer<'_>) {
    out.say(Kind::Thinking, message.remove("reasoningText").into_words(), "");
    out.say(Kind::Response, message.remove("content").into_words(), "");
    let calls = message.remove("toolRequests").into_items();
    if calls.is_empty() && message["phase"] != "commentary" {
        out.end_turn(FINISHED);
    }
    for mut call in calls {
        let arguments = call.remove("arguments");
        out.call(
            call["toolCallId"].text().unwrap_or(out.key),
            call["name"].text().unwrap_or("tool"),
            arguments,
        );
    }
}

/// A command that ran is a success to Copilot, however it ended.
fn answer(mut result: Value, out: &mut Writer<'_>) {
    let text = result["error"]["message"]
        .owned()
        .unwrap_or_else(|| result.remove("result").remove("content").into_words());
    let ending = match result["error"]["code"].text() {
        Some("denied") if text.contains("hook") || text.contains("sb: ") => Ending::DeniedByHook,
        Some("denied" | "rejected") => Ending::DeniedByUser,
        _ => Ending::failed_if(
            result["success"] == false
                || result["shellExecution"]["exitCode"].as_i64().is_some_and(|code| code != 0),
        ),
    };
    // Each command runs in a shell with a new number, which would hide a loop.
    let text = match text
        .rsplit_once("<shellId: ")
        .and_then(|(output, trailer)| Some((output, trailer.split_once(" completed ")?.1)))
    {
        Some((output, end)) => format!("{output}<completed {end}"),
        None => text,
    };
    out.result(result["toolCallId"].text().unwrap_or_default(), ending, text);
}
