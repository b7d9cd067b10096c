//! A story as each agent writes it. The shapes follow the makers' sources.

use serde_json::{Value, json};

use super::story::Step::*;
use super::story::{STEP_SECONDS, Story};
use crate::sources::logs::{self, *};
use crate::support::Sandbox;

fn text(words: &str) -> Value {
    json!([{"type": "text", "text": words}])
}

/// Gives the records of a tree their parents. A rewind goes back to the record before the latest prompt.
#[derive(Default)]
struct Tree {
    records: Vec<Value>,
    leaf: Value,
    before_prompt: Value,
}

impl Tree {
    fn add(&mut self, [id, parent]: [&str; 2], second: u64, mut record: Value) {
        record[id] = json!(format!("e{}", self.records.len()));
        record[parent] = std::mem::replace(&mut self.leaf, record[id].clone());
        record["timestamp"] = json!(at(second));
        record["sessionId"] = json!("s");
        self.records.push(record);
    }

    fn follow(&mut self, step: super::story::Step) {
        match step {
            Prompt(_) => self.before_prompt = self.leaf.clone(),
            Rewind => self.leaf = self.before_prompt.clone(),
            _ => {}
        }
    }
}

pub fn antigravity(sandbox: &Sandbox, story: &Story<'_>) {
    let mut steps = Vec::new();
    let mut responses = Vec::new();
    let mut index = 0;
    for (second, step) in story.steps() {
        let of = |kind, content| antigravity_step(second, index, kind, content);
        match step {
            Prompt(words) | Typed(words) => {
                steps.push(of("USER_INPUT", &format!("<USER_REQUEST>\n{words}\n</USER_REQUEST>")))
            }
            Call => {
                let mut call = of("PLANNER_RESPONSE", "");
                call["tool_calls"] =
                    json!([{"name": "run_command", "args": {"CommandLine": "\"ls\""}}]);
                steps.extend([call, of("RUN_COMMAND", "file")]);
            }
            Answer => steps.push(of("PLANNER_RESPONSE", "Done.")),
            Compaction => steps.push(of("CHECKPOINT", "# Resuming from a compaction")),
            _ => {}
        }
        if matches!(step, Call | Answer) {
            responses.push((second, 100));
        }
        index = if step == Rewind { index - 2 } else { index + 1 };
    }
    antigravity_database(sandbox, story.start(), &responses);
    sandbox.write(ANTIGRAVITY, lines(steps));
}

pub fn claude(sandbox: &Sandbox, story: &Story<'_>) {
    let mut tree = Tree::default();
    for (second, step) in story.steps() {
        let user = |content: Value| json!({"type": "user", "message": {"content": content}});
        let reply = |content: Value, stop: &str| {
            json!({"type": "assistant", "message": {"id": format!("m{second}"), "model": "claude-haiku-4-5",
                "usage": {"output_tokens": 100}, "content": content, "stop_reason": stop}})
        };
        let records = match step {
            Prompt(words) => vec![user(json!(words))],
            Call => vec![
                reply(json!([{"type": "tool_use", "id": "c", "name": "Bash", "input": {}}]), "tool_use"),
                user(json!([{"type": "tool_result", "tool_use_id": "c", "content": "file"}])),
            ],
            Answer => vec![reply(text("Done."), "end_turn")],
            Typed(words) => [(words, "prompt"), ("a task has ended", "task-notification")]
                .map(|(words, mode)| json!({"type": "attachment", "attachment": {"type": "queued_command", "prompt": words, "commandMode": mode}}))
                .to_vec(),
            Compaction => vec![json!({"type": "system", "subtype": "compact_boundary"})],
            Interruption => vec![user(text("[Request interrupted by user]"))],
            Failure => vec![json!({"type": "assistant", "isApiErrorMessage": true,
                "message": {"id": "failed", "model": "<synthetic>", "content": text("API Error: 500")}})],
            Rewind | Fork | Total => vec![],
        };
        tree.follow(step);
        for record in records {
            tree.add(["uuid", "parentUuid"], second, record);
        }
    }
    sandbox.write(CLAUDE, lines(tree.records));
}

pub fn cline(sandbox: &Sandbox, story: &Story<'_>) {
    let mut status = json!({"session_id": "s", "started_at": at(story.start()),
        "metadata": {"fork": {"forkedFromSessionId": story.origin()}}});
    let mut messages = Vec::new();
    let mut output = 0;
    for (second, step) in story.steps() {
        let message = |role: &str, content: Value, metadata: Value| {
            let metrics =
                if role == "assistant" { json!({"outputTokens": 100}) } else { Value::Null };
            json!({"id": format!("{role}{second}"), "role": role, "ts": millis(second), "content": content, "metrics": metrics, "metadata": metadata})
        };
        match step {
            Prompt(words) => messages.push(message("user", text(words), json!({}))),
            Call => messages.extend([
                message(
                    "assistant",
                    json!([{"type": "tool_use", "id": "c", "name": "run_commands"}]),
                    json!({}),
                ),
                message(
                    "user",
                    json!([{"type": "tool_result", "tool_use_id": "c", "content": "file"}]),
                    json!({}),
                ),
            ]),
            Answer => messages.push(message("assistant", text("Done."), json!({}))),
            Typed(words) => messages.push(message("user", text(words), json!({"userRunSpan": 0}))),
            Compaction => {
                messages = vec![message(
                    "user",
                    text("So far"),
                    json!({"usageBefore": {"outputTokens": output}}),
                )]
            }
            Interruption => status["status"] = json!("cancelled"),
            Failure => status["status"] = json!("failed"),
            Total => status["metadata"]["usage"] = json!({"outputTokens": output + 50}),
            Rewind | Fork => {}
        }
        match step {
            Call | Answer => output += 100,
            Interruption | Failure | Total => status["ended_at"] = json!(at(second)),
            _ => {}
        }
    }
    sandbox.write(&CLINE.replace(".messages", ""), status.to_string());
    sandbox.write(CLINE, json!({"sessionId": "s", "messages": messages}).to_string());
}

/// `deleted` is the extension's name for the sum of the requests that a return to a checkpoint removes.
fn task(story: &Story<'_>, compaction: &str, deleted: &str) -> String {
    let mut messages = Vec::new();
    for (second, step) in story.kept_steps() {
        let message = |kind: &str, name: &str, words: &str| json!({"ts": millis(second), "type": kind, kind: name, "text": words});
        let request = message("say", "api_req_started", r#"{"tokensOut": 100}"#);
        let added = match step {
            Prompt(words) if messages.is_empty() => vec![message("say", "text", words)],
            Prompt(words) | Typed(words) => vec![message("say", "user_feedback", words)],
            Call => vec![request, message("ask", "command", "ls")],
            Answer => vec![request, message("say", "completion_result", "Done.")],
            Compaction => vec![message("say", compaction, "")],
            Interruption => vec![message("ask", "resume_task", "")],
            Failure => vec![message("ask", "api_req_failed", "500")],
            Rewind => vec![message("say", deleted, r#"{"tokensOut": 100}"#)],
            Total => vec![message("say", deleted, r#"{"tokensOut": 50}"#)],
            Fork => vec![],
        };
        messages.extend(added);
    }
    Value::from(messages).to_string()
}

pub fn cline_extension(sandbox: &Sandbox, story: &Story<'_>) {
    sandbox.write(CLINE_TASK, task(story, "compaction", "deleted_api_reqs"));
}

pub fn roo(sandbox: &Sandbox, story: &Story<'_>) {
    sandbox.write(ROO_TASK, task(story, "condense_context", "api_req_deleted"));
}

pub fn codex(sandbox: &Sandbox, story: &Story<'_>) {
    let mut records = vec![logs::codex(0, "session_meta", json!({"id": "s"}))];
    let mut total = 0;
    for (second, step) in story.steps() {
        let event = |payload| logs::codex(second, "event_msg", payload);
        let item = |payload| logs::codex(second, "response_item", payload);
        if matches!(step, Call | Answer | Compaction) {
            total += 100;
        }
        let count = codex_count(second, total, 100);
        records.extend(match step {
            Prompt(words) => vec![event(json!({"type": "task_started"})), event(json!({"type": "user_message", "message": words}))],
            Call => vec![
                item(json!({"type": "function_call", "call_id": "c", "name": "shell", "arguments": "{}"})),
                item(json!({"type": "function_call_output", "call_id": "c", "output": "file"})),
                count,
            ],
            Answer => vec![
                item(json!({"type": "message", "role": "assistant", "content": text("Done.")})),
                count,
                event(json!({"type": "task_complete"})),
            ],
            Typed(words) => vec![event(json!({"type": "user_message", "message": words}))],
            Compaction => vec![count, logs::codex(second, "compacted", json!({}))],
            Interruption => vec![event(json!({"type": "turn_aborted"}))],
            Failure => vec![event(json!({"type": "task_complete", "error": {"message": "500"}}))],
            Rewind => vec![event(json!({"type": "thread_rolled_back", "num_turns": 1}))],
            Total => vec![codex_count(second, total + 50, 0)],
            Fork => vec![],
        });
    }
    sandbox.write(CODEX, lines(records));
}

pub fn copilot(sandbox: &Sandbox, story: &Story<'_>) {
    let start = json!({"sessionId": "s", "copilotVersion": "1.0.102"});
    let mut records = vec![json!({"type": "session.start", "timestamp": at(0), "data": start})];
    let mut total = 0;
    for (second, step) in story.kept_steps() {
        let line =
            |kind: &str, data: Value| json!({"type": kind, "timestamp": at(second), "data": data});
        let mut usage = |purpose: &str| {
            total += 100;
            let source = json!({"sourceSessionId": story.author(second)});
            line(
                "session.usage_record",
                json!({"usage": {"outputTokens": 100, "interactionType": purpose, "accounting": source}}),
            )
        };
        records.extend(match step {
            Prompt(words) => vec![line("user.message", json!({"content": words}))],
            Call => vec![
                usage("conversation"),
                line(
                    "assistant.message",
                    json!({"toolRequests": [{"toolCallId": "c", "name": "bash"}]}),
                ),
                line("tool.execution_complete", json!({"toolCallId": "c", "success": true})),
            ],
            Answer => {
                vec![usage("conversation"), line("assistant.message", json!({"content": "Done."}))]
            }
            Typed(words) => {
                vec![line("user.message", json!({"content": words, "delivery": "steering"}))]
            }
            Compaction => vec![
                usage("conversation-compaction"),
                line("session.compaction_complete", json!({})),
            ],
            Interruption => vec![line("abort", json!({}))],
            Failure => vec![line("session.error", json!({"message": "500"}))],
            Total => vec![line(
                "session.shutdown",
                json!({"modelMetrics": {"gpt-5": {"usage": {"outputTokens": total + 50}}}}),
            )],
            Rewind | Fork => vec![],
        });
    }
    sandbox.write(COPILOT, lines(records));
}

pub fn cursor(_: &Sandbox, _: &Story<'_>) {}

pub fn secondbrain(_: &Sandbox, _: &Story<'_>) {}

pub fn gemini(sandbox: &Sandbox, story: &Story<'_>) {
    let mut records =
        vec![json!({"sessionId": "s", "projectHash": "p", "startTime": at(story.start())})];
    if story.has(Fork) {
        records.push(json!({"id": "import-1", "type": "info", "timestamp": at(story.start()), "content": "Imported session from a.json"}));
    }
    for (second, step) in story.steps() {
        let id = format!("m{second}");
        let message = |kind: &str, words: &str| json!({"id": id, "timestamp": at(second), "type": kind, "content": words});
        let mut reply = gemini_reply(second, &id, 100);
        records.push(match step {
            Prompt(words) => message("user", words),
            Call => {
                reply["toolCalls"] = json!([{"id": "c", "name": "run_shell_command", "args": {}, "status": "success"}]);
                reply
            }
            Answer => reply,
            Typed(words) => message("user", &format!("User steering update:\n<user_input>\n{words}\n</user_input>")),
            Interruption => message("info", "Request cancelled."),
            Failure => message("error", "[API Error: 500]"),
            Rewind => json!({"$rewindTo": format!("m{}", second - 2 * STEP_SECONDS)}),
            Compaction | Fork | Total => continue,
        });
    }
    sandbox.write(GEMINI, lines(records));
}

pub fn goose(sandbox: &Sandbox, story: &Story<'_>) {
    let database = rusqlite::Connection::open(sandbox.write(GOOSE, "")).unwrap();
    let schema = "CREATE TABLE sessions (id, created_at, updated_at, accumulated_input_tokens, accumulated_output_tokens);
        CREATE TABLE messages (id INTEGER PRIMARY KEY, message_id, session_id, role, content_json, created_timestamp, metadata_json);
        CREATE TABLE usage_ledger (id INTEGER PRIMARY KEY, session_id, created_timestamp, output_tokens, is_compaction); BEGIN";
    database.execute_batch(schema).unwrap();
    let epoch = |second| (millis(second) / 1000) as i64;
    let add = |second: u64, role: &str, content: Value, metadata: Value| {
        let row = (epoch(second), role, content.to_string(), metadata.to_string());
        database
            .execute("INSERT INTO messages VALUES (?1, 'm' || ?1, 's', ?2, ?3, ?1, ?4)", row)
            .unwrap();
    };
    for (second, step) in story.kept_steps() {
        match step {
            Prompt(words) => add(second, "user", text(words), json!({})),
            Call => {
                add(
                    second,
                    "assistant",
                    json!([{"type": "toolRequest", "id": "c"}]),
                    json!({"usage": {}}),
                );
                add(
                    second + 1,
                    "user",
                    json!([{"type": "toolResponse", "id": "c", "toolResult": {"value": []}}]),
                    json!({}),
                );
            }
            Answer => add(second, "assistant", text("Done."), json!({"usage": {}})),
            Typed(words) => add(second, "user", text(words), json!({"steer": true})),
            _ => {}
        }
    }
    let mut total = if story.has(Total) { 50 } else { 0 };
    let mut latest = 0;
    for (second, step) in story.steps() {
        if matches!(step, Call | Answer | Compaction) {
            database
                .execute(
                    "INSERT INTO usage_ledger VALUES (NULL, 's', ?, 100, ?)",
                    (epoch(second), step == Compaction),
                )
                .unwrap();
            total += if second < story.start() { 0 } else { 100 };
        }
        latest = second;
    }
    database
        .execute(
            "INSERT INTO sessions VALUES ('s', ?, ?, 0, ?)",
            (at(story.start()), at(latest), total),
        )
        .unwrap();
    database.execute_batch("COMMIT").unwrap();
}

pub fn grok(sandbox: &Sandbox, story: &Story<'_>) {
    let mut updates = Vec::new();
    let mut rows = Vec::new();
    let mut prompts = 0;
    let mut output = 0;
    for (second, step) in story.steps() {
        if matches!(step, Call | Answer) {
            output += 100;
            rows.push(json!({"ts": at(second), "sid": story.author(second), "msg": "shell.turn.inference_done", "ctx": {"completion_tokens": 100}}));
        }
        // The last turn's total has what no row shows.
        let unlogged = if story.has(Total) && prompts == 2 { 50 } else { 0 };
        let mut end = |reason: &str| json!({"sessionUpdate": "turn_completed", "stop_reason": reason, "usage": {"outputTokens": std::mem::take(&mut output) + unlogged}});
        let update = match step {
            Prompt(words) => {
                prompts += 1;
                json!({"sessionUpdate": "user_message_chunk", "content": {"text": words}, "_meta": {"promptIndex": prompts - 1}})
            }
            Call => {
                json!({"sessionUpdate": "tool_call", "toolCallId": "c", "title": "run_terminal_command", "status": "completed"})
            }
            Answer => end("end_turn"),
            Typed(words) => {
                let wrapped = format!(
                    "The user sent a message while you were working:\n<user_query>\n{words}\n</user_query>"
                );
                json!({"sessionUpdate": "user_message_chunk", "content": {"text": wrapped}})
            }
            Compaction => json!({"sessionUpdate": "auto_compact_completed"}),
            Interruption => end("cancelled"),
            Failure => end("error"),
            Rewind => {
                prompts -= 1;
                json!({"sessionUpdate": "rewind_marker", "target_prompt_index": prompts})
            }
            Fork | Total => continue,
        };
        updates.push(grok_update(second, story.author(second), update));
    }
    sandbox.write(".grok/logs/unified.jsonl", lines(rows));
    sandbox.write(GROK, lines(updates));
}

pub fn kimi(sandbox: &Sandbox, story: &Story<'_>) {
    let mut records =
        vec![json!({"type": "metadata", "protocol_version": "1.5", "created_at": START_MS})];
    for (second, step) in story.steps() {
        let usage = |scope: &str| json!({"type": "usage.record", "model": "alias", "usage": {"output": 100}, "usageScope": scope});
        let end = |reason: &str| json!({"type": "turn.ended", "reason": reason});
        let event = |kind: &str| json!({"type": "context.append_loop_event", "event": {"type": kind, "toolCallId": "c"}});
        let added = match step {
            Prompt(words) => vec![json!({"type": "turn.prompt", "input": text(words)})],
            Call => vec![usage("turn"), event("tool.call"), event("tool.result")],
            Answer => vec![usage("turn"), end("completed")],
            Typed(words) => vec![
                json!({"type": "turn.steer", "input": text(words), "origin": {"kind": "user"}}),
            ],
            Compaction => vec![usage("session"), json!({"type": "context.apply_compaction"})],
            Interruption => vec![end("cancelled")],
            Failure => vec![end("failed")],
            Rewind => vec![json!({"type": "context.undo", "count": 1})],
            Fork | Total => vec![],
        };
        for mut record in added {
            record["time"] = json!(millis(second));
            records.push(record);
        }
    }
    let state = json!({"forkedFrom": story.origin(), "createdAt": at(story.start())});
    sandbox.write(".kimi-code/sessions/wd_work/s/state.json", state.to_string());
    sandbox.write(KIMI, lines(records));
}

fn like_opencode(file: &std::path::Path, story: &Story<'_>) {
    let database = rusqlite::Connection::open(file).unwrap();
    let schema =
        "CREATE TABLE session (id PRIMARY KEY, parent_id, directory, title, time_created, cost);
        CREATE TABLE message (id PRIMARY KEY, session_id, time_created, time_updated, data);
        CREATE TABLE part (id PRIMARY KEY, message_id, data); BEGIN";
    database.execute_batch(schema).unwrap();
    let session = (millis(story.start()) as i64, if story.has(Total) { 1.001 } else { 0.001 });
    database
        .execute("INSERT INTO session VALUES ('s', NULL, '/work', NULL, ?, ?)", session)
        .unwrap();
    let add = |second: u64, mut message: Value, part: Value| {
        let time = millis(second) as i64;
        message["time"] = json!({"created": time, "completed": time});
        database
            .execute(
                "INSERT INTO message VALUES ('m' || ?1, 's', ?1, ?1, ?2)",
                (time, message.to_string()),
            )
            .unwrap();
        database
            .execute("INSERT INTO part VALUES ('p' || ?1, 'm' || ?1, ?2)", (time, part.to_string()))
            .unwrap();
    };
    let reply = |finish: &str| json!({"role": "assistant", "modelID": "gpt-5", "finish": finish, "tokens": {"output": 100}});
    let error = |name: &str| json!({"role": "assistant", "error": {"name": name}});
    for (second, step) in story.kept_steps() {
        match step {
            Prompt(words) | Typed(words) => {
                add(second, json!({"role": "user"}), text(words)[0].take())
            }
            Call => add(
                second,
                reply("tool-calls"),
                json!({"type": "tool", "tool": "bash", "state": {"status": "completed"}}),
            ),
            Answer => add(second, reply("stop"), text("Done.")[0].take()),
            Compaction => {
                add(second, json!({"role": "user"}), json!({"type": "compaction"}));
                add(second + 1, reply("stop"), text("So far")[0].take());
            }
            Interruption => {
                add(second, error("MessageAbortedError"), json!({"type": "step-start"}))
            }
            Failure => add(second, error("APIError"), json!({"type": "step-start"})),
            Rewind | Fork | Total => {}
        }
    }
    database.execute_batch("COMMIT").unwrap();
}

pub fn opencode(sandbox: &Sandbox, story: &Story<'_>) {
    like_opencode(&sandbox.write(OPENCODE, ""), story);
}

pub fn kilo(sandbox: &Sandbox, story: &Story<'_>) {
    like_opencode(&sandbox.write(".local/share/kilo/kilo.db", ""), story);
}

pub fn pi(sandbox: &Sandbox, story: &Story<'_>) {
    let mut tree = Tree::default();
    for (second, step) in story.steps() {
        let entry = |message: Value| json!({"type": "message", "message": message});
        let user = |words: &str, typed: u64| {
            entry(json!({"role": "user", "content": text(words), "timestamp": millis(typed)}))
        };
        let reply = |content: Value, stop: &str| {
            entry(
                json!({"role": "assistant", "content": content, "stopReason": stop, "usage": {"output": 100}}),
            )
        };
        let entries = match step {
            Prompt(words) => vec![user(words, second)],
            Call => vec![
                reply(json!([{"type": "toolCall", "id": "c", "name": "bash"}]), "toolUse"),
                entry(json!({"role": "toolResult", "toolCallId": "c"})),
            ],
            Answer => vec![reply(text("Done."), "stop")],
            Typed(words) => vec![user(words, second - STEP_SECONDS)],
            Compaction => vec![json!({"type": "compaction", "usage": {"output": 100}})],
            Interruption => vec![reply(json!([]), "aborted")],
            Failure => vec![reply(json!([]), "error")],
            Rewind | Fork | Total => vec![],
        };
        tree.follow(step);
        for entry in entries {
            tree.add(["id", "parentId"], second, entry);
        }
    }
    let header = json!({"type": "session", "id": "s", "timestamp": at(story.start()), "cwd": "/work", "parentSession": story.origin()});
    sandbox.write(PI, lines([header].into_iter().chain(tree.records)));
}

pub fn qwen(sandbox: &Sandbox, story: &Story<'_>) {
    let mut tree = Tree::default();
    for (second, step) in story.steps() {
        let reply = |part: Value| json!({"type": "assistant", "message": {"parts": [part]}, "usageMetadata": {"candidatesTokenCount": 100}});
        let telemetry = |name: &str| json!({"type": "system", "subtype": "ui_telemetry", "systemPayload": {"uiEvent": {"event.name": name}}});
        let records = match step {
            Prompt(words) => vec![json!({"type": "user", "message": {"parts": [{"text": words}]}})],
            Call => vec![
                reply(json!({"functionCall": {"id": "c", "name": "run_shell_command"}})),
                json!({"type": "tool_result", "message": {"parts": [{"functionResponse": {"id": "c"}}]}}),
            ],
            Answer => vec![reply(json!({"text": "Done."}))],
            Typed(words) => vec![
                json!({"type": "user", "subtype": "mid_turn_user_message", "systemPayload": {"displayText": words}}),
            ],
            Compaction => vec![json!({"type": "system", "subtype": "chat_compression"})],
            Interruption => vec![telemetry("qwen-code.api_cancel")],
            Failure => vec![telemetry("qwen-code.api_error")],
            Rewind => vec![json!({"type": "system", "subtype": "rewind"})],
            Fork | Total => vec![],
        };
        tree.follow(step);
        for mut record in records {
            if second < story.start() {
                record["forkedFrom"] = json!({"sessionId": "origin"});
            }
            tree.add(["uuid", "parentUuid"], second, record);
        }
    }
    sandbox.write(QWEN, lines(tree.records));
}
