//! Whether a tool rule covers a call. Hooks, the gate, evals and replays all ask here.

mod command;
mod glob;
mod options;
mod path;
#[cfg(test)]
mod tests;
mod text;
mod wildcards;

use std::cell::OnceCell;

use serde_json::Value;
use wildmatch::WildMatch;

use self::path::PathPattern;
pub use self::path::Place;
use super::tool_rule::{DELETE_TREE, RISKY, ToolRule, ToolRules};
use crate::model::call::{CallKind, Meaning, Vocabulary, decoded};
use crate::model::clues::Hazard;
use crate::model::event::{ToolInput, stable_hash};
use crate::model::shell::{self, Access, Command, FileUse};
use crate::model::text::paths::{file_name, join};

/// A call, read once for any number of rules.
pub struct ReadCall<'a> {
    pub input: &'a ToolInput,
    pub meaning: Meaning,
    pub commands: Vec<Command>,
    /// Why its shell line could not be read, if it could not.
    pub unreadable: Option<String>,
    /// With whole paths, as far as its place is known.
    pub files: Vec<FileUse>,
    pub place: Place<'a>,
    vocabulary: &'a Vocabulary,
    /// These two are worked out when a rule first needs them.
    hazards: OnceCell<Vec<Hazard>>,
    text: OnceCell<text::LineText>,
}

/// What the rules say of a call that may not simply run.
#[derive(Debug, PartialEq)]
pub enum RuleVerdict<'a> {
    Deny(&'a ToolRule),
    Ask(&'a ToolRule),
    /// A rule is about shell lines, and this one cannot be read. Holds the cause.
    Unreadable(&'a str),
}

fn files_of(meaning: &Meaning, commands: &[Command], place: Place<'_>) -> Vec<FileUse> {
    let folder = meaning.folder.as_deref().unwrap_or_default();
    let mut files = meaning.all_files(commands);
    for file in commands.iter().flat_map(Command::rewritten) {
        files.push(FileUse { path: join(folder, &file.path), ..file });
    }
    files.into_iter().map(|file| FileUse { path: place.whole_path(&file.path), ..file }).collect()
}

/// `rm folder/*` empties a folder too.
fn deletes_tree(file: &FileUse) -> bool {
    file.access == Access::DeleteTree
        || file.access == Access::Delete && matches!(file_name(&file.path), "*" | "*.*")
}

impl<'a> ReadCall<'a> {
    pub fn new(input: &'a ToolInput, place: Place<'a>, vocabulary: &'a Vocabulary) -> Self {
        let meaning = vocabulary.describe(&input.name, &input.arguments);
        let commands = meaning.line.as_deref().map_or(Ok(Vec::new()), shell::possible_commands);
        let (commands, unreadable) = match commands {
            Ok(commands) => (commands, None),
            Err(cause) => (Vec::new(), Some(cause)),
        };
        let files = files_of(&meaning, &commands, place);
        Self {
            input,
            meaning,
            commands,
            unreadable,
            files,
            place,
            vocabulary,
            hazards: OnceCell::new(),
            text: OnceCell::new(),
        }
    }

    /// What a remembered approval covers: that whole command line, else that very input.
    pub fn memory(&self) -> String {
        let input = self
            .meaning
            .line
            .as_deref()
            .map_or_else(|| self.input.arguments.to_string(), |line| line.trim().into());
        format!("{:016x}", stable_hash(&[&self.input.name, &input]))
    }

    fn kind_named_by(&self, rule: &ToolRule) -> Option<CallKind> {
        self.vocabulary.tool(&rule.tool).map(|tool| tool.kind)
    }

    fn uses_file(&self, rule: &ToolRule, is_meant: impl Fn(Access) -> bool) -> bool {
        self.has_file(rule.pattern.as_deref().unwrap_or("*"), is_meant)
    }

    fn has_file(&self, pattern: &str, is_meant: impl Fn(Access) -> bool) -> bool {
        let mut files = self.files.iter().filter(|file| is_meant(file.access)).peekable();
        if files.peek().is_none() {
            return false;
        }
        let pattern = PathPattern::new(pattern, self.place);
        files.any(|file| pattern.covers(file))
    }

    fn has_deleted_tree(&self, pattern: &str) -> bool {
        if !self.files.iter().any(deletes_tree) {
            return false;
        }
        let pattern = PathPattern::new(pattern, self.place);
        // Every path of a container or another machine is outside the project, so that says nothing.
        let mut commands = self.commands.clone();
        commands.retain(|command| !(command.is_remote && pattern.is_outside));
        let files = files_of(&self.meaning, &commands, self.place);
        files.iter().any(|file| deletes_tree(file) && pattern.covers(file))
    }

    fn has_hazard(&self, pattern: Option<&str>) -> bool {
        let hazards =
            self.hazards.get_or_init(|| self.commands.iter().flat_map(Hazard::of).collect());
        hazards.iter().any(|hazard| hazard.is_named_by(pattern.unwrap_or("*")))
    }

    fn runs(&self, pattern: &str) -> bool {
        let Some(line) = &self.meaning.line else { return false };
        // `git push:*` is how Claude Code spells a prefix.
        let prefix = pattern.strip_suffix(":*").map(|start| format!("{start}*"));
        let pattern = prefix.as_deref().unwrap_or(pattern);
        let is_searched = pattern.starts_with('*');
        if is_searched && self.text.get_or_init(|| text::LineText::new(line)).fits(pattern) {
            return true;
        }
        match self.unreadable {
            // `*prod*` has no words between which an option could stand.
            _ if is_searched
                && pattern.ends_with('*')
                && !pattern.contains([' ', '|', ';', '&']) =>
            {
                let wildcards = WildMatch::new(pattern);
                self.commands.iter().flat_map(|it| &it.words).any(|word| wildcards.matches(word))
            }
            Some(_) => command::fits_unread(pattern, line),
            None => command::fits(pattern, &self.commands),
        }
    }

    pub fn is_covered_by(&self, rule: &ToolRule) -> bool {
        let kind = self.kind_named_by(rule);
        let pattern = rule.pattern.as_deref();
        let is_of_kind = kind == Some(self.meaning.kind);
        match kind {
            Some(CallKind::Shell) => {
                pattern.map_or(is_of_kind || self.meaning.line.is_some(), |it| self.runs(it))
            }
            Some(CallKind::Read) => self.uses_file(rule, |access| access == Access::Read),
            Some(CallKind::Edit) => {
                is_of_kind && pattern.is_none()
                    || self.uses_file(rule, |access| access != Access::Read)
            }
            _ if rule.tool.eq_ignore_ascii_case(RISKY) => self.has_hazard(pattern),
            _ if rule.tool.eq_ignore_ascii_case(DELETE_TREE) => {
                self.has_deleted_tree(pattern.unwrap_or("*"))
            }
            Some(CallKind::Fetch | CallKind::WebSearch | CallKind::Subagent) if is_of_kind => {
                self.has_text(pattern)
            }
            _ => self.has_name(&rule.tool) && self.has_text(pattern),
        }
    }

    /// A server's name stands for all its tools.
    fn has_name(&self, wanted: &str) -> bool {
        let wanted = wanted.to_lowercase();
        let name = self.input.name.to_lowercase();
        WildMatch::new(&wanted).matches(&name)
            || name.strip_prefix(&wanted).is_some_and(|rest| rest.starts_with("__"))
    }

    fn has_text(&self, pattern: Option<&str>) -> bool {
        let Some(pattern) = pattern else { return true };
        let arguments = decoded(&self.input.arguments);
        if let Some(domain) = pattern.strip_prefix("domain:") {
            return any_text(&arguments, &|text| {
                text.split_whitespace().any(|word| is_on_domain(word, domain))
            });
        }
        let wildcards = WildMatch::new(pattern);
        // A shell's line is its commands, and not whatever they quote.
        let is_shell =
            self.vocabulary.tool(&self.input.name).is_some_and(|tool| tool.kind == CallKind::Shell);
        self.runs(pattern)
            || self.has_file(pattern, |_| true)
            || !is_shell && any_text(&arguments, &|text| wildcards.matches(text))
    }

    /// Whether the rule could cover a call of this tool, given the right input.
    pub fn might_be_covered_by(&self, rule: &ToolRule) -> bool {
        let kind = self.meaning.kind;
        let names_files =
            self.kind_named_by(rule) == Some(CallKind::Read) && kind == CallKind::Search;
        self.has_name(&rule.tool)
            || self.kind_named_by(rule) == Some(kind)
            || names_files
            || kind == CallKind::Shell && self.needs_line(rule)
    }

    /// Whether the rule depends on what a shell line does.
    fn needs_line(&self, rule: &ToolRule) -> bool {
        matches!(self.kind_named_by(rule), Some(CallKind::Shell | CallKind::Read | CallKind::Edit))
            || [DELETE_TREE, RISKY].iter().any(|name| rule.tool.eq_ignore_ascii_case(name))
            || self.has_name(&rule.tool)
    }
}

fn is_on_domain(address: &str, domain: &str) -> bool {
    let Some((_, rest)) = address.split_once("://") else { return false };
    let authority = rest.split(['/', '?', '#']).next().unwrap_or_default();
    let host = authority
        .rsplit('@')
        .next()
        .unwrap_or_default()
        .split(':')
        .next()
        .unwrap_or_default()
        .to_lowercase();
    let domain = domain.trim().to_lowercase();
    WildMatch::new(&domain).matches(&host) || host.ends_with(&format!(".{domain}"))
}

fn any_text(value: &Value, fits: &dyn Fn(&str) -> bool) -> bool {
    match value {
        Value::String(text) => fits(text),
        Value::Array(items) => items.iter().any(|item| any_text(item, fits)),
        Value::Object(fields) => fields.values().any(|item| any_text(item, fits)),
        _ => false,
    }
}

impl ToolRules {
    /// False if no input to this tool could meet a rule: all are about shell lines, and it only handles files.
    pub fn may_be_about(&self, tool: &str, vocabulary: &Vocabulary) -> bool {
        let kind_of = |name| vocabulary.tool(name).map(|tool| tool.kind);
        let handles_files =
            matches!(kind_of(tool), Some(CallKind::Read | CallKind::Edit | CallKind::Search));
        !handles_files || self.all().any(|rule| kind_of(&rule.tool) != Some(CallKind::Shell))
    }

    pub fn verdict<'a>(&'a self, call: &'a ReadCall<'_>) -> Option<RuleVerdict<'a>> {
        if let Some(rule) = self.deny.iter().find(|rule| call.is_covered_by(rule)) {
            return Some(RuleVerdict::Deny(rule));
        }
        if !self.remembered.is_empty() && self.remembered.contains(&call.memory()) {
            return None;
        }
        if let Some(rule) = self.ask.iter().find(|rule| call.is_covered_by(rule)) {
            return Some(RuleVerdict::Ask(rule));
        }
        let cause = call.unreadable.as_deref()?;
        self.all().any(|rule| call.needs_line(rule)).then_some(RuleVerdict::Unreadable(cause))
    }
}

impl std::fmt::Display for RuleVerdict<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Deny(rule) => write!(f, "The rule `deny {rule}` forbids this call."),
            Self::Ask(rule) => write!(f, "The rule `ask {rule}` covers this call."),
            Self::Unreadable(cause) => {
                write!(f, "No rule can be tried on this line, which cannot be read: {cause}.")
            }
        }
    }
}
