//! The table of agents and of the kinds of thing that make a count or a state wrong.
//! Each cell is a test, or says why the thing cannot happen. An agent with no row fails the last test.

mod checks;
mod formats;
mod story;

use std::path::Path;

use self::Cell::{Cannot, Elsewhere, Test};
use self::checks::*;
use self::story::Format;

enum Cell {
    Test(fn(Format)),
    /// A test of the folder above, as `file::name`.
    Elsewhere(&'static str),
    /// Why it cannot happen, or leaves nothing to read.
    Cannot(&'static str),
}

struct Row {
    forks: Cell,
    compaction: Cell,
    usage_elsewhere: Cell,
    older_formats: Cell,
    moved_logs: Cell,
    ends: Cell,
    mid_turn: Cell,
    rewinds: Cell,
}

impl Row {
    fn check(self, format: Format) {
        let Self {
            forks,
            compaction,
            usage_elsewhere,
            older_formats,
            moved_logs,
            ends,
            mid_turn,
            rewinds,
        } = self;
        for cell in
            [forks, compaction, usage_elsewhere, older_formats, moved_logs, ends, mid_turn, rewinds]
        {
            match cell {
                Test(test) => test(format),
                Elsewhere(test) => {
                    let (file, name) = test.split_once("::").unwrap();
                    let file = Path::new(env!("CARGO_MANIFEST_DIR"))
                        .join(format!("tests/it/sources/{file}.rs"));
                    assert!(
                        std::fs::read_to_string(file).unwrap().contains(&format!("fn {name}()")),
                        "{test}"
                    );
                }
                Cannot(reason) => assert!(reason.ends_with('.'), "{reason}"),
            }
        }
    }
}

macro_rules! table {
    ($($agent:ident: $row:expr;)*) => {
        const AGENTS: &[&str] = &[$(stringify!($agent)),*];
        $(
            #[test]
            fn $agent() {
                $row.check(formats::$agent);
            }
        )*
    };
}

const NO_LOG: Cell = Cannot("Its sessions come only from its hooks, which report no usage.");
const OWN_EVENTS: Cell =
    Cannot("It writes the events that sb stores, so there is nothing to infer.");
const NO_TOTAL: Cell = Cannot("Its log has each response's usage, and no total.");
const NO_TASK_FORKS: Cell =
    Cannot("A new task gets a summary of the old one, and none of its messages.");

table! {
    antigravity: Row {
        forks: Test(fork),
        compaction: Test(unbilled_compaction),
        usage_elsewhere: Test(antigravitys_database_alone),
        older_formats: Test(|_| named_as_unread(".gemini/antigravity-cli/conversations/s.pb")),
        moved_logs: Test(|log| moved_to(log, ".gemini/antigravity-cli", ".gemini/antigravity-ide")),
        ends: Test(answer_ends),
        mid_turn: Test(mid_turn_as_prompt),
        rewinds: Test(rewind),
    };
    claude: Row {
        forks: Test(claudes_fork),
        compaction: Test(unbilled_compaction),
        usage_elsewhere: Elsewhere("spending::what_only_claudes_own_total_shows_counts_once"),
        older_formats: Elsewhere("recorded::logs_from_real_use_have_their_turns_calls_and_results"),
        moved_logs: Test(|log| moved_by(log, "CLAUDE_CONFIG_DIR", ".claude")),
        ends: Test(every_end),
        mid_turn: Test(mid_turn),
        rewinds: Test(rewind),
    };
    cline: Row {
        forks: Test(fork),
        compaction: Test(unbilled_compaction),
        usage_elsewhere: Test(own_total),
        older_formats: Test(|_| moved_to(formats::cline_extension, TASKS_IN_CODE, ".cline/data/tasks")),
        moved_logs: Test(|log| {
            moved_by(log, "CLINE_DIR", ".cline");
            moved_by(log, "CLINE_DATA_DIR", ".cline/data");
            moved_by(log, "CLINE_SESSION_DATA_DIR", ".cline/data/sessions");
        }),
        ends: Test(every_end),
        mid_turn: Test(mid_turn),
        rewinds: Cannot("A return to a checkpoint starts a new session, which is a fork."),
    };
    cline_extension: Row {
        forks: NO_TASK_FORKS,
        compaction: Test(unbilled_compaction),
        usage_elsewhere: Test(own_total),
        older_formats: Elsewhere("extensions::an_early_task_has_its_model_and_its_folder_in_other_files"),
        moved_logs: Test(|log| moved_to(log, ".config/Code", ".vscode-server/data")),
        ends: Test(every_end),
        mid_turn: Test(mid_turn),
        rewinds: Test(rewind),
    };
    codex: Row {
        forks: Elsewhere("codex::forks_and_subagents_are_not_charged_for_what_they_copy"),
        compaction: Test(billed_compaction),
        usage_elsewhere: Test(own_total),
        older_formats: Elsewhere("codex::the_earliest_format_has_its_turns_and_calls"),
        moved_logs: Test(|log| moved_by(log, "CODEX_HOME", ".codex")),
        ends: Test(every_end),
        mid_turn: Test(mid_turn),
        rewinds: Test(rewind),
    };
    copilot: Row {
        forks: Test(fork),
        compaction: Test(billed_compaction),
        usage_elsewhere: Test(own_total),
        older_formats: Elsewhere("copilot::exit_totals_are_added_up_only_where_each_run_counts_from_zero"),
        moved_logs: Test(|log| moved_by(log, "COPILOT_HOME", ".copilot")),
        ends: Test(every_end),
        mid_turn: Test(mid_turn),
        rewinds: Test(rewind),
    };
    cursor: Row {
        forks: NO_LOG,
        compaction: NO_LOG,
        usage_elsewhere: NO_LOG,
        older_formats: NO_LOG,
        moved_logs: NO_LOG,
        ends: Test(cursors_stop),
        mid_turn: Cannot("Its hook reports every prompt in the same way."),
        rewinds: Cannot("None of its hooks reports a return to a checkpoint."),
    };
    gemini: Row {
        forks: Test(fork),
        compaction: Cannot("Its log has neither the request for a summary nor that request's usage."),
        usage_elsewhere: NO_TOTAL,
        older_formats: Elsewhere("gemini::documents_lines_and_subagents_are_read_side_by_side"),
        moved_logs: Test(|log| moved_under(log, "GEMINI_CLI_HOME", ".gemini", ".gemini")),
        ends: Test(every_end),
        mid_turn: Test(mid_turn),
        rewinds: Test(rewind),
    };
    goose: Row {
        forks: Test(fork),
        compaction: Test(billed_compaction),
        usage_elsewhere: Test(own_total),
        older_formats: Test(|log| {
            goose_before_its_ledger(log);
            named_as_unread(".local/share/goose/sessions/20250101_1.jsonl");
        }),
        moved_logs: Test(|log| {
            moved_by(log, "XDG_DATA_HOME", ".local/share");
            moved_under(log, "GOOSE_PATH_ROOT", ".local/share/goose", "data");
        }),
        ends: Test(answer_ends),
        mid_turn: Test(mid_turn),
        rewinds: Test(rewind),
    };
    grok: Row {
        forks: Test(fork),
        compaction: Test(unbilled_compaction),
        usage_elsewhere: Test(own_total),
        older_formats: Test(grok_without_its_shared_log),
        moved_logs: Test(|log| moved_by(log, "GROK_HOME", ".grok")),
        ends: Test(every_end),
        mid_turn: Test(mid_turn),
        rewinds: Test(rewind),
    };
    kilo: Row {
        forks: Test(fork),
        compaction: Test(billed_compaction),
        usage_elsewhere: Test(own_cost),
        older_formats: Test(|_| named_as_unread(".config/Code/User/globalStorage/kilocode.kilo-code/tasks/s/ui_messages.json")),
        moved_logs: Test(|log| moved_by(log, "XDG_DATA_HOME", ".local/share")),
        ends: Test(every_end),
        mid_turn: Test(mid_turn_as_prompt),
        rewinds: Test(rewind),
    };
    kimi: Row {
        forks: Test(fork),
        compaction: Test(billed_compaction),
        usage_elsewhere: NO_TOTAL,
        older_formats: Test(|_| named_as_unread(".kimi/sessions/work/s/wire.jsonl")),
        moved_logs: Test(|log| moved_by(log, "KIMI_CODE_HOME", ".kimi-code")),
        ends: Test(every_end),
        mid_turn: Test(mid_turn),
        rewinds: Test(rewind),
    };
    opencode: Row {
        forks: Test(fork),
        compaction: Test(billed_compaction),
        usage_elsewhere: Test(own_cost),
        older_formats: Elsewhere("opencode::old_files_and_the_database_are_both_read_and_count_once"),
        moved_logs: Test(|log| moved_by(log, "XDG_DATA_HOME", ".local/share")),
        ends: Test(every_end),
        mid_turn: Test(mid_turn_as_prompt),
        rewinds: Test(rewind),
    };
    pi: Row {
        forks: Test(fork),
        compaction: Test(billed_compaction),
        usage_elsewhere: NO_TOTAL,
        older_formats: Test(pi_before_its_tree),
        moved_logs: Test(|log| {
            moved_by(log, "PI_CODING_AGENT_DIR", ".pi/agent");
            moved_by(log, "PI_CODING_AGENT_SESSION_DIR", ".pi/agent/sessions");
        }),
        ends: Test(every_end),
        mid_turn: Test(mid_turn),
        rewinds: Test(rewind),
    };
    qwen: Row {
        forks: Test(fork),
        compaction: Test(unbilled_compaction),
        usage_elsewhere: Cannot("Its telemetry lines repeat each response's usage, and it states no total."),
        older_formats: Test(|_| named_as_unread(".qwen/tmp/work/chats/session-1.json")),
        moved_logs: Test(|log| {
            moved_by(log, "QWEN_HOME", ".qwen");
            moved_by(log, "QWEN_RUNTIME_DIR", ".qwen");
            moved_by_setting(log, ".qwen", ".qwen/settings.json", r#"{"advanced": {"runtimeOutputDir": "~/moved"}}"#);
        }),
        ends: Test(every_end),
        mid_turn: Test(mid_turn),
        rewinds: Test(rewind),
    };
    roo: Row {
        forks: NO_TASK_FORKS,
        compaction: Test(unbilled_compaction),
        usage_elsewhere: Test(own_total),
        older_formats: Elsewhere("extensions::cached_tokens_count_once_however_each_version_states_them"),
        moved_logs: Test(|log| {
            let storage = ".config/Code/User/globalStorage/rooveterinaryinc.roo-cline";
            moved_by_setting(log, storage, ".config/Code/User/settings.json", r#"{"roo-cline.customStoragePath": "~/moved"}"#);
        }),
        ends: Test(every_end),
        mid_turn: Test(mid_turn),
        rewinds: Test(rewind),
    };
    secondbrain: Row {
        forks: OWN_EVENTS,
        compaction: OWN_EVENTS,
        usage_elsewhere: OWN_EVENTS,
        older_formats: OWN_EVENTS,
        moved_logs: OWN_EVENTS,
        ends: OWN_EVENTS,
        mid_turn: OWN_EVENTS,
        rewinds: OWN_EVENTS,
    };
}

const TASKS_IN_CODE: &str = ".config/Code/User/globalStorage/saoudrizwan.claude-dev/tasks";

#[test]
fn every_agent_has_a_row() {
    let agents = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/sources/agents");
    for entry in std::fs::read_dir(agents).unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        assert!(name.ends_with(".rs") || AGENTS.contains(&name.as_str()), "{name} has no row");
    }
}
