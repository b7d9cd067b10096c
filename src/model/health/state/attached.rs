//! The part of the fold for sessions that another supervisor runs.

use super::State;
use crate::model::event::{Envelope, Kind, Origin, Status};
use crate::model::pricing::Prices;

impl State {
    /// One of its own events. A status that it keeps is changed only by its saying so.
    pub(super) fn fold_attached(&mut self, envelope: &Envelope, prices: &Prices) {
        let life = &self.life;
        let phase = life.phase;
        let reason = life.reason.clone();
        let seq = life.phase_seq;
        self.fold_agent(envelope, prices);
        let is_kept = self.about.attachment.as_ref().is_some_and(|it| it.keeps_status);
        if is_kept && !matches!(envelope.event.kind, Kind::Session(_) | Kind::SessionState(_)) {
            self.life.enter(phase, reason, seq);
        }
    }

    /// What its other tables add, which is not counted among its events.
    pub(super) fn fold_derived(&mut self, envelope: &Envelope, prices: &Prices) {
        match &envelope.event.kind {
            _ if envelope.origin == Origin::Retold => {}
            Kind::TurnStart(note) => self.about.note_request(note.words()),
            Kind::Process(process) => self.life.see(process, envelope.ts, envelope.seq),
            kind => {
                if let Kind::Session(info) = kind {
                    let is_first = self.is_ours();
                    self.about.attach(info);
                    // A chat is known only from what it leaves behind, like an agent from its log.
                    if is_first && info.status.is_none() {
                        self.life.is_logged = true;
                        self.life.phase = Status::Idle;
                    }
                }
                self.fold_attached(envelope, prices);
            }
        }
    }
}
