//! What takes the keys from the page: a line to type, a question, or text to read.

use tui_textarea::{TextArea, WrapMode};

use super::bindings::{Action, BINDINGS, Binding};
use super::panel::Choice;
use crate::app::door::{Comment, HandOver, Scope};
use crate::app::remote::{Address, Host};
use crate::model::call::questions::Asking;
use crate::model::policy::{Setting, Value};
use crate::model::text::fuzzy::Fuzzy;

pub enum Overlay {
    Help,
    Notice { title: String, words: Vec<String> },
    Choice(Choice),
    Prompt(Box<Prompt>),
}

pub struct Prompt {
    pub purpose: Purpose,
    pub field: TextArea<'static>,
}

pub enum Purpose {
    Filter,
    Search,
    /// Within the conversation on screen.
    Find,
    Rename {
        session: Address,
    },
    Brief(Host, Box<HandOver>),
    Comment {
        session: Address,
        comment: Comment,
    },
    /// `request` was on screen when it was opened.
    Palette {
        cursor: usize,
        request: Option<Address>,
    },
    Deny {
        request: Address,
        about: Vec<String>,
        /// The agent goes on without the call.
        continues: bool,
    },
    Message {
        session: Address,
        /// Whom it is for, and what it will do to them.
        name: String,
        about: String,
    },
    /// The first of `questions` that has no answer yet.
    Answer {
        request: Address,
        questions: Vec<Asking>,
        answers: Vec<String>,
    },
    Limit {
        request: Address,
        setting: Setting,
        about: Vec<String>,
    },
    Setting {
        scope: Scope,
        setting: Setting,
    },
}

impl Overlay {
    /// `text` is selected, so that typing replaces it, unless it is a message.
    pub fn prompt(purpose: Purpose, text: &str) -> Self {
        let mut field = TextArea::default();
        field.set_cursor_line_style(ratatui::style::Style::new());
        field.set_selection_style(ratatui::style::Style::new().reversed());
        if matches!(purpose, Purpose::Message { .. } | Purpose::Brief(..)) {
            field.set_wrap_mode(WrapMode::WordOrGlyph);
            field.insert_str(text);
            if matches!(purpose, Purpose::Brief(..)) {
                field.move_cursor(tui_textarea::CursorMove::Jump(0, 0));
            }
        } else if field.insert_str(text) {
            field.select_all();
        }
        Self::Prompt(Box::new(Prompt { purpose, field }))
    }

    /// The good value that is being typed into the policy.
    pub fn trial(&self) -> Option<(Setting, Value)> {
        let Self::Prompt(prompt) = self else { return None };
        let Purpose::Setting { setting, .. } = prompt.purpose else { return None };
        Some((setting, prompt.value()?.ok()?))
    }
}

impl Prompt {
    pub fn text(&self) -> String {
        self.field.lines().join(if self.is_message() { "\n" } else { " " })
    }

    /// It is for an agent, and has several lines.
    pub fn is_message(&self) -> bool {
        matches!(self.purpose, Purpose::Message { .. } | Purpose::Brief(..))
    }

    /// What has been typed for a setting, or what is wrong with it.
    pub fn value(&self) -> Option<Result<Value, String>> {
        let (Purpose::Limit { setting, .. } | Purpose::Setting { setting, .. }) = self.purpose
        else {
            return None;
        };
        Some(setting.unit().read(&self.text()))
    }

    /// The commands that fit what has been typed, the best first.
    pub fn commands(&self) -> Vec<&'static Binding> {
        let mut fuzzy = Fuzzy::new(&self.text().replace('_', " "));
        let scored = |binding: &'static Binding| {
            let by_name = fuzzy.score(&binding.name.replace('_', " "));
            Some(((by_name, by_name.or(fuzzy.score(binding.help))?), binding))
        };
        let mut found: Vec<_> = BINDINGS
            .iter()
            .filter(|binding| binding.action != Action::Palette)
            .filter_map(scored)
            .collect();
        found.sort_by_key(|(score, _)| std::cmp::Reverse(*score));
        found.into_iter().map(|(_, binding)| binding).collect()
    }
}
