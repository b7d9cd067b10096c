//! The variables that a line sets.

use std::collections::HashMap;

use super::{Command, is_among};

/// A longer value is a document, and copies of it would only multiply.
const LONGEST_VALUE: usize = 4096;
/// Every shell has these.
const ALWAYS_SET: &str = "HOME PWD OLDPWD USER";

#[derive(Default)]
pub struct Variables {
    /// A loop's variable has several values, and one whose value is not known has none.
    values: HashMap<String, Vec<String>>,
    /// After `set -u`, the shell refuses a variable that is not set.
    pub refuses_unset: bool,
}

impl Variables {
    pub fn get(&self, name: &str) -> Option<&[String]> {
        self.values.get(name).map(Vec::as_slice).filter(|values| !values.is_empty())
    }

    /// Returns what it held before, for [`Self::restore`].
    pub fn set(&mut self, name: &str, mut values: Vec<String>) -> Option<Vec<String>> {
        if values.iter().map(String::len).sum::<usize>() > LONGEST_VALUE {
            values.clear();
        }
        self.values.insert(name.to_owned(), values)
    }

    pub fn restore(&mut self, name: &str, values: Option<Vec<String>>) {
        match values {
            Some(values) => self.values.insert(name.to_owned(), values),
            None => self.values.remove(name),
        };
    }

    pub fn follow(&mut self, command: &Command) {
        match command.program() {
            "read" | "mapfile" => {
                for name in command.arguments("-d -p -t -n -u").operands {
                    self.set(name, Vec::new());
                }
            }
            "unset" => {
                for name in command.arguments("").operands {
                    self.values.remove(name);
                }
            }
            "set" => {
                self.refuses_unset |= command.arguments("").has("-u")
                    || command.words.iter().any(|word| word == "nounset");
            }
            _ => {}
        }
    }

    /// Whether `word` is a path that names far more when a variable in it is empty, and the line
    /// does not set that variable: `$ROOT/*` is then `/*`, and `./$NAME` the whole folder.
    pub fn widens_if_unset(&self, word: &str) -> bool {
        let Some((start, rest)) = word.split_once('$') else { return false };
        let (name, rest) = match rest.strip_prefix('{').and_then(|rest| rest.split_once('}')) {
            Some(braced) => braced,
            None => rest.split_at(rest.bytes().take_while(is_name_byte).count()),
        };
        // `${ROOT:?}` and `${ROOT:-build}` are never empty.
        let is_plain = !name.is_empty() && name.bytes().all(|byte| is_name_byte(&byte));
        let is_set = self.values.contains_key(name) || is_among(name, ALWAYS_SET);
        if !is_plain || is_set || self.refuses_unset {
            return false;
        }
        let names_all = rest.bytes().all(|byte| matches!(byte, b'/' | b'*'));
        match start {
            "" if name == "TMPDIR" => names_all && !rest.is_empty(),
            "" => rest.starts_with(['/', '*']),
            _ => start.ends_with('/') && names_all,
        }
    }
}

fn is_name_byte(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || *byte == b'_'
}
