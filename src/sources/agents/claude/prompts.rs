//! Tells a person's prompts from the other text that a transcript files under `user`.

use crate::model::event::payload::ToolAnswer;

/// The `turnOrigin` of a turn that a person started.
pub const HUMAN: &str = "human";
/// And of one that a program gave through its SDK or with `-p`, where an editor's person may be behind it.
const THROUGH_SDK: &str = "sdk";

/// Whether a prompt's record shows that no person started its turn. Older versions name no origin.
pub fn starts_automatic_turn(origin: Option<&str>, prompt: &str) -> bool {
    is_automatic(prompt) || origin.is_some_and(|origin| ![HUMAN, THROUGH_SDK].contains(&origin))
}

pub enum UserText {
    Prompt(String),
    /// A slash command. It starts a turn only if the model then answers.
    Command(String),
    Interruption,
    /// Output of something run locally, which the model is not asked about.
    Local,
}

fn between<'a>(text: &'a str, tag: &str) -> Option<&'a str> {
    let after = text.split_once(&format!("<{tag}>"))?.1;
    Some(after.split_once(&format!("</{tag}>"))?.0.trim())
}

pub fn classify(text: String) -> UserText {
    let starts =
        |prefixes: &[&str]| prefixes.iter().any(|prefix| text.trim_start().starts_with(prefix));
    if starts(&["[Request interrupted by user"]) {
        UserText::Interruption
    } else if starts(&["<local-command-", "<bash-input>", "<bash-stdout>", "<bash-stderr>"]) {
        UserText::Local
    } else if starts(&["<command-name>", "<command-message>"]) {
        let parts =
            ["command-name", "command-args"].map(|tag| between(&text, tag).unwrap_or_default());
        UserText::Command(parts.join(" ").trim().to_owned())
    } else {
        // It puts these words before a plan that the person has accepted.
        UserText::Prompt(
            text.strip_prefix("Implement the following plan:")
                .map(|plan| plan.trim_start().to_owned())
                .unwrap_or(text),
        )
    }
}

/// Context that an editor or the agent itself puts beside what the person typed.
pub fn is_added_context(block: &str) -> bool {
    block.starts_with("<ide_") || block.starts_with("<system-reminder>")
}

/// How versions that log no decision word a call that their permissions do not allow.
fn is_unanswered_permission(result: &str) -> bool {
    let first_line = result.lines().next().unwrap_or_default();
    first_line.starts_with("Claude requested permissions to")
        || first_line.starts_with("This command requires approval")
        || first_line.starts_with("Permission to use ") && first_line.contains("has been denied")
}

/// Who stopped a call that its result reports as an error, if anyone did.
pub fn denied_by(decision: Option<&serde_json::Value>, result: &str) -> Option<&'static str> {
    let field = |name: &str| decision?.get(name)?.as_str();
    let was_allowed = field("decision") == Some("accept");
    if field("source") == Some("hook") && !was_allowed || result.starts_with("PreToolUse:") {
        Some("hook")
    } else if result.starts_with("The user doesn't want to")
        || result.starts_with("[Request interrupted by user")
    {
        Some("user")
    } else if field("decision") == Some("reject") && field("source") == Some("config")
        || is_unanswered_permission(result)
    {
        Some(ToolAnswer::BY_PERMISSIONS)
    } else if field("decision") == Some("reject") {
        Some("user")
    } else if result.starts_with("<tool_use_error>Sibling tool call errored")
        || result.starts_with("<tool_use_error>Cancelled: parallel tool call")
    {
        Some("agent")
    } else {
        None
    }
}

/// A prompt that comes from the agent itself, another session or a hook.
pub fn is_automatic(prompt: &str) -> bool {
    const STARTS: &[&str] = &[
        "<task-notification>",
        "<teammate-message",
        "<cross-session-message",
        "<channel ",
        "Stop hook feedback",
    ];
    STARTS.iter().any(|start| prompt.trim_start().starts_with(start))
}
