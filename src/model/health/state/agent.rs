//! The part of the fold that follows what the agent itself did: its turns, its responses and what they cost.

use super::{ENDED_BY_ITS_CALL, RELAYED, State};
use crate::model::event::payload::{Note, SessionInfo, TurnEnd, Usage};
use crate::model::event::{Envelope, Kind, Origin, Status, Timestamp};
use crate::model::health::about::update;
use crate::model::health::loops::Repeated;
use crate::model::health::spend::Share;
use crate::model::health::trail::Mark;
use crate::model::pricing::Prices;
use crate::model::text::one_line;

impl State {
    pub(super) fn fold_agent(&mut self, envelope: &Envelope, prices: &Prices) {
        let kind = &envelope.event.kind;
        let seq = envelope.seq;
        // A line cannot have been written after it was read, whatever its writer's clock said.
        let is_ahead =
            envelope.origin == Origin::Log && envelope.ts.millis_since(envelope.received_at) > 1000;
        let ts = if is_ahead { envelope.received_at } else { envelope.ts };
        if let (Kind::Session(info), true) = (kind, self.life.is_logged) {
            // A reader's introduction of the session is no work of the agent's.
            return self.learn(envelope, info);
        }
        self.started_at.get_or_insert(ts);
        // In a log, a new prompt after an unfinished turn says nothing about the time between.
        let starts_afresh =
            self.life.is_logged && matches!(kind, Kind::TurnStart(_) | Kind::SessionState(_));
        self.life.tick(ts, self.is_working() && !starts_afresh);
        let is_speech = matches!(kind, Kind::Token(_) | Kind::Thinking(_) | Kind::Response(_));
        let resumes = matches!(kind, Kind::ToolCall(_)) || self.life.is_logged && is_speech;
        self.life.work(ts, seq, resumes);
        if !matches!(kind, Kind::Heartbeat(_) | Kind::Token(_))
            && envelope.origin != Origin::Derived
        {
            self.signs.count_event(seq);
        }
        self.written.take(&envelope.event);
        self.work.see_answer(seq, &envelope.event.digest.clues);
        match kind {
            Kind::Session(info) | Kind::SessionState(info) => self.learn(envelope, info),
            Kind::TurnStart(note) => self.start_turn(envelope, note),
            Kind::TurnEnd(end) => {
                self.end_turn(envelope, end.reason.as_deref(), end.text.as_deref())
            }
            Kind::Completed(done) => {
                if done.has_tokens() || done.cost_usd.or(done.estimated_cost_usd).is_some() {
                    let share = self.price(done, ts, prices);
                    self.completed_usage.add(self.about.model.as_deref(), &share, seq);
                }
                self.end_turn(envelope, Some("completed"), done.text.as_deref());
            }
            Kind::Usage(usage) => {
                let share = self.price(usage, ts, prices);
                self.usage.add(usage.billed_model(self.about.model.as_deref()), &share, seq);
                self.read_context(usage, seq, prices);
                self.awaits_usage = false;
                if share.responses > 0 {
                    self.hold_state.count_response();
                }
            }
            Kind::Response(note) => {
                self.life.has_replied = self.calls.open().next().is_none();
                self.signs.answer = envelope.event.digest.fingerprint;
                self.note_output(envelope, note.words());
            }
            Kind::ToolCall(call) => self.open_call(envelope, call),
            Kind::ToolResult(answer) => self.answer_call(envelope, answer, false),
            Kind::ToolOutcome(answer) => self.answer_call(envelope, answer, true),
            Kind::ToolValidationError(_) => {
                self.life.has_replied = false;
                self.signs.waste.observe_unparsable(seq);
                self.signs.note_waste(String::new);
            }
            Kind::ContextWarning(warning) => self.warn_of_context(warning, seq),
            Kind::ContextCompacted(compaction) => self.compact(compaction, seq),
            Kind::LoopWarning(report) => {
                self.trail.loop_warnings += 1;
                self.signs.report_loop(report, seq);
            }
            Kind::TransportDiagnostic(diagnostic) => {
                self.trail.transport_diagnostics += 1;
                self.signs.report_provider(diagnostic, seq);
            }
            Kind::PlanArtifact(note) | Kind::PlanApplied(note) | Kind::StepProgress(note) => {
                self.signs.announce_plan(note, seq);
            }
            Kind::Heartbeat(_) => self.life.heartbeat = self.life.heartbeat.max(Some((ts, seq))),
            Kind::ApprovalRequired(request) => {
                let tool = request.tool_name.as_deref().unwrap_or_default();
                let is_relayed =
                    matches!(envelope.origin, Origin::Probe | Origin::Attached | Origin::Derived);
                let mark = Mark::new(
                    envelope,
                    tool,
                    if is_relayed { RELAYED } else { "" },
                    request.reason.as_deref().unwrap_or_default(),
                );
                self.trail.own_request = Some(mark.referring_to(request.request_id.as_deref()));
                if !self.life.phase.has_ended() {
                    self.life.enter(Status::AwaitingApproval, None, seq);
                }
            }
            Kind::ApprovalApplied(_) if self.life.phase == Status::AwaitingApproval => {
                if let Some(request) = &mut self.trail.own_request {
                    request.status.clear();
                }
                self.life.enter(Status::Running, None, seq);
            }
            other => self.note(envelope, other),
        }
    }

    fn learn(&mut self, envelope: &Envelope, info: &SessionInfo) {
        self.about.learn(info, envelope.seq);
        // Two accounts may share their logs, so a hook knows better.
        if envelope.origin == Origin::Hook
            || envelope.origin == Origin::Log && self.about.account.is_none()
        {
            update(&mut self.about.account, &info.account);
        }
        if let Some(deadline) = info.expires_at {
            self.about.time_allowed_ms = deadline.millis_since(envelope.ts);
        }
        self.windows.learn(info);
        self.restate_context();
        if let Some(at) = info.last_heartbeat_at {
            self.life.heartbeat = self.life.heartbeat.max(Some((at, envelope.seq)));
        }
        if let Ok(Some(status)) = info.new_status() {
            if status == Status::Completed && info.reason.as_deref() != Some(ENDED_BY_ITS_CALL) {
                self.lose_open_calls(envelope.ts);
            }
            self.life.has_replied = false;
            let reason = info.reason.as_deref().or(info.last_error.as_deref());
            self.life.enter(status, reason.map(|text| one_line(text, 240)), envelope.seq);
        }
    }

    fn start_turn(&mut self, envelope: &Envelope, note: &Note) {
        self.settle_answers();
        // Whatever prompts a logged session that nobody attends is a script.
        let is_scripted =
            self.life.is_logged && !self.is_interactive() && self.about.first_request.is_some();
        self.life.is_turn_automatic = note.is_automatic() || is_scripted;
        if !self.life.is_turn_automatic {
            self.signs.start_afresh();
        }
        self.work.claim = None;
        self.signs.prompt = envelope.event.digest.fingerprint;
        self.signs.answer = None;
        self.lose_open_calls(envelope.ts);
        // A run that has been given a title has command lines for prompts.
        let is_titled_run = !self.is_interactive() && self.about.title.is_some();
        if let Some(words) = note.words()
            && !self.life.is_turn_automatic
            && !is_titled_run
            && !words.starts_with(crate::model::verify::outcome::FEEDBACK_OPENING)
        {
            self.about.note_later_request(words);
        }
        self.about.note_request(note.words());
        self.trail.turn_start_seq = envelope.seq;
        self.life.has_replied = false;
        self.life.turn_started_at = Some(envelope.ts);
        self.life.turn_ended_at = None;
        self.life.enter(Status::Running, None, envelope.seq);
    }

    fn end_turn(&mut self, envelope: &Envelope, reason: Option<&str>, text: Option<&str>) {
        self.settle_answers();
        if reason == Some(TurnEnd::INTERRUPTED) {
            self.cancel_open_calls();
        }
        if reason != Some(ENDED_BY_ITS_CALL) {
            self.lose_open_calls(envelope.ts);
        }
        let answer = self.signs.answer.take().or(envelope.event.digest.fingerprint);
        if let Some(answer) = answer
            && self.life.is_turn_automatic
            && self.life.turn_ended_at.is_none()
        {
            self.signs.note_idling(
                Repeated::Answer,
                answer ^ self.signs.prompt.unwrap_or(0).rotate_left(17),
                envelope.seq,
            );
        }
        self.note_output(envelope, text);
        self.trail.turn_end = Some(Mark::new(envelope, "turn_end", "", reason.unwrap_or_default()));
        self.life.end_turn(
            envelope.ts.min(self.life.last_work_at),
            reason.map(|text| one_line(text, 240)),
            envelope.seq,
        );
    }

    fn price(&mut self, usage: &Usage, at: Timestamp, prices: &Prices) -> Share {
        update(&mut self.about.provider, &usage.provider);
        if let Some(model) = usage.model_name() {
            model.clone_into(self.about.model.get_or_insert_default());
        }
        Share::of(usage, self.about.model.as_deref(), at, prices)
    }
}
