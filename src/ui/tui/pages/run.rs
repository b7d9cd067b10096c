//! The run page: the eight questions, each in as many lines as the screen has for it, until it is unfolded.

use std::path::Path;

use super::{health, markdown, marks, steps};
use crate::app::inspect::{Item, Story};
use crate::model::event::Timestamp;
use crate::model::health::Snapshot;
use crate::model::text::figures::counted;
use crate::model::text::markdown::plain;
use crate::model::text::request::{WORDS_OF_A_TASK, substance};
use crate::model::text::{head, one_line, wrap};
use crate::ui::present::facts::{self, Fact};
use crate::ui::present::{self, moment, verdict};
use crate::ui::tui::panel::{Panel, Row, Target};
use crate::ui::tui::query::RunAsk;
use crate::ui::tui::theme::Ink;

const HEADING_WIDTH: usize = 28;
const LINE_BYTES: usize = 600;
/// More of an answer is left to Chat.
const ANSWER_BYTES: usize = 16 << 10;
/// The header, the tabs, the footer, the borders, the line that sums up, and one for the cursor's row to grow into.
const FIXED_LINES: usize = 7;
/// Of the things that it made, while they are folded.
const FEW_PRODUCTS: usize = 3;
/// From this height a blank line parts the questions.
const AIRY_FROM: u16 = 34;
/// Spare lines go to the questions in this order, counted from 1, and then round again.
const TURNS: [usize; 12] = [6, 8, 6, 1, 5, 8, 6, 4, 7, 2, 3, 6];
/// So that no question has more than a few lines, however tall the screen.
const MOST_ROUNDS: usize = 4;

struct Question {
    heading: String,
    /// One line each, the most telling first.
    rows: Vec<Row>,
    /// No more than this many are shown until it is unfolded.
    most: usize,
}

impl Question {
    fn new(heading: &str, rows: Vec<Row>) -> Self {
        Self { heading: heading.to_owned(), most: rows.len(), rows }
    }
}

fn line(text: &str) -> Row {
    Row::new([], Ink::Text.of(one_line(text, LINE_BYTES)))
}

fn labelled(label: &str, text: &str, seq: Option<i64>) -> Row {
    let lead = if label.is_empty() { Vec::new() } else { vec![Ink::Dim.of(format!("{label} "))] };
    Row { lead, target: seq.map_or(Target::Nothing, Target::Event), ..line(text) }
}

fn fact(fact: &Fact) -> Row {
    Row::new([], marks::fact(fact)).opens(fact.seq.map_or(Target::Nothing, Target::Event))
}

/// The latest first.
fn items(label: Option<&str>, items: &[Item], health: &Snapshot) -> Vec<Row> {
    let row = |item: &Item| {
        let times = (item.times > 1).then(|| Ink::Dim.of(format!(" x{}", item.times)));
        let text = steps::nearby(&item.text, health);
        let mut row = labelled(label.unwrap_or(&item.kind), text, Some(item.seq));
        row.rest.extend(times);
        let folder = Path::new(health.cwd.as_deref().unwrap_or_default());
        match item.path.as_ref().map(|path| folder.join(path)) {
            Some(path) if path.is_absolute() => row.opens(Target::File(path, item.seq)),
            _ => row,
        }
    };
    items.iter().rev().map(row).collect()
}

pub fn panel(story: &Story, ask: &RunAsk, now: Timestamp) -> Panel {
    let health = &story.health;
    let room = usize::from(ask.columns).saturating_sub(HEADING_WIDTH + 10).max(20);
    let mut questions = questions(story, room, now);
    if ask.shows_more {
        questions.extend(records(story, now));
    }
    let is_airy = ask.lines >= AIRY_FROM;
    let taken = FIXED_LINES + if is_airy { questions.len() } else { 0 };
    let heights = share(&questions, usize::from(ask.lines).saturating_sub(taken));
    let mut rows = Vec::new();
    for ((question, height), id) in questions.into_iter().zip(heights).zip(i64::MIN..) {
        let mut own = folded(question, height, id, ask.groups.get(&id) == Some(&true));
        if is_airy && let Some(last) = own.last_mut() {
            last.under.push(Row::default());
        }
        rows.append(&mut own);
    }
    Panel {
        header: Some(summary(health)),
        ..Panel::new("Run", rows, "").noted(present::identity(health))
    }
}

/// Its state, its verdict and its cost.
fn summary(health: &Snapshot) -> Row {
    let mark = marks::session(health);
    let ink = marks::verdict(health.verification.status);
    let outcome = verdict::outcome_in_short(health).unwrap_or_default();
    let cost = present::session_cost(&health.budget);
    Row::new([mark.ink.cell(mark.text, HEADING_WIDTH)], ink.of(outcome))
        .tail([Ink::Dim.of(format!(" {} · ", health.agent)), Ink::Text.of(cost)])
}

/// How many lines each question gets, out of `lines`.
fn share(questions: &[Question], lines: usize) -> Vec<usize> {
    let mut heights = vec![1; questions.len()];
    let mut spare = lines.saturating_sub(questions.len());
    let turns = TURNS.iter().map(|number| number - 1).chain(8..questions.len());
    for at in turns.clone().cycle().take(MOST_ROUNDS * turns.count()) {
        if spare > 0 && heights[at] < questions[at].most {
            heights[at] += 1;
            spare -= 1;
        }
    }
    heights
}

/// Its rows beside its heading. The first has the group's `id`.
fn folded(
    Question { heading, mut rows, .. }: Question,
    height: usize,
    id: i64,
    is_open: bool,
) -> Vec<Row> {
    if rows.is_empty() {
        rows.push(Row::new([], Ink::Dim.of("none")));
    }
    let hidden = rows.len().saturating_sub(height);
    if hidden > 0 && !is_open {
        rows.truncate(height);
        rows[height - 1].tail.push(Ink::Key.of(format!(" +{hidden}")));
    }
    let arrow = match (hidden, is_open) {
        (0, _) => " ",
        (_, true) => "▾",
        (_, false) => "▸",
    };
    for (at, row) in rows.iter_mut().enumerate() {
        let label = if at == 0 { format!("{arrow} {heading}") } else { String::new() };
        row.lead.insert(0, Ink::Heading.cell(label, HEADING_WIDTH));
        row.id = if at == 0 { id } else { 0 };
        if hidden > 0 {
            row.group = Some((id, is_open));
            if row.target == Target::Nothing {
                row.target = Target::Group;
            }
        }
    }
    rows
}

fn questions(story: &Story, room: usize, now: Timestamp) -> Vec<Question> {
    let Story { health, account } = story;
    let rows_of = |number: usize, lines: &[String]| match number {
        1 => {
            let mut requests: Vec<_> = account.requests.iter().rev().collect();
            // The task comes before any "yes" or "commit" that followed it.
            let task = requests.iter().position(|it| substance(&it.text) == WORDS_OF_A_TASK);
            requests[..task.map_or(0, |at| at + 1)].rotate_right(usize::from(task.is_some()));
            requests.into_iter().map(|it| labelled("", &plain(&it.text), Some(it.seq))).collect()
        }
        2 => items(None, &account.context, health),
        5 => {
            let decisions = account.decisions.iter().rev().map(|made| {
                let words = steps::decision(&made.outcome, &made.reason);
                let mut row = labelled("", &words, Some(made.seq));
                row.extra = Some(Ink::Dim.of(format!(" {}", moment(made.ts, now))));
                row
            });
            decisions.collect()
        }
        3 if !account.models.is_empty() => {
            // A provider's line is the first, and says the least.
            let models = &lines[lines.len() - account.models.len()..];
            models.iter().map(|it| line(it)).collect()
        }
        8 => standing(health),
        _ if lines == [present::NONE_RECORDED] => Vec::new(),
        _ => lines.iter().map(|it| line(it)).collect(),
    };
    let question = |(section, number): (present::Section, usize)| {
        let heading = section.heading.trim_start_matches(|it: char| !it.is_alphabetic());
        match number {
            6 => products(heading, story, room),
            _ => Question::new(heading, rows_of(number, &section.lines)),
        }
    };
    present::story(story, now).into_iter().zip(1..).map(question).collect()
}

/// The answer in lines of at most `room` cells, and then what it made.
fn products(heading: &str, Story { health, account }: &Story, room: usize) -> Question {
    let mut rows = Vec::new();
    let answer = head(account.output.as_deref().unwrap_or_default(), ANSWER_BYTES);
    for paragraph in markdown::rows(answer, Ink::Text) {
        let pieces = paragraph.lead.iter().chain([&paragraph.text]).chain(&paragraph.rest);
        let text: String = pieces.map(|piece| piece.text.as_str()).collect();
        let ink = if paragraph.rest.is_empty() { paragraph.text.ink } else { Ink::Text };
        for part in wrap(&text, room).into_iter().filter(|part| !part.trim().is_empty()) {
            let target = account.output_seq.map_or(Target::Nothing, Target::Event);
            rows.push(Row::new([], ink.of(part)).opens(target));
        }
    }
    rows.extend(facts::work(health).iter().map(fact));
    let said = rows.len();
    let mut artifacts = account.artifacts.clone();
    // Listed from the end, files then come before the commands that changed something.
    artifacts.sort_by_key(|item| item.path.is_some());
    rows.extend(items(None, &artifacts, health));
    rows.extend(items(Some("memory"), &account.memory_updates, health));
    rows.extend(items(Some("sent"), &account.outbound_messages, health));
    Question { most: rows.len().min(said + FEW_PRODUCTS), ..Question::new(heading, rows) }
}

/// The verdict, what weighs most, and then the figures.
fn standing(health: &Snapshot) -> Vec<Row> {
    let mut rows = Vec::new();
    if health.verification.command.is_some() {
        let ink = marks::verdict(health.verification.status);
        rows.push(Row::new([], ink.of(verdict::verdict(&health.verification))));
    }
    let test_changes = present::review::test_changes(&health.test_changes);
    let mut found = facts::warnings(health);
    found.extend(facts::risks_in_short(health));
    found.extend(facts::own_check(health));
    found.sort_by_key(|fact| std::cmp::Reverse(fact.weight));
    rows.extend(found.iter().map(fact));
    let used =
        health::nearest_first(health).into_iter().map(|it| format!("{} {}", it.name, it.words()));
    rows.push(Row {
        rest: vec![Ink::Dim.of(String::from_iter(used.map(|words| format!(" · {words}"))))],
        ..Row::new([], marks::score(health.score).of(format!("score {}", health.score)))
    });
    rows.extend(test_changes.iter().map(|it| labelled("tests", it, None)));
    rows.push(Row::new([], Ink::Dim.of(health::facts(health))));
    rows
}

/// What a recovery or an audit needs.
fn records(story: &Story, now: Timestamp) -> [Question; 3] {
    let health = &story.health;
    // The latest call, result and answer are under the questions.
    let is_news = |kind: &str| !["tool_call", "tool_outcome", "final_output"].contains(&kind);
    let audit = health.audit_trail.iter().filter(|row| is_news(&row.kind)).map(|row| {
        let words = match &*row.kind {
            "risk_flag" => format!("{} has cleared. {}", row.label.replace('_', " "), row.why),
            "policy_decision" => {
                format!("{} {}", steps::decision(&row.status, &row.why), row.changed)
            }
            _ if row.evidence.is_empty() => row.label.clone(),
            _ => steps::nearby(&row.evidence, health).to_owned(),
        };
        labelled(row.kind.rsplit('_').next().unwrap_or_default(), &words, row.event_id)
    });
    [
        Question::new("Checkpoints and recovery", recovery(story)),
        Question::new("Memory", memory(health, now)),
        Question::new("Audit trail", audit.collect()),
    ]
}

fn recovery(Story { health, account }: &Story) -> Vec<Row> {
    let recovery = &health.recovery;
    let mut rows = vec![line(&recovery.hint)];
    if let Some(point) = &recovery.safe_point {
        let kind = point.kind.replace('_', " ");
        rows.push(labelled("safe point", &kind, Some(point.source_event_id)));
    }
    rows.extend(recovery.resume_command.iter().map(|command| labelled("resume", command, None)));
    rows.extend(items(Some("checkpoint"), &account.checkpoints, health));
    rows
}

fn memory(health: &Snapshot, now: Timestamp) -> Vec<Row> {
    let memory = &health.memory;
    let origin = &health.memory.provenance;
    let spaces = memory.spaces.iter().filter(|space| space.proposals > 0);
    let spaces = spaces.map(|space| {
        labelled(&space.space.replace('_', " "), &counted(space.proposals, "proposal"), None)
    });
    let recent =
        memory.recent_events.iter().rev().map(|event| {
            labelled(&event.kind.replace('_', " "), &event.summary, Some(event.event_id))
        });
    let provenance = [
        Some(origin.source_run_id.clone()),
        origin.store.clone(),
        origin.timestamp.map(|at| moment(at, now)),
        origin.confidence.map(|confidence| format!("confidence {confidence:.2}")),
        origin.rollback.as_deref().map(str::to_owned),
    ];
    let provenance = (memory.proposals > 0).then(|| {
        labelled("from", &provenance.into_iter().flatten().collect::<Vec<_>>().join(" · "), None)
    });
    spaces.chain(provenance).chain(recent).collect()
}
