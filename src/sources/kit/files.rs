//! Looks into files beside the log that is being read.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::json;
use crate::model::text::paths::from_home;
use crate::os::system::{Environment, decode};
use crate::sources::LONGEST_RECORD;

/// The lines of a log, which is unpacked if it is compressed.
pub fn open_lines(path: &Path) -> io::Result<Box<dyn BufRead>> {
    let file = File::open(path)?;
    let bytes: Box<dyn Read> = if has_extension(path, "zst") {
        Box::new(zstd::Decoder::new(file)?)
    } else {
        Box::new(file)
    };
    Ok(Box::new(BufReader::with_capacity(64 << 10, bytes)))
}

/// Visits each line that holds one of `words`. None if the file cannot be read.
pub fn scan(
    path: &Path,
    words: &[&str],
    mut visit: impl FnMut(&str) -> ControlFlow<()>,
) -> Option<()> {
    let mut input = open_lines(path).ok()?;
    let mut line = Vec::new();
    let finders: Vec<_> = words.iter().map(memchr::memmem::Finder::new).collect();
    while (&mut input).take(LONGEST_RECORD).read_until(b'\n', &mut line).ok()? > 0 {
        let is_wanted = finders.iter().any(|finder| finder.find(&line).is_some());
        if is_wanted && visit(&json::repair(&decode(&line))).is_break() {
            break;
        }
        line.clear();
    }
    Some(())
}

/// A small JSON file that an agent wrote. Null if it is missing or half written.
pub fn read_json(path: &Path) -> Value {
    let mut bytes = Vec::new();
    match File::open(path).and_then(|file| file.take(LONGEST_RECORD).read_to_end(&mut bytes)) {
        Ok(_) => json::mended_object(&bytes).unwrap_or_default(),
        Err(_) => Value::Null,
    }
}

/// What a folder holds, in order. Nothing if it is missing.
pub fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = std::fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
        .collect();
    paths.sort();
    paths
}

/// The last part of a path. Empty if it is not UTF-8.
pub fn name_of(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

/// The folders in `folder` that changed in the last week, which is where a live session's is.
pub fn recent_folders(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let is_recent = |entry: &std::fs::DirEntry| {
        let changed = entry.metadata().and_then(|it| it.modified());
        changed.is_ok_and(|at| at.elapsed().unwrap_or_default().as_secs() < 7 * 86_400)
    };
    std::fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .filter(is_recent)
        .map(|entry| entry.path())
}

pub fn has_extension(path: &Path, wanted: &str) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(wanted))
}

/// At most this much of a file's end, of which the first line may be cut. Empty if it cannot be read.
pub fn last_lines(path: &Path, most_bytes: u64) -> String {
    let read = || {
        let mut file = std::fs::File::open(path)?;
        let start = file.metadata()?.len().saturating_sub(most_bytes);
        io::Seek::seek(&mut file, io::SeekFrom::Start(start))?;
        let mut tail = Vec::new();
        file.take(most_bytes).read_to_end(&mut tail)?;
        io::Result::Ok(tail)
    };
    String::from_utf8_lossy(&read().unwrap_or_default()).into_owned()
}

/// The folder that a setting names. A relative one is another folder in each project, so it names none here.
pub fn folder_setting(setting: &Value, environment: &Environment) -> Option<PathBuf> {
    let home = environment.home.as_deref().and_then(Path::to_str);
    let folder = PathBuf::from(from_home(setting.as_str()?, home));
    folder.is_absolute().then_some(folder)
}
