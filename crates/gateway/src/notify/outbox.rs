//! The outbox, and the leases that let one gateway at a time send to a channel.

use chrono::{DateTime, TimeDelta, Utc};
use longarm_protocol::{Approval, DeviceId, Result, ScheduleId, TaskId};
use longarm_store::{Json, first_id_at};
use sqlx::PgPool;
use uuid::Uuid;

use super::{
    Event, Failure,
    channels::{Channel, query_channels},
};

/// Longer than one send may take. After a crash, this is how long the channel rests.
const LEASE: TimeDelta = TimeDelta::seconds(15);

const LONGEST_PAUSE_SECONDS: i64 = 300;

pub struct Queued {
    pub id: Uuid,
    pub event: Event,
    pub device_id: DeviceId,
    pub task_id: Option<TaskId>,
    pub schedule_id: Option<ScheduleId>,
    pub approval: Option<Json<Approval>>,
    pub created_at: DateTime<Utc>,
}

/// How old an event must be before it is sent.
#[derive(Clone, Copy)]
pub struct Delays {
    pub ended: TimeDelta,
    pub offline: TimeDelta,
}

/// Leases the channels that have something to send.
pub async fn lease(db: &PgPool, delays: Delays) -> Result<Vec<Channel>> {
    let lease = query_channels!(
        "UPDATE channels SET busy_until = now() + $3 WHERE id IN (
             SELECT id FROM channels c
             WHERE busy_until <= now() AND (expires_at IS NULL OR expires_at > now())
               AND EXISTS (SELECT FROM outbox WHERE channel_id = c.id AND is_due(event, created_at, $1, $2))
             ORDER BY busy_until LIMIT 200 FOR UPDATE SKIP LOCKED) RETURNING",
        "",
        delays.ended as _,
        delays.offline as _,
        LEASE as _
    );
    Ok(lease.fetch_all(db).await?)
}

/// What to send next. One that failed goes behind the others, so that it cannot block them.
pub async fn next(db: &PgPool, channel: &Channel, delays: Delays) -> Result<Option<Queued>> {
    let next = sqlx::query_as!(
        Queued,
        "SELECT id, event, device_id, task_id, schedule_id, approval, created_at FROM outbox
         WHERE channel_id = $3 AND is_due(event, created_at, $1, $2) ORDER BY attempts, created_at LIMIT 1",
        delays.ended as _,
        delays.offline as _,
        channel.id
    );
    Ok(next.fetch_optional(db).await?)
}

/// Extends the lease. `None` if it was lost, or the channel is gone.
pub async fn renew(db: &PgPool, channel: &Channel) -> Result<Option<Channel>> {
    hold(db, channel, LEASE).await
}

pub async fn release(db: &PgPool, channel: &Channel) -> Result<()> {
    hold(db, channel, TimeDelta::zero()).await.map(drop)
}

/// Gives the lease up, with a pause that doubles with each failure in a row.
pub async fn retry_later(db: &PgPool, channel: &Channel, queued: &Queued) -> Result<()> {
    sqlx::query!("UPDATE outbox SET attempts = attempts + 1 WHERE id = $1", queued.id).execute(db).await?;
    let pause = (1 << channel.failures.min(16)).min(LONGEST_PAUSE_SECONDS);
    hold(db, channel, TimeDelta::seconds(pause)).await.map(drop)
}

async fn hold(db: &PgPool, channel: &Channel, time: TimeDelta) -> Result<Option<Channel>> {
    let hold = query_channels!(
        "UPDATE channels SET busy_until = now() + $3 WHERE id = $1 AND busy_until = $2 RETURNING",
        "",
        channel.id,
        channel.busy_until,
        time as _
    );
    Ok(hold.fetch_optional(db).await?)
}

pub async fn remove(db: &PgPool, queued: &Queued) -> Result<()> {
    sqlx::query!("DELETE FROM outbox WHERE id = $1", queued.id).execute(db).await?;
    Ok(())
}

pub(super) async fn record_outcome(db: &PgPool, channel: &Channel, failure: Option<&Failure>) -> Result<()> {
    sqlx::query!(
        "UPDATE channels SET last_error = $2::text, failures = CASE WHEN $2 IS NULL THEN 0 ELSE failures + 1 END,
             last_sent_at = CASE WHEN $2 IS NULL THEN now() ELSE last_sent_at END
         WHERE id = $1",
        channel.id,
        failure.map(|failure| failure.reason.as_str())
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Drops the ends that a call on another replica, begun after `since`, was waiting for and returned. Gives their ids.
pub async fn drop_seen(db: &PgPool, channel: &Channel, since: DateTime<Utc>) -> Result<Vec<Uuid>> {
    Ok(sqlx::query_scalar!(
        "DELETE FROM outbox o USING audit a
         WHERE o.channel_id = $1 AND o.event = 'task.ended' AND a.account_id = $2 AND a.id >= $3
           AND a.task_id = o.task_id AND a.at < o.created_at AND a.task_status NOT IN ('queued', 'running', 'needs_approval', 'needs_input')
         RETURNING o.id",
        channel.id,
        channel.account_id.0,
        first_id_at(since)
    )
    .fetch_all(db)
    .await?)
}

/// A gateway that was killed never noted the end of its links. Those that are alive are passed over when due.
pub async fn queue_unparted(db: &PgPool) -> Result<()> {
    sqlx::query!(
        "SELECT count(queue_offline(account_id, id)) FROM devices WHERE link_id IS NOT NULL AND removed_at IS NULL",
    )
    .fetch_one(db)
    .await?;
    Ok(())
}

/// Gives up on what could not be sent for a day, and deletes lapsed subscriptions.
pub async fn delete_stale(db: &PgPool) -> Result<()> {
    sqlx::query!(
        "WITH lapsed AS (DELETE FROM channels WHERE expires_at < now())
         DELETE FROM outbox o
         WHERE created_at < now() - interval '1 day' OR NOT EXISTS (SELECT FROM channels WHERE id = o.channel_id)",
    )
    .execute(db)
    .await?;
    Ok(())
}
