//! Rules about single tool calls, such as `Bash(git push*)`.

use std::fmt;

use serde::Serialize;
use serde_json::Value;
use wildmatch::WildMatch;

use crate::model::event::shell::{command_line, file_name};
use crate::model::event::{ToolInput, stable_hash};
use crate::model::text::head;

const LONGEST_RULE: usize = 1000;
/// What the agents call their shell tools. A rule for one is a rule for all.
const SHELL_TOOLS: &[&str] = &["bash", "shell", "run_shell_command", "exec_command", "shell_command", "local_shell"];
/// Words that may stand before the program of a command.
const WRAPPERS: &[&str] = &[
    "!", "bash", "builtin", "command", "do", "doas", "elif", "else", "env", "eval", "exec", "if", "nice", "nohup",
    "sh", "stdbuf", "sudo", "then", "time", "timeout", "until", "watch", "while", "xargs", "zsh",
];
/// How many words past a wrapper may be its own options.
const WRAPPER_REACH: usize = 8;

#[derive(Clone, Debug, PartialEq)]
pub struct ToolRule {
    tool: String,
    pattern: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct ToolRules {
    pub ask: Vec<ToolRule>,
    pub deny: Vec<ToolRule>,
    /// Calls that were approved for the rest of the session.
    pub remembered: Vec<String>,
}

impl ToolRule {
    pub fn read(typed: &str) -> Result<Self, String> {
        let text = typed.trim();
        if text.len() > LONGEST_RULE {
            return Err("the rule is over the limit of 1,000 bytes".into());
        }
        let (tool, pattern) = match text.strip_suffix(')').and_then(|text| text.split_once('(')) {
            Some((tool, pattern)) => (tool.trim(), Some(pattern.split_whitespace().collect::<Vec<_>>().join(" "))),
            None => (text, None),
        };
        if tool.is_empty() || tool.contains(['(', ')', ' ']) {
            return Err(format!("expected a rule like WebFetch or Bash(git push*), not {:?}", head(typed, 60)));
        }
        Ok(Self { tool: tool.to_owned(), pattern: pattern.filter(|pattern| !pattern.is_empty()) })
    }

    fn matches(&self, call: &ToolInput) -> bool {
        let [wanted, name] = [&self.tool, &call.name].map(|name| name.to_lowercase());
        let are_shells = SHELL_TOOLS.contains(&wanted.as_str()) && SHELL_TOOLS.contains(&name.as_str());
        if !are_shells && !WildMatch::new(&wanted).matches(&name) {
            return false;
        }
        let Some(pattern) = &self.pattern else { return true };
        // `git push:*` is how Claude Code spells a prefix.
        let pattern = WildMatch::new(&pattern.strip_suffix(":*").map_or(pattern.clone(), |start| format!("{start}*")));
        let fits = |text: &str| pattern.matches(text);
        match command_line(&call.arguments) {
            Some(line) => fits(line.trim()) || any_command(&line, fits),
            None => any_text(&call.arguments, &fits),
        }
    }
}

/// Whether any command in `line` fits, from its program on. What is quoted counts too, since it
/// may be given to another shell.
fn any_command(line: &str, fits: impl Fn(&str) -> bool) -> bool {
    let line = line.replace("\\\n", " ").replace(['"', '\'', '\\'], "");
    line.split(['\n', ';', '|', '&', '(', ')', '`', '{', '}']).any(|command| {
        let words: Vec<_> = command.split_whitespace().skip_while(|word| word.contains('=')).collect();
        let reach =
            if words.first().is_some_and(|word| WRAPPERS.contains(&file_name(word))) { WRAPPER_REACH } else { 0 };
        words.iter().enumerate().take(1 + reach).any(|(at, program)| {
            let arguments: String = words[at + 1..].iter().flat_map(|word| [" ", word]).collect();
            fits(&format!("{program}{arguments}")) || fits(&format!("{}{arguments}", file_name(program)))
        })
    })
}

fn any_text(value: &Value, fits: &dyn Fn(&str) -> bool) -> bool {
    match value {
        Value::String(text) => fits(text),
        Value::Array(items) => items.iter().any(|item| any_text(item, fits)),
        Value::Object(fields) => fields.values().any(|item| any_text(item, fits)),
        _ => false,
    }
}

impl fmt::Display for ToolRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.tool)?;
        self.pattern.iter().try_for_each(|pattern| write!(f, "({pattern})"))
    }
}

impl Serialize for ToolRule {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// What a remembered approval covers: that whole command line, else that very input.
pub fn memory_of(call: &ToolInput) -> String {
    let input = command_line(&call.arguments).map_or_else(|| call.arguments.to_string(), |line| line.trim().to_owned());
    format!("{:016x}", stable_hash(&[&call.name, &input]))
}

impl ToolRules {
    pub const KEYS: [&str; 3] = ["ask", "deny", "remembered"];

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Adds one item to the list called `key`.
    pub fn add(&mut self, key: &str, item: &str) -> Result<(), String> {
        match key {
            "ask" => self.ask.push(ToolRule::read(item)?),
            "deny" => self.deny.push(ToolRule::read(item)?),
            _ => self.remembered.push(item.to_owned()),
        }
        Ok(())
    }

    /// Rules only add up: no layer can drop another's.
    pub fn merge(&mut self, more: &Self) {
        fn add_new<T: Clone + PartialEq>(known: &mut Vec<T>, more: &[T]) {
            for item in more {
                known.extend((!known.contains(item)).then(|| item.clone()));
            }
        }
        add_new(&mut self.ask, &more.ask);
        add_new(&mut self.deny, &more.deny);
        add_new(&mut self.remembered, &more.remembered);
    }

    pub fn describe(&self) -> impl Iterator<Item = String> {
        let asks = self.ask.iter().map(|rule| format!("ask {rule}"));
        asks.chain(self.deny.iter().map(|rule| format!("deny {rule}")))
    }

    pub fn denying(&self, call: &ToolInput) -> Option<&ToolRule> {
        self.deny.iter().find(|rule| rule.matches(call))
    }

    pub fn asking(&self, call: &ToolInput) -> Option<&ToolRule> {
        self.ask.iter().find(|rule| rule.matches(call)).filter(|_| !self.remembered.contains(&memory_of(call)))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn call(name: &str, arguments: Value) -> ToolInput {
        ToolInput { name: name.into(), tool_call_id: None, arguments }
    }

    fn shell(command: &str) -> ToolInput {
        call("run_shell_command", json!({"command": command, "description": command.len()}))
    }

    #[test]
    fn a_command_is_found_wherever_it_is_chained_or_wrapped() {
        let rule = ToolRule::read(" bash( git  push:* ) ").unwrap();
        let far = format!("echo {}; git push", "x".repeat(99_999));
        for command in [
            "git push",
            "make && A=1 /usr/bin/git   push -f",
            "echo $(git push)",
            "sudo -u ci bash -c 'git \"push\"'",
            "for r in a b; do git \\\n push $r; done",
            &far,
        ] {
            assert!(rule.matches(&shell(command)), "{command}");
        }
        for command in ["git pull", "echo git push", "legit push"] {
            assert!(!rule.matches(&shell(command)), "{command}");
        }
    }

    #[test]
    fn other_tools_match_by_name_and_any_text() {
        let rule = ToolRule::read("mcp__*(*.env)").unwrap();
        assert!(rule.matches(&call("mcp__files__read", json!({"paths": ["a.rs", "prod.env"]}))));
        assert!(!rule.matches(&call("Read", json!({"file_path": "prod.env"}))));
        assert!(ToolRule::read("git push").is_err() && ToolRule::read("Bash(oops").is_err());
    }

    #[test]
    fn a_remembered_command_covers_nothing_chained_to_it() {
        let mut rules = ToolRules::default();
        rules.add("ask", "Bash(git push*)").unwrap();
        rules.remembered.push(memory_of(&shell("git push")));
        assert_eq!(rules.asking(&shell(" git push\n")), None);
        for command in ["git push; rm -r .", "git push && git push -f", "git push\nls", "git push $(id)", "git push -f"]
        {
            assert!(rules.asking(&shell(command)).is_some(), "{command}");
        }
    }
}
