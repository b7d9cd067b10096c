//! `sb search` and `sb status`.

use serde_json::{Value, json};

use crate::support::{Claude, Sandbox};

fn sessions_with(sandbox: &Sandbox, arguments: &str) -> Vec<String> {
    let found = sandbox.json(&format!("search {arguments}"));
    found["hits"]
        .as_array()
        .unwrap()
        .iter()
        .map(|hit| hit["session_id"].as_str().unwrap().to_owned())
        .collect()
}

fn said(text: &str) -> [(&'static str, Value); 1] {
    [("response", json!({"text": text}))]
}

#[test]
fn a_word_deep_in_a_shared_body_is_found_in_each_session_that_has_it() {
    let sandbox = Sandbox::new();
    let long = format!("{} Zeppelin_Crash {}", "filler ".repeat(500), "more ".repeat(100));
    Claude::new(&sandbox, "logged").prompt("Go").calls("c1", "make", 5).gets("c1", Ok(&long));
    assert_eq!(sessions_with(&sandbox, "zeppelin"), ["logged"]);
    sandbox.emit("sent", said(&long));
    assert_eq!(sessions_with(&sandbox, "zeppelin_cr filler"), ["sent", "logged"]);
    assert_eq!(sessions_with(&sandbox, "zeppelin --session logged"), ["logged"]);
    let found = sandbox.json("search zeppelin --limit 1");
    assert_eq!(
        (&found["hits"][0]["matched"], &found["has_more"]),
        (&json!("Zeppelin"), &json!(true))
    );
}

#[test]
fn a_forks_indexed_copies_stop_counting_once_their_origin_turns_up() {
    let sandbox = Sandbox::new();
    let mut fork = Claude::new(&sandbox, "fork");
    let copied = fork.response(json!({"type": "text", "text": "A zeppelin"}), "tool_use", 5);
    fork.write(&copied).prompt(&"More words. ".repeat(20));
    let mut later = Claude::new(&sandbox, "later");
    for _ in 0..300 {
        later.prompt("Another zeppelin");
    }
    let counts = || -> Value {
        let found = sandbox.json("search zeppelin --limit 5");
        assert_eq!(found["session_count"], 2);
        let rows = found["sessions"].as_array().unwrap().iter();
        rows.map(|row| (row["session_id"].as_str().unwrap(), row["hits"].clone())).collect()
    };
    assert_eq!(counts(), json!({"fork": 1, "later": 300}));
    let original = copied.replace(r#""sessionId":"fork""#, r#""sessionId":"origin""#);
    Claude::new(&sandbox, "origin").write(original);
    assert_eq!(counts(), json!({"origin": 1, "later": 300}));
}

#[test]
fn conversations_are_ranked_by_what_was_said_and_narrowed() {
    let sandbox = Sandbox::new();
    let start = |agent, cwd| ("session", json!({"agent": agent, "cwd": cwd}));
    sandbox.emit(
        "asked",
        [start("one", "/src/shop"), ("turn_start", json!({"text": "Mend the zeppelin"}))],
    );
    sandbox.emit("told", [start("two", "/src/shop"), ("response", json!({"text": "A zeppelin"}))]);
    let output = ("tool_result", json!({"result": "zeppelin"}));
    sandbox.emit("printed", [start("two", "/src/shop-old")].into_iter().chain(vec![output; 60]));
    let rows = |arguments: &str| {
        let found = sandbox.json(&format!("search zeppelin {arguments}"));
        Vec::from_iter(
            found["sessions"]
                .as_array()
                .unwrap()
                .iter()
                .map(|it| json!([it["session_id"], it["hits"]])),
        )
    };
    assert_eq!(rows(""), [json!(["asked", 1]), json!(["told", 1]), json!(["printed", 60])]);
    assert_eq!(rows("--project shop --agent two"), [json!(["told", 1])]);
    assert!(rows("--until 2020-01-01").is_empty());
}

#[test]
fn typed_text_is_never_a_query() {
    let sandbox = Sandbox::new();
    sandbox.emit("odd", said("say \"NEAR(a OR b)*\" col:x => 日本語 🚀 --force \u{1b}[2J"));
    sandbox.emit("plain", said("near a or b col x force"));
    for typed in ["'\"NEAR(a'", "'b)*'", "col:x", "'=>'", "本語", "🚀", "-- --force", "'\"'"] {
        assert_eq!(sessions_with(&sandbox, typed), ["odd"], "{typed}");
    }
    assert!(
        sessions_with(&sandbox, "'a NOT b'").is_empty() && sessions_with(&sandbox, "''").is_empty()
    );
    assert!(sandbox.ok("search col:x").contains("\\u{1b}[2J"));
}

#[test]
fn the_index_follows_a_record_that_was_replaced() {
    let sandbox = Sandbox::new();
    sandbox.emit("old", said("apples"));
    assert_eq!(sessions_with(&sandbox, "apples"), ["old"]);
    std::fs::remove_file(sandbox.state_dir().join("sessions.db")).unwrap();
    sandbox.emit("new", said("pears"));
    assert_eq!(sessions_with(&sandbox, "pears"), ["new"]);
}

#[test]
fn the_status_line_has_counts_and_money_and_no_text_from_an_agent() {
    let sandbox = Sandbox::new();
    assert_eq!(sandbox.ok("status"), "$0.00 today\n");
    let spent = |payload: Value| [("turn_start", json!({"text": "#(date)"})), ("usage", payload)];
    sandbox.emit("#(id)", spent(json!({"model": "unheard-of", "input_tokens": 5})));
    assert_eq!(sandbox.ok("status"), "● 1 working · $? today\n");
    sandbox.emit("priced", spent(json!({"cost_usd": 2.5})));
    sandbox.ok("off");
    assert!(sandbox.ok("status --ascii").starts_with("sb is off | 2 working | >$2.50 today | >$1"));
}

#[test]
fn an_import_does_not_hide_an_earlier_body_that_is_not_indexed_yet() {
    let sandbox = Sandbox::new();
    let long = |word: &str| format!("{} {word}", "Again ".repeat(700));
    sandbox.emit("sent", said(&long("apples")));
    Claude::new(&sandbox, "logged").prompt(&long("pears"));
    sandbox.ok("import");
    assert_eq!(
        ["apples", "pears"].map(|word| sessions_with(&sandbox, word)),
        [["sent"], ["logged"]]
    );
}

#[test]
fn an_import_leaves_nothing_for_a_search_to_index() {
    let sandbox = Sandbox::new();
    let mut claude = Claude::new(&sandbox, "s1");
    // Enough for the index to be filled beside the import.
    for turn in 0..2500 {
        claude.prompt(&format!("{} word{turn}x", "Again ".repeat(700)));
    }
    sandbox.ok("import");
    let content = rusqlite::Connection::open(sandbox.state_dir().join("content.db")).unwrap();
    let rows = |table: &str| {
        content.query_row(&format!("SELECT count(*) FROM {table}"), [], |row| row.get::<_, i64>(0))
    };
    assert_eq!([rows("body_words('again')"), rows("body_uses")], [Ok(2500), Ok(2500)]);
    for word in ["word0x", "word1200x", "word2499x"] {
        assert_eq!(sessions_with(&sandbox, word), ["s1"]);
    }
}
