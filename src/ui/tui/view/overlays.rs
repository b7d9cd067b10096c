//! What is drawn over the page: the help, the palette, a question or a line to type.

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Margin, Rect};
use ratatui::text::Line;
use ratatui::widgets::{Block, BorderType, Clear};

use super::Canvas;
use super::text::{cell, clip, spread, wrapped};
use crate::model::call::questions::Asking;
use crate::model::text::escape;
use crate::ui::tui::bindings::{Action, BINDINGS, Binding};
use crate::ui::tui::overlay::{Overlay, Prompt, Purpose};
use crate::ui::tui::pages::policy::owner;
use crate::ui::tui::theme::Ink;

const WIDEST: u16 = 80;
const EDITOR_LINES: usize = 6;
const PALETTE_ROWS: usize = 10;
const LEGEND: &str = "A score is 100 less each flag's points. ~ marks an estimate, > a sum that is known to be too \
    low, ? an unknown, and ★ a run that finished and that you have not opened.\n\
    A filter takes words, and is:held, agent:codex, project:shop, branch:main, host:box, since:7d or until:2026-05-12.\n\
    sb can hold a session through its hooks, under sb run, or when it calls sb gate. Others are only watched.";

pub fn draw(canvas: &mut Canvas<'_, '_>, body: Rect) {
    let Some(overlay) = &canvas.model.overlay else { return };
    let columns = usize::from(body.width.min(WIDEST)) - 2;
    let paragraphs = |words: &[String]| -> Vec<_> {
        words.iter().flat_map(|it| canvas.prose(Ink::Text, &escape(it), columns)).collect()
    };
    match overlay {
        Overlay::Help => scrolled(canvas, "Help", help(canvas, columns), body),
        Overlay::Notice { title, words } => scrolled(canvas, title, paragraphs(words), body),
        Overlay::Choice(choice) => {
            let answers = choice
                .answers
                .iter()
                .map(|(key, label, _)| (*key, label.as_str()))
                .chain([('n', "leave it as it is")]);
            let answers: Vec<_> = answers
                .map(|(key, label)| {
                    Line::from(vec![
                        canvas.span(Ink::Key, &format!(" {key}  ")),
                        canvas.span(Ink::Text, label),
                    ])
                })
                .collect();
            let mut lines = paragraphs(&choice.words);
            lines.truncate(usize::from(body.height).saturating_sub(answers.len() + 3));
            scrolled(canvas, &choice.title, [lines, vec![Line::default()], answers].concat(), body);
        }
        Overlay::Prompt(prompt) => match &prompt.purpose {
            Purpose::Filter | Purpose::Search | Purpose::Find => {}
            Purpose::Rename { .. } => {
                let about = paragraphs(&[
                    "The name works wherever the session's id does. An empty one takes it away."
                        .into(),
                ]);
                form(canvas, "Rename", about, ("Name:", prompt), Vec::new(), body)
            }
            Purpose::Brief(_, handover) => {
                let title = format!("Brief for {}", handover.agent.as_deref().unwrap_or_default());
                let about =
                    "This session ends for good. The new one gets what is left of its budget.";
                editor(canvas, &title, paragraphs(&[about.into()]), prompt, body)
            }
            Purpose::Comment { comment, .. } => {
                let line = comment.line.map(|line| format!(":{line}")).unwrap_or_default();
                let about = paragraphs(&[comment.quote.trim().to_owned()]);
                let title = format!("{}{line}", comment.path);
                form(canvas, &title, about, ("Comment:", prompt), Vec::new(), body)
            }
            Purpose::Palette { cursor, .. } => form(
                canvas,
                "Commands",
                Vec::new(),
                (":", prompt),
                palette(canvas, prompt, *cursor, columns),
                body,
            ),
            Purpose::Message { name, about, .. } => editor(
                canvas,
                &format!("Message to {name}"),
                paragraphs(std::slice::from_ref(about)),
                prompt,
                body,
            ),
            Purpose::Answer { questions, answers, .. } => {
                let Some(asked) = questions.get(answers.len()) else { return };
                let title = format!("Question {} of {}", answers.len() + 1, questions.len());
                let (above, below) = question(canvas, asked, &prompt.text(), columns);
                form(canvas, &title, above, ("Answer:", prompt), below, body)
            }
            Purpose::Deny { request, about, .. } => form(
                canvas,
                &format!("Deny {request}"),
                paragraphs(about),
                ("Reason:", prompt),
                Vec::new(),
                body,
            ),
            Purpose::Limit { request, setting, about } => {
                let label = format!("{}:", setting.name());
                form(
                    canvas,
                    &format!("Approve {request}"),
                    paragraphs(about),
                    (&label, prompt),
                    check(canvas, prompt, columns),
                    body,
                );
            }
            Purpose::Setting { scope, setting } => {
                let title = format!("Policy for {}", owner(scope, canvas.model.host()));
                let label = format!("{}:", setting.name());
                form(
                    canvas,
                    &title,
                    paragraphs(&[setting.help().into()]),
                    (&label, prompt),
                    check(canvas, prompt, columns),
                    body,
                );
            }
        },
    }
}

/// This page's keys, then the rest. Those that would do nothing now are dim.
fn help(canvas: &Canvas<'_, '_>, columns: usize) -> Vec<Line<'static>> {
    let model = canvas.model;
    let theme = canvas.theme;
    let entry = |binding: &Binding| {
        let (key, words) = if model.unavailable(binding.action).is_none()
            && !model.keys.is_shadowed(binding.action, model.page)
        {
            (Ink::Key, Ink::Text)
        } else {
            (Ink::Dim, Ink::Dim)
        };
        let keys = Some(model.keys.keys(binding.action).join(" "))
            .filter(|keys| !keys.is_empty())
            .unwrap_or_else(|| model.keys.key(binding.action));
        wrapped(
            vec![cell(&format!("  {keys}"), (keys.len() + 3).max(20), theme[key])],
            binding.help,
            columns - 1,
            theme[words],
        )
    };
    let is_page = |it: &Binding| matches!(it.action, Action::Go(_));
    let is_here = |it: &Binding| {
        it.pages.contains(&model.page) && !model.keys.is_shadowed(it.action, model.page)
    };
    let this_page: String = BINDINGS
        .iter()
        .filter(|it| it.action == Action::Go(model.page))
        .map(|it| it.help)
        .collect();
    type Group<'a> = (&'a str, &'a dyn Fn(&Binding) -> bool);
    let groups: [Group; 3] = [
        (&this_page, &is_here),
        ("Pages", &is_page),
        ("Other keys", &|it| !is_here(it) && !is_page(it)),
    ];
    let group = |(heading, is_in): Group| {
        [
            canvas.prose(Ink::Heading, heading, columns),
            BINDINGS.iter().filter(|it| is_in(it)).flat_map(entry).collect(),
            vec![Line::default()],
        ]
        .concat()
    };
    groups.into_iter().flat_map(group).chain(canvas.prose(Ink::Dim, LEGEND, columns)).collect()
}

fn palette(
    canvas: &Canvas<'_, '_>,
    prompt: &Prompt,
    cursor: usize,
    columns: usize,
) -> Vec<Line<'static>> {
    let model = canvas.model;
    let theme = canvas.theme;
    let entry = |(at, binding): (usize, &Binding)| {
        let ink = if model.unavailable(binding.action).is_some() {
            Ink::Dim
        } else if at == cursor {
            Ink::Selected
        } else {
            Ink::Text
        };
        let left = vec![
            canvas.span(Ink::Focus, if at == cursor { "▌" } else { " " }),
            cell(&binding.name.replace('_', " "), 19, theme[ink]),
            canvas.span(Ink::Dim, binding.help),
        ];
        let key = model.keys.keys(binding.action).first().map_or("", String::as_str);
        spread(left, vec![canvas.span(Ink::Key, &format!(" {key} "))], columns)
    };
    let commands =
        prompt.commands().into_iter().enumerate().skip((cursor + 1).saturating_sub(PALETTE_ROWS));
    commands.map(entry).chain(std::iter::repeat(Line::default())).take(PALETTE_ROWS).collect()
}

/// What is wrong with the typed value, or else what it means. Always three lines, so the form keeps still.
fn check(canvas: &Canvas<'_, '_>, prompt: &Prompt, columns: usize) -> Vec<Line<'static>> {
    let model = canvas.model;
    let (ink, words) = match (prompt.value(), &prompt.purpose) {
        (Some(Err(fault)), _) if prompt.text().is_empty() => {
            (Ink::Dim, fault.replace("expected", "Type").replace(", not \"\"", "."))
        }
        (Some(Err(fault)), _) => (Ink::Bad, format!("✗ {fault}")),
        (Some(Ok(value)), Purpose::Setting { setting, .. }) => {
            let trial = if model.is_answered() {
                model.sheet().and_then(|sheet| sheet.trial.as_deref())
            } else {
                None
            };
            (
                Ink::Good,
                format!(
                    "✓ {}. {}",
                    setting.unit().show(value),
                    trial.unwrap_or("Replaying past sessions…")
                ),
            )
        }
        (Some(Ok(value)), Purpose::Limit { setting, .. }) => {
            (Ink::Good, format!("✓ {}", setting.unit().show(value)))
        }
        _ => return Vec::new(),
    };
    [Line::default()]
        .into_iter()
        .chain(canvas.prose(ink, &words, columns))
        .chain(std::iter::repeat(Line::default()))
        .take(3)
        .collect()
}

/// The question with its options, of which those that are typed stand out, and how to answer it.
fn question(
    canvas: &Canvas<'_, '_>,
    asked: &Asking,
    text: &str,
    columns: usize,
) -> (Vec<Line<'static>>, Vec<Line<'static>>) {
    let chosen = asked.numbered(text).unwrap_or_default();
    let mut lines = canvas.prose(Ink::Heading, &escape(&asked.text), columns);
    for ((label, description), number) in asked.options.iter().zip(1..) {
        let (mark, ink) =
            if chosen.contains(&label.as_str()) { ("✓", Ink::Good) } else { (" ", Ink::Text) };
        let words =
            format!("{label}{}{description}", if description.is_empty() { "" } else { ": " });
        let lead = vec![canvas.span(Ink::Key, &format!(" {mark}{number:>2}. "))];
        lines.extend(wrapped(lead, &words, columns - 1, canvas.theme[ink]));
    }
    let hint = match (asked.options.is_empty(), asked.takes_several) {
        (true, _) => "Type your answer.",
        (false, false) => "Type a number, or your own words.",
        (false, true) => "Type numbers, like 1,3, or your own words.",
    };
    (lines, canvas.prose(Ink::Dim, hint, columns))
}

fn editor(
    canvas: &mut Canvas<'_, '_>,
    title: &str,
    above: Vec<Line<'static>>,
    prompt: &Prompt,
    body: Rect,
) {
    let inner =
        frame(canvas, title, above.len() + 1 + EDITOR_LINES.max(prompt.field.lines().len()), body);
    let [top, field] = Layout::vertical([Length(above.len() as u16 + 1), Fill(1)]).areas(inner);
    canvas.lines(above, top);
    canvas.frame.render_widget(&prompt.field, field.inner(Margin::new(1, 0)));
}

fn scrolled(canvas: &mut Canvas<'_, '_>, title: &str, lines: Vec<Line<'static>>, body: Rect) {
    let inner = frame(canvas, title, lines.len(), body);
    let overflow = lines.len().saturating_sub(inner.height.into());
    let scroll = canvas.model.scroll.min(overflow);
    canvas.shown.lines = inner.height.into();
    canvas.shown.overflow = overflow;
    if scroll < overflow {
        canvas.label(
            vec![canvas.span(Ink::Dim, &format!(" ↓ {} more ", overflow - scroll))],
            true,
            Rect { y: inner.bottom(), height: 1, ..inner },
        );
    }
    canvas.lines(lines.into_iter().skip(scroll).collect(), inner);
}

fn form(
    canvas: &mut Canvas<'_, '_>,
    title: &str,
    mut above: Vec<Line<'static>>,
    (label, prompt): (&str, &Prompt),
    below: Vec<Line<'static>>,
    body: Rect,
) {
    above.extend((!above.is_empty()).then(Line::default));
    above.truncate(usize::from(body.height).saturating_sub(below.len() + 3));
    let inner = frame(canvas, title, above.len() + 1 + below.len(), body);
    let [top, field, bottom] =
        Layout::vertical([Length(above.len() as u16), Length(1), Fill(1)]).areas(inner);
    let [name, input] = Layout::horizontal([Length(label.len() as u16 + 2), Fill(1)]).areas(field);
    canvas.lines(above, top);
    canvas.lines(below, bottom);
    canvas.frame.render_widget(canvas.span(Ink::Key, &format!(" {label}")), name);
    canvas.frame.render_widget(&prompt.field, input);
}

/// Whatever was under it is no longer on screen.
fn frame(canvas: &mut Canvas<'_, '_>, title: &str, lines: usize, body: Rect) -> Rect {
    let area = body.centered(
        Length(body.width.min(WIDEST)),
        Length((lines + 2).min(body.height.into()) as u16),
    );
    let block = Block::bordered()
        .border_type(BorderType::Rounded)
        .border_style(canvas.theme[Ink::Focus])
        .style(canvas.theme[Ink::Text]);
    let inner = block.inner(area);
    // A wide character that starts beside the frame would hide its edge.
    for y in area.top()..area.bottom() {
        let beside = area.x.checked_sub(1).and_then(|x| canvas.frame.buffer_mut().cell_mut((x, y)));
        beside.filter(|cell| Line::raw(cell.symbol()).width() > 1).map(|cell| cell.set_symbol(" "));
    }
    canvas.frame.render_widget(Clear, area);
    canvas.frame.render_widget(block, area);
    let title = clip(canvas.span(Ink::Heading, &format!(" {title} ")).into(), inner.width.into());
    canvas.label(title.spans, false, Rect { y: area.y, height: 1, ..inner });
    canvas.shown.request = None;
    inner
}
