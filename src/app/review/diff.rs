//! What a session, or one turn of it, changed: from snapshots where there are any, else from its recorded edits.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use serde::{Deserialize, Serialize};
use similar::DiffTag;

use super::interval::Interval;
use super::recorded;
use super::rewrite::Rewrites;
use super::steps::{self, FileKey};
use super::timeline::Timeline;
use crate::app::context::Context;
use crate::error::Result;
use crate::model::call::edits::{differences, lines};
use crate::model::changes::content::{File, Step, bytes, count, git_mode, is_binary, join};
use crate::model::changes::{Fate, FileChange, Owner, TreePath, Unsaved};
use crate::model::health::State;
use crate::model::text::secrets::redact;
use crate::store::{LockName, SessionRow};

/// So many paths are named in one sentence.
const MOST_NAMED: usize = 10;
const CONTEXT_LINES: usize = 3;
const MOST_HANDOVERS: usize = 32;

#[derive(Clone, Debug, Default, Serialize, Deserialize, schemars::JsonSchema)]
pub struct FileDiff {
    /// From the top of the repository.
    pub path: String,
    /// That top. Empty if it is not known.
    #[serde(default)]
    pub folder: String,
    #[serde(default)]
    pub owner: Owner,
    pub added: u64,
    pub removed: u64,
    /// In the unified format, redacted.
    pub diff: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Diff {
    pub session_id: String,
    pub turn: Option<usize>,
    pub turns: usize,
    /// The session's own changes.
    pub files: Vec<FileDiff>,
    /// What else changed during its turns, with the owner of each.
    #[serde(default)]
    pub others: Vec<FileDiff>,
    /// Changes to files that no snapshot holds.
    #[serde(default)]
    pub unsaved: Vec<Unsaved>,
    pub may_be_incomplete: bool,
    /// What `files` lacks or may lack, in sentences.
    pub caveats: Vec<String>,
}

/// One owner's changes to one file.
pub struct ChangedFile {
    pub key: FileKey,
    pub owner: Owner,
    pub steps: Vec<Step>,
    /// Some of them are edits as a call spelled them out, and not the whole file.
    pub is_in_parts: bool,
}

pub fn unified(path: &TreePath, step: &Step) -> String {
    let mut text = format!("diff --git a/{path} b/{path}\n");
    match (&step.before, &step.after) {
        (None, Some(new)) => text += &format!("new file mode {:o}\n", git_mode(new.mode)),
        (Some(old), None) => text += &format!("deleted file mode {:o}\n", git_mode(old.mode)),
        (Some(old), Some(new)) if old.mode != new.mode => {
            text += &format!("old mode {:o}\nnew mode {:o}\n", old.mode, new.mode)
        }
        _ => {}
    }
    let name = |side, file: &File| {
        if file.is_some() { format!("{side}/{path}") } else { "/dev/null".into() }
    };
    let from = name('a', &step.before);
    let to = name('b', &step.after);
    let raw = [bytes(&step.before), bytes(&step.after)];
    if raw[0] == raw[1] {
        return text;
    }
    if raw.into_iter().any(is_binary) {
        return text + &format!("Binary files {from} and {to} differ\n");
    }
    // In such a file a value needs no known shape or name to be a secret.
    if path.is_named_as_secret() {
        return text + "The contents are not shown, since the name is that of a secret\n";
    }
    // Whole files are redacted, since a secret may reach beyond a hunk.
    let [old, new] = raw.map(|bytes| redact(&String::from_utf8_lossy(bytes)).into_owned());
    if old == new {
        return text + "Only a secret differs\n";
    }
    let old = lines(old.as_bytes());
    let new = lines(new.as_bytes());
    let _ = writeln!(text, "--- {from}\n+++ {to}");
    for hunk in similar::group_diff_ops(differences(&old, &new), CONTEXT_LINES) {
        let _ = writeln!(text, "{}", similar::udiff::UnifiedHunkHeader::new(&hunk));
        for (tag, before, after) in hunk.iter().map(similar::DiffOp::as_tag_tuple) {
            let signed = match tag {
                DiffTag::Equal => [(' ', &old[before]), (' ', &[][..])],
                _ => [('-', &old[before]), ('+', &new[after])],
            };
            for (sign, line) in signed
                .into_iter()
                .flat_map(|(sign, lines)| lines.iter().map(move |line| (sign, line)))
            {
                let end =
                    if line.ends_with(b"\n") { "" } else { "\n\\ No newline at end of file\n" };
                let _ = write!(text, "{sign}{}{end}", String::from_utf8_lossy(line));
            }
        }
    }
    text
}

fn show_file((top, path): &FileKey, owner: Owner, steps: &[Step]) -> Option<FileDiff> {
    let mut file =
        FileDiff { path: path.to_string(), folder: top.clone(), owner, ..FileDiff::default() };
    for step in steps {
        let (added, removed) = count(step);
        file.added += added;
        file.removed += removed;
        file.diff += &unified(path, step);
    }
    (!steps.is_empty()).then_some(file)
}

pub fn show_rewrites(rewrites: &Rewrites) -> Vec<FileDiff> {
    let mut files = Vec::new();
    for (top, rewrite) in rewrites {
        for (path, (owner, step)) in &rewrite.files {
            files.extend(show_file(
                &(top.clone(), path.clone()),
                *owner,
                std::slice::from_ref(step),
            ));
        }
    }
    files
}

/// `a, b and 3 more`.
pub fn some_of(paths: impl IntoIterator<Item = String>) -> String {
    let paths = Vec::from_iter(BTreeSet::from_iter(paths));
    let (named, more) = paths.split_at(paths.len().min(MOST_NAMED));
    if more.is_empty() {
        named.join(", ")
    } else {
        format!("{} and {} more", named.join(", "), more.len())
    }
}

/// A sentence for each kind of change in `spans` that is not the agent's and `is_meant`.
pub fn name_others(
    spans: &[&Interval],
    is_meant: impl Fn(&str, &FileChange) -> bool,
) -> Vec<String> {
    let mut groups = BTreeMap::<String, Vec<String>>::new();
    for span in spans {
        let rivals = some_of(span.rivals.iter().cloned());
        let unsure = if rivals.is_empty() {
            "Unsure whose change, as no call of the agent's accounts for it".to_owned()
        } else {
            format!("Unsure whose change, as {rivals} worked in the same folder at the same time")
        };
        for file in span.change.files.iter().filter(|file| is_meant(&span.top, file)) {
            let heading = match file.owner {
                Owner::Agent => continue,
                Owner::User => "Yours, changed while the agent was held".to_owned(),
                Owner::OtherSession => format!("Changed by another session, {rivals}"),
                Owner::Commits => "Came with commits that the session did not make".to_owned(),
                Owner::Unsure if file.may_be_only_copy => {
                    "Unsure whether new, as it may be the only copy of something older".to_owned()
                }
                Owner::Unsure if file.is_mixed_with_commits => {
                    "Mixed with commits by a checkout or a merge; `sb sessions restore` has what was there before".to_owned()
                }
                Owner::Unsure => unsure.clone(),
            };
            groups.entry(heading).or_default().push(file.path.to_string());
        }
        if !span.change.doubtful.is_empty() {
            groups.entry(unsure).or_default().extend(span.change.doubtful.iter().cloned());
        }
    }
    groups.into_iter().map(|(heading, paths)| format!("{heading}: {}.", some_of(paths))).collect()
}

/// A sentence for each kind of change in `spans` that no snapshot holds.
pub fn name_unsaved(spans: &[&Interval]) -> Vec<String> {
    let mut groups = BTreeMap::<_, Vec<String>>::new();
    for file in spans.iter().flat_map(|span| &span.change.unsaved) {
        groups.entry((file.fate, &file.reason)).or_default().push(file.path.clone());
    }
    let sentence = |((fate, reason), paths)| {
        let verb = match fate {
            Fate::Deleted => "Deleted",
            Fate::Created => "Created",
            _ => "Changed",
        };
        format!("{verb}, with no copy to show or undo ({reason}): {}.", some_of(paths))
    };
    let mut sentences: Vec<_> = groups.into_iter().map(sentence).collect();
    let more: u64 = spans.iter().map(|span| span.change.more_unsaved).sum();
    if more > 0 {
        sentences.push(format!("{more} more files changed with no copy."));
    }
    sentences
}

pub fn diff(context: &Context, root: &SessionRow, turn: Option<usize>) -> Result<Diff> {
    let (mut diff, changed) = changed_files(context, root, &|_| turn, None)?;
    let shown = changed.iter().filter_map(|file| show_file(&file.key, file.owner, &file.steps));
    (diff.files, diff.others) = shown.partition(|file| file.owner == Owner::Agent);
    Ok(diff)
}

/// What the sessions changed that had the job before this one. A merge brings that too.
fn inherited_files(
    context: &Context,
    heir: &State,
    is_named: &dyn Fn(&TreePath) -> bool,
) -> Result<Vec<ChangedFile>> {
    let store = &context.store;
    let mut spans = Vec::new();
    let mut heir_id = heir.id.clone();
    let mut origin = heir.about.forked_from.clone();
    for _ in 0..MOST_HANDOVERS {
        let Some(row) = origin.map(|id| store.session(&id)).transpose()?.flatten() else { break };
        let state = store.state(&row)?;
        if state.trail.handed_over_to != Some(heir_id) {
            break;
        }
        spans.splice(..0, Timeline::read(context, &row)?.spans);
        heir_id = state.id;
        origin = state.about.forked_from;
    }
    let mut changes = steps::by_file(&spans, Owner::Agent);
    changes.retain(|(_, path), _| is_named(path));
    let mut files = Vec::new();
    for (key, steps) in steps::load(&store.objects(), changes)? {
        let steps = join(steps);
        if !steps.is_empty() {
            files.push(ChangedFile { key, owner: Owner::OtherSession, steps, is_in_parts: false });
        }
    }
    Ok(files)
}

/// A diff that lacks its files, and their contents. `choose_turn` is told how many turns there are.
pub fn changed_files(
    context: &Context,
    root: &SessionRow,
    choose_turn: &dyn Fn(usize) -> Option<usize>,
    only: Option<&[String]>,
) -> Result<(Diff, Vec<ChangedFile>)> {
    let _in_use = context.store.share(LockName::Snapshots)?;
    let timeline = Timeline::read(context, root)?;
    let turns = timeline.turns;
    let turn = choose_turn(turns);
    turn.map(|turn| timeline.check_turn(turn)).transpose()?;
    let is_wanted = |number: usize| turn.is_none_or(|turn| turn == number);
    let is_named = |path: &TreePath| only.is_none_or(|paths| paths.contains(&path.to_string()));
    let mut spans = Vec::from_iter(&timeline.spans);
    spans.retain(|span| turn.is_none() || is_wanted(span.turn) && !span.occasion.rewrites_files());
    let mut own = BTreeMap::new();
    let mut others = Vec::new();
    for owner in Owner::ALL.iter().copied() {
        let mut changes = steps::by_file(spans.iter().copied(), owner);
        changes.retain(|(_, path), _| is_named(path));
        for (key, steps) in steps::load(&context.store.objects(), changes)? {
            let file = ChangedFile { key, owner, steps: join(steps), is_in_parts: false };
            match owner {
                _ if file.steps.is_empty() => {}
                Owner::Agent => _ = own.insert(file.key.clone(), file),
                _ => others.push(file),
            }
        }
    }
    spans.retain(|span| !span.occasion.rewrites_files());
    let mut inherited = Vec::new();
    if turn.is_none() {
        inherited = inherited_files(context, &timeline.family.state, &is_named)?;
    }
    let remaining =
        BTreeSet::from_iter(others.iter().map(|file| (file.key.1.to_string(), file.owner)));
    let mut caveats =
        name_others(&spans, |_, file| remaining.contains(&(file.path.to_string(), file.owner)));
    caveats.extend(name_unsaved(&spans));
    if !inherited.is_empty() {
        let paths = some_of(inherited.iter().map(|file| file.key.1.to_string()));
        caveats.push(format!("Changed before the job was handed over to this session: {paths}."));
        others.append(&mut inherited);
    }
    if let Some(worktree) = context.store.own_worktree(root.key)? {
        let outside = own.keys().filter(|(top, _)| *top != worktree.path);
        let paths = some_of(outside.map(|(top, path)| format!("{top}/{path}")));
        if !paths.is_empty() {
            caveats
                .push(format!("Outside its worktree, so no merge or discard takes it: {paths}."));
        }
    }
    let unsaved: Vec<_> = spans.iter().flat_map(|span| span.change.unsaved.clone()).collect();
    let mut may_be_incomplete = !unsaved.is_empty()
        || others.iter().any(|file| file.owner == Owner::Unsure)
        || spans.iter().any(|span| !span.change.doubtful.is_empty());

    let causes =
        timeline.failures.iter().filter(|(number, _)| is_wanted(**number)).map(|(_, cause)| cause);
    for cause in BTreeSet::from_iter(causes) {
        caveats.push(format!("A snapshot could not be taken: {cause}."));
        may_be_incomplete = true;
    }
    let unmeasured: Vec<_> =
        (1..=turns).filter(|it| is_wanted(*it) && !timeline.has_snapshots_of(*it)).collect();
    if !unmeasured.is_empty() {
        let is_unmeasured = |seq| {
            unmeasured.contains(&timeline.logged_starts.partition_point(|it| *it <= seq).max(1))
        };
        let (edits, may_have_written) =
            recorded::edits(context, &timeline.family, None, is_unmeasured)?;
        let top = timeline
            .family
            .state
            .about
            .site
            .as_ref()
            .map(|site| site.top.clone())
            .unwrap_or_default();
        for (path, step) in edits {
            let key: FileKey = (top.clone(), path.as_str().into());
            if is_named(&key.1) {
                let new = ChangedFile {
                    key: key.clone(),
                    owner: Owner::Agent,
                    steps: Vec::new(),
                    is_in_parts: true,
                };
                let file = own.entry(key).or_insert(new);
                file.is_in_parts = true;
                file.steps.push(step);
            }
        }
        // A turn that only reads needs no snapshot.
        if may_have_written || timeline.spans.is_empty() {
            let is_all = unmeasured.len() == turns || turn.is_some();
            let why =
                if is_all { "There are no snapshots" } else { "Some turns have no snapshots" };
            caveats.push(format!(
                "{why}, so this account may be incomplete: it has recorded edits, and not what shell commands did."
            ));
            may_be_incomplete = true;
        }
    }
    let session_id = root.id.clone();
    let diff =
        Diff { session_id, turn, turns, unsaved, may_be_incomplete, caveats, ..Diff::default() };
    Ok((diff, own.into_values().chain(others).collect()))
}

/// A live list asks often, and must not read the whole of a long session each time.
const CALLS_WITHIN_MS: u64 = 2 * 3_600_000;

/// The paths that a session is known to have changed, by its snapshots or by its recent calls.
pub fn paths_written(context: &Context, root: &SessionRow) -> Result<BTreeSet<String>> {
    let mut paths = BTreeSet::from_iter(super::timeline::files_changed_since(
        context,
        root,
        Default::default(),
    )?);
    let since = Some(context.now().minus_millis(CALLS_WITHIN_MS));
    let (edits, _) = recorded::edits(context, &context.store.family(root)?, since, |_| true)?;
    paths.extend(edits.into_iter().map(|(path, _)| path));
    Ok(paths)
}
