//! A call's paths on this disk, and when the record says that it ran.

use std::path::Path;

use crate::app::context::Context;
use crate::error::Result;
use crate::model::call::writes::Writes;
use crate::model::call::{CallKind, Meaning};
use crate::model::changes::{CallSpan, OpenCall, Writer};
use crate::model::event::payload::CallEnd;
use crate::model::event::{Envelope, Kind, Timestamp, ToolInput};
use crate::model::text::paths::{file_name, from_home, join};
use crate::os::repository::real_path;
use crate::sources::vocabulary;
use crate::store::SessionRow;

/// None for a call that changes no file.
pub fn writes_of(call: &ToolInput) -> Option<Writes> {
    Writes::of(&vocabulary().describe(&call.name, &call.arguments))
}

/// The same for a stored call. One whose input was not kept may have written anything.
pub fn writes_of_stored(envelope: &Envelope) -> Option<Writes> {
    let call = envelope.event.kind.call()?.input();
    if envelope.event.has_whole_input() {
        return writes_of(&call);
    }
    writes_of(&ToolInput { arguments: serde_json::Value::Null, ..call })
}

fn text(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}

/// The call with whole paths. Its `tops` are as yet the places where it works, not their trees.
pub fn locate(context: &Context, writes: &Writes, cwd: &str) -> OpenCall {
    let home = context.setup.environment.home.as_deref().and_then(Path::to_str);
    let whole = |path: &str| {
        let path = path.replacen("$HOME", "~", 1).replacen("$PWD", ".", 1);
        join(cwd, &from_home(&path, home))
    };
    // A link is deleted itself, and is written through.
    let spellings = |path: &String| {
        let path = whole(path);
        let folder = Path::new(&path).parent().map(real_path).unwrap_or_default();
        let mut both =
            vec![text(&folder.join(file_name(&path))), text(&real_path(Path::new(&path)))];
        both.dedup();
        both
    };
    let mut call = OpenCall {
        started_at: context.now(),
        is_open_ended: writes.is_open_ended,
        named: writes.named.iter().flat_map(spellings).collect(),
        at_risk: writes.at_risk.iter().flat_map(spellings).collect(),
        untracked_at_risk: writes.untracked_at_risk.iter().flat_map(spellings).collect(),
        ..OpenCall::default()
    };
    for transfer in &writes.transfers {
        let source = whole(&transfer.source);
        let mut target = whole(&transfer.target);
        // It may make the folder first.
        let is_made = writes.named.contains(&transfer.target);
        if Path::new(&target).is_dir() || is_made {
            target = join(&target, file_name(&source));
        }
        let targets = spellings(&target);
        call.named.extend(targets.clone());
        call.at_risk.extend(targets.clone());
        if transfer.is_move && Path::new(&source).exists() {
            call.moves.push((text(&real_path(Path::new(&source))), target));
        }
        if is_made {
            call.is_open_ended = true;
        }
    }
    if writes.is_open_ended {
        call.tops = writes
            .folders
            .iter()
            .map(|folder| text(&real_path(Path::new(&whole(folder)))))
            .collect();
    }
    call.tops.extend(call.named.iter().cloned());
    call
}

/// The command of an `sb run` in the working tree `top`, with what its own line puts at risk.
pub fn of_command(
    context: &Context,
    line: &str,
    cwd: &str,
    top: Option<String>,
) -> Option<OpenCall> {
    let meaning = Meaning { kind: CallKind::Shell, line: Some(line.into()), ..Meaning::default() };
    let call = locate(context, &Writes::of(&meaning)?, cwd);
    // It may run for hours, so that its line names a file is no evidence of whose a change is.
    Some(OpenCall {
        named: Vec::new(),
        writer: Writer::Command,
        tops: vec![top?],
        is_open_ended: true,
        ..call
    })
}

/// The calls and results of a session and its subagents, past one event.
pub struct Record(Vec<Envelope>);

impl Record {
    pub fn read(context: &Context, root: &SessionRow, after_seq: i64) -> Result<Self> {
        let mut events = Vec::new();
        for member in context.store.family_rows(root.clone())? {
            if member.family_seq > after_seq {
                events.extend(context.store.call_events(member.key, after_seq, context.now())?);
            }
        }
        events.sort_by_key(|event| event.seq);
        Ok(Self(events))
    }

    /// How the call with this id ended, and when. With no id, that is the first result after `start`.
    fn result(&self, id: Option<&str>, start: Timestamp) -> Option<CallSpan> {
        self.0.iter().find_map(|envelope| {
            let (Kind::ToolResult(answer) | Kind::ToolOutcome(answer)) = &envelope.event.kind
            else {
                return None;
            };
            // Some logs give whole seconds.
            let is_coarse = envelope.ts.micros() % 1_000_000 == 0;
            let end = envelope.ts.plus_millis(if is_coarse { 1000 } else { 0 });
            let is_its = id.is_none() || answer.tool_call_id.as_deref() == id;
            if !is_its || end.plus_millis(1) < start {
                return None;
            }
            let is_refused = matches!(answer.end(), Some(CallEnd::Denied | CallEnd::Blocked));
            Some(if is_refused { CallSpan::Never } else { CallSpan::Until(end) })
        })
    }

    /// None while the record shows no end of it. `reports_calls` says whether the agent ever does.
    pub fn span_of(&self, call: &OpenCall, reports_calls: bool) -> Option<CallSpan> {
        match call.writer {
            Writer::Call => self.result(call.id.as_deref(), call.started_at),
            Writer::Step if reports_calls => self.span_of_step(call.started_at),
            Writer::Step | Writer::Command => None,
        }
    }

    /// A step of an agent that reports its calls has written only if one of those could.
    fn span_of_step(&self, start: Timestamp) -> Option<CallSpan> {
        let mut span = CallSpan::Never;
        for envelope in self.0.iter().filter(|it| writes_of_stored(it).is_some()) {
            let id = envelope.event.kind.call()?.tool_call_id.as_deref();
            match (self.result(id, envelope.ts.max(start))?, span) {
                (CallSpan::Until(end), CallSpan::Until(latest)) => {
                    span = CallSpan::Until(end.max(latest))
                }
                (ended @ CallSpan::Until(_), _) => span = ended,
                _ => {}
            }
        }
        Some(span)
    }
}
