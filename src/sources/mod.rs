//! Outside systems: one folder for each agent and each format, and the kit that they share.

mod agents;
mod formats;
pub mod hooks;
mod kit;
mod reader;
mod record;
mod source;
mod unread;

pub use agents::{AGENTS, secondbrain};
pub use formats::native::read_event;
pub use formats::otlp;
pub use kit::database::session_ids;
use kit::files::has_extension;
pub use kit::files::open_lines;
pub use kit::json::{parse as parse_json, repair};
pub use kit::tools::vocabulary;
pub use reader::{Batch, BatchReader, LONGEST_RECORD, Layout, LineReader, LogFile, Open};
pub use record::{Entry, Exported, Fault, ForeignRequest, Record, SourceRank, Stored, Telemetry};
pub use source::{Continuation, Order, SeenProcess, Source, StatusReport};
pub use unread::{UnreadLogs, of_other_agents};

use serde_json::Value;

use self::formats::FORMATS;
use crate::os::system::{Environment, read_text};

/// Every source, in the order in which each is asked whether a file is its own.
pub const SOURCES: &[&dyn Source] = &{
    let mut all = [FORMATS[0]; FORMATS.len() + AGENTS.len()];
    let (formats, agents) = all.split_at_mut(FORMATS.len());
    formats.copy_from_slice(FORMATS);
    agents.copy_from_slice(AGENTS);
    all
};

pub fn named(name: &str) -> Option<&'static dyn Source> {
    SOURCES.iter().copied().find(|source| source.name().eq_ignore_ascii_case(name))
}

/// Who made a call that came through `registered`'s settings, since some agents run another's hooks too.
/// None if that one has hooks of its own, which get the same call.
pub fn caller_of(
    registered: &'static dyn Source,
    input: &Value,
    environment: &Environment,
) -> Option<&'static dyn Source> {
    if !registered.lends_hooks() {
        return Some(registered);
    }
    for agent in AGENTS.iter().copied() {
        let Some(hooks) = agent.hooks().filter(|hooks| hooks.is_own_call(input, environment))
        else {
            continue;
        };
        if agent.name() == registered.name() {
            break;
        }
        let own =
            hooks.settings_files(environment).first().and_then(|(file, _)| read_text(file).ok()?);
        let has_own = own.is_some_and(|text| {
            hooks.installed(&text).is_ok_and(|it| it.missing_events.is_empty())
        });
        return (!has_own).then_some(agent);
    }
    if registered.hooks().is_some_and(|hooks| hooks.is_foreign_call(input)) {
        return Some(&agents::unknown::Unknown);
    }
    Some(registered)
}

#[cfg(test)]
mod tool_names {
    use super::*;

    /// Plain words, and names that are also a heading, a key or a span.
    fn is_a_word(name: &str) -> bool {
        ["Agent", "Delete", "invoke_agent"].contains(&name)
            || name.bytes().all(|byte| byte.is_ascii_lowercase())
            || crate::model::call::CallKind::from_word(name).is_some()
    }

    #[test]
    fn nothing_outside_the_sources_names_an_agents_tool() {
        let mut named = Vec::new();
        let files = walkdir::WalkDir::new(concat!(env!("CARGO_MANIFEST_DIR"), "/src"))
            .into_iter()
            .map(|it| it.unwrap().into_path());
        for file in files.filter(|file| file.extension().is_some_and(|it| it == "rs")) {
            let path = file.display().to_string();
            let text = std::fs::read_to_string(&file).unwrap();
            let is_exempt = path.contains("/src/sources/") && !path.contains("/kit/")
                || path.contains("/tests/")
                || path.ends_with("/tests.rs")
                // It reads programming languages, which have names such as `Task` of their own.
                || path.contains("/verify/weakening/");
            let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
            for tool in vocabulary().tools.iter().filter(|tool| !is_exempt && !is_a_word(tool.name))
            {
                named.extend(
                    code.contains(&format!("\"{}\"", tool.name))
                        .then(|| format!("{} in {path}", tool.name)),
                );
            }
        }
        assert_eq!(named, [""; 0]);
    }
}

#[cfg(test)]
mod manual {
    use super::SOURCES;

    const MANUAL: &str = include_str!("../../docs/agents.md");

    /// The cells of the first row in this section whose first cell has `name`.
    fn row(section: &str, name: &str) -> Vec<&'static str> {
        let section = MANUAL.split("\n## ").find(|text| text.starts_with(section)).unwrap();
        let rows = section.lines().filter_map(|line| line.strip_prefix('|'));
        let mut rows = rows.map(|row| Vec::from_iter(row.split('|').map(str::trim)));
        rows.find(|cells| cells[0].to_lowercase().contains(name)).expect(name)
    }

    #[test]
    fn its_tables_agree_with_each_agents_capabilities() {
        for source in SOURCES.iter() {
            let Some(hooks) = source.hooks() else { continue };
            let name = source.name();
            let can = hooks.capabilities();
            assert_eq!(
                can.takes_messages,
                !row("Messages", name)[1].starts_with("Never"),
                "{name}"
            );

            let guarantees = row("What is guaranteed", name);
            assert_eq!(can.starts_turns_unasked, guarantees[3].contains("goal"), "{name}");

            let (before, _) = MANUAL.split_once("the request stays open").unwrap();
            let (_, outlived) = before.rsplit_once("refuses the call.").unwrap();
            assert_eq!(can.has_short_timeout, outlived.to_lowercase().contains(name), "{name}");
        }
    }
}
