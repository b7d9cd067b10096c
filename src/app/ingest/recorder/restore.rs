//! Stores exported events as they were, except that history never holds or releases anything here.

use serde::Deserialize;

use super::Recorder;
use crate::error::Result;
use crate::model::event::payload::Decision;
use crate::model::event::{Control, Event, Kind, OpenEnum, Origin, Outcome, Timestamp};
use crate::model::text::secrets::redact_value;
use crate::sources::{Entry, Exported, SourceRank};
use crate::store::{Question, Request, RequestStatus, Resolution};

const NOBODY_WAITS: &str = "It was pending when it was exported.";

#[derive(Deserialize)]
struct ExportedRequest {
    request_id: String,
    status: RequestStatus,
    created_at: Timestamp,
    expires_at: Option<Timestamp>,
    #[serde(flatten)]
    question: Question,
    #[serde(flatten)]
    resolution: Resolution,
}

impl Recorder<'_> {
    /// Returns whether it was new.
    pub(super) fn restore(&mut self, exported: Exported) -> Result<bool> {
        let Exported { mut entry, seq, received_at, request, .. } = exported;
        let original = self.store.event(seq)?;
        if original.is_some_and(|it| {
            it.received_at == received_at && it.event.session_id == entry.event.session_id
        }) {
            return Ok(false);
        }
        let at = self.open_under(&entry.event.session_id, entry.parent.as_deref())?;
        if entry.claim < 0 && self.hear(at, SourceRank::Spans)? == SourceRank::OwnLog as u8 {
            return Ok(false);
        }
        let root = self.store.root_of(self.sessions[at].row.clone())?;
        // Otherwise a file could answer for a session that is held here.
        let is_ours_to_hold = self.state(&root.id)?.hold_state.control != Control::Observed;
        if is_ours_to_hold && entry.origin == Origin::Control {
            entry.origin = Origin::Import;
        }
        if let Kind::Gate(visit) = &mut entry.event.kind {
            visit.extra.extend(
                visit.control.take().map(|control| ("was".to_owned(), control.as_str().into())),
            );
        }
        let ts = entry.event.ts.unwrap_or(self.now);
        let is_new = self.record(entry)?.is_some();
        if is_new
            && !is_ours_to_hold
            && let Some(mut request) = request
        {
            redact_value("", &mut request);
            serde_json::from_value(request)
                .map_or(Ok(()), |request| self.restore_request(at, request, ts))?;
        }
        Ok(is_new)
    }

    fn restore_request(
        &mut self,
        at: usize,
        exported: ExportedRequest,
        ts: Timestamp,
    ) -> Result<()> {
        let ExportedRequest {
            request_id,
            status,
            created_at,
            expires_at,
            mut question,
            resolution,
        } = exported;
        if !self.stores_bodies
            && let Some(call) = &mut question.tool_call
        {
            call.arguments.take();
        }
        let session_id = self.sessions[at].row.id.clone();
        let session = self.sessions[at].row.key;
        let mut request = Request {
            request_id,
            session_id,
            session,
            status,
            created_at,
            expires_at,
            question,
            resolution,
        };
        // One that another supervisor still asks is left for its own store to tell.
        let is_asked_elsewhere = status == RequestStatus::Pending && !request.question.kind.holds();
        if is_asked_elsewhere || self.store.find_request(&request.request_id).is_ok() {
            return Ok(());
        }
        if status == RequestStatus::Pending {
            request.status = RequestStatus::Withdrawn;
            request.resolution.resolved_at = Some(ts);
            request.resolution.reason = Some(NOBODY_WAITS.into());
            let decision = Decision {
                outcome: Some(OpenEnum::Known(Outcome::Withdrawn)),
                reason: Some(NOBODY_WAITS.into()),
                request_id: Some(request.request_id.clone()),
                ..Decision::default()
            };
            let withdrawal =
                Event::of(&request.session_id, Kind::PolicyDecision(Box::new(decision))).at(ts);
            self.record(Entry::new(withdrawal, Origin::Control))?;
        }
        self.store.open_request(&request)?;
        self.store.close_request(&request)
    }
}
