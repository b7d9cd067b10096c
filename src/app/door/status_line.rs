//! What an agent's status line reports, and what there is to say in it.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::notes::record_note;
use super::{Call, Command};
use crate::app::inspect::{self, Allowance};
use crate::error::{Error, Result};
use crate::model::event::Quota;
use crate::model::event::payload::SessionInfo;
use crate::model::health::{STATUS_LINE, Snapshot};
use crate::sources;
use crate::store::Write;

/// Stores the input of an agent's status line.
#[derive(Serialize, Deserialize)]
pub struct ReportStatus(pub Value);

#[derive(Serialize, Deserialize)]
pub struct StatusLine {
    /// None for a session that `sb` has yet to read.
    pub health: Option<Snapshot>,
    pub cost_usd: Option<f64>,
    pub context_percent: Option<f64>,
    pub quotas: Vec<Allowance>,
    /// The requests of other sessions that wait.
    pub others_held: usize,
}

/// A terminal that has been idle repeats what it last heard, and use within a window only grows.
fn is_news(reading: &Quota, stored: &[Quota]) -> bool {
    let Some(known) =
        stored.iter().find(|it| (&it.agent, &it.name) == (&reading.agent, &reading.name))
    else {
        return true;
    };
    match reading.resets_at {
        Some(reset) if reset <= reading.seen_at => false,
        Some(_) if reading.resets_at == known.resets_at => {
            reading.used_percent > known.used_percent
        }
        _ => (reading.used_percent, reading.resets_at) != (known.used_percent, known.resets_at),
    }
}

impl Command for ReportStatus {
    type Answer = StatusLine;
    // A forged reading would end a hold on an allowance.
    const LOOSENS_CONTROL_AS: &'static [&'static str] = &["statusline"];

    fn carry_out(self, call: &Call<'_>) -> Result<StatusLine> {
        let context = call.context()?;
        let store = &context.store;
        let stored = context.store.quotas()?;
        let report =
            sources::SOURCES.iter().find_map(|source| source.read_status(&self.0, context.now()));
        let report = report.ok_or_else(|| Error::Invalid("no agent has a status line".into()))?;
        let session_id = report.session_id;
        let info = report.info;
        let quotas = report.quotas;
        for quota in quotas.iter().filter(|it| context.may_enforce() && is_news(it, &stored)) {
            store.write(Write::Prompt, || store.save_quota(quota))?;
        }
        let row = session_id.map(|id| store.session(&id)).transpose()?.flatten();
        let cost_usd = info.own_cost_usd;
        let mut health = row.as_ref().map(|row| inspect::health(context, row.key)).transpose()?;
        if let Some((row, budget)) = row.as_ref().zip(health.as_ref().map(|it| &it.budget)) {
            let is_window_new = info.context_window.is_some()
                && (info.context_window != budget.context_budget_tokens
                    || budget.context_window_is_estimate);
            let is_cost_new = cost_usd.is_some_and(|usd| {
                budget.own_cost_usd.is_none_or(|known| (usd - known).abs() >= 0.01)
            });
            if (is_window_new || is_cost_new) && context.may_enforce() {
                health = Some(record_note(
                    call,
                    row,
                    SessionInfo { reason: Some(STATUS_LINE.into()), ..info },
                )?);
            }
        }
        let is_own = |it: &Allowance| quotas.iter().any(|quota| quota.agent == it.quota.agent);
        Ok(StatusLine {
            others_held: store
                .pending_requests()?
                .iter()
                .filter(|it| row.as_ref().is_none_or(|row| row.key != it.session))
                .count(),
            quotas: inspect::allowances(context)?.into_iter().filter(is_own).collect(),
            health,
            cost_usd,
            context_percent: report.context_percent,
        })
    }
}
