//! The gate's rule for `sb run`, whose command comes to no gate and is frozen instead.

use crate::model::event::Outcome;

/// Where a run stands, once its breaches have been acted on.
#[derive(Clone, Copy, Debug, Default)]
pub struct RunSituation {
    pub is_switched_off: bool,
    /// What has stopped its session, if anything has.
    pub stop: Option<Outcome>,
    /// A hook with a short time-out is holding one call for that.
    pub is_call_held_briefly: bool,
    /// Its processes are frozen, and that is on record.
    pub is_standing_still: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RunMove {
    /// Let its processes work, if its policy could be read and applied.
    GoOn,
    /// Lift its stop, since `sb` is switched off.
    LetGo,
    /// Leave its processes as they are.
    Stay,
    Freeze,
    Cancel,
    /// Its policy ends it.
    End,
}

impl RunSituation {
    pub fn next(self) -> RunMove {
        match self.stop {
            None => RunMove::GoOn,
            Some(Outcome::Cancelled) => RunMove::Cancel,
            Some(_) if self.is_switched_off => RunMove::LetGo,
            Some(Outcome::Stopped) => RunMove::End,
            // Frozen past its hook's short time-out, the agent would run the call once it is thawed.
            Some(_) if self.is_call_held_briefly || self.is_standing_still => RunMove::Stay,
            Some(_) => RunMove::Freeze,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stopped_run_is_frozen_or_ended_unless_a_person_has_switched_sb_off() {
        let stopped = |outcome| RunSituation { stop: Some(outcome), ..RunSituation::default() };
        let paused = stopped(Outcome::Paused);
        for (situation, right) in [
            (RunSituation::default(), RunMove::GoOn),
            (paused, RunMove::Freeze),
            (RunSituation { is_standing_still: true, ..paused }, RunMove::Stay),
            (RunSituation { is_call_held_briefly: true, ..paused }, RunMove::Stay),
            (RunSituation { is_switched_off: true, ..paused }, RunMove::LetGo),
            (RunSituation { is_standing_still: true, ..stopped(Outcome::Stopped) }, RunMove::End),
            (RunSituation { is_switched_off: true, ..stopped(Outcome::Stopped) }, RunMove::LetGo),
            (
                RunSituation { is_switched_off: true, ..stopped(Outcome::Cancelled) },
                RunMove::Cancel,
            ),
        ] {
            assert_eq!(situation.next(), right, "{situation:?}");
        }
    }
}
