//! Takes back an agent's changes to files, and keeps everybody else's. Git's own files are never touched.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::diff::{self, FileDiff};
use super::files::{self, Content, File, LINK_MODE, Step};
use super::spans::{self, Span};
use super::timeline;
use crate::app::context::Context;
use crate::app::control::case::SessionView;
use crate::error::{Error, Result};
use crate::model::clues::RiskKind;
use crate::model::event::stable_hash;
use crate::os::git::Git;
use crate::store::{LockName, Occasion, SessionKey, TreeChange};

/// What an undo would do, or did.
#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Undoing {
    pub session_id: String,
    /// None where it takes back the latest undo.
    pub from_turn: Option<usize>,
    /// From the files as they are to the files as they will be.
    pub files: Vec<FileDiff>,
    /// The commits, pushes and files that it leaves as they are.
    pub stays: Vec<String>,
    /// Differs once the plan does.
    pub fingerprint: String,
}

struct Plan {
    top: String,
    steps: BTreeMap<String, Vec<Step>>,
    undoing: Undoing,
}

/// None if something other than a file or a link is there, or is in the way.
fn read(top: &Path, path: &str, will_go: impl Fn(&str) -> bool) -> Result<Option<File>> {
    for folder in
        Path::new(path).ancestors().skip(1).filter_map(Path::to_str).filter(|it| !it.is_empty())
    {
        if top.join(folder).symlink_metadata().is_ok_and(|it| !it.is_dir()) {
            return Ok(will_go(folder).then_some(None));
        }
    }
    let file = top.join(path);
    let content = match file.symlink_metadata() {
        Err(_) => return Ok(Some(None)),
        Ok(it) if it.is_symlink() => fs::read_link(&file)
            .map(|to| Content { mode: LINK_MODE, bytes: to.into_os_string().into_vec() }),
        Ok(it) if it.is_file() => {
            let mode = if it.permissions().mode() & 0o100 == 0 { 0o100_644 } else { 0o100_755 };
            fs::read(&file).map(|bytes| Content { mode, bytes })
        }
        Ok(it) => {
            let mut inside = walkdir::WalkDir::new(&file)
                .into_iter()
                .flatten()
                .filter(|entry| !entry.file_type().is_dir());
            let goes = |entry: walkdir::DirEntry| {
                entry.path().strip_prefix(top).ok().and_then(Path::to_str).is_some_and(&will_go)
            };
            return Ok((it.is_dir() && inside.all(goes)).then_some(None));
        }
    };
    content.map(|content| Some(Some(content))).map_err(Error::file("read", &file))
}

fn chosen_spans(context: &Context, case: &SessionView, turn: Option<usize>) -> Result<Vec<Span>> {
    let id = &case.row.id;
    if timeline::is_at_work(case) {
        return Err(Error::Invalid(format!(
            "{id} is still working; let its turn end, or `sb sessions cancel` it"
        )));
    }
    let mut spans = timeline::up_to_now(context, case)?;
    let Some(last) = spans.last() else {
        let why = "it needs a git project, and hooks, `sb run` or `sb gate`";
        return Err(Error::NotFound(format!(
            "{id} has no snapshots, so nothing can be undone: {why}"
        )));
    };
    let first = match turn.or(last.turn) {
        None => spans.len() - 1,
        Some(turn) => spans.iter().position(|span| span.turn == Some(turn)).ok_or_else(|| {
            let known: Vec<_> = spans.iter().filter_map(|span| span.turn).collect();
            let first = known.first().unwrap_or(&0);
            let last = known.last().unwrap_or(&0);
            Error::NotFound(format!(
                "turn {turn} has no snapshots; there are some from turn {first} to turn {last}"
            ))
        })?,
    };
    spans.drain(..first);
    for span in &spans {
        let why = match &span.change {
            None => "a snapshot of it could not be taken".to_owned(),
            Some(TreeChange { shared_with: Some(other), .. }) => {
                format!("{other} worked in the same folder at the same time")
            }
            _ if span.start.top != spans[0].start.top => {
                "it was in another working tree".to_owned()
            }
            _ => continue,
        };
        return Err(Error::Invalid(format!(
            "turn {} cannot be undone: {why}. Nothing was changed",
            span.turn.unwrap_or(0)
        )));
    }
    Ok(spans)
}

fn what_stays(case: &SessionView, spans: &[Span]) -> Vec<String> {
    let mut stays = Vec::new();
    for span in spans.iter().filter(|span| span.turn.is_some() && span.start.head != span.end_head)
    {
        let range = [&span.start.head, &span.end_head]
            .into_iter()
            .flatten()
            .cloned()
            .collect::<Vec<_>>()
            .join("..");
        let git = Git::new(Path::new(&span.start.top), Duration::from_secs(10));
        let log = git
            .run(&["log", "--max-count=20", "--format=%h %s", &range, "--"], &[])
            .unwrap_or_default();
        let log = crate::model::text::secrets::redact(&String::from_utf8_lossy(&log)).into_owned();
        stays.extend(log.lines().map(|commit| format!("The commit {commit} stays.")));
    }
    let since =
        spans.iter().find(|span| span.turn.is_some()).map_or(i64::MAX, |span| span.start.after_seq);
    let is_lasting = |kind| matches!(kind, RiskKind::Publish | RiskKind::HistoryRewrite);
    let lasting = case
        .family
        .risky_actions()
        .into_iter()
        .filter(|risk| risk.seq > since && is_lasting(risk.kind));
    stays.extend(lasting.map(|risk| format!("`{}` cannot be taken back.", risk.summary)));
    stays.dedup();
    stays.extend(spans::doubts(spans));
    stays
}

fn plan(context: &Context, case: &SessionView, turn: Option<usize>) -> Result<Plan> {
    let spans = chosen_spans(context, case, turn)?;
    let (top, from_turn) =
        spans.first().map(|span| (span.start.top.clone(), span.turn)).unwrap_or_default();
    if !Path::new(&top).is_dir() {
        return Err(Error::NotFound(format!("{top} is gone, so there is nothing to undo")));
    }
    let made = files::load(
        &context.store.objects(),
        spans.iter().flat_map(|span| &span.change).flat_map(|it| &it.files),
    )?;
    let will_go = |path: &str| {
        made.get(path).and_then(|steps| steps.first()).is_some_and(|first| first.before.is_none())
    };
    let mut steps = BTreeMap::new();
    let mut conflicts = Vec::new();
    for (path, own) in &made {
        let now = read(Path::new(&top), path, will_go)?;
        match now
            .and_then(|now| Some(Step { after: files::take_back(own, now.clone())?, before: now }))
        {
            Some(step) if step.before == step.after => {}
            Some(step) => drop(steps.insert(path.clone(), vec![step])),
            None => conflicts.push(path.as_str()),
        }
    }
    if !conflicts.is_empty() {
        return Err(Error::Invalid(format!(
            "later edits conflict with the agent's in {}. Nothing was changed; `sb sessions diff` shows what to take back by hand",
            conflicts.join(", ")
        )));
    }
    let files = diff::show(&steps);
    let fingerprint = format!(
        "{:016x}",
        stable_hash(&Vec::from_iter(files.iter().map(|file| file.diff.as_str())))
    );
    let undoing = Undoing {
        session_id: case.row.id.clone(),
        from_turn,
        files,
        stays: what_stays(case, &spans),
        fingerprint,
    };
    Ok(Plan { top, steps, undoing })
}

pub fn plan_undo(context: &Context, session: SessionKey, turn: Option<usize>) -> Result<Undoing> {
    Ok(plan(context, &SessionView::read(context, session)?, turn)?.undoing)
}

fn remove(top: &Path, file: &Path) -> std::io::Result<()> {
    fs::remove_file(file)?;
    for folder in file.ancestors().skip(1).take_while(|folder| *folder != top) {
        if fs::remove_dir(folder).is_err() {
            break;
        }
    }
    Ok(())
}

fn write(file: &Path, content: &Content) -> std::io::Result<()> {
    let folder = file.parent().unwrap_or(file);
    fs::create_dir_all(folder)?;
    let mut builder = tempfile::Builder::new();
    let staged = if content.mode == LINK_MODE {
        builder
            .make_in(folder, |at| {
                std::os::unix::fs::symlink(OsStr::from_bytes(&content.bytes), at)
            })?
            .into_temp_path()
    } else {
        let staged = builder
            .permissions(fs::Permissions::from_mode(content.mode | 0o666))
            .tempfile_in(folder)?;
        fs::write(&staged, &content.bytes)?;
        // Git knows only whether a file may be run, so who may read it stays as it is.
        if let Some(old) = file.symlink_metadata().ok().filter(fs::Metadata::is_file) {
            let readable = old.permissions().mode() & 0o666;
            let runnable = if content.mode & 0o100 == 0 { 0 } else { (readable & 0o444) >> 2 };
            fs::set_permissions(&staged, fs::Permissions::from_mode(readable | runnable))?;
        }
        staged.into_temp_path()
    };
    Ok(staged.persist(file)?)
}

/// `expected` is the fingerprint of the plan that a person has agreed to.
pub fn undo(
    context: &Context,
    session: SessionKey,
    turn: Option<usize>,
    expected: Option<&str>,
) -> Result<Undoing> {
    let store = &context.store;
    let case = SessionView::read(context, session)?;
    let Plan { top, steps, undoing } = plan(context, &case, turn)?;
    if expected.is_some_and(|expected| expected != undoing.fingerprint) {
        return Err(Error::Invalid(
            "the files have changed since you were asked. Nothing was changed; try again".into(),
        ));
    }
    if steps.is_empty() {
        return Ok(undoing);
    }
    let session = case.row.key;
    let _alone = store.own(LockName::Turn(case.row.key))?;
    let before = store.take_snapshot(session, &top, Occasion::BeforeUndo, context.now())?;
    // Deletions come first, since a file may stand where a folder is to be.
    let mut order: Vec<_> = steps
        .iter()
        .flat_map(|(path, steps)| steps.iter().map(move |step| (path, &step.after)))
        .collect();
    order.sort_by_key(|(_, after)| after.is_some());
    let outcome = order.into_iter().try_for_each(|(path, after)| {
        let file = Path::new(&top).join(path);
        match after {
            Some(content) => write(&file, content).map_err(Error::file("write", &file)),
            None => remove(Path::new(&top), &file).map_err(Error::file("remove", &file)),
        }
    });
    // Also after a failure, so that what was done can be undone.
    let after = store.take_snapshot(session, &top, Occasion::AfterUndo, context.now())?;
    let mut change = TreeChange {
        files: store.objects().compare(&before.id, &after.id)?,
        ..TreeChange::default()
    };
    change.files.retain(|file| steps.contains_key(&file.path));
    store.save_tree_change(after.row, &change)?;
    spans::save_totals(context, &case, after.row, &change)?;
    outcome.map(|()| undoing)
}
