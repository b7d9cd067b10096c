//! Carries out the tasks that only read.

use std::io::Read;
use std::path::Path;
use std::process::Command;

use crate::app::context::Context;
use crate::app::inspect;
use crate::error::{Error, Result};
use crate::model::event::Kind;
use crate::model::text::escape;
use crate::os::process::{ProcessId, descendants};
use crate::ui::present::{Input, short_id};
use crate::ui::tui::task::{Look, Whole};
use crate::ui::tui::update::Message;

const LARGEST_PAGED_FILE: u64 = 64 << 20;

pub fn carry_out(context: &Context, look: Look) -> Result<Message> {
    match look {
        Look::Land { seq, page } => {
            let envelope = context
                .store
                .event(seq)?
                .ok_or_else(|| Error::NotFound(format!("Event {seq} is no longer stored.")))?;
            Ok(Message::Land { session_id: envelope.event.session_id, seq, page: Some(page) })
        }
        Look::Failure { session_id, from, is_backwards } => {
            let (seqs, from) =
                (inspect::failures(context, context.store.find_session(&session_id)?.key)?, from.unwrap_or(i64::MAX));
            let found = match is_backwards {
                true => seqs.iter().rfind(|seq| **seq < from).or(seqs.last()),
                false => seqs.iter().find(|seq| **seq > from).or(seqs.first()),
            };
            Ok(found.map_or(Message::Done("Nothing has failed in this session.".into()), |seq| Message::Land {
                session_id,
                seq: *seq,
                page: None,
            }))
        }
        Look::Pager(whole) => {
            let text = text_of(context, whole)?;
            Ok(Message::Pager(
                text.lines().map(|line| line.split('\t').map(escape).collect::<Vec<_>>().join("\t") + "\n").collect(),
            ))
        }
        Look::TmuxPane(session_id) => go_to_pane(context, &session_id),
    }
}

fn text_of(context: &Context, whole: Whole) -> Result<String> {
    let input =
        |arguments| Input::of(arguments, usize::MAX).lines.into_iter().map(|(_, line)| line + "\n").collect::<String>();
    match whole {
        Whole::File(path) => read_file(&path),
        Whole::Request(request_id) => {
            let question = inspect::find_request(context, &request_id)?.request.question;
            let call = question.tool_call.as_ref().map(|call| format!("{}\n{}", call.name, input(&call.arguments)));
            Ok(format!("{}\n\n{}", question.summary, call.unwrap_or_default()))
        }
        Whole::Events(seqs) => seqs.into_iter().try_fold(String::new(), |text, seq| {
            let Some(mut envelope) = inspect::whole_event(context, seq)? else { return Ok(text) };
            let is_cut = !envelope.event.digest.bodies.is_empty();
            let part = match &envelope.event.kind {
                Kind::Token(chunk) => chunk.words().unwrap_or_default().to_owned(),
                Kind::ToolCall(call) => {
                    let lines = Input::of(call.arguments.as_ref().unwrap_or_default(), usize::MAX).lines;
                    lines.into_iter().fold(format!("{}\n", call.tool()), |text, (_, line)| text + &line + "\n") + "\n"
                }
                Kind::ToolResult(answer) | Kind::ToolOutcome(answer) => answer.words() + "\n",
                _ => format!("{}\n", envelope.event.type_name()) + &envelope.event.prose(),
            };
            Ok(text + &part + if is_cut { "(The rest of this has not been stored yet.)\n" } else { "" })
        }),
    }
}

/// The path is an agent's, and may name a device or a pipe.
fn read_file(path: &Path) -> Result<String> {
    let metadata = path.metadata().map_err(Error::file("open", path))?;
    if !metadata.is_file() || metadata.len() > LARGEST_PAGED_FILE {
        return Err(Error::Invalid(format!(
            "{} is not a plain file of at most 64 MiB; open it yourself",
            path.display()
        )));
    }
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(LARGEST_PAGED_FILE).read_to_end(&mut bytes))
        .map_err(Error::file("read", path))?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

fn go_to_pane(context: &Context, session_id: &str) -> Result<Message> {
    let (store, id) = (&context.store, short_id(session_id));
    if context.setup.environment.get("TMUX").is_none() {
        return Err(Error::Invalid("This cockpit is not in tmux; run it there, beside your agents.".into()));
    }
    let sighting = store
        .state(&store.root_of(store.find_session(session_id)?)?)?
        .life
        .sighting
        .filter(|seen| seen.presence != crate::model::event::Presence::Gone);
    let process = sighting.and_then(|seen| {
        seen.process.as_deref().and_then(ProcessId::parse).or(ProcessId::of(seen.pid?.try_into().ok()?))
    });
    let pid = process
        .and_then(|process| process.find())
        .ok_or_else(|| Error::NotFound(format!("sb knows of no running process for {id}.")))?
        .id
        .pid;
    let panes = tmux(&["list-panes", "-a", "-F", "#{pane_pid} #{pane_id}"])?;
    let holds_it = |shell: u32| shell == pid || descendants(shell).iter().any(|process| process.id.pid == pid);
    let pane =
        panes.lines().filter_map(|line| line.split_once(' ')).find(|(shell, _)| shell.parse().is_ok_and(holds_it));
    let (_, pane) = pane.ok_or_else(|| Error::NotFound(format!("{id} runs in no pane of this tmux server.")))?;
    tmux(&["select-window", "-t", pane, ";", "select-pane", "-t", pane, ";", "switch-client", "-t", pane])?;
    Ok(Message::Done(format!("{id} is in pane {pane}.")))
}

fn tmux(arguments: &[&str]) -> Result<String> {
    let output = Command::new("tmux").args(arguments).output().map_err(Error::file("run", Path::new("tmux")))?;
    if !output.status.success() {
        return Err(Error::Invalid(format!("tmux: {}", String::from_utf8_lossy(&output.stderr).trim())));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
