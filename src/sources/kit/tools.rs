//! The tools of all sources as one vocabulary, and what their lists share.

use std::sync::LazyLock;

use serde_json::Value;

use super::json::Loose;
use crate::model::call::{CallKind, Meaning, Vocabulary};

pub fn vocabulary() -> &'static Vocabulary {
    static ALL: LazyLock<Vocabulary> = LazyLock::new(|| Vocabulary {
        tools: crate::sources::SOURCES.iter().flat_map(|source| source.tools()).copied().collect(),
        guess,
    });
    &ALL
}

/// Goes by the words in the name of a tool that no source lists.
fn guess(name: &str, arguments: &Value) -> CallKind {
    let name =
        crate::model::text::head(name.rsplit("__").next().unwrap_or(name), 64).to_ascii_lowercase();
    let has = |parts: &str| parts.split(' ').any(|part| name.contains(part));
    let is_given = |keys: &str| keys.split(' ').any(|key| arguments.get(key).is_some());
    let writes = has("write edit patch replace save store create_file");
    if name == "sleep" {
        CallKind::Sleep
    } else if has("bash shell exec terminal run command")
        && (is_given("command cmd keystrokes") || arguments.is_string())
    {
        CallKind::Shell
    } else if has("_agent") {
        CallKind::Subagent
    } else if has("todo") {
        CallKind::Todo
    } else if has("memory") {
        if writes { CallKind::Remember } else { CallKind::Recall }
    } else if writes {
        CallKind::Edit
    } else if has("send post_ publish create_pull create_issue add_comment create_comment") {
        CallKind::Send
    } else if has("fetch") && is_given("url") {
        CallKind::Fetch
    } else if has("read view") {
        CallKind::Read
    } else if has("grep glob search fetch list find") {
        CallKind::Search
    } else {
        CallKind::Other
    }
}

/// For a search that shows the names of files, and nothing that is in them.
pub fn lists_names_only(_: &Value, meaning: &mut Meaning) {
    meaning.files.clear();
}

/// Takes a list of tasks as the plan. A list whose items have moved on is another plan.
pub fn announce_list(list: &Value, wording: &str, meaning: &mut Meaning) {
    let (done, next): (Vec<_>, Vec<_>) =
        list.items().iter().partition(|item| item["status"] == "completed");
    let describe =
        |item: &&Value| Some(format!("{} ({})", item[wording].text()?, item["status"].text()?));
    let items: Vec<_> = next.iter().filter_map(describe).collect();
    if !items.is_empty() {
        meaning.plan = Some(format!(
            "{} of {} done; {}",
            done.len(),
            done.len() + next.len(),
            items.join("; ")
        ));
    }
}

/// The plan that a call announces.
pub fn plan(tool: &str, arguments: &Value) -> Option<String> {
    if !matches!(vocabulary().tool(tool)?.kind, CallKind::Plan | CallKind::Todo) {
        return None;
    }
    vocabulary().describe(tool, arguments).plan
}
