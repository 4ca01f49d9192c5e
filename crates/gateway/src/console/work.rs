//! Tasks as the console lists them: each with what it was asked and the names of what it involves.

use longarm_protocol::{AccountId, Fields, PeerId, Result, Status, TaskId, budget};
use serde_json::Value;
use sqlx::{PgPool, QueryBuilder};

use super::{missing, words};
use crate::{
    db::Json,
    tasks::{Task, history, task_columns},
    tools::catalogue,
};

const TITLE_WEIGHT: usize = 280;

#[derive(sqlx::FromRow)]
pub struct Work {
    #[sqlx(flatten)]
    pub task: Task,
    /// Absent if it is too large for a page.
    operation: Option<Json<history::Operation>>,
    pub device: String,
    pub folder: Option<String>,
    /// The agent or model.
    pub runtime: Option<Json<String>>,
    /// Absent if the person sent it from the console.
    app: Option<String>,
}

pub enum Which {
    One(TaskId),
    OfPeer(PeerId),
    Finished,
    /// Those that wait for a person come first.
    Unfinished,
    All,
}

/// Newest first.
pub async fn list(
    db: &PgPool,
    account: AccountId,
    which: Which,
    before: Option<TaskId>,
    limit: usize,
) -> Result<Vec<Work>> {
    let mut query = QueryBuilder::new(concat!(
        "SELECT ",
        task_columns!(),
        ", CASE WHEN octet_length(operation) < 65536 THEN operation END AS operation,
           (SELECT name FROM devices WHERE id = t.device_id) AS device,
           (SELECT path FROM workspaces WHERE id = t.workspace_id) AS folder,
           (SELECT runtime FROM peers WHERE id = t.peer_id) AS runtime,
           (SELECT name FROM grants WHERE id = t.grant_id) AS app
         FROM tasks t WHERE account_id = "
    ));
    query.push_bind(account);
    if let Some(before) = before {
        query.push(" AND id < ").push_bind(before);
    }
    match which {
        Which::One(task) => query.push(" AND id = ").push_bind(task),
        Which::OfPeer(peer) => query.push(" AND peer_id = ").push_bind(peer).push(" ORDER BY id DESC"),
        Which::Finished => query.push(" AND finished_at IS NOT NULL ORDER BY id DESC"),
        Which::Unfinished => {
            query.push(" AND finished_at IS NULL ORDER BY approval IS NULL, status = 'queued', id DESC")
        }
        Which::All => query.push(" ORDER BY id DESC"),
    };
    query.push(format_args!(" LIMIT {limit}"));
    // Planned for its own values: a general plan may walk a whole account to find one peer's turns.
    Ok(query.build_query_as().persistent(false).fetch_all(db).await?)
}

pub async fn get(db: &PgPool, account: AccountId, id: TaskId) -> Result<Work> {
    list(db, account, Which::One(id), None, 1).await?.pop().ok_or_else(missing)
}

/// Shortens a list to `limit`, and says whether it was longer.
pub fn cut(list: &mut Vec<Work>, limit: usize) -> bool {
    list.drain(list.len().min(limit)..).next().is_some()
}

impl Work {
    pub fn arguments(&self) -> Option<&Fields> {
        self.operation.as_ref().map(|operation| &operation.arguments)
    }

    /// Its message or command.
    pub fn request(&self) -> Option<&str> {
        history::request_in(self.arguments()?)
    }

    pub fn tool_title(&self) -> &str {
        catalogue().title(&self.task.tool)
    }

    pub fn title(&self) -> String {
        let object =
            || ["path", "tool", "model"].into_iter().find_map(|name| self.arguments()?.get(name)?.as_str());
        match (self.request(), object()) {
            (Some(request), _) => budget::brief(request.trim(), TITLE_WEIGHT),
            (None, Some(object)) => format!("{}: {}", self.tool_title(), budget::brief(object, TITLE_WEIGHT)),
            (None, None) => self.tool_title().into(),
        }
    }

    pub fn sender(&self) -> &str {
        self.app.as_deref().unwrap_or("You")
    }

    pub fn folder_name(&self) -> Option<&str> {
        self.folder.as_deref()?.rsplit(['/', '\\']).find(|name| !name.is_empty())
    }

    pub fn detail(&self, name: &str) -> Option<&Value> {
        self.task.details.as_ref()?.get(name)
    }

    /// Where to follow it: in its conversation, if it has one.
    pub fn page(&self) -> String {
        self.task.peer_id.map_or_else(|| format!("/tasks/{}", self.task.id), |peer| format!("/peers/{peer}"))
    }

    /// The colour of its state, and the words.
    pub fn state(&self) -> (&'static str, String) {
        let exit_code = self.detail("exit_code").and_then(Value::as_i64).filter(|&code| code != 0);
        let (tone, label) = match (self.task.status(), exit_code) {
            (Status::Completed, Some(code)) => return ("bad", format!("Exit code {code}")),
            (Status::Queued | Status::Running, _) if self.task.cancel_requested => ("idle", "Cancelling"),
            (Status::Queued, _) => ("idle", "Queued"),
            (Status::Running, _) => ("busy", "Running"),
            (Status::NeedsApproval, _) => ("warn", "Needs approval"),
            (Status::Completed, None) => ("good", "Completed"),
            (Status::Failed, _) => ("bad", "Failed"),
            (Status::Cancelled, _) => ("idle", "Cancelled"),
            (Status::Expired, _) => ("idle", "Expired"),
            (Status::Interrupted, _) => ("bad", "Interrupted"),
        };
        (tone, label.into())
    }

    pub fn time_taken(&self) -> Option<String> {
        Some(words::duration(self.task.finished_at? - self.task.created_at))
    }
}
