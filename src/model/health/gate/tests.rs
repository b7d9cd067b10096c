use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

const TYPED: GatePoint<'static> = GatePoint::Prompt(PromptOrigin::Typed);

fn call() -> ToolInput {
    ToolInput { name: "shell".into(), tool_call_id: None, arguments: "git push".into() }
}

fn request() -> Pending {
    Pending { request_id: "req_1".into(), summary: "Over budget.".into() }
}

fn paused() -> Situation {
    Situation {
        stop: Some("Paused.".into()),
        is_paused: true,
        closed: Some("Paused.".into()),
        ..Situation::default()
    }
}

fn held() -> Situation {
    Situation { stop: Some(request().summary), pending: Some(request()), ..Situation::default() }
}

fn screened(call: CallVerdict) -> Input {
    Input::Screened { warns: false, stops: false, call }
}

fn asks(key: &str) -> Input {
    screened(CallVerdict::NeedsApproval { key: key.into(), was_approved_late: false })
}

fn forbidden() -> CallVerdict {
    CallVerdict::Forbidden { reason: "No.".into() }
}

fn fault() -> Input {
    Input::Failed { fault: "disk full".into(), is_switched_off: false }
}

fn closed(reason: &str) -> Move {
    Move::Answer(Passage::Closed(reason.into()))
}

/// A gate that waits for [`request`].
fn waiting(point: GatePoint<'_>, waiter: Waiter) -> Gate<'_> {
    let mut gate = Gate::new(point, waiter);
    assert_eq!(gate.next(Input::Looked(held())), Move::Wait);
    gate
}

#[test]
fn a_running_session_is_enrolled_screened_and_let_through() {
    let mut gate = Gate::new(GatePoint::Step, Waiter::Hook);
    let unknown = Situation { needs_enrolling: true, ..Situation::default() };
    assert_eq!(gate.next(Input::Looked(unknown)), Move::Enrol);
    assert_eq!(gate.next(Input::Done), Move::Look);
    assert_eq!(gate.next(Input::Looked(Situation::default())), Move::Screen);
    assert_eq!(gate.next(screened(CallVerdict::Allowed)), Move::Answer(Passage::Open));
}

#[test]
fn only_a_typed_prompt_may_lift_a_pause() {
    let unknown = GatePoint::Prompt(PromptOrigin::Unknown);
    for point in [GatePoint::Step, GatePoint::Prompt(PromptOrigin::Automatic), unknown] {
        let mut gate = Gate::new(point, Waiter::Hook);
        assert_eq!(gate.next(Input::Looked(paused())), Move::RecordStop);
        assert_eq!(gate.next(Input::Done), closed("Paused."));
    }
    let mut gate = Gate::new(TYPED, Waiter::Hook);
    assert_eq!(gate.next(Input::Looked(paused())), Move::ResumeByPrompt);
    assert_eq!(gate.next(Input::PromptRefused("Over budget.".into())), closed("Over budget."));
}

#[test]
fn a_session_that_is_only_watched_is_answered_and_never_acted_on() {
    for (situation, passage) in [
        (Situation::default(), Passage::Open),
        (paused(), Passage::Closed("Paused.".into())),
        (held(), Passage::TimedOut("req_1".into())),
    ] {
        let watched = Situation { is_only_watched: true, needs_enrolling: true, ..situation };
        assert_eq!(
            Gate::new(TYPED, Waiter::Agent).next(Input::Looked(watched)),
            Move::Answer(passage)
        );
    }
}

#[test]
fn switching_off_ends_a_wait_and_lifts_the_stop() {
    let mut gate = waiting(GatePoint::Step, Waiter::Hook);
    assert_eq!(gate.next(Input::Waited(WaitEnd::SwitchedOff)), Move::Look);
    assert_eq!(
        gate.next(Input::Looked(Situation { is_switched_off: true, ..held() })),
        Move::LetGo
    );
    assert_eq!(gate.next(Input::Done), Move::Answer(Passage::Open));
}

#[test]
fn a_forbidden_call_is_refused_even_unrecorded_and_a_stop_comes_first() {
    let mut gate = Gate::new(GatePoint::Step, Waiter::Agent);
    assert_eq!(gate.next(screened(forbidden())), Move::RecordRefusal);
    let refused = Passage::Refused("No. (sb has a fault too: disk full)".into());
    assert_eq!(gate.next(fault()), Move::Answer(refused));

    let over_budget = Input::Screened { warns: false, stops: true, call: forbidden() };
    assert_eq!(gate.next(over_budget), Move::Enforce { stops: true, asks_about_call: false });
}

#[test]
fn a_warning_stops_nothing() {
    let mut gate = Gate::new(GatePoint::Step, Waiter::Hook);
    let warned = Input::Screened { warns: true, stops: false, call: CallVerdict::Allowed };
    assert_eq!(gate.next(warned), Move::Enforce { stops: false, asks_about_call: false });
    assert_eq!(gate.next(Input::Done), Move::Look);
}

#[test]
fn an_approval_covers_its_own_call_and_no_other() {
    let call = call();
    let mut gate = Gate::new(GatePoint::Tool(&call), Waiter::Hook);
    let ask = Move::Enforce { stops: true, asks_about_call: true };
    assert_eq!(gate.next(asks("a")), ask);
    assert_eq!(gate.next(Input::Asked(request())), Move::Wait);
    let approved = WaitEnd::Approved { call_key: Some("a".into()) };
    assert_eq!(gate.next(Input::Waited(approved)), Move::Look);
    assert_eq!(gate.next(asks("b")), ask);
    assert_eq!(gate.next(asks("a")), Move::Answer(Passage::Open));
}

#[test]
fn a_denial_that_lets_the_session_go_on_refuses_only_a_call() {
    let call = call();
    let refused = Move::Answer(Passage::Refused("The operator denied this call: later".into()));
    for (point, waiter, expected) in [
        (GatePoint::Tool(&call), Waiter::Hook, refused.clone()),
        (GatePoint::Step, Waiter::Agent, refused),
        (GatePoint::Step, Waiter::Hook, Move::Look),
    ] {
        let denied =
            WaitEnd::Denied { reason: Some("later".into()), is_about_call: true, closed: None };
        assert_eq!(waiting(point, waiter).next(Input::Waited(denied)), expected);
    }
}

#[test]
fn a_hook_that_runs_out_of_time_expires_the_request_and_other_callers_leave_it_pending() {
    let mut hook = waiting(GatePoint::Step, Waiter::Hook);
    assert_eq!(hook.next(Input::Waited(WaitEnd::OutOfTime)), Move::Expire);
    assert_eq!(hook.next(Input::Done), Move::Wait);
    let expired = WaitEnd::Expired { closed: Some("Nobody answered.".into()) };
    assert_eq!(hook.next(Input::Waited(expired)), closed("Nobody answered."));

    for waiter in [Waiter::BriefHook, Waiter::Agent] {
        let mut gate = waiting(GatePoint::Step, waiter);
        assert_eq!(gate.next(Input::Waited(WaitEnd::OutOfTime)), Move::StopWaiting);
        assert_eq!(gate.next(Input::Done), Move::Answer(Passage::TimedOut("req_1".into())));
    }
}

#[test]
fn a_fault_keeps_a_known_stop_and_otherwise_falls_back() {
    let answer = waiting(GatePoint::Step, Waiter::Hook).next(fault());
    assert_eq!(answer, closed("Over budget. (sb has a fault too: disk full)"));
    assert_eq!(Gate::new(GatePoint::Step, Waiter::Hook).next(fault()), Move::FallBack);
}

#[test]
fn an_unchecked_step_goes_on_only_where_nothing_of_the_users_applies() {
    for (is_guarded, on_error, goes_on) in [
        (false, None, true),
        (true, None, false),
        (true, Some(OnError::Continue), true),
        (false, Some(OnError::Hold), false),
    ] {
        let remains = Remains { is_guarded, on_error, ..Remains::default() };
        assert_eq!(remains.fallback("x") == Fallback::GoOn, goes_on, "{remains:?}");
        let denied = Remains { denial: Some("No.".into()), ..remains };
        assert_eq!(denied.fallback("x"), Fallback::Refuse("No.".into()));
        assert_eq!(Remains { is_switched_off: true, ..denied }.fallback("x"), Fallback::GoOn);
    }
}

/// What may happen during one move.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Happening {
    Nothing,
    Fault,
    Approval,
    Denial,
    Expiry,
    Interruption,
    TimeOut,
    SwitchOff,
}

/// A stand-in for the store and the driver.
struct World {
    situation: Situation,
    has_person_let_go: bool,
}

impl World {
    fn release(&mut self) {
        self.situation =
            Situation { is_switched_off: self.situation.is_switched_off, ..Situation::default() };
    }

    fn carry_out(&mut self, next: &Move, point: GatePoint<'_>, happening: Happening) -> Input {
        if happening == Happening::SwitchOff {
            self.situation.is_switched_off = true;
            self.has_person_let_go = true;
        }
        if happening == Happening::Fault {
            return Input::Failed {
                fault: "disk full".into(),
                is_switched_off: self.situation.is_switched_off,
            };
        }
        match next {
            Move::Look => return Input::Looked(self.situation.clone()),
            // Nothing is due for a session that is stopped already.
            Move::Screen => return screened(CallVerdict::Allowed),
            Move::Wait => return Input::Waited(self.wait(happening)),
            Move::Enrol => self.situation.needs_enrolling = false,
            Move::LetGo => self.release(),
            Move::ResumeByPrompt => {
                self.has_person_let_go |= matches!(point, GatePoint::Prompt(PromptOrigin::Typed));
                self.release();
            }
            Move::Expire => self.pause(),
            _ => {}
        }
        Input::Done
    }

    fn pause(&mut self) {
        self.situation = Situation { is_switched_off: self.situation.is_switched_off, ..paused() };
    }

    fn wait(&mut self, happening: Happening) -> WaitEnd {
        let closed = paused().closed;
        match happening {
            _ if self.situation.pending.is_none() => WaitEnd::Expired { closed },
            Happening::Approval => {
                self.has_person_let_go = true;
                self.release();
                WaitEnd::Approved { call_key: None }
            }
            Happening::Denial => {
                self.pause();
                WaitEnd::Denied { reason: None, is_about_call: true, closed }
            }
            Happening::Expiry => {
                self.pause();
                WaitEnd::Expired { closed }
            }
            Happening::SwitchOff => WaitEnd::SwitchedOff,
            Happening::Interruption => WaitEnd::Interrupted,
            Happening::TimeOut => WaitEnd::OutOfTime,
            // An operator's pause takes the place of the request.
            Happening::Nothing | Happening::Fault => {
                self.pause();
                WaitEnd::Withdrawn
            }
        }
    }

    /// One visit, to its answer.
    fn visit(&mut self, point: GatePoint<'_>, waiter: Waiter, happenings: &[Happening]) -> Passage {
        let mut gate = Gate::new(point, waiter);
        let mut next = Move::Look;
        let then_nothing = std::iter::repeat_n(&Happening::Nothing, 16);
        for happening in happenings.iter().chain(then_nothing) {
            match next {
                Move::Answer(passage) => return passage,
                Move::FallBack => {
                    let remains = Remains {
                        is_switched_off: self.situation.is_switched_off,
                        stop: self.situation.stop.clone(),
                        on_error: Some(OnError::Continue),
                        ..Remains::default()
                    };
                    return remains.fallback("disk full").into();
                }
                _ => next = gate.next(self.carry_out(&next, point, *happening)),
            }
        }
        panic!("the gate never answered");
    }
}

fn visits() -> impl Strategy<Value = Vec<(usize, Waiter, Vec<Happening>)>> {
    use Happening::*;
    let happening = prop_oneof![
        8 => Just(Nothing),
        4 => Just(Fault),
        6 => prop::sample::select(vec![Denial, Expiry, Interruption, TimeOut]),
        1 => prop::sample::select(vec![Approval, SwitchOff]),
    ];
    let waiter = prop::sample::select(vec![Waiter::Agent, Waiter::Hook, Waiter::BriefHook]);
    prop::collection::vec((0..5usize, waiter, prop::collection::vec(happening, 0..8)), 1..6)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 4000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn no_faults_or_decisions_let_a_stopped_session_go_on_without_a_person(
        is_paused: bool,
        needs_enrolling: bool,
        visits in visits(),
    ) {
        let call = call();
        let points = [
            GatePoint::Step,
            GatePoint::Tool(&call),
            TYPED,
            GatePoint::Prompt(PromptOrigin::Automatic),
            GatePoint::Prompt(PromptOrigin::Unknown),
        ];
        let stopped = if is_paused { paused() } else { held() };
        let mut world = World { situation: Situation { needs_enrolling, ..stopped }, has_person_let_go: false };
        for (point, waiter, happenings) in visits {
            let passage = world.visit(points[point], waiter, &happenings);
            let goes_on = matches!(passage, Passage::Open | Passage::Refused(_));
            prop_assert!(!goes_on || world.has_person_let_go, "{passage:?}");
        }
    }
}
