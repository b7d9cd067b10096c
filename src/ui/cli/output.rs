//! Standard output. All text passes through here, and is escaped on the way.

use std::io::{BufWriter, IsTerminal, Stdout, Write};

use color_eyre::Result;
use comfy_table::{CellAlignment, Table};
use serde::Serialize;

use crate::app::door::Missing;
use crate::app::remote;
use crate::model::text::{escape, escape_json, fit};
use crate::ui::present::{Section, short_id};

/// How a command that did its work came out.
#[derive(Clone, Copy)]
pub enum Exit {
    Success,
    /// Some of the input was bad, and has been reported.
    Error,
    /// A check or a gate says no.
    No,
    /// The status of a supervised command.
    Of(u8),
}

pub fn warn(message: &str) {
    let _ = writeln!(std::io::stderr(), "sb: {}", escape(message));
}

pub struct Output {
    stdout: BufWriter<Stdout>,
    pub is_json: bool,
    /// The other machine that the answer is from, and those that it leaves out.
    pub host: Option<String>,
    pub missing: Vec<Missing>,
    /// The terminal's width, when printing to one.
    columns: Option<usize>,
}

impl Output {
    pub fn new(is_json: bool) -> Self {
        let size = || {
            crossterm::terminal::size()
                .ok()
                .map(|(columns, _)| usize::from(columns))
                .filter(|columns| *columns > 0)
        };
        Self {
            stdout: BufWriter::new(std::io::stdout()),
            is_json,
            host: None,
            missing: Vec::new(),
            columns: std::io::stdout().is_terminal().then(size).flatten(),
        }
    }

    pub fn flush(&mut self) -> Result<()> {
        Ok(self.stdout.flush()?)
    }

    pub fn line(&mut self, text: impl AsRef<str>) -> Result<()> {
        Ok(writeln!(self.stdout, "{}", escape(text.as_ref().trim_end()))?)
    }

    pub fn lines(&mut self, lines: impl IntoIterator<Item = impl AsRef<str>>) -> Result<()> {
        lines.into_iter().try_for_each(|line| self.line(line))
    }

    /// A question, with the answer to be typed on the same line.
    pub fn prompt(&mut self, text: &str) -> Result<()> {
        write!(self.stdout, "{} ", escape(text))?;
        self.flush()
    }

    /// Text that holds nothing from outside.
    pub fn own_text(&mut self, text: &[u8]) -> Result<()> {
        Ok(self.stdout.write_all(text)?)
    }

    /// JSON that is already encoded.
    pub fn raw_json(&mut self, json: &str) -> Result<()> {
        Ok(writeln!(self.stdout, "{}", escape_json(json))?)
    }

    /// Prints `value` as one line of JSON, or else whatever `for_people` prints.
    pub fn either(
        &mut self,
        value: &impl Serialize,
        for_people: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<Exit> {
        if self.is_json {
            let json = serde_json::to_string(value)?;
            self.raw_json(&self.with_machines(json)?)?;
        } else {
            for_people(self)?;
        }
        self.flush()?;
        for it in &self.missing {
            warn(&format!("{} is missing from this. {}", it.host, it.reason));
        }
        Ok(Exit::Success)
    }

    fn with_machines(&self, json: String) -> Result<String> {
        if self.host.is_none() && self.missing.is_empty() || !json.starts_with('{') {
            return Ok(json);
        }
        let mut value: serde_json::Value = serde_json::from_str(&json)?;
        if let Some(host) = &self.host {
            value["host"] = host.as_str().into();
        }
        if !self.missing.is_empty() {
            value["missing_hosts"] = serde_json::to_value(&self.missing)?;
        }
        Ok(value.to_string())
    }

    /// `without box, lab`, for a total that leaves those out.
    pub fn shortfall(&self) -> Option<String> {
        crate::ui::present::without(self.missing.iter().map(|it| it.host.as_str()))
    }

    /// The same for a list, which JSON wraps as `{"name": [...]}`.
    pub fn list<T: Serialize>(
        &mut self,
        name: &str,
        items: &[T],
        for_people: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<Exit> {
        self.either(&std::collections::BTreeMap::from([(name, items)]), for_people)
    }

    /// A session's id: short on a terminal, whole for a script.
    pub fn id(&self, id: &str) -> String {
        self.id_on(&self.host, id)
    }

    /// The same after its host, as commands take it.
    pub fn id_on(&self, host: &Option<String>, id: &str) -> String {
        let id = if self.columns.is_some() { short_id(id) } else { id };
        remote::Address::new(host.as_deref(), id).to_string()
    }

    /// A heading that ends in `>` is aligned right. On a terminal, lines are cut to its width.
    pub fn table(
        &mut self,
        headings: &[&str],
        rows: impl IntoIterator<Item = Vec<String>>,
    ) -> Result<()> {
        let mut table = Table::new();
        table
            .load_style(comfy_table::presets::NOTHING)
            .set_header(headings.iter().map(|heading| heading.trim_end_matches('>')));
        table.add_rows(
            rows.into_iter()
                .map(|row| row.iter().map(|cell| escape(cell).into_owned()).collect::<Vec<_>>()),
        );
        for (column, heading) in table.column_iter_mut().zip(headings) {
            column.set_padding((0, 2)).set_cell_alignment(if heading.ends_with('>') {
                CellAlignment::Right
            } else {
                CellAlignment::Left
            });
        }
        let columns = self.columns.unwrap_or(usize::MAX);
        table.lines().try_for_each(|line| self.line(fit(line.trim_end(), columns)))
    }

    /// A cell that a spreadsheet would run as a formula starts with an apostrophe.
    pub fn csv(&mut self, rows: impl IntoIterator<Item = Vec<String>>) -> Result<()> {
        let as_text = |cell: &String| {
            let is_formula = cell.trim_start().starts_with(['=', '+', '-', '@']);
            [if is_formula { "'" } else { "" }, &escape(cell)].concat()
        };
        let mut writer = csv::Writer::from_writer(Vec::new());
        rows.into_iter().try_for_each(|row| writer.write_record(row.iter().map(as_text)))?;
        Ok(self.stdout.write_all(&writer.into_inner()?)?)
    }

    pub fn sections(&mut self, sections: &[Section]) -> Result<()> {
        for section in sections {
            self.line("")?;
            self.line(&section.heading)?;
            section
                .lines
                .iter()
                .try_for_each(|line| self.line(format!("  {}", line.replace('\t', "    "))))?;
        }
        Ok(())
    }
}
