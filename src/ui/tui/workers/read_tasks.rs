//! Carries out the tasks that only read.

use crate::app::door::{
    Door, GetBrief, GetEvents, GetRequest, HandOver, ListLandmarks, ReadFile, Reopen, Reopened,
    ShowPane,
};
use crate::app::inspect::Landmark;
use crate::app::remote::Address;
use crate::error::{Error, Result};
use crate::model::event::Kind;
use crate::model::text::escape;
use crate::ui::present::Input;
use crate::ui::tui::panel::Choice;
use crate::ui::tui::task::{ReadTask, Task, Whole};
use crate::ui::tui::update::Message;

pub fn carry_out(door: &Door, task: ReadTask) -> Result<Message> {
    match task {
        ReadTask::Land { seq, page } => {
            let envelope = door
                .ask(GetEvents::Numbered(vec![seq]))?
                .0
                .pop()
                .ok_or_else(|| Error::NotFound(format!("Event {seq} is no longer stored.")))?;
            Ok(Message::Land {
                session: Address::new(door.host(), &envelope.event.session_id),
                seq,
                page: Some(page),
                note: None,
                unfolds: true,
            })
        }
        ReadTask::Jump { session_id, landmark, from, is_backwards } => {
            let seqs = door
                .ask(ListLandmarks { session: session_id.clone(), landmark: landmark.clone() })?;
            let (noun, none) = match &landmark {
                Landmark::Failure => ("Failure", "Nothing has failed in this session.".into()),
                Landmark::Prompt => ("Prompt", "This session has had no prompt.".into()),
                Landmark::Match(text) => {
                    ("Match", format!("“{text}” is not in this conversation."))
                }
            };
            let Some(last) = seqs.len().checked_sub(1) else { return Ok(Message::Done(none)) };
            let from = from.unwrap_or(i64::MAX);
            let at = match is_backwards {
                true => seqs.iter().rposition(|seq| *seq < from).unwrap_or(last),
                false => seqs.iter().position(|seq| *seq > from).unwrap_or(0),
            };
            let note = Some(format!("{noun} {} of {}.", at + 1, seqs.len()));
            Ok(Message::Land {
                session: Address::new(door.host(), &session_id),
                seq: seqs[at],
                page: None,
                note,
                unfolds: landmark != Landmark::Prompt,
            })
        }
        ReadTask::Reopen(session) => {
            Ok(match (Reopen { session, may_use_tmux: true }).through(door)? {
                Reopened::InPane(pane) => {
                    Message::Done(format!("It was open already, in pane {pane}."))
                }
                Reopened::InWindow => Message::Done("Opened it in a new tmux window.".into()),
                Reopened::ByCaller(launch) => Message::Launch(launch),
            })
        }
        ReadTask::AskToUndo(plan) => super::review::ask_to_undo(door, plan),
        ReadTask::AskToMerge { session, unsent_comments } => {
            super::review::ask_to_merge(door, session, unsent_comments)
        }
        ReadTask::AskToDiscard(session) => super::review::ask_to_discard(door, session),
        ReadTask::ChooseSuccessor(session) => choose_successor(door, session),
        ReadTask::EditBrief(handover) => {
            Ok(Message::Brief(door.host().map(str::to_owned), handover))
        }
        ReadTask::Tool(tool) => door.ask(tool).map(Message::Launch),
        ReadTask::Pager(whole) => {
            let text = text_of(door, whole)?;
            Ok(Message::Pager(
                text.lines()
                    .map(|line| line.split('\t').map(escape).collect::<Vec<_>>().join("\t") + "\n")
                    .collect(),
            ))
        }
        ReadTask::TmuxPane(_) if door.host().is_some() => Err(Error::Invalid(format!(
            "Its terminal is{}, and in no pane here.",
            crate::ui::present::on(door.host())
        ))),
        ReadTask::TmuxPane(session_id) => {
            Ok(Message::Done(format!("It is in pane {}.", door.run(ShowPane(session_id))?)))
        }
    }
}

fn choose_successor(door: &Door, session: String) -> Result<Message> {
    let made = door.ask(GetBrief(session))?;
    if let Some(obstacle) = made.obstacle {
        return Err(Error::Invalid(obstacle));
    }
    if made.agents.is_empty() {
        return Err(Error::NotFound("No agent that sb can start is on the PATH.".into()));
    }
    let answer = |(key, agent): (char, &String)| {
        let handover = HandOver {
            session: made.session_id.clone(),
            agent: Some(agent.clone()),
            brief: made.brief.clone(),
            ..HandOver::default()
        };
        (
            key,
            agent.clone(),
            Task::Read(door.host().map(str::to_owned), ReadTask::EditBrief(handover)),
        )
    };
    Ok(Message::Choice(Choice {
        title: "Hand over to which agent?".into(),
        words: vec!["You see the brief next, and can change it.".into()],
        answers: ('1'..='9').zip(&made.agents).map(answer).collect(),
    }))
}

fn text_of(door: &Door, whole: Whole) -> Result<String> {
    let input = |arguments| {
        Input::of(arguments, usize::MAX)
            .lines
            .into_iter()
            .map(|(_, line)| line + "\n")
            .collect::<String>()
    };
    match whole {
        Whole::File(path) => door.ask(ReadFile(path)),
        Whole::Request(request_id) => {
            let question = door.ask(GetRequest(request_id))?.request.question;
            let call = question
                .tool_call
                .as_ref()
                .map(|call| format!("{}\n{}", call.name, input(&call.arguments)));
            Ok(format!("{}\n\n{}", question.summary, call.unwrap_or_default()))
        }
        Whole::Events(seqs) => door.ask(GetEvents::Numbered(seqs))?.0.into_iter().try_fold(
            String::new(),
            |text, mut envelope| {
                let is_cut = !envelope.event.digest.bodies.is_empty();
                let part = match &envelope.event.kind {
                    Kind::Token(chunk) => chunk.words().unwrap_or_default().to_owned(),
                    Kind::ToolCall(call) => {
                        let lines =
                            Input::of(call.arguments.as_ref().unwrap_or_default(), usize::MAX)
                                .lines;
                        lines.into_iter().fold(format!("{}\n", call.tool()), |text, (_, line)| {
                            text + &line + "\n"
                        }) + "\n"
                    }
                    Kind::ToolResult(answer) | Kind::ToolOutcome(answer) => answer.words() + "\n",
                    _ => format!("{}\n", envelope.event.type_name()) + &envelope.event.prose(),
                };
                Ok(text
                    + &part
                    + if is_cut { "(The rest of this has not been stored yet.)\n" } else { "" })
            },
        ),
    }
}
