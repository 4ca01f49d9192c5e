//! A record of each call: who, which tool, where, and how it ended. Never its arguments or output.
//!
//! Records are written behind the calls, in batches. A task's own row is the durable record of work.

pub mod search;

use std::time::Duration;

use chrono::{DateTime, Utc};
use longarm_protocol::{AccountId, Code, DeviceId, GrantId, Result, Status, TaskId};
use longarm_store::{column, first_id_at};
use parking_lot::Mutex;
use sqlx::PgPool;
use tokio::sync::Notify;
use uuid::Uuid;

const DELAY: Duration = Duration::from_millis(100);

/// How many records wait for a database that is down.
const MAX_WAITING: usize = 200_000;

pub(crate) struct Record {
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
    /// It began a task that had not ended when it returned.
    pub is_open: bool,
    pub error_code: Option<Code>,
}

pub struct Log {
    db: PgPool,
    waiting: Mutex<Vec<Record>>,
    added: Notify,
    writing: tokio::sync::Mutex<()>,
}

impl Log {
    pub(crate) fn new(db: &PgPool) -> Self {
        Self { db: db.clone(), waiting: Mutex::default(), added: Notify::new(), writing: Default::default() }
    }

    pub(crate) fn add(&self, record: Record) {
        let mut waiting = self.waiting.lock();
        if waiting.len() < MAX_WAITING {
            waiting.push(record);
            self.added.notify_one();
        } else {
            tracing::error!(account = %record.account_id, tool = record.tool, "no room for an audit record");
        }
    }

    /// Writes what waits. Call it before reading records that must include the latest calls.
    pub async fn flush(&self) {
        let _writing = self.writing.lock().await;
        let mut batch = Batch { log: self, records: std::mem::take(&mut *self.waiting.lock()) };
        if !batch.records.is_empty() && insert(&self.db, &batch.records).await.is_ok() {
            batch.records.clear();
        }
    }

    /// Gives the calls whose tasks have ended since the outcome of those.
    pub async fn settle(&self) -> Result<()> {
        sqlx::query!(
            r#"WITH ended AS (
                   SELECT a.account_id, a.id, t.status,
                          CASE t.status WHEN 'expired' THEN t.status ELSE substring(t.error FROM '"code":"(\w+)"') END AS code
                   FROM audit a, LATERAL (SELECT status, error, finished_at FROM tasks WHERE id = a.task_id LIMIT 1) t
                   WHERE is_open AND t.finished_at IS NOT NULL LIMIT 10000 FOR UPDATE OF a SKIP LOCKED),
               settled AS (
                   UPDATE audit a SET is_open = false, ended_as = e.status, error_code = e.code FROM ended e
                   WHERE (a.account_id, a.id) = (e.account_id, e.id) RETURNING a.account_id, at, error_code)
               INSERT INTO audit_hours AS h
               SELECT account_id, date_trunc('hour', at, 'UTC'), 0, count(*) FROM settled WHERE error_code IS NOT NULL
               GROUP BY 1, 2 ORDER BY 1, 2
               ON CONFLICT (account_id, hour) DO UPDATE SET failures = h.failures + excluded.failures"#
        )
        .execute(&self.db)
        .await?;
        Ok(())
    }

    pub(crate) async fn write_behind(&self) {
        loop {
            self.added.notified().await;
            tokio::time::sleep(DELAY).await;
            self.flush().await;
        }
    }

    pub async fn delete_before(&self, time: DateTime<Utc>) -> Result<()> {
        sqlx::query!(
            "WITH counts AS (DELETE FROM audit_hours WHERE hour < $2::timestamptz - interval '1 hour')
             DELETE FROM audit WHERE account_id = ANY (ARRAY(SELECT id FROM accounts)) AND id < $1",
            first_id_at(time),
            time
        )
        .execute(&self.db)
        .await?;
        Ok(())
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

async fn insert(db: &PgPool, records: &[Record]) -> Result<()> {
    sqlx::query!(
        "INSERT INTO audit (id, account_id, grant_id, device_id, task_id, at, micros, tool, error_code, task_status, is_open)
         SELECT * FROM unnest($1::uuid[], $2::uuid[], $3::uuid[], $4::uuid[], $5::uuid[], $6::timestamptz[], $7::bigint[],
                              $8::text[], $9::text[], $10::text[], $11::boolean[])
         ON CONFLICT DO NOTHING",
        column(records, |record| record.id) as _,
        column(records, |record| record.account_id) as _,
        column(records, |record| record.grant_id) as _,
        column(records, |record| record.device_id) as _,
        column(records, |record| record.task_id) as _,
        column(records, |record| record.at) as _,
        column(records, |record| record.micros) as _,
        column(records, |record| record.tool) as _,
        column(records, |record| record.error_code.map(|code| code.to_string())) as _,
        column(records, |record| record.task_status) as _,
        column(records, |record| record.is_open) as _
    )
    .execute(db)
    .await?;
    Ok(())
}
