//! Outcomes: whether a session did what it was asked to.

pub mod sheet;

use std::collections::HashMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::app::context::Context;
use crate::error::{Error, Result};
use crate::model::event::{Control, Status};
use crate::model::health::Family;
use crate::store::quality::{Label, LabelSource};

pub struct Outcome {
    pub solved: bool,
    pub source: LabelSource,
    /// Runs that share it are not independent. It never reaches a policy.
    pub task: String,
}

#[derive(Default)]
pub struct Labels(HashMap<String, Label>);

impl Labels {
    pub fn load(context: &Context) -> Result<Self> {
        super::archive(context)?.labels().map(Self)
    }

    pub fn given_to(&self, session_id: &str) -> Option<(bool, LabelSource)> {
        self.0.get(session_id).map(|label| (label.solved, label.source))
    }

    /// Its label, else the verdict of the project's check, else how its command exited under `sb run`. An agent exits 0 whether or not it did the job.
    pub fn of(&self, family: &Family) -> Option<Outcome> {
        let root = &family.state;
        let label = self.0.get(&root.id);
        let verdict = if root.life.is_working() { None } else { family.was_verified() };
        let (solved, source) = match (label, root.life.phase) {
            (Some(label), _) => (label.solved, label.source),
            (None, _) if verdict.is_some() => (verdict?, LabelSource::Verification),
            // A check that gave no result leaves it open.
            (None, _) if root.verdict.latest.is_some() => return None,
            (None, Status::Completed) if family.agents().next().is_some() => return None,
            (None, phase @ (Status::Completed | Status::Failed))
                if root.hold_state.control == Control::Supervised =>
            {
                (phase == Status::Completed, LabelSource::ExitStatus)
            }
            _ => return None,
        };
        let task =
            label.and_then(|label| label.task.as_ref()).or(root.about.first_request.as_ref());
        Some(Outcome { solved, source, task: task.unwrap_or(&root.id).clone() })
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Labelled {
    pub solved: usize,
    pub unsolved: usize,
    pub cleared: usize,
    /// Rows that name no stored session, and rows that cannot be read. Each has its file and line.
    pub unmatched: Vec<String>,
    pub problems: Vec<String>,
}

fn save(
    context: &Context,
    labels: &[(String, Option<Label>)],
    report: Labelled,
) -> Result<Labelled> {
    super::archive(context)?.set_labels(
        labels,
        &context.setup.environment.user(),
        context.now(),
    )?;
    let count = |solved| {
        labels.iter().filter(|(_, label)| label.as_ref().map(|it| it.solved) == solved).count()
    };
    Ok(Labelled {
        solved: count(Some(true)),
        unsolved: count(Some(false)),
        cleared: count(None),
        ..report
    })
}

/// None takes the label away.
pub fn label(context: &Context, session: &str, solved: Option<bool>) -> Result<Labelled> {
    let id = context.store.root_of(context.store.find_session(session)?)?.id;
    let label = solved.map(|solved| Label { solved, task: None, source: LabelSource::Operator });
    save(context, &[(id, label)], Labelled::default())
}

/// Keeps the good rows and reports the others.
pub fn label_from_csv(context: &Context, path: &Path) -> Result<Labelled> {
    let finder = Finder::new(context)?;
    let mut labels = HashMap::<String, (u64, Label)>::new();
    let mut report = Labelled::default();
    for (line, row) in sheet::read(path)? {
        let at = |cause: String| format!("{}:{line}: {cause}", path.display());
        let found = row.map_err(Error::Invalid).and_then(|row| Ok((finder.session(&row)?, row)));
        match found {
            Ok((id, row)) => match labels.get(&id) {
                Some((first, label)) if label.solved != row.solved => {
                    report
                        .problems
                        .push(at(format!("line {first} gives {id} the other outcome; keep one")));
                }
                _ => drop(labels.insert(
                    id,
                    (line, Label { solved: row.solved, task: row.task, source: LabelSource::Csv }),
                )),
            },
            Err(Error::NotFound(cause)) => report.unmatched.push(at(cause)),
            Err(Error::Invalid(cause)) => report.problems.push(at(cause)),
            Err(error) => return Err(error),
        }
    }
    save(
        context,
        &labels.into_iter().map(|(id, (_, label))| (id, Some(label))).collect::<Vec<_>>(),
        report,
    )
}

struct Finder<'a> {
    context: &'a Context,
    /// By the file's own name: its session and its whole path.
    imported: HashMap<String, Vec<(String, String)>>,
}

impl<'a> Finder<'a> {
    fn new(context: &'a Context) -> Result<Self> {
        let mut imported = HashMap::<_, Vec<_>>::new();
        for (id, path) in context.store.imported_files()? {
            imported
                .entry(crate::model::text::paths::file_name(&path).to_owned())
                .or_default()
                .push((id, path));
        }
        Ok(Self { context, imported })
    }

    /// Only a whole id matches: a spreadsheet may have cut one to a prefix of another.
    fn session(&self, row: &sheet::Row) -> Result<String> {
        let store = &self.context.store;
        let file = row.file.as_deref().unwrap_or_default().replace('\\', "/");
        let name = crate::model::text::paths::file_name(&file);
        // An agent's own log is named after its session, whose id may follow a date.
        let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
        let ending = stem.get(stem.len().saturating_sub(36)..).unwrap_or(stem);
        let namesakes = self.imported.get(name).map_or(&[][..], Vec::as_slice);
        let is_meant = |path: &str| {
            namesakes.len() == 1 || Path::new(path).ends_with(file.trim_start_matches("./"))
        };
        let meant: Vec<_> = namesakes
            .iter()
            .filter(|(_, path)| is_meant(path))
            .map(|(id, _)| id.as_str())
            .collect();
        if meant.len() > 1 && row.session_id.is_none() {
            return Err(Error::Invalid(format!(
                "{} imported files are named {file}; give more of the path",
                meant.len()
            )));
        }
        let ids = row
            .session_id
            .as_deref()
            .map_or_else(|| [meant, vec![stem, ending]].concat(), |id| vec![id]);
        for id in ids {
            if let Some(found) = store.session(id)? {
                return Ok(store.root_of(found)?.id);
            }
        }
        let typed = crate::model::text::head(row.session_id.as_deref().unwrap_or(&file), 80);
        Err(Error::NotFound(format!("no session for `{typed}`; `sb import` it first")))
    }
}
