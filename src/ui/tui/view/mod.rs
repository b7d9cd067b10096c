//! Draws the model. The work of a frame depends on the screen's size, not on the data's.

mod ascii;
mod bars;
mod chart;
mod layout;
mod overlays;
mod pane;
mod row;
mod table;
mod text;

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, Paragraph, Wrap};

use super::model::{Model, Shown};
use super::theme::{Ink, Theme};

/// The cursor's column, and a margin on the right.
const GUTTERS: usize = 2;
const SMALLEST: (u16, u16) = (40, 12);

/// What every part of the screen draws with.
pub struct Canvas<'a, 'frame> {
    model: &'a Model,
    theme: &'a Theme,
    frame: &'a mut Frame<'frame>,
    shown: Shown,
}

pub fn draw(model: &Model, theme: &Theme, frame: &mut Frame<'_>) -> Shown {
    let area = frame.area();
    frame.render_widget(Block::new().style(theme[Ink::Text]), area);
    if area.width < SMALLEST.0 || area.height < SMALLEST.1 {
        let words = format!("The cockpit needs {}x{}. Ctrl-c quits.", SMALLEST.0, SMALLEST.1);
        frame.render_widget(Paragraph::new(words).wrap(Wrap { trim: true }), area);
        return Shown::default();
    }
    let mut canvas = Canvas { model, theme, frame, shown: Shown::default() };
    let flash = bars::flash(&canvas, area.width.into());
    let [header, tabs, body, footer] =
        Layout::vertical([Length(1), Length(1), Fill(1), Length(flash.len().max(1) as u16)])
            .areas(area);
    bars::header(&mut canvas, header);
    bars::tabs(&mut canvas, tabs);
    for (panel, area) in layout::arrange(&canvas, body) {
        pane::draw(&mut canvas, panel, area);
    }
    if flash.is_empty() {
        bars::footer(&mut canvas, footer)
    } else {
        canvas.lines(flash, footer)
    }
    overlays::draw(&mut canvas, body);
    if theme.is_ascii {
        ascii::restrict(canvas.frame.buffer_mut());
    }
    canvas.shown
}

impl Canvas<'_, '_> {
    fn span(&self, ink: Ink, words: &str) -> Span<'static> {
        text::span(words, self.theme[ink])
    }

    fn lines(&mut self, lines: Vec<Line<'static>>, area: Rect) {
        for (line, row) in lines.into_iter().zip(area.rows()) {
            self.frame.render_widget(line, row);
        }
    }

    /// Paragraphs, each after a margin.
    fn prose(&self, ink: Ink, words: &str, columns: usize) -> Vec<Line<'static>> {
        words
            .split('\n')
            .flat_map(|line| {
                text::wrapped(
                    vec![Span::raw(" ")],
                    line,
                    columns.saturating_sub(1),
                    self.theme[ink],
                )
            })
            .collect()
    }

    /// Writes over a border, whose style must not show through.
    fn label(&mut self, spans: Vec<Span<'static>>, is_right: bool, area: Rect) {
        let line = text::clip(Line::from(spans), area.width.into());
        let width = line.width() as u16;
        let area = Rect { x: if is_right { area.right() - width } else { area.x }, width, ..area };
        self.frame
            .buffer_mut()
            .set_style(area, ratatui::style::Style::reset().patch(self.theme[Ink::Text]));
        self.frame.render_widget(line, area);
    }
}
