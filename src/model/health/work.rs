//! What a session's clues add up to: what it changed, how its checks came out, and what it claims.

use serde::{Deserialize, Serialize};

use super::push_bounded;
use crate::model::changes::git_state::{GitState, SharedFiles};
use crate::model::clues::{CheckKind, Clue, ExitStatus, Reach, RiskKind};
use crate::model::event::payload::CallEnd;
use crate::model::event::words;
use crate::model::verify::weakening::recorded::TestLedger;

const MOST_PENDING: usize = 32;
const MOST_RUNS: usize = 32;
const MOST_RISKS: usize = 50;
const MOST_FILES: usize = 1000;

words! {
    /// How a check came out.
    CheckStatus { Ok = "ok", Error = "error" }
}

/// A test, a build or a lint.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Check {
    pub command: String,
    /// Its true result, also where a pipe hid its exit status.
    pub status: CheckStatus,
    pub seq: i64,
    /// So it may no longer hold.
    pub files_changed_since: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct RiskyAction {
    pub seq: i64,
    pub kind: RiskKind,
    pub summary: String,
}

/// What the agent has changed in files.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Changes {
    pub files: u64,
    pub added: u64,
    pub removed: u64,
    /// It is a sum of recorded edits, and lacks what shell commands did.
    pub may_be_incomplete: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Claim {
    pub seq: i64,
    pub kinds: Vec<CheckKind>,
    pub sentence: String,
    pub is_partial: bool,
}

/// The latest result of one check among the several that a project may have.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AgentCheck {
    pub kind: CheckKind,
    pub reach: Reach,
    pub check: Check,
}

impl AgentCheck {
    /// Whether it is a later pass that takes back that failure.
    pub fn mends(&self, failed: &Self, have_files_changed: bool) -> bool {
        self.check.status == CheckStatus::Ok
            && self.check.seq > failed.check.seq
            && self.kind == failed.kind
            && self.reach.mends(&failed.reach, have_files_changed)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Work {
    /// The clues of calls that have no answer yet.
    pending: Vec<(i64, Vec<Clue>)>,
    /// A check that went on after its call had returned.
    running: Option<(i64, Clue)>,
    /// The latest of each kind.
    pub checks: [Option<Check>; CheckKind::ALL.len()],
    /// The latest of each check, less the failures that were mended.
    pub runs: Vec<AgentCheck>,
    /// A call may have been a check, or its result is not known.
    pub may_have_checked: bool,
    pub delegations: u64,
    pub changed_seq: i64,
    pub risks: Vec<RiskyAction>,
    pub tests: TestLedger,
    pub edited: Vec<u64>,
    pub lines: (u64, u64),
    /// In the latest answer, if no call has followed it.
    pub claim: Option<Claim>,
    /// By its snapshots, which are no part of the fold.
    #[serde(skip)]
    pub measured: Option<Changes>,
    /// These two come from a look at the disk and at other sessions.
    #[serde(skip)]
    pub git: Option<GitState>,
    #[serde(skip)]
    pub shared: Vec<SharedFiles>,
}

impl Work {
    pub fn see_call(&mut self, seq: i64, clues: &[Clue]) {
        self.claim = None;
        self.delegations += u64::from(clues.contains(&Clue::Delegation));
        if !clues.is_empty() {
            push_bounded(&mut self.pending, (seq, clues.to_vec()), MOST_PENDING);
        }
    }

    pub fn see_answer(&mut self, seq: i64, clues: &[Clue]) {
        if let Some(Clue::Claim { kinds, sentence, is_partial }) = clues.first() {
            self.claim = Some(Claim {
                seq,
                kinds: kinds.clone(),
                sentence: sentence.clone(),
                is_partial: *is_partial,
            });
        }
    }

    /// Takes the result of the call at `seq`, or a verdict on it that comes later.
    pub fn see_result(&mut self, seq: i64, end: Option<CallEnd>, result: &[Clue]) {
        let has_failed = end.is_some_and(CallEnd::is_failure);
        let Some(at) = self.pending.iter().position(|(call, _)| *call == seq) else {
            let runs = self.runs.iter_mut().map(|run| &mut run.check);
            let checks = self.checks.iter_mut().flatten().chain(runs);
            for check in checks.filter(|check| check.seq == seq && has_failed) {
                check.status = CheckStatus::Error;
            }
            return;
        };
        let (_, clues) = self.pending.remove(at);
        if matches!(end, Some(CallEnd::Denied | CallEnd::Blocked)) {
            return;
        }
        for clue in clues {
            match clue {
                Clue::Check { .. } if result.contains(&Clue::Running) => {
                    self.may_have_checked = true;
                    self.running = Some((seq, clue))
                }
                Clue::Check { .. } => self.end_check(seq, clue, end, result),
                // A line that failed may have got that far.
                Clue::Risk { kind, summary } => {
                    let summary = if has_failed { summary + " (the call failed)" } else { summary };
                    self.add_risk(RiskyAction { seq, kind, summary });
                }
                Clue::MayCheck => self.may_have_checked = true,
                Clue::Tests(edits) if !has_failed => self.tests.take(seq, edits),
                Clue::Change if !has_failed => self.changed_seq = seq,
                Clue::Edit { file, added, removed } if !has_failed => {
                    if !self.edited.contains(&file) && self.edited.len() < MOST_FILES {
                        self.edited.push(file);
                    }
                    self.lines = (self.lines.0 + added, self.lines.1 + removed);
                }
                _ => {}
            }
        }
    }

    /// Takes the result of a look at what runs in the background.
    pub fn see_wait(&mut self, end: Option<CallEnd>, result: &[Clue]) {
        if !result.contains(&Clue::Running)
            && let Some((seq, Clue::Check { kinds, command, reach, .. })) = self.running.take()
        {
            self.end_check(
                seq,
                Clue::Check { kinds, command, status: ExitStatus::Hidden, reach },
                end,
                result,
            );
        }
    }

    fn end_check(&mut self, seq: i64, clue: Clue, end: Option<CallEnd>, result: &[Clue]) {
        let Clue::Check { kinds, command, status, reach } = clue else { return };
        let exited_badly = end.is_some_and(CallEnd::is_failure);
        let is_missing = result.contains(&Clue::NotFound);
        let reads_badly = is_missing || result.contains(&Clue::Failure);
        let has_failed = match status {
            ExitStatus::Its if end.is_some() => exited_badly,
            ExitStatus::Its | ExitStatus::Hidden => exited_badly || reads_badly,
            ExitStatus::Unrelated => reads_badly,
        };
        let status = if has_failed { CheckStatus::Error } else { CheckStatus::Ok };
        for kind in kinds {
            let check = Check { command: command.clone(), status, seq, files_changed_since: false };
            self.checks[kind as usize] = Some(check.clone());
            // A command that does not exist says nothing of the tests.
            if !is_missing {
                self.add_run(AgentCheck { kind, reach: reach.clone(), check });
            }
        }
    }

    fn add_run(&mut self, run: AgentCheck) {
        let changed_seq = self.changed_seq;
        self.runs.retain(|old| {
            let is_same = old.kind == run.kind && old.reach == run.reach;
            !is_same && !run.mends(old, changed_seq > old.check.seq)
        });
        push_bounded(&mut self.runs, run, MOST_RUNS);
    }

    /// When there are too many, the commonest kind makes room, so that one push is not lost among deletions.
    fn add_risk(&mut self, risk: RiskyAction) {
        if self.risks.len() >= MOST_RISKS {
            let count = |kind| self.risks.iter().filter(|it| it.kind == kind).count();
            let oldest = (0..self.risks.len()).rev().max_by_key(|at| count(self.risks[*at].kind));
            self.risks.remove(oldest.unwrap_or(0));
        }
        self.risks.push(risk);
    }
}
