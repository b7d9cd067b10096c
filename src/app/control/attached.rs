//! Sessions that another supervisor runs. Decisions go to its store, and are audited in ours.

use std::path::Path;

use super::case::{ControlTx, Ruling, SessionView, act};
use super::grants;
use crate::app::context::Context;
use crate::app::ingest::{self, Log, Pass};
use crate::error::{Error, Result};
use crate::model::policy::Layer;
use crate::sources::{self, Order, Source};
use crate::store::{Request, RequestKind};

fn supervisor(case: &SessionView) -> Result<(&'static dyn Source, &Path)> {
    let about = &case.state().about;
    let found = about.agent.as_deref().and_then(sources::named).zip(about.attachment.as_ref());
    let found = found.map(|(source, attachment)| (source, Path::new(&attachment.store)));
    found.ok_or_else(|| Error::Invalid(format!("{} has no supervisor of its own", case.row.id)))
}

/// Gives the order to the session's own supervisor.
pub fn send(case: &SessionView, order: &Order<'_>) -> Result<()> {
    let (source, store) = supervisor(case)?;
    source
        .steer(store, &case.row.id, order, case.now)
        .map_err(|cause| Error::Invalid(format!("{}: {cause}", store.display())))
}

/// Reads what the order did.
pub fn read_back(context: &Context, case: &SessionView) -> Result<()> {
    let (source, store) = supervisor(case)?;
    ingest::read_logs(context, &[Log::new(store, source)], Pass::UrgentEvents, &|_, _, _| true)?;
    Ok(())
}

pub fn order(
    context: &Context,
    case: &SessionView,
    order: Order<'_>,
    ruling: &Ruling<'_>,
) -> Result<()> {
    act(context, case.row.key, |case, ledger: &mut ControlTx<'_>| {
        send(case, &order).and_then(|()| ledger.rule(ruling))
    })?;
    read_back(context, case)
}

pub fn pending(context: &Context, case: &SessionView) -> Result<Option<Request>> {
    let is_its = |request: &Request| {
        request.session == case.row.key && request.question.kind == RequestKind::Attached
    };
    Ok(context.store.pending_requests()?.into_iter().find(is_its))
}

/// The operator's limits, over what an approval would raise.
pub fn raised_limits(case: &SessionView, given: &Layer) -> Result<Layer> {
    let raised = grants(&case.policy, &case.breaches, &case.breaches);
    let mut limits = Layer {
        values: raised.iter().map(|grant| (grant.setting, grant.to)).collect(),
        ..Layer::default()
    };
    limits.merge(given);
    Ok(limits)
}
