//! Stores new tasks, many to a commit, and hands them to their links.

use std::{collections::HashMap, sync::Arc};

use chrono::{DateTime, TimeDelta, Utc};
use longarm_protocol::{
    AccountId, AiSessionId, Code, DeviceId, Error, GrantId, JournalId, Result, TaskId, WorkspaceId,
    frames::{self, Operation, Order},
    tools::Summary,
};
use longarm_store::{Json, column, writer};
use sqlx::PgConnection;
use uuid::Uuid;

use super::{Task, Tasks, Watch, replay};
use crate::peers::{self, Peer};

/// The most in one commit.
pub const MAX_ROWS: usize = 256;

/// A larger task gets a commit to itself, so that it holds up no other.
const MAX_GROUPED_BYTES: usize = 128 * 1024;

pub struct NewTask {
    pub account_id: AccountId,
    /// Absent for the person in the console.
    pub grant_id: Option<GrantId>,
    pub device_id: DeviceId,
    pub workspace_id: Option<WorkspaceId>,
    pub ai_session_id: Option<AiSessionId>,
    pub operation: Operation,
    /// For an operation whose arguments are over [`MAX_LISTED_BYTES`](super::history::MAX_LISTED_BYTES).
    pub summary: Option<Summary>,
    pub retry_token: Option<String>,
    pub start_at: Option<DateTime<Utc>>,
    /// Stored with the task, or not at all.
    pub new_peer: Option<Peer>,
    /// An argument that the caller left to us. A retry is the same call whatever we chose for it.
    pub left_to_us: Option<&'static str>,
    /// Whether, with no token, an unfinished twin may stand for it.
    pub joins_twin: bool,
    /// Why it cannot be stored now. An earlier task that it repeats is still found.
    pub obstacle: Option<Error>,
}

pub struct Admitted {
    pub task: Task,
    pub watch: Watch,
    pub replayed: bool,
}

pub struct Row {
    id: TaskId,
    new: Arc<NewTask>,
    fingerprint: Uuid,
    /// The journal of the device's link here, if it has one.
    sent_to: Option<JournalId>,
}

impl Tasks {
    /// Stores the task, or finds the one that it repeats.
    pub async fn admit(&self, new: NewTask) -> Result<Admitted> {
        let new = Arc::new(new);
        let fingerprint = replay::fingerprint(&new);
        // The unique indexes catch every other repeat, so the usual call needs no look-up.
        let mut look_first = new.obstacle.is_some() || new.new_peer.is_some();
        for _ in 0..4 {
            if look_first && let Some(original) = Box::pin(self.find_original(&new, fingerprint)).await? {
                return Ok(original);
            }
            if let Some(obstacle) = &new.obstacle {
                return Err(obstacle.clone());
            }
            if look_first
                && Box::pin(self.count_unfinished(new.device_id)).await?.all
                    >= self.limits.max_open_tasks.into()
            {
                break;
            }
            let row = Row { id: TaskId::generate(), new: new.clone(), fingerprint, sent_to: None };
            let watch = self.watch(row.id);
            if let Some(task) = self.store(row).await? {
                return Ok(Admitted { task, watch, replayed: false });
            }
            look_first = true;
        }
        let limit = self.limits.max_open_tasks;
        Err(Code::RateLimited.because(format!(
            "The computer is at its limit of {limit} unfinished tasks. Wait for some, or use task_cancel."
        )))
    }

    /// `None` if it repeats another task, or its device has too many.
    async fn store(&self, row: Row) -> Result<Option<Task>> {
        if row.new.new_peer.is_some() || row.new.operation.arguments.get().len() > MAX_GROUPED_BYTES {
            return Box::pin(self.store_alone(row)).await;
        }
        let alone = Row { new: row.new.clone(), ..row };
        match self.admissions.submit(row).await {
            // The database refused one row of the group, which need not be this one.
            Err(error) if error.code == Code::Internal => Box::pin(self.store_alone(alone)).await,
            stored => stored,
        }
    }

    async fn store_alone(&self, row: Row) -> Result<Option<Task>> {
        let mut transaction = self.db.begin().await?;
        let Some(task) = self.insert(&mut transaction, &[&row]).await?.pop() else { return Ok(None) };
        if let Some(peer) = &row.new.new_peer {
            peers::insert(&mut transaction, peer).await?;
        }
        transaction.commit().await?;
        self.links.request_sync(task.device_id);
        Ok(Some(task))
    }

    /// The worker that commits the queued rows.
    pub(crate) async fn write_admissions(&self) {
        let mut writer = self.admissions.writer().await;
        loop {
            let mut batch = writer.next_batch().await;
            for (row, _) in &mut batch {
                row.sent_to = self.links.get(row.new.device_id).map(|link| link.journal_id);
            }
            let stored = async {
                let mut connection = writer.connection().await?;
                let rows: Vec<&Row> = batch.iter().map(|(row, _)| row).collect();
                let tasks = writer::bounded(self.insert(&mut connection, &rows)).await?;
                writer.keep(connection);
                Ok::<HashMap<_, _>, Error>(tasks.into_iter().map(|task| (task.id, task)).collect())
            };
            let mut stored = stored.await;
            let mut behind = Vec::new();
            for (row, caller) in batch {
                let task = stored.as_mut().map(|tasks| tasks.remove(&row.id)).map_err(|error| error.clone());
                let delivered = match &task {
                    Ok(Some(task)) => self.deliver(task, &row.new.operation),
                    Ok(None) => true,
                    // The commit may have happened with only its acknowledgement lost.
                    Err(_) => false,
                };
                if !delivered && !behind.contains(&row.new.device_id) {
                    behind.push(row.new.device_id);
                    self.links.request_sync(row.new.device_id);
                }
                let _ = caller.send(task);
            }
        }
    }

    fn deliver(&self, task: &Task, operation: &Operation) -> bool {
        let Some(link) = self.links.get(task.device_id).filter(|link| Some(link.journal_id) == task.sent_to)
        else {
            return false;
        };
        link.deliver(Order {
            id: task.id,
            device_id: task.device_id,
            operation: operation.clone(),
            sent_at: frames::now(),
            expires_at: task.expires_at.timestamp_millis(),
            backlog: false,
        });
        true
    }

    /// When a task that is stored now expires.
    pub(super) fn expiry(&self) -> DateTime<Utc> {
        Utc::now() + TimeDelta::seconds(self.limits.queue_seconds.into())
    }

    /// A task is stored as already sent only if none before it still waits to be, which keeps their order.
    async fn insert(&self, db: &mut PgConnection, rows: &[&Row]) -> sqlx::Result<Vec<Task>> {
        let mut in_batch: HashMap<DeviceId, i32> = HashMap::new();
        let places = column(rows, |row| {
            *in_batch.entry(row.new.device_id).and_modify(|count| *count += 1).or_insert(1)
        });
        query_tasks!(
            "WITH load AS MATERIALIZED (
                 SELECT device, open, unsent FROM unnest($15::uuid[]) device, LATERAL (
                     SELECT count(*) AS open, count(*) FILTER (WHERE sent_to IS NULL AND held_until IS NULL) AS unsent
                     FROM tasks WHERE device_id = device AND finished_at IS NULL
                 ) counts
             )
             INSERT INTO tasks AS t (id, account_id, grant_id, device_id, workspace_id, peer_id, ai_session_id, tool,
                                     retry_token, fingerprint, operation, summary, sent_to, held_until, expires_at)
             SELECT id, account_id, grant_id, device_id, workspace_id, peer_id, ai_session_id, tool,
                    retry_token, fingerprint, operation, summary, CASE WHEN unsent = 0 AND held_until IS NULL THEN sent_to END,
                    held_until, $16::timestamptz + coalesce(held_until - now(), '0')
             FROM unnest($1::uuid[], $2::uuid[], $3::uuid[], $4::uuid[], $5::uuid[], $6::uuid[], $7::uuid[], $8::text[],
                         $9::bytea[], $10::uuid[], $11::text[], $12::text[], $13::uuid[], $14::integer[], $18::timestamptz[])
                 AS n(id, account_id, grant_id, device_id, workspace_id, peer_id, ai_session_id, tool,
                      retry_token, fingerprint, operation, summary, sent_to, place, held_until)
             JOIN load ON device = n.device_id
             WHERE open + place <= $17 AND (n.retry_token IS NOT NULL OR NOT EXISTS (
                 SELECT FROM tasks WHERE device_id = n.device_id AND fingerprint = n.fingerprint AND finished_at IS NULL AND joinable))
             ORDER BY place
             ON CONFLICT DO NOTHING RETURNING",
            "",
            column(rows, |row| row.id) as _,
            column(rows, |row| row.new.account_id) as _,
            column(rows, |row| row.new.grant_id) as _,
            column(rows, |row| row.new.device_id) as _,
            column(rows, |row| row.new.workspace_id) as _,
            column(rows, |row| row.new.operation.peer_id) as _,
            column(rows, |row| row.new.ai_session_id) as _,
            column(rows, |row| row.new.operation.tool.as_str()) as _,
            column(rows, |row| row.new.retry_token.as_ref().map(String::as_bytes)) as _,
            column(rows, |row| row.fingerprint) as _,
            column(rows, |row| Json(&row.new.operation)) as _,
            column(rows, |row| row.new.summary.as_ref().map(Json)) as _,
            column(rows, |row| row.sent_to) as _,
            &places,
            Vec::from_iter(in_batch.into_keys()) as _,
            self.expiry(),
            i64::from(self.limits.max_open_tasks),
            column(rows, |row| row.new.start_at.filter(|&time| time > Utc::now())) as _,
        )
        .fetch_all(db)
        .await
    }
}
