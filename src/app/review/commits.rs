//! Tells what came with other people's commits from what the agent wrote, when HEAD moves.
//!
//! A commit is the session's own only if HEAD's reflog shows that it was made here while one of its
//! calls ran. Names and dates say nothing: the agent commits as the user, and so does the user.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::time::Duration;

use crate::app::context::Context;
use crate::error::Result;
use crate::model::changes::content::{self, Content, File};
use crate::model::changes::{Commit, FileChange, Owner, TreeChange, TreePath, Version};
use crate::model::text::one_line;
use crate::model::text::secrets::redact;
use crate::os::git::Git;
use crate::store::{EMPTY_TREE, Head, Sides, SnapshotRow, read_raw_diff};

const LONGEST_LOOK: Duration = Duration::from_secs(10);
const MOST_MOVES: u64 = 1000;
const MOST_BRANCHES: usize = 16;

/// Two commits, between which lies somebody else's work.
type Range = (String, String);

/// Notes the session's commits in `change`, and gives other people's part of each file to them.
/// Returns a tree with the contents between the two parts, if there are any.
pub fn separate(
    context: &Context,
    start: &SnapshotRow,
    end: &SnapshotRow,
    change: &mut TreeChange,
    was_at_work: bool,
) -> Result<Option<String>> {
    let before = &start.snapshot.head;
    let after = &end.snapshot.head;
    let has_moved =
        before.commit != after.commit || after.merging.is_some() && before.merging != after.merging;
    if after.commit.is_none() || !has_moved && before.moves >= after.moves {
        return Ok(None);
    }
    let git = Git::new(Path::new(&end.top), LONGEST_LOOK);
    let mut ranges = Vec::new();
    if was_at_work {
        change.commits = own_commits(&git, after.moves.saturating_sub(before.moves), &mut ranges);
    }
    if !has_moved || change.files.is_empty() {
        return Ok(None);
    }
    let made_here = change.commits.iter().map(|commit| commit.id.clone()).collect();
    let incoming =
        foreign_ranges(context, &git, (before, after), end, made_here).and_then(|foreign| {
            let mut incoming = BTreeMap::<_, Vec<Sides>>::new();
            for (from, to) in foreign.iter().chain(&ranges) {
                let printed =
                    git.run(&["diff-tree", "-r", "-z", "--no-renames", from, to, "--"], &[])?;
                for (path, sides) in read_raw_diff(&printed) {
                    incoming.entry(path).or_default().push(sides);
                }
            }
            Ok(incoming)
        });
    let Ok(incoming) = incoming else {
        for file in
            change.files.iter_mut().filter(|file| file.owner == Owner::Agent && !file.is_named)
        {
            file.owner = Owner::Unsure;
            file.is_mixed_with_commits = true;
        }
        return Ok(None);
    };
    let kept = split(context, &git, change, &incoming)?;
    let theirs = change.files.iter().filter(|file| file.owner == Owner::Commits);
    let their_folders: HashSet<_> = theirs.flat_map(|file| file.path.parents()).collect();
    for folder in change.folders.iter_mut().filter(|folder| their_folders.contains(&folder.path)) {
        folder.owner = Owner::Commits;
    }
    Ok(kept)
}

/// Those that HEAD's latest moves made, the oldest first. One that copies another author's adds to `ranges`.
fn own_commits(git: &Git, moves: u64, ranges: &mut Vec<Range>) -> Vec<Commit> {
    let most = format!("--max-count={}", moves.min(MOST_MOVES));
    let format = "--format=%H%x00%gs%x00%ae%x00%ce%x00%s";
    let printed = git
        .run(&["log", "--walk-reflogs", "--no-show-signature", &most, format, "HEAD", "--"], &[]);
    let printed = printed.unwrap_or_default();
    let mut commits = Vec::new();
    for line in String::from_utf8_lossy(&printed).lines().rev() {
        let [id, entry, author, committer, subject] = line.split('\0').collect::<Vec<_>>()[..]
        else {
            continue;
        };
        let (action, detail) = entry.split_once(": ").unwrap_or((entry, ""));
        let is_copy = matches!(action, "cherry-pick" | "am") && detail != "fast-forward";
        let is_rebased = ["(pick)", "(reword)", "(edit)", "(squash)", "(fixup)", "(continue)"]
            .iter()
            .any(|step| action.ends_with(step));
        let is_merge = detail.starts_with("Merge made by");
        if action.starts_with("commit") || action == "revert" || is_copy || is_rebased || is_merge {
            commits.push(Commit { id: id.to_owned(), subject: one_line(&redact(subject), 160) });
        }
        if is_copy && author != committer {
            ranges.push((format!("{id}^"), id.to_owned()));
        }
    }
    commits
}

fn foreign_ranges(
    context: &Context,
    git: &Git,
    (before, after): (&Head, &Head),
    end: &SnapshotRow,
    mut own: HashSet<String>,
) -> Result<Vec<Range>> {
    let made_any = !own.is_empty();
    let mut input: String =
        after.commit.iter().chain(&after.merging).map(|id| format!("{id}\n")).collect();
    input.extend(before.commit.iter().map(|id| format!("^{id}\n")));
    let printed = git.run(&["rev-list", "--parents", "--stdin"], input.as_bytes())?;
    let printed = String::from_utf8_lossy(&printed);
    let mut new: Vec<Vec<&str>> = printed.lines().map(|line| line.split(' ').collect()).collect();
    new.retain(|commit| !own.contains(commit[0]));
    if new.is_empty() {
        return Ok(Vec::new());
    }
    let earlier =
        context.store.snapshots_of(end.session, 0)?.into_iter().filter_map(|row| row.change);
    own.extend(earlier.flat_map(|change| change.commits).map(|commit| commit.id));
    new.retain(|commit| !own.contains(commit[0]));
    let parents: HashSet<_> = new.iter().flat_map(|commit| &commit[1..]).collect();
    let tips = new.iter().map(|commit| commit[0]).filter(|id| !parents.contains(id));
    let range = |tip: &str| {
        let is_switch = !made_any && after.commit.as_deref() == Some(tip);
        let from = match &before.commit {
            Some(head) if is_switch => Some(head.clone()),
            Some(head) => git.line(&["merge-base", head, tip]).ok(),
            None => None,
        };
        (from.unwrap_or(EMPTY_TREE.into()), tip.to_owned())
    };
    Ok(tips.take(MOST_BRANCHES).map(range).collect())
}

fn id(version: &Option<Version>) -> Option<&str> {
    version.as_ref().map(|version| version.id.as_str())
}

/// Gives each file that the commits touch to them, or splits its change in two.
fn split(
    context: &Context,
    git: &Git,
    change: &mut TreeChange,
    incoming: &BTreeMap<TreePath, Vec<Sides>>,
) -> Result<Option<String>> {
    let mut mixed = Vec::new();
    for (at, file) in change.files.iter_mut().enumerate() {
        match incoming.get(&file.path).map(Vec::as_slice) {
            Some([[from, to]]) if id(from) == id(&file.before) && id(to) == id(&file.after) => {
                file.owner = Owner::Commits;
            }
            Some(sides) if file.owner == Owner::Agent => mixed.push((at, sides)),
            _ => {}
        }
    }
    let objects = context.store.objects();
    let files = mixed.iter().map(|(at, _)| &change.files[*at]);
    let ours: Vec<_> =
        files.flat_map(|file| [id(&file.before), id(&file.after)]).flatten().collect();
    let theirs: Vec<_> =
        mixed.iter().flat_map(|(_, sides)| sides.iter().flatten()).filter_map(id).collect();
    let mut ours = objects.read(&ours)?.into_iter();
    let mut theirs = git.contents(&theirs).unwrap_or_default().into_iter();
    // Modes would only get in the way of the merge.
    let plain = |bytes| Content { mode: 0, bytes };
    let mut middles = Vec::new();
    for (at, sides) in mixed {
        let file = &mut change.files[at];
        let [before, after] =
            [&file.before, &file.after].map(|it| it.as_ref().and_then(|_| ours.next()).map(plain));
        let mut middle: Option<File> = Some(before.clone());
        for sides in sides {
            let [from, to] = sides.each_ref().map(|side| match side {
                Some(_) => theirs.next().flatten().map(|bytes| Some(plain(bytes))),
                None => Some(None),
            });
            middle = from
                .zip(to)
                .zip(middle)
                .and_then(|((from, to), now)| content::merge(&from, &now, &to));
        }
        match middle {
            None => {
                file.owner = Owner::Unsure;
                file.is_mixed_with_commits = true;
            }
            Some(middle) if middle == after => file.owner = Owner::Commits,
            Some(middle) if middle == before => {}
            Some(middle) => middles.push((at, middle)),
        }
    }
    if middles.is_empty() {
        return Ok(None);
    }
    let (ids, kept) =
        objects.store(&Vec::from_iter(middles.iter().map(|(_, it)| content::bytes(it))))?;
    for ((at, middle), id) in middles.into_iter().zip(ids).rev() {
        let file = &mut change.files[at];
        let mode = file.before.as_ref().or(file.after.as_ref()).map_or(0, |version| version.mode);
        let middle = middle.map(|_| Version { mode, id });
        let theirs = FileChange { after: middle.clone(), owner: Owner::Commits, ..file.clone() };
        file.before = middle;
        change.files.insert(at, theirs);
    }
    Ok(Some(kept))
}
