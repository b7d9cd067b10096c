//! What a page is made of: panels of rows. Their text is raw, and is escaped as it is drawn.

use super::page::{Page, SpendingAsk};
use super::task::Task;
use super::theme::Ink;
use crate::app::door::{Comment, Scope};
use crate::app::remote::Address;
use crate::app::review::ListedFile;
use crate::model::event::stable_hash;
use crate::model::policy::Setting;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Piece {
    pub ink: Ink,
    pub text: String,
    /// The cells that it is padded or cut to.
    pub width: Option<usize>,
    /// It stands out from the rest of its line, as a changed word does.
    pub is_marked: bool,
}

impl Ink {
    pub fn of(self, text: impl Into<String>) -> Piece {
        Piece { ink: self, text: text.into(), width: None, is_marked: false }
    }

    pub fn cell(self, text: impl Into<String>, width: usize) -> Piece {
        Piece { width: Some(width), ..self.of(text) }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Bar {
    /// The share of a limit that is used.
    Gauge(f64),
    /// A stretch of a whole, with both ends as shares of it.
    Span(f64, f64, Ink),
    /// Shares of the highest that they can be, oldest first.
    Spark(Vec<(f64, Ink)>),
}

/// A question with a key for each answer.
#[derive(Clone, Debug, PartialEq)]
pub struct Choice {
    pub title: String,
    pub words: Vec<String>,
    pub answers: Vec<(char, String, Task)>,
}

/// What a row opens.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Target {
    #[default]
    Nothing,
    Session(Address),
    /// One of a session's pages.
    Page(Address, Page),
    /// A day or a month of spending.
    Period(SpendingAsk),
    /// An event, in the chat.
    Event(i64),
    /// An event, in the waterfall.
    Turn(i64),
    /// A tool rule, and the scope that it can be removed from.
    Rule(Scope, String),
    /// An event that a search found, and its top-level session.
    Hit(Address, i64),
    /// A call or a long message, which folds and unfolds.
    Fold,
    /// The row's group, which does too.
    Group,
    /// A file, and the event that wrote it.
    File(std::path::PathBuf, i64),
    Request(Address),
    /// A setting and its value as it would be typed.
    Setting(Setting, String),
    Choice(Box<Choice>),
    /// A file under review.
    Changed(Box<ListedFile>),
    /// A line of it, as the comment that it has or would get.
    Line(Box<Comment>),
}

impl Target {
    pub fn line(&self) -> Option<&Comment> {
        if let Self::Line(comment) = self { Some(comment) } else { None }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Row {
    /// It stays the same as rows come and go. On a page of events it is a `seq`.
    pub id: i64,
    /// The later events that the row also stands for, such as a call's result.
    pub covers: Vec<i64>,
    pub lead: Vec<Piece>,
    pub text: Piece,
    /// What follows the text in other inks.
    pub rest: Vec<Piece>,
    /// In a table, these take the place of all its other text.
    pub cells: Vec<Piece>,
    /// Otherwise the text is cut to one line.
    pub wraps: bool,
    pub bar: Option<Bar>,
    /// Figures before the tail, which a narrow pane leaves out.
    pub extra: Option<Piece>,
    pub tail: Vec<Piece>,
    /// Further lines, which the cursor takes together with this one.
    pub under: Vec<Row>,
    /// It takes the left half of the pane, and this row the right.
    pub left: Option<Box<Row>>,
    pub target: Target,
    /// The id of the rows that fold together with it, and whether they are open.
    pub group: Option<(i64, bool)>,
}

impl Row {
    pub fn new(lead: impl Into<Vec<Piece>>, text: Piece) -> Self {
        Self { lead: lead.into(), text, ..Self::default() }
    }

    /// Text that takes as many lines as it needs.
    pub fn prose(lead: impl Into<Vec<Piece>>, text: Piece) -> Self {
        Self { wraps: true, ..Self::new(lead, text) }
    }

    pub fn of_cells(cells: impl Into<Vec<Piece>>) -> Self {
        Self { cells: cells.into(), ..Self::default() }
    }

    pub fn tail(self, tail: impl Into<Vec<Piece>>) -> Self {
        Self { tail: tail.into(), ..self }
    }

    pub fn named(self, name: &str) -> Self {
        Self { id: stable_hash(&[name]) as i64, ..self }
    }

    /// The row of a session or a request.
    pub fn at(self, address: &Address) -> Self {
        Self { id: stable_hash(&[address.host().unwrap_or_default(), &address.id]) as i64, ..self }
    }

    pub fn opens(self, target: Target) -> Self {
        Self { target, ..self }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Column {
    pub heading: &'static str,
    /// It is no narrower than the first, unless all its text is, and no wider than the second.
    pub widths: (usize, usize),
    /// In a narrow pane the highest goes first.
    pub dispensability: u8,
    pub is_figure: bool,
    /// It is left out of a narrower pane than this, even where it would fit.
    pub least_room: usize,
}

impl Column {
    pub const fn text(
        heading: &'static str,
        least: usize,
        most: usize,
        dispensability: u8,
    ) -> Self {
        Self { heading, widths: (least, most), dispensability, is_figure: false, least_room: 0 }
    }

    pub const fn figure(heading: &'static str, dispensability: u8) -> Self {
        Self { heading, widths: (12, 12), dispensability, is_figure: true, least_room: 0 }
    }

    pub const fn only_from(self, least_room: usize) -> Self {
        Self { least_room, ..self }
    }
}

/// One upright bar of a chart.
#[derive(Clone, Debug, PartialEq)]
pub struct Point {
    pub label: String,
    pub value: f64,
    pub figure: String,
    pub ink: Ink,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Panel {
    pub title: String,
    pub note: String,
    pub rows: Vec<Row>,
    /// For rows of cells.
    pub columns: &'static [Column],
    /// It stays above rows that are no cells.
    pub header: Option<Row>,
    /// They stay in view under the rows.
    pub pinned: Vec<Row>,
    /// It is drawn in place of the rows, unless the pane is zoomed.
    pub chart: Vec<Point>,
    /// Words for its bottom edge.
    pub footnote: String,
    /// Why it has no rows, and what to do.
    pub hint: String,
    /// The pending request that it shows.
    pub request: Option<Address>,
    /// Its rows are one text, which scrolls with no cursor.
    pub is_text: bool,
    /// Until it has the focus, the end of that text is in view.
    pub shows_end: bool,
}

impl Panel {
    /// Rows with no id of their own go by their place.
    pub fn new(
        title: impl Into<String>,
        rows: impl IntoIterator<Item = Row>,
        hint: impl Into<String>,
    ) -> Self {
        let numbered =
            |(row, at): (Row, i64)| Row { id: if row.id == 0 { -at } else { row.id }, ..row };
        Self {
            title: title.into(),
            rows: rows.into_iter().zip(1..).map(numbered).collect(),
            hint: hint.into(),
            ..Self::default()
        }
    }

    pub fn noted(self, note: impl Into<String>) -> Self {
        Self { note: note.into(), ..self }
    }
}
