//! The header with the counts that matter, the tabs, and the footer with the keys that work now.

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::text::{Line, Span};

use super::Canvas;
use super::text::{spread, wrapped};
use crate::app::inspect::{Allowance, Glance};
use crate::model::event::Timestamp;
use crate::model::text::figures::age;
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

/// The ink of a figure that has used this share of its limit.
fn nearness(share: f64) -> Ink {
    match share {
        1.0.. => Ink::Bad,
        0.8.. => Ink::Warn,
        _ => Ink::Dim,
    }
}

/// `claude 5h ▰▰▰▱▱ 57%`, with when it runs out if that is before its reset.
fn allowance(it: &Allowance, now: Timestamp) -> (Ink, String) {
    let used = it.quota.used_percent;
    let filled = (used / 20.0).round().clamp(0.0, 5.0) as usize;
    let gauge = "▰".repeat(filled) + &"▱".repeat(5 - filled);
    let account = it.quota.account_name().map(|name| format!(" ({name})")).unwrap_or_default();
    let mut words =
        format!("{}{account} {} {gauge} {used:.0}%", it.quota.agent, present::window(it));
    if let Some(at) = it.runs_out_at.filter(|at| *at > now) {
        words += &format!(", out in ~{}", age(at.millis_since(now)));
    }
    (nearness(used / 100.0), words)
}

/// What stands at the right of the header, the least dispensable first, and how many are worth shorter counts.
fn notes(model: &Model, glance: &Glance) -> (Vec<(Ink, String)>, usize) {
    let mut notes = Vec::new();
    if model.is_read_only {
        notes.push((Ink::Dim, "read-only".to_owned()));
    }
    if let Some(percent) = model.import_percent {
        notes.push((Ink::Live, format!("reading history {percent}%")));
    }
    let mut spending = present::spending(glance);
    let troubles = model.data.iter().flat_map(|data| &data.troubles);
    let left_out = troubles.filter(|it| !it.is_counted).map(|it| it.host.as_str());
    if let Some(without) = present::without(left_out) {
        spending[0] += &format!(" {without}");
    }
    let rate = spending.pop_if(|words| words.ends_with("/h"));
    for words in spending {
        let cap = glance.caps.iter().find(|it| words.starts_with(&present::period::cap(it)));
        notes.push((cap.map_or(Ink::Dim, |it| nearness(it.share())), words));
    }
    let essential = notes.len();
    let mut quotas: Vec<_> = glance.quotas.iter().collect();
    quotas.sort_by(|a, b| b.quota.used_percent.total_cmp(&a.quota.used_percent));
    let mut quotas = quotas.into_iter().map(|it| allowance(it, model.now));
    notes.extend(quotas.next());
    let followed =
        model.follow.as_ref().map(|it| format!("following {}", fit(short_id(&it.id), 24)));
    let others = [rate, followed, model.banner.map(str::to_owned)];
    notes.extend(others.into_iter().flatten().map(|words| (Ink::Dim, words)));
    notes.extend(quotas);
    (notes, essential)
}

/// With `is_short`, only the count of those that need a person has its words.
fn counts(canvas: &Canvas<'_, '_>, glance: &Glance, is_short: bool) -> Vec<Span<'static>> {
    let mut spans = vec![canvas.span(Ink::Heading, " sb ")];
    if !glance.enforcing {
        spans.push(canvas.span(Ink::Bad, " ▲ off: nothing is held "));
    }
    let inks = [Ink::Badge, Ink::Bad, Ink::Live, Ink::Warn, Ink::Good];
    for ((glyph, count, word), ink) in present::counts(glance).into_iter().zip(inks) {
        match count {
            0 => {}
            _ if is_short && ink != Ink::Badge => {
                spans.push(canvas.span(ink, &format!(" {glyph} {count}")))
            }
            _ => spans.push(canvas.span(ink, &format!(" {glyph} {count} {word} "))),
        }
    }
    if spans.len() == 1 {
        spans.push(canvas.span(Ink::Dim, " nothing is working"));
    }
    if let Some([first, rest @ ..]) = canvas.model.data.as_ref().map(|data| &data.troubles[..]) {
        let more =
            if rest.is_empty() { String::new() } else { format!(", and {} more", rest.len()) };
        spans.push(canvas.span(Ink::Warn, &format!(" ▲ {} {}{more} ", first.host, first.word)));
    }
    spans
}

pub fn header(canvas: &mut Canvas<'_, '_>, area: Rect) {
    let model = canvas.model;
    let Some(glance) = model.data.as_ref().map(|data| &data.overview.glance) else {
        return canvas.lines(vec![canvas.span(Ink::Heading, " sb ").into()], area);
    };
    let room = usize::from(area.width);
    let (mut notes, essential) = notes(model, glance);
    let right = |notes: &[(Ink, String)]| {
        let mut spans = Vec::new();
        for (ink, words) in notes {
            let gap = if spans.is_empty() { " " } else { "· " };
            spans.extend([canvas.span(Ink::Dim, gap), canvas.span(*ink, &format!("{words} "))]);
        }
        spans
    };
    let mut left = counts(canvas, glance, false);
    if width(&left) + width(&right(&notes[..essential])) > room {
        left = counts(canvas, glance, true);
    }
    while width(&left) + width(&right(&notes)) > room && !notes.is_empty() {
        // What is near its limit stays the longest.
        let calm = notes.iter().rposition(|(ink, _)| !matches!(ink, Ink::Warn | Ink::Bad));
        notes.remove(calm.unwrap_or(notes.len() - 1));
    }
    let line = spread(left, right(&notes), room);
    canvas.lines(vec![line], area);
}

pub fn tabs(canvas: &mut Canvas<'_, '_>, area: Rect) {
    let model = canvas.model;
    let open = model.page.tab();
    let mut main = Page::MAIN_TABS.to_vec();
    if !main.contains(&open) {
        main.push(open);
    }
    let tab = |page: Page, gap: &str, joint: &str, is_named: bool| {
        let key = model.keys.keys(Action::Go(page)).first().map_or("", String::as_str);
        let name =
            if is_named || page == open { format!("{joint}{page:?}") } else { String::new() };
        let mut spans = vec![
            canvas.span(Ink::Key, key),
            canvas.span(if page == open { Ink::Key } else { Ink::Dim }, &name),
        ];
        if page == open {
            for span in &mut spans {
                span.style = span.style.reversed();
            }
        }
        spans.insert(0, Span::raw(if page == Page::Overview { " " } else { gap }.to_owned()));
        (page, spans)
    };
    // From the roomiest: the pages, what parts two tabs, what parts a key from its name, and how many have names.
    let roomy =
        [(Page::TABS, "  ", " "), (Page::TABS, " ", " "), (&main, "  ", " "), (&main, " ", " ")];
    let roomy = roomy.map(|(pages, gap, joint)| (pages, gap, joint, pages.len()));
    let tight = (0..=main.len()).rev().map(|named| (&main[..], " ", "", named));
    let mut styles = roomy.into_iter().chain(tight).map(|(pages, gap, joint, named)| {
        Vec::from_iter(
            pages.iter().enumerate().map(|(at, page)| tab(*page, gap, joint, at < named)),
        )
    });
    let fits = |tabs: &Vec<(Page, Vec<Span>)>| {
        tabs.iter().map(|(_, spans)| width(spans)).sum::<usize>() <= area.width.into()
    };
    let Some(tabs) = styles.find(fits) else { return };
    let mut x = area.x;
    for (page, spans) in &tabs {
        canvas.shown.spots.push((Rect { x, width: width(spans) as u16, ..area }, Spot::Tab(*page)));
        x += width(spans) as u16;
    }
    canvas.lines(vec![tabs.into_iter().flat_map(|(_, spans)| spans).collect()], area);
}

pub fn flash(canvas: &Canvas<'_, '_>, columns: usize) -> Vec<Line<'static>> {
    if canvas.model.overlay.as_ref().is_some_and(|it| !matches!(it, Overlay::Choice(_))) {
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
        (Action::Open, Some(Target::Group)) | (Action::Fold, _) => {
            let is_open = model.row().and_then(|row| row.group).is_some_and(|(_, is_open)| is_open);
            if is_open { "fold" } else { "unfold" }
        }
        (Action::Open, Some(Target::Event(_) | Target::File(..))) if model.page == Page::Run => {
            "evidence"
        }
        (Action::Open, Some(Target::Page(_, Page::Review))) => "review",
        (Action::Open, Some(Target::Page(_, Page::Cost))) => "its cost",
        (Action::PreviousPrompt, _) if model.page == Page::Spending => "earlier",
        (Action::Go(Page::Time), _) if model.page == Page::Time => "traces",
        (Action::Mark, _)
            if model.root().is_some_and(|it| model.marked.contains(&it.address())) =>
        {
            "unmark"
        }
        (Action::Resume, _) if !model.marked_sessions().is_empty() => "resume",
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
            Purpose::Brief(..) => {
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
            let has_marks = !model.marked_sessions().is_empty();
            let is_usable = |it: &&Binding| {
                let is_said_twice = match it.action {
                    Action::Reopen => model.page == Page::Run && model.resumes_by_reopening(),
                    Action::Fold => model.row().is_some_and(|row| row.target == Target::Group),
                    Action::Open => model.page == Page::Review && model.line_in_review().is_some(),
                    other => model.keys.is_shadowed(other, model.page),
                };
                // While sessions are marked, the footer has only what can be done with them.
                let is_for_here = match it.action {
                    Action::Mark | Action::Palette | Action::Help | Action::Quit => {
                        it.pages.contains(&model.page)
                    }
                    action if has_marks => action.takes_marks(),
                    _ => it.pages.contains(&model.page),
                };
                is_for_here && model.unavailable(it.action).is_none() && !is_said_twice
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
