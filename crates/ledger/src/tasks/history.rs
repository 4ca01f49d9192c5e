//! Lists of tasks, and what each was asked.

use longarm_protocol::{
    AccountId, AiSessionId, PeerId, Result, Status, TaskId, WorkspaceId, frames::Operation, tools::Summary,
};
use longarm_store::{Json, db};
use uuid::Uuid;

use super::{Task, Tasks};

/// A list does not read arguments that are larger than this.
pub const MAX_LISTED_BYTES: usize = 48 << 10;

/// Room for the rest of an operation.
const MAX_LISTED_OPERATION: i32 = MAX_LISTED_BYTES as i32 + (16 << 10);

/// Which tasks to list.
#[derive(Default)]
pub struct Filter {
    /// Only these tools' tasks.
    pub tools: Option<Vec<&'static str>>,
    pub id: Option<TaskId>,
    pub peer_id: Option<PeerId>,
    pub workspace_id: Option<WorkspaceId>,
    pub ai_session_id: Option<AiSessionId>,
    pub status: Option<Status>,
    pub finished: Option<bool>,
    /// Those that wait for a person come first, and queued ones last.
    pub urgent_first: bool,
    pub before: Option<TaskId>,
}

/// What a task was asked, and the names of what it involves.
pub struct Context {
    /// Absent if it is too large for a list.
    pub operation: Option<Json<Operation>>,
    /// Given for such a one.
    pub summary: Option<Json<Summary>>,
    pub device: String,
    pub folder: Option<String>,
    /// The agent or model.
    pub runtime: Option<Json<String>>,
    /// Absent if the person sent it from the console.
    pub app: Option<String>,
}

/// How many tasks of all accounts are in each unfinished state.
pub struct Load {
    pub queued: i64,
    pub running: i64,
    pub needs_approval: i64,
    pub needs_input: i64,
}

impl Tasks {
    /// Newest first.
    pub async fn list(&self, account: AccountId, filter: Filter, limit: i64) -> Result<Vec<Task>> {
        let stored_status =
            filter.status.map(|status| if status.needs_person() { Status::Running } else { status });
        let shown_status = filter.status.filter(|_| stored_status == Some(Status::Running));
        let list = query_tasks!(
            "SELECT",
            "FROM tasks t
             WHERE account_id = $1 AND id < $2 AND ($3::text[] IS NULL OR tool = ANY ($3)) AND ($4::uuid IS NULL OR id = $4)
               AND ($5::uuid IS NULL OR peer_id = $5) AND ($6::uuid IS NULL OR workspace_id = $6)
               AND ($7::uuid IS NULL OR id = ANY (ARRAY(
                   SELECT id FROM tasks WHERE peer_id IS NULL AND ai_session_id = $7
                   UNION ALL SELECT k.id FROM peers p JOIN tasks k ON k.peer_id = p.id WHERE p.ai_session_id = $7)))
               AND ($8::text IS NULL OR status = $8) AND ($9::boolean IS NULL OR (finished_at IS NOT NULL) = $9)
               AND ($10::text IS NULL OR $10 = CASE
                   WHEN approval IS NULL OR cancel_requested OR strpos(approval, answered::text) > 0 THEN 'running'
                   WHEN is_question(approval) THEN 'needs_input' ELSE 'needs_approval' END)
             ORDER BY $11 AND approval IS NULL, $11 AND status = 'queued', id DESC LIMIT $12",
            account.0,
            filter.before.map_or(Uuid::max(), |id| id.0),
            filter.tools as _,
            filter.id as _,
            filter.peer_id as _,
            filter.workspace_id as _,
            filter.ai_session_id as _,
            stored_status as _,
            filter.finished.or(filter.status.map(Status::is_final)),
            shown_status as _,
            filter.urgent_first,
            limit
        );
        let mut search = db::for_search(&self.db).await?;
        let tasks = list.fetch_all(&mut *search).await?;
        search.commit().await?;
        Ok(tasks)
    }

    /// Those that ended last, in that order.
    pub async fn last_ended(&self, account: AccountId, limit: i64) -> Result<Vec<Task>> {
        let list = query_tasks!(
            "SELECT",
            "FROM tasks t WHERE id = ANY (ARRAY(
                 (SELECT id FROM tasks WHERE account_id = $1 AND finished_at IS NOT NULL ORDER BY id DESC LIMIT $2)
                 UNION (SELECT id FROM tasks WHERE account_id = $1 AND finished_at - created_at > interval '5 seconds'
                        ORDER BY finished_at DESC LIMIT $2)))
             ORDER BY finished_at DESC LIMIT $2",
            account.0,
            limit
        );
        let mut search = db::for_search(&self.db).await?;
        let tasks = list.fetch_all(&mut *search).await?;
        search.commit().await?;
        Ok(tasks)
    }

    /// For each peer, the task that it is at work on, or else its last.
    pub async fn latest_of(&self, peers: &[PeerId]) -> Result<Vec<Task>> {
        let list = query_tasks!(
            "SELECT",
            "FROM tasks t WHERE id = ANY (ARRAY(
                 SELECT (SELECT id FROM (SELECT id, status FROM tasks WHERE peer_id = peer ORDER BY id DESC LIMIT 100) recent
                         ORDER BY status = 'running' DESC, id DESC LIMIT 1)
                 FROM unnest($1::uuid[]) peer))",
            peers as _
        );
        Ok(list.fetch_all(&self.db).await?)
    }

    /// Each task with its context. One that was deleted meanwhile is left out.
    pub async fn with_context(&self, tasks: Vec<Task>) -> Result<Vec<(Task, Context)>> {
        let read = sqlx::query!(
            r#"SELECT id, summary, CASE WHEN octet_length(operation) <= $2 THEN operation END AS "operation: Json<Operation>",
                      (SELECT name FROM devices WHERE id = t.device_id) AS "device!",
                      (SELECT path FROM workspaces WHERE id = t.workspace_id) AS folder,
                      (SELECT runtime FROM peers WHERE id = t.peer_id) AS "runtime: Json<String>",
                      (SELECT name FROM grants WHERE id = t.grant_id) AS app
               FROM tasks t WHERE id = ANY ($1)"#,
            Vec::from_iter(tasks.iter().map(|task| task.id)) as _,
            MAX_LISTED_OPERATION
        );
        let mut rows = read.fetch_all(&self.db).await?;
        let pairs = tasks.into_iter().filter_map(|task| {
            let row = rows.swap_remove(rows.iter().position(|row| row.id == task.id)?);
            let (operation, summary, runtime) = (row.operation, row.summary, row.runtime);
            Some((
                task,
                Context { operation, summary, device: row.device, folder: row.folder, runtime, app: row.app },
            ))
        });
        Ok(pairs.collect())
    }

    /// What a task was called with, however large.
    pub async fn operation(&self, task: &Task) -> Result<Operation> {
        Ok(sqlx::query_scalar!("SELECT operation FROM tasks WHERE id = $1", task.id.0)
            .fetch_one(&self.db)
            .await?
            .0)
    }

    pub async fn load(&self) -> Result<Load> {
        let count = sqlx::query_as!(
            Load,
            r#"SELECT count(*) FILTER (WHERE status = 'queued') AS "queued!",
                      count(*) FILTER (WHERE status = 'running' AND approval IS NULL) AS "running!",
                      count(*) FILTER (WHERE status = 'running' AND NOT is_question(approval)) AS "needs_approval!",
                      count(*) FILTER (WHERE status = 'running' AND is_question(approval)) AS "needs_input!"
               FROM tasks WHERE finished_at IS NULL AND held_until IS NULL"#
        );
        Ok(count.fetch_one(&self.db).await?)
    }
}
