//! Lists of tasks: recent ones, a peer's transcript, a session's recap.

use longarm_protocol::{AccountId, AiSessionId, Fields, PeerId, Result, TaskId, budget, fields};
use sqlx::{PgPool, QueryBuilder};

use super::{Task, output, view};
use crate::Gateway;

/// Which tasks to list.
#[derive(Default)]
pub struct Filter {
    /// Only these tools' tasks.
    pub tools: Vec<&'static str>,
    pub peer_id: Option<PeerId>,
    pub ai_session_id: Option<AiSessionId>,
    pub unfinished: bool,
    pub before: Option<TaskId>,
}

/// Newest first. Large details, such as images, are left out.
pub async fn list(db: &PgPool, account: AccountId, filter: Filter, limit: i64) -> Result<Vec<Task>> {
    // Built up, and not written with optional conditions, so that each combination gets its own index.
    let mut query = QueryBuilder::new(concat!(
        "SELECT ",
        task_columns!("CASE WHEN octet_length(t.details) < 65536 THEN t.details END"),
        " FROM tasks t WHERE account_id = "
    ));
    query.push_bind(account);
    query.push(" AND tool = ANY (").push_bind(filter.tools).push(")");
    if let Some(peer) = filter.peer_id {
        query.push(" AND peer_id = ").push_bind(peer);
    }
    if let Some(session) = filter.ai_session_id {
        query
            .push(" AND id IN (SELECT id FROM tasks WHERE peer_id IS NULL AND ai_session_id = ")
            .push_bind(session);
        query.push(
            " UNION ALL SELECT k.id FROM peers p JOIN tasks k ON k.peer_id = p.id WHERE p.ai_session_id = ",
        );
        query.push_bind(session).push(")");
    }
    if filter.unfinished {
        query.push(" AND finished_at IS NULL");
    }
    if let Some(before) = filter.before {
        query.push(" AND id < ").push_bind(before);
    }
    Ok(query.push(" ORDER BY id DESC LIMIT ").push_bind(limit).build_query_as().fetch_all(db).await?)
}

/// What is read back of a task's stored operation.
#[derive(serde::Deserialize)]
pub struct Operation {
    pub arguments: Fields,
}

/// The arguments that a task was called with.
pub async fn arguments(db: &PgPool, task: &Task) -> Result<Fields> {
    let stored = sqlx::query_scalar("SELECT operation FROM tasks WHERE id = $1");
    let operation: crate::db::Json<Operation> = stored.bind(task.id).fetch_one(db).await?;
    Ok(operation.0.arguments)
}

/// What a task was asked, if its tool takes words.
pub fn request_in(arguments: &Fields) -> Option<&str> {
    ["message", "prompt", "goal", "command"].into_iter().find_map(|name| arguments.get(name)?.as_str())
}

/// One line of a list.
pub async fn line(gateway: &Gateway, task: &Task) -> Result<Fields> {
    let mut line = view::heading(gateway, task).await?;
    line.extend(fields! { "tool": task.tool, "created_at": task.created_at });
    Ok(line)
}

/// A turn in brief: the start of its message and the end of its answer, each weighing at most `weight`.
pub async fn turn(gateway: &Gateway, task: &Task, weight: usize) -> Result<Fields> {
    let arguments = arguments(&gateway.db, task).await?;
    let output = output::tail(&gateway.db, task, weight).await?;
    Ok(fields! {
        "task_id": task.id,
        "tool": task.tool,
        "peer_id": task.peer_id,
        "status": task.status(),
        "created_at": task.created_at,
        "message": request_in(&arguments).map(|message| budget::brief(message, weight)),
        "output_cut": ((output.len() as i64) < task.output_length).then_some("Only the end is here; task_status gives it all."),
        "output": output,
        "error": task.error.as_ref().map(|error| error.code.because(budget::brief(&error.message, weight))),
    })
}
