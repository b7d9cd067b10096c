//! Damaged and awkward files. Each holds three responses of 100 output tokens, and none may be lost.

use serde_json::{Value, json};

use super::budget;
use super::logs::*;
use crate::support::{Background, SB, Sandbox};

/// Each format that has lines: its file, its first line and its three responses.
fn formats() -> Vec<(&'static str, Value, [Value; 3])> {
    let chat = |n: u64| {
        let attributes = json!({"gen_ai.operation.name": "chat", "session.id": "s", "gen_ai.usage.output_tokens": 100, "note": "WORDS"});
        otlp_request(&[span(&format!("0{n}"), "ff", [n, n], attributes)])
    };
    line_logs()
        .into_iter()
        .chain([("spans.jsonl", otlp_request(&[]), [1, 2, 3].map(chat))])
        .collect()
}

fn with_words(text: &str, words: &[u8]) -> Vec<u8> {
    text.split("WORDS").map(str::as_bytes).collect::<Vec<_>>().join(words)
}

const AWKWARD_WORDS: [&[u8]; 3] =
    [b"bad \xff\xfe bytes", br"half \ud83d a pair", br"\u001b]0;title\u0007"];

#[track_caller]
fn assert_nothing_is_lost(sandbox: &Sandbox, file: &str) {
    sandbox.ok(&format!("import {file}"));
    assert_eq!(budget(sandbox, "s", ["output_tokens", "model_responses"]), [300, 3], "{file}");
    assert!(!sandbox.ok("sessions events s").contains('\x1b'));
}

#[test]
fn damage_to_a_log_loses_no_response() {
    for (file, header, responses) in formats() {
        let [start, end] = [lines([header, responses[0].clone()]), lines(responses[1..].to_vec())];
        let whole = format!("{start}{end}");
        let spelled = [
            format!("{whole}{}", &end[..30]),
            format!("{start}{}{end}", &end[..30]),
            format!("{start}not json\n{end}"),
            whole.replace("\":", "\": "),
            format!("\u{feff}{}", whole.replace('\n', "\r\n\r\n")),
            whole.replace(":100", ":100.0"),
            whole.replace(":100", ":\"100\""),
            whole.trim_end().to_owned(),
        ];
        let worded = AWKWARD_WORDS.map(|words| with_words(&whole, words));
        for content in spelled.map(String::into_bytes).into_iter().chain(worded) {
            let sandbox = Sandbox::new();
            sandbox.write(file, content);
            assert_nothing_is_lost(&sandbox, file);
        }
    }
}

#[test]
fn what_cannot_be_counted_is_named() {
    for (file, header, responses) in line_logs() {
        let whole = lines([header].into_iter().chain(responses));
        for (content, cause) in [
            (whole.replace(":100", ":\"n/a\""), "token count"),
            (whole.replace('\n', "\r"), "end in CR"),
        ] {
            let sandbox = Sandbox::new();
            sandbox.write(file, content);
            sandbox.run("import").fails(0, cause);
        }
    }
}

#[test]
fn a_huge_line_is_named_and_what_follows_it_counts() {
    let huge = format!("{{\"type\":\"user\",\"text\":\"{}\"}}\n", "x".repeat(50 << 20));
    for (file, header, [first, second, third]) in formats() {
        let sandbox = Sandbox::new();
        sandbox
            .write(file, [lines([header, first]), huge.clone(), lines([second, third])].concat());
        sandbox.run(&format!("import {file}")).fails(0, ":3: skipped a line over the limit");
        assert_nothing_is_lost(&sandbox, file);
    }
}

#[test]
fn a_log_that_grows_by_half_lines_is_read_once_and_no_further_back() {
    for (file, header, responses) in formats() {
        let sandbox = Sandbox::new();
        sandbox.write(file, lines([header]));
        sandbox.ok(&format!("import {file}"));
        for line in responses.map(|response| lines([response])) {
            let (start, end) = line.split_at(line.len() / 2);
            for (half, read) in [(start, 0), (end, line.len())] {
                sandbox.append(file, half);
                assert_eq!(sandbox.json(&format!("import {file}"))["bytes_read"], read, "{file}");
            }
        }
        assert_nothing_is_lost(&sandbox, file);
    }
}

#[test]
fn damage_to_a_row_or_a_document_loses_no_response() {
    for words in AWKWARD_WORDS {
        let sandbox = Sandbox::new();
        let database = OpenCodeDatabase::create(&sandbox);
        database.session("s", 0);
        for n in 1..=3 {
            database.message(
                "s",
                &format!("m{n}"),
                n,
                with_words(&opencode_reply(n, 100).to_string(), words),
            );
        }
        database.message("s", "torn", 2, "{\"role\":");
        if words == AWKWARD_WORDS[0] {
            database.part("m1", "huge", &json!({"type": "text", "text": "x".repeat(33 << 20)}));
        }
        sandbox.run("import").fails(0, "row torn is not valid JSON");
        assert_nothing_is_lost(&sandbox, OPENCODE);

        let sandbox = Sandbox::new();
        let mut chat = gemini_header("s");
        chat["messages"] = (1..=3).map(|n| gemini_reply(n, &format!("m{n}"), 100)).collect();
        sandbox.write("chat.json", with_words(&format!("\u{feff}{chat:#}"), words));
        assert_nothing_is_lost(&sandbox, "chat.json");

        let sandbox = Sandbox::new();
        let content = with_words(r#"[{"type": "text", "text": "WORDS"}]"#, words);
        let torn = "UPDATE messages SET content_json = '[{' WHERE id = 2";
        goose_database(&sandbox, &content).execute(torn, []).unwrap();
        sandbox.run("import").fails(0, "row 2 is not valid JSON");
        assert_nothing_is_lost(&sandbox, GOOSE);

        let sandbox = Sandbox::new();
        opencode2_database(&sandbox.write(OPENCODE, ""), &String::from_utf8_lossy(words));
        assert_nothing_is_lost(&sandbox, OPENCODE);

        let sandbox = Sandbox::new();
        write_in_two(
            &sandbox,
            CLINE,
            &with_words(&format!("\u{feff}{:#}", cline_document()), words),
            "import",
        );
        assert_nothing_is_lost(&sandbox, CLINE);
    }
}

/// Runs `import` while only half of the file is there.
fn write_in_two(sandbox: &Sandbox, file: &str, whole: &[u8], import: &str) {
    sandbox.write(file, &whole[..whole.len() / 2]);
    sandbox.run(import);
    sandbox.write(file, whole);
}

#[test]
fn damage_to_a_trajectory_loses_no_response() {
    let step = |n| json!({"step_id": n, "source": "agent", "message": "WORDS", "metrics": {"completion_tokens": 100}});
    let run =
        json!({"schema_version": "ATIF-v1.7", "session_id": "s", "steps": ([1, 2, 3].map(step))});
    let text = format!("\u{feff}{run:#}").replace('\n', "\r\n");
    let huge = text.replacen("WORDS", &"x".repeat(50 << 20), 1).into_bytes();
    for whole in AWKWARD_WORDS.map(|words| with_words(&text, words)).into_iter().chain([huge]) {
        let sandbox = Sandbox::new();
        write_in_two(&sandbox, "run.json", &whole, "import run.json");
        assert_nothing_is_lost(&sandbox, "run.json");
    }
}

fn stored(name: &str) -> String {
    format!(".local/share/opencode/storage/{name}.json")
}

#[test]
fn damage_to_the_files_of_an_old_opencode_loses_no_response() {
    for words in AWKWARD_WORDS {
        let sandbox = Sandbox::new();
        let session = stored("session/p/s");
        let reply = |n| with_words(&format!("\u{feff}{:#}", opencode_reply(n, 100)), words);
        sandbox.write(&session, json!({"id": "s", "time": {"created": START_MS}}).to_string());
        sandbox.write(&stored("message/s/m1"), reply(1));
        sandbox.write(&stored("message/s/m1-torn"), "{\"role\":");
        sandbox.write(&stored("message/s/m2"), reply(2));
        if words == AWKWARD_WORDS[0] {
            sandbox.write(
                &stored("part/m1/huge"),
                json!({"type": "text", "text": "x".repeat(50 << 20)}).to_string(),
            );
        }
        write_in_two(&sandbox, &stored("message/s/m3"), &reply(3), "import");
        assert_nothing_is_lost(&sandbox, &session);
    }
}

#[test]
fn a_half_written_part_of_an_old_opencode_is_read_again() {
    let sandbox = Sandbox::new();
    sandbox.write(
        &stored("session/p/s"),
        json!({"id": "s", "time": {"created": START_MS}}).to_string(),
    );
    sandbox.write(&stored("message/s/m"), opencode_reply(1, 100).to_string());
    let call = json!({"type": "tool", "tool": "bash", "callID": "c", "state": {"status": "completed", "output": "ok"}});
    write_in_two(&sandbox, &stored("part/m/p"), call.to_string().as_bytes(), "import");
    assert_eq!(budget(&sandbox, "s", ["output_tokens", "tool_calls"]), [100, 1]);
}

#[test]
fn a_file_of_noise_is_reported_once_and_not_read_again() {
    let mut dice = fastrand::Rng::with_seed(1);
    let noise: Vec<u8> = std::iter::repeat_with(|| dice.u8(..)).take(4096).chain([b'\n']).collect();
    for file in [CLAUDE, CODEX, GEMINI, OPENCODE, COPILOT, QWEN, PI, KIMI, CLINE, GOOSE] {
        let sandbox = Sandbox::new();
        sandbox.write(file, &noise);
        sandbox.run("sessions list").fails(0, file);
        assert_eq!(sandbox.run("sessions list").stderr, "");
        assert_eq!(sandbox.json("import")["files_read"], 0, "{file}");
    }
}

#[test]
fn an_import_that_is_killed_goes_on_where_it_stopped() {
    let sandbox = Sandbox::new();
    let log = lines(
        [codex(0, "session_meta", json!({"id": "s"}))]
            .into_iter()
            .chain((1..=30_000).map(|n| codex_count(1, n, 1))),
    );
    sandbox.write(CODEX, &log);
    let import = sandbox.start("import", "");
    crate::support::wait_for("a first batch", || {
        sandbox.json("--no-sync usage")["total"]["output_tokens"].as_u64()
    });
    drop(import);
    assert!(sandbox.json("import")["bytes_read"].as_u64().unwrap() < log.len() as u64);
    assert_eq!(budget(&sandbox, "s", ["output_tokens"]), [30_000]);
    assert_eq!(sandbox.json("usage")["total"]["output_tokens"], 30_000);
}

#[test]
#[ignore = "needs Python, and Linux's unit of memory"]
fn a_mass_of_tiny_objects_takes_a_small_multiple_of_its_size() {
    let mass = format!("[{}{{}}]", r#"{"a":1},"#.repeat(1 << 20));
    let mut call = claude_reply(1, "m1", "claude-haiku-4-5", json!({"output_tokens": 100}));
    call["message"]["content"] =
        json!([{"type": "tool_use", "id": "c", "name": "Bash", "input": {"rows": "MASS"}}]);
    let mut chat = span(
        "01",
        "",
        [1, 2],
        json!({"gen_ai.operation.name": "chat", "session.id": "s", "gen_ai.usage.output_tokens": 100}),
    );
    chat["zone"] = "MASS".into();
    let step = json!({"step_id": 1, "source": "agent", "metrics": {"completion_tokens": 100}, "extra": "MASS"});
    let files = [
        call,
        json!({"session_id": "s", "type": "usage", "payload": {"output_tokens": 100, "rows": "MASS"}}),
        json!({"schema_version": "ATIF-v1.7", "session_id": "s", "agent": {}, "steps": [step]}),
        otlp_request(&[chat]),
    ];
    for record in files {
        let sandbox = Sandbox::new();
        let first = match record["type"].as_str() {
            Some("usage") => lines([json!({"session_id": "s", "type": "heartbeat"})]),
            Some(_) => lines([claude_prompt(0, "Go")]),
            None => String::new(),
        };
        sandbox.write("in.jsonl", first + &lines([record.clone()]).replace("\"MASS\"", &mass));
        let peak = "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL); \
                    print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)";
        let run = Background::start(
            sandbox.program("python3").args(["-c", peak, SB, "import", "in.jsonl"]),
            "",
        )
        .finish()
        .ok();
        let kibibytes: usize = run.stdout.trim().parse().unwrap();
        assert!(kibibytes << 10 < 30 * mass.len(), "{kibibytes} KiB for {record}");
        assert_eq!(budget(&sandbox, "s", ["output_tokens"]), [100], "{record}");
    }
}
