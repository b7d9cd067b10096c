//! The quality page: what was spent, how work was judged, and what waits to be decided.

use crate::app::door::{DecideFault, Filed, UseTuning};
use crate::app::inspect::UsageReport;
use crate::app::quality::autotune::{Conclusion, Tuning};
use crate::app::quality::eval::SuiteResult;
use crate::app::quality::gate::{Gate, Verdict};
use crate::app::quality::improve::{Fault, Stance};
use crate::app::quality::simulate::Totals;
use crate::model::event::Timestamp;
use crate::model::text::figures::{age, counted, dollars};
use crate::ui::present;
use crate::ui::tui::page::Page;
use crate::ui::tui::panel::{Bar, Choice, Panel, Piece, Row, Target};
use crate::ui::tui::task::{Change, ReadTask, Task};
use crate::ui::tui::theme::Ink;

pub const DAYS: u64 = 14;

pub struct Quality {
    pub by_day: UsageReport,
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
        let mut days = chart("Cost by day", &self.by_day, 10);
        days.rows.reverse();
        let gates = self.gates.iter().map(|it| {
            let ink = match it.body.gate {
                Gate::Allow => Ink::Good,
                Gate::Block => Ink::Bad,
                _ => Ink::Warn,
            };
            let words =
                format!("{}, {}. {}", it.body.subject, counted(it.body.turns, "turn"), it.body.reasons.join(" "));
            self.filed(it, ink.cell(it.body.gate.as_str(), 8), words)
        });
        let evals = self.evals.iter().map(|it| {
            let SuiteResult { suite, passed, failed, regressions, .. } = &it.body;
            let broke =
                if regressions.is_empty() { String::new() } else { format!("; new: {}", regressions.join(", ")) };
            let mark = if *failed == 0 { Ink::Good.cell("✓ pass", 8) } else { Ink::Bad.cell("✗ fail", 8) };
            self.filed(it, mark, format!("{suite}: {passed} passed, {failed} failed{broke}"))
        });
        let simulations = self.simulations.iter().map(|it| {
            self.filed(
                it,
                Ink::Heading.of(format!("{} of {} ", it.body.held, it.body.replayed)),
                format!("breached {}", it.body.policy),
            )
        });
        let no_faults =
            if self.faults.is_some() { "Nothing has gone wrong in more than one session." } else { "Reading…" };
        vec![
            days,
            chart("Cost by model", &self.by_model, 18),
            Panel::new("Faults to decide", self.faults.iter().flatten().map(fault), no_faults)
                .noted(format!("last {DAYS} days")),
            Panel::new("Tunings", self.tunings.iter().map(|it| self.tuning(it)), "None yet: sb autotune run"),
            Panel::new("Gate", gates, "No verdict yet: sb quality gate"),
            Panel::new("Evals", evals, "None yet: sb eval run"),
            Panel::new("Simulations", simulations, "None yet: sb simulate"),
        ]
    }

    fn filed<T>(&self, filed: &Filed<T>, mark: Piece, words: String) -> Row {
        let ago = Ink::Dim.of(format!(" {:>3}", age(self.now.millis_since(filed.created_at))));
        Row { id: filed.id, ..Row::new([mark], Ink::Text.of(words)).tail([ago]) }
    }

    fn tuning(&self, filed: &Filed<Tuning>) -> Row {
        let (id, tuning) = (filed.id, &filed.body);
        let (mark, answer) = match tuning.status {
            _ if self.applied_tuning == Some(id) => {
                (Ink::Good.of("✓ in force "), Some(("revert it", UseTuning::Revert)))
            }
            Conclusion::Tuned => (
                Ink::Waiting.of("◆ proposed "),
                Some(("apply it to the default policy", UseTuning::Apply { id: Some(id), is_forced: false })),
            ),
            status => (Ink::Dim.of(format!("· {} ", status.as_str().replace('_', " "))), None),
        };
        let changes = tuning.changes.iter().map(|it| format!("{} {} ({})", it.setting, it.limit, it.group.describe()));
        let words = [tuning.summary.clone()].into_iter().chain(changes).collect();
        let choice = answer.map(|(label, change)| Choice {
            title: format!("Tuning {id}"),
            words,
            answers: vec![('y', label, Task::Change(Change::UseTuning(change)))],
        });
        self.filed(filed, mark, tuning.summary.clone())
            .opens(choice.map_or(Target::Nothing, |choice| Target::Choice(Box::new(choice))))
    }
}

/// Bars of cost, or of tokens where nothing has a price.
fn chart(title: &str, report: &UsageReport, widest_key: usize) -> Panel {
    let has_prices = report.total.known_cost_usd.is_some();
    let size = |it: &crate::app::inspect::Figures| {
        if has_prices { it.known_cost_usd.unwrap_or(0.0) } else { it.total_tokens.unwrap_or(0) as f64 }
    };
    let cost = |it: &crate::app::inspect::Figures| match (it.cost_usd, it.known_cost_usd) {
        (None, Some(known)) => format!(">{}", dollars(known)),
        (usd, _) => present::cost(usd, it.cost_is_estimate),
    };
    let most = report.rows.iter().map(|row| size(&row.figures)).fold(f64::MIN_POSITIVE, f64::max);
    let key_width = report.rows.iter().map(|row| row.key.len()).max().unwrap_or(0).min(widest_key);
    let rows = report.rows.iter().map(|row| Row {
        bar: (size(&row.figures) > 0.0).then(|| Bar::Span(0.0, size(&row.figures) / most, Ink::Live)),
        ..Row::new([Ink::Text.cell(&row.key, key_width), Ink::Text.of(" ")], Ink::Text.of(""))
            .tail([
                Ink::Dim.of(format!(" {:>5}", present::tokens(row.figures.total_tokens))),
                Ink::Text.of(format!(" {:>8}", cost(&row.figures))),
            ])
            .named(&row.key)
    });
    let total = if report.rows.is_empty() { String::new() } else { format!("{} in {DAYS} days", cost(&report.total)) };
    Panel::new(title, rows, format!("Nothing was used in the last {DAYS} days.")).noted(total)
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
    answers.extend(
        fault
            .evidence
            .first()
            .map(|it| ('e', "see the latest evidence", Task::Read(ReadTask::Land { seq: it.seq, page: Page::Chat }))),
    );
    let what = format!("{}: {}", fault.kind.as_str().replace('_', " "), fault.subject);
    let seen =
        format!("Seen {} in {}.", counted(fault.times as u64, "time"), counted(fault.sessions as u64, "session"));
    let choice = Choice { title: format!("Fault {}", fault.fault_id), words: vec![what.clone(), seen], answers };
    let ink = if fault.needs_attention() { Ink::Warn } else { Ink::Dim };
    Row::new([ink.cell(fault.status.as_str(), 9)], Ink::Text.of(what))
        .tail([Ink::Dim.of(format!(" x{}", fault.times))])
        .named(&fault.fault_id)
        .opens(Target::Choice(Box::new(choice)))
}
