//! An agent's settings, read as the agent itself reads them.

use std::path::{Path, PathBuf};

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::CstRootNode;
use serde_json::Value;

use super::SettingsFault;
use crate::os::system::{decode, read_text};

/// What an agent accepts beyond strict JSON.
#[derive(Clone, Copy, PartialEq)]
pub enum Syntax {
    Strict,
    WithComments,
}

/// It takes comments and the like whatever the agent does, so that an edit keeps them.
pub(super) fn parse(text: &str) -> Result<CstRootNode, SettingsFault> {
    let root = CstRootNode::parse(&decode(text.as_bytes()), &ParseOptions::default());
    root.map_err(|error| {
        (error.range().start, format!("{}; mend the file, then try again", error.kind()))
    })
}

pub fn parse_toml(text: &str) -> Result<toml_edit::DocumentMut, SettingsFault> {
    text.parse().map_err(|error: toml_edit::TomlError| {
        (
            error.span().map_or(0, |span| span.start),
            format!("{}; mend the file, then try again", error.message()),
        )
    })
}

pub fn read_settings(path: &Path) -> Option<Value> {
    parse(&read_text(path).ok()??).ok()?.to_serde_value()
}

/// Why the agent would pass over hooks in this file, with the fix.
pub fn unreadable_hooks(path: &Path, syntax: Syntax) -> Option<String> {
    let text = read_text(path).ok()??;
    let file = path.display();
    let mut plain = decode(text.as_bytes()).into_owned().into_bytes();
    if syntax == Syntax::WithComments {
        blank_out_comments(&mut plain);
    }
    if let Err(error) = serde_json::from_slice::<serde::de::IgnoredAny>(&plain) {
        let allowed = if syntax == Syntax::Strict {
            "no comment or trailing comma"
        } else {
            "no trailing comma"
        };
        return Some(format!(
            "{file}:{}: the agent takes only strict JSON here, with {allowed}, so its hooks cannot run; mend that line",
            error.line()
        ));
    }
    let properties = parse(&text).ok()?.object_value()?.properties();
    let is_table = |name: Option<String>| name.as_deref() == Some("hooks");
    let tables = properties
        .iter()
        .filter(|it| is_table(it.name().and_then(|name| name.decoded_value().ok())))
        .count();
    (tables > 1).then(|| {
        format!(
            "{file} has \"hooks\" twice, and the hooks under the first cannot run; merge the two"
        )
    })
}

/// Lines keep their numbers.
fn blank_out_comments(json: &mut [u8]) {
    let mut at = 0;
    let mut is_in_string = false;
    while at < json.len() {
        let closer: &[u8] = match &json[at..] {
            [b'/', b'/', ..] if !is_in_string => b"\n",
            [b'/', b'*', ..] if !is_in_string => b"*/",
            rest => {
                is_in_string ^= rest[0] == b'"';
                at += if rest[0] == b'\\' { 2 } else { 1 };
                continue;
            }
        };
        let end = memchr::memmem::find(&json[at + 2..], closer)
            .map_or(json.len(), |found| at + 2 + found + closer.len());
        for byte in json[at..end].iter_mut().filter(|byte| **byte != b'\n') {
            *byte = b' ';
        }
        at = end;
    }
}

/// The files of these names in the project that the user is in, the nearest first. The home folder is no project.
pub fn project_files(home: Option<&Path>, names: &[&str]) -> Vec<PathBuf> {
    let here = std::env::current_dir().unwrap_or_default();
    let top =
        here.ancestors().find(|folder| folder.join(".git").exists()).filter(|top| *top != here);
    let folders = [here.as_path()].into_iter().chain(top).filter(|folder| Some(*folder) != home);
    folders.flat_map(|folder| names.iter().map(|name| folder.join(name))).collect()
}

/// The first of `layers`, which go from the strongest down, that sets what is at `pointer`, and its value.
fn deciding_layer<'a>(layers: &'a [PathBuf], pointer: &str) -> Option<(&'a Path, Value)> {
    layers
        .iter()
        .find_map(|file| Some((file.as_path(), read_settings(file)?.pointer_mut(pointer)?.take())))
}

/// The obstacle, if the layer that decides has `off` at `pointer`.
pub fn switched_off(layers: &[PathBuf], pointer: &str, off: &Value) -> Option<String> {
    let (file, _) = deciding_layer(layers, pointer).filter(|(_, value)| value == off)?;
    let name = pointer[1..].replace('/', ".");
    Some(format!("`{name}` is {off} in {}, so the hooks cannot run; remove it", file.display()))
}
