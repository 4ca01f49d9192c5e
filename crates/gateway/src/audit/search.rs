//! Reads the audit log for the console.

use chrono::{DateTime, TimeDelta, Utc};
use longarm_protocol::{AccountId, DeviceId, GrantId, Result, Status, TaskId};
use sqlx::{PgPool, Postgres, QueryBuilder};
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

#[derive(sqlx::FromRow)]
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
    let mut query = QueryBuilder::new(
        "SELECT a.*, (SELECT name FROM grants WHERE id = a.grant_id) AS app,
             (SELECT name FROM devices WHERE id = a.device_id) AS device FROM (SELECT * ",
    );
    push_range(&mut query, filter);
    query.push(format_args!(" LIMIT {}) a WHERE true", filter.window()));
    if let Some(tool) = &filter.tool {
        query.push(" AND tool = ").push_bind(tool);
    }
    if let Some(grant) = filter.grant {
        query.push(" AND grant_id = ").push_bind(grant);
    }
    if let Some(device) = filter.device {
        query.push(" AND device_id = ").push_bind(device);
    }
    query.push(format_args!(" ORDER BY id DESC LIMIT {}", limit + 1));
    let mut found: Vec<Found> = query.build_query_as().fetch_all(db).await?;
    if found.len() as i64 > limit {
        found.pop();
        let last = found.last().map(|last| last.id);
        return Ok((found, last));
    }
    let mut edge = QueryBuilder::new("SELECT id ");
    push_range(&mut edge, filter);
    edge.push(format_args!(" OFFSET {} LIMIT 1", filter.window() - 1));
    let edge: Option<Uuid> = edge.build_query_scalar().fetch_optional(db).await?;
    Ok((found, edge))
}

fn push_range(query: &mut QueryBuilder<Postgres>, filter: &Filter) {
    query
        .push("FROM audit WHERE account_id = ")
        .push_bind(filter.account)
        .push(" AND id < ")
        .push_bind(filter.before);
    query
        .push(if filter.failures_only { " AND error_code IS NOT NULL" } else { "" })
        .push(" ORDER BY id DESC");
}

#[derive(sqlx::FromRow)]
pub struct Count {
    pub start: DateTime<Utc>,
    pub calls: i64,
    pub failures: i64,
}

/// The calls in each of the last `periods` periods of length `period`, oldest first.
pub async fn counts(db: &PgPool, account: AccountId, period: TimeDelta, periods: i32) -> Result<Vec<Count>> {
    let counts = sqlx::query_as(
        "SELECT start, calls, failures
         FROM generate_series($3 - 1, 0, -1) back, date_bin($2, now() - $2 * back, timestamptz 'epoch') start,
             LATERAL (SELECT coalesce(sum(calls), 0)::bigint AS calls, coalesce(sum(failures), 0)::bigint AS failures
                      FROM audit_hours WHERE account_id = $1 AND hour >= start AND hour < start + $2) counted
         ORDER BY start",
    );
    Ok(counts.bind(account).bind(period).bind(periods).fetch_all(db).await?)
}
