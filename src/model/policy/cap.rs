//! The limits on what all sessions together may spend within a day or a week of the calendar.

use chrono::{NaiveDate, Weekday};

use super::Setting;
use crate::model::event::{Timestamp, words};

words! {
    /// A limit on all sessions together.
    Cap { Daily = "daily", Weekly = "weekly" }
}

/// What all sessions together have spent since a cap's period began.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SharedSpend {
    pub since: Timestamp,
    pub cost_usd: f64,
}

impl Cap {
    pub fn of(setting: Setting) -> Option<Self> {
        Self::ALL.iter().copied().find(|cap| cap.setting() == setting)
    }

    pub fn setting(self) -> Setting {
        match self {
            Self::Daily => Setting::MaxDailyCostUsd,
            Self::Weekly => Setting::MaxWeeklyCostUsd,
        }
    }

    /// The first day of the period that holds `day`. A week begins on Monday.
    pub fn first_day(self, day: NaiveDate) -> NaiveDate {
        match self {
            Self::Daily => day,
            Self::Weekly => day.week(Weekday::Mon).checked_first_day().unwrap_or(day),
        }
    }

    /// Its present period, in words.
    pub fn period(self) -> &'static str {
        match self {
            Self::Daily => "today",
            Self::Weekly => "this week",
        }
    }
}
