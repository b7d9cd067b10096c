//! Native events, with what `sb import` needs in order to file each as it is filed here.

use serde::Serialize;

use crate::app::context::Context;
use crate::error::Result;
use crate::model::event::{Envelope, Kind, Origin};
use crate::sources::Stored;
use crate::store::{Filing, SessionKey, TakenBack};

const STRIDE: u32 = 10_000;

#[derive(Serialize)]
pub struct Line {
    #[serde(flatten)]
    envelope: Envelope,
    stored: Stored,
}

/// The events of a session and its subagents, or of all sessions, oldest first and whole.
pub fn each_line(
    context: &Context,
    session: Option<SessionKey>,
    mut visit: impl FnMut(&Line) -> Result<()>,
) -> Result<()> {
    let store = &context.store;
    store.read(|| {
        let family =
            session.map(|key| store.family_rows(store.session_by_key(key)?)).transpose()?;
        let members =
            family.map_or(vec![None], |rows| rows.iter().map(|row| Some(row.key)).collect());
        let mut rewinds = TakenBack::default();
        let mut cursor = 0;
        loop {
            let mut filings = Vec::new();
            for member in &members {
                filings.extend(store.filings(*member, cursor, STRIDE)?);
            }
            filings.sort_by_key(|filing| filing.seq);
            filings.truncate(STRIDE as usize);
            let Some(last) = filings.last() else { return Ok(()) };
            cursor = last.seq;
            for filing in &filings {
                if let Some(mut line) = line(context, filing)? {
                    rewinds.mark(&context.store, std::slice::from_mut(&mut line.envelope))?;
                    visit(&line)?;
                }
            }
        }
    })
}

fn line(context: &Context, filing: &Filing) -> Result<Option<Line>> {
    let store = &context.store;
    let Some(mut envelope) = store.event(filing.seq)? else { return Ok(None) };
    context.restore(std::slice::from_mut(&mut envelope))?;
    let parent = store
        .session_by_key(filing.session)?
        .parent
        .map(|key| store.session_by_key(key))
        .transpose()?;
    let request = match &envelope.event.kind {
        Kind::ApprovalRequired(asked) if envelope.origin != Origin::Emit => asked
            .request_id
            .as_ref()
            .and_then(|id| store.find_request(id).ok().filter(|it| it.request_id == *id)),
        _ => None,
    };
    let stored = Stored {
        identity: filing
            .identity
            .map(|identity| format!("{:x}:{:x}", identity.scope, identity.hash)),
        claim: filing.claim,
        fingerprint: envelope.event.digest.fingerprint.map(|bits| format!("{bits:x}")),
        parent: parent.map(|row| row.id),
        request: request.map(|request| serde_json::json!(request)),
    };
    Ok(Some(Line { envelope, stored }))
}
