//! Reads the audit log.

use chrono::{DateTime, TimeDelta, Utc};
use longarm_identity::Caller;
use longarm_protocol::{AccountId, DeviceId, GrantId, Result, Status, TaskId, tools::RecentCall};
use longarm_store::{db, first_id_at};
use sqlx::PgPool;
use uuid::Uuid;

#[derive(Clone)]
pub struct Filter {
    pub account: AccountId,
    pub tool: Option<String>,
    pub grant: Option<GrantId>,
    pub device: Option<DeviceId>,
    pub failures_only: bool,
    /// Only records with a lower id, which is an earlier time.
    pub before: Uuid,
}

impl Filter {
    /// The most records that one search looks at. An index for each filter would slow every call, to speed a rare
    /// page. Failures lie scattered among the rest, so each costs more to read.
    fn window(&self) -> i64 {
        if self.failures_only { 4_000 } else { 20_000 }
    }
}

pub struct Found {
    pub id: Uuid,
    pub at: DateTime<Utc>,
    pub micros: i64,
    pub tool: String,
    /// Absent for what the person did in the console.
    pub app: Option<String>,
    pub device: Option<String>,
    pub task_id: Option<TaskId>,
    pub task_status: Option<Status>,
    pub error_code: Option<String>,
}

/// Up to `limit` matches, newest first, and the id before which to go on if any record is still unseen.
pub async fn page(db: &PgPool, filter: &Filter, limit: i64) -> Result<(Vec<Found>, Option<Uuid>)> {
    let mut search = db::for_search(db).await?;
    let matches = sqlx::query_as!(
        Found,
        "SELECT id, at, micros, tool, task_id, task_status, error_code,
                (SELECT name FROM grants WHERE id = a.grant_id) AS app, (SELECT name FROM devices WHERE id = a.device_id) AS device
         FROM (SELECT * FROM audit WHERE account_id = $1 AND id < $2 AND (NOT $3 OR error_code IS NOT NULL) ORDER BY id DESC LIMIT $4) a
         WHERE ($5::text IS NULL OR tool = $5) AND ($6::uuid IS NULL OR grant_id = $6) AND ($7::uuid IS NULL OR device_id = $7)
         ORDER BY id DESC LIMIT $8",
        filter.account.0,
        filter.before,
        filter.failures_only,
        filter.window(),
        filter.tool,
        filter.grant as _,
        filter.device as _,
        limit + 1
    );
    let mut found = matches.fetch_all(&mut *search).await?;
    let go_on_before = if found.len() as i64 > limit {
        found.pop();
        found.last().map(|last| last.id)
    } else {
        let edge = sqlx::query_scalar!(
            "SELECT id FROM audit WHERE account_id = $1 AND id < $2 AND (NOT $3 OR error_code IS NOT NULL)
             ORDER BY id DESC OFFSET $4 LIMIT 1",
            filter.account.0,
            filter.before,
            filter.failures_only,
            filter.window() - 1
        );
        edge.fetch_optional(&mut *search).await?
    };
    search.commit().await?;
    Ok((found, go_on_before))
}

/// What arrived with the caller's grant, newest first.
pub(crate) async fn of_last_day(db: &PgPool, caller: &Caller, limit: i64) -> Result<Vec<RecentCall>> {
    let recent = sqlx::query_as!(
        RecentCall,
        r#"SELECT at, tool, micros / 1000 AS "milliseconds!", task_id, error_code FROM audit
           WHERE account_id = $1 AND grant_id = $2 AND id > $3 ORDER BY id DESC LIMIT $4"#,
        caller.account_id.0,
        caller.grant_id as _,
        first_id_at(Utc::now() - TimeDelta::days(1)),
        limit
    );
    Ok(recent.fetch_all(db).await?)
}

pub struct Count {
    pub start: DateTime<Utc>,
    pub calls: i64,
    pub failures: i64,
}

/// The calls in each of the last `periods` periods of length `period`, oldest first.
pub async fn counts(db: &PgPool, account: AccountId, period: TimeDelta, periods: i32) -> Result<Vec<Count>> {
    let counts = sqlx::query_as!(
        Count,
        r#"SELECT start AS "start!", calls AS "calls!", failures AS "failures!"
           FROM generate_series($3 - 1, 0, -1) back, date_bin($2, now() - $2::interval * back, timestamptz 'epoch') start,
               LATERAL (SELECT coalesce(sum(calls), 0)::bigint AS calls, coalesce(sum(failures), 0)::bigint AS failures
                        FROM audit_hours WHERE account_id = $1 AND hour >= start AND hour < start + $2) counted
           ORDER BY start"#,
        account.0,
        period as _,
        periods
    );
    Ok(counts.fetch_all(db).await?)
}
