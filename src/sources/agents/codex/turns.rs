//! Where turns start and end. Each version marks a prompt in its own way, and some do so twice.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::event::payload::Note;
use crate::model::event::{Kind, stable_hash};
use crate::model::text::{head, secrets::redact};
use crate::sources::hooks::WAKING_WORDS;
use crate::sources::kit::json::Loose;
use crate::sources::kit::rewinds::LivePrompts;
use crate::sources::kit::thread::Writer;

const INSTRUCTIONS: &str = "# AGENTS.md instructions for ";
/// How much of a prompt is kept until its turn starts.
const HEARD_BYTES: usize = 2000;

#[derive(Default, Serialize, Deserialize)]
pub struct Turns {
    is_open: bool,
    /// A hash of the prompt, until the model has answered it.
    unanswered: Option<u64>,
    /// Words sent to the model that no event has confirmed as a prompt.
    heard: Option<String>,
    /// Instruction files, which are loaded before the turn that they serve.
    instructions: Vec<String>,
}

/// An editor puts its open files and its selection before what the person typed.
fn without_editor_context(request: String) -> String {
    match request.split_once("## My request for Codex:") {
        Some((context, typed)) if context.trim_start().starts_with('#') => typed.trim().to_owned(),
        _ => request,
    }
}

/// What lasts from turn to turn.
#[derive(Default, Serialize, Deserialize)]
pub struct Course {
    prompts: LivePrompts,
    /// This version marks a turn before its prompt, so a second prompt with no mark is typed in mid-turn.
    marks_turns_first: bool,
}

impl Course {
    /// A new turn is coming, even if a kill left the last one open.
    pub fn announce(&mut self, turns: &mut Turns) {
        turns.is_open &= turns.unanswered.is_some();
        self.marks_turns_first = !turns.is_open;
    }

    pub fn prompt(&mut self, turns: &mut Turns, words: String, out: &mut Writer<'_>) {
        let hash = Some(stable_hash(&[&words]));
        if turns.unanswered == hash {
            return;
        }
        self.prompts.add(0, out.ts);
        if turns.is_open && self.marks_turns_first && words != WAKING_WORDS {
            turns.unanswered = hash;
            out.interject(without_editor_context(words));
        } else {
            turns.prompt(words, out);
        }
    }

    pub fn roll_back(&mut self, count: u64, out: &mut Writer<'_>) {
        out.rewind(self.prompts.take_back_last(count));
    }
}

impl Turns {
    pub fn prompt(&mut self, request: String, out: &mut Writer<'_>) {
        let hash = Some(stable_hash(&[&request]));
        if std::mem::replace(&mut self.unanswered, hash) != hash {
            self.start(Some(request), out);
        }
    }

    fn start(&mut self, request: Option<String>, out: &mut Writer<'_>) {
        self.is_open = true;
        self.heard = None;
        // A goal's turns have no prompt.
        match request {
            Some(words) if words == WAKING_WORDS => out.open_turn(Note::of(words).automatic()),
            Some(_) => out.start_turn(request.map(without_editor_context)),
            None => out.open_turn(Note::default().automatic()),
        }
        for path in std::mem::take(&mut self.instructions) {
            out.say(Kind::Retrieval, path.clone(), &path);
        }
    }

    /// A message in the user's role, which may be context that Codex added.
    pub fn hear(&mut self, content: &Value, is_prompt: bool, out: &mut Writer<'_>) {
        let mut words = Vec::new();
        for text in content.items().iter().filter_map(|block| block["text"].text()) {
            match text.strip_prefix(INSTRUCTIONS).and_then(|rest| rest.lines().next()) {
                Some(folder) => {
                    self.instructions = vec![format!("{}/AGENTS.md", head(folder, HEARD_BYTES))]
                }
                None if text.starts_with('<') && text.trim_end().ends_with('>') => {}
                None => words.push(text),
            }
        }
        match words.join("\n") {
            request if request.is_empty() => {}
            request if is_prompt => self.prompt(request, out),
            request => {
                self.heard =
                    Some(head(&redact(&without_editor_context(request)), HEARD_BYTES).to_owned())
            }
        }
    }

    /// A subagent gets its task as a message from another agent.
    pub fn hear_agent(&mut self, content: &Value, out: &mut Writer<'_>) {
        let text = content[0]["text"].text().unwrap_or_default();
        if !self.is_open && text.starts_with("Message Type: NEW_TASK") {
            self.prompt(text.to_owned(), out);
        }
    }

    /// The model did something, so a turn is under way.
    pub fn work(&mut self, out: &mut Writer<'_>) {
        let heard = self.heard.take();
        if !self.is_open {
            self.start(heard, out);
        }
        self.unanswered = None;
    }

    pub fn end(&mut self, reason: &str, out: &mut Writer<'_>) {
        if std::mem::take(self).is_open {
            out.end_turn(reason);
        }
    }

    pub fn fail(&mut self, message: String, out: &mut Writer<'_>) {
        *self = Self::default();
        out.fail_turn(message);
    }
}
