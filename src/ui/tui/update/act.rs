//! What each command does.

use super::{Effect, cursor, decide, flash, go, select, show};
use crate::model::text::escape;
use crate::ui::present::short_id;
use crate::ui::tui::bindings::Action;
use crate::ui::tui::model::{Model, Sort};
use crate::ui::tui::overlay::{Overlay, Purpose};
use crate::ui::tui::page::Page;
use crate::ui::tui::panel::Target;
use crate::ui::tui::task::{ReadTask, Task};

fn look(look: ReadTask) -> Option<Effect> {
    Some(Effect::Run(Task::Read(look)))
}

/// The one after `current`, and after the last the first.
fn after<T: PartialEq + Clone>(all: &[T], current: Option<&T>) -> Option<T> {
    all.get(all.iter().position(|it| Some(it) == current).map_or(0, |at| (at + 1) % all.len())).cloned()
}

pub fn act(model: &mut Model, action: Action) -> Option<Effect> {
    if let Some(why) = model.unavailable(action) {
        return flash(model, why, true);
    }
    let (session_id, panels) = (model.selected.clone().unwrap_or_default(), model.panels().len());
    match action {
        _ if action.decides() => return decide::answer(model, action),
        _ if action.steers() || matches!(action, Action::Switch | Action::Reset) => {
            return decide::steer(model, action);
        }
        Action::Open => return open(model),
        Action::Quit => return Some(Effect::Quit),
        Action::Pager => return look(ReadTask::Pager(model.whole()?)),
        Action::GoToPane => return look(ReadTask::TmuxPane(session_id)),
        Action::NextFailure | Action::PreviousFailure => {
            let from = model.at.filter(|_| model.page.is_stream());
            return look(ReadTask::Failure { session_id, from, is_backwards: action == Action::PreviousFailure });
        }
        Action::CopyId => return copy(model, &model.query().request.unwrap_or(session_id)),
        Action::CopyResume => return copy(model, &model.root()?.recovery.resume_command.clone()?),
        Action::NextWaiting => next_waiting(model)?,
        Action::NextPane => (model.focus, model.scroll) = ((model.focus + 1) % panels, 0),
        Action::PreviousPane => (model.focus, model.scroll) = ((model.focus + panels - 1) % panels, 0),
        Action::Zoom => model.is_zoomed = !model.is_zoomed,
        Action::More if model.shows_more() => model.shows_more.retain(|page| *page != model.page),
        Action::More => model.shows_more.push(model.page),
        Action::Scope => model.scope = after(&model.scopes(), Some(&model.scope())).map(|scope| scope.source()),
        Action::Sort => model.sort = after(Sort::ALL, Some(&model.sort))?,
        Action::Follow => {
            model.follow = Some(model.root()?.session_id.clone()).filter(|id| model.follow.as_ref() != Some(id))
        }
        Action::Filter if model.page == Page::Overview => {
            model.focus = 0;
            return show(model, Some(Overlay::prompt(Purpose::Filter, &model.filter)));
        }
        Action::Filter | Action::Go(Page::Search) => {
            go(model, Page::Search);
            return show(model, Some(Overlay::prompt(Purpose::Search, &model.search)));
        }
        Action::Go(page) => go(model, page),
        Action::Palette => {
            let purpose = Purpose::Palette { cursor: 0, request_id: model.shown.request_id.clone() };
            return show(model, Some(Overlay::prompt(purpose, "")));
        }
        Action::Help => return show(model, Some(Overlay::Help)),
        Action::Back if model.is_zoomed => model.is_zoomed = false,
        Action::Back if model.page == Page::Overview => (model.filter, model.focus) = (String::new(), 0),
        Action::Back => go(model, model.trail.last().copied().unwrap_or_default()),
        movement => cursor::step(model, movement)?,
    }
    None
}

/// What is pasted later must be what was shown, so it is escaped in the same way.
fn copy(model: &mut Model, text: &str) -> Option<Effect> {
    flash(model, format!("Sent to the terminal's clipboard: {text}"), false);
    Some(Effect::Copy(escape(text).into_owned()))
}

fn next_waiting(model: &mut Model) -> Option<()> {
    let is_on_page = matches!(model.page, Page::Overview | Page::Approvals);
    let id = |asked: &crate::ui::tui::query::Asked| asked.view.request.request_id.clone();
    let next =
        after(&Vec::from_iter(model.pending().map(id)), model.request().filter(|_| is_on_page).map(id).as_ref())?;
    if !is_on_page {
        go(model, Page::Approvals);
    }
    cursor::select_request(model, next);
    (model.filter, model.is_zoomed, model.scroll) = (String::new(), false, 0);
    Some(())
}

fn open(model: &mut Model) -> Option<Effect> {
    let row = model.row()?.clone();
    match row.target {
        Target::Nothing => {}
        Target::Session(session_id) => {
            let has_moved = model.selected.as_ref() != Some(&session_id);
            select(model, session_id.clone());
            go(model, if model.page.is_stream() { model.page } else { Page::Run });
            if has_moved {
                flash(model, format!("Now showing {}.", short_id(&session_id)), false);
            }
        }
        Target::Event(seq) | Target::File(_, seq) => return look(ReadTask::Land { seq, page: Page::Chat }),
        Target::Turn(seq) => return look(ReadTask::Land { seq, page: Page::Traces }),
        Target::Fold => {
            let was_unfolded = model.unfolded.iter().any(|seq| *seq == row.id || row.covers.contains(seq));
            model.unfolded.retain(|seq| *seq != row.id && !row.covers.contains(seq));
            model.unfolded.extend((!was_unfolded).then_some(row.id));
            (model.at, model.scroll) = (Some(row.id), 0);
        }
        Target::Request(_) if model.page == Page::Approvals => model.focus = 1,
        Target::Request(request_id) => {
            go(model, Page::Approvals);
            cursor::select_request(model, request_id);
        }
        Target::Setting(setting, value) => {
            return show(model, Some(Overlay::prompt(Purpose::Setting { scope: model.scope(), setting }, &value)));
        }
        Target::Choice(choice) => return show(model, Some(Overlay::Choice(*choice))),
    }
    None
}
