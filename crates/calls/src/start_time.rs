//! A call's `start_at`.

use chrono::{DateTime, SecondsFormat, TimeDelta, Utc};
use longarm_protocol::{Code, Error, Result};

const FURTHEST: TimeDelta = TimeDelta::days(366);

/// A time that is only just past means now. An older one is a mistake, since a model seldom knows the date.
const OLDEST: TimeDelta = TimeDelta::days(1);

pub fn parse(text: &str) -> Result<DateTime<Utc>> {
    let time =
        DateTime::parse_from_rfc3339(text).or_else(|_| DateTime::parse_from_str(text, "%Y-%m-%dT%H:%M%#z"));
    time.map(|time| time.to_utc()).map_err(|_| {
        Code::InvalidArgument.because(format!(
            "start_at must be a time with its offset, such as 2030-01-31T22:00:00+01:00. It is now {}.",
            in_words(Utc::now())
        ))
    })
}

/// Why no new task can have it.
pub fn obstacle(time: DateTime<Utc>) -> Option<Error> {
    let fault = match time - Utc::now() {
        ahead if ahead > FURTHEST => "over a year away",
        ahead if ahead < -OLDEST => "over a day ago",
        _ => return None,
    };
    let now = in_words(Utc::now());
    Some(Code::InvalidArgument.because(format!(
        "start_at is {fault}; it is now {now}. Correct it, or leave it out to start at once."
    )))
}

pub fn in_words(time: DateTime<Utc>) -> String {
    time.to_rfc3339_opts(SecondsFormat::Secs, true)
}
