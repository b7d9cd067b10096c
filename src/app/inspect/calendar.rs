//! Days and typed times in one time zone.

use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;

use crate::error::{Error, Result};
use crate::model::event::Timestamp;
use crate::model::text::head;

pub struct Calendar(TimeZone);

/// Which end of a span a typed time is. A whole day is inside the span at either end.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum End {
    Since,
    Until,
}

impl Calendar {
    /// The zone of this name or offset, or else the system's.
    pub fn new(zone: Option<&str>) -> Result<Self> {
        let Some(typed) = zone else { return Ok(Self(TimeZone::system())) };
        jiff::fmt::temporal::DateTimeParser::new().parse_time_zone(typed.trim()).map(Self).map_err(|_| {
            Error::Invalid(format!(
                "`{}` is not a time zone; write it like Europe/Paris, UTC or +05:30",
                head(typed, 60)
            ))
        })
    }

    pub fn name(&self) -> String {
        let offset = || self.0.to_fixed_offset().map_or("local time".into(), |offset| offset.to_string());
        self.0.iana_name().map_or_else(offset, str::to_owned)
    }

    pub fn day_of(&self, at: Timestamp) -> Date {
        self.0.to_datetime(jiff::Timestamp::from_microsecond(at.micros()).unwrap_or(jiff::Timestamp::MAX)).date()
    }

    /// Reads a date, a time, `today`, `yesterday`, or a duration before `now`.
    pub fn read(&self, typed: &str, end: End, now: Timestamp) -> Result<Timestamp> {
        let text = typed.trim().to_lowercase().replace('/', "-");
        let local = |time: DateTime| Some(Timestamp::from_micros(self.0.to_timestamp(time).ok()?.as_microsecond()));
        let day = |date: Date| local(if end == End::Until { date.tomorrow().ok()? } else { date }.into());
        let ago = || {
            let micros = humantime::parse_duration(typed.trim()).ok()?.as_micros().try_into().ok()?;
            Some(Timestamp::from_micros(now.micros().checked_sub(micros)?))
        };
        let moment = match text.as_str() {
            "today" => day(self.day_of(now)),
            "yesterday" => self.day_of(now).yesterday().ok().and_then(day),
            _ if !text.contains(':') => text.parse().ok().map_or_else(ago, day),
            _ => match text.parse::<jiff::Timestamp>() {
                Ok(exact) => Some(Timestamp::from_micros(exact.as_microsecond())),
                Err(_) => text.parse().ok().and_then(local),
            },
        };
        moment.ok_or_else(|| {
            let forms = "2026-05-12, 2026-05-12T13:48, today or 7d";
            Error::Invalid(format!("`{}` is not a date or a time; write it like {forms}", head(typed, 60)))
        })
    }
}
