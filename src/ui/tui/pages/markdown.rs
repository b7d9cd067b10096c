//! An agent's Markdown as rows. HTML and the addresses of links are shown as the text that they are.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use unicode_width::UnicodeWidthStr;

use crate::ui::tui::panel::{Piece, Row};
use crate::ui::tui::theme::Ink;

/// Deeper lists and quotes are indented no further.
const DEEPEST: usize = 6;
const WIDEST_CELL: usize = 48;
const DEEPEST_HANG: usize = 40;

pub fn rows(markdown: &str, ink: Ink) -> Vec<Row> {
    let mut writer = Writer { inks: vec![ink], ..Writer::default() };
    let options = Options::ENABLE_TABLES | Options::ENABLE_TASKLISTS;
    for event in Parser::new_ext(markdown, options) {
        writer.take(event);
    }
    writer.end_line();
    writer.rows
}

#[derive(Default)]
struct Writer {
    rows: Vec<Row>,
    line: Vec<Piece>,
    inks: Vec<Ink>,
    /// What stands before each line: one piece for each list, quote or block of code that it is in.
    margins: Vec<Piece>,
    /// The bullet that takes the place of the last margin on the next line.
    bullet: Option<Piece>,
    /// The next number of each list that is open, or None for one with bullets.
    lists: Vec<Option<u64>>,
    /// The address of each link that is open.
    links: Vec<String>,
    table: Vec<Vec<String>>,
}

impl Writer {
    fn take(&mut self, event: Event<'_>) {
        match event {
            Event::Start(tag) => self.start(tag),
            Event::End(tag) => self.end(tag),
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => self.write(&text),
            Event::Code(text) => self.line.push(Ink::Code.of(&*text)),
            Event::SoftBreak | Event::HardBreak => self.end_line(),
            Event::TaskListMarker(is_done) => self.write(if is_done { "[x] " } else { "[ ] " }),
            Event::Rule => {
                self.start_block();
                self.line.push(Ink::Border.of("─".repeat(12)));
            }
            _ => {}
        }
    }

    fn start(&mut self, tag: Tag<'_>) {
        match tag {
            Tag::Paragraph | Tag::HtmlBlock | Tag::Table(_) => self.start_block(),
            Tag::Heading { .. } => {
                self.start_block();
                self.inks.push(Ink::Heading);
            }
            Tag::BlockQuote(_) | Tag::CodeBlock(_) => {
                self.start_block();
                self.margins.push(Ink::Border.of("│ "));
                self.inks.push(if matches!(tag, Tag::CodeBlock(_)) { Ink::Code } else { Ink::Dim });
            }
            Tag::List(first) => {
                self.end_line();
                self.lists.push(first);
            }
            Tag::Item => {
                self.end_line();
                let number = self
                    .lists
                    .last_mut()
                    .and_then(Option::as_mut)
                    .map(|next| std::mem::replace(next, *next + 1));
                let bullet = number.map_or("• ".into(), |number| format!("{number}. "));
                self.margins.push(Ink::Text.of(" ".repeat(bullet.width())));
                self.bullet = Some(Ink::Dim.of(bullet));
            }
            Tag::Strong => self.inks.push(Ink::Heading),
            Tag::Emphasis => self.inks.push(Ink::Emphasis),
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                self.links.push(dest_url.to_string())
            }
            Tag::TableHead | Tag::TableRow => self.table.push(Vec::new()),
            _ => {}
        }
    }

    fn end(&mut self, tag: TagEnd) {
        match tag {
            TagEnd::Heading(_) | TagEnd::Strong | TagEnd::Emphasis => drop(self.inks.pop()),
            TagEnd::BlockQuote(_) | TagEnd::CodeBlock => {
                self.end_line();
                self.margins.pop();
                self.inks.pop();
            }
            TagEnd::Item => {
                self.end_line();
                self.margins.pop();
            }
            TagEnd::List(_) => drop(self.lists.pop()),
            TagEnd::Link | TagEnd::Image => {
                let address = self.links.pop().unwrap_or_default();
                if self.line.last().is_none_or(|text| text.text != address) {
                    self.line.push(Ink::Dim.of(format!(" ({address})")));
                }
            }
            TagEnd::TableCell => {
                let cell = self.line.drain(..).map(|piece| piece.text).collect();
                if let Some(row) = self.table.last_mut() {
                    row.push(cell);
                }
            }
            TagEnd::Table => self.write_table(),
            _ => {}
        }
    }

    fn write(&mut self, text: &str) {
        let ink = self.inks.last().copied().unwrap_or_default();
        for part in text.split_inclusive('\n') {
            self.line.push(ink.of(part.trim_end_matches(['\r', '\n']).replace('\t', "    ")));
            if part.ends_with('\n') {
                self.end_line();
            }
        }
    }

    /// A blank line parts it from the block before, except within a list.
    fn start_block(&mut self) {
        self.end_line();
        if self.lists.is_empty() && self.rows.last().is_some_and(|last| *last != Row::default()) {
            self.rows.push(Row::default());
        }
    }

    fn end_line(&mut self) {
        if self.line.is_empty() {
            return;
        }
        let mut lead = self.margins[self.margins.len().saturating_sub(DEEPEST)..].to_vec();
        if let Some((bullet, margin)) =
            self.bullet.take().zip(lead.iter_mut().rfind(|it| it.ink == Ink::Text))
        {
            *margin = bullet;
        }
        let rest = self.line.split_off(1);
        self.rows.push(Row { rest, ..Row::prose(lead, self.line.remove(0)) });
    }

    fn write_table(&mut self) {
        let table = std::mem::take(&mut self.table);
        let width = |column: usize| {
            table.iter().filter_map(|row| row.get(column)).map(|cell| cell.width()).max()
        };
        let widths: Vec<_> = (0..).map_while(width).map(|width| width.min(WIDEST_CELL)).collect();
        for (at, row) in table.iter().enumerate() {
            let ink = if at == 0 { Ink::Heading } else { Ink::Text };
            for (column, (cell, width)) in row.iter().zip(&widths).enumerate() {
                let padding = if column + 1 == row.len() {
                    0
                } else {
                    2 + width.saturating_sub(cell.width())
                };
                self.line.push(ink.of(format!("{cell}{:padding$}", "")));
            }
            // A row that is too wide goes on under a column, and not under its first cell.
            let starts = self
                .line
                .iter()
                .scan(0, |end, cell| Some(std::mem::replace(end, *end + cell.text.width())));
            let hanging =
                starts.take_while(|start| *start <= DEEPEST_HANG).count().saturating_sub(1);
            let first_cells: Vec<_> = self.line.drain(..hanging).collect();
            self.end_line();
            if let Some(row) = self.rows.last_mut() {
                row.lead.extend(first_cells);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_becomes_ink_and_layout_and_no_word_is_lost() {
        let text = "# Plan\nUse **one** `lock`.\n\n1. a\n   - b\n2. [c](http://x)\n\n```rs\nlet a;\n\n  b\n```\n\
                    | k | value |\n|-|-|\n| long | 1 |\n\n<b>x</b>";
        let rows = rows(text, Ink::Text);
        let line = |row: &Row| {
            String::from_iter(
                row.lead.iter().chain([&row.text]).chain(&row.rest).map(|it| &*it.text),
            )
        };
        assert_eq!(
            Vec::from_iter(rows.iter().map(line)).join("\n"),
            "Plan\n\nUse one lock.\n1. a\n   • b\n2. c (http://x)\n\n│ let a;\n│ \n│   b\n\nk     value\nlong  1\n\n<b>x</b>"
        );
        assert_eq!(rows[12].lead, [Ink::Text.of("long  ")]);
        assert_eq!(
            rows[2].rest[..3],
            [Ink::Heading.of("one"), Ink::Text.of(" "), Ink::Code.of("lock")]
        );
    }
}
