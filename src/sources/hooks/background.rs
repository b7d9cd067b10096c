//! What an agent says, at a turn's end, is still running.

use serde_json::Value;

use crate::model::event::Kind;
use crate::model::event::payload::Note;
use crate::sources::kit::json::Loose;

/// From a list in the shape of Claude Code's `background_tasks`. None if nothing in it runs.
pub fn background_work(tasks: &Value) -> Option<Kind> {
    let is_running = |task: &&Value| matches!(task["status"].text(), Some("running" | "pending"));
    let name = |task: &Value| {
        let named =
            ["description", "command", "name", "type"].iter().find_map(|key| task[key].owned());
        named.unwrap_or("a background task".into())
    };
    let names: Vec<_> = tasks.items().iter().filter(is_running).map(name).collect();
    (!names.is_empty()).then(|| Kind::BackgroundWork(Note::of(names.join("; "))))
}
