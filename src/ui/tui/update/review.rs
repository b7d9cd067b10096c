//! The keys of the review page, and the key that opens the user's own tools.

use super::decide::change;
use super::{Effect, cursor, go, read, select, show};
use crate::app::door::{MarkReview, PlanUndo, PrepareTool, SendComments, Tool, Verify};
use crate::app::remote::Address;
use crate::app::review::Mark;
use crate::ui::tui::bindings::Action;
use crate::ui::tui::model::Model;
use crate::ui::tui::overlay::{Overlay, Purpose};
use crate::ui::tui::page::Page;
use crate::ui::tui::page::review_panel::{FILES, HUNKS};
use crate::ui::tui::panel::Choice;
use crate::ui::tui::task::{Change, ReadTask, Task};

pub fn act(model: &mut Model, action: Action) -> Option<Effect> {
    if action == Action::NextReview {
        let next = model.next_to_review()?.address();
        select(model, next);
        go(model, Page::Review);
        model.focus = FILES;
        return None;
    }
    let session = model.root()?.address();
    match action {
        Action::Tick => {
            let file = model.file_in_review()?.clone();
            if !file.is_ticked {
                cursor::place(model, FILES, model.cursor(FILES)? + 1);
            }
            change(session, |session| Change::Mark(MarkReview { session, mark: Mark::Tick(file) }))
        }
        Action::Comment => {
            let comment = model.line_in_review()?.clone();
            let text = comment.text.clone();
            show(model, Some(Overlay::prompt(Purpose::Comment { session, comment }, &text)))
        }
        Action::Message => change(session, |id| Change::SendComments(SendComments(id))),
        Action::UndoFile | Action::UndoTurn => {
            let mut plan = PlanUndo { turn: model.sheet()?.turn, ..PlanUndo::default() };
            if action == Action::UndoFile {
                let file = model.file_in_review()?;
                plan.turn = plan.turn.or(Some(1));
                plan.paths.folder = Some(file.folder.clone());
                plan.paths.typed =
                    [&file.path].into_iter().chain(&file.renamed_from).cloned().collect();
            }
            read(session, |session| ReadTask::AskToUndo(PlanUndo { session, ..plan }))
        }
        Action::Check => {
            change(session, |session| Change::Verify(Verify { session, is_automatic: false }))
        }
        Action::Merge => {
            let unsent_comments = model.sheet()?.comments;
            read(session, |session| ReadTask::AskToMerge { session, unsent_comments })
        }
        Action::Discard => read(session, ReadTask::AskToDiscard),
        _ => {
            let choice = tools(model, session);
            show(model, Some(Overlay::Choice(choice)))
        }
    }
}

fn tools(model: &Model, session: Address) -> Choice {
    let file = model.file_in_review();
    let first_line = || {
        let rows = &model.panels().get(HUNKS)?.rows;
        rows.iter().find_map(|row| row.target.line()?.line)
    };
    let line = model.line_in_review().and_then(|comment| comment.line).or_else(first_line);
    let open = |tool| {
        let file = file.map(|file| file.whole_path());
        Task::read(session.clone(), |session| {
            ReadTask::Tool(PrepareTool { session, tool, file, line })
        })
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
