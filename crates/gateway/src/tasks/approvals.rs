//! A person's answers to what tasks ask. The question travels in the task's reports.

use longarm_protocol::{Approval, ApprovalId, Decision, Result, TaskId, refuse};
use sqlx::PgPool;

use super::Task;
use crate::{Gateway, db::Json, devices, grants::Caller};

/// The page on which a person decides.
pub fn url(gateway: &Gateway, task: TaskId, approval: ApprovalId) -> String {
    format!("{}/tasks/{task}/approvals/{approval}", gateway.public_url)
}

/// An approval that was answered, and how.
pub async fn answered(
    db: &PgPool,
    task: &Task,
    id: ApprovalId,
) -> Result<Option<(Json<Approval>, Decision)>> {
    let find = sqlx::query_as(
        "SELECT approval, decision FROM approval_answers WHERE task_id = $1 AND approval_id = $2",
    );
    Ok(find.bind(task.id).bind(id).fetch_optional(db).await?)
}

/// Stores the answer and passes it on. Giving the same answer again is harmless.
pub async fn answer(
    gateway: &Gateway,
    caller: &Caller,
    task: &Task,
    id: ApprovalId,
    decision: Decision,
) -> Result<()> {
    if let Some(approval) = task.pending_approval().filter(|approval| approval.id == id) {
        let stored: Option<Task> = sqlx::query_as(concat!(
            "WITH answer AS (
                 INSERT INTO approval_answers (task_id, approval_id, approval, decision, grant_id) VALUES ($1, $2, $3, $4, $5)
                 ON CONFLICT DO NOTHING RETURNING task_id
             )
             UPDATE tasks t SET answered = $2, updated_at = now() FROM answer WHERE t.id = answer.task_id RETURNING ",
            task_columns!()
        ))
        .bind(task.id)
        .bind(id)
        .bind(Json(approval))
        .bind(decision)
        .bind(caller.grant_id)
        .fetch_optional(&gateway.db)
        .await?;
        devices::request_sync(gateway, task.device_id);
        super::announce(gateway, stored.map(Into::into));
    }
    match answered(&gateway.db, task, id).await? {
        Some((_, earlier)) if earlier == decision => Ok(()),
        Some((_, earlier)) => {
            refuse!(Conflict, "That approval was already answered with {earlier}, which stands.")
        }
        None => refuse!(
            NotFound,
            "The task is not waiting for approval {id}; it may have expired. task_status shows what it waits for now."
        ),
    }
}
