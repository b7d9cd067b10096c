//! The keys of the review page, and the key that opens the user's own tools.

use super::decide::change;
use super::{Effect, cursor, go, select, show};
use crate::app::door::{MarkReview, PlanUndo, PrepareTool, SendComments, Tool, Verify};
use crate::app::review::{Mark, Paths};
use crate::ui::tui::bindings::Action;
use crate::ui::tui::model::Model;
use crate::ui::tui::overlay::{Overlay, Purpose};
use crate::ui::tui::page::Page;
use crate::ui::tui::page::review_panel::{FILES, HUNKS};
use crate::ui::tui::panel::Choice;
use crate::ui::tui::task::{Change, ReadTask, Task};

fn read(task: ReadTask) -> Option<Effect> {
    Some(Effect::Run(Task::Read(task)))
}

pub fn act(model: &mut Model, action: Action) -> Option<Effect> {
    if action == Action::NextReview {
        let next = model.next_to_review()?.session_id.clone();
        select(model, next);
        go(model, Page::Review);
        model.focus = FILES;
        return None;
    }
    let session = model.root()?.session_id.clone();
    match action {
        Action::Tick => {
            let file = model.file_in_review()?.clone();
            if !file.is_ticked {
                cursor::place(model, FILES, model.cursor(FILES)? + 1);
            }
            change(Change::Mark(MarkReview { session, mark: Mark::Tick(file) }))
        }
        Action::Comment => {
            let comment = model.line_in_review()?.clone();
            let text = comment.text.clone();
            show(
                model,
                Some(Overlay::prompt(Purpose::Comment { session_id: session, comment }, &text)),
            )
        }
        Action::Message => change(Change::SendComments(SendComments(session))),
        Action::UndoFile | Action::UndoTurn => {
            let mut plan = PlanUndo { session, turn: model.sheet()?.turn, paths: Paths::default() };
            if action == Action::UndoFile {
                let file = model.file_in_review()?;
                plan.turn = plan.turn.or(Some(1));
                plan.paths.folder = Some(file.folder.clone());
                plan.paths.typed =
                    [&file.path].into_iter().chain(&file.renamed_from).cloned().collect();
            }
            read(ReadTask::AskToUndo(plan))
        }
        Action::Check => change(Change::Verify(Verify { session, is_automatic: false })),
        Action::Merge => read(ReadTask::AskToMerge(session)),
        Action::Discard => read(ReadTask::AskToDiscard(session)),
        _ => {
            let choice = tools(model, session);
            show(model, Some(Overlay::Choice(choice)))
        }
    }
}

fn tools(model: &Model, session: String) -> Choice {
    let file = model.file_in_review();
    let first_line = || {
        let rows = &model.panels().get(HUNKS)?.rows;
        rows.iter().find_map(|row| row.target.line()?.line)
    };
    let line = model.line_in_review().and_then(|comment| comment.line).or_else(first_line);
    let open = |tool| {
        let file = file.map(|file| file.whole_path());
        Task::Read(ReadTask::Tool(PrepareTool { session: session.clone(), tool, file, line }))
    };
    let editor = file.map_or("your editor".into(), |file| format!("your editor, on {}", file.path));
    let own = model
        .commands
        .iter()
        .map(|it| (it.key, it.label().to_owned(), open(Tool::Own(it.run.clone()))));
    let mut answers: Vec<_> = own.collect();
    for answer in
        [('s', "a shell".to_owned(), open(Tool::Shell)), ('e', editor, open(Tool::Editor))]
    {
        if answers.iter().all(|(key, ..)| *key != answer.0) {
            answers.push(answer);
        }
    }
    let words = model.root().and_then(|root| root.cwd.clone()).into_iter().collect();
    Choice { title: "Open in its folder".into(), words, answers }
}
