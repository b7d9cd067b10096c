//! Works out what a tool call does from its name and arguments, for any agent.

use std::borrow::Cow;

use serde_json::Value;

use super::Effect;
use super::shell::{commands, file_name};
use crate::model::text::secrets::is_secret_name;

const TARGET_KEYS: &[&str] = &[
    "command",
    "cmd",
    "keystrokes",
    "code",
    "file_path",
    "filePath",
    "notebook_path",
    "absolute_path",
    "url",
    "pattern",
    "query",
    "path",
    "dir_path",
    "description",
    "prompt",
];

/// The command, file or address that a call works on.
pub fn target(arguments: &Value) -> Option<Cow<'_, str>> {
    // An editor's `command` is only the name of what it does to its `path`.
    let skipped = usize::from(editor_command(arguments).is_some());
    let named = || TARGET_KEYS[skipped..].iter().find_map(|key| arguments.get(key));
    let is_showable = |(name, value): &(&String, &Value)| value.is_string() && !is_secret_name(name);
    let any_text = || Some(arguments.as_object()?.iter().find(is_showable)?.1);
    match named().or_else(any_text).unwrap_or(arguments) {
        Value::String(text) => Some(Cow::Borrowed(text)),
        Value::Array(words) if !words.is_empty() => {
            Some(words.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(" ").into())
        }
        _ => None,
    }
}

fn editor_command(arguments: &Value) -> Option<&str> {
    let command = arguments.get("path").and(arguments.get("command"))?.as_str()?;
    ["view", "create", "str_replace", "insert", "undo_edit"].contains(&command).then_some(command)
}

pub fn of(tool: &str, arguments: &Value, target: Option<&str>) -> Option<Effect> {
    let name = crate::model::text::head(tool.rsplit("__").next().unwrap_or(tool), 64).to_ascii_lowercase();
    let has = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
    let is = |names: &[&str]| names.contains(&name.as_str());
    let target = target.unwrap_or_default();
    let writes = editor_command(arguments)
        .map_or_else(|| has(&["write", "edit", "patch", "replace", "save", "store", "create_file"]), |it| it != "view");
    Some(if is(&["bashoutput", "taskoutput", "write_stdin", "monitor"]) {
        Effect::Poll
    } else if is(&["sleep", "wait"]) {
        Effect::Sleep
    } else if has(&["bash", "shell", "exec", "terminal", "run_command"]) {
        return of_command(target);
    } else if has(&["python"]) {
        return writes_from_python(target).then_some(Effect::Artifact);
    } else if is(&["task", "agent", "askuserquestion", "exitplanmode"]) || has(&["_agent"]) {
        Effect::Delegation
    } else if has(&["todo"]) {
        return None;
    } else if has(&["memory"]) || is_memory_file(target) && (writes || has(&["read"])) {
        if writes { Effect::MemoryWrite } else { Effect::MemoryRead }
    } else if writes {
        Effect::Artifact
    } else if has(&["send", "post_", "publish", "create_pull", "create_issue", "add_comment"]) {
        Effect::Outbound
    } else if has(&["read", "grep", "glob", "search", "fetch", "list", "view", "find"])
        || name == "ls"
        || editor_command(arguments).is_some()
    {
        Effect::Context
    } else {
        return None;
    })
}

fn is_memory_file(path: &str) -> bool {
    const NAMES: &[&str] = &["CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", "GEMINI.md", "MEMORY.md"];
    NAMES.contains(&file_name(path)) || path.contains("/memory/") && path.ends_with(".md")
}

fn writes_from_python(program: &str) -> bool {
    program.contains(".write_text(") || program.contains("open(") && program.contains(".write(")
}

/// The weightiest effect of any command on the line.
fn of_command(line: &str) -> Option<Effect> {
    let effects: Vec<_> = commands(line)
        .filter(|words| !matches!(words[0], "cd" | "echo") || redirects_to_file(words))
        .map(|words| match file_name(words[0]).starts_with("python") {
            true => writes_from_python(line).then_some(Effect::Artifact),
            false => of_simple_command(&words),
        })
        .collect();
    let any = |effect| effects.contains(&Some(effect));
    let all = |effect| !effects.is_empty() && effects.iter().all(|each| *each == Some(effect));
    if any(Effect::Outbound) {
        Some(Effect::Outbound)
    } else if any(Effect::Artifact) {
        Some(Effect::Artifact)
    } else if all(Effect::Sleep) {
        Some(Effect::Sleep)
    } else if any(Effect::Sleep) {
        Some(Effect::Poll)
    } else {
        all(Effect::Context).then_some(Effect::Context)
    }
}

fn redirects_to_file(words: &[&str]) -> bool {
    words.iter().enumerate().any(|(at, word)| {
        let path = word.strip_prefix('>').map(|rest| rest.trim_start_matches('>'));
        let path = path.and_then(|rest| if rest.is_empty() { words.get(at + 1).copied() } else { Some(rest) });
        path.is_some_and(|path| !path.starts_with("/dev/"))
    })
}

fn of_simple_command(words: &[&str]) -> Option<Effect> {
    let (program, rest) = words.split_first()?;
    let has = |flags: &[&str]| rest.iter().any(|word| flags.contains(word));
    let in_place = || rest.iter().any(|word| word.starts_with("-i") || word.starts_with("-pi"));
    Some(match file_name(program) {
        "sleep" | "wait" => Effect::Sleep,
        "git" if has(&["push"]) && !has(&["stash", "commit"]) => Effect::Outbound,
        "gh" | "glab" if has(&["create", "comment", "merge", "review"]) => Effect::Outbound,
        "npm" | "cargo" if rest.first() == Some(&"publish") => Effect::Outbound,
        "curl" if has(&["POST", "-XPOST", "PUT", "-d", "--data", "--json", "-F"]) => Effect::Outbound,
        "git" if has(&["commit", "apply"]) => Effect::Artifact,
        "sed" | "perl" if in_place() => Effect::Artifact,
        "patch" | "apply_patch" | "touch" | "mv" | "cp" => Effect::Artifact,
        "cat" | "echo" | "printf" if redirects_to_file(words) => Effect::Artifact,
        "git" if has(&["diff", "log", "show", "status", "grep", "blame"]) => Effect::Context,
        "cat" | "head" | "tail" | "sed" | "nl" | "grep" | "rg" | "find" | "ls" | "wc" | "curl" => Effect::Context,
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn calls_are_labelled_by_what_they_do() {
        for (tool, target, effect) in [
            ("Read", "/p/a.rs", Some(Effect::Context)),
            ("Edit", "/p/a.rs", Some(Effect::Artifact)),
            ("Write", "/p/CLAUDE.md", Some(Effect::MemoryWrite)),
            ("memory_recall", "", Some(Effect::MemoryRead)),
            ("TodoWrite", "", None),
            ("Bash", "cd x && git commit -m done && git push", Some(Effect::Outbound)),
            ("Bash", "git stash push", None),
            ("Bash", "sed -i s/a/b/ f", Some(Effect::Artifact)),
            ("Bash", "cat > f <<EOF\ngit push\nEOF", Some(Effect::Artifact)),
            ("Bash", "cat f > /dev/null | head", Some(Effect::Context)),
            ("Bash", "cargo test | tail", None),
            ("Bash", "sleep 30", Some(Effect::Sleep)),
            ("Bash", "sleep 30; gh run view", Some(Effect::Poll)),
            ("Bash", "python3 - <<EOF\nPath('a').write_text('b')\nEOF", Some(Effect::Artifact)),
            ("Bash", "python3 -c 'print(1)'", None),
            ("mcp__chat__send_message", "", Some(Effect::Outbound)),
        ] {
            assert_eq!(of(tool, &Value::Null, Some(target)), effect, "{tool} {target}");
        }
    }

    #[test]
    fn an_editor_that_only_views_reads_its_path() {
        for (command, effect) in [("view", Effect::Context), ("str_replace", Effect::Artifact)] {
            let arguments = serde_json::json!({"command": command, "path": "a.rs"});
            assert_eq!(target(&arguments).as_deref(), Some("a.rs"));
            assert_eq!(of("str_replace_editor", &arguments, Some("a.rs")), Some(effect));
        }
    }
}
