//! Times as a study gives them and as results show them.

use std::convert::Infallible;
use std::fmt;
use std::str::FromStr;

use jiff::SignedDuration;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};

/// A time in a study. [`Record::resolve`](super::Record::resolve) puts it on the model's clock.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Moment {
    /// On the model's clock.
    Number(f64),
    /// A date in any form that a data file may use, or a number with a unit of time, such as `90 min`.
    Text(String),
}

impl FromStr for Moment {
    type Err = Infallible;

    fn from_str(text: &str) -> std::result::Result<Self, Infallible> {
        Ok(text.trim().parse().map_or_else(|_| Self::Text(text.into()), Self::Number))
    }
}

impl fmt::Display for Moment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Text(text) => text.fmt(f),
        }
    }
}

impl<'de> Deserialize<'de> for Moment {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        match toml::Value::deserialize(deserializer)? {
            toml::Value::Integer(number) => Ok(Self::Number(number as f64)),
            toml::Value::Float(number) => Ok(Self::Number(number)),
            toml::Value::Datetime(date) => Ok(Self::Text(date.to_string())),
            toml::Value::String(text) => text.parse().map_err(D::Error::custom),
            other => Err(D::Error::custom(format!("expected a number or a date, not {}", other.type_str()))),
        }
    }
}

/// How times on the model's clock map to dates.
#[derive(Clone, Debug, PartialEq)]
pub struct Clock {
    /// The date of time 0.
    pub epoch: jiff::ZonedDateTime,
    /// Whether the data or the study gave an offset or a zone. If not, dates are shown without one.
    pub zoned: bool,
    /// Seconds in one unit of the model's time.
    pub unit: f64,
}

impl Clock {
    /// The date of a time, to the millisecond; `None` beyond the calendar.
    pub fn date(&self, time: f64) -> Option<jiff::ZonedDateTime> {
        let milliseconds = (time * self.unit * 1e3).round();
        let elapsed = milliseconds.is_finite().then(|| SignedDuration::from_millis(milliseconds as i64))?;
        self.epoch.checked_add(elapsed).ok()
    }

    /// A time in ISO 8601, for JSON and CSV: `2024-04-17T10:30:00+02:00`.
    pub fn iso(&self, time: f64) -> String {
        self.format(time, if self.zoned { "%Y-%m-%dT%H:%M:%S%.f%:z" } else { "%Y-%m-%dT%H:%M:%S%.f" })
    }

    /// A time for people, to the second: `2024-04-17 10:30:00+02:00`.
    pub fn show(&self, time: f64) -> String {
        self.format(time, if self.zoned { "%Y-%m-%d %H:%M:%S%:z" } else { "%Y-%m-%d %H:%M:%S" })
    }

    fn format(&self, time: f64, pattern: &str) -> String {
        self.date(time).map_or_else(|| time.to_string(), |date| date.strftime(pattern).to_string())
    }
}
