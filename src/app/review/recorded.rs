//! The edits that a session's calls spell out, for where there are no snapshots.

use std::collections::HashSet;

use super::calls::writes_of_stored;
use crate::app::context::Context;
use crate::error::Result;
use crate::model::call::edits;
use crate::model::changes::content::{Content, Step};
use crate::model::clues::Clue;
use crate::model::event::payload::CallEnd;
use crate::model::event::{Kind, Timestamp};
use crate::model::health::Family;
use crate::model::text::paths::{below, join};
use crate::sources::vocabulary;
use crate::store::EventFilter;

/// Those of calls that did not fail, each with its path from the top of the repository, and whether any
/// call may have written at all. `is_wanted` takes an event's `seq`.
pub fn edits(
    context: &Context,
    family: &Family,
    since: Option<Timestamp>,
    is_wanted: impl Fn(i64) -> bool,
) -> Result<(Vec<(String, Step)>, bool)> {
    let store = &context.store;
    let mut calls = Vec::new();
    let mut may_have_written = false;
    let mut failed = HashSet::new();
    for state in family.members() {
        let Some(row) = store.session(&state.id)? else { continue };
        let after_seq = since.map_or(Ok(0), |since| store.last_seq_before(row.key, since))?;
        store.each_event(
            row.key,
            &EventFilter { after_seq, ..EventFilter::default() },
            |envelope, _| {
                let digest = &envelope.event.digest;
                let edits = digest.kind == Some(crate::model::call::CallKind::Edit)
                    || digest.clues.contains(&Clue::Change);
                match &envelope.event.kind {
                    Kind::ToolCall(_) if edits && is_wanted(envelope.seq) => calls.push(envelope),
                    Kind::ToolCall(_) if !may_have_written && is_wanted(envelope.seq) => {
                        may_have_written = writes_of_stored(&envelope).is_some();
                    }
                    Kind::ToolResult(answer) | Kind::ToolOutcome(answer)
                        if answer.end().is_some_and(|end| end != CallEnd::Succeeded) =>
                    {
                        failed.extend(answer.tool_call_id.clone().map(|id| (state.id.clone(), id)));
                    }
                    _ => {}
                }
            },
        )?;
    }
    may_have_written |= !calls.is_empty();
    calls.sort_by_key(|call| call.ts);
    context.restore(&mut calls)?;
    let about = &family.state.about;
    let mut steps = Vec::new();
    for envelope in calls.iter().filter(|it| it.event.has_whole_input()) {
        let Some((call, arguments)) =
            envelope.event.kind.call().and_then(|call| Some((call, call.arguments.as_ref()?)))
        else {
            continue;
        };
        if call
            .tool_call_id
            .clone()
            .is_some_and(|id| failed.contains(&(envelope.event.session_id.clone(), id)))
        {
            continue;
        }
        for edit in edits::recorded(&vocabulary().describe(call.tool(), arguments), arguments) {
            let path = about.site.as_ref().map_or(edit.path.clone(), |site| {
                let whole = join(&site.real, below(&site.folder, &edit.path).unwrap_or(&edit.path));
                below(&site.top, &whole).map_or(whole.clone(), str::to_owned)
            });
            let [before, after] = [edit.old, edit.new]
                .map(|text| Some(Content { mode: 0o100_644, bytes: text.into_bytes() }));
            steps.push((path, Step { before, after }));
        }
    }
    Ok((steps, may_have_written))
}
