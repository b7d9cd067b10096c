//! What a hand-over needs that only Claude Code's calls hold: its list of tasks, and a person's reason for refusing a call.

use serde_json::Value;

/// Tasks are made and updated one at a time, and are numbered from 1.
pub fn tasks(calls: &[(&str, &Value)]) -> Option<String> {
    let mut tasks = Vec::new();
    for (tool, arguments) in calls {
        let subject = arguments["subject"].as_str();
        if *tool == "TaskCreate" {
            tasks.push(("pending", subject.unwrap_or_default()));
            continue;
        }
        let number = arguments["taskId"].as_str().and_then(|id| id.parse::<usize>().ok());
        if *tool == "TaskUpdate"
            && let Some(task) = number.and_then(|number| tasks.get_mut(number.checked_sub(1)?))
        {
            *task = (arguments["status"].as_str().unwrap_or(task.0), subject.unwrap_or(task.1));
        }
    }
    tasks.retain(|(status, _)| *status != "deleted");
    let lines = tasks.iter().map(|(status, subject)| format!("- [{status}] {subject}\n"));
    (!tasks.is_empty()).then(|| lines.collect())
}

/// Only the CLI's own opening counts, since a tool's output may quote such a text.
pub fn refusal_reason(result: &str) -> Option<&str> {
    let rest =
        result.trim_start().strip_prefix("The user doesn't want to proceed with this tool use.")?;
    let (_, said) = rest.split_once("the user said:")?;
    said.split("\n\nNote: ").next().map(str::trim)
}
