//! The SQL views, as someone who opens the database sees them.

use super::history;

#[test]
fn the_views_have_the_columns_of_the_manual_and_the_totals_of_the_commands() {
    let sandbox = history();
    let database = rusqlite::Connection::open(sandbox.state_dir().join("sessions.db")).unwrap();
    let texts = |sql: &str| -> Vec<String> {
        database
            .prepare(sql)
            .unwrap()
            .query_map([], |row| row.get(0))
            .unwrap()
            .map(Result::unwrap)
            .collect()
    };
    let manual = include_str!("../../../../docs/export.md");
    let views = texts("SELECT name FROM sqlite_schema WHERE type = 'view'");
    assert_eq!(views.len(), manual.matches("\n| `v1_").count());
    for view in views {
        let columns = texts(&format!("SELECT '`' || name || '`' FROM pragma_table_info('{view}')"))
            .join(", ");
        assert!(
            manual.lines().any(|row| row.starts_with(&format!("| `{view}` |"))
                && row.ends_with(&format!("| {columns} |"))),
            "{view}: {columns}"
        );
    }
    let total = &sandbox.json("usage")["total"];
    assert_eq!(
        texts("SELECT sum(input_tokens) || ' ' || sum(output_tokens) FROM v1_usage"),
        [format!("{} {}", total["input_tokens"], total["output_tokens"])]
    );
    assert_eq!(
        texts("SELECT target FROM v1_tool_calls WHERE session_id = 's1'"),
        ["make zebra", "make -k"]
    );
    assert_eq!(texts("SELECT status || ' ' || decided_by FROM v1_approvals"), ["approved tester"]);
    assert_eq!(
        texts("SELECT outcome FROM v1_decisions"),
        ["warned", "approval_required", "approved"]
    );
    assert_eq!(
        texts("SELECT parent_session_id FROM v1_sessions WHERE session_id = 'helper'"),
        ["job"]
    );
    assert_eq!(texts(manual.split("```sql").nth(1).unwrap().split("```").next().unwrap()).len(), 3);
}
