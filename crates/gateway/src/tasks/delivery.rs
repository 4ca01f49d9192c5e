//! What a link needs to know of the ledger.

use chrono::{DateTime, Utc};
use longarm_protocol::{
    ApprovalId, Decision, DeviceId, JournalId, Result, TaskId,
    frames::{self, Operation, Order},
};
use sqlx::PgPool;

use crate::db::Json;

#[derive(sqlx::FromRow)]
pub struct Unfinished {
    pub id: TaskId,
    pub sent_to: Option<JournalId>,
    pub last_seq: i32,
    pub cancel_requested: bool,
    pub created_at: DateTime<Utc>,
    pub answered: Option<ApprovalId>,
    /// The answer to `answered`, until the device reports that it has it.
    pub decision: Option<Decision>,
}

/// In the order stored.
pub async fn unfinished(db: &PgPool, device: DeviceId) -> Result<Vec<Unfinished>> {
    Ok(sqlx::query_as(
        "SELECT id, sent_to, last_seq, cancel_requested, created_at, answered,
                (SELECT decision FROM approval_answers a WHERE a.task_id = t.id AND a.approval_id = t.answered AND t.approval IS NOT NULL) AS decision
         FROM tasks t WHERE device_id = $1 AND finished_at IS NULL ORDER BY number",
    )
    .bind(device)
    .fetch_all(db)
    .await?)
}

pub(super) async fn count_unfinished(db: &PgPool, device: DeviceId) -> Result<i64> {
    let count = sqlx::query_scalar("SELECT count(*) FROM tasks WHERE device_id = $1 AND finished_at IS NULL");
    Ok(count.bind(device).fetch_one(db).await?)
}

/// Commits that these tasks go to `journal` and to no other, and returns those that may still start.
pub async fn claim(
    db: &PgPool,
    ids: &[TaskId],
    journal: JournalId,
    connected_at: DateTime<Utc>,
) -> Result<Vec<Order>> {
    type Claimed = (TaskId, DeviceId, Json<Operation>, DateTime<Utc>, bool);
    let claimed: Vec<Claimed> = sqlx::query_as(
        "WITH claimed AS (
             UPDATE tasks SET sent_to = $2
             WHERE id = ANY ($1) AND status = 'queued' AND NOT cancel_requested AND coalesce(sent_to, $2) = $2
             RETURNING id, device_id, operation, expires_at, created_at, number
         )
         SELECT id, device_id, operation, expires_at, created_at < $3 FROM claimed ORDER BY number",
    )
    .bind(ids)
    .bind(journal)
    .bind(connected_at)
    .fetch_all(db)
    .await?;
    let orders = claimed.into_iter().map(|(id, device_id, Json(operation), expires_at, backlog)| Order {
        id,
        device_id,
        operation,
        sent_at: frames::now(),
        expires_at: expires_at.timestamp_millis(),
        backlog,
    });
    Ok(orders.collect())
}

pub async fn may_start(db: &PgPool, device: DeviceId, task: TaskId) -> Result<bool> {
    let wanted = sqlx::query(
        "SELECT FROM tasks WHERE id = $1 AND device_id = $2 AND status = 'queued' AND NOT cancel_requested",
    );
    Ok(wanted.bind(task).bind(device).fetch_optional(db).await?.is_some())
}

/// Devices that may have missed a task, a cancel or an answer.
pub async fn devices_with_news(db: &PgPool) -> Result<Vec<DeviceId>> {
    Ok(sqlx::query_scalar(
        "SELECT DISTINCT device_id FROM tasks
         WHERE finished_at IS NULL AND updated_at < now() - interval '1 second'
           AND (status = 'queued' OR cancel_requested OR (approval IS NOT NULL AND answered IS NOT NULL))",
    )
    .fetch_all(db)
    .await?)
}
