//! What a link needs to know of the ledger.

use chrono::{DateTime, Utc};
use longarm_protocol::{
    ApprovalId, Decision, DeviceId, JournalId, Result, TaskId,
    frames::{self, Millis, Order},
};

use super::Tasks;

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

pub struct OpenCount {
    pub all: i64,
    /// Those among them whose time has not come.
    pub held: i64,
}

impl Tasks {
    /// In the order stored, without those whose time has not come.
    pub(crate) async fn unfinished(&self, device: DeviceId) -> Result<Vec<Unfinished>> {
        let list = sqlx::query_as!(
            Unfinished,
            r#"SELECT id, sent_to, last_seq, cancel_requested, coalesce(held_until, created_at) AS "created_at!", answered,
                      (SELECT decision FROM approval_answers a
                       WHERE a.task_id = t.id AND a.approval_id = t.answered AND t.approval IS NOT NULL) AS "decision: Decision"
               FROM tasks t WHERE device_id = $1 AND finished_at IS NULL AND (held_until IS NULL OR held_until <= now()) ORDER BY number"#,
            device.0
        );
        Ok(list.fetch_all(&self.db).await?)
    }

    pub async fn count_unfinished(&self, device: DeviceId) -> Result<OpenCount> {
        let count = sqlx::query_as!(
            OpenCount,
            r#"SELECT count(*) AS "all!", count(held_until) AS "held!" FROM tasks WHERE device_id = $1 AND finished_at IS NULL"#,
            device.0
        );
        Ok(count.fetch_one(&self.db).await?)
    }

    /// Commits that these tasks go to `journal` and to no other, and returns those that may still start. Those stored
    /// before `linked_at`, by the database's clock, have waited for the device.
    pub(crate) async fn claim(
        &self,
        ids: &[TaskId],
        journal: JournalId,
        linked_at: DateTime<Utc>,
    ) -> Result<Vec<Order>> {
        let claim = sqlx::query!(
            "WITH claimed AS (
                 UPDATE tasks SET sent_to = $2
                 WHERE id = ANY ($1) AND status = 'queued' AND NOT cancel_requested AND held_until IS NULL AND coalesce(sent_to, $2) = $2
                 RETURNING id, device_id, operation, expires_at, created_at, number
             )
             SELECT id, device_id, operation, expires_at, created_at FROM claimed ORDER BY number",
            ids as _,
            journal.0
        );
        let orders = claim.fetch_all(&self.db).await?.into_iter().map(|task| Order {
            id: task.id,
            device_id: task.device_id,
            operation: task.operation.0,
            sent_at: frames::now(),
            expires_at: task.expires_at.timestamp_millis(),
            backlog: task.created_at < linked_at,
        });
        Ok(orders.collect())
    }

    pub(crate) async fn may_start(&self, device: DeviceId, task: TaskId) -> Result<bool> {
        let wanted = sqlx::query!(
            "SELECT FROM tasks WHERE id = $1 AND device_id = $2 AND status = 'queued' AND NOT cancel_requested",
            task.0,
            device.0
        );
        Ok(wanted.fetch_optional(&self.db).await?.is_some())
    }

    /// Moves a queued task's expiry on, though never past that of a new task.
    pub(crate) async fn postpone(&self, device: DeviceId, task: TaskId, until: Millis) -> Result<()> {
        let until = DateTime::from_timestamp_millis(until.max(0)).unwrap_or_default().min(self.expiry());
        sqlx::query!(
            "UPDATE tasks SET expires_at = $3 WHERE id = $1 AND device_id = $2 AND status = 'queued' AND expires_at < $3",
            task.0,
            device.0,
            until
        )
        .execute(&self.db)
        .await?;
        Ok(())
    }

    /// Has this gateway's links look again, where a device may have missed a task, a cancel or an answer.
    pub(crate) async fn repeat_news(&self) -> Result<()> {
        let with_news = sqlx::query_scalar!(
            "SELECT DISTINCT device_id FROM tasks
             WHERE finished_at IS NULL AND held_until IS NULL AND updated_at < now() - interval '1 second'
               AND (status = 'queued' OR cancel_requested OR (approval IS NOT NULL AND answered IS NOT NULL))"
        );
        let devices = with_news.fetch_all(&self.db).await?;
        devices.into_iter().filter_map(|device| self.links.get(device)).for_each(|link| link.request_sync());
        Ok(())
    }
}
