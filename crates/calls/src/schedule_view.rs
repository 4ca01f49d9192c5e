//! A schedule as callers and pages see it.

use chrono::{DateTime, FixedOffset, Utc};
use longarm_ledger::{
    Ledger,
    schedules::{Pause, Run, Schedule},
};
use longarm_protocol::{
    AccountId, Result, Status, budget,
    frames::Operation,
    tools::{ListedSchedule, ScheduledRun, Summary},
};

use crate::{catalogue::catalogue, timetable::Timetable, view};

const RUNS: i64 = 5;
const TEXT_WEIGHT: usize = 400;
const ARGUMENTS_WEIGHT: usize = 3_000;

pub async fn list(
    ledger: &Ledger,
    account: AccountId,
    schedules: &[Schedule],
) -> Result<Vec<ListedSchedule>> {
    let runs =
        ledger.schedules.runs(&Vec::from_iter(schedules.iter().map(|schedule| schedule.id)), RUNS).await?;
    let tasks =
        ledger.tasks.get_all(account, &Vec::from_iter(runs.iter().filter_map(|run| run.task_id))).await?;
    // A run goes with its task.
    let shown = |Run { due_at, task_id, refusal, .. }: &Run| {
        let task = tasks.iter().find(|task| Some(task.id) == *task_id);
        Some(ScheduledRun {
            due_at: *due_at,
            task_id: *task_id,
            status: if refusal.is_some() { Status::Failed } else { task?.status() },
            exit_code: task.and_then(|task| view::highlights(task).exit_code),
            error: refusal
                .as_ref()
                .or(task.and_then(|task| task.error.as_ref()))
                .map(|error| error.brief(TEXT_WEIGHT)),
        })
    };
    let mut listed = Vec::new();
    for schedule in schedules {
        let device = ledger.devices.get(account, schedule.device_id).await?;
        let waits = schedule.next_run.is_some_and(|time| time <= Utc::now())
            && !ledger.links.is_online(&device).await;
        listed.push(ListedSchedule {
            schedule_id: schedule.id,
            name: schedule.name.as_deref().cloned(),
            cron: schedule.cron.clone(),
            time_zone: schedule.time_zone.clone(),
            tool: schedule.tool.clone(),
            arguments: Some(schedule.arguments.0.clone())
                .filter(|all| budget::weight_of_json(all) <= ARGUMENTS_WEIGHT),
            summary: summary(schedule),
            paused: schedule.pause.is_some(),
            note: pause_in_words(schedule).or(waits.then_some("It runs once when its computer is back.")),
            next_run: next_runs(schedule).first().copied(),
            runs: runs.iter().filter(|run| run.schedule_id == schedule.id).filter_map(shown).collect(),
        });
    }
    Ok(listed)
}

/// Up to three. Those that have come while a run is open are left out, since they are passed over.
pub fn next_runs(schedule: &Schedule) -> Vec<DateTime<FixedOffset>> {
    let (Ok(timetable), Some(first)) = (Timetable::of(schedule), schedule.next_run) else {
        return Vec::new();
    };
    let (now, is_paused) = (Utc::now(), schedule.pause.is_some());
    let later = timetable.after(first.max(now)).take_while(|_| !is_paused);
    let times =
        Some(first).filter(|&first| first > now || schedule.open_task.is_none()).into_iter().chain(later);
    times.take(3).map(|time| time.with_timezone(&timetable.zone).fixed_offset()).collect()
}

/// `None` unless Longarm paused it.
pub fn pause_in_words(schedule: &Schedule) -> Option<&'static str> {
    match schedule.pause? {
        Pause::Asked => None,
        Pause::Failures => Some("It failed three times in a row. Mend the cause, and resume it."),
        Pause::Restored => Some("The gateway's database was restored. Resume it if it is still wanted."),
    }
}

fn summary(schedule: &Schedule) -> Option<String> {
    let operation = Operation::of(&schedule.tool, &*schedule.arguments);
    catalogue()
        .summary(&operation)
        .as_ref()
        .map(Summary::text)
        .map(|text| budget::brief(text.trim(), TEXT_WEIGHT))
}
