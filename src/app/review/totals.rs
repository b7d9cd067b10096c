//! A session's count of changed files and lines, and what it has changed in tests.
//!
//! An agent waits for these at each turn's end. So each file's changes are kept in short, and only
//! the files of that turn are read again, however many turns came before.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::interval::Interval;
use super::{rivals, steps, verdicts};
use crate::app::context::Context;
use crate::error::Result;
use crate::model::changes::content::{File, count, join};
use crate::model::changes::{FileChange, Owner};
use crate::model::event::payload::VerificationReport;
use crate::model::health::Changes;
use crate::model::verify::weakening::{self, TestChange};
use crate::store::{Occasion, SessionRow, Write};

/// With more, the totals are not worth an agent's wait.
const MOST_FILES: usize = 5000;
/// Of one file, where somebody else's edits lie between them.
const MOST_CHANGES: usize = 8;
/// A larger source file is generated.
const LARGEST_SOURCE: usize = 1 << 20;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Tally {
    /// By whole path.
    files: BTreeMap<String, FileTally>,
    /// The changes to files that may hold tests. The unsure ones count too, since "verified" needs evidence.
    sources: BTreeMap<String, Vec<FileChange>>,
    may_be_incomplete: bool,
    /// A snapshot failed, or there were too many files.
    is_unknown: bool,
}

#[derive(Default, Serialize, Deserialize)]
struct FileTally {
    changes: Vec<FileChange>,
    added: u64,
    removed: u64,
}

/// Adds what has been recorded since the last time.
pub fn extend(context: &Context, root: &SessionRow) -> Result<()> {
    let (through, tally) = context.store.tally(root.key)?;
    add(context, root, through, tally)
}

/// Counts from the start, as an undo calls for.
pub fn recount(context: &Context, root: &SessionRow) -> Result<()> {
    add(context, root, 0, Tally::default())
}

/// Makes `heir` answer for what `from` did to tests, and gives it the worktree. Otherwise a hand-over
/// would turn weakened work into verified work.
pub fn inherit(context: &Context, from: &SessionRow, heir: &SessionRow) -> Result<()> {
    let store = &context.store;
    let (_, tally): (_, Tally) = store.tally(from.key)?;
    store.save_tally(heir.key, 0, &Tally { sources: tally.sources, ..Tally::default() }, None)?;
    let (changes, _) = store.family(from)?.test_changes();
    store.write(Write::Prompt, || {
        store.pass_on_worktree(from.key, heir.key)?;
        if changes.is_empty() {
            return Ok(());
        }
        let test_changes = Some(serde_json::json!(changes));
        verdicts::append(
            context,
            &heir.id,
            VerificationReport { test_changes, ..Default::default() },
        )
    })
}

fn append(changes: &mut Vec<FileChange>, new: &FileChange) {
    changes.push(new.clone());
    *changes = steps::collapse(std::mem::take(changes));
    if changes.len() > MOST_CHANGES {
        changes[1].before = changes[0].before.clone();
        changes.remove(0);
    }
}

fn add(context: &Context, root: &SessionRow, mut through: i64, mut tally: Tally) -> Result<()> {
    let store = &context.store;
    let is_from_start = through == 0;
    let mut spans = Vec::new();
    for row in store.snapshots_of(root.key, through)? {
        through = row.id;
        tally.is_unknown |= row.failure.is_some();
        if row.occasion != Occasion::Restore {
            let taken_at = row.taken_at;
            spans.extend(Interval::of(row, 0, taken_at));
        }
    }
    rivals::discount(context, root, &mut spans)?;
    let mut changed = BTreeSet::new();
    let mut changed_sources = BTreeSet::new();
    for Interval { top, change, .. } in &spans {
        tally.may_be_incomplete |= !change.unsaved.is_empty() || !change.doubtful.is_empty();
        for file in
            change.files.iter().filter(|it| matches!(it.owner, Owner::Agent | Owner::Unsure))
        {
            let key = format!("{top}/{}", file.path);
            tally.may_be_incomplete |= file.owner == Owner::Unsure;
            if weakening::is_relevant(&file.path.to_string()) {
                append(tally.sources.entry(key.clone()).or_default(), file);
                changed_sources.insert(key.clone());
            }
            if file.owner == Owner::Agent && !tally.is_unknown {
                append(&mut tally.files.entry(key.clone()).or_default().changes, file);
                changed.insert(key);
            }
        }
    }
    tally.is_unknown |= tally.files.len() > MOST_FILES;
    let totals = if tally.is_unknown {
        tally.files.clear();
        None
    } else {
        Some(count_lines(context, &mut tally, &changed)?)
    };
    store.save_tally(root.key, through, &tally, totals)?;
    if !changed_sources.is_empty() || is_from_start && !spans.is_empty() {
        note_test_changes(context, root, &tally, &changed_sources)?;
    }
    Ok(())
}

fn count_lines(
    context: &Context,
    tally: &mut Tally,
    changed: &BTreeSet<String>,
) -> Result<Changes> {
    let changes = changed.iter().map(|key| (key, tally.files[key].changes.clone())).collect();
    for (key, steps) in steps::load(&context.store.objects(), changes)? {
        let steps = join(steps);
        let file = if steps.is_empty() { None } else { tally.files.get_mut(key) };
        let Some(file) = file else {
            tally.files.remove(key);
            continue;
        };
        let lines: Vec<_> = steps.iter().map(count).collect();
        file.added = lines.iter().map(|(added, _)| added).sum();
        file.removed = lines.iter().map(|(_, removed)| removed).sum();
    }
    Ok(Changes {
        files: tally.files.len() as u64,
        added: tally.files.values().map(|file| file.added).sum(),
        removed: tally.files.values().map(|file| file.removed).sum(),
        may_be_incomplete: tally.may_be_incomplete,
    })
}

fn find_test_changes<'a>(
    context: &Context,
    sources: impl Iterator<Item = (&'a String, &'a Vec<FileChange>)>,
) -> Result<Vec<TestChange>> {
    let sources = sources.filter_map(|(key, changes)| {
        Some(((changes.first()?.path.to_string(), key), changes.clone()))
    });
    let mut texts = Vec::new();
    for ((path, _), steps) in
        steps::load(&context.store.objects(), sources.take(MOST_FILES).collect())?
    {
        let steps = join(steps);
        let Some((first, last)) = steps.first().zip(steps.last()) else { continue };
        let is_large =
            |file: &File| file.as_ref().is_some_and(|it| it.bytes.len() > LARGEST_SOURCE);
        if !is_large(&first.before) && !is_large(&last.after) {
            let text = |file: &File| {
                file.as_ref().map(|it| crate::os::system::decode(&it.bytes).into_owned())
            };
            texts.push((path, text(&first.before), text(&last.after)));
        }
    }
    let files: Vec<_> = texts
        .iter()
        .map(|(path, before, after)| weakening::SourceChange {
            path,
            before: before.as_deref(),
            after: after.as_deref(),
        })
        .collect();
    Ok(weakening::find(&files))
}

fn note_test_changes(
    context: &Context,
    root: &SessionRow,
    tally: &Tally,
    changed: &BTreeSet<String>,
) -> Result<()> {
    let store = &context.store;
    let known = store.state(root)?.verdict.test_changes;
    let mut found =
        find_test_changes(context, tally.sources.iter().filter(|(key, _)| changed.contains(*key)))?;
    let mut others = known.clone().unwrap_or_default();
    let is_same_file =
        |key: &String, change: &TestChange| key.ends_with(&format!("/{}", change.path));
    others.retain(|change| {
        tally.sources.keys().any(|key| is_same_file(key, change))
            && !changed.iter().any(|key| is_same_file(key, change))
    });
    found.extend(others);
    // A test that seems to be gone may have been moved in another turn, so then all files are read.
    let may_have_moved =
        found.iter().any(|change| change.kind == weakening::TestChangeKind::Removed);
    if may_have_moved && changed.len() < tally.sources.len() {
        found = find_test_changes(context, tally.sources.iter())?;
    }
    found.sort_by_key(|change| !change.kind.weakens());
    // With no event, the edits that its calls spell out would be taken in place of these.
    let has_edits =
        || store.family(root).map(|it| it.members().iter().any(|it| !it.work.edited.is_empty()));
    let is_news = match &known {
        Some(known) => *known != found,
        None => !found.is_empty() || has_edits()?,
    };
    if !is_news {
        return Ok(());
    }
    let report = VerificationReport {
        test_changes: Some(serde_json::json!(found)),
        ..VerificationReport::default()
    };
    store.write(Write::Prompt, || verdicts::append(context, &root.id, report))
}
