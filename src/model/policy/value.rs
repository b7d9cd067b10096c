//! The value of one setting: reading it as people type it, and showing it.

use std::time::Duration;

use serde::{Serialize, Serializer};

use super::Action;
use crate::model::event::LARGEST_COUNT;
use crate::model::text::{figures, head};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SettingUnit {
    OnOff,
    Choice,
    Count,
    /// A count of 2 or more: once is no repeat.
    Repeats,
    /// A count from 0.
    Times,
    Minutes,
    Dollars,
    Percent,
    /// Seconds, typed like `90s` or `12h`.
    Duration,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value {
    Off,
    Number(f64),
    Switch(bool),
    Action(Action),
}

impl SettingUnit {
    pub fn read(self, typed: &str) -> Result<Value, String> {
        let text = typed.trim().to_lowercase();
        let value = match (self, text.as_str()) {
            (Self::OnOff, "true" | "on" | "yes") => Some(Value::Switch(true)),
            (Self::OnOff, "false" | "off" | "no") => Some(Value::Switch(false)),
            (Self::OnOff, _) => None,
            (Self::Choice, word) => Action::from_word(word).map(Value::Action),
            (_, "off" | "none" | "null" | "false") => Some(Value::Off),
            (_, number) => {
                self.read_number(number).filter(|number| self.allows(*number)).map(Value::Number)
            }
        };
        value.ok_or_else(|| format!("expected {}, not {:?}", self.expected(), head(typed, 40)))
    }

    fn read_number(self, text: &str) -> Option<f64> {
        let seconds = || humantime::parse_duration(text).ok().map(|span| span.as_secs_f64());
        match self {
            Self::Duration => plain_number(text).or_else(seconds),
            Self::Minutes => plain_number(text).or_else(|| Some(seconds()? / 60.0)),
            Self::Dollars => plain_number(text.trim_start_matches('$')),
            Self::Percent => plain_number(text.trim_end_matches('%').trim_end()),
            _ => [("k", 1e3), ("m", 1e6)]
                .iter()
                .find_map(|(suffix, scale)| {
                    Some((plain_number(text.strip_suffix(suffix)?)? * scale).round())
                })
                .or_else(|| plain_number(text)),
        }
    }

    fn allows(self, number: f64) -> bool {
        number <= LARGEST_COUNT as f64
            && match self {
                Self::Count => number >= 1.0 && number.fract() == 0.0,
                Self::Repeats => number >= 2.0 && number.fract() == 0.0,
                Self::Times => (0.0..=100.0).contains(&number) && number.fract() == 0.0,
                Self::Dollars => number >= 0.0,
                Self::Percent => (0.0..=100.0).contains(&number),
                _ => number > 0.0 && number <= 1e9,
            }
    }

    fn expected(self) -> &'static str {
        match self {
            Self::OnOff => "true or false",
            Self::Choice => "approval, pause, stop or warn",
            Self::Count => "a whole number from 1 (like 50000 or 50k), or off",
            Self::Repeats => "a whole number from 2, or off",
            Self::Times => "a whole number from 0 to 100",
            Self::Minutes => "minutes above 0 (like 90 or 2h), or off",
            Self::Dollars => "dollars from 0 (like 2.50), or off",
            Self::Percent => "a number from 0 to 100, or off",
            Self::Duration => "a duration (like 90s or 12h), or off",
        }
    }

    /// The smallest round value at or above `number`.
    pub fn round_up(self, number: f64) -> f64 {
        match self {
            Self::Dollars => (number * 1e8).round() / 1e8,
            Self::Minutes => (number * 1e3).ceil() / 1e3,
            _ => number.ceil(),
        }
    }

    pub fn show(self, value: Value) -> String {
        match value {
            Value::Off => "off".into(),
            Value::Switch(on) => on.to_string(),
            Value::Action(action) => action.to_string(),
            Value::Number(number) => match self {
                Self::Dollars => figures::dollars(number),
                Self::Percent => format!("{number}"),
                Self::Minutes if number.fract() == 0.0 => format!("{number} min"),
                Self::Minutes => figures::duration((number * 60_000.0) as u64),
                Self::Duration => {
                    humantime::format_duration(Duration::from_secs_f64(number)).to_string()
                }
                _ => figures::grouped(number as u64),
            },
        }
    }
}

/// A comma counts only between thousands, so that `1,5` is refused and not read as 15.
fn plain_number(text: &str) -> Option<f64> {
    let whole = text.split('.').next().unwrap_or_default();
    let is_grouped =
        !whole.starts_with("0,") && whole.split(',').skip(1).all(|group| group.len() == 3);
    let is_clear = is_grouped && !text[whole.len()..].contains(',');
    if is_clear { text.replace([',', '_'], "").parse().ok() } else { None }
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match *self {
            Self::Off => serializer.serialize_none(),
            Self::Switch(on) => serializer.serialize_bool(on),
            Self::Action(action) => action.serialize(serializer),
            Self::Number(number) => whole_if_possible(&number, serializer),
        }
    }
}

/// Writes `1000.0` as `1000`, since most figures are counts.
pub fn whole_if_possible<S: Serializer>(number: &f64, serializer: S) -> Result<S::Ok, S::Error> {
    if number.fract() == 0.0 && (0.0..=LARGEST_COUNT as f64).contains(number) {
        serializer.serialize_u64(*number as u64)
    } else {
        serializer.serialize_f64(*number)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_numbers_as_people_type_them() {
        for (unit, typed, number) in [
            (SettingUnit::Count, "1.5M", 1_500_000.0),
            (SettingUnit::Count, "100,000", 100_000.0),
            (SettingUnit::Count, "1e5", 100_000.0),
            (SettingUnit::Dollars, "$2.50", 2.5),
            (SettingUnit::Percent, "80 %", 80.0),
            (SettingUnit::Minutes, "2h", 120.0),
            (SettingUnit::Duration, "90s", 90.0),
        ] {
            assert_eq!(unit.read(typed), Ok(Value::Number(number)), "{typed}");
        }
        assert_eq!(SettingUnit::Dollars.read(" OFF "), Ok(Value::Off));
    }

    #[test]
    fn refuses_what_is_out_of_range_or_ambiguous() {
        for (unit, typed) in [
            (SettingUnit::Count, "0"),
            (SettingUnit::Count, "1.5"),
            (SettingUnit::Dollars, "2,50"),
            (SettingUnit::Dollars, "0,500"),
            (SettingUnit::Dollars, "1.000,50"),
            (SettingUnit::Dollars, "-1"),
            (SettingUnit::Dollars, "nan"),
            (SettingUnit::Dollars, "inf"),
            (SettingUnit::Percent, "101"),
            (SettingUnit::Choice, "kill"),
        ] {
            assert!(unit.read(typed).is_err(), "{typed}");
        }
    }
}
