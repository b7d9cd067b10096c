//! Plans taking back an agent's changes to files, and keeps everybody else's. Git's own files are never touched.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::diff::{self, FileDiff};
use super::interval::Interval;
use super::rewrite::{self, Found, Rewrite, Rewrites};
use super::steps::{self, FileKey, Paths};
use super::timeline::{self, Timeline};
use super::totals;
use crate::app::context::Context;
use crate::error::{Error, Result};
use crate::model::changes::content::{self, FILE_MODE, FOLDER_MODE, LINK_MODE, Step};
use crate::model::changes::{FileChange, Owner, TreePath, Version};
use crate::model::clues::RiskKind;
use crate::model::event::{Timestamp, words};
use crate::store::{LockName, Occasion, SessionRow};

words! {
    /// What an undo takes back.
    UndoKind {
        /// The session's changes, from one turn on.
        Turns = "turns",
        /// The undo before it.
        LastUndo = "last_undo",
        /// What is left to do of an undo that was cut short.
        Unfinished = "unfinished",
    }
}

/// What an undo would do, or did.
#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Undoing {
    pub session_id: String,
    pub title: Option<String>,
    /// The working trees in which it acts.
    pub folders: Vec<String>,
    pub kind: UndoKind,
    /// None unless it takes back turns.
    pub from_turn: Option<usize>,
    /// From the files as they are to the files as they will be.
    pub files: Vec<FileDiff>,
    /// The commits, pushes and files that it leaves as they are.
    pub stays: Vec<String>,
    /// Differs once the plan does.
    pub fingerprint: String,
}

struct UndoPlan {
    rewrites: Rewrites,
    unfinished: Vec<Interval>,
    undoing: Undoing,
}

/// The spans to take back.
fn choose(
    timeline: &mut Timeline,
    turn: Option<usize>,
    paths: &Paths,
) -> Result<(UndoKind, usize, Vec<Interval>)> {
    let id = &timeline.family.state.id;
    let turns = timeline.turns;
    let Some(last) = timeline.spans.last() else {
        let usual = "it needs a git project, and hooks, `sb run` or `sb gate`";
        let why = timeline.failures.values().last().map_or(usual, String::as_str);
        return Err(Error::NotFound(format!(
            "{id} has no snapshots, so nothing can be undone: {why}"
        )));
    };
    let is_of_last_undo =
        |span: &&Interval| span.occasion.rewrites_files() && span.until == last.until;
    let last_undo: Vec<_> = timeline.spans.iter().filter(is_of_last_undo).cloned().collect();
    if last_undo.iter().any(|span| span.is_unfinished) {
        return Ok((UndoKind::Unfinished, turns, last_undo));
    }
    if last.occasion == Occasion::Undo && turn.is_none() && paths.typed.is_empty() {
        return Ok((UndoKind::LastUndo, turns, last_undo));
    }
    let first = turn.unwrap_or(turns);
    timeline.check_turn(first)?;
    if !timeline.has_snapshots_of(first) {
        if let Some(cause) = timeline.failures.get(&first) {
            return Err(Error::Invalid(format!(
                "turn {first} cannot be undone, since it has no snapshots: {cause}"
            )));
        }
        if turn.is_some_and(|turn| turn < timeline.spans[0].turn) {
            let known = timeline.spans[0].turn;
            return Err(Error::NotFound(format!(
                "turn {first} has no snapshots; there are some from turn {known} on"
            )));
        }
    }
    let start = timeline
        .spans
        .iter()
        .position(|span| span.turn >= first && !span.occasion.rewrites_files());
    let spans = timeline.spans.split_off(start.unwrap_or(timeline.spans.len()));
    Ok((UndoKind::Turns, first, spans))
}

/// Leaves in doubt each new file that may be all that is left of something older, which this undo
/// cannot bring back: a file whose removal was somebody else's, or one that no snapshot holds.
fn spare_only_copies(spans: &mut [Interval]) {
    let mut orphaned = HashSet::new();
    let mut lost_sizes = HashSet::new();
    for span in spans.iter_mut().rev().filter(|span| !span.occasion.rewrites_files()) {
        lost_sizes.extend(
            span.change.unsaved.iter().filter_map(|file| file.lost_bytes).filter(|size| *size > 0),
        );
        let is_in_doubt = |file: &&FileChange| file.after.is_none() && file.owner == Owner::Unsure;
        let doubted = span.change.files.iter().filter(is_in_doubt);
        orphaned.extend(doubted.filter_map(|file| Some(file.before.as_ref()?.id.clone())));
        let earlier: HashSet<_> =
            span.change.files.iter().filter_map(|it| Some(it.before.clone()?.id)).collect();
        let has_no_listing = span.has_git_modes();
        for file in span
            .change
            .files
            .iter_mut()
            .filter(|it| it.owner == Owner::Agent && it.before.is_none())
        {
            let Some(after) = &file.after else { continue };
            let facts = Path::new(&span.top).join(file.path.as_path()).symlink_metadata();
            let born_at = facts.as_ref().ok().and_then(|it| it.created().ok()).map(Timestamp::from);
            let is_older = born_at.is_some_and(|at| at.plus_millis(20) < span.since)
                && !earlier.contains(&after.id);
            if orphaned.contains(&after.id)
                || facts.is_ok_and(|it| lost_sizes.contains(&it.len()))
                || has_no_listing && is_older
            {
                file.owner = Owner::Unsure;
                file.may_be_only_copy = true;
            }
        }
    }
}

/// For each file, the owners whose changes are to be taken back.
fn owners_to_take(
    spans: &[Interval],
    kind: UndoKind,
    paths: &Paths,
) -> Result<BTreeMap<FileKey, BTreeSet<Owner>>> {
    let mut owners = BTreeMap::<_, BTreeSet<_>>::new();
    for span in spans {
        for file in &span.change.files {
            owners.entry((span.top.clone(), file.path.clone())).or_default().insert(file.owner);
        }
    }
    if kind == UndoKind::LastUndo {
        return Ok(owners);
    }
    if paths.typed.is_empty() {
        owners.retain(|_, owners| owners.contains(&Owner::Agent));
        return Ok(owners.into_keys().map(|key| (key, [Owner::Agent].into())).collect());
    }
    let known = Vec::from_iter(owners.keys());
    let mut taken = BTreeMap::new();
    for typed in &paths.typed {
        let named = paths.select(typed, &known);
        if named.is_empty() {
            return Err(Error::NotFound(format!(
                "no change to {typed} is on record in those turns. Nothing was changed; `sb sessions diff --stat` lists the files"
            )));
        }
        for (key, is_named_itself) in named {
            let mut chosen = owners[key].clone();
            chosen.retain(|owner| matches!(owner, Owner::Agent | Owner::Unsure));
            // What is known to be somebody else's goes only if nothing else can be meant.
            if chosen.is_empty() && is_named_itself {
                chosen.clone_from(&owners[key]);
            }
            if !chosen.is_empty() {
                taken.insert(key.clone(), chosen);
            }
        }
    }
    Ok(taken)
}

/// Gives a version of format 2 the permissions that its file has now, since git knows only whether it may be run.
fn with_present_permissions(version: &mut Version, file: &Path, path: &TreePath) {
    use std::os::unix::fs::MetadataExt;
    if version.mode == LINK_MODE {
        return;
    }
    let present =
        file.symlink_metadata().ok().filter(std::fs::Metadata::is_file).map(|it| it.mode());
    let is_runnable = version.mode & 0o100 != 0;
    let usual = if path.is_named_as_secret() { 0o600 } else { 0o644 };
    let readable = present.map_or(usual, |mode| mode & 0o666);
    version.mode = match present {
        Some(mode) if (mode & 0o100 != 0) == is_runnable => mode,
        _ if is_runnable => FILE_MODE | readable | (readable & 0o444) >> 2,
        _ => FILE_MODE | readable,
    };
}

fn plan_files(
    context: &Context,
    spans: &[Interval],
    taken: &BTreeMap<FileKey, BTreeSet<Owner>>,
) -> Result<Rewrites> {
    let mut changes = BTreeMap::<_, Vec<_>>::new();
    for span in spans {
        for file in &span.change.files {
            let key = (span.top.clone(), file.path.clone());
            if !taken.get(&key).is_some_and(|owners| owners.contains(&file.owner)) {
                continue;
            }
            let mut file = file.clone();
            if span.has_git_modes() {
                for version in file.before.iter_mut().chain(&mut file.after) {
                    with_present_permissions(
                        version,
                        &Path::new(&span.top).join(key.1.as_path()),
                        &key.1,
                    );
                }
            }
            changes.entry(key).or_default().push(file);
        }
    }
    let made = steps::load(&context.store.objects(), changes)?;
    let mut rewrites = Rewrites::new();
    let mut conflicts = Vec::new();
    for (key @ (top, path), own) in made.iter().filter(|(_, own)| !own.is_empty()) {
        let will_go = |path: &TreePath| {
            let steps = made.get(&(top.clone(), path.clone()));
            steps.and_then(|steps| steps.first()).is_some_and(|first| first.before.is_none())
        };
        let now = match rewrite::read(Path::new(top), path, will_go)? {
            Found::File(now) => now,
            // It is not there, and is not to be.
            Found::InTheWay if will_go(path) => continue,
            Found::InTheWay => {
                conflicts.push(path.to_string());
                continue;
            }
        };
        match content::take_back(own, now.clone()) {
            Some(after) if after == now => {}
            Some(after) => {
                let owner = taken[key].first().copied().unwrap_or_default();
                let files = &mut rewrites.entry(top.clone()).or_default().files;
                files.insert(path.clone(), (owner, Step { before: now, after }));
            }
            None => conflicts.push(path.to_string()),
        }
    }
    if conflicts.is_empty() {
        return Ok(rewrites);
    }
    Err(Error::Invalid(format!(
        "later edits conflict with the agent's in {}. Nothing was changed. Take back other files with --path; \
         `sb sessions restore` brings back a whole version",
        diff::some_of(conflicts)
    )))
}

/// Folders go and come back with their files. With `is_whole`, so do the agent's empty ones.
fn plan_folders(spans: &[Interval], rewrites: &mut Rewrites, is_whole: bool) {
    let mut holders = HashSet::new();
    for (top, rewrite) in rewrites.iter() {
        let parents = rewrite.files.keys().flat_map(TreePath::parents);
        holders.extend(parents.map(|folder| (top.clone(), folder)));
    }
    let mut targets = BTreeMap::new();
    for span in spans {
        for folder in &span.change.folders {
            let key = (span.top.clone(), folder.path.clone());
            let is_own = folder.owner == Owner::Agent;
            let follows_files = folder.before.is_none() || folder.after.is_none();
            if is_whole && is_own || holders.contains(&key) && follows_files {
                targets.entry(key).or_insert(folder.before.clone());
            }
        }
        if span.has_git_modes() {
            // It has no record of folders, so those that the undo empties go.
            let created = span.change.files.iter().filter(|file| file.before.is_none());
            for folder in created.flat_map(|file| file.path.parents()) {
                targets.entry((span.top.clone(), folder)).or_insert(None);
            }
        }
    }
    for ((top, path), after) in targets {
        use std::os::unix::fs::MetadataExt;
        let facts =
            Path::new(&top).join(path.as_path()).symlink_metadata().ok().filter(|it| it.is_dir());
        let before = facts.map(|it| Version { mode: it.mode() | FOLDER_MODE, id: String::new() });
        let rewrite = rewrites.entry(top.clone()).or_default();
        let will_go = |inner: &TreePath| {
            rewrite.files.get(inner).is_some_and(|(_, step)| step.after.is_none())
        };
        let stays_in_use = after.is_none()
            && matches!(
                rewrite::read(Path::new(&top), &path, will_go),
                Ok(Found::InTheWay) | Err(_)
            );
        if before != after && !stays_in_use {
            rewrite.folders.push(FileChange { path, before, after, ..FileChange::default() });
        }
    }
}

fn what_stays(
    timeline: &Timeline,
    first_turn: usize,
    spans: &[Interval],
    taken: &BTreeMap<FileKey, BTreeSet<Owner>>,
) -> Vec<String> {
    let turns: Vec<_> = spans.iter().filter(|span| !span.occasion.rewrites_files()).collect();
    let mut stays = Vec::new();
    for commit in turns.iter().flat_map(|span| &span.change.commits).take(20) {
        stays.push(format!(
            "The commit {} {} stays.",
            &commit.id[..commit.id.len().min(7)],
            commit.subject
        ));
    }
    let since = timeline.first_seqs.range(first_turn..).next().map_or(i64::MAX, |(_, seq)| *seq);
    let logged = timeline.logged_starts.get(first_turn - 1).copied().unwrap_or(since);
    for risk in timeline.family.risky_actions() {
        if risk.seq >= since.min(logged)
            && matches!(risk.kind, RiskKind::Publish | RiskKind::HistoryRewrite)
        {
            stays.push(format!("`{}` cannot be taken back.", risk.summary));
        }
    }
    stays.dedup();
    let is_left = |top: &str, file: &FileChange| {
        !taken
            .get(&(top.to_owned(), file.path.clone()))
            .is_some_and(|owners| owners.contains(&file.owner))
    };
    let others = diff::name_others(&turns, is_left);
    if !others.is_empty() {
        stays.extend(others);
        stays.push("Those changes stay. `--path` takes back one that you name.".into());
    }
    stays.extend(diff::name_unsaved(&turns));
    for (turn, cause) in timeline.failures.range(first_turn..) {
        stays.push(format!(
            "Some changes of turn {turn} are unknown, since a snapshot failed: {cause}."
        ));
    }
    stays
}

/// What is left to do of an undo that was cut short.
fn plan_rest(context: &Context, spans: &[Interval]) -> Result<Rewrites> {
    let mut rewrites = Rewrites::new();
    for span in spans {
        let mut rewrite = Rewrite::default();
        for (path, step) in rewrite::recorded_steps(context, &span.change)? {
            let found = rewrite::read(Path::new(&span.top), &path, |_| true)?;
            if matches!(found, Found::File(now) if now == step.before) {
                rewrite.files.insert(path, (Owner::Agent, step));
            }
        }
        rewrites.insert(span.top.clone(), rewrite);
    }
    Ok(rewrites)
}

fn plan(
    context: &Context,
    root: &SessionRow,
    turn: Option<usize>,
    paths: &Paths,
) -> Result<UndoPlan> {
    if timeline::is_at_work(context, &context.store.family(root)?)? {
        let id = &root.id;
        return Err(Error::Invalid(format!(
            "{id} is still working; let its turn end, or `sb sessions cancel` it"
        )));
    }
    let mut timeline = Timeline::read(context, root)?;
    let last_top = timeline.spans.last().map(|span| span.top.clone());
    let (kind, first_turn, mut spans) = choose(&mut timeline, turn, paths)?;
    let mut stays = Vec::new();
    let gone = BTreeSet::from_iter(
        spans.iter().map(|span| span.top.clone()).filter(|top| !Path::new(top).is_dir()),
    );
    spans.retain(|span| !gone.contains(&span.top));
    for top in gone {
        if spans.is_empty() {
            return Err(Error::NotFound(format!(
                "the session worked in {top}, which is no longer there; if it was moved or renamed, move it back and undo again"
            )));
        }
        stays.push(format!("{top} is gone, so nothing is undone there."));
    }
    let mut rewrites;
    if kind == UndoKind::Unfinished {
        rewrites = plan_rest(context, &spans)?;
    } else {
        spare_only_copies(&mut spans);
        let taken = owners_to_take(&spans, kind, paths)?;
        rewrites = plan_files(context, &spans, &taken)?;
        plan_folders(&spans, &mut rewrites, paths.typed.is_empty());
        rewrites.retain(|_, rewrite| !rewrite.files.is_empty() || !rewrite.folders.is_empty());
        if kind == UndoKind::Turns && paths.typed.is_empty() {
            stays.extend(what_stays(&timeline, first_turn, &spans, &taken));
        }
    }
    let about = &timeline.family.conversation().about;
    let undoing = Undoing {
        session_id: root.id.clone(),
        title: about.title.clone().or(about.first_request.clone()),
        folders: if rewrites.is_empty() {
            Vec::from_iter(last_top)
        } else {
            rewrites.keys().cloned().collect()
        },
        kind,
        from_turn: (kind == UndoKind::Turns).then_some(first_turn),
        files: diff::show_rewrites(&rewrites),
        stays,
        fingerprint: rewrite::fingerprint(&rewrites),
    };
    spans.retain(|span| kind == UndoKind::Unfinished && span.is_unfinished);
    Ok(UndoPlan { rewrites, unfinished: spans, undoing })
}

pub fn plan_undo(
    context: &Context,
    root: &SessionRow,
    turn: Option<usize>,
    paths: &Paths,
) -> Result<Undoing> {
    let _in_use = context.store.share(LockName::Snapshots)?;
    Ok(plan(context, root, turn, paths)?.undoing)
}

/// `expected` is the fingerprint of the plan that a person has agreed to.
pub fn undo(
    context: &Context,
    root: &SessionRow,
    turn: Option<usize>,
    paths: &Paths,
    expected: Option<&str>,
) -> Result<Undoing> {
    let store = &context.store;
    let _only_one = store.own(LockName::Rewrite)?;
    let _in_use = store.share(LockName::Snapshots)?;
    let UndoPlan { rewrites, unfinished, mut undoing } = plan(context, root, turn, paths)?;
    rewrite::check_agreed(&rewrite::fingerprint(&rewrites), expected)?;
    let _alone = store.own(LockName::Turn(root.key))?;
    let mut left = Vec::new();
    if undoing.kind == UndoKind::Unfinished {
        for span in unfinished {
            left.extend(rewrite::finish(context, span.row, &span.top, span.change)?);
        }
    } else {
        let occasion = if paths.typed.is_empty() { Occasion::Undo } else { Occasion::PartialUndo };
        left = rewrite::carry_out(context, root.key, occasion, rewrites)?;
    }
    if !left.is_empty() {
        undoing.files.retain(|file| !left.contains(&file.path));
        undoing
            .stays
            .push(format!("Changed meanwhile, and so left alone: {}.", diff::some_of(left)));
    }
    totals::recount(context, root)?;
    super::verdicts::look_for_changes(context, None)?;
    Ok(undoing)
}
