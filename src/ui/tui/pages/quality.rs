//! The quality page: what was spent, how work was judged, and what waits to be decided.

use crate::app::door::{DecideFault, Filed, UseTuning};
use crate::app::inspect::{Figures, Grouping, UsageReport};
use crate::app::quality::autotune::{Conclusion, Tuning};
use crate::app::quality::eval::SuiteResult;
use crate::app::quality::gate::{Gate, Verdict};
use crate::app::quality::improve::{Fault, Stance};
use crate::app::quality::simulate::Totals;
use crate::config::Calendar;
use crate::model::event::Timestamp;
use crate::model::text::figures::{age, counted};
use crate::model::text::paths::file_name;
use crate::ui::present;
use crate::ui::tui::page::Page;
use crate::ui::tui::panel::{Bar, Choice, Panel, Piece, Point, Row, Target};
use crate::ui::tui::task::{Change, ReadTask, Task};
use crate::ui::tui::theme::Ink;

pub struct Quality {
    /// The period. None is all history.
    pub days: Option<u64>,
    pub over_time: UsageReport,
    pub by_project: UsageReport,
    pub by_agent: UsageReport,
    pub by_model: UsageReport,
    pub gates: Vec<Filed<Verdict>>,
    pub evals: Vec<Filed<SuiteResult>>,
    pub simulations: Vec<Filed<Totals>>,
    /// None while they are being looked for.
    pub faults: Option<Vec<Fault>>,
    pub tunings: Vec<Filed<Tuning>>,
    pub applied_tuning: Option<i64>,
    pub now: Timestamp,
}

impl Quality {
    pub fn panels(&self) -> Vec<Panel> {
        let gates = self.gates.iter().map(|it| {
            let ink = match it.body.gate {
                Gate::Allow => Ink::Good,
                Gate::Block => Ink::Bad,
                _ => Ink::Warn,
            };
            let words = format!(
                "{}, {}. {}",
                it.body.subject,
                counted(it.body.turns, "turn"),
                it.body.reasons.join(" ")
            );
            self.filed(it, ink.cell(it.body.gate.as_str(), 8), words)
        });
        let evals = self.evals.iter().map(|it| {
            let SuiteResult { suite, passed, failed, regressions, .. } = &it.body;
            let broke = if regressions.is_empty() {
                String::new()
            } else {
                format!("; new: {}", regressions.join(", "))
            };
            let mark = if *failed == 0 {
                Ink::Good.cell("✓ pass", 8)
            } else {
                Ink::Bad.cell("✗ fail", 8)
            };
            self.filed(it, mark, format!("{suite}: {passed} passed, {failed} failed{broke}"))
        });
        let simulations = self.simulations.iter().map(|it| {
            self.filed(
                it,
                Ink::Heading.of(format!("{} of {} ", it.body.held, it.body.replayed)),
                format!("breached {}", it.body.policy),
            )
        });
        let mut records = vec![
            Panel::new("Faults to decide", self.faults.iter().flatten().map(fault), ""),
            Panel::new("Tunings", self.tunings.iter().map(|it| self.tuning(it)), ""),
            Panel::new("Gate", gates, ""),
            Panel::new("Evals", evals, ""),
            Panel::new("Simulations", simulations, ""),
        ];
        records.retain(|panel| !panel.rows.is_empty());
        let mut panels = vec![self.over_time()];
        if !self.over_time.rows.is_empty() {
            panels.extend([&self.by_project, &self.by_model, &self.by_agent].map(bars));
        }
        panels.extend(records);
        panels
    }

    /// A day, week or month with no spending has its place too.
    fn over_time(&self) -> Panel {
        let report = &self.over_time;
        let period = self.days.map_or("all history".into(), |days| format!("{days} days"));
        let mut panel = bars(report);
        panel.rows.reverse();
        panel.hint = format!("Nothing was used in {period}.");
        let Some(first_use) = report.rows.iter().filter_map(|row| row.figures.last_used_at).min()
        else {
            return panel;
        };
        let [first, today] =
            [report.since.unwrap_or(first_use), self.now].map(|at| Calendar::Local.day_of(at));
        let mut keys: Vec<_> = first
            .iter_days()
            .take_while(|day| *day <= today)
            .map(|day| report.by.key_of_day(day))
            .collect();
        keys.dedup();
        let point = |key: String| {
            let figures = report.rows.iter().find(|row| row.key == key).map(|row| &row.figures);
            Point {
                label: if report.by == Grouping::Month { key } else { key[5..].to_owned() },
                value: figures.map_or(0.0, |it| size(report, it)),
                figure: figures.map(present::figures_cost).unwrap_or_default(),
                ink: Ink::Live,
            }
        };
        panel.chart = keys.into_iter().map(point).collect();
        panel.noted(format!("{} in {period}", present::figures_cost(&report.total)))
    }

    fn filed<T>(&self, filed: &Filed<T>, mark: Piece, words: String) -> Row {
        let ago = Ink::Dim.of(format!(" {:>3}", age(self.now.millis_since(filed.created_at))));
        Row { id: filed.id, ..Row::new([mark], Ink::Text.of(words)).tail([ago]) }
    }

    fn tuning(&self, filed: &Filed<Tuning>) -> Row {
        let id = filed.id;
        let tuning = &filed.body;
        let (mark, answer) = match tuning.status {
            _ if self.applied_tuning == Some(id) => {
                (Ink::Good.of("✓ in force "), Some(("revert it", UseTuning::Revert)))
            }
            Conclusion::Tuned => (
                Ink::Waiting.of("◆ proposed "),
                Some((
                    "apply it to the default policy",
                    UseTuning::Apply { id: Some(id), is_forced: false },
                )),
            ),
            status => (Ink::Dim.of(format!("· {} ", status.as_str().replace('_', " "))), None),
        };
        let changes = tuning
            .changes
            .iter()
            .map(|it| format!("{} {} ({})", it.setting, it.limit, it.group.describe()));
        let words = [tuning.summary.clone()].into_iter().chain(changes).collect();
        let choice = answer.map(|(label, change)| Choice {
            title: format!("Tuning {id}"),
            words,
            answers: vec![('y', label.into(), Task::Change(Change::UseTuning(change)))],
        });
        self.filed(filed, mark, tuning.summary.clone())
            .opens(choice.map_or(Target::Nothing, |choice| Target::Choice(Box::new(choice))))
    }
}

/// Its cost, or its tokens where nothing in the report has a price.
fn size(report: &UsageReport, it: &Figures) -> f64 {
    match report.total.known_cost_usd {
        Some(_) => it.known_cost_usd.unwrap_or(0.0),
        None => it.processed_tokens.unwrap_or(0) as f64,
    }
}

fn bars(report: &UsageReport) -> Panel {
    let most =
        report.rows.iter().map(|row| size(report, &row.figures)).fold(f64::MIN_POSITIVE, f64::max);
    // Projects of one name are told apart by the folders that they are in.
    let name = |key: &str| match report.by {
        Grouping::Project
            if report.rows.iter().filter(|row| file_name(&row.key) == file_name(key)).count()
                == 1 =>
        {
            file_name(key).to_owned()
        }
        Grouping::Project => {
            key[key.rmatch_indices('/').nth(1).map_or(0, |(at, _)| at + 1)..].to_owned()
        }
        _ => key.to_owned(),
    };
    let name_width = report.rows.iter().map(|row| name(&row.key).len()).max().unwrap_or(0).min(24);
    let rows = report.rows.iter().map(|row| {
        let share = size(report, &row.figures) / most;
        let tokens = Ink::Dim
            .of(format!(" {:>5} with cache", present::tokens(row.figures.processed_tokens)));
        let lead = [Ink::Text.cell(name(&row.key), name_width), Ink::Text.of(" ")];
        let line = Row::new(lead, Ink::Text.of(""))
            .tail([Ink::Text.of(format!(" {:>9}", present::figures_cost(&row.figures)))]);
        Row {
            bar: (share > 0.0).then_some(Bar::Span(0.0, share, Ink::Live)),
            extra: Some(tokens),
            ..line.named(&row.key)
        }
    });
    Panel::new(format!("Cost by {}", report.by), rows, "")
}

fn fault(fault: &Fault) -> Row {
    let decide = |stance| {
        Task::Change(Change::DecideFault(DecideFault {
            fault: fault.fault_id.clone(),
            stance,
            reason: None,
            suite: None,
        }))
    };
    let mut answers = vec![
        ('a', "accept: make it an eval case", decide(Stance::Accepted)),
        ('d', "defer until it happens again", decide(Stance::Deferred)),
        ('r', "reject", decide(Stance::Rejected)),
    ];
    answers.extend(fault.evidence.first().map(|it| {
        (
            'e',
            "see the latest evidence",
            Task::Read(ReadTask::Land { seq: it.seq, page: Page::Chat }),
        )
    }));
    let what = format!("{}: {}", fault.kind.as_str().replace('_', " "), fault.subject);
    let seen = format!(
        "Seen {} in {}.",
        counted(fault.times as u64, "time"),
        counted(fault.sessions as u64, "session")
    );
    let choice = Choice {
        title: format!("Fault {}", fault.fault_id),
        words: vec![what.clone(), seen],
        answers: answers.into_iter().map(|(key, label, task)| (key, label.into(), task)).collect(),
    };
    let ink = if fault.needs_attention() { Ink::Warn } else { Ink::Dim };
    Row::new([ink.cell(fault.status.as_str(), 9)], Ink::Text.of(what))
        .tail([Ink::Dim.of(format!(" x{}", fault.times))])
        .named(&fault.fault_id)
        .opens(Target::Choice(Box::new(choice)))
}
