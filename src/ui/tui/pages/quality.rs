//! The quality page: how work was judged, and what waits to be decided.

use crate::app::door::{DecideFault, Filed, UseTuning};
use crate::app::quality::autotune::{Conclusion, Tuning};
use crate::app::quality::eval::SuiteResult;
use crate::app::quality::gate::{Gate, Verdict};
use crate::app::quality::improve::{Fault, Stance};
use crate::app::quality::simulate::Totals;
use crate::model::event::Timestamp;
use crate::model::text::figures::{age, counted};
use crate::ui::tui::page::Page;
use crate::ui::tui::panel::{Choice, Panel, Piece, Row, Target};
use crate::ui::tui::task::{Change, ReadTask, Task};
use crate::ui::tui::theme::Ink;

pub struct Quality {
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
        let no_faults = match self.faults {
            Some(_) => "No fault has come back in the last 30 days. `sb improve` looks further.",
            None => "Looking for faults that come back…",
        };
        let tunings = self.tunings.iter().map(|it| self.tuning(it));
        vec![
            Panel::new("Faults to decide", self.faults.iter().flatten().map(fault), no_faults),
            Panel::new("Tunings", tunings, "`sb autotune` proposes limits from your history."),
            Panel::new(
                "Simulations",
                simulations,
                "`sb simulate` tries a policy on past sessions.",
            ),
            Panel::new("Gate", gates, "`sb quality gate` judges a period, for CI."),
            Panel::new("Evals", evals, "`sb eval run` checks sessions against a suite."),
        ]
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
            answers: vec![('y', label.into(), Task::Change(None, Change::UseTuning(change)))],
        });
        self.filed(filed, mark, tuning.summary.clone())
            .opens(choice.map_or(Target::Nothing, |choice| Target::Choice(Box::new(choice))))
    }
}

fn fault(fault: &Fault) -> Row {
    let decide = |stance| {
        Task::Change(
            None,
            Change::DecideFault(DecideFault {
                fault: fault.fault_id.clone(),
                stance,
                reason: None,
                suite: None,
            }),
        )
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
            Task::Read(None, ReadTask::Land { seq: it.seq, page: Page::Chat }),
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
