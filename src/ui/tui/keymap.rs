//! The keys in force: the table's, under the user's `keys.toml`.

use std::collections::BTreeMap;
use std::path::Path;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use toml::{Spanned, Value};

use super::bindings::{Action, BINDINGS, FORMER_NAMES};
use super::page::Page;
use crate::config::parse_toml;
use crate::error::{Error, Result};
use crate::model::text::suggestion;
use crate::os::system::read_text;

/// It always quits.
pub const INTERRUPT: &str = "Ctrl-c";
const NAMED_KEYS: [&str; 16] = [
    "Enter",
    "Esc",
    "Tab",
    "Shift-Tab",
    "Space",
    "Backspace",
    "Delete",
    "Insert",
    "Up",
    "Down",
    "Left",
    "Right",
    "Home",
    "End",
    "PageUp",
    "PageDown",
];

/// The keys of each of [`BINDINGS`].
#[derive(Clone, Debug, PartialEq)]
pub struct Keymap(Vec<Vec<String>>);

impl Default for Keymap {
    fn default() -> Self {
        Self(
            BINDINGS
                .iter()
                .map(|binding| binding.keys.iter().map(|key| (*key).to_owned()).collect())
                .collect(),
        )
    }
}

/// A key's name as the table spells it.
pub fn name(key: &KeyEvent) -> String {
    let plain = match key.code {
        KeyCode::Char(' ') => "Space".to_owned(),
        KeyCode::Char(letter) => letter.to_string(),
        KeyCode::BackTab => "Shift-Tab".to_owned(),
        KeyCode::F(number) => format!("F{number}"),
        other => format!("{other:?}"),
    };
    match key.modifiers - KeyModifiers::SHIFT {
        KeyModifiers::NONE => plain,
        KeyModifiers::CONTROL => format!("Ctrl-{plain}"),
        _ => format!("Alt-{plain}"),
    }
}

/// The table's spelling of a key as a person wrote it. Only the case of a lone letter matters.
fn read_key(typed: &str) -> Result<String, String> {
    let is_one = |text: &str| text.chars().count() == 1 && !text.contains(char::is_whitespace);
    let typed = if typed == " " { "Space" } else { typed.trim() };
    let spelled =
        if is_one(typed) { typed.to_owned() } else { typed.to_lowercase().replacen('+', "-", 1) };
    let named = |text: &str| {
        let mut known = NAMED_KEYS
            .map(str::to_owned)
            .into_iter()
            .chain((1..=12).map(|number| format!("F{number}")));
        if is_one(text) {
            Some(text.to_owned())
        } else {
            known.find(|name| name.eq_ignore_ascii_case(text))
        }
    };
    let key = match spelled.split_once('-') {
        Some(("ctrl", "c")) => return Err(format!("{INTERRUPT} always quits; choose another key")),
        Some(("ctrl", "i" | "m" | "[")) => {
            return Err(format!(
                "a terminal sends `{typed}` as Tab, Enter or Esc; choose another key"
            ));
        }
        Some(("ctrl", rest)) => named(rest).map(|key| format!("Ctrl-{key}")),
        Some(("alt", rest)) => named(rest).map(|key| format!("Alt-{key}")),
        Some(("shift", rest)) if is_one(rest) && rest.contains(char::is_alphabetic) => {
            Some(rest.to_uppercase())
        }
        _ => named(&spelled),
    };
    key.ok_or_else(|| {
        format!(
            "`{typed}` is not a key; write it like x, X, Ctrl-x, Alt-x, F5 or Enter{}",
            suggestion(typed, NAMED_KEYS)
        )
    })
}

/// Such a command shares its keys with the others.
fn is_for_review(binding: usize) -> bool {
    BINDINGS[binding].action.own_pages().is_some()
}

impl Keymap {
    pub fn load(path: &Path) -> Result<Self> {
        Self::read(path, &read_text(path)?.unwrap_or_default())
    }

    /// A key that the file gives to one command is taken from the command that had it.
    fn read(path: &Path, text: &str) -> Result<Self> {
        let mut keymap = Self::default();
        let mut chosen = BTreeMap::new();
        let mut entries =
            Vec::from_iter(parse_toml::<BTreeMap<Spanned<String>, Value>>(path, text)?);
        entries.sort_by_key(|(command, _)| command.span().start);
        for (command, written) in entries {
            let fault = |cause: String| Error::in_text(path, text, command.span().start, &cause);
            let name = command.get_ref().trim().to_lowercase().replace('-', "_");
            let former = FORMER_NAMES.iter().find(|(former, _)| *former == name);
            let name = former.map_or(name, |(_, present)| (*present).to_owned());
            let at = BINDINGS.iter().position(|binding| binding.name == name).ok_or_else(|| {
                let hint = suggestion(&name, BINDINGS.iter().map(|binding| binding.name));
                fault(format!("`{name}` is not a command; each line is like approve = \"y\"{hint}"))
            })?;
            let read = |key: &Value| {
                read_key(&key.as_str().map_or_else(|| key.to_string(), str::to_owned))
            };
            let keys = written.as_array().map_or(std::slice::from_ref(&written), Vec::as_slice);
            let keys = keys.iter().map(read).collect::<Result<Vec<_>, _>>().map_err(fault)?;
            for key in &keys {
                if let Some(other) = chosen
                    .insert((key.clone(), is_for_review(at)), BINDINGS[at].name)
                    .filter(|other| *other != name)
                {
                    return Err(fault(format!(
                        "`{key}` is also given to `{other}`; choose another key for one of them"
                    )));
                }
            }
            for (other, bound) in keymap.0.iter_mut().enumerate() {
                if is_for_review(other) == is_for_review(at) {
                    bound.retain(|key| !keys.contains(key));
                }
            }
            keymap.0[at] = keys;
        }
        Ok(keymap)
    }

    /// A command that has the key on this page alone comes first.
    pub fn action(&self, key: &KeyEvent, page: Page) -> Option<Action> {
        self.action_named(&name(key), page)
    }

    fn action_named(&self, name: &str, page: Page) -> Option<Action> {
        let bound =
            self.0.iter().zip(BINDINGS).filter(|(keys, _)| keys.iter().any(|key| key == name));
        let mut actions = bound.map(|(_, binding)| binding.action);
        let own = actions
            .clone()
            .find(|action| action.own_pages().is_some_and(|pages| pages.contains(&page)));
        own.or_else(|| actions.find(|action| action.own_pages().is_none()))
    }

    /// On this page its first key does something else.
    pub fn is_shadowed(&self, action: Action, page: Page) -> bool {
        self.keys(action).first().is_some_and(|key| self.action_named(key, page) != Some(action))
    }

    pub fn keys(&self, action: Action) -> &[String] {
        BINDINGS.iter().position(|binding| binding.action == action).map_or(&[], |at| &self.0[at])
    }

    /// What to press: its first key, or else its name in the palette.
    pub fn key(&self, action: Action) -> String {
        let name = || {
            BINDINGS
                .iter()
                .filter(|it| it.action == action)
                .map(|it| format!(":{}", it.name))
                .collect()
        };
        self.keys(action).first().cloned().unwrap_or_else(name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<Keymap, String> {
        Keymap::read(Path::new("keys.toml"), text).map_err(|error| error.to_string())
    }

    #[test]
    fn the_table_is_itself_a_good_key_file() {
        let file: String =
            BINDINGS.iter().map(|it| format!("{} = {:?}\n", it.name, it.keys)).collect();
        assert_eq!(read(&file), Ok(Keymap::default()));
    }

    #[test]
    fn a_key_moves_to_its_new_command_however_the_file_was_saved() {
        let keymap = read("next_waiting = ['y', 'Ctrl-n', 'N']").unwrap();
        assert_eq!(keymap.action(&KeyCode::Char('y').into(), Page::Run), Some(Action::NextWaiting));
        assert_eq!(
            (keymap.action(&KeyCode::Char('n').into(), Page::Run), &*keymap.key(Action::CopyId)),
            (None, ":copy_id")
        );
        assert_eq!(read("\u{feff}Next-Waiting = ['y', 'CTRL+N', 'shift-n']\r\n"), Ok(keymap));
    }

    #[test]
    fn a_former_name_still_binds_its_command() {
        assert_eq!(read("diff = 'Ctrl-r'").unwrap().key(Action::Go(Page::Review)), "Ctrl-r");
    }

    #[test]
    fn a_fault_names_its_line() {
        assert!(
            read("\naprove = 'y'")
                .is_err_and(|it| it.starts_with("keys.toml:2:") && it.ends_with("`approve`?"))
        );
        assert!(read("quit = 'Entre'").unwrap_err().ends_with("did you mean `Enter`?"));
        assert!(
            read("deny = 'u'\napprove = 'u'")
                .unwrap_err()
                .starts_with("keys.toml:2: `u` is also given to `deny`")
        );
    }

    #[test]
    fn the_manual_has_the_table() {
        let row = |it: &super::super::bindings::Binding| {
            format!("| `{}` | `{}` | {} |\n", it.keys.join("` `"), it.name, it.help)
        };
        let table: String = BINDINGS.iter().map(row).collect();
        assert!(
            include_str!("../../../docs/cockpit.md").contains(&format!("---|\n{table}\n")),
            "docs/cockpit.md needs:\n{table}"
        );
    }
}
