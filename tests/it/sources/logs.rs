//! Small records in each agent's format.

use serde_json::{Value, json};

use crate::support::Sandbox;

pub const CLAUDE: &str = ".claude/projects/-work/s.jsonl";
pub const CODEX: &str = ".codex/sessions/2026/05/12/rollout-2026-05-12T10-00-00-s.jsonl";
pub const GEMINI: &str = ".gemini/tmp/work/chats/session-s.jsonl";
pub const OPENCODE: &str = ".local/share/opencode/opencode.db";

/// When every fixture starts, in milliseconds since 1970.
pub const START_MS: u64 = 1_778_580_000_000;

pub fn at(second: u64) -> String {
    format!("2026-05-12T10:{:02}:{:02}Z", second / 60, second % 60)
}

pub fn lines(records: impl IntoIterator<Item = Value>) -> String {
    records.into_iter().map(|record| format!("{record}\n")).collect()
}

pub fn claude_prompt(second: u64, text: &str) -> Value {
    json!({"type": "user", "sessionId": "s", "uuid": format!("u{second}"), "timestamp": at(second), "cwd": "/work",
        "message": {"content": text}})
}

pub fn claude_reply(second: u64, id: &str, model: &str, usage: Value) -> Value {
    json!({"type": "assistant", "sessionId": "s", "uuid": format!("a{id}{second}"), "timestamp": at(second), "cwd": "/work",
        "message": {"id": id, "model": model, "usage": usage, "content": [{"type": "text", "text": "WORDS"}]}})
}

pub fn codex(second: u64, kind: &str, payload: Value) -> Value {
    json!({"timestamp": at(second), "type": kind, "payload": payload})
}

/// A counter that has reached `total` output tokens, `last` of them in the latest response.
pub fn codex_count(second: u64, total: u64, last: u64) -> Value {
    let info = json!({"total_token_usage": {"output_tokens": total}, "last_token_usage": {"output_tokens": last}});
    codex(second, "event_msg", json!({"type": "token_count", "info": info, "note": "WORDS"}))
}

pub fn gemini_header(id: &str) -> Value {
    json!({"sessionId": id, "projectHash": "p", "startTime": at(0)})
}

pub fn gemini_reply(second: u64, id: &str, output: u64) -> Value {
    json!({"id": id, "timestamp": at(second), "type": "gemini", "content": "WORDS", "model": "gemini-2.5-pro",
        "tokens": {"input": 50, "cached": 20, "output": output}})
}

pub fn opencode_reply(second: u64, output: u64) -> Value {
    let time = START_MS + second * 1000;
    json!({"role": "assistant", "modelID": "gpt-5", "finish": "stop", "note": "WORDS",
        "time": {"created": time, "completed": time + 1}, "tokens": {"input": 5, "output": output}})
}

pub struct OpenCodeDatabase(pub rusqlite::Connection);

impl OpenCodeDatabase {
    pub fn create(sandbox: &Sandbox) -> Self {
        let connection = rusqlite::Connection::open(sandbox.write(OPENCODE, "")).unwrap();
        let schema = "PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF;
            CREATE TABLE session (id PRIMARY KEY, parent_id, directory, title, time_created);
            CREATE TABLE message (id PRIMARY KEY, session_id, time_created, time_updated, data);
            CREATE TABLE part (id PRIMARY KEY, message_id, data);";
        connection.execute_batch(schema).unwrap();
        Self(connection)
    }

    pub fn session(&self, id: &str, second: u64) {
        let row = (id, (START_MS + second * 1000) as i64);
        self.0.execute("INSERT INTO session VALUES (?, NULL, '/work', 'A title', ?)", row).unwrap();
    }

    /// Adds a message, or changes it in place.
    pub fn message(&self, session: &str, id: &str, second: u64, data: impl AsRef<[u8]>) {
        let sql = "INSERT INTO message VALUES (?, ?, ?3, ?3, CAST(?4 AS TEXT)) \
                   ON CONFLICT DO UPDATE SET data = excluded.data, time_updated = ?3";
        self.0
            .execute(sql, (id, session, (START_MS + second * 1000) as i64, data.as_ref()))
            .unwrap();
    }

    pub fn part(&self, message: &str, id: &str, data: &Value) {
        self.0
            .execute(
                "INSERT OR REPLACE INTO part VALUES (?, ?, ?)",
                (id, message, data.to_string()),
            )
            .unwrap();
    }
}

/// A span of trace `ab` that lasts from one second to another.
pub fn span(id: &str, parent: &str, seconds: [u64; 2], attributes: Value) -> Value {
    let [start, end] = seconds.map(|second| ((START_MS + second * 1000) * 1_000_000).to_string());
    json!({"traceId": "ab".repeat(16), "spanId": id, "parentSpanId": parent, "name": "step",
        "startTimeUnixNano": start, "endTimeUnixNano": end, "attributes": otlp_attributes(&attributes)})
}

pub fn otlp_attributes(attributes: &Value) -> Value {
    let typed = |value: &Value| {
        if value.is_number() {
            json!({"intValue": value.to_string()})
        } else {
            json!({"stringValue": value})
        }
    };
    attributes
        .as_object()
        .unwrap()
        .iter()
        .map(|(key, value)| json!({"key": key, "value": typed(value)}))
        .collect()
}

pub fn otlp_request(spans: &[Value]) -> Value {
    json!({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]})
}

pub const COPILOT: &str = ".copilot/session-state/s/events.jsonl";
pub const QWEN: &str = ".qwen/projects/-work/chats/s.jsonl";
pub const PI: &str = ".pi/agent/sessions/--work--/2026-05-12T10-00-00-000Z_s.jsonl";
pub const KIMI: &str = ".kimi-code/sessions/wd_work/s/agents/main/wire.jsonl";
pub const CLINE: &str = ".cline/data/sessions/s/s.messages.json";
pub const GOOSE: &str = ".local/share/goose/sessions/sessions.db";

pub const GROK: &str = ".grok/sessions/%2Fwork/s/updates.jsonl";
pub const ANTIGRAVITY: &str =
    ".gemini/antigravity-cli/brain/s/.system_generated/logs/transcript.jsonl";
pub const CLINE_TASK: &str =
    ".config/Code/User/globalStorage/saoudrizwan.claude-dev/tasks/s/ui_messages.json";
pub const ROO_TASK: &str =
    ".config/Code/User/globalStorage/rooveterinaryinc.roo-cline/tasks/s/ui_messages.json";

pub fn millis(second: u64) -> u64 {
    START_MS + second * 1000
}

/// An update of session `s`, which `origin` first wrote.
pub fn grok_update(second: u64, origin: &str, update: Value) -> Value {
    let facts =
        json!({"eventId": format!("{origin}-{second}"), "agentTimestampMs": millis(second)});
    json!({"method": "session/update", "params": {"sessionId": "s", "update": update, "_meta": facts}})
}

/// A protobuf message of these fields, each a number, a text or a message of the same kind.
pub fn protobuf(fields: &Value) -> Vec<u8> {
    let mut bytes = Vec::new();
    for (tag, value) in fields.as_object().unwrap() {
        let tag = tag.parse().unwrap();
        match value {
            Value::Number(number) => {
                prost::encoding::uint64::encode(tag, &number.as_u64().unwrap(), &mut bytes)
            }
            Value::String(text) => prost::encoding::string::encode(tag, text, &mut bytes),
            nested => prost::encoding::bytes::encode(tag, &protobuf(nested), &mut bytes),
        }
    }
    bytes
}

/// The database of a conversation that was made at one second, with responses at others, each with its output.
pub fn antigravity_database(
    sandbox: &Sandbox,
    made: u64,
    responses: &[(u64, u64)],
) -> rusqlite::Connection {
    let database =
        rusqlite::Connection::open(sandbox.write(".gemini/antigravity-cli/conversations/s.db", ""))
            .unwrap();
    let schema = "CREATE TABLE gen_metadata (idx INTEGER PRIMARY KEY, data);
        CREATE TABLE steps (idx INTEGER PRIMARY KEY, step_type, metadata); CREATE TABLE trajectory_metadata_blob (data);";
    database.execute_batch(schema).unwrap();
    let made = protobuf(&json!({"2": {"1": millis(made) / 1000}}));
    database.execute("INSERT INTO trajectory_metadata_blob VALUES (?)", [made]).unwrap();
    for (second, output) in responses {
        let tokens =
            json!({"1": 1016, "2": 5, "3": output, "5": 20, "9": 1, "11": format!("r{second}")});
        let request = json!({"4": tokens, "9": {"4": {"1": millis(*second) / 1000}}, "19": "gemini-pro-default", "21": "Gemini 3.1 Pro (High)"});
        database
            .execute(
                "INSERT INTO gen_metadata VALUES (NULL, ?)",
                [protobuf(&json!({"1": request}))],
            )
            .unwrap();
    }
    database
}

pub fn antigravity_step(second: u64, index: u64, kind: &str, content: &str) -> Value {
    let source = match kind {
        "USER_INPUT" => "USER_EXPLICIT",
        "CHECKPOINT" => "SYSTEM",
        _ => "MODEL",
    };
    json!({"step_index": index, "source": source, "type": kind, "status": "DONE", "created_at": at(second), "content": content})
}

/// For each agent whose log has lines: its file, its first line and three responses of 100 output tokens.
pub fn line_logs() -> [(&'static str, Value, [Value; 3]); 8] {
    let claude = |n: u64| {
        claude_reply(n, &format!("m{n}"), "claude-haiku-4-5", json!({"output_tokens": 100}))
    };
    let copilot =
        |n, kind: &str, data: Value| json!({"type": kind, "timestamp": at(n), "data": data});
    let qwen = |n, kind: &str| {
        json!({"uuid": format!("u{n}"), "sessionId": "s", "timestamp": at(n), "type": kind,
            "message": {"parts": [{"text": "WORDS"}]}, "usageMetadata": {"candidatesTokenCount": 100}})
    };
    let pi = |n| {
        let message = json!({"role": "assistant", "content": [{"type": "text", "text": "WORDS"}], "usage": {"output": 100}});
        json!({"type": "message", "id": format!("e{n}"), "timestamp": at(n), "message": message})
    };
    let kimi = |n: u64| json!({"type": "usage.record", "model": "WORDS", "usage": {"output": 100}, "time": START_MS + n * 1000});
    [
        (CLAUDE, claude_prompt(0, "Go"), [1, 2, 3].map(claude)),
        (
            CODEX,
            codex(0, "session_meta", json!({"id": "s"})),
            [1, 2, 3].map(|n| codex_count(n, 100 * n, 100)),
        ),
        (GEMINI, gemini_header("s"), [1, 2, 3].map(|n| gemini_reply(n, &format!("m{n}"), 100))),
        (
            COPILOT,
            copilot(0, "session.start", json!({"sessionId": "s", "copilotVersion": "1.0.102"})),
            [1, 2, 3].map(|n| {
                copilot(
                    n,
                    "session.usage_record",
                    json!({"usage": {"model": "WORDS", "outputTokens": 100}}),
                )
            }),
        ),
        (QWEN, qwen(0, "user"), [1, 2, 3].map(|n| qwen(n, "assistant"))),
        (
            PI,
            json!({"type": "session", "id": "s", "timestamp": at(0), "cwd": "/work"}),
            [1, 2, 3].map(pi),
        ),
        (
            KIMI,
            json!({"type": "metadata", "protocol_version": "1.5", "created_at": START_MS}),
            [1, 2, 3].map(kimi),
        ),
        (
            GROK,
            grok_update(
                0,
                "s",
                json!({"sessionUpdate": "user_message_chunk", "content": {"text": "WORDS"}}),
            ),
            [1, 2, 3].map(|n| {
                grok_update(
                    n,
                    "s",
                    json!({"sessionUpdate": "turn_completed", "usage": {"outputTokens": 100}}),
                )
            }),
        ),
    ]
}

/// Three responses of 100 output tokens, as are those below.
pub fn cline_document() -> Value {
    let reply = |n: u64| {
        json!({"id": format!("m{n}"), "role": "assistant", "ts": START_MS + n * 1000,
            "content": [{"type": "text", "text": "WORDS"}], "metrics": {"outputTokens": 100}})
    };
    json!({"sessionId": "s", "messages": ([1, 2, 3].map(reply))})
}

pub fn goose_database(sandbox: &Sandbox, content: &[u8]) -> rusqlite::Connection {
    let database = rusqlite::Connection::open(sandbox.write(GOOSE, "")).unwrap();
    let schema = "CREATE TABLE sessions (id, working_dir, created_at);
        CREATE TABLE messages (id INTEGER PRIMARY KEY, message_id, session_id, role, content_json, created_timestamp, metadata_json);
        CREATE TABLE usage_ledger (id INTEGER PRIMARY KEY, session_id, created_timestamp, output_tokens);
        INSERT INTO sessions VALUES ('s', '/work', '2026-05-12 10:00:00');";
    database.execute_batch(schema).unwrap();
    for second in (1..=3).map(|n| (START_MS / 1000) as i64 + n) {
        let sql = r#"INSERT INTO messages VALUES (NULL, 'm' || ?1, 's', 'assistant', CAST(?2 AS TEXT), ?1, '{"usage": {}}')"#;
        database.execute(sql, (second, content)).unwrap();
        database.execute("INSERT INTO usage_ledger VALUES (NULL, 's', ?, 100)", [second]).unwrap();
    }
    database
}

/// The tables of OpenCode 2, in a file that may have those of version 1.
pub fn opencode2_database(file: &std::path::Path, words: &str) -> rusqlite::Connection {
    let database = rusqlite::Connection::open(file).unwrap();
    let schema = "CREATE TABLE session_v2 (id, parent_id, directory, title, time_created);
        CREATE TABLE session_message (id PRIMARY KEY, session_id, type, time_created, time_updated, data);
        INSERT INTO session_v2 VALUES ('s', NULL, '/work', NULL, 0);";
    database.execute_batch(schema).unwrap();
    for n in 1..=3 {
        let time = START_MS + n * 1000;
        let data = json!({"model": {"id": "gpt-5"}, "finish": "stop", "content": [{"type": "text", "text": "WORDS"}],
            "time": {"created": time, "completed": time}, "tokens": {"output": 100}});
        let row = (format!("m{n}"), time as i64, data.to_string().replace("WORDS", words));
        database
            .execute("INSERT INTO session_message VALUES (?, 's', 'assistant', ?2, ?2, ?3)", row)
            .unwrap();
    }
    database
}
