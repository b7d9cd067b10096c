//! The run page: the eight questions, then what a recovery or an audit needs.

use std::path::Path;

use super::{health, steps};
use crate::app::inspect::{Item, Story};
use crate::model::event::Timestamp;
use crate::model::health::Snapshot;
use crate::model::text::one_line;
use crate::ui::present::{self, moment};
use crate::ui::tui::panel::{Panel, Row, Target};
use crate::ui::tui::theme::Ink;

const NONE: &str = "None recorded.";
const LINE_BYTES: usize = 600;

fn plain(text: &str) -> Row {
    Row::new([], Ink::Text.of(one_line(text, LINE_BYTES)))
}

fn labelled(label: &str, text: &str, seq: Option<i64>) -> Row {
    let lead = if label.is_empty() { Vec::new() } else { vec![Ink::Dim.of(format!("{label} "))] };
    Row { lead, target: seq.map_or(Target::Nothing, Target::Event), ..plain(text) }
}

/// The latest first, since a pane may show only its first few.
fn items<'a>(label: Option<&'a str>, items: &'a [Item], health: &'a Snapshot) -> impl Iterator<Item = Row> {
    items.iter().rev().map(move |item| {
        let times = (item.times > 1).then(|| Ink::Dim.of(format!(" x{}", item.times)));
        Row {
            id: item.seq,
            ..labelled(label.unwrap_or(&item.kind), steps::nearby(&item.text, health), Some(item.seq))
                .tail(Vec::from_iter(times))
        }
    })
}

pub fn panels(story: &Story, now: Timestamp) -> Vec<Panel> {
    let (health, account) = (&story.health, &story.account);
    let decisions = account.decisions.iter().rev().map(|made| Row {
        id: made.seq,
        ..labelled(&moment(made.ts, now), &steps::decision(&made.outcome, &made.reason), Some(made.seq))
    });
    let rows_of = |question: usize, lines: &[String]| -> Vec<Row> {
        match question {
            1 => items(Some(""), &account.requests, health).collect(),
            2 => items(None, &account.context, health).collect(),
            5 => decisions.clone().collect(),
            6 => products(story),
            8 => standing(health),
            _ => lines.iter().map(|line| plain(line)).collect(),
        }
    };
    let sections = present::story(story, now).into_iter().zip(1..);
    let mut panels: Vec<_> =
        sections.map(|(it, question)| Panel::new(it.heading, rows_of(question, &it.lines), NONE)).collect();
    panels.push(Panel::new("Checkpoints and recovery", recovery(story), NONE));
    panels.push(Panel::new("Memory", memory(health, now), NONE).noted(health.memory.scope.replace('_', " ")));
    let audit = health.audit_trail.iter().map(|row| {
        let details = [&row.label, &row.status, &row.why, &row.changed].into_iter().filter(|part| !part.is_empty());
        labelled(&row.kind.replace('_', " "), &details.cloned().collect::<Vec<_>>().join(" · "), row.event_id)
    });
    panels.push(Panel::new("Audit trail", audit, NONE));
    panels
}

fn products(Story { health, account }: &Story) -> Vec<Row> {
    let answer = account.output.iter().map(|text| labelled("answer", text, account.output_seq));
    let artifacts =
        items(Some("artifact"), &account.artifacts, health).zip(account.artifacts.iter().rev()).map(|(row, item)| {
            let folder = Path::new(health.cwd.as_deref().unwrap_or_default());
            let path = item.path.as_ref().map(|path| folder.join(path)).filter(|path| path.is_absolute());
            row.opens(path.map_or(Target::Event(item.seq), |path| Target::File(path, item.seq)))
        });
    answer
        .chain(artifacts)
        .chain(items(Some("memory"), &account.memory_updates, health))
        .chain(items(Some("sent"), &account.outbound_messages, health))
        .collect()
}

fn standing(health: &Snapshot) -> Vec<Row> {
    let rows = [health::standing(health)].into_iter().chain(health::flags(health)).chain(health::gauges(health, None));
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
    let (memory, origin) = (&health.memory, &health.memory.provenance);
    let spaces = memory.spaces.iter().filter(|space| space.proposals > 0);
    let spaces = spaces.map(|space| {
        labelled(
            &space.space.replace('_', " "),
            &crate::model::text::figures::counted(space.proposals, "proposal"),
            None,
        )
    });
    let recent = memory
        .recent_events
        .iter()
        .rev()
        .map(|event| labelled(&event.kind.replace('_', " "), &event.summary, Some(event.event_id)));
    let provenance = [
        Some(origin.source_run_id.clone()),
        origin.store.clone(),
        origin.timestamp.map(|at| moment(at, now)),
        origin.confidence.map(|confidence| format!("confidence {confidence:.2}")),
        origin.rollback.as_deref().map(str::to_owned),
    ];
    let provenance = (memory.proposals > 0)
        .then(|| labelled("from", &provenance.into_iter().flatten().collect::<Vec<_>>().join(" · "), None));
    spaces.chain(provenance).chain(recent).collect()
}
