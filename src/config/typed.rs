//! Reads a TOML file as a person typed it.

use std::borrow::Cow;
use std::ops::Range;
use std::path::Path;

use serde::de::DeserializeOwned;
use toml::de::{DeTable, DeValue};

use crate::error::{Error, Result};
use crate::model::text::{suggestion, toml_fault};
use crate::os::system::read_text;

/// Each costs one more reading of the file. No file of ours has this many names.
const MOST_RESPELLINGS: usize = 64;

/// Reads a file that must exist, and returns its text too. `noun` says what it should be.
pub fn read_toml<T: DeserializeOwned>(path: &Path, noun: &str) -> Result<(T, String)> {
    let text = read_text(path)?
        .ok_or_else(|| Error::NotFound(format!("{}: no such {noun}", path.display())))?;
    Ok((parse_toml(path, &text)?, text))
}

/// A name may be in any case, with dashes for underscores. A misspelt one gets a suggestion.
pub fn parse_toml<T: DeserializeOwned>(path: &Path, text: &str) -> Result<T> {
    let mut mended = Cow::Borrowed(text);
    let mut respellings = 0;
    loop {
        let error: toml::de::Error = match toml::from_str(&mended) {
            Ok(parsed) => return Ok(parsed),
            Err(error) => error,
        };
        let span = error.span().unwrap_or_default();
        let message = toml_fault(&error);
        let is_key = message.starts_with("unknown field");
        // Serde names what was typed, then all that it knows.
        let mut names = message.split('`').skip(1).step_by(2);
        let is_unknown_name = is_key || message.starts_with("unknown variant");
        let typed = if is_unknown_name { names.next() } else { None };
        let Some(typed) = typed else {
            return Err(Error::in_text(path, text, span.start, message));
        };
        let plain = typed.to_ascii_lowercase().replace('-', "_");
        if respellings == MOST_RESPELLINGS || !names.clone().any(|name| name == plain) {
            let cause = match suggestion(typed, names) {
                hint if hint.is_empty() => message.to_owned(),
                hint => format!(
                    "`{typed}` is not a {} here{hint}",
                    if is_key { "key" } else { "choice" }
                ),
            };
            return Err(Error::in_text(path, text, span.start, &cause));
        }
        let mut places = vec![span];
        for table in DeTable::parse(&mended).iter() {
            find_keys(table.get_ref(), typed, &mut places);
        }
        for place in places {
            // The length stays, so that every place is still that of the file.
            let respelt = mended[place.clone()].replace(typed, &plain);
            mended.to_mut().replace_range(place, &respelt);
        }
        respellings += 1;
    }
}

fn find_keys(table: &DeTable<'_>, name: &str, places: &mut Vec<Range<usize>>) {
    for (key, value) in table {
        places.extend((key.get_ref() == name).then(|| key.span()));
        let items = value.get_ref().as_array().map_or(std::slice::from_ref(value), |items| items);
        for inner in items.iter().filter_map(|item| DeValue::as_table(item.get_ref())) {
            find_keys(inner, name, places);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::{Config, OnError};

    fn config(text: &str) -> Result<Config> {
        parse_toml(Path::new("config.toml"), text)
    }

    #[test]
    fn case_dashes_a_bom_and_crlf_change_nothing() {
        let typed = "\u{feff}On-Error = 'HOLD'\r\n\r\n[Alerts]\r\n\"Bell\" = false\r\nCommand = 'echo Bell'\r\n\
                     [prices.My-Model]\r\nInput = 1\r\noutput = 2\r\n[prices.other]\r\nInput = 3\r\noutput = 4";
        let config = config(typed).unwrap();
        assert_eq!((config.on_error, config.alerts.bell), (Some(OnError::Hold), false));
        assert_eq!(config.alerts.command.unwrap(), "echo Bell");
        assert_eq!([config.prices["My-Model"].input, config.prices["other"].input], [1.0, 3.0]);
    }

    #[test]
    fn a_misspelt_name_gets_its_line_and_a_suggestion() {
        for (typed, told) in [
            (
                "Theme = 'dark'\n[alerts]\nwebhok = ''",
                "config.toml:3: `webhok` is not a key here; did you mean `webhook`?",
            ),
            (
                "\non_error = 'holdd'",
                "config.toml:2: `holdd` is not a choice here; did you mean `hold`?",
            ),
            ("theme = 'a'\nTHEME = 'b'", "config.toml:2: duplicate key"),
        ] {
            assert_eq!(config(typed).unwrap_err().to_string(), told);
        }
    }
}
