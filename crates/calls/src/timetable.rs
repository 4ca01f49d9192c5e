//! The times that a cron expression names in a time zone.

use chrono::{DateTime, Timelike, Utc};
use chrono_tz::{TZ_VARIANTS, Tz};
use croner::{
    Cron,
    parser::{CronParser, FixedTimeRule},
};
use longarm_ledger::schedules::Schedule;
use longarm_protocol::{Code, Result, budget};

pub struct Timetable {
    cron: Cron,
    pub zone: Tz,
}

impl Timetable {
    pub fn new(cron: &str, zone: &str) -> Result<Self> {
        // As in cron itself: a time of day comes once on the days when the clocks change, and an interval goes on.
        let parser =
            CronParser::builder().fixed_time_rule(FixedTimeRule::NoWildcard).sloppy_ranges(true).build();
        let cron = parser.parse(cron).map_err(|error| {
            Code::InvalidArgument.because(format!(
                "cron must be minute, hour, day, month and weekday, such as \"0 3 * * 1-5\". {}",
                budget::brief(&error.to_string(), 600)
            ))
        })?;
        let zone =
            TZ_VARIANTS.iter().find(|known| known.name().eq_ignore_ascii_case(zone)).ok_or_else(|| {
                Code::InvalidArgument
                    .because("time_zone must be an IANA name, such as Europe/Berlin or America/New_York.")
            })?;
        Ok(Self { cron, zone: *zone })
    }

    pub fn of(schedule: &Schedule) -> Result<Self> {
        Self::new(&schedule.cron, &schedule.time_zone)
    }

    pub fn after(&self, time: DateTime<Utc>) -> impl Iterator<Item = DateTime<Utc>> + use<> {
        self.cron
            .iter_after(time.with_nanosecond(0).unwrap_or(time).with_timezone(&self.zone))
            .map(|time| time.to_utc())
    }

    pub fn in_words(&self) -> String {
        self.cron.describe()
    }
}

#[cfg(test)]
mod tests {
    use chrono::TimeDelta;

    use super::*;

    /// A gateway that was away goes on from any instant, so each must lead to the same times.
    #[test]
    fn from_any_instant_around_a_change_of_the_clocks_a_time_of_day_comes_once_a_day() {
        let changes = [
            ("America/New_York", ["2027-03-14T07:00:00Z", "2027-11-07T06:00:00Z"]),
            ("Europe/Berlin", ["2027-03-28T01:00:00Z", "2027-10-31T01:00:00Z"]),
            ("Australia/Lord_Howe", ["2027-10-02T15:30:00Z", "2027-04-03T15:00:00Z"]),
            ("America/Santiago", ["2027-09-05T04:00:00Z", "2027-04-04T03:00:00Z"]),
        ];
        for (zone, change) in changes.into_iter().flat_map(|(zone, both)| both.map(|change| (zone, change))) {
            let change: DateTime<Utc> = change.parse().unwrap();
            for cron in ["0 0 * * *", "30 1 * * *", "45 1 * * *", "0 2 * * *", "15 2 * * *", "30 23 * * *"] {
                let timetable = Timetable::new(cron, zone).unwrap();
                let all = Vec::from_iter(timetable.after(change - TimeDelta::days(2)).take(5));
                assert!(
                    all.windows(2).all(|pair| (23..=25).contains(&(pair[1] - pair[0]).num_hours())),
                    "{cron} {all:?}"
                );
                for start in (-24..24).map(|step| change + TimeDelta::milliseconds(step * 450_001)) {
                    let expected = all.iter().copied().find(|&time| time > start);
                    assert_eq!(timetable.after(start).next(), expected, "{cron} in {zone} from {start}");
                }
            }
        }
    }
}
