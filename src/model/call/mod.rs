//! What a tool call is, in one vocabulary for every agent. Each source lists its own tools, and
//! rules, loops, evals and screens read only what is here.

mod arguments;
pub mod edits;
mod effect;
pub mod questions;
mod redaction;
pub mod writes;

use std::borrow::Cow;

use serde_json::Value;

use crate::model::shell::{self, Access, Command, FileUse};
use crate::model::text::paths;
use crate::model::words::words;

pub use effect::Effect;

words! {
    #[derive(Default)]
    CallKind {
        Shell = "shell",
        Edit = "edit",
        Read = "read",
        /// It looks through files, or lists them.
        Search = "search",
        WebSearch = "web_search",
        Fetch = "fetch",
        /// It shows a plan, and waits for a person to accept it.
        Plan = "plan",
        /// It keeps the agent's own list of tasks.
        Todo = "todo",
        Question = "question",
        /// It waits for something that runs, and then looks at it.
        Wait = "wait",
        /// It only lets time pass.
        Sleep = "sleep",
        Subagent = "subagent",
        /// It sends something to other people.
        Send = "send",
        Remember = "remember",
        Recall = "recall",
        #[default]
        Other = "other",
    }
}

/// One of an agent's tools.
#[derive(Clone, Copy)]
pub struct Tool {
    pub name: &'static str,
    pub kind: CallKind,
    /// Mends what the usual names of arguments do not tell.
    refine: Option<fn(&Value, &mut Meaning)>,
}

impl Tool {
    pub const fn new(name: &'static str, kind: CallKind) -> Self {
        Self { name, kind, refine: None }
    }

    pub const fn refined_by(self, refine: fn(&Value, &mut Meaning)) -> Self {
        Self { refine: Some(refine), ..self }
    }
}

/// What one call does.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Meaning {
    pub kind: CallKind,
    /// The command, file, address or description to show for it.
    pub target: Option<String>,
    /// The shell line that it runs.
    pub line: Option<String>,
    /// The folder in which that line starts, if it is not the session's.
    pub folder: Option<String>,
    /// The files that its arguments name.
    pub files: Vec<FileUse>,
    /// The plan that it announces.
    pub plan: Option<String>,
}

impl Meaning {
    /// The commands of its line: none if it has no line, and the cause if that cannot be read.
    pub fn commands(&self) -> Result<Vec<Command>, String> {
        self.line.as_deref().map_or(Ok(Vec::new()), shell::commands)
    }

    /// Every file that it or those commands use, from the session's folder.
    pub fn all_files(&self, commands: &[Command]) -> Vec<FileUse> {
        let folder = self.folder.as_deref().unwrap_or_default();
        let files = self.files.iter().cloned().chain(commands.iter().flat_map(Command::files));
        files.map(|file| FileUse { path: paths::join(folder, &file.path), ..file }).collect()
    }

    pub fn name_files<'a>(&mut self, paths: impl IntoIterator<Item = &'a str>, access: Access) {
        self.files.extend(paths.into_iter().map(|path| FileUse { path: path.to_owned(), access }));
    }
}

/// The tools of every source.
pub struct Vocabulary {
    pub tools: Vec<Tool>,
    /// For a tool that no source lists, such as an MCP server's.
    pub guess: fn(&str, &Value) -> CallKind,
}

impl Vocabulary {
    /// Agents that share a tool's name agree on what it is, whatever the letter case.
    pub fn tool(&self, name: &str) -> Option<&Tool> {
        let exact = self.tools.iter().find(|tool| tool.name == name);
        exact.or_else(|| self.tools.iter().find(|tool| tool.name.eq_ignore_ascii_case(name)))
    }

    /// What the name alone tells, which is all that is left of a stored call for sure.
    pub fn kind_of(&self, name: &str) -> CallKind {
        self.tool(name).map_or_else(|| (self.guess)(name, &Value::Null), |tool| tool.kind)
    }

    pub fn describe(&self, name: &str, arguments: &Value) -> Meaning {
        let arguments = decoded(arguments);
        let tool = self.tool(name);
        let kind = tool.map_or_else(|| (self.guess)(name, &arguments), |tool| tool.kind);
        let mut meaning = arguments::read(kind, &arguments);
        if let Some(refine) = tool.and_then(|tool| tool.refine) {
            refine(&arguments, &mut meaning);
        }
        meaning
    }
}

/// Some model APIs give a call's arguments as the text of a JSON object.
pub fn decoded(arguments: &Value) -> Cow<'_, Value> {
    let text = arguments.as_str().filter(|text| text.trim_start().starts_with('{'));
    text.and_then(|text| serde_json::from_str(text).ok())
        .map_or(Cow::Borrowed(arguments), Cow::Owned)
}
