//! What a session, or one turn of it, changed: from snapshots where there are any, else from its recorded edits.

use std::collections::BTreeMap;
use std::fmt::Write;

use serde::{Deserialize, Serialize};
use similar::DiffTag;

use super::files::{File, Step, bytes, count, is_binary};
use super::recorded;
use super::spans::{doubts, joined, own_change};
use super::timeline;
use crate::app::context::Context;
use crate::app::control::case::SessionView;
use crate::error::Result;
use crate::model::call::edits::{differences, lines};
use crate::model::text::secrets::redact;
use crate::store::SessionKey;

const CONTEXT_LINES: usize = 3;
#[derive(Clone, Debug, Default, Serialize, Deserialize, schemars::JsonSchema)]
pub struct FileDiff {
    /// From the top of the repository.
    pub path: String,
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
    pub files: Vec<FileDiff>,
    pub may_be_incomplete: bool,
    /// Why it may be.
    pub caveats: Vec<String>,
}

fn unified(path: &str, step: &Step) -> String {
    let mut text = format!("diff --git a/{path} b/{path}\n");
    match (&step.before, &step.after) {
        (None, Some(new)) => text += &format!("new file mode {:o}\n", new.mode),
        (Some(old), None) => text += &format!("deleted file mode {:o}\n", old.mode),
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

pub fn show(steps: &BTreeMap<String, Vec<Step>>) -> Vec<FileDiff> {
    let file = |(path, steps): (&String, &Vec<Step>)| {
        let mut file = FileDiff { path: path.clone(), ..FileDiff::default() };
        for step in steps {
            let (added, removed) = count(step);
            (file.added, file.removed) = (file.added + added, file.removed + removed);
            file.diff += &unified(path, step);
        }
        (!steps.is_empty()).then_some(file)
    };
    steps.iter().filter_map(file).collect()
}

pub fn diff(context: &Context, session: SessionKey, turn: Option<usize>) -> Result<Diff> {
    let case = SessionView::read(context, session)?;
    let mut spans = timeline::up_to_now(context, &case)?;
    let starts = timeline::turn_starts(context, &case)?;
    let turns = spans.iter().filter_map(|span| span.turn).fold(starts.len().max(1), usize::max);
    if let Some(turn) = turn.filter(|turn| !(1..=turns).contains(turn)) {
        return Err(timeline::no_such_turn(turn, turns));
    }
    spans.retain(|span| turn.is_none() || span.turn == turn);
    let mut steps = joined(context, &spans)?;
    let mut caveats = Vec::from_iter(doubts(&spans));
    let is_measured =
        |turn| spans.iter().any(|span| span.turn == Some(turn) && own_change(span).is_some());
    let unmeasured: Vec<_> =
        (1..=turns).filter(|it| turn.is_none_or(|turn| turn == *it) && !is_measured(*it)).collect();
    if !unmeasured.is_empty() {
        let is_wanted =
            |at| unmeasured.contains(&starts.partition_point(|start| *start <= at).max(1));
        for (path, step) in recorded::edits(context, &case, is_wanted)? {
            steps.entry(path).or_default().push(step);
        }
        let why = match spans.iter().find_map(|span| span.change.as_ref()?.shared_with.as_ref()) {
            Some(other) => format!("{other} worked in the same folder at the same time"),
            None if unmeasured.len() == turns || turn.is_some() => {
                "There are no snapshots".to_owned()
            }
            None => "Some turns have no snapshots".to_owned(),
        };
        caveats.push(format!(
            "{why}, so this account may be incomplete: it has recorded edits, and not what shell commands did."
        ));
    }
    Ok(Diff {
        session_id: case.row.id.clone(),
        turn,
        turns,
        files: show(&steps),
        may_be_incomplete: !caveats.is_empty(),
        caveats,
    })
}
