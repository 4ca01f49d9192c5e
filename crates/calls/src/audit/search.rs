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
    pub fn window(&self) -> i64 {
        if self.failures_only { 4_000 } else { 20_000 }
    }

    pub fn is_narrowed(&self) -> bool {
        self.failures_only || self.tool.is_some() || self.grant.is_some() || self.device.is_some()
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
    /// As the call returned it, or as the task that it began has ended.
    pub task_status: Option<Status>,
    pub is_open: bool,
    pub error_code: Option<String>,
}

/// Up to `limit` matches, newest first, and the id before which to go on if any record is still unseen.
pub async fn page(db: &PgPool, filter: &Filter, limit: i64) -> Result<(Vec<Found>, Option<Uuid>)> {
    let mut search = db::for_search(db).await?;
    let matches = sqlx::query_as!(
        Found,
        r#"SELECT id, at, micros, tool, task_id, coalesce(ended_as, task_status) AS "task_status: Status", is_open, error_code,
                (SELECT name FROM grants WHERE id = a.grant_id) AS app, (SELECT name FROM devices WHERE id = a.device_id) AS device
         FROM (SELECT * FROM audit WHERE account_id = $1 AND id < $2 AND (NOT $3 OR error_code IS NOT NULL) ORDER BY id DESC LIMIT $4) a
         WHERE ($5::text IS NULL OR tool = $5) AND ($6::uuid IS NULL OR grant_id = $6) AND ($7::uuid IS NULL OR device_id = $7)
         ORDER BY id DESC LIMIT $8"#,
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
    /// The filter's window ended before the first period did, so earlier matches are missing.
    pub is_partial: bool,
}

/// The matching calls in each period. `edges` are the periods' starts, and then the last one's end.
///
/// With no filter they are counted by the hour of UTC in which they fell. With one, within its window.
pub async fn counts(db: &PgPool, filter: &Filter, edges: &[DateTime<Utc>]) -> Result<Vec<Count>> {
    let (Some(&start), Some(&end)) = (edges.first(), edges.last()) else { return Ok(Vec::new()) };
    let mut search = db::for_search(db).await?;
    let counts = sqlx::query_as!(
        Count,
        r#"WITH latest AS (
               SELECT at, tool, grant_id, device_id, error_code FROM audit
               WHERE $3 AND account_id = $1 AND id >= $4 AND id < $5 AND (NOT $6 OR error_code IS NOT NULL) ORDER BY id DESC LIMIT $7),
           counted AS (
               SELECT width_bucket(at, $2::timestamptz[]) AS period, sum(calls) AS calls, sum(failures) AS failures FROM (
                   SELECT hour + interval '30 minutes' AS at, calls, failures FROM audit_hours
                   WHERE NOT $3 AND account_id = $1 AND hour >= ($2::timestamptz[])[1] - interval '1 hour'
                   UNION ALL
                   SELECT at, 1, (error_code IS NOT NULL)::integer FROM latest
                   WHERE ($8::text IS NULL OR tool = $8) AND ($9::uuid IS NULL OR grant_id = $9) AND ($10::uuid IS NULL OR device_id = $10)
               ) calls GROUP BY 1)
           SELECT start AS "start!", coalesce(calls, 0)::bigint AS "calls!", coalesce(failures, 0)::bigint AS "failures!",
                  (SELECT count(*) FROM latest) = $7 AS "is_partial!"
           FROM unnest(trim_array($2::timestamptz[], 1)) WITH ORDINALITY p(start, period) LEFT JOIN counted USING (period) ORDER BY start"#,
        filter.account.0,
        edges,
        filter.is_narrowed(),
        first_id_at(start),
        first_id_at(end),
        filter.failures_only,
        filter.window(),
        filter.tool,
        filter.grant as _,
        filter.device as _
    );
    let counts = counts.fetch_all(&mut *search).await?;
    search.commit().await?;
    Ok(counts)
}
