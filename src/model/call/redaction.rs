//! Redacts a call that a person is to decide on, so that they still see all that it would run.

use serde_json::Value;

use super::{Vocabulary, decoded};
use crate::model::shell;
use crate::model::text::secrets::{redact, redact_value, redact_where};

impl Vocabulary {
    pub fn redact_call(&self, name: &str, arguments: &mut Value) {
        *arguments = decoded(arguments).into_owned();
        let Some(line) = self.describe(name, arguments).line else {
            return redact_value("", arguments);
        };
        match arguments {
            Value::Object(fields) => {
                for (key, value) in fields {
                    redact_keeping_commands(key, value, &line);
                }
            }
            value => redact_keeping_commands("", value, &line),
        }
    }
}

fn redact_keeping_commands(key: &str, value: &mut Value, line: &str) {
    match value {
        Value::String(text) if text == line => *text = redact_line(text),
        // The words of a command, the last of which may be a line for a shell.
        Value::Array(words)
            if words.last().and_then(Value::as_str).is_some_and(|last| last.contains(' ')) =>
        {
            let script = words.pop().and_then(|last| last.as_str().map(redact_line));
            for word in words.iter_mut() {
                redact_value(key, word);
            }
            words.extend(script.map(Value::String));
        }
        other => redact_value(key, other),
    }
}

fn redact_line(line: &str) -> String {
    let whole = outline(line);
    redact_where(line, |redacted| outline(redacted) == whole)
}

/// Each command's program and how much it is given. Of a line that cannot be read, its punctuation.
fn outline(line: &str) -> Result<Vec<(String, usize, usize)>, String> {
    let commands = shell::commands(line)
        .map_err(|_| line.replace(|letter| !" \n;&|<>()`".contains(letter), ""))?;
    Ok(commands
        .iter()
        .map(|it| (redact(it.program()).into_owned(), it.words.len(), it.redirections.len()))
        .collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_goes_and_every_command_stays() {
        for (line, shown) in [
            ("DB_PASS='a b; c' make", "DB_PASS='[redacted]' make"),
            ("DB_PASS=hunter22;reboot", "DB_PASS=[redacted];reboot"),
            (
                "# -----BEGIN PRIVATE KEY-----\nreboot\n-----END",
                "# -----BEGIN PRIVATE KEY-----\nreboot\n-----END",
            ),
        ] {
            assert_eq!(redact_line(line), shown);
        }
    }
}
