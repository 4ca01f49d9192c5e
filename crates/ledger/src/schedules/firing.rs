//! The steps of a run. Each is safe to repeat, on any replica: a time's task is found again by its retry token.

use chrono::{DateTime, TimeDelta, Utc};
use longarm_protocol::{DeviceId, Error, Result, TaskId};
use longarm_store::Json;
use sqlx::PgExecutor;

use super::{Schedule, Schedules};

/// So many in a row pause a schedule.
pub const MOST_FAILURES: i32 = 3;

const KEPT_RUNS: i64 = 30;

/// After a crash, this is how long a due schedule rests.
const LEASE: TimeDelta = TimeDelta::seconds(3);

/// A device that connects wakes its schedules. This only makes up for a lost wake.
const WAIT_FOR_DEVICE: TimeDelta = TimeDelta::minutes(10);

pub enum Fired {
    Task(TaskId),
    Refused(Error),
}

impl Schedules {
    /// Whether a run has ended or is due, or a held task is. It is all that an idle gateway asks.
    pub async fn is_anything_due(&self) -> Result<bool> {
        let ask = sqlx::query_scalar!(
            r#"SELECT EXISTS (SELECT FROM (SELECT held_until FROM tasks WHERE held_until IS NOT NULL AND finished_at IS NULL
                                           ORDER BY held_until LIMIT 1) first WHERE held_until <= now())
                   OR EXISTS (SELECT FROM (SELECT check_at FROM schedules WHERE open_task IS NULL ORDER BY check_at LIMIT 1) first
                              WHERE check_at <= now())
                   OR EXISTS (SELECT FROM schedules WHERE open_task IS NOT NULL
                              AND (SELECT finished_at IS NULL FROM tasks WHERE id = open_task) IS NOT TRUE) AS "is_due!""#
        );
        Ok(ask.fetch_one(&self.db).await?)
    }

    /// Those whose last run has ended, and has not been settled.
    pub async fn with_ended_runs(&self, limit: i64) -> Result<Vec<Schedule>> {
        let list = sqlx::query_as!(
            Schedule,
            "SELECT * FROM schedules
             WHERE open_task IS NOT NULL AND (SELECT finished_at IS NULL FROM tasks WHERE id = open_task) IS NOT TRUE LIMIT $1",
            limit
        );
        Ok(list.fetch_all(&self.db).await?)
    }

    /// `next_run` counts unless the schedule has been given another meanwhile.
    pub async fn settle(
        &self,
        schedule: &Schedule,
        failures: i32,
        next_run: Option<DateTime<Utc>>,
    ) -> Result<()> {
        sqlx::query!(
            "UPDATE schedules SET open_task = NULL, failures = $3, next_run = CASE WHEN next_run = $4 THEN $5 ELSE next_run END,
                 check_at = CASE WHEN next_run = $4 THEN $5 ELSE next_run END
             WHERE id = $1 AND open_task = $2",
            schedule.id.0,
            schedule.open_task as _,
            failures,
            schedule.next_run,
            next_run
        )
        .execute(&self.db)
        .await?;
        Ok(())
    }

    /// Leases those that are due, once those that keep failing are paused.
    pub async fn lease_due(&self, limit: i64) -> Result<Vec<Schedule>> {
        let lease = sqlx::query_as!(
            Schedule,
            "WITH stopped AS (
                 UPDATE schedules SET pause = 'failures', next_run = NULL, check_at = NULL
                 WHERE failures > 0 AND failures >= $2 AND pause IS NULL)
             UPDATE schedules s SET check_at = now() + CASE
                 WHEN (SELECT link_id IS NULL AND removed_at IS NULL FROM devices WHERE id = s.device_id) THEN $4::interval ELSE $3 END
             WHERE id = ANY (ARRAY(
                 SELECT id FROM schedules WHERE open_task IS NULL AND check_at <= now() AND (failures < $2 OR pause IS NOT NULL)
                 ORDER BY check_at LIMIT $1 FOR UPDATE SKIP LOCKED))
             RETURNING *",
            limit,
            MOST_FAILURES,
            LEASE as _,
            WAIT_FOR_DEVICE as _
        );
        Ok(lease.fetch_all(&self.db).await?)
    }

    /// Notes what became of the time `due_at`, and moves on to `next_run`.
    pub async fn record(
        &self,
        schedule: &Schedule,
        due_at: DateTime<Utc>,
        fired: Fired,
        next_run: Option<DateTime<Utc>>,
    ) -> Result<()> {
        let (task, refusal) = match fired {
            Fired::Task(id) => (Some(id), None),
            Fired::Refused(error) => (None, Some(Json(error))),
        };
        sqlx::query!(
            "WITH added AS (
                 INSERT INTO schedule_runs SELECT id, $2, $3, $4 FROM schedules WHERE id = $1 FOR KEY SHARE
                 ON CONFLICT DO NOTHING RETURNING task_id),
             old AS (
                 DELETE FROM schedule_runs WHERE schedule_id = $1
                 AND due_at <= (SELECT due_at FROM schedule_runs WHERE schedule_id = $1 ORDER BY due_at DESC OFFSET $6 LIMIT 1))
             UPDATE schedules SET open_task = coalesce((SELECT task_id FROM added), open_task),
                 failures = failures + (SELECT count(*) FROM added WHERE task_id IS NULL),
                 (next_run, check_at) = (SELECT time, time FROM (
                     SELECT CASE WHEN next_run <> $2 THEN next_run WHEN pause IS NULL THEN $5::timestamptz END AS time) next)
             WHERE id = $1",
            schedule.id.0,
            due_at,
            task as _,
            refusal as _,
            next_run,
            KEPT_RUNS - 1
        )
        .execute(&self.db)
        .await?;
        Ok(())
    }

    /// For a device that has connected.
    pub(crate) async fn wake(&self, device: DeviceId) -> Result<()> {
        sqlx::query!(
            "UPDATE schedules SET check_at = next_run WHERE device_id = $1 AND next_run <= now()",
            device.0
        )
        .execute(&self.db)
        .await?;
        Ok(())
    }
}

/// Pauses every schedule, or those of one device that were due before the database came into sight.
pub async fn pause_after_restore(
    db: impl PgExecutor<'_>,
    device: Option<DeviceId>,
    since: DateTime<Utc>,
) -> Result<()> {
    sqlx::query!(
        "UPDATE schedules SET pause = coalesce(pause, 'restored'), next_run = NULL, check_at = NULL
         WHERE $1::uuid IS NULL OR device_id = $1 AND next_run < $2",
        device as _,
        since
    )
    .execute(db)
    .await?;
    Ok(())
}
