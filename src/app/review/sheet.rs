//! A session's changes as a reviewer goes through them: a list of files, and one file's hunks at a time.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::diff::{ChangedFile, changed_files, unified};
use crate::app::context::Context;
use crate::error::Result;
use crate::model::changes::Owner;
use crate::model::changes::content::{File, Step, bytes, count, is_binary};
use crate::model::event::stable_hash;
use crate::model::text::one_line;
use crate::model::text::secrets::redact;
use crate::store::{Comment, ReviewMarks, SessionRow, Write};

/// With more pairs of a deleted and a new file, only those that are equal count as renamed.
const MOST_PAIRS_COMPARED: usize = 400;
const LONGEST_QUOTE: usize = 200;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ListedFile {
    pub folder: String,
    pub path: String,
    pub renamed_from: Option<String>,
    pub owner: Owner,
    pub added: u64,
    pub removed: u64,
    pub is_new: bool,
    pub is_deleted: bool,
    /// Only the edits that calls spelled out are known, and not their place in the file.
    pub is_in_parts: bool,
    /// A test in it was weakened, it is in conflict, or it is unsure whose change it is.
    pub is_suspect: bool,
    /// Differs once the file does.
    pub version: String,
    pub is_ticked: bool,
}

impl ListedFile {
    pub fn whole_path(&self) -> String {
        std::path::Path::new(&self.folder).join(&self.path).to_string_lossy().into_owned()
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct FileList {
    pub turn: Option<usize>,
    pub turns: usize,
    /// The suspect ones first, and other people's last.
    pub files: Vec<ListedFile>,
    pub caveats: Vec<String>,
    pub comments: Vec<Comment>,
}

fn list_entry(file: &ChangedFile) -> ListedFile {
    let counts: Vec<_> = file.steps.iter().map(count).collect();
    let hash = |side: &File| side.as_ref().map(|it| (it.mode, xxh3_64(&it.bytes)));
    let last = file.steps.last().map(|step| hash(&step.after));
    let parts = if file.is_in_parts { file.steps.len() } else { 0 };
    ListedFile {
        folder: file.key.0.clone(),
        path: file.key.1.to_string(),
        owner: file.owner,
        added: counts.iter().map(|(added, _)| added).sum(),
        removed: counts.iter().map(|(_, removed)| removed).sum(),
        is_new: file.steps.first().is_some_and(|step| step.before.is_none()),
        is_deleted: file.steps.last().is_some_and(|step| step.after.is_none()),
        is_in_parts: file.is_in_parts,
        version: format!("{:016x}", stable_hash(&[&format!("{last:?} {parts}")])),
        ..ListedFile::default()
    }
}

/// As git has it: at least half of the lines are the same.
fn is_renamed(step: &Step) -> bool {
    let old = bytes(&step.before);
    let new = bytes(&step.after);
    if old == new || is_binary(old) || is_binary(new) {
        return old == new;
    }
    let lines = |text: &[u8]| memchr::memchr_iter(b'\n', text).count() as u64;
    let (added, removed) = count(step);
    2 * (added + removed) <= lines(old) + lines(new)
}

/// Makes one file of each that was deleted and the new one that has its content. Returns their old paths.
fn join_renames(files: &mut Vec<ChangedFile>) -> HashMap<(String, Owner), String> {
    let only_step =
        |at: usize| if files[at].steps.len() == 1 { files[at].steps.first() } else { None };
    let with = |fits: fn(&Step) -> bool| {
        Vec::from_iter((0..files.len()).filter(|at| only_step(*at).is_some_and(fits)))
    };
    let deleted = with(|step| step.after.is_none() && !bytes(&step.before).is_empty());
    let created = with(|step| step.before.is_none());
    let compares_all = deleted.len() * created.len() <= MOST_PAIRS_COMPARED;
    let by_content: HashMap<_, _> =
        deleted.iter().map(|at| (xxh3_64(bytes(&files[*at].steps[0].before)), *at)).collect();
    let mut old_paths = HashMap::new();
    for new in created {
        let equal = by_content.get(&xxh3_64(bytes(&files[new].steps[0].after)));
        let others = if compares_all { &deleted[..] } else { &[] };
        for old in equal.into_iter().chain(others).copied() {
            let is_same_place =
                files[old].owner == files[new].owner && files[old].key.0 == files[new].key.0;
            // A secret's content is shown under neither name.
            let is_secret = [old, new].iter().any(|at| files[*at].key.1.is_named_as_secret());
            if files[old].steps.is_empty() || !is_same_place || is_secret {
                continue;
            }
            let step = Step {
                before: files[old].steps[0].before.clone(),
                after: files[new].steps[0].after.clone(),
            };
            if is_renamed(&step) {
                old_paths.insert(
                    (files[new].key.1.to_string(), files[new].owner),
                    files[old].key.1.to_string(),
                );
                files[new].steps = vec![step];
                files[old].steps.clear();
                break;
            }
        }
    }
    files.retain(|file| !file.steps.is_empty());
    old_paths
}

/// Moves each comment to the nearest line that reads as its quote does. Returns whether any has moved.
fn follow_lines(marks: &mut ReviewMarks, changed: &[ChangedFile]) -> bool {
    let mut has_moved = false;
    for comment in marks.comments.iter_mut().filter(|comment| !comment.is_on_removed_line) {
        let file =
            changed.iter().find(|file| !file.is_in_parts && file.key.1.to_string() == comment.path);
        let Some((step, line)) = file.and_then(|file| file.steps.last()).zip(comment.line) else {
            continue;
        };
        let text = String::from_utf8_lossy(bytes(&step.after));
        let is_it =
            |(text, _): &(&str, u32)| text.split_whitespace().eq(comment.quote.split_whitespace());
        let numbers = text.lines().zip(1..).filter(is_it).map(|(_, number)| number);
        if let Some(nearest) = numbers.min_by_key(|number| number.abs_diff(line)) {
            has_moved |= nearest != line;
            comment.line = Some(nearest);
        }
    }
    has_moved
}

/// `suspects` are paths that want a look first.
pub fn list_files(
    context: &Context,
    root: &SessionRow,
    turns_back: usize,
    suspects: &[&str],
) -> Result<FileList> {
    let choose_turn = |turns| (1..=turns).contains(&turns_back).then(|| turns + 1 - turns_back);
    let (diff, mut changed) = changed_files(context, root, &choose_turn, None)?;
    let mut old_paths = join_renames(&mut changed);
    let mut marks = context.store.review_marks(root.key)?;
    if diff.turn.is_none() && follow_lines(&mut marks, &changed) {
        // Reading must work on a disk that takes nothing.
        let _ = context.store.write(Write::Prompt, || {
            let mut stored = context.store.review_marks(root.key)?;
            follow_lines(&mut stored, &changed);
            context.store.save_review_marks(root.key, &stored)
        });
    }
    let mut files: Vec<_> = changed.iter().map(list_entry).collect();
    for file in &mut files {
        file.renamed_from = old_paths.remove(&(file.path.clone(), file.owner));
        file.is_ticked = marks.ticks.get(&file.whole_path()) == Some(&file.version);
        file.is_suspect = file.owner == Owner::Unsure || suspects.contains(&file.path.as_str());
    }
    files.sort_by_key(|file| (!file.is_suspect, file.owner != Owner::Agent));
    Ok(FileList {
        turn: diff.turn,
        turns: diff.turns,
        files,
        caveats: diff.caveats,
        comments: marks.comments,
    })
}

/// In the unified format, redacted.
pub fn hunks(
    context: &Context,
    root: &SessionRow,
    turn: Option<usize>,
    file: &ListedFile,
) -> Result<String> {
    let paths: Vec<_> = [&file.path].into_iter().chain(&file.renamed_from).cloned().collect();
    let (_, mut changed) = changed_files(context, root, &|_| turn, Some(&paths))?;
    changed.retain(|it| it.owner == file.owner && it.key.0 == file.folder);
    join_renames(&mut changed);
    let steps = changed.iter().flat_map(|it| it.steps.iter().map(|step| unified(&it.key.1, step)));
    Ok(steps.collect())
}

/// One change to a reviewer's marks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Mark {
    /// Ticks this version of a file off, or takes the tick away.
    Tick(ListedFile),
    /// It takes the place of the one on that line. With no text it only removes that.
    Comment(Comment),
    /// These have been sent.
    Sent(Vec<Comment>),
}

pub fn mark(context: &Context, root: &SessionRow, mark: &Mark) -> Result<()> {
    let store = &context.store;
    store.write(Write::Prompt, || {
        let mut marks = store.review_marks(root.key)?;
        apply(&mut marks, mark);
        store.save_review_marks(root.key, &marks)
    })
}

fn apply(marks: &mut ReviewMarks, mark: &Mark) {
    match mark {
        Mark::Tick(file) if file.is_ticked => {
            marks.ticks.remove(&file.whole_path());
        }
        Mark::Tick(file) => {
            marks.ticks.insert(file.whole_path(), file.version.clone());
        }
        Mark::Comment(comment) => {
            marks.comments.retain(|other| !is_on_same_line(other, comment));
            if !comment.text.trim().is_empty() {
                let text = redact(comment.text.trim()).into_owned();
                marks.comments.push(Comment { text, ..comment.clone() });
            }
        }
        Mark::Sent(sent) => marks.comments.retain(|comment| !sent.contains(comment)),
    }
}

pub fn is_on_same_line(a: &Comment, b: &Comment) -> bool {
    a.line == b.line
        && a.is_on_removed_line == b.is_on_removed_line
        && a.path == b.path
        && a.quote == b.quote
}

/// All of them as one message for the agent.
pub fn comments_in_words(comments: &[Comment]) -> String {
    let mut sorted = Vec::from_iter(comments);
    sorted.sort_by_key(|comment| (&comment.path, comment.line));
    let mut text = crate::model::text::request::COMMENTS_OPENING.to_owned();
    for comment in sorted {
        let line = comment.line.map(|line| format!(":{line}")).unwrap_or_default();
        let side = if comment.is_on_removed_line { " (a line that you removed)" } else { "" };
        let quote = one_line(&comment.quote, LONGEST_QUOTE);
        text += &format!("\n\n{}{line}{side}\n> {quote}\n{}", comment.path, comment.text);
    }
    text
}
