//! Schedules: a call, and the times at which it is made.

mod firing;

use chrono::{DateTime, Utc};
pub(crate) use firing::pause_after_restore;
pub use firing::{Fired, MOST_FAILURES};
use longarm_protocol::{
    AccountId, Code, DeviceId, Error, Fields, GrantId, Result, ScheduleId, Scopes, TaskId, budget, refuse,
};
use longarm_store::Json;
use sqlx::PgPool;
use uuid::Uuid;

#[derive(Clone, Copy, PartialEq, Eq, sqlx::Type)]
#[sqlx(type_name = "text", rename_all = "snake_case")]
pub enum Pause {
    Asked,
    Failures,
    /// The database went back in time, so the schedule may have fired, or been deleted, since.
    Restored,
}

pub struct Schedule {
    pub id: ScheduleId,
    pub account_id: AccountId,
    /// Its calls are this grant's, with these scopes and from this chat.
    pub grant_id: GrantId,
    pub scopes: Scopes,
    pub conversation: Option<Json<String>>,
    pub device_id: DeviceId,
    pub name: Option<Json<String>>,
    pub cron: String,
    pub time_zone: String,
    pub tool: String,
    pub arguments: Json<Fields>,
    pub pause: Option<Pause>,
    /// The earliest time that has not been fired or passed over.
    pub next_run: Option<DateTime<Utc>>,
    pub check_at: Option<DateTime<Utc>>,
    pub open_task: Option<TaskId>,
    pub failures: i32,
}

pub struct Run {
    pub schedule_id: ScheduleId,
    pub due_at: DateTime<Utc>,
    pub task_id: Option<TaskId>,
    pub refusal: Option<Json<Error>>,
}

pub struct Schedules {
    db: PgPool,
}

impl Schedules {
    pub(crate) fn new(db: &PgPool) -> Self {
        Self { db: db.clone() }
    }

    pub async fn get(&self, account: AccountId, id: ScheduleId) -> Result<Schedule> {
        let find = sqlx::query_as!(
            Schedule,
            "SELECT * FROM schedules WHERE id = $1 AND account_id = $2",
            id.0,
            account.0
        );
        let missing =
            || Code::NotFound.because(format!("There is no schedule {id}. Find it with schedule_list."));
        find.fetch_optional(&self.db).await?.ok_or_else(missing)
    }

    /// Those that call one of `tools`, newest first.
    pub async fn list(
        &self,
        account: AccountId,
        tools: &[&str],
        before: Option<ScheduleId>,
        limit: i64,
    ) -> Result<Vec<Schedule>> {
        let list = sqlx::query_as!(
            Schedule,
            "SELECT * FROM schedules WHERE account_id = $1 AND tool = ANY ($2) AND id < $3 ORDER BY id DESC LIMIT $4",
            account.0,
            tools as _,
            before.map_or(Uuid::max(), |id| id.0),
            limit
        );
        Ok(list.fetch_all(&self.db).await?)
    }

    /// How many are paused although nobody asked for that.
    pub async fn count_stopped(&self, account: AccountId) -> Result<i64> {
        let count = sqlx::query_scalar!(
            r#"SELECT count(*) AS "count!" FROM schedules WHERE account_id = $1 AND pause <> 'asked'"#,
            account.0
        );
        Ok(count.fetch_one(&self.db).await?)
    }

    /// The latest `each` of each, newest first.
    pub async fn runs(&self, schedules: &[ScheduleId], each: i64) -> Result<Vec<Run>> {
        let list = sqlx::query_as!(
            Run,
            "SELECT runs.* FROM unnest($1::uuid[]) id,
                 LATERAL (SELECT * FROM schedule_runs WHERE schedule_id = id ORDER BY due_at DESC LIMIT $2) runs
             ORDER BY due_at DESC",
            schedules as _,
            each
        );
        Ok(list.fetch_all(&self.db).await?)
    }

    /// Gives its id. A retry gets that of the schedule which makes the same call at the same times.
    pub async fn add(&self, new: &Schedule, most: u32) -> Result<ScheduleId> {
        let mut transaction = self.db.begin().await?;
        // One at a time for each account, so that two retries cannot both find no twin.
        sqlx::query!("SELECT FROM accounts WHERE id = $1 FOR NO KEY UPDATE", new.account_id.0)
            .execute(&mut *transaction)
            .await?;
        let others = sqlx::query!(
            r#"SELECT id, coalesce(name = $2, false) AS "has_name!", (cron, time_zone, tool, arguments) = ($3, $4, $5, $6) AS "is_twin!"
               FROM schedules WHERE account_id = $1"#,
            new.account_id.0,
            new.name as _,
            new.cron,
            new.time_zone,
            new.tool,
            new.arguments as _
        );
        let others = others.fetch_all(&mut *transaction).await?;
        if let Some(twin) =
            others.iter().find(|other| other.is_twin && (other.has_name || new.name.is_none()))
        {
            return Ok(twin.id);
        }
        if let Some((other, name)) = others.iter().find(|other| other.has_name).zip(new.name.as_deref()) {
            refuse!(
                Conflict,
                "The schedule {} is called {:?} already. Pass its schedule_id to change it, or choose another name.",
                other.id,
                budget::brief(name, 400)
            );
        }
        if others.len() >= most as usize {
            refuse!(RateLimited, "An account can have {most} schedules. Delete one first.");
        }
        let insert = sqlx::query!(
            "INSERT INTO schedules (id, account_id, grant_id, scopes, conversation, device_id, name, cron, time_zone, tool, arguments,
                                    pause, next_run, check_at)
             SELECT $1, $2, id, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $13 FROM grants WHERE id = $3 AND revoked_at IS NULL FOR SHARE",
            new.id.0,
            new.account_id.0,
            new.grant_id.0,
            new.scopes.to_string(),
            new.conversation as _,
            new.device_id.0,
            new.name as _,
            new.cron,
            new.time_zone,
            new.tool,
            new.arguments as _,
            new.pause as _,
            new.next_run
        );
        if insert.execute(&mut *transaction).await?.rows_affected() == 0 {
            refuse!(NotAllowed, "This connection has been revoked. The user must connect again.");
        }
        transaction.commit().await?;
        Ok(new.id)
    }

    /// Stores what a caller can change. With `restarts`, that includes its pause and its next time.
    pub async fn change(&self, changed: &Schedule, restarts: bool) -> Result<()> {
        sqlx::query!(
            "UPDATE schedules SET grant_id = $3, scopes = $4, conversation = $5, device_id = $6, name = $7, cron = $8, time_zone = $9,
                 tool = $10, arguments = $11, pause = CASE WHEN $2 THEN $12 ELSE pause END, failures = CASE WHEN $2 THEN 0 ELSE failures END,
                 next_run = CASE WHEN $2 THEN $13 ELSE next_run END, check_at = CASE WHEN $2 THEN $13 ELSE next_run END
             WHERE id = $1 AND EXISTS (SELECT FROM grants WHERE id = $3 AND revoked_at IS NULL FOR SHARE)",
            changed.id.0,
            restarts,
            changed.grant_id.0,
            changed.scopes.to_string(),
            changed.conversation as _,
            changed.device_id.0,
            changed.name as _,
            changed.cron,
            changed.time_zone,
            changed.tool,
            changed.arguments as _,
            changed.pause as _,
            changed.next_run
        )
        .execute(&self.db)
        .await?;
        Ok(())
    }

    pub async fn delete(&self, schedule: &Schedule) -> Result<()> {
        sqlx::query!("DELETE FROM schedules WHERE id = $1", schedule.id.0).execute(&self.db).await?;
        Ok(())
    }

    /// Makes it due now, even if it is paused.
    pub async fn run_now(&self, schedule: &Schedule) -> Result<()> {
        let hasten = sqlx::query!(
            "UPDATE schedules SET next_run = least(next_run, now()), check_at = now() WHERE id = $1 AND open_task IS NULL",
            schedule.id.0
        );
        if hasten.execute(&self.db).await?.rows_affected() == 0 {
            refuse!(Conflict, "Its last run has not ended. Wait for that, or cancel it.");
        }
        Ok(())
    }
}
