//! One file's changes as rows: numbered, coloured, with the changed words marked, in one column or two.

use std::ops::Range;

use synoptic::TokOpt;

use super::message::untabbed;
use crate::app::door::Comment;
use crate::app::review::{ListedFile, is_on_same_line};
use crate::model::changes::Owner;
use crate::model::event::stable_hash;
use crate::ui::present;
use crate::ui::tui::panel::{Panel, Piece, Row, Target};
use crate::ui::tui::theme::Ink;

/// Of one file. `sb sessions diff` has the rest.
const MOST_LINES: usize = 20_000;
/// Later or longer lines have no syntax colours and no marked words, so that the page keeps up with a key.
const MOST_COLOURED_LINES: usize = 1500;
const LONGEST_COLOURED_LINE: usize = 400;
const LONGEST_LINE: usize = 2000;

#[derive(Clone, Copy, PartialEq)]
enum Side {
    Both,
    Removed,
    Added,
    /// What git says of the file, or the gap between two hunks.
    Note,
}

struct Line {
    side: Side,
    text: String,
    /// Its numbers before and after. A line of one side has the other side's next.
    numbers: (u32, u32),
    changed_words: Vec<Range<usize>>,
    /// The ink of each stretch, by its length in bytes.
    syntax: Vec<(usize, Ink)>,
}

impl Line {
    fn new(side: Side, text: &str, numbers: (u32, u32)) -> Self {
        let mut shown = untabbed(crate::model::text::head(text, LONGEST_LINE));
        if text.len() > LONGEST_LINE {
            shown += "…";
        }
        Self { side, text: shown, numbers, changed_words: Vec::new(), syntax: Vec::new() }
    }
}

/// The first line of each side, from `@@ -41,7 +41,8 @@`.
fn starts(header: &str) -> (u32, u32) {
    let mut numbers = header.split(' ').skip(1).map(|range| {
        range.trim_start_matches(['-', '+']).split(',').next().and_then(|start| start.parse().ok())
    });
    (numbers.next().flatten().unwrap_or(1), numbers.next().flatten().unwrap_or(1))
}

fn parse(diff: &str) -> Vec<Line> {
    let mut lines = Vec::new();
    let mut next = (0, 0);
    let mut is_in_hunk = false;
    // A carriage return is shown only where some lines have one and others do not.
    let of_file = diff.split_terminator('\n').filter(|line| line.starts_with(['+', '-', ' ']));
    let of_file = of_file.filter(|line| !line.starts_with("+++ ") && !line.starts_with("--- "));
    let line_end = if of_file.clone().all(|line| line.ends_with('\r')) { "\n" } else { "␍\n" };
    for text in diff.replace("\r\n", line_end).lines() {
        if lines.len() == MOST_LINES {
            lines.push(Line::new(Side::Note, "`sb sessions diff` has the rest.", next));
            break;
        }
        let side = match text.as_bytes().first() {
            Some(b' ') if is_in_hunk => Side::Both,
            Some(b'-') if is_in_hunk => Side::Removed,
            Some(b'+') if is_in_hunk => Side::Added,
            Some(b'@') => {
                next = starts(text);
                is_in_hunk = true;
                if lines.last().is_some_and(|last: &Line| last.side != Side::Note) {
                    lines.push(Line::new(Side::Note, "", next));
                }
                continue;
            }
            _ => {
                is_in_hunk &= text.starts_with('\\');
                let is_in_title =
                    ["diff ", "--- ", "+++ ", "new file mode 100644", "deleted file "];
                if !is_in_title.iter().any(|start| text.starts_with(start)) {
                    lines.push(Line::new(Side::Note, text.trim_start_matches("\\ "), next));
                }
                continue;
            }
        };
        lines.push(Line::new(side, &text[1..], next));
        next.0 += u32::from(side != Side::Added);
        next.1 += u32::from(side != Side::Removed);
    }
    lines
}

/// Each removed line with the added one in its place. Other lines stand alone.
fn pair_up(lines: &[Line]) -> Vec<(Option<usize>, Option<usize>)> {
    let mut pairs = Vec::new();
    let mut at = 0;
    while let Some(line) = lines.get(at) {
        if matches!(line.side, Side::Both | Side::Note) {
            pairs.push((Some(at), Some(at)));
            at += 1;
            continue;
        }
        let run = |from: usize, side| lines[from..].iter().take_while(|it| it.side == side).count();
        let removed = run(at, Side::Removed);
        let added = run(at + removed, Side::Added);
        for step in 0..removed.max(added) {
            let old = (step < removed).then_some(at + step);
            pairs.push((old, (step < added).then_some(at + removed + step)));
        }
        at += removed + added;
    }
    pairs
}

/// Each name or number, and each other character.
fn words(text: &str) -> Vec<&str> {
    let is_in_name = |letter: char| letter.is_alphanumeric() || letter == '_';
    let mut words = Vec::new();
    let mut rest = text;
    while let Some(first) = rest.chars().next() {
        let name = rest.find(|letter| !is_in_name(letter)).unwrap_or(rest.len());
        let (word, after) = rest.split_at(name.max(first.len_utf8()));
        words.push(word);
        rest = after;
    }
    words
}

/// The stretches of each that the other lacks. Lines with little in common have none.
fn changed_words(old: &str, new: &str) -> [Vec<Range<usize>>; 2] {
    let sides = [words(old), words(new)];
    let mut changed = [Vec::new(), Vec::new()];
    let mut shared = 0;
    for operation in similar::capture_diff_slices(similar::Algorithm::Myers, &sides[0], &sides[1]) {
        let (tag, before, after) = operation.as_tag_tuple();
        for (side, range) in [before, after].into_iter().enumerate() {
            let length = |words: &[&str]| words.iter().map(|word| word.len()).sum::<usize>();
            let start = length(&sides[side][..range.start]);
            if tag == similar::DiffTag::Equal {
                shared += sides[side][range].iter().map(|word| word.trim().len()).sum::<usize>();
            } else if !range.is_empty() {
                changed[side].push(start..start + length(&sides[side][range]));
            }
        }
    }
    let is_related = 5 * shared >= 2 * (old.trim().len() + new.trim().len());
    if is_related { changed } else { Default::default() }
}

fn ink_of(token: &str) -> Option<Ink> {
    match token {
        "keyword" | "boolean" | "tag" | "heading" | "table" => Some(Ink::Keyword),
        "string" | "character" | "digit" => Some(Ink::Code),
        "comment" => Some(Ink::Dim),
        _ => None,
    }
}

/// Each hunk is coloured by itself, so that a string that one leaves open does not run on.
fn colour(lines: &mut [Line], path: &str) {
    let extension = match path.rsplit_once('.').map_or("", |(_, extension)| extension) {
        "jsx" | "mjs" | "cjs" => "js",
        "mts" | "cts" => "ts",
        other => other,
    };
    let Some(mut highlighter) = synoptic::from_extension(extension, 4) else { return };
    let most = lines.len().min(MOST_COLOURED_LINES);
    for hunk in lines[..most].split_mut(|line| line.side == Side::Note) {
        let is_coloured = |line: &&mut Line| {
            line.side != Side::Removed && line.text.len() <= LONGEST_COLOURED_LINE
        };
        let coloured: Vec<_> = hunk.iter_mut().filter(is_coloured).collect();
        highlighter.run(&Vec::from_iter(coloured.iter().map(|line| line.text.clone())));
        for (number, line) in coloured.into_iter().enumerate() {
            let plain = if line.side == Side::Added { Ink::Added } else { Ink::Text };
            let stretch = |token| match token {
                TokOpt::Some(text, kind) => (text.len(), ink_of(&kind).unwrap_or(plain)),
                TokOpt::None(text) => (text.len(), plain),
            };
            line.syntax = highlighter.line(number, &line.text).into_iter().map(stretch).collect();
        }
    }
}

/// The text is always the line's own, whatever the highlighter has made of it.
fn pieces(line: &Line) -> Vec<Piece> {
    let plain = match line.side {
        Side::Added => Ink::Added,
        Side::Removed => Ink::Removed,
        _ => Ink::Text,
    };
    if line.syntax.is_empty() && line.changed_words.is_empty() {
        return vec![plain.of(&line.text)];
    }
    let mut stretches = line.syntax.iter();
    let mut stretch = (0, plain);
    let mut pieces = Vec::<Piece>::new();
    for (at, letter) in line.text.char_indices() {
        while stretch.0 <= at {
            stretch = stretches
                .next()
                .map_or((usize::MAX, plain), |(length, ink)| (stretch.0 + length, *ink));
        }
        let is_marked = line.changed_words.iter().any(|words| words.contains(&at));
        let ink = if is_marked { plain } else { stretch.1 };
        match pieces.last_mut() {
            Some(last) if last.ink == ink && last.is_marked == is_marked => last.text.push(letter),
            _ => pieces.push(Piece { is_marked, ..ink.of(letter) }),
        }
    }
    pieces
}

struct Rows<'a> {
    file: &'a ListedFile,
    comments: Vec<&'a Comment>,
    digits: usize,
    first_id: i64,
}

impl Rows<'_> {
    /// `columns` says which of its two numbers a line shows.
    fn row(&self, line: &Line, at: usize, columns: &[Side]) -> Row {
        let id = self.first_id.wrapping_add(at as i64);
        if line.side == Side::Note {
            let text = if line.text.is_empty() { "…" } else { &line.text };
            return Row { id, ..Row::prose([Ink::Dim.of("  ")], Ink::Dim.of(text)) };
        }
        let mut lead = Vec::new();
        let numbered = if self.file.is_in_parts { &[] } else { columns };
        for column in numbered {
            let number = if *column == Side::Removed { line.numbers.0 } else { line.numbers.1 };
            let has_one = line.side == Side::Both || line.side == *column;
            let number = if has_one { number.to_string() } else { String::new() };
            lead.push(Ink::Dim.of(format!("{number:>width$} ", width = self.digits)));
        }
        lead.push(match line.side {
            Side::Added => Ink::Added.of("+ "),
            Side::Removed => Ink::Removed.of("- "),
            _ => Ink::Text.of("  "),
        });
        let is_on_removed_line = line.side == Side::Removed;
        let number = if is_on_removed_line { line.numbers.0 } else { line.numbers.1 };
        let mut comment = Comment {
            path: self.file.path.clone(),
            line: (!self.file.is_in_parts).then_some(number),
            is_on_removed_line,
            quote: line.text.clone(),
            text: String::new(),
        };
        let mut row = Row { id, rest: pieces(line), ..Row::prose(lead, Piece::default()) };
        let is_its_place = columns.len() > 1 || line.side != Side::Both || columns == [Side::Added];
        if let Some(made) = self.comments.iter().find(|made| is_on_same_line(made, &comment))
            && is_its_place
        {
            comment.text.clone_from(&made.text);
            row.under.push(said(made, self.digits));
        }
        row.opens(Target::Line(Box::new(comment)))
    }
}

fn said(comment: &Comment, indent: usize) -> Row {
    let lead = [Ink::Text.cell("", indent + 1), Ink::Waiting.of("┃ you: ")];
    Row::prose(lead, Ink::Heading.of(&comment.text))
}

pub fn panel(file: &ListedFile, diff: &str, comments: &[Comment], is_wide: bool) -> Panel {
    let mut lines = parse(diff);
    let pairs = pair_up(&lines);
    for pair in pairs.iter().take(MOST_COLOURED_LINES) {
        if let (Some(old), Some(new)) = *pair
            && old != new
            && lines[old].text.len().max(lines[new].text.len()) <= LONGEST_COLOURED_LINE
        {
            [lines[old].changed_words, lines[new].changed_words] =
                changed_words(&lines[old].text, &lines[new].text);
        }
    }
    colour(&mut lines, &file.path);
    let highest = lines.iter().map(|line| line.numbers.0.max(line.numbers.1)).max();
    let maker = Rows {
        file,
        comments: comments.iter().filter(|comment| comment.path == file.path).collect(),
        digits: highest.unwrap_or(0).to_string().len(),
        first_id: stable_hash(&[&file.folder, &file.path]) as i64,
    };
    let in_one_column = |columns: &'static [Side]| {
        Vec::from_iter(lines.iter().enumerate().map(|(at, line)| maker.row(line, at, columns)))
    };
    let side_by_side = |(old, new): &(Option<usize>, Option<usize>)| {
        let left = old.map(|at| maker.row(&lines[at], at, &[Side::Removed]));
        let right = new.map(|at| maker.row(&lines[at], at, &[Side::Added]));
        let right = right
            .unwrap_or_else(|| Row { id: left.as_ref().map_or(0, |it| it.id), ..Row::default() });
        // A comment is on the new line, where there is one.
        let target =
            if new.is_some() { &right } else { left.as_ref().unwrap_or(&right) }.target.clone();
        Row { left: Some(Box::new(left.unwrap_or_default())), target, ..right }
    };
    let mut rows = match (file.is_new, file.is_deleted) {
        (true, _) => in_one_column(&[Side::Added]),
        (_, true) => in_one_column(&[Side::Removed]),
        _ if is_wide => pairs.iter().map(side_by_side).collect(),
        _ => in_one_column(&[Side::Removed, Side::Added]),
    };
    // The line of an older comment may have changed since. It is still to be sent, so it stays in view.
    let is_placed = |comment: &Comment| {
        let is_here = |row: &Row| matches!(&row.target, Target::Line(it) if **it == *comment);
        rows.iter().any(|row| is_here(row) || row.left.as_deref().is_some_and(is_here))
    };
    let adrift = maker.comments.iter().filter(|comment| !is_placed(comment)).map(|comment| {
        let row = Row::new([Ink::Dim.of("was: ")], Ink::Dim.of(comment.quote.trim()));
        Row {
            under: vec![said(comment, 0)],
            ..row.opens(Target::Line(Box::new((*comment).clone())))
        }
    });
    rows.splice(..0, Vec::from_iter(adrift));
    let notes = [
        file.renamed_from.as_ref().map(|old| format!("moved from {old}")),
        file.is_new.then(|| "new".to_owned()),
        file.is_deleted.then(|| "deleted".to_owned()),
        (file.owner != Owner::Agent)
            .then(|| format!("whose: {}", present::review::owner(file.owner))),
    ];
    let note = Vec::from_iter(notes.into_iter().flatten()).join(", ");
    Panel::new(&file.path, rows, "No line has changed.").noted(note)
}

#[cfg(test)]
mod tests {
    use super::*;

    const DIFF: &str = "diff --git a/a.ts b/a.ts\n--- a/a.ts\n+++ b/a.ts\n@@ -41,3 +41,4 @@\n \
        describe('é', () => {\n-\tit('rounds', () => {\n+\tit.skip('rounds', () => {\n+++x;\n }\n";

    fn rows(is_wide: bool) -> Vec<Row> {
        panel(&ListedFile { path: "a.ts".into(), ..ListedFile::default() }, DIFF, &[], is_wide).rows
    }

    fn text(row: &Row) -> String {
        row.lead.iter().chain(&row.rest).map(|piece| piece.text.as_str()).collect()
    }

    #[test]
    fn lines_have_both_numbers_and_their_changed_words_are_marked() {
        let rows = rows(false);
        assert_eq!(
            Vec::from_iter(rows.iter().map(text)),
            [
                "41 41   describe('é', () => {",
                "42    -     it('rounds', () => {",
                "   42 +     it.skip('rounds', () => {",
                "   43 + ++x;",
                "43 44   }"
            ]
        );
        let marked = rows[2].rest.iter().filter(|piece| piece.is_marked);
        assert_eq!(String::from_iter(marked.map(|piece| piece.text.as_str())), ".skip");
        assert!(rows[0].rest.iter().any(|piece| piece.ink == Ink::Code && piece.text == "'é'"));
    }

    #[test]
    fn a_wide_screen_has_each_old_line_beside_its_new_one() {
        let rows = rows(true);
        let left = Vec::from_iter(rows.iter().map(|row| text(row.left.as_ref().unwrap())));
        assert_eq!(left[1..3], ["42 -     it('rounds', () => {", ""]);
        assert_eq!(text(&rows[1]), "42 +     it.skip('rounds', () => {");
    }
}
