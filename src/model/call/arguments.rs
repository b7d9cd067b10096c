//! Reads a call's arguments by the names that tools commonly give them.

use serde_json::Value;

use super::{CallKind, Meaning};
use crate::model::shell::Access;
use crate::model::text::secrets::is_secret_name;
use crate::model::text::shell_word;

const LINE_KEYS: &[&str] = &["command", "cmd", "keystrokes"];
const FOLDER_KEYS: &[&str] =
    &["workdir", "cwd", "working_directory", "working_dir", "dir_path", "directory"];
const PATH_KEYS: &[&str] = &[
    "file_path",
    "filePath",
    "filepath",
    "notebook_path",
    "absolute_path",
    "target_file",
    "path",
    "paths",
    "file_paths",
    "file",
    "filename",
];
/// They narrow a search to some files, whose contents it then shows.
const FILTER_KEYS: &[&str] = &["glob", "include", "include_pattern"];
const TARGET_KEYS: &[&str] = &[
    "command",
    "cmd",
    "keystrokes",
    "code",
    "file_path",
    "filePath",
    "notebook_path",
    "absolute_path",
    "url",
    "pattern",
    "query",
    "path",
    "dir_path",
    "description",
    "prompt",
];

pub fn read(kind: CallKind, arguments: &Value) -> Meaning {
    let mut meaning = Meaning { kind, target: target(arguments), ..Meaning::default() };
    let bare = arguments.as_str();
    match kind {
        CallKind::Shell | CallKind::Wait => {
            let given = LINE_KEYS.iter().find_map(|key| arguments.get(key));
            let whole = if kind == CallKind::Shell { Some(arguments) } else { None };
            meaning.line = given.or(whole).and_then(line);
            meaning.folder =
                texts(arguments, FOLDER_KEYS).first().map(|folder| (*folder).to_owned());
        }
        CallKind::Edit => meaning.name_files(texts(arguments, PATH_KEYS), Access::Write),
        CallKind::Read => {
            meaning.name_files(texts(arguments, PATH_KEYS).into_iter().chain(bare), Access::Read)
        }
        CallKind::Search => {
            let filters =
                texts(arguments, FILTER_KEYS).into_iter().filter(|glob| !glob.starts_with('!'));
            meaning
                .name_files(texts(arguments, PATH_KEYS).into_iter().chain(filters), Access::Read);
        }
        CallKind::Plan => meaning.plan = arguments["plan"].as_str().map(str::to_owned),
        _ => {}
    }
    meaning
}

/// A list is a program and its arguments.
fn line(given: &Value) -> Option<String> {
    match given {
        Value::String(line) => Some(line.clone()),
        Value::Array(words) => {
            Some(Vec::from_iter(words.iter().filter_map(Value::as_str).map(shell_word)).join(" "))
        }
        _ => None,
    }
}

fn texts<'a>(arguments: &'a Value, keys: &[&str]) -> Vec<&'a str> {
    let given = keys.iter().filter_map(|key| arguments.get(key));
    let items =
        given.flat_map(|value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice));
    items.filter_map(Value::as_str).filter(|text| !text.is_empty()).collect()
}

fn target(arguments: &Value) -> Option<String> {
    let named = TARGET_KEYS.iter().find_map(|key| arguments.get(key));
    let is_showable =
        |(name, value): &(&String, &Value)| value.is_string() && !is_secret_name(name);
    let any_text = || Some(arguments.as_object()?.iter().find(is_showable)?.1);
    match named.or_else(any_text).unwrap_or(arguments) {
        Value::String(text) => Some(crate::model::text::head(text, 4096).to_owned()),
        Value::Array(words) if !words.is_empty() => {
            Some(Vec::from_iter(words.iter().filter_map(Value::as_str)).join(" "))
        }
        _ => None,
    }
}
