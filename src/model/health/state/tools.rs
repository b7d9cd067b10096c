//! The part of the fold that follows tool calls.

use super::State;
use crate::model::event::payload::{CallEnd, ToolAnswer, ToolCall};
use crate::model::event::{Control, Effect, Envelope, Origin, Timestamp};
use crate::model::health::calls::{Call, match_answer};
use crate::model::health::symptoms::Latency;
use crate::model::health::trail::Mark;

impl State {
    fn worked_ms(&self) -> u64 {
        self.life.worked_ms(Timestamp::default(), false)
    }

    pub(super) fn open_call(&mut self, envelope: &Envelope, call: &ToolCall) {
        // Another supervisor may record one call in two tables.
        let is_known = |known: &Call| known.id.is_some() && known.id == call.tool_call_id;
        if !self.is_ours() && self.calls.recent.iter().any(is_known) {
            return;
        }
        self.settle_answers();
        self.life.has_replied = false;
        self.awaits_usage |= envelope.origin == Origin::Hook;
        self.calls.made += 1;
        self.work.see_call(envelope.seq, &envelope.event.digest.clues);
        let reply_seq =
            self.calls.open().next_back().map_or(envelope.seq, |sibling| sibling.reply_seq);
        let call = Call::new(envelope, call.tool_call_id.as_deref(), call.tool(), self.worked_ms());
        self.calls.add(Call { reply_seq, ..call });
    }

    pub(super) fn answer_call(
        &mut self,
        envelope: &Envelope,
        answer: &ToolAnswer,
        is_outcome: bool,
    ) {
        self.life.has_replied = false;
        self.life.stop_waiting();
        let Some(at) = self.call_for(envelope, answer, is_outcome) else { return };
        let worked_ms = self.worked_ms();
        let call = &mut self.calls.recent[at];
        // A record that gives a call and its result one time does not say how long it took.
        let is_timed = call.seq != envelope.seq
            && (envelope.origin != Origin::Import || envelope.ts > call.at);
        let measured = (!call.is_answered() && is_timed).then(|| worked_ms - call.worked_ms);
        *(if is_outcome { &mut call.has_outcome } else { &mut call.has_result }) = true;
        call.answer_seq = envelope.seq;
        if std::mem::take(&mut call.is_lost) {
            let seq = call.seq;
            for symptoms in self.signs.both() {
                let lost = &mut symptoms.lost_calls;
                lost.count -= u64::from(lost.evidence.contains(&seq));
                lost.evidence.retain(|lost| *lost != seq);
            }
        }
        let end = answer.end();
        let clues = &envelope.event.digest.clues;
        match &self.calls.recent[at] {
            call if call.effect == Some(Effect::Wait) => self.work.see_wait(end, clues),
            call => self.work.see_result(call.seq, end, clues),
        }
        if end != Some(CallEnd::Denied) {
            let is_wait = self.calls.recent[at].effect == Some(Effect::Wait);
            let is_its_own_time =
                self.is_ours() && (is_wait || self.sees_waits_for_a_person(envelope));
            let own_time = if is_its_own_time { measured } else { None };
            self.time_call(at, answer.reported_millis().or(own_time));
            self.compare_result(at, envelope, end);
        } else if matches!(answer.denied_by.as_deref(), Some("hook" | ToolAnswer::BY_PERMISSIONS)) {
            // A person who refuses is there to see it. A hook or a setting would refuse for ever.
            self.compare_result(at, envelope, Some(CallEnd::Blocked));
        }
        if !self.is_terse {
            let call = &self.calls.recent[at];
            let status = end.or(call.end).unwrap_or(CallEnd::Succeeded).as_str();
            let outcome = Mark::new(envelope, &call.name, status, &answer.words());
            self.trail.outcome = Some(outcome.referring_to(call.id.as_deref()));
        }
        match end {
            Some(end) => self.end_call(at, end),
            // With no verdict yet it is taken as a success, for now.
            None if is_outcome => self.end_call(at, CallEnd::Succeeded),
            None => {}
        }
        let call = &self.calls.recent[at];
        let has_failed_with_sibling = call.end.is_some_and(CallEnd::is_failure)
            && self.calls.last_failure.is_some_and(|(seq, ..)| seq != call.seq);
        if call.end != Some(CallEnd::Denied) && !has_failed_with_sibling {
            self.signs.waste.observe(
                call,
                envelope.event.digest.fingerprint,
                call.end.is_some_and(CallEnd::is_failure),
            );
            self.signs.note_waste(|| call.label());
        }
    }

    /// Otherwise the time from a call to its result may be mostly a person's, at a prompt for permission.
    fn sees_waits_for_a_person(&self, envelope: &Envelope) -> bool {
        let is_followed =
            self.life.sighting.is_some() && envelope.received_at.millis_since(envelope.ts) < 2000;
        let may_ask =
            self.life.is_logged && self.about.interactive != Some(false) && !self.about.never_asks;
        !may_ask || is_followed || self.hold_state.control == Control::Gated
    }

    /// The call that an answer belongs to. None for an answer that was already given.
    fn call_for(
        &mut self,
        envelope: &Envelope,
        answer: &ToolAnswer,
        is_outcome: bool,
    ) -> Option<usize> {
        let id = answer.tool_call_id.as_deref();
        if let Some(at) = match_answer(self.calls.recent.iter(), answer, is_outcome) {
            return Some(at);
        }
        if id.is_some() && self.calls.recent.iter().any(|call| call.id.as_deref() == id) {
            return None;
        }
        // Some agents report only how their calls ended. An unnamed answer may belong to a
        // call that was counted long ago.
        self.calls.made += u64::from(answer.tool().is_some());
        let call = Call::new(envelope, id, answer.tool().unwrap_or("tool"), self.worked_ms());
        self.calls.add(Call { fingerprint: None, ..call });
        Some(self.calls.recent.len() - 1)
    }

    fn compare_result(&mut self, at: usize, envelope: &Envelope, end: Option<CallEnd>) {
        // Its own supervisor says what is a loop.
        if !self.is_ours() {
            return;
        }
        let call = &mut self.calls.recent[at];
        let (Some(action), Some(result)) = (call.fingerprint, envelope.event.digest.fingerprint)
        else {
            return;
        };
        if std::mem::replace(&mut call.is_compared, true) {
            return;
        }
        if let Some(repeats) =
            self.signs.loops.observe(call, action, result, end.is_some_and(CallEnd::is_failure))
        {
            call.is_repeat = true;
            self.signs.set_back(|symptoms| symptoms.add_repeats(&repeats));
        }
    }

    fn time_call(&mut self, at: usize, millis: Option<u64>) {
        let Some(millis) = millis else { return };
        let call = &mut self.calls.recent[at];
        let is_first_figure = call.latency_ms.replace(millis).is_none();
        if matches!(
            call.effect,
            Some(Effect::Delegation | Effect::Sleep | Effect::Poll | Effect::Wait)
        ) {
            return;
        }
        self.calls.slowest_ms = self.calls.slowest_ms.max(Some(millis));
        let is_passed = |slowest: &Latency| slowest.millis >= millis && slowest.seq != call.seq;
        if self.is_terse && self.signs.present.slowest.as_ref().is_some_and(is_passed) {
            return;
        }
        let latency = Latency { millis, seq: call.seq, tool: call.label() };
        if is_first_figure {
            self.slow_calls.add(&latency);
        }
        for symptoms in self.signs.both() {
            symptoms.add_latency(&latency);
        }
    }

    /// The first verdict on a call stands, except that a failure overrules a success.
    fn end_call(&mut self, at: usize, end: CallEnd) {
        let call = &mut self.calls.recent[at];
        if call.end.is_some_and(|earlier| earlier != CallEnd::Succeeded || !end.is_failure()) {
            return;
        }
        let is_first_verdict = call.end.replace(end).is_none();
        if matches!(end, CallEnd::Denied | CallEnd::Blocked) {
            self.calls.refused += 1;
            self.calls.last_refused_seq = call.seq;
        } else if is_first_verdict && call.may_change_things() {
            self.calls.has_acted = true;
        }
        if end.is_failure() {
            self.calls.failed += 1;
            let label = call.label();
            // Failures in one reply are one attempt.
            let responses = self.usage.total().responses;
            let is_sibling = self.calls.last_failure.is_some_and(|(_, reply_seq, then)| match self
                .life
                .is_logged
            {
                true if responses > 0 => then == responses,
                _ => reply_seq == call.reply_seq,
            });
            if is_sibling {
                return self.signs.history.add_failure(&call.name, &label, call.seq);
            }
            self.calls.last_failure = Some((call.seq, call.reply_seq, responses));
            self.signs.set_back(|symptoms| symptoms.add_failure(&call.name, &label, call.seq));
        } else if end == CallEnd::Succeeded {
            self.signs.see_evidence();
            self.signs.cleared.keep_worst_failures(&self.signs.present);
            self.signs.present.forget_failures_of(&call.name);
            if !call.is_repeat && call.effect == Some(Effect::Artifact) {
                self.signs.present.failures_unmended = 0;
            }
            if !call.is_repeat && call.effect != Some(Effect::Sleep) {
                self.signs.see_progress();
            }
            let mark = |status: &str| Mark {
                seq: call.seq,
                ts: call.at,
                label: call.label(),
                status: status.to_owned(),
                text: call.target.clone().unwrap_or_default(),
                reference: call.id.clone(),
            };
            let effect = if self.is_terse { None } else { call.effect };
            match effect {
                Some(Effect::Artifact) => self.trail.artifacts.add(mark("file")),
                Some(Effect::Outbound) => self.trail.outbound.add(mark("sent")),
                Some(Effect::MemoryRead) => self.trail.memory.touch(mark("read")),
                Some(Effect::MemoryWrite) => self.trail.memory.write_file(mark("applied")),
                _ => {}
            }
        }
    }

    /// Results that gave no status and got no `tool_outcome` were successes.
    pub(super) fn settle_answers(&mut self) {
        for at in 0..self.calls.recent.len() {
            let call = &self.calls.recent[at];
            if call.end.is_none() && call.is_answered() {
                self.end_call(at, CallEnd::Succeeded);
            }
        }
    }

    pub(super) fn cancel_open_calls(&mut self) {
        for call in self.calls.recent.iter_mut().filter(|call| call.is_open()) {
            call.end = Some(CallEnd::Denied);
        }
    }

    /// Marks as lost what was called by `ended` and never answered. A hook may already have
    /// reported a call of the next turn.
    pub(super) fn lose_open_calls(&mut self, ended: Timestamp) {
        let is_logged = self.life.is_logged;
        for call in &mut self.calls.recent {
            if call.is_open() && (call.at <= ended || !is_logged) {
                call.is_lost = true;
                let label = call.label();
                self.signs.set_back(|symptoms| symptoms.lost_calls.add(call.seq, &label));
            }
        }
    }
}
