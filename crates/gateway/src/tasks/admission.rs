//! Stores new tasks, many to a commit, and hands them to their links.

use std::{collections::HashMap, sync::Arc};

use chrono::{DateTime, TimeDelta, Utc};
use longarm_protocol::{
    AiSessionId, Code, DeviceId, Error, JournalId, Result, TaskId, WorkspaceId,
    frames::{self, Operation, Order},
    refuse,
};
use sqlx::PgConnection;
use tokio::sync::{mpsc, oneshot};
use uuid::Uuid;

use super::{Task, Watch, delivery, replay};
use crate::{
    Gateway,
    db::{Json, column},
    devices,
    grants::Caller,
    peers::{self, Peer},
    writer::{self, Writer},
};

/// A larger task gets a commit to itself, so that it holds up no other.
const MAX_GROUPED_BYTES: usize = 128 * 1024;

pub struct NewTask {
    pub caller: Arc<Caller>,
    pub device_id: DeviceId,
    pub workspace_id: Option<WorkspaceId>,
    pub ai_session_id: Option<AiSessionId>,
    pub operation: Operation,
    pub retry_token: Option<String>,
    /// Stored with the task, or not at all.
    pub new_peer: Option<Peer>,
    /// Whether, with no token, an unfinished twin stands for it.
    pub joins_twin: bool,
    /// Why it cannot be stored now. An earlier task that it repeats is still found.
    pub obstacle: Option<Error>,
}

pub struct Admitted {
    pub task: Task,
    pub watch: Watch,
    pub replayed: bool,
}

/// Stores the task, or finds the one that it repeats.
pub async fn admit(gateway: &Gateway, new: NewTask) -> Result<Admitted> {
    let new = Arc::new(new);
    let fingerprint = replay::fingerprint(&new);
    // The unique indexes catch every other repeat, so the usual call needs no look-up.
    let mut look_first = new.obstacle.is_some() || new.new_peer.is_some();
    for _ in 0..4 {
        if look_first && let Some(original) = Box::pin(replay::find(gateway, &new, fingerprint)).await? {
            return Ok(original);
        }
        if let Some(obstacle) = &new.obstacle {
            return Err(obstacle.clone());
        }
        if look_first {
            Box::pin(check_room(gateway, new.device_id)).await?;
        }
        let row = Row { id: TaskId::generate(), new: new.clone(), fingerprint, sent_to: None };
        let watch = Watch::new(gateway, row.id);
        let stored = if new.new_peer.is_some() || new.operation.arguments.get().len() > MAX_GROUPED_BYTES {
            Box::pin(store_alone(gateway, row)).await?
        } else {
            gateway.admissions.store(row).await?
        };
        if let Some(task) = stored {
            return Ok(Admitted { task, watch, replayed: false });
        }
        look_first = true;
    }
    Err(full(gateway))
}

async fn check_room(gateway: &Gateway, device: DeviceId) -> Result<()> {
    let open = delivery::count_unfinished(&gateway.db, device).await?;
    if open < gateway.settings.limits.max_open_tasks.into() { Ok(()) } else { Err(full(gateway)) }
}

fn full(gateway: &Gateway) -> Error {
    let limit = gateway.settings.limits.max_open_tasks;
    Code::RateLimited.because(format!(
        "The computer is at its limit of {limit} unfinished tasks. Wait for some, or use task_cancel."
    ))
}

struct Row {
    id: TaskId,
    new: Arc<NewTask>,
    fingerprint: Uuid,
    /// The journal of the device's link here, if it has one.
    sent_to: Option<JournalId>,
}

async fn store_alone(gateway: &Gateway, row: Row) -> Result<Option<Task>> {
    let mut transaction = gateway.db.begin().await?;
    let Some(task) = insert(gateway, &mut transaction, &[&row], expiry(gateway)).await?.pop() else {
        return Ok(None);
    };
    if let Some(peer) = &row.new.new_peer {
        peers::insert(&mut transaction, peer).await?;
    }
    transaction.commit().await?;
    devices::request_sync(gateway, task.device_id);
    Ok(Some(task))
}

type Request = (Row, oneshot::Sender<Result<Option<Task>>>);

pub struct Admissions(mpsc::Sender<Request>);

impl Admissions {
    pub fn new() -> (Self, Admitter) {
        let (sender, receiver) = mpsc::channel(4 * writer::BATCH);
        (Self(sender), Admitter(receiver))
    }

    /// `None` if it repeats another task, or its device has too many.
    async fn store(&self, row: Row) -> Result<Option<Task>> {
        let (sender, stored) = oneshot::channel();
        if self.0.send((row, sender)).await.is_ok()
            && let Ok(stored) = stored.await
        {
            return stored;
        }
        refuse!(Unavailable, "The gateway is stopping. Repeat the call with the same retry_token.")
    }
}

pub struct Admitter(mpsc::Receiver<Request>);

impl Admitter {
    pub async fn run(mut self, gateway: Gateway) {
        let (mut writer, mut batch) = (Writer::new(&gateway.db), Vec::new());
        while self.0.recv_many(&mut batch, writer::BATCH).await > 0 {
            for (row, _) in &mut batch {
                row.sent_to = gateway.links.get(row.new.device_id).map(|link| link.journal_id);
            }
            let stored = async {
                let mut connection = writer.connection().await?;
                let rows: Vec<&Row> = batch.iter().map(|(row, _)| row).collect();
                let tasks =
                    writer::bounded(insert(&gateway, &mut connection, &rows, expiry(&gateway))).await?;
                writer.keep(connection);
                Ok::<HashMap<_, _>, Error>(tasks.into_iter().map(|task| (task.id, task)).collect())
            };
            let mut stored = stored.await;
            let mut behind = Vec::new();
            for (row, caller) in batch.drain(..) {
                let task = stored.as_mut().map(|tasks| tasks.remove(&row.id)).map_err(|error| error.clone());
                let delivered = match &task {
                    Ok(Some(task)) => deliver(&gateway, task, &row.new.operation),
                    Ok(None) => true,
                    // The commit may have happened with only its acknowledgement lost.
                    Err(_) => false,
                };
                if !delivered && !behind.contains(&row.new.device_id) {
                    behind.push(row.new.device_id);
                    devices::request_sync(&gateway, row.new.device_id);
                }
                let _ = caller.send(task);
            }
        }
    }
}

fn deliver(gateway: &Gateway, task: &Task, operation: &Operation) -> bool {
    let Some(link) = gateway.links.get(task.device_id).filter(|link| Some(link.journal_id) == task.sent_to)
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

fn expiry(gateway: &Gateway) -> DateTime<Utc> {
    Utc::now() + TimeDelta::seconds(gateway.settings.limits.queue_seconds.into())
}

/// A task is stored as already sent only if none before it still waits to be, which keeps their order.
async fn insert(
    gateway: &Gateway,
    db: &mut PgConnection,
    rows: &[&Row],
    expires_at: DateTime<Utc>,
) -> sqlx::Result<Vec<Task>> {
    let mut in_batch: HashMap<DeviceId, i32> = HashMap::new();
    let places =
        column(rows, |row| *in_batch.entry(row.new.device_id).and_modify(|count| *count += 1).or_insert(1));
    sqlx::query_as(concat!(
        "WITH load AS MATERIALIZED (
             SELECT device, open, unsent FROM unnest($14) device, LATERAL (
                 SELECT count(*) AS open, count(*) - count(sent_to) AS unsent FROM tasks WHERE device_id = device AND finished_at IS NULL
             ) counts
         )
         INSERT INTO tasks AS t (id, account_id, grant_id, device_id, workspace_id, peer_id, ai_session_id, tool,
                                 retry_token, fingerprint, operation, sent_to, expires_at)
         SELECT id, account_id, grant_id, device_id, workspace_id, peer_id, ai_session_id, tool,
                retry_token, fingerprint, operation, CASE WHEN unsent = 0 THEN sent_to END, $15
         FROM unnest($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13) AS n(id, account_id, grant_id, device_id,
                workspace_id, peer_id, ai_session_id, tool, retry_token, fingerprint, operation, sent_to, place)
         JOIN load ON device = n.device_id
         WHERE open + place <= $16 AND (n.retry_token IS NOT NULL OR NOT EXISTS (
             SELECT FROM tasks WHERE device_id = n.device_id AND fingerprint = n.fingerprint AND finished_at IS NULL))
         ORDER BY place
         ON CONFLICT DO NOTHING RETURNING ",
        task_columns!()
    ))
    .bind(column(rows, |row| row.id))
    .bind(column(rows, |row| row.new.caller.account_id))
    .bind(column(rows, |row| row.new.caller.grant_id))
    .bind(column(rows, |row| row.new.device_id))
    .bind(column(rows, |row| row.new.workspace_id))
    .bind(column(rows, |row| row.new.operation.peer_id))
    .bind(column(rows, |row| row.new.ai_session_id))
    .bind(column(rows, |row| row.new.operation.tool.as_str()))
    .bind(column(rows, |row| row.new.retry_token.as_ref().map(String::as_bytes)))
    .bind(column(rows, |row| row.fingerprint))
    .bind(column(rows, |row| Json(&row.new.operation)))
    .bind(column(rows, |row| row.sent_to))
    .bind(places)
    .bind(in_batch.into_keys().collect::<Vec<_>>())
    .bind(expires_at)
    .bind(i64::from(gateway.settings.limits.max_open_tasks))
    .fetch_all(db)
    .await
}
