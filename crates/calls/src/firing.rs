//! Starts what is due: held tasks, and the calls of schedules.

use chrono::{DateTime, Utc};
use futures_util::future::join_all;
use longarm_identity::Caller;
use longarm_ledger::schedules::{Fired, Schedule};
use longarm_protocol::{Code, Result, Status};

use crate::{call::Host, calls::Calls, catalogue::catalogue, outcome::Outcome, timetable::Timetable, view};

const AT_ONCE: usize = 64;

impl Calls {
    /// Safe to run on many replicas at once. What fails here stays due.
    pub async fn start_due(&self) -> Result<()> {
        let (ledger, schedules) = (self.ledger(), &self.ledger().schedules);
        let mut has_more = schedules.is_anything_due().await?;
        while has_more {
            ledger.release_held().await?;
            let ended = schedules.with_ended_runs(AT_ONCE as i64).await?;
            join_all(ended.iter().map(|schedule| self.settle(schedule)))
                .await
                .into_iter()
                .collect::<Result<()>>()?;
            let due = schedules.lease_due(AT_ONCE as i64).await?;
            let fired = join_all(due.iter().map(|schedule| self.fire(schedule))).await;
            // A refusal may have been the one that pauses its schedule.
            has_more = ended.len() == AT_ONCE || due.len() == AT_ONCE || fired.contains(&Ok(true));
        }
        Ok(())
    }

    /// Counts the run that has ended, and passes over the times that came while it was open.
    async fn settle(&self, schedule: &Schedule) -> Result<()> {
        let ledger = self.ledger();
        let task = ledger.tasks.get_all(schedule.account_id, schedule.open_task.as_slice()).await?.pop();
        let (mut failures, mut next_run) = (schedule.failures, schedule.next_run);
        // One that never started stands for no time.
        if let Some(task) = task.filter(|task| task.status() != Status::Expired) {
            failures = match (task.status(), view::highlights(&task).exit_code) {
                (Status::Cancelled, _) => failures,
                (Status::Completed, None | Some(0)) => 0,
                _ => failures + 1,
            };
            if let Some(end) = task.finished_at.filter(|&end| next_run.is_some_and(|time| time < end)) {
                next_run = next_after(schedule, end);
            }
        }
        ledger.schedules.settle(schedule, failures, next_run).await
    }

    /// Says whether its call was refused.
    async fn fire(&self, schedule: &Schedule) -> Result<bool> {
        let (ledger, Some(due_at)) = (self.ledger(), schedule.next_run) else { return Ok(false) };
        let device = ledger.devices.get(schedule.account_id, schedule.device_id).await?;
        if device.removed_at.is_none() && !ledger.links.is_online(&device).await {
            return Ok(false);
        }
        let token = format!("schedule {} {}", schedule.id, due_at.timestamp_micros());
        // A gateway may have made the call and died, so long ago that the token is free again.
        let (made_at, fired) = match ledger.tasks.holder_of(schedule.account_id, &token).await? {
            Some(task) => (task.created_at, Fired::Task(task.id)),
            None => (Utc::now(), self.make_call(schedule, token).await?),
        };
        let was_refused = matches!(fired, Fired::Refused(_));
        // It stands for all the times that were missed.
        ledger.schedules.record(schedule, due_at, fired, next_after(schedule, made_at.max(due_at))).await?;
        Ok(was_refused)
    }

    async fn make_call(&self, schedule: &Schedule, token: String) -> Result<Fired> {
        let entry = catalogue()
            .get(&schedule.tool)
            .ok_or_else(|| Code::Unavailable.because("A newer gateway set it."))?;
        let caller = Caller {
            account_id: schedule.account_id,
            grant_id: Some(schedule.grant_id),
            scopes: schedule.scopes,
        };
        let host = Host {
            conversation: schedule.conversation.as_deref().cloned(),
            is_schedule: true,
            ..Host::default()
        };
        host.hung_up.cancel();
        let mut arguments = schedule.arguments.0.clone();
        arguments.insert("retry_token".into(), token.into());
        let outcome = self.invoke(&caller, entry, arguments, host).await.outcome;
        match outcome {
            Outcome::Refused(error)
                if matches!(error.code, Code::Unavailable | Code::RateLimited | Code::RetryTokenConflict) =>
            {
                Err(error)
            }
            Outcome::Refused(error) => Ok(Fired::Refused(error)),
            stored => Ok(Fired::Task(stored.task_id().expect("each call of its tool is a task"))),
        }
    }
}

fn next_after(schedule: &Schedule, time: DateTime<Utc>) -> Option<DateTime<Utc>> {
    Timetable::of(schedule).ok()?.after(time).next()
}
