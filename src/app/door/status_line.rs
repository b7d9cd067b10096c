//! What an agent's status line reports, and what there is to say in it.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::notes::record_note;
use super::{Call, Command};
use crate::app::context::Context;
use crate::app::ingest::{self, Log, Pass};
use crate::app::inspect::{self, Allowance};
use crate::error::{Error, Result};
use crate::model::event::payload::SessionInfo;
use crate::model::event::{Quota, Timestamp};
use crate::model::health::{STATUS_LINE, Snapshot};
use crate::sources::{self, Source, StatusReport};
use crate::store::Write;

/// A smaller change in its cost is not stored.
const LEAST_COST_USD: f64 = 0.01;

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

/// A terminal that has been idle repeats what it last heard. So a reading that shows less used, or lacks a
/// window, counts only if `is_fresher` shows that a response has come since the stored one.
fn is_news(reading: &Quota, known: &Quota, is_fresher: impl Fn() -> Result<bool>) -> Result<bool> {
    let is_over = |quota: &Quota| quota.resets_at.is_some_and(|reset| reset <= reading.seen_at);
    if (reading.used_percent, reading.resets_at) == (known.used_percent, known.resets_at)
        || is_over(reading) && is_over(known)
    {
        return Ok(false);
    }
    let is_later_window = reading.resets_at > known.resets_at || reading.resets_at.is_none();
    let has_grown =
        reading.resets_at == known.resets_at && reading.used_percent > known.used_percent;
    Ok(!is_over(reading) && (is_later_window || has_grown) || is_fresher()?)
}

/// Whether the reporting session has had a response since `then`, by its log or by its own count of its cost.
fn has_responded_since(
    context: &Context,
    source: &'static dyn Source,
    report: &StatusReport,
    then: Timestamp,
) -> Result<bool> {
    let logs = Vec::from_iter(report.log.iter().map(|log| Log::new(log, source)));
    ingest::read_logs(context, &logs, Pass::UrgentEvents, &|_, _, _| true)?;
    let store = &context.store;
    let row = report.session_id.as_ref().map(|id| store.session(id)).transpose()?.flatten();
    let Some(state) = row.map(|row| store.state(&row)).transpose()? else { return Ok(false) };
    let costs = report.info.own_cost_usd.zip(state.about.own_cost_usd);
    let latest = store.event(state.spend().seq)?;
    Ok(costs.is_some_and(|(now, known)| now - known >= LEAST_COST_USD)
        || latest.is_some_and(|response| response.ts > then))
}

fn save_quotas(
    context: &Context,
    source: &'static dyn Source,
    report: &StatusReport,
) -> Result<()> {
    let store = &context.store;
    let stored = store.quotas()?;
    for quota in &report.quotas {
        let is_same =
            |it: &&Quota| it.name == quota.name && it.is_of(&quota.agent, quota.account.as_deref());
        let is_news = match stored.iter().rfind(is_same) {
            Some(known) => is_news(quota, known, || {
                has_responded_since(context, source, report, known.seen_at)
            })?,
            None => true,
        };
        if is_news {
            store.write(Write::Prompt, || store.save_quota(quota))?;
        }
    }
    Ok(())
}

impl Command for ReportStatus {
    type Answer = StatusLine;
    // A forged reading would end a hold on an allowance.
    const LOOSENS_CONTROL_AS: &'static [&'static str] = &["statusline"];

    fn carry_out(self, call: &Call<'_>) -> Result<StatusLine> {
        let context = call.context()?;
        let store = &context.store;
        let read = |source: &&'static dyn Source| {
            Some((*source, source.read_status(&self.0, context.now())?))
        };
        let none = || Error::Invalid("no agent has a status line".into());
        let (source, mut report) = sources::SOURCES.iter().find_map(read).ok_or_else(none)?;
        let account =
            ingest::account_of_call(source, &context.setup.environment, report.log.as_deref());
        for quota in &mut report.quotas {
            quota.account.clone_from(&account);
        }
        if context.may_enforce() {
            save_quotas(context, source, &report)?;
        }
        let has_allowances = !report.quotas.is_empty();
        let session_id = report.session_id;
        let info = report.info;
        let row = session_id.map(|id| store.session(&id)).transpose()?.flatten();
        let cost_usd = info.own_cost_usd;
        let mut health = row.as_ref().map(|row| inspect::health(context, row.key)).transpose()?;
        if let Some((row, budget)) = row.as_ref().zip(health.as_ref().map(|it| &it.budget)) {
            let is_window_new = info.context_window.is_some()
                && (info.context_window != budget.context_budget_tokens
                    || budget.context_window_is_estimate);
            let is_cost_new = cost_usd.is_some_and(|usd| {
                budget.own_cost_usd.is_none_or(|known| (usd - known).abs() >= LEAST_COST_USD)
            });
            if (is_window_new || is_cost_new) && context.may_enforce() {
                health = Some(record_note(
                    call,
                    row,
                    SessionInfo { reason: Some(STATUS_LINE.into()), ..info },
                )?);
            }
        }
        let is_own =
            |it: &Allowance| has_allowances && it.quota.is_of(source.name(), account.as_deref());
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
