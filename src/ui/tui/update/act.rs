//! What each command does.

use super::{Effect, cursor, decide, flash, go, review, select, show};
use crate::app::door::Dismiss;
use crate::app::inspect::{Landmark, Sort};
use crate::app::remote;
use crate::model::text::escape;
use crate::ui::tui::bindings::Action;
use crate::ui::tui::model::{Model, PERIODS};
use crate::ui::tui::overlay::{Overlay, Purpose};
use crate::ui::tui::page::Page;
use crate::ui::tui::page::review_panel::HUNKS;
use crate::ui::tui::panel::Target;
use crate::ui::tui::task::{Change, ReadTask, Task};

fn read(task: ReadTask) -> Option<Effect> {
    Some(Effect::Run(Task::Read(task)))
}

/// The one after `current`, and after the last the first.
fn after<T: PartialEq + Clone>(all: &[T], current: Option<&T>) -> Option<T> {
    all.get(all.iter().position(|it| Some(it) == current).map_or(0, |at| (at + 1) % all.len()))
        .cloned()
}

pub fn act(model: &mut Model, action: Action) -> Option<Effect> {
    if let Some(why) = model.unavailable(action) {
        return flash(model, why, true);
    }
    let session_id = model.selected.clone().unwrap_or_default();
    let panels = model.panels().len();
    match action {
        Action::Resume if model.resumes_by_reopening() => {
            return read(ReadTask::Reopen(model.root()?.session_id.clone()));
        }
        Action::Message if model.has_comments_to_send() => return review::act(model, action),
        Action::Check | Action::Tools => return review::act(model, action),
        _ if action.own_pages().is_some() => return review::act(model, action),
        _ if action.decides() => return decide::answer(model, action),
        _ if action.steers() || matches!(action, Action::Switch | Action::Reset) => {
            return decide::steer(model, action);
        }
        Action::HandOver => {
            return read(ReadTask::ChooseSuccessor(model.root()?.session_id.clone()));
        }
        Action::Open => return open(model),
        Action::Quit => return Some(Effect::Quit),
        Action::Pager => return read(ReadTask::Pager(model.whole()?)),
        Action::GoToPane => return read(ReadTask::TmuxPane(session_id)),
        Action::PreviousPrompt if model.page == Page::Review => {
            model.turns_back = (model.turns_back + 1).min(model.sheet()?.turns)
        }
        Action::NextPrompt if model.page == Page::Review => {
            model.turns_back = model.turns_back.saturating_sub(1)
        }
        Action::NextFailure
        | Action::PreviousFailure
        | Action::NextPrompt
        | Action::PreviousPrompt
        | Action::NextMatch
        | Action::PreviousMatch => return jump(model, action),
        Action::CopyId => {
            return copy(model, &remote::typed(&model.query().request.unwrap_or(session_id)));
        }
        Action::CopyResume => return copy(model, &model.root()?.recovery.resume_command.clone()?),
        Action::NextWaiting => next_waiting(model)?,
        Action::Dismiss => {
            return decide::change(Change::Dismiss(Dismiss(model.root()?.session_id.clone())));
        }
        Action::Reopen => return read(ReadTask::Reopen(model.conversation()?.to_owned())),
        Action::Rename => {
            let root = model.root()?;
            let purpose = Purpose::Rename { session_id: root.session_id.clone() };
            return show(
                model,
                Some(Overlay::prompt(purpose, root.name.as_deref().unwrap_or_default())),
            );
        }
        Action::Fold => fold(model)?,
        Action::Period => model.period = (model.period + 1) % PERIODS.len(),
        Action::NextPane => (model.focus, model.scroll) = ((model.focus + 1) % panels, 0),
        Action::PreviousPane => {
            (model.focus, model.scroll) = ((model.focus + panels - 1) % panels, 0)
        }
        Action::Zoom => model.is_zoomed = !model.is_zoomed,
        Action::More if model.shows_more() => model.shows_more.retain(|page| *page != model.page),
        Action::More => model.shows_more.push(model.page),
        Action::Scope => {
            model.scope = after(&model.scopes(), Some(&model.scope())).map(|scope| scope.source())
        }
        Action::Sort => model.sort = after(Sort::ALL, Some(&model.sort))?,
        Action::Follow => {
            model.follow = Some(model.root()?.session_id.clone())
                .filter(|id| model.follow.as_ref() != Some(id))
        }
        Action::Filter if model.page == Page::Overview => {
            model.focus = 0;
            return show(model, Some(Overlay::prompt(Purpose::Filter, &model.filter)));
        }
        Action::Filter if model.page == Page::Chat => {
            return show(model, Some(Overlay::prompt(Purpose::Find, &model.find)));
        }
        Action::Filter | Action::Go(Page::Search) => {
            go(model, Page::Search);
            return show(model, Some(Overlay::prompt(Purpose::Search, &model.search)));
        }
        Action::Go(page) => go(model, page),
        Action::Palette => {
            let purpose =
                Purpose::Palette { cursor: 0, request_id: model.shown.request_id.clone() };
            return show(model, Some(Overlay::prompt(purpose, "")));
        }
        Action::Help => return show(model, Some(Overlay::Help)),
        Action::Back if model.is_zoomed => model.is_zoomed = false,
        Action::Back if model.page == Page::Review && model.focus != 0 => model.focus = 0,
        Action::Back if model.page == Page::Overview => {
            (model.filter, model.focus) = (String::new(), 0)
        }
        Action::Back if model.page == Page::Chat && !model.find.is_empty() => model.find.clear(),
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

fn jump(model: &Model, action: Action) -> Option<Effect> {
    let landmark = match action {
        Action::NextFailure | Action::PreviousFailure => Landmark::Failure,
        Action::NextPrompt | Action::PreviousPrompt => Landmark::Prompt,
        _ => Landmark::Match(model.find.clone()),
    };
    let is_backwards =
        matches!(action, Action::PreviousFailure | Action::PreviousPrompt | Action::PreviousMatch);
    let from = if model.page.is_stream() { model.at } else { None };
    read(ReadTask::Jump { session_id: model.selected.clone()?, landmark, from, is_backwards })
}

/// The cursor goes to the group's first row, which is there either way.
fn fold(model: &mut Model) -> Option<()> {
    let (id, is_open) = model.row()?.group?;
    let first = model.panels().get(model.focus)?.rows.iter().position(|row| row.id == id)?;
    cursor::place(model, model.focus, first);
    model.groups.insert(id, !is_open);
    Some(())
}

/// A request is shown where it can be decided. Anything else is read in the overview, or in the chat if that is open.
fn next_waiting(model: &mut Model) -> Option<()> {
    let in_need = model.in_need();
    let is_shown =
        matches!(model.page, Page::Overview | Page::Approvals) || model.request().is_none();
    let at = in_need.iter().position(|it| {
        is_shown && model.root().is_some_and(|root| root.session_id == it.session_id)
    });
    let next = in_need.get(at.map_or(0, |at| (at + 1) % in_need.len()))?;
    let request = model
        .pending()
        .map(|asked| &asked.view.request)
        .find(|it| it.session_id == next.session_id);
    match request.map(|request| request.request_id.clone()) {
        Some(request_id) => {
            if model.page != Page::Overview {
                go(model, Page::Approvals);
            }
            cursor::select_request(model, request_id);
        }
        None => {
            if model.page != Page::Chat {
                go(model, Page::Overview);
            }
            select(model, next.session_id.clone());
        }
    }
    (model.filter, model.is_zoomed, model.scroll) = (String::new(), false, 0);
    Some(())
}

fn open(model: &mut Model) -> Option<Effect> {
    let row = model.row()?.clone();
    match row.target {
        Target::Nothing => {}
        Target::Session(session_id) => {
            select(model, session_id);
            let has_changes =
                model.root().and_then(|root| root.changes).is_some_and(|it| it.files > 0);
            let page = match model.page {
                Page::Digest if has_changes => Page::Review,
                page if page.is_stream() => page,
                _ => Page::Run,
            };
            go(model, page);
        }
        Target::Group => fold(model)?,
        Target::Changed(_) => model.focus = HUNKS,
        Target::Line(_) => return act(model, Action::Comment),
        Target::Rule(..) => return decide::steer(model, Action::Open),
        Target::Event(seq) | Target::File(_, seq) | Target::Hit(_, seq) => {
            return read(ReadTask::Land { seq, page: Page::Chat });
        }
        Target::Turn(seq) => return read(ReadTask::Land { seq, page: Page::Traces }),
        Target::Fold => {
            let was_unfolded =
                model.unfolded.iter().any(|seq| *seq == row.id || row.covers.contains(seq));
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
            return show(
                model,
                Some(Overlay::prompt(Purpose::Setting { scope: model.scope(), setting }, &value)),
            );
        }
        Target::Choice(choice) => return show(model, Some(Overlay::Choice(*choice))),
    }
    None
}
