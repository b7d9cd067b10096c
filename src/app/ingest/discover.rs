//! Finds logs, and which source each belongs to.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::accounts::environments;
use crate::app::context::Setup;
use crate::error::{Error, Result};
use crate::os::system::decode;
use crate::sources::{SOURCES, Source};
use crate::store::{Problem, ProblemKind};

/// Enough of a file to get past the bookkeeping at its start.
const HEAD_BYTES: u64 = 256 << 10;

/// A file, or a folder of files, and the source that wrote it.
#[derive(Clone)]
pub struct Log {
    pub path: PathBuf,
    pub source: &'static dyn Source,
}

impl Log {
    /// One file has one cursor, by whichever name it is reached.
    pub fn new(path: &Path, source: &'static dyn Source) -> Self {
        Self { path: path.canonicalize().unwrap_or_else(|_| path.to_owned()), source }
    }

    /// The same for many. Those of one folder, such as a session's subagents, cost one look at it.
    pub fn all(paths: &[PathBuf], source: &'static dyn Source) -> Vec<Self> {
        let mut logs = Vec::new();
        for neighbours in paths.chunk_by(|a, b| a.parent() == b.parent()) {
            if let [only] = neighbours {
                logs.push(Self::new(only, source));
                continue;
            }
            let folder = Self::new(neighbours[0].parent().unwrap_or(Path::new("")), source).path;
            let names = neighbours.iter().filter_map(|path| path.file_name());
            logs.extend(names.map(|name| Self { path: folder.join(name), source }));
        }
        logs
    }
}

#[derive(Default)]
pub struct FoundLogs {
    pub logs: Vec<Log>,
    /// The agents' own log folders among them.
    pub folders: Vec<Log>,
    pub problems: Vec<Problem>,
}

/// Where the agents keep their logs, under every account. The folders need not exist.
pub fn watched_folders(setup: &Setup) -> Vec<Log> {
    let mut folders: Vec<Log> = Vec::new();
    for (source, environment) in environments(setup) {
        for folder in source.log_folders(&environment) {
            // Most are of agents that are not installed, and a collector asks every second.
            let folder = if folder.exists() {
                Log::new(&folder, source)
            } else {
                Log { path: folder, source }
            };
            if folders.iter().all(|known| known.path.as_os_str() != folder.path.as_os_str()) {
                folders.push(folder);
            }
        }
    }
    folders
}

fn files_under(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let entries = WalkDir::new(folder).follow_links(true).into_iter().flatten();
    entries.filter(|entry| entry.file_type().is_file()).map(walkdir::DirEntry::into_path)
}

pub fn logs_in(folders: &[Log]) -> Vec<Log> {
    let each = |folder: &Log| {
        let source = folder.source;
        files_under(&folder.path)
            .filter(|path| source.is_log(path))
            .map(|path| Log { path, source })
            .collect::<Vec<_>>()
    };
    folders.iter().flat_map(each).collect()
}

/// The logs that a change at `path`, somewhere in `folders`, may have touched.
pub fn logs_at(path: &Path, folders: &[Log]) -> Vec<Log> {
    let holding = folders.iter().filter(|folder| path.starts_with(&folder.path));
    logs_in(
        &holding
            .map(|folder| Log { path: path.to_owned(), source: folder.source })
            .collect::<Vec<_>>(),
    )
}

pub fn in_home(setup: &Setup) -> FoundLogs {
    let folders = watched_folders(setup);
    FoundLogs { logs: logs_in(&folders), folders, problems: Vec::new() }
}

/// The logs of any source among `paths` and below them.
pub fn under(paths: &[PathBuf]) -> Result<FoundLogs> {
    let mut found = FoundLogs::default();
    for given in paths {
        let path = given.canonicalize().map_err(Error::file("read", given))?;
        let logs_before = found.logs.len();
        for file in files_under(&path) {
            match recognise(&file) {
                Ok(Some(source)) => found.add(file, source),
                Ok(None) if file == path && file.metadata().is_ok_and(|it| it.len() == 0) => {
                    found.report(file, "it is empty".into())
                }
                Ok(None) if file.extension().is_some_and(|it| it == "jsonl") => {
                    found.report(file, "not a log that sb knows".into())
                }
                Ok(None) => {}
                Err(error) => found.report(file, format!("cannot be read: {error}")),
            }
        }
        if found.logs.len() == logs_before && !path.is_dir() {
            let known: Vec<_> = SOURCES.iter().map(|source| source.title()).collect();
            let cause = found
                .problems
                .pop()
                .map_or("not a log that sb knows".into(), |problem| problem.cause);
            return Err(Error::Invalid(format!(
                "{}: {cause}; sb reads {}",
                given.display(),
                known.join(", ")
            )));
        }
    }
    found.logs.sort_by(|a, b| a.path.cmp(&b.path));
    found.logs.dedup_by(|a, b| a.path == b.path);
    Ok(found)
}

impl FoundLogs {
    fn add(&mut self, path: PathBuf, source: &'static dyn Source) {
        if let Some(folder) = source
            .log_folder_of(&path)
            .filter(|folder| self.folders.iter().all(|known| known.path != *folder))
        {
            self.folders.push(Log { path: folder.to_owned(), source });
        }
        self.logs.push(Log { path, source });
    }

    fn report(&mut self, path: PathBuf, cause: String) {
        self.problems.push(Problem { path, line: 0, kind: ProblemKind::Skipped, cause, count: 1 });
    }
}

fn recognise(path: &Path) -> std::io::Result<Option<&'static dyn Source>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(HEAD_BYTES).read_to_end(&mut bytes)?;
    let head = &decode(&bytes);
    let by_content = SOURCES.iter().find(|source| source.recognises(path, head));
    let by_place = || {
        SOURCES.iter().find(|source| source.is_log(path) && source.log_folder_of(path).is_some())
    };
    Ok(by_content.or_else(by_place).copied())
}
