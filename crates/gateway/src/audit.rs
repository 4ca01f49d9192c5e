//! A record of each call: who, which tool, where, and how it ended. Never its arguments or output.
//!
//! Records are written behind the calls, in batches. A task's own row is the durable record of work.

pub mod search;

use std::time::Duration;

use chrono::{DateTime, Utc};
use longarm_protocol::{AccountId, Code, DeviceId, GrantId, Result, Status, TaskId};
use parking_lot::Mutex;
use sqlx::PgPool;
use tokio::sync::Notify;
use uuid::Uuid;

use crate::{Gateway, db::column};

const DELAY: Duration = Duration::from_millis(100);

/// How many records wait for a database that is down.
const MAX_WAITING: usize = 200_000;

pub struct Record {
    pub id: Uuid,
    pub account_id: AccountId,
    pub grant_id: Option<GrantId>,
    pub device_id: Option<DeviceId>,
    pub task_id: Option<TaskId>,
    /// The task's status as the call returned it.
    pub task_status: Option<Status>,
    pub at: DateTime<Utc>,
    pub micros: i64,
    pub tool: &'static str,
    pub error_code: Option<Code>,
}

#[derive(Default)]
pub struct Log {
    waiting: Mutex<Vec<Record>>,
    added: Notify,
    writing: tokio::sync::Mutex<()>,
}

impl Log {
    pub fn add(&self, record: Record) {
        let mut waiting = self.waiting.lock();
        if waiting.len() < MAX_WAITING {
            waiting.push(record);
            self.added.notify_one();
        } else {
            tracing::error!(account = %record.account_id, tool = record.tool, "no room for an audit record");
        }
    }

    /// Writes what waits. Call it before reading records that must include the latest calls.
    pub async fn flush(&self, db: &PgPool) {
        let _writing = self.writing.lock().await;
        let mut batch = Batch { log: self, records: std::mem::take(&mut *self.waiting.lock()) };
        if !batch.records.is_empty() && insert(db, &batch.records).await.is_ok() {
            batch.records.clear();
        }
    }
}

/// Records on their way to the database. They wait again if that fails, or if whoever flushes hangs up meanwhile.
struct Batch<'a> {
    log: &'a Log,
    records: Vec<Record>,
}

impl Drop for Batch<'_> {
    fn drop(&mut self) {
        self.records.drain(..).for_each(|record| self.log.add(record));
    }
}

pub async fn write_behind(gateway: Gateway) {
    loop {
        gateway.audit.added.notified().await;
        tokio::time::sleep(DELAY).await;
        gateway.audit.flush(&gateway.db).await;
    }
}

async fn insert(db: &PgPool, records: &[Record]) -> Result<()> {
    sqlx::query(
        "INSERT INTO audit (id, account_id, grant_id, device_id, task_id, at, micros, tool, error_code, task_status)
         SELECT * FROM unnest($1, $2, $3, $4, $5, $6, $7, $8, $9, $10) ON CONFLICT DO NOTHING",
    )
    .bind(column(records, |record| record.id))
    .bind(column(records, |record| record.account_id))
    .bind(column(records, |record| record.grant_id))
    .bind(column(records, |record| record.device_id))
    .bind(column(records, |record| record.task_id))
    .bind(column(records, |record| record.at))
    .bind(column(records, |record| record.micros))
    .bind(column(records, |record| record.tool))
    .bind(column(records, |record| record.error_code.map(|code| code.to_string())))
    .bind(column(records, |record| record.task_status))
    .execute(db)
    .await?;
    Ok(())
}

pub async fn delete_before(db: &PgPool, time: DateTime<Utc>) -> Result<()> {
    sqlx::query(
        "WITH counts AS (DELETE FROM audit_hours WHERE hour < $2 - interval '1 hour')
         DELETE FROM audit WHERE account_id = ANY (ARRAY(SELECT id FROM accounts)) AND id < $1",
    )
    .bind(crate::db::first_id_at(time))
    .bind(time)
    .execute(db)
    .await?;
    Ok(())
}
