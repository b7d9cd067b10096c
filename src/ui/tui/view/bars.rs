//! The header with the counts that matter, the tabs, and the footer with the keys that work now.

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::text::{Line, Span};

use super::Canvas;
use super::text::{clip, spread, wrapped};
use crate::model::text::fit;
use crate::ui::present::{self, short_id};
use crate::ui::tui::bindings::{Action, BINDINGS, Binding};
use crate::ui::tui::model::{Model, Spot};
use crate::ui::tui::overlay::{Overlay, Purpose};
use crate::ui::tui::page::Page;
use crate::ui::tui::panel::Target;
use crate::ui::tui::theme::Ink;

const MOST_FLASH_LINES: usize = 3;

fn width(spans: &[Span<'_>]) -> usize {
    spans.iter().map(Span::width).sum()
}

pub fn header(canvas: &mut Canvas<'_, '_>, area: Rect) {
    let model = canvas.model;
    let mut left = vec![canvas.span(Ink::Heading, " sb ")];
    let Some(glance) = model.data.as_ref().map(|data| &data.overview.glance) else {
        return canvas.lines(vec![left.into()], area);
    };
    left.extend((!glance.enforcing).then(|| canvas.span(Ink::Bad, " ▲ off: nothing is held ")));
    let counts = present::counts(glance)
        .into_iter()
        .zip([Ink::Badge, Ink::Bad, Ink::Live, Ink::Warn, Ink::Good])
        .filter(|((_, count, _), _)| *count > 0);
    left.extend(
        counts.map(|((glyph, count, word), ink)| {
            canvas.span(ink, &format!(" {glyph} {count} {word} "))
        }),
    );
    if left.len() == 1 {
        left.push(canvas.span(Ink::Dim, " nothing is working"));
    }
    let troubles = model.data.as_ref().map_or(&[][..], |data| &data.troubles);
    left.extend(match troubles {
        [] => None,
        [only] => Some(canvas.span(Ink::Warn, &format!(" ▲ {} {} ", only.host, only.word))),
        [first, rest @ ..] => Some(canvas.span(
            Ink::Warn,
            &format!(" ▲ {} {}, and {} more ", first.host, first.word, rest.len()),
        )),
    });
    let modes = [
        model.is_read_only.then(|| "read-only".to_owned()),
        model.import_percent.map(|percent| format!("reading history {percent}%")),
    ];
    let notes = [
        model.follow.as_deref().map(|id| format!("following {}", fit(short_id(id), 24))),
        model.banner.map(str::to_owned),
    ];
    let mut quotas: Vec<_> = glance.quotas.iter().collect();
    quotas.sort_by(|a, b| b.quota.used_percent.total_cmp(&a.quota.used_percent));
    let mut quotas = quotas
        .into_iter()
        .map(|it| format!("{} {}", it.quota.agent, present::allowance(it, model.now)));
    let mut spending = present::spending(glance);
    if let Some(without) =
        present::without(troubles.iter().filter(|it| !it.is_counted).map(|it| it.host.as_str()))
    {
        spending[0] += &format!(" {without}");
    }
    let figures = spending.into_iter().chain(quotas.next());
    let mut notes: Vec<_> = modes
        .into_iter()
        .flatten()
        .chain(figures)
        .chain(notes.into_iter().flatten())
        .chain(quotas)
        .collect();
    let right = |notes: &[String]| canvas.span(Ink::Dim, &format!(" {} ", notes.join(" · ")));
    while width(&left) + right(&notes).width() > area.width.into() && notes.pop().is_some() {}
    let line = spread(left, vec![right(&notes)], area.width.into());
    canvas.lines(vec![line], area);
}

pub fn tabs(canvas: &mut Canvas<'_, '_>, area: Rect) {
    let model = canvas.model;
    let open = model.page.tab();
    let tab = |page: Page, gap: &str, is_named: bool| {
        let key = model.keys.keys(Action::Go(page)).first().map_or("", String::as_str);
        let is_open = page == open;
        let name = if is_named || is_open { format!(" {page:?}") } else { String::new() };
        let mut spans = vec![
            canvas.span(Ink::Key, key),
            canvas.span(if is_open { Ink::Key } else { Ink::Dim }, &name),
        ];
        if is_open {
            for span in &mut spans {
                span.style = span.style.reversed();
            }
        }
        spans.insert(0, Span::raw(gap.to_owned()));
        spans
    };
    let styles = [("  ", true), (" ", true), (" ", false)].map(|(gap, is_named)| {
        Vec::from_iter(
            Page::TABS
                .iter()
                .map(|page| tab(*page, if *page == Page::Overview { " " } else { gap }, is_named)),
        )
    });
    let Some(tabs) = styles.into_iter().find(|tabs| width(&tabs.concat()) <= area.width.into())
    else {
        return;
    };
    let mut x = area.x;
    for (page, spans) in Page::TABS.iter().copied().zip(&tabs) {
        canvas.shown.spots.push((Rect { x, width: width(spans) as u16, ..area }, Spot::Tab(page)));
        x += width(spans) as u16;
    }
    let is_about_all =
        matches!(model.page, Page::Overview | Page::Quality | Page::Search | Page::Digest);
    let session = if is_about_all { None } else { model.session() };
    let title = session.map(|it| present::task(&it.session_id, it.title.as_deref()) + " ");
    let room = usize::from(area.right() - x).saturating_sub(3);
    let title = if room >= 16 {
        title.map(|title| clip(canvas.span(Ink::Dim, &title).into(), room).spans)
    } else {
        None
    };
    canvas.lines(vec![spread(tabs.concat(), title.unwrap_or_default(), area.width.into())], area);
}

pub fn flash(canvas: &Canvas<'_, '_>, columns: usize) -> Vec<Line<'static>> {
    if canvas.model.overlay.is_some() {
        return Vec::new();
    }
    let Some(flash) = canvas.model.flash.as_ref() else {
        return Vec::new();
    };
    let (glyph, ink) = if flash.is_error { (" ! ", Ink::Warn) } else { (" ✓ ", Ink::Good) };
    let mut lines = wrapped(
        vec![canvas.span(ink, glyph)],
        crate::model::text::head(&flash.text, 2000),
        columns,
        canvas.theme[ink],
    );
    lines.truncate(MOST_FLASH_LINES);
    lines
}

/// What a key does here, where that is narrower than its usual word.
fn label(model: &Model, binding: &Binding) -> &'static str {
    match (binding.action, model.row().map(|row| &row.target)) {
        (Action::Approve, _)
            if model.request().is_some_and(|asked| !asked.questions.is_empty()) =>
        {
            "answer"
        }
        (Action::Open, Some(Target::Setting(..))) => "edit",
        (Action::Open, Some(Target::Choice(_))) => "decide",
        (Action::Open, Some(Target::Fold)) => "unfold",
        (Action::Open, Some(Target::Group)) => "fold",
        (Action::Open, Some(Target::Rule(..))) => "remove",
        (Action::Filter, _) if model.page == Page::Overview => "filter",
        (Action::PreviousPrompt, _) if model.page == Page::Review => "turn before",
        (Action::Message, _) if model.has_comments_to_send() => "send comments",
        (Action::Open, Some(Target::Changed(_))) => "lines",
        (Action::Filter, _) if model.page == Page::Chat => "find",
        (Action::Resume, _) if model.resumes_by_reopening() => "reopen",
        _ => binding.label,
    }
}

pub fn footer(canvas: &mut Canvas<'_, '_>, area: Rect) {
    let model = canvas.model;
    let hint = |key: &str, label: &str| {
        vec![
            canvas.span(Ink::Key, &format!(" {key}")),
            canvas.span(Ink::Dim, &format!(" {label} ")),
        ]
    };
    let hints = |pairs: &[(&str, &str)]| {
        Line::from_iter(pairs.iter().flat_map(|(key, label)| hint(key, label)))
    };
    let line = match &model.overlay {
        Some(Overlay::Prompt(prompt)) => match prompt.purpose {
            Purpose::Filter | Purpose::Search | Purpose::Find => {
                let keys = hints(&[
                    ("Enter", "done"),
                    (
                        "Esc",
                        if matches!(prompt.purpose, Purpose::Filter) { "clear" } else { "close" },
                    ),
                ]);
                let [slash, input, rest] =
                    Layout::horizontal([Length(3), Fill(1), Length(keys.width() as u16)])
                        .areas(area);
                canvas.frame.render_widget(canvas.span(Ink::Key, " /"), slash);
                canvas.frame.render_widget(&prompt.field, input);
                return canvas.frame.render_widget(keys, rest);
            }
            Purpose::Palette { .. } => {
                hints(&[("Enter", "run"), ("Up Down", "choose"), ("Esc", "close")])
            }
            Purpose::Deny { .. } => hints(&[("Enter", "deny"), ("Esc", "go back")]),
            Purpose::Message { .. } => {
                hints(&[("Enter", "send"), ("Ctrl-j", "new line"), ("Esc", "keep for later")])
            }
            Purpose::Brief(_) => {
                hints(&[("Enter", "hand over"), ("Ctrl-j", "new line"), ("Esc", "go back")])
            }
            Purpose::Answer { .. } => hints(&[("Enter", "answer"), ("Esc", "go back")]),
            Purpose::Limit { .. } => hints(&[("Enter", "approve"), ("Esc", "go back")]),
            Purpose::Setting { .. } | Purpose::Rename { .. } | Purpose::Comment { .. } => {
                hints(&[("Enter", "save"), ("Esc", "go back")])
            }
        },
        Some(Overlay::Choice(_)) => hints(&[("Esc", "go back")]),
        Some(_) => hints(&[
            (&format!("{} {}", model.keys.key(Action::Down), model.keys.key(Action::Up)), "scroll"),
            ("Esc", "close"),
        ]),
        None => {
            let is_usable = |it: &&Binding| {
                let is_said_twice = match it.action {
                    Action::Reopen => model.page == Page::Run && model.resumes_by_reopening(),
                    Action::Fold => model.row().is_some_and(|row| row.target == Target::Group),
                    Action::Open => model.page == Page::Review && model.line_in_review().is_some(),
                    other => model.keys.is_shadowed(other, model.page),
                };
                it.pages.contains(&model.page)
                    && model.unavailable(it.action).is_none()
                    && !is_said_twice
            };
            let (always, others): (Vec<_>, Vec<_>) = BINDINGS
                .iter()
                .filter(is_usable)
                .partition(|it| matches!(it.action, Action::Palette | Action::Help | Action::Quit));
            let labelled =
                |binding: &Binding| hint(&model.keys.key(binding.action), label(model, binding));
            let right: Vec<_> = always
                .into_iter()
                .filter(|it| area.width >= 100 || it.action != Action::Palette)
                .flat_map(labelled)
                .collect();
            let mut used = width(&right);
            let fitting = others.into_iter().map(labelled).take_while(|pair| {
                used += width(pair);
                used <= area.width.into()
            });
            spread(fitting.flatten().collect(), right, area.width.into())
        }
    };
    canvas.lines(vec![line], area);
}
