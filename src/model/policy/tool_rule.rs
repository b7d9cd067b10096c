//! Rules about single tool calls, such as `Bash(git push*)`: how they are written and listed.

use std::fmt;

use serde::Serialize;

use crate::model::call::Vocabulary;
use crate::model::clues::Hazard;
use crate::model::text::{head, suggestion};

const LONGEST_RULE: usize = 1000;
/// No agent has such a tool. It stands for any call that deletes a folder with all below it.
pub const DELETE_TREE: &str = "DeleteTree";
/// Nor this. It stands for the commands that the table of risky ones lists under a hazard.
pub const RISKY: &str = "Risky";

#[derive(Clone, Debug, PartialEq)]
pub struct ToolRule {
    pub(super) tool: String,
    pub(super) pattern: Option<String>,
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
            Some((tool, pattern)) => {
                (tool.trim(), Some(pattern.split_whitespace().collect::<Vec<_>>().join(" ")))
            }
            None => (text, None),
        };
        if tool.is_empty() || tool.contains(['(', ')', ' ']) {
            return Err(format!(
                "expected a rule like WebFetch or Bash(git push*), not {:?}",
                head(typed, 60)
            ));
        }
        Ok(Self { tool: tool.to_owned(), pattern: pattern.filter(|pattern| !pattern.is_empty()) })
    }

    /// The same for an eval, in which `TOOL TEXT` is short for `TOOL(*TEXT*)`.
    pub fn read_expectation(typed: &str) -> Result<Self, String> {
        match typed.trim().split_once(' ').filter(|(tool, _)| !tool.contains('(')) {
            Some((tool, text)) if !text.trim_start().starts_with('(') => {
                Self::read(&format!("{tool}(*{}*)", text.trim()))
            }
            _ => Self::read(typed),
        }
    }

    /// Refuses a rule that can match nothing. A name that is like no known tool's may be an agent's own.
    pub fn check(&self, vocabulary: &Vocabulary) -> Result<(), String> {
        let tool = self.tool.to_lowercase();
        if matches!(tool.as_str(), "off" | "none" | "null" | "false" | "no") {
            return Err(format!(
                "`{self}` is no rule; to take one away, use `sb policy set --remove RULE`"
            ));
        }
        if tool.eq_ignore_ascii_case(RISKY)
            && let Some(pattern) = &self.pattern
            && !Hazard::ALL.iter().any(|hazard| hazard.is_named_by(pattern))
        {
            return Err(format!("`{self}` matches nothing; choose from {}", Hazard::choices()));
        }
        let names = || vocabulary.tools.iter().map(|tool| tool.name).chain([DELETE_TREE, RISKY]);
        if names().any(|name| name.eq_ignore_ascii_case(&tool)) {
            return Ok(());
        }
        if tool.contains(['*', '?']) {
            return Ok(());
        }
        let slips = if tool.len() > 7 { 2 } else { 1 };
        let is_near =
            |name: &&str| strsim::damerau_levenshtein(&tool, &name.to_lowercase()) <= slips;
        let meant =
            names().filter(is_near).min_by_key(|name| !name.starts_with(char::is_uppercase));
        if let Some(meant) = meant {
            let mended = Self { tool: meant.to_owned(), pattern: self.pattern.clone() };
            return Err(format!(
                "no agent has a tool `{}`, so the rule matches nothing; did you mean `{mended}`?",
                self.tool
            ));
        }
        if tool.contains(['/', '"', '\'', ','])
            || crate::model::shell::is_well_known_program(&self.tool)
        {
            let rest = self
                .pattern
                .as_ref()
                .map_or(String::new(), |pattern| format!(" {}", pattern.trim_end_matches('*')));
            let hint = format!("for a command, write `Bash({}{rest}*)`", self.tool);
            return Err(format!(
                "`{}` is no tool's name, so the rule matches nothing; {hint}",
                self.tool
            ));
        }
        Ok(())
    }

    /// Letter case and spacing do not tell two rules apart.
    fn is_same(&self, other: &Self) -> bool {
        self.tool.eq_ignore_ascii_case(&other.tool) && self.pattern == other.pattern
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

impl ToolRules {
    pub const KEYS: [&str; 3] = ["ask", "deny", "remembered"];

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Those that ask, then those that deny.
    pub fn all(&self) -> impl Iterator<Item = &ToolRule> {
        self.ask.iter().chain(&self.deny)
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

    /// Takes a rule out of both lists. Fails, with the nearest that is there, if it is in neither.
    pub fn remove(&mut self, rule: &ToolRule) -> Result<(), String> {
        if !self.all().any(|known| known.is_same(rule)) {
            let known: Vec<_> = self.all().map(ToolRule::to_string).collect();
            let hint = suggestion(&rule.to_string(), known.iter().map(String::as_str));
            return Err(format!("there is no rule `{rule}` here{hint}"));
        }
        self.ask.retain(|known| !known.is_same(rule));
        self.deny.retain(|known| !known.is_same(rule));
        Ok(())
    }

    /// Rules only add up: no layer can drop another's.
    pub fn merge(&mut self, more: &Self) {
        fn add_new<T: Clone + PartialEq>(known: &mut Vec<T>, more: &[T]) {
            for item in more {
                if !known.contains(item) {
                    known.push(item.clone());
                }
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
}
