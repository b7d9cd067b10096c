//! Points in time. Nothing here reads a clock.

use std::fmt;
use std::str::FromStr;

use chrono::{DateTime, NaiveDateTime, SecondsFormat, Utc};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A moment, to the microsecond. It prints and parses as RFC 3339.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Timestamp(i64);

impl Timestamp {
    pub(crate) const fn from_micros(micros: i64) -> Self {
        Self(micros)
    }

    pub(crate) const fn from_millis(millis: i64) -> Self {
        Self(millis.saturating_mul(1000))
    }

    /// Reads a count since 1970, in the unit that makes it a date between 1973 and 5138.
    pub(crate) fn from_epoch(count: f64) -> Self {
        let micros = match count {
            ..1e11 => count * 1e6,
            ..1e14 => count * 1e3,
            ..1e17 => count,
            _ => count / 1e3,
        };
        Self(micros.round() as i64)
    }

    /// Microseconds since 1970.
    pub const fn micros(self) -> i64 {
        self.0
    }

    /// Milliseconds from `earlier` to this moment; zero if the clock went backwards.
    pub(crate) fn millis_since(self, earlier: Self) -> u64 {
        u64::try_from((self.0 / 1000).saturating_sub(earlier.0 / 1000)).unwrap_or(0)
    }

    pub(crate) fn plus_millis(self, millis: u64) -> Self {
        let micros = i64::try_from(millis).unwrap_or(i64::MAX).saturating_mul(1000);
        Self(self.0.saturating_add(micros))
    }

    pub(crate) fn minus_millis(self, millis: u64) -> Self {
        Self(self.0.saturating_sub(Self(0).plus_millis(millis).0))
    }

    /// Days since 1970, in UTC.
    pub(crate) fn day(self) -> i64 {
        self.0.div_euclid(86_400_000_000)
    }

    pub(crate) fn utc(self) -> DateTime<Utc> {
        DateTime::from_timestamp_micros(self.0).unwrap_or_default()
    }
}

impl From<std::time::SystemTime> for Timestamp {
    fn from(time: std::time::SystemTime) -> Self {
        Self(DateTime::<Utc>::from(time).timestamp_micros())
    }
}

impl FromStr for Timestamp {
    type Err = String;

    /// A time with no zone is UTC.
    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let zoned = DateTime::parse_from_rfc3339(text).or_else(|_| text.parse());
        let unzoned = || {
            let spelled = text.replacen(' ', "T", 1).replace('/', "-");
            if !text.bytes().take(4).all(|byte| byte.is_ascii_digit()) {
                return None;
            }
            spelled
                .parse::<NaiveDateTime>()
                .or_else(|_| NaiveDateTime::parse_from_str(&spelled, "%Y-%m-%dT%H:%M"))
                .ok()
        };
        match zoned.ok().map(|time| time.naive_utc()).or_else(unzoned) {
            Some(time) => Ok(Self(time.and_utc().timestamp_micros())),
            None => Err(format!(
                "{:?} is not a time; write it like 2026-05-12T13:48:27Z",
                crate::model::text::head(text, 40)
            )),
        }
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.utc().to_rfc3339_opts(SecondsFormat::AutoSi, true))
    }
}

impl Serialize for Timestamp {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() {
            serializer.collect_str(self)
        } else {
            serializer.serialize_i64(self.0)
        }
    }
}

impl<'de> Deserialize<'de> for Timestamp {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if deserializer.is_human_readable() {
            String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
        } else {
            i64::deserialize(deserializer).map(Self)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_unambiguous_spelling_is_the_same_moment() {
        let moment: Timestamp = "2026-05-12T13:48:00Z".parse().unwrap();
        for text in [
            "2026-05-12t13:48:00z",
            "2026-05-12 15:48:00+02:00",
            "2026-05-12T15:48:00+0200",
            "2026-05-12 13:48:00 UTC",
            "2026-05-12 13:48:00",
            "2026/05/12 13:48",
        ] {
            assert_eq!(text.parse(), Ok(moment), "{text}");
        }
        assert_eq!(Timestamp::from_epoch(1_778_593_680.0), moment);
        assert_eq!(Timestamp::from_epoch(1_778_593_680_000.0), moment);
    }

    #[test]
    fn a_day_and_month_in_unknown_order_are_refused() {
        assert!("05/12/26 13:48:00".parse::<Timestamp>().is_err());
        assert!("05/12/2026 13:48".parse::<Timestamp>().is_err());
    }
}
