//! What each command does.

use super::{Effect, cursor, decide, flash, go, read, review, select, show, spending};
use crate::app::door::Scope;
use crate::app::inspect::{Landmark, Sort};
use crate::model::policy::Cap;
use crate::model::text::escape;
use crate::ui::tui::bindings::Action;
use crate::ui::tui::model::Model;
use crate::ui::tui::overlay::{Overlay, Purpose};
use crate::ui::tui::page::Page;
use crate::ui::tui::page::review_panel::HUNKS;
use crate::ui::tui::panel::Target;
use crate::ui::tui::task::{ReadTask, Task};

/// The one after `current`, and after the last the first.
fn after<T: PartialEq + Clone>(all: &[T], current: Option<&T>) -> Option<T> {
    all.get(all.iter().position(|it| Some(it) == current).map_or(0, |at| (at + 1) % all.len()))
        .cloned()
}

pub fn act(model: &mut Model, action: Action) -> Option<Effect> {
    if let Some(why) = model.unavailable(action) {
        return flash(model, why, true);
    }
    let panels = model.panels().len();
    match action {
        _ if action.takes_marks() && !model.marked_sessions().is_empty() => {
            return decide::steer_marked(model, action);
        }
        Action::Resume if model.resumes_by_reopening() => {
            return read(model.root()?.address(), ReadTask::Reopen);
        }
        Action::Message if model.has_comments_to_send() => return review::act(model, action),
        Action::Check | Action::Tools => return review::act(model, action),
        _ if action.own_pages().is_some() => return review::act(model, action),
        _ if action.decides() => return decide::answer(model, action),
        _ if action.steers() || action == Action::Dismiss => return decide::steer(model, action),
        Action::Switch | Action::Reset => return decide::change_policy(model, action),
        Action::HandOver => return read(model.root()?.address(), ReadTask::ChooseSuccessor),
        Action::Open => return open(model),
        Action::Quit => return Some(Effect::Quit),
        Action::Pager => return model.whole().map(Effect::Run),
        Action::GoToPane => return read(model.selected.clone()?, ReadTask::TmuxPane),
        Action::Mark => {
            let session = model.root()?.address();
            if !model.marked.remove(&session) {
                model.marked.insert(session);
            }
            // Past its subagents, which are marked with it.
            let rows = &model.panels()[0].rows;
            let root = model.root()?;
            let is_another = |at: &usize| matches!(&rows[*at].target, Target::Session(it) if root.member(it).is_none());
            let next = (model.cursor(0)?..rows.len()).find(is_another)?;
            cursor::place(model, 0, next);
        }
        Action::PreviousPrompt | Action::NextPrompt if model.page == Page::Spending => {
            spending::step(model, action == Action::PreviousPrompt)?
        }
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
            let address = model.query().request.or(model.selected.clone())?;
            return copy(model, &address.to_string());
        }
        Action::CopyResume => return copy(model, &model.root()?.recovery.resume_command.clone()?),
        Action::NextWaiting => next_waiting(model)?,
        Action::Reopen => return read(model.conversation()?, ReadTask::Reopen),
        Action::Rename => {
            let root = model.root()?;
            let purpose = Purpose::Rename { session: root.address() };
            return show(
                model,
                Some(Overlay::prompt(purpose, root.name.as_deref().unwrap_or_default())),
            );
        }
        Action::Fold => fold(model)?,
        Action::Period => spending::next_length(model),
        Action::NextPane => {
            model.focus = (model.focus + 1) % panels;
            model.scroll = 0;
        }
        Action::PreviousPane => {
            model.focus = (model.focus + panels - 1) % panels;
            model.scroll = 0;
        }
        Action::Zoom => model.is_zoomed = !model.is_zoomed,
        Action::More if model.shows_more() => model.shows_more.retain(|page| *page != model.page),
        Action::More => model.shows_more.push(model.page),
        Action::Scope => {
            model.scope = after(&model.scopes(), Some(&model.scope())).map(|scope| scope.source())
        }
        Action::Sort => model.sort = after(Sort::ALL, Some(&model.sort))?,
        Action::Follow => {
            model.follow =
                Some(model.root()?.address()).filter(|id| model.follow.as_ref() != Some(id))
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
        Action::Go(Page::Time) if model.page == Page::Time => go(model, Page::Traces),
        Action::Go(page) => go(model, page),
        Action::Palette => {
            let purpose = Purpose::Palette { cursor: 0, request: model.shown.request.clone() };
            return show(model, Some(Overlay::prompt(purpose, "")));
        }
        Action::Help => return show(model, Some(Overlay::Help)),
        Action::Back if model.is_zoomed => model.is_zoomed = false,
        Action::Back if model.page == Page::Review && model.focus != 0 => model.focus = 0,
        Action::Back if !model.marked_sessions().is_empty() => model.marked.clear(),
        Action::Back if model.page == Page::Spending && !model.spending_trail.is_empty() => {
            spending::back(model)
        }
        Action::Back if model.page == Page::Overview => {
            model.filter.clear();
            model.focus = 0;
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
    read(model.selected.clone()?, |session_id| ReadTask::Jump {
        session_id,
        landmark,
        from,
        is_backwards,
    })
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
    let at = in_need.iter().position(|it| is_shown && model.is_selected(it));
    let next = in_need.get(at.map_or(0, |at| (at + 1) % in_need.len()))?;
    match model.request_of(next).map(|asked| asked.view.address()) {
        Some(request) => {
            if model.page != Page::Overview {
                go(model, Page::Approvals);
            }
            cursor::select_request(model, request);
        }
        None => {
            if model.page != Page::Chat {
                go(model, Page::Overview);
            }
            select(model, next.address());
        }
    }
    model.filter = String::new();
    model.is_zoomed = false;
    model.scroll = 0;
    Some(())
}

fn open(model: &mut Model) -> Option<Effect> {
    let row = model.row()?.clone();
    let host = model.host_in_view().map(str::to_owned);
    let land = |seq, page| Some(Effect::Run(Task::Read(host, ReadTask::Land { seq, page })));
    match row.target {
        Target::Nothing => {}
        Target::Session(session) => {
            select(model, session);
            let awaits_review =
                model.root().is_some_and(|it| it.awaits_review() && !it.interactive);
            let page = match model.page {
                page if page.is_stream() => page,
                _ if awaits_review => Page::Review,
                _ => Page::Run,
            };
            go(model, page);
        }
        Target::Page(session, page) => {
            select(model, session);
            go(model, page);
        }
        Target::Period(part) => spending::open(model, part, row.id),
        Target::Group => fold(model)?,
        Target::Changed(_) => model.focus = HUNKS,
        Target::Line(_) => return act(model, Action::Comment),
        Target::Rule(..) => return decide::change_policy(model, Action::Open),
        Target::Event(seq) | Target::File(_, seq) | Target::Hit(_, seq) => {
            return land(seq, Page::Chat);
        }
        Target::Turn(seq) => return land(seq, Page::Traces),
        Target::Fold => {
            let was_unfolded =
                model.unfolded.iter().any(|seq| *seq == row.id || row.covers.contains(seq));
            model.unfolded.retain(|seq| *seq != row.id && !row.covers.contains(seq));
            model.unfolded.extend((!was_unfolded).then_some(row.id));
            model.at = Some(row.id);
            model.scroll = 0;
        }
        Target::Request(_) if model.page == Page::Approvals => model.focus = 1,
        Target::Request(request) => {
            go(model, Page::Approvals);
            cursor::select_request(model, request);
        }
        Target::Setting(setting, value) => {
            // A cap is on all sessions together, whichever is selected.
            let scope = if Cap::of(setting).is_some() { Scope::Default } else { model.scope() };
            return show(model, Some(Overlay::prompt(Purpose::Setting { scope, setting }, &value)));
        }
        Target::Choice(choice) => return show(model, Some(Overlay::Choice(*choice))),
    }
    None
}
