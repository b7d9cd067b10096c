//! The run page: whether to trust the run, then the eight questions, and what a recovery or an audit needs.

use std::path::Path;

use super::{health, steps};
use crate::app::inspect::{Item, Story};
use crate::model::event::Timestamp;
use crate::model::health::Snapshot;
use crate::model::text::figures::counted;
use crate::model::text::{markdown, one_line};
use crate::ui::present::{self, moment};
use crate::ui::tui::panel::{Panel, Piece, Row, Target};
use crate::ui::tui::theme::Ink;

const NONE: &str = "none";
const LABEL_WIDTH: usize = 9;
const LINE_BYTES: usize = 600;

fn plain(text: &str) -> Row {
    Row::new([], Ink::Text.of(one_line(text, LINE_BYTES)))
}

fn labelled(label: &str, text: &str, seq: Option<i64>) -> Row {
    let lead = if label.is_empty() { Vec::new() } else { vec![Ink::Dim.of(format!("{label} "))] };
    Row { lead, target: seq.map_or(Target::Nothing, Target::Event), ..plain(text) }
}

/// The latest first, since a pane may show only its first few.
fn items<'a>(
    label: Option<&'a str>,
    items: &'a [Item],
    health: &'a Snapshot,
) -> impl Iterator<Item = Row> {
    items.iter().rev().map(move |item| {
        let times = (item.times > 1).then(|| Ink::Dim.of(format!(" x{}", item.times)));
        Row {
            id: item.seq,
            ..labelled(
                label.unwrap_or(&item.kind),
                steps::nearby(&item.text, health),
                Some(item.seq),
            )
            .tail(Vec::from_iter(times))
        }
    })
}

pub fn panels(story: &Story, now: Timestamp) -> Vec<Panel> {
    let health = &story.health;
    let account = &story.account;
    let decisions = account.decisions.iter().rev().map(|made| Row {
        id: made.seq,
        ..labelled(
            &moment(made.ts, now),
            &steps::decision(&made.outcome, &made.reason),
            Some(made.seq),
        )
    });
    let rows_of = |question: usize, lines: &[String]| -> Vec<Row> {
        match question {
            1 => account
                .requests
                .iter()
                .rev()
                .map(|it| Row {
                    id: it.seq,
                    ..labelled("", &markdown::plain(&it.text), Some(it.seq))
                })
                .collect(),
            2 => items(None, &account.context, health).collect(),
            5 => decisions.clone().collect(),
            6 => products(story),
            8 => standing(health),
            3 | 4 if lines == ["None recorded."] => Vec::new(),
            _ => lines.iter().map(|line| Row { wraps: question == 7, ..plain(line) }).collect(),
        }
    };
    let sections = present::story(story, now).into_iter().zip(1..);
    let mut panels = vec![summary(story)];
    panels.extend(
        sections.map(|(it, question)| Panel::new(it.heading, rows_of(question, &it.lines), NONE)),
    );
    panels.push(Panel::new("Checkpoints and recovery", recovery(story), NONE));
    panels.push(Panel::new("Memory", memory(health, now), NONE));
    // The latest call, result and answer are in the panels above.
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
    panels.push(Panel::new("Audit trail", audit, NONE));
    panels
}

/// What it was last asked, what it answered, what it changed, and what that cost.
fn summary(Story { health, account }: &Story) -> Panel {
    let line = |label: &str, text: Piece, seq: Option<i64>| {
        Row::new([Ink::Dim.cell(label, LABEL_WIDTH)], text)
            .opens(seq.map_or(Target::Nothing, Target::Event))
    };
    let mut rows = Vec::new();
    if let Some(request) = account.requests.last() {
        let row = line("asked", Ink::Heading.of(markdown::plain(&request.text)), Some(request.seq));
        let earlier = account.requests.len() as u64 - 1;
        rows.push(row.tail(Vec::from_iter(
            (earlier > 0).then(|| Ink::Dim.of(format!(" after {}", counted(earlier, "other")))),
        )));
    }
    if let Some(answer) = &account.output {
        rows.push(line("answered", Ink::Text.of(markdown::plain(answer)), account.output_seq));
    }
    let mut files: Vec<_> = account
        .artifacts
        .iter()
        .filter_map(|it| it.path.as_deref())
        .map(|it| steps::nearby(it, health))
        .collect();
    files.sort_unstable();
    files.dedup();
    if !files.is_empty() && health.changes.is_none_or(|it| it.files == 0) {
        rows.push(line(
            "changed",
            Ink::Text.of(format!("{}: {}", counted(files.len() as u64, "file"), files.join(", "))),
            None,
        ));
    }
    let verdict = health
        .verification
        .command
        .as_ref()
        .map(|_| present::verdict::verdict(&health.verification));
    let tests = present::review::test_changes(&health.test_changes);
    for (at, fact) in
        verdict.into_iter().chain(tests).chain(present::review::facts(health)).enumerate()
    {
        rows.push(line(if at == 0 { "did" } else { "" }, Ink::Text.of(fact), None));
    }
    let budget = &health.budget;
    let cost = format!(
        "{} for {} and {}; {} tokens with the cache, {} without",
        present::session_cost(budget),
        counted(budget.model_responses, "response"),
        counted(budget.tool_calls, "call"),
        present::tokens(budget.processed_tokens),
        present::tokens(budget.total_tokens),
    );
    rows.push(line("cost", Ink::Text.of(cost), None));
    let mut about = vec![
        present::project(&health.project),
        health.git_branch.as_deref().unwrap_or_default(),
        &health.agent,
    ];
    about.retain(|part| !part.is_empty());
    Panel::new("Run", rows, "").noted(about.join(" · "))
}

fn products(Story { health, account }: &Story) -> Vec<Row> {
    let answer = account
        .output
        .iter()
        .map(|text| labelled("answered", &markdown::plain(text), account.output_seq));
    let artifacts = items(None, &account.artifacts, health)
        .zip(account.artifacts.iter().rev())
        .map(|(row, item)| {
            let folder = Path::new(health.cwd.as_deref().unwrap_or_default());
            let path =
                item.path.as_ref().map(|path| folder.join(path)).filter(|path| path.is_absolute());
            row.opens(path.map_or(Target::Event(item.seq), |path| Target::File(path, item.seq)))
        });
    answer
        .chain(artifacts)
        .chain(items(Some("memory"), &account.memory_updates, health))
        .chain(items(Some("sent"), &account.outbound_messages, health))
        .collect()
}

fn standing(health: &Snapshot) -> Vec<Row> {
    let rows = [health::standing(health)]
        .into_iter()
        .chain(health::flags(health))
        .chain(health::gauges(health, None));
    rows.chain([Row::new([], Ink::Dim.of(health::facts(health)))]).collect()
}

fn recovery(Story { health, account }: &Story) -> Vec<Row> {
    let recovery = &health.recovery;
    let safe_point = recovery.safe_point.iter().map(|point| {
        labelled(
            "safe point",
            &format!("event {} ({})", point.source_event_id, point.kind.replace('_', " ")),
            Some(point.source_event_id),
        )
    });
    let resume = recovery.resume_command.iter().map(|command| labelled("resume", command, None));
    [Row { wraps: true, ..plain(&recovery.hint) }]
        .into_iter()
        .chain(safe_point)
        .chain(resume)
        .chain(items(Some("checkpoint"), &account.checkpoints, health))
        .collect()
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
