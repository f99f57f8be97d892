//! A point in history: an event number, a time, or an age.

use std::str::FromStr;

use jiff::civil::{DateTime, Time};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::{Seq, parse_duration};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Moment {
    Event(Seq),
    Time(Timestamp),
}

impl FromStr for Moment {
    type Err = String;

    fn from_str(text: &str) -> std::result::Result<Self, String> {
        (text.parse().map(Self::Event).ok())
            .or_else(|| parse_time(text.trim(), Timestamp::now()).map(Self::Time))
            .ok_or_else(|| {
                "expected an event number, an age such as 2h, or a time in UTC such as 09:10, 2026-03-01 or 2026-03-01T03:00:00Z".into()
            })
    }
}

/// A time that names no zone is in UTC, as all that are shown are. One with no date is the last that has passed.
fn parse_time(text: &str, now: Timestamp) -> Option<Timestamp> {
    let in_utc = |civil: DateTime| TimeZone::UTC.to_timestamp(civil).ok();
    let civil = text.strip_suffix("UTC").or(text.strip_suffix('Z')).unwrap_or(text).trim_end();
    let clock = ["%H:%M", "%H:%M:%S"].iter().find_map(|format| Time::strptime(format, civil).ok());
    if let Some(clock) = clock {
        let today = in_utc(TimeZone::UTC.to_datetime(now).date().to_datetime(clock))?;
        return if today > now {
            today.checked_sub(SignedDuration::from_hours(24)).ok()
        } else {
            Some(today)
        };
    }
    // A slip such as 25:00 must not pass for an age.
    if civil.contains(':') && !civil.contains('-') {
        return None;
    }
    // A zone in brackets would be passed over.
    let dated = || civil.parse().ok().filter(|_| !civil.contains('[')).and_then(in_utc);
    text.parse().ok().or_else(dated).or_else(|| now.checked_sub(parse_duration(text)?.abs()).ok())
}

impl TryFrom<String> for Moment {
    type Error = String;

    fn try_from(text: String) -> std::result::Result<Self, String> {
        text.parse()
    }
}

impl From<Moment> for String {
    fn from(moment: Moment) -> Self {
        match moment {
            Moment::Event(seq) => seq.to_string(),
            Moment::Time(time) => time.to_string(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_can_be_typed_as_it_is_shown_or_shorter() {
        let now = "2026-03-02T09:30:00Z".parse().unwrap();
        for (typed, meant) in [
            ("2026-03-01T03:12:09Z", "2026-03-01T03:12:09Z"),
            ("2026-03-01T04:12:09+01:00", "2026-03-01T03:12:09Z"),
            ("2026-03-01 03:12:09 UTC", "2026-03-01T03:12:09Z"),
            ("2026-03-01 03:12", "2026-03-01T03:12:00Z"),
            ("2026-03-01", "2026-03-01T00:00:00Z"),
            ("09:10", "2026-03-02T09:10:00Z"),
            ("9:10", "2026-03-02T09:10:00Z"),
            ("23:10:05 UTC", "2026-03-01T23:10:05Z"),
            ("2h", "2026-03-02T07:30:00Z"),
        ] {
            assert_eq!(parse_time(typed, now).map(crate::text::time).as_deref(), Some(meant), "{typed}");
        }
        for typed in ["2026-02-30", "yesterday", "09:10 CET", "2026-03-01T03:12[Europe/Paris]", "25:00"] {
            assert_eq!(parse_time(typed, now), None, "{typed}");
        }
    }
}
