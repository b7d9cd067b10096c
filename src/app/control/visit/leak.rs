//! Catches an agent that calls its model again while its hook holds it.

use std::time::{Duration, Instant};

use super::{Visit, catch_up};
use crate::app::control::{self, Actor};
use crate::error::Result;

/// By now, the response that made the held call has been counted.
const STREAM_ENDS: Duration = Duration::from_secs(25);

#[derive(Clone, Copy)]
pub struct LeakWatch {
    since: Instant,
    looked_at: Instant,
    responses: u64,
    most_responses: u64,
}

impl LeakWatch {
    pub fn new(responses: u64) -> Self {
        Self {
            since: Instant::now(),
            looked_at: Instant::now(),
            responses,
            most_responses: responses + 1,
        }
    }
}

impl Visit<'_> {
    pub(super) fn responses(&self) -> Result<u64> {
        Ok(self.state()?.spend().total().responses)
    }

    /// An agent that goes on spending under a hold is paused instead, which ends its turn.
    pub(super) fn look_for_leak(&self, mut watch: LeakWatch) -> Result<Option<LeakWatch>> {
        if watch.looked_at.elapsed() < Duration::from_secs(1) {
            return Ok(Some(watch));
        }
        watch.looked_at = Instant::now();
        catch_up(&self.context, &self.logs)?;
        let responses = self.responses()?;
        if watch.since.elapsed() >= STREAM_ENDS {
            watch.most_responses = watch.most_responses.min(watch.responses);
        }
        watch.responses = responses;
        if responses <= watch.most_responses {
            return Ok(Some(watch));
        }
        let why = "it called its model again while it was held";
        control::pause(&self.context, self.row.key, &Actor::policy(), Some(why)).map(|()| None)
    }
}
